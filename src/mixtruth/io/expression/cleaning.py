"""Handling rows that are not genes, missing values and negative values."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mixtruth.core.conversion import MIN_TOTAL
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.expression import BLOCK_SAMPLE_COUNT, Expression, GeneMatrix
from mixtruth.core.notes import Note

# Rows that HTSeq, STAR and users append to a table of genes.
_NON_GENE_ROWS = [
    *(f"__{name}" for name in ("no_feature", "ambiguous", "too_low_aQual", "not_aligned")),
    *("__alignment_not_unique", "no_feature", "ambiguous", "too_low_aQual", "not_aligned"),
    *("alignment_not_unique", "N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
    *("Total", "total", "TOTAL", "Totals", "Grand Total", "Sum", "sum", "SUM"),
    # Sample attributes. In upper case, some of these are gene aliases.
    *(
        variant
        for name in ("age", "sex", "gender", "batch", "group", "class", "response", "time", "day")
        for variant in (name, name.capitalize())
    ),
    *("lib.size", "library_size", "total_counts", "total_reads"),
]
_MAX_INCOMPLETE_FRACTION = 0.25
_MAX_MAGNITUDE = 1e100
_MISSING_VALUES_FIX = (
    "Remove the samples with many missing values, or write 0 for genes that were not detected."
)


@dataclass(frozen=True, eq=False)
class MatrixSummary:
    """Statistics from one pass over the entire matrix."""

    sample_sums: np.ndarray
    """The sums over the genes without missing values."""
    minimum: float
    has_missing_values: bool = False


def drop_unusable_rows(matrix: GeneMatrix, source_name: str) -> tuple[GeneMatrix, MatrixSummary]:
    """Drop rows that are not genes, have no id or have no values. Reject empty samples."""
    is_non_gene = matrix.genes.isin(_NON_GENE_ROWS)
    if is_non_gene.any():
        examples = format_examples(matrix.genes[is_non_gene], 5)
        note = Note("non_genes_dropped", "info", f"Dropped rows that are not genes: {examples}.")
        matrix = matrix.take_genes(np.flatnonzero(~is_non_gene)).add_notes(note)
    is_unnamed = matrix.genes.to_numpy() == ""
    if is_unnamed.all():
        raise InputError(
            f"{source_name} has no gene ids. Put them in its first column.", code="missing_gene_ids"
        )
    complete, summary = matrix, _summarise_matrix(matrix)
    if is_unnamed.any() or not np.isfinite(summary.sample_sums).all():
        matrix, is_incomplete = _drop_blank_rows(matrix, is_unnamed, source_name)
        complete = matrix.drop_incomplete_genes(is_incomplete)
        summary = replace(_summarise_matrix(complete), has_missing_values=bool(is_incomplete.any()))

    if summary.minimum >= 0:
        is_empty = summary.sample_sums < MIN_TOTAL
    else:
        is_empty = np.isclose(summary.sample_sums, summary.minimum * len(complete.genes), atol=0)
        is_empty &= len(matrix.genes) > 100
    if is_empty.any():
        raise InputError(
            f"{source_name}: no gene was detected in {format_examples(matrix.samples[is_empty])}, "
            f"where every value is {min(0, summary.minimum):.3g}. Remove these samples.",
            code="empty_sample",
        )
    return matrix, summary


def exclude_incomplete_genes(expression: Expression, source_name: str) -> Expression:
    """Exclude the genes with missing values from the default view, and name them in a note."""
    is_incomplete = expression.find_incomplete_genes()
    if not is_incomplete.any():
        return expression
    if is_incomplete.all():
        raise InputError(
            f"{source_name}: no gene has values in all of its rows and samples. "
            f"{_MISSING_VALUES_FIX}",
            code="too_many_missing_values",
        )
    genes = expression.genes[is_incomplete]
    message = (
        f"Excluded {len(genes):,} genes with missing values: {format_examples(genes, 10)}. Only "
        "the mixtruth model's estimates use such genes, in the samples that have them."
    )
    note = Note("incomplete_genes_excluded", "info", message)
    return expression.drop_incomplete_genes(is_incomplete).add_notes(note)


def clip_negatives(expression: Expression, minimum: float) -> Expression:
    """Set negative linear values, which batch correction can produce, to zero."""
    if expression.scale != "linear" or minimum >= 0:
        return expression
    negative_count = sum(
        np.count_nonzero(block < 0) for block in expression.iterate_stored_blocks()
    )
    message = f"Set {negative_count:,} negative values to zero; the minimum was {minimum:.3g}."
    note = Note("negatives_clipped", "info", message)
    return expression.apply_conversion(partial(np.maximum, 0.0), note)


def _summarise_matrix(matrix: GeneMatrix) -> MatrixSummary:
    blocks = (
        [matrix.matrix] if isinstance(matrix.matrix, np.ndarray) else matrix.iterate_stored_blocks()
    )
    with np.errstate(invalid="ignore", over="ignore"):
        statistics = [(block.sum(axis=0, dtype=np.float64), block.min()) for block in blocks]
    sums, minima = zip(*statistics, strict=True)
    return MatrixSummary(np.concatenate(sums), float(min(minima)))


def _count_missing_values(matrix: GeneMatrix, source_name: str) -> tuple[np.ndarray, list[int]]:
    """Return the NaN counts by gene and by sample. Reject infinite values."""
    gene_counts = np.zeros(len(matrix.genes), dtype=int)
    sample_counts: list[int] = []
    for index, block in enumerate(matrix.iterate_stored_blocks()):
        if len(overflows := np.argwhere(np.abs(block, dtype=np.float64) > _MAX_MAGNITUDE)):
            row, column = overflows[0]
            raise InputError(
                f"{source_name}: {matrix.genes[row]} is {block[row, column]} in sample "
                f"{matrix.samples[index * BLOCK_SAMPLE_COUNT + column]!r}; expected a finite "
                "value. If these are logs of zero, use the values from before the log transform.",
                code="infinite_value",
            )
        is_missing = np.isnan(block)
        gene_counts += is_missing.sum(axis=1)
        sample_counts.extend(is_missing.sum(axis=0))
    return gene_counts, sample_counts


def _drop_blank_rows(
    matrix: GeneMatrix, is_unnamed: np.ndarray, source_name: str
) -> tuple[GeneMatrix, np.ndarray]:
    """Return the rows that have an id and a value, and whether each has a missing value."""
    gene_counts, sample_counts = _count_missing_values(matrix, source_name)
    is_blank = gene_counts == len(matrix.samples)
    is_incomplete = (gene_counts > 0) & ~is_blank & ~is_unnamed
    complete_count = np.count_nonzero((gene_counts == 0) & ~is_unnamed)
    max_incomplete_count = max(1, _MAX_INCOMPLETE_FRACTION * (~is_blank).sum())
    if not complete_count or is_incomplete.sum() > max_incomplete_count:
        index = int(np.argmax(sample_counts))
        raise InputError(
            f"{source_name}: only {complete_count:,} of {len(matrix.genes):,} genes have a value "
            f"in every sample, and {matrix.samples[index]!r} lacks {sample_counts[index]:,}. "
            f"{_MISSING_VALUES_FIX}",
            code="too_many_missing_values",
        )
    if len(ids := matrix.genes[is_blank & ~is_unnamed]):
        message = f"Dropped {len(ids):,} rows with no values: {format_examples(ids, 10)}."
        matrix = matrix.add_notes(Note("blank_rows_dropped", "info", message))
    if unnamed_count := (is_unnamed & ~is_blank).sum():
        message = f"Dropped {unnamed_count:,} rows without a gene id."
        matrix = matrix.add_notes(Note("unnamed_rows_dropped", "info", message))
    rows = np.flatnonzero(~is_blank & ~is_unnamed)
    return matrix.take_genes(rows), is_incomplete[rows]
