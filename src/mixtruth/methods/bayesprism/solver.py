"""BayesPrism's multinomial mixture at its fixed point, and the update of its profiles."""

import numpy as np

PSEUDO_MINIMUM = 1e-8
GENES_PER_CHUNK = 512
"""The ratios of a chunk of genes stay in the CPU cache between its two matrix products."""
PRIOR_VARIANCE = 4.0
MAX_LOG_FOLD_CHANGE = 20
MAX_NEWTON_STEPS = 200


def normalise_columns(values: np.ndarray) -> np.ndarray:
    totals = values.sum(axis=0)
    return values / np.where(totals > 0, totals, 1)


def floor_profiles(sums: np.ndarray) -> np.ndarray:
    """Scale each column to 1, and raise it by `PSEUDO_MINIMUM` if it contains a zero."""
    profiles = normalise_columns(sums)
    floored = profiles * (1 - PSEUDO_MINIMUM * len(profiles)) + PSEUDO_MINIMUM
    return np.where((profiles == 0).any(axis=0), floored, profiles)


def fit_mixture(
    profiles: np.ndarray,
    block: np.ndarray,
    iteration_count: int,
    malignant: np.ndarray | None = None,
    dtype: type = np.float32,
) -> np.ndarray:
    """Return states x samples read shares, by expectation-maximisation from uniform shares.

    `profiles` is genes x states and `block` genes x samples. `malignant`, genes x samples, adds
    a last state whose profile differs by sample.
    """
    profiles = normalise_columns(profiles)
    gene_count, state_count = profiles.shape
    offsets = np.full(block.shape[1], profiles.min(where=profiles > 0, initial=1))
    if malignant is not None:
        malignant = normalise_columns(malignant)
        offsets = np.minimum(offsets, malignant.min(axis=0, where=malignant > 0, initial=1))
        malignant = np.ascontiguousarray(malignant, dtype)
    # Subnormal numbers are over ten times slower to multiply.
    floor = np.finfo(dtype).tiny ** 0.5
    offsets = np.maximum(offsets, floor)
    # A column of ones carries each sample's offset through the same matrix products.
    augmented: np.ndarray = np.column_stack([profiles, np.ones(gene_count)]).astype(dtype)
    reads: np.ndarray = np.ascontiguousarray(normalise_columns(block), dtype)
    shares = np.ones((state_count + (malignant is not None), block.shape[1]))
    shares /= len(shares)
    buffer: np.ndarray = np.empty((GENES_PER_CHUNK, block.shape[1]), dtype)
    for _ in range(iteration_count):
        weights: np.ndarray = np.vstack([shares[:state_count], offsets, shares[-1]]).astype(dtype)
        moments = np.zeros(weights.shape)
        for start in range(0, gene_count, GENES_PER_CHUNK):
            rows = slice(start, start + GENES_PER_CHUNK)
            ratios = np.matmul(augmented[rows], weights[:-1], out=buffer[: len(reads[rows])])
            if malignant is not None:
                ratios += malignant[rows] * weights[-1]
            np.divide(reads[rows], ratios, out=ratios)
            moments[:-1] += augmented[rows].T @ ratios
            if malignant is not None:
                moments[-1] += np.einsum("gs,gs->s", malignant[rows], ratios)
        shares *= np.delete(moments, -2, axis=0)[: len(shares)] + offsets * moments[-2]
        np.maximum(shares, floor, out=shares)
    return normalise_columns(shares)


def shrink_profile(prior: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the mode of a profile given `counts`, with a normal prior on its log changes."""
    total, log_prior = counts.sum(), np.log(prior)

    def evaluate_changes(changes: np.ndarray) -> tuple[float, np.ndarray]:
        logits = log_prior + changes
        logits -= logits.max()
        log_profile = logits - np.log(np.exp(logits).sum())
        return counts @ log_profile - changes @ changes / (2 * PRIOR_VARIANCE), np.exp(log_profile)

    changes = np.zeros_like(prior)
    objective, profile = evaluate_changes(changes)
    for _ in range(MAX_NEWTON_STEPS):
        gradient = counts - total * profile - changes / PRIOR_VARIANCE
        # The Hessian is diagonal plus rank one, so Sherman-Morrison inverts it.
        diagonal = total * profile + 1 / PRIOR_VARIANCE
        direction = profile / diagonal
        correction = total * (direction @ gradient) * PRIOR_VARIANCE / direction.sum()
        step = gradient / diagonal + direction * correction
        if gradient @ step < 1e-12 * max(total, 1):
            break
        while (candidate := evaluate_changes(changes + step))[0] < objective:
            step /= 2
        changes, (objective, profile) = changes + step, candidate
    return prior if np.abs(changes).max() > MAX_LOG_FOLD_CHANGE else profile
