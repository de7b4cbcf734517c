"""Single-sample gene set enrichment (Barbie 2009), unnormalised.

The usual running sum has a closed form. With n genes of height h (1 for the lowest) and weight
w = rank ** 0.25, a set S of k genes scores

    sum_S(w h) / sum_S(w) - (n (n + 1) / 2 - sum_S(h)) / (n - k).
"""

from collections.abc import Iterator, Sequence

import numpy as np

from mixtruth.numerics.ranks import compute_doubled_ranks, take_rows_transposed

WEIGHT_POWER = 0.25
_SETS_PER_BATCH = 8


def compute_ssgsea(
    block: np.ndarray,
    sets: Sequence[np.ndarray],
    *,
    rows: np.ndarray | None = None,
    ties_in_row_order: bool = False,
    floor_ranks: bool = True,
) -> np.ndarray:
    """Score genes x samples for each set, giving samples x sets; an empty set is NaN.

    Only `rows` are ranked (default: all), and `sets` hold indices among them. Tied genes share
    their average height, which is the mean score over every order of the rows. The R originals
    put the earlier row higher (`ties_in_row_order`). `floor_ranks` rounds ranks down before
    weighting, as GSVA does.
    """
    values = take_rows_transposed(block, np.arange(len(block)) if rows is None else rows)
    sample_count, gene_count = values.shape
    rank_table = np.arange(2 * gene_count + 1) / 2
    weight_table = (np.floor(rank_table) if floor_ranks else rank_table) ** WEIGHT_POWER
    member_genes, member_indices = np.unique(
        np.concatenate(sets).astype(np.intp), return_inverse=True
    )

    # Genes x samples from here on, so that a set's genes are contiguous rows.
    ranks = heights = compute_doubled_ranks(values).T[member_genes]
    if ties_in_row_order:
        heights = compute_doubled_ranks(values, break_ties=True).T[member_genes]
    sizes = np.array([len(genes) for genes in sets])
    sums = np.empty((3, len(sets), sample_count))
    for batch, genes, membership in _iterate_batches(member_indices, sizes, len(member_genes)):
        weight, height = weight_table.take(ranks[genes]), heights[genes] * 0.5
        for total, terms in zip(sums, (weight * height, weight, height), strict=True):
            np.matmul(membership, terms, out=total[batch])
    complement_sizes = np.where((sizes > 0) & (sizes < gene_count), gene_count - sizes, np.nan)[
        :, None
    ]
    with np.errstate(invalid="ignore"):
        return (
            sums[0] / sums[1] - (gene_count * (gene_count + 1) / 2 - sums[2]) / complement_sizes
        ).T


def _iterate_batches(
    genes: np.ndarray, sizes: np.ndarray, gene_count: int
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Yield a slice of sets, the union of their genes, and a sets x genes indicator matrix.

    Neighbouring sets share most of their genes, so this halves the rows that are fetched.
    """
    batch, offset = np.divmod(np.repeat(np.arange(len(sizes)), sizes), _SETS_PER_BATCH)
    pairs, column = np.unique(batch * gene_count + genes, return_inverse=True)
    membership = np.zeros((_SETS_PER_BATCH, len(pairs)))
    membership[offset, column] = 1
    batch_starts = range(0, len(sizes), _SETS_PER_BATCH)
    edges = np.searchsorted(pairs, np.arange(len(batch_starts) + 1) * gene_count)
    for batch_start, start, stop in zip(batch_starts, edges[:-1], edges[1:], strict=True):
        table = membership[: len(sizes) - batch_start, start:stop]
        yield (
            slice(batch_start, batch_start + _SETS_PER_BATCH),
            pairs[start:stop] % gene_count,
            table,
        )
