"""Inferring the platform, unit and log offset from a sample subset whose scale is known."""

from collections.abc import Callable

import numpy as np

from mixtruth.core.conversion import MILLION, MIN_TRANSCRIPTOME_GENES, invert_log
from mixtruth.core.errors import InputError
from mixtruth.core.expression import Unit
from mixtruth.io.expression import statistics
from mixtruth.io.expression.scales import MIN_INFERENCE_GENES, SampleSubset

# Thresholds for `statistics.compute_length_trend`. Public TPM range from -2.5 to 0.2, rarely up
# to 1.3; their read counts from -0.1 to 2; UMI counts are below -0.4; arrays reach 1.2.
_CERTAIN_TPM_BELOW = -0.1
_CERTAIN_READS_ABOVE = 1.5
_LIKELY_READS_ABOVE = 0.5
_UNLIKELY_READS_BELOW = -0.3
_CERTAIN_UMIS_BELOW = -0.9
_STABILISED_READS_ABOVE = 1.2
_SILENT_GENES = r"(?i:OR\d+[A-Z]\d+|OLF?R\d{2,4}|KRTAP\d+-\d+|IFNA\d+)"
"""Olfactory receptors, hair keratin-associated proteins and alpha interferons."""
_MIN_PANEL_GENES = 40
_MIN_ARRAY_FLOOR = 3


