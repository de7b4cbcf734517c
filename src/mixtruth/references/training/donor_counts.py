"""Training input of the methods that take a single-cell reference."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import reduce

import numpy as np
import pandas as pd

from mixtruth.core.cell_statistics import CellStatistics
from mixtruth.core.cell_types import CellTypeTree
from mixtruth.core.conversion import convert_expression
from mixtruth.core.purified import Profiles
from mixtruth.profiles.pooling import get_total_counts


@dataclass(frozen=True, eq=False)
class DonorCounts:
    sums: pd.DataFrame
    """Genes x profiles counts, summed over cells. Purified bulk profiles are in TPM."""
    profiles: pd.DataFrame
    """`cell_type`, `state` (the label within that type), `donor` and `n_cells` per profile."""
    is_single_cell: bool = True
    """If False, each profile stands for one cell, so that fractions are shares of mRNA."""
    statistics: CellStatistics | None = None

    def sum_by(self, values: pd.DataFrame, column: str) -> pd.DataFrame:
        """Sum the columns of genes x profiles `values` that share a value of `column`."""
        membership = pd.get_dummies(self.profiles[column], dtype=float)
        return (values @ membership).rename_axis(index="gene", columns=None)

    def count_cells(self) -> pd.Series:
        """Return the number of cells of each type, in the order of `sum_by`."""
        return self.profiles.groupby("cell_type")["n_cells"].sum()


def has_cell_counts(profiles: Profiles) -> bool:
    samples = profiles.samples
    return "n_cells" in samples and bool(get_total_counts(samples).notna().all())


def collect_single_cells(
    studies: Sequence[Profiles], types: Sequence[str], tree: CellTypeTree
) -> DonorCounts:
    """Join `studies` on their shared genes, keeping the profiles that lie within `types`."""
    genes = reduce(pd.Index.intersection, (study.expression.genes for study in studies))
    tables, sums = {}, {}
    for study in studies:
        samples = study.samples
        table = _assign_types(samples["cell_type"], types, tree)
        donors = samples.get("donor", pd.Series("all", samples.index)).astype(str)
        table["donor"] = donors if len(studies) == 1 else f"{study.name}/" + donors
        table["n_cells"] = samples["n_cells"].astype(float)
        tables[study.name] = table
        values = convert_expression(study.expression, "linear").to_frame()[table.index]
        sums[study.name] = values.loc[genes] * (
            get_total_counts(samples)[table.index] / values.sum()
        )

    statistics = None
    if all(study.cell_statistics is not None for study in studies):
        layers = (
            {
                study.name: getattr(study.cell_statistics, field.name).reindex(
                    genes, columns=tables[study.name].index, fill_value=0
                )
                for study in studies
            }
            for field in fields(CellStatistics)
        )
        statistics = CellStatistics(*(pd.concat(layer, axis=1) for layer in layers))
    return DonorCounts(pd.concat(sums, axis=1), pd.concat(tables), True, statistics)


def collect_replicates(
    values: pd.DataFrame, labels: np.ndarray, types: Sequence[str], tree: CellTypeTree
) -> DonorCounts:
    """Treat each column of the genes x samples `values` as one cell of its own donor."""
    table = _assign_types(pd.Series(labels), types, tree)
    table = table.assign(donor=table.index.astype(str), n_cells=1.0)
    values = values.set_axis(range(len(labels)), axis=1)[table.index].dropna().astype(float)
    return DonorCounts(values * (1e6 / values.sum()), table, is_single_cell=False)


def _assign_types(labels: pd.Series, types: Sequence[str], tree: CellTypeTree) -> pd.DataFrame:
    def find_type(state: str) -> str | None:
        return next((name for name in (state, *tree.get_ancestors(state)) if name in types), None)

    states = labels.dropna().astype(str).map(lambda label: tree.find_cell_type(label) or label)
    return pd.DataFrame({"cell_type": states.map(find_type), "state": states}).dropna()
