"""Convert a stored benchmark or study to MLflow runs."""

import json
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.tracking.artifacts import Artifacts, summarise_draws
from mixtruth.tracking.parameters import build_run_parameters, format_value
from mixtruth.tracking.scatter import draw_scatter_plots
from mixtruth.warehouse.database import Connection
from mixtruth.warehouse.studies import Owner
from mixtruth.warehouse.tracking_data import (
    TrackedResult,
    load_tracked_benchmark,
    load_tracked_study,
)

_OVERALL_METRICS = (
    "rank",
    "pearson",
    "pearson_low",
    "pearson_high",
    "spearman",
    "spearman_low",
    "spearman_high",
    "rmse",
    "bayes_factor",
    "n_pairs",
)
_BENCHMARK_PARAMETERS = (
    "datasets",
    "level",
    "types",
    "n_bootstraps",
    "seed",
    "code_version",
    "pair_set",
)
# The parameter that names the subject of a study, which is more informative than its id.
_SUBJECT_PARAMETERS = {"deconvolution": "dataset", "training": "reference"}


@dataclass(frozen=True)
class RunRecord:
    """One MLflow run."""

    warehouse_id: str
    name: str
    created_at: datetime
    parameters: dict[str, Any]
    metrics: dict[str, float | None] = field(default_factory=dict)
    tags: dict[str, str | None] = field(default_factory=dict)
    runs: list[dict[str, Any]] = field(default_factory=list)
    """The warehouse's runs behind it, each with its dataset's `digest` and `origin`."""
    files: Artifacts = field(default_factory=dict)
    children: list[RunRecord] = field(default_factory=list)

    @property
    def datasets(self) -> list[tuple[str, str, str]]:
        return sorted({(run["dataset"], run["digest"], run["origin"]) for run in self.runs})

    @property
    def seconds(self) -> float:
        return sum(run["seconds"] for run in self.runs)

    @property
    def status(self) -> str:
        """The MLflow status. MLflow has none for skipped runs; KILLED is the closest."""
        statuses = {run["status"] for run in self.runs}
        if not statuses or "finished" in statuses:
            return "FINISHED"
        return "FAILED" if "failed" in statuses else "KILLED"


def load_result(connection: Connection, owner: Owner, owner_id: int) -> TrackedResult:
    load = load_tracked_benchmark if owner == "benchmark" else load_tracked_study
    return load(connection, owner_id)


def build_record(owner: Owner, result: TrackedResult) -> RunRecord:
    """Return the parent run of a benchmark or study, with a child run per entrant."""
    return _build_benchmark_record(result) if owner == "benchmark" else _build_study_record(result)


def _build_benchmark_record(benchmark: TrackedResult) -> RunRecord:
    row, benchmark_id = benchmark.row, benchmark.row["benchmark_id"]
    parameters = {name: row[name] for name in _BENCHMARK_PARAMETERS}
    entrant_tables = dict(benchmark.tables)
    leaderboard = entrant_tables.pop("leaderboard")
    entries = leaderboard.to_pylist()
    parent = RunRecord(
        f"benchmark-{benchmark_id}",
        f"benchmark {benchmark_id}",
        row["created_at"],
        parameters,
        {"best_pearson": entries[0]["pearson"]},
        benchmark.tags | {"best": entries[0]["entrant"] if entries[0]["rank"] else None},
        benchmark.runs.to_pylist(),
        {"leaderboard": leaderboard, "notes.txt": "\n".join(row["notes"]).encode()},
    )

    def build_child(entry: dict[str, Any]) -> RunRecord:
        entrant = entry["entrant"]
        child = _build_entrant_record(parent, benchmark, entrant)
        tables = {name: _filter_rows(table, entrant) for name, table in entrant_tables.items()}
        tables["bootstrap_summary"] = summarise_draws(tables["bootstraps"])
        files = {**child.files, **tables}
        if len(tables["scored_predictions"]):
            files["predicted_vs_measured.svg"] = draw_scatter_plots(
                entrant, tables["scored_predictions"].to_pandas(), tables["scores"].to_pandas()
            )
        return replace(
            child,
            parameters={name: entry[name] for name in ("method", "reference")} | child.parameters,
            metrics={name: entry[name] for name in _OVERALL_METRICS} | child.metrics,
            tags=child.tags | {"leakage": entry["leakage"], "note": entry["note"]},
            files=files,
        )

    return replace(parent, children=[build_child(entry) for entry in entries])


def _build_study_record(study: TrackedResult) -> RunRecord:
    row, study_id = study.row, study.row["study_id"]
    parameters = json.loads(row["parameters"]) | {"code_version": row["code_version"]}
    subject = parameters.get(_SUBJECT_PARAMETERS.get(row["study"]))
    parent = RunRecord(
        f"study-{study_id}",
        f"{row['study']} {format_value(subject or study_id)}",
        row["created_at"],
        parameters,
        study.metrics.get(None, {}),
        dict(study.tags),
        study.runs.to_pylist(),
        study.tables,
    )
    entrants = dict.fromkeys([*study.runs["entrant"].to_pylist(), *study.metrics])
    children = [_build_entrant_record(parent, study, entrant) for entrant in entrants if entrant]
    if row["study"] != "deconvolution" or len(children) != 1:
        return replace(parent, children=children)
    # MLflow collapses child runs, so the parent repeats the content of its only child.
    [child] = children
    return replace(
        child,
        warehouse_id=parent.warehouse_id,
        name=f"{subject}: {child.name}",
        files={**parent.files, **child.files},
        children=children,
    )


def _build_entrant_record(parent: RunRecord, result: TrackedResult, entrant: str) -> RunRecord:
    """Return the parts of a child run that come from the warehouse's runs of `entrant`."""
    run_table = _filter_rows(result.runs, entrant)
    runs = run_table.to_pylist()
    predictions = _filter_rows(result.predictions, entrant)
    tags: dict[str, str | None] = dict(result.tags)
    for status in ("failed", "skipped"):
        tags[status] = ", ".join(run["dataset"] for run in runs if run["status"] == status)
    if "flag" in predictions.column_names:
        flagged_samples = predictions["sample"].filter(predictions["flag"].is_valid())
        tags["flagged"] = ", ".join(flagged_samples.unique().to_pylist())
    files: dict[str, bytes | pa.Table] = {}
    if runs:
        files = {"runs": run_table.drop_columns("source_code"), "predictions": predictions}
        files |= _build_text_files(runs)
    return RunRecord(
        f"{parent.warehouse_id}/{entrant}",
        entrant,
        parent.created_at,
        parent.parameters | build_run_parameters(runs),
        result.metrics.get(entrant, {}),
        tags,
        runs,
        files,
    )


def _build_text_files(runs: list[dict[str, Any]]) -> dict[str, bytes]:
    sections = {
        "source.txt": dict.fromkeys(run["source_code"] for run in runs if run["source_code"]),
        "notes.txt": [f"{run['dataset']}: {note}" for run in runs for note in run["notes"]],
        "errors.txt": [
            f"{run['dataset']} {run['status']}: {run['reason']}\n{run['log'] or ''}"
            for run in runs
            if run["reason"]
        ],
    }
    return {name: "\n".join(texts).encode() for name, texts in sections.items() if texts}


def _filter_rows(table: pa.Table, entrant: str) -> pa.Table:
    return table.filter(pc.equal(table["entrant"], entrant))
