"""Record an analysis in the warehouse, then in MLflow."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from mixtruth.core.errors import InputError
from mixtruth.tracking.mirror import mirror_to_mlflow
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.studies import Owner, save_artifacts, save_study
from mixtruth.warehouse.tags import validate_tags
from mixtruth.workflows.runs.engine import Run

Files = Mapping[str, bytes | str | pd.DataFrame]


def record_study(
    warehouse: Warehouse,
    study: str,
    *,
    parameters: Mapping[str, Any] | None = None,
    metrics: Mapping[str, float] | pd.DataFrame | None = None,
    files: Files | None = None,
    runs: Sequence[Run] = (),
    run_links: Sequence[tuple[str, int]] = (),
    tables: Mapping[str, pd.DataFrame] | None = None,
    tags: Mapping[str, Any] | None = None,
) -> int:
    """Store and mirror a study. `run_links` adds runs as pairs of entrant name and run id."""
    links = [*((run.entrant.name, run.run_id) for run in runs), *run_links]
    metric_rows, valid_tags = _build_metric_rows(metrics), validate_tags(tags)
    with warehouse.write() as transaction:
        study_id = save_study(
            transaction, study, parameters or {}, links, metric_rows, tables or {}, valid_tags
        )
        save_artifacts(transaction, "study", study_id, _serialise_files(files or {}))
    mirror_to_mlflow(warehouse, "study", study_id)
    return study_id


def attach_files(warehouse: Warehouse, owner: Owner, owner_id: int, files: Files) -> None:
    """Add figures or a report to a benchmark or study, in the warehouse and in MLflow."""
    with warehouse.write() as transaction:
        save_artifacts(transaction, owner, owner_id, _serialise_files(files))
    mirror_to_mlflow(warehouse, owner, owner_id)


def _build_metric_rows(metrics: Mapping[str, float] | pd.DataFrame | None) -> pd.DataFrame:
    if isinstance(metrics, pd.DataFrame):
        table = metrics.set_axis(metrics.index.map(str)).set_axis(metrics.columns.map(str), axis=1)
        cells = [(entrant, name, value) for name in table for entrant, value in table[name].items()]
        rows = pd.DataFrame(cells, columns=["entrant", "metric", "value"])
    else:
        items = [] if metrics is None else [(str(name), value) for name, value in metrics.items()]
        rows = pd.DataFrame(items, columns=["metric", "value"])
    try:
        return rows.astype({"value": float})
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Each metric must be one number ({error}). Pass text in parameters or tables.",
            code="invalid_metric",
        ) from error


def _serialise_files(files: Files) -> dict[str, bytes]:
    def serialise_content(content: bytes | str | pd.DataFrame) -> bytes:
        if isinstance(content, pd.DataFrame):
            return content.to_parquet()
        return content.encode() if isinstance(content, str) else content

    return {name: serialise_content(content) for name, content in files.items()}
