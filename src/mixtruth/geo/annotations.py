"""The Arrow schemas that annotations of every format are converted to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.core.notes import Note

_TEXT = pa.string()
_TEXT_LIST = pa.list_(_TEXT)
CHARACTERISTICS = pa.list_(pa.struct([("tag", _TEXT), ("value", _TEXT)]))
_SEPARATOR = " | "
# GEOmetadb's separator, and those of submitters who put several pairs on one line. Commas are
# common within values, so a comma separates only before a tag that affects labelling.
_ALTERNATIVE_SEPARATORS = (
    r"(?i);\t|(?:;|\b\||\n) *([a-z][a-z _]{1,30}:)"
    r"|, *((?:cell[ _-]?(?:type|line)|tissue|disease(?: state)?|strain|treatment) ?:)"
)

SAMPLES = pa.schema(
    [
        ("gsm", _TEXT),
        ("gpl", _TEXT),
        ("title", _TEXT),
        ("organism", _TEXT),
        ("source_name", _TEXT),
        ("characteristics", CHARACTERISTICS),
        ("organism_ch2", _TEXT),
        ("source_name_ch2", _TEXT),
        ("characteristics_ch2", CHARACTERISTICS),
        ("sample_type", _TEXT),
        ("molecule", _TEXT),
        ("library_strategy", _TEXT),
        ("instrument", _TEXT),
        ("supplementary_files", _TEXT_LIST),
        ("library_source", _TEXT),
        ("description", _TEXT),
        ("protocols", _TEXT),
        ("submission_date", pa.date32()),
    ]
)
SERIES = pa.schema(
    [
        ("gse", _TEXT),
        ("title", _TEXT),
        ("types", _TEXT_LIST),
        ("pubmed_ids", _TEXT_LIST),
        ("supplementary_files", _TEXT_LIST),
        ("summary", _TEXT),
        ("overall_design", _TEXT),
        ("submission_date", pa.date32()),
        ("last_update_date", pa.date32()),
    ]
)
PROTOCOL_NAMES = ("growth_protocol", "treatment_protocol", "extract_protocol")
"""The attributes that `protocols` joins."""
PLATFORMS = pa.schema(
    [("gpl", _TEXT), ("title", _TEXT), ("technology", _TEXT), ("organism", _TEXT)]
)
SERIES_SAMPLES = pa.schema([("gse", _TEXT), ("gsm", _TEXT)])


@dataclass(frozen=True)
class Annotations:
    """The annotations of one file, or of one batch of a large source."""

    samples: pa.Table = field(default_factory=SAMPLES.empty_table)
    series: pa.Table = field(default_factory=SERIES.empty_table)
    platforms: pa.Table = field(default_factory=PLATFORMS.empty_table)
    series_samples: pa.Table = field(default_factory=SERIES_SAMPLES.empty_table)
    notes: tuple[Note, ...] = ()


def conform_to_schema(columns: Mapping[str, Any], schema: pa.Schema) -> pa.Table:
    """Return `columns` as a table with `schema`. Missing columns are null.

    Characteristics may be given as raw "tag: value" texts, in lists or joined by " | ".
    """
    row_count = len(next(iter(columns.values())))
    if protocols := [columns[name].cast(_TEXT) for name in PROTOCOL_NAMES if name in columns]:
        columns = {**columns, "protocols": join_texts(*protocols)}
    arrays = []
    for column in schema:
        values = columns.get(column.name, pa.nulls(row_count, column.type))
        if isinstance(values, pa.ChunkedArray):
            values = values.combine_chunks()
        elif not isinstance(values, pa.Array):
            input_types = {CHARACTERISTICS: _TEXT_LIST, pa.date32(): _TEXT}
            values = pa.array(values, input_types.get(column.type, column.type))
        if column.type == pa.date32():
            values = _parse_dates(values.cast(_TEXT))
        elif column.type == CHARACTERISTICS and pa.types.is_string(values.type):
            values = _parse_joined_characteristics(values)
        elif column.type == CHARACTERISTICS and not pa.types.is_struct(values.type.value_type):
            values = _parse_joined_characteristics(
                pc.binary_join(values.cast(_TEXT_LIST), _SEPARATOR)
            )
        arrays.append(values.cast(column.type))
    return pa.Table.from_arrays(arrays, schema=schema)


def build_table(rows: Iterable[Mapping[str, Any]], schema: pa.Schema) -> pa.Table:
    records = list(rows)
    return conform_to_schema(
        {name: [row.get(name) for row in records] for name in schema.names}, schema
    )


def build_series_links(samples: pa.Array, series: pa.Array | None) -> pa.Table:
    """Return (gse, gsm) pairs from each sample's `series`, such as "GSE1,GSE2"."""
    if series is None:
        return SERIES_SAMPLES.empty_table()
    lists = pc.split_pattern_regex(series, r"[\s,;|]+")
    pairs = {"gse": lists.flatten(), "gsm": samples.take(pc.list_parent_indices(lists))}
    return conform_to_schema(pairs, SERIES_SAMPLES).filter(pc.field("gse") != "")


