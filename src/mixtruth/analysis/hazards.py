"""Cox regression, its test of proportional hazards, and Kaplan-Meier curves."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, stats

from mixtruth.analysis.regression import Effect, add_intercept, build_design, build_normal_effect

MAX_STANDARD_ERROR = 50
"""In standard deviations of the term; beyond it the likelihood has no finite maximum."""


class CoxFit(NamedTuple):
    wald: Effect = Effect()
    likelihood_ratio_p: float = np.nan
    proportional_hazards_p: float = np.nan


def fit_cox_effect(
    times: np.ndarray, events: np.ndarray, term: np.ndarray, covariates: np.ndarray
) -> CoxFit:
    """Return the log hazard ratio per standard deviation of `term`, with Efron's tie method."""
    from statsmodels.duration.hazard_regression import PHReg

    design = build_design(term, add_intercept(covariates))
    if design is None or events.sum() <= design.shape[1]:
        return CoxFit()
    design = stats.zscore(design[:, 1:], ddof=1)

    def maximise_likelihood(columns: np.ndarray) -> tuple[PHReg, np.ndarray]:
        model = PHReg(times, columns, events, ties="efron")
        # Newton's method overshoots on skewed fractions, so a trust region limits its steps.
        result = optimize.minimize(
            lambda coefficients: -model.loglike(coefficients),
            np.zeros(columns.shape[1]),
            method="trust-exact",
            jac=lambda coefficients: -model.score(coefficients),
            hess=lambda coefficients: -model.hessian(coefficients),
            options={"gtol": 1e-8},
        )
        return model, result.x

    # A covariate level without events diverges, which leaves the term's estimate valid.
    with np.errstate(all="ignore"):
        try:
            model, coefficients = maximise_likelihood(design)
            standard_error = np.sqrt(np.linalg.pinv(-model.hessian(coefficients))[-1, -1])
            null = maximise_likelihood(design[:, :-1])[1] if design.shape[1] > 1 else np.empty(0)
        except ValueError:  # the likelihood overflowed
            return CoxFit()
        deviance = 2 * (model.loglike(coefficients) - model.loglike(np.append(null, 0)))
    if not 0 < standard_error < MAX_STANDARD_ERROR:
        return CoxFit()
    return CoxFit(
        build_normal_effect(coefficients[-1], standard_error),
        stats.chi2.sf(deviance, 1),
        _test_proportional_hazards(times, events, design, coefficients),
    )


def _test_proportional_hazards(
    times: np.ndarray, events: np.ndarray, design: np.ndarray, coefficients: np.ndarray
) -> float:
    """Score-test a time trend in the last coefficient (Grambsch and Therneau 1994).

    Time is on the Kaplan-Meier scale. statsmodels has no such test.
    """
    order = np.argsort(times, kind="stable")
    times, events, design = times[order], events[order], design[order]
    # The constant column makes one array of products hold the zeroth to second moments.
    augmented = add_intercept(design)
    predictor = design @ coefficients
    products = np.einsum("n,ni,nj->nij", np.exp(predictor - predictor.max()), augmented, augmented)
    risk_set_moments = np.cumsum(products[::-1], axis=0)[::-1]

    event_indices = np.flatnonzero(events)
    event_times, first, tie_codes, tie_counts = np.unique(
        times[event_indices], return_index=True, return_inverse=True, return_counts=True
    )
    starts = np.searchsorted(times, event_times)
    tie_shares = (np.arange(len(event_indices)) - first[tie_codes]) / tie_counts[tie_codes]
    tied_moments = np.add.reduceat(products[event_indices], first)
    moments = (
        risk_set_moments[starts][tie_codes] - tie_shares[:, None, None] * tied_moments[tie_codes]
    )
    moments /= moments[:, :1, :1]
    means = moments[:, 0, 1:]
    covariances = moments[:, 1:, 1:] - means[:, :, None] * means[:, None, :]

    survival = np.cumprod(1 - tie_counts / (len(times) - starts))
    trend = 1 - np.append(1, survival[:-1])[tie_codes]
    trend -= trend.mean()
    score = trend @ (design[event_indices, -1] - means[:, -1])
    cross_information = trend @ covariances[:, -1]
    variance = (
        trend**2 @ covariances[:, -1, -1]
        - cross_information @ np.linalg.pinv(covariances.sum(axis=0)) @ cross_information
    )
    return stats.chi2.sf(score**2 / variance, 1) if variance > 0 else np.nan


def compute_log_rank_p(times: np.ndarray, events: np.ndarray, is_high: np.ndarray) -> float:
    """Return the log-rank p-value between the two groups of `is_high`; NaN without both."""
    from statsmodels.duration.survfunc import survdiff

    if is_high.all() or not is_high.any() or not events.any():
        return np.nan
    try:
        return survdiff(times, events, is_high.astype(int))[1]
    except np.linalg.LinAlgError:  # no event occurs while both groups are at risk
        return np.nan


def compute_kaplan_meier(times: np.ndarray, events: np.ndarray) -> pd.DataFrame:
    """Return `time`, `survival`, `n_at_risk` and `n_censored` at 0 and at each observed time."""
    from statsmodels.duration.survfunc import SurvfuncRight

    grid = np.unique(np.append(times, 0))
    survival = np.ones(len(grid))
    if events.any():
        with np.errstate(all="ignore"):  # its standard error is undefined once survival is 0
            curve = SurvfuncRight(times, events)
        steps = np.searchsorted(curve.surv_times, grid, side="right")
        survival = np.append(1, curve.surv_prob)[steps]
    return pd.DataFrame(
        {
            "time": grid,
            "survival": survival,
            "n_at_risk": len(times) - np.searchsorted(np.sort(times), grid),
            "n_censored": np.bincount(np.searchsorted(grid, times[~events]), minlength=len(grid)),
        }
    )
