"""Substitutions: estimates that are scored against a measured cell type of another name."""

import pandas as pd

from mixtruth.core.estimates import Kind
from mixtruth.core.expression import Tissue
from mixtruth.core.truth import Truth


def apply_substitutions(
    values: pd.DataFrame, kind: Kind, truth: Truth, tissue: Tissue | None
) -> pd.DataFrame:
    """Return `values` (samples x cell types) with the columns to score against `truth`.

    If `tissue` is blood or None and `truth` has no macrophages, estimated macrophages can only be
    monocytes. If `values` has no `cancer`, cancer cells are in its remainder, `other`.
    """
    measured = truth.fractions
    estimated_types = set(values.columns[values.notna().any()])
    substitutions = {}
    has_macrophages = "macrophage" in measured and bool((measured["macrophage"] > 0).any())
    if "monocyte" in measured and not has_macrophages and tissue in ("blood", None):
        columns = _select_monocyte_columns(estimated_types, kind)
        if columns:
            substitutions["monocyte"] = values[columns].sum(axis=1, skipna=False)
    if "cancer" in measured and "cancer" not in estimated_types and "other" in estimated_types:
        substitutions["cancer"] = values["other"]
    return values.assign(**substitutions)


def _select_monocyte_columns(estimated_types: set[str], kind: Kind) -> list[str]:
    candidates = [["monocyte"], ["monocytic"]]
    if kind == "fraction":  # Scores of different cell types cannot be summed.
        candidates = [["monocyte", "macrophage"], *candidates, ["macrophage"]]
    return next((columns for columns in candidates if estimated_types.issuperset(columns)), [])
