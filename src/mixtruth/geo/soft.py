"""SOFT files: a series' family, single records, platform annotation and DataSets.

GEOparse parses each record's attributes. Records are split here, because its parser loads every
data table, skips lower-case records, and accepts a truncated file as a smaller series.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mixtruth.core.notes import Note
from mixtruth.geo.records import Record, Records, require_listed_samples
from mixtruth.geo.text import (
    build_truncation_error,
    enforce_size_limit,
    iterate_text_chunks,
)
from mixtruth.io.sources import open_decompressed

# Table rows are nearly all of a family file; the regex skips them without a Python loop.
_METADATA_LINE = re.compile(r"\n((?:[!^]|#GSM)[^\n]*)")
# An attribute without "=", or unmarked text that follows an attribute instead of a table marker.
_MALFORMED_LINE = re.compile(
    r"\n[!^](?:(?!\w+_table_(?:begin|end))[^=\n]*(?=\n)|[^=\n]*=[^\n]*\n[^!^#\s])", re.IGNORECASE
)
_MAX_REPORTED_LINES = 10
_TABLE_MARKER = re.compile(r"!\w+_table_(begin|end)\b", re.IGNORECASE)
_DATASET_COLUMN = re.compile(r"#(GSM\d+) = (?:Value for GSM\d+: )?(.*?)(?:; src: (.*))?$")


class _Entity(NamedTuple):
    kind: str
    accession: str
    attributes: Record
    lines: list[str]
    table_ended: bool


def read_soft(path: Path) -> Records:
    line_numbers: list[int] = []
    records = _build_records(path, list(_iterate_entities(path, line_numbers)))
    if line_numbers:
        listed = ", ".join(map(str, line_numbers[:_MAX_REPORTED_LINES]))
        message = (
            f"{path.name}: skipped malformed line {listed}"
            f"{' and others' if len(line_numbers) > _MAX_REPORTED_LINES else ''}; "
            "expected `!name = value`."
        )
        records.notes.append(Note("malformed_lines", "warning", message))
    return records


def _build_records(path: Path, all_entities: list[_Entity]) -> Records:
    entities = [entity for entity in all_entities if entity.kind != "database"]
    if not entities:
        raise build_truncation_error(path, "it contains no series, platform or sample")
    if entities[0].kind == "dataset":
        return _parse_dataset(path, entities)
    records = Records()
    records_by_kind = {
        "series": records.series,
        "platform": records.platforms,
        "sample": records.samples,
    }
    for kind, accession, attributes, *_ in entities:
        if kind in records_by_kind:
            records_by_kind[kind][accession] = attributes
        elif kind == "annotation" and attributes.get("platform"):
            renamed = {name.removeprefix("platform_"): text for name, text in attributes.items()}
            records.platforms[attributes["platform"][0]] = renamed

    last_entity = entities[-1]
    if last_entity.kind == "series":
        # A series' family starts with the database record and must include its platforms.
        is_family = all_entities[0].kind == "database" and not records.platforms
        is_complete = "platform_id" in last_entity.attributes and not is_family
    else:
        is_complete = last_entity.table_ended or "data_row_count" in last_entity.attributes
    if not is_complete:
        raise build_truncation_error(
            path, f"it ends inside the record of {last_entity.accession or last_entity.kind}"
        )
    # A platform's family also lists its series' samples from other platforms.
    if records.samples and entities[0].kind == "series":
        require_listed_samples(path, records)
    return records


def _iterate_entities(path: Path, malformed_line_numbers: list[int]) -> Iterator[_Entity]:
    lines: list[str] = []
    for line in enforce_size_limit(path, _iterate_metadata_lines(path, malformed_line_numbers)):
        if line.startswith("^") and lines:
            yield _parse_entity(path, lines)
            lines = []
        lines.append(line)
    if lines:
        yield _parse_entity(path, lines)


def _iterate_metadata_lines(path: Path, malformed_line_numbers: list[int]) -> Iterator[str]:
    """Yield the lines outside tables, and append the first few to `malformed_line_numbers`."""
    chunk, line_count = "", 0
    with open_decompressed(path) as content:
        for chunk in iterate_text_chunks(path, content):
            text = "\n" + chunk
            yield from _METADATA_LINE.findall(text)
            remaining_count = _MAX_REPORTED_LINES + 1 - len(malformed_line_numbers)
            for match in islice(_MALFORMED_LINE.finditer(text), remaining_count):
                malformed_line_numbers.append(line_count + text.count("\n", 0, match.end()))
            line_count += chunk.count("\n")
    if not chunk.endswith(("\n", "_table_end", "_row_count = 0")):
        raise build_truncation_error(path, "it ends in the middle of a line")


def _parse_entity(path: Path, lines: list[str]) -> _Entity:
    from GEOparse.GEOparse import parse_metadata

    kind, _, accession = (part.strip() for part in lines[0][1:].partition("="))
    markers = [marker[1].lower() for line in lines if (marker := _TABLE_MARKER.match(line))]
    if markers and markers[-1] == "begin":
        raise build_truncation_error(path, f"the table of {accession or kind} has no end marker")
    return _Entity(kind.lower(), accession, parse_metadata(lines), lines, bool(markers))


def _parse_dataset(path: Path, entities: list[_Entity]) -> Records:
    """Parse a DataSet, whose column descriptions name its samples and whose subsets tag them."""
    dataset = entities[0].attributes
    tags: dict[str, list[str]] = defaultdict(list)
    for subset in (entity.attributes for entity in entities if entity.kind == "subset"):
        tag, value = ("".join(subset.get(name, ())) for name in ("type", "description"))
        for gsm in "".join(subset.get("sample_id", ())).split(","):
            tags[gsm.strip()].append(f"{tag}: {value}")
    shared_attributes = {
        "platform_id": dataset.get("platform", []),
        "series_id": dataset.get("reference_series", []),
        "organism_ch1": dataset.get("sample_organism", []),
        "type": dataset.get("sample_type", []),
    }
    records = Records()
    for column in filter(None, map(_DATASET_COLUMN.match, entities[-1].lines)):
        gsm, title, source = column.groups("")
        sample_attributes = {
            "title": [title],
            "source_name_ch1": [source],
            "characteristics_ch1": tags[gsm],
        }
        records.samples[gsm] = shared_attributes | sample_attributes
    if not entities[-1].table_ended or [str(len(records.samples))] != dataset.get("sample_count"):
        raise build_truncation_error(path, "its samples do not match its sample_count")
    return records
