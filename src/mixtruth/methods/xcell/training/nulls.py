"""The null distribution of each type's score, from which p-values are computed."""

import numpy as np
import pandas as pd

from mixtruth.methods.xcell.estimation import compensate_spillover, transform_scores
from mixtruth.methods.xcell.significance import fit_nulls
from mixtruth.methods.xcell.training.dilution import DilutionSimulator

MAX_TABLE_COUNT = 3
MIXTURE_COUNT = 250
MAX_TYPES_PER_MIXTURE = 8


def simulate_nulls(
    simulator: DilutionSimulator,
    calibration: pd.DataFrame,
    spillover: pd.DataFrame,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Fit beta distributions to each type's scores in mixtures without any overlapping type.

    A cohort is one study, so each table mixes one source, among those with the most types.
    """
    tables, types = [], simulator.cell_types
    largest_sources = sorted(simulator.source_profiles, key=len, reverse=True)[:MAX_TABLE_COUNT]
    for table_index, profiles in enumerate(largest_sources):
        if 2 * len(profiles) < len(largest_sources[0]):
            break
        # With few types, a large mixture would almost never lack a given one.
        type_count = int(np.clip(len(profiles) // 2, 1, MAX_TYPES_PER_MIXTURE))
        type_indices = rng.random((MIXTURE_COUNT, len(profiles))).argsort(axis=1)[:, :type_count]
        weights = np.zeros((MIXTURE_COUNT, len(profiles)))
        fractions = rng.dirichlet(np.ones(type_count), MIXTURE_COUNT)
        np.put_along_axis(weights, type_indices, fractions, axis=1)
        mixtures = np.column_stack(list(profiles.values())) @ weights.T
        raw_scores = simulator.score_mixtures(mixtures)[types]
        scores = compensate_spillover(transform_scores(raw_scores, calibration), spillover)
        overlaps = np.array(
            [[simulator.tree.types_overlap(label, name) for name in types] for label in profiles]
        )
        tables.append(fit_nulls(scores.mask(overlaps[type_indices].any(axis=1)), table_index))
    return pd.concat(tables, ignore_index=True)
