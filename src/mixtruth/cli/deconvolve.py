"""`mixtruth deconvolve`."""

import inspect
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from mixtruth.cli import common
from mixtruth.cli.tags import TagsOption, parse_tags
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.files import write_output_file
from mixtruth.core.input_guard import declare_output
from mixtruth.methods.registry import get_method, get_method_names

if TYPE_CHECKING:
    import pandas as pd

    from mixtruth.core.estimates import Estimate

app = typer.Typer()


@app.command()
def deconvolve(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="FILE|DATASET", help="A table, h5ad, result directory, or stored dataset."
        ),
    ],
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            metavar="NAME[:REFERENCE]",
            help=f"Repeatable; default: mixtruth. One of {', '.join(get_method_names())}; or "
            "yours, as in benchmark.",
        ),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="published, builtin, a trained name, or a file."),
    ] = None,
    level: Annotated[
        Literal["coarse", "fine", "all", "native"],
        typer.Option(case_sensitive=False, help="The cell types to write."),
    ] = "all",
    platform: common.PlatformOption = None,
    unit: common.UnitOption = None,
    scale: common.ScaleOption = None,
    tissue: common.TissueOption = None,
    species: common.SpeciesOption = None,
    orthologues: common.OrthologuesOption = None,
    probes: common.ProbesOption = None,
    layer: common.LayerOption = None,
    as_is: Annotated[
        bool, typer.Option("--as-is", help="Skip id mapping and conversion, as in R.")
    ] = False,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="An option of the method; repeatable."),
    ] = None,
    seed: common.SeedOption = 0,
    accept_licence: common.LicenceOption = False,
    scheduler: common.SchedulerOption = None,
    save: Annotated[
        str | None, typer.Option(metavar="NAME", help="Store input and result in the workspace.")
    ] = None,
    tags: TagsOption = None,
    workspace: common.WorkspaceOption = None,
    out: common.OutOption = None,
    layout: Annotated[
        Literal["wide", "long", "design", "log-ratios"] | None,
        typer.Option(
            case_sensitive=False,
            help="Default: wide, or long for several methods. The others are for DESeq2 and limma.",
        ),
    ] = None,
    samples: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Join this sample table to the output.")
    ] = None,
    details: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write intervals, p-values, fit and flags.")
    ] = None,
    expression_path: Annotated[
        Path | None,
        typer.Option(
            "--cell-type-expression",
            metavar="FILE.h5ad",
            help="Write BayesPrism's expression per cell type, as layers.",
        ),
    ] = None,
) -> None:
    """Estimate the cell types in each sample."""
    import mixtruth
    from mixtruth.workflows.dataset_sources import find_source_dataset
    from mixtruth.workflows.estimate_tables import resolve_layout, tabulate_estimates

    common.check_outputs(out, details)
    methods = list(dict.fromkeys(methods or ["mixtruth"]))
    resolve_layout(layout, len(methods))
    if expression_path:
        _check_expression_output(expression_path, methods)
    options = {method: _parse_method_options(method, settings) for method in methods}
    estimates = [
        mixtruth.deconvolve(
            source,
            method,
            reference=reference,
            level=level,
            platform=platform,
            unit=unit,
            scale=scale,
            tissue=tissue,
            species=species,
            orthologues=orthologues,
            probes=probes,
            layer=layer,
            as_is=as_is,
            seed=seed,
            accept_licence=accept_licence,
            scheduler=scheduler,
            save=save,
            tags=parse_tags(tags),
            workspace=workspace,
            **options[method],
        )
        for method in methods
    ]
    sample_table: Any = samples
    if samples is None and layout not in (None, "wide"):
        dataset = find_source_dataset(source, workspace)
        sample_table = dataset.samples if dataset and len(dataset.samples.columns) else None
    result = tabulate_estimates(estimates, layout, samples=sample_table)
    common.print_notes(*dict.fromkeys(_iterate_messages(estimates)), *result.notes)
    if expression_path:
        layers = estimates[0].cell_type_expression.to_anndata()
        with write_output_file(expression_path) as temporary_path:
            layers.write_h5ad(temporary_path)
    if details:
        common.output_table(_build_details_table(estimates), details)
    if out:
        result.save(out)
    elif sys.stdout.isatty() and resolve_layout(layout, len(methods)) == "wide":
        _print_marked_table(result.table, estimates[0])
    else:
        common.output_table(result.table)


def _check_expression_output(path: Path, methods: list[str]) -> None:
    method_names = [method.partition(":")[0].lower() for method in methods]
    if method_names != ["bayesprism"] or path.suffix.lower() != ".h5ad":
        raise InputError(
            "--cell-type-expression requires a file name that ends in .h5ad, and bayesprism as "
            f"the only --method; got {path.name} and {', '.join(methods)}.",
            code="invalid_expression_output",
        )
    declare_output(path)


def _iterate_messages(estimates: list[Estimate]) -> Iterator[str]:
    for estimate in estimates:
        yield from (*estimate.notes, f"{estimate.title}.")
        for reason, samples in estimate.flags.groupby(estimate.flags):
            yield f"Flagged {format_examples(samples.index, 50)}: {reason}"


def _build_details_table(estimates: list[Estimate]) -> pd.DataFrame:
    import pandas as pd

    tables = [estimate.details.rename_axis("sample").reset_index() for estimate in estimates]
    if len(tables) > 1:
        for table, estimate in zip(tables, estimates, strict=True):
            table.insert(1, "method", estimate.method)
            table.insert(2, "reference", estimate.reference)
    return pd.concat(tables, ignore_index=True)


def _print_marked_table(table: pd.DataFrame, estimate: Estimate) -> None:
    """Print the wide `table` with an asterisk after each value below its detection limit."""
    is_below = estimate.below_detection.set_axis(table.index)
    marked = {
        name: table[name].map("{:.4g}".format, na_action="ignore")
        + column.map({True: "*", False: " "})
        for name, column in is_below.items()
        if column.any()
    }
    common.output_table(table.assign(**marked))
    if marked:
        common.print_notes("* Below the detection limit.")


def _parse_method_options(method: str, settings: list[str] | None) -> dict[str, Any]:
    """Validate the settings of a built-in method. An own method's are JSON values, or else text."""
    import mixtruth
    from mixtruth.methods.options import parse_options
    from mixtruth.workflows.deconvolve import is_builtin_method

    options: dict[str, Any] = common.parse_settings(settings)
    if is_builtin_method(method):
        parse_options(get_method(method.partition(":")[0]), options)
        return options
    for key, text in options.items():
        if key in inspect.signature(mixtruth.deconvolve).parameters:
            raise InputError(
                f"--set {key} conflicts with deconvolve's own option of that name. Rename your "
                "method's option.",
                code="reserved_option",
            )
        with suppress(ValueError):
            options[key] = json.loads(text)
    return options
