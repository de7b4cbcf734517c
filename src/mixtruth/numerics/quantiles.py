"""Quantile normalisation and the median of a whole cohort, a block of samples at a time."""

from functools import partial

import numpy as np

from mixtruth.core.expression import Expression
from mixtruth.numerics.ranks import compute_doubled_ranks, take_rows_transposed

_DIGIT_BITS = 16
_SIGN = np.uint64(1 << 63)


def normalise_quantiles(expression: Expression) -> Expression:
    """Return a lazy view where every sample has the mean distribution, as in preprocessCore."""
    target = sum(expression.map_blocks(_sum_sorted_samples)) / len(expression.samples)
    return expression.apply_conversion(partial(map_to_quantiles, target=np.asarray(target)))


def map_to_quantiles(block: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Replace each value by the sorted `target` at its quantile, interpolating linearly."""
    gene_count = len(block)
    ranks = np.arange(2 * gene_count + 1) / 2
    positions = (ranks - 1) * ((len(target) - 1) / max(gene_count - 1, 1))
    values_by_rank = np.interp(positions, np.arange(len(target)), target)
    return values_by_rank.take(
        compute_doubled_ranks(take_rows_transposed(block, np.arange(gene_count)))
    ).T


def _sum_sorted_samples(block: np.ndarray) -> np.ndarray:
    values = take_rows_transposed(block, np.arange(len(block)))
    values.sort(axis=1)
    return values.sum(axis=0, dtype=np.float64)


def compute_overall_median(expression: Expression) -> float:
    """Return the exact median of all values, by 16-bit radix selection in constant memory."""
    size = len(expression.genes) * len(expression.samples)
    ranks, prefixes = [(size - 1) // 2, size // 2], [0, 0]
    for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
        count_digits = partial(_count_digits, prefixes=tuple(prefixes), shift=shift)
        for index, counts in enumerate(np.asarray(sum(expression.map_blocks(count_digits)))):
            digit = int(np.searchsorted(np.cumsum(counts), ranks[index], side="right"))
            ranks[index] -= int(counts[:digit].sum())
            prefixes[index] = prefixes[index] << _DIGIT_BITS | digit
    keys = np.array(prefixes, dtype=np.uint64)
    return float(np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64).mean())


def _count_digits(block: np.ndarray, prefixes: tuple[int, ...], shift: int) -> np.ndarray:
    """Return, for each prefix, the histogram of the next digit among the values that have it."""
    bits = block.ravel(order="K").view(np.int64)
    # Flipping the sign bit, and the others too for negatives, makes the bits sort as numbers do.
    leading = ((bits ^ (bits >> 63)).view(np.uint64) | (~bits.view(np.uint64) & _SIGN)) >> shift
    counts = {}
    for prefix in set(prefixes):
        digits = leading[leading >> _DIGIT_BITS == prefix].astype(np.uint16)
        counts[prefix] = np.bincount(digits, minlength=1 << _DIGIT_BITS)
    return np.array([counts[prefix] for prefix in prefixes])
