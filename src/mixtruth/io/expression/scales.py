"""Inferring the scale of a matrix from a subset of its samples."""

import math
from functools import cached_property

import numpy as np

from mixtruth.core.conversion import LOG_BASES, MILLION, MIN_TRANSCRIPTOME_GENES, invert_log
from mixtruth.core.errors import InputError
from mixtruth.core.expression import GeneMatrix, Scale
from mixtruth.core.genes import GeneAnnotation
from mixtruth.io.expression import statistics
from mixtruth.io.expression.cleaning import MatrixSummary

MIN_INFERENCE_GENES = 1000
"""Fewer known genes are too little evidence to reject a declared or default interpretation."""
_SUBSET_SIZE = 5
_SINGLE_CELL_TOTAL = 1e4 / MILLION
"""The sample sum after normalisation by scanpy or Seurat, in millions."""
_MAX_LOG_VALUES = {"log2": 50, "log10": 15}


class SampleSubset:
    """A few samples, selected by their sums so that the result is independent of column order."""

    def __init__(
        self,
        matrix: GeneMatrix,
        summary: MatrixSummary,
        annotation: GeneAnnotation,
        as_is: bool,
        source_name: str,
    ) -> None:
        self.annotation, self.as_is, self.source_name = annotation, as_is, source_name
        order = np.lexsort((matrix.samples.to_numpy(str), summary.sample_sums))
        indices = order[np.unique(np.linspace(0, len(order) - 1, _SUBSET_SIZE).astype(int))]
        self._unfiltered_values = np.array(
            [matrix.matrix[:, i : i + 1][:, 0] for i in indices], dtype=np.float64
        )
        is_complete = ~np.isnan(self._unfiltered_values).any(axis=0)
        self.values = self._unfiltered_values.compress(is_complete, axis=1)
        """Samples x genes without missing values, on the stored scale."""
        self.samples, self.genes = matrix.samples[indices], matrix.genes[is_complete]
        self.minimum, self.maximum = summary.minimum, self.values.max()
        self.is_integer = bool((self.values % 1 == 0).all())
        self.lengths = annotation.get_lengths(self.genes)
        self.known_gene_count = int(np.isfinite(self.lengths).sum())
        self.is_strict = self.known_gene_count >= MIN_INFERENCE_GENES and not as_is
        """Whether ambiguous or contradictory values are an error."""

    def infer_scale(self, declared_scale: Scale | None) -> Scale:
        """Return the scale. Raise if it is ambiguous or the values contradict `declared_scale`."""
        if declared_scale in LOG_BASES:
            if self.maximum > _MAX_LOG_VALUES[declared_scale] and not self.as_is:
                raise InputError(
                    f"{self.source_name} has values up to {self.maximum:,.0f}, too high for "
                    f"{declared_scale}. Pass --scale linear, or omit --scale.",
                    code="scale_conflict",
                )
            return declared_scale
        may_be_transformed = len(self.genes) >= 50 and not self.as_is
        if may_be_transformed and self.minimum < 0 and statistics.is_centred(self.values.T):
            return "transformed"
        if self.is_strict and not declared_scale and all(map(statistics.is_ranked, self.values)):
            return "transformed"
        log_flags = [not self.is_integer and statistics.is_log_scaled(row) for row in self.values]
        if self.is_strict and log_flags[0] and self.maximum > 1000:
            raise InputError(
                f"{self.source_name} mixes scales: {self.samples[0]!r} appears log-transformed, "
                f"and other samples reach {self.maximum:,.0f}. Convert all samples to one scale.",
                code="mixed_scales",
            )
        self._check_single_unit()
        if not declared_scale and any(map(self._has_constant_total, (2, math.e))):
            return "log2"
        is_log = self.maximum < 30 and 2 * sum(log_flags) > len(log_flags)
        if declared_scale:
            if is_log and self.is_strict and self.maximum > 10:
                raise InputError(
                    f"{self._describe_maximum()}, so it appears log-transformed, not linear. "
                    "Pass --scale log2, or omit --scale.",
                    code="scale_conflict",
                )
            return declared_scale
        if may_be_transformed and self.minimum == 0 and self.maximum == 1 and not self.is_integer:
            return "transformed"
        if is_log:
            return self._infer_log_scale()
        if self._fits_single_cell_total(2) or self._fits_single_cell_total(math.e):
            return "log2"  # `is_natural_log` then selects the base.
        self._check_linear_range()
        return "linear"

    def is_natural_log(self, alternative_scale: Scale) -> bool:
        """Return whether natural logs fit the values better than `alternative_scale`."""
        if self.maximum > 30 or alternative_scale == "transformed":
            return False
        if self._has_constant_total(math.e):
            return True
        if len(self.genes) < MIN_TRANSCRIPTOME_GENES or self._has_constant_total(2):
            return False
        totals = self._compute_linear_totals(math.e)
        if (np.abs(totals / _SINGLE_CELL_TOTAL - 1) < 0.01).all():
            return True
        is_plausible = self._fits_single_cell_total(math.e)
        if is_plausible and alternative_scale != "log10":
            return True
        if not (base := LOG_BASES.get(alternative_scale)):
            return False
        linear = invert_log(self.values, math.e, 0.0) - np.exp(self.minimum)
        lowest_levels = np.array(list(map(statistics.find_lowest_level, linear)))
        if self.minimum == 0 and (np.abs(lowest_levels - 1) < 0.02).mean() > 0.5:
            return True
        if ((totals > 0.85) & (totals < 1.02)).all():
            return True
        # FPKM, and the TPM of a gene subset, sum to a substantial fraction of a million.
        is_plausible |= (
            0.15 < np.median(totals) < 1.02 and np.median(self._compute_linear_totals(base)) < 0.3
        )
        if is_plausible and self.is_strict:
            raise InputError(
                f"{self.source_name} contains logs whose linear sums are so small that they may be "
                f"natural logs. Pass --scale ln or --scale {alternative_scale}.",
                code="ambiguous_scale",
            )
        return False

    def check_array_log_base(self) -> None:
        """A 16-bit scanner's maximum is 16 in log2, and 11.1 as a natural log."""
        is_transcriptome = self.known_gene_count >= MIN_TRANSCRIPTOME_GENES
        if self.is_strict and is_transcriptome and self.maximum < 11.5:
            raise InputError(
                f"{self._describe_maximum()}, which is low for an array in log2, and typical of "
                "natural logs. Pass --scale ln or --scale log2.",
                code="ambiguous_scale",
            )

    def _infer_log_scale(self) -> Scale:
        if self.maximum > 7 or self.known_gene_count < 100:
            return "log2"
        fits_log2 = self._fits_single_cell_total(2)
        if fits_log2 and self._compute_linear_totals(10).max() > 2:
            return "log2"  # As log10, the values would be too large for TPM.
        if (
            self.is_strict
            and self.minimum == 0
            and all(map(statistics.is_saturated, 10**self.values))
        ):
            raise InputError(
                f"{self._describe_maximum()}, and appears log-transformed twice. Use the values "
                "from before the second transform, or pass --scale log10 if they are log10.",
                code="double_log",
            )
        # A transcriptome's maximum is far above 2^7 in any unit; a panel's may not be.
        if (len(self.genes) >= MIN_TRANSCRIPTOME_GENES and not fits_log2) or self.as_is:
            return "log10"
        raise InputError(
            f"{self._describe_maximum()}, which fits several scales. "
            "Pass --scale linear, log2, ln or log10.",
            code="ambiguous_scale",
        )

    def _describe_maximum(self) -> str:
        return f"{self.source_name} has no value above {self.maximum:.1f}"

    def _check_single_unit(self) -> None:
        is_integer = (self.values % 1 == 0).all(axis=1)
        totals = self.values.sum(axis=1) / MILLION
        is_counts = is_integer & (totals > 2)
        is_per_million = ~is_integer & (totals > 0.5) & (totals < 1.02)
        if self.is_strict and is_counts.any() and is_per_million.any():
            raise InputError(
                f"{self.source_name} mixes units: {self.samples[is_counts][0]!r} contains counts, "
                f"and {self.samples[is_per_million][0]!r} is scaled to a million. Convert all "
                "samples to one unit.",
                code="mixed_units",
            )

    def _fits_single_cell_total(self, log_base: float) -> bool:
        """Return whether the values are logs of samples scaled to 10,000, minus dropped genes."""
        if len(self.genes) < MIN_TRANSCRIPTOME_GENES or self.maximum > 30 or self.as_is:
            return False
        ratios = self._compute_linear_totals(log_base) / _SINGLE_CELL_TOTAL
        # A lower minimum for natural logs would also admit log10.
        min_ratio = 0.3 if log_base == 2 and not self._has_ribosomal_genes else 0.5
        return bool(np.median(ratios) > min_ratio and ratios.max() < 1.01)

    @cached_property
    def _has_ribosomal_genes(self) -> bool:
        """They are often removed after scaling, and can be half of a lymphocyte's UMIs."""
        return bool(self.genes.str.fullmatch(r"(?i:RP[LS]\d+[AX]?)").sum() >= 30)

    def _has_constant_total(self, log_base: float) -> bool:
        """Return whether the values are log(x + 1) of samples that were scaled to one sum."""
        if not self.is_strict or len(self.values) < 3 or self.minimum != 0 or self.maximum > 30:
            return False
        totals, stored_totals = self._compute_linear_totals(log_base), self.values.sum(axis=1)
        is_quantile_normalised = np.ptp(stored_totals) < 0.01 * stored_totals[0]
        return bool(np.ptp(totals) < 1e-3 * totals[0] and not is_quantile_normalised)

    def _check_linear_range(self) -> None:
        """Reject a transcriptome that has the range of logs, although no base fits its sums."""
        is_too_flat = 1 < self.maximum < 14 and np.median(self.values.sum(axis=1)) > 500
        if is_too_flat and self.is_strict and not self.is_integer:
            raise InputError(
                f"{self._describe_maximum()}, which is too low for linear expression. "
                "Pass --scale ln (as scanpy and Seurat write), log2, log10 or linear.",
                code="ambiguous_scale",
            )

    def _compute_linear_totals(self, log_base: float) -> np.ndarray:
        """Return each sample's sum in millions, assuming that the values are logs to `log_base`."""
        linear = invert_log(self._unfiltered_values, log_base, 0.0) - log_base**self.minimum
        return np.nansum(linear, axis=1) / MILLION
