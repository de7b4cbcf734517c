"""Wilcoxon's tests, with the Hodges-Lehmann estimate of the shift between two groups.

Rank tests suit cell-type estimates, which are skewed, often zero, and on no common scale.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import stats

EXACT_TEST_SIZE_LIMIT = 50
TAIL_PROBABILITY = 0.025


class Shift(NamedTuple):
    difference: float
    low: float
    """The lower 95% limit; NaN if there are too few values for 95% coverage."""
    high: float
    rank_biserial: float
    """From -1 (always lower) to 1 (always higher)."""
    p: float
    """Two-sided; NaN if all values are equal."""


def estimate_independent_shift(group: np.ndarray, baseline: np.ndarray) -> Shift:
    """Return the median of all pairwise `group - baseline` differences, with the rank-sum test."""
    distinct_count = len(np.unique(np.concatenate([group, baseline])))
    if distinct_count == 1:
        return Shift(0.0, math.nan, math.nan, 0.0, math.nan)
    is_exact = max(len(group), len(baseline)) < EXACT_TEST_SIZE_LIMIT and distinct_count == len(
        group
    ) + len(baseline)
    test = stats.mannwhitneyu(group, baseline, method="exact" if is_exact else "asymptotic")
    pair_count = len(group) * len(baseline)
    critical_rank = _compute_rank_sum_critical_rank(len(group), len(baseline))
    interval = _compute_median_and_interval(
        np.sort(group), np.sort(-baseline), np.zeros(len(group), int), critical_rank
    )
    return Shift(*interval, 2 * test.statistic / pair_count - 1, test.pvalue)


def estimate_paired_shift(differences: np.ndarray) -> Shift:
    """Return the median of all pairwise means of `differences`, with the signed-rank test."""
    nonzero_differences = differences[differences != 0]
    if not len(nonzero_differences):
        return Shift(0.0, math.nan, math.nan, 0.0, math.nan)
    is_exact = len(nonzero_differences) < EXACT_TEST_SIZE_LIMIT and len(
        np.unique(np.abs(nonzero_differences))
    ) == len(nonzero_differences)
    test = stats.wilcoxon(
        nonzero_differences, method="exact" if is_exact else "asymptotic", correction=True
    )
    ranks = stats.rankdata(np.abs(nonzero_differences))
    halves = np.sort(differences) / 2
    critical_rank = _compute_signed_rank_critical_rank(len(differences))
    interval = _compute_median_and_interval(halves, halves, np.arange(len(halves)), critical_rank)
    return Shift(*interval, ranks @ np.sign(nonzero_differences) / ranks.sum(), test.pvalue)


def _compute_median_and_interval(
    first: np.ndarray, second: np.ndarray, starts: np.ndarray, critical_rank: int
) -> tuple[float, float, float]:
    """Return the median of `first[i] + second[j]` for `j >= starts[i]`, and its interval.

    The limits are the sums at `critical_rank` from each end. Both arrays must be sorted. Bisection
    avoids materialising the sums, of which two groups of 5,000 have 25 million.
    """
    sum_count = int((len(second) - starts).sum())
    target_ranks = np.array(
        [
            (sum_count + 1) // 2,
            sum_count // 2 + 1,
            max(critical_rank, 1),
            sum_count + 1 - max(critical_rank, 1),
        ]
    )
    bound = 2 * (np.abs(first).max() + np.abs(second).max())
    lower, upper = np.full(4, -bound), np.full(4, bound)
    for _ in range(60):
        middle = (lower + upper) / 2
        ends = np.searchsorted(second, middle[:, None] - first, side="right")
        reaches_target = np.maximum(ends - starts, 0).sum(axis=1) >= target_ranks
        lower, upper = (
            np.where(reaches_target, lower, middle),
            np.where(reaches_target, middle, upper),
        )
    ends = np.searchsorted(second, upper[:, None] - first, side="right")
    sums = np.where(ends > starts, first + second[ends - 1], -np.inf).max(axis=1)
    low, high = sums[2:] if critical_rank else (math.nan, math.nan)
    return sums[:2].mean(), low, high


@cache
def _compute_rank_sum_critical_rank(m: int, n: int) -> int:
    """Return the number of lowest statistic values that are rejected for group sizes `m`, `n`."""
    if max(m, n) >= EXACT_TEST_SIZE_LIMIT:
        return _compute_normal_critical_rank(m * n / 2, m * n * (m + n + 1) / 12)
    # The null counts are the coefficients of the product of (1 - q^(n+i)) / (1 - q^i).
    null_counts = np.array([1] + [0] * (m * n), dtype=object)
    for i in range(1, m + 1):
        null_counts[n + i :] = null_counts[n + i :] - null_counts[: -(n + i)]
        for start in range(i):
            null_counts[start::i] = null_counts[start::i].cumsum()
    return _compute_exact_critical_rank(null_counts)


@cache
def _compute_signed_rank_critical_rank(n: int) -> int:
    if n >= EXACT_TEST_SIZE_LIMIT:
        return _compute_normal_critical_rank(n * (n + 1) / 4, n * (n + 1) * (2 * n + 1) / 24)
    null_counts = np.ones(1)
    for rank in range(1, n + 1):
        null_counts = np.pad(null_counts, (0, rank)) + np.pad(null_counts, (rank, 0))
    return _compute_exact_critical_rank(null_counts)


def _compute_exact_critical_rank(null_counts: np.ndarray) -> int:
    return int((null_counts.cumsum() / null_counts.sum() <= TAIL_PROBABILITY).sum())


def _compute_normal_critical_rank(mean: float, variance: float) -> int:
    return max(0, math.floor(mean + 0.5 + stats.norm.ppf(TAIL_PROBABILITY) * math.sqrt(variance)))
