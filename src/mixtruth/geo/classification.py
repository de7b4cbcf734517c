"""Classification of one sample from its weighted rule matches."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from mixtruth.geo.rules import Effect, Rule, RuleSet

Status = Literal["labelled", "review", "excluded", "unmatched"]

IDENTIFYING_WEIGHT = 1.0
"""The minimum weight with which a single field identifies a sample."""


class RuleMatch(NamedTuple):
    field_index: int
    weight: float
    rule: Rule

    @property
    def cell_type(self) -> str:
        """The type that a rule with the effect `cell_type` names."""
        return self.rule.cell_types[0]


class Classification(NamedTuple):
    status: Status
    cell_type: str | None = None
    """The label, or the suggested type if `status` is `review` or `excluded`."""
    reason: str | None = None


def classify_sample(matches: Sequence[RuleMatch], rules: RuleSet) -> Classification:
    type_matches = _filter_by_effect(matches, "cell_type")
    if not type_matches:
        return Classification("unmatched")
    top_matches = _select_top_matches(matches)
    candidates = _list_types_without_precursors(_filter_by_effect(top_matches, "cell_type"))
    rivals = [match.rule.reason for match in _filter_by_effect(top_matches, "rival")]
    if not candidates:
        return Classification("excluded", type_matches[0].cell_type, f"the sample is {rivals[0]}")

    deepest = _find_deepest_type(candidates, rules)
    cell_type = (
        _refine_type(deepest, matches, top_matches[0].weight, rules) if deepest else candidates[0]
    )
    if reason := find_reason("exclude", [cell_type] if deepest else candidates, matches, rules):
        return Classification("excluded", cell_type, reason)
    if not deepest or rivals:
        alternatives = dict.fromkeys([*candidates, *rivals])
        return Classification("review", cell_type, f"conflict: {' or '.join(alternatives)}")
    reason = (
        find_reason("doubt", [cell_type], matches, rules)
        or _describe_conflict(cell_type, type_matches, rules)
        or _describe_insufficient_weight(top_matches)
    )
    return Classification("review" if reason else "labelled", cell_type, reason)


def _filter_by_effect(matches: Iterable[RuleMatch], *effects: Effect) -> list[RuleMatch]:
    return [match for match in matches if match.rule.effect in effects]


def _group_by_priority(matches: Iterable[RuleMatch]) -> list[list[RuleMatch]]:
    """Group `matches`, highest priority first: by identifying field, strong rule, then weight."""

    def get_sort_key(match: RuleMatch) -> tuple[bool, bool, float]:
        return match.weight < IDENTIFYING_WEIGHT, match.rule.weak, -match.weight

    return [list(group) for _, group in groupby(sorted(matches, key=get_sort_key), get_sort_key)]


def _select_top_matches(matches: Sequence[RuleMatch]) -> list[RuleMatch]:
    """Return the `cell_type` and `rival` matches with the highest priority."""
    candidates = _filter_by_effect(matches, "cell_type", "rival")
    # A weak rival, such as PBMC, usually names the source material. It competes only with weak
    # matches in its own field, and in fields of minimal identifying weight, such as untagged text.
    primary = [
        match for match in candidates if not (match.rule.effect == "rival" and match.rule.weak)
    ]
    top_group = _group_by_priority(primary)[0]
    if top_group[0].weight == IDENTIFYING_WEIGHT:
        return _group_by_priority(candidates)[0]
    top_fields = {match.field_index for match in top_group}
    return _group_by_priority(
        match for match in candidates if match in primary or match.field_index in top_fields
    )[0]


def _list_types_without_precursors(type_matches: Sequence[RuleMatch]) -> list[str]:
    precursors = {precursor for match in type_matches for precursor in match.rule.replaces}
    return [match.cell_type for match in type_matches if match.cell_type not in precursors]


def _find_deepest_type(cell_types: Sequence[str], rules: RuleSet) -> str | None:
    """Return the most specific of `cell_types`, or None unless all others are its ancestors."""
    deepest = max(cell_types, key=lambda cell_type: len(rules.get_lineage(cell_type)))
    return deepest if set(cell_types) <= set(rules.get_lineage(deepest)) else None


def _refine_type(
    cell_type: str, matches: Sequence[RuleMatch], top_weight: float, rules: RuleSet
) -> str:
    """Narrow `cell_type` with the other `matches`: T cells, then CD4+, then naive."""
    type_matches = _filter_by_effect(matches, "cell_type")
    cell_type = _resolve_derived_type(cell_type, type_matches, top_weight)
    for group in _group_by_priority(type_matches):
        subtypes = [
            match.cell_type
            for match in group
            if cell_type in rules.get_lineage(match.cell_type)[1:]
        ]
        if subtypes:
            deepest = _find_deepest_type(subtypes, rules)
            if deepest is None:
                break
            cell_type = deepest
    state_matches = _filter_by_effect(matches, "refines")
    replaced_states = {state for match in state_matches for state in match.rule.replaces}
    for group in _group_by_priority(state_matches):
        states = {
            state
            for match in group
            for state in match.rule.cell_types
            if cell_type in rules.get_lineage(state)[:2] and state not in replaced_states
        }
        if states:
            # "Naive T cells" and "naive and memory" both match two subtypes, so are ambiguous.
            return states.pop() if len(states) == 1 else cell_type
    return cell_type


def _resolve_derived_type(
    precursor: str, type_matches: Sequence[RuleMatch], top_weight: float
) -> str:
    """Return the type derived from `precursor`, which submitters often give in another field."""
    precursor_fields = {
        match.field_index
        for match in type_matches
        if match.cell_type == precursor and not match.rule.weak
    }
    derived_matches = [match for match in type_matches if precursor in match.rule.replaces]
    hint_fields = {match.field_index for match in type_matches if match.weight < IDENTIFYING_WEIGHT}
    if (hint_fields & precursor_fields) - {match.field_index for match in derived_matches}:
        return precursor
    for match in derived_matches:
        if match.weight >= top_weight or match.field_index not in precursor_fields:
            return match.cell_type
    return precursor


def find_reason(
    effect: Effect, cell_types: Sequence[str], matches: Sequence[RuleMatch], rules: RuleSet
) -> str | None:
    """Return the reason of the first matched rule with `effect` that applies to `cell_types`."""
    lineages = {node for cell_type in cell_types for node in rules.get_lineage(cell_type)}
    for _, _, rule in matches:
        if rule.effect == effect and (not rule.cell_types or lineages & set(rule.cell_types)):
            return rule.reason
    return None


def _describe_conflict(
    cell_type: str, type_matches: Sequence[RuleMatch], rules: RuleSet
) -> str | None:
    """Return a reason if a field strongly matches another type and none related to `cell_type`."""
    lineage = rules.get_lineage(cell_type)
    precursors = {
        precursor
        for match in type_matches
        if match.cell_type in lineage
        for precursor in match.rule.replaces
    }
    consistent_fields = {
        match.field_index
        for match in type_matches
        if match.cell_type in (*lineage, *precursors)
        or cell_type in (*rules.get_lineage(match.cell_type), *match.rule.replaces)
    }
    for match in type_matches:
        if not match.rule.weak and match.field_index not in consistent_fields:
            return f"conflict: {cell_type} or {match.cell_type}"
    return None


def _describe_insufficient_weight(top_matches: Sequence[RuleMatch]) -> str | None:
    total_weight = sum({match.field_index: match.weight for match in top_matches}.values())
    return "named only in a title or side field" if total_weight < IDENTIFYING_WEIGHT else None
