"""Totals of cell types in tables from outside: other tools' estimates and measured fractions."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.errors import format_examples
from mixtruth.core.label_words import Words, split_label
from mixtruth.core.layouts import find_layout
from mixtruth.core.notes import Note
from mixtruth.core.translation import derive_translation, match_labels, translate

_SUM_TOLERANCE = 0.002
_PARTITIONS = [
    {frozenset(subset.split()) for subset in partition.split("|")}
    for partition in (
        "resting|activated",
        "m0|m1|m2",
        "classical|intermediate|non-classical",
        "classical|non-classical",
        "classical|cd16",
        "classical|fcgr3a",
        "c|i|nc",
        "c|nc i",
        "cd56bright|cd56dim",
        "bright|dim",
    )
]
"""The qualifiers of subsets that are disjoint and make up their type, finest partition first."""


def sum_disjoint_outputs(values: pd.DataFrame, tree: CellTypeTree = DEFAULT_TREE) -> pd.DataFrame:
    """Translate samples x outputs if their labels or their sums show how they add up.

    That holds for the outputs of a published reference, and for outputs that sum to 1 or 100 in
    every sample. An output that a published reference lacks becomes an empty column, and so do
    its totals. Any other table is returned unchanged.
    """
    if (layout := find_layout(values.columns)) is not None:
        translation = dict(layout.translation)
        used_outputs = {output for outputs in translation.values() for output in outputs}
        # A remainder is optional, and an absent output that is in no total needs no column.
        summed = {x for outputs in translation.values() if len(outputs) > 1 for x in outputs}
        missing_outputs = [output for output in layout.missing_outputs if output in summed]
        translation |= {
            output: (output,) for output in missing_outputs if not tree.find_cell_type(output)
        }
        translation |= {output: (output,) for output in values if output not in used_outputs}
        return translate(values.assign(**dict.fromkeys(missing_outputs, np.nan)), translation)
    measured = values.dropna(axis="columns", how="all")
    sums = measured.dropna(how="all").sum(axis=1)
    if len(sums) > 1 and any(np.allclose(sums, x, rtol=_SUM_TOLERANCE) for x in (1, 100)):
        translation = dict(derive_translation(measured, additive=True, disjoint=True, tree=tree))
        return translate(values, translation)
    return values


def add_totals(
    values: pd.DataFrame,
    *,
    additive: bool,
    tree: CellTypeTree = DEFAULT_TREE,
    known_labels: Collection[str] = (),
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """Translate samples x outputs to `tree`, without empty columns, and note what no total has.

    `known_labels`, such as those of the truth, are valid outside `tree`.
    """
    measured = values.dropna(axis="columns", how="all")
    empty_labels = [label for label in values if label not in measured]
    extended_tree = tree.add_subsets(empty_labels)
    ancestors = {node for label in empty_labels for node in extended_tree.get_ancestors(label)}
    incomplete_totals = [label for label in empty_labels if label in ancestors]
    translation = {
        node: outputs
        for node, outputs in derive_translation(measured, additive=additive, tree=tree).items()
        if node not in incomplete_totals
    }
    notes = []
    if incomplete_totals:
        missing_children = [
            label
            for label in empty_labels
            if label not in ancestors
            and not set(extended_tree.get_ancestors(label)).isdisjoint(incomplete_totals)
        ]
        message = (
            f"Without values for {format_examples(missing_children, 10)}, there is no total for "
            f"{format_examples(incomplete_totals, 10)}. Add the columns, even if they are 0."
        )
        notes.append(Note("incomplete_totals", "warning", message))
    summed = {x for node, outputs in translation.items() if node in tree for x in outputs}
    unsummed = [label for label in measured if label not in {*summed, *known_labels}]
    if unsummed := [label for label in unsummed if not _has_total(label, translation.keys(), tree)]:
        message = (
            f"These labels are in no total: {format_examples(unsummed, 10)}. To count one, name it "
            "after its type, as in 'Tissue-resident macrophages'; only fractions are summed."
        )
        notes.append(Note("labels_not_in_totals", "info", message))
    totals = translate(measured, translation)
    if additive and (conflicts := list(_find_excess_subsets(totals, tree))):
        message = (
            f"Subsets exceed the column read as their total: {format_examples(conflicts)}. "
            "If that column excludes them, name it as a subset too, as in 'Other NK cells'."
        )
        notes.append(Note("subsets_exceed_total", "warning", message))
    return totals, tuple(notes)


def add_measured_totals(
    fractions: pd.DataFrame, tree: CellTypeTree = DEFAULT_TREE
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """Add to samples x measured types each total whose subsets are known to be disjoint.

    Cytometry gates can overlap, so subsets are summed only if they have the labels of a published
    reference, or form a known partition such as classical and non-classical monocytes.
    """
    if (layout := find_layout(fractions.columns)) is not None and layout.has_subset_labels:
        translation = dict(layout.translation)
    else:
        translation = dict(_find_partitions(fractions.columns, tree))
    totals = translate(fractions, {x: y for x, y in translation.items() if x not in fractions})
    if totals.columns.empty:
        return fractions, ()
    message = f"Summed subsets of the truth to {format_examples(totals, 12)}."
    return fractions.join(totals), (Note("truth_totals_added", "info", message),)


def _find_excess_subsets(totals: pd.DataFrame, tree: CellTypeTree) -> Iterator[str]:
    if (totals < 0).any(axis=None):  # A negative sibling can lower a total below its subset.
        return
    tree = tree.add_subsets(totals.columns)
    for label in totals:
        parent = next((node for node in tree.get_ancestors(label) if node in totals), None)
        if parent and (totals[label] > totals[parent] + _SUM_TOLERANCE).any():
            yield f"{label} > {parent}"


def _has_total(label: str, nodes: Collection[str], tree: CellTypeTree) -> bool:
    match = tree.match_label(label)
    return match is not None and match.cell_type in nodes


def _find_partitions(labels: pd.Index, tree: CellTypeTree) -> Iterator[tuple[str, tuple[str, ...]]]:
    subsets: dict[str, dict[Words, str]] = {}
    for label, match in match_labels(labels, tree).items():
        if match and match.qualifiers:
            subsets.setdefault(match.cell_type, {})[match.qualifiers] = label
        elif match and (parent := tree[match.cell_type].parent):
            words = split_label(tree.get_label(match.cell_type))
            subsets.setdefault(parent, {})[tree.get_qualifiers(words, parent)] = label
    for node, labels_by_words in subsets.items():
        complements = [
            {words, frozenset(f"non-{word}" for word in words)}
            for words in labels_by_words
            if words
        ]
        for partition in (*_PARTITIONS, *complements):
            if partition <= labels_by_words.keys():
                yield node, tuple(x for words, x in labels_by_words.items() if words in partition)
                break
