"""DWLS's signature: markers by MAST's hurdle test, from per-type sufficient statistics."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, optimize, special, stats

from mixtruth.core.cell_statistics import HURDLE_PSEUDO_COUNT
from mixtruth.core.errors import NotApplicableError
from mixtruth.references.training.donor_counts import DonorCounts

MIN_LOG_FOLD_CHANGE = 0.5
MAX_ADJUSTED_P = 0.01
MARKER_COUNTS = range(50, 201)
SLOPE_PRIOR_SD, MEAN_PRIOR_SD = 2.5, 10.0
MAX_NEWTON_STEPS = 50


@dataclass(frozen=True, eq=False)
class HurdleStatistics:
    """The cell count of each type, then genes x types sums as in `CellStatistics`."""

    cell_counts: np.ndarray
    sums: np.ndarray
    positive_counts: np.ndarray
    log_sums: np.ndarray
    log_square_sums: np.ndarray


def collect_hurdle_statistics(counts: DonorCounts) -> HurdleStatistics | None:
    """Sum the statistics of single cells by type. Return None if `counts` has none."""
    if (cells := counts.statistics) is None:
        return None
    layers = [counts.sums, cells.positive_counts, cells.log_sums, cells.log_square_sums]
    by_type = (counts.sum_by(layer, "cell_type").to_numpy(float) for layer in layers)
    return HurdleStatistics(counts.count_cells().to_numpy(float), *by_type)


def build_signature(counts: DonorCounts) -> pd.DataFrame:
    """Return the mean count per cell of each type, for the selected marker genes."""
    statistics, cell_counts = collect_hurdle_statistics(counts), counts.count_cells()
    sums = counts.sum_by(counts.sums, "cell_type")
    means, is_eligible = sums / cell_counts, ~sums.index.str.contains("MIR|Mir")
    markers = []
    for code, cell_type in enumerate(means):
        ranked = rank_markers(statistics, code, is_eligible) if statistics else np.empty(0, int)
        # The test needs many cells, and a type without markers makes every fraction arbitrary.
        if not len(ranked):
            genes, fold_changes = find_candidates(sums.to_numpy(), cell_counts.to_numpy(), code)
            ranked = _sort_genes(genes, fold_changes, is_eligible[genes])
        if not len(ranked):
            raise NotApplicableError(
                f"DWLS found no gene that is higher in {cell_type} than in the other types. Omit "
                "that type, or merge it with a similar one.",
                code="too_few_markers",
            )
        markers.append(ranked)
    if (marker_count := len(set(np.concatenate(markers)))) < 2 * means.shape[1]:
        raise NotApplicableError(
            f"DWLS found {marker_count} markers for {means.shape[1]} cell types, and requires "
            f"{2 * means.shape[1]}. Train on more cells, or on fewer types.",
            code="too_few_markers",
        )
    return means.iloc[select_signature_genes(markers, means.to_numpy())[0]]


def _split_groups(values: np.ndarray, code: int) -> np.ndarray:
    """Stack the sum over all other types, and the values of type `code`."""
    return np.stack([values.sum(axis=-1) - values[..., code], values[..., code]])


def _sort_genes(genes: np.ndarray, fold_changes: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return genes[mask][np.argsort(-fold_changes[mask], kind="stable")]


def find_candidates(
    sums: np.ndarray, cell_counts: np.ndarray, code: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the genes that are higher in type `code`, and log2 fold changes."""
    means = _split_groups(sums, code).clip(min=0) / _split_groups(cell_counts, code)[:, None]
    log_means = np.log2(means + HURDLE_PSEUDO_COUNT)
    fold_changes = log_means[1] - log_means[0]
    candidates = np.flatnonzero(fold_changes > MIN_LOG_FOLD_CHANGE)
    return candidates, fold_changes[candidates]


def run_hurdle_tests(statistics: HurdleStatistics, code: int) -> tuple[np.ndarray, ...]:
    """Return the candidate gene indices of type `code`, their log2 fold changes and p-values."""
    sizes = _split_groups(statistics.cell_counts, code)[:, None]
    candidates, fold_changes = find_candidates(statistics.sums, statistics.cell_counts, code)
    if not len(candidates):
        return candidates, np.empty(0), np.empty(0)
    positives, logs, squares = (
        _split_groups(values[candidates], code)
        for values in (statistics.positive_counts, statistics.log_sums, statistics.log_square_sums)
    )
    count, log_sum, square_sum = positives.sum(axis=0), logs.sum(axis=0), squares.sum(axis=0)
    prior_rate = _fit_variance_prior(log_sum, square_sum, count, sizes.sum())
    pooled = (square_sum - log_sum**2 / np.maximum(count, 1)).clip(min=0)
    within = (squares - logs**2 / np.maximum(positives, 1)).sum(axis=0).clip(min=0)
    has_continuous = (count > 3) & (positives > 0).all(axis=0)
    continuous = count * np.log((pooled + 2 * prior_rate) / (within + 2 * prior_rate))
    discrete = _fit_deviance(positives, sizes, 1) - _fit_deviance(positives, sizes, 2)
    p_values = stats.chi2.sf(discrete + has_continuous * continuous, 1 + has_continuous)
    return candidates, fold_changes, p_values


