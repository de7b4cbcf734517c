"""Weighted cross-products of one design, for many sets of weights at once."""

import numpy as np


class WeightedGram:
    """`design.T @ diag(w) @ design` for each row w of the weights, as one matrix product."""

    def __init__(self, design: np.ndarray) -> None:
        size = design.shape[1]
        rows, columns = np.triu_indices(size)
        self._products = design[:, rows] * design[:, columns]
        self._packed_indices = np.empty((size, size), dtype=np.intp)
        self._packed_indices[rows, columns] = self._packed_indices[columns, rows] = np.arange(
            len(rows)
        )

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        return (weights @ self._products).take(self._packed_indices, axis=1)
