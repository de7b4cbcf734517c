"""Which purified samples represent each cell type in each mixture, and in what amount."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from mixtruth.admixtures.designs import Design
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.expression import Expression
from mixtruth.profiles.pooling import ProfilePool, get_total_counts

type MrnaContent = Literal["observed"] | Mapping[str, float]

REPLICATE_MODES = ("random", "median", "batch")
_MIN_CONTENT_RATIO = 1.01
"""Cells whose largest and smallest mRNA contents have a lower ratio were normalised."""

_CANCER_LINE_PATTERNS = {
    "BRCA": r"breast|brca|mcf-?7|sk-?br|t-?47d",
    "CRC": r"colon|colorect|\bcrc\b|caco|hct-?116|ht-?29",
}


@dataclass(frozen=True, eq=False)
class Components:
    """A component is one profile of one cell type, made of one or more purified samples.

    The column `ingredient` holds the component's index, as in the warehouse.
    """

    members: pd.DataFrame
    """`ingredient`, `cell_type`, `row` of the pool, and that sample's `share` of the component:
    NaN if the component is the median of its samples."""
    amounts: pd.DataFrame
    """`mixture` (an index), `ingredient` and `fraction`, for every fraction above 0."""

    @classmethod
    def from_tables(cls, members: pd.DataFrame, amounts: pd.DataFrame) -> Components:
        """Keep the components that occur in a mixture, and renumber them from 0."""
        amounts = amounts[amounts["fraction"] > 0]
        used_ids = pd.Index(np.unique(amounts["ingredient"]))
        members = members[members["ingredient"].isin(used_ids)]
        members, amounts = (
            table.assign(ingredient=used_ids.get_indexer(table["ingredient"]))
            for table in (members, amounts)
        )
        return cls(
            members.sort_values(["ingredient", "row"], ignore_index=True),
            amounts.sort_values(["mixture", "ingredient"], ignore_index=True),
        )

    @property
    def cell_types(self) -> pd.Series:
        """The cell type of each component."""
        return self.members.groupby("ingredient")["cell_type"].first()

    def select_mixtures(self, mask: np.ndarray) -> Components:
        """Keep the mixtures where `mask` is true, and renumber them from 0."""
        amounts = self.amounts[mask[self.amounts["mixture"]]]
        indices = mask.cumsum()[amounts["mixture"]] - 1
        return self.from_tables(self.members, amounts.assign(mixture=indices))

    def build_basis(self, pool: ProfilePool) -> Expression:
        """Return genes x components in single precision, in which they are stored."""
        values = pool.expression.matrix[:, :]
        groups = self.members.groupby("ingredient")
        basis = np.empty((groups.ngroups, len(values)), dtype=np.float32)
        rows, shares = self.members["row"].to_numpy(), self.members["share"].to_numpy()
        for index, member_indices in groups.indices.items():
            samples = values[:, rows[member_indices]]
            if np.isnan(shares[member_indices]).any():
                # Medians have a lower sum than the samples, which would reduce this type's share.
                median = np.median(samples, axis=1)
                basis[index] = median * (samples.sum(axis=0).mean() / (median.sum() or 1))
            else:
                basis[index] = (samples * shares[member_indices]).sum(axis=1)
        basis *= pool.compute_scale(self.members)
        names = [f"{cell_type} {index}" for index, cell_type in self.cell_types.items()]
        return replace(pool.expression, matrix=basis.T, samples=pd.Index(names))

    def compute_mrna_shares(self, mrna_per_cell: np.ndarray | None) -> pd.Series:
        """Return each amount's share of its mixture's mRNA. None means equal mRNA per cell."""
        if mrna_per_cell is None:
            return self.amounts["fraction"]
        mrna = self.amounts["fraction"] * mrna_per_cell[self.amounts["ingredient"]]
        return mrna / mrna.groupby(self.amounts["mixture"]).transform("sum")


def assign_replicates(
    design: Design, samples: pd.DataFrame, mode: str, rng: np.random.Generator
) -> Components:
    """Represent each type by a random sample per mixture, the median, or one sample per batch."""
    if mode not in REPLICATE_MODES:
        raise build_unknown_name_error("replicates", mode, REPLICATE_MODES)
    count, annotations = len(design.fractions), design.annotations
    batches = (
        annotations["batch"].to_numpy() - 1 if "batch" in annotations else np.zeros(count, int)
    )
    members, amounts = [], []
    for name, fractions in design.fractions.items():
        rows = np.flatnonzero(samples["cell_type"] == name)
        ids, share = rows, 1.0
        if mode == "median":
            ids, share = np.full(len(rows), rows[0]), np.nan if len(rows) > 1 else 1.0
            assigned_ids = np.full(count, rows[0])
        elif mode == "random":
            assigned_ids = rng.choice(rows, count)
        elif name == "cancer" and "cancer_line" in annotations:
            line_rows = _assign_cancer_lines(samples.iloc[rows])
            assigned_ids = annotations["cancer_line"].map(line_rows).to_numpy()
        else:
            assigned_ids = rows[np.minimum(batches, len(rows) - 1)]
        members.append({"ingredient": ids, "cell_type": name, "row": rows, "share": share})
        amounts.append(
            {"mixture": range(count), "ingredient": assigned_ids, "fraction": fractions.values}
        )
    return Components.from_tables(_concatenate_tables(members), _concatenate_tables(amounts))


def build_pure_components(samples: pd.DataFrame) -> tuple[Design, Components]:
    """Make every purified sample a mixture of one type."""
    names = samples["sample"].astype(str)
    if names.duplicated().any():
        names = samples["profile_set"] + "/" + names
    index = pd.Index(names, name="sample")
    fractions = pd.get_dummies(samples["cell_type"], dtype=float).set_axis(index)
    ids = np.arange(len(samples))
    members = {"ingredient": ids, "cell_type": samples["cell_type"].values, "row": samples.index}
    amounts = pd.DataFrame({"mixture": ids, "ingredient": ids, "fraction": 1.0})
    design = Design(fractions, samples[["cell_type", "profile_set"]].set_axis(index))
    return design, Components.from_tables(pd.DataFrame(members).assign(share=1.0), amounts)


def get_mrna_per_cell(
    components: Components, pool: ProfilePool, content: MrnaContent
) -> np.ndarray:
    """Return each component's mRNA per cell. In a mapping, the key `other` is the default."""
    if isinstance(content, str):
        return _compute_observed_content(components.members, pool.samples)
    types = components.cell_types
    for name in sorted(set(content).difference(pool.tree, pool.samples["cell_type"])):
        raise build_unknown_name_error(
            "cell type in the mRNA contents", name, types.unique(), code="unknown_cell_type"
        )

    def look_up_content(cell_type: str) -> float:
        lineage = (cell_type, *pool.tree.get_ancestors(cell_type), "other")
        return next((content[name] for name in lineage if name in content), np.nan)

    values = types.map(look_up_content)
    if values.isna().any():
        raise InputError(
            f"No mRNA content is given for {format_examples(types[values.isna()].unique(), 10)}. "
            "Add a row for each type, for a group that contains it, or for `other`.",
            code="missing_mrna_content",
        )
    return values.to_numpy(float)


