"""The variance of each gene in a mixture, and gene selection that minimises its effect."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import CellTypeTree
from mixtruth.references.training.atlas import Atlas

# A myeloid, stromal or cancer type contributes several times the mRNA of a lymphocyte subset.
NON_LYMPHOCYTE_WEIGHT = 6
# Rare high values, such as those of an activated sample, cause the largest errors in a linear fit.
OUTLIER_WEIGHT = 3
MEASUREMENT_CV = 0.3
NOISE_FLOOR_TPM = 10
# The variance of a gene's measurement over that of a type's abundance, both on the log scale.
NOISE_TO_SIGNAL_RATIO = 1.0
MIN_GENES_PER_TYPE = 3


def get_typical_shares(types: Iterable[str], tree: CellTypeTree) -> np.ndarray:
    """Return the mRNA fraction of each of `types` in a typical mixture of them."""
    is_lymphocyte = np.array([tree.is_within(name, "lymphocyte") for name in types])
    weights = np.where(is_lymphocyte, 1, NON_LYMPHOCYTE_WEIGHT)
    return weights / weights.sum()


def compute_mixture_variance(atlas: Atlas, genes: pd.Index) -> pd.Series:
    """Return the expected squared error of each gene in a typical mixture of known fractions."""
    expression = atlas.expression.loc[genes]
    shares = get_typical_shares(expression.columns, atlas.tree)
    type_variance = (expression * atlas.log_sd.loc[genes] * np.log(2)) ** 2
    type_variance += OUTLIER_WEIGHT * atlas.variance.loc[genes]
    relative_variance = (atlas.study_log_sd[genes] * np.log(2)) ** 2 + MEASUREMENT_CV**2
    floor = (NOISE_FLOOR_TPM * atlas.units_per_tpm) ** 2
    return type_variance @ shares**2 + relative_variance * (expression @ shares) ** 2 + floor


def prune_genes(atlas: Atlas, genes: pd.Index, groups: Iterable[Sequence[str]]) -> pd.Index:
    """Greedily drop genes while that lowers the standard errors of the total fractions of `groups`.

    An unweighted fit is dominated by its most expressed genes, regardless of their noise. This is
    the closed form of testing each gene on simulated mixtures.
    """
    design = atlas.expression.loc[genes].to_numpy()
    noise = compute_mixture_variance(atlas, genes).to_numpy()
    targets = np.array([atlas.expression.columns.isin(types) for types in groups], dtype=float).T
    rows = np.arange(len(genes))
    while len(rows) > MIN_GENES_PER_TYPE * design.shape[1]:
        error_changes = _compute_removal_effects(design[rows], noise[rows], targets)
        if error_changes.min() >= 0:
            break
        rows = np.delete(rows, error_changes.argmin())
    return genes[rows]


def select_genes_to_average(
    levels: pd.DataFrame, target_types: Sequence[str], max_count: int, tree: CellTypeTree
) -> list[str]:
    """Select the rows of `levels` whose mean log correlates best with `target_types`' abundance.

    Off-target expression in different types averages out, so the genes are selected jointly.
    """
    shares = get_typical_shares(levels.columns, tree)
    responses = levels.to_numpy() * shares
    responses /= responses.sum(axis=1, keepdims=True)
    target = shares * levels.columns.isin(target_types)
    rows: list[int] = []
    best_scores = []
    for count in range(1, min(max_count, len(levels)) + 1):
        totals = responses + responses[rows].sum(axis=0)
        scores = totals @ target / np.sqrt((totals**2).sum(axis=1) + count * NOISE_TO_SIGNAL_RATIO)
        scores[rows] = -np.inf
        rows.append(int(scores.argmax()))
        best_scores.append(scores.max())
    return list(levels.index[rows[: max(MIN_GENES_PER_TYPE, int(np.argmax(best_scores)) + 1)]])


def _compute_removal_effects(
    design: np.ndarray, noise: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Return the change in summed standard errors from dropping each row, by Sherman-Morrison."""
    inverse = np.linalg.pinv(design.T @ design, hermitian=True)
    influence = design @ inverse
    leverage = np.minimum((influence * design).sum(axis=1), 1 - 1e-9)
    target_influence = influence @ targets
    variance = noise @ target_influence**2
    shift = target_influence / (1 - leverage)[:, None]
    propagated_noise = influence @ ((design.T * noise) @ design)
    excess_variance = (propagated_noise * influence).sum(axis=1) - noise
    covariance = propagated_noise @ inverse @ targets
    new_variance = variance + 2 * shift * covariance + shift**2 * excess_variance[:, None]
    return np.sqrt(np.maximum(new_variance, 0)).sum(axis=1) - np.sqrt(variance).sum()
