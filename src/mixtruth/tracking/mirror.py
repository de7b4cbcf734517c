"""Mirror the warehouse to MLflow: a parent run per benchmark or study, a child per entrant.

The warehouse is committed first, and a parent is marked finished last. So an interrupted
mirror shows as unfinished, and the next synchronisation replaces it.
"""

import hashlib
import json
import logging
import math
import re
import shutil
import tempfile
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixtruth.core.errors import MixtruthError, WorkspaceError
from mixtruth.core.progress import track_progress
from mixtruth.tracking.artifacts import Artifacts, write_artifacts
from mixtruth.tracking.client import (
    get_artifact_directory,
    get_tracking_server,
    open_mlflow,
    redact_password,
)
from mixtruth.tracking.parameters import format_value
from mixtruth.tracking.records import RunRecord, build_record, load_result
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.studies import Owner, load_artifacts
from mixtruth.warehouse.tracking_data import list_tracking_keys

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

KEY_TAG = "mixtruth.key"
_FILES_TAG, _RUN_COUNT_TAG, _PARENT_TAG = "mixtruth.files", "mixtruth.runs", "mlflow.parentRunId"
# Increment the version when the content of a run changes, so that `sync` updates older runs.
_LAYOUT_TAG, _LAYOUT_VERSION = "mixtruth.layout", "2"
_MAX_TEXT_LENGTH = 5000  # MLflow refuses longer parameters and tags

log = logging.getLogger(__name__)


def mirror_to_mlflow(warehouse: Warehouse, owner: Owner, owner_id: int) -> None:
    """Log one benchmark or study. It is already stored, so a failure only logs a warning."""
    try:
        _synchronise(warehouse, (owner, owner_id))
    except MixtruthError as error:
        log.warning("The result is stored in the warehouse. %s", error)


def sync_mlflow(warehouse: Warehouse) -> int:
    """Log the benchmarks and studies that MLflow lacks, and return their count."""
    warehouse.require_exists()
    return _synchronise(warehouse, None)


def _synchronise(warehouse: Warehouse, target: tuple[Owner, int] | None) -> int:
    with warehouse.read() as connection:
        keys = list_tracking_keys(connection)
    try:
        with open_mlflow(warehouse) as (client, experiment_id):
            # An empty local store may have been recreated, so it receives every result.
            if target and (
                get_tracking_server() or client.search_runs([experiment_id], max_results=1)
            ):
                keys = {target: keys[target]}
            return sum(
                _mirror_result(warehouse, client, experiment_id, *owner, key)
                for owner, key in track_progress(keys.items(), "Logging to MLflow")
            )
    except MixtruthError:
        raise
    except Exception as error:
        cause = str(error).splitlines()[0][:300] if str(error) else repr(error)
        location = get_tracking_server() or warehouse.path / "mlflow.db"
        problem = redact_password(f"MLflow at {location} was not updated: {cause}")
        raise WorkspaceError(
            f"{problem}. Once that is fixed, run `mixtruth sync`.", code="mlflow_sync_failed"
        ) from error


def _mirror_result(
    warehouse: Warehouse,
    client: MlflowClient,
    experiment_id: str,
    owner: Owner,
    owner_id: int,
    key: str,
) -> bool:
    runs = client.search_runs([experiment_id], f"tags.`{KEY_TAG}` = '{key}'", max_results=50_000)
    parents = [run for run in runs if _PARENT_TAG not in run.data.tags]
    has_all_runs = [parent.data.tags.get(_RUN_COUNT_TAG) for parent in parents] == [str(len(runs))]
    is_complete = has_all_runs and all(_is_run_complete(warehouse, run) for run in runs)
    is_current = is_complete and parents[0].data.tags.get(_LAYOUT_TAG) == _LAYOUT_VERSION
    with warehouse.read() as connection:
        result = None if is_current else load_result(connection, owner, owner_id)
        artifacts = load_artifacts(connection, owner, owner_id)
    if not is_complete:
        for run in runs:
            client.delete_run(run.info.run_id)
            shutil.rmtree(get_artifact_directory(warehouse) / run.info.run_id, ignore_errors=True)
    if result:
        record = build_record(owner, result)
        record = replace(record, tags=record.tags | {_RUN_COUNT_TAG: str(1 + len(record.children))})
        # Runs of an older layout are updated in place, which keeps their links and users' edits.
        existing_runs = {run.data.tags.get("warehouse_id", ""): run for run in runs if is_complete}
        parents = [_log_run(client, experiment_id, record, {KEY_TAG: key}, existing_runs)]
        client.set_tag(parents[0].info.run_id, _LAYOUT_TAG, _LAYOUT_VERSION)
    parent = parents[0]
    checksum = hashlib.sha256(b"".join(artifacts.values())).hexdigest()
    if artifacts and parent.data.tags.get(_FILES_TAG) != checksum:
        _upload_artifacts(client, parent.info.run_id, artifacts)
        client.set_tag(parent.info.run_id, _FILES_TAG, checksum)
    return not is_complete


