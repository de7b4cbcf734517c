"""DuckDB connections: waiting for the file lock, and closing."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import tenacity

from mixtruth.core.errors import WorkspaceError
from mixtruth.execution.timeouts import get_timeout_seconds

Connection = duckdb.DuckDBPyConnection

SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False}

_LOCK_MESSAGES = (
    "Could not set lock",
    "different configuration",
    "already open",
    "already attached",
)
_WARNING_ATTEMPT = 20

log = logging.getLogger(__name__)


class WorkspaceBusyError(WorkspaceError):
    """Another connection held the warehouse's lock for longer than `MIXTRUTH_WAIT`."""


def open_with_retries(path: Path, open_database: Callable[[], Connection]) -> Connection:
    """Call `open_database`, retrying until the timeout while the file at `path` is locked."""

    def warn_once(attempt: tenacity.RetryCallState) -> None:
        if attempt.attempt_number == _WARNING_ATTEMPT and attempt.outcome:
            log.warning("Waiting for %s.", _describe_lock_holder(attempt.outcome.exception()))

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_lock_error),
        wait=tenacity.wait_random(0.02, 0.2),
        stop=tenacity.stop_after_delay(get_timeout_seconds()),
        before_sleep=warn_once,
        reraise=True,
    )
    try:
        return retrying(open_database)
    except duckdb.Error as error:
        if re.search(r"replaying WAL|WAL does not match", str(error)):
            raise WorkspaceError(
                f"{path}.wal is damaged, or belongs to another copy of the warehouse. Restore "
                "both files together, or move it away and lose its commits.",
                code="invalid_wal",
            ) from error
        if not _is_lock_error(error):
            raise
        raise WorkspaceBusyError(
            f"{path} is locked by {_describe_lock_holder(error)}. Close that connection and "
            "repeat the command. In a notebook, Workspace.sql() never keeps the lock.",
            code="workspace_busy",
        ) from error


@contextmanager
def close_on_exit(connection: Connection) -> Iterator[Connection]:
    with close_on_error(connection):
        yield connection
    connection.close()


@contextmanager
def close_on_error(connection: Connection) -> Iterator[Connection]:
    try:
        yield connection
    except BaseException:
        # After Ctrl-C, DuckDB's threads continue the query, and `close` would wait for them.
        with suppress(duckdb.ConnectionException):
            connection.interrupt()
        connection.close()
        raise


def _is_lock_error(error: BaseException) -> bool:
    # DuckDB has no exception type for a lock conflict.
    return any(message in str(error) for message in _LOCK_MESSAGES)


def _describe_lock_holder(error: BaseException | None) -> str:
    match = re.search(r"PID (\d+)", str(error))
    return f"another program (PID {match[1]})" if match else "another connection"
