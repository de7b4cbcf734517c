"""Matching a reference's genes to the rows of an expression matrix."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from mixtruth.core.errors import NotApplicableError, format_examples
from mixtruth.core.expression import Expression
from mixtruth.core.genes import get_gene_annotation

MIN_SIGNATURE_SHARE = 0.1
FALLBACK_MARKER_COUNT = 5


def locate_genes(expression: Expression, genes: Iterable[str]) -> np.ndarray:
    """Return the index of the first row of each of `genes`, or -1 if there is none.

    Unless `expression.as_is`, an absent gene is also matched by its current symbol, provided
    that no other of `genes` matches that row.
    """
    codes, names = pd.factorize(np.asarray(genes, dtype=object))
    rows = _find_first_rows(expression.genes, names)
    absent = np.flatnonzero(rows < 0)
    if len(absent) and not expression.as_is:
        symbols = get_gene_annotation(expression.species).to_symbols(names[absent])
        symbol_rows = _find_first_rows(expression.genes, symbols)
        is_unused = ~np.isin(symbol_rows, rows) & ~pd.Index(symbol_rows).duplicated()
        rows[absent[is_unused]] = symbol_rows[is_unused]
    return rows[codes]


def _find_first_rows(index: pd.Index, names: np.ndarray) -> np.ndarray:
    if index.is_unique:
        return index.get_indexer(names)
    first_rows = np.flatnonzero(~index.duplicated())
    return np.append(first_rows, -1)[index[first_rows].get_indexer(names)]


def require_genes(
    title: str, expression: Expression, genes: Iterable[str], match_count: int, min_count: int
) -> None:
    """Raise `NotApplicableError` if fewer than `min_count` of the reference's `genes` match."""
    if match_count >= min_count:
        return
    reference_genes = pd.unique(np.asarray(genes, dtype=object))
    row_count = expression.input_row_count or len(expression.genes)
    raise NotApplicableError(
        f"Too few shared genes: the input has {row_count:,} rows with "
        f"{len(expression.genes):,} genes, of which {match_count:,} match; {title} requires "
        f"{min_count:,} of its reference's {len(reference_genes):,}. Check that the input ids "
        f"({format_examples(expression.genes)}) have the type and species of the reference's "
        f"({format_examples(reference_genes)}), or use a method that requires fewer genes.",
        code="too_few_genes",
    )


def count_coverage(outputs: Iterable[str], is_matched: np.ndarray) -> pd.DataFrame:
    """Count each output's markers (`wanted`) and matches (`found`), from one entry per marker."""
    codes, names = pd.factorize(np.asarray(outputs, dtype=object))
    counts = {"wanted": np.bincount(codes), "found": np.bincount(codes, is_matched).astype(int)}
    return pd.DataFrame(counts, index=names)


def match_signature(
    title: str, expression: Expression, signature: pd.DataFrame
) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame]:
    """Return `signature` restricted to the input's genes, their row indices, and the coverage.

    A type that expresses none of those genes cannot be fitted, so its column is dropped.
    """
    rows = locate_genes(expression, signature.index)
    is_matched = rows >= 0
    min_count = signature.shape[1]
    if not expression.as_is:
        min_count = max(min_count, round(MIN_SIGNATURE_SHARE * len(signature)))
    require_genes(title, expression, signature.index, int(is_matched.sum()), min_count)

    values = signature.to_numpy()
    # A type's markers are the genes whose maximum it has, or else those where it is closest to it.
    relative = values / np.maximum(values.max(axis=1, keepdims=True), np.finfo(float).tiny)
    fallback_thresholds = np.sort(relative, axis=0)[-min(FALLBACK_MARKER_COUNT, len(values))]
    thresholds = np.where((relative == 1).any(axis=0), 1, fallback_thresholds)
    is_marker = (relative >= thresholds) & (values > 0)
    counts = {"wanted": is_marker.sum(axis=0), "found": is_marker[is_matched].sum(axis=0)}
    matched_signature = signature.loc[is_matched, values[is_matched].any(axis=0)]
    return matched_signature, rows[is_matched], pd.DataFrame(counts, index=signature.columns)


def require_full_rank(title: str, design: np.ndarray) -> None:
    norms = np.linalg.norm(design, axis=0)
    # The solvers square the condition number, so the tolerance is half of float64's digits.
    if not norms.all() or np.linalg.matrix_rank(design / norms, rtol=1e-7) < design.shape[1]:
        raise NotApplicableError(
            f"{title} cannot distinguish its reference's cell types on the {len(design):,} genes "
            "that it shares with the input. Provide more genes, or a reference with fewer types.",
            code="collinear_cell_types",
        )
