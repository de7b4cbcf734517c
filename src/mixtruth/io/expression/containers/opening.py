"""Detecting and opening a container of any format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mixtruth.io.expression.containers.base import Container
from mixtruth.io.expression.containers.hdf5 import open_hdf5, wrap_anndata
from mixtruth.io.expression.containers.r_objects import read_r_container
from mixtruth.io.expression.containers.tenx import find_matrix_file, read_matrix_market
from mixtruth.io.rdata import SUFFIXES as R_SUFFIXES
from mixtruth.io.sources import detect_file_kind, to_path


@contextmanager
def open_container(source: Any, layer: str | None = None) -> Iterator[Container | None]:
    """Yield the container that `source` is, or None. `layer` selects an element of an R list."""
    if isinstance(source, Container):
        yield source
    elif hasattr(source, "obs_names"):
        yield wrap_anndata(source, "The AnnData")
    elif not isinstance(source, str | Path):
        yield None
    elif detect_file_kind(path := to_path(source)) == "hdf5" or path.suffix.lower() == ".h5ad":
        with open_hdf5(path) as container:
            yield container
    elif not {*R_SUFFIXES}.isdisjoint(map(str.lower, path.suffixes[-2:])):
        yield read_r_container(path, layer)
    else:
        matrix_path = find_matrix_file(path)
        yield read_matrix_market(matrix_path) if matrix_path else None
