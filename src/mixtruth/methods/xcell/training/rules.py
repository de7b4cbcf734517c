"""The settings of xCell's training, and which cell types it contrasts."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.references.training.sources import Source

Variant = Literal["script", "paper"]
VARIANTS = ("script", "paper")
DEFAULT_VARIANT: Variant = "paper"
"""The variant that is more accurate on mixtures of held-out studies."""


@dataclass(frozen=True)
class TrainingRules:
    variant: Variant = DEFAULT_VARIANT
    """Which to follow where the authors' script and their paper differ."""
    hold_out: bool = True
    """Whether to hold out one test sample of each type that has enough samples."""
    controls: tuple[str, ...] = ()
    """The types in which others are diluted for calibration; selected from the data if empty."""
    tree: CellTypeTree = DEFAULT_TREE

    @property
    def quantile_pairs(self) -> tuple[tuple[float, float], ...]:
        """Pairs of a type's low quantile and the contrast type's high one that it must exceed."""
        lows = (0.1, 0.25, 1 / 3, 0.5)
        # The script indexes its list of high quantiles with an off-by-one error.
        highs = (0.75, 2 / 3, 0.5, 1 / 3) if self.variant == "script" else [1 - q for q in lows]
        return tuple(zip(lows, highs, strict=True))

    def compute_log_values(self, source: Source) -> np.ndarray:
        if source.assay != "array" and self.variant == "paper":
            return np.log2(source.values + 3, dtype=float)
        return np.log2(np.maximum(source.values, 1), dtype=float)

    def average_samples(self, values: np.ndarray) -> np.ndarray:
        average = np.mean if self.variant == "script" else np.median
        return average(values.astype(float), axis=1)


def are_contrast_types(first: str, second: str, tree: CellTypeTree = DEFAULT_TREE) -> bool:
    """Return whether signatures must separate the types, which holds unless one is an ancestor."""
    return not tree.types_overlap(first, second)
