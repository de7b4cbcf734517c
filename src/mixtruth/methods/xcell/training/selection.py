"""Selecting the candidates that best separate their type in sources other than their own."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.expression import BLOCK_SAMPLE_COUNT
from mixtruth.core.progress import track_progress
from mixtruth.methods.xcell.training.candidates import CandidateSignature
from mixtruth.methods.xcell.training.rules import are_contrast_types
from mixtruth.numerics.ssgsea import compute_ssgsea
from mixtruth.references.training.sources import Source

SIGNATURES_PER_SOURCE = 3


def select_signatures(
    sources: Sequence[Source],
    candidates: Iterable[CandidateSignature],
    tree: CellTypeTree = DEFAULT_TREE,
) -> pd.DataFrame:
    """Return `signature`, `cell_type` and `gene`, with three signatures per type and source."""
    candidates_by_type: dict[str, list[CandidateSignature]] = defaultdict(list)
    for candidate in candidates:
        candidates_by_type[candidate.cell_type].append(candidate)
    rows = []
    for source in track_progress(sources, "Selecting xCell signatures"):
        eligible = {
            name: [x for x in group if x.source_name != source.name] or group
            for name, group in sorted(candidates_by_type.items())
            if source.members(name).any()
            and any(are_contrast_types(name, other, tree) for other in source.types)
        }
        scores = _score_candidates(source.values, [x for group in eligible.values() for x in group])
        for name, group in eligible.items():
            matrix = np.array([scores[candidate.gene_indices.tobytes()] for candidate in group])
            is_contrast = np.array([are_contrast_types(name, x, tree) for x in source.labels])
            separation = _compute_separation(
                matrix[:, source.members(name)], matrix[:, is_contrast]
            )
            top_indices = np.argsort(-separation, kind="stable")[:SIGNATURES_PER_SOURCE]
            for rank, index in enumerate(top_indices, 1):
                genes = source.genes[group[index].gene_indices]
                rows += [(f"{name}%{source.name}%{rank}", name, gene) for gene in genes]
    return pd.DataFrame(rows, columns=["signature", "cell_type", "gene"])


def _compute_separation(scores: np.ndarray, contrast_scores: np.ndarray) -> np.ndarray:
    """Return each row's Welch t of `scores` against `contrast_scores` without their minimum.

    One sample has no variance, so the margin over the highest contrast score is divided by the
    range of the contrast scores instead.
    """
    others = np.sort(contrast_scores, axis=1)[:, 1 if contrast_scores.shape[1] > 2 else 0 :]
    if min(scores.shape[1], others.shape[1]) == 1:
        score_range = np.ptp(others, axis=1) if others.shape[1] > 1 else 1.0
        return (scores.mean(axis=1) - others[:, -1]) / np.maximum(score_range, 1e-9)
    variance = sum(group.var(axis=1, ddof=1) / group.shape[1] for group in (scores, others))
    return (scores.mean(axis=1) - others.mean(axis=1)) / np.maximum(np.sqrt(variance), 1e-9)


def _score_candidates(
    values: np.ndarray, candidates: Sequence[CandidateSignature]
) -> dict[bytes, np.ndarray]:
    """Score each distinct gene set in every sample; many candidates have the same set."""
    gene_sets = {x.gene_indices.tobytes(): x.gene_indices for x in candidates}
    if not gene_sets:
        return {}
    blocks = np.split(
        values, range(BLOCK_SAMPLE_COUNT, values.shape[1], BLOCK_SAMPLE_COUNT), axis=1
    )
    scores = np.vstack(
        [compute_ssgsea(block.astype(float), list(gene_sets.values())) for block in blocks]
    )
    return dict(zip(gene_sets, scores.T, strict=True))
