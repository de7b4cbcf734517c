"""What the warehouse and MLflow cost: their share of a benchmark, and queries over many runs."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mixtruth
from mixtruth.warehouse.sql_files import read_saved_queries
from mixtruth.workflows import benchmark
from mixtruth.workflows.runs import engine

sys.path.insert(0, str(Path(__file__).parents[1]))
from experiments.cohort_benchmark import add_cohorts

RUN_TABLES = ("runs", "run_values", "run_details", "run_coverage")
BENCHMARK_TABLES = (
    "benchmarks",
    "entrants",
    "benchmark_runs",
    "entrant_scores",
    "bootstrap_draws",
    "best_entrants",
)


def report_storage_share(workspace: mixtruth.Workspace) -> None:
    """Time a benchmark of every method on the twelve cohorts, with MLflow already imported."""
    import mlflow.store.tracking.sqlalchemy_store  # noqa: F401

    elapsed_seconds = {"storing": 0.0, "tracking": 0.0}

    def wrap_with_timer(function: Callable[..., Any], part: str) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments)
            elapsed_seconds[part] += time.perf_counter() - start
            return result

        return call

    engine._save_outcomes = wrap_with_timer(engine._save_outcomes, "storing")
    benchmark._save_results = wrap_with_timer(benchmark._save_results, "storing")
    benchmark.mirror_to_mlflow = wrap_with_timer(benchmark.mirror_to_mlflow, "tracking")
    start = time.perf_counter()
    workspace.benchmark()
    total = time.perf_counter() - start
    parts = ", ".join(f"{part} {seconds:.2f} s" for part, seconds in elapsed_seconds.items())
    print(f"benchmark {total:.2f} s: {parts}; together {sum(elapsed_seconds.values()) / total:.0%}")


def multiply_runs(workspace: mixtruth.Workspace, target_run_count: int) -> None:
    """Copy the one benchmark, with its runs, predictions and draws, under new ids."""
    n_runs = int(workspace.sql("SELECT max(run_id) FROM runs").iloc[0, 0])
    with workspace.warehouse.write() as transaction:
        for table in (*RUN_TABLES, *BENCHMARK_TABLES):
            shifts = []
            if table in (*RUN_TABLES, "benchmark_runs"):
                shifts.append(f"run_id + copy * {n_runs} AS run_id")
            if table in BENCHMARK_TABLES:
                shifts.append("benchmark_id + copy AS benchmark_id")
            transaction.execute(f"CREATE TEMP TABLE first_{table} AS FROM {table}")
            for copy in range(1, -(-target_run_count // n_runs)):
                replaced = ", ".join(shifts).replace("copy", str(copy))
                transaction.execute(
                    f"INSERT INTO {table} SELECT * REPLACE ({replaced}) FROM first_{table}"
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"), help="the public data")
    parser.add_argument("--runs", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        workspace = mixtruth.Workspace(directory)
        add_cohorts(workspace, arguments.data / "data" / "cohorts")
        report_storage_share(workspace)
        if not arguments.runs:
            return
        multiply_runs(workspace, arguments.runs)
        size = workspace.warehouse.database_path.stat().st_size / 1e9
        print(f"{workspace.sql('SELECT count(*) FROM runs').iloc[0, 0]:,} runs, {size:.1f} GB")
        for name in read_saved_queries():
            start = time.perf_counter()
            workspace.query(name)
            print(f"{name:28}{time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
