"""Reading measured cell fractions: long, wide, or the Challenge's gold standard."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.notes import Note
from mixtruth.core.totals import add_measured_totals
from mixtruth.core.translation import roll_up
from mixtruth.core.truth import Truth, TruthKind
from mixtruth.io.sidecars import read_sidecar
from mixtruth.io.sources import describe_source
from mixtruth.io.tables.fractions import (
    MEASURED_COLUMNS,
    are_totals_consistent,
    parse_entries,
    to_wide,
)
from mixtruth.io.tables.headings import is_fraction_of_gate
from mixtruth.io.tables.reader import TableSource, read_table
from mixtruth.io.tables.samples import match_samples

_MAX_FRACTION = 1.005
"""A fraction can exceed 1 by rounding."""
_GATE_OVERLAP_TOLERANCE = 0.15
"""Gates from different panels can overlap by this fraction of a sample."""
_BLOOD_COUNT_TYPES = frozenset(
    {"neutrophil", "lymphocyte", "monocyte", "eosinophil", "basophil", "granulocyte"}
)
_MAX_BLOOD_COUNT = 20
"""Leukocytes total about 7 in 10^9/L, and about 100 in percent."""


def read_truth(
    source: TableSource,
    *,
    samples: pd.Index | None = None,
    kind: TruthKind | None = None,
    dataset: str | None = None,
    tree: CellTypeTree = DEFAULT_TREE,
) -> Truth:
    """Return the fractions of `samples`, matched by name. `dataset` selects one of several."""
    source_name = describe_source(source, "The truth table")
    truths = read_truths(source, kind=kind, samples=samples, tree=tree)
    if dataset not in truths and samples is not None and len(truths) > 1:
        truths = _merge_datasets(truths, samples)
    if dataset not in truths and len(truths) > 1:
        raise InputError(
            f"{source_name} contains the datasets {format_examples(truths, 20)}. "
            "Use one of these as the dataset name.",
            code="ambiguous_dataset",
        )
    truth = truths[dataset] if dataset in truths else next(iter(truths.values()))
    if samples is None:
        return truth
    fractions, notes = match_samples(truth.fractions, samples, source_name)
    return replace(truth, fractions=fractions.dropna(axis=1, how="all"), notes=truth.notes + notes)


def read_truths(
    source: TableSource,
    *,
    kind: TruthKind | None = None,
    samples: pd.Index | None = None,
    tree: CellTypeTree = DEFAULT_TREE,
) -> dict[str, Truth]:
    """Return the truth by dataset name, which is "" if the table has no dataset column.

    `kind` defaults to the one in the file's sidecar, or else to `cells`.
    """
    kind = kind or read_sidecar(source).get("kind", "cells")
    if kind not in get_args(TruthKind):
        raise build_unknown_name_error(
            "kind of truth", kind, get_args(TruthKind), code="unknown_truth_kind"
        )
    source_name = describe_source(source, "The truth table")
    entries, table_notes = parse_entries(
        read_table(source), source_name, MEASURED_COLUMNS, tree, samples
    )
    entries = entries.assign(is_in_tree=entries.cell_type.isin(tree)).dropna(subset="value")
    truths = {}
    for dataset, group in entries.groupby("dataset", sort=False):
        group, notes = _drop_cell_counts(group, kind, source_name)
        if kind != "relative":
            group, conversion_notes = _convert_to_fractions(group, source_name, tree)
            notes += conversion_notes
        fractions = to_wide(group, source_name)
        if kind != "relative":
            fractions, total_notes = add_measured_totals(fractions, tree)
            notes += total_notes
        notes = (*table_notes, *notes, *_check_fractions(fractions, kind, tree))
        truths[str(dataset)] = Truth(fractions, kind, notes, tree)
    return truths


def _merge_datasets(truths: dict[str, Truth], samples: pd.Index) -> dict[str, Truth]:
    """Merge the datasets that contain any of `samples`, unless their sample names collide."""
    matches = [truth for truth in truths.values() if truth.fractions.index.isin(samples).any()]
    if not matches:
        return truths
    fractions = pd.concat(truth.fractions for truth in matches)
    if fractions.index.has_duplicates:
        return truths
    notes = dict.fromkeys(note for truth in matches for note in truth.notes)
    return {"": replace(matches[0], fractions=fractions, notes=tuple(notes))}


def _check_fractions(
    fractions: pd.DataFrame, kind: TruthKind, tree: CellTypeTree
) -> Iterator[Note]:
    unknown_labels = [label for label in fractions if label not in tree]
    if gated_labels := [label for label in unknown_labels if is_fraction_of_gate(label, tree)]:
        yield Note(
            "parent_gate_fractions",
            "info",
            f"Fractions of a parent gate keep their labels: {format_examples(gated_labels, 10)}. "
            "To score one, multiply it by its parent's fraction.",
        )
    if other_labels := [label for label in unknown_labels if label not in gated_labels]:
        yield Note(
            "labels_not_in_tree",
            "info",
            f"Kept labels that are not in the cell-type tree: {format_examples(other_labels, 10)}.",
        )
    if kind == "relative":
        return
    tree_fractions = fractions.drop(columns=unknown_labels)
    if are_totals_consistent(tree_fractions, _GATE_OVERLAP_TOLERANCE, tree).mean() < 0.5:
        yield Note(
            "inconsistent_totals",
            "warning",
            "Warning: in most samples, cell types sum to more than their parent or to more than 1. "
            "Multiply any fraction of a parent gate by the parent's fraction.",
        )


def _drop_cell_counts(
    entries: pd.DataFrame, kind: TruthKind, source_name: str
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """Drop the absolute counts that blood counts and FlowJo tables list with the fractions."""
    is_count = entries.unit == "count"
    # WBC is a count unless it is the entire sample, and so are its subsets if none exceeds it.
    wbc_entries = entries[entries.label.str.upper() == "WBC"]
    if len(wbc_entries) and wbc_entries.value.between(_MAX_FRACTION, 90).mean() > 0.5:
        subsets = entries[entries.is_in_tree & (entries.unit == "")]
        are_subsets_counts = subsets.value.max() <= wbc_entries.value.max()
        is_count |= entries.index.isin((subsets if are_subsets_counts else wbc_entries).index)
    is_count &= ~entries.has_percent_sign
    labels = format_examples(entries.label[is_count].unique(), 8)
    if is_count.any() and entries.is_in_tree[~is_count].any():
        note = Note("cell_counts_ignored", "info", f"Ignored cell counts: {labels}.")
        return entries[~is_count], (note,)
    if is_count.any() and kind != "relative":
        raise InputError(
            f"{source_name} contains cell counts ({labels}); expected fractions. Divide them by "
            "each sample's total, or pass --truth-kind relative if all totals are equal.",
            code="truth_is_counts",
        )
    return entries, ()


def _convert_to_fractions(
    entries: pd.DataFrame, source_name: str, tree: CellTypeTree
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    # An attribute such as age must not determine the unit of the cell types.
    is_cell_type = entries.is_in_tree | (not entries.is_in_tree.any())
    evidence = entries[~entries.has_percent_sign & is_cell_type]
    is_percent = pd.Series(not evidence.empty and _are_percentages(evidence), entries.index)
    if is_percent.any() and (evidence.unit != "percent").all():
        _reject_unlabelled_counts(evidence, source_name, tree)
    has_percent_heading = evidence.unit == "percent"
    if has_percent_heading.any() and not has_percent_heading.all():
        # With mixed headings, each one determines the unit of its own values.
        is_percent = (is_percent | (entries.unit == "percent")) & (entries.unit != "fraction")
    values = entries.value.mask(is_percent & ~entries.has_percent_sign, entries.value / 100)
    notes = []
    if is_percent.any() or entries.has_percent_sign.any():
        notes.append(Note("truth_in_percent", "info", "Read the truth as percentages."))

    is_out_of_range = (values < 0) | (values > _MAX_FRACTION)
    ignored_labels = entries.label[is_out_of_range & ~is_cell_type].unique()
    if len(ignored_labels):
        message = f"Ignored labels that are not fractions: {format_examples(ignored_labels, 8)}."
        notes.append(Note("non_fractions_ignored", "info", message))
    is_included = ~entries.label.isin(ignored_labels)
    if (is_out_of_range & is_included).any():
        entry = entries[is_out_of_range & is_included].iloc[0]
        raise InputError(
            f"{source_name}: {entry.label!r} of sample {entry['sample']!r} is {entry.text}. "
            "Expected fractions from 0 to 1, or percentages throughout (with % signs if most are "
            "below 1). For counts or other relative values, pass --truth-kind relative.",
            code="fraction_out_of_range",
        )
    return entries.assign(value=values.clip(upper=1))[is_included], tuple(notes)


def _are_percentages(entries: pd.DataFrame) -> bool:
    if (entries.unit == "percent").all():
        return True
    by_sample = entries.groupby("sample").value
    exceeds_one = by_sample.max() > _MAX_FRACTION
    sums_to_one = by_sample.sum().between(0.98, 1.02) & (by_sample.size() > 1)
    # One outlier must not rescale every fraction, and rows in mixed units must be rejected.
    has_mixed_units = sums_to_one.any() and by_sample.sum().median() > 90
    return bool(exceeds_one.mean() > 0.5 and not has_mixed_units)


def _reject_unlabelled_counts(entries: pd.DataFrame, source_name: str, tree: CellTypeTree) -> None:
    """Raise if values without a unit have totals that percentages cannot have."""
    values = to_wide(entries, source_name)
    cell_types = set(values.columns)
    roots = [name for name in values if cell_types.isdisjoint(tree.get_ancestors(name))]
    totals = values[roots].sum(axis=1)
    is_differential = len(roots) > 1 and (
        {"lymphocyte", "neutrophil"} <= set(roll_up(values, tree))
        or (
            _BLOOD_COUNT_TYPES.issuperset(roots) and bool(cell_types & {"lymphocyte", "neutrophil"})
        )
    )
    if is_differential and totals.median() < _MAX_BLOOD_COUNT:
        sample, unit = (totals - totals.median()).abs().idxmin(), "a blood count in 10^9/L"
    elif len(roots) > 1 and (entries.value % 1 == 0).all() and totals.max() > 100 + len(roots):
        sample, unit = totals.idxmax(), "numbers of cells"
    else:
        return
    raise InputError(
        f"{source_name}: {format_examples(roots, 5)} sum to {totals[sample]:g} in sample "
        f"{sample!r}, which suggests {unit}; expected fractions or percentages. If they are "
        "counts, divide them by each sample's total, or pass --truth-kind relative if all totals "
        "are equal. If they are percentages, add (%) to the headings.",
        code="truth_is_counts",
    )
