"""The purified profiles from which training mixtures are simulated, on a common scale."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from mixtruth.core.cell_types import CellTypeTree
from mixtruth.core.genes import get_gene_annotation
from mixtruth.core.species import Species
from mixtruth.references.training.atlas import build_atlas
from mixtruth.references.training.markers import TECHNICAL_GENES
from mixtruth.references.training.sources import Source, get_major_children

# These types differ biologically between studies, so they cannot be used to estimate study effects.
HETEROGENEOUS_TYPES = ("cancer", "epithelial")
ARRAY_WEIGHT = 0.4
# Profiles are scaled to about TPM, regardless of the number of genes.
MEAN_EXPRESSION = 50.0
MAX_SCALING_EXPRESSION = 400 * MEAN_EXPRESSION
# The prior sd of log expression among donors, which replicates update.
PRIOR_DONOR_SD = 0.32
_GENE_ATTRIBUTES = (
    "profiles",
    "study_effects",
    "donor_effects",
    "donor_sd",
    "is_measured",
    "backgrounds",
)


@dataclass(frozen=True, eq=False)
class Library:
    """Study-corrected profiles. The arrays in `_GENE_ATTRIBUTES` have genes as the last axis."""

    genes: pd.Index
    components: tuple[str, ...]
    """The finest labels, of which mixtures are composed."""
    tree: CellTypeTree
    species: Species | None
    profiles: np.ndarray
    component_shares: np.ndarray
    """Profiles x components. A profile of a parent type is divided among its subsets."""
    weights: np.ndarray
    """Each profile's sampling weight. A study's total is sublinear in its sample count."""
    is_tissue: np.ndarray
    """Whether each profile is of cells from tissue."""
    study_effects: np.ndarray
    """The log factors that were removed from each study."""
    donor_effects: np.ndarray
    """Log differences among a study's samples of one type."""
    donor_sd: np.ndarray
    """Each gene's sd of those differences, in the types that express it."""
    is_measured: np.ndarray
    """Studies x genes."""
    backgrounds: np.ndarray
    """Profiles of parenchyma and of tumours, which are blended into `cancer`. May have no rows."""
    background_weights: np.ndarray
    """The probability of drawing each background."""

    def select_genes(self, gene_indices: np.ndarray) -> Library:
        arrays: dict[str, Any] = {
            name: np.ascontiguousarray(getattr(self, name)[..., gene_indices])
            for name in _GENE_ATTRIBUTES
        }
        return replace(self, genes=self.genes[gene_indices], **arrays)

    def average_by_component(self, values: np.ndarray) -> np.ndarray:
        """Reduce profiles x genes to components x genes, using single-component profiles only."""
        weights = (self.component_shares == 1) * self.weights[:, None]
        return (weights / weights.sum(axis=0)).T @ values

    def compute_sampling_weights(self, tissue_weight: float) -> np.ndarray:
        return np.where(self.is_tissue, tissue_weight * self.weights, self.weights)


def compute_length_trend(genes: pd.Index, species: Species | None) -> np.ndarray:
    """Return the log factors by which counts differ from TPM."""
    log_lengths = pd.Series(np.log(get_gene_annotation(species).get_lengths(genes)))
    return (log_lengths - log_lengths.mean()).fillna(0).clip(-2, 2).to_numpy(np.float32)


def build_library(
    sources: Sequence[Source],
    tissue_source_names: Collection[str],
    tree: CellTypeTree,
    species: Species | None,
) -> Library:
    """Remove each source's study effect from its samples, and impute its unmeasured genes."""
    labels = sorted({label for source in sources for label in source.types})
    components = tuple(label for label in labels if not is_divisible(label, labels, tree))
    anchors = [label for label in labels if label not in HETEROGENEOUS_TYPES] or labels
    atlas = build_atlas([_qualify_labels(source, anchors) for source in sources], anchors)
    genes = atlas.expression.index[~atlas.expression.index.str.fullmatch(TECHNICAL_GENES)]
    sources = [source.on_genes(genes) for source in sources]

    profiles, profile_records, study_effects, replicates = [], [], [], []
    for source in sources:
        groups = {label: scale_profiles(source.samples_of(label).T) for label in source.types}
        means = {label: samples.mean(axis=0) for label, samples in groups.items()}
        corrected = {
            label: scale_profiles(atlas.corrected[source.name, label][genes].to_numpy())
            for label in source.types
            if label in anchors
        }
        effect = _compute_study_effect([means[x] for x in corrected], list(corrected.values()))
        if corrected:
            study_effects.append(effect)
        for label, samples in groups.items():
            mean = corrected[label] if label in corrected else means[label] / np.exp(effect)
            profiles.append(mean * (samples + 1) / (means[label] + 1))
            weight = len(samples) ** -0.6 * (ARRAY_WEIGHT if source.assay == "array" else 1)
            profile_records += [(label, weight, source.name in tissue_source_names)] * len(samples)
            if len(samples) > 2 and source.assay == "rnaseq" and label not in HETEROGENEOUS_TYPES:
                replicates.append(np.nan_to_num(samples))

    profile_labels, weights, is_tissue = map(np.array, zip(*profile_records, strict=True))
    imputed = _impute_genes(np.concatenate(profiles), profile_labels)
    zeros = np.zeros((1, len(genes)), dtype=np.float32)
    logs = [np.log(samples + 10) for samples in replicates] or [zeros]
    library = Library(
        genes=genes,
        components=components,
        tree=tree,
        species=species,
        profiles=scale_profiles(imputed).astype(np.float32),
        component_shares=(profile_labels[:, None] == np.array(components)).astype(np.float32),
        weights=weights.astype(np.float32),
        is_tissue=is_tissue,
        study_effects=np.array(study_effects or zeros, dtype=np.float32),
        donor_effects=np.concatenate([x - x.mean(axis=0) for x in logs], dtype=np.float32),
        donor_sd=_estimate_donor_sd(replicates or [zeros]),
        is_measured=np.array([~np.isnan(source.values).all(axis=1) for source in sources]),
        backgrounds=zeros[:0],
        background_weights=np.zeros(0),
    )
    return _cap_impurities(_decompose_parent_profiles(library, profile_labels))


