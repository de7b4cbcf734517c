"""Run methods on datasets with truth, rank them, and store and mirror the results."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pandas as pd

from mixtruth.core.cell_types import merge_trees
from mixtruth.core.digests import compute_digest, get_code_version, to_json
from mixtruth.core.errors import InputError
from mixtruth.core.files import PathLike
from mixtruth.core.notes import Note
from mixtruth.methods.registry import list_default_method_specs
from mixtruth.scoring.pairs import CONSENSUS
from mixtruth.scoring.ranking import Ranking, check_bootstrap_options, rank_methods
from mixtruth.scoring.scope import resolve_ranked_types
from mixtruth.tracking.mirror import mirror_to_mlflow
from mixtruth.warehouse.benchmarks import (
    Benchmark,
    find_benchmark,
    find_incomparable_entry,
    load_benchmark,
    save_benchmark,
    update_last_asked_at,
)
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import Dataset, list_default_datasets, load_dataset
from mixtruth.warehouse.frames import to_long
from mixtruth.warehouse.tags import validate_tags
from mixtruth.workflows.cell_types import list_measured_types
from mixtruth.workflows.runs.engine import Run, get_scored_values, run_methods
from mixtruth.workflows.runs.entrants import resolve_entrants
from mixtruth.workflows.runs.leakage import find_shared_sources
from mixtruth.workflows.runs.sweeps import read_config


def run_benchmark(
    warehouse: Warehouse,
    dataset_names: Sequence[str] | None = None,
    methods: Iterable[Any] | None = None,
    *,
    level: Literal["coarse", "fine"] | None = None,
    types: Sequence[str] | None = None,
    bootstraps: int | None = None,
    seed: int | None = None,
    config_path: PathLike | None = None,
    time_limit: float | None = None,
    scheduler: str | None = None,
    accept_licence: bool = False,
    tags: Mapping[str, Any] | None = None,
) -> Benchmark:
    """Implement `Workspace.benchmark`."""
    tags = validate_tags(tags)
    config = read_config(config_path) if config_path else {}
    dataset_names = dataset_names or config.get("datasets")
    if not (level or types):
        level, types = config.get("level"), config.get("types")
    bootstraps = config.get("bootstraps", 1000) if bootstraps is None else bootstraps
    seed = config.get("seed", 0) if seed is None else seed
    check_bootstrap_options(bootstraps, seed)
    datasets = load_datasets_with_truth(warehouse, dataset_names)
    measured_types = list_measured_types(datasets)
    tree = merge_trees(dataset.tree for dataset in datasets)
    ranked_types = resolve_ranked_types(level, types, measured_types, tree=tree)
    types = list(ranked_types) if types else None
    if level or types:
        _require_measured_type(ranked_types, measured_types)
    if isinstance(methods, list | tuple):  # ranking always adds the consensus
        methods = [method for method in methods if method != CONSENSUS]
    resolve = partial(
        resolve_entrants, warehouse, accept_licence=accept_licence, time_limit=time_limit
    )
    defaults = [spec for dataset in datasets for spec in list_default_method_specs(dataset.species)]
    entrants = resolve(
        [*config.get("methods", ()), *(resolve(methods) if methods else ())],
        defaults=list(dict.fromkeys(defaults)),
    )
    runs = run_methods(warehouse, datasets, entrants, seed=seed, scheduler=scheduler)
    return record_benchmark(
        warehouse, runs, level=level, types=types, bootstraps=bootstraps, seed=seed, tags=tags
    )


def record_benchmark(
    warehouse: Warehouse,
    runs: list[Run],
    *,
    level: str | None = None,
    types: Sequence[str] | None = None,
    bootstraps: int = 1000,
    seed: int = 0,
    tags: Mapping[str, Any] | None = None,
) -> Benchmark:
    """Rank `runs`, grouped by entrant name, then store and mirror the result.

    A repeat with equal runs, settings and `tags` returns the stored benchmark.
    """
    tags = validate_tags(tags)
    settings = {"level": level, "types": types, "n_bootstraps": bootstraps, "seed": seed}
    benchmark_key = compute_digest(
        sorted((run.entrant.name, run.run_id) for run in runs), settings, tags, get_code_version()
    )
    with warehouse.read() as connection:
        benchmark_id = find_benchmark(connection, benchmark_key)
    if benchmark_id:
        with warehouse.write() as transaction:
            update_last_asked_at(transaction, benchmark_id)
    else:
        ranking = _rank_runs(runs, level=level, types=types, bootstraps=bootstraps, seed=seed)
        fields = settings | {
            "benchmark_key": benchmark_key,
            "datasets": sorted({run.dataset.name for run in runs}),
            "code_version": get_code_version(),
            "notes": ranking.notes,
        }
        benchmark_id = _save_results(warehouse, fields, ranking, runs, tags)
    mirror_to_mlflow(warehouse, "benchmark", benchmark_id)
    with warehouse.read() as connection:
        benchmark = load_benchmark(connection, benchmark_id)
        earlier_entry = find_incomparable_entry(connection, benchmark_id)
    if earlier_entry is None:
        return benchmark
    earlier_id, entrant = earlier_entry
    message = (
        f"Benchmark {earlier_id} was ranked on other pairs, so its scores are not comparable with "
        f"these. To compare on shared pairs: mixtruth compare-runs "
        f"{shlex.quote(f'{earlier_id}/{entrant}')} {benchmark_id}/ENTRANT"
    )
    return replace(benchmark, notes=(*benchmark.notes, Note("pairs_changed", "info", message)))


def load_datasets_with_truth(warehouse: Warehouse, names: Sequence[str] | None) -> list[Dataset]:
    """Load `names`, or the default datasets, sorted by name. Each must have truth."""
    warehouse.require_exists()
    names = [names] if isinstance(names, str) else names
    with warehouse.read() as connection:
        names = sorted(set(names or list_default_datasets(connection)))
        datasets = [load_dataset(connection, name) for name in names]
    without_truth = [dataset.name for dataset in datasets if dataset.truth is None]
    if without_truth or not datasets:
        subject = f"The dataset {without_truth[0]!r} has no" if without_truth else "No dataset has"
        raise InputError(
            f"{subject} truth to score against. Add it with `mixtruth dataset add --truth`, or "
            "create mixtures with `mixtruth simulate`.",
            code="missing_truth",
        )
    return datasets


def _require_measured_type(types: Sequence[str], measured_types: set[str]) -> None:
    if measured_types.isdisjoint(types):
        raise InputError(
            f"No dataset measures {', '.join(types)}. Choose from the measured types: "
            f"{', '.join(sorted(measured_types))}.",
            code="types_not_measured",
        )


def _rank_runs(runs: list[Run], **settings: Any) -> Ranking:
    predictions, kinds, truths, subjects = {}, {}, {}, {}
    for run in runs:
        dataset = run.dataset
        assert dataset.truth
        truths[dataset.name] = dataset.truth
        if run.estimate is None:
            continue
        if "subject" in dataset.samples:
            subjects[dataset.name] = dataset.samples["subject"]
        kinds[run.entrant.name] = run.estimate.kind
        predictions[run.entrant.name, dataset.name] = get_scored_values(run)
    return rank_methods(predictions, truths, kinds=kinds, subjects=subjects, **settings)


def _save_results(
    warehouse: Warehouse,
    fields: dict[str, Any],
    ranking: Ranking,
    runs: list[Run],
    tags: dict[str, str],
) -> int:
    run_rows = pd.DataFrame(
        {
            "entrant": run.entrant.name,
            "run_id": run.run_id,
            "shared_sources": find_shared_sources(run.entrant, run.dataset),
        }
        for run in runs
    )
    tables = {
        "entrants": _build_entrant_rows(ranking.leaderboard, runs),
        "benchmark_runs": run_rows,
        "entrant_scores": ranking.scores,
        "substituted_values": _build_substituted_rows(runs),
        "bootstrap_draws": ranking.draws,
        "best_entrants": ranking.best_by_type,
    }
    with warehouse.write() as transaction:
        return save_benchmark(transaction, fields, tables, tags)


def _build_substituted_rows(runs: list[Run]) -> pd.DataFrame:
    """Return the scored values of each cell type in which they differ from the run's estimate."""
    parts = []
    for run in {run.run_id: run for run in runs}.values():
        if run.estimate is None:
            continue
        scored, estimated = get_scored_values(run), run.estimate.values
        if names := [name for name in scored if not scored[name].equals(estimated.get(name))]:
            rows = to_long(scored[names].astype(float), "cell_type", "value")
            parts.append(rows.to_pandas().assign(run_id=run.run_id))
    return pd.concat(parts) if parts else pd.DataFrame()


