"""Validating the studies, labels and markers that a reference is trained on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.notes import Note
from mixtruth.core.purified import Profiles
from mixtruth.profiles.labels import NORMAL_TISSUE
from mixtruth.references.reference import MAX_TYPE_COUNT
from mixtruth.references.training.markers import Markers
from mixtruth.references.training.sources import Source
from mixtruth.references.training.unit_checks import check_uniform_unit

MIN_SAMPLES_PER_TYPE = 2
"""The sample count that shows a type's variance. With fewer, training uses a prior."""


def check_profile_sets(profile_sets: Sequence[Profiles]) -> None:
    if not profile_sets:
        raise InputError(
            "There are no profiles to train on. Pass a file, or --profiles NAME.",
            code="no_training_profiles",
        )
    name_counts = Counter(profiles.name for profiles in profile_sets)
    if duplicates := [name for name, count in name_counts.items() if count > 1]:
        raise InputError(
            f"The profile set {format_examples(duplicates)} is passed twice. Pass each set once.",
            code="duplicate_profile_set",
        )
    for profiles in profile_sets:
        check_uniform_unit(profiles)


def check_background(background: Iterable[Source]) -> None:
    for source in background:
        if not {"cancer", NORMAL_TISSUE} & set(source.types):
            raise InputError(
                f"The background {source.name} has no sample labelled cancer or {NORMAL_TISSUE}, "
                f"only {format_examples(source.types)}. To train on those, pass it to --profiles.",
                code="invalid_background",
            )


def add_subset_labels(
    tree: CellTypeTree, profile_sets: Sequence[Profiles]
) -> tuple[CellTypeTree, list[Note]]:
    """Extend `tree` by the labels that are named after one of its types, as "M0 macrophages" is."""
    labels = {str(x) for profiles in profile_sets for x in profiles.samples["cell_type"].dropna()}
    extended = tree.add_subsets(sorted(map(tree.resolve_label, labels)))
    new_nodes = [node for node in extended.values() if node.id not in DEFAULT_TREE]
    subsets = [f"{node.id} in {node.parent}" for node in new_nodes if node.parent]
    message = (
        f"Counted labels as subsets of a cell type: {format_examples(subsets, 20)}. "
        "--label-map FILE writes all placements, which --labels FILE reads after editing."
    )
    return extended, [Note("subset_labels", "info", message)] if subsets else []


def check_labels(sources: Iterable[Source], *, allow_custom_types: bool) -> None:
    """Reject unlabelled samples and, unless `allow_custom_types`, labels outside the tree."""
    for source in sources:
        if "" in source.types:
            raise InputError(
                f"{source.name}: {np.sum(source.labels == '')} samples have no cell type. "
                "Label them or remove them.",
                code="unlabelled_samples",
            )
        unknown_labels = [label for label in source.types if label not in source.tree]
        if unknown_labels and not allow_custom_types:
            raise InputError(
                f"{source.name} has unknown cell-type labels: "
                f"{format_examples(unknown_labels, 10)}. Correct them or map them with --labels; "
                "if they are custom types, add --own-types (in Python, own_types=True).",
                code="unknown_labels",
            )


def check_sample_counts(
    sources: Sequence[Source], requested_types: Sequence[str] | None, tree: CellTypeTree
) -> None:
    counts = Counter(label for source in sources for label in source.labels)
    types = requested_types or sorted(counts)
    if len(counts) > MAX_TYPE_COUNT:
        raise InputError(
            f"The profiles have {len(counts):,} distinct labels ({format_examples(counts)}), but "
            f"the limit is {MAX_TYPE_COUNT}. Check that the label column contains cell types, "
            "not sample names.",
            code="too_many_cell_types",
        )
    if all(tree.types_overlap(*pair) for pair in combinations(types, 2)):
        raise InputError(
            f"There is only one cell type to train on ({format_examples(types, 5)}), but marker "
            "selection compares types. Add at least one other.",
            code="too_few_cell_types",
        )


def describe_unused_labels(
    sources: Iterable[Source], requested_types: Sequence[str], tree: CellTypeTree
) -> list[Note]:
    labels = sorted({label for source in sources for label in source.types if label})
    unused = [x for x in labels if not any(tree.types_overlap(x, name) for name in requested_types)]
    message = f"Not among the selected types, so not estimated: {format_examples(unused, 10)}."
    return [Note("unused_labels", "info", message)] if unused else []


def describe_unlinked_studies(sources: Sequence[Source]) -> list[Note]:
    """Return a note on the studies whose study effect is not identifiable, if there are any."""
    unlinked_names = [
        source.name
        for source in sources
        if not any(
            other.has_any(source.types) or source.has_any(other.types)
            for other in sources
            if other is not source
        )
    ]
    if len(sources) < 2 or not unlinked_names:
        return []
    message = (
        f"{format_examples(unlinked_names, 10)}: no cell type is shared with another study, so the "
        "study effect is confounded with its cell types."
    )
    return [Note("unlinked_studies", "warning", message)]


def check_markers(markers: Markers) -> list[Note]:
    """Reject types with identical profiles, and return a note on types without a clear marker."""
    expression = markers.atlas.expression
    for first, second in markers.find_closest_pairs(1):
        if np.allclose(expression[first], expression[second], rtol=1e-3):
            raise InputError(
                f"{first!r} and {second!r} have the same expression, so they cannot be "
                "distinguished. Check that their samples were not duplicated.",
                code="identical_cell_types",
            )
    weak_types = [name for name in markers.types if markers.rank_genes([name], 1).iloc[0] <= 0]
    message = f"No gene is specific to {format_examples(weak_types, 10)}, so expect low precision."
    return [Note("weak_markers", "warning", message)] if weak_types else []
