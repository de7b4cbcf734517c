"""One write: validated rows through SQLModel and bulk data through Arrow, committed together."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import duckdb_engine
import pandas as pd
import pyarrow as pa
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import StaticPool
from sqlmodel import Session, SQLModel, create_engine


class Transaction:
    def __init__(self, session: Session, connection: duckdb.DuckDBPyConnection) -> None:
        self.session = session
        self.connection = connection
        """For functions that only read."""

    def execute(self, sql: str, parameters: Any = None) -> duckdb.DuckDBPyConnection:
        return self.connection.execute(sql, parameters)

    def add[Row: SQLModel](self, row_type: type[Row], **fields: Any) -> Row:
        """Validate and insert one row, and return it with its id."""
        return self.add_all(row_type, [fields])[0]

    def add_all[Row: SQLModel](
        self, row_type: type[Row], records: Iterable[dict[str, Any]]
    ) -> list[Row]:
        rows = [row_type.model_validate(fields) for fields in records]
        self.session.add_all(rows)
        self.session.flush()
        return rows

    def insert(
        self, table: str, rows: pd.DataFrame | pa.Table | pa.RecordBatchReader, **constants: Any
    ) -> None:
        """Append `rows` by column name, with a column per item of `constants`. NaN becomes NULL."""
        if isinstance(rows, pd.DataFrame):
            if rows.empty:
                return
            rows = pa.Table.from_pandas(rows, preserve_index=False, nthreads=1)
        constant_columns = "".join(f", ${name} AS {name}" for name in constants)
        self.connection.register("incoming", rows)
        self.execute(
            f"INSERT INTO {table} BY NAME SELECT *{constant_columns} FROM incoming",
            constants or None,
        )
        self.connection.unregister("incoming")


@contextmanager
def begin_transaction(connection: duckdb.DuckDBPyConnection) -> Iterator[Transaction]:
    """Yield a transaction. The caller closes `connection`, which rolls back after an error."""
    engine = create_engine(
        "duckdb://",
        creator=lambda: duckdb_engine.ConnectionWrapper(connection),
        poolclass=StaticPool,
    )
    try:
        with Session(engine, expire_on_commit=False) as session:
            session.connection()  # begins the transaction
            yield Transaction(session, connection)
            session.commit()
    except DBAPIError as error:
        raise error.orig or error from None
