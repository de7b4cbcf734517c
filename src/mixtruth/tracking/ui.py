"""Serve MLflow's UI on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from mixtruth.core.errors import InputError, WorkspaceError
from mixtruth.execution.process import terminate_group_on_exit, terminate_process
from mixtruth.tracking.client import (
    build_database_uri,
    get_artifact_directory,
    get_tracking_server,
    open_mlflow,
    redact_password,
)
from mixtruth.tracking.mirror import KEY_TAG, sync_mlflow
from mixtruth.warehouse.benchmarks import find_latest_benchmark
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.tracking_data import list_requested_options, list_tracking_keys

HOST = "127.0.0.1"
DEFAULT_PORT = 5000
STARTUP_TIMEOUT_SECONDS = 180
KEEP_VIEW_BUTTON = "Override saved view"

_SERVER_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # otherwise it downloads a list of language models
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # otherwise it starts 16 processes
}
_VIEW_NAME = "mixtruth"
_RUN_NAME_COLUMN, _RUN_NAME_WIDTH = "attributes.`Run Name`", 360
_VISIBLE_METRICS = ("rank", "pearson", "pearson_low", "pearson_high", "spearman", "rmse")


@contextmanager
def serve_ui(warehouse: Warehouse, port: int | None = None) -> Iterator[str]:
    """Serve MLflow's UI during a `with` block, and yield the URL of the runs.

    With MLFLOW_TRACKING_URI set to a server, the URL points there and no process is started.
    """
    sync_mlflow(warehouse)
    runs_path = _build_runs_url(warehouse)
    backend = get_tracking_server() or build_database_uri(warehouse.path / "mlflow.db")
    if backend.startswith(("http://", "https://")):
        yield redact_password(backend).rstrip("/") + runs_path
        return

    port = _find_free_port(port)
    with (warehouse.path / "mlflow-ui.log").open("w") as log_file:
        server = _start_server(warehouse, backend, port, log_file)
        try:
            with terminate_group_on_exit(server.pid):
                _wait_until_healthy(server, port, log_file.name)
                yield f"http://{HOST}:{port}{runs_path}"
        finally:
            terminate_process(server)


def _build_runs_url(warehouse: Warehouse) -> str:
    """Return the URL path of the latest benchmark's entrants by rank, or else of all runs.

    By default, MLflow opens a page without runs, hides metrics and collapses child runs.
    """
    with warehouse.read() as connection:
        benchmark_id = find_latest_benchmark(connection)
        key = list_tracking_keys(connection)["benchmark", benchmark_id] if benchmark_id else None
        options = list_requested_options(connection, benchmark_id)
    columns = [f"metrics.`{name}`" for name in _VISIBLE_METRICS]
    columns += [f"params.`{name}`" for name in (*(f"option.{x}" for x in options), "pair_set")]
    view: dict[str, Any] = {
        "selectedColumns": columns,
        # MLflow applies a width only to a column that is in `columnOrder`.
        "columnOrder": [_RUN_NAME_COLUMN, *columns],
        "columnWidths": {_RUN_NAME_COLUMN: _RUN_NAME_WIDTH},
    }
    name = _VIEW_NAME
    if key:
        view["searchFilter"] = f"tags.warehouse_id LIKE 'benchmark-{benchmark_id}/%'"
        if get_tracking_server():  # other workspaces reuse the benchmark id and the view name
            view["searchFilter"] += f" AND tags.`{KEY_TAG}` = '{key}'"
            name = f"{_VIEW_NAME}-{key[:8]}"
        view |= {"orderByKey": "metrics.`rank`", "orderByAsc": True}
    with open_mlflow(warehouse) as (client, experiment_id):
        client.set_experiment_tag(experiment_id, f"mlflow.sharedViewState.{name}", json.dumps(view))
    query = f"workflowType=machine_learning&viewStateShareKey={name}"
    return f"/#/experiments/{experiment_id}/runs?{query}"


def _find_free_port(requested_port: int | None) -> int:
    for port in (requested_port,) if requested_port is not None else (DEFAULT_PORT, 0):
        with suppress(OSError), socket.create_server((HOST, port)) as probe:
            return probe.getsockname()[1]
    raise InputError(
        f"Port {requested_port} is in use. Choose another with --port.", code="port_in_use"
    )


def _start_server(
    warehouse: Warehouse, backend: str, port: int, log_file: IO[str]
) -> subprocess.Popen:
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += ["--workers", "1", "--no-serve-artifacts"]
    command += ["--default-artifact-root", get_artifact_directory(warehouse).as_uri()]
    return subprocess.Popen(
        command,
        env=os.environ | _SERVER_SETTINGS | {"MLFLOW_BACKEND_STORE_URI": backend},
        cwd=warehouse.path,
        stdout=log_file,
        stderr=subprocess.STDOUT,
        start_new_session=True,  # MLflow starts a second process; the group is stopped as one
    )


def _wait_until_healthy(server: subprocess.Popen, port: int, log_path: str) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), opener.open(f"http://{HOST}:{port}/health", timeout=2):
            return
        time.sleep(0.2)
    raise WorkspaceError(
        f"MLflow's UI did not start. Its log is {log_path}.", code="mlflow_ui_failed"
    )
