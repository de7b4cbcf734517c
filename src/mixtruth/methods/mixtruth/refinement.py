"""One step of generalised least squares on log expression, with the networks' estimate as prior.

A network shrinks every sample towards its training distribution. This step reduces that bias where
the sample's expression is informative, which matters most for rare and absent cell types.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from mixtruth.numerics.rows import normalise_rows

# An mRNA fraction has a prior variance of (fraction + PRIOR_FLOOR) / PRIOR_PRECISION.
PRIOR_PRECISION = 300
PRIOR_FLOOR = 0.005
# The variance of a gene's log ratio to its fitted value, excluding that of the profiles.
GENE_VARIANCE = 0.15
# The variance of new samples around a profile, relative to that of the purified samples.
PROFILE_VARIANCE_INFLATION = 3.0
RESIDUAL_DEGREES_OF_FREEDOM = 10
PSEUDOCOUNT = 6.0
# An array's background, which is modelled as one more component with a constant profile.
BACKGROUND_LEVEL = 30.0
ACTIVE_SET_ITERATIONS = 4
ZERO_PRECISION = 1e18
"""The prior precision that constrains an unknown to zero."""
_GENE_TABLES = {"profiles": "profiles", "log_sd": "spread", "effects": "effects"}
"""The stored table for each attribute of `Signature` that has a gene axis."""


@dataclass(frozen=True, eq=False)
class Signature:
    """The components: the cell types mixed in training, including some that are not outputs."""

    profiles: np.ndarray
    """Components x genes."""
    log_sd: np.ndarray
    """Components x genes: the sd of log expression among purified samples."""
    effects: np.ndarray
    """Directions x genes, of batch effects on log expression. The last is the length trend."""
    output_map: pd.DataFrame
    """Components x outputs: 1 where a component's cells count towards the output."""
    mrna_content: np.ndarray
    """Each component's mRNA per cell."""

    @classmethod
    def from_tables(cls, tables: Mapping[str, pd.DataFrame]) -> Self:
        arrays = {
            name: np.ascontiguousarray(tables[table_name].to_numpy(float).T)
            for name, table_name in _GENE_TABLES.items()
        }
        mrna_content = tables["mrna_content"]["content"].to_numpy()
        return cls(output_map=tables["counted"], mrna_content=mrna_content, **arrays)

    def to_tables(self) -> dict[str, pd.DataFrame]:
        tables = {}
        for name, table_name in _GENE_TABLES.items():
            rounded = getattr(self, name).T.astype(np.float16)
            tables[table_name] = pd.DataFrame(rounded, dtype=np.float32).rename(columns=str)
        return tables | {
            "counted": self.output_map,
            "mrna_content": pd.DataFrame({"content": self.mrna_content}, self.output_map.index),
        }

    @property
    def length_trend(self) -> np.ndarray:
        return self.effects[-1]

    @cached_property
    def min_expression(self) -> np.ndarray:
        """Each gene's minimum expression over the outputs."""
        return self.profiles[self._output_indices].min(axis=0)

    def convert_to_mrna(self, cell_fractions: np.ndarray) -> np.ndarray:
        return normalise_rows(cell_fractions * self.mrna_content[self._output_indices])

    def refine_fractions(
        self, cell_fractions: np.ndarray, values: np.ndarray, is_measured: np.ndarray
    ) -> np.ndarray:
        """Update `cell_fractions` (samples x outputs) from `values` (samples x genes)."""
        count = len(self.profiles)
        prior = np.zeros((len(cell_fractions), count + 1))
        prior[:, self._output_indices] = self.convert_to_mrna(cell_fractions)
        prior[:, count] = 1 / BACKGROUND_LEVEL
        fitted = prior @ self._design_matrix
        scale = (np.sqrt(values) @ is_measured / (np.sqrt(fitted) @ is_measured))[:, None] ** 2
        fitted += PSEUDOCOUNT
        residual = np.log((values / np.where(scale > 0, scale, 1) + PSEUDOCOUNT) / fitted)
        profile_variance = prior[:, :count] ** 2 @ (self.profiles * self.log_sd) ** 2 / fitted**2
        # The last term downweights outlying genes, as a t distribution would.
        weights = is_measured / (
            GENE_VARIANCE
            + PROFILE_VARIANCE_INFLATION * profile_variance
            + residual**2 / RESIDUAL_DEGREES_OF_FREEDOM
        )

        target = residual + 1 - PSEUDOCOUNT / fitted
        gram, right_side = self._build_normal_equations(fitted, target, weights)
        precision = np.ones_like(right_side)
        precision[:, :count] = PRIOR_PRECISION / (prior[:, :count] + PRIOR_FLOOR)
        right_side[:, : count + 1] += precision[:, : count + 1] * prior
        mrna_fractions = _solve_nonnegative(gram, precision, right_side, count + 1)[:, :count]
        # 2% of the initial estimate breaks ties among zeros and keeps the sum positive.
        return normalise_rows(
            0.98 * (mrna_fractions / self.mrna_content) @ self.output_map.to_numpy()
            + 0.02 * cell_fractions
        )

    @cached_property
    def _output_indices(self) -> np.ndarray:
        """The index of each output among the components."""
        return self.output_map.index.get_indexer(self.output_map.columns)

    @cached_property
    def _design_matrix(self) -> np.ndarray:
        return np.vstack([self.profiles, np.full(self.profiles.shape[1], BACKGROUND_LEVEL)])

    @cached_property
    def _gene_products(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The Gram matrix's upper triangle as rows, columns and the products that each sums.

        There is one part each for the entries that involve no, one and two components.
        """
        regressors = np.vstack([self._design_matrix, self.effects])
        rows, columns = np.triu_indices(len(regressors))
        degrees = (rows < len(self._design_matrix)) * 1 + (columns < len(self._design_matrix))
        parts = [(rows[degrees == degree], columns[degrees == degree]) for degree in range(3)]
        return [(i, j, regressors[i] * regressors[j]) for i, j in parts]

    def _build_normal_equations(
        self, fitted: np.ndarray, target: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Linearise each sample's log at `fitted`. The unknowns are fractions, then effects."""
        weighted_target = weights * target
        right_side = np.hstack(
            [(weighted_target / fitted) @ self._design_matrix.T, weighted_target @ self.effects.T]
        )
        # A component's derivative is its profile divided by `fitted`. Moving that division into
        # the weights gives all samples' matrices in three products.
        gram = np.empty((*right_side.shape, right_side.shape[1]))
        for rows, columns, products in self._gene_products:
            gram[:, rows, columns] = gram[:, columns, rows] = weights @ products.T
            weights = weights / fitted
        return gram, right_side


def _solve_nonnegative(
    gram: np.ndarray, precision: np.ndarray, right_side: np.ndarray, bounded_count: int
) -> np.ndarray:
    """Return each sample's first `bounded_count` unknowns, constraining negative ones to zero."""
    precision, diagonal = precision.copy(), np.arange(right_side.shape[1])
    solution = np.empty((len(gram), bounded_count))
    is_pending = np.ones(len(gram), dtype=bool)
    for _ in range(ACTIVE_SET_ITERATIONS):
        matrices = gram[is_pending]
        matrices[:, diagonal, diagonal] += precision[is_pending]
        unknowns = np.linalg.solve(matrices, right_side[is_pending, :, None])
        solution[is_pending] = unknowns[:, :bounded_count, 0]
        is_newly_negative = (solution < 0) & (precision[:, :bounded_count] < ZERO_PRECISION)
        precision[:, :bounded_count][is_newly_negative] = ZERO_PRECISION
        is_pending = is_newly_negative.any(axis=1)
    return solution.clip(min=0)
