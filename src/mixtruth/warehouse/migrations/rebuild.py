"""Copy a warehouse of an older format into a new file of the current format.

The connection has three catalogs: `source` (read-only), `target`, and `memory`, in which the steps
rewrite their tables.
"""

import logging
import re
import runpy
from collections.abc import Collection, Iterable
from graphlib import TopologicalSorter
from itertools import count

import duckdb
from duckdb import DuckDBPyConnection as Connection

from mixtruth.warehouse import migrations
from mixtruth.warehouse.sql_files import quote_identifier, quote_literal, read_schema

type TableName = tuple[str, str]
"""A schema name and a table name."""

log = logging.getLogger(__name__)


def rebuild_warehouse(connection: Connection, version: int) -> None:
    """Fill the empty catalog `target` from `source`, which has format `version`."""
    object_kinds = migrations.read_object_kinds(version)
    tables = {name for name, kind in object_kinds.items() if kind == "table"}
    unchanged_tables = tables - _run_steps(connection, version, tables)
    origins = dict.fromkeys(sorted(unchanged_tables), "source")
    origins |= {name: "memory" for _, name in _list_tables(connection, "memory")}

    # This copies the users' objects and the sequence values, which have no complete DDL in SQL.
    connection.execute("COPY FROM DATABASE source TO target (SCHEMA); USE target")
    new_names = _rename_conflicting_relations(connection, object_kinds)
    user_tables = [
        (schema, name)
        for schema, name in _list_tables(connection, "source")
        if schema != "main" or name not in tables
    ]
    _replace_schema(connection, object_kinds)

    for name, catalog in origins.items():
        _add_missing_columns(connection, catalog, name)
        connection.execute(f"INSERT INTO {name} BY NAME FROM {catalog}.main.{name}")
    for table in user_tables:
        _copy_user_table(connection, table, new_names.get(table, table))
    for (_, name), (_, new_name) in new_names.items():
        _rename_result_table(connection, name, new_name)
    connection.execute(
        "UPDATE workspace SET format_version = ?", [migrations.get_current_version()]
    )


def _run_steps(connection: Connection, version: int, tables: set[str]) -> set[str]:
    """Run the steps on in-memory copies of the `tables` that they name, and return those names."""
    scripts = {path: path.read_text("utf-8") for path in migrations.list_steps(version)}
    staged_tables = tables.intersection(re.findall(r"\w+", "\n".join(scripts.values())))
    connection.execute("USE memory")
    for name in staged_tables:
        connection.execute(f"CREATE TABLE {name} AS FROM source.main.{name}")
    for path, script in scripts.items():
        if path.suffix == ".sql":
            connection.execute(script)
        else:
            runpy.run_path(str(path))["migrate_tables"](connection)
    return staged_tables


def _list_tables(connection: Connection, catalog: str) -> list[TableName]:
    """Return the tables of `catalog`, each after those that its foreign keys reference."""
    query = "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = ?"
    tables = connection.execute(query, [catalog]).fetchall()
    references = _read_foreign_keys(connection, catalog)
    graph = {table: references.get(table, set()) - {table} for table in tables}
    return [table for table in TopologicalSorter(graph).static_order() if table in graph]


def _read_foreign_keys(connection: Connection, catalog: str) -> dict[TableName, set[TableName]]:
    """Return the referenced tables of each table in `catalog` that has a foreign key."""
    rows = connection.execute(
        """
        SELECT schema_name, keys.table_name, list(parents.table_name)
        FROM duckdb_constraints() AS keys
        JOIN duckdb_tables() AS parents USING (database_name, schema_name)
        WHERE database_name = ? AND lower(referenced_table) = lower(parents.table_name)
        GROUP BY ALL
        """,
        [catalog],
    ).fetchall()
    return {
        (schema, name): {(schema, parent) for parent in parents} for schema, name, parents in rows
    }


def _list_relations(connection: Connection) -> list[tuple[str, str]]:
    """Return the kind and name of each table and view in the default schema."""
    return connection.execute(
        """
        SELECT replace(table_type, 'BASE ', ''), table_name FROM information_schema.tables
        WHERE table_catalog = current_database() AND table_schema = 'main'
        """
    ).fetchall()


