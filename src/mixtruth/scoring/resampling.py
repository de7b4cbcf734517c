"""Bootstrap resamples, each represented as the number of times that it drew each sample."""

import hashlib
from collections.abc import Iterator

import numpy as np
import pandas as pd

MIN_SUBJECTS = 5
# Not a power of two: rows with such a stride evict one another from the CPU cache.
DRAWS_PER_BLOCK = 336


def assign_resampling_units(samples: pd.Index, subjects: pd.Series | None) -> np.ndarray:
    """Return each sample's unit index: its subject if there are `MIN_SUBJECTS`, else itself.

    A sample without a subject is a separate unit.
    """
    if subjects is not None:
        units, subject_names = pd.factorize(subjects.reindex(samples).replace("", None))
        if len(subject_names) >= MIN_SUBJECTS:
            units[units < 0] = len(subject_names) + np.arange((units < 0).sum())
            return units
    return np.arange(len(samples))


def draw_resamples(
    samples: pd.Index, units: np.ndarray, bootstraps: int, seed: int
) -> Iterator[np.ndarray]:
    """Yield blocks of samples x draws counts. Draw 0 is the original dataset.

    The draws depend only on `seed` and `samples`, whose order must be deterministic.
    """
    sample_digest = hashlib.sha256("\0".join(map(str, samples)).encode()).digest()
    generator = np.random.default_rng([seed, int.from_bytes(sample_digest)])
    unit_count = int(units.max()) + 1
    for start in range(0, bootstraps + 1, DRAWS_PER_BLOCK):
        draw_count = min(DRAWS_PER_BLOCK, bootstraps + 1 - start)
        drawn_units = generator.integers(unit_count, size=(draw_count, unit_count))
        flat_indices = (drawn_units * draw_count + np.arange(draw_count)[:, None]).ravel()
        flat_counts = np.bincount(flat_indices, minlength=unit_count * draw_count)
        counts = flat_counts.reshape(unit_count, draw_count)
        if start == 0:
            counts[:, 0] = 1
        yield counts[units].astype(np.float64)
