"""Columns of clinical tables, which are stored as text, as numbers, events and ordered groups."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.names import normalise_name
from mixtruth.io.tables.numbers import is_number, parse_numbers

MIN_NUMERIC_SHARE = 0.8
"""A covariate with at least this share of numbers is numeric, and its other values are errors."""

_MISSING_PATTERN = re.compile(r"|#?n/?a|nan|null|'?--?|\.|\[.*\]|not (reported|available)|unknown")
_EVENT_WORDS = (
    "1|true|t|yes|y|event|dead|deceased|died|death|expired|deadwithtumou?r|progression|progressed"
    "|recurred|recurrence|relapsed?|recurredprogressed"
)
_CENSORED_WORDS = (
    "0|false|f|no|n|noevent|censored|alive|living|diseasefree|progressionfree|losttofollowup"
)
# In CDISC's CNSR, and in a column such as `alive`, 1 means that there was no event.
_INVERTED_EVENT_NAME = re.compile(r"cens|cnsr|alive|living|surviv(ed|or)|free$")
_PHASE_PREFIX = re.compile(r"(pre|before|on|during|post|after)(.+)")
# Groups that match an earlier pattern sort first, so they become the baseline.
_ORDER_PATTERNS = tuple(
    re.compile(pattern)
    for pattern in (
        r"(pre|before)(\w*(treatment|therapy|tx|op|dose|vaccination|chemo))?|baseline|screening"
        r"|(healthy|normal)?(controls?|ctrl)|healthy\w*|(adjacent|solidtissue)?normal\w*|placebo"
        r"|vehicle|dmso|mock|sham|wt|wildtype|un(treated|stimulated|infected|exposed)"
        r"|non?respon\w+|nr|no|false|none|neg(ative)?|absent|low",
        r"(on|during)(treatment|therapy|tx)?|medium|intermediate",
    )
)


def strip_text(column: pd.Series) -> pd.Series:
    """Return `column` as stripped text, with "" where it is NaN."""
    return column.astype(object).where(column.notna(), "").astype(str).str.strip()


def is_placeholder(text: str) -> bool:
    """Return whether `text` stands for a missing value, as `NA` and `[Not Available]` do."""
    return _MISSING_PATTERN.fullmatch(text.casefold()) is not None


def drop_placeholders(column: pd.Series) -> pd.Series:
    text = strip_text(column)
    return text[~text.map(is_placeholder).astype(bool)]


def parse_numeric_column(column: pd.Series) -> pd.Series:
    """Return `column` as floats, with NaN for placeholders."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = drop_placeholders(column)
    if len(invalid := text[~text.map(is_number).astype(bool)]):
        raise InputError(
            f"The column {column.name!r} must hold numbers, but sample {invalid.index[0]!r} has "
            f"{invalid.iloc[0]!r}. Correct it, or use `compare` for a column of groups.",
            code="non_numeric_column",
        )
    numbers = parse_numbers(
        list(text), lambda index: f"Column {column.name!r}, sample {text.index[index]!r}"
    )
    return pd.Series(numbers, text.index, float, column.name).reindex(column.index)


def parse_event_column(column: pd.Series) -> pd.Series:
    """Return 1 for an event, 0 for censoring and NaN for placeholders."""
    text = drop_placeholders(column)
    events = text.map(_parse_event).astype(float)
    if events.isna().any():
        raise InputError(
            f"The event column {column.name!r} has {format_examples(text[events.isna()].unique())}."
            " Expected 1, TRUE, Dead or 1:DECEASED for an event, and 0, FALSE, Alive or 0:LIVING "
            "for censoring.",
            code="invalid_event",
        )
    is_coded = text.str.fullmatch(r"[01](\.0+)?|t(rue)?|f(alse)?|y(es)?|no?", case=False).all()
    if is_coded and _INVERTED_EVENT_NAME.search(normalise_name(column.name)):
        raise InputError(
            f"The column {column.name!r} may mark censoring or events with "
            f"{format_examples(text.unique())}. Add a column in which 1 means an event.",
            code="ambiguous_event",
        )
    return events.reindex(column.index)


def _parse_event(text: str) -> float:
    # cBioPortal writes the code before a colon: `1:DECEASED`.
    word = normalise_name(re.sub(r"^([01])(\.0+|\s*:.*)$", r"\1", text))
    if re.fullmatch(_EVENT_WORDS, word):
        return 1
    return 0 if re.fullmatch(_CENSORED_WORDS, word) else np.nan


def encode_covariate(column: pd.Series) -> pd.DataFrame:
    """Return one numeric column, or one indicator per level; NaN where `column` is missing."""
    text = drop_placeholders(column)
    if text.empty or text.map(is_number).mean() >= MIN_NUMERIC_SHARE:
        return parse_numeric_column(column).to_frame()
    # Case matters in two-letter genotypes ("AA", "Aa"), but not in "Male" or "f".
    levels = text.where(text.str.len() == 2, text.str.casefold())
    if levels.nunique() > max(2, len(levels) / 2):
        raise InputError(
            f"The covariate {column.name!r} has {levels.nunique()} distinct values in "
            f"{len(levels)} samples ({format_examples(text.unique())}), too many to adjust for. "
            "Merge levels, or name a column of subjects with --subject.",
            code="too_many_levels",
        )
    return pd.get_dummies(levels, prefix=str(column.name), dtype=float).reindex(column.index)


def sort_groups(names: Iterable[str]) -> list[str]:
    """Sort controls and earlier visits first, then by name, with numbers by their value."""
    words = {name: normalise_name(name) for name in names}
    # "pre" is a phase only beside another of the same suffix: "pre-ICB", but not "prednisone".
    phases = {name: match for name in words if (match := _PHASE_PREFIX.fullmatch(words[name]))}
    for name, match in phases.items():
        if any(other[2] == match[2] and other[1] != match[1] for other in phases.values()):
            words[name] = match[1]

    def build_key(name: str) -> tuple[int, list[str | float]]:
        matches = [bool(pattern.fullmatch(words[name])) for pattern in _ORDER_PATTERNS]
        # A hyphen is a sign only where it cannot be a separator, as in "day -7".
        parts = re.split(r"((?:(?<!\w)-)?\d+(?:\.\d+)?)", name.casefold())
        values = [float(part) if index % 2 else part for index, part in enumerate(parts)]
        return [*matches, True].index(True), values

    return sorted(sorted(words), key=build_key)


def normalise_group(name: str) -> str:
    """Remove case and separators from `name`, but keep signs, as in "ER-" and "day -7"."""
    return re.sub(r"(?<=\w)-(?=\w)|[\s_]", "", name.casefold())


def encode_subjects(subjects: pd.Series | None, samples: pd.Index) -> pd.Series:
    """Return an integer code per sample's subject. A sample without one gets a unique code."""
    codes = pd.Series(np.arange(len(samples)), samples, name="subject")
    if subjects is not None:
        names = drop_placeholders(subjects.reindex(samples))
        codes[names.index] = len(samples) + pd.factorize(names)[0]
    return codes
