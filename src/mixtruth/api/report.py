"""`mixtruth.report`."""

from collections.abc import Sequence
from typing import Any, Literal

from mixtruth.core.expression import DeclaredScale, Platform, Tissue, Unit
from mixtruth.core.files import PathLike
from mixtruth.core.input_options import InputOptions
from mixtruth.core.species import Species
from mixtruth.reports.page import Report
from mixtruth.workflows.standalone_report import create_standalone_report


def report(
    source: Any,
    methods: Any = None,
    *,
    name: str | None = None,
    level: Literal["coarse", "fine"] | None = None,
    types: Sequence[str] | None = None,
    platform: Platform | None = None,
    unit: Unit | None = None,
    scale: DeclaredScale | None = None,
    tissue: Tissue | None = None,
    species: Species | None = None,
    probes: PathLike | None = None,
    layer: str | None = None,
    seed: int = 0,
    accept_licence: bool = False,
    workspace: PathLike | None = None,
    out: PathLike | None = None,
) -> Report:
    """Build an HTML report on estimates or on expression. Nothing is stored in a workspace.

    Parameters
    ----------
    source
        An `Estimate`, a list of estimates of the same samples, expression as in `deconvolve`, or
        the result of `compare`, `associate` or `survival`.
    methods
        The methods to run on expression, as in `Workspace.benchmark`; the first is the primary
        one. Default: `mixtruth`, `quantiseq`, `xcell` and `mcp_counter`.
    name
        The cohort's name in the report. Default: the file name.
    level, types
        Show only the `coarse` or `fine` types, or the listed types.
    platform, unit, scale, tissue, species, probes, layer
        How to read expression, as in `deconvolve`.
    seed, accept_licence
        As in `deconvolve`.
    workspace
        A `Workspace` or its path, in which trained references are looked up.
    out
        The HTML file to write.

    Returns
    -------
    Report
        The page and its figures.
    """
    input_options = InputOptions(
        platform=platform,
        unit=unit,
        scale=scale,
        tissue=tissue,
        species=species,
        probes=probes,
        layer=layer,
    )
    return create_standalone_report(
        source,
        input_options,
        methods,
        name=name,
        level=level,
        types=types,
        seed=seed,
        accept_licence=accept_licence,
        workspace_path=workspace,
        out=out,
    )
