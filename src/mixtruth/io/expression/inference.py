"""Inferring scale, platform and unit from the values. Ambiguous values raise `InputError`."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mixtruth.core.conversion import LOG_BASES, TRANSFORMED_MESSAGE
from mixtruth.core.expression import GeneMatrix, Platform, Scale, Unit
from mixtruth.core.genes import GeneAnnotation
from mixtruth.core.input_options import InputOptions
from mixtruth.core.notes import Note
from mixtruth.io.expression.cleaning import MatrixSummary
from mixtruth.io.expression.scales import SampleSubset
from mixtruth.io.expression.units import LinearSamples

_UNIT_DESCRIPTIONS = {
    "tpm": "RNA-seq TPM",
    "fpkm": "RNA-seq FPKM or an equivalent",
    "counts": "RNA-seq counts",
    "cpm": "RNA-seq CPM",
    "umi": "RNA-seq UMI or 3' tag counts",
    "intensity": "array intensities",
}


@dataclass(frozen=True)
class InferredMetadata:
    platform: Platform
    unit: Unit
    scale: Scale
    log_offset: float
    note: Note
    """Reports the result and the evidence for it."""


def infer_metadata(
    matrix: GeneMatrix,
    summary: MatrixSummary,
    annotation: GeneAnnotation,
    options: InputOptions,
    source_name: str,
) -> tuple[GeneMatrix, InferredMetadata]:
    """Return `matrix`, with natural logs converted to log2, and the metadata that describes it."""
    subset = SampleSubset(matrix, summary, annotation, options.as_is, source_name)
    scale = subset.infer_scale("log2" if options.scale == "ln" else options.scale)
    may_be_ln = not options.scale and not options.as_is
    if options.scale == "ln" or (may_be_ln and subset.is_natural_log(scale)):
        factor = math.log2(math.e)
        note = Note("log_base_changed", "info", "Changed natural logs to log2.")
        return infer_metadata(
            matrix.apply_conversion(partial(np.multiply, factor), note),
            replace(summary, minimum=summary.minimum * factor),
            annotation,
            replace(options, scale="log2"),
            source_name,
        )
    return matrix, _infer_from_linear(LinearSamples(subset, LOG_BASES.get(scale)), scale, options)


def _infer_from_linear(
    samples: LinearSamples, scale: Scale, options: InputOptions
) -> InferredMetadata:
    unit, evidence = options.unit or ("intensity" if options.platform == "array" else None), None
    if scale == "transformed":
        unit = unit or "tpm"
    elif unit != "intensity" and not options.scale and samples.is_variance_stabilised():
        scale, unit = "transformed", unit or "counts"
    elif unit is None:
        unit, evidence = samples.infer_unit(may_be_array=options.platform is None)
    platform: Platform = "array" if unit == "intensity" else "rnaseq"
    if platform == "array" and scale == "log2" and not options.scale:
        samples.subset.check_array_log_base()
    offset = samples.infer_log_offset() if scale in LOG_BASES and platform == "rnaseq" else 0.0

    formula = f"{scale}(x + {offset:g})" if offset else scale
    message = f"Read the values as {_UNIT_DESCRIPTIONS[unit]} ({formula})"
    if scale == "transformed":
        note = Note("scale_transformed", "info", f"{TRANSFORMED_MESSAGE}.")
    elif evidence:
        message += f", because {evidence}; if that is wrong, pass --unit."
        note = Note("unit_inferred", "info", message)
    elif unit in ("counts", "cpm") and samples.is_length_normalised():
        message += ", as declared, but they appear to be divided by gene length (--unit tpm)."
        note = Note("unit_contradicted", "info", message)
    else:
        note = Note("unit_declared", "info", f"{message}.")
    return InferredMetadata(platform, unit, scale, offset, note)
