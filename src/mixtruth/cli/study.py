"""`mixtruth study ...`: where methods fail."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mixtruth.cli import common
from mixtruth.cli.simulate import parse_levels
from mixtruth.cli.tags import TagsOption, parse_tags

if TYPE_CHECKING:
    from mixtruth.workflows.studies.results import Study

app = typer.Typer(no_args_is_help=True, help="Find where methods fail.")

ProfilesOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Purified profiles; repeat to pool several sets."),
]
LevelOption = Annotated[
    Literal["coarse", "fine"] | None, typer.Option(case_sensitive=False, help="Default: both.")
]
TypesOption = Annotated[str | None, typer.Option(metavar="A,B", help="Only these cell types.")]
FiguresOption = Annotated[
    Path | None, typer.Option(metavar="DIR", file_okay=False, help="Save the figures here.")
]


@app.command("within-sample")
def study_within_sample(
    datasets: Annotated[
        list[str] | None,
        typer.Argument(help="Default: all that have truth; if none, mixtures of builtin."),
    ] = None,
    methods: common.MethodsOption = None,
    profiles: ProfilesOption = None,
    level: LevelOption = None,
    types: TypesOption = None,
    seed: common.SeedOption = 0,
    scheduler: common.SchedulerOption = None,
    accept_licence: common.LicenceOption = False,
    tags: TagsOption = None,
    workspace: common.WorkspaceOption = None,
    out: common.OutOption = None,
    figures: FiguresOption = None,
) -> None:
    """Score across the cell types of each sample, and find ties."""
    common.check_outputs(out)
    study = common.open_workspace(workspace).study_within_sample(
        datasets,
        methods,
        profiles=profiles,
        level=level,
        types=common.split_list(types),
        seed=seed,
        scheduler=scheduler,
        accept_licence=accept_licence,
        tags=parse_tags(tags),
    )
    _print_study(study, out, figures)


@app.command("specificity")
def study_specificity(
    methods: common.MethodsOption = None,
    profiles: ProfilesOption = None,
    level: LevelOption = None,
    types: TypesOption = None,
    seed: common.SeedOption = 0,
    scheduler: common.SchedulerOption = None,
    accept_licence: common.LicenceOption = False,
    tags: TagsOption = None,
    workspace: common.WorkspaceOption = None,
    out: common.OutOption = None,
    figures: FiguresOption = None,
) -> None:
    """Measure spillover on purified samples (by default, builtin)."""
    common.check_outputs(out)
    study = common.open_workspace(workspace).study_specificity(
        methods,
        profiles=profiles,
        level=level,
        types=common.split_list(types),
        seed=seed,
        scheduler=scheduler,
        accept_licence=accept_licence,
        tags=parse_tags(tags),
    )
    _print_study(study, out, figures)


@app.command("sensitivity")
def study_sensitivity(
    methods: common.MethodsOption = None,
    profiles: ProfilesOption = None,
    level: LevelOption = None,
    types: TypesOption = None,
    background: Annotated[
        Literal["unconstrained", "biological"] | None,
        typer.Option(case_sensitive=False, help="The rest of each mixture. Default: both."),
    ] = None,
    spike_levels: Annotated[
        str | None, typer.Option(metavar="A,B", help="Fractions. Default: 49, from 0 to 0.4.")
    ] = None,
    n: Annotated[int, typer.Option(help="Mixtures per level in each of two batches.")] = 5,
    seed: common.SeedOption = 0,
    scheduler: common.SchedulerOption = None,
    accept_licence: common.LicenceOption = False,
    tags: TagsOption = None,
    workspace: common.WorkspaceOption = None,
    out: common.OutOption = None,
    figures: FiguresOption = None,
) -> None:
    """Find limits of detection in spike-ins (by default, 20,000 from builtin)."""
    common.check_outputs(out)
    study = common.open_workspace(workspace).study_sensitivity(
        methods,
        profiles=profiles,
        level=level,
        types=common.split_list(types),
        background=background,
        spike_levels=parse_levels(spike_levels),
        n=n,
        seed=seed,
        scheduler=scheduler,
        accept_licence=accept_licence,
        tags=parse_tags(tags),
    )
    _print_study(study, out, figures)


@app.command("context")
def study_context(
    cancer: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A dataset or profile set from tumours; repeatable."),
    ] = None,
    healthy: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Likewise, from healthy donors. Default: builtin."),
    ] = None,
    methods: common.MethodsOption = None,
    level: LevelOption = None,
    types: TypesOption = None,
    seed: common.SeedOption = 0,
    scheduler: common.SchedulerOption = None,
    accept_licence: common.LicenceOption = False,
    tags: TagsOption = None,
    workspace: common.WorkspaceOption = None,
    out: common.OutOption = None,
    figures: FiguresOption = None,
) -> None:
    """Test whether cancer-associated cells are harder than healthy ones."""
    common.check_outputs(out)
    study = common.open_workspace(workspace).study_context(
        cancer or [],
        healthy,
        methods,
        level=level,
        types=common.split_list(types),
        seed=seed,
        scheduler=scheduler,
        accept_licence=accept_licence,
        tags=parse_tags(tags),
    )
    _print_study(study, out, figures)


@app.command("cross-validation")
def study_cross_validation(
    more_profiles: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Further profile sets.")
    ] = None,
    profiles: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A profile set per study. Default: those of builtin."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        typer.Option("--method", metavar="NAME", help="Repeatable. Default: all trainable."),
    ] = None,
    study_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column that names each sample's study.")
    ] = None,
    hold_out: Annotated[
        list[str] | None, typer.Option(metavar="STUDY", help="Repeatable. Default: each in turn.")
    ] = None,
    datasets: Annotated[
        list[str] | None,
        typer.Option("--dataset", metavar="NAME", help="Test on it, without its sources."),
    ] = None,
    background: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Profiles whose genes markers avoid.")
    ] = None,
    level: Annotated[
        Literal["coarse", "fine"] | None,
        typer.Option(case_sensitive=False, help="Default: coarse types, and all other labels."),
    ] = None,
    types: TypesOption = None,
    train_types: Annotated[
        str | None, typer.Option(metavar="A,B", help="Train these instead, such as their subsets.")
    ] = None,
    design: Annotated[
        Literal["unconstrained", "biological"], typer.Option(case_sensitive=False, help="Mixtures.")
    ] = "unconstrained",
    n: Annotated[int, typer.Option(help="Mixtures per held-out study.")] = 100,
    noise: Annotated[float, typer.Option(help="Maximum relative noise per gene.")] = 0.0,
    bootstraps: Annotated[int, typer.Option(help="Resamples behind intervals and ties.")] = 1000,
    seed: common.SeedOption = 0,
    scheduler: common.SchedulerOption = None,
    accept_licence: common.LicenceOption = False,
    tags: TagsOption = None,
    workspace: common.WorkspaceOption = None,
    out: common.OutOption = None,
) -> None:
    """Train without each study in turn, and rank methods on mixtures of it."""
    common.check_outputs(out)
    study = common.open_workspace(workspace).study_cross_validation(
        methods,
        profiles=[*(profiles or ()), *(more_profiles or ())],
        study_column=study_column,
        hold_out=hold_out,
        datasets=datasets,
        background=background,
        level=level,
        types=common.split_list(types),
        train_types=common.split_list(train_types),
        design=design,
        n=n,
        noise=noise,
        bootstraps=bootstraps,
        seed=seed,
        scheduler=scheduler,
        accept_licence=accept_licence,
        tags=parse_tags(tags),
    )
    _print_study(study, out, None)


def _print_study(study: Study, out: Path | None, figure_directory: Path | None) -> None:
    common.print_notes(*study.notes)
    common.output_table(study.summary, out)
    if figure_directory:
        study.save_figures(figure_directory)
    common.print_notes(f"Stored as study {study.study_id}. Next: mixtruth report, mixtruth ui")
