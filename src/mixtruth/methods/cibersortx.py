"""CIBERSORT with batch correction after CIBERSORTx's B-mode, in the DREAM Challenge's two phases.

The original is closed source. This follows its published description and was not compared with it.

Reference tables: `signature` (gene x type, linear) and, optionally, `compartments` (gene x
leukocyte, endothelial, fibroblast, cancer) for the first phase.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import CellTypeTree
from mixtruth.core.errors import NotApplicableError
from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.core.translation import derive_translation
from mixtruth.methods import cibersort
from mixtruth.methods.as_is import invert_log_as_original
from mixtruth.methods.base import Fit, Method, TrainingResult
from mixtruth.methods.cibersort import fit_regression, materialise_expression
from mixtruth.methods.matching import match_signature
from mixtruth.numerics.combat import apply_combat
from mixtruth.numerics.quantiles import normalise_quantiles
from mixtruth.numerics.rows import normalise_rows
from mixtruth.references.lookup import load_reference, select_for_species
from mixtruth.references.reference import Reference
from mixtruth.references.user_files import read_signature_tables

if TYPE_CHECKING:
    from mixtruth.references.training.atlas import Atlas
    from mixtruth.references.training.data import TrainingData

IMMUNE = "leukocyte"
COMPARTMENTS = (IMMUNE, "endothelial", "fibroblast", "cancer")
RECOMMENDED_SAMPLE_COUNT = 10
# None is an undeclared tissue, which may contain stromal cells.
_TWO_PHASE_TISSUES = ("tumour", "solid", None)


@dataclass(frozen=True)
class Options:
    batch_correction: bool = True
    compartments: Literal["reference", "builtin", "none"] | None = None
    """The source of the signature that first splits samples into immune, stromal and cancer cells.

    Default: `reference` if it has one and the tissue is tumour, solid or undeclared.
    """
    qn: bool = False


def fit(expression: Expression, reference: Reference, options: Options) -> Fit:
    expression = invert_log_as_original(expression)
    if options.qn:
        expression = normalise_quantiles(expression)
    message = "This follows the published description of CIBERSORTx and was not compared with it."
    notes = [Note("not_compared_with_original", "info", message)]
    source = options.compartments or "none"
    can_split = expression.tissue in _TWO_PHASE_TISSUES and "compartments" in reference.tables
    if options.compartments is None and can_split:
        try:
            match_signature("CIBERSORTx", expression, reference.tables["compartments"])
            source = "reference"
        except NotApplicableError:
            message = (
                "The input has too few genes to estimate stromal and cancer cells, so fractions "
                "are relative to the signature's types."
            )
            notes.append(Note("compartments_skipped", "warning", message))

    fractions, details, coverage = _fit_phase(expression, reference.tables["signature"], options)
    translation, tree = reference.translation, reference.tree
    if source != "none":
        signature = _get_compartment_signature(reference, source)
        compartments, _, compartment_coverage = _fit_phase(expression, signature, options)
        non_immune = compartments.drop(columns=IMMUNE)
        immune_types = [x for x in fractions if not _overlaps_any(x, non_immune.columns, tree)]
        totals = fractions[immune_types].sum(axis=1)
        factors = compartments[IMMUNE] / totals.where(totals > 0, 1)
        fractions = fractions[immune_types].mul(factors, axis=0).join(non_immune)
        coverage = pd.concat([coverage.loc[immune_types], compartment_coverage.drop(index=IMMUNE)])
        if translation:
            additions = derive_translation(non_immune.columns, additive=True, tree=tree)
            translation = {**translation, **additions}

    if options.batch_correction and len(expression.samples) < RECOMMENDED_SAMPLE_COUNT:
        message = f"Batch correction is unstable with under {RECOMMENDED_SAMPLE_COUNT} samples."
        notes.append(Note("few_samples", "warning", message))
    return Fit(
        native=fractions,
        measure="relative fraction",
        details=details,
        coverage=coverage,
        notes=tuple(notes),
        resolved_options={"compartments": source},
        translation=translation,
    )


def _get_compartment_signature(reference: Reference, source: str) -> pd.DataFrame:
    if source == "builtin":
        reference = select_for_species(load_reference(METHOD, "builtin"), reference.species)
    if "compartments" not in reference.tables:
        raise NotApplicableError(
            f"The reference {reference.name!r} has no signature for the first phase. "
            "Set the option compartments to builtin or none.",
            code="no_compartment_signature",
        )
    return reference.tables["compartments"]


def _overlaps_any(output: str, cell_types: pd.Index, tree: CellTypeTree) -> bool:
    node = tree.find_cell_type(output) or output
    return any(tree.types_overlap(node, name) for name in cell_types)


def _fit_phase(
    expression: Expression, full_signature: pd.DataFrame, options: Options
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the fractions, details and coverage for one signature."""
    signature, rows, coverage = match_signature("CIBERSORTx", expression, full_signature)
    mixtures = materialise_expression(expression.take_genes(rows))
    weights, details = fit_regression(mixtures, signature)
    if options.batch_correction:
        corrected = _correct_batch_effects(mixtures, signature, normalise_rows(weights))
        weights, details = fit_regression(corrected, signature)
    fractions = pd.DataFrame(normalise_rows(weights), columns=signature.columns)
    return fractions.reindex(columns=full_signature.columns), details, coverage


