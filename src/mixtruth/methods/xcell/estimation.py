"""xCell's scores: ssGSEA, calibration, spillover compensation and summary scores."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import CellTypeTree
from mixtruth.core.errors import NotApplicableError, build_unknown_name_error
from mixtruth.core.expression import BLOCK_SAMPLE_COUNT, Expression, Platform
from mixtruth.core.notes import Note
from mixtruth.core.translation import Translation, derive_translation
from mixtruth.methods.base import Fit
from mixtruth.methods.matching import count_coverage, locate_genes, require_genes
from mixtruth.methods.options import require_between
from mixtruth.methods.xcell.significance import compute_p_values, fit_nulls
from mixtruth.methods.xcell.variation import describe_dominant_type
from mixtruth.numerics.least_squares import solve_nonnegative_least_squares
from mixtruth.numerics.ssgsea import compute_ssgsea
from mixtruth.references.reference import Reference

MIN_GENE_COUNT = 5000
RAW_SCORE_UNIT = 5000
SHUFFLE_COUNT = 250
RECOMMENDED_SAMPLE_COUNT = 5
_IMMUNE_TYPES = (
    *("b", "cd4_t", "cd8_t", "nk", "monocyte", "macrophage", "myeloid_dendritic"),
    *("neutrophil", "eosinophil", "mast"),
)
_STROMAL_TYPES = ("adipocyte", "endothelial", "fibroblast")


@dataclass(frozen=True)
class Options:
    alpha: float = 0.5
    """The strength of spillover compensation, from 0 to 1."""
    cell_types: tuple[str, ...] = ()
    """The only types that the samples can contain. Default: all of the reference's."""
    parameters: Platform | None = None
    """The platform whose calibration and spillover to use. Default: the input's."""
    calibrate: bool = True
    p_values: Literal["none", "stored", "shuffled"] = "none"
    seed: int = 0

    def __post_init__(self) -> None:
        require_between("alpha", self.alpha, 0, 1)