def _is_run_complete(warehouse: Warehouse, run: Run) -> bool:
    lacks_artifacts = (
        not get_tracking_server()
        and not (get_artifact_directory(warehouse) / run.info.run_id).is_dir()
    )
    return run.info.status != "RUNNING" and not lacks_artifacts


def _log_run(
    client: MlflowClient,
    experiment_id: str,
    record: RunRecord,
    shared_tags: dict[str, str],
    existing_runs: dict[str, Run],
) -> Run:
    """Log `record` and its children, reusing the `existing_runs`, which are by warehouse id."""
    from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag

    start_milliseconds = int(record.created_at.replace(tzinfo=UTC).timestamp() * 1000)
    tags = {name: _truncate_value(value) for name, value in record.tags.items() if value}
    tags |= shared_tags | {"warehouse_id": record.warehouse_id}
    run = existing_runs.get(record.warehouse_id) or client.create_run(
        experiment_id, start_milliseconds, tags, record.name
    )
    run_id = run.info.run_id
    # MLflow can neither delete a metric nor change a parameter. The highest step is displayed.
    metrics = {name: math.nan for name in run.data.metrics if name.startswith("pearson_by_")}
    metrics |= _sanitise_names(record.metrics)
    step = int(record.warehouse_id in existing_runs)
    client.log_batch(
        run_id,
        [
            Metric(name, float(value), start_milliseconds, step)
            for name, value in metrics.items()
            if value != run.data.metrics.get(name)
        ],
        [
            Param(name, _truncate_value(value))
            for name, value in _sanitise_names(record.parameters).items()
            if name not in run.data.params
        ],
        [RunTag(name, value) for name, value in tags.items() if name not in run.data.tags],
        synchronous=True,
    )
    if record.datasets:
        inputs = [
            DatasetInput(Dataset(name, digest[:32], "mixtruth", json.dumps({"origin": origin})))
            for name, digest, origin in record.datasets
        ]
        client.log_inputs(run_id, inputs)
    _upload_artifacts(client, run_id, record.files)
    # MLflow lists the newest first, so the best entrant gets the latest time.
    for rank, child in enumerate(record.children, start=1):
        backdated_child = replace(
            child, created_at=record.created_at - timedelta(milliseconds=rank)
        )
        child_tags = shared_tags | {_PARENT_TAG: run_id}
        _log_run(client, experiment_id, backdated_child, child_tags, existing_runs)
    client.set_terminated(run_id, record.status, start_milliseconds + int(1000 * record.seconds))
    return run


def _upload_artifacts(client: MlflowClient, run_id: str, files: Artifacts) -> None:
    with tempfile.TemporaryDirectory() as directory:
        write_artifacts(files, Path(directory))
        client.log_artifacts(run_id, directory)


def _sanitise_names(values: dict[str, Any]) -> dict[str, Any]:
    """Return `values` without None, under distinct names that MLflow accepts."""
    name_counts: dict[str, int] = defaultdict(int)
    renamed = {}
    for name, value in values.items():
        if value is not None:
            parts = (re.sub(r"[^\w. -]|^\.+|^$", "_", part) for part in name.split("/", 1))
            valid_name = "/".join(parts)[:240]
            name_counts[valid_name] += 1
            renamed[
                valid_name
                if name_counts[valid_name] == 1
                else f"{valid_name} {name_counts[valid_name]}"
            ] = value
    return renamed


def _truncate_value(value: Any) -> str:
    return format_value(value)[:_MAX_TEXT_LENGTH]
