"""Spike-ins: one type at a known level in a background of the others, for limits of detection."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixtruth.admixtures.bounds import make_equal_bounds
from mixtruth.admixtures.broken_stick import sample_broken_sticks
from mixtruth.admixtures.designs import BATCHES, Design, sample_within_bounds

# The Challenge's 49 levels (White et al. 2024), here in hundredths of a percent.
SPIKE_LEVELS = tuple(
    level / 10_000
    for start, stop, step in ((0, 10, 1), (10, 100, 10), (100, 2000, 100), (2000, 4001, 200))
    for level in range(start, stop, step)
)
MIXTURES_PER_BATCH = 5


def design_spike_ins(
    types: Sequence[str],
    rng: np.random.Generator,
    *,
    bounds: pd.DataFrame | None = None,
    spiked_types: Sequence[str] | None = None,
    levels: Sequence[float] = SPIKE_LEVELS,
    replicate_count: int = MIXTURES_PER_BATCH,
) -> Design:
    """Design `replicate_count` mixtures for each spiked type, level and batch.

    The background is a broken stick or, with `bounds`, the extremes of a biological chain.
    """
    types, spiked_types = list(types), list(spiked_types or types)
    shape = (len(spiked_types), len(levels), len(BATCHES), replicate_count)
    rows = np.empty((*shape, len(types)))
    if bounds is None:
        unbounded = make_equal_bounds(types[1:])
        for level_index, level in enumerate(levels):
            sticks = sample_broken_sticks(
                unbounded, len(BATCHES) * replicate_count, rng, total=1 - level
            )
            rows[:, level_index, ..., 0] = level
            rows[:, level_index, ..., 1:] = sticks.reshape(len(BATCHES), replicate_count, -1)
        # All types share the same backgrounds: each swaps its column with the first.
        for block, name in zip(rows, spiked_types, strict=True):
            column = types.index(name)
            block[..., [0, column]] = block[..., [column, 0]]
    else:
        for block, name in zip(rows, spiked_types, strict=True):
            background_bounds = bounds.loc[types].drop(index=name)
            for level_index, batch in np.ndindex(len(levels), len(BATCHES)):
                background = sample_within_bounds(
                    background_bounds,
                    replicate_count,
                    rng,
                    total=1 - levels[level_index],
                    extremal=True,
                )
                block[level_index, batch] = np.insert(
                    background, types.index(name), levels[level_index], axis=1
                )

    type_indices, level_indices, batch_indices, _ = np.indices(shape).reshape(len(shape), -1)
    return Design.from_rows(
        rows.reshape(-1, len(types)),
        types,
        spiked_type=np.array(spiked_types)[type_indices],
        spike_level=np.array(levels, dtype=float)[level_indices],
        batch=np.array(BATCHES)[batch_indices],
        distribution="unconstrained" if bounds is None else "biological",
    )
