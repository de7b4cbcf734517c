"""Pivoting expression from long format, which has one row per gene and sample."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.names import normalise_name
from mixtruth.core.notes import Note
from mixtruth.io.expression.raw import RawMatrix
from mixtruth.io.tables.layout import SAMPLE_HEADINGS


def pivot_long_matrix(raw: RawMatrix) -> RawMatrix:
    """Return genes x samples if `raw` is in long format, else `raw`. Its row ids are genes."""
    (gene_heading, ids), *candidates = raw.labels
    if len(raw.columns) > 10 or ids.nunique() > 0.6 * len(ids):
        return raw
    values, columns = raw.values[:, :], raw.columns
    # Numeric sample names were parsed as a value column.
    is_sample_column = columns.map(normalise_name).isin(SAMPLE_HEADINGS)
    if len(columns) > 1 and is_sample_column.any():
        index = is_sample_column.argmax()
        names = pd.Index(values[:, index]).astype(str).str.removesuffix(".0")
        candidates.append((columns[index], names))
        values, columns = values[:, ~is_sample_column], columns[~is_sample_column]
    candidates.sort(key=lambda label: normalise_name(label[0]) not in SAMPLE_HEADINGS)
    gene_indices, genes = pd.factorize(ids)
    for sample_heading, names in candidates:
        sample_indices, samples = pd.factorize(names)
        cell_indices = gene_indices * len(samples) + sample_indices
        # Each gene occurs in most samples, but with only one chromosome or biotype.
        if len(samples) < 2 or len(np.unique(cell_indices)) < 0.6 * len(genes) * len(samples):
            continue
        if len(columns) > 1 or pd.Index(cell_indices).has_duplicates:
            raise InputError(
                f"{raw.source_name} is a long table, with samples in the column "
                f"{sample_heading!r}. Keep one value column (it has {format_examples(columns)}), "
                "and one row per gene and sample.",
                code="invalid_long_table",
            )
        wide = np.full((len(genes), len(samples)), np.nan)
        wide[gene_indices, sample_indices] = values[:, 0]
        message = f"Read a long table, with samples in the column {sample_heading!r}."
        notes = (*raw.notes, Note("long_table_pivoted", "info", message))
        labels = [(gene_heading, genes)]
        return replace(raw, values=wide, labels=labels, columns=samples, notes=notes)
    return raw
