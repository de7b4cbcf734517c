"""An `Analysis` as artifacts of its study, from which a report is built without a new test."""

import io
import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from mixtruth.analysis.results import Analysis, format_analysis_title
from mixtruth.core.notes import Note
from mixtruth.warehouse.analyses import list_dataset_studies
from mixtruth.warehouse.database import Connection
from mixtruth.warehouse.runs import load_estimate
from mixtruth.warehouse.studies import load_artifacts
from mixtruth.workflows.recording import Files

MAX_LOADED_ANALYSES = 6
_METADATA_FILE = "analysis.json"
_TABLE_FILES = {name: f"analysis-{name}.parquet" for name in ("table", "values", "curves")}
_JSON_FIELDS = ("kind", "summary", "parameters", "method", "measure", "tissue")


def serialise_analysis(analysis: Analysis, run_ids: Mapping[str, int]) -> Files:
    """Return the artifacts of `analysis`. `run_ids` has the tested run of each dataset."""
    metadata = {name: getattr(analysis, name) for name in _JSON_FIELDS} | {
        "notes": [(note.code, note.severity, note.message) for note in analysis.notes],
        "run_ids": run_ids,
    }
    tables = {file: getattr(analysis, name) for name, file in _TABLE_FILES.items()}
    return {
        _METADATA_FILE: json.dumps(metadata),
        **{file: table for file, table in tables.items() if table is not None},
    }


def load_latest_analyses(connection: Connection, dataset_id: int) -> list[Analysis]:
    """Load a dataset's latest analysis of each `Analysis.title`, latest first."""
    analyses: dict[str, Analysis] = {}
    for study_id, content in list_dataset_studies(connection, dataset_id, _METADATA_FILE):
        metadata = json.loads(content)
        title = format_analysis_title(metadata["kind"], metadata["parameters"])
        if title not in analyses and len(analyses) < MAX_LOADED_ANALYSES:
            analyses[title] = _load_analysis(connection, study_id, metadata)
    return list(analyses.values())


def _load_analysis(connection: Connection, study_id: int, metadata: Mapping[str, Any]) -> Analysis:
    files = load_artifacts(connection, "study", study_id)
    estimates = {
        name: load_estimate(connection, run_id) for name, run_id in metadata["run_ids"].items()
    }
    return Analysis(
        **{name: metadata[name] for name in _JSON_FIELDS},
        **{
            name: pd.read_parquet(io.BytesIO(files[file]))
            for name, file in _TABLE_FILES.items()
            if file in files
        },
        notes=tuple(Note(*fields) for fields in metadata["notes"]),
        tree=next(iter(estimates.values())).tree,
        estimates=estimates,
        study_id=study_id,
    )
