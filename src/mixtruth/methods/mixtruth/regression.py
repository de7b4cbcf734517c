"""Robust regression of one sample's log expression on a mixture of cell-type profiles."""

from typing import NamedTuple

import numpy as np

PSEUDOCOUNT_TPM = 10.0
# The variance of a gene's log ratio between two protocols, excluding that of the profiles.
PROTOCOL_VARIANCE = 0.25
RESIDUAL_DEGREES_OF_FREEDOM = 10
# The concentration of the symmetric Dirichlet prior on the shares.
PRIOR_CONCENTRATION = 3.0
# The prior sd of the log bias per standard deviation of log gene length.
LENGTH_BIAS_SD = 0.3
DAMPING = 0.3
MIN_RESIDUAL_SCALE = 1e-3
ITERATION_COUNT = 15


class RegressionResult(NamedTuple):
    shares: np.ndarray
    """Each type's share of mRNA."""
    correlation: float
    """Between the observed and the fitted log expression."""


def regress_sample(
    values: np.ndarray, profiles: np.ndarray, log_sd: np.ndarray, length_trend: np.ndarray
) -> RegressionResult:
    """Fit `values` to the genes x types `profiles` (TPM), by damped Gauss-Newton steps.

    Protocols multiply each gene by a factor, so errors are modelled on the log scale, as Student's
    t. The factors' trend with gene length, which is strong for nuclei, is fitted with the shares.
    """
    type_count = profiles.shape[1]
    values = values * (np.sqrt(profiles.mean(axis=1)).sum() / np.sqrt(values).sum()) ** 2
    profile_variance = (profiles * log_sd) ** 2
    amounts, length_bias = np.full(type_count, 1 / type_count), 0.0
    robust_weights = np.ones(len(values))
    for _ in range(ITERATION_COUNT):
        shares, floor = amounts / amounts.sum(), PSEUDOCOUNT_TPM * amounts.sum()
        corrected = values * np.exp(-length_bias * length_trend)
        fitted = profiles @ amounts + floor
        residuals = np.log((corrected + floor) / fitted)
        precision = 1 / (PROTOCOL_VARIANCE + profile_variance @ amounts**2 / fitted**2)
        precision /= max(np.mean(residuals**2 * precision * robust_weights), MIN_RESIDUAL_SCALE)
        robust_weights = (RESIDUAL_DEGREES_OF_FREEDOM + 1) / (
            RESIDUAL_DEGREES_OF_FREEDOM + residuals**2 * precision
        )
        jacobian = np.column_stack(
            [profiles * amounts / fitted[:, None], length_trend * corrected / (corrected + floor)]
        )
        weighted = jacobian.T * (precision * robust_weights)
        prior_counts = PRIOR_CONCENTRATION * type_count * shares
        gradient = np.append(PRIOR_CONCENTRATION - prior_counts, -length_bias / LENGTH_BIAS_SD**2)
        curvature = np.diag(np.append(prior_counts + DAMPING, LENGTH_BIAS_SD**-2))
        step = np.linalg.solve(weighted @ jacobian + curvature, weighted @ residuals + gradient)
        step = step.clip(-1, 1)
        amounts, length_bias = amounts * np.exp(step[:-1]), length_bias + step[-1]

    shares = amounts / amounts.sum()
    logs = np.log(np.array([values / amounts.sum(), profiles @ shares]) + PSEUDOCOUNT_TPM)
    correlation = np.corrcoef(logs)[0, 1] if np.ptp(logs, axis=1).all() else 0.0
    return RegressionResult(shares, float(correlation))
