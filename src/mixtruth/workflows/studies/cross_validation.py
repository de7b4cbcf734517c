"""Leave-one-study-out cross-validation, pooled into one benchmark."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from mixtruth.core.cell_types import CellTypeTree, merge_trees
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.names import parse_choice
from mixtruth.core.notes import Note
from mixtruth.scoring.ranking import check_bootstrap_options
from mixtruth.scoring.scope import resolve_ranked_types
from mixtruth.warehouse.benchmarks import Benchmark
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import Dataset
from mixtruth.warehouse.profile_sets import BUILTIN
from mixtruth.warehouse.tags import validate_tags
from mixtruth.workflows.benchmark import load_datasets_with_truth, record_benchmark
from mixtruth.workflows.runs.engine import run_method_groups
from mixtruth.workflows.studies.fold_entrants import bind_fold, resolve_fold_entrants
from mixtruth.workflows.studies.folds import (
    Fold,
    StudyPart,
    exclude_studies,
    find_source_parts,
    list_default_types,
    load_study_parts,
    select_sampled_types,
)
from mixtruth.workflows.studies.mixtures import manage_study_mixtures, to_name_list
from mixtruth.workflows.studies.results import Study, save_study_results

DESIGNS = ("unconstrained", "biological")
MIN_MIXED_TYPE_COUNT = 3
"""With two types, each fraction determines the other, so one marker would score on both."""
_METRICS = ["rank", "pearson", "pearson_low", "pearson_high", "spearman", "rmse", "n_pairs"]


@dataclass(frozen=True, eq=False)
class _FoldPlanner:
    parts: list[StudyPart]
    background: list[StudyPart]
    types: list[str]
    train_types: list[str]
    tree: CellTypeTree

    def list_studies(self, parts: Iterable[StudyPart] | None = None) -> list[str]:
        return list(dict.fromkeys(part.study for part in (self.parts if parts is None else parts)))

    def build_fold(self, held_out: list[StudyPart], dataset: Dataset) -> Fold:
        training = exclude_studies(self.parts, held_out)
        return Fold(
            self.list_studies(part for part in self.parts if part not in training),
            dataset,
            training,
            exclude_studies(self.background, held_out),
            select_sampled_types(self.train_types, training, self.tree),
        )

    def build_dataset_fold(self, dataset: Dataset) -> Fold:
        fold = self.build_fold(find_source_parts([*self.parts, *self.background], dataset), dataset)
        if len(fold.types) < 2:
            raise InputError(
                f"Without the sources of {dataset.name!r} ({format_examples(fold.held_out, 10)}), "
                f"the profiles have {len(fold.types)} cell types to train on; 2 are required. Add "
                "another study with --profiles.",
                code="too_few_cell_types",
            )
        return fold

    def build_mixture_fold(
        self, study: str, ensure_mixtures: Callable[..., Dataset], design: Mapping[str, Any]
    ) -> Fold | None:
        """Return None if `study` shares too few types with the others."""
        held_out = [part for part in self.parts if part.study == study]
        types = select_sampled_types(self.types, exclude_studies(self.parts, held_out), self.tree)
        types = select_sampled_types(types, held_out, self.tree, min_sample_count=1)
        if len(types) < MIN_MIXED_TYPE_COUNT:
            return None
        dataset = ensure_mixtures(
            f"held-out-{study}",
            [part.set_name for part in held_out],
            where={column: value for part in held_out for column, value in part.where.items()},
            types=types,
            **design,
        )
        return self.build_fold(held_out, dataset)


def run_cross_validation(
    warehouse: Warehouse,
    methods: Iterable[Any] | None,
    *,
    profiles: str | Sequence[str] | None,
    study_column: str | None,
    hold_out: str | Sequence[str] | None,
    datasets: str | Sequence[str] | None,
    background: str | Sequence[str] | None,
    level: Literal["coarse", "fine"] | None,
    types: Sequence[str] | None,
    train_types: Sequence[str] | None,
    design: str,
    n: int,
    noise: float,
    bootstraps: int,
    seed: int,
    scheduler: str | None,
    accept_licence: bool,
    tags: Mapping[str, Any] | None,
) -> Study:
    """Implement `Workspace.study_cross_validation`."""
    check_bootstrap_options(bootstraps, seed)
    tags = validate_tags(tags)
    set_names, background_names = to_name_list(profiles) or [BUILTIN], to_name_list(background)
    parts = load_study_parts(warehouse, set_names, study_column)
    tree = merge_trees(part.profiles.tree for part in parts)
    labels = {label for part in parts for label in part.profiles.samples["cell_type"]}
    default_types = list_default_types(parts, tree)
    study_types = resolve_ranked_types(level, types, labels, default=default_types, tree=tree)
    train_types = resolve_ranked_types(None, train_types, labels, default=study_types, tree=tree)
    background_parts = load_study_parts(warehouse, background_names)
    planner = _FoldPlanner(parts, background_parts, study_types, train_types, tree)
    dataset_names = to_name_list(datasets)
    studies = to_name_list(hold_out) or ([] if dataset_names else planner.list_studies())
    for study in set(studies).difference(planner.list_studies()):
        raise build_unknown_name_error("study", study, planner.list_studies())
    entrants = resolve_fold_entrants(warehouse, methods, accept_licence)
    mixing = {"design": parse_choice("design", design, DESIGNS), "n": n, "noise": noise}

    test_datasets = load_datasets_with_truth(warehouse, dataset_names) if dataset_names else []
    folds = list(map(planner.build_dataset_fold, test_datasets))
    with manage_study_mixtures(warehouse) as ensure_mixtures:
        mixture_folds = {
            study: planner.build_mixture_fold(study, ensure_mixtures, mixing | {"seed": seed})
            for study in studies
        }
        folds += filter(None, mixture_folds.values())
        if not folds:
            raise InputError(
                f"None of the studies {format_examples(studies, 10)} has {MIN_MIXED_TYPE_COUNT} "
                "cell types of which the other studies have two samples. Add studies with "
                "--profiles, or split a set with --study-column.",
                code="too_few_studies",
            )
        runs = run_method_groups(
            warehouse,
            [(fold.dataset, bind_fold(entrants, fold)) for fold in folds],
            seed=seed,
            scheduler=scheduler,
        )

    benchmark = record_benchmark(
        warehouse,
        runs,
        level=level,
        types=study_types if types else None,
        bootstraps=bootstraps,
        seed=seed,
        tags={"study": "cross-validation"} | tags,
    )
    skipped_studies = [study for study, fold in mixture_folds.items() if fold is None]
    notes = _describe_folds(folds, skipped_studies, benchmark)
    notes += [note for note in benchmark.notes if note.code != "pairs_changed"]
    parameters: dict[str, Any] = {
        "profiles": set_names,
        "background": background_names,
        "study_column": study_column,
        "types": study_types,
        "bootstraps": bootstraps,
        "seed": seed,
    }
    return save_study_results(
        warehouse,
        "cross-validation",
        parameters=parameters | (mixing if studies else {}),
        runs=runs,
        tables={"cross_validation_folds": _tabulate_folds(folds, benchmark.benchmark_id)},
        metrics=benchmark.leaderboard.set_index("entrant")[_METRICS].astype(float),
        notes=notes,
        tags=tags,
        benchmark=benchmark,
    )


def _tabulate_folds(folds: Sequence[Fold], benchmark_id: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "benchmark_id": benchmark_id,
            "dataset": fold.dataset.name,
            "held_out": fold.held_out,
            "trained_on": list(dict.fromkeys(part.study for part in fold.training)),
            "cell_types": fold.types,
        }
        for fold in folds
    )


def _describe_folds(
    folds: Sequence[Fold], skipped: Sequence[str], benchmark: Benchmark
) -> list[Note]:
    ranked = set(benchmark.scores.query("ranked")["dataset"])
    message = (
        f"Benchmark {benchmark.benchmark_id} pools the folds ({len(ranked)}). Its intervals "
        "resample the samples of these folds, not studies."
    )
    notes = [Note("study_scope", "info", message)]
    if unranked := [fold.dataset.name for fold in folds if fold.dataset.name not in ranked]:
        message = (
            f"The leaderboard omits {len(unranked)} of {len(folds)} folds: {', '.join(unranked)}. "
            "A fold counts only if it has a ranked type and a result of every ranked method; "
            "--method and --types select others."
        )
        notes.append(Note("folds_not_ranked", "warning", message))
    if skipped:
        message = (
            f"Only trained on, as they share under {MIN_MIXED_TYPE_COUNT} cell types with the "
            f"other studies: {', '.join(skipped)}."
        )
        notes.append(Note("studies_not_held_out", "info", message))
    if any(part.set_name == BUILTIN for fold in folds for part in fold.training):
        message = (
            "The studies of `builtin` were batch-corrected together, so they are more alike than "
            "independent studies, and scores on their mixtures are optimistic."
        )
        notes.append(Note("jointly_corrected", "warning", message))
    return notes
