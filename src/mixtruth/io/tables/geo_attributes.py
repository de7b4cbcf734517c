"""The sample attributes of a GEO SOFT or series matrix file, as a table."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from mixtruth.io.sources import TextStream, detect_file_kind, open_text

_COLUMNS = {
    "geo_accession": "accession",
    "title": "title",
    "source_name_ch1": "source_name",
    "description": "description",
    "platform_id": "platform",
}
_GEO_LINE = re.compile(r'\^[A-Z]+ *=|"?![A-Z][a-z]+_\w+"?\t')
_SOFT_ATTRIBUTE = re.compile(r"!Sample_(\w+) *= *(.*)", re.IGNORECASE)


def read_geo_attributes(path: Path) -> pd.DataFrame | None:
    """Return one row per sample and one column per characteristic, or None for another format."""
    if detect_file_kind(path) != "text":
        return None
    rows: dict[object, dict[str, str]] = {}
    with open_text(path) as text:
        if not _GEO_LINE.match(first_line := text.read_line()):
            return None
        attributes = (
            _iterate_soft(text, first_line) if first_line[0] == "^" else _iterate_matrix(text)
        )
        for sample, name, value in attributes:
            row = rows.setdefault(sample, {})
            if name.startswith("characteristics") and value:
                key, separator, content = value.partition(":")
                column, value = (key.strip(), content) if separator else ("characteristics", key)
                column += " (channel 2)" if name.endswith("_ch2") else ""
            elif name in _COLUMNS:
                column = _COLUMNS[name]
            else:
                continue
            values = dict.fromkeys(filter(None, (row.get(column), value.strip())))
            row[column] = "; ".join(values)
    return pd.DataFrame(list(rows.values()), dtype=object).fillna("") if rows else None


def _iterate_soft(text: TextStream, line: str) -> Iterator[tuple[object, str, str]]:
    accession = ""
    while line:
        if line.upper().startswith("^SAMPLE"):
            accession = line.partition("=")[2].strip()
            yield accession, "geo_accession", accession
        elif accession and line[0] == "!" and (match := _SOFT_ATTRIBUTE.match(line)):
            yield accession, match[1].lower(), match[2]
        line = text.read_line()


def _iterate_matrix(text: TextStream) -> Iterator[tuple[object, str, str]]:
    while (line := text.read_line()) and "_table_begin" not in line[:30]:
        if line.lstrip('"').startswith("!Sample_"):
            name, *values = next(csv.reader([line], delimiter="\t"))
            for index, value in enumerate(values):
                yield index, name.removeprefix("!Sample_"), value
