"""Translating a reference's output names to nodes of the cell-type tree.

A translation lists, for each node, the outputs that add up to it.
"""

import csv
from collections.abc import Iterable, Mapping
from functools import cache

import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree, LabelMatch
from mixtruth.core.files import DATA_DIRECTORY
from mixtruth.core.label_words import normalise_label, split_label

Translation = Mapping[str, tuple[str, ...]]

NON_REGULATORY_CD4 = LabelMatch("cd4_t", frozenset({"non-regulatory"}))
"""It lacks only a rare subset, so it determines `cd4_t`."""
_NON_CLASSICAL_WORDS = {"cd16", "fcgr3a", "non-classical"}


@cache
def load_published_translation(name: str) -> Translation:
    """Read data/translations/NAME.tsv: `cell_type`, then `outputs` separated by `|`."""
    with (DATA_DIRECTORY / "translations" / f"{name}.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return {row["cell_type"]: tuple(row["outputs"].split("|")) for row in rows}


def derive_translation(
    outputs: Iterable[str],
    *,
    additive: bool,
    disjoint: bool = False,
    tree: CellTypeTree = DEFAULT_TREE,
) -> Translation:
    """Translate outputs by their names. One that is not in the tree keeps its own name.

    `additive` outputs (fractions, not scores) also give each parent that they determine, with
    every subset that is named after it, such as "M0 macrophages". An output that names a parent
    is its total, unless the outputs are `disjoint`, as the columns of a signature are.
    """
    matches = match_labels(outputs, tree)
    exact: dict[str, tuple[str, ...]] = {}
    subsets: dict[str, tuple[str, ...]] = {}
    for output, match in matches.items():
        is_exact = match is not None and not match.qualifiers
        node = match.cell_type if match and is_exact else normalise_label(output)
        exact[node] = (*exact.get(node, ()), output)
        if match and not is_exact:
            subsets[match.cell_type] = (*subsets.get(match.cell_type, ()), output)

    totals: dict[str, tuple[str, ...]] = {}
    members: dict[str, tuple[str, ...]] = {}
    for node in reversed(tree):
        children = tree.get_children(node)
        own_subsets = subsets.get(node, ())
        parts = (*(part for child in children for part in members[child]), *own_subsets)
        major_children = [child for child in children if tree[child].major]
        has_subsets = own_subsets or any(x in totals and x not in DEFAULT_TREE for x in children)
        bulk = tuple(x for x in own_subsets if matches[x] == NON_REGULATORY_CD4)
        if node in exact:
            totals[node] = (*exact[node], *parts) if disjoint else exact[node]
        elif additive and (
            bulk
            or (has_subsets and len(parts) > 1)
            or (major_children and all(child in totals for child in major_children))
        ):
            totals[node] = parts
        elif bulk:
            totals[node] = bulk
        members[node] = totals.get(node, parts)
    return dict(reversed(totals.items())) | {x: exact[x] for x in exact if x not in totals}


def match_labels(
    labels: Iterable[str], tree: CellTypeTree = DEFAULT_TREE
) -> dict[str, LabelMatch | None]:
    """Match each of the labels of one table to `tree`.

    "CD14+ monocytes" are all monocytes, unless the table also has CD16+ monocytes.
    """
    matches = {label: tree.match_label(label) for label in labels}
    if any(
        match and match.cell_type == "monocyte" and match.qualifiers & _NON_CLASSICAL_WORDS
        for match in matches.values()
    ):
        for label, match in matches.items():
            if match == LabelMatch("monocyte") and "cd14" in split_label(label):
                matches[label] = LabelMatch("monocyte", frozenset({"classical"}))
    return matches


def resolve_labels(labels: Iterable[str], tree: CellTypeTree = DEFAULT_TREE) -> dict[str, str]:
    """Map each of the labels of one table to its id, or else to the normalised label."""
    return {
        label: match.cell_type if match and not match.qualifiers else normalise_label(label)
        for label, match in match_labels(labels, tree).items()
    }


def translate(native: pd.DataFrame, translation: Translation) -> pd.DataFrame:
    """Sum samples x outputs to samples x nodes.

    A node is omitted if one of its outputs is absent, and is NaN where one of them is NaN.
    """
    values = native.to_numpy(dtype=float)
    column_indices = {output: index for index, output in enumerate(native.columns)}
    return pd.DataFrame(
        {
            node: values[:, [column_indices[output] for output in outputs]].sum(axis=1)
            for node, outputs in translation.items()
            if all(output in column_indices for output in outputs)
        },
        index=native.index,
    )


def roll_up(fractions: pd.DataFrame, tree: CellTypeTree = DEFAULT_TREE) -> pd.DataFrame:
    """Add to samples x cell types every parent that the given types determine."""
    return translate(fractions, derive_translation(fractions.columns, additive=True, tree=tree))
