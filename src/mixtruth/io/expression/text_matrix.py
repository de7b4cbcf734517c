"""Reading a matrix from text or a sheet: TSV, CSV, GCT, count tables and GEO series matrices."""

from pathlib import Path

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError
from mixtruth.core.expression import Unit
from mixtruth.core.genes import is_gene_id
from mixtruth.core.names import normalise_name
from mixtruth.core.notes import Note
from mixtruth.io.expression.raw import RawMatrix, find_annotation_columns
from mixtruth.io.sources import get_stem
from mixtruth.io.tables.delimited import (
    GEO_SUPPLEMENTARY_FILES_HINT,
    DelimitedTable,
    open_delimited,
)
from mixtruth.io.tables.layout import clean_cell, is_id_heading, is_numeric_column
from mixtruth.io.tables.numbers import detect_decimal_mark, is_missing, is_number, parse_numbers

STAR_COLUMNS = ["gene", "star_unstranded", "star_forward", "star_reverse"]
_FEATURE_COUNTS_COLUMNS = {"geneid", "chr", "strand", "length"}
_MAX_SUBHEADER_ROWS = 10


def read_text_matrix(path: Path) -> RawMatrix:
    with open_delimited(path) as table:
        if table.geo_table_type == "platform":
            raise InputError(
                f"{path} is a GEO platform table; expected expression values. Use the series "
                "matrix file, and pass this file as --probes.",
                code="soft_file_not_matrix",
            )
        _add_missing_header(table, path)
        parser = _BodyParser(table)
        # A bytearray grows in place, so the matrix is never in memory twice.
        text_cells, buffer = [], bytearray()
        for line_number, chunk in table.iterate_chunks("bytes of text"):
            chunk_text_cells, chunk_values = parser.parse_chunk(line_number, chunk)
            text_cells += chunk_text_cells
            buffer += chunk_values.data
    if not text_cells:
        raise _build_no_rows_error(table)
    names, text_indices = table.column_names, parser.text_indices
    labels = [
        (names[index], pd.Index(text_cells[offset :: len(text_indices)], dtype=object))
        for offset, index in enumerate(text_indices)
    ]
    values = np.frombuffer(buffer).reshape(len(labels[0][1]), len(parser.numeric_indices))
    columns = pd.Index([names[index] for index in parser.numeric_indices], dtype=object)
    is_feature_counts = _FEATURE_COUNTS_COLUMNS.issubset(map(normalise_name, names[:6]))
    unit: Unit | None = "counts" if is_feature_counts else None
    notes = table.notes
    if parser.skipped_lines:
        message = f"Skipped line {', '.join(parser.skipped_lines)}: text below the header."
        notes += (Note("subheader_skipped", "info", message),)
    return RawMatrix(table.source_name, values, labels, columns, unit, notes)


def _build_no_rows_error(table: DelimitedTable) -> InputError:
    problem = f"{table.source_name} has no rows of expression values."
    if table.geo_table_type:
        return InputError(f"{problem} {GEO_SUPPLEMENTARY_FILES_HINT}", code="geo_without_values")
    return InputError(
        f"{problem} Expected one row per gene and one column per sample.", code="empty_table"
    )


def _add_missing_header(table: DelimitedTable, path: Path) -> None:
    """Name the columns of HTSeq and STAR output, which has no header."""
    names = table.column_names
    first_cell, *other_cells = names if names[-1] else names[:-1]
    if not (first_cell and other_cells and is_number(other_cells[-1])) or is_id_heading(first_cell):
        return
    if first_cell == "N_unmapped" and len(other_cells) == 3:
        table.use_header_as_row(STAR_COLUMNS)
    elif len(other_cells) == 1 or is_gene_id([first_cell])[0]:
        if sum(map(is_number, other_cells)) > 1:
            raise InputError(
                f"{path} has no header. Add a first line with the sample names.",
                code="missing_header",
            )
        table.use_header_as_row(["gene", *["symbol"] * (len(other_cells) - 1), get_stem(path)])


class _BodyParser:
    """Splits the rows of a table into text cells and numbers."""

    def __init__(self, table: DelimitedTable) -> None:
        self._table = table
        self.skipped_lines: list[str] = []
        self._has_reached_values = False
        names, column_count = table.column_names, len(table.column_names)
        rows = [row + [""] * (column_count - len(row)) for row in table.first_rows if any(row[1:])]
        if column_count < 2 and table.first_rows:
            raise InputError(
                f"{table.source_name} has one column. Expected gene ids and at least one sample, "
                "separated by tabs, commas or semicolons.",
                code="single_column",
            )
        if not rows:
            raise _build_no_rows_error(table)
        # A few rows classify the columns of a wide table, where more rows would be slow.
        columns = list(zip(*rows[-max(4, 8000 // column_count) :], strict=False))[:column_count]
        used_indices = [i for i in range(column_count) if names[i] or any(columns[i])]
        text_indices = find_annotation_columns(names)
        text_indices |= {i for i in used_indices if not is_numeric_column(columns[i])}
        if not text_indices or not names[used_indices[0]]:
            text_indices.add(used_indices[0])
        self.text_indices = sorted(text_indices)
        self.numeric_indices = [i for i in used_indices if i not in text_indices]
        self._decimal_mark = detect_decimal_mark(
            [cell for i in self.numeric_indices[:2000] for cell in columns[i]]
        )
        self._is_numeric = np.isin(np.arange(column_count), self.numeric_indices)

    def parse_chunk(self, first_line_number: int, chunk: str) -> tuple[list[str], np.ndarray]:
        """Return the text cells and the numbers of `chunk`, both in row-major order."""
        table, column_count = self._table, len(self._table.column_names)
        min_cell_count = max(self.numeric_indices, default=0) + 1
        line_numbers, cells = table.split_cells(first_line_number, chunk, min_cell_count)
        while not self._has_reached_values and len(line_numbers):
            first_row = cells[:column_count].filter(self._is_numeric).to_pylist()
            if len(self.skipped_lines) < _MAX_SUBHEADER_ROWS and _is_subheader(first_row):
                self.skipped_lines.append(str(line_numbers[0]))
                line_numbers, cells = line_numbers[1:], cells[column_count:]
            else:
                self._has_reached_values = True
        row_offsets = np.arange(len(line_numbers)) * column_count
        text_cells = cells.take(np.add.outer(row_offsets, self.text_indices).ravel())

        def describe_cell(index: int) -> str:
            row, column = divmod(index, len(self.numeric_indices))
            row_name = text_cells[row * len(self.text_indices)]
            heading = table.column_names[self.numeric_indices[column]]
            return f"{table.source_name}, line {line_numbers[row]} ({row_name}), column {heading!r}"

        numeric_cells = cells.filter(np.tile(self._is_numeric, len(line_numbers)))
        values = parse_numbers(numeric_cells, describe_cell, self._decimal_mark)
        return [clean_cell(cell) for cell in text_cells.to_pylist()], values


def _is_subheader(cells: list[str]) -> bool:
    """Return whether `cells` are a row of units or group names."""
    texts = [cell for cell in map(clean_cell, cells) if not is_missing(cell)]
    return len(texts) > 1 and 2 * len(texts) > len(cells) and not any(map(is_number, texts))
