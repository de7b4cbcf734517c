"""Annotations in a plain table, with one row per sample."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.core.errors import InputError, format_examples
from mixtruth.geo import annotations
from mixtruth.geo.annotations import Annotations, conform_to_schema

_COLUMN_PATTERNS = {
    "gsm": "gsm|(geo )?accession|sample( id| accession)?",
    "gse": "gse|series( id)?",
    "gpl": "gpl|platform( id)?",
    "title": "title",
    "source_name": "source( name)?( ch1)?",
    "organism": "(organism|species)( ch1)?",
    "sample_type": "type",
    "molecule": "molecule( ch1)?",
    "library_strategy": "library ?strategy",
    "instrument": "instrument( model)?",
    "library_source": "library ?source",
    "description": "description",
    "submission_date": "submission date",
} | {name: name.replace("_", " ") + "( ch1)?" for name in annotations.PROTOCOL_NAMES}
_UNKNOWN_ORGANISMS = pa.array(["none", "unknown", "na", "n/a"])
_CHARACTERISTICS_PATTERN = r"characteristics?( ch1)?( \d+)?"
# A column for one tag: GEOquery's "cell type:ch1", GEOparse's, or ArrayExpress's; or a plain name.
_SINGLE_TAG_PATTERN = (
    r"(?P<a>.+):ch1|characteristics_ch1\.\d+\.(?P<b>.+)|characteristics ?\[(?P<c>.+)\]"
    r"|(?P<d>tissue|cell[ _.]?(type|line|subtype|population)|disease([ _.]state)?|strain"
    r"|diagnosis|sex|gender|age|donor|treatment)"
)


def join_characteristics(characteristics: pa.ChunkedArray) -> pa.Array:
    """Return each sample's characteristics as one string: "tag: value | tag: value"."""
    lists = characteristics.combine_chunks()
    pairs = lists.flatten()
    tags = pc.fill_null(pc.binary_join_element_wise(pairs.field("tag"), "", ": "), "")
    texts = pc.binary_join_element_wise(tags, pc.fill_null(pairs.field("value"), ""), "")
    offsets = pc.subtract(lists.offsets, lists.offsets[0])
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts), " | ")


def parse_sample_table(table: pa.Table, source: Path | str) -> pa.Table:
    """Convert `table` to the sample schema, keeping its row order. Accessions are optional."""
    try:
        columns, parts = _extract_named_columns(table), _extract_characteristics(table)
    except pa.ArrowException as error:
        raise InputError(
            f"{source} has annotations that are not text: {error}", code="non_text_annotations"
        ) from error
    if not parts and not {"title", "source_name"} & columns.keys():
        raise InputError(
            f"{source} has the columns {format_examples(table.column_names, 8)}. "
            "Labelling requires at least one of title, source_name and characteristics.",
            code="missing_column",
        )
    if "organism" in columns:
        # `curate label` writes "none" for an unknown organism.
        is_unknown = pc.is_in(pc.utf8_lower(columns["organism"]), _UNKNOWN_ORGANISMS)
        columns["organism"] = pc.if_else(is_unknown, None, columns["organism"])
    if parts:
        columns["characteristics"] = pc.binary_join_element_wise(
            *parts, " | ", null_handling="replace"
        )
    return conform_to_schema(columns, annotations.SAMPLES)


def parse_annotation_table(table: pa.Table, source: Path | str) -> Annotations:
    samples = parse_sample_table(table, source)
    if samples["gsm"].null_count:
        raise InputError(
            f"{source}: {samples['gsm'].null_count:,} rows have no accession. To store samples, "
            "put each accession in a column named gsm. `mixtruth curate label` requires none.",
            code="missing_accession",
        )
    series = _extract_named_columns(table).get("gse")
    return Annotations(
        samples, series_samples=annotations.build_series_links(samples["gsm"], series)
    )


def _normalise_column_name(name: str) -> str:
    """Unlike `normalise_name`, keep word boundaries, which the column patterns depend on."""
    return re.sub(
        r"^sample (?!id|accession|type)", "", re.sub(r"[\W_]+", " ", name).strip().lower()
    )


def _to_trimmed_text(column: pa.ChunkedArray) -> pa.Array:
    """Return `column` as trimmed strings, with null for empty ones."""
    if pa.types.is_nested(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), " | ")
    trimmed = pc.utf8_trim_whitespace(column.cast(pa.string()).combine_chunks())
    is_empty = pc.equal(trimmed, "")
    return pc.if_else(is_empty, None, trimmed) if is_empty.true_count else trimmed


def _extract_named_columns(table: pa.Table) -> dict[str, pa.Array]:
    """Return the recognised columns. If several match, an accession precedes a sample name."""
    normalised_names = [_normalise_column_name(name) for name in table.column_names]
    columns = {}
    for target_name, pattern in _COLUMN_PATTERNS.items():
        indices = [i for i, name in enumerate(normalised_names) if re.fullmatch(pattern, name)]
        if indices:
            columns[target_name] = _to_trimmed_text(
                table.column(min(indices, key=lambda i: "sample" in normalised_names[i]))
            )
    return columns


def _extract_characteristics(table: pa.Table) -> list[pa.Array]:
    parts = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if re.fullmatch(_CHARACTERISTICS_PATTERN, _normalise_column_name(name)):
            parts.append(_to_trimmed_text(column))
        elif tag := re.fullmatch(_SINGLE_TAG_PATTERN, name.strip(), re.IGNORECASE):
            prefix = next(filter(None, tag.groupdict().values())) + ": "
            parts.append(pc.binary_join_element_wise(prefix, _to_trimmed_text(column), ""))
    return parts
