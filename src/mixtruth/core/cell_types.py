"""Cell-type trees. The default tree is read from data/cell_types.tsv."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

from mixtruth.core.errors import InputError, build_unknown_name_error
from mixtruth.core.files import DATA_DIRECTORY
from mixtruth.core.label_words import Words, is_misspelling, normalise_label, split_label

COARSE = ("b", "cd4_t", "cd8_t", "nk", "neutrophil", "monocytic", "fibroblast", "endothelial")
FINE = (
    "naive_b",
    "memory_b",
    "naive_cd4_t",
    "memory_cd4_t",
    "regulatory_t",
    "naive_cd8_t",
    "memory_cd8_t",
    "nk",
    "neutrophil",
    "monocyte",
    "myeloid_dendritic",
    "macrophage",
    "fibroblast",
    "endothelial",
)
LEVELS = {"coarse": COARSE, "fine": FINE}

_MARKER = re.compile(r"cd\d+")
_STATISTIC_WORDS = {"score", "ratio", "index", "purity", "of"}
"""A label with one of these, such as "CD8 % of CD3", is no fraction of the sample."""


@dataclass(frozen=True)
class CellType:
    id: str
    label: str
    parent: str | None = None
    major: bool = False
    """Whether the parent's total is undefined without this type. A rare sibling is not major."""
    ontology_id: str | None = None
    """The Cell Ontology term, such as `CL:0000236`."""
    challenge_name: str | None = None
    aliases: tuple[str, ...] = ()


class LabelMatch(NamedTuple):
    """The finest type that contains the cells of a label."""

    cell_type: str
    qualifiers: Words = frozenset()
    """The words that narrow it, such as `resting`. Without any, the label is the entire type."""


