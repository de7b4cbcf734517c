"""Streaming a delimited text table or a sheet: its header, then its body in chunks."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.core.errors import InputError
from mixtruth.core.notes import Note
from mixtruth.io.limits import check_size
from mixtruth.io.sources import TextStream, detect_file_kind, open_text
from mixtruth.io.tables.layout import (
    Row,
    clean_cell,
    create_csv_reader,
    detect_separator,
    find_header,
)
from mixtruth.io.tables.numbers import is_number
from mixtruth.io.tables.workbooks import read_sheet_text

GEO_SUPPLEMENTARY_FILES_HINT = (
    "GEO stores RNA-seq values in a series' supplementary files; use one of those."
)

_MIN_HEAD_LINES = 8
_MAX_HEAD_LINES = 120
_MAX_HEAD_CHARACTERS = 300_000
_MAX_PREAMBLE_LINES = 1_000_000
_MAX_QUOTED_LINES = 20
_CHUNK_CHARACTERS = 2**22
_PREAMBLE_LINE = re.compile(r'[!^][A-Za-z]+[_ ]|"?#|```|sep=.?$|\s*$')
_GEO_TABLE_END = re.compile(r"^!\w+_table_end", re.MULTILINE | re.IGNORECASE)


class DelimitedTable:
    """A table whose separator and header are detected on construction."""

    def __init__(self, text: TextStream, notes: tuple[Note, ...] = ()) -> None:
        self.source_name, self.notes, self._text = text.name, notes, text
        self._is_geo_file = False
        self.geo_table_type: str | None = None
        """For a GEO file: series_matrix, platform, sample or dataset."""
        lines, preamble_line_count = self._read_head()
        self.separator = detect_separator(lines)
        rows, line_offsets = [], [0]
        reader = create_csv_reader(lines, self.separator)
        for row in reader:
            rows.append([clean_cell(cell) for cell in row])
            line_offsets.append(reader.line_num)
        if not any(map(any, rows)):
            if self._is_geo_file:
                raise InputError(
                    f"{self.source_name} has no table. {GEO_SUPPLEMENTARY_FILES_HINT}",
                    code="geo_without_values",
                )
            raise InputError(f"{self.source_name} is empty; expected a table.", code="empty_table")
        header = find_header(rows)
        header_start, body_start = line_offsets[header.row_index : header.row_index + 2]
        self.column_names = header.names
        self.first_rows = [row for row in rows[header.row_index + 1 :] if any(row)]
        self._header_lines = lines[header_start:body_start]
        self._body_lines = lines[body_start:]
        self._body_line_number = preamble_line_count + body_start + 1

    def use_header_as_row(self, column_names: list[str]) -> None:
        self._body_lines = self._header_lines + self._body_lines
        self._body_line_number -= len(self._header_lines)
        self.first_rows.insert(0, self.column_names)
        self.column_names = column_names

    def iterate_chunks(self, limit_name: str) -> Iterator[tuple[int, str]]:
        """Yield the number of its first line and the text of each chunk of complete lines."""
        chunk = "".join(self._body_lines) + self._read_chunk()
        line_number, character_count = self._body_line_number, 0
        while chunk:
            if self.geo_table_type and (table_end := _GEO_TABLE_END.search(chunk)):
                yield line_number, chunk[: table_end.start()]
                return
            character_count += len(chunk)
            next_line_number = line_number + chunk.count("\n")
            # Extrapolating from the fraction that was read rejects an oversized file early.
            fraction_read = min(1.0, 1.25 * self._text.get_fraction_read())
            value_count = next_line_number * len(self.column_names)
            check_size(self.source_name, limit_name, character_count / fraction_read)
            check_size(self.source_name, "rows", next_line_number / fraction_read)
            check_size(self.source_name, "values", value_count / fraction_read)
            yield line_number, chunk
            chunk, line_number = self._read_chunk(), next_line_number
        if self.geo_table_type:
            raise InputError(
                f"{self.source_name} is truncated: its table has no end marker. Download it again.",
                code="corrupt_file",
            )

    def iterate_rows(self, first_line_number: int, chunk: str) -> Iterator[tuple[int, Row]]:
        """Yield the line number and cells of each non-blank row in `chunk`."""
        reader = create_csv_reader(io.StringIO(chunk), self.separator)
        column_count, line_number = len(self.column_names), first_line_number
        for row in reader:
            is_multiline = first_line_number + reader.line_num > line_number + 1
            if is_multiline and any(cell.count(self.separator) >= column_count - 1 for cell in row):
                raise InputError(
                    f"{self.source_name}, line {line_number}: a quotation mark is never closed.",
                    code="unclosed_quote",
                )
            if any(cell.strip() for cell in row[column_count:]):
                raise self._build_row_length_error(line_number, row)
            if any(cell.strip() for cell in row) and not row[0].startswith("```"):
                yield line_number, row[:column_count]
            line_number = first_line_number + reader.line_num

    def split_cells(
        self, first_line_number: int, chunk: str, min_cell_count: int
    ) -> tuple[Sequence[int], pa.Array]:
        """Return the line numbers of the rows in `chunk`, and their cells in row-major order.

        A row requires `min_cell_count` cells, unless it is a single-cell remark.
        """
        column_count = len(self.column_names)
        rows = pc.split_pattern(chunk.removesuffix("\n").split("\n"), self.separator)
        if pc.all(pc.equal(pc.list_value_length(rows), column_count)).as_py():
            cells = rows.flatten()
            if '"' in chunk:
                cells = _strip_quotes(cells, chunk.count('"'))
            if cells is not None:
                return range(first_line_number, first_line_number + len(rows)), cells
        line_numbers, padded_cells = [], []
        for line_number, row in self.iterate_rows(first_line_number, chunk):
            if 1 < len(row) < min_cell_count:
                raise self._build_row_length_error(line_number, row)
            line_numbers.append(line_number)
            padded_cells += row + [""] * (column_count - len(row))
        return line_numbers, pa.array(padded_cells, pa.string())

    def _build_row_length_error(self, line_number: int, row: Row) -> InputError:
        return InputError(
            f"{self.source_name}, line {line_number}: found {len(row):,} cells; expected "
            f"{len(self.column_names):,}. Check for an extra separator or a truncated file.",
            code="invalid_row_length",
        )

    def _read_chunk(self) -> str:
        chunk = self._text.stream.read(_CHUNK_CHARACTERS) + self._text.read_line()
        if '"' in chunk and chunk.count('"') % 2:
            chunk += "".join(self._read_until_closing_quote())
        return chunk

    def _read_until_closing_quote(self) -> Iterator[str]:
        for _ in range(_MAX_QUOTED_LINES):
            yield (line := self._text.read_line())
            if line.count('"') % 2:
                return

    def _read_head(self) -> tuple[list[str], int]:
        """Return the first lines after the preamble (comments, GEO metadata), and its length."""
        previous_line, preamble_line_count = "", 0
        has_comment_rows = False
        while (line := self._text.read_line()) and _PREAMBLE_LINE.match(line):
            self._is_geo_file |= line.startswith(("^", "!"))
            if table_start := re.match(r"!(\w+)_table_begin", line.lower()):
                self.geo_table_type = table_start[1]
            # cBioPortal describes the columns in several comment rows above the header.
            has_comment_rows = previous_line.count("\t") == line.count("\t") > 0
            previous_line, preamble_line_count = line, preamble_line_count + 1
            if re.match(r"#1\.[23]\W*$", line):  # In GCT, the next line has the dimensions.
                self._text.read_line()
                previous_line, preamble_line_count = "", preamble_line_count + 1
            if preamble_line_count > _MAX_PREAMBLE_LINES:
                raise InputError(
                    f"{self.source_name} has no table in its first {_MAX_PREAMBLE_LINES:,} lines.",
                    code="table_not_found",
                )
        lines, character_count = [line], len(line)
        while (
            line
            and len(lines) < _MAX_HEAD_LINES
            and (character_count < _MAX_HEAD_CHARACTERS or len(lines) < _MIN_HEAD_LINES)
        ):
            lines.append(line := self._text.read_line())
            character_count += len(line)
            if _GEO_TABLE_END.match(line):
                break
        if "".join(lines).count('"') % 2:
            lines.extend(self._read_until_closing_quote())
        # Some programs write the header as a comment.
        if re.match(r"#.*[\t,;]", previous_line) and not (has_comment_rows and _is_text(lines[0])):
            return [previous_line, *lines], preamble_line_count - 1
        return lines, preamble_line_count


def _is_text(line: str) -> bool:
    return not any(map(is_number, line.strip().split("\t")))


def _strip_quotes(cells: pa.Array, quote_count: int) -> pa.Array | None:
    """Return unquoted `cells`, or None unless each quotation mark encloses an entire cell."""
    is_quoted = pc.and_(pc.starts_with(cells, '"'), pc.ends_with(cells, '"'))
    return pc.ascii_trim(cells, '"') if 2 * is_quoted.true_count == quote_count else None


@contextmanager
def open_delimited(path: Path) -> Iterator[DelimitedTable]:
    try:
        if detect_file_kind(path) == "workbook":
            yield DelimitedTable(*read_sheet_text(path))
        else:
            with open_text(path) as text:
                yield DelimitedTable(text)
    except csv.Error as error:
        raise InputError(
            f"{path} is not a table, or a quotation mark in it is never closed ({error}).",
            code="unclosed_quote",
        ) from error
