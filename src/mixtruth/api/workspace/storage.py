"""`Workspace` methods that query, export and mirror the warehouse."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from mixtruth.api.workspace.base import WorkspaceBase
from mixtruth.core.files import PathLike
from mixtruth.warehouse.querying import Parameters

if TYPE_CHECKING:
    from sqlmodel import Session


class StorageCommands(WorkspaceBase):
    def sql(
        self, query: str, parameters: Parameters = None, *, write: bool = False
    ) -> pd.DataFrame:
        """Run SQL on the warehouse, and close the connection.

        Parameters
        ----------
        query
            One or more DuckDB statements.
        parameters
            The values of its placeholders: a sequence for `?`, a mapping for `$name`.
        write
            Allow statements that change the warehouse or write files.

        Returns
        -------
        pandas.DataFrame
            The result of the last statement.
        """
        return self.warehouse.sql(query, parameters, write=write)

    def query(self, name: str, /, **variables: Any) -> pd.DataFrame:
        """Run a saved query.

        Parameters
        ----------
        name
            The query's name, such as `leaderboard`.
        **variables
            Its variables, such as `benchmark_id`.

        Returns
        -------
        pandas.DataFrame
            The query's result.
        """
        return self.warehouse.query(name, **variables)

    def session(self, *, write: bool = False) -> AbstractContextManager[Session]:
        """Open a SQLModel session for the classes in `mixtruth.models`, for one `with` block.

        The block holds the warehouse's lock, so keep it short. Loaded rows stay usable after it.

        Parameters
        ----------
        write
            Allow changes, which are committed if the block ends without an exception.

        Returns
        -------
        contextlib.AbstractContextManager
            A context manager that yields a `sqlmodel.Session`.
        """
        from mixtruth.warehouse.sessions import open_session

        return open_session(self.warehouse, write=write)

    def sync(self) -> int:
        """Log the benchmarks and studies that are missing from MLflow.

        Returns
        -------
        int
            The number of benchmarks and studies logged.
        """
        from mixtruth.tracking.mirror import sync_mlflow

        return sync_mlflow(self.warehouse)

    def ui(self, port: int | None = None) -> AbstractContextManager[str]:
        """Serve the MLflow UI for the duration of a `with` block.

        If `MLFLOW_TRACKING_URI` is a server's address, the URL points there and no server starts.

        Parameters
        ----------
        port
            The local port. Default: 5000, or any free port.

        Returns
        -------
        contextlib.AbstractContextManager
            A context manager that yields the URL of the runs.
        """
        from mixtruth.tracking.ui import serve_ui

        return serve_ui(self.warehouse, port)

    def export(self, folder: PathLike) -> Path:
        """Write every table as Parquet, with the SQL that `IMPORT DATABASE` requires.

        Parameters
        ----------
        folder
            A new output directory.

        Returns
        -------
        pathlib.Path
            The output directory.
        """
        from mixtruth.warehouse.export import export_warehouse

        return export_warehouse(self.warehouse, folder)
