"""Detecting cohorts in which xCell, which scores differences between samples, misses a type."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixtruth.core.notes import Note
from mixtruth.core.translation import Translation

_MAJOR_TYPES = ("b", "cd4_t", "cd8_t", "nk", "monocyte", "macrophage", "neutrophil")
_STROMAL_TYPES = ("endothelial", "fibroblast")
_MIN_EXCESS_PER_GENE = 0.2
"""Enrichment scores are proportional to the number of ranked genes."""
_MIN_NEUTROPHIL_EXCESS_PER_GENE = 0.36
"""Public whole blood reaches 0.32, and sorted neutrophils start at 0.4."""


def describe_dominant_type(
    enrichment: pd.DataFrame, translation: Translation, gene_count: int
) -> Iterator[Note]:
    """Yield a warning if one type is far above the others in every row of samples x outputs."""
    outputs = {
        translation[node][0]: node
        for node in (*_MAJOR_TYPES, *_STROMAL_TYPES)
        if node in translation and translation[node][0] in enrichment
    }
    baseline_outputs = [output for output, node in outputs.items() if node in _MAJOR_TYPES]
    if len(baseline_outputs) < 3:
        return
    baselines = enrichment[baseline_outputs].median(axis=1)
    excess = enrichment[list(outputs)].sub(baselines, axis=0).min()
    is_neutrophil = excess.index.map(outputs) == "neutrophil"
    thresholds = np.where(is_neutrophil, _MIN_NEUTROPHIL_EXCESS_PER_GENE, _MIN_EXCESS_PER_GENE)
    if len(excess := excess[excess > thresholds * gene_count]):
        message = (
            f"The samples vary too little for xCell: {excess.idxmax()!r} dominates all of them, as "
            "in sorted cells. xCell scores only differences, so that type can score 0 and absent "
            "types highest. Add different samples, or use the default method."
        )
        yield Note("low_variation", "warning", message)
