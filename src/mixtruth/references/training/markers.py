"""Selecting the genes that distinguish a cell type, or a branch of the tree, from the others.

The thresholds here and in each method's training were tuned on mixtures of held-out studies
(curation/check_reference.py).
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from mixtruth.references.training.atlas import Atlas
from mixtruth.references.training.precision import get_typical_shares

# Margins are computed with a gene this many standard deviations low in its type and high elsewhere.
BOUND_SD_COUNT = 0.75
# Expression below this level is noise, so ratios to it are uninformative.
FLOOR_TPM = 2.0
# The margin that a gene loses per log2 unit of its variation between studies.
STUDY_PENALTY = 0.5
MIN_MARGIN = -1.0
MIN_MARKER_COUNT = 3
# In an unweighted fit, genes below this range have no influence and those above it dominate.
REGRESSION_TPM_RANGE = (25, 2500)
# These genes reflect library preparation or red cell content instead of the cell types.
TECHNICAL_GENES = r"(?i)MT-.+|RP[LS]\d+[AXYL]?\d?|RPLP\d|HB[ABDG](?:\d|-.+)?"


class Markers:
    """Conservative log2 bounds on each gene in each type, which every marker rule uses.

    `background` is each gene's level in the cancer cells and tissues that markers must avoid.
    """

    def __init__(self, atlas: Atlas, background: pd.Series) -> None:
        self.atlas = atlas
        self.types = list(atlas.expression.columns)
        expression, floor = atlas.expression, FLOOR_TPM * atlas.units_per_tpm
        log_level, half_width = np.log2(expression + floor), BOUND_SD_COUNT * atlas.log_sd
        is_usable = ~expression.index.str.fullmatch(TECHNICAL_GENES)
        self._genes = expression.index[is_usable]
        self._tpm = expression[is_usable].to_numpy(np.float32).T / atlas.units_per_tpm
        self._high = (log_level + half_width)[is_usable].to_numpy(np.float32).T
        penalty = STUDY_PENALTY * (atlas.study_log_sd - atlas.study_log_sd.median())
        self._low = (log_level - half_width).sub(penalty, axis=0)[is_usable].to_numpy(np.float32).T
        self._background = np.log2(background.reindex(self._genes).fillna(0).to_numpy() + floor)

    def rank_genes(
        self,
        target_types: Sequence[str],
        count: int,
        *,
        contrast_types: Sequence[str] | None = None,
        tpm_range: tuple[float, float] = (0, np.inf),
    ) -> pd.Series:
        """Return the log2 margins of the `count` best markers of `target_types`, in that order.

        The margin is over `contrast_types` (by default, all other types) and, unless the target
        is cancer, the background. `tpm_range` is ignored if too few genes are within it.
        """
        is_target = np.isin(self.types, target_types)
        is_contrast = ~is_target if contrast_types is None else np.isin(self.types, contrast_types)
        contrast_level = self._high[is_contrast].max(axis=0)
        if "cancer" not in target_types:
            contrast_level = np.maximum(contrast_level, self._background)
        margin = self._low[is_target].min(axis=0) - contrast_level
        if contrast_types is None:
            # The worst case alone would favour a gene that all types express equally.
            target_mean = self._mix_log_levels(self._low, is_target)
            margin = (margin + (target_mean - self._mix_log_levels(self._high, is_contrast))) / 2
        if "cancer" not in target_types:
            is_below_background = self._background > self._high[is_target].max(axis=0)
            margin = np.where(is_below_background, np.minimum(margin, MIN_MARGIN), margin)
        tpm, (min_tpm, max_tpm) = self._tpm[is_target].mean(axis=0), tpm_range
        candidates = np.flatnonzero((margin > MIN_MARGIN) & (tpm >= min_tpm) & (tpm <= max_tpm))
        if len(candidates) < MIN_MARKER_COUNT:
            candidates = np.argpartition(-margin, MIN_MARKER_COUNT)[:MIN_MARKER_COUNT]
        indices = candidates[np.argsort(-margin[candidates], kind="stable")[:count]]
        return pd.Series(margin[indices], self._genes[indices])

    def get_worst_case_levels(self, target_types: Sequence[str], genes: pd.Index) -> pd.DataFrame:
        """Return linear genes x types: the low bound in `target_types`, and the high elsewhere."""
        bounds = np.where(np.isin(self.types, target_types)[:, None], self._low, self._high)
        return pd.DataFrame(np.exp2(bounds[:, self._genes.get_indexer(genes)].T), genes, self.types)

    def list_branches(self) -> dict[str, list[str]]:
        """Map each type to itself, and each inner node of the tree to the types within it.

        Genes such as CD3E and CD8A mark no single subset, but are the best markers of a branch.
        A type that is listed with its subsets maps to the entire branch.
        """
        tree, branches = self.atlas.tree, {name: [name] for name in self.types}
        for node in reversed(tree):
            members = [name for name in self.types if tree.is_within(name, node)]
            if 1 < len(members) < len(self.types) and members not in branches.values():
                branches[node] = members
        return branches

    def find_closest_pairs(self, neighbour_count: int) -> list[tuple[str, str]]:
        """Pair each type with the `neighbour_count` types that it correlates with most."""
        log_levels = np.log2(self._tpm + FLOOR_TPM)
        correlation = np.corrcoef(log_levels - log_levels.mean(axis=0))
        np.fill_diagonal(correlation, -np.inf)
        nearest = np.argsort(-correlation, axis=1)[:, : min(neighbour_count, len(self.types) - 1)]
        return [(self.types[i], self.types[j]) for i, row in enumerate(nearest) for j in row]

    def _mix_log_levels(self, log_levels: np.ndarray, is_included: np.ndarray) -> np.ndarray:
        shares = get_typical_shares(self.types, self.atlas.tree)[is_included].astype(np.float32)
        return np.log2(shares / shares.sum() @ np.exp2(log_levels[is_included]))


def merge_rankings(rankings: Iterable[pd.Series]) -> pd.Index:
    """Return the sorted union of the genes in results of `Markers.rank_genes`."""
    return pd.Index(sorted({gene for ranking in rankings for gene in ranking.index}), name="gene")
