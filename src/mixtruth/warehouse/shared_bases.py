"""Basis matrices that several simulations share, so that their profiles are stored once."""

from dataclasses import replace
from hashlib import sha256

import numpy as np
import pandas as pd

from mixtruth.core.expression import Expression
from mixtruth.warehouse.matrices import delete_matrix, find_similar_bases, load_matrix, save_matrix
from mixtruth.warehouse.transaction import Transaction


def save_basis(transaction: Transaction, basis: Expression) -> tuple[int, np.ndarray]:
    """Return the id of a matrix that has the columns of `basis`, and their indices in it.

    A stored basis that has at least half of the columns gains the others.
    """
    values = np.asarray(basis.matrix[:, :], dtype=np.float32)
    keys = _list_column_keys(values)
    for matrix_id in find_similar_bases(transaction.connection, basis) if keys.is_unique else ():
        stored = load_matrix(transaction.connection, matrix_id)
        stored_keys = _list_column_keys(stored.matrix[:, :])
        is_new = ~keys.isin(stored_keys)
        is_compatible = stored.genes.equals(basis.genes) and stored.notes == basis.notes
        if not (is_compatible and stored_keys.is_unique) or is_new.mean() > 0.5:
            continue
        indices = stored_keys.append(keys[is_new]).get_indexer(keys)
        if not is_new.any():
            return matrix_id, indices
        new_names = [
            f"{name.rpartition(' ')[0]} {index}"
            for name, index in zip(basis.samples[is_new], indices[is_new], strict=True)
        ]
        extended = replace(
            stored,
            matrix=np.hstack([stored.matrix[:, :], values[:, is_new]]),
            samples=pd.Index([*stored.samples, *new_names]),
        )
        extended_id = save_matrix(transaction, extended)
        transaction.execute(
            "UPDATE designs SET basis_matrix_id = ? WHERE basis_matrix_id = ?",
            [extended_id, matrix_id],
        )
        delete_matrix(transaction, matrix_id)
        return extended_id, indices
    return save_matrix(transaction, basis), np.arange(len(keys))


def _list_column_keys(values: np.ndarray) -> pd.Index:
    return pd.Index([sha256(column.tobytes()).hexdigest() for column in values.T])