def fit(expression: Expression, reference: Reference, options: Options) -> Fit:
    tables, platform = reference.tables, options.parameters or expression.platform
    if f"spillover_{platform}" not in tables:
        raise NotApplicableError(
            f"The xCell reference {reference.name!r} has no parameters for {platform} data. "
            "Train it on that platform, or select the other with the option `parameters`.",
            code="no_platform_parameters",
        )
    spillover, genes = tables[f"spillover_{platform}"], tables["genes"]["gene"]
    translation = reference.translation or derive_translation(
        spillover.index, additive=False, tree=reference.tree
    )
    outputs = _resolve_outputs(options.cell_types, spillover.index, translation, reference.tree)
    signatures = tables["signatures"][tables["signatures"]["cell_type"].isin(outputs)]

    matched_genes = genes[locate_genes(expression, genes) >= 0]
    # A reference with few genes could never reach the original's minimum.
    min_count = min(MIN_GENE_COUNT, len(genes) // 2)
    require_genes("xCell", expression, genes, len(matched_genes), min_count)
    markers = signatures.drop_duplicates(["cell_type", "gene"])
    coverage = count_coverage(markers["cell_type"], markers["gene"].isin(matched_genes))

    def compute_final_scores(raw_scores: pd.DataFrame) -> pd.DataFrame:
        if not (raw_scores.to_numpy() > 1e-6).any():
            raise NotApplicableError(
                "xCell scores the differences between samples, but all samples have identical "
                "gene ranks. Add different samples, or use another method, such as the default.",
                code="identical_samples",
            )
        calibration = tables[f"calibration_{platform}"]
        calibrated = transform_scores(raw_scores, calibration, options.calibrate)
        return compensate_spillover(calibrated, spillover, options.alpha)

    enrichment = compute_signature_scores(expression, signatures, genes)
    raw_scores = _average_by_type(enrichment - enrichment.min(), signatures)
    scores = compute_final_scores(raw_scores).reindex(columns=outputs)
    p_values = None
    if options.p_values == "shuffled":
        shuffled = _draw_shuffled_samples(expression, matched_genes, options.seed)
        null_scores = compute_final_scores(compute_raw_scores(shuffled, signatures, genes))
        p_values = compute_p_values(scores, fit_nulls(null_scores))
    elif options.p_values == "stored":
        p_values = compute_p_values(scores, _get_stored_nulls(reference, platform))
    if not options.cell_types:
        scores = pd.concat([scores, _compute_summary_scores(scores, translation)], axis=1)
        translation = {"leukocyte": ("ImmuneScore",), "stromal": ("StromaScore",), **translation}

    message = f"xCell ranked {len(matched_genes):,} of its {len(genes):,} genes."
    notes = [Note("genes_ranked", "info", message)]
    type_enrichment = _average_by_type(enrichment, signatures)
    notes += describe_dominant_type(type_enrichment, translation, len(matched_genes))
    if len(expression.samples) < RECOMMENDED_SAMPLE_COUNT:
        message = f"xCell has little variation to score in only {len(expression.samples)} samples."
        notes.append(Note("few_samples", "warning", message))
    return Fit(
        native=scores,
        measure="score",
        coverage=coverage,
        notes=tuple(notes),
        resolved_options={"parameters": platform},
        translation=translation,
        p_values=p_values,
    )


def compute_signature_scores(
    expression: Expression, signatures: pd.DataFrame, genes: Iterable[str]
) -> pd.DataFrame:
    """Return ssGSEA scores as samples x signatures, ranking only `genes`.

    `signatures` has the columns `signature` and `gene`. Those without an input gene are omitted.
    """
    universe = pd.Index(np.asarray(genes, dtype=object)).unique()
    rows = locate_genes(expression, universe)
    # With `as_is`, ties are broken by the input's row order.
    matched = np.flatnonzero(rows >= 0)
    matched = matched[np.argsort(rows[matched])]
    gene_indices = universe[matched].get_indexer(signatures["gene"])
    codes, names = pd.factorize(signatures["signature"][gene_indices >= 0])
    if not len(names):
        return pd.DataFrame(index=expression.samples)
    members = gene_indices[gene_indices >= 0][np.argsort(codes, kind="stable")]
    score_block = partial(
        compute_ssgsea,
        sets=np.split(members, np.cumsum(np.bincount(codes))[:-1]),
        rows=rows[matched],
        ties_in_row_order=expression.as_is,
    )
    return pd.DataFrame(expression.map_samples(score_block), expression.samples, names)


def compute_raw_scores(
    expression: Expression, signatures: pd.DataFrame, genes: Iterable[str]
) -> pd.DataFrame:
    """Return samples x types: the mean of a type's signature scores, each minus its minimum."""
    scores = compute_signature_scores(expression, signatures, genes)
    return _average_by_type(scores - scores.min(), signatures)


def _average_by_type(scores: pd.DataFrame, signatures: pd.DataFrame) -> pd.DataFrame:
    signature_types = signatures.drop_duplicates("signature").set_index("signature")["cell_type"]
    codes, types = pd.factorize(signature_types[scores.columns])
    weights = (codes[:, None] == np.arange(len(types))) / np.bincount(codes)
    return pd.DataFrame(scores.to_numpy() @ weights, scores.index, types)


def transform_scores(
    raw_scores: pd.DataFrame, calibration: pd.DataFrame, calibrate: bool = True
) -> pd.DataFrame:
    """Make `raw_scores` linear in abundance and, if `calibrate`, comparable between types."""
    power, scale = calibration.loc[raw_scores.columns, ["power", "scale"]].to_numpy().T
    shifted = (raw_scores - raw_scores.min()) / RAW_SCORE_UNIT
    return shifted**power / (2 * (scale if calibrate else 1))


def compensate_spillover(
    scores: pd.DataFrame, spillover: pd.DataFrame, alpha: float = 0.5
) -> pd.DataFrame:
    """Remove from each type's score the contribution of related types."""
    mixing = alpha * spillover.loc[scores.columns, scores.columns].to_numpy()
    np.fill_diagonal(mixing, 1)
    values = scores.to_numpy()
    blocks = np.split(values, range(BLOCK_SAMPLE_COUNT, len(values), BLOCK_SAMPLE_COUNT))
    solutions = np.concatenate([solve_nonnegative_least_squares(mixing, x) for x in blocks])
    return pd.DataFrame(solutions, scores.index, scores.columns)


def _resolve_outputs(
    names: tuple[str, ...], outputs: pd.Index, translation: Translation, tree: CellTypeTree
) -> list[str]:
    """Return the outputs for `names`, which are outputs or labels of nodes; all if it is empty."""
    selected: list[str] = []
    for name in names:
        node = tree.find_cell_type(name) or name
        matches = (name,) if name in outputs else translation.get(node, ())
        if not matches or not set(matches) <= set(outputs):
            raise build_unknown_name_error(
                "xCell cell type", name, outputs, code="unknown_cell_type"
            )
        selected += matches
    return list(dict.fromkeys(selected)) or list(outputs)


def _compute_summary_scores(scores: pd.DataFrame, translation: Translation) -> pd.DataFrame:
    summaries = pd.DataFrame(index=scores.index)
    for name, nodes, divisor in (
        ("ImmuneScore", _IMMUNE_TYPES, 1.5),
        ("StromaScore", _STROMAL_TYPES, 2),
    ):
        outputs = [output for node in nodes for output in translation.get(node, ())]
        if len(outputs) > 1:
            summaries[name] = scores[outputs].sum(axis=1, skipna=False) / divisor
    if summaries.shape[1] == 2:
        summaries["MicroenvironmentScore"] = summaries.sum(axis=1, skipna=False)
    return summaries


def _get_stored_nulls(reference: Reference, platform: str) -> pd.DataFrame:
    if f"nulls_{platform}" not in reference.tables:
        raise NotApplicableError(
            f"The xCell reference {reference.name!r} has no null distributions for {platform} "
            "data. Use p_values=shuffled.",
            code="no_stored_nulls",
        )
    return reference.tables[f"nulls_{platform}"]


def _draw_shuffled_samples(expression: Expression, genes: pd.Series, seed: int) -> Expression:
    """Return samples that are random permutations of the ranks of `genes`."""
    ranks = np.tile(np.arange(len(genes), dtype=np.float32), (SHUFFLE_COUNT, 1))
    matrix = np.random.default_rng(seed).permuted(ranks, axis=1).T
    shuffled = Expression(
        matrix, pd.Index(genes), pd.RangeIndex(SHUFFLE_COUNT), "array", "intensity"
    )
    return replace(shuffled, species=expression.species, mapper=expression.mapper)
