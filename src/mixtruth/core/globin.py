"""Removing globin transcripts, which can be most of a whole-blood library without depletion."""

from functools import partial

import numpy as np

from mixtruth.core.conversion import MILLION, convert_to_linear, is_panel
from mixtruth.core.expression import Expression, take_rows
from mixtruth.core.notes import Note

_GLOBIN_GENES = r"HB(A1|A2|B|D|G1|G2)|Hbb|Hb[ab]-(a[123]|b[12st])|Hba[12]"
_REMOVAL_SHARES = (0.02, 0.05)
"""Removal is phased in between these shares of a sample, so that results are continuous."""
_PANEL_REMOVAL_SHARES = (0.2, 0.5)
"""Any gene is a much larger share of a panel's own sum."""


def remove_globin(expression: Expression) -> Expression:
    """Return RNA-seq as if globin had been depleted, or `expression` if it has little globin.

    Globin comes from red cells, and dilutes every other gene once samples are scaled to a million.
    """
    if expression.as_is or expression.platform != "rnaseq" or expression.scale == "transformed":
        return expression
    rows = np.flatnonzero(expression.genes.astype(str).str.fullmatch(_GLOBIN_GENES))
    if not len(rows):
        return expression
    # A panel's TPM are relative to the transcriptome, not to the panel's own sum.
    has_few_genes = is_panel(expression)
    min_total = MILLION if expression.unit == "tpm" and has_few_genes else 0.0
    limits = _PANEL_REMOVAL_SHARES if has_few_genes and not min_total else _REMOVAL_SHARES
    linear = convert_to_linear(expression)
    blocks = linear.iterate_blocks()
    shares = np.concatenate([_compute_shares(block, rows, min_total) for block in blocks])
    high_shares = shares[shares > limits[0]]
    if not len(high_shares):
        return expression
    message = (
        f"Globin genes make up {np.median(high_shares):.0%} (median; at most {shares.max():.0%}) "
        f"of {len(high_shares):,} of {len(shares):,} samples. Removed them before scaling, "
        f"entirely where they exceed {limits[1]:.0%}, so red cells are not in the result."
    )
    convert = partial(_remove_from_block, globin_rows=rows, min_total=min_total, limits=limits)
    return linear.apply_conversion(
        convert, Note("globin_removed", "info", message), "sample_for_rows"
    )


def _compute_shares(block: np.ndarray, rows: np.ndarray, min_total: float) -> np.ndarray:
    totals = block.sum(axis=0)
    has_missing = np.isnan(totals)
    totals[has_missing] = np.nansum(block[:, has_missing], axis=0)
    return np.nansum(block[rows], axis=0) / np.maximum(totals, max(min_total, np.finfo(float).tiny))


def _remove_from_block(
    block: np.ndarray,
    globin_rows: np.ndarray,
    min_total: float,
    limits: tuple[float, float],
    rows: np.ndarray | None = None,
) -> np.ndarray:
    shares = _compute_shares(block, globin_rows, min_total)
    removed_fractions = np.interp(shares, limits, (0, 1))
    remainders = 1 - shares * removed_fractions
    selected = block if rows is None else take_rows(block, rows)
    values = selected / np.where(remainders > 0, remainders, 1)
    values[globin_rows if rows is None else np.isin(rows, globin_rows)] *= 1 - removed_fractions
    return values
