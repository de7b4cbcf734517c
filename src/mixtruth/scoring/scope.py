"""Selection of the entrants and pairs to rank when entrants estimate different cell types."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from mixtruth.core import cell_types
from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.notes import Note
from mixtruth.scoring.pairs import ScoredPair
from mixtruth.scoring.uncertainty import MIN_RANKED_SAMPLES

DEFAULT_TYPES = (*cell_types.COARSE, "monocyte")


@dataclass(frozen=True)
class RankingScope:
    pairs: list[ScoredPair]
    """The pairs that the overall scores average over."""
    scored_entrants: list[str]
    """The entrants that get an overall score, each on the subset of `pairs` that it covers."""
    unranked_reasons: dict[str, str]
    """The reason for each entrant that has no rank."""
    notes: list[Note] = field(default_factory=list)


def resolve_ranked_types(
    level: str | None,
    types: Sequence[str] | None,
    measured_types: set[str],
    default: Sequence[str] = DEFAULT_TYPES,
    *,
    tree: CellTypeTree = DEFAULT_TREE,
) -> list[str]:
    """Return the cell types to rank on. `measured_types` are accepted even if not in `tree`."""
    if level and types:
        raise InputError(
            f"level={level!r} and types={types!r} are mutually exclusive; pass one of them.",
            code="conflicting_options",
        )
    if level and level not in cell_types.LEVELS:
        raise build_unknown_name_error("level", level, cell_types.LEVELS)
    if types:
        names = [types] if isinstance(types, str) else types
        default = [
            name if name in measured_types else tree.require_cell_type(name) for name in names
        ]
    return list(dict.fromkeys(cell_types.LEVELS[level] if level else default))


def select_ranking_scope(
    pairs: list[ScoredPair],
    entrants: list[str],
    level: str | None,
    types: Sequence[str] | None,
    *,
    tree: CellTypeTree = DEFAULT_TREE,
) -> RankingScope:
    """Apply the ranking rule that `level` or `types` selects; see `rank_methods`."""
    measured_types = {pair.cell_type for pair in pairs}
    ranked_types = resolve_ranked_types(level, types, measured_types, tree=tree)
    notes = []
    # The Challenge's rule requires a measured type even if no method estimates it.
    usable_pairs = [pair for pair in pairs if level or pair.entrants]
    candidates = [pair for pair in usable_pairs if pair.cell_type in ranked_types]
    if not (level or types or _select_large_pairs(candidates)) and (
        _select_large_pairs(usable_pairs) or not candidates
    ):
        candidates = usable_pairs
        if usable_pairs:
            message = (
                "No coarse type can be ranked, so the other measured cell types are used instead."
            )
            notes.append(Note("no_coarse_types", "info", message))
    if not candidates:
        target = f"any of {', '.join(ranked_types)}" if level or types else "any cell type"
        reason = f"no dataset has both usable truth and an estimate for {target}."
        if measured_types:
            reason += f" The truth has {format_examples(sorted(measured_types), 20)}."
        notes.append(_build_nothing_ranked_note(reason))
        return RankingScope([], [], dict.fromkeys(entrants, "nothing to rank on"), notes)

    large_pairs = _select_large_pairs(candidates)
    small_pairs = [pair for pair in candidates if pair.n_samples < MIN_RANKED_SAMPLES]
    if large_pairs and small_pairs:
        ranked_datasets = {pair.dataset for pair in large_pairs}
        names = dict.fromkeys(
            _format_pair(pair) if pair.dataset in ranked_datasets else pair.dataset
            for pair in small_pairs
        )
        message = (
            f"Scored but not ranked, with under {MIN_RANKED_SAMPLES} samples: {', '.join(names)}."
        )
        notes.append(Note("unranked_small_pairs", "info", message))
    other_datasets = {pair.dataset for pair in pairs} - {pair.dataset for pair in candidates}
    if other_datasets:
        dataset_list = ", ".join(sorted(other_datasets))
        message = f"Scored but not ranked, with none of the ranked types: {dataset_list}."
        notes.append(Note("unranked_datasets", "info", message))

    select = _select_all_pairs if level else _select_covered_pairs if types else select_shared_pairs
    scope = select(large_pairs or candidates, entrants)
    if large_pairs:
        return replace(scope, notes=scope.notes + notes)
    notes.append(
        _build_nothing_ranked_note(
            f"every dataset has under {MIN_RANKED_SAMPLES} samples with truth, too few to "
            f"distinguish methods. The scores shown average {_format_pairs(scope.pairs)}."
        )
    )
    reasons = dict.fromkeys(entrants, f"under {MIN_RANKED_SAMPLES} samples")
    return replace(scope, unranked_reasons=reasons | scope.unranked_reasons, notes=notes)


def select_shared_pairs(pairs: list[ScoredPair], entrants: list[str]) -> RankingScope:
    """Rank the `entrants` that cover half of `pairs`, on the pairs that all of those cover."""
    reasons = _find_low_coverage_entrants(pairs, entrants)
    ranked = [entrant for entrant in entrants if entrant not in reasons]
    ranked.sort(key=lambda entrant: -_count_covered_pairs(pairs, entrant))
    while not (shared_pairs := [pair for pair in pairs if set(ranked) <= set(pair.entrants)]):
        reasons[ranked.pop()] = "shares no pair with all of the methods that cover more"
    if not ranked:
        reason = "no method covers half of the pairs. Select the types to rank on with --types."
        return RankingScope([], [], reasons, [_build_nothing_ranked_note(reason)])
    message = f"Ranked on what all ranked methods estimate: {_format_pairs(shared_pairs)}."
    notes = [Note("ranked_on_shared_pairs", "info", message)]
    if missing := _describe_missing_pairs(pairs, sorted(ranked)):
        details = "; ".join(f"{entrant} {reason}" for entrant, reason in missing.items())
        message = f"Other pairs are scored but not ranked: {details}."
        notes.append(Note("unranked_unshared_pairs", "info", message))
    return RankingScope(shared_pairs, ranked, reasons, notes)


def _select_all_pairs(pairs: list[ScoredPair], entrants: list[str]) -> RankingScope:
    """Apply the Challenge's rule: an entrant that lacks any pair has no overall score."""
    reasons = _describe_missing_pairs(pairs, entrants)
    ranked = [entrant for entrant in entrants if entrant not in reasons]
    description = _format_pairs(pairs)
    if ranked:
        message = f"Ranked by the Challenge's rule, which requires all of {description}."
        note = Note("ranked_on_all_pairs", "info", message)
    else:
        note = _build_nothing_ranked_note(
            f"no method estimates all of {description}. Omit --level to rank on the shared pairs."
        )
    return RankingScope(pairs, ranked, reasons, [note])


