"""Scanning: store annotations in the warehouse, and label them."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow.compute as pc

from mixtruth.core.errors import DownloadError, InputError, MixtruthError
from mixtruth.core.files import PathLike
from mixtruth.core.notes import Note
from mixtruth.core.progress import track_progress
from mixtruth.core.species import Species
from mixtruth.geo import annotations, tables
from mixtruth.geo.annotations import Annotations
from mixtruth.geo.formats import read_annotations
from mixtruth.geo.geoparse import is_geoparse_object, read_geoparse_annotations
from mixtruth.geo.labelling import add_context, require_species
from mixtruth.geo.rules import RuleSet
from mixtruth.io.sources import to_path
from mixtruth.io.tables.batches import read_batches
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.geo_labels import count_omitted_samples
from mixtruth.warehouse.geo_scans import StagedScan, get_latest_scan_id
from mixtruth.warehouse.tags import validate_tags
from mixtruth.workflows.curate.relabel import (
    Scan,
    commit_scans,
    create_staged_scan,
    relabel_samples,
    resolve_rules,
    stage_labels,
    summarise_scan,
)
from mixtruth.workflows.curate.search import Assay, curate_search
from mixtruth.workflows.scan_records import record_scan

if TYPE_CHECKING:
    from GEOparse.GEOTypes import BaseGEO

    from mixtruth.geo.client import NcbiClient


type ScanSource = PathLike | pd.DataFrame | BaseGEO

COMMIT_INTERVAL_SECONDS = 20.0
"""The interval at which a long scan commits its completed sources."""
MAX_CONSECUTIVE_FAILURES = 3
"""After this many downloads exhaust their retries, the server is assumed to be unavailable."""


def curate_scan(
    warehouse: Warehouse,
    sources: ScanSource | Iterable[ScanSource] | None = None,
    *,
    search: str | None = None,
    assay: Assay | None = None,
    limit: int | None = None,
    rules: PathLike | None = None,
    refresh: bool = False,
    species: Species = "human",
    dry_run: bool = False,
    tags: Mapping[str, Any] | None = None,
) -> Scan:
    """Implement `Workspace.curate_scan`.

    Each source is stored atomically. If some fail, the others are stored, and then one error
    lists the failures.
    """
    from mixtruth.geo.client import NcbiClient, NotFoundError

    require_species(species)
    tags = validate_tags(tags)
    if tags and sources is None and search is None:
        raise InputError(
            "--tag labels the run of a scan, so it requires a source or --search.",
            code="tag_without_run",
        )
    if dry_run and (sources is not None or search is not None):
        raise InputError(
            "--dry-run compares rules on the stored samples, so it takes no source or --search.",
            code="conflicting_options",
        )
    rule_set, notes = resolve_rules(warehouse, rules)
    source_argument = () if sources is None else sources
    source_list: list[ScanSource] = (
        [source_argument]
        if isinstance(source_argument, str | os.PathLike | pd.DataFrame)
        or is_geoparse_object(source_argument)
        else list(source_argument)
    )
    if search is not None:
        source_list += list(curate_search(search, assay=assay, limit=limit, species=species)["gse"])
        if not source_list:
            raise InputError(
                f"GEO has no {species} expression series that matches {search!r}.",
                code="no_search_results",
            )
    elif assay or limit:
        raise InputError(
            "--assay and --limit apply to a search, so they require --search.",
            code="missing_search",
        )
    elif sources is None:
        return _relabel_workspace(warehouse, rule_set, notes, dry_run)
    if not source_list:
        raise InputError("The list of files and accessions to scan is empty.", code="no_sources")

    summaries = []
    failures: list[MixtruthError] = []
    pending_scans: list[StagedScan] = []
    last_commit_time, failed_downloads = time.monotonic(), 0
    previous_scan_id = get_latest_scan_id(warehouse)
    with NcbiClient(refresh=refresh) as client, ExitStack() as exit_stack:
        for number, source in enumerate(track_progress(source_list, "Scanning"), 1):
            staged = exit_stack.enter_context(
                closing(create_staged_scan(_get_source_name(source), rule_set))
            )
            try:
                summaries.append(
                    _stage_source(staged, _read_source(source, client), rule_set, species, notes)
                )
                pending_scans.append(staged)
                failed_downloads = 0
            except (InputError, DownloadError) as error:
                failures.append(error)
                is_server_failure = not isinstance(error, InputError | NotFoundError)
                failed_downloads = failed_downloads + 1 if is_server_failure else 0
            is_last = number == len(source_list) or failed_downloads == MAX_CONSECUTIVE_FAILURES
            if pending_scans and (
                is_last or time.monotonic() - last_commit_time > COMMIT_INTERVAL_SECONDS
            ):
                commit_scans(warehouse, pending_scans, rule_set)
                exit_stack.close()
                pending_scans, last_commit_time = [], time.monotonic()
            if is_last:
                break
    if summaries:
        relabel_samples(warehouse, rule_set, only_stale=True)
        record_scan(warehouse, pd.DataFrame(summaries), rule_set.version, notes, tags)
    if failures:
        raise _combine_failures(failures, len(summaries), len(source_list))
    notes += _describe_omitted_samples(warehouse, previous_scan_id)
    return Scan(pd.DataFrame(summaries), tuple(dict.fromkeys(notes)))


def _parse_accession(source: ScanSource) -> str | None:
    match = isinstance(source, str) and re.fullmatch(r"GS[EM][0-9]+", source.strip().upper())
    return match[0] if match and not Path(source).is_file() else None


def _get_source_name(source: ScanSource) -> str:
    if isinstance(source, pd.DataFrame):
        return "a table"
    if is_geoparse_object(source):
        return "a GEOparse object"
    return _parse_accession(source) or to_path(source).name


def _read_source(source: ScanSource, client: NcbiClient) -> Iterator[Annotations]:
    from mixtruth.geo.ncbi import fetch_annotations

    if isinstance(source, pd.DataFrame):
        if source.empty:
            raise InputError("The table has no samples.", code="no_samples")
        for batch in read_batches(source):
            yield tables.parse_annotation_table(batch, "The table")
    elif is_geoparse_object(source):
        yield read_geoparse_annotations(source)
    elif accession := _parse_accession(source):
        yield fetch_annotations(client, accession)
    else:
        yield from read_annotations(to_path(source))


def _stage_source(
    staged: StagedScan,
    batches: Iterable[Annotations],
    rules: RuleSet,
    species: Species,
    notes: list[Note],
) -> dict[str, object]:
    statuses: Counter[str] = Counter()
    for batch in batches:
        for table in ("series", "platforms", "series_samples"):
            staged.add(f"geo_{table}", getattr(batch, table).filter(_build_accession_filter(table)))
        samples = add_context(batch).filter(_build_accession_filter("samples"))
        batch_statuses, organisms = stage_labels(staged, samples, rules, species)
        samples = samples.select(annotations.SAMPLES.names).drop_columns("organism")
        staged.add("geo_samples", samples.append_column("organism", organisms))
        statuses += batch_statuses
        notes += batch.notes
    return summarise_scan(staged.source, statuses)


def _build_accession_filter(table: str) -> pc.Expression:
    keys = {"series": "gse", "platforms": "gpl"}
    is_valid = pc.field(keys.get(table, "gsm")).is_valid()
    return is_valid & pc.field("gse").is_valid() if table == "series_samples" else is_valid


def _relabel_workspace(
    warehouse: Warehouse, rules: RuleSet, notes: list[Note], dry_run: bool
) -> Scan:
    scan = relabel_samples(warehouse, rules, dry_run=dry_run)
    if scan is None or scan.changes is None:
        raise InputError(
            "There are no samples to label yet. Pass files, accessions such as GSE60424, "
            "or --search.",
            code="no_samples",
        )
    message = f"{scan.changes['n_samples'].sum():,} samples "
    message += "would change. Nothing was stored." if dry_run else "changed status or type."
    return replace(scan, notes=(*notes, Note("changed_labels", "info", message)))


def _describe_omitted_samples(warehouse: Warehouse, after_scan_id: int) -> Iterator[Note]:
    for species, count in count_omitted_samples(warehouse, after_scan_id).items():
        if species:
            message = (
                f"{count:,} labelled samples are {species}; select them with --species {species}."
            )
            yield Note("other_species", "info", message)
        else:
            message = f"{count:,} labelled samples are omitted: not expression arrays or RNA-seq."
            yield Note("ineligible_samples", "info", message)


def _combine_failures(
    failures: list[MixtruthError], stored_count: int, source_count: int
) -> MixtruthError:
    if source_count == 1:
        return failures[0]
    skipped_count = source_count - stored_count - len(failures)
    lines = [f"Stored {stored_count:,} of {source_count:,} sources. These failed:"]
    lines += [f"- {error}" for error in failures]
    if skipped_count:
        lines.append(f"The other {skipped_count:,} were skipped. Repeat the command to resume.")
    return type(failures[-1])("\n".join(lines), code="sources_failed")
