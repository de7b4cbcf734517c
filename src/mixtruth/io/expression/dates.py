"""Restoring gene symbols that a spreadsheet converted to dates: MARCH1, SEPT2, DEC1."""

import re
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from functools import partial

from mixtruth.core.genes import GeneAnnotation

type _MonthAndNumber = tuple[int, int]
"""A month, and the numeric suffix of the gene symbol."""

_MONTHS = {"mar": 3, "mär": 3, "mrz": 3, "mrt": 3, "sep": 9, "set": 9, "oct": 10, "okt": 10}
_MONTHS |= {"dec": 12, "déc": 12, "dez": 12, "dic": 12}
_PREVIOUS_SYMBOLS: dict[_MonthAndNumber, list[str]] = {
    **{(3, number): [f"MARCH{number}"] for number in range(3, 12)},
    **{(3, number): [f"MARCH{number}", f"MARC{number}"] for number in (1, 2)},
    **{(9, number): [f"SEPT{number}"] for number in range(1, 15)},
    **{(10, number): [f"OCT{number}"] for number in (3, 4, 6, 11)},
    (9, 15): ["SEP15"],
    (12, 1): ["DEC1"],
}
_DATE_PREFIX = re.compile(r"\d{1,4}[-./ ]|[^\W\d]{3,5}\.?[- ]\d\d?$|[34]\d{4}$")
_NUMERIC_DATE_PATTERNS = (
    r"20(?P<number>\d\d)-(?P<month>\d\d)-01",  # SEPT2 parsed as September 2002.
    r"\d{4}[-/](?P<month>\d\d?)[-/](?P<number>\d\d?)",
    r"(?P<month>\d\d?)/(?P<number>\d\d?)/\d",
    r"(?P<number>\d\d?)[-./](?P<month>\d\d?)[-./]\d",
)


def map_dates_to_genes(
    ids: Iterable[str], present_symbols: Iterable[str], annotation: GeneAnnotation
) -> dict[str, str | None]:
    """Return the symbol for each of `ids` that is a converted symbol, or None if it is ambiguous.

    A date that matches two genes resolves to the one that is not in `present_symbols`.
    """
    candidates = list(filter(_DATE_PREFIX.match, ids))
    if not candidates:
        return {}
    parsers: tuple[Callable[[str], _MonthAndNumber | None], ...] = (
        _parse_named_month,
        *(partial(_parse_numeric_date, pattern=pattern) for pattern in _NUMERIC_DATE_PATTERNS),
        _parse_serial_date,
    )
    # A table has one date format: the one that matches the most genes.
    dates = max(
        (
            {name: key for name in candidates if (key := parse(name)) and key in _PREVIOUS_SYMBOLS}
            for parse in parsers
        ),
        key=lambda matches: len(set(matches.values())),
    )
    present_symbols = set(present_symbols)
    genes_by_date = {}
    for name, key in dates.items():
        symbols = list(annotation.to_symbols(_PREVIOUS_SYMBOLS[key]))
        if len(symbols) > 1:
            symbols = [symbol for symbol in symbols if symbol not in present_symbols]
        genes_by_date[name] = symbols[0] if len(symbols) == 1 else None
    return genes_by_date


def _parse_named_month(text: str) -> _MonthAndNumber | None:
    month, number = re.search(r"[^\W\d]{3}", text.lower()), re.search(r"\d+", text)
    return (_MONTHS.get(month[0], 0), int(number[0])) if month and number else None


def _parse_numeric_date(text: str, pattern: str) -> _MonthAndNumber | None:
    match = re.match(pattern, text)
    return (int(match["month"]), int(match["number"])) if match else None


def _parse_serial_date(text: str) -> _MonthAndNumber | None:
    if not re.fullmatch(r"\d{5}", text):
        return None
    parsed = date(1899, 12, 30) + timedelta(int(text))
    return parsed.month, parsed.day
