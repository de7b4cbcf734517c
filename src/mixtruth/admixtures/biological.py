"""Biological bounds: the plausible range of each cell type's fraction of a sample.

A model is a hierarchy. Each edge bounds a child's share of its parent, and the bounds of a type
are the products along its path from the root.
"""

from collections.abc import Collection, Sequence
from statistics import NormalDist

import pandas as pd

from mixtruth.admixtures.bounds import make_bounds, merge_bounds
from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.errors import InputError, format_examples
from mixtruth.profiles.type_selection import find_outermost_labels

ROOT = "sample"
QUANTILES = (NormalDist().cdf(-2), NormalDist().cdf(2))
MIN_BOUND = 0.01
MAX_NON_CANCER_BOUND = 0.5

# The tumour model of White et al. 2024 (Nat Commun 15:7362), who merged two hierarchies built
# from Thorsson et al. 2018, Tirosh et al. 2016, Azizi et al. 2018 and the 10,000 Immunomes.
_PUBLISHED_MAXIMA = {
    "naive_b": 0.108865049239,
    "memory_b": 0.089188610961,
    "naive_cd4_t": 0.303646285895,
    "memory_cd4_t": 0.364008556298,
    "regulatory_t": 0.110025192864,
    "naive_cd8_t": 0.190880745053,
    "memory_cd8_t": 0.165487144073,
    "nk": 0.131325222361,
    "neutrophil": 0.094902958725,
    "monocyte": 0.137082415341,
    "myeloid_dendritic": 0.151803155861,
    "macrophage": 0.413230520286,
    "fibroblast": 0.138078914330,
    "endothelial": 0.198546459545,
}


def get_published_bounds() -> pd.DataFrame:
    ranges = {name: (MIN_BOUND, high) for name, high in _PUBLISHED_MAXIMA.items()}
    return make_bounds({"cancer": (0.21, 0.97), **ranges})


def build_hierarchy(
    tables: Sequence[pd.DataFrame], tree: CellTypeTree = DEFAULT_TREE
) -> pd.DataFrame:
    """Return `parent`, `min` and `max` by child, from `tables` of subjects x cell types.

    A column's parent is its nearest ancestor in any table. Its share is relative to that parent
    if the same table has it, and otherwise to the sum of the table's columns with that parent.
    """
    types = {name for table in tables for name in table.columns}
    parents = {
        name: next((ancestor for ancestor in tree.get_ancestors(name) if ancestor in types), ROOT)
        for name in types
    }
    edges = []
    for table in tables:
        for parent, children in table.columns.groupby(table.columns.map(parents)).items():
            siblings = table[children]
            totals = table[parent] if parent in table else siblings.sum(axis=1, skipna=False)
            shares = siblings.div(totals.where(totals > 0), axis=0)
            if (subject_count := shares.count().min()) < 2:
                raise InputError(
                    f"Bounds for {format_examples(children)} require at least 2 subjects with a "
                    f"value for each, but there are {subject_count}. Add subjects, or remove the "
                    "empty columns.",
                    code="too_few_subjects",
                )
            edges.append(shares.quantile(list(QUANTILES)).clip(0, 1).set_axis(["min", "max"]).T)
    merged = merge_bounds(edges).rename_axis("cell_type")
    return merged.assign(parent=merged.index.map(parents))


def flatten_hierarchy(edges: pd.DataFrame) -> pd.DataFrame:
    """Return each type's bounds as a fraction of the entire sample."""

    def multiply_along_path(name: str) -> tuple[float, float]:
        if name == ROOT:
            return 1.0, 1.0
        low, high = multiply_along_path(edges.at[name, "parent"])
        return low * edges.at[name, "min"], high * edges.at[name, "max"]

    bounds = make_bounds({name: multiply_along_path(name) for name in edges.index})
    bounds = bounds.clip(lower=MIN_BOUND)
    if "cancer" in bounds.index:
        leaves = bounds.index.difference(["cancer", *edges["parent"]])
        bounds.loc[leaves] = bounds.loc[leaves].clip(upper=MAX_NON_CANCER_BOUND)
    return bounds


def select_bounds(
    types: Collection[str], model: pd.DataFrame, tree: CellTypeTree = DEFAULT_TREE
) -> pd.DataFrame:
    """Return the bounds of `model` for those of `types` that it covers.

    A group that the model splits, such as `b`, has the sums of its subsets' bounds. `MIN_BOUND`,
    to which every minimum is raised, counts only once.
    """
    ranges = {}
    for name in types:
        subsets = model.loc[find_outermost_labels(name, model.index, tree)]
        if len(subsets):
            minima = subsets["min"]
            low = max(minima.max(), minima[minima > MIN_BOUND].sum())
            ranges[name] = (low, min(subsets["max"].sum(), 1.0))
    return make_bounds(ranges)
