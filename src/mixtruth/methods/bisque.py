"""Bisque: least squares after mapping each bulk gene onto the distribution of the donors' cells.

Reference tables: `profiles` (gene x type, mean counts per million of a cell), `proportions`
(cell_type x donor) and `cell_size`.
"""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from mixtruth.core.conversion import MILLION, scale_to_million
from mixtruth.core.errors import NotApplicableError
from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.methods.base import Fit, Method, TrainingResult
from mixtruth.methods.matching import require_full_rank
from mixtruth.methods.single_cell import (
    build_cell_size_table,
    convert_fractions,
    match_expressed_genes,
)
from mixtruth.numerics.least_squares import solve_nonnegative_least_squares
from mixtruth.references.reference import Reference, Tables

if TYPE_CHECKING:
    from mixtruth.references.training.data import TrainingData
    from mixtruth.references.training.donor_counts import DonorCounts

_CONSTANT_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Options:
    fractions: Literal["cells", "mrna"] = "cells"
    use_overlap: bool = False
    """Learn the mapping from the samples that are named as donors; they get no estimate."""


def fit(expression: Expression, reference: Reference, options: Options) -> Fit:
    profiles, expression, coverage = match_expressed_genes(
        "Bisque", scale_to_million(expression), reference.tables["profiles"]
    )
    pseudobulk = profiles @ reference.tables["proportions"].loc[profiles.columns]
    is_paired = expression.samples.isin(pseudobulk.columns) & options.use_overlap
    if options.use_overlap:
        slopes, intercepts = _regress_on_pairs(expression, pseudobulk, is_paired)
    else:
        slopes, intercepts = _match_moments(expression, pseudobulk.to_numpy())
    rows = np.flatnonzero(np.isfinite(slopes))
    design = profiles.to_numpy(float)[rows]
    require_full_rank("Bisque", design)
    solve = partial(_solve_block, design=design, slopes=slopes[rows], intercepts=intercepts[rows])
    fractions = pd.DataFrame(
        expression.take_genes(rows).map_samples(solve), columns=profiles.columns
    )
    fractions.loc[is_paired] = np.nan
    fractions, measure, notes = convert_fractions(fractions, reference, True, options.fractions)
    if not options.use_overlap:
        message = (
            "Bisque gives the cohort the mean and spread of the reference donors' compositions, "
            "so its levels are meaningless if those cells were sorted or subsampled."
        )
        notes += (Note("reference_composition_assumed", "warning", message),)
    flags = pd.DataFrame({"flag": np.where(is_paired, "used to learn the mapping", "")})
    return Fit(fractions.reindex(columns=coverage.index), measure, flags, coverage, notes)


def _compute_moments(block: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    return block.shape[1], block.mean(axis=1), block.var(axis=1)


def _match_moments(expression: Expression, pseudobulk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each gene's slope and intercept; the slope is NaN if the bulk is constant."""
    sizes, means, variances = map(
        np.array, zip(*expression.map_blocks(_compute_moments), strict=True)
    )
    mean = sizes @ means / sizes.sum()
    spread = np.sqrt(sizes @ (variances + (means - mean) ** 2) / (sizes.sum() - 1))
    spread[spread <= _CONSTANT_TOLERANCE * mean] = np.nan
    slopes = pseudobulk.std(axis=1, ddof=-1) / spread
    return slopes, pseudobulk.mean(axis=1) - slopes * mean


def _regress_on_pairs(
    expression: Expression, pseudobulk: pd.DataFrame, is_paired: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if not 2 <= is_paired.sum() < len(is_paired):
        raise NotApplicableError(
            f"use_overlap requires two samples named as the reference's donors, and one other, "
            f"but {is_paired.sum()} of {len(is_paired)} samples are. Rename them, or omit it.",
            code="too_few_paired_samples",
        )
    bulk = expression.to_frame().to_numpy()[:, is_paired]
    cells = pseudobulk[expression.samples[is_paired]].to_numpy()
    bulk_mean, cell_mean = bulk.mean(axis=1), cells.mean(axis=1)
    is_bulk_constant, are_cells_constant = np.ptp(bulk, axis=1) == 0, np.ptp(cells, axis=1) == 0
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = ((bulk - bulk_mean[:, None]) * cells).mean(axis=1) / bulk.var(axis=1)
        ratios = cell_mean / bulk_mean
    slopes[is_bulk_constant | are_cells_constant] = np.nan
    is_scaled = is_bulk_constant & are_cells_constant & (ratios != 0)
    slopes[is_scaled] = ratios[is_scaled]
    return slopes, cell_mean - np.nan_to_num(slopes, posinf=0) * bulk_mean


def _solve_block(
    block: np.ndarray, design: np.ndarray, slopes: np.ndarray, intercepts: np.ndarray
) -> np.ndarray:
    targets = block.T * slopes + intercepts
    fractions = solve_nonnegative_least_squares(design, targets, min_sum=1, max_sum=1)
    fractions[~block.any(axis=0)] = np.nan
    return fractions


def build_tables(counts: DonorCounts) -> Tables:
    profiles = counts.profiles
    donor_count = profiles["donor"].nunique() if counts.is_single_cell else 0
    if donor_count < 2:
        raise NotApplicableError(
            f"Bisque requires the cell counts of at least 2 donors' single cells, but there are "
            f"{donor_count}. Train on single cells with --donor-column, or use another method.",
            code="too_few_donors",
        )
    if counts.statistics is not None:
        relative_sums = counts.statistics.relative_sums
    else:  # stored sums: every cell of a profile is taken to have the same depth
        relative_sums = counts.sums * (profiles["n_cells"] / counts.sums.sum())
    means = counts.sum_by(relative_sums, "cell_type") * MILLION / counts.count_cells()
    cells = profiles.pivot_table("n_cells", "cell_type", "donor", "sum", fill_value=0)
    sizes = counts.sum_by(counts.sums, "cell_type").sum() / counts.count_cells()
    return {
        "profiles": means[means.any(axis=1)],
        "proportions": (cells / cells.sum()).rename_axis(columns=None),
        **build_cell_size_table(sizes),
    }


def train_reference(data: TrainingData) -> TrainingResult:
    return TrainingResult(build_tables(data.donor_counts), data.build_fraction_translation())


METHOD = Method(
    name="bisque",
    title="Bisque",
    citation="Jew et al., Nature Communications 2020, doi:10.1038/s41467-020-15816-6",
    fit=fit,
    options=Options,
    mrna_options={"fractions": "mrna"},
    needs="linear",
    min_samples=2,
    depends_on_cohort=True,
    default_reference=None,
    licence_advice="Train one on the single cells of several donors with `mixtruth train`",
    train_reference=train_reference,
)
