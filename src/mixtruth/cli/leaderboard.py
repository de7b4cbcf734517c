"""Printing a leaderboard."""

import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from mixtruth.cli import common

if TYPE_CHECKING:
    import pandas as pd

    from mixtruth.warehouse.benchmarks import Benchmark


def print_benchmark(benchmark: Benchmark, out: Path | None = None) -> None:
    for (entrant, status, reason), runs in benchmark.skipped.groupby(
        ["entrant", "status", "reason"]
    ):
        common.print_notes(f"{entrant} {status} on {', '.join(runs['dataset'])}: {reason}")
    without_result = set(benchmark.skipped["entrant"]) - set(benchmark.scores["entrant"])
    print_leaderboard(
        benchmark.leaderboard, benchmark.best_by_type, benchmark.notes, out, without_result
    )


def print_leaderboard(
    leaderboard: pd.DataFrame,
    best_by_type: pd.DataFrame,
    notes: Iterable[str],
    out: Path | None = None,
    reported_entrants: Collection[str] = (),
) -> None:
    """Write all columns to `out` or a pipe, or those that fit on one line to a terminal.

    The reason for a missing rank is printed except for `reported_entrants`.
    """
    from mixtruth.cli.terminal import format_table
    from mixtruth.scoring.ranking import WEAK_PEARSON

    common.print_notes(*notes)
    if out is None and sys.stdout.isatty():
        typer.echo(f"\n{format_table(_format_compact_leaderboard(leaderboard))}\n")
    else:
        common.output_table(leaderboard, out)
    if "leakage" in leaderboard:
        for datasets, rows in leaderboard.groupby("leakage", sort=False):
            common.print_notes(f"* Trained on a source of {datasets}: {', '.join(rows['entrant'])}")
    for row in leaderboard[leaderboard["rank"].isna()].itertuples():
        if row.entrant not in reported_entrants:
            common.print_notes(f"{row.entrant} is unranked: {row.note}")
    if leaderboard["pearson"].count() > 1:
        usable = best_by_type[best_by_type["pearson"] >= WEAK_PEARSON]
        for entrant, rows in usable.groupby("entrant", sort=False):
            common.print_notes(f"Best for {', '.join(rows['cell_type'])}: {entrant}")


def print_run_comparison(table: pd.DataFrame, out: Path | None = None) -> None:
    """Write the result of `compare_runs`, then summarise its overall row."""
    overall = table.iloc[0]
    if out is None and sys.stdout.isatty():
        table = table.iloc[1:].drop(columns=["first", "second", "n_pairs"])
    common.output_table(table, out)
    summary = (
        f"On {overall['n_pairs']} shared pairs, Pearson is {overall['first_pearson']:.3f} for "
        f"{overall['first']} and {overall['second_pearson']:.3f} for {overall['second']}: "
        f"{overall['difference']:+.3f}"
    )
    if overall[["low", "high"]].notna().all():
        summary += f" (95% interval {overall['low']:+.3f} to {overall['high']:+.3f})"
    common.print_notes(f"{summary}.")


def _format_compact_leaderboard(leaderboard: pd.DataFrame) -> pd.DataFrame:
    import pandas as pd

    def format_column(column: str, template: str = "{:.3f}") -> pd.Series:
        return (
            leaderboard[column].astype(object).map(template.format, na_action="ignore").astype("O")
        )

    has_leakage = leaderboard.get("leakage", pd.Series(None, leaderboard.index)).notna()
    return pd.DataFrame(
        {
            "method": leaderboard["entrant"].mask(has_leakage, leaderboard["entrant"] + "*"),
            "rank": format_column("rank", "{:.0f}"),
            "Pearson": format_column("pearson"),
            "95% interval": format_column("pearson_low", "{:.2f} to ")
            + format_column("pearson_high", "{:.2f}"),
            "Spearman": format_column("spearman"),
            "RMSE": format_column("rmse"),
            "Bayes factor": format_column("bayes_factor", "{:.3g}"),
            "": leaderboard["tied"].map({True: "tied"}),
        }
    )
