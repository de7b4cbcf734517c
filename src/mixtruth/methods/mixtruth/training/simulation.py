"""Simulated studies: samples that share a source of cells, a laboratory and a platform."""

import copy
import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from mixtruth.core.expression import Platform
from mixtruth.methods.mixtruth.training.compositions import (
    COLD_SCENARIO,
    SCENARIOS,
    CompositionSampler,
    Scenario,
)
from mixtruth.methods.mixtruth.training.library import (
    PRIOR_DONOR_SD,
    Library,
    compute_effect_directions,
    compute_length_trend,
)
from mixtruth.numerics.rows import normalise_rows

PROFILES_PER_COMPONENT = 5
DONOR_DIRECTION_COUNT = 40
ARRAY_SHARE = 0.35
MAX_FAILED_GENE_SHARE = 0.02
NOVEL_CANCER_PROBABILITY = 0.6
BACKGROUND_PROBABILITY = 0.55
NORMAL_BUFFER_SIZE = 4_000_000
# Standard deviations of natural logs.
PROFILE_SD = 0.2
GENE_GAIN = 0.45
STUDY_EFFECT = 1.0
SAMPLE_SD = 0.2
DONOR_STATE = 0.5
HANDLING_SD = 0.1
CONTENT_SD = 0.1
CANCER_CONTENT_SD = 0.4
NOVEL_CANCER_SD = 0.7
BACKGROUND_SD = 0.4


