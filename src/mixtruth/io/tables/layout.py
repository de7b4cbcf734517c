"""Detecting a table's separator, header and numeric columns from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mixtruth.core.names import normalise_name
from mixtruth.io.formulas import unescape_formula
from mixtruth.io.tables.numbers import is_missing, is_number

type Row = list[str]

SAMPLE_HEADINGS = frozenset(
    {"sample", "samples", "sampleid", "samplename", "mixture", "specimen", "specimenid"}
)
SUMMARY_HEADINGS = frozenset(
    {"total", "totals", "grandtotal", "sum", "rowsums", "mean", "rowmeans", "average", "median"}
)
_DISPERSION_HEADINGS = frozenset({"sd", "std", "stdev", "sem", "cv", "variance"})
_ID_HEADING = re.compile(
    r"(hgnc|hugo|ensembl|entrez|ncbi)?(gene|transcript|probe|probeset|feature)?s?"
    r"(id|idref|name|symbol)?s?|(patient|subject|donor)(id)?|targetid|celltype|unnamed0"
)


@dataclass(frozen=True)
class Header:
    row_index: int
    names: list[str]
    """One per column; "" for a column without a heading."""


def is_id_heading(name: object) -> bool:
    """Return whether `name` is a common heading for a column of gene or sample ids."""
    key = normalise_name(name)
    return len(key) > 1 and (key in SAMPLE_HEADINGS or _ID_HEADING.fullmatch(key) is not None)


def find_summary_names(names: Sequence[object]) -> list[bool]:
    """Return whether each name denotes a summary statistic.

    SD counts only together with a mean, because it can be a patient's initials.
    """
    keys = [normalise_name(name) for name in names]
    has_mean = not {"mean", "average"}.isdisjoint(keys)
    return [key in SUMMARY_HEADINGS or (has_mean and key in _DISPERSION_HEADINGS) for key in keys]


def clean_cell(cell: str) -> str:
    return unescape_formula(cell.strip().strip("\0\ufeff\u200b"))


def detect_separator(lines: Sequence[str]) -> str:
    """Return the separator that splits the most lines into the same number of cells."""
    lines = [re.sub(r'"[^"]*"', "_", line).strip(" \n") for line in lines if line.strip()]
    scores = {}
    for separator in "\t;,|":
        counts = Counter(line.count(separator) for line in lines)
        del counts[0]
        if counts and 2 * counts.total() >= len(lines):
            scores[separator] = max(counts.values())
    if scores and "\t" not in scores:
        return max(scores, key=scores.__getitem__)
    return " " if not scores and all(" " in line for line in lines[1:]) else "\t"


def create_csv_reader(lines: Iterable[str], separator: str) -> Any:
    """Return a `csv.reader`, whose type has no public name."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def is_numeric_column(cells: Sequence[str]) -> bool:
    """Return whether `cells` are numeric. A few invalid cells do not make a column text."""
    if all(map(is_number, cells)):
        return True
    present_cells = [cell for cell in cells if not is_missing(cell)]
    return 4 * sum(map(is_number, present_cells)) >= len(present_cells)


def find_header(rows: Sequence[Row]) -> Header:
    """Find the header below any titles, export details and group names. A row must have text."""
    cell_counts = [_count_cells(row) for row in rows]
    frequencies = Counter(count for count in cell_counts if count > 1) or Counter([1])
    modal_count = max(frequencies, key=lambda count: (frequencies[count], count))
    candidates = [i for i, count in enumerate(cell_counts) if count >= max(1, modal_count - 1)]
    first_numeric_row = _find_first_numeric_row(rows, candidates)
    if first_numeric_row is None:
        row_index = _find_text_table_header(rows, candidates, modal_count)
    else:
        row_index = max(
            (i for i in candidates if i < first_numeric_row),
            default=first_numeric_row,
            key=lambda i: (
                _score_uniqueness(rows[i]),
                _has_id_heading(rows[i]),
                cell_counts[:i].count(0),
                -i,
            ),
        )
    body = [row for row in rows[row_index + 1 :] if _count_cells(row) > 1]
    return Header(row_index, _align_header(rows[row_index], body))


def _count_cells(row: Row) -> int:
    return sum(map(bool, row))


def _score_uniqueness(row: Row) -> tuple[int, bool]:
    """Sample names are unique, whereas group names repeat. Either row can have the id heading."""
    unique_count = len(set(filter(None, row)))
    return unique_count, unique_count == _count_cells(row)


def _has_id_heading(row: Row) -> bool:
    return any(map(is_id_heading, (*row[:3], *row[-1:])))


def _find_first_numeric_row(rows: Sequence[Row], candidates: list[int]) -> int | None:
    body = [rows[i][:40] for i in candidates[len(candidates) // 2 :][:20]]
    numeric_columns = [
        column
        for column in range(max(map(len, body)))
        if 2 * sum(is_number(row[column]) for row in body if column < len(row)) > len(body)
    ]
    for index in candidates if numeric_columns else ():
        row = rows[index]
        cells = [row[column] for column in numeric_columns if column < len(row) and row[column]]
        value_count = sum(is_number(cell) or is_missing(cell) for cell in cells)
        if 2 * value_count >= max(len(cells), 1) and not _has_id_heading(row):
            return index
    return None


def _find_text_table_header(rows: Sequence[Row], candidates: list[int], modal_count: int) -> int:
    for index in candidates[:10]:
        if _has_id_heading(rows[index]) and _count_cells(rows[index]) >= modal_count:
            return index
    first_full_row = next(i for i in candidates if _count_cells(rows[i]) >= modal_count)
    # A header without a heading for the row names has one cell fewer.
    previous = first_full_row - 1
    is_short_header = previous in candidates and (
        modal_count > 2 or len(rows[previous]) == 1 or not rows[previous][0]
    )
    return previous if is_short_header else first_full_row


def _get_trimmed_length(row: Row) -> int:
    """Return the length of `row` without its trailing empty cells."""
    return next((len(row) - i for i, cell in enumerate(reversed(row)) if cell), 0)


def _align_header(header: Row, body: list[Row]) -> list[str]:
    names = header[: _get_trimmed_length(header)]
    if not body:
        return names
    body_length = Counter(map(_get_trimmed_length, body)).most_common(1)[0][0]
    start = min(next(i for i, cell in enumerate(row) if cell) for row in body)
    # R writes no heading for row names, and a spreadsheet then pads the header at its end.
    is_short = body_length == len(names) + 1 and start < len(names) and names[start]
    if is_short and (len(header) < body_length or not is_id_heading(names[start])):
        names.insert(start, "")
    column_count = max(body_length, Counter(map(len, body)).most_common(1)[0][0])
    return names + [""] * (column_count - len(names))
