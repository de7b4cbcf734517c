"""A regression for the leukocyte fraction and the purity of a solid sample.

Cancer cells hold several times a lymphocyte's mRNA, by a factor that differs among tumours, so no
mixture model yields shares of cells. This regression is fitted to estimates from DNA instead.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from mixtruth.methods.mixtruth.quantisation import quantise_matrix
from mixtruth.methods.mixtruth.uncertainty import invert_arcsine

TOTALS = ("leukocyte", "cancer")
PSEUDOCOUNT = 0.25
IMPUTATION_PENALTY = 0.3
# The error of each total grows as the measured share of the genes to the power of minus this.
MISSING_GENE_EXPONENTS = np.array([0.08, 0.03])
# The regression was fitted to RNA-seq. Arrays compress it towards the mean.
ARRAY_INFLATION = 1.3
LOADING_LEVEL_COUNT = 64
_GENE_COLUMNS = ("mean_sqrt", "scale_weights", "mean", "gain")


@dataclass(frozen=True, eq=False)
class TotalsModel:
    """A linear model from log expression to the arcsine of each of `TOTALS`."""

    genes: pd.Index
    mean_sqrt: np.ndarray
    """The mean square root of expression, against which a sample's scale is estimated."""
    scale_weights: np.ndarray
    mean: np.ndarray
    gain: np.ndarray
    """A feature is a gene's log expression minus `mean`, multiplied by `gain`."""
    coefficients: np.ndarray
    """Genes x totals."""
    loadings: np.ndarray
    """Genes x principal components of the features, which impute unmeasured genes."""
    intercepts: np.ndarray
    half_widths: np.ndarray
    """Of each total's 90% interval on the arcsine scale, in cancer types left out of the fit."""

    @classmethod
    def from_tables(cls, tables: Mapping[str, pd.DataFrame]) -> Self:
        genes, totals = tables["totals_genes"], tables["totals"]
        return cls(
            genes=genes.index,
            coefficients=genes[list(TOTALS)].to_numpy(float),
            loadings=tables["totals_loadings"].to_numpy(float),
            intercepts=totals["intercept"].to_numpy(),
            half_widths=totals["half_width"].to_numpy(),
            **{name: genes[name].to_numpy(float) for name in _GENE_COLUMNS},
        )

    def to_tables(self) -> dict[str, pd.DataFrame]:
        columns = {name: getattr(self, name) for name in _GENE_COLUMNS}
        # Rounding these makes the stored table smaller, and changes no total by 0.001.
        columns = {name: values.astype(np.float16) for name, values in columns.items()}
        columns |= dict(zip(TOTALS, self.coefficients.T, strict=True))
        totals = {"intercept": self.intercepts, "half_width": self.half_widths}
        return {
            "totals_genes": pd.DataFrame(columns, self.genes.rename("gene"), dtype=np.float32),
            "totals_loadings": quantise_matrix(self.loadings, LOADING_LEVEL_COUNT),
            "totals": pd.DataFrame(totals, list(TOTALS)),
        }

    def predict_totals(self, values: np.ndarray, is_measured: np.ndarray) -> np.ndarray:
        """Return samples x totals for `values` (samples x genes, 0 where not `is_measured`)."""
        logs = compute_logs(values, self.mean_sqrt, self.scale_weights * is_measured)
        coefficients = self._marginalise_coefficients(is_measured) * self.gain[:, None]
        return invert_arcsine(logs @ coefficients - self.mean @ coefficients + self.intercepts)

    def compute_half_widths(self, is_measured: np.ndarray, is_array: bool) -> np.ndarray:
        inflation = max(is_measured.mean(), 1e-4) ** -MISSING_GENE_EXPONENTS
        return self.half_widths * inflation * (ARRAY_INFLATION if is_array else 1)

    @cached_property
    def _gram(self) -> np.ndarray:
        return self.loadings.T @ self.loadings

    def _marginalise_coefficients(self, is_measured: np.ndarray) -> np.ndarray:
        """Move the coefficients of unmeasured genes to the measured genes that predict them."""
        if is_measured.all() or not is_measured.any():
            return self.coefficients * is_measured[:, None]
        missing = self.loadings[~is_measured]
        penalty = IMPUTATION_PENALTY * is_measured.mean() * np.eye(len(self._gram))
        factors = np.linalg.solve(
            self._gram - missing.T @ missing + penalty, missing.T @ self.coefficients[~is_measured]
        )
        return (self.coefficients + self.loadings @ factors) * is_measured[:, None]


def compute_logs(values: np.ndarray, mean_sqrt: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the logs of `values` (samples x genes), each sample scaled to match `mean_sqrt`."""
    scale = (np.sqrt(values) @ weights / max(mean_sqrt @ weights, 1e-12))[:, None] ** 2
    logs = values / np.where(scale > 0, scale, 1)
    logs += PSEUDOCOUNT
    return np.log(logs, out=logs)