def _correct_batch_effects(
    mixtures: Expression, signature: pd.DataFrame, fractions: np.ndarray
) -> Expression:
    """Apply ComBat to two batches: the samples, and their reconstructions from `signature`."""
    values = np.maximum(mixtures.to_frame().to_numpy(), 0)
    is_fitted = np.isfinite(fractions[:, 0])
    if (fitted_count := is_fitted.sum()) < 2:
        return mixtures
    reconstructions = signature.to_numpy() @ fractions[is_fitted].T
    log_values = np.log2(np.hstack([values[:, is_fitted], reconstructions]) + 1)
    corrected = apply_combat(log_values, np.repeat([0, 1], fitted_count))[:, :fitted_count]
    values[:, is_fitted] = np.maximum(np.exp2(corrected) - 1, 0)
    return replace(mixtures, matrix=values)


def train_reference(data: TrainingData) -> TrainingResult:
    """Train CIBERSORT's signature, and one for `COMPARTMENTS` if they partition the types."""
    result, markers = cibersort.train_reference(data), data.markers
    groups = {
        name: members
        for name in COMPARTMENTS
        if (members := [x for x in markers.types if data.tree.is_within(x, name)])
    }
    member_count = sum(map(len, groups.values()))
    if IMMUNE not in groups or len(groups) < 2 or member_count < len(markers.types):
        return result
    signature = cibersort.build_signature(_merge_types(markers.atlas, groups), markers, groups)
    return replace(result, tables=result.tables | {"compartments": signature})


def _merge_types(atlas: Atlas, groups: dict[str, list[str]]) -> Atlas:
    """Merge each group into one type, whose variance includes the variance among its members."""
    from mixtruth.references.training.precision import get_typical_shares

    def average_groups(table: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            {name: table[x] @ get_typical_shares(x, atlas.tree) for name, x in groups.items()}
        )

    means = average_groups(atlas.expression)
    variance = average_groups(atlas.variance + atlas.expression**2) - means**2
    return replace(atlas, expression=means, log_sd=average_groups(atlas.log_sd), variance=variance)


METHOD: Method[Options] = Method(
    name="cibersortx",
    title="CIBERSORTx",
    citation="Newman et al., Nature Biotechnology 2019, doi:10.1038/s41587-019-0114-2",
    fit=fit,
    options=Options,
    needs="linear",
    min_samples=3,
    depends_on_cohort=True,
    default_reference=None,
    licence_advice=cibersort.LM22_ADVICE,
    read_reference=read_signature_tables,
    train_reference=train_reference,
    trains_from_markers=True,
)
