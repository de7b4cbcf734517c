"""The mixtruth method: networks trained on simulated studies, then one least-squares step.

Its reference holds the tables of a `Panel`, the networks and a `Signature`; `markers` (cell_type,
gene); and `errors` (one column per node). The shipped reference adds the tables of a
`TotalsModel`, `solid_errors`, and `detection_limits` (tissue and platform x nodes). A reference
from `train` holds the tables of an `AtlasEstimator`, with or without those of a network.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from mixtruth.core.errors import format_examples
from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.core.translation import translate
from mixtruth.methods.base import Fit, Intervals, Method, TrainingResult
from mixtruth.methods.mixtruth.atlas_estimator import AtlasEstimator, add_remainder, build_intervals
from mixtruth.methods.mixtruth.estimator import Estimator, TissueEstimator
from mixtruth.methods.mixtruth.mouse import MouseEstimator
from mixtruth.methods.mixtruth.solid_tissue import REMAINDER
from mixtruth.references.reference import Reference

if TYPE_CHECKING:
    from mixtruth.references.training.data import TrainingData


@dataclass(frozen=True)
class Options:
    fractions: Literal["cells", "mrna"] = "cells"


def fit(expression: Expression, reference: Reference, options: Options) -> Fit:
    """Estimate the fractions, intervals and flag of each sample, independently of the others."""
    fit_model = _fit_atlas if "transcriptome" in reference.tables else _fit_networks
    return fit_model(expression, reference, options.fractions == "mrna")


def _fit_atlas(expression: Expression, reference: Reference, reports_mrna: bool) -> Fit:
    estimator = AtlasEstimator(reference, expression, reports_mrna)
    shares, details = estimator.estimate_samples()
    if "errors" in reference.tables:
        network_shares = _fit_networks(expression, reference, reports_mrna).native
        shares = (shares + network_shares[shares.columns]) / 2
    fractions = add_remainder(shares, details["excess"])
    translation = {**(reference.translation or {}), REMAINDER: (REMAINDER,)}
    message = (
        f"The column {REMAINDER} is a lower bound on the cells that the reference lacks: the share "
        "of mRNA that none of its types can explain. It is 0 on arrays."
    )
    return Fit(
        native=fractions,
        measure="mRNA fraction" if reports_mrna else "cell fraction",
        details=details.drop(columns="excess"),
        coverage=estimator.coverage,
        notes=(
            Note("remainder_column", "info", message),
            *_describe_missing_markers(fractions.set_axis(expression.samples)),
        ),
        translation=translation,
        intervals=build_intervals(translate(fractions, translation), details),
    )


def _fit_networks(expression: Expression, reference: Reference, reports_mrna: bool) -> Fit:
    is_calibrated = "totals" in reference.tables
    estimator_class: type[Estimator] = TissueEstimator if is_calibrated else Estimator
    if reference.species == "mouse" and "state_types" in reference.tables:
        estimator_class = MouseEstimator
    estimator = estimator_class(reference, expression, reports_mrna)
    blocks = expression.take_genes(estimator.input_rows).map_blocks(estimator)
    results, flags = map(np.concatenate, zip(*blocks, strict=True))
    fractions, low, high, limits, details = estimator.split_results(results)
    limits = limits.dropna(how="all", axis=1)
    return Fit(
        native=fractions,
        measure="mRNA fraction" if reports_mrna else "cell fraction",
        details=details.assign(flag=flags),
        coverage=estimator.coverage,
        notes=(
            _describe_remainder(estimator.outputs, is_calibrated, reports_mrna),
            *_describe_missing_markers(fractions.set_axis(expression.samples)),
        ),
        translation=estimator.translation,
        intervals=Intervals(low, high),
        detection_limits=limits if len(limits.columns) else None,
    )


def train_reference(data: TrainingData) -> TrainingResult:
    from mixtruth.methods.mixtruth.training.pipeline import train_from_data

    return train_from_data(data)


def _describe_remainder(outputs: pd.Index, is_calibrated: bool, reports_mrna: bool) -> Note:
    if not is_calibrated and "cancer" not in outputs and REMAINDER not in outputs:
        message = "The fractions are shares of the reference's cell types, not of other cells."
        return Note("no_remainder", "info", message)
    if "cancer" in outputs and (reports_mrna or not is_calibrated):
        message = "The column cancer is the remainder: cancer, and any other cells not listed."
    elif "cancer" in outputs:
        message = (
            f"The column cancer is the share of malignant cells, and {REMAINDER} that of all cells "
            "not listed. Normal tissue that is given as a tumour also reads as cancer."
        )
    else:
        message = (
            f"The column {REMAINDER} holds all cells not listed, malignant ones included. For "
            "tumours, --tissue tumour reports those as cancer."
        )
    return Note("remainder_column", "info", message)


def _describe_missing_markers(fractions: pd.DataFrame) -> tuple[Note, ...]:
    """Explain NaN in individual samples, which coverage, counted over all samples, does not."""
    is_missing = fractions.dropna(how="all").dropna(how="all", axis=1).isna()
    if not is_missing.any(axis=None):
        return ()
    samples = format_examples(is_missing.index[is_missing.any(axis=1)], 10)
    cell_types = format_examples(is_missing.columns[is_missing.any()], 10)
    message = (
        f"Some samples ({samples}) have no value for any marker gene of a type ({cell_types}). "
        "In those samples, that type and every total that includes it are missing."
    )
    return (Note("sample_markers_missing", "warning", message),)


METHOD = Method(
    name="mixtruth",
    title="mixtruth",
    citation="mixtruth's own method: see docs/model.md",
    fit=fit,
    options=Options,
    needs="linear",
    default_reference="builtin",
    takes_gaps=True,
    train_reference=train_reference,
    mrna_options={"fractions": "mrna"},
)
