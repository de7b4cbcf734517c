"""Summaries of bootstrap draws. A draw is NaN if its truth is constant."""

import numpy as np

MIN_RANKED_SAMPLES = 8
DECISIVE_BAYES_FACTOR = 3.0
_ROUNDING_TOLERANCE = 1e-12


def compute_nanmean(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Return `np.nanmean(values, axis)` without its warning for all-NaN slices."""
    is_valid = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.add.reduce(values, axis=axis, where=is_valid) / is_valid.sum(axis=axis)


def compute_interval(draws: np.ndarray) -> np.ndarray:
    """Return the 2.5%, 50% and 97.5% quantiles of each row of `draws`, as three rows.

    `np.nanquantile` returns the same values, but loops over the rows in Python.
    """
    if not draws.shape[1]:
        return np.full((3, len(draws)), np.nan)
    sorted_draws = np.sort(draws)
    last_indices = np.maximum((~np.isnan(sorted_draws)).sum(axis=1) - 1, 0)
    positions = np.outer([0.025, 0.5, 0.975], last_indices)
    rows = np.arange(len(draws))
    lower = sorted_draws[rows, np.floor(positions).astype(int)]
    upper = sorted_draws[rows, np.ceil(positions).astype(int)]
    return lower + (upper - lower) * (positions % 1)


def compute_bayes_factor(first: np.ndarray, second: np.ndarray) -> float:
    """Return the ratio of paired draws with `first > second` to those with `first < second`.

    It is infinite if `first` is never lower, and 1 if the two differ only by rounding error.
    """
    greater_count = int((first > second + _ROUNDING_TOLERANCE).sum())
    less_count = int((second > first + _ROUNDING_TOLERANCE).sum())
    if less_count:
        return greater_count / less_count
    return np.inf if greater_count else 1.0
