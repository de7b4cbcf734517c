"""AnnData objects, and HDF5 files: h5ad of any version, Cell Ranger's .h5 and loom."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.io.expression.containers.base import Container, Layer, decode_names
from mixtruth.io.expression.containers.tenx import read_tenx_group
from mixtruth.io.expression.frames import convert_to_text
from mixtruth.io.expression.raw import LabelColumn
from mixtruth.io.tables.layout import is_id_heading


def wrap_anndata(adata: Any, source_name: str) -> Container:
    matrices = {"X": (adata.X, adata.var)}
    # AnnData 0.14 lists X among the layers, under the key None.
    matrices |= {name: (adata.layers[name], adata.var) for name in adata.layers if name}
    if adata.raw is not None:
        matrices["raw"] = (adata.raw.X, adata.raw.var)
    layers = {
        name: Layer(matrix, _list_gene_labels(genes))
        for name, (matrix, genes) in matrices.items()
        if matrix is not None
    }
    return _build_anndata_container(source_name, adata.obs, layers)


@contextmanager
def open_hdf5(path: Path) -> Iterator[Container]:
    """Yield the content of `path`. The matrices of h5ad and loom files stay on disk."""
    try:
        import anndata  # noqa: F401
        import h5py
    except ImportError:
        raise InputError(
            f"Reading {path} requires anndata. Run: pip install 'mixtruth[anndata]'",
            code="missing_dependency",
        ) from None
    try:
        with h5py.File(path, "r") as file:
            yield _read_file(file, path)
    except OSError as error:
        raise _build_corruption_error(path, error) from error


def _read_file(file: Any, path: Path) -> Container:
    import h5py

    try:
        if "obs" in file and "var" in file:
            return _read_h5ad(file, path)
        if "row_attrs" in file and "matrix" in file:
            return _read_loom(file, path)
        groups = [item for item in file.values() if isinstance(item, h5py.Group)]
        if len(groups := [group for group in groups if "barcodes" in group]) == 1:
            return read_tenx_group(groups[0], str(path))
    except Exception as error:  # The exception type depends on which element is invalid.
        raise _build_corruption_error(path, error) from error
    raise InputError(
        f"{path} is an HDF5 file with the elements {format_examples(file, 8)}; expected h5ad, loom "
        "or Cell Ranger's matrix of one genome. Export it in one of those formats, or as a table.",
        code="unsupported_format",
    )


def _build_corruption_error(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path} is not a complete h5ad, loom or 10x file ({error}). Download or save it again.",
        code="corrupt_file",
    )


def _read_h5ad(file: Any, path: Path) -> Container:
    import anndata
    import h5py
    from anndata.io import read_elem, sparse_dataset

    if "encoding-type" not in file.attrs:
        # Only the complete reader knows the layouts from before AnnData 0.8.
        with warnings.catch_warnings(action="ignore"):
            return wrap_anndata(anndata.read_h5ad(path), str(path))
    # AnnData's backed mode would load every layer into memory.
    genes = _list_gene_labels(read_elem(file["var"]))
    elements = {"X": file.get("X"), **file.get("layers", {}), "raw": file.get("raw")}
    if isinstance(elements["raw"], h5py.Group):
        elements["raw"] = elements["raw"]["X"]
    layers = {
        name: Layer(
            sparse_dataset(element) if isinstance(element, h5py.Group) else element,
            _list_gene_labels(read_elem(file["raw/var"])) if name == "raw" else genes,
        )
        for name, element in elements.items()
        if element is not None and element.attrs.get("encoding-type") != "null"
    }
    return _build_anndata_container(str(path), read_elem(file["obs"]), layers)


def _build_anndata_container(
    source_name: str, observations: pd.DataFrame, layers: dict[str, Layer]
) -> Container:
    observations = observations.set_axis(convert_to_text(observations.index))
    return Container(source_name, observations, layers, "X" if "X" in layers else None)


def _list_gene_labels(genes: pd.DataFrame) -> list[LabelColumn]:
    columns = [(name, convert_to_text(genes[name])) for name in genes if is_id_heading(name)]
    return [("", convert_to_text(genes.index)), *columns]


@dataclass(frozen=True)
class _TransposedDataset:
    """Slices a genes x cells dataset as cells x genes."""

    dataset: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.dataset.shape[::-1]

    def __getitem__(self, key: slice | tuple[slice, slice]) -> Any:
        cells, genes = key if isinstance(key, tuple) else (key, slice(None))
        return self.dataset[genes, cells].T


def _read_loom(file: Any, path: Path) -> Container:
    genes, cells = (
        {name: decode_names(values[:]) for name, values in file[key].items() if values.ndim == 1}
        for key in ("row_attrs", "col_attrs")
    )
    labels = [
        (name, ids)
        for name, ids in genes.items()
        if is_id_heading(name) or name in ("Accession", "var_names")
    ]
    names = cells.pop("CellID", cells.pop("obs_names", None))
    if names is None or not labels:
        raise KeyError("expected the attributes CellID and Gene")
    datasets = {"X": file["matrix"], **file.get("layers", {})}
    layers = {name: Layer(_TransposedDataset(item), labels) for name, item in datasets.items()}
    return Container(str(path), pd.DataFrame(cells, names), layers, "X", has_cells=True)