class LinearSamples:
    """A sample subset on the linear scale.

    `linear` has the log transform inverted. `signal` also has the floor of undetected genes
    subtracted.
    """

    def __init__(self, subset: SampleSubset, log_base: float | None) -> None:
        self.subset, self.log_base = subset, log_base
        if log_base:
            self.linear = invert_log(subset.values, log_base, 0.0)
        else:
            self.linear = np.maximum(subset.values, 0)
        floors = self.linear.min(axis=1, keepdims=True)
        floor_fraction = float((self.linear == floors).mean())
        has_tied_floor = floor_fraction > 0.005 and len(subset.genes) * floor_fraction >= 2
        # Logs with a minimum just above 0 had 1 added; no array background is as low as 0.1.
        max_minimum = 0.05 if has_tied_floor else 0.5
        self.is_log1p = bool(log_base) and 0 <= subset.minimum < max_minimum
        self.has_zeros = (
            subset.minimum <= 0 or self.is_log1p or (has_tied_floor and floors.max() < 0.11)
        )
        self.signal = self.linear - floors if has_tied_floor else self.linear

    def infer_log_offset(self) -> float:
        """Return the pseudocount, which is the linear value of undetected genes."""
        assert self.log_base
        subset = self.subset
        if self.is_log1p:
            return 1.0
        if np.count_nonzero(subset.values == subset.minimum) < max(2, 0.002 * subset.values.size):
            # A transcriptome without undetected genes was filtered. The commonest offset is 1.
            return float(subset.minimum > 0 and len(subset.genes) >= MIN_TRANSCRIPTOME_GENES)
        offset = self.log_base**subset.minimum
        rounded = float(f"{offset:.2g}")
        return rounded if abs(rounded / offset - 1) < 0.005 else offset

    def is_variance_stabilised(self) -> bool:
        """Detect DESeq2's VST, which has a high floor like an array but derives from counts."""
        subset = self.subset
        if (
            self.log_base != 2
            or subset.minimum < 1
            or subset.as_is
            or len(subset.genes) < MIN_INFERENCE_GENES
        ):
            return False
        ratio = self._compute_step_ratio()
        if np.isfinite(ratio) and (self.signal == 0).mean() > 0.02:
            return ratio < 1.75
        return self._has_noise_floor() and self._compute_length_trend() > _STABILISED_READS_ABOVE

    def is_length_normalised(self) -> bool:
        if self.subset.known_gene_count < MIN_TRANSCRIPTOME_GENES or self.subset.is_integer:
            return False
        return self._has_smooth_tails() and self._compute_length_trend() < -0.5

    def infer_unit(self, may_be_array: bool) -> tuple[Unit, str]:
        """Return the unit and the evidence for it. Raise `InputError` if it is ambiguous."""
        subset = self.subset
        total, trend = self._compute_median_total(), self._compute_length_trend()
        read_unit: Unit = "cpm" if 0.5 < total < 1.02 else "counts"
        normalised_unit: Unit = "tpm" if total < 1.02 else "fpkm"
        fits_array = may_be_array and not self.has_zeros
        has_few_genes = subset.known_gene_count < MIN_INFERENCE_GENES
        steps = _map_samples(statistics.compute_grid_step, self.signal)
        has_read_grid = self._has_read_grid(steps)

        if may_be_array and self._has_array_background():
            return "intensity", "genes that are silent in most tissues have a background signal"
        fits_umis = subset.is_integer and trend < _CERTAIN_UMIS_BELOW and not fits_array
        if fits_umis and self._has_variable_depth():
            return "umi", "they are integers that are not higher for long genes"
        if abs(self._compute_step_ratio() - 2) <= 0.25 and total > 0.05:
            self._check_read_trend(read_unit, trend)
            return read_unit, "the lowest values increase in steps of one read"
        if (
            fits_array
            and not has_read_grid
            and self._has_noise_floor()
            and (self.log_base or subset.known_gene_count >= 100)
        ):
            self._check_panel_floor()
            return "intensity", "the lowest values form a noise floor above zero"
        if may_be_array and not self.log_base and (subset.values < 0).mean() > 0.1 and total > 2:
            return "intensity", "they are large and many are negative, as after background removal"
        is_integer = subset.is_integer or (np.abs(steps - 1) < 0.02).all()
        if is_integer and (has_few_genes or self._has_variable_depth()):
            self._check_read_trend("counts", trend)
            return "counts", "they are integers"
        if has_few_genes:
            has_high_floor = np.quantile(self.linear, 0.01) > _MIN_ARRAY_FLOOR
            if fits_array and has_high_floor and subset.known_gene_count >= 100:
                self._check_panel_floor()
            return normalised_unit, "there are too few known genes to detect another unit"
        if total < 2 and self._has_smooth_tails():
            return normalised_unit, "the lowest values have no steps of one read"
        if trend > (_LIKELY_READS_ABOVE if has_read_grid else _CERTAIN_READS_ABOVE):
            return read_unit, "long genes have higher values"
        # Filtering for genes that every sample expresses lowers the trend of read counts.
        may_be_reads = has_read_grid or not self.has_zeros
        if trend < (_UNLIKELY_READS_BELOW if may_be_reads else _CERTAIN_TPM_BELOW) or subset.as_is:
            if fits_array and total > 2 and not has_read_grid:
                return "intensity", "they are large, never zero and independent of gene length"
            return normalised_unit, "they do not increase with gene length"
        units = ["tpm", "cpm"] if total < 1.02 else ["fpkm", "counts", *["intensity"] * fits_array]
        raise InputError(
            f"{subset.source_name}: cannot infer whether the values were divided by gene length, "
            f"and the results depend on it. Pass --unit {' or '.join(units)}.",
            code="ambiguous_unit",
        )

    def _has_array_background(self) -> bool:
        """Detect arrays, including MAS5's, whose background subtraction leaves no noise floor.

        Relative to the median gene, silent genes are above 0.15 on public arrays and below 0.01
        in RNA-seq. The pseudocount of log TPM raises them too, but those sum to about a million.
        """
        if self.subset.known_gene_count < MIN_INFERENCE_GENES or self._compute_median_total() < 1.2:
            return False
        silent = self.linear[:, np.asarray(self.subset.genes.str.fullmatch(_SILENT_GENES))]
        if silent.shape[1] < 10 or (silent == self.linear.min(axis=1, keepdims=True)).mean() > 0.2:
            return False
        return bool((np.median(silent, axis=1) > 0.08 * np.median(self.linear, axis=1)).all())

    def _check_panel_floor(self) -> None:
        """Selecting expressed genes also creates a floor, but most genes are far above that one."""
        subset = self.subset
        if (
            subset.as_is
            or not _MIN_PANEL_GENES <= subset.known_gene_count < MIN_TRANSCRIPTOME_GENES
        ):
            return
        floor, decile, median = np.median(np.quantile(self.linear, [0.01, 0.1, 0.5], axis=1), 1)
        if not (_MIN_ARRAY_FLOOR < floor < 150 and decile < 1.5 * floor and median < 3.5 * floor):
            raise InputError(
                f"{subset.source_name} has {len(subset.genes):,} genes and no zeros, which fits "
                "both RNA-seq of expressed genes and an array, and the results depend on it. Pass "
                "--unit tpm (or the actual unit), or --platform array.",
                code="ambiguous_platform",
            )

    def _check_read_trend(self, unit: Unit, trend: float) -> None:
        """Read counts are divided by gene length, which would distort transcript counts."""
        if trend < _UNLIKELY_READS_BELOW and self.subset.is_strict:
            raise InputError(
                f"{self.subset.source_name} contains counts that do not increase with gene length, "
                "and the results depend on the cause. Pass --unit umi for UMIs, 3' tags or summed "
                f"single cells, or --unit {unit} for reads from full-length transcripts.",
                code="ambiguous_unit",
            )

    def _compute_step_ratio(self) -> float:
        ratios = _map_samples(statistics.compute_step_ratio, self.signal)
        finite = ratios[np.isfinite(ratios)]
        return float(np.median(finite)) if 2 * len(finite) > len(ratios) else np.nan

    def _compute_length_trend(self) -> float:
        subset = self.subset
        if subset.known_gene_count < MIN_INFERENCE_GENES:
            return 0.0
        lengths = np.where(subset.annotation.is_coding(subset.genes), subset.lengths, np.nan)
        trends = [statistics.compute_length_trend(sample, lengths) for sample in self.signal]
        return float(np.median(trends))

    def _compute_median_total(self) -> float:
        """Return the median sample sum, in millions."""
        return float(np.median(self.signal.sum(axis=1))) / MILLION

    def _has_smooth_tails(self) -> bool:
        return all(map(statistics.has_smooth_tail, self.signal))

    def _has_variable_depth(self) -> bool:
        """Integers that sum to a million are rounded TPM or CPM, not counts."""
        return bool(np.abs(self.linear.sum(axis=1) / MILLION - 1).max() > 0.02)

    def _has_read_grid(self, steps: np.ndarray) -> bool:
        """Return whether the lowest values are on a grid that rounding does not explain."""
        totals = self.signal.sum(axis=1)
        # Relative to a low value, one read is a much larger step than the last decimal digit.
        has_grid = steps > 0.012 * np.quantile(self.linear, 0.02, axis=1)
        has_grid &= steps > statistics.MIN_READ_FRACTION * totals
        if 2 * has_grid.sum() <= len(steps):
            return False
        # Rounded TPM may have been rescaled; their sum is then still a round number of steps.
        is_power_of_ten = (np.log10((steps / totals)[has_grid]) + 0.01) % 1 < 0.13
        is_rescaled = is_power_of_ten.all() and self._compute_median_total() < 1.02
        return not is_rescaled and not self._is_rounded()

    def _is_rounded(self) -> bool:
        """Return whether the stored values, logs or not, are coarse enough to form a grid."""
        values = self.subset.values
        steps = _map_samples(statistics.compute_grid_step, values - values.min(1, keepdims=True))
        exponents = np.log10(steps[np.isfinite(steps)])
        return bool(2 * np.count_nonzero(np.abs(exponents - exponents.round()) < 0.01) > len(steps))

    def _has_noise_floor(self) -> bool:
        widths = _map_samples(statistics.compute_floor_width, self.linear)
        has_floor = widths < 2.2
        if (
            len(self.subset.genes) >= MIN_TRANSCRIPTOME_GENES
            and self._compute_median_total() < 1.05
        ):
            # Filtered TPM also have a floor, but it is not flat, and they do not saturate.
            has_floor &= (widths < 1.2) | _map_samples(statistics.is_saturated, self.linear)
        return bool(has_floor.mean() > 0.5)


def _map_samples(statistic: Callable[[np.ndarray], float], samples: np.ndarray) -> np.ndarray:
    return np.array([statistic(sample) for sample in samples])
