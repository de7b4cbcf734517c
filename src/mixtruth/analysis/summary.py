"""One sentence on the findings of an analysis."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mixtruth.analysis.results import (
    SIGNIFICANCE_LEVEL,
    AnalysisKind,
    get_effect_signs,
    select_final_rows,
)
from mixtruth.core.cell_types import CellTypeTree
from mixtruth.io.tables.numbers import is_number

MAX_LISTED_TYPES = 5


def summarise_findings(
    kind: AnalysisKind, table: pd.DataFrame, parameters: Mapping[str, Any], tree: CellTypeTree
) -> str:
    """Name the significant cell types of `table` by contrast and direction, strongest first."""
    rows = select_final_rows(table)
    is_finding = (rows["p_adjusted"] < SIGNIFICANCE_LEVEL) & rows["same_as"].isna()
    findings = rows[is_finding].sort_values("p", kind="stable")
    threshold = f"(adjusted p < {SIGNIFICANCE_LEVEL})"
    if findings.empty:
        subject = {
            "comparison": f"differs by {parameters.get('by')}",
            "association": f"is associated with {parameters.get('variable')}",
            "survival": f"is associated with {parameters.get('time')}",
        }
        return f"No cell type {subject[kind]} {threshold}."
    findings = findings.assign(sign=get_effect_signs(findings))
    contrasts = findings.apply(_describe_direction, axis=1, args=(kind, parameters))
    clauses = []
    for contrast, cell_types in findings["cell_type"].groupby(contrasts, sort=False):
        labels = ", ".join(map(tree.get_label, cell_types.head(MAX_LISTED_TYPES)))
        omitted_count = len(cell_types) - MAX_LISTED_TYPES
        clauses.append(f"{contrast}: {labels}" + f" and {omitted_count} more" * (omitted_count > 0))
    sentence = "; ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]} {threshold}."


def _describe_direction(row: pd.Series, kind: AnalysisKind, parameters: Mapping[str, Any]) -> str:
    is_positive = row["sign"] > 0
    if kind == "survival":
        return f"associated with a {'higher' if is_positive else 'lower'} hazard"
    direction = "higher" if is_positive else "lower"
    if kind == "association":
        return f"{direction} with higher {parameters['variable']}"
    change = f" change ({row['time']})" if "time" in row else ""
    group, baseline = (
        f"{parameters['by']} {name}" if is_number(name) else name
        for name in row[["group", "baseline"]]
    )
    return f"{direction}{change} in {group} than in {baseline}"
