"""Separating samples from numeric columns that describe genes or are derived from samples.

This runs after parsing and orientation, so it can use the values, and no heading is a gene.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from mixtruth.core.errors import format_examples
from mixtruth.core.notes import Note
from mixtruth.io.expression.raw import RawMatrix

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_GENOMESTUDIO_SIGNAL = re.compile(r"[-.:_ ]?AVG[._ ]Signal[-.:_ ]?", re.IGNORECASE)
_AGGREGATE_WORDS = frozenset({"mean", "avg", "ave", "average", "median"})
_STATISTIC_WORDS = frozenset(
    {"stderr", "stdev", "stddev", "variance", "nbeads", "narrays", "zscore"}
)
_CONTRAST_WORDS = frozenset({"vs", "versus"})
_CONDITIONAL_WORDS = frozenset({"sd", "std", "se", "sem", "cv", "var", "min", "max", "fc", "ratio"})
"""These also occur in sample names (SD is stable disease), so they require further evidence."""
_PROBABILITY_WORDS = frozenset(
    {"fdr", "p", "q", "qval", "qvalue", "adj", "bh", "bonferroni", "prob", "probability", "svalue"}
    | {"detection", "ppee", "ppde"}
)
_TEST_HEADING = re.compile(r"[tfz](stat(istic)?|value|score)|statistic|dispersion", re.I)
_EXAMINED_ROWS = 2000
_MIN_ROWS_FOR_EVIDENCE = 50
_OUTER_COLUMNS = 30


def select_sample_columns(raw: RawMatrix) -> RawMatrix:
    """Return `raw` without statistics, group means and gene coordinates, which a note names."""
    is_signal = np.array([bool(_GENOMESTUDIO_SIGNAL.search(name)) for name in raw.columns])
    if is_signal.any():
        raw = _keep_columns(raw, is_signal)
        names = [_GENOMESTUDIO_SIGNAL.sub("", name) or name for name in raw.columns]
        return replace(raw, columns=pd.Index(names, dtype=object), unit="intensity")
    is_sample = ~(_find_statistics(raw) | _find_by_values(raw))
    # A table that has only group means is a signature, or a table of averaged samples.
    return _keep_columns(raw, is_sample) if is_sample.any() else raw


def _keep_columns(raw: RawMatrix, is_sample: np.ndarray) -> RawMatrix:
    if is_sample.all():
        return raw
    message = f"These columns are not samples: {format_examples(raw.columns[~is_sample], 12)}."
    return replace(
        raw,
        values=raw.values[:, :][:, is_sample],
        columns=raw.columns[is_sample],
        notes=(*raw.notes, Note("derived_columns_ignored", "info", message)),
    )


def _find_statistics(raw: RawMatrix) -> np.ndarray:
    headings = [tuple(word.lower() for word in _WORD.findall(name)) for name in raw.columns]
    is_aggregate = np.array([not _AGGREGATE_WORDS.isdisjoint(words) for words in headings])
    groups = {_remove_statistic_words(headings[i]) for i in np.flatnonzero(is_aggregate)}
    is_statistic = np.array(
        [
            not _STATISTIC_WORDS.isdisjoint(words)
            or _is_contrast(words)
            or _TEST_HEADING.fullmatch("".join(words)) is not None
            or (
                not _CONDITIONAL_WORDS.isdisjoint(words)
                and not is_aggregate[index]
                and _remove_statistic_words(words) in groups | ({()} if groups else set())
            )
            for index, words in enumerate(headings)
        ]
    )
    is_statistic |= _find_probabilities(raw, headings)
    if is_statistic.any():
        is_statistic |= raw.columns == "LR"  # The likelihood ratio; alone, it can name a sample.
    is_aggregate &= ~_find_numbered_samples(raw, headings, is_aggregate, is_statistic)
    # A group mean summarises at least two samples.
    has_replicates = np.count_nonzero(~is_statistic & ~is_aggregate) >= max(2, len(groups))
    return is_statistic | (is_aggregate & has_replicates)


def _is_contrast(words: tuple[str, ...]) -> bool:
    """Detect "KO_vs_WT", but neither "VS1" nor the replicates "Pt_VS_1" and "Pt_VS_2"."""
    if _CONTRAST_WORDS.isdisjoint(words[1:-1]):
        return False
    return not (words[-2] in _CONTRAST_WORDS and words[-1].isdigit() and not words[-3].isdigit())


def _find_numbered_samples(
    raw: RawMatrix,
    headings: list[tuple[str, ...]],
    is_aggregate: np.ndarray,
    is_statistic: np.ndarray,
) -> np.ndarray:
    """Detect samples such as "median_nerve_1": unlike a mean, they exceed the others' range."""
    is_numbered = is_aggregate & [bool(words) and words[-1].isdigit() for words in headings]
    is_sample = ~is_aggregate & ~is_statistic
    if not is_numbered.any() or not is_sample.any():
        return np.zeros(len(headings), dtype=bool)
    values = _sample_rows(raw, slice(None))
    lower = values[:, is_sample].min(axis=1, keepdims=True)
    upper = values[:, is_sample].max(axis=1, keepdims=True)
    tolerance = 0.01 * np.abs(upper) + 0.01  # Means can be rounded.
    is_outside = (values < lower - tolerance) | (values > upper + tolerance)
    return is_numbered & (is_outside.mean(axis=0) > 0.2 / is_sample.sum())


