"""The tables of users' studies, which are created on first use and extended on later ones."""

import re

import duckdb
import pandas as pd
import pyarrow as pa

from mixtruth.core.errors import InputError, format_examples
from mixtruth.warehouse.sql_files import quote_identifier, read_schema
from mixtruth.warehouse.transaction import Transaction

# The name is used unquoted in users' queries, and as a file name in MLflow and in exports.
_TABLE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,99}")
_STAGED_ROWS = "_staged_rows"
_MANAGED_TABLES = ("studies", "study_runs", "study_metrics")
_COMMENT = "A table of record_study: the rows of each study are under its study_id."


def normalise_table(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with text column names, and its index as columns unless it numbers rows."""
    if not isinstance(name, str) or not _TABLE_NAME.fullmatch(name):
        raise InputError(
            f"{name!r} is not a valid table name. Use up to 100 letters, digits and underscores, "
            "starting with a letter, such as my_scores.",
            code="invalid_table_name",
        )
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise _build_table_error(name, f"it is a {type(table).__name__}, not a DataFrame.")
    table = pd.DataFrame(table)
    table = table.set_axis([_format_label(label) for label in table.columns], axis=1)
    is_numbering = table.index.names == [None] and table.index.dtype.kind in "iu"
    is_redundant = all(level in table.columns for level in table.index.names)
    table = table.reset_index(drop=is_numbering or is_redundant, allow_duplicates=True)
    table.columns = table.columns.map(str)
    # DuckDB's identifiers are case-insensitive.
    keys = pd.Index(["study_id", "", *table.columns]).str.lower()
    if keys.has_duplicates or table.columns.empty:
        conflicts = format_examples(table.columns[keys.duplicated()[2:]]) or "none"
        raise _build_table_error(
            name,
            "it requires columns whose names are not empty, differ in more than case, and are "
            f"not study_id, which is added. Conflicting columns: {conflicts}.",
        )
    return table


def insert_study_rows(
    transaction: Transaction, name: str, rows: pd.DataFrame, study_id: int
) -> None:
    """Append `rows`, from `normalise_table`, to the table `name`."""
    _require_study_table(transaction, name)
    is_user_table = f"CREATE TABLE {name.lower()} (" not in read_schema()
    if rows.empty and not is_user_table:
        return
    try:
        staged = pa.Table.from_pandas(rows, preserve_index=False, nthreads=1)
        study_ids = pa.repeat(pa.scalar(study_id, "int32"), len(rows))
        staged = staged.add_column(0, "study_id", study_ids)
        transaction.connection.register(_STAGED_ROWS, staged)
        if is_user_table:
            _prepare_columns(transaction, name, rows)
        transaction.execute(f"INSERT INTO {name} BY NAME FROM {_STAGED_ROWS}")
    except (
        pa.ArrowException,
        OverflowError,
        duckdb.ProgrammingError,
        duckdb.DataError,
        duckdb.IntegrityError,
        duckdb.NotSupportedError,
    ) as error:
        raise _build_table_error(name, " ".join(map(str, error.args))) from error
    transaction.connection.unregister(_STAGED_ROWS)


def _require_study_table(transaction: Transaction, name: str) -> None:
    """Raise unless `name` is unused, or is a table with a `study_id` column."""
    [(is_reserved,)] = transaction.execute(
        """
        SELECT EXISTS (
            FROM duckdb_keywords()
            WHERE keyword_name = $name AND keyword_category IN ('reserved', 'type_function')
        ) OR EXISTS (
            FROM duckdb_views() WHERE lower(view_name) = $name AND schema_name = 'main'
        ) OR EXISTS (
            SELECT 1 FROM duckdb_columns() WHERE lower(table_name) = $name AND schema_name = 'main'
            GROUP BY table_name HAVING NOT bool_or(column_name = 'study_id')
        )
        """,
        {"name": name.lower()},
    ).fetchall()
    if is_reserved or name.lower() in _MANAGED_TABLES:
        raise InputError(
            f"{name!r} is an SQL keyword, or a table or view that holds no study results. Choose "
            f"another name, such as my_{name}.",
            code="reserved_table_name",
        )


def _prepare_columns(transaction: Transaction, name: str, rows: pd.DataFrame) -> None:
    """Create the table, add columns and widen their types, so that no value is rounded."""
    query = "FROM duckdb_tables() WHERE lower(table_name) = lower(?) AND schema_name = 'main'"
    if not transaction.execute(query, [name]).fetchall():
        transaction.execute(f"CREATE TABLE {name} (study_id INTEGER NOT NULL)")
        transaction.execute(f"COMMENT ON TABLE {name} IS '{_COMMENT}'")
    stored_types = _read_column_types(transaction, f"FROM {name}")
    new_types = _read_column_types(transaction, f"FROM {_STAGED_ROWS}")
    for label in rows.columns:
        column, new_type = quote_identifier(label), new_types[label.lower()]
        if new_type in ("NULL", '"NULL"'):
            new_type = "VARCHAR"
        stored_type = stored_types.get(label.lower())
        if stored_type is None:
            transaction.execute(f"ALTER TABLE {name} ADD COLUMN {column} {new_type}")
        elif stored_type != new_type and rows[label].notna().any():
            common_type = _find_common_type(transaction, name, column, stored_type, new_type)
            transaction.execute(f"ALTER TABLE {name} ALTER {column} TYPE {common_type}")


def _find_common_type(
    transaction: Transaction, name: str, column: str, stored_type: str, new_type: str
) -> str:
    if not transaction.execute(f"FROM {name} WHERE {column} IS NOT NULL LIMIT 1").fetchall():
        return new_type
    if "VARCHAR" in (stored_type, new_type):
        raise _build_table_error(
            name,
            f"its column {column} is {new_type}, but earlier studies stored {stored_type}. "
            "Convert the column, or use another table name.",
        )
    if {stored_type, new_type} & {"FLOAT", "DOUBLE"}:
        new_type = "DOUBLE"  # DuckDB would unify BIGINT and FLOAT as FLOAT.
    query = f"SELECT coalesce(NULL::{stored_type}, NULL::{new_type}) AS value"
    return _read_column_types(transaction, query)["value"]


def _read_column_types(transaction: Transaction, query: str) -> dict[str, str]:
    columns = transaction.execute(f"DESCRIBE {query}").fetchall()
    return {name.lower(): data_type for name, data_type, *_ in columns}


def _format_label(label: object) -> str:
    """Join the levels of a MultiIndex label, such as ("pearson", "mean")."""
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _build_table_error(name: str, problem: str) -> InputError:
    return InputError(f"Cannot store the table {name!r}: {problem}", code="invalid_study_table")
