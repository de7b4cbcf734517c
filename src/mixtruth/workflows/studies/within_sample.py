"""The within-sample study: accuracy across the cell types of each single sample."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, Literal

import pandas as pd

from mixtruth.core.cell_types import LEVELS, merge_trees
from mixtruth.core.errors import InputError, NotApplicableError
from mixtruth.core.notes import Note
from mixtruth.methods.registry import get_method, get_method_names
from mixtruth.scoring.metrics import METRICS
from mixtruth.scoring.scope import resolve_ranked_types
from mixtruth.scoring.within_sample import MIN_TYPES, compute_sample_scores, fit_tie_model
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import Dataset, list_default_datasets
from mixtruth.warehouse.profile_sets import BUILTIN
from mixtruth.warehouse.tags import validate_tags
from mixtruth.workflows.benchmark import load_datasets_with_truth
from mixtruth.workflows.cell_types import list_measured_types
from mixtruth.workflows.runs.engine import Run, get_scored_values, run_methods
from mixtruth.workflows.runs.entrants import resolve_entrants
from mixtruth.workflows.studies.mixtures import manage_study_mixtures, to_name_list
from mixtruth.workflows.studies.results import Study, save_study_results

_CUSTOM_LEVEL = "chosen"
"""The value of the column `level` for a list of types passed by the user."""
_MISMATCHED_MEASURES = (("cell fraction", "mrna"), ("mRNA fraction", "cells"))
_TRUTH_REQUIREMENT = (
    f"true fractions of {MIN_TYPES} or more of the types as shares of the whole sample"
)


def run_within_sample_study(
    warehouse: Warehouse,
    dataset_names: str | Sequence[str] | None,
    methods: Iterable[Any] | None,
    *,
    profiles: str | Sequence[str] | None,
    level: Literal["coarse", "fine"] | None,
    types: Sequence[str] | None,
    seed: int,
    scheduler: str | None,
    accept_licence: bool,
    tags: Mapping[str, Any] | None,
) -> Study:
    """Implement `Workspace.study_within_sample`."""
    tags = validate_tags(tags)
    dataset_names, set_names = to_name_list(dataset_names), to_name_list(profiles)
    if not dataset_names and not set_names:
        with warehouse.read() as connection:
            dataset_names = list_default_datasets(connection)
        set_names = [] if dataset_names else [BUILTIN]
    datasets = load_datasets_with_truth(warehouse, dataset_names) if dataset_names else []
    types_by_level = _select_types_by_level(level, types, datasets)
    entrants = resolve_entrants(warehouse, methods, accept_licence=accept_licence)
    with manage_study_mixtures(warehouse) as ensure_mixtures:
        if set_names:
            datasets += [
                ensure_mixtures(design, set_names, design=design, seed=seed)
                for design in ("unconstrained", "biological")
            ]
        truths_by_level = {
            level_name: _select_usable_truths(datasets, cell_types)
            for level_name, cell_types in types_by_level.items()
        }
        usable_names = {name for truths in truths_by_level.values() for name in truths}
        usable_datasets = [dataset for dataset in datasets if dataset.name in usable_names]
        if not usable_datasets:
            raise InputError(
                f"No dataset has {_TRUTH_REQUIREMENT}. Choose other types with --types, or use "
                "mixtures with --profiles builtin.",
                code="no_usable_truth",
            )
        runs = run_methods(warehouse, usable_datasets, entrants, seed=seed, scheduler=scheduler)

        notes, score_tables, tie_tables = [], [], []
        if excluded := [dataset.name for dataset in datasets if dataset.name not in usable_names]:
            message = f"Excluded, as they lack {_TRUTH_REQUIREMENT}: {', '.join(excluded)}."
            notes.append(Note("datasets_excluded", "warning", message))
        for level_name, truths in truths_by_level.items():
            scores, level_notes = _score_level(runs, truths)
            notes += [note.add_prefix(f"{level_name.capitalize()} types: ") for note in level_notes]
            if len(scores):
                score_tables.append(scores.assign(level=level_name))
                tie_tables += [
                    fit_tie_model(scores, metric).assign(level=level_name, metric=metric)
                    for metric in METRICS
                    if scores[metric].notna().any()
                ]
        if not score_tables:
            raise NotApplicableError(
                " ".join(["No method can be scored.", *notes, "Try --types."]),
                code="no_scorable_methods",
            )

    ties = pd.concat(tie_tables, ignore_index=True)
    metrics = ties.assign(name=ties["metric"] + "/" + ties["level"])
    return save_study_results(
        warehouse,
        "within-sample",
        parameters={
            "datasets": [dataset.name for dataset in usable_datasets],
            "level": level,
            "types": types_by_level.get(_CUSTOM_LEVEL),
            "seed": seed,
        },
        runs=runs,
        tables={
            "within_sample_scores": pd.concat(score_tables, ignore_index=True),
            "within_sample_ties": ties,
        },
        metrics=metrics.pivot(index="entrant", columns="name", values="score"),
        notes=[*notes, *_describe_measure_mismatches(runs, set(ties["entrant"]))],
        tags=tags,
    )


def _describe_measure_mismatches(runs: list[Run], scored_entrants: set[str]) -> list[Note]:
    """Warn of entrants that estimate cells where truth counts mRNA, or the reverse.

    mRNA content differs between cell types, which biases comparisons within a sample but hardly
    those across samples.
    """
    names = dict.fromkeys(
        run.entrant.name
        for run in runs
        if run.entrant.name in scored_entrants and run.estimate and run.dataset.truth
        if (run.estimate.measure, run.dataset.truth.kind) in _MISMATCHED_MEASURES
    )
    message = (
        "At a disadvantage, as one of estimate and truth counts cells and the other mRNA: "
        f"{', '.join(names)}."
    )
    return [Note("measure_mismatch", "warning", message)] if names else []


def _select_types_by_level(
    level: str | None, types: Sequence[str] | None, datasets: list[Dataset]
) -> dict[str, Sequence[str]]:
    if not level and not types:
        return dict(LEVELS)
    tree = merge_trees(dataset.tree for dataset in datasets)
    cell_types = resolve_ranked_types(level, types, list_measured_types(datasets), tree=tree)
    if len(cell_types) < MIN_TYPES:
        raise InputError(
            f"Scores across cell types require {MIN_TYPES} types, not {len(cell_types)}. Add more "
            "to --types.",
            code="too_few_cell_types",
        )
    for first, second in combinations(cell_types, 2):
        if tree.types_overlap(first, second):
            raise InputError(
                f"{first} and {second} count the same cells. Remove one of them from --types.",
                code="overlapping_cell_types",
            )
    return {level or _CUSTOM_LEVEL: cell_types}


def _select_usable_truths(
    datasets: list[Dataset], cell_types: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """Return fractions by dataset. Relative truth is not comparable between cell types."""
    truths = {
        dataset.name: dataset.truth.fractions.filter(cell_types).dropna(thresh=MIN_TYPES)
        for dataset in datasets
        if dataset.truth and dataset.truth.kind != "relative"
    }
    return {name: fractions for name, fractions in truths.items() if len(fractions)}


def _score_level(
    runs: list[Run], truths: dict[str, pd.DataFrame]
) -> tuple[pd.DataFrame, list[Note]]:
    """Score the entrants that estimate every measured type, in every dataset, on one scale."""
    values: dict[str, dict[str, pd.DataFrame]] = {}
    exclusion_reasons, non_fraction_entrants = {}, set()
    for run in runs:
        if (truth := truths.get(run.dataset.name)) is None:
            continue
        name = run.entrant.name
        estimates = values.setdefault(name, {})[run.dataset.name] = get_scored_values(run)
        missing_types = truth.columns[(estimates.reindex_like(truth).isna() & truth.notna()).any()]
        if run.estimate and run.estimate.kind == "score":
            non_fraction_entrants.add(name)
        if run.estimate is None:
            exclusion_reasons[name] = f"no result on {run.dataset.name}"
        elif name in non_fraction_entrants and not _has_calibrated_scores(run.entrant.method):
            exclusion_reasons[name] = "its scores cannot be compared between types"
        elif len(missing_types):
            exclusion_reasons[name] = f"lacks {', '.join(missing_types)}"

    notes = []
    if exclusion_reasons:
        details = "; ".join(f"{name} ({reason})" for name, reason in exclusion_reasons.items())
        notes.append(Note("entrants_excluded", "warning", f"excluded {details}."))
    eligible_entrants = [name for name in values if name not in exclusion_reasons]
    if not eligible_entrants:
        return pd.DataFrame(), notes
    scores = pd.concat(
        compute_sample_scores(
            {name: values[name][dataset] for name in eligible_entrants}, truth
        ).assign(dataset=dataset)
        for dataset, truth in truths.items()
    ).reset_index(drop=True)
    scores["rmse"] = scores["rmse"].mask(scores["entrant"].isin(non_fraction_entrants))
    return scores, [Note("study_scope", "info", f"scored on {', '.join(truths)}."), *notes]


def _has_calibrated_scores(method_name: str) -> bool:
    return method_name in get_method_names() and get_method(method_name).has_calibrated_scores
