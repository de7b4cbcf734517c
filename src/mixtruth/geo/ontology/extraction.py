"""Attributes that a pattern reads from a field: organism, library, sex, age, donor, treatment."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.geo.matching import extract_matches
from mixtruth.geo.ontology.fields import Fields
from mixtruth.geo.ontology.vocabulary import load_settings, read_data_rows

_MIN_VOTES = 3
_YEARS_PER_UNIT = {"y": 1.0, "m": 1 / 12, "w": 7 / 365.25, "d": 1 / 365.25}
_UNIT = r"(?P<unit>y(?:ears?|rs?|o)?|m(?:onths?|os?|ths?)?|w(?:eeks?|ks?)?|d(?:ays?)?)\b"


def extract_attribute(fields: Fields, attribute: str) -> pa.Table:
    """Return `field`, `matched`, `rule` and `value` of each sample's first matching rule."""
    is_open = np.ones(fields.sample_count, bool)
    tables = []
    for rule in load_settings()["extract"]:
        if rule["attribute"] != attribute:
            continue
        field_indices = fields.select_roles(rule["roles"])
        field_indices = field_indices[is_open[fields.rows[field_indices]]]
        field_indices, matched = _apply_rule(fields, field_indices, rule)
        is_open[fields.rows[field_indices]] = False
        values = pa.repeat(rule["value"], len(matched)) if "value" in rule else matched
        columns = [field_indices, matched, pa.repeat(rule["id"], len(matched)), values]
        tables.append(pa.table(columns, ["field", "matched", "rule", "value"]))
    return pa.concat_tables(tables)


def _apply_rule(
    fields: Fields, field_indices: np.ndarray, rule: Mapping[str, Any]
) -> tuple[np.ndarray, pa.Array]:
    """Return each sample's first matching field, and the text that matched in it."""
    if "pattern" in rule:
        field_indices = fields.filter_matching(field_indices, rule["pattern"])
    if "unless" in rule:
        field_indices = fields.filter_matching(field_indices, rule["unless"], invert=True)
    field_indices = field_indices[np.diff(fields.rows[field_indices], prepend=-1) != 0]
    if "pattern" not in rule:
        return field_indices, fields.get_texts(field_indices)
    texts, text_indices = fields.filter_distinct(field_indices)
    return field_indices, extract_matches(texts, f"(?i:{rule['pattern']})").take(text_indices)


def infer_platform_organisms(fields: Fields, organisms: pa.Table) -> pa.Table:
    """Extend `organisms` to the samples of a platform whose other samples agree on a rodent."""
    field_indices = fields.select_roles(["platform"])
    platforms = fields.text_indices[field_indices]
    rows = fields.rows[organisms["field"].to_numpy()]
    is_named = np.isin(fields.rows[field_indices], rows)
    tables = [organisms]
    for organism in ("Mus musculus", "Rattus norvegicus"):
        agrees = np.isin(fields.rows[field_indices], rows[pc.equal(organisms["value"], organism)])
        votes, named, total = (
            np.bincount(platforms, weights)[platforms] for weights in (agrees, is_named, None)
        )
        is_inferred = (
            ~is_named & (votes >= _MIN_VOTES) & (votes >= np.maximum(0.9 * named, total / 4))
        )
        indices = field_indices[is_inferred]
        labels = [pa.repeat(text, len(indices)) for text in ("other samples", organism)]
        tables.append(
            pa.table([indices, fields.get_texts(indices), *labels], organisms.column_names)
        )
    return pa.concat_tables(tables)


@cache
def load_platforms() -> pa.Table:
    """Return `gpl`, `organism` and `title` of widely used platforms."""
    rows = [
        {"gpl": f"GPL{number}", "organism": row["organism"] or None, "title": row["title"] or None}
        for row in read_data_rows("platforms.tsv")
        for number in row["numbers"].split()
    ]
    return pa.Table.from_pylist(rows)


def add_platform_columns(samples: pa.Table) -> pa.Table:
    """Fill `platform_organism` and `platform_title` from platforms.tsv where they are null."""
    platforms = load_platforms()
    indices = pc.index_in(samples["gpl"], platforms["gpl"].combine_chunks())
    columns = dict(zip(samples.column_names, samples.columns, strict=True))
    for name in ("organism", "title"):
        listed = platforms[name].take(indices)
        columns[f"platform_{name}"] = pc.coalesce(columns.get(f"platform_{name}", listed), listed)
    return pa.table(columns)


def convert_ages_to_years(evidence: pa.Array, is_human: pa.Array) -> pa.Array:
    """Parse `tag "value"`. A bare number is in years for humans only; prenatal ages are null."""
    encoded = pc.utf8_lower(evidence).dictionary_encode()
    texts = pc.replace_substring(encoded.dictionary, "_", " ")
    parsed = pc.extract_regex(
        texts, rf' "(?:age\W*)?(?P<number>\d+(?:\.\d+)?)[ -]?(?:{_UNIT}[ -]?(?:old|of age)?)?"'
    )
    tag_units = pc.extract_regex(texts, rf'^[^"]*\b{_UNIT}')
    value_units = pc.struct_field(parsed, "unit")
    units = pc.if_else(pc.equal(value_units, ""), pc.struct_field(tag_units, "unit"), value_units)
    unit_indices = pc.index_in(pc.utf8_slice_codeunits(units, 0, 1), pa.array(_YEARS_PER_UNIT))
    factors = pa.array(_YEARS_PER_UNIT.values()).take(unit_indices).take(encoded.indices)
    numbers = pc.struct_field(parsed, "number").cast(pa.float64())
    numbers = pc.if_else(pc.match_substring_regex(texts, "gestation|fet[au]|embryo"), None, numbers)
    factors = pc.coalesce(factors, pc.if_else(is_human, 1.0, None))
    return pc.round(pc.multiply(numbers.take(encoded.indices), factors), 3)
