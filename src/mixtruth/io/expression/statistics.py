"""Per-sample statistics that distinguish platforms, units and scales.

`values` are linear with the sample's floor subtracted, `linear_values` include the floor, and
`stored_values` are on the scale of the input.
"""

import numpy as np

MIN_READ_FRACTION = 2e-9
"""The smallest fraction of a sample that one read can be. Finer steps come from mixing or
averaging rounded values."""


def compute_step_ratio(values: np.ndarray) -> float:
    """Return the ratio of the two lowest values that many genes share; NaN if there are none.

    Many genes have exactly one or two reads, so any unit proportional to counts returns 2, and a
    variance-stabilised scale returns less. Division by gene length removes the steps.
    """
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 50 or levels[0] > 0:
        return np.nan
    frequent = np.flatnonzero(counts[1:] >= max(5, len(values) / 1000, counts[1:].max() / 8)) + 1
    if len(frequent) < 2:
        return np.nan
    first, second = frequent[:2]
    if levels[first] < MIN_READ_FRACTION * values.sum():
        return np.nan
    ratio = float(levels[second] / levels[first])
    # Rounding also creates ties, but it populates every level evenly.
    rounding_step = np.median(np.diff(levels[:50]))
    is_separated = min(levels[first], levels[second] - levels[first]) > 2.5 * rounding_step
    is_uneven = (
        (first, second) == (1, 2) and 1.4 < ratio < 1.75 and counts[second] > len(values) / 200
    )
    is_peak = counts[first] > counts[first + 1 : second].sum() / 2
    return ratio if is_peak and (is_separated or is_uneven) else np.nan


def compute_grid_step(values: np.ndarray) -> float:
    """Return the step of the grid that rounding or read counts create; NaN if there is none.

    It is detectable even if weakly expressed genes were filtered out.
    """
    levels, counts = np.unique(values[values > 0], return_counts=True)
    tied = np.flatnonzero(counts >= 4)[:12]
    if len(levels) < 50 or len(tied) < 12:
        return np.nan
    differences = np.diff(levels[tied])
    step = np.quantile(differences, 0.25)
    multiples = np.round(differences / step)
    is_multiple = np.abs(differences / step - multiples) < 0.3
    is_grid = is_multiple.mean() > 0.8 and np.median(multiples) == 1
    is_mostly_tied = 2 * counts[tied].sum() > counts[tied[0] : tied[-1] + 1].sum()
    return float(differences.sum() / multiples.sum()) if is_grid and is_mostly_tied else np.nan


def find_lowest_level(values: np.ndarray) -> float:
    """Return the lowest positive value if it is as frequent as a single read is; else NaN."""
    minimum = values.min(initial=np.inf, where=values > 0)
    return float(minimum) if (values == minimum).mean() > 0.005 else np.nan


def has_smooth_tail(values: np.ndarray) -> bool:
    """Return whether there are many zeros and the lowest positive values are rarely tied."""
    positive = np.sort(values[values > 0])
    tail = positive[: len(positive) // 50]
    return len(positive) < 0.97 * len(values) and len(np.unique(tail)) > 0.3 * len(tail)


def compute_length_trend(values: np.ndarray, lengths: np.ndarray) -> float:
    """Return the log2 ratio between the upper quartiles of long and short genes.

    It is mostly below 0 for TPM and UMIs, and 2 higher for reads from full-length transcripts.
    Only genes above one per million count, so common expression filters do not change it.
    """
    is_included = (values > values.sum() / 1e6) & np.isfinite(lengths)
    if is_included.sum() < 100:
        return 0.0
    values, lengths = values[is_included], lengths[is_included]
    max_short_length, min_long_length = np.quantile(lengths, [0.25, 0.75])
    long_quartile = np.quantile(values[lengths >= min_long_length], 0.75)
    short_quartile = np.quantile(values[lengths <= max_short_length], 0.75)
    return float(np.log2(long_quartile / short_quartile))


def compute_floor_width(linear_values: np.ndarray) -> float:
    """Return the ratio that the lowest decile spans, which is small for an array's background."""
    percentile_1, percentile_10, percentile_90 = np.quantile(linear_values, [0.01, 0.1, 0.9])
    return float(percentile_10 / percentile_1) if percentile_1 > percentile_90 / 3000 else np.inf


def is_saturated(linear_values: np.ndarray) -> bool:
    """Return whether the highest values cluster below a limit, as a scanner's do."""
    return bool(linear_values.max() < 8 * np.quantile(linear_values, 0.99))


def is_log_scaled(stored_values: np.ndarray) -> bool:
    """Return whether the values are small and lack a transcriptome's heavy upper tail."""
    maximum = stored_values.max()
    positive = stored_values[stored_values > 0]
    return bool(1 < maximum < 30 and maximum < 6 * np.quantile(positive, 0.9))


def is_ranked(stored_values: np.ndarray) -> bool:
    """Return whether the upper values are uniformly distributed, as ranks and percentiles are."""
    probabilities, maximum = np.linspace(0.7, 0.95, 6), stored_values.max()
    deviations = np.abs(np.quantile(stored_values, probabilities) - probabilities * maximum)
    return bool((deviations < maximum / 500).all())


def is_centred(stored_values: np.ndarray) -> bool:
    """Return whether a genes x samples array contains z-scores or deviations from a mean."""
    has_zero_means = (np.abs(stored_values.mean(axis=0)) < 0.01).all()
    if has_zero_means and (np.abs(stored_values.std(axis=0) - 1) < 0.05).all():
        return True
    has_floor = (stored_values == stored_values.min(axis=0)).mean() > 0.02
    return bool(
        (stored_values < 0).mean() > 0.3
        and abs(stored_values.mean()) < 0.2 * stored_values.std()
        and not has_floor
    )
