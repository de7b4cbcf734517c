"""BayesPrism: a multinomial mixture of cell states, whose profiles then adapt to the cohort.

Reference tables: `profiles` (gene x state, each summing to 1), `states` (state, cell_type, share:
of the type's counts) and, from single cells, `cell_size`.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from mixtruth.core.cell_type_expression import CellTypeExpression, compute_read_ratios
from mixtruth.core.errors import build_unknown_name_error, format_examples
from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.methods.base import Fit, Method, TrainingResult
from mixtruth.methods.bayesprism.solver import (
    fit_mixture,
    floor_profiles,
    normalise_columns,
    shrink_profile,
)
from mixtruth.methods.options import require_between
from mixtruth.methods.single_cell import (
    build_cell_size_table,
    convert_fractions,
    match_expressed_genes,
)
from mixtruth.numerics.rows import normalise_rows
from mixtruth.references.reference import Reference, Tables

if TYPE_CHECKING:
    from mixtruth.references.training.data import TrainingData
    from mixtruth.references.training.donor_counts import DonorCounts

OUTLIER_READ_SHARE = 0.01
OUTLIER_SAMPLE_SHARE = 0.1
DEFAULT_ITERATIONS = 100


@dataclass(frozen=True)
class Options:
    fractions: Literal["cells", "mrna"] = "cells"
    """The original reports `mrna`: shares of reads."""
    update: Literal["instaprism", "bayesprism", "none"] = "instaprism"
    """How profiles adapt to the cohort: freely, shrunk towards the reference, or not at all."""
    malignant: str | None = None
    """The type with a profile per sample, or `none`. Default: `cancer`, if the reference has it."""
    iterations: int | None = None
    """Of the first fit. Default: 100, or twice the number of states if that is more."""
    precision: Literal["single", "double"] = "single"


@dataclass(frozen=True, eq=False)
class Mixture:
    """The model of one cohort. Its methods take genes x samples blocks."""

    profiles: np.ndarray
    """Genes x states."""
    membership: np.ndarray
    """States x types."""
    iteration_count: int
    dtype: type
    malignant_index: int | None = None
    updated_profiles: np.ndarray | None = None
    """Genes x types."""

    def fit_shares(self, block: np.ndarray) -> np.ndarray:
        """Return the states x samples shares of the first fit."""
        return fit_mixture(self.profiles, block, self.iteration_count, dtype=self.dtype)

    def fit_states(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return states x samples shares, and the genes x samples read ratios."""
        shares = self.fit_shares(block)
        return shares, compute_read_ratios(block, self.profiles @ shares)

    def sum_expression(self, block: np.ndarray) -> np.ndarray:
        """Return the genes x types expression of the first fit, summed over the samples."""
        shares, ratios = self.fit_states(block)
        return (self.profiles * (ratios @ shares.T)) @ self.membership

    def compute_malignant_profiles(self, block: np.ndarray) -> np.ndarray:
        shares, ratios = self.fit_states(block)
        is_malignant = self.membership[:, self.malignant_index] > 0
        return normalise_columns(ratios * (self.profiles[:, is_malignant] @ shares[is_malignant]))

    def fit_types(self, block: np.ndarray) -> np.ndarray:
        """Return samples x types shares of reads; NaN for a sample without reads."""
        index, updated = self.malignant_index, self.updated_profiles
        if updated is None:
            shares = self.membership.T @ self.fit_shares(block)
        elif index is None:
            shares = fit_mixture(updated, block, DEFAULT_ITERATIONS, dtype=self.dtype)
        else:
            others, malignant = np.delete(updated, index, 1), self.compute_malignant_profiles(block)
            shares = fit_mixture(others, block, DEFAULT_ITERATIONS, malignant, self.dtype)
            shares = np.insert(shares[:-1], index, shares[-1], axis=0)
        return np.where(block.any(axis=0), shares, np.nan).T


