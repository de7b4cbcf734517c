"""Parsing localised numbers: either decimal mark, digit grouping and percent signs."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.core.errors import InputError

DecimalMark = Literal[".", ","]

_COMMON_MISSING_VALUES = (
    *("", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>"),
    *("null", "NULL", "None", "ND", "-"),
)
_MISSING_VALUES = frozenset(
    text.casefold() for text in (*_COMMON_MISSING_VALUES, "n.d.", "n.a.", ".")
)

_SPACED_THOUSANDS = "([0-9])[ \u00a0\u202f'\u2019]([0-9]{3})"
_NUMBER = re.compile("[-+\u2212]?[.,]?\\d[\\d.,' \u00a0\u202f\u2019]*([eE][-+]?\\d+)?%?")


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING_VALUES


def is_number(cell: str) -> bool:
    """Return whether `cell` resembles a number. It is a fast test for classifying columns."""
    return _NUMBER.fullmatch(cell) is not None


def detect_decimal_mark(cells: Sequence[str]) -> DecimalMark | None:
    """Return the decimal mark, or None if `cells` do not determine it."""
    return _NumberFormats(pa.array(cells, pa.string())).detect_decimal_mark()


def parse_numbers(
    cells: Sequence[str] | pa.Array,
    describe_cell: Callable[[int], str],
    decimal_mark: DecimalMark | None = None,
) -> np.ndarray:
    """Parse `cells` as floats, with NaN for missing values and 0.12 for 12%.

    `describe_cell` returns the location of a cell index, for error messages.
    """
    cells = cells if isinstance(cells, pa.Array) else pa.array(cells, pa.string())
    if (values := _parse_plain_numbers(cells, decimal_mark)) is not None:
        return values
    formats = _NumberFormats(cells)
    decimal_mark = formats.detect_decimal_mark() or decimal_mark
    invalid = np.flatnonzero(~(formats.fits_point | formats.fits_comma | formats.is_missing))
    if len(invalid):
        raise InputError(
            f"{describe_cell(invalid[0])} contains {cells[invalid[0]].as_py()[:40]!r}, which is "
            "not a number. Correct it, or leave the cell empty if the value is unknown.",
            code="invalid_number",
        )
    ambiguous = np.flatnonzero(formats.is_ambiguous & _match_regex(formats.text, ","))
    if decimal_mark is None and len(ambiguous):
        raise InputError(
            f"{describe_cell(ambiguous[0])} contains {cells[ambiguous[0]].as_py()!r}, where the "
            "comma can separate decimals or thousands. Save the numbers with a decimal point and "
            "no thousands separator.",
            code="ambiguous_decimal_mark",
        )
    has_decimal_comma = formats.fits_comma & (~formats.fits_point | (decimal_mark == ","))
    text = pc.replace_substring(formats.text, ",", "")
    if has_decimal_comma.any():
        converted = pc.replace_substring(pc.replace_substring(formats.text, ".", ""), ",", ".")
        text = pc.if_else(has_decimal_comma, converted, text)
    values = pc.if_else(formats.is_missing, "nan", text).cast(pa.float64()).to_numpy()
    if len(overflows := np.flatnonzero(np.isinf(values))):
        raise InputError(
            f"{describe_cell(overflows[0])} contains {cells[overflows[0]].as_py()[:40]!r}, which "
            "is too large for a 64-bit float. Correct it.",
            code="number_overflow",
        )
    return np.where(formats.is_percent, values / 100, values)


def _parse_plain_numbers(cells: pa.Array, decimal_mark: DecimalMark | None) -> np.ndarray | None:
    """Cast with Arrow after replacing missing values and decimal commas; None if that fails."""
    if decimal_mark == ",":
        if pc.match_substring(cells, ".").true_count:
            return None
        cells = pc.replace_substring(cells, ",", ".")
    for replace_missing in (False, True):
        if replace_missing:
            cells = pc.if_else(pc.is_in(cells, pa.array(_COMMON_MISSING_VALUES)), "nan", cells)
        with suppress(pa.ArrowInvalid):
            cells[:200].cast(pa.float64())  # Arrow fails slowly on a large array.
            values = cells.cast(pa.float64()).to_numpy()
            # With an unknown mark, 1.234 among small integers can be a count of 1,234.
            is_ambiguous = (
                decimal_mark is None
                and not (values >= 1000).any()
                and (values > np.floor(values)).any()
            )
            return None if is_ambiguous or np.isinf(values).any() else values
    return None


def _match_regex(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def _build_number_pattern(decimal_mark: str, thousands_mark: str) -> str:
    integer = rf"([1-9]\d{{0,2}}([{thousands_mark}]\d{{3}})+|\d+)"
    return rf"^[-+]?({integer}([{decimal_mark}]\d*)?|[{decimal_mark}]\d+)(e[-+]?\d+)?$"


class _NumberFormats:
    """Masks of the cells that are valid numbers with a decimal point, and with a decimal comma."""

    def __init__(self, cells: pa.Array) -> None:
        text = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
        self.is_missing = pc.is_in(text, pa.array(_MISSING_VALUES)).to_numpy(zero_copy_only=False)
        self.is_percent = pc.ends_with(text, "%").to_numpy(zero_copy_only=False)
        if _match_regex(text, "[ %'\u00a0\u202f\u2019\u2212]").any():
            text = pc.replace_substring_regex(text, r"\s?%$", "")
            text = pc.replace_substring(text, "\u2212", "-")
            for _ in range(2):  # The matches of adjacent groups overlap by one digit.
                text = pc.replace_substring_regex(text, _SPACED_THOUSANDS, r"\1\2")
        self.text = text
        self.fits_point = _match_regex(text, _build_number_pattern(".", ","))
        self.fits_comma = _match_regex(text, _build_number_pattern(",", "."))
        self.is_ambiguous = self.fits_point & self.fits_comma & _match_regex(text, "[.,]")

    def detect_decimal_mark(self) -> DecimalMark | None:
        requires_point = (self.fits_point & ~self.fits_comma).any()
        requires_comma = (self.fits_comma & ~self.fits_point).any()
        if requires_point and requires_comma:
            return None
        if requires_point or requires_comma:
            return "." if requires_point else ","
        # Three digits follow every mark. Counts also include many small integers, whereas
        # measurements rounded to three decimals include almost none.
        ambiguous_count = int(self.is_ambiguous.sum())
        if ambiguous_count < 10:
            return None
        integer_count = int(_match_regex(self.text, r"^[1-9]\d{0,2}$").sum())
        has_commas = _match_regex(self.text, ",").any()
        if integer_count > ambiguous_count / 4 and not _match_regex(self.text, r"^\d{4}").any():
            return "." if has_commas else ","
        if integer_count < ambiguous_count / 20:
            return "," if has_commas else "."
        return None
