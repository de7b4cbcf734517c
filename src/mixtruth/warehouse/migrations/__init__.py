"""The warehouse's format version, and the steps that migrate data from each version to the next.

A migration creates a new file from schema.sql and copies every table into it by column name. So
views, macros, comments, constraints, empty tables and columns that are nullable or have a default
need no step. A step is required only to compute or rewrite data.

The steps that produce format N are the files `formatN/NUMBER_name.sql` and `.py`, in name order.
A Python step defines `migrate_tables(connection)`. Steps operate on unconstrained copies of the
tables that they name: add a column and fill it, or create a table that schema.sql defines and fill
it. Steps of one format do not depend on each other, and those of a released format never change.

A new format N also needs `format{N-1}_objects.txt`, the tables, views and macros of the previous
schema.sql, which distinguishes them from those that a user created.
"""

from pathlib import Path

import duckdb

from mixtruth.core.errors import WorkspaceError

MIGRATIONS_DIRECTORY = Path(__file__).parent


def get_current_version() -> int:
    """Return the format version that this release writes."""
    return 1 + len(list(MIGRATIONS_DIRECTORY.glob("format*_objects.txt")))


def read_format_version(connection: duckdb.DuckDBPyConnection, path: Path) -> int:
    """Return the format version of the warehouse at `path`. Raise if it is unsupported."""
    try:
        [(version,)] = connection.execute("SELECT format_version FROM workspace").fetchall()
    except (duckdb.CatalogException, duckdb.BinderException, ValueError) as error:
        raise WorkspaceError(
            f"{path} is not a mixtruth warehouse: it has no format version. Choose another "
            "directory as the workspace.",
            code="not_a_warehouse",
        ) from error
    if version > get_current_version():
        raise WorkspaceError(
            f"{path} has format version {version}, from a newer mixtruth; this one reads up to "
            f"{get_current_version()}. Upgrade mixtruth to open it.",
            code="workspace_too_new",
        )
    return version


def list_steps(version: int) -> list[Path]:
    """Return the step files that migrate format `version` to the current one, in order."""
    return [
        path
        for next_version in range(version + 1, get_current_version() + 1)
        for path in sorted(MIGRATIONS_DIRECTORY.glob(f"format{next_version}/[0-9]*"))
        if path.suffix in (".sql", ".py")
    ]


def read_object_kinds(version: int) -> dict[str, str]:
    """Return `table`, `view` or `macro` for each name that format `version` defined."""
    lines = (MIGRATIONS_DIRECTORY / f"format{version}_objects.txt").read_text("utf-8").splitlines()
    return {name: kind for kind, name in map(str.split, lines)}
