"""The preprocessing of the R originals, which applies only to input with `as_is`."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mixtruth.core.conversion import LOG_BASES
from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.references.reference import LOG_SCALE_THRESHOLD


def invert_log_as_original(expression: Expression) -> Expression:
    """Apply the rule of CIBERSORT and quanTIseq: a matrix with a low maximum is log2."""
    if not expression.as_is or max(expression.map_blocks(np.max)) >= LOG_SCALE_THRESHOLD:
        return expression
    message = f"Applied 2^x, as the original does when every value is below {LOG_SCALE_THRESHOLD}."
    note = Note("log_inverted", "info", message)
    return expression.apply_conversion(np.exp2, note, "value", scale="linear")


def get_log_scale_warnings(expression: Expression) -> tuple[Note, ...]:
    """Return a warning for log input, for originals that require linear values without checking."""
    if not expression.as_is or expression.scale not in LOG_BASES:
        return ()
    message = (
        f"Warning: the values are {expression.scale}, which this method cannot use and --as-is "
        "does not invert. Pass linear values, or omit --as-is."
    )
    return (Note("log_values_as_is", "warning", message),)


def merge_duplicates_by_median(expression: Expression, names: pd.Index | None = None) -> Expression:
    """Merge rows with equal `names` (by default, gene ids). Drop rows whose name is missing."""
    if names is None and expression.genes.is_unique:
        return expression
    codes, unique_names = pd.factorize(expression.genes if names is None else names)
    merged = expression.apply_conversion(partial(_merge_rows, codes=codes))
    return replace(merged, genes=pd.Index(unique_names))


def _merge_rows(block: np.ndarray, codes: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(codes >= 0)
    _, first_indices, counts = np.unique(codes[rows], return_index=True, return_counts=True)
    merged = block[rows[first_indices]]
    duplicate_rows = rows[counts[codes[rows]] > 1]
    merged[counts > 1] = pd.DataFrame(block[duplicate_rows]).groupby(codes[duplicate_rows]).median()
    return merged
