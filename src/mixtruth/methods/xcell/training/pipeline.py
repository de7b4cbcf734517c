"""The complete training of an xCell reference (Aran, Hu and Butte 2017)."""

from collections.abc import Sequence
from functools import reduce
from typing import get_args

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import CellTypeTree
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.expression import Platform
from mixtruth.core.notes import Note
from mixtruth.methods.xcell.estimation import transform_scores
from mixtruth.methods.xcell.training.calibration import fit_powers
from mixtruth.methods.xcell.training.candidates import (
    MIN_CANCER_LINE_COUNT,
    CandidateSignature,
    find_cancer_genes,
    find_candidates,
    find_fallback_candidates,
)
from mixtruth.methods.xcell.training.dilution import DilutionSimulator
from mixtruth.methods.xcell.training.nulls import simulate_nulls
from mixtruth.methods.xcell.training.rules import TrainingRules
from mixtruth.methods.xcell.training.selection import select_signatures
from mixtruth.methods.xcell.training.spillover import (
    build_calibration_table,
    build_spillover_matrix,
    measure_responses,
)
from mixtruth.references.training.sources import Source

MIN_SHARED_GENE_COUNT = 200
MIN_SAMPLES_FOR_HOLD_OUT = 5


def train_xcell(
    sources: Sequence[Source],
    types: Sequence[str],
    *,
    background: Sequence[Source] = (),
    rules: TrainingRules | None = None,
    seed: int = 0,
) -> tuple[dict[str, pd.DataFrame], list[Note]]:
    """Return xCell's tables for `types`, and notes. Other labels serve as contrast types."""
    rules, rng = rules or TrainingRules(), np.random.default_rng(seed)
    genes = _require_shared_genes(sources)
    sources = [source.on_genes(genes) for source in sources]
    is_cancer_gene = find_cancer_genes([source.on_genes(genes) for source in background])
    notes = [_describe_cancer_filter(is_cancer_gene)] if background else []
    sources, test_sources = zip(*(_split_source(x, rules, rng) for x in sources), strict=True)

    signatures = _learn_signatures(sources, types, rules, is_cancer_gene)
    scored_types = [name for name in types if name in set(signatures["cell_type"])]
    if len(scored_types) < 2:
        raise InputError(
            f"xCell requires signatures for at least 2 cell types, but found {len(scored_types)}: "
            "no genes separate the others. Check the labels, or exclude xcell with --method.",
            code="too_few_signatures",
        )
    if omitted_types := [name for name in types if name not in scored_types]:
        message = (
            f"xCell omits {format_examples(omitted_types, 20)}: no source has genes that separate "
            "them from other types."
        )
        notes.append(Note("xcell_types_omitted", "warning", message))

    simulators = {
        platform: DilutionSimulator(platform, platform_sources, scored_types, signatures, rules)
        for platform in get_args(Platform)
        if (
            platform_sources := [
                x for x in sources if x.platform == platform and x.has_any(scored_types)
            ]
        )
    }
    tables = {"genes": genes.to_frame(index=False), "signatures": signatures}
    tables |= _build_platform_tables(simulators, scored_types, rng)
    if len(simulators) == 1:
        message = f"xCell: both platforms use the parameters fitted on {next(iter(simulators))}."
        notes.append(Note("xcell_single_platform", "info", message))
    return tables, notes + _evaluate_held_out(test_sources, simulators, tables, rules.tree)


def _require_shared_genes(sources: Sequence[Source]) -> pd.Index:
    measured_genes = (source.genes[~np.isnan(source.values).any(axis=1)] for source in sources)
    genes = reduce(pd.Index.intersection, measured_genes).sort_values().rename("gene")
    if len(genes) < MIN_SHARED_GENE_COUNT:
        raise InputError(
            f"xCell requires {MIN_SHARED_GENE_COUNT} genes that all sources share, but they share "
            f"{len(genes)}. Remove the source with the fewest genes, or exclude xcell with "
            "--method.",
            code="too_few_shared_genes",
        )
    return genes


