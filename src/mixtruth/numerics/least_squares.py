"""Exact non-negative least squares for many samples at once.

Block principal pivoting (Kim and Park 2011) solves for a candidate set of positive coefficients,
and exchanges every infeasible one. It takes a few iterations, each one batched linear solve.
"""

import numpy as np

_TOLERANCE = 1e-11
_ADMM_PENALTY = 0.3
_MAX_STALLED_ITERATIONS = 3
_MAX_ITERATIONS = 2000


def solve_nonnegative_least_squares(
    design: np.ndarray, targets: np.ndarray, *, min_sum: float = 0.0, max_sum: float = np.inf
) -> np.ndarray:
    """Minimise |design x - target| over x >= 0 with a bounded sum, for each row of `targets`.

    `design` is genes x types, of full column rank; the result is samples x types.
    """
    norms = np.linalg.norm(design, axis=0)
    normalised = design / norms
    gram, moments = normalised.T @ normalised, targets @ normalised
    solution = _solve_by_pivoting(gram, moments, _estimate_support(gram, moments)) / norms
    # The problem is convex, so an optimum that violates a bound moves onto that bound.
    totals = solution.sum(axis=1)
    for bound, is_violated in ((min_sum, totals < min_sum), (max_sum, totals > max_sum)):
        if is_violated.any():
            border = norms.min() / norms
            bordered = np.block([[gram, border[:, None]], [border, 0.0]])
            right_sides = np.insert(moments[is_violated], len(gram), bound * norms.min(), axis=1)
            is_positive = (solution[is_violated] > 0) | (totals[is_violated, None] == 0)
            is_free = np.insert(is_positive, len(gram), True, axis=1)
            solution[is_violated] = (
                _solve_by_pivoting(bordered, right_sides, is_free, equality_count=1)[:, :-1] / norms
            )
    return solution


def solve_nonnegative_normal_equations(
    grams: np.ndarray, moments: np.ndarray, is_positive: np.ndarray | None = None
) -> np.ndarray:
    """Solve one problem per sample from its Gram matrix and moments, as with per-sample weights.

    `is_positive` is an initial guess of the positive coefficients, such as an earlier solution's.
    """
    norms = np.sqrt(np.linalg.diagonal(grams))
    systems = grams / norms[:, :, None] / norms[:, None, :]
    is_free = np.ones(moments.shape, bool) if is_positive is None else is_positive.copy()
    return _solve_by_pivoting(systems, moments / norms, is_free) / norms


def _estimate_support(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Return which coefficients are positive after a few ADMM steps, which are cheap."""
    inverse = np.linalg.inv(gram + _ADMM_PENALTY * np.eye(len(gram)))
    start, transition = moments @ inverse, _ADMM_PENALTY * inverse
    point = start
    for _ in range(len(gram) // 2):
        point = start + np.abs(point) @ transition + np.minimum(point, 0)
    return point > 0


def _solve_by_pivoting(
    system: np.ndarray, right_sides: np.ndarray, is_free: np.ndarray, equality_count: int = 0
) -> np.ndarray:
    """Solve the optimality conditions from the initial free set `is_free`.

    `system` is one matrix, or one per sample. The last `equality_count` unknowns have any sign.
    """
    sample_count, size = right_sides.shape
    is_bounded = np.arange(size) < size - equality_count
    identity = np.eye(size)
    tolerance = _TOLERANCE * np.abs(right_sides).max(axis=1, keepdims=True)
    solution = np.zeros_like(right_sides)
    min_counts, retries = (
        np.full(sample_count, size + 1),
        np.full(sample_count, _MAX_STALLED_ITERATIONS),
    )
    active = np.arange(sample_count)
    for _ in range(_MAX_ITERATIONS):
        mask, right_side = is_free[active], right_sides[active]
        matrix = system if system.ndim == 2 else system[active]
        reduced = np.where(mask[:, :, None] & mask[:, None, :], matrix, identity)
        solution[active] = candidate = np.linalg.solve(reduced, (right_side * mask)[..., None])[
            ..., 0
        ]
        is_infeasible = is_bounded & (
            np.where(mask, candidate, np.vecmat(candidate, matrix) - right_side)
            < -tolerance[active]
        )
        count = is_infeasible.sum(axis=1)
        retries[active] = np.where(
            count < min_counts[active], _MAX_STALLED_ITERATIONS, retries[active] - 1
        )
        min_counts[active] = np.minimum(min_counts[active], count)
        # Exchanging all can cycle. Exchanging only the first cannot (Murty's rule).
        is_infeasible &= (retries[active] >= 0)[:, None] | (is_infeasible.cumsum(axis=1) == 1)
        is_free[active] ^= is_infeasible
        active = active[count > 0]
        if not len(active):
            return np.where(is_bounded & (solution <= 0), 0.0, solution)
    raise np.linalg.LinAlgError("non-negative least squares did not converge")
