"""Load the parts of a benchmark or study that are mirrored to MLflow."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from mixtruth.scoring.uncertainty import MIN_RANKED_SAMPLES
from mixtruth.warehouse.database import Connection, Relation, make_selector
from mixtruth.warehouse.sql_files import quote_identifier
from mixtruth.warehouse.studies import Owner
from mixtruth.warehouse.tags import load_tags

# As in the report: a dataset's mean covers the ranked pairs, so their mean is the overall score;
# a type's mean omits the datasets that are too small to rank, unless all are.
_MEAN_SCORES = f"""
    WITH chosen AS (FROM entrant_scores WHERE benchmark_id = $id AND pearson IS NOT NULL)
    SELECT entrant, 'pearson_by_dataset/' || dataset, avg(pearson)
    FROM chosen WHERE ranked GROUP BY entrant, dataset
    UNION ALL
    SELECT entrant, 'pearson_by_type/' || cell_type, avg(pearson)
    FROM chosen
    WHERE n_samples >= {MIN_RANKED_SAMPLES}
        OR (SELECT max(n_samples) FROM chosen) < {MIN_RANKED_SAMPLES}
    GROUP BY entrant, cell_type
"""
_STUDY_TABLES = """
    SELECT lower(table_name) FROM duckdb_columns()
    WHERE schema_name = 'main' AND lower(column_name) = 'study_id'
"""
_DETAILED_PREDICTIONS = """
    WITH details AS (
        FROM run_details WHERE run_id IN (SELECT run_id FROM study_runs WHERE study_id = $id)
    ),
    statistics AS (
        SELECT
            run_id, sample, regexp_replace(detail, '_(low|high|p)$', '') AS cell_type,
            max(value) FILTER (ends_with(detail, '_low')) AS low,
            max(value) FILTER (ends_with(detail, '_high')) AS high,
            max(value) FILTER (ends_with(detail, '_p')) AS p
        FROM details GROUP BY ALL
    ),
    flags AS (SELECT run_id, sample, nullif(text, '') AS flag FROM details WHERE detail = 'flag')
    SELECT entrant, dataset, sample, cell_type, value, low, high, p, flag
    FROM study_runs
    JOIN predictions USING (run_id)
    JOIN dataset_samples USING (dataset_id, sample)
    LEFT JOIN statistics USING (run_id, sample, cell_type)
    LEFT JOIN flags USING (run_id, sample)
    WHERE study_id = $id
    ORDER BY sample_index, cell_type
"""


@dataclass(frozen=True, eq=False)
class TrackedResult:
    row: dict[str, Any]
    """Its row of `benchmarks` or `studies`."""
    runs: pa.Table
    """The rows of its runs, with `entrant`, provenance, and the dataset's `digest` and `origin`."""
    predictions: pa.Table
    metrics: dict[str | None, dict[str, float | None]]
    """By entrant and metric name; the entrant None holds a study's overall metrics."""
    tables: dict[str, pa.Table]
    tags: dict[str, str]


def list_tracking_keys(connection: Connection) -> dict[tuple[Owner, int], str]:
    """Return the key that identifies each benchmark and study in MLflow, oldest first.

    Copies of a workspace share its id and assign the same ids, so the key includes the timestamp.
    """
    rows = connection.execute(
        """
        SELECT owner, owner_id, md5(concat(workspace_id, owner, owner_id, content_key, created_at))
        FROM workspace, (
            SELECT 'benchmark', benchmark_id, benchmark_key, created_at FROM benchmarks
            UNION ALL
            SELECT 'study', study_id, study_key, created_at FROM studies
        ) AS recorded (owner, owner_id, content_key, created_at)
        ORDER BY created_at
        """
    )
    return {(owner, owner_id): key for owner, owner_id, key in rows.fetchall()}


def list_requested_options(connection: Connection, benchmark_id: int | None) -> list[str]:
    """Return the names of the options that any entrant of a benchmark sets, such as in a sweep."""
    rows = connection.execute("SELECT options FROM entrants WHERE benchmark_id = ?", [benchmark_id])
    return sorted({name for (options,) in rows.fetchall() for name in json.loads(options)})


def load_tracked_benchmark(connection: Connection, benchmark_id: int) -> TrackedResult:
    """Load a benchmark with its result tables. Its `row` also has the `pair_set`."""
    select = make_selector(connection, "benchmark_id", benchmark_id)
    [row] = select("*", "benchmarks").to_arrow_table().to_pylist()
    [(row["pair_set"],)] = select("min(pair_set)", "ranked_pairs").fetchall()
    relations = {
        "leaderboard": select("*", "leaderboard", "ORDER BY rank NULLS LAST"),
        "scores": select("*", "entrant_scores", "ORDER BY dataset, cell_type"),
        "scored_predictions": select(
            "entrant, dataset, sample, cell_type, predicted, measured",
            "scored_predictions",
            "ORDER BY dataset, cell_type, sample",
        ),
        "bootstraps": select("*", "bootstrap_draws"),
    }
    tables = {name: relation.to_arrow_table() for name, relation in relations.items()}
    metrics = _group_metrics(connection.sql(_MEAN_SCORES, params={"id": benchmark_id}))
    runs, predictions = _load_runs(select, "benchmark_runs")
    tags = load_tags(connection, "benchmark", benchmark_id)
    return TrackedResult(row, runs, predictions, metrics, tables, tags)


def load_tracked_study(connection: Connection, study_id: int) -> TrackedResult:
    """Load a study with its result tables. A deconvolution's predictions include their details."""
    select = make_selector(connection, "study_id", study_id)
    [row] = select("*", "studies").to_arrow_table().to_pylist()
    # A user can drop or rename their own table, which must not stop the mirror.
    existing = connection.execute(_STUDY_TABLES).fetchall()
    names = [name for name in row["result_tables"] if (name.lower(),) in existing]
    tables = {name: select("*", quote_identifier(name)).to_arrow_table() for name in names}
    metrics = _group_metrics(select("entrant, metric, value", "study_metrics"))
    runs, predictions = _load_runs(select, "study_runs")
    if row["study"] == "deconvolution":
        predictions = connection.sql(
            _DETAILED_PREDICTIONS, params={"id": study_id}
        ).to_arrow_table()
    tags = load_tags(connection, "study", study_id)
    return TrackedResult(row, runs, predictions, metrics, tables, tags)


def _load_runs(select: Callable[..., Relation], link_table: str) -> tuple[pa.Table, pa.Table]:
    runs = select(
        "entrant, runs.*, digest, origin, run_provenance.* EXCLUDE (run_id)",
        f"{link_table} JOIN runs USING (run_id) JOIN dataset_versions USING (dataset_id) "
        "LEFT JOIN run_provenance USING (run_id)",
        "ORDER BY runs.run_id",
    )
    predictions = select(
        "entrant, dataset, sample, cell_type, value",
        f"{link_table} JOIN predictions USING (run_id)",
    )
    return runs.to_arrow_table(), predictions.to_arrow_table()


def _group_metrics(rows: Relation) -> dict[str | None, dict[str, float | None]]:
    metrics: dict[str | None, dict[str, float | None]] = {}
    for entrant, name, value in rows.fetchall():
        metrics.setdefault(entrant, {})[name] = value
    return metrics