def _compute_observed_content(members: pd.DataFrame, samples: pd.DataFrame) -> np.ndarray:
    cell_counts = samples.reindex(columns=["n_cells"])["n_cells"].astype(float)
    table = pd.DataFrame({"counts": get_total_counts(samples), "cells": cell_counts})
    table = table.loc[members["row"]]
    if table.isna().any(axis=None):
        raise InputError(
            "mrna_content='observed' requires single cells, or their sums with an n_cells column. "
            "Pass `typical`, or a table of values.",
            code="mrna_content_not_observed",
        )
    sums = table.groupby(members["ingredient"].to_numpy()).sum()
    content = (sums["counts"] / sums["cells"]).to_numpy()
    if content.max() < _MIN_CONTENT_RATIO * content.min():
        raise InputError(
            "Every cell has the same total, so these cells were normalised and show no mRNA "
            "content. Add their raw counts (--layer), or pass `typical`.",
            code="normalised_cells",
        )
    return content


def _assign_cancer_lines(samples: pd.DataFrame) -> dict[str, int]:
    """Return a row for each cancer line: one whose annotations match, else the first unused."""
    text = samples.drop(columns="profile_set").map(str).agg(" ".join, axis=1)
    matches = {
        line: text.index[text.str.contains(pattern, case=False)]
        for line, pattern in _CANCER_LINE_PATTERNS.items()
    }
    line_rows = {line: rows[0] for line, rows in matches.items() if len(rows)}
    for line in _CANCER_LINE_PATTERNS:
        unused_rows = samples.index.difference(list(line_rows.values()))
        line_rows.setdefault(line, unused_rows[0] if len(unused_rows) else samples.index[0])
    return line_rows


def _concatenate_tables(tables: Sequence[Mapping[str, object]]) -> pd.DataFrame:
    return pd.concat(map(pd.DataFrame, tables), ignore_index=True)
