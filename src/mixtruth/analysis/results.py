"""The input and output types of the tests against sample variables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any, Literal

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.estimates import Estimate
from mixtruth.core.expression import Tissue
from mixtruth.core.notes import Note

SIGNIFICANCE_LEVEL = 0.05
POOLED = "pooled"
"""The `dataset` of rows that combine several datasets."""

AnalysisKind = Literal["comparison", "association", "survival"]


@dataclass(frozen=True, eq=False)
class DatasetTests:
    """Unadjusted tests of one dataset."""

    table: pd.DataFrame
    """One row per cell type and contrast, with `effect`, `low`, `high` and `p`."""
    values: pd.DataFrame
    """The tested values: one row per subject, one column per cell type."""
    notes: tuple[Note, ...] = ()
    curves: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class Analysis:
    """Tests of each cell type against groups, a variable or survival.

    Attributes
    ----------
    kind
        `comparison`, `association` or `survival`.
    table
        One row per dataset, cell type and contrast. With several datasets, further rows have
        the dataset `pooled`.
    values
        The tested values, one row per subject and one column per cell type. The index has the
        group (comparison) or the variable (association), and `dataset` if there are several.
    curves
        For survival, the Kaplan-Meier curves of the subjects above and not above each median.
    summary
        One sentence on what is significant, or that nothing is.
    notes
        What was excluded, averaged and adjusted for.
    parameters
        The datasets, columns and options of the analysis.
    method, measure, tree
        The entrant whose estimates were tested, what they measure, and their cell-type tree.
    estimates
        The tested estimate of each dataset.
    tissue
        The declared or inferred tissue, if the datasets share one.
    title
        The heading of its section in a report.
    study_id
        The id of the stored analysis in the warehouse and in MLflow.
    """

    kind: AnalysisKind
    table: pd.DataFrame
    values: pd.DataFrame
    curves: pd.DataFrame | None = None
    summary: str = ""
    notes: tuple[Note, ...] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    method: str = ""
    measure: str = ""
    tree: CellTypeTree = DEFAULT_TREE
    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    tissue: Tissue | None = None
    study_id: int | None = None

    @property
    def title(self) -> str:
        return format_analysis_title(self.kind, self.parameters)

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.table!r}"

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        table = self.table.to_html(index=False, max_rows=60, float_format="{:.3g}".format)
        return f"<p>{escape(self.summary)}</p>{table}<ul>{notes}</ul>"


def format_analysis_title(kind: AnalysisKind, parameters: Mapping[str, Any]) -> str:
    if kind == "association":
        return f"Association with {parameters['variable']}"
    if kind == "survival":
        return f"Survival: {parameters['time']}"
    subject = f"Change over {parameters['time']}" if parameters["time"] else "Comparison"
    return f"{subject} by {parameters['by']}"


def get_effect_signs(table: pd.DataFrame) -> pd.Series:
    """Return the direction of each row's `effect`, or of its `rank_biserial` if the effect is 0."""
    # A rank test of mostly tied values can be significant with a median difference of 0.
    return np.sign(table["effect"].mask(table["effect"] == 0, table.get("rank_biserial", 0)))


def select_final_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the pooled rows of `table` if it has any, else all rows."""
    is_pooled = table["n_datasets"].notna() if "n_datasets" in table else None
    return table[is_pooled] if is_pooled is not None and is_pooled.any() else table
