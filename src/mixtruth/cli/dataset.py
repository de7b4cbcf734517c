"""`mixtruth dataset`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from mixtruth.cli import common
from mixtruth.core.files import to_file_name

app = typer.Typer(help="Add, fetch, list, export and remove cohorts.", no_args_is_help=True)

NameArgument = Annotated[str, typer.Argument(help="The dataset's name in the workspace.")]


@app.command("add")
def add_dataset(
    name: NameArgument,
    file: Annotated[
        Path, typer.Argument(help="Expression: a table, h5ad, or directory of results.")
    ],
    truth: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Measured fractions: long or wide.")
    ] = None,
    samples: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A sample table: subject, group and so on.")
    ] = None,
    platform: common.PlatformOption = None,
    unit: common.UnitOption = None,
    scale: common.ScaleOption = None,
    tissue: common.TissueOption = None,
    species: common.SpeciesOption = None,
    orthologues: common.OrthologuesOption = None,
    probes: common.ProbesOption = None,
    layer: common.LayerOption = None,
    truth_kind: common.TruthKindOption = None,
    sources: Annotated[
        list[str] | None,
        typer.Option("--source", metavar="NAME", help="A profile set that shares its donors."),
    ] = None,
    replace: common.ReplaceOption = False,
    workspace: common.WorkspaceOption = None,
) -> None:
    """Store a cohort, with its truth and sample table if it has them."""
    notes = common.open_workspace(workspace).add_dataset(
        name,
        file,
        truth=truth,
        samples=samples,
        platform=platform,
        unit=unit,
        scale=scale,
        tissue=tissue,
        species=species,
        orthologues=orthologues,
        probes=probes,
        layer=layer,
        truth_kind=truth_kind,
        sources=sources or (),
        replace=replace,
    )
    common.print_notes(*notes, f"Stored {name}.")


@app.command("fetch")
def fetch_datasets(
    names: Annotated[
        list[str] | None, typer.Argument(help="Cohorts, or `all`. With none, they are listed.")
    ] = None,
    replace: common.ReplaceOption = False,
    workspace: common.WorkspaceOption = None,
) -> None:
    """Download public cohorts with measured fractions."""
    dataset_names = common.open_workspace(workspace).fetch_dataset(*names or (), replace=replace)
    common.print_notes(f"Stored {', '.join(dataset_names)}. Next: mixtruth benchmark")


@app.command("list")
def list_datasets(workspace: common.WorkspaceOption = None, out: common.OutOption = None) -> None:
    """List the datasets."""
    common.output_table(common.open_workspace(workspace).list_datasets(), out)


@app.command("export")
def export_dataset(
    name: NameArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The output directory; default: its name.")
    ] = None,
    file_format: Annotated[
        Literal["tsv", "csv", "parquet", "xlsx", "challenge"],
        typer.Option("--format", help="The file format."),
    ] = "tsv",
    replace: common.ReplaceOption = False,
    workspace: common.WorkspaceOption = None,
) -> None:
    """Write a dataset's expression, truth and sample table."""
    output_directory = out or to_file_name(name)
    paths = common.open_workspace(workspace).export_dataset(
        name, output_directory, file_format=file_format, replace=replace
    )
    common.print_notes(*(f"Wrote {path}" for path in paths))


@app.command("remove")
def remove_dataset(name: NameArgument, workspace: common.WorkspaceOption = None) -> None:
    """Delete a dataset's expression. Past benchmarks keep their scores."""
    common.open_workspace(workspace).remove_dataset(name)
    common.print_notes(f"Removed {name}.")
