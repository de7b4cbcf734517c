"""Candidate signatures: genes that a type expresses above its contrast types in one source."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mixtruth.methods.xcell.training.rules import TrainingRules, are_contrast_types
from mixtruth.references.training.sources import Source

LOG2_MARGINS = (0, 0.1, 0.585, 1, 1.585, 2, 3, 4, 5)
# A gene must exceed the highest, the second highest or the third highest contrast type.
CONTRAST_RANKS = (0, 1, 2)
MIN_GENE_COUNT, MAX_GENE_COUNT = 8, 200
FALLBACK_GENE_COUNT = 25

MIN_OVEREXPRESSING_SHARE = 0.05
MIN_CANCER_LINE_COUNT = 5
# Keeps a twofold change among a few reads from counting as overexpression.
PSEUDOCOUNT = 3
# Cancer lines resemble these types, so the genes that they overexpress are valid markers of them.
CANCER_LIKE_TYPES = ("epithelial", "hepatocyte", "melanocyte", "neuron", "astrocyte", "cancer")


@dataclass(frozen=True, eq=False)
class CandidateSignature:
    cell_type: str
    source_name: str
    parameter_code: str
    """The quantile, margin and contrast rank, in the notation of the authors' script."""
    gene_indices: np.ndarray


def find_cancer_genes(sources: Sequence[Source]) -> np.ndarray | None:
    """Return whether each gene is twofold above its mode in 5% of the cancer lines.

    Return None if no bulk source has `MIN_CANCER_LINE_COUNT` of them.
    """
    masks = []
    for source in sources:
        values = source.samples_of("cancer")
        if values.shape[1] >= MIN_CANCER_LINE_COUNT and source.assay != "single_cell":
            logs = np.log2(values + PSEUDOCOUNT)
            masks.append(logs > _estimate_modes(logs)[:, None] + 1)
    if not masks:
        return None
    is_high = np.hstack(masks)
    return is_high.sum(axis=1) >= max(2, MIN_OVEREXPRESSING_SHARE * is_high.shape[1])


def _estimate_modes(values: np.ndarray) -> np.ndarray:
    """Return the median of the shortest interval that holds half of each row."""
    sorted_values, half_count = np.sort(values, axis=1), values.shape[1] // 2
    starts = (sorted_values[:, half_count:] - sorted_values[:, :-half_count]).argmin(axis=1)
    return sorted_values[np.arange(len(values)), starts + half_count // 2]


def find_candidates(
    source: Source,
    types: Collection[str],
    rules: TrainingRules,
    is_cancer_gene: np.ndarray | None = None,
) -> Iterator[CandidateSignature]:
    """Yield each combination of quantiles, margin and contrast rank that gives 8 to 200 genes."""
    contrasts = _generate_contrasts(source, types, rules, is_cancer_gene)
    for cell_type, quantile, levels, contrast_levels in contrasts:
        for margin in LOG2_MARGINS:
            for rank in CONTRAST_RANKS[: len(contrast_levels)]:
                gene_indices = np.flatnonzero(levels > contrast_levels[rank] + margin)
                if MIN_GENE_COUNT <= len(gene_indices) <= MAX_GENE_COUNT:
                    code = f"j{round(quantile * 100)}%d{margin}%n{rank + 1}"
                    yield CandidateSignature(cell_type, source.name, code, gene_indices)


def find_fallback_candidates(
    source: Source, types: Collection[str], rules: TrainingRules
) -> Iterator[CandidateSignature]:
    """Yield the genes with the largest margins, for types without any regular candidate."""
    for cell_type, quantile, levels, contrast_levels in _generate_contrasts(source, types, rules):
        margins = levels - contrast_levels[0]
        top_indices = np.argsort(-margins, kind="stable")[:FALLBACK_GENE_COUNT]
        gene_indices = np.sort(top_indices[margins[top_indices] > 0])
        if quantile == 0.25 and len(gene_indices):
            yield CandidateSignature(cell_type, source.name, "best", gene_indices)


def _generate_contrasts(
    source: Source,
    types: Collection[str],
    rules: TrainingRules,
    is_cancer_gene: np.ndarray | None = None,
) -> Iterator[tuple[str, float, np.ndarray, np.ndarray]]:
    """Yield a type, its low quantile, its levels, and the contrast types' in descending order."""
    source_types = [name for name in types if source.members(name).any()]
    if not source_types:
        return
    logs = rules.compute_log_values(source)
    quantiles = sorted({quantile for pair in rules.quantile_pairs for quantile in pair})
    levels = {}
    for name in {*source_types, *source.types}:
        values = np.quantile(logs[:, source.members(name)], quantiles, axis=1)
        is_cancer_like = any(rules.tree.is_within(name, group) for group in CANCER_LIKE_TYPES)
        if is_cancer_gene is not None and not is_cancer_like:
            values[:, is_cancer_gene] = 0
        levels[name] = dict(zip(quantiles, values, strict=True))

    for name in source_types:
        contrast_types = [x for x in source.types if are_contrast_types(name, x, rules.tree)]
        for low, high in rules.quantile_pairs if contrast_types else ():
            thresholds = [levels[other][high] for other in contrast_types]
            if rules.variant == "script":
                # The script ranks the type among its contrast types, and skips the highest.
                descending = -np.sort(-np.array([*thresholds, levels[name][high]]), axis=0)[1:]
            else:
                descending = -np.sort(-np.array(thresholds), axis=0)
            yield name, low, levels[name][low], descending
