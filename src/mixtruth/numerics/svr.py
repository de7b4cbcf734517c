"""Linear nu-support-vector regression, solved to convergence for many samples at once.

With genes as observations x_g, y_g, and C = 1, it minimises

    |v|^2 / 2 + G nu eps + sum_g max(0, |y_g - x_g v - b| - eps).

Each gene gives two constraints, for lying above and below the tube. Mehrotra's interior-point
method eliminates all their variables at every step, which leaves one small linear system in
(v, b, eps), and converges in about 20 steps whatever the number of genes.
"""

import numpy as np

from mixtruth.numerics.gram import WeightedGram

_GAP_TOLERANCE = 1e-10
_RIDGE = 1e-14
_MAX_STEPS = 100
_BOUNDARY_STEP_FRACTION = 0.999
_BATCH_VALUE_COUNT = 24_000
"""Fits run together in batches whose arrays stay in the processor's cache."""


def fit_nu_svr(design: np.ndarray, targets: np.ndarray, nus: np.ndarray) -> np.ndarray:
    """Return the weights v for genes x types and each row of `targets`, with its own nu."""
    solver = _InteriorPointSolver(design)
    size = max(1, _BATCH_VALUE_COUNT // len(design))
    weights = np.empty((len(targets), design.shape[1]))
    for start in range(0, len(targets), size):
        batch = slice(start, start + size)
        weights[batch] = solver.solve(targets[batch], nus[batch])
    return weights


class _InteriorPointSolver:
    """The unknowns are u = (v, b, eps), and the constraints A u + excess - slack = (y, -y).

    `dual` and `co_dual` = 1 - `dual` are the multipliers of slack >= 0 and excess >= 0.
    """

    def __init__(self, design: np.ndarray) -> None:
        self.gene_count, self.type_count = design.shape
        self.rows = np.column_stack([design, np.ones(self.gene_count)])
        self.gram = WeightedGram(self.rows)
        self.constraints = np.column_stack(
            [np.vstack([self.rows, -self.rows]), np.ones(2 * self.gene_count)]
        )
        self.transposed = np.ascontiguousarray(self.constraints.T)
        self.penalised = (np.arange(self.type_count + 2) < self.type_count).astype(float)

    def solve(self, targets: np.ndarray, nus: np.ndarray) -> np.ndarray:
        # This start satisfies every linear condition, and Newton steps keep them satisfied.
        right_sides = np.hstack([targets, -targets])
        unknowns = np.zeros((len(targets), self.type_count + 2))
        excess = np.maximum(right_sides, 0) + 0.3
        slack = excess - right_sides
        dual = np.repeat(nus[:, None] / 2, right_sides.shape[1], axis=1)
        co_dual = 1 - dual
        weights = np.empty((len(targets), self.type_count))
        active = np.arange(len(targets))
        for _ in range(_MAX_STEPS):
            gap = np.vecdot(dual, slack) + np.vecdot(co_dual, excess)
            weights[active] = unknowns[:, : self.type_count]
            if not (is_unconverged := gap > _GAP_TOLERANCE * self.gene_count).all():
                if not is_unconverged.any():
                    break
                state = (active, gap, unknowns, dual, co_dual, slack, excess)
                active, gap, unknowns, dual, co_dual, slack, excess = (
                    part[is_unconverged] for part in state
                )
            self._take_step(gap, unknowns, dual, co_dual, slack, excess)
        return weights

    def _take_step(
        self,
        gap: np.ndarray,
        unknowns: np.ndarray,
        dual: np.ndarray,
        co_dual: np.ndarray,
        slack: np.ndarray,
        excess: np.ndarray,
    ) -> None:
        """Apply one predictor and corrector step in place."""
        inverse_dual, inverse_co_dual = 1 / dual, 1 / co_dual
        scaling = 1 / (slack * inverse_dual + excess * inverse_co_dual)
        system = self._build_normal_matrix(scaling)

        def solve_direction(residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            moments = (scaling * residual) @ self.constraints
            change = np.linalg.solve(system, moments[..., None])[..., 0]
            residual -= change @ self.transposed
            residual *= scaling
            return change, residual

        # The predictor aims at a gap of zero. `dual_rate` and `co_dual_rate` are the
        # relative increase of `dual` and the relative decrease of `co_dual`.
        _, d_dual = solve_direction(excess - slack)
        dual_rate, co_dual_rate = d_dual * inverse_dual, d_dual * inverse_co_dual
        limits = (
            -dual_rate.min(axis=1),
            co_dual_rate.max(axis=1),
            1 + dual_rate.max(axis=1),
            1 - co_dual_rate.min(axis=1),
        )
        predictor_length = 1 / np.max(limits, axis=0)
        slack_decrease, excess_decrease = slack * (1 + dual_rate), excess * (1 - co_dual_rate)
        curvature = np.vecdot(d_dual, excess_decrease) - np.vecdot(d_dual, slack_decrease)
        gap_ratio = np.maximum(1 - predictor_length + predictor_length**2 * curvature / gap, 0)
        centre = (gap_ratio**4 * gap / (2 * dual.shape[1]))[:, None]

        # The corrector aims at the central path, and allows for the predictor's curvature.
        d_slack = centre * inverse_dual + dual_rate * slack_decrease - slack
        d_excess = centre * inverse_co_dual - co_dual_rate * excess_decrease - excess
        change, d_dual = solve_direction(d_slack - d_excess)
        dual_rate, co_dual_rate = d_dual * inverse_dual, d_dual * inverse_co_dual
        d_slack -= slack * dual_rate
        d_excess += excess * co_dual_rate
        relative_changes = [dual_rate.min(axis=1), -co_dual_rate.max(axis=1)]
        relative_changes += [(d_slack / slack).min(axis=1), (d_excess / excess).min(axis=1)]
        length = (
            _BOUNDARY_STEP_FRACTION
            / np.maximum(-np.min(relative_changes, axis=0), _BOUNDARY_STEP_FRACTION)
        )[:, None]
        unknowns += length * change
        d_dual *= length
        dual += d_dual
        co_dual -= d_dual
        slack += length * d_slack
        excess += length * d_excess

    def _build_normal_matrix(self, scaling: np.ndarray) -> np.ndarray:
        """Return the penalty plus A' diag(scaling) A. A gene's two rows differ only in sign."""
        above, below = scaling[:, : self.gene_count], scaling[:, self.gene_count :]
        size = self.type_count + 2
        system = np.empty((len(scaling), size, size))
        system[:, :-1, :-1] = self.gram(above + below)
        system[:, -1, :-1] = system[:, :-1, -1] = (above - below) @ self.rows
        system[:, -1, -1] = system[:, -2, -2]
        diagonal = system.reshape(len(scaling), -1)[:, :: size + 1]
        # Where b and eps are not unique, the last systems would otherwise round to singular.
        diagonal += self.penalised + _RIDGE * diagonal
        return system
