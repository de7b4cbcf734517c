"""The purified samples of one study, in the form that all training steps use."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.conversion import convert_expression
from mixtruth.core.expression import Platform
from mixtruth.core.purified import Profiles

Assay = Literal["rnaseq", "single_cell", "array"]


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    assay: Assay
    genes: pd.Index
    values: np.ndarray
    """Genes x samples, linear; NaN where a gene was not measured."""
    labels: np.ndarray
    """The cell type of each sample."""
    tree: CellTypeTree = DEFAULT_TREE

    @property
    def types(self) -> list[str]:
        return sorted(set(self.labels))

    @property
    def platform(self) -> Platform:
        return "array" if self.assay == "array" else "rnaseq"

    def has_any(self, types: Iterable[str]) -> bool:
        """Return whether any of `types` has member samples."""
        return any(self.members(name).any() for name in types)

    def subset(self, samples: np.ndarray) -> Source:
        """Select samples by mask or by indices."""
        return replace(self, values=self.values[:, samples], labels=self.labels[samples])

    def samples_of(self, cell_type: str) -> np.ndarray:
        """Return genes x samples for the samples labelled exactly `cell_type`."""
        return self.values[:, self.labels == cell_type]

    def members(self, cell_type: str) -> np.ndarray:
        """Return a mask of the samples labelled `cell_type`.

        If there are none, use those of its major children, provided that each has samples.
        """
        has_label = self.labels == cell_type
        if has_label.any():
            return has_label
        masks = [self.members(child) for child in get_major_children(cell_type, self.tree)]
        return np.any(masks, axis=0) if masks and all(mask.any() for mask in masks) else has_label

    def profile(self, cell_type: str) -> np.ndarray | None:
        """Return the mean of `cell_type`, or else the mean of all its major children, or None."""
        if cell_type in self.labels:
            return self.samples_of(cell_type).mean(axis=1, dtype=float)
        children = get_major_children(cell_type, self.tree)
        profiles = [profile for x in children if (profile := self.profile(x)) is not None]
        return np.mean(profiles, axis=0) if profiles and len(profiles) == len(children) else None

    def on_genes(self, genes: pd.Index) -> Source:
        """Reindex the rows to `genes`, with NaN for absent ones."""
        rows = self.genes.get_indexer(genes)
        values = self.values[rows]
        values[rows < 0] = np.nan
        return replace(self, genes=genes, values=values)


def get_major_children(cell_type: str, tree: CellTypeTree = DEFAULT_TREE) -> list[str]:
    return [child for child in tree.get_children(cell_type) if tree[child].major]


def to_source(profiles: Profiles, tree: CellTypeTree | None = None) -> Source:
    """Convert to linear values, sorted by gene and sample so that input order has no effect.

    Labels are resolved on `tree`, by default that of `profiles`.
    """
    tree = profiles.tree if tree is None else tree
    linear = convert_expression(profiles.expression, "linear")
    rows, columns = linear.genes.argsort(), linear.samples.argsort()
    values = np.hstack([block[rows].astype(np.float32) for block in linear.iterate_blocks()])[
        :, columns
    ]
    names = profiles.samples["cell_type"].reindex(linear.samples[columns]).fillna("")
    labels = np.array([tree.resolve_label(str(name)) for name in names], object)
    return Source(profiles.name, get_assay(profiles), linear.genes[rows], values, labels, tree)


def get_assay(profiles: Profiles) -> Assay:
    samples = profiles.samples
    is_pooled = "total_umis" in samples or "single_cell" in set(samples.get("assay", ()))
    return "single_cell" if is_pooled else profiles.expression.platform
