"""`mixtruth curate`: from GEO's annotations to reviewed, checked purified profiles."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mixtruth.cli import common
from mixtruth.cli.curate_profiles import store_profiles
from mixtruth.cli.profile_sets import WhereOption, parse_conditions
from mixtruth.cli.tags import TagsOption, parse_tags
from mixtruth.core.errors import InputError
from mixtruth.core.species import Species

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from mixtruth.api.workspace import Workspace

app = typer.Typer(help="Find, review and load purified samples from GEO.", no_args_is_help=True)

_RULES_HELP = "mixtruth, challenge, or your own rule file."
SpeciesOption = Annotated[
    Species, typer.Option(case_sensitive=False, help="The species to curate.")
]
AssayOption = Annotated[
    Literal["rnaseq", "array"] | None, typer.Option(case_sensitive=False, help="Default: both.")
]
LimitOption = Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first N.")]


@app.command("label")
def label_file(
    file: Annotated[Path, typer.Argument(help="A GEO file, or a table of annotations.")],
    out: common.OutOption = None,
    rules: Annotated[str, typer.Option(metavar="NAME|FILE", help=_RULES_HELP)] = "mixtruth",
    species: SpeciesOption = "human",
) -> None:
    """Add cell type, tissue, disease and donor attributes to each sample. Needs no workspace."""
    from mixtruth.geo.labelling import count_statuses
    from mixtruth.io.tables.batches import write_batches
    from mixtruth.workflows.curate.label import iterate_labelled_batches

    common.check_outputs(out)
    statuses: Counter[str] = Counter()

    def count_batch(batch: pa.Table) -> pa.Table:
        statuses.update(count_statuses(batch["label_status"]))
        return batch

    write_batches(map(count_batch, iterate_labelled_batches(file, rules, species)), out)
    counts = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
    common.print_notes(f"{statuses.total():,} samples: {counts}.")


@app.command("search")
def search_series(
    term: Annotated[str, typer.Argument(help='An Entrez query, such as "monocyte AND sorted".')],
    assay: AssayOption = None,
    limit: LimitOption = None,
    species: SpeciesOption = "human",
    out: common.OutOption = None,
) -> None:
    """List the expression series that NCBI finds."""
    from mixtruth.workflows.curate.search import curate_search

    common.check_outputs(out)
    common.output_table(curate_search(term, assay=assay, limit=limit, species=species), out)


@app.command("scan")
def scan_sources(
    sources: Annotated[
        list[str] | None,
        typer.Argument(help="Files and accessions. With none, stored samples are labelled again."),
    ] = None,
    search: Annotated[
        str | None, typer.Option(metavar="TERM", help="Scan the series that this query finds.")
    ] = None,
    assay: AssayOption = None,
    limit: LimitOption = None,
    rules: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help=f"{_RULES_HELP} Default: those of the last scan."),
    ] = None,
    species: Annotated[
        Species,
        typer.Option(case_sensitive=False, help="For --search, and samples of unknown organism."),
    ] = "human",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what relabelling changes, and store nothing.")
    ] = False,
    refresh: Annotated[bool, typer.Option("--refresh", help="Download again.")] = False,
    tags: TagsOption = None,
    workspace: common.WorkspaceOption = None,
) -> None:
    """Store annotations in the warehouse, and label them."""
    result = common.open_workspace(workspace).curate_scan(
        sources or None,
        search=search,
        assay=assay,
        limit=limit,
        rules=rules,
        refresh=refresh,
        species=species,
        dry_run=dry_run,
        tags=parse_tags(tags),
    )
    common.output_table(
        result.changes if dry_run and result.changes is not None else result.sources
    )
    common.print_notes(*result.notes)


@app.command("review")
def review_annotations(
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a review sheet, such as .xlsx.")
    ] = None,
    apply: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Record the decisions of a filled sheet.")
    ] = None,
    decide: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID=DECISION",
            help="An annotation id, GSM or GSE, and accept, reject, undo or a cell type.",
        ),
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write all decisions, with their reviewer and time."),
    ] = None,
    import_file: Annotated[
        Path | None,
        typer.Option("--import", metavar="FILE", help="Add the decisions that --export wrote."),
    ] = None,
    reviewer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: your login name.")
    ] = None,
    cell_type: Annotated[
        str | None, typer.Option(metavar="TYPE", help="Only this type and its subsets.")
    ] = None,
    series: Annotated[
        str | None, typer.Option(metavar="GSE", help="Only annotations that occur in this series.")
    ] = None,
    species: SpeciesOption = "human",
    unmatched: Annotated[
        bool, typer.Option("--unmatched", help="List the samples that no rule matched instead.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Include excluded and decided annotations.")
    ] = False,
    limit: LimitOption = None,
    workspace: common.WorkspaceOption = None,
) -> None:
    """Accept, reject or relabel annotations: one by one in a terminal, or through a sheet."""
    if sum(map(bool, (out, apply, decide, export, import_file))) > 1:
        raise InputError(
            "--out, --apply, --decide, --export and --import are mutually exclusive; "
            "pass one of them.",
            code="conflicting_options",
        )
    output_path = out or export
    common.check_outputs(output_path)
    if output_path and output_path.exists():
        raise InputError(
            f"{output_path} exists and may contain decisions. Delete it or use another name.",
            code="output_exists",
        )
    workspace_api = common.open_workspace(workspace)
    if export:
        common.output_table(workspace_api.curate_export_decisions(), export)
        return
    if import_file:
        common.print_notes(*workspace_api.curate_import_decisions(import_file).notes)
        return
    if apply or decide:
        common.output_table(
            workspace_api.curate_decide(apply or _parse_decisions(decide or []), reviewer=reviewer)
        )
        return
    queue = workspace_api.curate_review(
        cell_type=cell_type,
        everything=everything,
        limit=limit,
        species=species,
        series=series,
        unmatched=unmatched,
    )
    if out is None and _is_interactive_terminal():
        _review_interactively(workspace_api, queue, reviewer)
        return
    common.output_table(queue, out)
    if out:
        common.print_notes(
            f"Wrote {len(queue):,} annotations. Under `decision`, write accept, reject or the "
            f"correct cell type. Then: mixtruth curate review --apply {out}"
        )


@app.command("export")
def export_table(
    table: Annotated[Literal["samples", "series"], typer.Argument()] = "samples",
    assay: AssayOption = None,
    illumina: Annotated[
        bool, typer.Option("--illumina", help="Keep RNA-seq only from HiSeq and NextSeq.")
    ] = False,
    species: SpeciesOption = "human",
    where: WhereOption = None,
    out: common.OutOption = None,
    workspace: common.WorkspaceOption = None,
) -> None:
    """Write the curated samples, or the cell types of each series."""
    common.check_outputs(out)
    workspace_api = common.open_workspace(workspace)
    rows = workspace_api.curate_export(
        table, assay=assay, illumina=illumina, species=species, where=parse_conditions(where)
    )
    common.output_table(rows, out)


app.command("profiles")(store_profiles)


def _parse_decisions(decisions: list[str]) -> dict[str, str]:
    if invalid := [decision for decision in decisions if "=" not in decision]:
        raise InputError(
            f"--decide takes ID=DECISION, such as GSM1479433=reject, not {invalid[0]!r}.",
            code="invalid_decision",
        )
    return {target: decision for target, _, decision in (text.partition("=") for text in decisions)}


def _is_interactive_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _review_interactively(workspace: Workspace, queue: pd.DataFrame, reviewer: str | None) -> None:
    """Prompt for each row of `queue`. Each decision is committed at once, so quitting is safe."""
    for number, row in enumerate(queue.fillna({"reason": "", "suggested": "none"}).itertuples(), 1):
        lines = [
            f"{number:,} of {len(queue):,}: {row.n_samples:,} samples in {row.n_series:,} series",
            *(f"  {part}" for part in [*row.annotation.split(" | "), row.example]),
            f"Suggested: {row.suggested} ({row.reason or row.status})",
        ]
        # Remove control characters: submitters' text could contain terminal escape sequences.
        typer.echo("\n".join(["", *("".join(filter(str.isprintable, line)) for line in lines)]))
        while True:
            answer = typer.prompt("[a]ccept, [r]eject, [s]kip, [q]uit or a cell type", "s").strip()
            if answer.lower() in ("q", "quit"):
                return
            try:
                if answer.lower() not in ("s", "skip"):
                    workspace.curate_decide({row.annotation_id: answer}, reviewer=reviewer)
                break
            except InputError as error:
                common.print_notes(str(error))
    common.print_notes("Nothing more to review.")