def _fit_deviance(positives: np.ndarray, sizes: np.ndarray, term_count: int) -> np.ndarray:
    """Fit each gene's penalised logistic regression, and return its unpenalised deviance."""
    member_share = sizes[1, 0] / sizes.sum()
    design = np.array([[1, -member_share], [1, 1 - member_share]])[:, :term_count]
    precision = np.diag([MEAN_PRIOR_SD**-2, SLOPE_PRIOR_SD**-2][:term_count])
    coefficients = np.zeros((positives.shape[1], term_count))
    for _ in range(MAX_NEWTON_STEPS):
        rates = special.expit(design @ coefficients.T)
        gradient = (positives - sizes * rates).T @ design - coefficients @ precision
        hessian = np.einsum("cg,ci,cj->gij", sizes * rates * (1 - rates), design, design)
        step = np.linalg.solve(hessian + precision, gradient[..., None])[..., 0]
        lengths = np.abs(step).max(axis=1, keepdims=True)
        coefficients += step / np.maximum(lengths / 2, 1)  # full steps overshoot at separation
        if lengths.max() < 1e-10:
            break
    logits = design @ coefficients.T
    return 2 * (sizes * np.logaddexp(0, logits) - positives * logits).sum(axis=0)


def _fit_variance_prior(
    logs: np.ndarray, squares: np.ndarray, positive_count: np.ndarray, cell_count: float
) -> float:
    """Return the rate of the gamma prior on precision, by maximum marginal likelihood."""
    zero_count, zero_log = cell_count - positive_count, np.log2(HURDLE_PSEUDO_COUNT)
    centred = squares + zero_count * zero_log**2 - (logs + zero_count * zero_log) ** 2 / cell_count
    half_degrees = (cell_count - 1) / 2

    def compute_loss(parameters: np.ndarray) -> float:
        shape, rate = np.exp(parameters)
        spread = np.log1p(centred.clip(min=0) / (2 * rate)).mean()
        normaliser = special.betaln(half_degrees, shape) + half_degrees * np.log(rate)
        return normaliser + (half_degrees + shape) * spread

    result = optimize.minimize(
        compute_loss,
        np.zeros(2),
        method="Nelder-Mead",
        bounds=[(-20, 20)] * 2,
        options={"xatol": 1e-6, "initial_simplex": [[0, 0], [1, 0], [0, 1]]},
    )
    return float(np.exp(result.x[1]))


def rank_markers(statistics: HurdleStatistics, code: int, is_eligible: np.ndarray) -> np.ndarray:
    """Return the significant markers of type `code`, by decreasing fold change."""
    candidates, fold_changes, p_values = run_hurdle_tests(statistics, code)
    is_marker = (stats.false_discovery_control(p_values) < MAX_ADJUSTED_P) & is_eligible[candidates]
    return _sort_genes(candidates, fold_changes, is_marker)


def select_signature_genes(
    markers: list[np.ndarray], means: np.ndarray
) -> tuple[np.ndarray, list[float]]:
    """Return the union of top markers with the lowest condition number, and all those numbers."""

    def join_markers(count: int) -> np.ndarray:
        return pd.unique(np.concatenate([ranked[:count] for ranked in markers]))

    conditions = [estimate_condition_number(means[join_markers(count)]) for count in MARKER_COUNTS]
    # The original offsets the best index by the smallest marker count, if that is under 50.
    count = min(MARKER_COUNTS[0], *map(len, markers)) + int(np.argmin(conditions))
    # Unlike the original, never keep so few genes that half of them cannot determine the types.
    while len(genes := join_markers(count)) < 2 * len(markers):
        count += 1
    return genes, conditions


def estimate_condition_number(matrix: np.ndarray) -> float:
    """Return LINPACK's estimate of the 1-norm condition number, as R's `kappa` does."""
    triangle = np.linalg.qr(matrix, mode="r")
    if len(triangle) < matrix.shape[1] or not triangle.diagonal().all():
        return np.inf
    solution, sums = np.zeros((2, len(triangle)))
    for index, row in enumerate(triangle):
        signs = np.array([1.0, -1.0]) * (-1 if sums[index] > 0 else 1)
        values = (signs - sums[index]) / row[index]
        growth = np.abs(signs - sums[index])
        growth += np.abs(sums[index + 1 :] + values[:, None] * row[index + 1 :]).sum(axis=1)
        solution[index] = values[growth.argmax()]
        sums += solution[index] * row
    inverse_norm = (
        np.abs(linalg.solve_triangular(triangle, solution)).sum() / np.abs(solution).sum()
    )
    return float(np.linalg.norm(triangle, 1) * inverse_norm)
