"""Integrating studies on one scale: the consensus expression of each cell type, and its variance.

A study multiplies each gene by its own factor. The factors are estimated from the cell types that
studies share, so a type is not confounded with the study that measured it. ComBat would confound
them, because it assumes that every batch has the same composition of types.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import CellTypeTree
from mixtruth.core.conversion import MILLION
from mixtruth.core.errors import InputError, format_examples
from mixtruth.numerics.quantiles import map_to_quantiles
from mixtruth.references.training.sources import Source

TRANSCRIPTOME_GENE_COUNT = 12_000
ITERATION_COUNT = 8
MIN_GENE_COUNT = 50

# The weight of each assay's profile as an estimate of bulk RNA-seq.
ASSAY_WEIGHTS = {"rnaseq": 1.0, "single_cell": 0.4, "array": 0.2}

# The prior standard deviation of log2 expression, and its weight in units of studies.
PRIOR_LOG_SD = 0.7
PRIOR_WEIGHT = 0.5

type _Transform = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Atlas:
    expression: pd.DataFrame
    """Genes x cell types. Each column sums to a million."""
    log_sd: pd.DataFrame
    """The standard deviation of log2(expression + 1) among studies and replicates."""
    variance: pd.DataFrame
    """The same variation on the linear scale, where rare high values have more weight."""
    corrected: pd.DataFrame
    """Genes x (source, cell_type): each study's mean profile without its study effect."""
    study_log_sd: pd.Series
    """The standard deviation of each gene's log2 study factors."""
    tree: CellTypeTree

    @property
    def units_per_tpm(self) -> float:
        """Above 1 if the columns sum to a million over only part of the transcriptome."""
        return max(1.0, TRANSCRIPTOME_GENE_COUNT / len(self.expression))


def build_atlas(sources: Sequence[Source], types: Sequence[str]) -> Atlas:
    """Estimate the consensus of `types`. Other labels in `sources` help to link the studies."""
    genes = _require_shared_genes(sources, types)
    sources = _normalise_arrays([source.on_genes(genes) for source in sources])
    labels = list(dict.fromkeys([*types, *(label for source in sources for label in source.types)]))
    means = {
        (study_index, type_index): profile
        for study_index, source in enumerate(sources)
        for type_index, label in enumerate(labels)
        if (profile := source.profile(label)) is not None
    }
    study_indices, type_indices = np.array(list(means)).T
    weights = np.array([ASSAY_WEIGHTS[source.assay] for source in sources], dtype=np.float32)
    profiles = np.array(list(means.values()), dtype=np.float32)
    model = _StudyEffectModel(profiles, study_indices, type_indices, weights)

    def compute_variance(transform: _Transform, prior: np.ndarray) -> pd.DataFrame:
        squares = (transform(model.corrected) - transform(model.consensus[type_indices])) ** 2
        weight = model.sum_by_type(model.mask) + PRIOR_WEIGHT
        between = (model.sum_by_type(model.mask * squares) + PRIOR_WEIGHT * prior) / weight
        within = [_compute_replicate_variance(sources, name, transform) for name in types]
        return pd.DataFrame((between[: len(types)] + within).T, genes, types)

    is_requested = type_indices < len(types)
    columns = [(sources[study_index].name, labels[type_index]) for study_index, type_index in means]
    return Atlas(
        expression=pd.DataFrame(model.consensus[: len(types)].T, genes, types, dtype=float),
        log_sd=compute_variance(lambda x: np.log2(x + 1), np.square(PRIOR_LOG_SD)) ** 0.5,
        variance=compute_variance(np.asarray, (PRIOR_LOG_SD * np.log(2) * model.consensus) ** 2),
        corrected=pd.DataFrame(
            np.where(model.mask > 0, model.corrected, np.nan)[is_requested].T,
            genes,
            pd.MultiIndex.from_tuples(columns, names=["source", "cell_type"])[is_requested],
        ),
        study_log_sd=pd.Series(model.study_log_sd, genes, dtype=float),
        tree=sources[0].tree,
    )


