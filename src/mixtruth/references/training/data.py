"""The validated input from which every algorithm trains its reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import CellTypeTree
from mixtruth.core.conversion import MILLION
from mixtruth.core.purified import Profiles
from mixtruth.core.species import Species
from mixtruth.core.translation import Translation
from mixtruth.profiles.labels import NORMAL_TISSUE
from mixtruth.references.training import outputs
from mixtruth.references.training.atlas import build_atlas
from mixtruth.references.training.donor_counts import (
    DonorCounts,
    collect_replicates,
    collect_single_cells,
    has_cell_counts,
)
from mixtruth.references.training.markers import Markers
from mixtruth.references.training.sources import Source

# A marker must be low in most cancers. Tissues contain immune and stromal cells, so it only has to
# be low in those that contain the fewest.
CANCER_QUANTILE, TISSUE_QUANTILE = 0.8, 0.25


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingData:
    sources: Sequence[Source]
    """One per study, sorted by name."""
    profile_sets: Sequence[Profiles] = ()
    """The same studies before shallow donors were pooled."""
    background: Sequence[Source]
    """Studies with `cancer` or `normal_tissue` samples, whose genes markers must avoid."""
    requested_types: Sequence[str] | None
    """The ids from `--types`; None selects all labels."""
    tree: CellTypeTree
    species: Species | None
    seed: int
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Training options that only one algorithm reads, such as `xcell_variant`."""

    @cached_property
    def signature_types(self) -> list[str]:
        """The types to estimate, without those that are sums of others."""
        types = self.requested_types or outputs.list_labels(self.sources, self.tree)
        return outputs.select_signature_types(types, self.tree)

    @cached_property
    def markers(self) -> Markers:
        """The atlas and marker statistics of `signature_types`, computed once for all methods."""
        atlas = build_atlas(self.sources, self.signature_types)
        return Markers(atlas, self._compute_background_levels(atlas.expression.index))

    @cached_property
    def donor_counts(self) -> DonorCounts:
        """Counts by donor and state if every study is of single cells, else replicate profiles."""
        types = self.signature_types
        if self.profile_sets and all(map(has_cell_counts, self.profile_sets)):
            return collect_single_cells(self.profile_sets, types, self.tree)
        if len(self.sources) == 1:
            [source] = self.sources
            values, labels = pd.DataFrame(source.values, source.genes), source.labels
        else:
            # Raw profiles of several studies would differ mostly by their study effects.
            atlas = self.markers.atlas
            labels = atlas.corrected.columns.get_level_values("cell_type").to_numpy()
            consensus = atlas.expression.reindex(columns=labels).to_numpy()
            values = atlas.corrected.where(atlas.corrected.notna(), consensus)
        return collect_replicates(values, labels, types, self.tree)

    def build_fraction_translation(self, *additional_outputs: str) -> Translation:
        """Translate a fraction for each of `signature_types` and `additional_outputs`."""
        names = [*self.signature_types, *additional_outputs]
        return outputs.build_fraction_translation(names, self.tree)

    def _compute_background_levels(self, genes: pd.Index) -> pd.Series:
        """Return the level of each gene in all cancer samples and the background's tissues."""
        cancers = [x.subset(x.labels == "cancer") for x in (*self.sources, *self.background)]
        tissues = [x.subset(x.labels == NORMAL_TISSUE) for x in self.background]
        levels = pd.DataFrame(0.0, genes, ["none"])
        for groups, quantile in ((cancers, CANCER_QUANTILE), (tissues, TISSUE_QUANTILE)):
            groups = [group for group in groups if len(group.labels)]
            # Array intensities are not on the TPM scale, so they are only a fallback.
            if groups := [group for group in groups if group.assay != "array"] or groups:
                values = pd.DataFrame(np.hstack([x.on_genes(genes).values for x in groups]), genes)
                sorted_values = np.sort(values * (MILLION / values.sum().clip(lower=1)), axis=1)
                indices = (quantile * (values.count(axis=1).to_numpy() - 1)).round().astype(int)
                levels[quantile] = sorted_values[np.arange(len(genes)), indices]
        return levels.max(axis=1)
