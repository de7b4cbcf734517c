"""Expression in R objects, whose S4 slots rdata returns as attributes."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.io.expression.containers.base import IDENTITY_COLUMN, Container, Layer, decode_names
from mixtruth.io.expression.frames import convert_to_text, read_frame
from mixtruth.io.expression.raw import LabelColumn
from mixtruth.io.rdata import read_r
from mixtruth.io.tables.layout import is_id_heading

_EXPORT_ADVICE = (
    "In R, save the expression alone with saveRDS(as.matrix(counts), 'counts.rds'). For a Seurat "
    "object x, run saveRDS(as(LayerData(JoinLayers(as(x[['RNA']], 'Assay5')), 'counts'), "
    "'dgCMatrix'), 'counts.rds'); write.csv(x[[]], 'cells.csv'), and pass counts.rds with "
    "--samples cells.csv."
)
_TPM_ASSAY = re.compile(r"tpm|abundance", re.IGNORECASE)


def read_r_container(path: Path, layer: str | None) -> Container:
    """Read a matrix, data frame, Seurat object, Bioconductor container, or a list of them."""
    try:
        content = read_r(path)
    except InputError as error:
        if error.code != "invalid_r_file":
            raise
        raise InputError(f"{error} {_EXPORT_ADVICE}", code=error.code) from error
    while isinstance(content, dict) and len(content) == 1:  # save() stores objects by name.
        [content] = content.values()
    try:
        container = _convert_object(content, str(path), layer)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise _build_unsupported_error(str(path), content) from error
    if not container.layers:
        raise _build_unsupported_error(str(path), content)
    return container


def _build_unsupported_error(source_name: str, content: Any) -> InputError:
    r_class = next(iter(getattr(content, "class", ())), type(content).__name__)
    return InputError(
        f"{source_name} contains a {r_class} without a readable matrix that has row and column "
        f"names. {_EXPORT_ADVICE}",
        code="r_object_not_matrix",
    )


def _convert_object(content: Any, source_name: str, layer: str | None) -> Container:
    if isinstance(content, dict):
        return _convert_list(content, source_name, layer)
    if isinstance(content, pd.DataFrame):
        return Container.from_matrix(read_frame(content, source_name))
    if hasattr(content, "colData"):
        return _convert_summarized_experiment(content, source_name)
    if hasattr(content, "active.ident"):
        return _convert_seurat(content, source_name)
    if hasattr(content, "assayData"):  # An ExpressionSet.
        values = _get_fields(content.assayData)["exprs"]
        genes, samples = _get_dimension_names(values)
        observations = content.phenoData.data.set_axis(samples)
        layers = {"exprs": Layer(_to_matrix(values), [("", genes)])}
        return Container(source_name, observations, layers, "exprs", has_cells=False)
    genes, cells = _get_dimension_names(content)
    layers = {"X": Layer(_to_matrix(content), [("", genes)])}
    return Container(source_name, pd.DataFrame(index=cells), layers, "X", has_cells=True)


def _convert_list(items: dict[str, Any], source_name: str, layer: str | None) -> Container:
    """Select the element `layer`, or else the expression of tximport, edgeR or limma."""
    names = [
        name
        for name, item in items.items()
        if isinstance(item, pd.DataFrame) or hasattr(item, "class")
    ]
    if layer is not None and layer not in names and len(names) != 1:
        raise build_unknown_name_error("layer", layer, names)
    defaults = {"abundance": "countsFromAbundance", "counts": "samples", "E": "targets"}
    candidates = [name for name, sibling in defaults.items() if name in names and sibling in items]
    if layer in names:
        candidates = [layer]
    if not candidates and len(names) != 1:
        raise InputError(
            f"{source_name} has {len(names)} tables or objects ({format_examples(names, 10)}); "
            "expected one. Select the expression with --layer NAME.",
            code="r_object_not_matrix",
        )
    name = (candidates or names)[0]
    container = _convert_object(items[name], source_name, None)
    if container.default_layer is None or name != layer:
        return container
    return replace(container, layers={name: container.get_layer(container.default_layer)})


def _convert_summarized_experiment(experiment: Any, source_name: str) -> Container:
    """Also convert its subclasses, such as SingleCellExperiment and DESeqDataSet."""
    store = experiment.assays
    # Before Bioconductor 3.10, the assays were fields of a reference class.
    assays = store.data if hasattr(store, "data") else _get_fields(vars(store)[".xData"])[".->data"]
    assays = assays.listData
    if isinstance(assays, list):
        assays = {f"assay {index + 1}": assay for index, assay in enumerate(assays)}
    first_assay = next(iter(assays.values()), None)
    labels = _list_row_labels(experiment) or [("", _get_dimension_names(first_assay)[0])]
    layers = {
        str(name): Layer(matrix, labels, "tpm" if _TPM_ASSAY.search(name) else None)
        for name, assay in assays.items()
        if (matrix := _to_matrix(assay)) is not None
    }
    observations = pd.DataFrame(_get_columns(experiment.colData))
    observations = observations.reindex(range(len(experiment.colData.rownames)))
    observations.index = decode_names(experiment.colData.rownames)
    by_priority = sorted(layers, key=lambda name: (not layers[name].unit, name != "counts"))
    has_cells = hasattr(experiment, "int_colData")
    return Container(source_name, observations, layers, next(iter(by_priority), None), has_cells)


def _list_row_labels(experiment: Any) -> list[LabelColumn]:
    ranges = getattr(experiment, "rowRanges", None)
    owners = [experiment, getattr(ranges, "ranges", None), getattr(ranges, "partitioning", None)]
    names = [getattr(owner, "NAMES", None) for owner in owners]
    labels = [("", decode_names(ids)) for ids in names if isinstance(ids, np.ndarray)]
    columns = _get_columns((ranges or experiment).elementMetadata)
    return labels + [
        (name, convert_to_text(cells)) for name, cells in columns.items() if is_id_heading(name)
    ]


def _get_fields(environment: Any) -> dict[str, Any]:
    """rdata keeps the variables of an environment without a hash table in `frame`."""
    return {**environment, **(getattr(environment, "frame", None) or {})}


def _get_columns(table: Any) -> dict[str, pd.Series]:
    """Return the atomic columns of a Bioconductor DataFrame."""
    columns = table.listData if isinstance(table.listData, dict) else {}
    return {
        str(name): pd.Series(values.tolist())
        for name, values in columns.items()
        if getattr(values, "ndim", 0) == 1 and hasattr(values, "tolist")
    }


def _convert_seurat(seurat: Any, source_name: str) -> Container:
    slots = vars(seurat)
    observations = slots["meta.data"].set_axis(decode_names(slots["meta.data"].index))
    observations.columns = decode_names(observations.columns)
    identities = pd.Series(list(slots["active.ident"]), observations.index, dtype=object)
    is_default = identities.equals(observations.get("orig.ident", identities[:0]).astype(object))
    if not is_default and not identities.dropna().str.isdigit().all():
        observations[IDENTITY_COLUMN] = identities
    # The active assay often has corrected values, such as those of SCTransform or integration.
    assay = seurat.assays.get("RNA") or seurat.assays[slots["active.assay"][0]]
    layers: dict[str, Layer] = {}
    for name in ("counts", "data"):
        if hasattr(assay, "layers"):
            layer = _join_split_layers(assay, name, observations.index)
        elif (matrix := _to_matrix(getattr(assay, name))) is not None and all(matrix.shape):
            layer = Layer(matrix, [("", _get_dimension_names(getattr(assay, name))[0])])
        else:
            layer = None
        layers |= {name: layer} if layer else {}
    return Container(source_name, observations, layers, next(iter(layers), None), has_cells=True)


def _join_split_layers(assay: Any, name: str, cells: pd.Index) -> Layer | None:
    """Join the layers `name` and `name`.SAMPLE of a version 5 assay, which have subsets of it."""
    from scipy import sparse

    cell_map, gene_map = (
        pd.DataFrame(np.asarray(flags, dtype=bool), *_get_dimension_names(flags))
        for flags in (assay.cells, assay.features)
    )
    keys = [name] if name in assay.layers else [x for x in assay.layers if x.startswith(f"{name}.")]
    joined = sparse.csr_array((len(cells), len(gene_map)))
    for key in keys:
        part = sparse.coo_array(_to_matrix(assay.layers[key]))
        rows = cells.get_indexer(cell_map.index[cell_map[key]])[part.row]
        columns = np.flatnonzero(gene_map[key])[part.col]
        joined += sparse.csr_array((part.data, (rows, columns)), joined.shape)
    return Layer(joined, [("", gene_map.index)]) if keys else None


def _to_matrix(value: Any) -> Any:
    """Return an R matrix of genes x observations transposed, or None if it is not in memory."""
    from scipy import sparse

    if isinstance(value, pd.DataFrame):
        return value.select_dtypes("number").to_numpy(np.float64, na_value=np.nan).T
    if getattr(value, "ndim", 0) == 2:
        array = value if isinstance(value, np.ndarray) else value.data
        return np.ma.filled(array.astype(np.float64), np.nan).T
    match next(iter(getattr(value, "class", ())), None):
        case "dgCMatrix":
            return sparse.csr_array((value.x, value.i, value.p), tuple(value.Dim[::-1]))
        case "dgTMatrix":
            return sparse.csr_array((value.x, (value.j, value.i)), tuple(value.Dim[::-1]))
    return None


def _get_dimension_names(value: Any) -> tuple[pd.Index, pd.Index]:
    if isinstance(value, pd.DataFrame):
        names = value.axes
    elif hasattr(value, "Dimnames"):
        names = value.Dimnames.values() if isinstance(value.Dimnames, dict) else value.Dimnames
    else:
        names = [value[axis].to_numpy() for axis in value.dims]
    row_names, column_names = map(decode_names, names)
    return row_names, column_names
