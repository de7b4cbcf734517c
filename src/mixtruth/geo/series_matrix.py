"""The annotations in the header of a series matrix, which has one column per sample."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from mixtruth.core.errors import InputError
from mixtruth.geo.records import Records
from mixtruth.geo.text import (
    build_truncation_error,
    enforce_size_limit,
    iterate_text_chunks,
)
from mixtruth.io.sources import open_decompressed


def read_series_matrix(path: Path) -> Records:
    series: dict[str, list[str]] = defaultdict(list)
    sample_rows = []
    for line in enforce_size_limit(path, _iterate_header_lines(path)):
        name, *cells = (
            cell.strip().removeprefix('"').removesuffix('"') for cell in line.split("\t")
        )
        kind, _, attribute = name.lower().partition("_")
        if kind == "!series":
            series[attribute] += filter(None, cells)
        elif kind == "!sample":
            sample_rows.append((attribute, cells))

    accessions = [gsm for gsm in dict(sample_rows).get("geo_accession", ()) if gsm]
    if not accessions or not series["geo_accession"]:
        raise build_truncation_error(path, "it has no accessions for its series and samples")
    samples: dict[str, dict[str, list[str]]] = {gsm: defaultdict(list) for gsm in accessions}
    for attribute, cells in sample_rows:
        if len(cells) < len(accessions) or any(cells[len(accessions) :]):
            raise InputError(
                f"{path}: the row !Sample_{attribute} has {len(cells)} cells for "
                f"{len(accessions)} samples, so the file was modified. Download it again.",
                code="invalid_series_matrix",
            )
        for gsm, cell in zip(accessions, cells, strict=False):
            samples[gsm][attribute].append(cell)
    # A series on several platforms has one matrix for each, so listed samples may be elsewhere.
    series["sample_id"] += accessions
    return Records(series={series["geo_accession"][0]: series}, samples=dict(samples))


def _iterate_header_lines(path: Path) -> Iterator[str]:
    """Yield the lines before the table. The table is read only to detect truncation."""
    in_table, tail = False, ""
    with open_decompressed(path) as content:
        for chunk in iterate_text_chunks(path, content):
            if not in_table:
                header, begin_marker, _ = chunk.partition("!series_matrix_table_begin")
                in_table = bool(begin_marker)
                yield from header.split("\n")
            tail = chunk.rstrip()[-100:] or tail
    if "!series_matrix_table_end" not in tail:
        raise build_truncation_error(path, "its table has no end marker")
