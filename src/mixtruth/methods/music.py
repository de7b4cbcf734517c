"""MuSiC: non-negative least squares that weights genes by their consistency between donors.

Reference tables: `design` (gene x type: mean relative abundance times cell size), `variance`
(gene x type: of relative abundance between donors, times the squared cell size) and `cell_size`.
"""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from mixtruth.core.errors import NotApplicableError, format_examples
from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.methods.base import Fit, Method, TrainingResult
from mixtruth.methods.matching import require_full_rank
from mixtruth.methods.single_cell import (
    CELL_SIZE_TABLE,
    build_cell_size_table,
    convert_fractions,
    match_expressed_genes,
)
from mixtruth.numerics.gram import WeightedGram
from mixtruth.numerics.least_squares import solve_nonnegative_normal_equations
from mixtruth.numerics.rows import normalise_rows
from mixtruth.references.reference import Reference, Tables

if TYPE_CHECKING:
    from mixtruth.references.training.data import TrainingData
    from mixtruth.references.training.donor_counts import DonorCounts

SAMPLE_TOTAL = 100
VARIANCE_FLOOR = 1e-4
TOLERANCE = 0.01
MAX_WEIGHTED_FITS = 1001


@dataclass(frozen=True)
class Options:
    fractions: Literal["cells", "mrna"] = "cells"


@dataclass(frozen=True, eq=False)
class Solution:
    """One row per sample."""

    fractions: np.ndarray
    unweighted_fractions: np.ndarray
    fraction_variances: np.ndarray
    r_squared: np.ndarray


def fit(expression: Expression, reference: Reference, options: Options) -> Fit:
    design, expression, coverage = match_expressed_genes(
        "MuSiC", expression, reference.tables["design"]
    )
    require_full_rank("MuSiC", design.to_numpy())
    variance = reference.tables["variance"].loc[design.index, design.columns]
    solve = partial(solve_music, design=design.to_numpy(float), variance=variance.to_numpy(float))
    solutions = list(expression.map_blocks(solve))
    fractions = pd.DataFrame(np.vstack([x.fractions for x in solutions]), columns=design.columns)
    fractions, measure, notes = convert_fractions(
        fractions, reference, CELL_SIZE_TABLE in reference.tables, options.fractions
    )
    details = pd.DataFrame({"r_squared": np.concatenate([x.r_squared for x in solutions])})
    return Fit(fractions.reindex(columns=coverage.index), measure, details, coverage, notes)


def solve_music(block: np.ndarray, design: np.ndarray, variance: np.ndarray) -> Solution:
    """Fit each column of genes x samples `block` on the genes that it expresses."""
    samples = np.ascontiguousarray(block.T)
    # With fewer expressed genes than types there is no unique solution.
    is_solvable = ((samples > 0) @ (design > 0)).all(axis=1)
    is_solvable &= np.count_nonzero(samples, axis=1) > design.shape[1]
    targets = SAMPLE_TOTAL * normalise_rows(samples[is_solvable])
    is_expressed, compute_grams = targets > 0, WeightedGram(design)
    grams = compute_grams(is_expressed.astype(float))
    amounts = solve_nonnegative_normal_equations(grams, targets @ design)
    unweighted_fractions = normalise_rows(amounts)

    error_sums = np.empty(len(targets))
    active, active_targets, active_mask = np.arange(len(targets)), targets, is_expressed
    squared_residuals = (targets - amounts @ design.T) ** 2
    for fit_index in range(MAX_WEIGHTED_FITS):
        if not len(active):
            break
        previous = amounts[active]
        weights = previous**2 @ variance.T
        weights += squared_residuals
        weights += VARIANCE_FLOOR
        np.divide(active_mask, weights, out=weights)
        grams[active] = compute_grams(weights)
        amounts[active] = current = solve_nonnegative_normal_equations(
            grams[active], (weights * active_targets) @ design, previous > 0
        )
        # As in the original, the weighted residual enters the next weights.
        squared_residuals = current @ design.T
        squared_residuals -= active_targets
        squared_residuals **= 2
        squared_residuals *= weights
        error_sums[active] = squared_residuals.sum(axis=1)
        change = np.abs(normalise_rows(current) - normalise_rows(previous)).sum(axis=1)
        if fit_index and not (is_active := change >= TOLERANCE).all():
            active, active_targets = active[is_active], active_targets[is_active]
            active_mask, squared_residuals = active_mask[is_active], squared_residuals[is_active]

    scale = error_sums / is_expressed.sum(axis=1) / amounts.sum(axis=1) ** 2
    residual_variance = (targets - amounts @ design.T).var(axis=1, where=is_expressed)
    with np.errstate(divide="ignore", invalid="ignore"):  # a constant sample has no variance
        r_squared = 1 - residual_variance / targets.var(axis=1, where=is_expressed)
    variances = np.linalg.diagonal(np.linalg.inv(grams)) * scale[:, None]

    def expand_rows(values: np.ndarray) -> np.ndarray:
        expanded = np.full((len(samples), *values.shape[1:]), np.nan)
        expanded[is_solvable] = values
        return expanded

    results = normalise_rows(amounts), unweighted_fractions, variances, r_squared
    return Solution(*map(expand_rows, results))


def build_tables(counts: DonorCounts) -> Tables:
    """Average over donors with equal weights, for the types that several donors have."""
    design, variance, sizes = {}, {}, {}
    for cell_type, profiles in counts.profiles.groupby("cell_type"):
        membership = pd.get_dummies(profiles["donor"], dtype=float)
        if membership.shape[1] > 1:
            sums = counts.sums[profiles.index] @ membership
            abundance = sums / sums.sum()
            sizes[cell_type] = size = (sums.sum() / (profiles["n_cells"] @ membership)).mean()
            design[cell_type] = abundance.mean(axis=1) * size
            variance[cell_type] = abundance.var(axis=1) * size**2
    if len(design) < 2:
        raise NotApplicableError(
            f"MuSiC requires two cell types that several donors have, but there are {len(design)}. "
            "Name the donors with --donor-column, or use bayesprism or dwls.",
            code="too_few_donors",
        )
    is_expressed = counts.sums.any(axis=1)
    tables = {
        name: pd.DataFrame(columns)[is_expressed].rename_axis("gene")
        for name, columns in (("design", design), ("variance", variance))
    }
    return tables | (build_cell_size_table(pd.Series(sizes)) if counts.is_single_cell else {})


def train_reference(data: TrainingData) -> TrainingResult:
    from mixtruth.references.training.outputs import build_fraction_translation

    tables = build_tables(data.donor_counts)
    types = list(tables["design"])
    notes = []
    if omitted := [name for name in data.signature_types if name not in types]:
        message = f"MuSiC omits the types of a single donor: {format_examples(omitted, 10)}."
        notes.append(Note("single_donor_types", "warning", message))
    # The translation covers the omitted types, so that no total lacks one of them.
    translation = build_fraction_translation(data.signature_types, data.tree)
    return TrainingResult(tables, translation, tuple(notes))


METHOD = Method(
    name="music",
    title="MuSiC",
    citation="Wang et al., Nature Communications 2019, doi:10.1038/s41467-018-08023-x",
    fit=fit,
    options=Options,
    mrna_options={"fractions": "mrna"},
    needs="linear",
    default_reference="builtin",
    train_reference=train_reference,
)
