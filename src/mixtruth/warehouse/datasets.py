"""Datasets in the warehouse: expression or a recipe for it, truth, and the sample table."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.digests import compute_digest
from mixtruth.core.errors import build_unknown_name_error
from mixtruth.core.expression import Expression, Tissue
from mixtruth.core.species import Species
from mixtruth.core.truth import Truth
from mixtruth.warehouse.database import Connection, fetch_one_row, make_selector
from mixtruth.warehouse.frames import to_long, to_wide
from mixtruth.warehouse.matrices import (
    compute_matrix_digest,
    delete_matrix,
    is_species_compatible,
    save_matrix,
)
from mixtruth.warehouse.models import DatasetRow, get_utc_now
from mixtruth.warehouse.names import build_name_taken_error, validate_name
from mixtruth.warehouse.transaction import Transaction
from mixtruth.warehouse.trees import get_tree_digest_parts, load_tree, save_tree


@dataclass(frozen=True, eq=False)
class Dataset:
    """A dataset without its expression, which `loading.load_expression` returns."""

    dataset_id: int
    name: str
    digest: str
    matrix_id: int | None
    tissue: Tissue | None
    sources: tuple[str, ...]
    truth: Truth | None
    samples: pd.DataFrame
    """Indexed by sample, in the expression's order; every column is text."""
    species: Species | None = None
    tree: CellTypeTree = DEFAULT_TREE


def save_dataset(
    transaction: Transaction,
    name: str,
    expression: Expression,
    *,
    origin: str,
    truth: Truth | None = None,
    samples: pd.DataFrame | None = None,
    sources: Sequence[str] = (),
    tree: CellTypeTree | None = None,
    recipe_digest: str | None = None,
    replace: bool = False,
) -> tuple[int, bool]:
    """Return the dataset's id and whether it is new. Saving identical content changes nothing.

    `tree` defaults to that of `truth`. With `recipe_digest`, the values are not stored, and the
    caller stores the recipe.
    """
    validate_name(name)
    expression = expression.restore_incomplete_genes()
    if tree is None:
        tree = truth.tree if truth else DEFAULT_TREE
    content_digest = compute_digest(
        recipe_digest or compute_matrix_digest(expression),
        *((truth.fractions, truth.kind) if truth else ()),
        samples,
        sorted(sources),
        *get_tree_digest_parts(tree),
    )
    query = "SELECT dataset_id, digest, species FROM datasets WHERE dataset = ?"
    if existing := fetch_one_row(transaction.execute(query, [name])):
        existing_id, existing_digest, existing_species = existing
        is_same = existing_digest == content_digest and is_species_compatible(
            existing_species, expression
        )
        # `replace` rewrites identical values too, because that repairs damaged ones.
        if is_same and (recipe_digest or not replace):
            return existing_id, False
        if not replace:
            raise build_name_taken_error("dataset", name)
        delete_dataset(transaction, name)

    dataset_id = transaction.add(
        DatasetRow,
        dataset=name,
        origin=origin,
        matrix_id=None if recipe_digest else save_matrix(transaction, expression),
        digest=content_digest,
        platform=expression.platform,
        unit=expression.unit,
        tissue=expression.tissue,
        species=expression.species,
        tree_id=save_tree(transaction, tree),
        n_genes=len(expression.genes),
        n_samples=len(expression.samples),
        truth_kind=truth.kind if truth else None,
        sources=sorted(sources),
    ).dataset_id
    names = expression.samples.astype(str)
    sample_rows = pd.DataFrame({"sample_index": range(len(names)), "sample": names})
    transaction.insert("dataset_samples", sample_rows, dataset_id=dataset_id)
    if truth:
        fractions = to_long(truth.fractions.astype(float), "cell_type", "fraction")
        transaction.insert("true_fractions", fractions, dataset_id=dataset_id)
    if samples is not None and not samples.empty:
        attributes = to_long(samples.map(str, na_action="ignore"), "attribute", "value")
        transaction.insert("sample_attributes", attributes, dataset_id=dataset_id)
    return dataset_id, True


def list_dataset_names(connection: Connection, condition: str = "true") -> list[str]:
    rows = connection.execute(f"SELECT dataset FROM datasets WHERE {condition} ORDER BY dataset")
    return [name for (name,) in rows.fetchall()]


def list_default_datasets(connection: Connection) -> list[str]:
    """List the datasets with truth, except a study's; the demo's only if there are no others."""
    names = list_dataset_names(connection, "truth_kind IS NOT NULL AND dataset NOT LIKE 'study:%'")
    return [name for name in names if not name.startswith("demo:")] or names


def find_dataset_id(connection: Connection, name: str) -> int:
    row = fetch_one_row(
        connection.execute("SELECT dataset_id FROM datasets WHERE dataset = ?", [name])
    )
    if row is None:
        raise build_unknown_name_error("dataset", name, list_dataset_names(connection))
    return row[0]


def load_dataset(connection: Connection, dataset: str | int) -> Dataset:
    """Load a current dataset by name, or any version by id."""
    dataset_id = find_dataset_id(connection, dataset) if isinstance(dataset, str) else int(dataset)
    select = make_selector(connection, "dataset_id", dataset_id)
    [(name, content_digest, matrix_id, tissue, species, tree_id, sources, truth_kind)] = select(
        "dataset, digest, matrix_id, tissue, species, tree_id, sources, truth_kind",
        "dataset_versions",
    ).fetchall()
    tree = load_tree(connection, tree_id)
    samples = load_sample_names(connection, dataset_id)
    attributes = select("sample, attribute, value", "sample_attributes").to_arrow_table()
    fractions = select("sample, cell_type, fraction", "true_fractions").to_arrow_table()
    truth = Truth(to_wide(fractions, samples), truth_kind, tree=tree) if truth_kind else None
    table = to_wide(attributes, samples)
    return Dataset(
        dataset_id,
        name,
        content_digest,
        matrix_id,
        tissue,
        tuple(sources),
        truth,
        table,
        species,
        tree,
    )


def load_sample_names(connection: Connection, dataset_id: int) -> pd.Index:
    select = make_selector(connection, "dataset_id", dataset_id)
    rows = select("sample", "dataset_samples", "ORDER BY sample_index")
    return pd.Index(rows.fetchnumpy()["sample"], name="sample")


def delete_dataset(transaction: Transaction, name: str) -> None:
    """Release `name` and delete the expression. Results and the truth behind them are kept."""
    dataset_id = find_dataset_id(transaction.connection, name)
    [(matrix_id,)] = transaction.execute(
        "SELECT coalesce(matrix_id, basis_matrix_id) "
        "FROM datasets LEFT JOIN designs USING (dataset_id) WHERE dataset_id = ?",
        [dataset_id],
    ).fetchall()
    sharing_datasets = transaction.execute(
        "FROM datasets JOIN designs USING (dataset_id) "
        "WHERE basis_matrix_id = ? AND dataset_id != ?",
        [matrix_id, dataset_id],
    ).fetchall()
    if not sharing_datasets:
        delete_matrix(transaction, matrix_id)
    query = "DELETE FROM materialised_datasets WHERE dataset_id = ? RETURNING matrix_id"
    for (copy_id,) in transaction.execute(query, [dataset_id]).fetchall():
        delete_matrix(transaction, copy_id)
    transaction.execute(
        "UPDATE dataset_versions SET removed_at = ? WHERE dataset_id = ?",
        [get_utc_now(), dataset_id],
    )
