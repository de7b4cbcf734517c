"""Direct access to MLflow's SQLite database, for the repairs that its API does not offer."""

import sqlite3
from contextlib import closing
from pathlib import Path

EXPERIMENT_NAME = "mixtruth"
ARTIFACT_DIRECTORY_NAME = "mlflow-artifacts"
_TIMEOUT_SECONDS = 30


def is_database_valid(path: Path) -> bool:
    """Return whether `path` is an intact SQLite database that MLflow has initialised."""
    try:
        with closing(sqlite3.connect(path, timeout=_TIMEOUT_SECONDS)) as connection:
            connection.execute("SELECT version_num FROM alembic_version")
            return connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"):
            return False
        raise


def read_schema_revision(path: Path) -> str | None:
    with closing(sqlite3.connect(path, timeout=_TIMEOUT_SECONDS)) as connection:
        return connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0]


def update_artifact_location(
    workspace_path: Path, timeout_seconds: float = _TIMEOUT_SECONDS
) -> None:
    """Rewrite MLflow's absolute artifact paths if the workspace was moved or copied."""
    location = (workspace_path / ARTIFACT_DIRECTORY_NAME).as_uri()
    uri = f"{(workspace_path / 'mlflow.db').as_uri()}?mode=rw"  # never creates the file
    with closing(sqlite3.connect(uri, timeout=timeout_seconds, uri=True)) as connection, connection:
        query = "SELECT artifact_location FROM experiments WHERE name = ?"
        row = connection.execute(query, [EXPERIMENT_NAME]).fetchone()
        if row is None or row[0] == location:
            return
        for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE instr({column}, :old) = 1",
                {"old": row[0], "new": location},
            )
