"""Simulated datasets in the warehouse, each stored as its recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from sqlmodel import Field, SQLModel

from mixtruth.admixtures.mixing import MixtureMatrix, build_weight_matrix
from mixtruth.admixtures.simulation import Simulation
from mixtruth.core.digests import compute_digest, get_code_version, to_json
from mixtruth.core.expression import Expression
from mixtruth.warehouse.database import Connection
from mixtruth.warehouse.datasets import load_sample_names, save_dataset
from mixtruth.warehouse.matrices import compute_matrix_digest, load_matrix
from mixtruth.warehouse.models import make_text_list_field
from mixtruth.warehouse.notes import encode_notes
from mixtruth.warehouse.shared_bases import save_basis
from mixtruth.warehouse.transaction import Transaction


class DesignRow(SQLModel, table=True):
    __tablename__ = "designs"

    dataset_id: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    design: str
    seed: int
    parameters: str
    basis_matrix_id: int
    noise: float
    depth: int | None
    noise_seed: int
    notes: list[str] = make_text_list_field()
    note_codes: list[str] = make_text_list_field()
    note_severities: list[str] = make_text_list_field()
    code_version: str


def save_simulation(
    transaction: Transaction,
    simulation: Simulation,
    *,
    design: str,
    seed: int,
    parameters: Mapping[str, Any],
    profile_set_ids: Mapping[str, int],
    sources: Sequence[str],
    replace: bool = False,
) -> int:
    """Return the dataset's id; the same mixtures under the same name change nothing."""
    recipe, members = simulation.mixture_matrix, simulation.components.members
    amounts = simulation.components.amounts.assign(mrna_share=simulation.mrna_shares)
    noise_settings = (
        recipe.noise,
        recipe.depth,
        recipe.seed if recipe.noise or recipe.depth else 0,
    )
    dataset_id, is_new = save_dataset(
        transaction,
        simulation.name,
        recipe.to_expression(),
        origin=f"simulated: {design}",
        truth=simulation.truth,
        samples=simulation.samples,
        sources=sources,
        recipe_digest=compute_digest(
            compute_matrix_digest(recipe.basis), amounts, recipe.mixtures, noise_settings
        ),
        replace=replace,
    )
    if not is_new:
        return dataset_id
    basis_id, indices = save_basis(transaction, recipe.basis)
    members, amounts = (
        table.assign(ingredient=indices[table["ingredient"]]) for table in (members, amounts)
    )
    transaction.add(
        DesignRow,
        dataset_id=dataset_id,
        design=design,
        seed=seed,
        parameters=to_json(parameters),
        basis_matrix_id=basis_id,
        noise=recipe.noise,
        depth=recipe.depth,
        noise_seed=recipe.seed,
        code_version=get_code_version(),
        **encode_notes(simulation.notes),
    )
    if simulation.bounds is not None:
        transaction.insert("design_bounds", simulation.bounds.reset_index(), dataset_id=dataset_id)
    provenance = members[["ingredient", "cell_type", "share"]].assign(
        profile_set_id=members["profile_set"].map(profile_set_ids),
        profile_sample=members["sample"].astype(str),
    )
    transaction.insert("ingredient_samples", provenance, dataset_id=dataset_id)
    amounts = amounts.rename(columns={"mixture": "sample_index"})
    transaction.insert("mixture_ingredients", amounts, dataset_id=dataset_id)
    return dataset_id


def load_mixtures(connection: Connection, dataset_id: int) -> Expression:
    """Return the expression of a simulated dataset, whose blocks are mixed lazily."""
    [(basis_id, noise, depth, seed)] = connection.execute(
        "SELECT basis_matrix_id, noise, depth, noise_seed FROM designs WHERE dataset_id = ?",
        [dataset_id],
    ).fetchall()
    amounts = connection.execute(
        "SELECT sample_index, ingredient, mrna_share FROM mixture_ingredients WHERE dataset_id = ?",
        [dataset_id],
    ).fetchnumpy()
    mixtures = load_sample_names(connection, dataset_id)
    # The order of insertion is the order of summation, which determines the rounding.
    indices = connection.execute(
        "SELECT ingredient FROM ingredient_samples WHERE dataset_id = ? "
        "GROUP BY ingredient ORDER BY min(rowid)",
        [dataset_id],
    ).fetchnumpy()["ingredient"]
    components = pd.Index(indices).get_indexer(amounts["ingredient"])
    weights = build_weight_matrix(amounts["sample_index"], components, amounts["mrna_share"])
    shared = load_matrix(connection, basis_id)
    basis = replace(shared, matrix=shared.matrix[:, :][:, indices], samples=shared.samples[indices])
    return MixtureMatrix(basis, weights, mixtures, seed, noise, depth).to_expression()
