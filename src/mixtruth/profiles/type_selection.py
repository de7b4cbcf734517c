"""Selecting the cell types of a mixture, and summing them along the cell-type tree."""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from mixtruth.core import cell_types
from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples

# Sums are rounded so that equal fractions tie, and a constant one does not vary by 1e-16.
TRUTH_DECIMALS = 14


def find_outermost_labels(
    group: str, labels: Iterable[str], tree: CellTypeTree = DEFAULT_TREE
) -> list[str]:
    """Return the `labels` within `group` that have no ancestor among them."""
    members = [name for name in dict.fromkeys(labels) if tree.is_within(name, group)]
    return [name for name in members if not set(tree.get_ancestors(name)) & set(members)]


def is_within_any(label: str, groups: Iterable[str], tree: CellTypeTree) -> bool:
    return any(tree.is_within(label, group) for group in groups)


def select_disjoint_types(labels: Iterable[str], tree: CellTypeTree = DEFAULT_TREE) -> list[str]:
    """Return a maximal subset of `labels` in which none contains another, in tree order.

    A group such as `t` is replaced by its subsets if there are several, unless it is a fine type.
    """
    label_set = set(labels)
    tree_labels = [name for name in tree if name in label_set]
    selected: list[str] = []
    for name in tree_labels:
        subsets = find_outermost_labels(name, label_set - {name}, tree)
        is_replaced = len(subsets) > 1 and name not in cell_types.FINE
        if not is_replaced and not is_within_any(name, selected, tree):
            selected.append(name)
    return selected + sorted(label_set.difference(tree_labels))


def find_undersampled_groups(labels: pd.Series, tree: CellTypeTree = DEFAULT_TREE) -> set[str]:
    """Return the groups that have fewer samples than their subsets.

    In an atlas such a label marks residual cells, such as cycling ones, and not the entire group.
    """
    counts = labels.value_counts()
    return {
        group
        for group in set(counts.index).difference(cell_types.FINE)
        if len(subsets := find_outermost_labels(group, counts.index.drop(group), tree)) > 1
        and counts[subsets].sum() > counts[group]
    }


def select_types(
    labels: Collection[str],
    level: str | None = None,
    types: Sequence[str] | None = None,
    tree: CellTypeTree = DEFAULT_TREE,
) -> list[str]:
    """Return `types`, or the available types of `level` and cancer, or all disjoint `labels`."""
    if types is not None:
        if level is not None:
            raise InputError(
                f"level={level!r} and types={list(types)!r} are mutually exclusive; pass one of "
                "them.",
                code="conflicting_options",
            )
        return require_mixable(types, labels, tree)
    if level is None:
        return select_disjoint_types(labels, tree)
    if level not in cell_types.LEVELS:
        raise build_unknown_name_error("level", level, cell_types.LEVELS)
    candidates = (*cell_types.LEVELS[level], "cancer")
    return [name for name in candidates if find_outermost_labels(name, labels, tree)]


def require_mixable(
    names: Iterable[str], labels: Collection[str], tree: CellTypeTree = DEFAULT_TREE
) -> list[str]:
    """Return the id of each name. Raise if one has no profile in `labels`, or if two overlap."""
    types = [name if name in labels else tree.find_cell_type(name) or name for name in names]
    for name in types:
        if not find_outermost_labels(name, labels, tree):
            raise InputError(
                f"No profile has the cell type {name!r}. Choose from: "
                f"{format_examples(sorted(set(labels)), 30)}.",
                code="cell_type_without_profiles",
            )
    for first, second in combinations(types, 2):
        if tree.types_overlap(first, second):
            raise InputError(
                f"The cell types {first!r} and {second!r} overlap, but the types of a mixture "
                "must be disjoint. Remove one of them.",
                code="overlapping_cell_types",
            )
    return types


def split_groups(
    fractions: pd.DataFrame,
    labels: Collection[str],
    rng: np.random.Generator,
    tree: CellTypeTree = DEFAULT_TREE,
) -> pd.DataFrame:
    """Divide each type that is not in `labels` among its m subsets that are.

    The shares are Dirichlet(1/m, ..., 1/m), so one subset tends to dominate.
    """
    columns: dict[str, np.ndarray] = {}
    for name in fractions.columns:
        subsets = find_outermost_labels(name, labels, tree)
        shares = rng.dirichlet(np.full(len(subsets), 1 / len(subsets)), len(fractions))
        shares = shares / shares.sum(axis=1, keepdims=True)
        columns |= dict(zip(subsets, shares.T * fractions[name].to_numpy(), strict=True))
    return pd.DataFrame(columns, index=fractions.index)


def drop_types(fractions: pd.DataFrame, types: Collection[str]) -> pd.DataFrame:
    """Remove `types` and rescale each mixture to 1. Their truth becomes missing, not 0."""
    remaining = fractions.drop(columns=list(types))
    totals = remaining.sum(axis=1)
    if (totals <= 0).any():
        raise InputError(
            f"The mixtures {format_examples(remaining.index[totals <= 0])} are empty after "
            f"dropping {format_examples(types, 10)}. Drop fewer types.",
            code="empty_mixture",
        )
    return remaining.div(totals, axis=0)


def add_group_totals(fractions: pd.DataFrame, tree: CellTypeTree = DEFAULT_TREE) -> pd.DataFrame:
    """Add a column for every ancestor of the columns of `fractions`, as the sum of its subsets."""
    groups = [group for name in fractions.columns for group in tree.get_ancestors(name)]
    totals = {
        group: fractions[[name for name in fractions if tree.is_within(name, group)]].sum(axis=1)
        for group in dict.fromkeys([*fractions.columns, *groups])
    }
    truth = pd.DataFrame(totals).round(TRUTH_DECIMALS)
    # Where a group's own profile was mixed, the fractions of its subsets are unknown.
    for group in set(fractions.columns).intersection(groups):
        subsets = [name for name in truth if group in tree.get_ancestors(name)]
        truth.loc[fractions[group] > 0, subsets] = np.nan
    return truth
