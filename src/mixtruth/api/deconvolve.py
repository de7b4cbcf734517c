"""`mixtruth.deconvolve`."""

from collections.abc import Mapping
from typing import Any

from mixtruth.core.estimates import Estimate, Level
from mixtruth.core.expression import DeclaredScale, Platform, Tissue, Unit
from mixtruth.core.files import PathLike
from mixtruth.core.input_options import InputOptions
from mixtruth.core.species import Species
from mixtruth.workflows.dataset_sources import resolve_expression_source
from mixtruth.workflows.deconvolve import run_deconvolution


def deconvolve(
    expression: Any,
    method: Any = "mixtruth",
    *,
    reference: Any = None,
    level: Level = "all",
    platform: Platform | None = None,
    unit: Unit | None = None,
    scale: DeclaredScale | None = None,
    tissue: Tissue | None = None,
    species: Species | None = None,
    orthologues: Species | None = None,
    probes: PathLike | None = None,
    layer: str | None = None,
    as_is: bool = False,
    seed: int = 0,
    accept_licence: bool = False,
    scheduler: str | None = None,
    save: str | None = None,
    tags: Mapping[str, Any] | None = None,
    workspace: PathLike | None = None,
    key_added: str | None = None,
    **options: Any,
) -> Estimate:
    """Estimate the cell types in each sample.

    Parameters
    ----------
    expression
        A path, a genes x samples DataFrame, an AnnData object, or the name of a stored dataset.
    method
        `NAME` or `NAME:REFERENCE`; or your own: a function, an `OwnMethod`, `FILE.py:FUNCTION` or
        `command:PROGRAM`.
    reference
        `published`, `builtin`, the name of a reference trained in `workspace`, a file, a
        DataFrame or one part of a `Trained`. Default: the method's default reference. For your
        own method, the profile set that it receives as `training_profiles`.
    level
        The cell types to return: `coarse`, `fine`, `all`, or the reference's `native` outputs.
    platform
        `rnaseq` or `array`. Inferred if None.
    unit
        `tpm`, `fpkm`, `counts`, `cpm`, `umi` or `intensity`. Inferred if None.
    scale
        `linear`, `log2`, `log10` or `ln`. Inferred if None.
    tissue
        `blood`, `tumour` or `solid`. Sets the methods' tissue modes.
    species
        `human`, `mouse` or `rat`. Inferred from the gene ids if None.
    orthologues
        Map the genes to their one-to-one orthologues in this species, to use its references.
    probes
        A platform file that maps probes to genes.
    layer
        The AnnData layer to read instead of `X`.
    as_is
        Skip gene mapping and unit conversion, as the R originals do.
    seed
        The seed of all random draws.
    accept_licence
        Accept the non-commercial licence of the references `tref` and `bref`.
    scheduler
        The address of a Dask scheduler. Default: threads on this machine.
    save
        Store the expression as a dataset of this name, and the result as a run on it.
    tags
        Keys and values to store with a saved run, in the table `tags` and in MLflow.
    workspace
        A `Workspace` or its path. It is read for a trained reference or an own method, and
        written only for `save`.
    key_added
        With AnnData input, the key under which the values are also stored in `obsm` (in `varm`
        if its rows are genes). Default: the method's name.
    **options
        The method's options.

    Returns
    -------
    Estimate
        Its `values` are samples x cell types.
    """
    input_options = InputOptions(
        platform=platform,
        unit=unit,
        scale=scale,
        tissue=tissue,
        species=species,
        orthologues=orthologues,
        probes=probes,
        layer=layer,
        as_is=as_is,
    )
    return run_deconvolution(
        resolve_expression_source(expression, input_options, workspace),
        input_options,
        method,
        options,
        reference_spec=reference,
        level=level,
        seed=seed,
        accept_licence=accept_licence,
        scheduler=scheduler,
        save_name=save,
        tags=tags,
        workspace_path=workspace,
        key_added=key_added,
    )
