"""Selecting the outputs of a reference from labels at any level of the cell-type tree."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from mixtruth.core.cell_types import DEFAULT_TREE, LEVELS, CellTypeTree
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.translation import Translation, derive_translation
from mixtruth.profiles.type_selection import select_types
from mixtruth.references.training.sources import Source, get_major_children

# A label that is not on the tree, such as `rod` or `ductal`, may be missing from these totals.
OPEN_GROUPS = ("epithelial", "neuron")


def sort_by_tree(names: Collection[str], tree: CellTypeTree = DEFAULT_TREE) -> list[str]:
    """Return `names` in the order of `tree`, followed alphabetically by those outside it."""
    custom_names = sorted(name for name in names if name not in tree)
    return [node for node in tree if node in names] + custom_names


def list_labels(sources: Iterable[Source], tree: CellTypeTree = DEFAULT_TREE) -> list[str]:
    return sort_by_tree({label for source in sources for label in source.types}, tree)


def resolve_types(
    types: Iterable[str], sources: Sequence[Source], tree: CellTypeTree = DEFAULT_TREE
) -> list[str]:
    """Return the ids for `types`: either a level, or names that must all have samples."""
    labels = list_labels(sources, tree)
    advice = f"Select from the labels: {format_examples(labels, 40)}."
    if isinstance(types, str) and types in LEVELS:
        if not (level_types := select_types(labels, types, tree=tree)):
            raise InputError(f"No sample has a {types} type. {advice}", code="type_without_samples")
        return sort_by_tree(level_types, tree)
    names = [types] if isinstance(types, str) else types
    ids = sort_by_tree({tree.resolve_label(name) for name in names}, tree)
    if missing_ids := [x for x in ids if not any(tree.is_within(label, x) for label in labels)]:
        raise InputError(
            f"No sample has the type {format_examples(missing_ids, 10)}. {advice}",
            code="type_without_samples",
        )
    return ids


def merge_subset_labels(types: Collection[str], sources: Sequence[Source]) -> list[Source]:
    """Relabel subsets as their nearest ancestor in `types`, if no source has members of it."""
    targets = [name for name in types if not any(source.has_any([name]) for source in sources)]
    return [_relabel_subsets(source, types, targets) for source in sources]


def relabel_missing_types(types: Collection[str], sources: Sequence[Source]) -> list[Source]:
    """Relabel subsets as their nearest ancestor in `types`, if no sample has that exact label."""
    targets = set(types).difference(*(source.types for source in sources))
    return [_relabel_subsets(source, types, targets) for source in sources]


def _relabel_subsets(source: Source, types: Collection[str], targets: Collection[str]) -> Source:
    def get_new_label(label: str) -> str:
        lineage = (label, *source.tree.get_ancestors(label))
        nearest_type = next((name for name in lineage if name in types), label)
        return nearest_type if nearest_type in targets else label

    return replace(source, labels=np.array(list(map(get_new_label, source.labels)), object))


def select_related_samples(types: Collection[str], sources: Sequence[Source]) -> list[Source]:
    """Keep the samples whose label is one of `types`, or an ancestor or descendant of one."""
    selected = []
    for source in sources:
        is_related = [
            any(source.tree.types_overlap(label, name) for name in types) for label in source.labels
        ]
        if any(is_related):
            selected.append(source.subset(np.array(is_related)))
    return selected


def map_subsets(
    types: Collection[str], sources: Sequence[Source], tree: CellTypeTree = DEFAULT_TREE
) -> dict[str, str | None]:
    """Map each label outside `types` to its nearest ancestor in `types`, if it has one."""
    return {
        label: ancestors[0]
        for label in list_labels(sources, tree)
        if label not in types
        and (ancestors := [x for x in tree.get_ancestors(label) if x in types])
    }


def select_signature_types(types: Collection[str], tree: CellTypeTree = DEFAULT_TREE) -> list[str]:
    """Drop each of `types` that is the sum of others, which would make a regression singular."""

    def is_sum(name: str) -> bool:
        children = get_major_children(name, tree)
        return bool(children) and all(child in types or is_sum(child) for child in children)

    return [name for name in types if not is_sum(name)]


def build_fraction_translation(
    names: Collection[str], tree: CellTypeTree = DEFAULT_TREE
) -> Translation:
    """Translate disjoint outputs: a type listed with one of its subsets excludes that subset."""
    translation = dict(derive_translation(names, additive=True, disjoint=True, tree=tree))
    has_unplaced_outputs = any(name not in tree for name in names)
    for name in names:
        if name in DEFAULT_TREE or name not in tree or (parent := tree[name].parent) is None:
            continue
        if tree[parent].parent is not None:
            # The outputs divide the entire sample, so even a single subset represents its parent.
            translation.setdefault(parent, tuple(x for x in names if tree.is_within(x, parent)))
        elif has_unplaced_outputs and parent not in names and parent in OPEN_GROUPS:
            translation.pop(parent, None)
    return _add_monocytic(translation, tree)


def build_score_translation(
    names: Collection[str], tree: CellTypeTree = DEFAULT_TREE
) -> Translation:
    return _add_monocytic(derive_translation(names, additive=False, tree=tree), tree)


def _add_monocytic(translation: Translation, tree: CellTypeTree) -> Translation:
    """Blood has no macrophages and tumours have few monocytes, so either represents the lineage."""
    if "monocytic" in translation or not {"monocyte", "macrophage"} & set(translation):
        return translation
    children = tree.get_children("monocytic")
    outputs = tuple(output for child in children for output in translation.get(child, ()))
    extended = {**translation, "monocytic": outputs}
    return {node: extended[node] for node in sort_by_tree(extended, tree)}
