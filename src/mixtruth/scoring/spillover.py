"""Spillover: a method's estimate of a cell type in purified samples of other types."""

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree


def scale_estimates(
    estimates: pd.DataFrame, purified_types: pd.Series, *, tree: CellTypeTree = DEFAULT_TREE
) -> pd.DataFrame:
    """Return rows of `cell_type`, `sample`, `purified_type`, `background` and `z`.

    `z` is the estimate scaled to [0, 1] over all samples, or 0 if it is constant. A cell type
    requires an estimate in every sample, and samples of both itself and other types. A sample of
    an ancestor in `tree` (B cells, for naive B cells) has an unknown fraction of it and is omitted.
    """
    samples, labels = purified_types.index, purified_types.to_numpy()
    rows = []
    for cell_type, column in estimates.reindex(samples).items():
        is_target = np.array([tree.is_within(label, str(cell_type)) for label in labels])
        is_background = np.array(
            [not tree.types_overlap(label, str(cell_type)) for label in labels]
        )
        mask = is_target | is_background
        values = column.to_numpy(dtype=float)[mask]
        if is_target.any() and is_background.any() and np.isfinite(values).all():
            z = (values - values.min()) / (np.ptp(values) or 1)
            sample_rows = zip(samples[mask], labels[mask], is_background[mask], z, strict=True)
            rows += [(cell_type, *row) for row in sample_rows]
    return pd.DataFrame(rows, columns=["cell_type", "sample", "purified_type", "background", "z"])


def compute_spillover(scaled: pd.DataFrame) -> pd.DataFrame:
    """Return each cell type's mean `z` in other types (`spillover`) and itself (`own_signal`)."""
    is_background = scaled["background"].astype(bool)
    table = scaled.assign(
        spillover=scaled["z"].where(is_background), own_signal=scaled["z"].mask(is_background)
    )
    return table.groupby("cell_type", sort=False)[["spillover", "own_signal"]].mean().reset_index()
