"""`mixtruth train`: a reference from purified profiles or single cells."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from mixtruth.cli import common, profile_sets
from mixtruth.cli.tags import TagsOption, parse_tags

app = typer.Typer()


@app.command()
def train(
    name: Annotated[str, typer.Argument(help="Its name, for `--reference`.")],
    file: Annotated[
        Path | None, typer.Argument(help="Genes x samples, or single cells (h5ad, 10x, rds).")
    ] = None,
    samples: profile_sets.SamplesOption = None,
    profiles: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A stored set; repeat for several.")
    ] = None,
    methods: Annotated[
        list[str] | None,
        typer.Option("--method", metavar="NAME", help="Repeat for several; default: all."),
    ] = None,
    types: Annotated[
        str | None, typer.Option(metavar="A,B", help="Only these types, or coarse or fine.")
    ] = None,
    own_types: Annotated[
        bool, typer.Option("--own-types", help="Accept labels that are not on the cell-type tree.")
    ] = False,
    background: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A set with cancer cells that markers must avoid."),
    ] = None,
    study_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column with each sample's study.")
    ] = None,
    where: profile_sets.WhereOption = None,
    xcell_variant: Annotated[
        Literal["script", "paper"], typer.Option(help="Follow the xCell authors' script or paper.")
    ] = "paper",
    cell_type_column: profile_sets.CellTypeColumnOption = None,
    donor_column: profile_sets.DonorColumnOption = None,
    labels: profile_sets.LabelsOption = None,
    layer: profile_sets.CountsLayerOption = None,
    platform: common.PlatformOption = None,
    unit: common.UnitOption = None,
    scale: common.ScaleOption = None,
    species: common.SpeciesOption = None,
    probes: common.ProbesOption = None,
    check: profile_sets.CheckOption = True,
    seed: common.SeedOption = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write it to a .mixref file.")
    ] = None,
    label_map: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write how each label was placed, as --labels reads it."),
    ] = None,
    replace: common.ReplaceOption = False,
    tags: TagsOption = None,
    workspace: common.WorkspaceOption = None,
) -> None:
    """Train a reference for every algorithm, from purified profiles or labelled single cells."""
    common.check_outputs(label_map)
    trained = common.open_workspace(workspace).train(
        name,
        file,
        samples,
        profiles=profiles or (),
        methods=common.split_list(",".join(methods or ())),
        types=types if types in ("coarse", "fine") else common.split_list(types),
        own_types=own_types,
        background=background or (),
        study_column=study_column,
        where=profile_sets.parse_conditions(where),
        xcell_variant=xcell_variant,
        seed=seed,
        out=out,
        label_map=label_map,
        replace=replace,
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
        tags=parse_tags(tags),
    )
    common.print_notes(
        *trained.notes,
        f"Stored {name} for {', '.join(trained.methods)}. Use it with --reference {name}.",
    )
