"""One sample's mentions, and the ranking steps that the attributes share."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from mixtruth.core.ontology import load_ontology
from mixtruth.geo.ontology.vocabulary import get_term_id, load_settings, split_phrases

IDENTIFYING_WEIGHT = 2.0
"""The weight from which a field describes the sample itself, unlike a title or a series summary."""
MATERIAL_ROLES = frozenset({"cell", "tissue", "source", "untagged", "line", "title", "group"})
SERIES_ROLES = frozenset({"series", "protocol"})


class Mention(NamedTuple):
    position: int
    """The index among the sample's mentions."""
    field: int
    role: str
    kind: str
    value: str
    is_weak: bool


class Label(NamedTuple):
    value: str
    mention: Mention
    rule: str = "name"


type MentionsByKind = defaultdict[str, list[Mention]]


@dataclass(frozen=True, eq=False)
class AttributeSettings:
    """One attribute's section of vocabulary.toml, with names resolved to term ids."""

    weights: Mapping[str, float]
    generic: frozenset[str]
    """Terms that are too general to be a label."""
    organs: Mapping[str, str]
    """Terms that imply a tissue."""


@cache
def get_attribute_settings(attribute: str) -> AttributeSettings:
    section = load_settings()[attribute]
    return AttributeSettings(
        section["weights"],
        frozenset(get_term_id(attribute, name) for name in split_phrases(section["generic"])),
        {
            get_term_id(attribute, name): get_term_id("tissue", tissue)
            for tissue, names in section.get("organs", {}).items()
            for name in split_phrases(names)
        },
    )


@cache
def is_kind_of(term_id: str, attribute: str, *ancestor_names: str) -> bool:
    ancestors = load_ontology().get_ancestors(term_id)
    return any(get_term_id(attribute, name) in ancestors for name in ancestor_names)


@cache
def find_organ(term_id: str, attribute: str) -> str | None:
    """Return the tissue that the most specific listed ancestor of `term_id` implies."""
    get_ancestors, organs = load_ontology().get_ancestors, get_attribute_settings(attribute).organs
    ancestors = sorted(get_ancestors(term_id) & organs.keys())
    return organs[max(ancestors, key=lambda a: len(get_ancestors(a)))] if ancestors else None


def find_in_roles(mentions: Iterable[Mention], roles: Container[str]) -> Mention | None:
    for mention in mentions:
        if mention.role in roles:
            return mention
    return None


def rank_mentions(mentions: Iterable[Mention], weights: Mapping[str, float]) -> list[Mention]:
    """Sort by standing: identifying fields, then names before weak signs, then by weight."""

    ranked = [mention for mention in mentions if mention.role in weights]
    if len(ranked) > 1:
        ranked.sort(
            key=lambda m: (weights[m.role] < IDENTIFYING_WEIGHT, m.is_weak, -weights[m.role])
        )
    return ranked


def narrow_label(label: Label, mentions: Iterable[Mention]) -> Label:
    """Replace `label` by each of `mentions` in turn that names one of its descendants."""
    is_within = load_ontology().is_within
    for mention in mentions:
        if mention.value != label.value and is_within(mention.value, label.value):
            label = Label(mention.value, mention)
    return label


def find_series_label(mentions: Iterable[Mention], generic: frozenset[str]) -> Label | None:
    """Return the most general term of the series' texts, if it contains all their other terms."""
    is_within = load_ontology().is_within
    named = [m for m in mentions if m.role in SERIES_ROLES and m.value not in generic]
    for mention in named:
        if not mention.is_weak and all(is_within(m.value, mention.value) for m in named):
            return Label(mention.value, mention, "series")
    return None
