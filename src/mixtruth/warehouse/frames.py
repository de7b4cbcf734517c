"""Convert between samples x columns frames and the long tables of the warehouse."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def to_long(frame: pd.DataFrame, column: str, value: str) -> pa.Table:
    """Return one row (`sample`, `column`, `value`) per non-missing cell of `frame`."""
    cells = frame.to_numpy().T
    columns, samples = np.nonzero(pd.notna(cells))
    return pa.table(
        {
            "sample": _encode_labels(samples, frame.index),
            column: _encode_labels(columns, frame.columns),
            value: cells[columns, samples],
        }
    )


def to_wide(
    long: pa.Table, samples: pd.Index, columns: Sequence[str] | None = None
) -> pd.DataFrame:
    """Invert `to_long`. By default, `columns` are in order of first occurrence."""
    sample, column, value = long.columns
    names = pc.unique(column).to_pylist() if columns is None else list(columns)
    values = value.to_numpy()
    cells = np.full((len(samples), len(names)), np.nan, dtype=values.dtype)
    cells[_find_indices(sample, samples), _find_indices(column, names)] = values
    return pd.DataFrame(cells, index=samples, columns=names)


def _encode_labels(indices: np.ndarray, names: pd.Index) -> pa.Array:
    dictionary = pa.array([str(name) for name in names], pa.string())
    return pa.DictionaryArray.from_arrays(indices.astype(np.int32), dictionary)


def _find_indices(labels: pa.ChunkedArray, names: Sequence[str] | pd.Index) -> np.ndarray:
    return pc.index_in(labels, pa.array(list(names), labels.type)).to_numpy()
