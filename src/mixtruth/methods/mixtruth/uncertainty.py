"""The intervals of the model's estimates."""

import numpy as np
import pandas as pd

from mixtruth.core.translation import Translation
from mixtruth.methods.mixtruth.panel import Encoder

COVERAGE = 0.9
# Real errors exceed simulated ones. This factor gives 90% coverage on the public cohorts.
INTERVAL_INFLATION = 1.4
FRACTION_OFFSET = 0.01


def transform_arcsine(fractions: np.ndarray) -> np.ndarray:
    """Stabilise the variance, so that errors of rare and common types have similar sizes."""
    return np.arcsin(np.sqrt(fractions.clip(0, 1)))


def invert_arcsine(angles: np.ndarray) -> np.ndarray:
    return np.sin(angles.clip(0, np.pi / 2)) ** 2


def build_aggregation_matrix(outputs: pd.Index, translation: Translation) -> np.ndarray:
    """Return the outputs x nodes matrix that sums fractions to the nodes of `translation`."""
    rows = [[output in terms for terms in translation.values()] for output in outputs]
    return np.array(rows, np.float32)


def compute_missing_marker_shares(
    markers: pd.DataFrame, outputs: pd.Index, encoder: Encoder
) -> np.ndarray:
    """Return the unmeasured share of each output's markers, followed by that of all genes."""
    is_missing = ~encoder.is_measured[encoder.panel.genes.get_indexer(markers["gene"])]
    codes = outputs.get_indexer(markers["cell_type"])
    # An output can lack markers, as CD4 T cells do beside CD8 T cells in shallow data.
    shares = np.bincount(codes, is_missing) / np.bincount(codes).clip(min=1)
    return np.append(shares, 1 - encoder.is_measured.mean())


def build_error_features(
    fractions: np.ndarray,
    missing_shares: np.ndarray,
    features: np.ndarray,
    reconstruction: np.ndarray,
) -> np.ndarray:
    """Return the predictors of each sample's error size, with an intercept first."""
    rmse = np.sqrt(np.mean((features - reconstruction) ** 2, axis=1) / (1 - missing_shares[-1]))
    constants = np.broadcast_to([1, *missing_shares], (len(fractions), 1 + len(missing_shares)))
    return np.column_stack([constants, np.log(rmse + 0.05), np.log(fractions + FRACTION_OFFSET)])


def replace_fraction_features(error_features: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Return `error_features` as they would be for other `fractions` of the same samples."""
    return np.hstack(
        [error_features[:, : -fractions.shape[1]], np.log(fractions + FRACTION_OFFSET)]
    )


def predict_half_widths(error_features: np.ndarray, error_weights: np.ndarray) -> np.ndarray:
    """Return samples x nodes, on the arcsine scale. `error_weights` predict their logs."""
    return INTERVAL_INFLATION * np.exp(error_features @ error_weights)


def compute_intervals(totals: np.ndarray, half_widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper bounds of `totals` (samples x nodes)."""
    centre = transform_arcsine(totals)
    low, high = invert_arcsine(centre - half_widths), invert_arcsine(centre + half_widths)
    return np.minimum(low, totals), np.maximum(high, totals)
