"""The sensitivity study: the lowest fraction of each cell type that a method detects."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from mixtruth.admixtures.designs import BATCHES
from mixtruth.core.cell_types import LEVELS
from mixtruth.core.errors import InputError, NotApplicableError, build_unknown_name_error
from mixtruth.core.notes import Note
from mixtruth.scoring.detection import (
    DETECTION_P_VALUE,
    MIN_MIXTURES,
    find_detection_limit,
    run_spike_tests,
)
from mixtruth.scoring.scope import resolve_ranked_types
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.profile_sets import BUILTIN
from mixtruth.warehouse.tags import validate_tags
from mixtruth.workflows.cell_types import CHALLENGE_TYPES
from mixtruth.workflows.runs.engine import Run, get_scored_values, run_methods
from mixtruth.workflows.runs.entrants import resolve_entrants
from mixtruth.workflows.studies.mixtures import (
    load_purified_types,
    manage_study_mixtures,
    to_name_list,
)
from mixtruth.workflows.studies.results import Study, save_study_results

BACKGROUNDS = ("unconstrained", "biological")


def run_sensitivity_study(
    warehouse: Warehouse,
    methods: Iterable[Any] | None,
    *,
    profiles: str | Sequence[str] | None,
    level: Literal["coarse", "fine"] | None,
    types: Sequence[str] | None,
    background: Literal["unconstrained", "biological"] | None,
    spike_levels: Sequence[float] | None,
    n: int,
    seed: int,
    scheduler: str | None,
    accept_licence: bool,
    tags: Mapping[str, Any] | None,
) -> Study:
    """Implement `Workspace.study_sensitivity`."""
    tags = validate_tags(tags)
    set_names = to_name_list(profiles) or [BUILTIN]
    types_by_level = _select_spiked_types(warehouse, set_names, level, types)
    spiked_types = list(dict.fromkeys(name for names in types_by_level.values() for name in names))
    _check_design(background, spike_levels, n)
    spike_levels = None if spike_levels is None else sorted({0.0, *map(float, spike_levels)})
    backgrounds = [background] if background else list(BACKGROUNDS)
    entrants = resolve_entrants(warehouse, methods, accept_licence=accept_licence)
    with manage_study_mixtures(warehouse) as ensure_mixtures:
        designs = {
            ensure_mixtures(
                f"spike-in-{level_name}-{distribution}",
                set_names,
                design="spike-in",
                level=level_name,
                background=distribution,
                spiked=types_by_level[level_name],
                spike_levels=spike_levels,
                n=n,
                seed=seed,
            ): {"level": level_name, "distribution": distribution}
            for level_name, distribution in product(types_by_level, backgrounds)
        }
        runs = run_methods(warehouse, list(designs), entrants, seed=seed, scheduler=scheduler)

        test_tables, limit_rows = [], []
        for run in runs:
            for cell_type, tests in _test_spiked_types(run):
                key = {"entrant": run.entrant.name, **designs[run.dataset], "cell_type": cell_type}
                test_tables.append(tests.assign(**key))
                limit_rows.append(key | {"detection_limit": find_detection_limit(tests)})
        if not limit_rows:
            raise NotApplicableError(
                f"None of the methods estimates any of {', '.join(spiked_types)}. Choose other "
                "methods or --types.",
                code="types_not_estimated",
            )

    limits = pd.DataFrame(limit_rows)
    metric = "limit/" + limits["level"] + " " + limits["distribution"] + " " + limits["cell_type"]
    metrics = limits.assign(metric=metric).pivot(
        index="entrant", columns="metric", values="detection_limit"
    )
    mixture_count = sum(len(dataset.samples) for dataset in designs)
    message = (
        f"From {mixture_count:,} mixtures. A limit is the lowest fraction that differs from 0 "
        f"(p < {DETECTION_P_VALUE}) at that and every higher level; 1 if the highest does not."
    )
    return save_study_results(
        warehouse,
        "sensitivity",
        parameters={
            "profiles": set_names,
            "levels": list(types_by_level),
            "types": spiked_types,
            "backgrounds": backgrounds,
            "spike_levels": spike_levels,
            "n": n,
            "seed": seed,
        },
        runs=runs,
        tables={
            "detection_limits": limits,
            "detection_tests": pd.concat(test_tables, ignore_index=True),
        },
        metrics=metrics.assign(median_limit=metrics.median(axis=1)),
        notes=[Note("study_scope", "info", message)],
        tags=tags,
    )


def _select_spiked_types(
    warehouse: Warehouse, set_names: list[str], level: str | None, types: Sequence[str] | None
) -> dict[str, list[str]]:
    """Return, by level, the requested cell types that the profile sets have samples of."""
    labels, tree = load_purified_types(warehouse, set_names)
    level_types = resolve_ranked_types(level, None, labels, default=CHALLENGE_TYPES, tree=tree)
    available_types = [
        name for name in level_types if any(tree.is_within(label, name) for label in labels)
    ]
    requested_types = resolve_ranked_types(None, types, labels, default=available_types, tree=tree)
    if not requested_types or not set(requested_types) <= set(available_types):
        missing = [name for name in requested_types or level_types if name not in available_types]
        raise InputError(
            f"Cannot spike {', '.join(missing)}. The {level or 'coarse and fine'} types that "
            f"{', '.join(set_names)} has samples of are: {', '.join(available_types) or 'none'}.",
            code="missing_purified_samples",
        )
    types_by_level = {
        level_name: [name for name in members if name in requested_types]
        for level_name, members in LEVELS.items()
        if level == level_name or (level is None and len(set(members) & set(available_types)) > 1)
    }
    if not any(types_by_level.values()):
        raise InputError(
            "Spike-ins require two cell types of one level, but the profiles have only "
            f"{', '.join(available_types)}. Add another set with --profiles.",
            code="too_few_cell_types",
        )
    return {level_name: names for level_name, names in types_by_level.items() if names}


def _check_design(background: str | None, spike_levels: Sequence[float] | None, n: int) -> None:
    if background and background not in BACKGROUNDS:
        raise build_unknown_name_error("background", background, BACKGROUNDS)
    if n * len(BATCHES) < MIN_MIXTURES:
        raise InputError(
            f"With n = {n}, no test can reach p < {DETECTION_P_VALUE}. Use at least "
            f"{math.ceil(MIN_MIXTURES / len(BATCHES))} mixtures per batch and level.",
            code="too_few_mixtures",
        )
    if spike_levels is not None and not any(spike_levels):
        raise InputError(
            "--spike-levels requires at least one value above 0, such as 0.01 for 1%.",
            code="no_positive_spike_level",
        )


def _test_spiked_types(run: Run) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the tests of each spiked type that `run` estimates in all of that type's mixtures."""
    values, mixtures = get_scored_values(run), run.dataset.samples
    spike_levels = mixtures["spike_level"].to_numpy(dtype=float)
    for cell_type, row_indices in mixtures.groupby("spiked_type", sort=False).indices.items():
        if cell_type not in values:
            continue
        estimates = values[cell_type].to_numpy()[row_indices]
        if np.isfinite(estimates).all():
            yield str(cell_type), run_spike_tests(estimates, spike_levels[row_indices])
