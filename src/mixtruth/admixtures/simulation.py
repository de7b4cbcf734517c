"""Combining a plan and its profiles into mixtures with known truth."""

from dataclasses import dataclass, field, replace

import pandas as pd

from mixtruth.admixtures.components import Components, MrnaContent, get_mrna_per_cell
from mixtruth.admixtures.mixing import MixtureMatrix, build_weight_matrix
from mixtruth.admixtures.planning import MixturePlan
from mixtruth.core.cell_types import CellTypeTree
from mixtruth.core.errors import InputError
from mixtruth.core.expression import Tissue
from mixtruth.core.notes import Note
from mixtruth.core.species import Species
from mixtruth.core.truth import Truth
from mixtruth.profiles.pooling import ProfilePool
from mixtruth.profiles.type_selection import add_group_totals

_TRUTH_MESSAGES = {
    "cells": "The truth counts cells, which differ in their mRNA.",
    "mrna": "The truth is in shares of mRNA, as if all cells held the same amount.",
}


@dataclass(frozen=True, eq=False)
class Simulation:
    """Simulated mixtures and their truth, as returned by `Workspace.simulate`.

    Attributes
    ----------
    name
        The name of the dataset.
    fractions
        Mixtures x the cell types that were mixed. Each row sums to 1.
    truth
        The fractions of those types and of all their ancestors.
    samples
        The design's annotations of each mixture, such as `batch` or `spike_level`.
    bounds
        `min` and `max` by cell type, or None if the design has no bounds.
    notes
        What was done to the profiles and the design.
    recipe
        The basis and the weights from which expression is computed on demand.
    ingredients
        The purified samples in each mixture.
    mrna_shares
        The mRNA share of each row of `ingredients.amounts`.
    subsets
        With `split=True`, the simulations that are stored instead of this one.
    """

    name: str
    fractions: pd.DataFrame = field(repr=False)
    truth: Truth = field(repr=False)
    samples: pd.DataFrame = field(repr=False)
    bounds: pd.DataFrame | None = field(repr=False)
    notes: tuple[Note, ...]
    mixture_matrix: MixtureMatrix = field(repr=False)
    components: Components = field(repr=False)
    mrna_shares: pd.Series = field(repr=False)
    subsets: tuple[Simulation, ...] = field(default=(), repr=False)

    @property
    def datasets(self) -> list[str]:
        """The names of the datasets that store the mixtures."""
        return [simulation.name for simulation in self.subsets or (self,)]

    @property
    def species(self) -> Species | None:
        """The species of the profiles, or None if it is unknown."""
        return self.mixture_matrix.basis.species

    def expression(self) -> pd.DataFrame:
        """Compute all mixtures in memory.

        Returns
        -------
        pandas.DataFrame
            Genes x mixtures.
        """
        frames = [
            simulation.mixture_matrix.to_expression().to_frame()
            for simulation in self.subsets or (self,)
        ]
        return pd.concat(frames, axis=1)[self.fractions.index] if self.subsets else frames[0]

    def bench_sheet(self, rna_ng: float = 200.0) -> pd.DataFrame:
        """Compute the RNA to pipette from each cell type to make the mixtures in vitro.

        Parameters
        ----------
        rna_ng
            The total RNA per tube, in nanograms.

        Returns
        -------
        pandas.DataFrame
            One row per mixture: `tube`, its annotations, `TYPE_ng` per cell type and `total_ng`.
        """
        if not rna_ng > 0:
            raise InputError(
                f"The RNA per tube must be above 0 ng, not {rna_ng:g}.", code="invalid_rna_mass"
            )
        amounts = self.components.amounts
        keys = [amounts["mixture"], amounts["ingredient"].map(self.components.cell_types)]
        masses = (self.mrna_shares * rna_ng).groupby(keys).sum().unstack(fill_value=0.0)
        masses = masses.reindex(columns=self.fractions.columns, fill_value=0.0).round(6)
        masses = masses.set_axis(self.fractions.index).add_suffix("_ng")
        sheet = self.samples.join(masses).assign(total_ng=float(rna_ng))
        return sheet.rename_axis("tube").reset_index()


def build_simulation(
    name: str,
    plan: MixturePlan,
    pool: ProfilePool,
    *,
    seed: int = 0,
    noise: float = 0.0,
    depth: int | None = None,
    mrna_content: MrnaContent | None = None,
) -> Simulation:
    """Mix `pool` by `plan`. With `mrna_content`, the plan's fractions are of cells, not mRNA."""
    components, fractions = plan.components, plan.design.fractions
    content = None if mrna_content is None else get_mrna_per_cell(components, pool, mrna_content)
    mrna_shares = components.compute_mrna_shares(content)
    totals = add_group_totals(fractions, pool.tree)
    truth = Truth(totals, "mrna" if content is None else "cells", tree=pool.tree)
    truth_note = Note(f"truth_is_{truth.kind}", "info", _TRUTH_MESSAGES[truth.kind])
    tissue = _infer_tissue(fractions.columns, pool.tree)
    basis = replace(components.build_basis(pool), tissue=tissue)
    amounts = components.amounts
    weights = build_weight_matrix(amounts["mixture"], amounts["ingredient"], mrna_shares)
    members = components.members.join(pool.samples[["profile_set", "sample"]], on="row")
    return Simulation(
        name,
        fractions,
        truth,
        plan.design.annotations,
        plan.bounds,
        (*basis.notes, *plan.notes, truth_note),
        MixtureMatrix(basis, weights, fractions.index, seed, noise, depth),
        replace(components, members=members),
        mrna_shares,
    )


def _infer_tissue(types: pd.Index, tree: CellTypeTree) -> Tissue | None:
    if "cancer" in types:
        return "tumour"
    is_circulating = (
        tree.is_within(name, "leukocyte") and not tree.is_within(name, "macrophage")
        for name in types
    )
    return "blood" if all(is_circulating) else None
