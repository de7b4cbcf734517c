"""Assign the default tree, the only one that format 1 supported, to the existing rows."""

from duckdb import DuckDBPyConnection

from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.warehouse.trees import build_tree_table, compute_tree_id


def migrate_tables(connection: DuckDBPyConnection) -> None:
    connection.from_arrow(build_tree_table(DEFAULT_TREE)).create("cell_type_trees")
    for table, condition in (
        ("dataset_versions", "true"),
        ("profile_set_versions", "true"),
        ("runs", "status = 'finished'"),
    ):
        connection.execute(f"ALTER TABLE {table} ADD COLUMN tree_id VARCHAR")
        connection.execute(
            f"UPDATE {table} SET tree_id = ? WHERE {condition}", [compute_tree_id(DEFAULT_TREE)]
        )
