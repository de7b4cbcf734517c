"""Pearson, Spearman and RMSE of many predictions in many resamples at once.

A resample is a vector of counts, so moments are weighted sums, and ranks are cumulative sums of
the counts in sorted order; no resample is gathered or sorted. Inner loops run over the draws,
which are contiguous in memory.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numba import njit

METRICS = ("pearson", "spearman", "rmse")
# BLAS splits longer sums according to its thread count, which changes the rounding.
_SUM_CHUNK_SIZE = 128
# Sums over ranks stay below a third of a draw's size cubed. Up to this size they are exact in
# float32, which is twice as fast.
_MAX_FLOAT32_DRAW_SIZE = 256


class MetricEvaluator:
    """Scores methods x samples `predictions` of one quantity against `truth`; all are finite."""

    def __init__(self, predictions: np.ndarray, truth: np.ndarray) -> None:
        self._rows = np.vstack([predictions, truth]).astype(np.float64, order="C")
        self._orders = np.argsort(self._rows, axis=1)
        # Centring on the median, which nearly every resample spans, avoids cancellation.
        median_indices = self._orders[:, [len(truth) // 2]]
        centred = self._rows - np.take_along_axis(self._rows, median_indices, axis=1)
        errors = self._rows - self._rows[-1]
        self._terms = np.stack([centred, centred**2, centred * centred[-1], errors**2], axis=1)

    def score(
        self, counts: np.ndarray, *, consensus: bool = False, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Return metrics x methods x draws scores for samples x draws `counts`.

        A constant prediction has correlation 0. If a draw's truth is constant, all metrics are NaN.
        `consensus` appends the mean rank of all methods as a method that has only a Spearman.
        """
        if out is None:
            out = np.empty((len(METRICS), len(self._rows) - 1 + consensus, counts.shape[1]))
        sums, draw_sizes = self._compute_weighted_sums(counts), counts.sum(axis=0)
        if (
            draw_sizes.max() <= _MAX_FLOAT32_DRAW_SIZE
            and len(self._rows) * draw_sizes.max() < 2**24
        ):
            counts, draw_sizes = counts.astype(np.float32), draw_sizes.astype(np.float32)
        truth_ranks = np.zeros_like(counts)
        _, rank_squares = _compute_rank_sums(
            self._rows[-1], self._orders[-1], counts, draw_sizes, counts, truth_ranks
        )
        truth_terms = (truth_ranks * counts, rank_squares)
        rank_totals = np.zeros_like(counts) if consensus else None
        _fill_scores(
            self._rows, self._orders, sums, counts, draw_sizes, *truth_terms, out, rank_totals
        )
        if rank_totals is not None:
            # Sorting keys whose low bits hold the sample index is far faster than argsort.
            index_bits = len(counts).bit_length()
            fits_int32 = int(len(self._rows) * draw_sizes.max()) << index_bits < 2**31
            keys = np.empty(counts.shape[::-1], np.int32 if fits_int32 else np.int64)
            _pack_sort_keys(rank_totals, index_bits, keys)
            keys.sort()
            out[:, -1] = np.nan
            _fill_consensus_spearman(keys, index_bits, counts, draw_sizes, *truth_terms, out[1, -1])
        return out

    def _compute_weighted_sums(self, counts: np.ndarray) -> np.ndarray:
        """Return rows x terms x draws sums, weighted by `counts`."""
        terms = self._terms.reshape(-1, len(counts))
        chunks = (
            slice(offset, offset + _SUM_CHUNK_SIZE)
            for offset in range(0, len(counts), _SUM_CHUNK_SIZE)
        )
        sums = reduce(np.add, (terms[:, chunk] @ counts[chunk] for chunk in chunks))
        return sums.reshape(len(self._rows), -1, counts.shape[1])


