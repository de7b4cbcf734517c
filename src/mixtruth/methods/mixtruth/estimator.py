"""The model's computation for a block of samples, each independently of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mixtruth.core.expression import Expression
from mixtruth.core.genes import get_gene_annotation
from mixtruth.core.translation import Translation
from mixtruth.methods import contrasts
from mixtruth.methods.matching import count_coverage, locate_genes, require_genes
from mixtruth.methods.mixtruth import flags, uncertainty
from mixtruth.methods.mixtruth.networks import average_predictions, read_networks
from mixtruth.methods.mixtruth.panel import Encoder, Panel
from mixtruth.methods.mixtruth.refinement import Signature
from mixtruth.methods.mixtruth.solid_tissue import FADE_RANGE, REMAINDER, Compartments
from mixtruth.methods.mixtruth.totals import TotalsModel
from mixtruth.numerics.rows import normalise_rows
from mixtruth.references.reference import Reference

MIN_GENE_SHARE = 0.05
# An array's background differs among samples. This quantile of the panel's genes estimates it.
BACKGROUND_QUANTILE = 0.1
TISSUE_RESIDENT_TYPES = ("macrophage", "mast", "stromal", "fibroblast", "endothelial")
# Batch effects and missing markers give real blood up to about 2% of those types together.
RESIDENT_LIMIT_IN_BLOOD = 0.03
# Gene panels often have no marker of these rare types, which should not cost them every total.
OPTIONAL_TYPES = ("gamma_delta_t", "plasmacytoid_dendritic", "eosinophil", "mast")


@dataclass(frozen=True, eq=False)
class GeneValues:
    """Samples that have the same measured genes."""

    values: np.ndarray
    """Samples x genes, 0 where a gene is not measured."""
    is_measured: np.ndarray


@dataclass(frozen=True, eq=False)
class Prediction:
    """Arrays with one row per sample."""

    fractions: np.ndarray
    half_widths: np.ndarray
    """Per node, on the arcsine scale."""
    detection_limits: np.ndarray
    """Per node; NaN where there is none."""
    flags: np.ndarray
    may_be_malignant: np.ndarray
    """Whether leukocytes are so many that they may be the cancer."""


class Estimator:
    """Estimates shares of the reference's cell types in blocks of `expression`.

    Call it with the rows `input_rows` of a block. It returns a row of numbers per sample, which
    `split_results` names, and each sample's flag.
    """

    def __init__(
        self,
        reference: Reference,
        expression: Expression,
        reports_mrna: bool,
        extra_gene_lists: Sequence[pd.Index] = (),
    ) -> None:
        tables = reference.tables
        self._panel, self._signature = Panel.from_tables(tables), Signature.from_tables(tables)
        self._networks, self._error_weights = read_networks(tables), tables["errors"].to_numpy()
        self._markers, self._reports_mrna = tables["markers"], reports_mrna
        self.outputs = self._network_outputs = self._signature.output_map.columns
        self.translation: Translation = reference.translation or {}

        genes = self._panel.genes
        rows = [self._locate_genes(expression, x) for x in (genes, *extra_gene_lists)]
        is_measured = rows[0] >= 0
        self._min_gene_count = int(np.ceil(MIN_GENE_SHARE * len(genes)))
        require_genes("mixtruth", expression, genes, int(is_measured.sum()), self._min_gene_count)
        self._is_in_input = np.concatenate(rows) >= 0
        self._boundaries = np.cumsum([len(x) for x in rows])[:-1]
        self.input_rows = np.concatenate(rows)[self._is_in_input]
        is_matched = is_measured[genes.get_indexer(self._markers["gene"])]
        self.coverage = count_coverage(self._markers["cell_type"], is_matched)
        """The marker counts of the outputs that cannot be estimated without any marker."""

    def __call__(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = np.full((block.shape[1], len(self._is_in_input)), np.nan)
        values[:, self._is_in_input] = block.T
        has_value = ~np.isnan(values)
        np.fmax(values, 0, out=values)
        results = np.full((len(values), len(self.outputs) + 3 * len(self.translation) + 1), np.nan)
        sample_flags = np.full(len(values), flags.TOO_FEW_GENES, dtype=object)
        # Group samples by their missing genes, so that one sample's NaN cannot affect another.
        groups: dict[bytes, list[int]] = {}
        for index, mask in enumerate(np.packbits(has_value, axis=1)):
            groups.setdefault(mask.tobytes(), []).append(index)
        for indices in groups.values():
            masks = np.split(has_value[indices[0]], self._boundaries)
            if masks[0].sum() >= self._min_gene_count:
                parts = np.hsplit(values if len(groups) == 1 else values[indices], self._boundaries)
                inputs = list(map(GeneValues, parts, masks, strict=True))
                results[indices], sample_flags[indices] = self._estimate_group(inputs)
        return results, sample_flags

    def split_results(self, results: np.ndarray) -> list[pd.DataFrame]:
        """Return fractions, lower bounds, upper bounds, detection limits, and the column `fit`."""
        nodes = list(self.translation)
        labels = [self.outputs, nodes, nodes, nodes, ["fit"]]
        parts = np.hsplit(results, np.cumsum([len(x) for x in labels])[:-1])
        return [pd.DataFrame(part, columns=x) for part, x in zip(parts, labels, strict=True)]

    @cached_property
    def _aggregation(self) -> np.ndarray:
        return uncertainty.build_aggregation_matrix(self.outputs, self.translation)

    @cached_property
    def _requires_markers(self) -> np.ndarray:
        return self.outputs.isin(self.coverage.index)

    def _estimate_group(self, inputs: list[GeneValues]) -> tuple[np.ndarray, np.ndarray]:
        """Return the numeric results and the flags. `inputs` are the panel and extra genes."""
        is_measured = inputs[0].is_measured
        values = self._prepare_values(inputs[0])
        encoder = Encoder(self._panel, is_measured)
        features, reconstruction = encoder.encode_samples(values)
        fractions = self._signature.refine_fractions(
            average_predictions(self._networks, features), values, is_measured
        )
        missing_shares = uncertainty.compute_missing_marker_shares(
            self._markers, self._network_outputs, encoder
        )
        error_features = uncertainty.build_error_features(
            fractions, missing_shares, features, reconstruction
        )
        correlation = flags.compute_fit_correlation(
            encoder, features, reconstruction, self._signature.length_trend
        )
        is_ubiquitous = is_measured & (self._signature.min_expression > flags.UBIQUITOUS_LEVEL)
        half_widths = uncertainty.predict_half_widths(error_features, self._error_weights)
        prediction = Prediction(
            fractions=fractions,
            half_widths=half_widths,
            detection_limits=np.full_like(half_widths, np.nan),
            flags=flags.flag_input_errors(
                correlation < self._get_min_correlation(is_measured),
                inputs[0].values[:, is_ubiquitous],
            ),
            may_be_malignant=np.zeros(len(values), dtype=bool),
        )
        prediction = self._calibrate_prediction(prediction, inputs, error_features)
        is_missing = self._requires_markers.copy()
        is_missing[: len(self._network_outputs)] &= missing_shares[:-1] == 1
        results = np.column_stack([*self._compute_results(prediction, is_missing), correlation])
        is_empty = ~inputs[0].values.any(axis=1)
        results[is_empty] = np.nan
        return results, np.where(is_empty, flags.NO_EXPRESSION, prediction.flags)

    def _compute_results(self, prediction: Prediction, is_missing: np.ndarray) -> list[np.ndarray]:
        """Return fractions, lower and upper bounds, and limits; NaN for `is_missing` outputs."""
        aggregation = self._aggregation
        low, high = uncertainty.compute_intervals(
            prediction.fractions @ aggregation, prediction.half_widths
        )
        is_flagged = prediction.flags != ""
        low[is_flagged], high[is_flagged] = 0, 1
        is_cancer = [node == "cancer" for node in self.translation]
        high[np.ix_(prediction.may_be_malignant, is_cancer)] = 1
        is_node_missing = aggregation[is_missing].any(axis=0)
        by_node = (low, high, prediction.detection_limits)
        return [
            np.where(is_missing, np.nan, prediction.fractions),
            *(np.where(is_node_missing, np.nan, values) for values in by_node),
        ]

    def _locate_genes(self, expression: Expression, genes: pd.Index) -> np.ndarray:
        return locate_genes(expression, genes)

    def _prepare_values(self, panel_input: GeneValues) -> np.ndarray:
        return panel_input.values

    def _get_min_correlation(self, is_measured: np.ndarray) -> float:
        return flags.MIN_FIT_CORRELATION

    def _calibrate_prediction(
        self, prediction: Prediction, inputs: list[GeneValues], error_features: np.ndarray
    ) -> Prediction:
        if not self._reports_mrna:
            return prediction
        return replace(prediction, fractions=self._signature.convert_to_mrna(prediction.fractions))


class RemainderEstimator(Estimator):
    """The base for the shipped models, which have a remainder and a tumour's `cancer` column."""

    optional_types: tuple[str, ...] = OPTIONAL_TYPES

    def __init__(
        self,
        reference: Reference,
        expression: Expression,
        reports_mrna: bool,
        extra_gene_lists: Sequence[pd.Index] = (),
    ) -> None:
        super().__init__(reference, expression, reports_mrna, extra_gene_lists)
        self._tissue, self._is_array = expression.tissue, expression.platform == "array"
        self._compartments = Compartments.from_outputs(self.outputs, reference.tree)
        self.coverage = self.coverage.drop(REMAINDER)
        omitted = self.coverage.index[self.coverage["found"] == 0].intersection(self.optional_types)
        self.translation = {
            node: tuple(x for x in outputs if x == node or x not in omitted)
            for node, outputs in self.translation.items()
        }
        if self._tissue == "tumour":
            self.outputs = self.outputs.append(pd.Index(["cancer"]))
            self.translation = {**self.translation, "cancer": ("cancer",)}

    def _prepare_values(self, panel_input: GeneValues) -> np.ndarray:
        values = panel_input.values
        if not self._is_array:
            return values
        background = np.quantile(values[:, panel_input.is_measured], BACKGROUND_QUANTILE, axis=1)
        return (values - background[:, None]).clip(min=0)

    def _get_min_correlation(self, is_measured: np.ndarray) -> float:
        if self._is_array and is_measured.sum() >= flags.LARGE_PANEL_GENE_COUNT:
            return flags.MIN_ARRAY_FIT_CORRELATION
        return flags.MIN_FIT_CORRELATION

    def _append_cancer(
        self, prediction: Prediction, purity: np.ndarray, half_widths: np.ndarray
    ) -> Prediction:
        no_limit = np.full(len(purity), np.nan)
        return replace(
            prediction,
            fractions=self._compartments.separate_cancer(prediction.fractions, purity),
            half_widths=np.column_stack([prediction.half_widths, half_widths]),
            detection_limits=np.column_stack([prediction.detection_limits, no_limit]),
        )

    def _report_remainder_as_cancer(self, prediction: Prediction) -> Prediction:
        remainder = prediction.fractions @ self._compartments.is_remainder
        half_widths = prediction.half_widths[:, list(self.translation).index(REMAINDER)]
        return self._append_cancer(prediction, remainder, half_widths)