def _describe_cancer_filter(is_cancer_gene: np.ndarray | None) -> Note:
    if is_cancer_gene is None:
        message = (
            "xCell filtered no genes: that requires a background set with "
            f"{MIN_CANCER_LINE_COUNT} bulk samples labelled cancer."
        )
        return Note("xcell_cancer_filter_skipped", "warning", message)
    message = f"xCell excludes {is_cancer_gene.sum():,} genes that cancer lines overexpress."
    return Note("xcell_cancer_genes_excluded", "info", message)


def _split_source(
    source: Source, rules: TrainingRules, rng: np.random.Generator
) -> tuple[Source, Source]:
    """Return the training samples and the held-out test samples."""
    is_held_out = np.zeros(len(source.labels), dtype=bool)
    for name in source.types if rules.hold_out else ():
        if len(indices := np.flatnonzero(source.labels == name)) >= MIN_SAMPLES_FOR_HOLD_OUT:
            is_held_out[rng.choice(indices)] = True
    return source.subset(~is_held_out), source.subset(is_held_out)


def _learn_signatures(
    sources: Sequence[Source],
    types: Sequence[str],
    rules: TrainingRules,
    is_cancer_gene: np.ndarray | None,
) -> pd.DataFrame:
    candidates: list[CandidateSignature] = []
    for source in sources:
        candidates += find_candidates(source, types, rules, is_cancer_gene)
    remaining_types = sorted(set(types) - {candidate.cell_type for candidate in candidates})
    for source in sources:
        candidates += find_fallback_candidates(source, remaining_types, rules)
    return select_signatures(sources, candidates, rules.tree)


def _build_platform_tables(
    simulators: dict[Platform, DilutionSimulator], types: Sequence[str], rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """Parameters missing on a platform come from the other one or else from the mean over types."""
    index = pd.Index(types, name="cell_type")
    fitted_powers = {platform: fit_powers(simulator) for platform, simulator in simulators.items()}
    linear_parameters = pd.Series({"a": 1.0, "b": 1.0, "c": 1.0})
    powers, measured_responses = {}, {}
    for platform, simulator in simulators.items():
        table = _fill_from_other_platform(fitted_powers, platform).reindex(index)
        powers[platform] = table.fillna(table.mean().fillna(linear_parameters))
        measured_responses[platform] = measure_responses(simulator, powers[platform])

    tables: dict[str, pd.DataFrame] = {}
    for platform, simulator in simulators.items():
        responses = _fill_from_other_platform(measured_responses, platform)
        responses = responses.reindex(index, columns=list(types))
        calibration = build_calibration_table(powers[platform], responses)
        spillover = build_spillover_matrix(responses, simulator.tree)
        nulls = simulate_nulls(simulator, calibration, spillover, rng)
        for target in [platform] if len(simulators) > 1 else get_args(Platform):
            tables |= {
                f"calibration_{target}": calibration,
                f"spillover_{target}": spillover,
                f"nulls_{target}": nulls,
            }
    return tables


def _fill_from_other_platform(
    tables: dict[Platform, pd.DataFrame], platform: Platform
) -> pd.DataFrame:
    return reduce(pd.DataFrame.combine_first, tables.values(), tables[platform])


def _evaluate_held_out(
    test_sources: Sequence[Source],
    simulators: dict[Platform, DilutionSimulator],
    tables: dict[str, pd.DataFrame],
    tree: CellTypeTree,
) -> list[Note]:
    """Count the held-out samples that score highest for their label, among their source's types."""
    is_correct: list[bool] = []
    for source in test_sources:
        simulator = simulators.get(source.platform)
        if simulator and len(types := [x for x in source.types if x in simulator.cell_types]) > 1:
            raw_scores = simulator.score_mixtures(source.values.astype(float), types)
            scores = transform_scores(raw_scores, tables[f"calibration_{source.platform}"])
            is_correct += [
                tree.types_overlap(label, prediction)
                for label, prediction in zip(source.labels, scores.idxmax(axis=1), strict=True)
                if label in types
            ]
    if not is_correct:
        return []
    message = (
        f"xCell scored {sum(is_correct)} of {len(is_correct)} held-out samples highest for their "
        "own type."
    )
    return [Note("xcell_held_out_accuracy", "info", message)]
