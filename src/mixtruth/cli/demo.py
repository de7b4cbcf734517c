"""`mixtruth demo`."""

import shlex
import textwrap

import typer

from mixtruth.cli import common
from mixtruth.cli.leaderboard import print_leaderboard

app = typer.Typer()

HEADING = (
    "How closely each method follows the true fractions of 8 cell types. A correlation of 1 is "
    "perfect; a Bayes factor above 3 means that the top method is better."
)
NEXT_STEPS = {
    "deconvolve YOUR_FILE": "the cell types in your own samples",
    "query best_method_per_cell_type": "every result is in DuckDB",
    "query mixture_origins": "what went into a mixture",
    "ui": "the same runs in MLflow",
    "dataset fetch hoek_pbmc": "download samples with cytometry",
    "benchmark hoek_pbmc": "rank the methods on those",
}


@app.command()
def demo(
    seed: common.SeedOption = 0,
    workspace: common.WorkspaceOption = None,
    out: common.OutOption = None,
) -> None:
    """Start here: design, mix, run, rank and report, with no network and no input."""
    from mixtruth.workflows.demo import LEAKAGE_WARNING

    common.check_outputs(out)
    target_workspace = common.open_workspace(workspace)
    result = target_workspace.demo(seed=seed, announce=common.print_notes)
    # The ranking rule and the best method per type are shown only in the report.
    leaderboard = result.benchmark.leaderboard.dropna(subset="rank").drop(columns="leakage")
    print_leaderboard(
        leaderboard, result.benchmark.best_by_type[:0], ["", _wrap_text(HEADING)], out
    )
    common.print_notes(
        _wrap_text(LEAKAGE_WARNING), "", f"Open the report: {result.report}", "", "Try next:"
    )
    if workspace:
        common.print_notes(f"  export MIXTRUTH_WORKSPACE={shlex.quote(str(target_workspace.path))}")
    width = max(map(len, NEXT_STEPS))
    common.print_notes(
        *(
            f"  mixtruth {command:{width}}  # {description}"
            for command, description in NEXT_STEPS.items()
        )
    )


def _wrap_text(text: str) -> str:
    return textwrap.fill(text, 80)
