"""Cell-type trees in the warehouse. Each distinct tree is stored once, under its digest."""

from functools import lru_cache
from typing import TYPE_CHECKING

import pyarrow as pa

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.digests import compute_digest
from mixtruth.warehouse.connections import Connection

if TYPE_CHECKING:
    from mixtruth.warehouse.transaction import Transaction


@lru_cache(maxsize=32)
def compute_tree_id(tree: CellTypeTree) -> str:
    return compute_digest(tree.to_records())[:16]


def build_tree_table(tree: CellTypeTree) -> pa.Table:
    """Return the rows of `tree` in `cell_type_trees`."""
    tree_id = compute_tree_id(tree)
    return pa.Table.from_pylist(
        [
            {"tree_id": tree_id, "node_index": index, "cell_type": record.pop("id"), **record}
            for index, record in enumerate(tree.to_records())
        ]
    )


def save_tree(transaction: Transaction, tree: CellTypeTree) -> str:
    """Store `tree` unless it is stored already, and return its id."""
    tree_id = compute_tree_id(tree)
    query = "SELECT 1 FROM cell_type_trees WHERE tree_id = ? LIMIT 1"
    if tree and not transaction.execute(query, [tree_id]).fetchall():
        transaction.insert("cell_type_trees", build_tree_table(tree))
    return tree_id


def load_tree(connection: Connection, tree_id: str) -> CellTypeTree:
    if tree_id == compute_tree_id(DEFAULT_TREE):
        return DEFAULT_TREE
    nodes = connection.sql(
        """
        SELECT cell_type AS id, label, parent, major, ontology_id, challenge_name, aliases
        FROM cell_type_trees WHERE tree_id = ? ORDER BY node_index
        """,
        params=[tree_id],
    )
    return CellTypeTree.from_records(nodes.to_arrow_table().to_pylist())


def get_tree_digest_parts(tree: CellTypeTree) -> tuple[str, ...]:
    """Return what `tree` adds to a content digest: nothing by default, as in format 1."""
    return () if tree == DEFAULT_TREE else (compute_tree_id(tree),)
