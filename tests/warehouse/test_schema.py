import pkgutil
import re
from importlib import import_module

import duckdb
import pytest
from sqlmodel import SQLModel

from mixtruth import warehouse
from mixtruth.warehouse import sql_files
from tests.assertions import raises_code


@pytest.fixture(scope="module")
def empty_warehouse():
    with duckdb.connect() as connection:
        yield connection.execute(sql_files.read_schema())


def test_models_have_the_columns_of_their_tables(empty_warehouse):
    for module in pkgutil.iter_modules(warehouse.__path__, f"{warehouse.__name__}."):
        import_module(module.name)
    assert "runs" in SQLModel.metadata.tables
    for name, table in SQLModel.metadata.tables.items():
        columns = empty_warehouse.execute(f"DESCRIBE {name}").fetchall()
        assert {row[0] for row in columns} == set(table.columns.keys()), name


def test_every_table_and_view_has_a_comment(empty_warehouse):
    uncommented = empty_warehouse.execute(
        """
        SELECT table_name FROM duckdb_tables() WHERE comment IS NULL
        UNION ALL SELECT view_name FROM duckdb_views() WHERE comment IS NULL AND NOT internal
        """
    )
    assert uncommented.fetchall() == []


def test_views_avoid_if_which_older_clients_cannot_deserialise():
    assert not re.search(r"\bif\(", sql_files.read_schema(), re.IGNORECASE)


@pytest.mark.parametrize("name", sql_files.read_saved_queries())
def test_saved_query_runs_in_plain_client_and_has_a_summary(empty_warehouse, name):
    query = sql_files.read_saved_query(name)
    assert query.startswith("-- ")
    assert empty_warehouse.execute(query).df().shape[1] > 1


def test_constraints_reject_out_of_range_score(benchmarked):
    with raises_code("query_failed", "CHECK"):
        benchmarked.sql("UPDATE entrants SET pearson = 2", write=True)