def is_divisible(label: str, labels: Sequence[str], tree: CellTypeTree) -> bool:
    """Return whether `labels` cover all major subsets of `label`."""
    subsets = get_major_children(label, tree)
    return bool(subsets) and all(x in labels or is_divisible(x, labels, tree) for x in subsets)


def _qualify_labels(source: Source, anchors: Sequence[str]) -> Source:
    """Make labels outside `anchors` unique to `source`, so that they link no studies."""
    labels = [x if x in anchors else f"{x} of {source.name}" for x in source.labels]
    return replace(source, labels=np.array(labels, dtype=object))


def scale_profiles(values: np.ndarray) -> np.ndarray:
    """Scale each profile to `MEAN_EXPRESSION`, capping the contribution of any one gene."""
    values = values * (MEAN_EXPRESSION / np.nanmean(values, axis=-1, keepdims=True))
    capped_mean = np.nanmean(np.minimum(values, MAX_SCALING_EXPRESSION), axis=-1, keepdims=True)
    return values * (MEAN_EXPRESSION / capped_mean)


def _compute_study_effect(
    observed: Sequence[np.ndarray], corrected: Sequence[np.ndarray]
) -> np.ndarray:
    pseudocount = 3 * max(len(observed), 1)
    ratio = (np.sum(observed, axis=0) + pseudocount) / (np.sum(corrected, axis=0) + pseudocount)
    return np.nan_to_num(np.log(ratio))


def _estimate_donor_sd(replicates: Sequence[np.ndarray]) -> np.ndarray:
    means = np.array([samples.mean(axis=0) for samples in replicates])
    variances = np.array([np.log(samples + 3).var(axis=0) for samples in replicates])
    degrees_of_freedom = np.array([[len(samples) - 1] for samples in replicates])
    weights = np.sqrt(degrees_of_freedom) * means / (means.max(axis=0) + 10)
    variance = ((weights * variances).sum(axis=0) + PRIOR_DONOR_SD**2) / (weights.sum(axis=0) + 1)
    return np.sqrt(variance, dtype=np.float32)


def _impute_genes(profiles: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Replace NaN by the gene's mean for the same label or, failing that, the labels' median."""
    means = pd.DataFrame(np.log1p(profiles)).groupby(labels).mean()
    means = means.where(means.notna(), means.median(), axis=1)
    return np.where(np.isnan(profiles), np.expm1(means.loc[labels].to_numpy()), profiles)


def _decompose_parent_profiles(library: Library, labels: np.ndarray) -> Library:
    """Estimate the subset shares of each parent-type profile, on genes that separate subsets."""
    logs = library.average_by_component(np.log(library.profiles + 2))
    shares = library.component_shares.copy()
    for label in set(labels) - set(library.components):
        subsets = np.flatnonzero([library.tree.is_within(x, label) for x in library.components])
        gene_indices = np.argsort(np.ptp(logs[subsets], axis=0))[-300:]
        design = np.exp(logs[subsets][:, gene_indices])
        for row in np.flatnonzero(labels == label):
            target = library.profiles[row, gene_indices] + 2
            weights = 1 / (design.mean(axis=0) + target + 10)
            amounts = nnls((design * weights).T, target * weights)[0]
            shares[row, subsets] = amounts / amounts.sum()
    return replace(library, component_shares=shares)


def _cap_impurities(library: Library) -> Library:
    """Cap other types' markers in sorted profiles near their mean level, as sorting is impure."""
    logs = library.average_by_component(np.log1p(library.profiles))
    expected = np.exp(library.component_shares @ logs)
    is_heterogeneous = np.isin(library.components, HETEROGENEOUS_TYPES)
    is_sorted = ~library.is_tissue & ~library.component_shares[:, is_heterogeneous].any(axis=1)
    is_impurity = (expected < np.exp(logs.max(axis=0)) / 20) & is_sorted[:, None]
    capped = np.where(is_impurity, np.minimum(library.profiles, 1.5 * expected), library.profiles)
    return replace(library, profiles=capped)


def compute_effect_directions(effects: np.ndarray, count: int) -> np.ndarray:
    """Return `count` directions whose sum, with standard normal weights, varies like `effects`."""
    _, singular_values, directions = np.linalg.svd(effects, full_matrices=False)
    scaled = singular_values[:count, None] * directions[:count] / np.sqrt(len(effects))
    return scaled.astype(np.float32)
