"""The model of a reference that `train` built: fractions, a remainder, intervals and flags."""

import numpy as np
import pandas as pd

from mixtruth.core.expression import Expression
from mixtruth.methods.base import Intervals
from mixtruth.methods.matching import count_coverage, locate_genes, require_genes
from mixtruth.methods.mixtruth import flags, uncertainty
from mixtruth.methods.mixtruth.estimator import MIN_GENE_SHARE
from mixtruth.methods.mixtruth.regression import regress_sample
from mixtruth.methods.mixtruth.solid_tissue import REMAINDER
from mixtruth.references.reference import Reference

FOREIGN = (
    "expresses genes that no cell type of the reference does, and fits it poorly: it may be of "
    "another tissue, or consist largely of cells that the reference lacks"
)
# Matching RNA-seq samples correlate at 0.69 or more, and other tissues at up to 0.61. Matching
# arrays fall to 0.42.
MIN_MATCHING_CORRELATION = 0.65
MIN_CORRELATION = 0.3
MAX_MATCHING_EXCESS = 0.03
# Expression above EXCESS_RATIO x a gene's maximum over the types + EXCESS_OFFSET_TPM is foreign.
EXCESS_RATIO = 10
EXCESS_OFFSET_TPM = 20
# This limits the effect of a single gene that the atlas's protocol does not capture.
MAX_GENE_EXCESS = 0.005
# The excess of a sample that consists entirely of another tissue.
FOREIGN_TISSUE_EXCESS = 0.1
MIN_STEADY_GENE_COUNT = 20
# On the arcsine scale, half of an interval is INTERVAL_SCALE x (INTERVAL_OFFSET + binomial sd).
# curation/atlas_pairs.py fits the scale to 90% coverage in real cohorts.
INTERVAL_SCALE = 0.51
INTERVAL_OFFSET = 0.25


class AtlasEstimator:
    """Estimates each sample of `expression` independently of the others."""

    def __init__(self, reference: Reference, expression: Expression, reports_mrna: bool) -> None:
        tables = reference.tables
        signature, transcriptome = tables["signature"], tables["transcriptome"]
        rows = locate_genes(expression, transcriptome.index)
        transcriptome = transcriptome[rows >= 0]
        self._expression = expression.take_genes(rows[rows >= 0])
        indices = transcriptome.index.get_indexer(signature.index)
        is_matched = indices >= 0
        self._min_gene_count = max(signature.shape[1], round(MIN_GENE_SHARE * len(signature)))
        require_genes(
            "mixtruth", expression, signature.index, int(is_matched.sum()), self._min_gene_count
        )
        self.types = signature.columns
        self._signature_indices = indices[is_matched]
        self._profiles = signature.to_numpy(float)[is_matched]
        self._log_sd = tables["signature_sd"].to_numpy(float)[is_matched]
        self._length_trend = tables["signature_genes"]["length_trend"].to_numpy(float)[is_matched]
        self._maximum = transcriptome["maximum"].to_numpy(float)
        self._steady_level = transcriptome["steady_level"].to_numpy(float)
        content = tables["signature_content"]["content"].to_numpy()
        self._content = np.ones_like(content) if reports_mrna else content

        markers = tables["signature_markers"]
        marker_indices = signature.index[is_matched].get_indexer(markers["gene"])
        is_found = marker_indices >= 0
        self.coverage = count_coverage(markers["cell_type"], is_found)
        self._is_marker = np.zeros(self._profiles.shape, dtype=bool)
        type_indices = self.types.get_indexer(markers["cell_type"])
        self._is_marker[marker_indices[is_found], type_indices[is_found]] = True

    def estimate_samples(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the shares among the types, and the columns `fit`, `excess` and `flag`."""
        blocks = self._expression.map_blocks(lambda block: list(map(self._estimate, block.T)))
        shares, *details = zip(*(result for block in blocks for result in block), strict=True)
        columns = dict(zip(("fit", "excess", "flag"), details, strict=True))
        return pd.DataFrame(np.array(shares), columns=self.types), pd.DataFrame(columns)

    def _estimate(self, sample: np.ndarray) -> tuple[np.ndarray, float, float, str]:
        sample = np.maximum(sample.astype(float), 0)
        values = sample[self._signature_indices]
        is_measured = ~np.isnan(values)
        has_too_few_genes = is_measured.sum() < self._min_gene_count
        if has_too_few_genes or not values[is_measured].any():
            flag = flags.TOO_FEW_GENES if has_too_few_genes else flags.NO_EXPRESSION
            return np.full(len(self.types), np.nan), np.nan, np.nan, flag
        arrays = (values, self._profiles, self._log_sd, self._length_trend)
        shares, correlation = regress_sample(*(array[is_measured] for array in arrays))
        shares = shares / self._content
        shares = np.where(self._is_marker[is_measured].any(axis=0), shares / shares.sum(), np.nan)
        excess, flag = self._compute_excess(sample), ""
        if correlation < MIN_MATCHING_CORRELATION and excess > MAX_MATCHING_EXCESS:
            flag = FOREIGN
        elif correlation < MIN_CORRELATION:
            flag = flags.POOR_FIT
        return shares, correlation, excess, flag

    def _compute_excess(self, sample: np.ndarray) -> float:
        """Return the share of mRNA that no mixture of the types can explain.

        It is 0 for arrays, whose background is indistinguishable from foreign expression.
        """
        is_steady = (self._steady_level > 0) & (sample > 0)
        if self._expression.platform == "array" or is_steady.sum() < MIN_STEADY_GENE_COUNT:
            return 0.0
        tpm = sample / np.median(sample[is_steady] / self._steady_level[is_steady])
        excess = (tpm - EXCESS_RATIO * self._maximum - EXCESS_OFFSET_TPM) / np.nansum(tpm)
        return float(np.nansum(excess.clip(0, MAX_GENE_EXCESS)))


def add_remainder(shares: pd.DataFrame, excess: pd.Series) -> pd.DataFrame:
    """Scale `shares` to 1 - `excess`, and add `excess` to the remainder."""
    fractions = shares.mul(1 - excess, axis=0)
    return fractions.assign(**{REMAINDER: fractions.get(REMAINDER, 0) + excess})


def build_intervals(totals: pd.DataFrame, details: pd.DataFrame) -> Intervals:
    """Return the 90% intervals of samples x nodes. Those of a flagged sample are 0 to 1."""
    values = totals.to_numpy()
    low, high = uncertainty.compute_intervals(values, INTERVAL_SCALE * compute_error_shape(values))
    # The remainder is a lower bound: foreign cells also express the genes of the known types.
    index = totals.columns.get_loc(REMAINDER)
    high[:, index] = np.maximum(high[:, index], details["excess"] / FOREIGN_TISSUE_EXCESS).clip(
        0, 1
    )
    is_flagged = (details["flag"] != "").to_numpy()[:, None] & ~np.isnan(values)
    low[is_flagged], high[is_flagged] = 0, 1
    return Intervals(*(pd.DataFrame(bound, columns=totals.columns) for bound in (low, high)))


def compute_error_shape(fractions: np.ndarray) -> np.ndarray:
    """Return the relative size of the errors of `fractions`, on the arcsine scale."""
    return INTERVAL_OFFSET + np.sqrt((fractions * (1 - fractions)).clip(0))
