"""The model's gene panel, and the encoding of its expression as network features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mixtruth.methods.mixtruth.quantisation import quantise_matrix

# Expression below this value, on a scale close to TPM, is mostly noise.
PSEUDOCOUNT = 2.0
_GENE_COLUMNS = {"mean_sqrt": "root", "scale_weights": "steadiness", "mean": "mean", "sd": "sd"}
"""The column of the stored table `genes` for each attribute of `Panel`."""


@dataclass(frozen=True, eq=False)
class Panel:
    """The model's genes, and a factor analysis of their log expression in simulated mixtures."""

    genes: pd.Index
    mean_sqrt: np.ndarray
    """The mean square root of expression, against which a sample's scale is estimated."""
    scale_weights: np.ndarray
    """Each gene's weight in that estimate."""
    mean: np.ndarray
    sd: np.ndarray
    loadings: np.ndarray
    """Genes x factors, for standardised values."""

    @classmethod
    def from_tables(cls, tables: Mapping[str, pd.DataFrame]) -> Self:
        genes = tables["genes"]
        arrays = {name: genes[column].to_numpy(float) for name, column in _GENE_COLUMNS.items()}
        return cls(genes.index, loadings=tables["loadings"].to_numpy(float), **arrays)

    def to_tables(self) -> dict[str, pd.DataFrame]:
        columns = {column: getattr(self, name) for name, column in _GENE_COLUMNS.items()}
        genes = pd.DataFrame(columns, self.genes.rename("gene"))
        return {"genes": genes, "loadings": quantise_matrix(self.loadings)}


class Encoder:
    """Converts expression to network features, using the panel genes where `is_measured`."""

    def __init__(self, panel: Panel, is_measured: np.ndarray) -> None:
        self.panel, self.is_measured = panel, is_measured
        loadings = panel.loadings
        scale_weights = panel.scale_weights * is_measured
        self._scale_weights = scale_weights / (scale_weights @ panel.mean_sqrt)
        residual_variance = np.maximum(1 - (loadings**2).sum(axis=1), 0.03)
        weighted_loadings = loadings * (is_measured / residual_variance)[:, None]
        precision = loadings.T @ weighted_loadings + np.eye(loadings.shape[1], dtype=loadings.dtype)
        self._factor_projection = weighted_loadings @ np.linalg.inv(precision)

    def compute_scale(self, values: np.ndarray) -> np.ndarray:
        """Return each sample's size factor. Square roots limit the weight of the highest genes."""
        scale = (np.sqrt(values) @ self._scale_weights)[:, None] ** 2
        return np.where(scale > 0, scale, 1)

    def encode_samples(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the standardised logs of `values` (samples x genes) and their reconstruction.

        The reconstruction is the factor model's expectation given the measured genes. It also
        imputes the features of unmeasured genes.
        """
        logs = np.log(values / self.compute_scale(values) + PSEUDOCOUNT)
        standardised = (logs - self.panel.mean) / self.panel.sd
        reconstruction = (standardised @ self._factor_projection) @ self.panel.loadings.T
        return np.where(self.is_measured, standardised, reconstruction), reconstruction

    def predict_leave_one_out(self, features: np.ndarray, reconstruction: np.ndarray) -> np.ndarray:
        """Return the factor model's prediction of each gene from all other genes."""
        leverage = (self._factor_projection * self.panel.loadings).sum(axis=1)
        return (reconstruction - leverage * features) / (1 - leverage)
