"""The expression of mixtures, computed lazily by block from a basis and weights."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from mixtruth.core.expression import Expression


def build_weight_matrix(
    mixture_indices: ArrayLike, component_indices: ArrayLike, shares: ArrayLike
) -> sparse.csr_array:
    return sparse.csr_array((shares, (mixture_indices, component_indices)))


@dataclass(frozen=True, eq=False)
class MixtureMatrix:
    basis: Expression
    """Genes x components, in the unit of the mixtures."""
    weights: sparse.csr_array
    """Mixtures x components: each component's share of the mRNA."""
    mixtures: pd.Index
    seed: int = 0
    noise: float = 0.0
    """Each gene of each mixture is multiplied by a uniform factor within 1 +/- noise."""
    depth: int | None = None
    """Reads drawn per mixture."""

    def to_expression(self) -> Expression:
        """Return lazy genes x mixtures. A mixture's values do not depend on its block."""
        profiles = np.ascontiguousarray(self.basis.matrix[:, :].T, dtype=np.float64)
        matrix = _LazyMixtures(
            profiles, self.weights.sorted_indices(), self.seed, self.noise, self.depth
        )
        return replace(self.basis, matrix=matrix, samples=self.mixtures)


@dataclass(frozen=True, eq=False)
class _LazyMixtures:
    profiles: np.ndarray
    weights: sparse.csr_array
    seed: int
    noise: float
    depth: int | None

    def __getitem__(self, key: tuple[slice, slice], /) -> np.ndarray:
        genes, mixtures = key
        # A sparse product sums in a fixed order, whereas BLAS rounding depends on the block shape.
        values = self.weights[mixtures] @ self.profiles
        if self.noise or self.depth:
            for index, row in zip(range(self.weights.shape[0])[mixtures], values, strict=True):
                self._add_measurement_noise(
                    row, np.random.SeedSequence(self.seed, spawn_key=(index,))
                )
        return values.T[genes]

    def _add_measurement_noise(self, row: np.ndarray, seed: np.random.SeedSequence) -> None:
        rng = np.random.default_rng(seed)
        if self.noise:
            row *= rng.uniform(1 - self.noise, 1 + self.noise, len(row))
        if self.depth:
            row[:] = rng.multinomial(self.depth, row / row.sum())
