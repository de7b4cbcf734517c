"""Placing a study's labels on the cell-type tree, by their words and by the Cell Ontology."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Literal, NamedTuple

import pyarrow.compute as pc

from mixtruth.core.cell_types import DEFAULT_TREE, CellType, CellTypeTree, LabelMatch
from mixtruth.core.label_words import normalise_label
from mixtruth.core.ontology import load_ontology
from mixtruth.core.translation import match_labels

type Evidence = Literal["tree", "ontology", "words", "labels", "none"]

# Abbreviations of Azimuth and other atlases that neither the tree nor the ontology lists.
ABBREVIATIONS = {
    "asdc": "axl dendritic",
    "at1": "pulmonary alveolar type 1",
    "at2": "pulmonary alveolar type 2",
    "dnt": "double negative t",
    "ec": "endothelial",
    "eryth": "erythroid",
    "fb": "fibroblast",
    "hspc": "hematopoietic precursor",
    "opc": "oligodendrocyte precursor",
    "smc": "smooth muscle",
    "th": "helper t",
    "vsmc": "vascular associated smooth muscle",
}
# Each of these is a synonym of one term, but names other cells in other tissues.
AMBIGUOUS_WORDS = ("alpha", "beta", "gamma", "delta", "epsilon")
_WORD = re.compile(r"[^\W_]+|(?<=\d)-(?![^\W_])")
"""A word, or the minus sign of a marker such as CD16-."""


class Placement(NamedTuple):
    cell_type: str
    """An id of the tree, or the name of a new output."""
    parent: str | None
    ontology_id: str | None
    evidence: Evidence


def place_labels(labels: Iterable[str], tree: CellTypeTree = DEFAULT_TREE) -> dict[str, Placement]:
    """Place the labels of one study. A label that is finer than `tree` becomes a new output."""
    matches = match_labels(labels, tree)
    return {label: _place_label(label, match, tree) for label, match in matches.items()}


def get_placement(cell_type: str, tree: CellTypeTree) -> Placement:
    """Return the position that `cell_type` already has in `tree`."""
    if cell_type not in tree:
        return Placement(cell_type, None, None, "none")
    return Placement(cell_type, tree[cell_type].parent, tree[cell_type].ontology_id, "tree")


def extend_tree(tree: CellTypeTree, placements: Iterable[Placement]) -> CellTypeTree:
    """Add the new outputs of `placements` to `tree`. An unknown parent becomes a root."""
    pending = {x.cell_type: x for x in placements if x.evidence != "none"}
    nodes: list[CellType] = []

    def add_node(name: str) -> None:
        placement = pending.pop(name, None) or Placement(name, None, None, "labels")
        if placement.parent is not None:
            add_node(placement.parent)
        if name not in {node.id for node in nodes}:
            nodes.append(CellType(name, name, placement.parent, ontology_id=placement.ontology_id))

    while pending:
        add_node(min(pending))
    return tree.extend(nodes)


def _place_label(label: str, match: LabelMatch | None, tree: CellTypeTree) -> Placement:
    if match and not match.qualifiers:
        return get_placement(match.cell_type, tree)
    name = normalise_label(label)
    expanded = " ".join(ABBREVIATIONS.get(word, word) for word in _split_words(label))
    if expanded != " ".join(_split_words(label)):
        match = tree.match_label(expanded) or match
    term_id = _find_term(label) or _find_term(expanded)
    if term_id is None:
        return Placement(name, match and match.cell_type, None, "words" if match else "none")

    term_name = load_ontology().names[term_id]
    nodes = _get_nodes_by_term(tree)
    if cell_type := nodes.get(term_id) or tree.find_cell_type(term_name):
        return get_placement(cell_type, tree)._replace(evidence="ontology")
    if name.upper().replace("_", ":") == term_id:
        name, match = term_name, tree.match_label(term_name)
    parent = _find_nearest_node(term_id, tree)
    # The ontology omits some relations that a name states, such as the lineage of a T subset.
    if match and (parent is None or tree.is_within(match.cell_type, parent)):
        parent = match.cell_type
    return Placement(name, parent, term_id, "ontology")


def _find_nearest_node(term_id: str, tree: CellTypeTree) -> str | None:
    """Return the most specific node of `tree` whose term is an ancestor of `term_id`."""
    ontology, nodes = load_ontology(), _get_nodes_by_term(tree)
    terms = sorted(ontology.get_ancestors(term_id) & nodes.keys())
    nearest = [
        nodes[x] for x in terms if not any(x != y and ontology.is_within(y, x) for y in terms)
    ]
    return max(nearest, key=lambda node: len(tree.get_ancestors(node)), default=None)


def _get_nodes_by_term(tree: CellTypeTree) -> dict[str, str]:
    return {node.ontology_id: node.id for node in tree.values() if node.ontology_id}


def _find_term(label: str) -> str | None:
    """Return the Cell Ontology term whose id, name or unambiguous synonym is `label`."""
    if term_id := load_ontology().find_term("cell_type", label.strip()):
        return term_id
    term_ids = _index_phrases().get(_build_key(label), set())
    return min(term_ids) if len(term_ids) == 1 else None


@cache
def _index_phrases() -> dict[tuple[str, ...], set[str]]:
    """Map the key of each name and synonym to its terms. A name takes precedence."""
    table = load_ontology().table
    names, synonyms = defaultdict(set), defaultdict(set)
    for term in table.filter(pc.starts_with(table["term_id"], "CL:")).to_pylist():
        names[_build_key(term["name"])].add(term["term_id"])
        for phrase in term["phrases"]:
            synonyms[_build_key(phrase)].add(term["term_id"])
    return {**synonyms, **names, **{(word,): set() for word in AMBIGUOUS_WORDS}}


def _build_key(text: str) -> tuple[str, ...]:
    return tuple(word for word in _split_words(text) if word != "cell")


def _split_words(text: str) -> list[str]:
    return [word.removesuffix("s") or word for word in _WORD.findall(text.casefold())]
