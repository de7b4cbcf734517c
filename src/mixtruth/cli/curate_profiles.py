"""`mixtruth curate profiles`: from curated series to profile sets."""

import re
from pathlib import Path
from typing import Annotated

import typer

from mixtruth.cli import common
from mixtruth.cli.profile_sets import CheckOption, WhereOption, parse_conditions
from mixtruth.core.errors import InputError
from mixtruth.core.species import Species


def store_profiles(
    series: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SERIES [FILE]...]...",
            help="Scanned series, each followed by its expression files unless it is downloaded.",
        ),
    ] = None,
    where: WhereOption = None,
    name: Annotated[str | None, typer.Option(help="Default: the series' accession.")] = None,
    gpl: Annotated[str | None, typer.Option(help="One platform of a series with several.")] = None,
    probes: common.ProbesOption = None,
    unit: common.UnitOption = None,
    scale: common.ScaleOption = None,
    species: Annotated[
        Species | None, typer.Option(case_sensitive=False, help="Default: human.")
    ] = None,
    check: CheckOption = True,
    replace: common.ReplaceOption = False,
    scheduler: common.SchedulerOption = None,
    workspace: common.WorkspaceOption = None,
) -> None:
    """Store the expression of curated samples as purified profiles, one set per series."""
    from mixtruth.core.purified import Profiles

    files = _group_files(series or [])
    accessions, sources = list(files), {gse: paths for gse, paths in files.items() if paths}
    is_single = len(accessions) == 1
    result = common.open_workspace(workspace).curate_profiles(
        accessions[0] if is_single else accessions or None,
        sources.get(accessions[0]) if is_single else sources,
        name=name,
        gpl=gpl,
        where=parse_conditions(where),
        probes=probes,
        unit=unit,
        scale=scale,
        species=species,
        check=check,
        replace=replace,
        scheduler=scheduler,
    )
    if isinstance(result, Profiles):
        counts = result.samples["cell_type"].value_counts().items()
        summary = ", ".join(f"{count:,} {cell_type}" for cell_type, count in counts)
        common.print_notes(*result.expression.notes, f"Stored {result.name}: {summary}.")
        return
    common.output_table(result.sets.drop(columns="error"))
    common.print_notes(*result.notes)
    if failure_count := len(result.sets) - len(result.names):
        raise InputError(
            f"{failure_count:,} of {len(result.sets):,} profile sets failed, and the others are "
            "stored. Repeat the command to retry the failed ones.",
            code="series_failed",
        )


def _group_files(arguments: list[str]) -> dict[str, list[Path]]:
    """Return the files that follow each series."""
    files: dict[str, list[Path]] = {}
    gse = None
    for argument in arguments:
        accession = argument.strip().upper()
        # A directory may be named after its series: `GSE1 GSE1`.
        if re.fullmatch(r"GSE\d+", accession) and not (
            accession == gse and Path(argument).exists()
        ):
            files.setdefault(gse := accession, [])
        elif gse:
            files[gse].append(Path(argument))
        else:
            raise InputError(
                f"Expected a series such as GSE60424 before its files, not {argument!r}.",
                code="invalid_accession",
            )
    return files
