"""Mapping row ids to current symbols, and merging the rows of each gene."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixtruth.core.conversion import LOG_BASES, invert_log
from mixtruth.core.errors import format_examples
from mixtruth.core.expression import Expression, GeneMatrix, take_rows
from mixtruth.core.genes import GeneAnnotation
from mixtruth.core.notes import Note
from mixtruth.io.expression.dates import map_dates_to_genes


def standardise_gene_ids(matrix: GeneMatrix, annotation: GeneAnnotation) -> GeneMatrix:
    """Rename the rows that `annotation` knows to their current symbol, and keep the other ids."""
    ids = matrix.genes.to_numpy()
    if not annotation.has_tables:
        message = f"Treated the {len(ids):,} rows as {annotation.species} genes; kept their ids."
        return matrix.add_notes(Note("gene_ids_unmapped", "info", message))
    names = annotation.standardise_names(ids)
    is_known = annotation.is_symbol(names)
    if genes_by_date := map_dates_to_genes(names[~is_known], names[is_known], annotation):
        names[~is_known] = [genes_by_date.get(name) or name for name in names[~is_known]]
        is_known = annotation.is_symbol(names)
    message = f"{is_known.sum():,} of {len(ids):,} rows are known {annotation.species} genes"
    if renamed_count := int((names != ids).sum()):
        message += f"; {renamed_count:,} were renamed to their current symbol"
    if not is_known.all():
        message += f"; the others keep their ids ({format_examples(ids[~is_known])})"
    return replace(matrix, genes=pd.Index(names, dtype=object)).add_notes(
        *_describe_dates(genes_by_date), Note("gene_ids_mapped", "info", f"{message}.")
    )


def _describe_dates(genes_by_date: dict[str, str | None]) -> Iterator[Note]:
    if restored := [f"{date} as {gene}" for date, gene in genes_by_date.items() if gene]:
        message = f"Read spreadsheet dates as genes: {format_examples(restored, 30)}."
        yield Note("dates_restored", "info", message)
    if ambiguous := [date for date, gene in genes_by_date.items() if not gene]:
        message = f"Each of these dates matches two genes: {format_examples(ambiguous, 30)}."
        yield Note("ambiguous_dates", "info", message)


def merge_duplicates(expression: Expression) -> Expression:
    """Sum the rows of each gene for RNA-seq, or average them for arrays, on the linear scale.

    A missing value in one row propagates to the gene, because a partial sum is not comparable.
    """
    if expression.genes.is_unique:
        return expression
    gene_indices, names = pd.factorize(expression.genes)
    row_counts = np.bincount(gene_indices)
    order = np.argsort(gene_indices, kind="stable")
    use_sum = expression.platform == "rnaseq" and expression.scale != "transformed"
    merger = _RowMerger(
        first_rows=order[np.cumsum(row_counts) - row_counts],
        duplicate_rows=order[row_counts[gene_indices[order]] > 1],
        row_counts=row_counts,
        use_sum=use_sum,
        log_base=LOG_BASES.get(expression.scale),
        log_offset=expression.log_offset,
    )
    duplicates = sorted(names[row_counts > 1])
    message = (
        f"{'Summed' if use_sum else 'Averaged'} the rows of {len(duplicates):,} duplicate genes: "
        f"{format_examples(duplicates, 10)}."
    )
    return expression.apply_conversion(
        merger, Note("duplicates_merged", "info", message), genes=names
    )


@dataclass(frozen=True, eq=False)
class _RowMerger:
    first_rows: np.ndarray
    """The index of each gene's first row."""
    duplicate_rows: np.ndarray
    """The row indices of the genes with several rows, grouped by gene."""
    row_counts: np.ndarray
    use_sum: bool
    log_base: float | None
    log_offset: float

    def __call__(self, block: np.ndarray) -> np.ndarray:
        has_duplicates = self.row_counts > 1
        row_counts = self.row_counts[has_duplicates]
        rows = take_rows(block, self.duplicate_rows)
        if self.log_base:
            rows = invert_log(rows, self.log_base, self.log_offset)
        aggregates = np.add.reduceat(rows, np.cumsum(row_counts) - row_counts)
        if not self.use_sum:
            aggregates /= row_counts[:, None]
        if self.log_base:
            aggregates = np.log2(aggregates + self.log_offset) / np.log2(self.log_base)
        merged = take_rows(block, self.first_rows)
        merged[has_duplicates] = aggregates
        return merged
