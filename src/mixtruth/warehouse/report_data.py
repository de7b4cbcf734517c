"""Load everything that a report shows, so that the warehouse is closed before it is rendered."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import CellTypeTree, merge_trees
from mixtruth.core.estimates import Estimate
from mixtruth.core.notes import Note
from mixtruth.warehouse.benchmarks import Benchmark, load_benchmark
from mixtruth.warehouse.database import Connection, make_selector
from mixtruth.warehouse.datasets import Dataset, load_dataset
from mixtruth.warehouse.notes import parse_note_table
from mixtruth.warehouse.runs import load_estimate
from mixtruth.warehouse.trees import load_tree

MAX_LOADED_DATASETS = 16
MAX_LOADED_ENTRANTS = 6


@dataclass(frozen=True, eq=False)
class StoredBenchmark:
    result: Benchmark
    settings: dict[str, Any]
    """Its row of `benchmarks`."""
    draws: dict[tuple[str, str], np.ndarray]
    """The bootstrap draws of the overall score, by entrant and metric."""
    datasets: pd.DataFrame
    unfinished_runs: pd.DataFrame
    estimates: dict[Dataset, dict[str, Estimate]]
    """Of the highest-ranked entrants on the largest datasets."""
    tree: CellTypeTree


@dataclass(frozen=True, eq=False)
class StoredStudy:
    study_id: int
    kind: str
    code_version: str
    tables: dict[str, pd.DataFrame]
    runs: pd.DataFrame
    notes: tuple[Note, ...]
    tree: CellTypeTree


def load_benchmark_details(connection: Connection, benchmark_id: int | None) -> StoredBenchmark:
    """Load `benchmark_id`, by default the latest, with its draws, datasets and estimates."""
    result = load_benchmark(connection, benchmark_id)
    select = make_selector(connection, "benchmark_id", result.benchmark_id)
    runs = "benchmark_runs JOIN runs USING (run_id)"
    datasets = select(
        "DISTINCT dataset_id, versions.dataset, n_samples, n_genes, platform, truth_kind, origin",
        f"{runs} JOIN dataset_versions AS versions USING (dataset_id)",
        "ORDER BY versions.dataset",
    ).df()
    finished = select("entrant, dataset_id, run_id", runs, "AND status = 'finished'").fetchall()
    run_ids = {(entrant, dataset_id): run_id for entrant, dataset_id, run_id in finished}
    estimates = {}
    for dataset_id in datasets.nlargest(MAX_LOADED_DATASETS, "n_samples")["dataset_id"]:
        entrants = [name for name in result.leaderboard["entrant"] if (name, dataset_id) in run_ids]
        estimates[load_dataset(connection, dataset_id)] = {
            name: load_estimate(connection, run_ids[name, dataset_id])
            for name in entrants[:MAX_LOADED_ENTRANTS]
        }
    draws = select("entrant, metric, draws", "bootstrap_draws", "AND dataset IS NULL").fetchall()
    return StoredBenchmark(
        result,
        select("*", "benchmarks").to_arrow_table().to_pylist()[0],
        {(entrant, metric): np.array(values, dtype=float) for entrant, metric, values in draws},
        datasets,
        select(
            "entrant, dataset, status, reason, log",
            runs,
            "AND status <> 'finished' ORDER BY entrant, dataset",
        ).df(),
        estimates,
        _load_dataset_trees(connection, datasets["dataset_id"]),
    )


def load_latest_studies(connection: Connection, kinds: Iterable[str]) -> list[StoredStudy]:
    """Load the latest study of each of `kinds` that has result tables, in that order."""
    rows = connection.execute(
        """
        SELECT DISTINCT ON (study) study_id, study, code_version, result_tables FROM studies
        WHERE list_contains($kinds, study) AND len(result_tables) > 0
        ORDER BY list_position($kinds, study), last_asked_at DESC
        """,
        {"kinds": list(kinds)},
    ).fetchall()
    studies = []
    for study_id, kind, version, table_names in rows:
        select = make_selector(connection, "study_id", study_id)
        tables = {name: select("*", name).df() for name in table_names}
        runs = select(
            "dataset_id, dataset, method, reference", "study_runs JOIN runs USING (run_id)"
        ).df()
        notes = parse_note_table(select("*", "study_notes").df())
        tree = _load_dataset_trees(connection, runs["dataset_id"])
        studies.append(StoredStudy(study_id, kind, version, tables, runs, notes, tree))
    return studies


def _load_dataset_trees(connection: Connection, dataset_ids: pd.Series) -> CellTypeTree:
    """Return the union of the trees of `dataset_ids`."""
    rows = connection.execute(
        """
        SELECT tree_id FROM dataset_versions WHERE list_contains(?::INTEGER[], dataset_id)
        GROUP BY tree_id ORDER BY min(dataset_id)
        """,
        [dataset_ids.tolist()],
    ).fetchall()
    return merge_trees(load_tree(connection, tree_id) for (tree_id,) in rows)
