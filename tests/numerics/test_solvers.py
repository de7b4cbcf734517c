"""The batched solvers against independent ones, on random and degenerate problems."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

from mixtruth.numerics.combat import apply_combat
from mixtruth.numerics.huber import fit_huber_regression
from mixtruth.numerics.least_squares import solve_nonnegative_least_squares
from mixtruth.numerics.rows import standardise_rows
from mixtruth.numerics.svr import fit_nu_svr

generators = st.integers(0, 2**32).map(np.random.default_rng)


def make_mixtures(rng, gene_count, type_count, noise):
    design = rng.lognormal(0, 2, (gene_count, type_count))
    fractions = rng.dirichlet(np.full(type_count, 0.3), 6)
    return design, fractions, fractions @ design.T * rng.lognormal(0, noise, (6, gene_count))


@given(generators, st.integers(2, 30), st.sampled_from([0, 0.1, 2]))
def test_least_squares_equals_lawson_hanson(rng, type_count, noise):
    design, _, targets = make_mixtures(rng, type_count + 5, type_count, noise)
    expected = [optimize.nnls(design, target)[0] for target in targets]
    assert_allclose(solve_nonnegative_least_squares(design, targets), expected, atol=1e-7)


@given(generators, st.integers(2, 30), st.sampled_from([0, 0.01, 1, 1000]))
def test_bounded_sum_satisfies_optimality_conditions(rng, type_count, scale):
    design, _, targets = make_mixtures(rng, 60, type_count, 1)
    solution = solve_nonnegative_least_squares(design, scale * targets, min_sum=0.99, max_sum=1)
    assert (solution >= 0).all()
    assert (np.abs(solution.sum(axis=1) - 0.995) < 0.005 + 1e-9).all()
    # No move of weight from a type that is present to any other type can improve the fit.
    gradient = (solution @ design.T - scale * targets) @ design
    max_free_gradient = np.where(solution > 0, gradient, -np.inf).max(axis=1)
    assert (max_free_gradient - gradient.min(axis=1) <= 1e-7 * (np.abs(gradient).max() + 1)).all()


def compute_svr_objective(design, target, nu, weights):
    """At the best intercept and tube, each tail holds a share nu / 2 of the residuals."""
    residuals = np.sort(target - design @ weights)
    tail = np.clip(len(target) * nu / 2 - np.arange(len(target)), 0, 1)
    return weights @ weights / 2 + tail @ (residuals[::-1] - residuals)


@given(generators, st.sampled_from([8, 16, 41]), st.sampled_from([0, 0.01, 2]), st.booleans())
def test_svr_solution_is_local_minimum(rng, gene_count, noise, is_degenerate):
    design, _, targets = make_mixtures(rng, gene_count, 5, noise)
    if is_degenerate:
        design[:, 1], design[: gene_count // 2], targets[:, : gene_count * 3 // 4] = (
            design[:, 0],
            0,
            0,
        )
    design, targets = (design - design.mean()) / design.std(), standardise_rows(targets)
    nus = np.tile([0.25, 0.5, 0.75], 2)
    for target, nu, weights in zip(targets, nus, fit_nu_svr(design, targets, nus), strict=True):
        optimum = compute_svr_objective(design, target, nu, weights)
        steps = rng.normal(size=(30, 5)) * np.geomspace(1e-5, 1e-1, 30)[:, None]
        assert all(
            compute_svr_objective(design, target, nu, weights + s) > optimum - 1e-7 for s in steps
        )


def test_huber_ignores_outliers_and_stops_on_an_exact_fit():
    design, fractions, targets = make_mixtures(np.random.default_rng(0), 200, 4, 0)
    targets[1:, :5] += 500
    targets[5], fractions[5] = 0, 0
    assert_allclose(fit_huber_regression(design, targets, 1000), fractions, atol=2e-3)


@pytest.mark.parametrize("sizes", [(40, 60), (1, 99)])
def test_combat_removes_a_shift_between_batches(sizes):
    batches = np.repeat(["a", "b"], sizes)
    values = np.random.default_rng(0).normal(8, 1, (50, 100)) + 3 * (batches == "a")
    adjusted = apply_combat(values, batches)
    assert abs(adjusted[:, batches == "a"].mean() - adjusted[:, batches == "b"].mean()) < 0.05
