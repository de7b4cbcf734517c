"""The cell fractions of simulated studies: blood, tissues, and arbitrary mixtures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mixtruth.core import cell_types
from mixtruth.core.cell_types import CellTypeTree

# Approximate typical cell fractions. For platelets and red cells, they represent RNA.
PBMC = {
    "naive_b": 0.06,
    "memory_b": 0.025,
    "plasma": 0.002,
    "naive_cd4_t": 0.15,
    "memory_cd4_t": 0.16,
    "regulatory_t": 0.02,
    "naive_cd8_t": 0.07,
    "memory_cd8_t": 0.1,
    "gamma_delta_t": 0.015,
    "mait": 0.012,
    "nk": 0.1,
    "monocyte": 0.19,
    "myeloid_dendritic": 0.01,
    "plasmacytoid_dendritic": 0.004,
    "neutrophil": 0.006,
    "basophil": 0.005,
    "platelet": 0.01,
    "erythroid": 0.002,
}
WHOLE_BLOOD = {name: 0.4 * share for name, share in PBMC.items()} | {
    "neutrophil": 0.55,
    "eosinophil": 0.02,
    "platelet": 0.01,
    "erythroid": 0.05,
}
TUMOUR = {
    "naive_b": 0.015,
    "memory_b": 0.025,
    "plasma": 0.01,
    "naive_cd4_t": 0.015,
    "memory_cd4_t": 0.04,
    "regulatory_t": 0.015,
    "naive_cd8_t": 0.008,
    "memory_cd8_t": 0.05,
    "nk": 0.025,
    "monocyte": 0.02,
    "macrophage": 0.05,
    "myeloid_dendritic": 0.012,
    "plasmacytoid_dendritic": 0.002,
    "neutrophil": 0.008,
    "mast": 0.005,
    "gamma_delta_t": 0.003,
    "eosinophil": 0.001,
    "fibroblast": 0.08,
    "pericyte": 0.01,
    "endothelial": 0.05,
    "erythroid": 0.0005,
    "epithelial": 0.03,
    "cancer": 0.6,
}
LYMPH_NODE = {name: 0.2 * share for name, share in TUMOUR.items()} | {
    "naive_b": 0.2,
    "memory_b": 0.25,
    "naive_cd4_t": 0.07,
    "memory_cd4_t": 0.12,
    "regulatory_t": 0.03,
    "naive_cd8_t": 0.02,
    "memory_cd8_t": 0.05,
    "cancer": 0.02,
}
# In most real tumours, leukocytes hold under a tenth of the mRNA.
COLD_TUMOUR = {name: 0.25 * share for name, share in TUMOUR.items()} | {"cancer": 0.9}
RARE_FRACTION = 0.011
DEFAULT_FRACTION = 0.02
"""The typical fraction of a component that no scenario lists."""


@dataclass(frozen=True)
class Scenario:
    frequency: float
    typical_fractions: Mapping[str, float]
    """Empty for arbitrary mixtures."""
    log_sd: float = 0.0
    """The sd of log fractions among the samples of a study."""
    rare_sd_factor: float = 1.0
    """The multiplier of that sd for rare components."""
    tissue_probability: float = 0.0
    """The probability that cells are in their tissue states, as opposed to blood or culture."""


BLOOD_SCENARIOS = (Scenario(0.31, PBMC, 0.3, 2.0), Scenario(0.14, WHOLE_BLOOD, 0.3, 2.0))
TUMOUR_SCENARIO = Scenario(0.35, TUMOUR, 0.6, 1.2, 0.75)
LYMPH_NODE_SCENARIO = Scenario(0.05, LYMPH_NODE, 0.4, 1.2, 0.75)
SCENARIOS = (
    *BLOOD_SCENARIOS,
    TUMOUR_SCENARIO,
    LYMPH_NODE_SCENARIO,
    Scenario(0.15, {}, tissue_probability=0.3),
)
COLD_SCENARIO = Scenario(0.1, COLD_TUMOUR, 0.7, 1.1, 0.9)
"""Used only with backgrounds: a few cancer profiles cannot represent so much of a sample."""


class CompositionSampler:
    """Draws fractions from those `scenarios` of which `components` cover at least 80%."""

    def __init__(
        self,
        components: Sequence[str],
        is_output: np.ndarray,
        tree: CellTypeTree,
        scenarios: Sequence[Scenario],
    ) -> None:
        self._is_output = is_output
        self._scenarios, self._typical_fractions = [], []
        fractions = np.array(
            [
                [_sum_fractions(name, scenario, tree) for name in components]
                for scenario in scenarios
            ]
        )
        is_listed = fractions.any(axis=0) | [
            any(_sum_fractions(x, scenario, tree) for scenario in SCENARIOS) for x in components
        ]
        for scenario, typical in zip(scenarios, fractions, strict=True):
            if typical.sum() >= 0.8 * sum(scenario.typical_fractions.values()):
                self._scenarios.append(scenario)
                self._typical_fractions.append(np.where(is_listed, typical, DEFAULT_FRACTION))
        frequencies = np.array([scenario.frequency for scenario in self._scenarios])
        self._probabilities = frequencies / frequencies.sum()
        coarse_types = np.array([_get_coarse_type(name, tree) for name in components])
        is_related = coarse_types[:, None] == coarse_types
        self._lineage_loadings = is_related / np.sqrt(is_related.sum(axis=0))

    def draw_fractions(
        self, rng: np.random.Generator, sample_count: int
    ) -> tuple[np.ndarray, bool]:
        """Return samples x components for one study, and whether its cells come from tissue."""
        index = rng.choice(len(self._scenarios), p=self._probabilities)
        scenario, typical = self._scenarios[index], self._typical_fractions[index]
        shape = (sample_count, len(typical))
        if scenario.typical_fractions:
            component_noise, lineage_noise = rng.standard_normal((2, *shape))
            noise = component_noise + lineage_noise @ self._lineage_loadings
            sample_deviation = scenario.log_sd * rng.uniform(0.6, 1.4) * noise
            deviation = 0.45 * rng.standard_normal(len(typical)) + sample_deviation
            is_rare = (typical < RARE_FRACTION) | ~self._is_output
            amounts = typical * np.exp(deviation * np.where(is_rare, scenario.rare_sd_factor, 1))
        else:
            is_present = self._is_output & (rng.random(len(typical)) < rng.uniform(0.15, 1))
            is_present[rng.choice(np.flatnonzero(self._is_output))] = True
            amounts = is_present * (rng.gamma(rng.uniform(0.2, 1.5), size=shape) + 1e-6)
        is_tissue = rng.random() < scenario.tissue_probability
        return amounts / amounts.sum(axis=1, keepdims=True), is_tissue


def _sum_fractions(component: str, scenario: Scenario, tree: CellTypeTree) -> float:
    fractions = scenario.typical_fractions
    return sum(share for name, share in fractions.items() if tree.is_within(name, component))


def _get_coarse_type(component: str, tree: CellTypeTree) -> str:
    return next((name for name in cell_types.COARSE if tree.is_within(component, name)), component)
