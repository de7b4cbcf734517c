"""Selecting the model's gene panel, and fitting its factor model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from mixtruth.core.cell_types import CellTypeTree
from mixtruth.methods.mixtruth.panel import PSEUDOCOUNT, Panel
from mixtruth.methods.mixtruth.training.library import HETEROGENEOUS_TYPES, Library

PER_LINEAGE = 70
PER_PAIR = 30
MOST_GENES = 3000
NEIGHBOUR_COUNT = 4
STABLE_GENE_COUNT = 200
MARKERS_PER_OUTPUT = 25
MAX_FACTOR_COUNT = 48
# Backgrounds take up factors. Without more, unmeasured markers of T subsets are imputed poorly.
BACKGROUND_FACTOR_COUNT = 16
LINEAGES = ("b", "cd4_t", "cd8_t")


def select_genes(library: Library, outputs: Sequence[str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the indices of the panel's genes in `library`, and the markers of each output.

    The panel holds markers of each lineage, genes that separate each type from its nearest
    neighbours, and stably expressed genes as a baseline.
    """
    components = library.components
    logs = np.log(library.profiles + 2)
    levels = library.average_by_component(logs)
    sd = np.sqrt(np.maximum(library.average_by_component(logs**2) - levels**2, 0))
    for name in set(HETEROGENEOUS_TYPES) & set(components):
        # A gene that even a minority of cancers express is not a marker of another type.
        row = components.index(name)
        levels[row] = np.quantile(logs[library.component_shares[:, row] == 1], 0.8, axis=0)
    if len(library.backgrounds):
        row = components.index("cancer")
        background_level = np.quantile(np.log(library.backgrounds + 2), 0.85, axis=0)
        levels[row] = np.maximum(levels[row], background_level)
    is_output = np.isin(components, outputs)
    lineages = np.array([_get_lineage(name, library.tree) for name in components])
    is_rarely_measured = library.is_measured.mean(axis=0) < 0.6
    count_scale = min(1, MOST_GENES / (len(outputs) * (PER_LINEAGE + NEIGHBOUR_COUNT * PER_PAIR)))

    def select_top_genes(scores: np.ndarray, count: float) -> np.ndarray:
        return np.argsort(is_rarely_measured - scores, kind="stable")[: int(np.ceil(count))]

    stability = np.minimum(levels[is_output].mean(axis=0), 4.5) - 3 * levels[is_output].std(axis=0)
    selections = [select_top_genes(stability - sd[is_output].mean(axis=0), STABLE_GENE_COUNT)]
    markers = []
    for row, name in enumerate(components):
        is_other_output = is_output & (np.arange(len(levels)) != row)
        is_other_lineage = is_other_output & (lineages != lineages[row])
        others = levels[is_other_lineage if is_other_lineage.any() else is_other_output]
        margin = levels[row] - 0.3 * sd[row] - (others.max(axis=0) + others.mean(axis=0)) / 2
        top_genes = select_top_genes(
            margin, PER_LINEAGE * count_scale / (1 if is_output[row] else 4)
        )
        selections.append(top_genes)
        if not is_output[row]:
            continue
        indices = [index for index in top_genes[:MARKERS_PER_OUTPUT] if margin[index] > 0]
        markers += [(name, gene) for gene in library.genes[indices or top_genes[:1]]]
        distances = np.abs(levels - levels[row])[:, levels.max(axis=0) > 3].sum(axis=1)
        neighbours = sorted(np.flatnonzero(is_other_output), key=distances.__getitem__)
        for neighbour in neighbours[:NEIGHBOUR_COUNT]:
            contrast = (levels[row] - levels[neighbour]) / (1 + sd[row] + sd[neighbour])
            selections.append(select_top_genes(contrast, PER_PAIR * count_scale))
    gene_indices = np.unique(np.concatenate(selections))
    return gene_indices, pd.DataFrame(markers, columns=["cell_type", "gene"])


def _get_lineage(component: str, tree: CellTypeTree) -> str:
    if component in HETEROGENEOUS_TYPES:
        return HETEROGENEOUS_TYPES[0]
    return next((name for name in LINEAGES if tree.is_within(component, name)), component)


def fit_panel(genes: pd.Index, mixtures: np.ndarray, has_backgrounds: bool = False) -> Panel:
    """Fit the scale weights and the factor model to simulated `mixtures` (samples x genes)."""
    sqrt_values = np.sqrt(mixtures)
    sqrt_values *= 6 / sqrt_values.mean(axis=1, keepdims=True)
    mean_sqrt = sqrt_values.mean(axis=0)
    scale_weights = mean_sqrt / (sqrt_values.var(axis=0) + 1e-2)
    sqrt_scales = (sqrt_values @ scale_weights) / (mean_sqrt @ scale_weights)
    logs = np.log((sqrt_values / sqrt_scales[:, None]) ** 2 + PSEUDOCOUNT)
    mean, sd = logs.mean(axis=0), logs.std(axis=0)
    factor_count = min(
        MAX_FACTOR_COUNT + has_backgrounds * BACKGROUND_FACTOR_COUNT, len(genes) // 4
    )
    _, singular_values, directions = randomized_svd(
        (logs - mean) / sd, factor_count, random_state=0
    )
    loadings = directions.T * singular_values / np.float32(np.sqrt(len(logs)))
    return Panel(genes, mean_sqrt, scale_weights, mean, sd, loadings)
