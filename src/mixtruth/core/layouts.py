"""Recognising the outputs of published references in any tool's spelling."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from mixtruth.core.cell_types import DEFAULT_TREE, LabelMatch
from mixtruth.core.names import normalise_name
from mixtruth.core.translation import NON_REGULATORY_CD4, Translation, load_published_translation

_MIN_COVERAGE = {
    **dict.fromkeys(("quantiseq", "tref", "bref", "mcp_counter", "estimate", "abis_array"), 1.0),
    **dict.fromkeys(("lm22", "abis"), 0.7),
    "xcell": 0.5,  # immunedeconv reports 39 of its 67 outputs
}
"""The share of a layout's outputs that identifies it. Short layouts have only common labels."""
_REMAINDER = LabelMatch("other")
_CYTOTOXIC_LYMPHOCYTES = LabelMatch("lymphocyte", frozenset({"cytotoxic"}))
"""An output of MCP-counter that is in no total."""


@dataclass(frozen=True)
class Layout:
    name: str
    translation: Translation
    """In the caller's spelling. Absent outputs have their published spelling."""
    missing_outputs: tuple[str, ...]

    @property
    def has_subset_labels(self) -> bool:
        """Whether it has labels, such as "T gd Vd2", that an unrelated table would not have."""
        return any(key.cell_type and key.qualifiers for key in _load_keys(self.name).values())


def find_layout(labels: Iterable[str]) -> Layout | None:
    """Return the published reference that has the outputs `labels`, or None.

    Labels that name no cell type, such as a p-value, are ignored. Tree ids identify no layout.
    """
    labels = list(labels)
    labels_by_key = {_get_key(label): label for label in labels}
    type_keys = {key for key in labels_by_key if key.cell_type}
    has_only_ids = type_keys and all(labels_by_key[key] in DEFAULT_TREE for key in type_keys)
    if len(labels_by_key) < len(labels) or has_only_ids:
        return None
    for name, min_coverage in _MIN_COVERAGE.items():
        keys = _load_keys(name)
        required = {output: key for output, key in keys.items() if key != _REMAINDER}
        missing = tuple(output for output, key in required.items() if key not in labels_by_key)
        foreign_keys = type_keys - {*keys.values(), _REMAINDER, _CYTOTOXIC_LYMPHOCYTES}
        if not foreign_keys and 1 - len(missing) / len(required) >= min_coverage:
            translation = {
                node: tuple(labels_by_key.get(keys[output], output) for output in outputs)
                for node, outputs in load_published_translation(name).items()
            }
            return Layout(name, translation, missing)
    return None


@cache
def _load_keys(name: str) -> dict[str, LabelMatch]:
    translation = load_published_translation(name)
    return {output: _get_key(output) for outputs in translation.values() for output in outputs}


def _get_key(label: str) -> LabelMatch:
    match = DEFAULT_TREE.match_label(label)
    if match == NON_REGULATORY_CD4:  # immunedeconv's name for CD4 T cells in quanTIseq and xCell
        return LabelMatch("cd4_t")
    return match or LabelMatch("", frozenset({normalise_name(label)}))
