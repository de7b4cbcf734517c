"""The designs of the Tumor Deconvolution DREAM Challenge (White et al. 2024, Nat Commun 15:7362).

Each takes the biological bounds of the types to mix. With all 14 fine types and cancer it is the
design that the paper describes; with other types, the same rules apply to those types.
"""

import numpy as np
import pandas as pd

from mixtruth.admixtures.bounds import is_feasible, make_equal_bounds, require_feasible
from mixtruth.admixtures.broken_stick import sample_broken_sticks
from mixtruth.admixtures.designs import (
    BATCHES,
    MIN_CANDIDATE_COUNT,
    Design,
    concatenate_designs,
    sample_within_bounds,
)
from mixtruth.admixtures.extremal import select_extremal

CHAIN_COUNT = 5
PERCENT = 0.01

BIOLOGICAL_MIXTURE_COUNT = 60
BIOLOGICAL_CANCER_PERCENTS = range(20, 81)
UNCONSTRAINED_MIXTURE_COUNT = 36
UNCONSTRAINED_CANCER_RANGES = ((0.2, 0.3), (0.4, 0.5), (0.6, 0.7))
SIGNAL_RANGE = (0.2, 0.35)
BACKGROUND_RANGE = (0.01, 0.5)

# Similar types: a mixture has a large fraction of one, the signal, and none of the decoy.
_SIMILAR_TYPES = (
    ("naive_cd4_t", "memory_cd4_t"),
    ("naive_cd8_t", "memory_cd8_t"),
    ("naive_b", "memory_b"),
    ("regulatory_t", "naive_cd4_t"),
)
SIGNAL_DECOY_PAIRS = (
    ("monocyte", "myeloid_dendritic"),
    ("macrophage", "monocyte"),
    ("myeloid_dendritic", "macrophage"),
    *(ordered for pair in _SIMILAR_TYPES for ordered in (pair, pair[::-1])),
)

LOW_RNA_TYPES = ("neutrophil", "naive_cd8_t", "memory_b")
"""Part of the Challenge's design, but omitted from its in vitro mixtures."""

STICKS_PER_BATCH = 15
POINTS_PER_CHAIN = 4


def design_in_vitro(bounds: pd.DataFrame, rng: np.random.Generator) -> Design:
    """Design 96 mixtures in integer percent: 60 biological (BM), 36 signal and decoy (RM)."""
    biological = _sample_biological_mixtures(bounds.round(2), rng)
    unconstrained, pairs = _sample_unconstrained_mixtures(bounds.index, rng)
    return concatenate_designs(
        [
            _build_series(biological, bounds.index, "BM", "biological", ("DS2", "DS1")),
            _build_series(
                unconstrained, bounds.index, "RM", "unconstrained", ("DS4", "DS3"), **pairs
            ),
        ]
    )


def design_in_silico(bounds: pd.DataFrame, rng: np.random.Generator) -> Design:
    """Design 140 mixtures: 15 unconstrained and 20 biological per cancer and batch."""

    def draw_unconstrained() -> np.ndarray:
        return sample_broken_sticks(make_equal_bounds(bounds.index), STICKS_PER_BATCH, rng)

    def draw_biological() -> np.ndarray:
        chains = [
            sample_within_bounds(bounds, POINTS_PER_CHAIN, rng, extremal=True)
            for _ in range(CHAIN_COUNT)
        ]
        return np.concatenate(chains)

    designs = []
    for subset, line, distribution, draw_batch in (
        ("AA", "BRCA", "unconstrained", draw_unconstrained),
        ("AB", "CRC", "unconstrained", draw_unconstrained),
        ("AE", "BRCA", "biological", draw_biological),
        ("AF", "CRC", "biological", draw_biological),
    ):
        rows = np.concatenate([draw_batch() for _ in BATCHES])
        annotations = {"subset": subset, "distribution": distribution, "cancer_line": line}
        designs.append(
            Design.from_rows(rows, bounds.index, subset, batch=_assign_batches(rows), **annotations)
        )
    return concatenate_designs(designs)


