"""Ranks within samples, on NumPy's vectorised sorts."""

import numpy as np

_BATCH_VALUE_COUNT = 90_000
"""Samples are ranked a few at a time, so that the work stays in the processor's cache."""


def compute_doubled_ranks(values: np.ndarray, *, break_ties: bool = False) -> np.ndarray:
    """Return twice the ascending rank of each gene, for samples x genes.

    Ties share their average rank which, doubled, is an integer and so can index a table.
    With `break_ties`, the earlier of tied genes ranks higher.
    """
    sample_count, gene_count = values.shape
    batch_size = max(1, _BATCH_VALUE_COUNT // gene_count)
    untied = np.tile(
        np.arange(2, 2 * gene_count + 1, 2, dtype=np.int32), min(batch_size, sample_count)
    )
    ranks = np.empty(values.shape, dtype=np.int32)
    for start in range(0, sample_count, batch_size):
        order, ascending = _sort_rows(values[start : start + batch_size])
        doubled = untied[: order.size].copy()
        if not break_ties:
            equals_previous = np.zeros(order.size + 1, dtype=bool)
            np.equal(ascending[1:], ascending[:-1], out=equals_previous[1:-1])
            equals_previous[::gene_count] = False
            edges = np.flatnonzero(equals_previous[1:] != equals_previous[:-1])
            first, last = edges[::2], edges[1::2]
            mean_ranks = (doubled[first] + doubled[last]) // 2
            doubled[equals_previous[1:] | equals_previous[:-1]] = np.repeat(
                mean_ranks, last - first + 1
            )
        ranks[start : start + batch_size].reshape(-1)[order] = doubled
    return ranks


def _sort_rows(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort each row, later ties first. Return flat indices and their values, in row order."""
    # Sorting is three times faster than argsort, so each value stores its index in its lowest
    # bits. Adding zero makes a float64 copy, and turns -0.0 into 0.0.
    keys = np.add(values, 0.0, dtype=np.float64, order="C").view(np.int64)
    mask = (1 << values.size.bit_length()) - 1
    keys |= mask
    keys -= np.arange(values.size).reshape(values.shape)
    keys.sort(axis=1)
    order = np.bitwise_and(np.invert(keys, out=keys), mask, out=keys)
    ascending = values.take(order)
    # That leaves negatives reversed, and misorders values that differ only in those bits.
    for row in np.flatnonzero((ascending[:, 1:] < ascending[:, :-1]).any(axis=1)):
        correction = np.argsort(ascending[row], kind="stable")
        order[row], ascending[row] = order[row, correction], ascending[row, correction]
    return order.ravel(), ascending.ravel()


def take_rows_transposed(block: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `rows` of genes x samples as samples x genes, with each sample contiguous."""
    if block.strides[0] < block.strides[1]:
        return block.T.take(rows, axis=1)
    # Transposing in strips keeps both sides in the processor's cache.
    result = np.empty((block.shape[1], len(rows)), dtype=block.dtype)
    for start in range(0, len(rows), 256):
        result[:, start : start + 256] = block[rows[start : start + 256]].T
    return result
