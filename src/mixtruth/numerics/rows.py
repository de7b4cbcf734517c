"""Statistics of each row of an array, NaN where they are undefined."""

import numpy as np


def normalise_rows(values: np.ndarray) -> np.ndarray:
    """Scale each row to a sum of 1."""
    totals = values.sum(axis=-1, keepdims=True)
    return values / np.where(totals > 0, totals, np.nan)


def compute_remainders(values: np.ndarray) -> np.ndarray:
    """Return 1 minus each row's sum. Rounding error becomes 0, so that it adds no variance."""
    remainders = 1 - values.sum(axis=-1)
    return np.where(np.abs(remainders) < 1e-12, 0.0, remainders)


def standardise_rows(values: np.ndarray) -> np.ndarray:
    """Scale each row to mean 0 and standard deviation 1."""
    is_variable = np.ptp(values, axis=-1, keepdims=True) > 0
    sd = np.where(is_variable, values.std(axis=-1, ddof=1, keepdims=True), np.nan)
    return (values - values.mean(axis=-1, keepdims=True)) / sd


def correlate_rows(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return Pearson's correlation of each row of `first` with that row of `second`."""
    return (standardise_rows(first) * standardise_rows(second)).sum(axis=-1) / (first.shape[-1] - 1)
