"""The common representation of containers, and the selection of one of their matrices."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.expression import Unit
from mixtruth.core.notes import Note
from mixtruth.io.expression.raw import LabelColumn, RawMatrix
from mixtruth.io.limits import check_size

IDENTITY_COLUMN = "active.ident"
"""The annotation that holds a Seurat object's identities, if they are not cluster numbers."""


@dataclass(frozen=True, eq=False)
class Layer:
    matrix: Any
    """Observations x genes; dense or sparse, and possibly on disk."""
    gene_labels: Sequence[LabelColumn]
    unit: Unit | None = None


@dataclass(frozen=True, eq=False)
class Container:
    source_name: str
    observations: pd.DataFrame
    """The annotations of the samples or cells, indexed by their names."""
    layers: dict[str, Layer]
    default_layer: str | None
    """The layer of bulk expression, or None if the user must select one."""
    has_cells: bool | None = None
    """Whether the format is for single cells, or None if it is as common for bulk samples."""
    notes: tuple[Note, ...] = ()

    @classmethod
    def from_matrix(cls, raw: RawMatrix, layer_name: str | None = None) -> Container:
        name = layer_name or "the table"
        layers = {name: Layer(raw.values[:, :].T, raw.labels, raw.unit)}
        return cls(raw.source_name, pd.DataFrame(index=raw.columns), layers, name, notes=raw.notes)

    def get_layer(self, name: str) -> Layer:
        if name not in self.layers:
            raise build_unknown_name_error("layer", name, self.layers)
        return self.layers[name]

    def to_matrix(self, layer_name: str | None) -> RawMatrix:
        """Load one layer as a dense matrix of genes x observations."""
        name = layer_name or self.default_layer
        if name is None or self.observations.index.empty:
            raise InputError(
                f"{self.source_name} has no default matrix. Select one with --layer; the layers "
                f"are: {format_examples(self.layers, 20) or 'none'}.",
                code="layer_required",
            )
        layer, notes = self.get_layer(name), self.notes
        check_size(self.source_name, "values", layer.matrix.shape[0] * layer.matrix.shape[1])
        values = layer.matrix[:]
        values = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
        if layer_name is None and len(self.layers) > 1:
            message = (
                f"Read {name!r} of {format_examples(self.layers, 10)}; --layer selects another."
            )
            notes += (Note("layer_selected", "info", message),)
        if self.has_cells:
            message = (
                f"{self.source_name} has a single-cell format, so each cell or spot is one sample. "
                "To use labelled cells as a reference, pass them to `mixtruth train`."
            )
            notes += (Note("cells_as_samples", "warning", message),)
        samples = self.observations.index
        return RawMatrix(self.source_name, values.T, layer.gene_labels, samples, layer.unit, notes)


def decode_names(values: Iterable[Any]) -> pd.Index:
    """Return the strings of HDF5 or R as an index."""
    names = [name.decode() if isinstance(name, bytes) else str(name) for name in values]
    return pd.Index(names, dtype=object)
