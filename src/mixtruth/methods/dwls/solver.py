"""DWLS's dampened weighted least squares."""

from functools import lru_cache

import numpy as np

from mixtruth.numerics.gram import WeightedGram
from mixtruth.numerics.least_squares import (
    solve_nonnegative_least_squares,
    solve_nonnegative_normal_equations,
)
from mixtruth.numerics.rows import normalise_rows

SUBSET_COUNT = 100
TOLERANCE = 0.01
MAX_ITERATIONS = 1000


def sample_like_r(seed: int, population: int, count: int) -> np.ndarray:
    """Return R's `set.seed(seed); sample(population, count)`, zero-based."""
    state = [seed := (69069 * seed + 1) % 2**32 for _ in range(51 + 624)]
    generator, key = np.random.MT19937(), np.array(state[51:], np.uint32)
    generator.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}
    items, selected = list(range(population)), list[int]()
    while len(selected) < count:
        bit_count, value = (len(items) - 1).bit_length(), 0
        for _ in range(bit_count // 16 + 1):
            value = value << 16 | generator.random_raw() >> 16
        value &= (1 << bit_count) - 1
        if value < len(items):
            selected.append(items[value])
            items[value] = items[-1]
            items.pop()
    return np.array(selected)


@lru_cache(maxsize=4)
def _build_subsets(gene_count: int) -> np.ndarray:
    """Return genes x subsets indicators. Another generator moves fractions by up to 0.18."""
    subsets = np.zeros((gene_count, SUBSET_COUNT))
    for index in range(SUBSET_COUNT):
        subsets[sample_like_r(index + 1, gene_count, gene_count // 2), index] = 1
    return subsets


def _compute_weights(amounts: np.ndarray, signature: np.ndarray) -> np.ndarray:
    fitted = amounts @ signature.T
    with np.errstate(divide="ignore"):
        return (fitted.max(axis=1, keepdims=True) / fitted) ** 2


def _select_dampening(signature: np.ndarray, target: np.ndarray, weights: np.ndarray) -> int:
    """Return the exponent j whose weight cap gives the least variance across gene subsets."""
    subsets, columns = _build_subsets(len(signature)), np.column_stack([signature, target])
    exponent_count = max(1, int(np.ceil(np.log2(weights[np.isfinite(weights)].max()))))
    caps = 2.0 ** np.arange(exponent_count)
    # A gene keeps its weight from the first cap above it. Summing the genes by that cap once
    # gives the normal equations of every cap by cumulative sums.
    bins = np.searchsorted(caps, weights)
    uncapped, capped = np.zeros((2, len(caps) + 1, SUBSET_COUNT, *[columns.shape[1]] * 2))
    for index in np.unique(bins):
        rows = bins == index
        compute_grams = WeightedGram(columns[rows])
        capped[index] = compute_grams(subsets[rows].T)
        if index < len(caps):
            uncapped[index] = compute_grams(subsets[rows].T * weights[rows])
    grams = np.cumsum(capped[:0:-1], axis=0)[::-1] * caps[:, None, None, None]
    grams += np.cumsum(uncapped[:-1], axis=0)
    systems, moments = grams[..., :-1, :-1], grams[..., :-1, -1:]
    try:
        solutions = np.linalg.solve(systems, moments)[..., 0]
    except np.linalg.LinAlgError:  # a subset has no gene of some type
        solutions = (np.linalg.pinv(systems, hermitian=True) @ moments)[..., 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        variances = (solutions / solutions.sum(axis=2, keepdims=True)).var(axis=1).mean(axis=1)
    return int(np.argmin(np.nan_to_num(variances, nan=np.inf))) + 1


def solve_dwls(block: np.ndarray, signature: np.ndarray) -> np.ndarray:
    """Return one row per sample: its fractions, then the exponent j and the iteration count."""
    targets, compute_grams = block.T, WeightedGram(signature)
    amounts = solve_nonnegative_least_squares(signature, targets)
    active = np.flatnonzero(amounts.any(axis=1))
    exponents, iteration_counts = np.zeros((2, len(targets)))
    for index, weights in zip(active, _compute_weights(amounts[active], signature), strict=True):
        exponents[index] = _select_dampening(signature, targets[index], weights)
    caps, is_positive = 2 ** (exponents[:, None] - 1), amounts > 0
    while len(active):
        weights = np.minimum(_compute_weights(amounts[active], signature), caps[active])
        solutions = solve_nonnegative_normal_equations(
            compute_grams(weights), (weights * targets[active]) @ signature, is_positive[active]
        )
        is_positive[active] = solutions > 0
        steps = (solutions - amounts[active]) / 5
        amounts[active] += steps
        iteration_counts[active] += 1
        is_moving = np.abs(steps).sum(axis=1) > TOLERANCE
        active = active[is_moving & (iteration_counts[active] < MAX_ITERATIONS)]
    return np.column_stack([normalise_rows(amounts), exponents, iteration_counts])