def _select_covered_pairs(pairs: list[ScoredPair], entrants: list[str]) -> RankingScope:
    """Score each entrant on the subset of `pairs` that it covers."""
    note = Note(
        "ranked_on_covered_pairs",
        "info",
        "Each method's score is its mean over the selected types that it estimates, then over "
        "datasets, so scores with different n_pairs are not directly comparable. "
        f"In total there are {_format_pairs(pairs)}.",
    )
    scored_entrants = [entrant for entrant in entrants if _count_covered_pairs(pairs, entrant)]
    reasons = _find_low_coverage_entrants(pairs, entrants)
    return RankingScope(pairs, scored_entrants, reasons, [note])


def _build_nothing_ranked_note(reason: str) -> Note:
    return Note("nothing_ranked", "warning", f"Nothing is ranked: {reason}")


def _select_large_pairs(pairs: list[ScoredPair]) -> list[ScoredPair]:
    return [pair for pair in pairs if pair.n_samples >= MIN_RANKED_SAMPLES]


def _count_covered_pairs(pairs: list[ScoredPair], entrant: str) -> int:
    return sum(entrant in pair.entrants for pair in pairs)


def _find_low_coverage_entrants(pairs: list[ScoredPair], entrants: list[str]) -> dict[str, str]:
    return {
        entrant: f"covers {covered_count} of {len(pairs)} pairs, under half"
        for entrant in entrants
        if 2 * (covered_count := _count_covered_pairs(pairs, entrant)) < len(pairs)
    }


def _describe_missing_pairs(pairs: list[ScoredPair], entrants: list[str]) -> dict[str, str]:
    """Name the pairs that each entrant lacks, abbreviating entire datasets and cell types."""
    descriptions = {}
    for entrant in entrants:
        covered_types = {pair.cell_type for pair in pairs if entrant in pair.entrants}
        covered_datasets = {pair.dataset for pair in pairs if entrant in pair.entrants}
        names = []
        for pair in pairs:
            if pair.dataset not in covered_datasets:
                names.append(pair.dataset)
            elif pair.cell_type not in covered_types:
                names.append(pair.cell_type)
            elif entrant not in pair.entrants:
                names.append(_format_pair(pair))
        if names:
            descriptions[entrant] = f"lacks {', '.join(dict.fromkeys(names))}"
    return descriptions


def _format_pair(pair: ScoredPair) -> str:
    return f"{pair.cell_type} in {pair.dataset}"


def _format_pairs(pairs: list[ScoredPair]) -> str:
    """Count and list `pairs`, grouping the datasets that have the same cell types."""
    datasets_by_types: dict[str, list[str]] = {}
    for dataset, group in groupby(pairs, key=lambda pair: pair.dataset):
        type_list = ", ".join(pair.cell_type for pair in group)
        datasets_by_types.setdefault(type_list, []).append(dataset)
    details = "; ".join(
        f"{type_list} in {', '.join(datasets)}" for type_list, datasets in datasets_by_types.items()
    )
    return f"{len(pairs)} (dataset, cell type) pair{'s' * (len(pairs) != 1)} ({details})"
