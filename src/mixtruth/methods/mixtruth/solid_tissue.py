"""Calibration of cell fractions in solid samples to the totals that DNA would show."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import CellTypeTree

REMAINDER = "other"
# Calibration fades out between these uncalibrated leukocyte fractions. Blood lies above both.
FADE_RANGE = (0.7, 0.9)
# The calibrated total is at most the offset plus the factor times the uncalibrated one, since a
# regression never reaches zero in samples without leukocytes.
MAX_LEUKOCYTE_OFFSET = 0.03
MAX_LEUKOCYTE_FACTOR = 15
# In tissue, a stromal cell is taken to hold as much mRNA as a cancer cell: this much more than in
# the simulated mixtures.
STROMAL_CONTENT = 1.5
# Mesenchymal cancers read as stroma, so purity takes precedence over all but this share of it.
MIN_STROMAL_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Compartments:
    """Masks of the outputs: leukocytes, stromal cells, and the remainder."""

    is_leukocyte: np.ndarray
    is_stromal: np.ndarray
    is_remainder: np.ndarray

    @classmethod
    def from_outputs(cls, outputs: pd.Index, tree: CellTypeTree) -> Compartments:
        is_leukocyte, is_stromal = (
            np.array([tree.is_within(name, parent) for name in outputs])
            for parent in ("leukocyte", "stromal")
        )
        return cls(is_leukocyte, is_stromal, ~is_leukocyte & ~is_stromal)

    def compute_solid_weights(self, fractions: np.ndarray) -> np.ndarray:
        """Return 1 for solid samples, falling to 0 for those that are nearly all leukocytes."""
        return np.interp(fractions @ self.is_leukocyte, FADE_RANGE, (1, 0))

    def calibrate_fractions(
        self, fractions: np.ndarray, leukocyte_totals: np.ndarray, solid_weights: np.ndarray
    ) -> np.ndarray:
        """Scale the leukocytes of `fractions` (samples x outputs) up to `leukocyte_totals`.

        They are never scaled down, since the other cells hold more mRNA than is simulated.
        """
        leukocytes = fractions @ self.is_leukocyte
        ceiling = MAX_LEUKOCYTE_OFFSET + MAX_LEUKOCYTE_FACTOR * leukocytes
        totals = leukocytes + solid_weights * (
            leukocyte_totals.clip(leukocytes, ceiling) - leukocytes
        )
        others = fractions * ~self.is_leukocyte
        others[:, self.is_stromal] /= STROMAL_CONTENT ** solid_weights[:, None]
        return _rescale(fractions * self.is_leukocyte, totals) + _rescale(others, 1 - totals)

    def separate_cancer(self, fractions: np.ndarray, purity: np.ndarray) -> np.ndarray:
        """Append a column of cancer cells, taken from the remainder and then from the stroma."""
        stroma, remainder = fractions @ self.is_stromal, fractions @ self.is_remainder
        cancer = np.minimum(purity, remainder + (1 - MIN_STROMAL_SHARE) * stroma)
        from_remainder = np.minimum(cancer, remainder)
        separated = (
            fractions * self.is_leukocyte
            + _rescale(fractions * self.is_stromal, stroma - (cancer - from_remainder))
            + np.outer(remainder - from_remainder, self.is_remainder)
        )
        return np.column_stack([separated, cancer])


def _rescale(fractions: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return fractions * (totals.clip(min=0) / np.maximum(fractions.sum(axis=1), 1e-300))[:, None]
