"""What the methods that take a single-cell reference share."""

import numpy as np
import pandas as pd

from mixtruth.core.estimates import Measure
from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.methods.matching import match_signature
from mixtruth.methods.mrna_content import get_mrna_content
from mixtruth.numerics.rows import normalise_rows
from mixtruth.references.reference import Reference

CELL_SIZE_TABLE = "cell_size"
"""The mean count per cell by `cell_type`; only references trained on single cells have it."""


def match_expressed_genes(
    title: str, expression: Expression, profiles: pd.DataFrame
) -> tuple[pd.DataFrame, Expression, pd.DataFrame]:
    """Return `profiles` and `expression` on their shared genes, and the coverage."""
    matched, rows, coverage = match_signature(title, expression, profiles)
    return matched, expression.take_genes(rows), coverage


def get_cell_sizes(reference: Reference, types: pd.Index) -> np.ndarray | None:
    table = reference.tables.get(CELL_SIZE_TABLE)
    return None if table is None else table["size"][types].to_numpy()


def convert_fractions(
    fractions: pd.DataFrame, reference: Reference, are_cells: bool, target: str
) -> tuple[pd.DataFrame, Measure, tuple[Note, ...]]:
    """Convert samples x types shares of cells or of mRNA to the `target`: `cells` or `mrna`."""
    measure: Measure = "cell fraction" if target == "cells" else "mRNA fraction"
    if are_cells == (target == "cells"):
        return fractions, measure, ()
    sizes, notes = get_cell_sizes(reference, fractions.columns), list[Note]()
    if sizes is None:
        sizes, notes = get_mrna_content(reference, list(fractions), ())
    converted = normalise_rows(fractions.to_numpy() * sizes ** (1 if are_cells else -1.0))
    return pd.DataFrame(converted, columns=fractions.columns), measure, tuple(notes)


def build_cell_size_table(sizes: pd.Series) -> dict[str, pd.DataFrame]:
    return {CELL_SIZE_TABLE: sizes.rename_axis("cell_type").to_frame("size")}
