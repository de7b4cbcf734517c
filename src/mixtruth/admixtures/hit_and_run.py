"""Uniform draws from the mixtures that satisfy their bounds and sum to a total.

Each move selects two parts, and redistributes their sum uniformly within their bounds.
"""

import numba
import numpy as np
import pandas as pd

from mixtruth.admixtures.bounds import TOLERANCE, require_feasible

# A sweep moves every part once. After four, the autocorrelation of draws is negligible.
SWEEPS_PER_DRAW = 4
BURN_IN_DRAWS = 50
DRAWS_PER_BATCH = 512
PARTNER_SLOTS = 1024


def sample_hit_and_run(
    bounds: pd.DataFrame, count: int, rng: np.random.Generator, *, total: float = 1.0
) -> np.ndarray:
    """Draw `count` mixtures x parts from one chain."""
    require_feasible(bounds, total)
    low, high = bounds["min"].to_numpy(float), bounds["max"].to_numpy(float)
    lower_slack, upper_slack = total - low.sum(), high.sum() - total
    if min(lower_slack, upper_slack) <= TOLERANCE:
        return np.tile(low if lower_slack < upper_slack else high, (count, 1))

    # Parts move as offsets from their minima.
    widths = high - low
    point = widths * lower_slack / widths.sum()
    # A part with a wide range mixes most slowly, so it is the partner in more moves.
    cumulative_ranges = np.minimum(widths, min(lower_slack, upper_slack)).cumsum()
    partners = np.searchsorted(
        cumulative_ranges / cumulative_ranges[-1], (np.arange(PARTNER_SLOTS) + 0.5) / PARTNER_SLOTS
    )
    draws = np.empty((BURN_IN_DRAWS + count, len(low)))
    for start in range(0, len(draws), DRAWS_PER_BATCH):
        batch = draws[start : start + DRAWS_PER_BATCH]
        _advance_chain(
            point, widths, partners, rng.random((len(batch), SWEEPS_PER_DRAW, len(low))), batch
        )
    draws += low
    return np.clip(draws, low, high, out=draws)[BURN_IN_DRAWS:]


@numba.njit(cache=True, nogil=True)
def _advance_chain(
    point: np.ndarray,
    widths: np.ndarray,
    partners: np.ndarray,
    uniforms: np.ndarray,
    draws: np.ndarray,
) -> None:
    for draw in range(len(draws)):
        for sweep in range(SWEEPS_PER_DRAW):
            for part in range(len(point)):
                # One random number: its leading bits select the partner, the rest the position.
                scaled = uniforms[draw, sweep, part] * PARTNER_SLOTS
                slot = int(scaled)
                partner = partners[slot]
                if partner == part:
                    continue
                pair_sum = point[part] + point[partner]
                lower = max(0.0, pair_sum - widths[partner])
                upper = min(widths[part], pair_sum)
                point[part] = lower + (scaled - slot) * (upper - lower)
                point[partner] = pair_sum - point[part]
        for part in range(len(point)):
            draws[draw, part] = point[part]
