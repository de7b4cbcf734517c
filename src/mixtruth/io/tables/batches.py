"""Reading and writing tables that exceed memory, in batches of rows."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mixtruth.core.errors import InputError
from mixtruth.core.files import write_output_file
from mixtruth.io.formulas import unescape_formula_cells
from mixtruth.io.sources import detect_file_kind
from mixtruth.io.tables.delimited import DelimitedTable, open_delimited
from mixtruth.io.tables.parquet import open_parquet
from mixtruth.io.tables.reader import check_unique_columns
from mixtruth.io.text_writer import write_text
from mixtruth.io.writers import MAX_SHEET_ROWS, get_writer, write_table

BATCH_ROW_COUNT = 200_000


def read_batches(source: Path | pd.DataFrame) -> Iterator[pa.Table]:
    """Yield batches of rows. Parquet and frames keep their types; other cells are text or ""."""
    if isinstance(source, pd.DataFrame):
        for start in range(0, len(source), BATCH_ROW_COUNT):
            rows = source.iloc[start : start + BATCH_ROW_COUNT]
            yield pa.table([_to_arrow(cells) for _, cells in rows.items()], list(map(str, rows)))
    elif detect_file_kind(source) == "parquet":
        yield from read_parquet_batches(source)
    else:
        with open_delimited(source) as table:
            yield from _read_text_batches(table)


def read_parquet_batches(path: Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
    with open_parquet(path, pre_buffer=False, buffer_size=2**20) as file:
        for batch in file.iter_batches(BATCH_ROW_COUNT, columns=columns):
            yield pa.table(batch)


def write_batches(batches: Iterable[pa.Table], path: Path | None = None) -> None:
    """Write one or more tables with the same columns, in the formats of `write_table`."""
    if path is None:
        write_text(batches, None)
        return
    get_writer(path)
    file_name, iterator = path.name.lower(), iter(batches)
    if file_name.endswith(".xlsx"):
        table = next(iterator)
        while len(table) < MAX_SHEET_ROWS and (batch := next(iterator, None)) is not None:
            table = pa.concat_tables([table, batch])
        write_table(table.to_pandas(), path)
        return
    with write_output_file(path) as temporary_path:
        if not file_name.endswith(".parquet"):
            write_text(iterator, temporary_path)
            return
        first_batch = next(iterator)
        with pq.ParquetWriter(temporary_path, first_batch.schema) as writer:
            for batch in chain([first_batch], iterator):
                writer.write_table(batch)


def _to_arrow(cells: pd.Series) -> pa.Array:
    try:
        return pa.array(cells, from_pandas=True)
    except pa.ArrowException:  # A spreadsheet column can mix numbers and text.
        return pa.array(cells.map(str, na_action="ignore"), from_pandas=True)


def _read_text_batches(table: DelimitedTable) -> Iterator[pa.Table]:
    column_count = len(table.column_names)
    # Spreadsheets pad a table with columns that have neither a heading nor content.
    used_indices = [
        index
        for index, name in enumerate(table.column_names)
        if name or any(index < len(row) and row[index] for row in table.first_rows)
    ]
    names = [table.column_names[index] for index in used_indices]
    check_unique_columns(pd.Index(names), table.source_name)
    buffer: list[pa.Table] = []
    for line_number, chunk in table.iterate_chunks("bytes of text"):
        cells = pc.utf8_trim_whitespace(table.split_cells(line_number, chunk, min_cell_count=0)[1])
        cells = unescape_formula_cells(cells)
        has_text = pc.not_equal(cells, "").to_numpy(zero_copy_only=False).reshape(-1, column_count)
        if np.delete(has_text, used_indices, axis=1).any():
            raise InputError(
                f"{table.source_name} has a column without a heading. Add one.",
                code="unnamed_column",
            )
        row_offsets = np.flatnonzero(has_text.any(axis=1)) * column_count
        buffer.append(pa.table([cells.take(row_offsets + index) for index in used_indices], names))
        if sum(map(len, buffer)) >= BATCH_ROW_COUNT:
            yield pa.concat_tables(buffer)
            buffer = []
    if sum(map(len, buffer)):
        yield pa.concat_tables(buffer)
