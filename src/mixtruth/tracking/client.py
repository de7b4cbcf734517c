"""Open MLflow: a tracking server, or the workspace's local store, which is repaired if needed."""

import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from filelock import FileLock, Timeout

from mixtruth.core.errors import InputError, WorkspaceError
from mixtruth.core.files import write_file_atomically
from mixtruth.execution.timeouts import get_timeout_seconds
from mixtruth.io.downloads import get_cache_directory
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.mlflow_database import (
    ARTIFACT_DIRECTORY_NAME,
    EXPERIMENT_NAME,
    is_database_valid,
    read_schema_revision,
    update_artifact_location,
)

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from sqlalchemy import Engine

_LOCK_WARNING_SECONDS = 5

log = logging.getLogger(__name__)


def get_tracking_server() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def redact_password(text: str) -> str:
    return re.sub(r"//[^/@\s]*@", "//", text)


def build_database_uri(database: Path) -> str:
    return f"sqlite:///{quote(database.as_posix())}"


def get_artifact_directory(warehouse: Warehouse) -> Path:
    return warehouse.path / ARTIFACT_DIRECTORY_NAME


@contextmanager
def open_mlflow(warehouse: Warehouse) -> Iterator[tuple[MlflowClient, str]]:
    """Yield the client and the experiment id, while holding the workspace's MLflow lock."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "true")
    # MLflow's default retries an unreachable server for minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    from mlflow import MlflowClient

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.WARNING)

    with _acquire_lock(warehouse):
        if server := get_tracking_server():
            client = MlflowClient(server)
            yield client, _get_or_create_experiment(client, None)
            return
        database = warehouse.path / "mlflow.db"
        location = get_artifact_directory(warehouse).as_uri()
        _prepare_store(warehouse)
        # MLflow pools its connections indefinitely; they must not outlive a replaced store.
        engine = _get_engine(database)
        engine.dispose()
        try:
            client = MlflowClient(build_database_uri(database))
            yield client, _get_or_create_experiment(client, location)
        finally:
            engine.dispose()


def _acquire_lock(warehouse: Warehouse) -> AbstractContextManager:
    lock = FileLock(warehouse.path / ".mlflow.lock")
    timeout_seconds = max(get_timeout_seconds(), 0)
    with suppress(Timeout):
        return lock.acquire(timeout=min(timeout_seconds, _LOCK_WARNING_SECONDS))
    if timeout_seconds > _LOCK_WARNING_SECONDS:
        log.warning("Waiting for another command that logs this workspace to MLflow.")
        with suppress(Timeout):
            return lock.acquire(timeout=timeout_seconds - _LOCK_WARNING_SECONDS)
    raise WorkspaceError(
        f"MLflow was not updated: another process held {lock.lock_file} for longer than "
        f"MIXTRUTH_WAIT ({timeout_seconds:g} s). When it has finished, run `mixtruth sync`.",
        code="mlflow_busy",
    )


def _get_or_create_experiment(client: MlflowClient, location: str | None) -> str:
    experiment = client.get_experiment_by_name(EXPERIMENT_NAME)
    if experiment is None:
        return client.create_experiment(EXPERIMENT_NAME, artifact_location=location)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def _get_engine(database: Path) -> Engine:
    """Return MLflow's cached engine for `database`, creating its tables if there are none."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    # This root is only for MLflow's unused default experiment; a local path would be created.
    return SqlAlchemyStore(build_database_uri(database), "mlflow-artifacts:/").engine


def _prepare_store(warehouse: Warehouse) -> None:
    database = warehouse.path / "mlflow.db"
    if database.exists():
        is_valid = is_database_valid(database)
        if is_valid and _upgrade_store(database):
            update_artifact_location(warehouse.path)
            return
        problem = "incompatible" if is_valid else "damaged"
        suffixes = (f".db.{problem}{number or ''}" for number in count())
        backup_path = next(
            path for path in map(database.with_suffix, suffixes) if not path.exists()
        )
        database.replace(backup_path)
        log.warning(
            "MLflow's store was %s. It is now %s; a new one replaces it.", problem, backup_path
        )
    for journal_path in warehouse.path.glob("mlflow.db-*"):
        journal_path.unlink()
    _create_store(database)


def _upgrade_store(database: Path) -> bool:
    """Migrate the store to the installed MLflow's schema. Return False if that is impossible.

    The migration runs on a copy, because an interrupted one leaves the store unusable.
    """
    from alembic.util import CommandError
    from mlflow.store.db.utils import _get_latest_schema_revision, _upgrade_db
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import DatabaseError

    if read_schema_revision(database) == _get_latest_schema_revision():
        return True
    try:
        with write_file_atomically(database) as temporary_path:
            shutil.copyfile(database, temporary_path)
            _upgrade_db(create_engine(build_database_uri(temporary_path), poolclass=NullPool))
    except CommandError, DatabaseError:  # CommandError: the revision is from a newer MLflow
        return False
    return True


def _create_store(database: Path) -> None:
    """Create the store atomically, because a partly initialised one can never be opened.

    MLflow takes seconds to initialise a store, so an empty one is cached.
    """
    import mlflow

    template_path = get_cache_directory() / f"empty-mlflow-{mlflow.__version__}.db"
    with write_file_atomically(database) as temporary_path:
        if template_path.exists() and is_database_valid(template_path):
            shutil.copyfile(template_path, temporary_path)
            return
        _get_engine(temporary_path).dispose()
        with suppress(InputError), write_file_atomically(template_path) as temporary_template_path:
            shutil.copyfile(temporary_path, temporary_template_path)
