"""Writing delimited text. Arrow's writer quotes every string, and pandas' is much slower."""

import gzip
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.io.formulas import escape_formulas

_MAX_CHUNK_CELLS = 4_000_000
_MAX_CHUNK_ROWS = 10_000


def write_text(batches: Iterable[pa.Table], path: Path | None) -> None:
    """Write `batches` in the format of the extension of `path`, or as TSV to stdout for None."""
    file_name = path.name.lower() if path else ""
    separator = "," if file_name.endswith((".csv", ".csv.gz")) else "\t"
    opener = gzip.open if file_name.endswith(".gz") else open
    target = opener(path, "wt", encoding="utf-8", newline="") if path else nullcontext(sys.stdout)
    with target as file:
        for index, batch in enumerate(batches):
            if not index:
                header = _format_column(pa.array(batch.column_names, pa.string()), separator)
                file.write(separator.join(header.tolist()) + "\n")
            chunk_row_count = min(
                _MAX_CHUNK_ROWS, _MAX_CHUNK_CELLS // max(batch.num_columns, 1) + 1
            )
            for rows in batch.to_batches(max_chunksize=chunk_row_count):
                cells = (_format_column(column, separator) for column in rows.columns)
                lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
                file.write("\n".join([*lines.to_pylist(), ""]))
        if not path:
            file.flush()  # Raises a write error here instead of at interpreter exit.


def _format_column(column: pa.Array, separator: str) -> pa.Array:
    """Format `column` with minimal quoting, and numbers with the shortest round-trip digits."""
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column.cast(pa.string())
    if column.type in (pa.string(), pa.large_string()):
        column = column.cast(pa.string())
    else:
        column = pa.array(
            [None if value is None else str(value) for value in column.to_pylist()], pa.string()
        )
    if separator == ",":
        column = escape_formulas(column)
    requires_quotes = pc.fill_null(pc.match_substring_regex(column, f'["\r\n{separator}]'), False)
    escaped = pc.replace_substring(column.filter(requires_quotes), '"', '""')
    return pc.replace_with_mask(
        column, requires_quotes, pc.binary_join_element_wise('"', escaped, '"', "")
    )
