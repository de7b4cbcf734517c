"""Validating the table that an external method returned, and translating it to the tree."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.errors import format_examples
from mixtruth.core.estimates import Kind
from mixtruth.core.notes import Note
from mixtruth.core.totals import add_totals, sum_disjoint_outputs
from mixtruth.execution.process import MethodFailedError
from mixtruth.io.tables.fractions import are_totals_consistent
from mixtruth.io.tables.headings import parse_cell_types

ROUNDING_TOLERANCE = 0.01
MAX_MAGNITUDE = 1e100  # Its square must not overflow.


def validate_output(
    output: pd.DataFrame,
    samples: pd.Index,
    kind: Kind | None,
    measured_types: Collection[str] = (),
    tree: CellTypeTree = DEFAULT_TREE,
) -> tuple[pd.DataFrame, Kind, list[Note]]:
    """Return samples x nodes, their kind, and notes. `measured_types` are valid outside `tree`."""
    table = _align_samples(output, samples)
    _require_finite_values(table.dropna(axis="columns", how="all"))
    table = sum_disjoint_outputs(table, tree)
    nodes = table.columns.map(parse_cell_types(table.columns, tree))
    if nodes.has_duplicates:
        duplicates = table.columns[nodes.duplicated(keep=False)]
        raise MethodFailedError(
            f"Returned one cell type more than once: {format_examples(duplicates, 6)}.",
            code="duplicate_cell_type",
        )
    table.columns = nodes
    names = table.dropna(axis="columns", how="all").columns
    unknown_names = [x for x in names if not tree.match_label(x) and x not in measured_types]
    if len(unknown_names) == len(names):
        raise MethodFailedError(
            f"Returned no known cell type, only {format_examples(unknown_names)}. "
            "Use names such as 'B cells', 'CD8 T cells' or 'nk'.",
            code="no_known_cell_types",
        )
    notes = []
    if unknown_names:
        message = f"Kept names that are not known cell types: {format_examples(unknown_names, 10)}."
        notes.append(Note("unknown_cell_types", "warning", message))
    if kind is None:
        kind = "fraction" if are_valid_fractions(table, tree) else "score"
        message = f"Declares no kind; its values were inferred to be {kind}s."
        notes.append(Note("kind_inferred", "info", message))
    elif kind not in ("fraction", "score"):
        raise MethodFailedError(
            f"Declares the kind {kind!r}; it must be 'fraction' or 'score'.", code="invalid_kind"
        )
    elif kind == "fraction" and not _is_in_unit_interval(table):
        raise MethodFailedError(
            f"Declares fractions, but its values range from {table.min(axis=None):.3g} to "
            f"{table.max(axis=None):.3g}, not 0 to 1.",
            code="fractions_out_of_range",
        )
    values, total_notes = add_totals(
        table,
        additive=kind == "fraction",
        tree=tree,
        known_labels=[*measured_types, *unknown_names],
    )
    return values, kind, [*notes, *total_notes]


def are_valid_fractions(table: pd.DataFrame, tree: CellTypeTree = DEFAULT_TREE) -> bool:
    """Return whether samples x nodes are in [0, 1], and no children sum to over their parent."""
    return _is_in_unit_interval(table) and bool(
        are_totals_consistent(table, 2 * ROUNDING_TOLERANCE, tree).all()
    )


def _align_samples(output: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """Return one row per sample in the order of `samples`, transposing `output` if necessary."""
    if output.columns.isin(samples).sum() > output.index.isin(samples).sum():
        output = output.T
    if output.index.has_duplicates:
        duplicates = output.index[output.index.duplicated()].unique()
        raise MethodFailedError(
            f"Returned samples more than once: {format_examples(duplicates)}.",
            code="duplicate_samples",
        )
    if len(missing := samples.difference(output.index, sort=False)):
        message = (
            f"Returned no values for {len(missing)} of {len(samples)} samples "
            f"({format_examples(missing)})."
        )
        if len(unexpected := output.index.difference(samples, sort=False)):
            message += f" It names {format_examples(unexpected)} instead."
        raise MethodFailedError(message, code="missing_samples")
    return output.loc[samples].rename_axis(index="sample", columns=None)


def _require_finite_values(table: pd.DataFrame) -> None:
    if table.empty:
        raise MethodFailedError("Returned no numbers.", code="empty_output")
    if len(table) > 2 and (table == 0).all(axis=None):
        raise MethodFailedError(
            "Returned 0 for every cell type in every sample.", code="all_zero_output"
        )
    if len(invalid_indices := np.argwhere(~(np.abs(table.to_numpy()) < MAX_MAGNITUDE))):
        row, column = invalid_indices[0]
        raise MethodFailedError(
            f"Returned {table.iloc[row, column]} for {table.columns[column]!r} in sample "
            f"{table.index[row]!r}. A cell type requires a finite number in every sample, or in "
            "none.",
            code="non_finite_output",
        )


def _is_in_unit_interval(table: pd.DataFrame) -> bool:
    low, high = table.min(axis=None), table.max(axis=None)
    return bool(low >= -ROUNDING_TOLERANCE and high <= 1 + ROUNDING_TOLERANCE)
