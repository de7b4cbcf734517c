"""ComBat (Johnson 2007): parametric empirical Bayes removal of batch effects, no covariates."""

from collections.abc import Hashable

import numpy as np

_TOLERANCE = 1e-4
_MAX_ITERATIONS = 1000


def apply_combat(
    values: np.ndarray, batches: np.ndarray, reference: Hashable | None = None
) -> np.ndarray:
    """Adjust log-scale genes x samples, given each sample's batch.

    Batches move to their common mean and variance, or to those of the `reference` batch. A gene
    that is constant within a batch is unchanged.
    """
    masks = {batch: batches == batch for batch in np.unique(batches)}
    sizes = [mask.sum() for mask in masks.values()]
    is_variable = np.ones(len(values), dtype=bool)
    for mask, size in zip(masks.values(), sizes, strict=True):
        is_variable &= size == 1 or np.ptp(values[:, mask], axis=1) > 0
    adjusted = np.array(values, dtype=float)
    if is_variable.sum() < 2:  # The priors are estimated across genes.
        return adjusted

    batch_values = {batch: adjusted[np.ix_(is_variable, mask)] for batch, mask in masks.items()}
    target_blocks = list(batch_values.values()) if reference is None else [batch_values[reference]]
    counts = [block.shape[1] for block in target_blocks]
    mean = np.average([block.mean(axis=1) for block in target_blocks], axis=0, weights=counts)[
        :, None
    ]
    variance = np.average([block.var(axis=1) for block in target_blocks], axis=0, weights=counts)
    sd = np.sqrt(variance)[:, None]
    for batch, block in batch_values.items():
        if batch != reference:
            scores = (block - mean) / sd
            location, scale = (
                _estimate_location(scores)
                if min(sizes) == 1
                else _estimate_location_and_scale(scores)
            )
            corrected = (scores - location[:, None]) / np.sqrt(scale)[:, None]
            adjusted[np.ix_(is_variable, masks[batch])] = mean + sd * corrected
    return adjusted


def _estimate_location(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means = scores.mean(axis=1)
    prior_variance = means.var(ddof=1)
    return (prior_variance * means + means.mean()) / (prior_variance + 1), np.ones(len(means))


def _estimate_location_and_scale(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each gene's mean and variance in one batch, shrunk towards those of all genes."""
    sample_count = scores.shape[1]
    means, variances = scores.mean(axis=1), scores.var(axis=1, ddof=1)
    precision = sample_count * means.var(ddof=1)
    mean_variance, dispersion = variances.mean(), max(variances.var(ddof=1), 1e-30)
    prior_shape, prior_scale = (
        2 + mean_variance**2 / dispersion,
        mean_variance + mean_variance**3 / dispersion,
    )

    location, scale = means, variances
    for _ in range(_MAX_ITERATIONS):
        previous = np.concatenate([location, scale])
        location = (precision * means + scale * means.mean()) / (precision + scale)
        squared_errors = (sample_count - 1) * variances + sample_count * (means - location) ** 2
        scale = (prior_scale + squared_errors / 2) / (sample_count / 2 + prior_shape - 1)
        # As in the sva package, the change is relative to a value that keeps its sign.
        change = np.abs(np.concatenate([location, scale]) - previous) / np.where(
            previous == 0, 1, previous
        )
        if change.max() <= _TOLERANCE:
            break
    return location, scale
