"""Selecting the counts of single cells, inverting their log transform, and summing them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.input_options import InputOptions
from mixtruth.core.notes import Note
from mixtruth.io.expression.containers.base import Container
from mixtruth.profiles.cell_sums import CellAccumulator

CHUNK_SIZE = 50_000_000
"""Cells x genes in one chunk; a sparse matrix stores few of them."""
MAX_LOG_VALUE = 25
_COUNT_LAYERS = ("counts", "raw_counts", "count", "umi", "X", "raw", "data", "logcounts")
_LOG_BASES = {"ln": math.e, "log2": 2.0, "log10": 10.0}
_EXAMINED_CELLS = 200


@dataclass(frozen=True, eq=False)
class CellCounts:
    layer: str
    matrix: Any
    log_scale: str | None = None
    has_unit_minimum: bool = False
    """Whether the values of a cell are multiples of its lowest, which is therefore one count."""

    def sum_groups(
        self, membership: sparse.csc_array, accumulator: CellAccumulator | None = None
    ) -> np.ndarray:
        """Return groups x genes, for a `membership` matrix of groups x cells.

        `accumulator` receives the same chunks of counts.
        """
        cell_count, gene_count = self.matrix.shape
        factors, totals = np.ones(cell_count), None
        if self.has_unit_minimum:
            minima = np.full(cell_count, np.inf)
            for (cells, _), chunk in self._iterate_linear_chunks():
                minima[cells] = np.minimum(minima[cells], _find_minima(chunk))
            factors = 1 / minima
        if accumulator is not None and getattr(self.matrix, "format", None) == "csc":
            # Chunks of genes do not show a cell's total.
            chunks = self._iterate_linear_chunks()
            totals = factors * sum(chunk @ np.ones(chunk.shape[1]) for _, chunk in chunks)
        sums = np.zeros((membership.shape[0], gene_count))
        for (cells, genes), chunk in self._iterate_linear_chunks():
            if self.has_unit_minimum:
                chunk = sparse.diags_array(factors[cells]) @ chunk
            chunk_sums = membership[:, cells].tocsr() @ chunk
            sums[:, genes] += chunk_sums.toarray() if sparse.issparse(chunk_sums) else chunk_sums
            if accumulator is not None:
                accumulator.add_cells(cells, chunk, genes, totals)
        return sums

    def describe_transform(self) -> tuple[Note, ...]:
        if self.log_scale is None:
            return ()
        message = f"Inverted {self.log_scale}(x + 1) in {self.layer}"
        if self.has_unit_minimum:
            message += ", and restored the counts from each cell's lowest value"
        return (Note("log_inverted", "info", f"{message}."),)

    def _iterate_linear_chunks(self) -> Iterator[tuple[tuple[slice, slice], Any]]:
        for slices, chunk in _iterate_chunks(self.matrix):
            yield slices, _invert_log(chunk, self.log_scale) if self.log_scale else chunk


def select_counts(container: Container, options: InputOptions) -> CellCounts:
    """Return the first layer of integers; failing that, of linear values; failing that, of logs."""
    names = [options.layer] if options.layer else [*filter(container.layers.get, _COUNT_LAYERS)]
    if not names and container.default_layer:
        names = [container.default_layer]
    linear: list[CellCounts] = []
    logged: list[CellCounts] = []
    for name in names:
        matrix = container.get_layer(name).matrix
        _, chunk = next(_iterate_chunks(matrix), (None, np.empty(0)))
        values = np.asarray(chunk.data if sparse.issparse(chunk) else chunk)
        if not values.size or not values.min() >= 0:
            continue
        if (values == np.rint(values)).all():
            return CellCounts(name, matrix)
        is_linear = values.max() > MAX_LOG_VALUE or options.scale == "linear"
        (linear if is_linear else logged).append(CellCounts(name, matrix))
    if linear and options.scale in _LOG_BASES and not logged:
        raise InputError(
            f"{container.source_name} has values above {MAX_LOG_VALUE}, too high for "
            f"{options.scale}. Pass --scale linear, or omit --scale.",
            code="scale_conflict",
        )
    if linear:
        return linear[0]
    if logged:
        return _infer_log_transform(logged[0], options.scale, container.source_name)
    raise InputError(
        f"{container.source_name} has no counts or logs of counts in "
        f"{format_examples(names) or 'X'}; scaled or missing values cannot be summed. Select the "
        f"counts with --layer; the layers are {format_examples(container.layers, 10)}.",
        code="no_count_layer",
    )


def looks_like_cells(matrix: Any) -> bool:
    """Return whether an observations x genes `matrix` detects as few genes as single cells do."""
    observation_count, gene_count = matrix.shape
    if observation_count < 30 or gene_count < 500:
        return False
    head = matrix[:_EXAMINED_CELLS]
    detected_counts = np.asarray((head != 0).sum(axis=1))
    return bool(np.median(detected_counts) < min(7000, gene_count / 2))


def _infer_log_transform(
    counts: CellCounts, declared_scale: str | None, source_name: str
) -> CellCounts:
    """Find the base under which the cells have integer counts, or else equal sums."""
    head = sparse.csr_array(counts.matrix[:_EXAMINED_CELLS])
    scales = [declared_scale] if declared_scale else list(_LOG_BASES)
    candidates = {scale: _invert_log(head, scale) for scale in scales}
    for has_unit_minimum in (False, True):
        shares = {
            scale: _compute_integer_share(linear, has_unit_minimum)
            for scale, linear in candidates.items()
        }
        if shares[scale := max(shares, key=shares.__getitem__)] > 0.9:
            return CellCounts(counts.layer, counts.matrix, scale, has_unit_minimum)
    for scale, linear in candidates.items():
        lower, upper = np.quantile(linear.sum(axis=1), [0.1, 0.9])
        if declared_scale or upper < 1.02 * lower:
            return CellCounts(counts.layer, counts.matrix, scale)
    raise InputError(
        f"{source_name} has no value above {head.max():.1f} in {counts.layer}, as logs do, but no "
        "base gives integer counts or equal sums. Pass --scale ln (as scanpy and Seurat write), "
        "log2, log10 or linear, or select the counts with --layer.",
        code="ambiguous_scale",
    )


def _compute_integer_share(linear: sparse.csr_array, divide_by_minimum: bool) -> float:
    values = linear.data
    if divide_by_minimum:
        values = values / np.repeat(_find_minima(linear), np.diff(linear.indptr))
    values = values[(values > 1.5) & (values < 1000)]
    return float((np.abs(values - values.round()) < 0.05).mean()) if len(values) else 0.0


def _invert_log(chunk: Any, scale: str) -> sparse.csr_array:
    return (sparse.csr_array(chunk, dtype=np.float64) * math.log(_LOG_BASES[scale])).expm1()


def _find_minima(linear: sparse.csr_array) -> np.ndarray:
    """Return each cell's lowest positive value; infinity if it has none."""
    entries, minima = linear.tocoo(), np.full(linear.shape[0], np.inf)
    np.minimum.at(minima, entries.row, np.where(entries.data > 0, entries.data, np.inf))
    return minima


def _iterate_chunks(matrix: Any) -> Iterator[tuple[tuple[slice, slice], Any]]:
    """Yield the cell and gene slices and the values of chunks along the storage axis."""
    axis = 1 if getattr(matrix, "format", None) == "csc" else 0
    step = max(1, CHUNK_SIZE // max(1, matrix.shape[1 - axis]))
    for start in range(0, matrix.shape[axis], step):
        axis_slice = slice(start, min(start + step, matrix.shape[axis]))
        slices = (slice(None), axis_slice) if axis else (axis_slice, slice(None))
        yield slices, matrix[slices]
