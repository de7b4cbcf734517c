"""Reading a matrix from a DataFrame."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError
from mixtruth.core.expression import Matrix
from mixtruth.io.expression.raw import RawMatrix, find_annotation_columns
from mixtruth.io.tables.layout import is_numeric_column
from mixtruth.io.tables.numbers import parse_numbers
from mixtruth.io.tables.reader import has_row_names


@dataclass(frozen=True)
class _FrameMatrix:
    """Slices a frame whose columns are stored separately, which `to_numpy` would copy in full."""

    frame: pd.DataFrame

    def __getitem__(self, key: tuple[slice, slice], /) -> np.ndarray:
        return self.frame.iloc[key].to_numpy()


def read_frame(frame: pd.DataFrame, source_name: str) -> RawMatrix:
    if frame.empty:
        raise InputError(
            f"{source_name} is empty. Expected one row per gene and one column per sample.",
            code="empty_table",
        )
    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError(
            f"{source_name} has {frame.columns.nlevels} levels of column names; expected one. "
            "Keep only the sample names.",
            code="multilevel_columns",
        )
    unparsed_indices = {
        index
        for index, dtype in enumerate(frame.dtypes)
        if not (isinstance(dtype, np.dtype) and dtype.kind in "iuf")
    }
    text_indices = find_annotation_columns(frame.columns) | {
        i for i in unparsed_indices if not is_numeric_column(convert_to_text(frame.iloc[:100, i]))
    }
    labels = [
        (str(frame.columns[i]), convert_to_text(frame.iloc[:, i])) for i in sorted(text_indices)
    ]
    if has_row_names(frame) or not labels or not isinstance(frame.index, pd.RangeIndex):
        levels = map(frame.index.get_level_values, range(frame.index.nlevels))
        labels[:0] = [(str(level.name or ""), convert_to_text(level)) for level in levels]

    value_indices = [i for i in range(frame.shape[1]) if i not in text_indices]
    if value_indices and value_indices[-1] - value_indices[0] == len(value_indices) - 1:
        frame = frame.iloc[:, value_indices[0] : value_indices[-1] + 1]  # A slice is a view.
    else:
        frame = frame.iloc[:, value_indices]
    if unparsed_indices - text_indices:
        values = _parse_values(frame, labels[0][1], source_name)
    else:
        values = _get_values_view(frame)
    return RawMatrix(source_name, values, labels, convert_to_text(frame.columns))


def _get_values_view(frame: pd.DataFrame) -> Matrix:
    if frame.empty or np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy()):
        return frame.to_numpy()
    return _FrameMatrix(frame)


def convert_to_text(values: pd.Index | pd.Series) -> pd.Index:
    if values.dtype.kind == "f" and (values.dropna() % 1 == 0).all():
        values = values.astype("Int64")  # Integer ids with missing values.
    items = values.to_numpy(object)
    if pd.api.types.infer_dtype(items, skipna=False) == "string":
        return pd.Index(items, dtype=object)
    return pd.Index([str(item) for item in np.where(values.isna(), "", items)], dtype=object)


def _parse_values(frame: pd.DataFrame, row_ids: pd.Index, source_name: str) -> Matrix:
    if all(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
        return frame.to_numpy(np.float64, na_value=np.nan)

    def describe_cell(index: int) -> str:
        row, column = divmod(index, frame.shape[1])
        return f"{source_name}, row {row_ids[row]!r}, column {str(frame.columns[column])!r}"

    cells = convert_to_text(pd.Series(frame.to_numpy(object).ravel(), dtype=object))
    return parse_numbers(cells.tolist(), describe_cell).reshape(frame.shape)
