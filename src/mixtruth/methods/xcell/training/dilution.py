"""One platform's average profiles, and the raw scores of mixtures of them."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from mixtruth.core.expression import Expression, Platform
from mixtruth.methods.xcell.estimation import compute_raw_scores
from mixtruth.methods.xcell.training.rules import TrainingRules, are_contrast_types
from mixtruth.references.training.sources import Source

PREFERRED_CONTROLS = {
    "rnaseq": ("multipotent_progenitor", "endothelial"),
    "array": ("erythroid", "monocyte"),
}
PROGENITOR_LINEAGES = ("hematopoietic_progenitor", "erythroid", "megakaryocyte", "platelet")


class DilutionSimulator:
    """Dilutes the types of one platform's sources in control cells, and scores the mixtures."""

    def __init__(
        self,
        platform: Platform,
        sources: Sequence[Source],
        types: Collection[str],
        signatures: pd.DataFrame,
        rules: TrainingRules,
    ) -> None:
        self.platform, self.genes, self.signatures = platform, sources[0].genes, signatures
        self.cell_types, self.tree = list(types), rules.tree
        self.source_profiles = [
            {
                name: rules.average_samples(source.values[:, is_member])
                for name in sorted({*types, *source.types})
                if (is_member := source.members(name)).any()
            }
            for source in sources
        ]
        """For each source, the profile of each type that it has."""
        names = sorted({name for profiles in self.source_profiles for name in profiles})
        self._mean_profiles = {
            name: np.mean([x[name] for x in self.source_profiles if name in x], axis=0)
            for name in names
        }
        self.controls = rules.controls or self._select_controls()

    def get_control_profile(self, control: str, profiles: dict[str, np.ndarray]) -> np.ndarray:
        """Return `control` from one source's `profiles` or, if absent, the platform's mean."""
        return profiles.get(control, self._mean_profiles[control])

    def list_controls(self, cell_type: str) -> list[str]:
        """Return the controls that are unrelated to `cell_type`, in order of preference."""
        return [control for control in self.controls if not self._are_related(control, cell_type)]

    def score_mixtures(
        self, mixtures: np.ndarray, types: Collection[str] | None = None
    ) -> pd.DataFrame:
        """Return the raw scores (mixtures x types) of `mixtures` (genes x mixtures)."""
        signatures = self.signatures
        if types is not None:
            signatures = signatures[signatures["cell_type"].isin(types)]
        samples = pd.RangeIndex(mixtures.shape[1])
        expression = Expression(mixtures, self.genes, samples, self.platform, "tpm")
        return compute_raw_scores(expression, signatures, self.genes)

    def _select_controls(self) -> tuple[str, ...]:
        """Return the authors' two controls or, where absent, the least correlated types."""
        names = list(self._mean_profiles)
        logs = np.log2(np.array(list(self._mean_profiles.values())) + 1)
        correlations = pd.DataFrame(np.corrcoef(logs), names, names)
        controls: list[str] = []
        for preferred in PREFERRED_CONTROLS[self.platform]:
            mean_correlations = correlations[controls or names].mean(axis=1).sort_values()
            for name in (preferred, *mean_correlations.index):
                if name in names and not any(self._are_related(name, x) for x in controls):
                    controls.append(name)
                    break
        return tuple(controls)

    def _are_related(self, first: str, second: str) -> bool:
        return not are_contrast_types(first, second, self.tree) or all(
            any(self.tree.is_within(name, lineage) for lineage in PROGENITOR_LINEAGES)
            for name in (first, second)
        )
