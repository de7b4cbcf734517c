"""`mixtruth sql`, `query`, `materialise`, `ui`, `sync` and `export`."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from mixtruth.cli import common

app = typer.Typer()


# A statement may start with a comment, which looks like an option.
@app.command(context_settings={"ignore_unknown_options": True})
def sql(
    statement: Annotated[str, typer.Argument(help='For example "SELECT * FROM leaderboard".')],
    write: Annotated[bool, typer.Option("--write", help="Allow changes.")] = False,
    workspace: common.WorkspaceOption = None,
    out: common.OutOption = None,
) -> None:
    """Query the warehouse. It is read-only unless you add --write."""
    common.check_outputs(out)
    common.output_table(common.open_workspace(workspace).sql(statement, write=write), out)


@app.command()
def query(
    name: Annotated[str | None, typer.Argument(help="With none, they are listed.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A variable of the query; repeatable."),
    ] = None,
    show_sql: Annotated[bool, typer.Option("--show", help="Print its SQL instead.")] = False,
    workspace: common.WorkspaceOption = None,
    out: common.OutOption = None,
) -> None:
    """Run a saved query."""
    from mixtruth.warehouse.sql_files import read_saved_queries, read_saved_query

    if name is None:
        for stem, text in read_saved_queries().items():
            typer.echo(f"{stem:26}{text.splitlines()[0].removeprefix('-- ')}")
    elif show_sql:
        typer.echo(read_saved_query(name))
    else:
        common.check_outputs(out)
        common.output_table(
            common.open_workspace(workspace).query(name, **common.parse_settings(settings)), out
        )


@app.command()
def materialise(
    datasets: Annotated[list[str] | None, typer.Argument(help="Simulated datasets.")] = None,
    builtin: Annotated[
        bool, typer.Option("--builtin", help="The built-in profiles and signatures.")
    ] = False,
    workspace: common.WorkspaceOption = None,
) -> None:
    """Store simulated expression, or the built-in profiles and signatures, for SQL."""
    common.open_workspace(workspace).materialise(datasets, builtin=builtin)
    views = ["expression"] if datasets else []
    views += ["normalised_profile_expression", "signatures"] if builtin else []
    common.print_notes(f"Stored. Query these views with `mixtruth sql`: {', '.join(views)}.")


@app.command()
def ui(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: 5000, or any free one.")
    ] = None,
    workspace: common.WorkspaceOption = None,
) -> None:
    """Start MLflow's UI on 127.0.0.1 and print a link to the runs."""
    from mixtruth.tracking.ui import KEEP_VIEW_BUTTON

    # SIGTERM and SIGHUP must also stop the server process.
    for name in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], lambda *_: sys.exit())
    common.print_notes("Starting MLflow...")
    with suppress(KeyboardInterrupt), common.open_workspace(workspace).ui(port) as link:
        typer.echo(link)
        common.print_notes(
            f'To keep the score columns after Back or a reload, press "{KEEP_VIEW_BUTTON}" on '
            "that page; opening this link again restores them.",
            "Press Ctrl-C to stop.",
        )
        while True:
            time.sleep(3600)


@app.command()
def sync(workspace: common.WorkspaceOption = None) -> None:
    """Log missing runs to MLflow, rebuilding its store if that is lost or damaged."""
    common.print_notes(
        f"MLflow is up to date; {common.open_workspace(workspace).sync()} newly logged."
    )


@app.command()
def export(
    directory: Annotated[Path, typer.Argument(help="A new directory.")],
    workspace: common.WorkspaceOption = None,
) -> None:
    """Write the whole warehouse as Parquet files."""
    common.print_notes(f"Wrote {common.open_workspace(workspace).export(directory)}")
