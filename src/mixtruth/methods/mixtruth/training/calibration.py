"""Fitting the model's interval widths and detection limits to new simulations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import get_args

import numpy as np
import pandas as pd

from mixtruth.core.expression import Platform
from mixtruth.methods.mixtruth import uncertainty
from mixtruth.methods.mixtruth.networks import Network, average_predictions
from mixtruth.methods.mixtruth.panel import Encoder
from mixtruth.methods.mixtruth.refinement import Signature
from mixtruth.methods.mixtruth.solid_tissue import STROMAL_CONTENT, Compartments
from mixtruth.methods.mixtruth.training.compositions import (
    BLOOD_SCENARIOS,
    COLD_SCENARIO,
    TUMOUR_SCENARIO,
)
from mixtruth.methods.mixtruth.training.network import TrainingSampler
from mixtruth.methods.mixtruth.training.simulation import StudySimulator
from mixtruth.numerics.rows import normalise_rows

# The mRNA content of cancer and stromal cells is unknown. This is the sd of its log.
TISSUE_CONTENT_SD = 0.6
# Uncalibrated leukocyte fractions of real tumours are about a third of those from DNA.
TUMOUR_CONTENT_FACTOR = 3.0
SOLID_SCENARIOS = (TUMOUR_SCENARIO, COLD_SCENARIO)
SAMPLES_PER_STUDY = 4
# The upper bound of a 90% interval, in sds of a normal distribution.
HALF_WIDTH_SDS = 1.645
BLANK_QUANTILE = 0.95
MIN_DETECTION_LIMIT = 0.001

type Study = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Estimated fractions, true fractions and error features, each with one row per sample."""


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Runs a trained model on new simulations."""

    sampler: TrainingSampler
    networks: Sequence[Network]
    signature: Signature
    aggregation: pd.DataFrame
    """Outputs x nodes."""
    markers: pd.DataFrame

    def fit_errors(self, study_count: int, interval_scale: float) -> pd.DataFrame:
        """Regress each node's log error on the error features, in all scenarios."""
        simulator, tree = self.sampler.simulator, self.sampler.simulator.library.tree
        outputs = self.aggregation.index
        is_tissue = np.array([x == "cancer" or tree.is_within(x, "stromal") for x in outputs])

        def simulate_study() -> Study:
            fractions, truth, features = self._estimate_study(simulator)
            return fractions, self._perturb_content(truth, is_tissue), features

        return self._regress_errors(simulate_study, study_count, interval_scale)

    def fit_solid_errors(self, study_count: int, leukocyte_half_width: float) -> pd.DataFrame:
        """Do the same for solid samples, calibrated to totals with `leukocyte_half_width`."""
        simulator = self.sampler.simulator.restrict_studies(SOLID_SCENARIOS)

        def simulate_study() -> Study:
            study = self._estimate_study(simulator)
            return self._calibrate_study(study, leukocyte_half_width)

        return self._regress_errors(simulate_study, study_count, 1)

    def fit_detection_limits(self, study_count: int, leukocyte_half_width: float) -> pd.DataFrame:
        """Return what 95% of a node's estimates stay under if it is absent.

        The rows are `blood_PLATFORM` and `solid_PLATFORM`, and the columns are nodes.
        """
        panel, nodes = self.sampler.panel, self.aggregation.columns
        encoder = Encoder(panel, np.ones(len(panel.genes), dtype=bool))
        scenarios = {"blood": BLOOD_SCENARIOS, "solid": SOLID_SCENARIOS}
        limits: dict[str, dict[str, float]] = {}
        bounded_nodes = nodes.difference(["leukocyte", "cancer"], sort=False)
        for node, tissue, platform in product(bounded_nodes, scenarios, get_args(Platform)):
            simulator = self.sampler.simulator.restrict_studies(scenarios[tissue], node, platform)
            studies = [simulator.simulate_study(1) for _ in range(study_count)]
            values, truth = map(np.vstack, zip(*studies, strict=True))
            study = self._estimate_samples(values, truth, encoder)
            if tissue == "solid":
                study = self._calibrate_study(study, leukocyte_half_width)
            # Profiles of a parent type leave some cells of an absent subset in the truth.
            blanks = (study[0] - study[1]) @ self.aggregation[node].to_numpy()
            limit = max(float(np.quantile(blanks, BLANK_QUANTILE)), MIN_DETECTION_LIMIT)
            limits.setdefault(node, {})[f"{tissue}_{platform}"] = limit
        return pd.DataFrame(limits).reindex(columns=nodes)

    def _estimate_study(self, simulator: StudySimulator) -> Study:
        encoder = self.sampler.draw_encoder()
        return self._estimate_samples(*simulator.simulate_study(SAMPLES_PER_STUDY), encoder)

    def _estimate_samples(self, values: np.ndarray, truth: np.ndarray, encoder: Encoder) -> Study:
        features, reconstruction = encoder.encode_samples(values)
        fractions = self.signature.refine_fractions(
            average_predictions(self.networks, features), values, encoder.is_measured
        )
        missing_shares = uncertainty.compute_missing_marker_shares(
            self.markers, self.aggregation.index, encoder
        )
        error_features = uncertainty.build_error_features(
            fractions, missing_shares, features, reconstruction
        )
        return fractions, truth, error_features

    def _calibrate_study(self, study: Study, leukocyte_half_width: float) -> Study:
        """Give the truth a real tumour's mRNA contents, and calibrate to its total with noise."""
        fractions, truth, error_features = study
        tree = self.sampler.simulator.library.tree
        compartments = Compartments.from_outputs(self.aggregation.index, tree)
        weights = compartments.compute_solid_weights(fractions)
        contents = np.where(compartments.is_leukocyte, 1, TUMOUR_CONTENT_FACTOR)
        contents[compartments.is_stromal] *= STROMAL_CONTENT
        truth = self._perturb_content(truth / contents ** weights[:, None], compartments.is_stromal)
        noise = self.sampler.rng.normal(0, leukocyte_half_width / HALF_WIDTH_SDS, len(truth))
        angles = uncertainty.transform_arcsine(truth @ compartments.is_leukocyte) + noise
        totals = uncertainty.invert_arcsine(angles)
        fractions = compartments.calibrate_fractions(fractions, totals, weights)
        return fractions, truth, uncertainty.replace_fraction_features(error_features, fractions)

    def _perturb_content(self, truth: np.ndarray, is_perturbed: np.ndarray) -> np.ndarray:
        noise = self.sampler.rng.normal(0, TISSUE_CONTENT_SD, (len(truth), 1))
        return normalise_rows(truth * np.exp(noise * is_perturbed))

    def _regress_errors(
        self, simulate_study: Callable[[], Study], study_count: int, interval_scale: float
    ) -> pd.DataFrame:
        studies = [simulate_study() for _ in range(study_count)]
        fractions, truth, design = map(np.concatenate, zip(*studies, strict=True))
        estimated, expected = (
            uncertainty.transform_arcsine(x @ self.aggregation.to_numpy())
            for x in (fractions, truth)
        )
        log_errors = np.log(np.abs(estimated - expected) + 0.01)
        # The ridge penalty is needed because the shares of missing markers are collinear.
        gram = design.T @ design + 1e-3 * len(design) * np.diag(np.arange(design.shape[1]) > 0)
        weights = np.linalg.solve(gram, design.T @ log_errors)
        residuals = log_errors - design @ weights
        weights[0] += np.quantile(residuals, uncertainty.COVERAGE, axis=0) + np.log(interval_scale)
        return pd.DataFrame(weights, columns=self.aggregation.columns)
