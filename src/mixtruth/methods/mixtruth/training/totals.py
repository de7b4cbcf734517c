"""Fitting the regression for leukocytes and purity to tumours with estimates from DNA."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from mixtruth.methods.mixtruth.totals import TOTALS, TotalsModel, compute_logs
from mixtruth.methods.mixtruth.training.library import compute_length_trend
from mixtruth.methods.mixtruth.uncertainty import COVERAGE, transform_arcsine
from mixtruth.references.training.markers import TECHNICAL_GENES

MIN_GENOME_WIDE_GENE_COUNT = 10_000
MIN_UPPER_QUARTILE_TPM = 3
GENE_COUNT = 5000
COMPONENT_COUNT = 192
PENALTIES = (0.2, 1.0)
"""The ridge penalty of each total, relative to the mean squared norm of a sample's features."""
# Differences between cancer types reflect lineage more than composition, so they count less.
BETWEEN_COHORT_WEIGHT = 0.3
CELL_LINE_WEIGHT = 0.3
NUISANCE_WEIGHT = 5.0
IMPUTATION_PENALTY = 0.1
# Purity from copy numbers is noisy, and occasionally the wrong solution. Its residuals are
# clipped, and it is shrunk towards the complement of the leukocytes, which fall as it rises.
MAX_PURITY_RESIDUAL_SDS = 2.0
PURITY_SHRINKAGE = 0.3
PURITY_PER_LEUKOCYTE = -1.25


@dataclass(frozen=True, eq=False)
class TumourCohort:
    """The tumours of one cancer type."""

    tpm: pd.DataFrame
    """Samples x genes."""
    truth: pd.DataFrame
    """Samples x `TOTALS`."""

    @property
    def is_genome_wide(self) -> bool:
        return self.tpm.shape[1] >= MIN_GENOME_WIDE_GENE_COUNT


def train_totals(cohorts: Mapping[str, TumourCohort], cell_lines: pd.DataFrame) -> TotalsModel:
    """Fit the regression, and set its interval widths by leaving each cohort out in turn.

    `cell_lines` (samples x genes, TPM) are examples of pure cancer without leukocytes.
    """
    half_widths = compute_half_widths(fit_folds(cohorts, cell_lines), cohorts)
    return replace(fit_totals(cohorts, cell_lines), half_widths=half_widths)


def fit_folds(
    cohorts: Mapping[str, TumourCohort], cell_lines: pd.DataFrame
) -> dict[str, TotalsModel]:
    """Return, for each cohort, the regression fitted to all others."""
    return {
        name: fit_totals({key: x for key, x in cohorts.items() if key != name}, cell_lines)
        for name in cohorts
    }


def compute_half_widths(
    folds: Mapping[str, TotalsModel], cohorts: Mapping[str, TumourCohort]
) -> np.ndarray:
    """Return the half-widths that cover the errors of `folds`, weighting cohorts equally."""
    errors, weights = [], []
    for name, model in folds.items():
        values, is_measured = _align_genes(cohorts[name].tpm, model.genes)
        predicted = transform_arcsine(model.predict_totals(values, is_measured))
        measured = transform_arcsine(cohorts[name].truth.to_numpy())
        errors.append(np.abs(predicted - measured) / model.compute_half_widths(is_measured, False))
        weights += [1 / len(values)] * len(values)
    return np.quantile(np.vstack(errors), COVERAGE, axis=0, weights=weights, method="inverted_cdf")