def _sample_biological_mixtures(bounds: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Select extremal mixtures, round-robin over the cancer fractions that `bounds` allow."""
    require_feasible(bounds, 1.0)
    non_cancer_bounds = bounds.drop(index="cancer", errors="ignore")
    percents = [0]
    if "cancer" in bounds.index:
        low, high = np.rint(bounds.loc["cancer"] / PERCENT).astype(int)
        feasible = [
            p for p in range(low, high + 1) if is_feasible(non_cancer_bounds, 1 - p * PERCENT)
        ]
        percents = [p for p in feasible if p in BIOLOGICAL_CANCER_PERCENTS] or feasible

    groups = []
    for percent in percents:
        total = 1 - percent * PERCENT
        chains = [
            sample_within_bounds(non_cancer_bounds, MIN_CANDIDATE_COUNT, rng, total=total)
            for _ in range(CHAIN_COUNT)
        ]
        rows = np.rint(np.concatenate(chains) / PERCENT).astype(int)
        rows = rows[rows.sum(axis=1) == 100 - percent]
        group = pd.DataFrame(rows, columns=non_cancer_bounds.index).drop_duplicates()
        groups.append(group.assign(cancer=percent))
    candidates = pd.concat(groups)
    rows = candidates[bounds.index].to_numpy()
    return (
        rows[select_extremal(rows, BIOLOGICAL_MIXTURE_COUNT, candidates["cancer"].to_numpy())] / 100
    )


def _sample_unconstrained_mixtures(
    types: pd.Index, rng: np.random.Generator
) -> tuple[np.ndarray, dict[str, list[str | None]]]:
    """Return extremal mixtures, round-robin over signal-decoy pairs, and each one's pair."""
    pairs: list[tuple[str, str | None]] = [
        pair for pair in SIGNAL_DECOY_PAIRS if set(pair) <= set(types)
    ]
    # Without similar types, each type is the signal in turn.
    pairs = pairs or [(name, None) for name in types if name != "cancer"]
    groups = []
    for pair_index, (signal, decoy) in enumerate(pairs):
        bounds = make_equal_bounds(types, *BACKGROUND_RANGE)
        bounds.loc[signal] = SIGNAL_RANGE
        bounds.loc[types == decoy] = 0.0
        variants = [bounds]
        if "cancer" in types:
            variants = [bounds.copy() for _ in UNCONSTRAINED_CANCER_RANGES]
            for variant, cancer in zip(variants, UNCONSTRAINED_CANCER_RANGES, strict=True):
                variant.loc["cancer"] = cancer
        for variant in [v for v in variants if is_feasible(v, 1.0)] or variants:
            sticks = sample_broken_sticks(
                variant, MIN_CANDIDATE_COUNT, rng, step=PERCENT, min_first_cut=PERCENT
            )
            groups.append(
                np.c_[np.rint(sticks / PERCENT), np.full(MIN_CANDIDATE_COUNT, pair_index)]
            )
    candidates = np.concatenate(groups)
    rows, pair_indices = candidates[:, :-1], candidates[:, -1].astype(int)
    selected = select_extremal(rows, UNCONSTRAINED_MIXTURE_COUNT, pair_indices)
    signals, decoys = zip(
        *(pairs[pair_index] for pair_index in pair_indices[selected]), strict=True
    )
    return rows[selected] / 100, {"signal": list(signals), "decoy": list(decoys)}


def _build_series(
    rows: np.ndarray,
    types: pd.Index,
    prefix: str,
    distribution: str,
    subsets: tuple[str, str],
    **annotations: object,
) -> Design:
    """Assign colorectal cancer to odd-numbered mixtures and breast cancer to even ones."""
    return Design.from_rows(
        rows,
        types,
        prefix,
        batch=_assign_batches(rows),
        subset=np.resize(subsets, len(rows)),
        distribution=distribution,
        cancer_line=np.resize(["CRC", "BRCA"], len(rows)),
        **annotations,
    )


def _assign_batches(rows: np.ndarray) -> np.ndarray:
    return np.repeat(BATCHES, len(rows) // 2)