def fit(expression: Expression, reference: Reference, options: Options) -> Fit:
    expression, notes = _drop_outlier_genes(expression)
    profiles, expression, state_coverage = match_expressed_genes(
        "BayesPrism", expression, reference.tables["profiles"]
    )
    states = reference.tables["states"].set_index("state").loc[profiles.columns]
    membership = pd.get_dummies(states["cell_type"], dtype=float)
    types = membership.columns
    malignant = _resolve_malignant_type(options.malignant, types, reference)
    iteration_count = options.iterations or max(DEFAULT_ITERATIONS, 2 * len(states))
    require_between("iterations", iteration_count, 1, 100_000)
    mixture = Mixture(
        normalise_columns(profiles.to_numpy(float)),
        membership.to_numpy(),
        iteration_count,
        np.float32 if options.precision == "single" else np.float64,
        types.get_loc(malignant) if malignant in types else None,
    )
    if options.update != "none":
        sums: np.ndarray = sum(expression.map_blocks(mixture.sum_expression), start=np.zeros(1))
        if options.update == "bayesprism":
            priors = mixture.profiles @ (mixture.membership * states[["share"]].to_numpy())
            pairs = zip(normalise_columns(priors).T, sums.T, strict=True)
            sums = np.column_stack([shrink_profile(prior, counts) for prior, counts in pairs])
        mixture = replace(mixture, updated_profiles=normalise_columns(sums))
    fractions = pd.DataFrame(expression.map_samples(mixture.fit_types), columns=types)
    if not expression.as_is:
        # The fit gives shares of the matched genes' reads, which are a different part of each type.
        matched_shares = (profiles.sum() * states["share"]).groupby(states["cell_type"]).sum()
        fractions[:] = normalise_rows((fractions / matched_shares).to_numpy())
    fractions, measure, conversion_notes = convert_fractions(
        fractions, reference, False, options.fractions
    )
    return Fit(
        fractions,
        measure,
        coverage=state_coverage.groupby(states["cell_type"]).sum(),
        notes=(*notes, *conversion_notes),
        resolved_options={"malignant": malignant, "iterations": iteration_count},
        cell_type_expression=CellTypeExpression(
            replace(expression, mapper=map), mixture.profiles, mixture.fit_shares, membership
        ),
    )


def _count_outlier_samples(block: np.ndarray, share: float) -> np.ndarray:
    return np.count_nonzero(block > share * block.sum(axis=0), axis=1)


def _drop_outlier_genes(expression: Expression) -> tuple[Expression, tuple[Note, ...]]:
    counts = sum(expression.map_blocks(partial(_count_outlier_samples, share=OUTLIER_READ_SHARE)))
    is_outlier = np.asarray(counts) > OUTLIER_SAMPLE_SHARE * len(expression.samples)
    if not is_outlier.any():
        return expression, ()
    message = (
        f"BayesPrism omitted {is_outlier.sum()} genes that often exceed "
        f"{OUTLIER_READ_SHARE:.0%} of a sample: {format_examples(expression.genes[is_outlier], 6)}."
    )
    note = Note("outlier_genes_omitted", "info", message)
    return expression.take_genes(np.flatnonzero(~is_outlier)), (note,)


def _resolve_malignant_type(name: str | None, types: pd.Index, reference: Reference) -> str:
    if name is None:
        return "cancer" if "cancer" in types else "none"
    cell_type = name if name in (*types, "none") else reference.tree.find_cell_type(name)
    if cell_type is None or cell_type not in (*types, "none"):
        raise build_unknown_name_error("malignant type", name, [*types, "none"])
    return cell_type


def build_tables(counts: DonorCounts) -> Tables:
    sums = counts.sum_by(counts.sums, "state")
    sums = sums[sums.any(axis=1)]
    types = counts.profiles.groupby("state")["cell_type"].first()
    type_totals = sums.sum().groupby(types).sum()
    states = pd.DataFrame({"cell_type": types, "share": sums.sum() / types.map(type_totals)})
    tables = {
        "profiles": pd.DataFrame(floor_profiles(sums.to_numpy()), sums.index, sums.columns),
        "states": states.rename_axis("state").reset_index(),
    }
    sizes = type_totals / counts.count_cells()
    return tables | (build_cell_size_table(sizes) if counts.is_single_cell else {})


def train_reference(data: TrainingData) -> TrainingResult:
    return TrainingResult(build_tables(data.donor_counts), data.build_fraction_translation())


METHOD = Method(
    name="bayesprism",
    title="BayesPrism",
    citation=(
        "Chu et al., Nature Cancer 2022, doi:10.1038/s43018-022-00356-3; at the fixed point of Hu "
        "and Chikina, Bioinformatics 2024, doi:10.1093/bioinformatics/btae440"
    ),
    fit=fit,
    options=Options,
    r_option_hints={"key": "malignant=TYPE"},
    mrna_options={"fractions": "mrna"},
    needs="linear",
    depends_on_cohort=True,
    default_reference="builtin",
    train_reference=train_reference,
)
