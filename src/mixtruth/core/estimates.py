"""The result type of every method."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from mixtruth.core.cell_type_expression import CellTypeExpression
from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.errors import NotApplicableError, format_examples
from mixtruth.core.notes import Note

Kind = Literal["fraction", "score"]
Measure = Literal["cell fraction", "mRNA fraction", "relative fraction", "score"]
Level = Literal["coarse", "fine", "all", "native"]


@dataclass(frozen=True, eq=False)
class Estimate:
    """The result of one method on one cohort.

    Attributes
    ----------
    values
        Samples x cell types. A type that the method does not estimate is absent or NaN, never 0.
    measure
        `cell fraction`, `mRNA fraction`, `relative fraction` or `score`.
    kind
        `fraction` or `score`.
    method, reference
        The names of the algorithm and of its reference.
    details
        One row per sample: `TYPE_low`, `TYPE_high`, `TYPE_p`, `TYPE_limit`, measures of fit, and
        the texts `flag` and `below_detection`.
    below_detection
        Samples x cell types: whether a value is under its detection limit, and so may be noise.
        All false for a method that has no limits.
    flags
        The reason why each flagged sample is unreliable, indexed by sample.
    coverage
        One row per output of the reference: its gene count (`wanted`), and how many of those
        genes are in the input (`found`).
    options
        The effective value of each of the method's options.
    notes
        What was done to the input, and caveats on the result. Each has a `code` and a `severity`.
    tree
        The cell-type tree of the reference, whose nodes are the columns of `values`.
    cell_type_expression
        Genes x samples for each cell type, computed on access. Only from `deconvolve` with
        `bayesprism`.
    run_id
        Its id in the warehouse; None unless it was saved or loaded.
    """

    values: pd.DataFrame
    measure: Measure
    method: str
    reference: str
    details: pd.DataFrame
    coverage: pd.DataFrame
    options: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    tree: CellTypeTree = DEFAULT_TREE
    run_id: int | None = None
    expression_fit: CellTypeExpression | None = None

    @property
    def cell_type_expression(self) -> CellTypeExpression:
        if self.expression_fit is None:
            raise NotApplicableError(
                f"This result of {self.method} has no expression per cell type. Only a new "
                "deconvolution with bayesprism has it; it is not stored in a workspace.",
                code="no_cell_type_expression",
            )
        return self.expression_fit

    @property
    def kind(self) -> Kind:
        return "score" if self.measure == "score" else "fraction"

    @property
    def flags(self) -> pd.Series:
        flags = self.details.get("flag", pd.Series(dtype=object)).dropna()
        return flags[flags != ""]

    @property
    def below_detection(self) -> pd.DataFrame:
        return compare_with_limits(self.values, self.details)

    @property
    def title(self) -> str:
        return f"{self.method} with the {self.reference} reference: {self.measure}s"

    def _format_flags(self) -> list[str]:
        return [
            f"Do not trust {format_examples(samples.index, 10)}: {reason}."
            for reason, samples in self.flags.groupby(self.flags.to_numpy())
        ]

    def __repr__(self) -> str:
        return "\n".join([self.title, repr(self.values.round(4)), *self._format_flags()])

    def _repr_html_(self) -> str:
        from html import escape

        notes = "".join(f"<li>{escape(note)}</li>" for note in (*self._format_flags(), *self.notes))
        table = self.values.round(4).to_html(max_rows=20, notebook=True)
        return f"<p><strong>{escape(self.title)}</strong></p>{table}<ul>{notes}</ul>"


def compare_with_limits(values: pd.DataFrame, details: pd.DataFrame) -> pd.DataFrame:
    """Return where `values` are under the `TYPE_limit` columns of `details`."""
    limits = details.reindex(values.index, columns=[f"{name}_limit" for name in values.columns])
    return values < limits.to_numpy(float)