class TissueEstimator(RemainderEstimator):
    """The estimator of a model that is calibrated on human tumours, as the shipped one is."""

    def __init__(self, reference: Reference, expression: Expression, reports_mrna: bool) -> None:
        tables, platform = reference.tables, expression.platform
        self._totals = TotalsModel.from_tables(tables)
        gene_lists = [pd.Index(contrasts.read_contrasts()["gene"]), self._totals.genes]
        super().__init__(reference, expression, reports_mrna, gene_lists)
        self._solid_error_weights = tables["solid_errors"].to_numpy()
        self._nodes = tables["solid_errors"].columns
        self._limits = (
            tables["detection_limits"].loc[[f"blood_{platform}", f"solid_{platform}"]].to_numpy()
        )
        self._is_b_lineage = np.array(
            [reference.tree.is_within(x, "b") or x == "plasma" for x in self._network_outputs]
        )
        self._is_resident_output = self._network_outputs.isin(TISSUE_RESIDENT_TYPES)
        self._is_resident_node = self._nodes.isin(TISSUE_RESIDENT_TYPES)

    def _locate_genes(self, expression: Expression, genes: pd.Index) -> np.ndarray:
        """Omit genes of unknown length: their TPM from counts depends on the other rows."""
        has_length = ~np.isnan(get_gene_annotation("human").get_lengths(genes))
        return np.where(has_length, locate_genes(expression, genes), -1)

    def _calibrate_prediction(
        self, prediction: Prediction, inputs: list[GeneValues], error_features: np.ndarray
    ) -> Prediction:
        _, contrast_input, totals_input = inputs
        leukocytes = prediction.fractions @ self._compartments.is_leukocyte
        scores = contrasts.compute_scores(contrast_input.values, contrast_input.is_measured)
        kind_flags = flags.flag_sample_kinds(
            scores,
            leukocytes,
            prediction.fractions @ self._is_b_lineage,
            self._tissue,
        )
        prediction = replace(
            prediction,
            flags=np.where(prediction.flags == "", kind_flags, prediction.flags),
            may_be_malignant=leukocytes > flags.MAX_SOLID_LEUKOCYTES,
        )
        if self._reports_mrna:
            prediction = super()._calibrate_prediction(prediction, inputs, error_features)
            if self._tissue != "tumour":
                return prediction
            # Purity is a share of cells, so in shares of mRNA the whole remainder is cancer.
            return self._report_remainder_as_cancer(prediction)

        leukocyte_totals, purity = self._totals.predict_totals(
            totals_input.values, totals_input.is_measured
        ).T
        leukocyte_width, purity_width = self._totals.compute_half_widths(
            totals_input.is_measured, self._is_array
        )
        prediction = self._scale_leukocytes(
            prediction, leukocyte_totals, leukocyte_width, error_features
        )
        is_blood = (leukocytes >= FADE_RANGE[1]) & ~(scores["solid"] > contrasts.MAX_BLOOD_SCORE)
        if self._tissue in ("blood", None):
            prediction = self._remove_resident_traces(prediction, is_blood)
        if self._tissue != "tumour":
            return prediction
        return self._append_cancer(prediction, purity, np.full(len(purity), purity_width))

    def _scale_leukocytes(
        self,
        prediction: Prediction,
        leukocyte_totals: np.ndarray,
        leukocyte_half_width: float,
        error_features: np.ndarray,
    ) -> Prediction:
        """Calibrate solid samples, and blend the widths and limits of blood and solid tissue."""
        weights = self._compartments.compute_solid_weights(prediction.fractions)
        weights *= self._tissue != "blood"
        fractions = self._compartments.calibrate_fractions(
            prediction.fractions, leukocyte_totals, weights
        )
        solid_widths = uncertainty.predict_half_widths(
            uncertainty.replace_fraction_features(error_features, fractions),
            self._solid_error_weights,
        )
        solid_widths[:, self._nodes.get_loc("leukocyte")] = leukocyte_half_width
        blend = weights[:, None]
        return replace(
            prediction,
            fractions=fractions,
            half_widths=(1 - blend) * prediction.half_widths + blend * solid_widths,
            detection_limits=(1 - blend) * self._limits[0] + blend * self._limits[1],
        )

    def _remove_resident_traces(self, prediction: Prediction, is_blood: np.ndarray) -> Prediction:
        """Set tissue-resident types to 0 in blood, unless together they exceed their limit."""
        fractions, limits = prediction.fractions, prediction.detection_limits
        is_blood = is_blood & (fractions @ self._is_resident_output < RESIDENT_LIMIT_IN_BLOOD)
        is_trace = np.outer(is_blood, self._is_resident_output)
        is_raised = np.outer(is_blood, self._is_resident_node)
        return replace(
            prediction,
            fractions=normalise_rows(np.where(is_trace, 0, fractions)),
            detection_limits=np.where(is_raised, RESIDENT_LIMIT_IN_BLOOD, limits),
        )
