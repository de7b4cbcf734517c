"""Create and migrate the warehouse file. Both build a temporary file and rename it atomically."""

import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import duckdb

from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.errors import WorkspaceError
from mixtruth.core.files import write_file_atomically
from mixtruth.execution.pool import restore_keyboard_interrupt
from mixtruth.warehouse import migrations
from mixtruth.warehouse.connections import SETTINGS, Connection, close_on_exit, open_with_retries
from mixtruth.warehouse.sql_files import quote_literal, read_schema
from mixtruth.warehouse.trees import build_tree_table

# The oldest storage version that records a database id, with which DuckDB rejects a foreign WAL.
STORAGE_VERSION = "v1.4.0"

log = logging.getLogger(__name__)


def lock_database_path(path: Path) -> AbstractContextManager:
    """Return the lock under which the file at `path` is created, replaced or opened for writing.

    DuckDB's own lock is on the inode, so it does not cover a replacement of the file.
    """
    from filelock import FileLock

    return FileLock(path.with_name(".create.lock"))


def create_database(path: Path) -> None:
    """Create an empty warehouse at `path`, unless another process has done so."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with lock_database_path(path):
        if path.exists():
            return
        if (wal_path := _get_wal_path(path)).exists():
            raise WorkspaceError(
                f"{path} is missing, but its last commits are in {wal_path.name}. Restore the "
                "database file, or delete that file too to start an empty workspace.",
                code="orphaned_wal",
            )
        with (
            close_on_exit(duckdb.connect(config=SETTINGS)) as connection,
            _write_database(connection, path),
        ):
            connection.execute("USE target; BEGIN")
            connection.execute(read_schema())
            connection.execute(
                "INSERT INTO workspace (format_version) VALUES (?)",
                [migrations.get_current_version()],
            )
            connection.register("nodes", build_tree_table(DEFAULT_TREE))
            connection.execute("INSERT INTO cell_type_trees BY NAME FROM nodes")
            connection.unregister("nodes")
            connection.commit()


def migrate_database(path: Path) -> None:
    """Replace the warehouse at `path` by a copy in the current format, unless it is current."""
    from mixtruth.warehouse.migrations.rebuild import rebuild_warehouse

    try:
        with (
            restore_keyboard_interrupt(),
            lock_database_path(path),
            close_on_exit(duckdb.connect(config=SETTINGS)) as connection,
        ):
            real_path = path.resolve()
            if (version := _attach_source(connection, real_path)) is None:
                return
            log.info("Migrating %s from format version %d.", path, version)
            with _write_database(connection, real_path) as temporary_path:
                _copy_permissions(real_path, temporary_path)
                rebuild_warehouse(connection, version)
                # Elsewhere the lock on `source` excludes older releases until it is replaced.
                if sys.platform == "win32":
                    connection.execute("DETACH source")
    except (duckdb.Error, OSError) as error:
        raise WorkspaceError(
            f"Cannot migrate {path} to format version {migrations.get_current_version()}: "
            f"{str(error).splitlines()[0].rstrip('.')}. Its contents are unchanged. Migration "
            "requires write access to its directory, and free space for a second copy.",
            code="migration_failed",
        ) from error


def _attach_source(connection: Connection, path: Path) -> int | None:
    """Attach `path` read-only as `source`. Return its format version, or None if it is current."""

    def attach(mode: str) -> None:
        statement = f"ATTACH {quote_literal(path)} AS source ({mode}); USE source"
        open_with_retries(path, lambda: connection.execute(statement))

    attach("READ_ONLY")
    version = migrations.read_format_version(connection, path)
    if version == migrations.get_current_version():
        return None
    while True:
        # The write lock waits for readers, which would keep the replaced file. Detaching merges
        # the WAL, which must not outlive its database; a killed writer can leave another.
        connection.execute("USE memory; DETACH source")
        attach("READ_WRITE")
        if _get_wal_path(path).exists():
            connection.execute("CHECKPOINT source")
        connection.execute("USE memory; DETACH source")
        attach("READ_ONLY")
        if not _get_wal_path(path).exists():
            return version


@contextmanager
def _write_database(connection: Connection, path: Path) -> Iterator[Path]:
    """Attach a new file as `target` and yield its path. It replaces `path` if the block ends."""
    _remove_temporary_files(path)  # left by a killed process
    try:
        with write_file_atomically(path) as temporary_path:
            connection.execute("SET temp_directory = ?", [f"{temporary_path}.tmp"])
            connection.execute(
                f"ATTACH {quote_literal(temporary_path)} AS target "
                f"(STORAGE_VERSION '{STORAGE_VERSION}')"
            )
            yield temporary_path
            # Detaching hides a failed checkpoint, which would leave the data in the WAL.
            connection.execute("CHECKPOINT target; USE memory; DETACH target")
    finally:
        _remove_temporary_files(path)


def _remove_temporary_files(path: Path) -> None:
    for temporary_path in path.parent.glob(f".????????-{path.name}*"):
        with suppress(OSError):
            shutil.rmtree(temporary_path) if temporary_path.is_dir() else temporary_path.unlink()


def _copy_permissions(source: Path, target: Path) -> None:
    shutil.copymode(source, target)
    if sys.platform != "win32":
        status = source.stat()
        for user_id in (-1, status.st_uid):  # only root can change the owner
            with suppress(PermissionError):
                os.chown(target, user_id, status.st_gid)


def _get_wal_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")
