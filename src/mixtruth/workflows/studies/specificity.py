"""The specificity study: each cell type's estimate in purified samples of other types."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from mixtruth.core.errors import InputError, NotApplicableError, format_examples
from mixtruth.core.notes import Note
from mixtruth.scoring.scope import resolve_ranked_types
from mixtruth.scoring.spillover import compute_spillover, scale_estimates
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.profile_sets import BUILTIN
from mixtruth.warehouse.tags import validate_tags
from mixtruth.workflows.cell_types import CHALLENGE_TYPES
from mixtruth.workflows.runs.engine import get_scored_values, run_methods
from mixtruth.workflows.runs.entrants import resolve_entrants
from mixtruth.workflows.studies.mixtures import (
    load_purified_types,
    manage_study_mixtures,
    to_name_list,
)
from mixtruth.workflows.studies.results import Study, save_study_results


def run_specificity_study(
    warehouse: Warehouse,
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
    """Implement `Workspace.study_specificity`."""
    tags = validate_tags(tags)
    set_names = to_name_list(profiles) or [BUILTIN]
    labels, tree = load_purified_types(warehouse, set_names)
    requested_types = resolve_ranked_types(level, types, labels, default=CHALLENGE_TYPES, tree=tree)
    testable_types = [
        cell_type
        for cell_type in requested_types
        if any(tree.is_within(label, cell_type) for label in labels)
        and not all(tree.types_overlap(label, cell_type) for label in labels)
    ]
    if not testable_types:
        raise InputError(
            f"Spillover requires purified samples of one of {', '.join(requested_types)}, and of "
            f"another type. The profiles have {format_examples(sorted(labels), 20)}.",
            code="missing_purified_samples",
        )
    entrants = resolve_entrants(warehouse, methods, accept_licence=accept_licence)
    with manage_study_mixtures(warehouse) as ensure_mixtures:
        dataset = ensure_mixtures("pure", set_names, design="pure")
        runs = run_methods(warehouse, [dataset], entrants, seed=seed, scheduler=scheduler)

        sample_types = dataset.samples["cell_type"]
        sample_tables, mean_tables = [], []
        for run in runs:
            values = get_scored_values(run).filter(testable_types)
            scaled = scale_estimates(values, sample_types, tree=tree)
            if len(scaled):
                sample_tables.append(scaled.assign(entrant=run.entrant.name))
                mean_tables.append(compute_spillover(scaled).assign(entrant=run.entrant.name))
        if not mean_tables:
            raise NotApplicableError(
                f"None of the methods estimates any of {', '.join(testable_types)}. Choose other "
                "methods or --types.",
                code="types_not_estimated",
            )

    message = f"Scored on {len(sample_types)} purified samples of {sample_types.nunique()} types."
    notes = [Note("study_scope", "info", message)]
    if untested_types := [name for name in requested_types if name not in testable_types]:
        message = f"Not scored, as they lack purified samples: {', '.join(untested_types)}."
        notes.append(Note("types_not_tested", "info", message))
    spillover = pd.concat(mean_tables, ignore_index=True)
    metrics = spillover.pivot(index="entrant", columns="cell_type", values="spillover")
    return save_study_results(
        warehouse,
        "specificity",
        parameters={"profiles": set_names, "types": testable_types, "seed": seed},
        runs=runs,
        tables={
            "spillover": spillover,
            "spillover_samples": pd.concat(sample_tables, ignore_index=True),
        },
        metrics=metrics.add_prefix("spillover/").assign(spillover=metrics.mean(axis=1)),
        notes=notes,
        tags=tags,
    )
