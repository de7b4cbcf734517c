"""Matching the columns of an expression table to GEO samples."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping

from mixtruth.core.names import normalise_name


def match_columns(columns: Iterable[str], titles: Mapping[str, str | None]) -> dict[str, str]:
    """Return the column of each sample that matches exactly one, by accession or else by title.

    `titles` must contain every sample of the series, so that duplicate titles are detected.
    """
    candidates = list(columns)
    by_accession = _match_unique_keys(candidates, _find_accession, {gsm: gsm for gsm in titles})
    # A column that contains an accession is never matched by title.
    candidates = [column for column in candidates if _find_accession(column) is None]
    # Titles are matched verbatim, then as R or a spreadsheet would have rewritten them.
    exact_titles = {gsm: title for gsm, title in titles.items() if title}
    normalised_titles = {gsm: _normalise_title(title) for gsm, title in exact_titles.items()}
    by_exact_title = _match_unique_keys(candidates, str.strip, exact_titles)
    by_normalised_title = _match_unique_keys(candidates, _normalise_title, normalised_titles)
    return by_normalised_title | by_exact_title | by_accession


def _find_accession(column: str) -> str | None:
    match = re.search(r"(?<![a-z])gsm\d+", column, re.IGNORECASE)
    return match[0].upper() if match else None


def _normalise_title(title: str) -> tuple[str, ...]:
    """Return a key without punctuation that keeps numbers separate: 1_12 differs from 11_2."""
    unprefixed = re.sub(r"^X(?=\d)", "", title)
    return (normalise_name(unprefixed), *re.findall(r"\d+", unprefixed))


def _match_unique_keys(
    columns: list[str], get_key: Callable[[str], Hashable], sample_keys: Mapping[str, Hashable]
) -> dict[str, str]:
    columns_by_key = {get_key(column): column for column in columns}
    column_counts, sample_counts = Counter(map(get_key, columns)), Counter(sample_keys.values())
    return {
        gsm: columns_by_key[key]
        for gsm, key in sample_keys.items()
        if column_counts[key] == 1 and sample_counts[key] == 1
    }
