"""Selecting the cell types and sources that xCell is trained on."""

from collections.abc import Sequence

import numpy as np

from mixtruth.core.errors import format_examples
from mixtruth.core.notes import Note
from mixtruth.methods.base import TrainingResult
from mixtruth.methods.xcell.training.pipeline import train_xcell
from mixtruth.methods.xcell.training.rules import DEFAULT_VARIANT, TrainingRules, are_contrast_types
from mixtruth.references.training.atlas import build_atlas
from mixtruth.references.training.data import TrainingData
from mixtruth.references.training.outputs import build_score_translation, list_labels, sort_by_tree
from mixtruth.references.training.sources import Assay, Source

# Spillover is compensated within families of types, and these would merge several families.
_BROAD_TYPES = (
    *("leukocyte", "lymphocyte", "t", "monocytic", "granulocyte", "stromal"),
    "hematopoietic_progenitor",
)


def train_reference(data: TrainingData) -> TrainingResult:
    rules = TrainingRules(data.settings.get("xcell_variant", DEFAULT_VARIANT), tree=data.tree)
    labels = list_labels(data.sources, data.tree)
    types = data.requested_types or _select_default_types(data, labels)
    sources = _add_pooled_source(data, types)
    tables, notes = train_xcell(
        sources, types, background=data.background, rules=rules, seed=data.seed
    )
    if not data.requested_types and (omitted_labels := [x for x in labels if x not in types]):
        message = (
            f"xCell scores only the subsets of {format_examples(omitted_labels, 10)}. To score "
            "those types as well, list all types with --types."
        )
        notes.append(Note("xcell_broad_types_omitted", "info", message))
    translation = build_score_translation(tables["calibration_rnaseq"].index, data.tree)
    return TrainingResult(tables, translation, tuple(notes))


def _select_default_types(data: TrainingData, labels: Sequence[str]) -> list[str]:
    """Return `labels` and, because scores are not additive, each parent that a source covers."""
    covered_nodes = {node for node in data.tree if any(x.has_any([node]) for x in data.sources)}
    ancestors = {ancestor for label in labels for ancestor in data.tree.get_ancestors(label)}
    return sort_by_tree({*labels, *covered_nodes} - ancestors.intersection(_BROAD_TYPES), data.tree)


def _add_pooled_source(data: TrainingData, types: Sequence[str]) -> list[Source]:
    """Add all studies as one source, if a type has no contrast type within any of its studies."""
    sources = list(data.sources)

    def has_contrast(name: str) -> bool:
        labels = (label for source in sources if source.has_any([name]) for label in source.types)
        return any(are_contrast_types(name, label, data.tree) for label in labels)

    if all(map(has_contrast, types)):
        return sources
    atlas = build_atlas(sources, types)
    labels = atlas.corrected.columns.get_level_values("cell_type").to_numpy(object)
    values = np.where(atlas.corrected.isna(), atlas.expression[labels], atlas.corrected)
    assay: Assay = "array" if all(source.assay == "array" for source in sources) else "rnaseq"
    return [
        *sources,
        Source("all studies", assay, atlas.expression.index, values, labels, data.tree),
    ]
