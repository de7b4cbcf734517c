"""Run a user's SQL, or a saved query, on an open connection."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import duckdb
import pandas as pd
from duckdb import DuckDBPyConnection as Connection

from mixtruth.core.errors import InputError
from mixtruth.warehouse.file_access import can_write_files, lock_settings, record_opened_files
from mixtruth.warehouse.sql_files import read_saved_query

Parameters = Sequence[Any] | Mapping[str, Any] | None

_WRITE_HINT = "To allow it, add --write (in Python, write=True)."


def run_sql(
    connection: Connection, query: str, parameters: Parameters, *, write: bool
) -> pd.DataFrame:
    try:
        statements = duckdb.extract_statements(query)
        if not statements:
            raise InputError(
                "The query is empty. Try: SELECT * FROM leaderboard", code="empty_query"
            )
        if not write and any(map(can_write_files, statements)):
            raise InputError(
                f"That statement can write to files. {_WRITE_HINT}", code="write_not_allowed"
            )
        with record_opened_files(connection):
            if not write:
                lock_settings(connection)
            return _execute_interruptibly(connection, query, parameters)
    except duckdb.DatabaseError as error:
        if not write and "configuration has been locked" in str(error):
            raise InputError(
                f"That statement changes a setting, which can write to files. {_WRITE_HINT}",
                code="write_not_allowed",
            ) from error
        if "read-only mode" in str(error):
            raise InputError(
                f"That statement would change the warehouse. {_WRITE_HINT}",
                code="write_not_allowed",
            ) from error
        raise InputError(f"The query failed. {error}", code="query_failed") from error


def run_saved_query(
    connection: Connection, name: str, variables: Mapping[str, Any]
) -> pd.DataFrame:
    query = read_saved_query(name)
    valid_names = sorted(set(re.findall(r"getvariable\('(\w+)'\)", query)))
    if unknown_names := variables.keys() - valid_names:
        raise InputError(
            f"The query {name} has no variable {unknown_names.pop()!r}. "
            f"It takes: {', '.join(valid_names) or 'none'}.",
            code="unknown_variable",
        )
    try:
        for variable, value in variables.items():
            connection.execute(f"SET VARIABLE {variable} = ?", [value])
        return _execute_interruptibly(connection, query)
    except (duckdb.ConversionException, duckdb.BinderException) as error:
        raise InputError(
            f"The query {name} cannot use the values {dict(variables)}. {error}",
            code="invalid_variable",
        ) from error


def _execute_interruptibly(
    connection: Connection, query: str, parameters: Parameters = None
) -> pd.DataFrame:
    """Run `query` on another thread, because DuckDB may not check for Ctrl-C until it ends."""
    with ThreadPoolExecutor(1) as executor:
        try:
            return executor.submit(
                lambda: _to_frame(connection.execute(query, parameters))
            ).result()
        except KeyboardInterrupt:
            connection.interrupt()
            raise


def _to_frame(result: Connection) -> pd.DataFrame:
    """Return `result` with integer sums as integers; pandas would convert HUGEINT to float."""
    types = [str(column[1]) for column in result.description]
    table = result.df()
    for name, data_type in zip(table.columns, types, strict=True):
        if data_type == "HUGEINT" and not (table[name].abs() >= 2**53).any():
            table[name] = table[name].astype("Int64")
    return table
