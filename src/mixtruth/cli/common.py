"""Options and printing that commands share. Tables go to stdout, and notes to stderr."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mixtruth.core.errors import InputError
from mixtruth.core.input_guard import declare_output

if TYPE_CHECKING:
    import pandas as pd

    from mixtruth.api.workspace import Workspace

MAX_TERMINAL_ROWS = 2000

WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        metavar="DIR",
        help="The workspace directory; else MIXTRUTH_WORKSPACE, else ./mixtruth-data.",
    ),
]
OutOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write .tsv, .csv, .parquet or .xlsx.")
]
PlatformOption = Annotated[
    Literal["rnaseq", "array"] | None,
    typer.Option(case_sensitive=False, help="Inferred if omitted."),
]
UnitOption = Annotated[
    Literal["tpm", "fpkm", "counts", "cpm", "umi", "intensity"] | None,
    typer.Option(case_sensitive=False, help="Inferred if omitted; umi is also for 3' tags."),
]
ScaleOption = Annotated[
    Literal["linear", "log2", "log10", "ln"] | None,
    typer.Option(case_sensitive=False, help="Inferred if omitted."),
]
TissueOption = Annotated[
    Literal["blood", "tumour", "solid"] | None,
    typer.Option(case_sensitive=False, help="Sets methods' tissue modes."),
]
SpeciesOption = Annotated[
    Literal["human", "mouse", "rat"] | None,
    typer.Option(case_sensitive=False, help="Inferred from the gene ids if omitted."),
]
OrthologuesOption = Annotated[
    Literal["human", "mouse", "rat"] | None,
    typer.Option(case_sensitive=False, help="Map the genes to this species, for its references."),
]
ProbesOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A platform file that maps probes to genes.")
]
LayerOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The layer of an h5ad, or assay of an R file.")
]
TruthKindOption = Annotated[
    Literal["cells", "mrna", "relative"] | None,
    typer.Option(help="What the truth is a share of (default: cells); `relative` gets no RMSE."),
]
MethodsOption = Annotated[
    list[str] | None,
    typer.Option("--method", metavar="NAME[:REFERENCE]", help="Repeat for several; default: all."),
]
SeedOption = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Seed of all random draws.")]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Compute on this Dask scheduler's workers.")
]
LicenceOption = Annotated[
    bool,
    typer.Option("--accept-licence", help="Accept the non-commercial licence of tref and bref."),
]
ReplaceOption = Annotated[
    bool, typer.Option("--replace", help="Replace an existing entry of this name.")
]


def open_workspace(directory: Path | None) -> Workspace:
    from mixtruth.api.workspace import Workspace

    return Workspace(directory)


def parse_settings(settings: Iterable[str] | None) -> dict[str, str]:
    """Parse the values of a repeated `--set KEY=VALUE`."""
    pairs = [setting.partition("=") for setting in settings or ()]
    for key, separator, _ in pairs:
        if not separator:
            raise InputError(f"--set takes KEY=VALUE, not {key!r}.", code="invalid_setting")
    return {key.strip(): value.strip() for key, _, value in pairs}


def split_list(text: str | None) -> list[str] | None:
    """Split a comma-separated option value; return None if it is empty."""
    return [part.strip() for part in text.split(",") if part.strip()] if text else None


def check_outputs(*outputs: Path | None) -> None:
    """Check that each output has a supported suffix, and refuse to read it as an input."""
    from mixtruth.io.writers import get_writer

    for output in filter(None, outputs):
        get_writer(output)
        declare_output(output)


def print_notes(*lines: str) -> None:
    for line in lines:
        typer.echo(line, err=True)


def output_table(table: pd.DataFrame, out: Path | None = None) -> None:
    """Write `table` without its index: in full to `out` or a pipe, rounded to a terminal."""
    if out is None and sys.stdout.isatty():
        from mixtruth.cli.terminal import format_table

        typer.echo(format_table(table.head(MAX_TERMINAL_ROWS)))
        if len(table) > MAX_TERMINAL_ROWS:
            print_notes(
                f"The first {MAX_TERMINAL_ROWS:,} of {len(table):,} rows; --out FILE writes all."
            )
        return
    from mixtruth.io.writers import write_table

    write_table(table, out)
