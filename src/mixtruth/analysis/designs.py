"""Estimates as columns of a design matrix, for differential expression with DESeq2 or limma."""

import numpy as np
import pandas as pd

from mixtruth.analysis.composition import (
    MIN_DETECTABLE_FRACTION,
    find_undetected_types,
    select_disjoint_types,
)
from mixtruth.analysis.regression import add_intercept, select_independent_columns
from mixtruth.core.errors import InputError
from mixtruth.core.estimates import Estimate
from mixtruth.core.notes import Note

MAX_TOTAL_WITHOUT_BASELINE = 0.9
"""Above this mean total, the columns are nearly collinear with an intercept."""


def build_design_columns(
    estimate: Estimate, *, as_log_ratios: bool
) -> tuple[pd.DataFrame, list[Note]]:
    """Return disjoint types that have full rank together with an intercept, and notes."""
    if as_log_ratios and estimate.kind == "score":
        raise InputError(
            f"Log ratios require fractions, but {estimate.method} gives scores. Use the layout "
            "'design', or another method.",
            code="fractions_required",
        )
    values = estimate.values.dropna(axis="columns", how="all")
    values = values[select_disjoint_types(list(values), estimate.tree)]
    notes, omitted = [], {}
    if estimate.kind == "fraction":
        undetected = find_undetected_types(values)
        omitted = dict.fromkeys(undetected, "below detection")
        values = values.drop(columns=undetected)
        is_closed = values.sum(axis=1, min_count=1).mean() > MAX_TOTAL_WITHOUT_BASELINE
        if not values.empty and (as_log_ratios or is_closed):
            baseline = values.median().idxmax()
            if as_log_ratios:
                logs = np.log2(values.clip(lower=0) + MIN_DETECTABLE_FRACTION)
                values = logs.sub(logs[baseline], axis=0)
            values = values.drop(columns=baseline)
            message = f"The baseline is {baseline}, the most abundant type, which has no column."
            notes.append(Note("baseline", "info", message))

    # With fewer samples than types, the types that vary most are retained.
    ordered = values[values.std().sort_values(ascending=False, kind="stable").index].dropna()
    indices = select_independent_columns(add_intercept(ordered.to_numpy(float)))
    independent = ordered.columns[[index - 1 for index in indices[1:]]]
    omitted |= dict.fromkeys(values.columns.drop(independent), "constant or collinear")
    if independent.empty:
        raise InputError(
            f"No cell type of {estimate.method} varies across the {len(values)} samples, so a "
            "design has no column. Add samples, or choose another level or method.",
            code="empty_design",
        )
    if omitted:
        listing = ", ".join(f"{name} ({reason})" for name, reason in omitted.items())
        notes.append(Note("design_columns_omitted", "info", f"Omitted from the design: {listing}."))
    if 2 * len(independent) >= len(values):
        message = (
            f"{len(independent)} columns leave few degrees of freedom in {len(values)} samples. "
            "Use only the main types in the design formula."
        )
        notes.append(Note("few_degrees_of_freedom", "warning", message))
    columns = values[values.columns.intersection(independent, sort=False)]
    return columns.add_suffix("_log_ratio" if as_log_ratios else ""), notes
