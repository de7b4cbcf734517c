"""The expression of a series' selected samples, from the user's files or from GEO's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from mixtruth.core.errors import DownloadError, InputError, format_examples
from mixtruth.core.expression import Expression
from mixtruth.core.input_options import InputOptions
from mixtruth.core.notes import Note
from mixtruth.geo.client import CaptchaError, NcbiClient, NotFoundError
from mixtruth.geo.columns import match_columns
from mixtruth.geo.geoparse import is_geoparse_object
from mixtruth.geo.ncbi import fetch_platform
from mixtruth.io.sources import describe_source
from mixtruth.workflows.curate.expression_files import iterate_expression_sources
from mixtruth.workflows.curate.selection import SeriesSelection
from mixtruth.workflows.curate.series_reading import SourceReader

MIN_SHARED_GENE_FRACTION = 0.5
"""Tables are joined only if they share this fraction of the larger one's genes."""


@dataclass(frozen=True, eq=False)
class SeriesTable:
    origin: str
    expression: Expression
    """Only selected samples, named by accession."""


def read_series_files(
    selection: SeriesSelection, sources: Sequence[Any], options: InputOptions, read: SourceReader
) -> SeriesTable:
    """Read the user's `sources`, which hold different samples of one series."""
    joined = None
    for source in sources:
        default_name = "a GEOparse object" if is_geoparse_object(source) else "a table"
        origin = Path(describe_source(source, default_name)).name
        try:
            table = _read_table(selection, origin, source, options, read)
        except InputError as error:
            if error.code not in ("geo_without_values", "no_matching_samples"):
                raise
            raise InputError(
                f"{error} {_describe_files(selection)}".strip(), code=error.code
            ) from error
        if joined and not _can_join(joined.expression, table.expression):
            raise InputError(
                f"{origin} and {joined.origin} differ in unit, scale or genes, or have the same "
                "samples. Store each as its own profile set, with --name.",
                code="incompatible_tables",
            )
        joined = _join_tables(joined, table) if joined else table
    assert joined
    return joined


def download_series(
    selection: SeriesSelection, client: NcbiClient, options: InputOptions, read: SourceReader
) -> SeriesTable:
    """Return the first GEO source that has all selected samples, or else the one with the most."""
    tables: list[SeriesTable] = []
    joined_tables: list[SeriesTable] = []
    failures, notes = [], []
    with TemporaryDirectory() as directory:
        for source in iterate_expression_sources(client, selection, Path(directory)):
            # The declared unit and scale describe the submitter's files, not NCBI's counts.
            source_options = replace(options, unit=options.unit or source.unit)
            if source.unit == "counts":
                source_options = replace(options, unit="counts", scale=None, probes=None)
            try:
                path = source.fetch()
                if source.needs_platform and options.probes is None:
                    probes = fetch_platform(client, selection.samples["gpl"].iloc[0])
                    source_options = replace(source_options, probes=probes)
                table = _read_table(selection, source.description, path, source_options, read)
            except (NotFoundError, CaptchaError, InputError) as error:
                failures.append(f"- {source.description}: {error}")
                if isinstance(error, CaptchaError):
                    notes.append(
                        Note("captcha", "warning", f"Skipped {source.description}: {error}")
                    )
                continue
            tables.append(table)
            if source.is_supplementary_table:
                tables += _extend_joined_tables(joined_tables, table)
            if max(map(_count_samples, tables)) == len(selection.samples):
                break
    if not tables:
        fix = f"Pass an expression file. {_describe_files(selection)}".strip()
        raise (DownloadError if notes else InputError)(
            "\n".join([f"GEO has no usable expression for {selection.gse}:", *failures, fix]),
            code="captcha" if notes else "no_usable_expression",
        )
    best_table = max(tables, key=_count_samples)
    return replace(best_table, expression=best_table.expression.add_notes(*notes))


def _extend_joined_tables(
    joined_tables: list[SeriesTable], table: SeriesTable
) -> list[SeriesTable]:
    """Join `table` to the first compatible one of `joined_tables`, and return the new join."""
    for index, candidate in enumerate(joined_tables):
        if _can_join(candidate.expression, table.expression):
            joined_tables[index] = _join_tables(candidate, table)
            return [joined_tables[index]]
    joined_tables.append(table)
    return []


def _count_samples(table: SeriesTable) -> int:
    return len(table.expression.samples)


def _read_table(
    selection: SeriesSelection, origin: str, source: Any, options: InputOptions, read: SourceReader
) -> SeriesTable:
    samples = selection.samples
    assays = set(samples["assay"])
    options = replace(options, platform=assays.pop() if len(assays) == 1 else None)
    expression = read(source, samples.index.tolist(), options)
    columns = match_columns(expression.samples, selection.titles)
    accessions = expression.samples.map({columns[x]: x for x in samples.index if x in columns})
    if accessions.isna().all():
        raise InputError(
            f"No column of {origin} ({format_examples(expression.samples)}) is a curated sample of "
            f"{selection.gse}. Name the columns by accession ({format_examples(samples.index)}) or "
            f"by title ({format_examples(samples['title'])}).",
            code="no_matching_samples",
        )
    matrix = expression.matrix[:, :][:, accessions.notna()]
    return SeriesTable(origin, replace(expression, matrix=matrix, samples=accessions.dropna()))


def _can_join(first: Expression, second: Expression) -> bool:
    """Return whether `second` holds other samples than `first`, in comparable values."""
    gene_count = max(len(first.genes), len(second.genes))
    return (
        (first.unit, first.scale, first.log_offset)
        == (second.unit, second.scale, second.log_offset)
        and not second.samples.isin(first.samples).any()
        and first.genes.isin(second.genes).sum() >= MIN_SHARED_GENE_FRACTION * gene_count
    )


def _join_tables(first: SeriesTable, second: SeriesTable) -> SeriesTable:
    parts = (first.expression, second.expression)
    genes = parts[0].genes.intersection(parts[1].genes)
    origin = f"{first.origin}, {second.origin}"
    message = f"Joined {origin} on their {len(genes):,} shared genes, without normalisation."
    notes = dict.fromkeys(x for part in parts for x in part.notes if x.code != "tables_joined")
    expression = replace(
        parts[0],
        matrix=np.hstack([part.matrix[:, :][part.genes.get_indexer(genes)] for part in parts]),
        genes=genes,
        samples=parts[0].samples.append(parts[1].samples),
        notes=(*notes, Note("tables_joined", "info", message)),
    )
    return SeriesTable(origin, expression)


def _describe_files(selection: SeriesSelection) -> str:
    sentences = []
    if selection.series_files:
        sentences.append(f"The series lists {format_examples(selection.series_files, 10)}.")
    if sample_files := [url for urls in selection.samples["files"] for url in urls]:
        sentences.append(f"Its samples list {format_examples(sample_files)}.")
    return " ".join(sentences)