def join_texts(*columns: pa.Array) -> pa.Array:
    """Join the non-null texts of each row; the result is null if there are none."""
    joined = columns[0]
    for column in columns[1:]:
        joined = pc.coalesce(pc.binary_join_element_wise(joined, column, "; "), joined, column)
    return joined


def _parse_dates(texts: pa.Array) -> pa.Array:
    """Parse SOFT's "Jan 05 2015" and ISO dates. Anything else is null."""
    soft_dates = pc.strptime(texts, "%b %d %Y", "s", error_is_null=True)
    iso_texts = pc.utf8_slice_codeunits(texts, 0, 10)
    return pc.coalesce(soft_dates, pc.strptime(iso_texts, "%Y-%m-%d", "s", error_is_null=True))


def _parse_joined_characteristics(texts: pa.StringArray) -> pa.ListArray:
    encoded = texts.dictionary_encode()
    distinct = encoded.dictionary
    has_alternative = pc.match_substring_regex(distinct, _ALTERNATIVE_SEPARATORS)
    normalised = pc.replace_substring_regex(
        distinct.filter(has_alternative), _ALTERNATIVE_SEPARATORS, _SEPARATOR + r"\1\2"
    )
    lists = pc.split_pattern(
        pc.replace_with_mask(distinct, has_alternative, normalised), _SEPARATOR
    )
    return _split_tags(lists).take(encoded.indices)


def _split_tags(texts: pa.ListArray) -> pa.ListArray:
    """Split each "tag: value" at its first colon. Untagged text has a null tag."""
    encoded = texts.flatten().dictionary_encode()
    distinct = pc.utf8_trim_whitespace(encoded.dictionary)
    # A colon in parentheses, as in "(1:yes)", or after 200 characters does not end a tag.
    prefixes = pc.struct_field(
        pc.extract_regex(distinct, r"^(?P<tag>(?:[^:(]|\([^()]*\))+?|[^:]+?)\s*:"), "tag"
    )
    has_tag = pc.fill_null(pc.less_equal(pc.utf8_length(prefixes), 200), False)
    tags = pc.if_else(has_tag, prefixes, None)
    values = pc.replace_substring_regex(
        distinct, r"^(?:(?:[^:(]|\([^()]*\))+?|[^:]+?):\s*", "", max_replacements=1
    )
    pairs = pa.StructArray.from_arrays(
        [tags, pc.if_else(has_tag, values, distinct)], ["tag", "value"]
    )
    is_nonempty = pc.fill_null(pc.not_equal(distinct, "").take(encoded.indices), False)
    rows = texts.value_parent_indices().filter(is_nonempty).to_numpy()
    offsets = np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=len(texts)))])
    return pa.ListArray.from_arrays(
        pa.array(offsets, pa.int32()), pairs.take(encoded.indices.filter(is_nonempty))
    )
