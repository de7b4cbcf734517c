"""Limits of detection: the lowest spike level that a method distinguishes from 0."""

from collections import defaultdict

import numpy as np
import pandas as pd

DETECTION_P_VALUE = 0.01
MIN_MIXTURES = 5
"""Per spike level. With fewer mixtures, no exact test can reach `DETECTION_P_VALUE`."""
_EXACT_TEST_SIZE_LIMIT = 50


def run_spike_tests(estimates: np.ndarray, spike_levels: np.ndarray) -> pd.DataFrame:
    """Test `estimates` at each of `spike_levels` against those at level 0, which is required.

    Return rows of `spike_level` (ascending), `n_mixtures`, `median` and `p`. The test is Wilcoxon's
    two-sided rank-sum test. As in R, it is exact for small groups without ties, and otherwise
    normal with tie and continuity corrections. `p` is NaN where all values are equal.
    """
    from scipy import stats

    levels = np.unique(spike_levels)
    groups = [estimates[spike_levels == level] for level in levels]
    baseline = groups[0]
    batches = defaultdict(list)  # Tests with the same method and size share one SciPy call.
    for index, group in enumerate(groups[1:], start=1):
        distinct_count = len({*group, *baseline})
        is_small = max(len(group), len(baseline)) < _EXACT_TEST_SIZE_LIMIT
        if distinct_count > 1:
            is_exact = is_small and distinct_count == len(group) + len(baseline)
            batches["exact" if is_exact else "asymptotic", len(group)].append(index)
    p_values = np.full(len(levels), np.nan)
    for (method, _), indices in batches.items():
        spiked = np.stack([groups[index] for index in indices])
        p_values[indices] = stats.mannwhitneyu(spiked, baseline[None], axis=1, method=method).pvalue
    return pd.DataFrame(
        {
            "spike_level": levels,
            "n_mixtures": [len(group) for group in groups],
            "median": [np.median(group) for group in groups],
            "p": p_values,
        }
    )


def find_detection_limit(tests: pd.DataFrame) -> float:
    """Return the lowest level from which all `tests` are significant; 1 if the highest is not."""
    detected_count = np.logical_and.accumulate(
        tests["p"].to_numpy()[::-1] < DETECTION_P_VALUE
    ).sum()
    return float(tests["spike_level"].iloc[-detected_count]) if detected_count else 1.0
