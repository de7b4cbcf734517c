"""Access to the warehouse.

DuckDB allows one writing process or several reading ones, never both. So a connection lasts for
one short read or transaction, and waits for the lock: read, close, compute, then write.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import pandas as pd

from mixtruth.core.errors import WorkspaceError
from mixtruth.core.files import PathLike
from mixtruth.execution.pool import restore_keyboard_interrupt
from mixtruth.warehouse import migrations, querying, sql_files
from mixtruth.warehouse.connections import (
    SETTINGS,
    Connection,
    close_on_error,
    close_on_exit,
    open_with_retries,
)
from mixtruth.warehouse.database_file import create_database, lock_database_path, migrate_database
from mixtruth.warehouse.mlflow_database import update_artifact_location
from mixtruth.warehouse.querying import Parameters

if TYPE_CHECKING:
    from mixtruth.warehouse.transaction import Transaction

Relation = duckdb.DuckDBPyRelation


class Warehouse:
    """The database in a workspace directory. Nothing is created until the first write."""

    def __init__(self, path: PathLike | None = None) -> None:
        directory = path or os.environ.get("MIXTRUTH_WORKSPACE") or "mixtruth-data"
        self.path = Path(directory).expanduser().resolve()
        self.database_path = self.path / "warehouse.duckdb"
        if self.path.is_file():
            raise WorkspaceError(
                f"{self.path} is a file, but a workspace must be a directory.",
                code="invalid_workspace_path",
            )
        if "?" in str(self.path):  # DuckDB parses the remainder as URL parameters
            raise WorkspaceError(
                f"The workspace path {self.path} contains a question mark. Choose one without it.",
                code="invalid_workspace_path",
            )
        # A missing, locked or read-only store is left to the next synchronisation.
        with suppress(sqlite3.Error):
            update_artifact_location(self.path, timeout_seconds=0)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    def require_exists(self) -> None:
        """Raise `WorkspaceError` if the warehouse does not exist."""
        if not self.database_path.exists():
            raise WorkspaceError(
                f"There is no workspace in {self.path}. Pass yours with --workspace, or create "
                "one with `mixtruth demo` or `mixtruth dataset add`.",
                code="workspace_not_found",
            )

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Yield a read-only connection. A warehouse that does not exist reads as an empty one."""
        with self._translate_errors(), close_on_exit(self._connect(read_only=True)) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Yield a transaction, which is committed if the block ends without an exception."""
        from mixtruth.warehouse.transaction import begin_transaction

        with (
            self._translate_errors(),
            close_on_exit(self._connect(read_only=False)) as connection,
            begin_transaction(connection) as transaction,
        ):
            yield transaction

    def sql(
        self, query: str, parameters: Parameters = None, *, write: bool = False
    ) -> pd.DataFrame:
        """Run `query` and close the connection, which is read-only unless `write` is true."""
        self.require_exists()
        with self.write() if write else self.read() as handle:
            connection = handle if isinstance(handle, Connection) else handle.connection
            return querying.run_sql(connection, query, parameters, write=write)

    def query(self, name: str, /, **variables: Any) -> pd.DataFrame:
        """Run the saved query `name` with `variables`, such as `benchmark_id`."""
        self.require_exists()
        with self.read() as connection:
            return querying.run_saved_query(connection, name, variables)

    def _connect(self, *, read_only: bool) -> Connection:
        """Open the warehouse, after creating or migrating it if necessary."""
        path = self.database_path
        if not path.exists():
            if read_only:
                return duckdb.connect(config=SETTINGS).execute(sql_files.read_schema())
            create_database(path)

        def open_database() -> Connection:
            with nullcontext() if read_only else lock_database_path(path):
                return duckdb.connect(path, read_only=read_only, config=SETTINGS)

        while True:
            with close_on_error(open_with_retries(path, open_database)) as connection:
                version = migrations.read_format_version(connection, path)
            if version == migrations.get_current_version():
                return connection
            connection.close()
            migrate_database(path)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            with restore_keyboard_interrupt():
                yield
        except (
            duckdb.IOException,
            duckdb.FatalException,
            duckdb.SerializationException,
            duckdb.TransactionException,
            OSError,
        ) as error:
            raise WorkspaceError(
                f"Cannot use {self.database_path}: {str(error).splitlines()[0]}. Earlier commits "
                "are kept. Check the free space and permissions of its directory; if the file is "
                "damaged, restore it from a copy.",
                code="warehouse_io_error",
            ) from error


def fetch_one_row(result: Connection | Relation) -> tuple[Any, ...] | None:
    """Return the first row or None. `fetchone` would leave the connection unusable."""
    return next(iter(result.fetchall()), None)


def fetch_record(relation: Relation) -> dict[str, Any] | None:
    """Return the first row of `relation` by column name, or None."""
    row = fetch_one_row(relation)
    return None if row is None else dict(zip(relation.columns, row, strict=True))


def make_selector(connection: Connection, id_column: str, owner_id: int) -> Callable[..., Relation]:
    """Return `select(columns, table, suffix)` for the rows whose `id_column` is `owner_id`."""

    def select(columns: str, table: str, suffix: str = "") -> Relation:
        return connection.sql(
            f"SELECT {columns} FROM {table} WHERE {id_column} = {int(owner_id)} {suffix}"
        )

    return select
