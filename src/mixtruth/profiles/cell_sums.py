"""Accumulating `CellStatistics` over chunks of single cells."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mixtruth.core.cell_statistics import HURDLE_PSEUDO_COUNT, CellStatistics


class CellAccumulator:
    """Sums by group, where `membership` is groups x cells. Only non-zero counts are visited."""

    def __init__(self, membership: sparse.csc_array, gene_count: int) -> None:
        self._membership = membership
        shape = (membership.shape[0], gene_count)
        # Single precision suffices for the three sums that only feed a significance test.
        self._sums = [np.zeros(shape), *(np.zeros(shape, np.float32) for _ in range(3))]

    def add_cells(
        self,
        cells: slice,
        chunk: Any,
        genes: slice = slice(None),
        cell_totals: np.ndarray | None = None,
    ) -> None:
        """Add the cells x genes counts `chunk`. Pass `cell_totals` if it lacks some genes."""
        counts = sparse.csr_array(chunk, dtype=float)
        totals = counts.sum(axis=1) if cell_totals is None else cell_totals
        logs = np.log2(counts.data + HURDLE_PSEUDO_COUNT).clip(min=0)
        relative = counts.data / np.repeat(np.where(totals > 0, totals, 1), np.diff(counts.indptr))
        # Restricting to the chunk's groups keeps each dense product small.
        membership = self._membership[:, cells].tocsr()
        groups = np.flatnonzero(np.diff(membership.indptr))
        for sums, values in zip(self._sums, (relative, np.sign(logs), logs, logs**2), strict=True):
            layer = sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)
            sums[groups, genes] += (membership[groups] @ layer).toarray()

    def build_statistics(self, genes: pd.Index, groups: pd.Index) -> CellStatistics:
        """Label the sums. Of genes with the same name, the first is kept."""
        tables = (pd.DataFrame(sums.T, genes, groups, copy=False) for sums in self._sums)
        return CellStatistics(
            *(table if genes.is_unique else table[~genes.duplicated()] for table in tables)
        )
