"""Broken sticks: a total cut at distinct, uniformly drawn points of a grid."""

import math

import numpy as np
import pandas as pd

from mixtruth.admixtures.bounds import TOLERANCE, require_feasible
from mixtruth.core.errors import InputError, format_examples


def sample_broken_sticks(
    bounds: pd.DataFrame,
    count: int,
    rng: np.random.Generator,
    *,
    total: float = 1.0,
    step: float = 0.001,
    min_first_cut: float = 0.0,
) -> np.ndarray:
    """Draw `count` sticks x parts, uniformly among the sticks that satisfy `bounds`.

    Cuts are distinct, so a part is at least one step long; only the first, which ends at
    `min_first_cut` or later, can be shorter. A part whose maximum is 0 is excluded.
    The last part gets the remainder if `total` is not a multiple of `step`.

    The distribution is that of rejection sampling, but it is computed by dynamic programming,
    so that tight bounds cost no more than loose ones.
    """
    require_feasible(bounds, total)
    sticks = np.zeros((count, len(bounds)))
    is_present = (bounds["max"] > 0).to_numpy()
    if not is_present.any():
        return sticks
    step_count = math.floor(total / step + TOLERANCE)
    remainder = np.zeros(is_present.sum())
    if total - step_count * step > TOLERANCE:
        remainder[-1] = total - step_count * step
    low, high = _convert_to_steps(
        bounds[is_present].sub(remainder, axis=0), step_count, step, min_first_cut
    )
    # Dividing gives 0.07 where multiplying by the step gives 0.07000000000000001.
    sticks[:, is_present] = (
        _draw_compositions(low, high, step_count, count, rng) / (1 / step) + remainder
    )
    return sticks


def _convert_to_steps(
    bounds: pd.DataFrame, step_count: int, step: float, min_first_cut: float
) -> tuple[np.ndarray, np.ndarray]:
    min_lengths = np.r_[min_first_cut, np.full(len(bounds) - 1, step)]
    low = np.ceil(np.maximum(bounds["min"].to_numpy(), min_lengths) / step - TOLERANCE).astype(int)
    high = np.floor(bounds["max"].to_numpy() / step + TOLERANCE).astype(int)
    if (low > high).any() or not low.sum() <= step_count <= high.sum():
        infeasible_types = bounds.index[low > high] if (low > high).any() else bounds.index
        raise InputError(
            f"No mixture in steps of {step:g}, with at least one step per type, satisfies the "
            f"bounds of {format_examples(infeasible_types, 6)}. Widen the bounds or mix fewer "
            "types.",
            code="infeasible_grid_bounds",
        )
    return low, high


def _draw_compositions(
    low: np.ndarray, high: np.ndarray, total: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw uniformly among the integer rows between `low` and `high` that sum to `total`."""
    slack = total - low.sum()
    widths = np.minimum(high - low, slack)
    # suffix_counts[part][k] is proportional to the number of ways the later parts can sum to k.
    suffix_counts = [np.eye(1, slack + 1)[0]]
    for width in widths[:0:-1]:
        counts = np.convolve(suffix_counts[0], np.ones(width + 1))[: slack + 1]
        suffix_counts.insert(0, counts / counts.max())

    rows = np.empty((count, len(low)), dtype=int)
    remaining = np.full(count, slack)
    for part, width in enumerate(widths):
        states, state_indices = np.unique(remaining, return_inverse=True)
        next_states = states[:, None] - np.arange(width + 1)
        cumulative = np.where(next_states >= 0, suffix_counts[part][next_states], 0).cumsum(axis=1)
        # Complex numbers sort by real part first, so one search serves every state's row.
        keys = np.arange(len(states))[:, None] + 1j * cumulative
        targets = state_indices + 1j * rng.random(count) * cumulative[state_indices, -1]
        rows[:, part] = np.searchsorted(keys.ravel(), targets, side="right") - state_indices * (
            width + 1
        )
        remaining -= rows[:, part]
    return rows + low
