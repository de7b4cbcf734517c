"""The `mixtruth` command."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from mixtruth.cli import (
    benchmark,
    common,
    curate,
    dataset,
    deconvolve,
    demo,
    findings,
    profile_sets,
    references,
    report,
    simulate,
    study,
    train,
    workspace,
)
from mixtruth.core.errors import MixtruthError
from mixtruth.core.input_guard import protect_inputs
from mixtruth.core.names import SPELLING_ALIASES
from mixtruth.version import __version__

app = typer.Typer(
    name="mixtruth",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        "token_normalize_func": lambda word: SPELLING_ALIASES.get(word.lower(), word),
    },
)
app.add_typer(demo.app)
app.add_typer(deconvolve.app)
app.add_typer(findings.app)
app.add_typer(report.app)
app.add_typer(dataset.app, name="dataset")
app.add_typer(benchmark.app)
app.add_typer(profile_sets.app, name="profiles")
app.add_typer(simulate.app)
app.add_typer(study.app, name="study")
app.add_typer(train.app)
app.add_typer(references.app, name="references")
app.add_typer(curate.app, name="curate")
app.add_typer(workspace.app)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"mixtruth {__version__}")
        raise typer.Exit


@app.callback()
def _apply_global_options(
    workspace: common.WorkspaceOption = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Which cells are in your bulk expression samples, and which method to trust for that.

    New here? Run `mixtruth demo`.
    """
    if workspace:
        os.environ["MIXTRUTH_WORKSPACE"] = str(workspace)


def main() -> None:
    # Imports allocate many live objects; collecting them would take a fifth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # piped output is independent of the locale
    try:
        with protect_inputs():
            app()
    except MixtruthError as error:
        common.print_notes(f"Error: {error}")
        sys.exit(2)
    except OSError as error:  # such as a full disk behind `> FILE`
        common.print_notes(
            f"Error: Cannot use {error.filename or 'the output'}: {error.strerror or error}."
        )
        with suppress(OSError):
            sys.stdout.close()  # otherwise Python flushes the buffer again at exit
        sys.exit(2)
