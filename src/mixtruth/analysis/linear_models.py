"""Ordinary least squares through statsmodels, with defined results for exact fits."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_ROUNDING_TOLERANCE = 1e-12
"""Relative to the largest absolute response."""


class LinearFit(NamedTuple):
    coefficients: pd.DataFrame
    """Per design column: `estimate`, its 95% limits `low` and `high`, `std_error`, `t` and `p`."""
    residual_df: int
    f: float
    """The F statistic of the hypothesis that every coefficient except the intercept is 0."""
    f_p: float


def fit_linear_model(response: pd.Series, design: pd.DataFrame, *, intercept: bool) -> LinearFit:
    """Regress `response` on the columns of `design`, whose rows are in the same order.

    If `intercept` is true, the model has one, which is not reported. Without residual degrees of
    freedom, every statistic except `estimate` is NaN.
    """
    from statsmodels.regression.linear_model import OLS

    matrix = design.to_numpy(dtype=float)
    if intercept:
        matrix = np.column_stack([matrix, np.ones(len(matrix))])
    result = OLS(response.to_numpy(dtype=float), matrix, hasconst=intercept).fit()
    residual_df, terms = int(result.df_resid), slice(design.shape[1])
    estimate = result.params[terms]
    tolerance = _ROUNDING_TOLERANCE * response.abs().max()
    if np.abs(result.resid).max() > tolerance:
        low, high = result.conf_int()[terms].T
        std_error, t, p = result.bse[terms], result.tvalues[terms], result.pvalues[terms]
        f, f_p = float(result.fvalue), float(result.f_pvalue)
    else:
        # In an exact fit, statsmodels would divide one rounding error by another.
        estimate = np.where(np.abs(estimate) > tolerance, estimate, 0.0)
        std_error = np.full_like(estimate, 0.0 if residual_df else np.nan)
        low = high = estimate + std_error
        with np.errstate(divide="ignore", invalid="ignore"):
            t = estimate / std_error
        p = np.where(np.isinf(t), 0.0, np.nan)
        f, f_p = (np.inf, 0.0) if np.isinf(t).any() else (np.nan, np.nan)
    coefficients = pd.DataFrame(
        {"estimate": estimate, "low": low, "high": high, "std_error": std_error, "t": t, "p": p},
        index=design.columns,
    )
    return LinearFit(coefficients, residual_df, f, f_p)
