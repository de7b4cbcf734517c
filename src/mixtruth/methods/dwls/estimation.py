"""DWLS: least squares with relative errors, dampened so that low genes cannot dominate.

Reference tables: `signature` (gene x type: the mean count per cell) and, from single cells,
`cell_size`. Without that table, the signature's columns are taken to hold equal amounts of mRNA.
"""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import pandas as pd

from mixtruth.core.expression import Expression
from mixtruth.methods.base import Fit, Method, TrainingResult
from mixtruth.methods.dwls.solver import solve_dwls
from mixtruth.methods.matching import require_full_rank
from mixtruth.methods.single_cell import (
    CELL_SIZE_TABLE,
    build_cell_size_table,
    convert_fractions,
    match_expressed_genes,
)
from mixtruth.references.reference import Reference
from mixtruth.references.user_files import read_signature_tables

if TYPE_CHECKING:
    from mixtruth.references.training.data import TrainingData


@dataclass(frozen=True)
class Options:
    fractions: Literal["cells", "mrna"] = "cells"


def fit(expression: Expression, reference: Reference, options: Options) -> Fit:
    signature, expression, coverage = match_expressed_genes(
        "DWLS", expression, reference.tables["signature"]
    )
    require_full_rank("DWLS", signature.to_numpy())
    results = expression.map_samples(partial(solve_dwls, signature=signature.to_numpy(float)))
    # A user's signature file has no sources, and is in counts per cell as the original's is.
    are_cells = CELL_SIZE_TABLE in reference.tables or not reference.sources
    fractions, measure, notes = convert_fractions(
        pd.DataFrame(results[:, :-2], columns=signature.columns),
        reference,
        are_cells,
        options.fractions,
    )
    details = pd.DataFrame(results[:, -2:], columns=["dampening", "iterations"])
    return Fit(fractions.reindex(columns=coverage.index), measure, details, coverage, notes)


def train_reference(data: TrainingData) -> TrainingResult:
    from mixtruth.methods.dwls.signature import build_signature

    counts = data.donor_counts
    tables = {"signature": build_signature(counts)}
    if counts.is_single_cell:
        totals = counts.sum_by(counts.sums, "cell_type").sum()
        tables |= build_cell_size_table(totals / counts.count_cells())
    return TrainingResult(tables, data.build_fraction_translation())


METHOD = Method(
    name="dwls",
    title="DWLS",
    citation="Tsoucas et al., Nature Communications 2019, doi:10.1038/s41467-019-10802-z",
    fit=fit,
    options=Options,
    mrna_options={"fractions": "mrna"},
    needs="linear",
    default_reference=None,
    licence_advice="Train one on single cells with `mixtruth train`, or pass a signature file",
    read_reference=read_signature_tables,
    train_reference=train_reference,
)
