"""Converting an expression matrix to the unit and scale that a method requires."""

from functools import partial
from typing import Literal

import numpy as np

from mixtruth.core.errors import NotApplicableError
from mixtruth.core.expression import Expression, take_rows
from mixtruth.core.genes import get_gene_annotation
from mixtruth.core.notes import Note

TargetScale = Literal["linear", "log2", "ranks"]

LOG_BASES = {"log2": 2.0, "log10": 10.0}
MILLION = 1e6
MIN_TOTAL = 1e-100
"""A sample with a smaller sum is empty: rescaling it would overflow."""
MIN_TRANSCRIPTOME_GENES = 5000
"""A matrix with fewer genes is treated as a subset of the transcriptome."""
TRANSFORMED_MESSAGE = "The values look standardised, min-max scaled, ranked or variance-stabilised"


def convert_expression(expression: Expression, target_scale: TargetScale) -> Expression:
    """Return a lazy view on `target_scale`, in TPM for RNA-seq. `ranks` accepts any scale."""
    if expression.scale not in ("linear", *LOG_BASES):
        return _check_transformed(expression, target_scale)
    if expression.as_is:
        return expression
    if expression.platform == "array":
        if target_scale in ("ranks", expression.scale):
            return expression
        if target_scale == "log2" and expression.scale == "log10":
            note = Note("log_base_changed", "info", "Changed log10 to log2.")
            change_base = partial(np.multiply, np.log2(10))
            return expression.apply_conversion(change_base, note, "value", scale="log2")
        linear = convert_to_linear(expression)
    else:
        linear = _to_tpm(convert_to_linear(expression), rescale=target_scale != "ranks")
    if target_scale != "log2":
        return linear
    note = Note("log_applied", "info", "Applied log2(x + 1).")
    return linear.apply_conversion(
        _compute_log2_plus_one, note, "value", scale="log2", log_offset=1.0
    )


def invert_log(block: np.ndarray, base: float, offset: float) -> np.ndarray:
    """Return `base ** block - offset`."""
    values = np.exp2(block if base == 2 else block * np.log2(base))
    if offset:
        values -= offset
        # Rounding in the file turns zeros into small positive or negative values.
        values[values < offset * 2e-3] = 0
    return values


def scale_to_million(
    expression: Expression, note: Note | None = None, lengths: np.ndarray | None = None
) -> Expression:
    """Scale each sample to a million, after dividing by the gene `lengths`, if any."""
    convert = partial(_compute_per_million, lengths=lengths)
    return expression.apply_conversion(convert, note, "sample_for_rows", unit="tpm")


def _check_transformed(expression: Expression, target_scale: TargetScale) -> Expression:
    if target_scale == "linear":
        raise NotApplicableError(
            f"{TRANSFORMED_MESSAGE}, which is not invertible, and this requires linear expression. "
            "Use TPM, counts or intensities, or pass --scale if the values are not transformed.",
            code="transformed_values",
        )
    message = f"Warning: {TRANSFORMED_MESSAGE.lower()}, so the scores are unreliable."
    return expression.add_notes(Note("transformed_values", "warning", message))


def convert_to_linear(expression: Expression) -> Expression:
    """Invert the log transform, if there is one, and keep the unit."""
    if expression.scale == "linear":
        return expression
    offset = expression.log_offset
    argument = f"x + {offset:g}" if offset else "x"
    return expression.apply_conversion(
        partial(invert_log, base=LOG_BASES[expression.scale], offset=offset),
        Note("log_inverted", "info", f"Inverted {expression.scale}({argument})."),
        "value",
        scale="linear",
        log_offset=0.0,
    )


def _to_tpm(expression: Expression, rescale: bool) -> Expression:
    if expression.unit in ("counts", "cpm"):
        return _convert_reads_to_tpm(expression)
    if not rescale or (expression.unit == "tpm" and is_panel(expression)):
        return expression
    note = Note("scaled_to_million", "info", "Scaled each sample to a million.")
    return scale_to_million(expression, note)


def _convert_reads_to_tpm(expression: Expression) -> Expression:
    lengths = get_gene_annotation(expression.species).get_lengths(expression.genes)
    is_unknown = np.isnan(lengths)
    if is_unknown.mean() > 0.9:
        message = "Scaled each sample to a million; these genes have no known length to divide by."
        return scale_to_million(expression, Note("gene_lengths_unknown", "info", message))
    lengths[is_unknown] = np.median(lengths[~is_unknown])
    message = f"Converted {expression.unit} to TPM with union exon lengths"
    if is_unknown.any():
        message += f" (the median for {is_unknown.sum():,} genes without one)"
    return scale_to_million(expression, Note("converted_to_tpm", "info", f"{message}."), lengths)


def is_panel(expression: Expression) -> bool:
    """A panel's TPM are relative to the transcriptome, so its own sum must not rescale them."""
    if len(expression.genes) >= MIN_TRANSCRIPTOME_GENES:
        return False
    return get_gene_annotation(expression.species).is_known(expression.genes).mean() > 0.5


def _compute_per_million(
    block: np.ndarray, lengths: np.ndarray | None, rows: np.ndarray | None = None
) -> np.ndarray:
    weights = np.ones(len(block)) if lengths is None else 1 / lengths
    totals = weights @ block
    has_missing = np.isnan(totals)
    totals[has_missing] = weights @ np.nan_to_num(block[:, has_missing])
    if rows is not None:
        block, lengths = take_rows(block, rows), None if lengths is None else lengths[rows]
    if lengths is not None:
        block = block / lengths[:, None]
    return block * (MILLION / np.where(totals >= MIN_TOTAL, totals, MILLION))


def _compute_log2_plus_one(block: np.ndarray) -> np.ndarray:
    values = block + 1
    return np.log2(values, out=values)
