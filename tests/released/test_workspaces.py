"""Workspaces and references that a release wrote open in this version without data loss."""

import re
import shutil
import tarfile
from pathlib import Path

import duckdb
import pytest

import mixtruth
from mixtruth.references import archive
from mixtruth.warehouse import migrations
from tests.released.freeze import (
    EXPECTED_DIRECTORY,
    REFERENCE_FILE,
    WAREHOUSE_FILE,
    collect_results,
)
from tests.released.outputs import assert_table_matches

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))

# Format version -> table -> a query on the migrated warehouse that returns the table's original
# rows under the original column names. Add an entry when a migration renames or rewrites a table.
# A table without one must keep its name, columns and rows; it may gain columns.
MIGRATED_TABLE_QUERIES = {
    1: {"workspace": "SELECT workspace_id, 1 AS format_version FROM workspace"},
}

CATALOG_QUERIES = {
    "tables": "SELECT table_name, comment FROM duckdb_tables()",
    "columns": """
        SELECT table_name, column_index, column_name, data_type, is_nullable, column_default,
            comment
        FROM duckdb_columns() WHERE NOT internal
    """,
    "constraints": """
        SELECT table_name, constraint_type, constraint_text, constraint_column_names
        FROM duckdb_constraints()
    """,
    "indexes": """
        SELECT table_name, index_name, is_unique, expressions, comment FROM duckdb_indexes()
    """,
    "views": "SELECT view_name, sql, comment FROM duckdb_views() WHERE NOT internal",
    "sequences": """
        SELECT sequence_name, min_value, max_value, increment_by, cycle, comment
        FROM duckdb_sequences()
    """,
    "macros": """
        SELECT function_name, parameters, macro_definition, comment
        FROM duckdb_functions() WHERE NOT internal
    """,
}


def sort_exclude_lists(sql):
    """Sort the columns of each EXCLUDE clause, which DuckDB serialises in arbitrary order."""
    return re.sub(
        r"(?<=EXCLUDE \()[^)]*", lambda match: ", ".join(sorted(match[0].split(", "))), sql
    )


def read_catalog(directory):
    """Return the schema objects of the warehouse in `directory`, by kind."""
    with duckdb.connect(directory / WAREHOUSE_FILE, read_only=True) as connection:
        catalog = {
            kind: connection.sql(f"{query} ORDER BY ALL").fetchall()
            for kind, query in CATALOG_QUERIES.items()
        }
    views = [(name, sort_exclude_lists(sql), comment) for name, sql, comment in catalog["views"]]
    return catalog | {"views": views}


def read_next_sequence_values(directory):
    # When a file is opened, `start_value` is the next value of the sequence.
    with duckdb.connect(directory / WAREHOUSE_FILE, read_only=True) as connection:
        query = "SELECT sequence_name, start_value FROM duckdb_sequences()"
        return dict(connection.sql(query).fetchall())


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name)
def original_directory(request, tmp_path_factory):
    """An extracted archive that mixtruth never opens."""
    directory = tmp_path_factory.mktemp("original")
    with tarfile.open(request.param) as tar_file:
        tar_file.extractall(directory, filter="data")
    return directory


@pytest.fixture(scope="module")
def migrated_directory(original_directory, tmp_path_factory):
    """A copy of `original_directory` that this version has opened, and so migrated."""
    directory = shutil.copytree(original_directory, tmp_path_factory.mktemp("migrated") / "copy")
    mixtruth.Workspace(directory / "workspace").list_datasets()
    return directory


@pytest.fixture(scope="module")
def fresh_catalog(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fresh")
    mixtruth.Workspace(directory / "workspace").record_study("empty")
    return read_catalog(directory)


@pytest.mark.skipif(".dev" in mixtruth.__version__, reason="formats are frozen at release")
def test_release_has_an_archive_of_its_formats():
    formats = [f"workspace{migrations.get_current_version()}", f"reference{archive.FORMAT_VERSION}"]
    assert formats in [path.name.removesuffix(".tar.xz").split("-")[:2] for path in ARCHIVES]


def test_migration_preserves_every_row(original_directory, migrated_directory):
    with duckdb.connect(migrated_directory / WAREHOUSE_FILE, read_only=True) as connection:
        original_path = str(original_directory / WAREHOUSE_FILE).replace("'", "''")
        connection.execute(f"ATTACH '{original_path}' AS original (READ_ONLY)")
        [(version,)] = connection.sql("SELECT format_version FROM original.workspace").fetchall()
        tables = connection.sql(
            "SELECT table_name FROM duckdb_tables() WHERE database_name = 'original'"
        ).fetchall()
        assert tables
        for (table,) in tables:
            expected = connection.sql(f"FROM original.{table} ORDER BY ALL")
            columns = ", ".join(f'"{column}"' for column in expected.columns)
            query = MIGRATED_TABLE_QUERIES[version].get(table, f"FROM {table}")
            actual = connection.sql(f"SELECT {columns} FROM ({query}) ORDER BY ALL")
            expected_rows = expected.fetchall()
            assert expected_rows, f"table {table} is empty in the archive"
            # repr makes NaN equal to NaN, and distinguishes it from NULL.
            assert list(map(repr, actual.fetchall())) == list(map(repr, expected_rows)), table


def test_migrated_schema_equals_fresh_schema(migrated_directory, fresh_catalog):
    """Fails if schema.sql changes without a migration."""
    for kind, objects in read_catalog(migrated_directory).items():
        assert objects == fresh_catalog[kind], kind


def test_migration_does_not_reset_sequences(original_directory, migrated_directory):
    actual = read_next_sequence_values(migrated_directory)
    for name, next_value in read_next_sequence_values(original_directory).items():
        assert actual[name] >= next_value > 1, name


def test_workspace_and_references_give_the_saved_results(migrated_directory):
    workspace = mixtruth.Workspace(migrated_directory / "workspace")
    results = collect_results(workspace, migrated_directory / REFERENCE_FILE)
    paths = sorted((migrated_directory / EXPECTED_DIRECTORY).glob("*.parquet"))
    assert paths
    for path in paths:
        assert_table_matches(results[path.stem], path)


def test_migrated_workspace_accepts_writes_and_rebuilds_mlflow(migrated_directory, tmp_path):
    from mlflow import MlflowClient

    directory = shutil.copytree(migrated_directory / "workspace", tmp_path / "workspace")
    workspace = mixtruth.Workspace(directory)
    last_id = workspace.sql("FROM benchmarks")["benchmark_id"].max()
    benchmark = workspace.benchmark(["mixed"], ["mixtruth:own"], bootstraps=20)
    assert benchmark.benchmark_id == last_id + 1

    workspace.sync()
    client = MlflowClient(f"sqlite:///{directory}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("mixtruth").experiment_id])
    warehouse_ids = [run.data.tags["warehouse_id"] for run in runs]
    assert "benchmark-1/epic:own" in warehouse_ids
    assert len(set(warehouse_ids)) == len(warehouse_ids)
