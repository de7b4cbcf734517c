"""Reading R data files without R."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from mixtruth.core.errors import InputError
from mixtruth.core.files import PathLike
from mixtruth.io.sources import read_decompressed

SUFFIXES = (".rda", ".rdata", ".rds")


def read_r(path: PathLike) -> Any:
    """Return the object in an .rds file, or the objects in an .rda or .RData file by name.

    Lists become dicts or lists, labelled matrices DataFrames and named vectors Series.
    """
    import rdata

    try:
        with warnings.catch_warnings():
            # rdata warns for each R class without a constructor; only the fields are required.
            warnings.simplefilter("ignore")
            return _convert_r_object(
                rdata.read_rds(read_decompressed(Path(path), "bytes of R data"))
            )
    except InputError:
        raise
    except Exception as error:  # The parser defines no exception class.
        raise InputError(
            f"{path} is corrupt or is not an R data file. Write it again with save() or saveRDS().",
            code="invalid_r_file",
        ) from error


def _convert_r_object(value: Any) -> Any:
    import xarray

    if isinstance(value, dict):
        return {str(name): _convert_r_object(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_convert_r_object(item) for item in value]
    if isinstance(value, xarray.DataArray) and value.ndim in (1, 2):
        labels = [value[axis].to_numpy().tolist() for axis in value.dims]
        array = value.to_numpy()
        return pd.Series(array, *labels) if value.ndim == 1 else pd.DataFrame(array, *labels)
    return value
