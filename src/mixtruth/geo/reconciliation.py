"""Combine the rules' classification of a sample with the ontology's cell type.

The rules decide for the types that they name. The ontology labels the other types, subject to
the rules' exclusions, and never assigns one of the Challenge's types.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.ontology import load_ontology
from mixtruth.geo.classification import IDENTIFYING_WEIGHT, RuleMatch, classify_sample, find_reason
from mixtruth.geo.ontology.vocabulary import get_term_id, load_settings
from mixtruth.geo.rules import RuleSet

_REASONS = {
    "immortal_line": "a cell line",
    "line": "a cell line",
    "derived": "an organoid, a xenograft or made from stem cells",
    "malignant": "a tumour of these cells",
    "single_cell": "a single-cell library",
    "small_rna": "a small RNA profile",
    "title": "named only in a title or side field",
    "series": "named only in the series or a protocol",
    "conflict": "conflict: names several cell types",
}
_GUARDED_LINEAGES = frozenset({"leukocyte", "fibroblast", "endothelial"})
"""The rules have their own exclusions for these: a tumour's T cells are not malignant."""


class OntologyFindings(NamedTuple):
    term_id: str | None = None
    rule: str | None = None
    """The rule that gave `term_id`. Any but "name" makes it a suggestion."""
    impurity: str | None = None
    library: str | None = None


class Outcome(NamedTuple):
    status: str
    cell_type: str | None = None
    reason: str | None = None
    cell_type_id: str | None = None
    """The Cell Ontology term, if `status` is `labelled`."""
    term_id: str | None = None
    """The term that `cell_type` is derived from, whatever the status."""
    sources: tuple[str, ...] = ()
    """The findings that decided it: "cell_type", "impurity" or "library"."""


def reconcile_sample(
    matches: Sequence[RuleMatch], findings: OntologyFindings, rules: RuleSet
) -> Outcome:
    outcome = Outcome(*classify_sample(matches, rules))
    if findings.term_id and _yields_to_term(outcome, matches, findings, rules):
        outcome = _classify_term(findings.term_id, findings.rule, matches, rules)
        outcome = outcome._replace(term_id=findings.term_id, sources=("cell_type",))
    if outcome.cell_type is None or outcome.status == "excluded":
        return outcome
    is_guarded = not _GUARDED_LINEAGES.isdisjoint(rules.get_lineage(outcome.cell_type))
    impurity = findings.impurity if findings.impurity == "immortal_line" or not is_guarded else None
    for source, finding in (("impurity", impurity), ("library", findings.library)):
        if finding:
            sources = (*outcome.sources, source)
            return outcome._replace(status="excluded", reason=_REASONS[finding], sources=sources)
    if outcome.status != "labelled":
        return outcome
    return outcome._replace(cell_type_id=_select_term(outcome.cell_type, findings.term_id, rules))


@cache
def name_cell_type(term_id: str) -> str:
    """Return the tree's type for `term_id`, or else the term's name as an identifier.

    A subtype takes its ancestor's type only if that is a leaf of the tree or part of its name, so
    that beta cells are not pooled with other epithelial cells.
    """
    ontology = load_ontology()
    name, ancestors = ontology.names[term_id], ontology.get_ancestors(term_id)
    tree_types = _get_tree_types()
    by_depth = sorted(
        ancestors & tree_types.keys(), key=lambda a: (-len(ontology.get_ancestors(a)), a)
    )
    for ancestor in by_depth:
        cell_type = tree_types[ancestor]
        is_guarded = not _GUARDED_LINEAGES.isdisjoint(
            [cell_type, *DEFAULT_TREE.get_ancestors(cell_type)]
        )
        is_leaf = not is_guarded and not DEFAULT_TREE.get_children(cell_type)
        if ancestor == term_id or is_leaf or cell_type in name.lower().split():
            return cell_type
    return _to_identifier(name)


def find_cell_type_term(name: str) -> str | None:
    """Return the Cell Ontology term with this id or name, in any spelling of its separators."""
    return load_ontology().find_term("cell_type", name) or _index_terms().get(_to_identifier(name))


@cache
def _index_terms() -> dict[str, str]:
    names = load_ontology().names
    return {_to_identifier(names[key]): key for key in names if key.startswith("CL:")}


def _to_identifier(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower()).strip("_")


def find_tree_term(cell_type: str, rules: RuleSet) -> str | None:
    """Return the term of `cell_type` in the tree, or of its nearest ancestor that has one."""
    nodes = (DEFAULT_TREE[name] for name in rules.get_lineage(cell_type) if name in DEFAULT_TREE)
    return next((node.ontology_id for node in nodes if node.ontology_id), None)


@cache
def _get_tree_types() -> dict[str, str]:
    aliases = load_settings()["cell_type"]["tree"]
    return {node.ontology_id: node.id for node in DEFAULT_TREE.values() if node.ontology_id} | {
        get_term_id("cell_type", name): cell_type for name, cell_type in aliases.items()
    }


def _yields_to_term(
    outcome: Outcome, matches: Sequence[RuleMatch], findings: OntologyFindings, rules: RuleSet
) -> bool:
    """Return whether the rules leave the sample's type open, and `findings` may fill it."""
    cell_type = name_cell_type(findings.term_id or "")
    if rules.get_type_at_level(cell_type, "coarse") != "none" or outcome.status == "labelled":
        return False
    if outcome.cell_type is None:
        return not any(
            cell_type in rule.cell_types for rule in rules.rules if rule.effect == "cell_type"
        )
    if findings.rule != "name" or outcome.cell_type in rules.get_lineage(cell_type):
        return False
    # The rules' type yields if only a hint names it, or a marker that a rival outranks.
    has_rival = any(m.rule.effect == "rival" and not m.rule.weak for m in matches)
    return not any(
        m.rule.effect == "cell_type"
        and m.weight >= IDENTIFYING_WEIGHT
        and not (m.rule.weak and has_rival)
        for m in matches
    )


def _classify_term(
    term_id: str, rule: str | None, matches: Sequence[RuleMatch], rules: RuleSet
) -> Outcome:
    cell_type = name_cell_type(term_id)
    if reason := find_reason("exclude", [cell_type], matches, rules):
        return Outcome("excluded", cell_type, reason)
    reason = find_reason("doubt", [cell_type], matches, rules) or _REASONS.get(rule or "")
    return Outcome("review" if reason else "labelled", cell_type, reason)


def _select_term(cell_type: str, term_id: str | None, rules: RuleSet) -> str | None:
    """Return the term of `cell_type`, or `term_id` if that describes the same cells better."""
    tree_id = find_tree_term(cell_type, rules)
    if term_id is None or tree_id is None:
        return term_id or tree_id
    is_exact = name_cell_type(term_id) == cell_type or load_ontology().is_within(term_id, tree_id)
    return term_id if is_exact else tree_id