def _build_entrant_rows(leaderboard: pd.DataFrame, runs: list[Run]) -> pd.DataFrame:
    """Extend `leaderboard` with entrant metadata, and with rows for entrants without results."""
    rows = []
    for name in dict.fromkeys(run.entrant.name for run in runs):
        entrant_runs = [run for run in runs if run.entrant.name == name]
        entrant = entrant_runs[0].entrant
        options = (
            entrant.options if entrant.requested_options is None else entrant.requested_options
        )
        finished_runs = [run for run in entrant_runs if run.estimate]
        leaked_datasets = [
            run.dataset.name
            for run in finished_runs
            if find_shared_sources(run.entrant, run.dataset)
        ]
        rows.append(
            {
                "entrant": entrant.name,
                "method": entrant.method,
                "reference": ", ".join(sorted({run.entrant.reference for run in entrant_runs})),
                "options": to_json(options),
                "leakage": ", ".join(leaked_datasets) or None,
                "failure": None if finished_runs else f"No result: {entrant_runs[0].reason}",
            }
        )
    table = leaderboard.merge(pd.DataFrame(rows), on="entrant", how="outer")
    # Only the consensus is unmatched, because it has no runs.
    table = table.fillna({"method": table["entrant"], "reference": "none", "options": "{}"})
    return table.assign(note=table["failure"].combine_first(table["note"])).drop(columns="failure")
