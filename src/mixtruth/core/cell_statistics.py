"""Sums over single cells that cannot be derived from their summed counts."""

from dataclasses import dataclass

import pandas as pd

HURDLE_PSEUDO_COUNT = 0.1


@dataclass(frozen=True, eq=False)
class CellStatistics:
    """Genes x profiles sums over each profile's cells, whose counts are x and totals L.

    A cell is positive for a gene if e = log2(x + `HURDLE_PSEUDO_COUNT`) exceeds 0.
    """

    relative_sums: pd.DataFrame
    """The sum of x / L."""
    positive_counts: pd.DataFrame
    log_sums: pd.DataFrame
    """The sum of e over the positive cells."""
    log_square_sums: pd.DataFrame
