"""Reading small tables, such as truth and sample tables, as text."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.files import PathLike
from mixtruth.core.names import normalise_name
from mixtruth.io.sources import describe_source, detect_file_kind, to_path
from mixtruth.io.tables.delimited import open_delimited
from mixtruth.io.tables.layout import clean_cell
from mixtruth.io.tables.parquet import read_parquet

type TableSource = PathLike | pd.DataFrame

_PLACEHOLDER = re.compile(
    r"'?--|\[(?:not [a-z ]+|unknown|discrepancy|completed|pending)\]|unknown|restricted access"
    r"|not[ _](?:applicable|available|collected|provided|reported|allowed to collect)"
    r"|missing(?::.*)?",
    re.IGNORECASE,
)
"""What GDC, TCGA, cBioPortal and the sequence archives write for a missing value."""
_SDRF_HEADINGS = ("Protocol REF", "Term Source REF", "Term Accession Number", "Performer")
"""ArrayExpress repeats these in its sample tables. They describe protocols and ontologies."""


def read_table(source: TableSource, *, drop_duplicate_columns: bool = False) -> pd.DataFrame:
    """Return every cell as text, with "" for an empty cell or a missing heading.

    Duplicate column names are an error, unless `drop_duplicate_columns` keeps the first of each.
    """
    source_name = describe_source(source, "The table")
    if isinstance(source, pd.DataFrame):
        table = _convert_to_text(source)
    elif (kind := detect_file_kind(path := to_path(source))) == "parquet":
        table = _convert_to_text(read_parquet(path))
    elif kind in ("text", "workbook"):
        table = _read_delimited(path)
    else:
        raise InputError(
            f"{source_name} is not a table. Expected a TSV, CSV, xlsx or Parquet file.",
            code="unsupported_format",
        )
    if table.empty:
        raise InputError(f"{source_name} has no rows below its header.", code="empty_table")
    table = table.loc[:, ~(table.columns.duplicated() & table.columns.isin(_SDRF_HEADINGS))]
    if drop_duplicate_columns:
        return table.loc[:, ~table.columns.duplicated()]
    check_unique_columns(table.columns, source_name)
    return table


def check_unique_columns(columns: pd.Index, source_name: str) -> None:
    if columns.has_duplicates:
        raise InputError(
            f"{source_name} has several columns called "
            f"{format_examples(columns[columns.duplicated()])}. Rename them.",
            code="duplicate_columns",
        )


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """Return the column that matches the earliest of `names`, ignoring case and punctuation."""
    columns = {normalise_name(column): column for column in reversed(table.columns)}
    return next((columns[key] for key in map(normalise_name, names) if key in columns), None)


def unify_spelling(labels: pd.Series, min_letters: int = 4) -> pd.Series:
    """Replace labels that differ only in case or a final full stop with their commonest spelling.

    Case is significant below `min_letters` letters, as in the genotypes Aa and AA.
    """
    spellings_by_key: dict[str, str] = {}
    replacements = {}
    for label in labels.value_counts().index:
        key = unicodedata.normalize("NFKC", label).removesuffix(".")
        if sum(map(str.isalpha, key)) >= min_letters:
            key = key.casefold()
        replacements[label] = spellings_by_key.setdefault(key, label)
    return labels.map(replacements)


def clear_placeholders(table: pd.DataFrame) -> pd.DataFrame:
    """Replace repositories' placeholders for a missing value, such as `[Not Available]`, by ""."""
    placeholders = [x for x in pd.unique(table.to_numpy().ravel()) if _PLACEHOLDER.fullmatch(x)]
    return table.mask(table.isin(placeholders), "") if placeholders else table


def has_row_names(frame: pd.DataFrame) -> bool:
    """Return whether the index holds labels instead of row numbers."""
    return frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index)


def _convert_to_text(frame: pd.DataFrame) -> pd.DataFrame:
    if has_row_names(frame) and frame.index.name not in frame.columns:
        headings = ["" if name is None else name for name in frame.index.names]
        frame = frame.reset_index(names=headings, allow_duplicates=True)
    cells = frame.astype(object).where(frame.notna(), "")
    return pd.DataFrame(cells.map(_format_cell).to_numpy(), columns=list(map(str, frame.columns)))


def _format_cell(value: Any) -> str:
    # pandas stores an integer column with a missing value as floats.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _read_delimited(path: Path) -> pd.DataFrame:
    with open_delimited(path) as table:
        names = table.column_names
        rows = [
            [*map(clean_cell, row), *[""] * (len(names) - len(row))]
            for line_number, chunk in table.iterate_chunks("bytes in a small table")
            for _, row in table.iterate_rows(line_number, chunk)
        ]
    used_indices = [i for i, name in enumerate(names) if name or any(row[i] for row in rows)]
    return pd.DataFrame(rows, columns=names, dtype=object).iloc[:, used_indices]
