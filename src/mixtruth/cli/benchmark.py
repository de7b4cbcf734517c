"""`mixtruth benchmark` and `mixtruth score`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from mixtruth.cli import common
from mixtruth.cli.leaderboard import print_benchmark, print_leaderboard, print_run_comparison
from mixtruth.cli.tags import TagsOption, parse_tags

app = typer.Typer()

LevelOption = Annotated[
    Literal["coarse", "fine"] | None,
    typer.Option(case_sensitive=False, help="Rank by the Challenge's rule: all types or no rank."),
]
TypesOption = Annotated[str | None, typer.Option(metavar="A,B", help="Rank on these cell types.")]


@app.command()
def benchmark(
    datasets: Annotated[
        list[str] | None, typer.Argument(help="Default: all that have truth.")
    ] = None,
    methods: common.MethodsOption = None,
    level: LevelOption = None,
    types: TypesOption = None,
    bootstraps: Annotated[int | None, typer.Option(help="Resamples; default: 1000.")] = None,
    seed: Annotated[int | None, typer.Option(help="Seed of all random draws; default: 0.")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Methods and sweeps, described in TOML.")
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="For each run of your own method.")
    ] = None,
    tags: TagsOption = None,
    scheduler: common.SchedulerOption = None,
    accept_licence: common.LicenceOption = False,
    workspace: common.WorkspaceOption = None,
    out: common.OutOption = None,
) -> None:
    """Run methods on datasets with truth, and rank them."""
    common.check_outputs(out)
    result = common.open_workspace(workspace).benchmark(
        datasets,
        methods,
        level=level,
        types=common.split_list(types),
        bootstraps=bootstraps,
        seed=seed,
        config=config,
        time_limit=time_limit,
        scheduler=scheduler,
        accept_licence=accept_licence,
        tags=parse_tags(tags),
    )
    print_benchmark(result, out)
    common.print_notes(
        f"Stored as benchmark {result.benchmark_id}. Next: mixtruth report, mixtruth ui"
    )


@app.command("compare-runs")
def compare_runs(
    first: Annotated[
        str, typer.Argument(help="[BENCHMARK_ID/]ENTRANT, METHOD@VERSION or a run id.")
    ],
    second: Annotated[str, typer.Argument(help="As the first.")],
    types: Annotated[
        str | None, typer.Option(metavar="A,B", help="Default: those that either was ranked on.")
    ] = None,
    bootstraps: Annotated[int, typer.Option(help="Paired resamples behind the intervals.")] = 1000,
    seed: common.SeedOption = 0,
    workspace: common.WorkspaceOption = None,
    out: common.OutOption = None,
) -> None:
    """Compare two entrants of any benchmarks on the pairs that they share."""
    common.check_outputs(out)
    table = common.open_workspace(workspace).compare_runs(
        first, second, types=types, bootstraps=bootstraps, seed=seed
    )
    print_run_comparison(table, out)


@app.command()
def score(
    predictions: Annotated[list[Path], typer.Argument(help="One or more files of predictions.")],
    truth: Annotated[Path, typer.Argument(help="Measured fractions.")],
    samples: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A sample table that names subjects.")
    ] = None,
    kind: Annotated[
        Literal["fraction", "score"] | None,
        typer.Option(help="Only fractions get an RMSE. Inferred if omitted."),
    ] = None,
    truth_kind: common.TruthKindOption = None,
    level: LevelOption = None,
    types: TypesOption = None,
    bootstraps: Annotated[int, typer.Option(help="Resamples behind intervals and ties.")] = 1000,
    seed: common.SeedOption = 0,
    out: common.OutOption = None,
    details: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each dataset and cell type's score.")
    ] = None,
    workspace: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Rank predictions made elsewhere. Nothing is stored."""
    import mixtruth

    common.check_outputs(out, details)
    ranking = mixtruth.score(
        predictions,
        truth,
        samples=samples,
        kind=kind,
        truth_kind=truth_kind,
        level=level,
        types=common.split_list(types),
        bootstraps=bootstraps,
        seed=seed,
    )
    if details:
        common.output_table(ranking.scores, details)
    print_leaderboard(ranking.leaderboard, ranking.best_by_type, ranking.notes, out)
