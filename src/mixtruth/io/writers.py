"""Writing tables as TSV, CSV, Parquet or xlsx."""

import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from mixtruth.core.errors import InputError
from mixtruth.core.files import PathLike, write_output_file
from mixtruth.io.text_writer import write_text

ESTIMATES_SHEET = "estimates"
"""The sheet that readers prefer, because further sheets of a result can be larger."""
MAX_SHEET_ROWS = 1_048_576
_MAX_SHEET_COLUMNS = 16_384
_MAX_CELL_CHARACTERS = 32_767


def write_table(frame: pd.DataFrame, path: PathLike | None = None) -> None:
    """Write `frame` at full precision in the format of `path`, or as TSV to stdout for None.

    A named index becomes the first column; an unnamed one is omitted.
    """
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.copy(deep=False)  # reset_index would copy every value.
        for index, (name, level) in enumerate(frame.index.to_frame().items()):
            frame.insert(index, name, level.array)
    if path is None:
        _write_text(frame, None)
        return
    write = get_writer(path)
    with write_output_file(path) as temporary_path:
        write(frame, temporary_path)


def get_writer(path: PathLike) -> Callable[[pd.DataFrame, Path], None]:
    """Return the writer for the extension of `path`. Call it early to validate an output path."""
    name = Path(path).name.lower()
    for extension, write in _WRITERS.items():
        if name.endswith(extension):
            return write
    raise InputError(
        f"Cannot write {path}: its extension must be .tsv, .csv, .parquet or .xlsx.",
        code="unsupported_output_format",
    )


def _write_text(frame: pd.DataFrame, path: Path | None) -> None:
    columns = [_to_arrow(cells) for _, cells in frame.items()]
    write_text([pa.table(columns, list(map(str, frame.columns)))], path)


def _to_arrow(cells: pd.Series) -> pa.Array:
    if cells.dtype.kind in "fiu":
        return pa.array(cells, from_pandas=True)
    # Arrays become lists, because NumPy abbreviates a long array with an ellipsis.
    return pa.array(
        [str(_to_builtin(cell)) for cell in cells], pa.string(), mask=cells.isna().to_numpy()
    )


def _to_builtin(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    is_nested = isinstance(value, list) and any(hasattr(item, "tolist") for item in value)
    return [_to_builtin(item) for item in value] if is_nested else value


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    duplicates = frame.columns[frame.columns.duplicated()]
    if len(duplicates):
        raise InputError(
            f"Parquet requires unique column names, but {duplicates[0]!r} is duplicated.",
            code="duplicate_columns",
        )
    frame = frame.copy(deep=False)
    frame.columns = frame.columns.map(str)
    # Floats rarely repeat, so dictionary encoding would only cost time and memory.
    dictionary_columns = [name for name, dtype in frame.dtypes.items() if dtype.kind != "f"]
    frame.to_parquet(path, index=False, use_dictionary=dictionary_columns)


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: PathLike) -> None:
    """Write an xlsx file with one sheet per item of `sheets`, without their indices."""
    with write_output_file(path) as temporary_path:
        _write_sheets(sheets, temporary_path)


def _write_sheet(frame: pd.DataFrame, path: Path) -> None:
    _write_sheets({"Sheet1": frame}, path)


def _write_sheets(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    for frame in sheets.values():
        if len(frame) >= MAX_SHEET_ROWS or frame.shape[1] > _MAX_SHEET_COLUMNS:
            raise InputError(
                f"{len(frame):,} rows of {frame.shape[1]:,} columns do not fit in a spreadsheet. "
                "Write .tsv or .parquet.",
                code="sheet_too_large",
            )
    try:
        with xlsxwriter.Workbook(content := io.BytesIO(), {"constant_memory": True}) as workbook:
            for name, frame in sheets.items():
                _add_sheet(workbook, name, frame)
    except FileCreateError as error:  # It wraps the OSError of a temporary file.
        raise error.args[0] from None
    path.write_bytes(content.getvalue())


def _add_sheet(workbook: Any, name: str, frame: pd.DataFrame) -> None:
    sheet = workbook.add_worksheet(name)
    sheet.freeze_panes(1, 1)
    # The text format preserves a name such as =A1 or 001 even after the cell is edited.
    text_format = workbook.add_format({"num_format": "@"})
    rows = [frame.columns, *frame.itertuples(index=False, name=None)]
    for row, values in enumerate(rows):
        for column, value in enumerate(map(_to_builtin, values)):
            if isinstance(value, bool):
                sheet.write_boolean(row, column, value)
            elif pd.api.types.is_scalar(value) and pd.isna(value):
                continue
            elif pd.api.types.is_number(value) and abs(value) != float("inf"):
                sheet.write_number(row, column, value)
            elif len(text := str(value)) <= _MAX_CELL_CHARACTERS:
                sheet.write_string(row, column, text, text_format)
            else:
                raise InputError(
                    f"A value of {frame.columns[column]!r} has {len(text):,} characters; a "
                    f"spreadsheet cell allows {_MAX_CELL_CHARACTERS:,}. "
                    "Write .tsv or .parquet.",
                    code="cell_too_long",
                )


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    **dict.fromkeys((".tsv", ".tsv.gz", ".txt", ".csv", ".csv.gz"), _write_text),
    ".parquet": _write_parquet,
    ".xlsx": _write_sheet,
}