def _rename_conflicting_relations(
    connection: Connection, old_names: Collection[str]
) -> dict[TableName, TableName]:
    """Rename the users' tables and views whose names the current schema.sql reserves."""
    with duckdb.connect() as empty_warehouse:
        reserved = {name for _, name in _list_relations(empty_warehouse.execute(read_schema()))}
    relations = _list_relations(connection)
    used_names = reserved | {name.lower() for _, name in relations}
    new_names = {}
    for kind, name in relations:
        if name not in old_names and name.lower() in reserved:
            candidates = (f"{name}_user{number or ''}" for number in count())
            new_name = next(text for text in candidates if text.lower() not in used_names)
            connection.execute(f"ALTER {kind} {name} RENAME TO {new_name}")
            new_names["main", name] = "main", new_name
            log.warning(
                "mixtruth now defines %s, so your %s of that name is renamed to %s. Update any "
                "view or query that reads it.",
                *(name, kind.lower(), new_name),
            )
    return new_names


def _rename_result_table(connection: Connection, name: str, new_name: str) -> None:
    """Make the studies that stored results in the user's table `name` refer to `new_name`."""
    connection.execute(
        """
        UPDATE studies SET result_tables = [
            CASE WHEN lower(item) = lower($name) THEN $new_name ELSE item END
            FOR item IN result_tables
        ]
        WHERE list_contains([lower(item) FOR item IN result_tables], lower($name))
        """,
        {"name": name, "new_name": new_name},
    )


def _replace_schema(connection: Connection, object_kinds: dict[str, str]) -> None:
    """Replace the objects of the old format in `target` by those of schema.sql."""
    # A table cannot be dropped while a foreign key references it, and its indexes go with it.
    foreign_keys = _read_foreign_keys(connection, "target")
    dependents = [table for table in _list_tables(connection, "target") if table in foreign_keys]
    statements = [text for table in dependents for text in _read_table_ddl(connection, table)]
    indexes = connection.execute(
        "SELECT schema_name, table_name, sql FROM duckdb_indexes() WHERE database_name = 'target'"
    ).fetchall()
    dropped_tables = {*dependents, *(("main", name) for name in object_kinds)}
    statements += [sql for schema, name, sql in indexes if (schema, name) in dropped_tables]

    for table in reversed(dependents):
        connection.execute(f"DROP TABLE {_qualify(table)}")
    for name, kind in object_kinds.items():
        connection.execute(f"DROP {kind.replace('macro', 'macro table')} IF EXISTS {name}")
    connection.execute(read_schema().replace("CREATE SEQUENCE", "CREATE SEQUENCE IF NOT EXISTS"))
    for statement in statements:
        connection.execute(statement)


def _read_table_ddl(connection: Connection, table: TableName) -> list[str]:
    """Return the statements that recreate `table` of `target` with its comments."""
    condition = "WHERE database_name = 'target' AND schema_name = ? AND table_name = ?"
    [(definition, table_comment)] = connection.execute(
        f"SELECT sql, comment FROM duckdb_tables() {condition}", table
    ).fetchall()
    columns = connection.execute(
        f"SELECT column_name, comment FROM duckdb_columns() {condition}", table
    ).fetchall()
    comments = {f"TABLE {_qualify(table)}": table_comment}
    comments |= {f"COLUMN {_qualify([*table, column])}": comment for column, comment in columns}
    return [
        definition,
        *(f"COMMENT ON {key} IS {quote_literal(text)}" for key, text in comments.items() if text),
    ]


def _add_missing_columns(connection: Connection, catalog: str, name: str) -> None:
    """Add the columns that a user added to table `name` to its new definition."""
    new_columns = connection.sql(f"FROM {name}").columns
    for column, data_type, *_ in connection.execute(f"DESCRIBE {catalog}.main.{name}").fetchall():
        if column not in new_columns:
            connection.execute(f"ALTER TABLE {name} ADD {quote_identifier(column)} {data_type}")


def _copy_user_table(connection: Connection, table: TableName, new_table: TableName) -> None:
    # An INSERT without a column list expects the stored columns only, not the generated ones.
    columns = connection.execute(
        """
        SELECT list(column_name ORDER BY column_index) FROM duckdb_columns()
        WHERE database_name = 'source' AND schema_name = ? AND table_name = ? AND NOT is_generated
        """,
        table,
    ).fetchall()[0][0]
    connection.execute(
        f"INSERT INTO {_qualify(['target', *new_table])} "
        f"SELECT {', '.join(map(quote_identifier, columns))} FROM {_qualify(['source', *table])}"
    )


def _qualify(names: Iterable[str]) -> str:
    return ".".join(map(quote_identifier, names))