class CellTypeTree(Mapping[str, CellType]):
    """An immutable mapping from id to cell type, with parents before their children.

    Each type has at most one parent, so fractions can be summed. Methods that take an id treat
    one outside the tree as a root without children.
    """

    def __init__(self, nodes: Iterable[CellType]) -> None:
        self._nodes: dict[str, CellType] = {}
        self._children: dict[str, tuple[str, ...]] = {}
        self._ancestors: dict[str, tuple[str, ...]] = {}
        for node in nodes:
            if node.id in self._nodes:
                raise InputError(
                    f"Cell type {node.id!r} is defined twice.", code="duplicate_cell_type"
                )
            if node.parent is not None:
                if node.parent not in self._nodes:
                    raise build_unknown_name_error("parent cell type", node.parent, self._nodes)
                self._children[node.parent] = (*self.get_children(node.parent), node.id)
                self._ancestors[node.id] = (node.parent, *self.get_ancestors(node.parent))
            self._nodes[node.id] = node

    def __getitem__(self, cell_type: str) -> CellType:
        return self._nodes[cell_type]

    def __contains__(self, cell_type: object) -> bool:
        return cell_type in self._nodes

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def __hash__(self) -> int:
        return hash(frozenset(self._nodes))

    def __repr__(self) -> str:
        return f"<CellTypeTree with {len(self)} cell types>"

    @classmethod
    def from_records(cls, records: Iterable[Mapping[str, Any]]) -> CellTypeTree:
        """Invert `to_records`."""
        return cls(CellType(**{**row, "aliases": tuple(row["aliases"])}) for row in records)

    def to_records(self) -> list[dict[str, Any]]:
        """Return one JSON-serialisable dictionary per node, for storage."""
        return [asdict(node) for node in self.values()]

    def extend(self, nodes: Iterable[CellType]) -> CellTypeTree:
        """Return a tree that also has `nodes`. Existing ids keep their definition."""
        new_nodes = [node for node in nodes if node.id not in self]
        return CellTypeTree([*self.values(), *new_nodes]) if new_nodes else self

    def get_children(self, cell_type: str) -> tuple[str, ...]:
        return self._children.get(cell_type, ())

    def get_ancestors(self, cell_type: str) -> tuple[str, ...]:
        """Return the ancestors of `cell_type`, nearest first."""
        return self._ancestors.get(cell_type, ())

    def get_label(self, cell_type: str) -> str:
        """Return the display name of `cell_type`."""
        return self[cell_type].label if cell_type in self else cell_type

    def is_within(self, cell_type: str, group: str) -> bool:
        return cell_type == group or group in self.get_ancestors(cell_type)

    def types_overlap(self, first: str, second: str) -> bool:
        """Return whether one type contains the other."""
        return self.is_within(first, second) or self.is_within(second, first)

    def find_cell_type(self, name: str) -> str | None:
        """Return the id for a label ("CD8+ T cells", "T.cells.CD8", "CL:0000625"), or None."""
        match = self.match_label(name)
        return match.cell_type if match and not match.qualifiers else None

    def resolve_label(self, label: str) -> str:
        """Return the id for `label`, or else the normalised label."""
        return self.find_cell_type(label) or normalise_label(label)

    def match_label(self, label: str) -> LabelMatch | None:
        """Return the type that `label` names or is a subset of ("NK cells resting"), or None."""
        if label in self:
            return LabelMatch(label)
        spellings = (split_label(label), split_label(label, split_camel_case=True))
        for words in spellings:
            if words in self._ids_by_words:
                return LabelMatch(self._ids_by_words[words])
        return next(filter(None, map(self._match_words, reversed(spellings))), None)

    def get_qualifiers(self, words: Words, cell_type: str) -> Words:
        """Return the `words` that occur in no name of `cell_type` or of its ancestors."""
        lineage = (cell_type, *self.get_ancestors(cell_type))
        names = (name for name, node in self._ids_by_words.items() if node in lineage)
        return words.difference(*names)

    def add_subsets(self, labels: Iterable[str]) -> CellTypeTree:
        """Return a tree in which each of `labels` that is a subset of a type is its child."""
        matches = {label: self.match_label(label) for label in labels}
        return self.extend(
            CellType(label, label, match.cell_type)
            for label, match in matches.items()
            if match and match.qualifiers
        )

    def require_cell_type(self, name: str) -> str:
        """Return the id for a label. Raise `InputError` if it is unknown."""
        cell_type = self.find_cell_type(name)
        if cell_type is None:
            raise build_unknown_name_error("cell type", name, self)
        return cell_type

    def _match_words(self, words: Words) -> LabelMatch | None:
        if words & _STATISTIC_WORDS:
            return None
        names = [x for x, node in self._ids_by_words.items() if x <= words and node != "other"]
        names = [name for name in names if not any(name < other for other in names)]
        # Beside another name, these only qualify it: "CD14+ DC", "tumour endothelium".
        primary_names = [
            name
            for name in names
            if self._ids_by_words[name] != "cancer" and not all(map(_MARKER.fullmatch, name))
        ]
        nodes = {self._ids_by_words[name] for name in primary_names or names}
        nodes -= {ancestor for node in nodes for ancestor in self.get_ancestors(node)}
        if not nodes:
            return None
        # A label of several types, such as "T/NK", is a subset of their common ancestor.
        for group in (first := min(nodes), *self.get_ancestors(first)):
            if all(self.is_within(node, group) for node in nodes):
                qualifiers = self.get_qualifiers(words, group)
                # "CD8 Tcels" is a typing error, not a subset of CD8 T cells.
                vocabulary = frozenset[str]().union(*self._ids_by_words)
                has_error = any(is_misspelling(word, vocabulary) for word in qualifiers)
                return None if has_error else LabelMatch(group, qualifiers)
        return None

    @cached_property
    def _ids_by_words(self) -> dict[Words, str]:
        return {
            words: node.id
            for node in self.values()
            for name in (node.id, node.label, node.challenge_name, node.ontology_id, *node.aliases)
            if name and (words := split_label(name))
        }


def _read_default_tree() -> CellTypeTree:
    with (DATA_DIRECTORY / "cell_types.tsv").open(encoding="utf-8") as file:
        return CellTypeTree(
            CellType(
                id=row["id"],
                label=row["label"],
                parent=row["parent"] or None,
                major=row["share"] == "major",
                ontology_id=row["ontology_id"] or None,
                challenge_name=row["challenge_name"] or None,
                aliases=tuple(filter(None, row["aliases"].split("|"))),
            )
            for row in csv.DictReader(file, delimiter="\t")
        )


DEFAULT_TREE = _read_default_tree()
"""The tree of data that defines none. Prefer the `tree` of a reference, dataset or estimate."""


def merge_trees(trees: Iterable[CellTypeTree]) -> CellTypeTree:
    """Return the union of `trees`, in which a type keeps its first definition."""
    merged, *others = list(trees) or [DEFAULT_TREE]
    for tree in others:
        merged = merged.extend(tree.values())
    return merged