class StudySimulator:
    """Simulates studies from `library`. See `Signature` for `output_map` and `mrna_content`."""

    def __init__(
        self,
        library: Library,
        output_map: pd.DataFrame,
        mrna_content: np.ndarray,
        rng: np.random.Generator,
        scenarios: Sequence[Scenario] = (),
    ) -> None:
        self.library, self.rng = library, rng
        self._output_shares = library.component_shares @ output_map.to_numpy()
        self._mrna_content = mrna_content
        self._is_cancer = output_map.index == "cancer"
        self._content_sd = np.where(self._is_cancer, CANCER_CONTENT_SD, CONTENT_SD)
        self._is_output = is_output = output_map.index.isin(output_map.columns)
        if not scenarios:
            scenarios = (*SCENARIOS, COLD_SCENARIO) if len(library.backgrounds) else SCENARIOS
        self._compositions = CompositionSampler(
            library.components, is_output, library.tree, scenarios
        )
        self._array_share = ARRAY_SHARE
        self._is_present = np.ones(len(output_map), dtype=bool)
        # Drawing new normal variates for every gene would cost more than the training itself.
        self._normal_buffer = rng.standard_normal(NORMAL_BUFFER_SIZE, dtype=np.float32)
        self._profile_cdfs = {
            False: self._compute_profile_cdf(tissue_weight=0.03),
            True: self._compute_profile_cdf(tissue_weight=3),
        }
        self._study_directions = compute_effect_directions(
            library.study_effects, len(library.study_effects)
        )
        self._donor_directions = compute_effect_directions(
            library.donor_effects, DONOR_DIRECTION_COUNT
        )
        self._sample_sd = SAMPLE_SD * (library.donor_sd / PRIOR_DONOR_SD) ** 1.5
        self._length_trend = compute_length_trend(library.genes, library.species)
        log_means = library.average_by_component(np.log(library.profiles + 3))
        self.specificity = log_means[is_output].std(axis=0)

    def restrict_studies(
        self,
        scenarios: Sequence[Scenario],
        absent_type: str | None = None,
        platform: Platform | None = None,
    ) -> Self:
        """Return a copy for `scenarios` on `platform` without `absent_type`; `rng` is shared."""
        components, tree = self.library.components, self.library.tree
        restricted = copy.copy(self)
        restricted._compositions = CompositionSampler(components, self._is_output, tree, scenarios)
        if absent_type:
            restricted._is_present = ~np.array([tree.is_within(x, absent_type) for x in components])
        if platform:
            restricted._array_share = float(platform == "array")
        return restricted

    def simulate_study(self, sample_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return expression (samples x genes) and true cell fractions (samples x outputs)."""
        is_array = self.rng.random() < self._array_share
        values, truth = self._mix_profiles(sample_count)
        values *= np.exp(
            self._draw_study_effect(is_array) + self._draw_sample_effects(sample_count)
        )
        simulate_platform = self._simulate_array if is_array else self._simulate_sequencing
        return simulate_platform(values), truth

    def draw_gene_mask(self) -> np.ndarray:
        """Return which genes are measured, in one of the patterns that real inputs have."""
        rng, gene_count = self.rng, len(self.library.genes)
        patterns = ["complete", "platform", "expressed", "random", "marker_panel"]
        match rng.choice(patterns, p=[0.35, 0.25, 0.15, 0.15, 0.1]):
            case "complete":
                scores, measured_share = rng.random(gene_count), rng.uniform(0.98, 1)
            case "platform":
                is_on_platform = rng.choice(self.library.is_measured)
                scores = is_on_platform + rng.random(gene_count)
                measured_share = is_on_platform.mean() * rng.uniform(0.9, 1)
            case "expressed":
                log_means = np.log(self._mix_profiles(4)[0].mean(axis=0) + 0.1)
                scores = log_means + 0.7 * self._draw_normal(gene_count)
                measured_share = rng.uniform(0.55, 0.9)
            case "random":
                scores, measured_share = rng.random(gene_count), rng.uniform(0.3, 0.95)
            case _:
                scores = self.specificity + 0.5 * self._draw_normal(gene_count)
                measured_share = rng.uniform(0.1, 0.45)
        return scores >= np.quantile(scores, 1 - measured_share)

    def _mix_profiles(self, sample_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Mix a few profiles per component, with weights that differ among the samples."""
        rng = self.rng
        fractions, is_tissue = self._compositions.draw_fractions(rng, sample_count)
        components = np.flatnonzero(fractions[0] * self._is_present)
        shape = (sample_count, len(components), PROFILES_PER_COMPONENT)
        quantiles = rng.random((*shape[1:], 1))
        cdf = self._profile_cdfs[is_tissue][components, None]
        profile_indices = (cdf < quantiles).sum(axis=2).ravel()
        concentration = rng.choice([0.3, 1, 3] if is_tissue else [1, 3, 8])
        weights = rng.gamma(concentration, size=shape) + 1e-6
        cell_fractions = weights * (fractions[:, components] / weights.sum(axis=2))[:, :, None]
        content_noise = self._content_sd[components] * self._draw_normal(len(components))
        content_noise = content_noise + 0.08 * self._draw_normal(*shape[:2])
        mrna = cell_fractions * (self._mrna_content[components] * np.exp(content_noise))[:, :, None]

        profiles = self.library.profiles[profile_indices]
        is_cancer = np.repeat(self._is_cancer[components], PROFILES_PER_COMPONENT)
        if is_cancer.any() and rng.random() < NOVEL_CANCER_PROBABILITY:
            profiles[is_cancer] = self._simulate_novel_cancers(profiles[is_cancer])
        if (
            len(self.library.backgrounds)
            and is_cancer.any()
            and rng.random() < BACKGROUND_PROBABILITY
        ):
            profiles[is_cancer] = self._blend_backgrounds(profiles[is_cancer])
        profiles *= np.exp(PROFILE_SD * self._draw_normal(*profiles.shape))
        mrna_fractions = normalise_rows(mrna.reshape(sample_count, -1)).astype(np.float32)
        truth = cell_fractions.reshape(sample_count, -1) @ self._output_shares[profile_indices]
        return mrna_fractions @ profiles, normalise_rows(truth).astype(np.float32)

    def _simulate_novel_cancers(self, cancer_profiles: np.ndarray) -> np.ndarray:
        """Remove lineage markers, by keeping only expression shared with a random other profile.

        Otherwise the model identifies cancer by keratins, and a tumour without them as stroma.
        """
        profiles = self.library.profiles
        other_profiles = profiles[self.rng.integers(len(profiles), size=len(cancer_profiles))]
        shared = np.minimum(cancer_profiles, 2 * other_profiles) + 0.5
        return shared * np.exp(NOVEL_CANCER_SD * self._draw_normal(*cancer_profiles.shape))

    def _blend_backgrounds(self, cancer_profiles: np.ndarray) -> np.ndarray:
        """Blend in a main and a minor background: the cancer's lineage, or the tissue around it."""
        rng, library, count = self.rng, self.library, len(cancer_profiles)
        pair = rng.choice(len(library.backgrounds), 2, p=library.background_weights)
        backgrounds = library.backgrounds[np.where(rng.random(count) < 0.75, *pair)]
        backgrounds *= np.exp(BACKGROUND_SD * self._draw_normal(*backgrounds.shape))
        return cancer_profiles + rng.uniform(0.3, 1, (count, 1)) * (backgrounds - cancer_profiles)

    def _draw_study_effect(self, is_array: bool) -> np.ndarray:
        """Return the log factors that all samples of a study share."""
        rng, gene_count, directions = self.rng, len(self._length_trend), self._study_directions
        gene_sd = GENE_GAIN * rng.uniform(0.3, 1.3) * (1.5 if is_array else 1)
        direction_sd = STUDY_EFFECT * rng.uniform(0.5, 2)
        # Counts read as TPM, or 3' tags divided by length, have a trend with gene length.
        length_bias = float(rng.choice([0, 0, 0.5, 1, -1])) * rng.uniform(0.5, 1)
        # A failed gene has a defective probe, or reads that cannot be mapped.
        quantiles = rng.random(gene_count)
        is_failed = quantiles < MAX_FAILED_GENE_SHARE * rng.random() * (3 if is_array else 1)
        return (
            gene_sd * self._draw_normal(gene_count)
            + direction_sd * self._draw_normal(len(directions)) @ directions
            + length_bias * self._length_trend
            - 3 * np.abs(self._draw_normal(gene_count)) * is_failed
        )

    def _draw_sample_effects(self, sample_count: int) -> np.ndarray:
        """Return each sample's log factors: noise, donor state and sample handling."""
        rng, donors, studies = self.rng, self._donor_directions, self._study_directions
        noise_sd = self._sample_sd * rng.uniform(0.4, 1.6)
        noise = noise_sd * self._draw_normal(sample_count, len(self._length_trend))
        donor_sd = DONOR_STATE * rng.uniform(0.3, 1.3)
        return (
            noise
            + donor_sd * self._draw_normal(sample_count, len(donors)) @ donors
            + HANDLING_SD * self._draw_normal(sample_count, len(studies)) @ studies
            + HANDLING_SD * self._draw_normal(sample_count, 1) * self._length_trend
        )

    def _simulate_array(self, values: np.ndarray) -> np.ndarray:
        """Apply probe saturation, background and compression of fold changes."""
        rng = self.rng
        background = np.exp(
            rng.uniform(0, 3.4) + rng.uniform(0.2, 0.8) * self._draw_normal(values.shape[1])
        )
        noise = np.exp(rng.uniform(0.05, 0.2) * self._draw_normal(*values.shape))
        saturation = float(np.exp(rng.uniform(7.5, 10)))
        return (values / (1 + values / saturation) + background * noise) ** rng.uniform(0.7, 1.05)

    def _simulate_sequencing(self, values: np.ndarray) -> np.ndarray:
        """Add counting noise, whose variance is constant on the square-root scale."""
        noise = float(np.exp(self.rng.uniform(-2.5, -0.7))) * self._draw_normal(*values.shape)
        return np.maximum(np.sqrt(values) + noise, 0) ** 2

    def _draw_normal(self, *shape: int) -> np.ndarray:
        size = math.prod(shape)
        start = self.rng.integers(NORMAL_BUFFER_SIZE - size)
        return self._normal_buffer[start : start + size].reshape(shape)

    def _compute_profile_cdf(self, tissue_weight: float) -> np.ndarray:
        """Return components x profiles: the cumulative probability of drawing each profile."""
        weights = self.library.compute_sampling_weights(tissue_weight)
        cumulative = np.cumsum(self.library.component_shares.T * weights, axis=1)
        return cumulative / cumulative[:, -1:]
