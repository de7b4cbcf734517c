"""The context study: are cancer-associated cells estimated less accurately than healthy ones?"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from mixtruth.core.cell_types import COARSE, merge_trees
from mixtruth.core.errors import InputError, NotApplicableError, build_unknown_name_error
from mixtruth.core.notes import Note
from mixtruth.profiles.builtin import load_builtin_profiles
from mixtruth.scoring.context import fit_dataset_effects, select_comparable_scores
from mixtruth.scoring.pairs import score_dataset
from mixtruth.scoring.scope import MIN_RANKED_SAMPLES, resolve_ranked_types
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import Dataset, list_dataset_names
from mixtruth.warehouse.profile_sets import BUILTIN, list_profile_set_names
from mixtruth.warehouse.tags import validate_tags
from mixtruth.workflows.benchmark import load_datasets_with_truth
from mixtruth.workflows.cell_types import CHALLENGE_TYPES, list_measured_types
from mixtruth.workflows.runs.engine import Run, get_scored_values, run_methods
from mixtruth.workflows.runs.entrants import resolve_entrants
from mixtruth.workflows.studies.mixtures import manage_study_mixtures, to_name_list
from mixtruth.workflows.studies.results import Study, save_study_results

SIGNIFICANCE_LEVEL = 0.05
TUMOUR_SOURCES = ("wu_breast_states", "li_kidney_states")
"""The studies in `builtin` whose cells were sampled from tumours."""


def run_context_study(
    warehouse: Warehouse,
    cancer: str | Sequence[str],
    healthy: str | Sequence[str] | None,
    methods: Iterable[Any] | None,
    *,
    level: Literal["coarse", "fine"] | None,
    types: Sequence[str] | None,
    seed: int,
    scheduler: str | None,
    accept_licence: bool,
    tags: Mapping[str, Any] | None,
) -> Study:
    """Implement `Workspace.study_context`."""
    tags = validate_tags(tags)
    contexts_by_name = _assign_contexts(to_name_list(cancer), to_name_list(healthy) or [BUILTIN])
    stored_datasets = _load_stored_datasets(warehouse, list(contexts_by_name))
    tree = merge_trees(dataset.tree for dataset in stored_datasets.values())
    measured_types = list_measured_types(stored_datasets.values())
    requested_types = resolve_ranked_types(
        level, types, measured_types, default=CHALLENGE_TYPES, tree=tree
    )
    entrants = resolve_entrants(warehouse, methods, accept_licence=accept_licence)
    if len(entrants) < 2:
        raise InputError(
            "The context study tests across methods, so it requires at least two, not only "
            f"{entrants[0].name}. Add another --method.",
            code="too_few_methods",
        )
    # Every context gets the same components, so that none is harder only for having more types.
    fits_coarse_level = all(
        any(tree.is_within(cell_type, group) for group in COARSE) for cell_type in requested_types
    )
    design = {
        "design": "unconstrained",
        "level": "coarse" if fits_coarse_level else None,
        "seed": seed,
    }
    with manage_study_mixtures(warehouse) as ensure_mixtures:
        contexts = {}
        for name, context in contexts_by_name.items():
            dataset = stored_datasets.get(name) or ensure_mixtures(
                name[:100], [name], **design, where=_build_sample_filter(name, context)
            )
            contexts[dataset] = context
        runs = run_methods(warehouse, list(contexts), entrants, seed=seed, scheduler=scheduler)

        scores = select_comparable_scores(_compute_correlations(runs, contexts, requested_types))
        has_both_contexts = scores.groupby("cell_type")["context"].transform("nunique") == 2
        scores = scores[has_both_contexts].reset_index(drop=True)
        if scores.empty:
            raise NotApplicableError(
                "No cell type can be compared. A type requires non-constant truth in at least "
                f"{MIN_RANKED_SAMPLES} samples of a healthy and of a cancer dataset, and two "
                "methods that estimate it in every dataset that has it.",
                code="no_comparable_types",
            )
    effects, anova = fit_dataset_effects(scores.drop(columns="context"))
    dataset_contexts = {dataset.name: context for dataset, context in contexts.items()}
    effects.insert(2, "context", effects["dataset"].map(dataset_contexts))
    type_means = scores.groupby(["entrant", "context", "cell_type"])["pearson"].mean()
    context_means = type_means.groupby(["entrant", "context"]).mean().reset_index()
    metrics = context_means.pivot(index="entrant", columns="context", values="pearson")
    dataset_names = {
        context: [name for name, value in dataset_contexts.items() if value == context]
        for context in ("healthy", "cancer")
    }
    return save_study_results(
        warehouse,
        "context",
        parameters={**dataset_names, "types": sorted(set(scores["cell_type"])), "seed": seed},
        runs=runs,
        tables={"context_scores": scores, "context_effects": effects, "context_anova": anova},
        metrics=metrics.add_prefix("pearson/"),
        notes=_build_notes(effects, requested_types),
        tags=tags,
    )


def _assign_contexts(cancer: list[str], healthy: list[str]) -> dict[str, str]:
    if not cancer:
        raise InputError(
            "The context study requires cancer-associated cells: name a dataset with truth or a "
            "profile set with --cancer. Add single cells with `mixtruth profiles add`.",
            code="missing_cancer_context",
        )
    if shared_names := sorted(set(cancer) & set(healthy)):
        raise InputError(
            f"{shared_names[0]!r} cannot be both healthy and cancer-associated. Pass different "
            "names to --cancer and --healthy.",
            code="conflicting_contexts",
        )
    return dict.fromkeys(healthy, "healthy") | dict.fromkeys(cancer, "cancer")


def _build_sample_filter(set_name: str, context: str) -> dict[str, list[str]] | None:
    """Return the `where` filter for the samples in `context`, or None if all of them are."""
    if (set_name, context) != (BUILTIN, "healthy"):
        return None
    sources = set(load_builtin_profiles().samples["source"])
    return {"source": sorted(sources.difference(TUMOUR_SOURCES))}


def _load_stored_datasets(warehouse: Warehouse, names: list[str]) -> dict[str, Dataset]:
    """Load the `names` that are datasets. Every other name must be a profile set."""
    with warehouse.read() as connection:
        dataset_names = list_dataset_names(connection)
        valid_names = [*dataset_names, *list_profile_set_names(connection)]
    for name in names:
        if name not in valid_names:
            raise build_unknown_name_error("dataset or profile set", name, valid_names)
    stored_names = [name for name in names if name in dataset_names]
    datasets = load_datasets_with_truth(warehouse, stored_names) if stored_names else []
    return {dataset.name: dataset for dataset in datasets}


def _compute_correlations(
    runs: list[Run], contexts: dict[Dataset, str], cell_types: Sequence[str]
) -> pd.DataFrame:
    rows = []
    for dataset, context in contexts.items():
        assert dataset.truth
        values = {
            run.entrant.name: get_scored_values(run) for run in runs if run.dataset is dataset
        }
        pairs, _ = score_dataset(dataset.name, values, dataset.truth, kinds={})
        rows += [
            (entrant, pair.cell_type, dataset.name, context, pearson)
            for pair in pairs
            if pair.cell_type in cell_types and pair.n_samples >= MIN_RANKED_SAMPLES
            for entrant, pearson in zip(pair.entrants, pair.scores[0, :, 0], strict=True)
        ]
    return pd.DataFrame(rows, columns=["entrant", "cell_type", "dataset", "context", "pearson"])


def _build_notes(effects: pd.DataFrame, requested_types: Sequence[str]) -> list[Note]:
    significant_effects = effects[effects["p_one_sided_holm"] < SIGNIFICANCE_LEVEL]
    findings = "; ".join(
        f"{', '.join(rows['cell_type'])} in {dataset}"
        for dataset, rows in significant_effects.groupby("dataset")
    )
    notes = [
        Note(
            "context_effects",
            "info",
            f"Worse than average (one-sided p < {SIGNIFICANCE_LEVEL} after Holm's correction of "
            f"{len(effects)} tests): {findings or 'nothing'}.",
        ),
        Note(
            "context_confounders",
            "warning",
            "Datasets also differ in platform, genes and the spread of their fractions; the test "
            "cannot separate these from the state of the cells.",
        ),
    ]
    tested_types = set(effects["cell_type"])
    if untested_types := [name for name in requested_types if name not in tested_types]:
        message = f"Not tested, as they lack a context or two methods: {', '.join(untested_types)}."
        notes.append(Note("types_not_tested", "info", message))
    return notes