def compute_metrics(predictions: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return metrics x methods scores, without resampling."""
    return MetricEvaluator(predictions, truth).score(np.ones((len(truth), 1)))[:, :, 0]


class RunningMean:
    """Accumulates the mean of metrics x methods x draws scores, ignoring NaN."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self._sums, self._counts = np.zeros(shape), np.zeros(shape)

    def add(self, scores: np.ndarray, methods: Sequence[int]) -> None:
        _accumulate_scores(scores, np.array(methods, dtype=np.int64), self._sums, self._counts)

    def compute_mean(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self._sums / self._counts


@njit(cache=True, nogil=True)
def _accumulate_scores(
    scores: np.ndarray, methods: np.ndarray, sums: np.ndarray, counts: np.ndarray
) -> None:
    for metric in range(len(scores)):
        for row, method in enumerate(methods):
            for draw in range(scores.shape[2]):
                score = scores[metric, row, draw]
                sums[metric, method, draw] += 0.0 if np.isnan(score) else score
                counts[metric, method, draw] += not np.isnan(score)


@njit(cache=True, nogil=True, error_model="numpy")
def _compute_correlation(product: float, squares: float, truth_squares: float) -> float:
    value = min(1.0, max(-1.0, product / np.sqrt(np.float64(squares) * truth_squares)))
    return value if (squares > 0) & (truth_squares > 0) else 0.0


@njit(cache=True, nogil=True)
def _compute_rank_sums(
    values: np.ndarray,
    order: np.ndarray,
    counts: np.ndarray,
    draw_sizes: np.ndarray,
    weights: np.ndarray,
    rank_totals: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Rank `values` in each draw. Ranks are centred and doubled, so all sums are exact.

    Return each draw's sum of ranks times `weights`, and its sum of squared ranks. Add the ranks to
    `rank_totals`. `weights` and `rank_totals` are samples x draws.
    """
    sample_count, draw_count = counts.shape
    rank_offset, rank_squares, product = (
        -draw_sizes,
        np.zeros_like(draw_sizes),
        np.zeros_like(draw_sizes),
    )
    # Sums over the current run of tied values, excluding its last element.
    run_counts, run_weights = np.zeros_like(draw_sizes), np.zeros_like(draw_sizes)
    run_start = 0
    for position in range(sample_count):
        sample = order[position]
        if position + 1 < sample_count and values[order[position + 1]] == values[sample]:
            for draw in range(draw_count):
                run_counts[draw] += counts[sample, draw]
                run_weights[draw] += weights[sample, draw]
            continue
        if rank_totals is not None:
            for tied_position in range(run_start, position):
                tied_sample = order[tied_position]
                for draw in range(draw_count):
                    rank_totals[tied_sample, draw] += (
                        rank_offset[draw] + run_counts[draw] + counts[sample, draw]
                    )
        for draw in range(draw_count):
            tie_count, tie_weight = counts[sample, draw], weights[sample, draw]
            if run_start < position:
                tie_count, tie_weight = tie_count + run_counts[draw], tie_weight + run_weights[draw]
                run_counts[draw] = run_weights[draw] = 0
            rank = rank_offset[draw] + tie_count
            rank_offset[draw] = rank + tie_count
            rank_squares[draw] += rank * rank * tie_count
            product[draw] += rank * tie_weight
            if rank_totals is not None:
                rank_totals[sample, draw] += rank
        run_start = position + 1
    return product, rank_squares


@njit(cache=True, nogil=True, error_model="numpy")
def _fill_scores(
    rows: np.ndarray,
    orders: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
    draw_sizes: np.ndarray,
    weighted_ranks: np.ndarray,
    truth_rank_squares: np.ndarray,
    scores: np.ndarray,
    rank_totals: np.ndarray | None,
) -> None:
    """Fill `scores` from the weighted sums of each row's terms. The last row is the truth."""
    truth_mean = sums[-1, 0] / draw_sizes
    truth_squares = sums[-1, 1] - sums[-1, 0] * truth_mean
    nan_mask = np.where(truth_rank_squares > 0, 0.0, np.nan)
    block = np.empty((3, len(draw_sizes)))
    for row in range(len(rows) - 1):
        product, rank_squares = _compute_rank_sums(
            rows[row], orders[row], counts, draw_sizes, weighted_ranks, rank_totals
        )
        for draw in range(len(draw_sizes)):
            total = sums[row, 0, draw]
            # Rank sums detect a constant prediction exactly; rounded squares do not.
            squares = (sums[row, 1, draw] - total * total / draw_sizes[draw]) * (
                rank_squares[draw] > 0
            )
            covariance = sums[row, 2, draw] - total * truth_mean[draw]
            block[0, draw] = _compute_correlation(covariance, squares, truth_squares[draw])
        for draw in range(len(draw_sizes)):
            block[1, draw] = _compute_correlation(
                product[draw], rank_squares[draw], truth_rank_squares[draw]
            )
            block[2, draw] = np.sqrt(sums[row, 3, draw] / draw_sizes[draw])
        for metric in range(3):
            for draw in range(len(draw_sizes)):
                scores[metric, row, draw] = block[metric, draw] + nan_mask[draw]


@njit(cache=True, nogil=True)
def _pack_sort_keys(values: np.ndarray, index_bits: int, keys: np.ndarray) -> None:
    """Fill draws x samples `keys` with integer `values`, shifted left of the sample index."""
    for draw in range(len(keys)):
        for sample in range(len(values)):
            keys[draw, sample] = int(values[sample, draw]) << index_bits | sample


@njit(cache=True, nogil=True)
def _fill_consensus_spearman(
    keys: np.ndarray,
    index_bits: int,
    counts: np.ndarray,
    draw_sizes: np.ndarray,
    weighted_ranks: np.ndarray,
    truth_rank_squares: np.ndarray,
    spearman: np.ndarray,
) -> None:
    """Fill `spearman` from the sorted `keys` of values that differ between draws."""
    sample_count, draw_count = counts.shape
    for draw in range(draw_count):
        rank_offset = -np.float64(draw_sizes[draw])
        product = rank_squares = tie_count = tie_weight = 0.0
        for position in range(sample_count):
            key = keys[draw, position]
            sample = np.uint64(key & ((1 << index_bits) - 1))
            tie_count += counts[sample, draw]
            tie_weight += weighted_ranks[sample, draw]
            if (
                position == sample_count - 1
                or keys[draw, position + 1] >> index_bits != key >> index_bits
            ):
                product += (rank_offset + tie_count) * tie_weight
                rank_squares += (rank_offset + tie_count) ** 2 * tie_count
                rank_offset += 2 * tie_count
                tie_count = tie_weight = 0.0
        if truth_rank_squares[draw]:
            spearman[draw] = _compute_correlation(product, rank_squares, truth_rank_squares[draw])