class _StudyEffectModel:
    """Fits profile = size x study factor x consensus by updating the three in turn.

    Each row of `profiles` is the (study, type) pair given by `study_indices` and `type_indices`.
    The columns are genes. `mask` is 1 where a value was measured, and 0 elsewhere.
    """

    def __init__(
        self,
        profiles: np.ndarray,
        study_indices: np.ndarray,
        type_indices: np.ndarray,
        study_weights: np.ndarray,
    ) -> None:
        self.mask = (~np.isnan(profiles)).astype(np.float32)
        profiles = np.nan_to_num(profiles)
        type_membership = np.eye(type_indices.max() + 1, dtype=np.float32)[:, type_indices]
        self._type_weights = type_membership * study_weights[study_indices]
        study_membership = np.eye(len(study_weights), dtype=np.float32)[:, study_indices]
        shared_membership = study_membership * (np.bincount(type_indices)[type_indices] > 1)
        # The studies of the assay with the highest weight define the common scale.
        is_anchor = (study_weights == study_weights.max())[:, None]

        self.corrected = profiles * (MILLION / profiles.sum(axis=1, keepdims=True))
        # A pipeline that omits a gene, such as a mitochondrial one, may report it as 0.
        profile_counts = study_membership.sum(axis=1, keepdims=True)
        is_zero = study_membership @ self.corrected < 0.5 * profile_counts
        shared_counts = shared_membership.sum(axis=1, keepdims=True)
        is_expressed = (
            shared_membership @ self._compute_consensus()[type_indices] > 20 * shared_counts
        )
        self.mask[(is_zero & is_expressed)[study_indices]] = 0
        profiles *= self.mask

        factors = np.ones_like(profiles)
        for _ in range(ITERATION_COUNT):
            consensus = self._compute_consensus()
            expected = consensus[type_indices] * self.mask
            # Sizes are matched on square roots, which highly expressed genes cannot dominate.
            root_sizes = np.sqrt(expected).sum(axis=1) / np.sqrt(profiles / factors).sum(axis=1)
            scaled = profiles * root_sizes[:, None] ** 2
            # A gene that the shared types do not express has no information on its factor.
            prior = 3 + 0.1 * consensus.max(axis=0)
            evidence = shared_membership @ expected
            effects = np.log2((shared_membership @ scaled + prior) / (evidence + prior))
            reliability = evidence / (evidence + prior)
            anchor_weights = reliability * is_anchor
            anchor_sums = (anchor_weights * effects).sum(axis=0)
            effects -= reliability * anchor_sums / (anchor_weights.sum(axis=0) + 1e-3)
            factors = np.exp2(effects)[study_indices]
            self.corrected = scaled / factors
        self.consensus = self._compute_consensus()
        reliability *= study_weights[:, None]
        self.study_log_sd = np.sqrt(
            ((reliability * effects**2).sum(axis=0) + 0.25) / (reliability.sum(axis=0) + 1)
        )

    def sum_by_type(self, values: np.ndarray) -> np.ndarray:
        return self._type_weights @ values

    def _compute_consensus(self) -> np.ndarray:
        """Use a geometric mean, which is robust to one study's contaminated sample."""
        log_sums = self.sum_by_type(np.log1p(self.corrected) * self.mask)
        mean = np.expm1(log_sums / np.maximum(self.sum_by_type(self.mask), 1e-6))
        return mean * (MILLION / mean.sum(axis=1, keepdims=True))


def _require_shared_genes(sources: Sequence[Source], types: Sequence[str]) -> pd.Index:
    """Return the genes that, for each of `types`, at least one source measures."""
    gene_sets = [
        {
            gene
            for source in sources
            if (profile := source.profile(cell_type)) is not None
            for gene in source.genes[~np.isnan(profile)]
        }
        for cell_type in types
    ]
    genes = pd.Index(sorted(set.intersection(*gene_sets)), name="gene")
    largest_overlap = max((genes.intersection(source.genes) for source in sources), key=len)
    for source in sources:
        if (gene_count := len(largest_overlap.intersection(source.genes))) < MIN_GENE_COUNT:
            raise InputError(
                f"Only {gene_count} genes of {source.name} ({format_examples(source.genes)}) are "
                "measured in the other studies and in every type, but training requires "
                f"{MIN_GENE_COUNT}. Check that all sources have the same species and id type.",
                code="too_few_shared_genes",
            )
    return genes


def _normalise_arrays(sources: Sequence[Source]) -> list[Source]:
    """Map each array to the quantiles of an RNA-seq source or, if there is none, an array source.

    Intensities are compressed and never reach zero, so a factor per gene cannot do this.
    """
    candidates = [source for source in sources if source.assay != "array"] or sources
    template = max(candidates, key=lambda source: np.isfinite(source.values[:, 0]).sum())
    template_values = np.nan_to_num(template.values)
    quantiles = np.sort(template_values, axis=0).mean(axis=1)
    gene_levels = np.empty_like(quantiles)
    gene_levels[template_values.mean(axis=1).argsort(kind="stable")] = quantiles

    def normalise_source(source: Source) -> Source:
        is_measured = ~np.isnan(source.values).any(axis=1)
        values = np.full_like(source.values, np.nan)
        target = np.sort(gene_levels[is_measured])
        values[is_measured] = map_to_quantiles(source.values[is_measured], target)
        return replace(source, values=values)

    return [normalise_source(source) if source.assay == "array" else source for source in sources]


def _compute_replicate_variance(
    sources: Sequence[Source], cell_type: str, transform: _Transform
) -> np.ndarray:
    """Return the variance within a study, averaged over the studies that have replicates."""
    weighted_sum = np.zeros(len(sources[0].genes))
    total_weight = np.zeros(len(weighted_sum))
    for source in sources:
        samples = source.samples_of(cell_type)
        if samples.shape[1] > 1:
            variance = transform(samples).var(axis=1, ddof=1)
            weighted_sum += np.nan_to_num(variance) * ASSAY_WEIGHTS[source.assay]
            total_weight += np.isfinite(variance) * ASSAY_WEIGHTS[source.assay]
    return weighted_sum / np.maximum(total_weight, 1)
