"""`mixtruth simulate` and `mixtruth bounds`: mixtures with known truth."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from mixtruth.cli import common
from mixtruth.cli.profile_sets import WhereOption, parse_conditions
from mixtruth.core.errors import InputError

app = typer.Typer()


@app.command()
def simulate(
    name: Annotated[str, typer.Argument(help="The name of the new dataset.")],
    design: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="unconstrained (default), biological, challenge, in-vitro, in-silico, spike-in, "
            "table, pure or pseudo-bulk.",
        ),
    ] = None,
    profiles: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeat for several; default: builtin.")
    ] = None,
    n: Annotated[
        int | None,
        typer.Option("--n", help="Mixtures (100); of spike-ins, per type, level and batch (5)."),
    ] = None,
    seed: common.SeedOption = 0,
    level: Annotated[
        Literal["coarse", "fine"] | None,
        typer.Option(help="Mix this level's types, and cancer.", case_sensitive=False),
    ] = None,
    types: Annotated[str | None, typer.Option(metavar="A,B", help="Mix these types.")] = None,
    bounds: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="cell_type, min, max; or `published`. Repeat to merge."),
    ] = None,
    proportions: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Subjects x cell types, to derive bounds."),
    ] = None,
    extremal: Annotated[
        bool, typer.Option("--extremal", help="Choose mixtures that lie far apart.")
    ] = False,
    fractions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own mixtures x cell types.")
    ] = None,
    drop: Annotated[
        str | None, typer.Option(metavar="A,B", help="Remove these types afterwards, and rescale.")
    ] = None,
    background: Annotated[
        Literal["unconstrained", "biological"] | None,
        typer.Option(help="The design of the rest of each mixture.", case_sensitive=False),
    ] = None,
    spiked: Annotated[
        str | None, typer.Option(metavar="A,B", help="Spike only these types.")
    ] = None,
    spike_levels: Annotated[
        str | None, typer.Option(metavar="X,Y", help="Spike at these fractions, and 0.")
    ] = None,
    keep_odd_donors: Annotated[
        bool, typer.Option("--keep-odd-donors", help="Skip pseudo-bulk's check of donors.")
    ] = False,
    where: WhereOption = None,
    replicates: Annotated[
        Literal["random", "median", "batch"] | None,
        typer.Option(help="Which samples represent a type.", case_sensitive=False),
    ] = None,
    unit: Annotated[
        Literal["tpm", "counts"] | None,
        typer.Option(help="TPM by default.", case_sensitive=False),
    ] = None,
    noise: Annotated[
        float, typer.Option(metavar="SHARE", help="Up to this much per gene: 0.2.")
    ] = 0.0,
    depth: Annotated[float | None, typer.Option(metavar="READS", help="Draw reads: 3e7.")] = None,
    mrna_content: Annotated[
        str | None,
        typer.Option(
            metavar="typical|observed|FILE", help="mRNA per cell; the truth then counts cells."
        ),
    ] = None,
    split: Annotated[
        bool, typer.Option("--split", help="Store the Challenge's subsets apart.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the fractions.")] = None,
    bench_sheet: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the RNA mass of each type in each tube."),
    ] = None,
    rna_ng: Annotated[float, typer.Option(metavar="NG", help="RNA per tube.", min=1e-6)] = 200.0,
    replace: common.ReplaceOption = False,
    workspace: common.WorkspaceOption = None,
) -> None:
    """Mix purified profiles into a dataset whose truth is known."""
    common.check_outputs(out, bench_sheet)
    simulation = common.open_workspace(workspace).simulate(
        name,
        design=design,
        profiles=profiles,
        n=n,
        seed=seed,
        level=level,
        types=common.split_list(types),
        where=parse_conditions(where),
        bounds=bounds,
        proportions=proportions,
        extremal=extremal,
        fractions=fractions,
        drop=common.split_list(drop),
        background=background,
        spiked=common.split_list(spiked),
        spike_levels=parse_levels(spike_levels),
        keep_odd_donors=keep_odd_donors,
        replicates=replicates,
        unit=unit,
        noise=noise,
        depth=depth,
        mrna_content=mrna_content,
        split=split,
        replace=replace,
    )
    if out:
        common.output_table(simulation.fractions.reset_index(), out)
    if bench_sheet:
        common.output_table(simulation.bench_sheet(rna_ng), bench_sheet)
    mixture_count, type_count = simulation.fractions.shape
    common.print_notes(
        *simulation.notes,
        f"Stored {', '.join(simulation.datasets)}: "
        f"{mixture_count:,} mixtures of {type_count} cell types.",
    )


@app.command("bounds")
def derive_bounds(
    proportions: Annotated[
        list[Path] | None, typer.Argument(help="Tables of subjects x cell types: one hierarchy.")
    ] = None,
    merge: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE|published", help="Allow what this model allows as well."),
    ] = None,
    out: common.OutOption = None,
) -> None:
    """Derive biological bounds from your own proportions, or show the published ones."""
    from mixtruth.admixtures.user_tables import biological_bounds

    common.check_outputs(out)
    common.output_table(biological_bounds(proportions, merge=merge).reset_index(), out)


def parse_levels(text: str | None) -> list[float] | None:
    try:
        return [float(level) for level in common.split_list(text) or ()] or None
    except ValueError:
        raise InputError(
            f"--spike-levels takes fractions such as 0.01,0.1, not {text!r}.",
            code="invalid_spike_levels",
        ) from None
