"""Safeguards for testing fractions: detection, identical columns, and the shared total."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import COARSE, CellTypeTree

MIN_DETECTABLE_FRACTION = 0.001
"""No method resolves less than this, whatever its own limit of detection."""
MIN_DETECTED_SAMPLES = 3
MIN_DETECTED_SHARE = 0.05
MIN_RATIO_PARTS = 3


def select_disjoint_types(types: Sequence[str], tree: CellTypeTree) -> list[str]:
    """Return disjoint `types`: the coarse ones, then the broadest that overlap none of those."""
    excluded = {name for other in types if other in COARSE for name in tree.get_ancestors(other)}
    selected: list[str] = []
    for name in sorted(types, key=lambda name: (name not in COARSE, len(tree.get_ancestors(name)))):
        if name not in excluded and not any(tree.types_overlap(name, other) for other in selected):
            selected.append(name)
    return [name for name in types if name in selected]


def find_undetected_types(fractions: pd.DataFrame) -> list[str]:
    """Return the columns of `fractions` that reach `MIN_DETECTABLE_FRACTION` in too few samples.

    A method's own detection limits include offsets between laboratories, so values below them can
    still rank samples correctly. They mark a result, and do not exclude it.
    """
    is_detected, sample_count = fractions >= MIN_DETECTABLE_FRACTION, len(fractions)
    required_count = max(MIN_DETECTED_SAMPLES, math.ceil(MIN_DETECTED_SHARE * sample_count))
    return list(is_detected.columns[is_detected.sum() < min(required_count, sample_count / 2)])


def find_identical_columns(values: pd.DataFrame) -> dict[str, str]:
    """Map each column that equals a later one to the last such column, the most specific type."""
    keys = {name: column.to_numpy(float).tobytes() for name, column in values.items()}
    last_names = {key: name for name, key in keys.items()}
    return {name: last_names[key] for name, key in keys.items() if last_names[key] != name}


def compute_log_ratios(fractions: pd.DataFrame, tree: CellTypeTree) -> pd.DataFrame:
    """Return each fraction's log ratio to the median level of its sample's disjoint types.

    When one type expands, all other fractions fall by one factor, which this ratio removes. The
    result has no column if there are too few disjoint types for a median.
    """
    totals = {ancestor for name in fractions for ancestor in tree.get_ancestors(name)}
    is_common = fractions.median() >= MIN_DETECTABLE_FRACTION
    parts = [name for name in fractions if name not in totals and is_common[name]]
    if len(parts) < MIN_RATIO_PARTS:
        return fractions[[]]
    logs = np.log(fractions.clip(lower=0) + MIN_DETECTABLE_FRACTION)
    return logs.sub((logs[parts] - logs[parts].mean()).median(axis=1), axis=0)
