"""Cell Ranger's output, and other Matrix Market files with lists of genes and barcodes."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.notes import Note
from mixtruth.io.expression.containers.base import Container, Layer, decode_names
from mixtruth.io.sources import get_stem, open_decompressed, read_text

_MATRIX_FILE = re.compile(r"\.mtx(\.(gz|bz2|xz))?$", re.IGNORECASE)
_LIST_FILE = r"({})s?[\w.-]*\.(tsv|txt|csv)(\.(gz|bz2|xz))?$"
_GENE_FEATURE_TYPE = "Gene Expression"


def find_matrix_file(path: Path) -> Path | None:
    """Return the Matrix Market file that `path` is or contains, preferring filtered barcodes."""
    if not path.is_dir():
        return path if _MATRIX_FILE.search(path.name) else None
    candidates = (file for depth in range(4) for file in path.glob("*/" * depth + "[!.]*.mtx*"))
    paths = sorted(file for file in candidates if _MATRIX_FILE.search(file.name))
    paths = [file for file in paths if "filtered" in str(file.relative_to(path))] or paths
    if len(paths) > 1:
        names = format_examples(file.relative_to(path) for file in paths)
        raise InputError(
            f"{path} has {len(paths):,} 10x matrices ({names}); expected one. Pass one .mtx file "
            "at a time, or combine them with `cellranger aggr` or anndata.concat.",
            code="multiple_matrices",
        )
    return next(iter(paths), None)


def read_matrix_market(path: Path) -> Container:
    from scipy import io, sparse

    with open_decompressed(path) as content:
        try:
            matrix = sparse.csc_array(io.mmread(content, spmatrix=False))
        except (ValueError, OverflowError) as error:
            raise InputError(
                f"{path} is not a complete Matrix Market file ({error}). Download it again.",
                code="corrupt_file",
            ) from error
    features, barcodes = _read_list(path, "feature|gene"), _read_list(path, "barcode|cell")
    # Pipelines other than Cell Ranger add a header to the lists, or store cells as rows.
    for oriented in (matrix.T, matrix):
        cell_count, gene_count = oriented.shape
        if {len(barcodes) - cell_count, len(features) - gene_count} <= {0, 1}:
            columns = [decode_names(cells) for _, cells in features[-gene_count:].items()]
            names = decode_names(barcodes[0][-cell_count:])
            return _build_container(str(path), oriented.tocsr(), names, *columns[:3])
    raise InputError(
        f"{path} is {matrix.shape[0]:,} x {matrix.shape[1]:,}, but the lists beside it have "
        f"{len(features):,} genes and {len(barcodes):,} barcodes. Use the files of one run.",
        code="matrix_shape_mismatch",
    )


def read_tenx_group(group: Any, source_name: str) -> Container:
    """Read the HDF5 group of a Cell Ranger matrix, of version 2 or later."""
    from scipy import sparse

    keys = ["genes", "gene_names"]
    if "features" in group:
        keys = ["features/id", "features/name", "features/feature_type"]
    arrays = tuple(group[key][:] for key in ("data", "indices", "indptr"))
    matrix = sparse.csr_array(arrays, shape=tuple(group["shape"][:][::-1]))
    columns = [decode_names(group[key][:]) for key in keys]
    return _build_container(source_name, matrix, decode_names(group["barcodes"][:]), *columns)


def _read_list(matrix_path: Path, kind_pattern: str) -> pd.DataFrame:
    """Read the list that shares the most words, such as a sample name, with the matrix."""
    pattern = re.compile(_LIST_FILE.format(kind_pattern), re.IGNORECASE)
    paths = [path for path in sorted(matrix_path.parent.glob("[!.]*")) if pattern.search(path.name)]
    if not paths:
        raise InputError(
            f"{matrix_path} is a 10x matrix, which requires features.tsv (or genes.tsv) and "
            f"barcodes.tsv in its directory; found no {kind_pattern.replace('|', ' or ')} list.",
            code="missing_tenx_file",
        )
    path = max(
        paths,
        key=lambda path: (
            len(set(_split_words(path)) & set(_split_words(matrix_path))),
            re.search(rf"({kind_pattern})s\.", path.name) is not None,
            kind_pattern.partition("|")[0] in path.name,
        ),
    )
    separator = "," if ".csv" in path.suffixes else "\t"
    lines = filter(None, read_text(path).replace('"', "").splitlines())
    return pd.DataFrame([line.split(separator) for line in lines])


def _split_words(path: Path) -> list[str]:
    return re.split(r"[._-]", get_stem(path))


def _build_container(
    source_name: str,
    matrix: Any,
    barcodes: pd.Index,
    ids: pd.Index,
    symbols: pd.Index | None = None,
    feature_types: pd.Index | None = None,
) -> Container:
    # Ensembl ids of other species cannot be mapped, so their symbols are used.
    labels = [("id", ids)] if symbols is None or ids.str.startswith("ENSG").any() else []
    labels += [] if symbols is None else [("symbol", symbols)]
    notes: tuple[Note, ...] = ()
    if feature_types is not None and _GENE_FEATURE_TYPE in feature_types:
        is_gene = np.asarray(feature_types == _GENE_FEATURE_TYPE)
        if not is_gene.all():  # An antibody can have the name of its gene.
            matrix, labels = matrix[:, is_gene], [(name, cells[is_gene]) for name, cells in labels]
            message = (
                f"Dropped {np.count_nonzero(~is_gene):,} features that are not genes: "
                f"{format_examples(feature_types[~is_gene].unique())}."
            )
            notes = (Note("non_genes_dropped", "info", message),)
    layers = {"counts": Layer(matrix, labels, "umi")}
    return Container(source_name, pd.DataFrame(index=barcodes), layers, "counts", True, notes)