def fit_totals(cohorts: Mapping[str, TumourCohort], cell_lines: pd.DataFrame) -> TotalsModel:
    """Fit a ridge regression whose `half_widths` are 1. Genome-wide cohorts select its genes."""
    complete = [cohort for cohort in cohorts.values() if cohort.is_genome_wide]
    partial = [cohort for cohort in cohorts.values() if not cohort.is_genome_wide]
    genes, gain = _select_genes(complete)
    mean_sqrt, scale_weights = _fit_scale(np.vstack([x.tpm[genes] for x in complete]))

    def encode_samples(tpm: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        values, is_measured = _align_genes(tpm, genes)
        return compute_logs(values, mean_sqrt, scale_weights * is_measured) * gain, is_measured

    features = [encode_samples(cohort.tpm)[0] for cohort in complete]
    donors = np.vstack(features)
    features += [_impute_features(*encode_samples(cohort.tpm), donors) for cohort in partial]
    targets = [transform_arcsine(cohort.truth.to_numpy()) for cohort in (*complete, *partial)]
    mean, intercepts = np.vstack(features).mean(axis=0), np.vstack(targets).mean(axis=0)

    line_features, is_measured = encode_samples(cell_lines)
    line_targets = np.tile([0, np.pi / 2] - intercepts, (len(cell_lines), 1))
    design = np.vstack(
        [_centre_cohorts(features), CELL_LINE_WEIGHT * (line_features - mean) * is_measured]
    )
    response = np.vstack([_centre_cohorts(targets), CELL_LINE_WEIGHT * line_targets])
    norm = np.sqrt((design**2).sum() / len(design))
    design, mean, gain = design / norm, mean / gain, gain / norm
    response[:, 1] = _denoise_purity(design, response)

    # Rows with a response of 0 make the fit insensitive to gene length, scale and contrast.
    nuisances = np.array(
        [compute_length_trend(genes, "human"), np.ones(len(genes)), (mean - mean.mean()) / 4]
    )
    design = np.vstack([design, NUISANCE_WEIGHT * nuisances * gain])
    response = np.vstack([response, np.zeros((len(nuisances), len(TOTALS)))])
    eigenvalues, eigenvectors = np.linalg.eigh(design @ design.T)
    dual = eigenvectors @ (eigenvectors.T @ response / (eigenvalues[:, None] + PENALTIES))
    return TotalsModel(
        genes=genes,
        mean_sqrt=mean_sqrt,
        scale_weights=scale_weights,
        mean=mean,
        gain=gain,
        coefficients=design.T @ dual,
        loadings=design.T @ eigenvectors[:, -COMPONENT_COUNT:],
        intercepts=intercepts,
        half_widths=np.ones(len(TOTALS)),
    )


def _align_genes(tpm: pd.DataFrame, genes: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    return tpm.reindex(columns=genes, fill_value=0).to_numpy(float), tpm.columns.get_indexer(
        genes
    ) >= 0


def _select_genes(cohorts: list[TumourCohort]) -> tuple[pd.Index, np.ndarray]:
    """Return the genes that correlate most with either total, and their gain as features."""
    genes = reduce(pd.Index.intersection, (cohort.tpm.columns for cohort in cohorts))
    genes = genes[~genes.str.fullmatch(TECHNICAL_GENES)].sort_values()
    values = np.vstack([cohort.tpm[genes] for cohort in cohorts])
    is_expressed = np.quantile(values, 0.75, axis=0) > MIN_UPPER_QUARTILE_TPM
    genes, values = genes[is_expressed], values[:, is_expressed]
    boundaries = np.cumsum([len(cohort.tpm) for cohort in cohorts])[:-1]
    logs = _centre_cohorts(np.split(compute_logs(values, *_fit_scale(values)), boundaries))
    targets = _centre_cohorts([transform_arcsine(cohort.truth.to_numpy()) for cohort in cohorts])
    sd = logs.std(axis=0)
    sd += 0.2 * np.median(sd)
    correlation = np.abs(logs.T @ (targets / targets.std(axis=0))).max(axis=1) / (len(logs) * sd)
    indices = np.sort(np.argsort(-correlation, kind="stable")[:GENE_COUNT])
    return genes[indices], (correlation**0.25 / sd)[indices]


def _fit_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each gene's mean square root, and a weight that favours stably expressed genes."""
    sqrt_values = np.sqrt(values)
    mean_sqrt = sqrt_values.mean(axis=0)
    return mean_sqrt, mean_sqrt / (sqrt_values.var(axis=0) + 0.1)


def _centre_cohorts(cohort_values: list[np.ndarray]) -> np.ndarray:
    """Stack the cohorts, centred, with their means shrunk by `BETWEEN_COHORT_WEIGHT`."""
    mean = np.vstack(cohort_values).mean(axis=0)
    return np.vstack(
        [x - mean - (1 - BETWEEN_COHORT_WEIGHT) * (x.mean(axis=0) - mean) for x in cohort_values]
    )


def _impute_features(
    features: np.ndarray, is_measured: np.ndarray, donors: np.ndarray
) -> np.ndarray:
    """Fill unmeasured genes by ridge regression on the measured ones, fitted to `donors`."""
    mean = donors.mean(axis=0)
    predictors = (donors - mean)[:, is_measured]
    kernel = predictors @ predictors.T
    kernel += IMPUTATION_PENALTY * kernel.diagonal().mean() * np.eye(len(kernel))
    dual = np.linalg.solve(kernel, predictors @ (features - mean)[:, is_measured].T)
    return np.where(is_measured, features, mean + dual.T @ (donors - mean))


def _denoise_purity(design: np.ndarray, response: np.ndarray) -> np.ndarray:
    leukocytes, purity = response.T
    inverse = np.linalg.inv(design @ design.T + PENALTIES[1] * np.eye(len(design)))
    residuals = inverse @ purity / inverse.diagonal()  # leave-one-out
    limit = MAX_PURITY_RESIDUAL_SDS * 1.48 * np.median(np.abs(residuals))
    clipped = purity + residuals.clip(-limit, limit) - residuals
    return (1 - PURITY_SHRINKAGE) * clipped + PURITY_SHRINKAGE * PURITY_PER_LEUKOCYTE * leukocytes
