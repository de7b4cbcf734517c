"""Huber regression by reweighted least squares, with the stopping rule of R's `MASS::rlm`."""

import numpy as np

from mixtruth.numerics.gram import WeightedGram

_THRESHOLD = 1.345
_MAD_OF_NORMAL = 0.6745
_TOLERANCE = 1e-4


def fit_huber_regression(
    design: np.ndarray, targets: np.ndarray, max_iterations: int
) -> np.ndarray:
    """Regress each row of `targets` on genes x types of full rank, giving samples x types."""
    # In an orthonormal basis the normal equations lose no precision.
    basis, upper_triangular = np.linalg.qr(design)
    gram = WeightedGram(basis)
    coefficients = targets @ basis
    residuals = targets - coefficients @ basis.T
    active = np.arange(len(targets))
    median_indices = [(len(design) - 1) // 2, len(design) // 2]
    for _ in range(max_iterations):
        magnitudes = np.abs(residuals)
        cutoff = (
            _THRESHOLD
            / _MAD_OF_NORMAL
            * np.sort(magnitudes, axis=1)[:, median_indices].mean(axis=1)
        )
        if not (is_inexact := cutoff > 0).all():
            active, residuals, magnitudes, cutoff = (
                a[is_inexact] for a in (active, residuals, magnitudes, cutoff)
            )
        weights = cutoff[:, None] / np.maximum(magnitudes, cutoff[:, None])
        moments = (weights * residuals) @ basis
        step = np.linalg.solve(gram(weights), moments[..., None])[..., 0]
        coefficients[active] += step
        is_unconverged = np.linalg.norm(step, axis=1) > _TOLERANCE * np.linalg.norm(
            residuals, axis=1
        )
        active, residuals = (
            active[is_unconverged],
            residuals[is_unconverged] - step[is_unconverged] @ basis.T,
        )
        if not len(active):
            break
    return np.linalg.solve(upper_triangular, coefficients.T).T