def _sample_rows(raw: RawMatrix, columns: slice) -> np.ndarray:
    """Return evenly spaced rows of `columns`, with 0 for values that are not finite."""
    rows = slice(None, None, max(1, len(raw.row_ids) // _EXAMINED_ROWS))
    return np.nan_to_num(raw.values[rows, columns], posinf=0, neginf=0)


def _list_outer_columns(raw: RawMatrix) -> list[slice]:
    """Return the columns that can be annotation; none if the rows are too few to tell."""
    if len(raw.row_ids) < _MIN_ROWS_FOR_EVIDENCE:
        return []
    last_start = max(0, len(raw.columns) - _OUTER_COLUMNS)
    return [slice(_OUTER_COLUMNS), *[slice(last_start, None)] * bool(last_start)]


def _remove_statistic_words(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word for word in words if word not in _AGGREGATE_WORDS | _CONDITIONAL_WORDS)


def _find_probabilities(raw: RawMatrix, headings: list[tuple[str, ...]]) -> np.ndarray:
    """A word such as FDR or P can name a sample, so the values must also lie in [0, 1]."""
    is_candidate = np.array([not _PROBABILITY_WORDS.isdisjoint(words) for words in headings])
    if is_candidate.all() or not is_candidate.any():
        return np.zeros(len(headings), dtype=bool)
    values = np.nan_to_num(raw.values[:_EXAMINED_ROWS, :])
    is_bounded = (values.min(axis=0) >= 0) & (values.max(axis=0) <= 1)
    is_fractional = (values % 1 != 0).any(axis=0)
    return is_candidate & is_bounded & is_fractional & (is_bounded[~is_candidate].mean() < 0.5)


def _find_by_values(raw: RawMatrix) -> np.ndarray:
    """Detect effect sizes, and positions (integers of many megabases), under any heading."""
    is_annotation = np.zeros(len(raw.columns), dtype=bool)
    for columns in _list_outer_columns(raw):
        values = _sample_rows(raw, columns)
        medians = np.median(values, axis=0)
        is_large = (medians > 5e6) & (medians > 100 * medians.min())
        is_annotation[columns] |= is_large & (values % 1 == 0).all(axis=0)
        is_annotation[columns] |= _find_effect_sizes(values)
    return is_annotation


def _find_effect_sizes(values: np.ndarray) -> np.ndarray:
    """Detect log fold changes and test statistics: signed, and unrelated to the samples' values."""
    negative_fractions = (values < 0).mean(axis=0)
    is_signed, is_unsigned = negative_fractions > 0.2, negative_fractions == 0
    if not is_signed.any() or is_unsigned.sum() <= is_signed.sum():
        return np.zeros_like(is_signed)
    ranks = pd.DataFrame(values).rank()
    centred = (ranks - ranks.mean()).to_numpy()
    consensus = centred[:, is_unsigned].mean(axis=1)
    norms = np.linalg.norm(centred, axis=0) * np.linalg.norm(consensus)
    return is_signed & (consensus @ centred < 0.3 * norms)
