"""Reading a Parquet file into a DataFrame, within the size limits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mixtruth.core.errors import InputError
from mixtruth.io.limits import check_size
from mixtruth.io.sources import translate_read_errors

_BATCH_COLUMN_COUNT = 64


@contextmanager
def open_parquet(path: Path, **options: Any) -> Iterator[pq.ParquetFile]:
    """Yield `pq.ParquetFile(path, **options)`, and raise its read errors as `InputError`."""
    try:
        with translate_read_errors(path), pq.ParquetFile(path, **options) as file:
            yield file
    except pa.ArrowException as error:
        raise InputError(
            f"{path} is not a valid Parquet file ({error}). Download or save it again.",
            code="invalid_parquet",
        ) from error


def read_parquet(path: Path) -> pd.DataFrame:
    with open_parquet(path) as file:
        check_size(str(path), "rows", file.metadata.num_rows)
        check_size(str(path), "values", file.metadata.num_rows * file.metadata.num_columns)
        frame = _read_wide_matrix(file)
        return file.read(use_threads=False).to_pandas() if frame is None else frame


def _read_wide_matrix(file: pq.ParquetFile) -> pd.DataFrame | None:
    """Read in column batches, because decoding takes several times the memory of the values.

    Return None unless `file` is a wide numeric matrix with unique, single-level column names.
    """
    schema = file.schema_arrow
    index_columns = (schema.pandas_metadata or {}).get("index_columns", [])
    fields = [field for field in schema if field.name not in index_columns]
    numeric_types = {
        field.name: field.type
        for field in fields
        if pa.types.is_floating(field.type) or pa.types.is_integer(field.type)
    }
    text_indices = {
        field.name: index for index, field in enumerate(fields) if field.name not in numeric_types
    }
    is_wide = len(numeric_types) > _BATCH_COLUMN_COUNT >= len(text_indices)
    if not is_wide or len(set(schema.names)) < len(schema):
        return None

    names = list(numeric_types)
    dtype = np.float32 if set(numeric_types.values()) == {pa.float32()} else np.float64
    values = np.empty((file.metadata.num_rows, len(names)), dtype, order="F")
    for start in range(0, len(names), _BATCH_COLUMN_COUNT):
        batch = file.read(names[start : start + _BATCH_COLUMN_COUNT], use_threads=False)
        for index, column in enumerate(batch.columns, start):
            values[:, index] = column.to_numpy()
    labels = file.read([names[0], *text_indices], use_pandas_metadata=True).to_pandas()
    if isinstance(labels.columns, pd.MultiIndex):
        return None
    frame = pd.DataFrame(values, labels.index, names, copy=False)
    for label_index, (name, index) in enumerate(text_indices.items(), 1):
        frame.insert(index, name, labels.iloc[:, label_index].to_numpy())
    return frame
