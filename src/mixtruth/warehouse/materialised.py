"""Copies of simulated expression and of the built-in profiles, which only users' SQL reads."""

from mixtruth.core.expression import Expression
from mixtruth.core.purified import Profiles
from mixtruth.warehouse.matrices import save_matrix
from mixtruth.warehouse.profile_sets import find_profiles, save_profiles
from mixtruth.warehouse.transaction import Transaction


def save_simulated_expression(
    transaction: Transaction, dataset_id: int, expression: Expression
) -> None:
    """Store `expression` unless the dataset is materialised already, or has been removed."""
    query = "FROM datasets ANTI JOIN materialised_datasets USING (dataset_id) WHERE dataset_id = ?"
    if transaction.execute(query, [dataset_id]).fetchall():
        row = [dataset_id, save_matrix(transaction, expression)]
        transaction.execute("INSERT INTO materialised_datasets VALUES (?, ?)", row)


def save_builtin_profiles(transaction: Transaction, profiles: Profiles) -> None:
    save_profiles(transaction, profiles)
    set_id, matrix_id = find_profiles(transaction.connection, profiles.name)
    if matrix_id is None:
        transaction.execute(
            "UPDATE profile_set_versions SET matrix_id = ? WHERE profile_set_id = ?",
            [save_matrix(transaction, profiles.expression), set_id],
        )
