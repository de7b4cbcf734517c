"""Linear effects with covariates, and their random-effects pooling across datasets."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

CONFIDENCE_QUANTILE = 0.975
MIN_RESIDUAL_DEGREES = 2
_RANK_TOLERANCE = 1e-8


class Effect(NamedTuple):
    """A coefficient with its 95% interval and two-sided p-value; NaN if it is not estimable."""

    effect: float = np.nan
    low: float = np.nan
    high: float = np.nan
    standard_error: float = np.nan
    p: float = np.nan


class Heterogeneity(NamedTuple):
    tau_squared: float
    i_squared: float
    heterogeneity_p: float


def build_normal_effect(effect: float, standard_error: float) -> Effect:
    """Return the Wald interval and p-value of a normally distributed estimate."""
    margin = stats.norm.ppf(CONFIDENCE_QUANTILE) * standard_error
    p = 2 * stats.norm.sf(abs(effect) / standard_error)
    return Effect(effect, effect - margin, effect + margin, standard_error, p)


def select_independent_columns(matrix: np.ndarray) -> list[int]:
    """Return the indices of columns that are not linear combinations of earlier ones."""
    basis, selected = np.empty((len(matrix), 0)), []
    for index, column in enumerate(matrix.T):
        residual = column - basis @ (basis.T @ column)
        if (norm := np.linalg.norm(residual)) > _RANK_TOLERANCE * np.linalg.norm(column):
            basis = np.column_stack([basis, residual / norm])
            selected.append(index)
    return selected


def build_design(term: np.ndarray, covariates: np.ndarray) -> np.ndarray | None:
    """Return a full-rank design that ends with `term`; None if `covariates` determine `term`."""
    matrix = np.column_stack([covariates, term]).astype(float)
    selected = select_independent_columns(matrix)
    return matrix[:, selected] if matrix.shape[1] - 1 in selected else None


def add_intercept(covariates: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(covariates)), covariates])


def fit_linear_effect(response: np.ndarray, term: np.ndarray, covariates: np.ndarray) -> Effect:
    """Return the least-squares coefficient of `term`. Any intercept must be in `covariates`."""
    from statsmodels.regression.linear_model import OLS

    design = build_design(term, covariates)
    if (
        design is None
        or len(response) - design.shape[1] < MIN_RESIDUAL_DEGREES
        # Without residuals there is no error estimate, as when the response is a covariate.
        or build_design(response, design) is None
    ):
        return Effect()
    result = OLS(response, design).fit()
    low, high = result.conf_int()[-1]
    return Effect(result.params[-1], low, high, result.bse[-1], result.pvalues[-1])


def pool_effects(effects: np.ndarray, standard_errors: np.ndarray) -> tuple[Effect, Heterogeneity]:
    """Pool two or more datasets' effects, with Paule and Mandel's between-dataset variance."""
    # statsmodels' iteration returns a variance of 0 if rounding takes it past the root, and so
    # silently gives the fixed-effect result. A bracketed search cannot.
    variances, degrees = standard_errors**2, len(effects) - 1

    def compute_q(tau_squared: float) -> float:
        weights = 1 / (variances + tau_squared)
        return weights @ (effects - np.average(effects, weights=weights)) ** 2

    q, tau_squared = compute_q(0), 0.0
    if q > degrees:
        upper_bound = 2 * effects.var(ddof=1)  # where Q is under half of `degrees`
        tau_squared = optimize.brentq(
            lambda value: compute_q(value) - degrees, 0, upper_bound, xtol=1e-14 * upper_bound
        )
    weights = 1 / (variances + tau_squared)
    return (
        build_normal_effect(np.average(effects, weights=weights), weights.sum() ** -0.5),
        Heterogeneity(tau_squared, 1 - degrees / max(q, degrees), stats.chi2.sf(q, degrees)),
    )
