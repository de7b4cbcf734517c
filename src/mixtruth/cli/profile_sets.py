"""`mixtruth profiles`: the purified profiles that mixtures and references are made from."""

from pathlib import Path
from typing import Annotated

import typer

from mixtruth.cli import common
from mixtruth.core.errors import InputError

app = typer.Typer(help="Purified profiles, to mix and to train on.", no_args_is_help=True)

SamplesOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A table of sample, cell_type and, if known, donor."),
]
CellTypeColumnOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="If it is not called cell_type.")
]
DonorColumnOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="If it is not called donor or patient.")
]
LabelsOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table from your labels to cell types.")
]
CountsLayerOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The layer or assay that holds the counts.")
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=A,B", help="Use only such samples, as in disease=control."),
]
CheckOption = Annotated[
    bool, typer.Option(help="Flag, and never use, samples whose markers contradict their label.")
]


@app.command("add")
def add_profile_set(
    name: str,
    file: Annotated[
        Path, typer.Argument(help="Genes x samples, or single cells (h5ad, 10x, rds).")
    ],
    samples: SamplesOption = None,
    cell_type_column: CellTypeColumnOption = None,
    donor_column: DonorColumnOption = None,
    labels: LabelsOption = None,
    layer: CountsLayerOption = None,
    platform: common.PlatformOption = None,
    unit: common.UnitOption = None,
    scale: common.ScaleOption = None,
    species: common.SpeciesOption = None,
    probes: common.ProbesOption = None,
    check: CheckOption = True,
    replace: common.ReplaceOption = False,
    workspace: common.WorkspaceOption = None,
) -> None:
    """Store purified samples, or single cells summed per donor and cell type."""
    profiles = common.open_workspace(workspace).add_profiles(
        name,
        file,
        samples,
        cell_type_column=cell_type_column,
        donor_column=donor_column,
        labels=labels,
        layer=layer,
        platform=platform,
        unit=unit,
        scale=scale,
        species=species,
        probes=probes,
        check=check,
        replace=replace,
    )
    from mixtruth.profiles.flags import is_usable

    types = profiles.samples["cell_type"][is_usable(profiles.samples)]
    common.print_notes(
        *profiles.expression.notes,
        f"Stored {name}: {len(types):,} usable profiles of {types.nunique()} cell types, "
        f"{len(profiles.expression.genes):,} genes.",
    )


@app.command("list")
def list_profile_sets(
    out: common.OutOption = None, workspace: common.WorkspaceOption = None
) -> None:
    """Show the profile sets and their cell types."""
    common.check_outputs(out)
    common.output_table(common.open_workspace(workspace).list_profiles(), out)


@app.command("remove")
def remove_profile_set(name: str, workspace: common.WorkspaceOption = None) -> None:
    """Remove a profile set. Datasets that were mixed from it stay."""
    common.open_workspace(workspace).remove_profiles(name)
    common.print_notes(f"Removed {name}.")


def parse_conditions(where: list[str] | None) -> dict[str, list[str]] | None:
    conditions: dict[str, list[str]] = {}
    for condition in where or ():
        column, _, text = condition.partition("=")
        values = common.split_list(text)
        if not values:
            raise InputError(
                f"--where takes COLUMN=VALUE, not {condition!r}.", code="invalid_condition"
            )
        conditions.setdefault(column.strip(), []).extend(values)
    return conditions or None
