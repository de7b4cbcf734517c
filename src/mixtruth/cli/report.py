"""`mixtruth report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mixtruth.cli import common
from mixtruth.cli.findings import BaselineOption, LevelOption, SubjectOption, TypesOption
from mixtruth.core.errors import InputError

app = typer.Typer()


@app.command()
def report(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[DATASET|FILE]", help="Default: the latest benchmark or saved deconvolution."
        ),
    ] = None,
    benchmark: Annotated[
        int | None, typer.Option(metavar="ID", help="An earlier benchmark.")
    ] = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            metavar="NAME[:REFERENCE]",
            help="Repeat for several; the first is primary. Default: the saved ones, else four.",
        ),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also compare these groups of samples.")
    ] = None,
    subject: SubjectOption = None,
    baseline: BaselineOption = None,
    level: LevelOption = None,
    types: TypesOption = None,
    platform: common.PlatformOption = None,
    unit: common.UnitOption = None,
    scale: common.ScaleOption = None,
    tissue: common.TissueOption = None,
    species: common.SpeciesOption = None,
    probes: common.ProbesOption = None,
    layer: common.LayerOption = None,
    seed: common.SeedOption = 0,
    accept_licence: common.LicenceOption = False,
    workspace: common.WorkspaceOption = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The HTML file to write.")] = Path(
        "mixtruth-report.html"
    ),
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each figure there as a PDF.")
    ] = None,
) -> None:
    """Write one HTML page about a dataset, an expression file or a benchmark."""
    import mixtruth

    target_workspace = common.open_workspace(workspace)
    common_options: dict[str, Any] = {
        "level": level,
        "types": common.split_list(types),
        "seed": seed,
        "accept_licence": accept_licence,
        "out": out,
    }
    input_options: dict[str, Any] = {
        "platform": platform,
        "unit": unit,
        "scale": scale,
        "tissue": tissue,
        "species": species,
        "probes": probes,
        "layer": layer,
    }
    dataset_options: dict[str, Any] = {
        "benchmark": benchmark,
        "by": by,
        "subject": subject,
        "baseline": baseline,
    }
    is_file = source is not None and (
        Path(source).exists()
        or Path(source).suffix
        or not target_workspace.warehouse.database_path.exists()
    )
    if is_file and source not in set(target_workspace.list_datasets()["dataset"]):
        _reject_options(
            dataset_options, "requires a dataset. Store the file first, with `mixtruth dataset add`"
        )
        page = mixtruth.report(
            source, methods, workspace=workspace, **input_options, **common_options
        )
    else:
        _reject_options(
            input_options,
            "describes an expression file; a dataset's was determined when it was added",
        )
        page = target_workspace.report(source, methods=methods, **dataset_options, **common_options)
    if figures:
        page.save_figures(figures)
    common.print_notes(*page.notes, page.summary)
    typer.echo(out)


def _reject_options(options: dict[str, Any], reason: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name} {reason}.", code="option_not_applicable")
