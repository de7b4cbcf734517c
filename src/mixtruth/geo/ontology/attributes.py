"""Label a batch of samples with every attribute, each with its evidence."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.geo.ontology.extraction import (
    add_platform_columns,
    convert_ages_to_years,
    extract_attribute,
    infer_platform_organisms,
)
from mixtruth.geo.ontology.fields import Fields, list_roles, read_fields
from mixtruth.geo.ontology.mentions import TextFilter, find_mentions
from mixtruth.geo.ontology.ranking import Label, Mention
from mixtruth.geo.ontology.resolution import Resolution, resolve_sample
from mixtruth.geo.ontology.tokenization import slice_bytes
from mixtruth.geo.ontology.vocabulary import load_cell_lines, load_vocabulary

_EXTRACTED = ("organism", "library", "sex", "age", "donor", "treatment")


@dataclass(frozen=True)
class Attributes:
    values: dict[str, pa.Array]
    """Each attribute's value per sample; null if the text does not give it."""
    evidence: dict[str, pa.Array]
    """Each attribute's evidence per sample, as `field "matched text" (rule)`."""
    resolutions: list[Resolution]
    resolution_indices: np.ndarray
    """Each sample's index in `resolutions`."""
    mentions: dict[str, pa.Table]
    """For "cell_type", "impurity" and "library": `row`, `field`, `text` and `matched`."""


def label_attributes(samples: pa.Table, hide_ignored: TextFilter) -> Attributes:
    """Label a table with the columns of `annotations.SAMPLES`, and optionally their context."""
    fields = read_fields(add_platform_columns(samples))
    labels = {attribute: extract_attribute(fields, attribute) for attribute in _EXTRACTED}
    labels["organism"] = infer_platform_organisms(fields, labels["organism"])
    mentions = find_mentions(fields, hide_ignored).combine_chunks()
    resolutions, indices, starts = _resolve_samples(fields, mentions)
    for attribute, distinct in zip(Resolution._fields, zip(*resolutions, strict=True), strict=True):
        labels[attribute] = _expand_labels(distinct, indices, starts, mentions)
    labels["cell_line"] = _standardise_line_names(labels["cell_line"])

    values, evidence, sources = {}, {}, {}
    for attribute, table in labels.items():
        field_indices = table["field"].to_numpy()
        rows, tags = fields.rows[field_indices], fields.tags.take(field_indices).dictionary_decode()
        selection = np.full(len(samples), -1)
        selection[rows] = np.arange(len(rows))
        selection = pa.array(selection, mask=selection < 0)
        quotes = pc.binary_join_element_wise(
            tags, ' "', table["matched"], '" (', table["rule"], ")", ""
        )
        values[attribute] = table["value"].combine_chunks().take(selection)
        evidence[attribute] = quotes.combine_chunks().take(selection)
        if attribute in ("cell_type", "impurity", "library"):
            columns = [rows, tags, fields.get_texts(field_indices), table["matched"]]
            sources[attribute] = pa.table(columns, ["row", "field", "text", "matched"])
    is_human = pc.fill_null(pc.equal(values["organism"], "Homo sapiens"), True)
    values["age_years"] = convert_ages_to_years(evidence["age"], is_human)
    return Attributes(values, evidence, resolutions, indices, sources)


def _expand_labels(
    labels: tuple[Label | None, ...], indices: np.ndarray, starts: np.ndarray, mentions: pa.Table
) -> pa.Table:
    """Return `field`, `matched`, `rule` and `value` for each sample that has a label."""
    positions = np.array([label.mention.position if label else -1 for label in labels])[indices]
    rows = np.flatnonzero(positions >= 0)
    table = mentions.select(["field", "matched"]).take(starts[rows] + positions[rows])
    for name in ("rule", "value"):
        column = pa.array([label and getattr(label, name) for label in labels], pa.string())
        table = table.append_column(name, column.take(indices[rows]))
    return table


def _resolve_samples(
    fields: Fields, mentions: pa.Table
) -> tuple[list[Resolution], np.ndarray, np.ndarray]:
    """Resolve each distinct sequence of mentions once.

    Returns the resolutions, each sample's index among them, and the index of its first mention.
    """
    field_indices = mentions["field"].to_numpy()
    starts = np.searchsorted(fields.rows[field_indices], np.arange(fields.sample_count + 1))
    keys = np.column_stack(
        [np.diff(field_indices, prepend=-1) != 0, fields.roles[field_indices], mentions["entry"]]
    ).astype(np.int32)
    encoded = slice_bytes(keys.tobytes(), starts * 3 * keys.itemsize).dictionary_encode()
    entries, roles = load_vocabulary().entries, list_roles()
    resolutions = []
    for key in encoded.dictionary.to_pylist():
        numbers, field, sample_mentions = iter(memoryview(key).cast("i")), 0, []
        for position, (is_new, role, entry) in enumerate(
            zip(numbers, numbers, numbers, strict=True)
        ):
            field += is_new
            sample_mentions.append(Mention(position, field, roles[role], *entries[entry]))
        resolutions.append(resolve_sample(sample_mentions))
    return resolutions, encoded.indices.to_numpy(), starts


def _standardise_line_names(labels: pa.Table) -> pa.Table:
    """Give each line that only a tag identifies its Cellosaurus name, or else the field's text."""
    encoded = labels["matched"].combine_chunks().dictionary_encode()
    noise = r"\b(cells?|line)\b|[^a-z0-9]"
    keys = pc.replace_substring_regex(pc.ascii_lower(encoded.dictionary), noise, "")
    lines = load_cell_lines()
    lines = lines.filter(pc.is_in(lines["key"], keys))
    names = pc.coalesce(lines["name"].take(pc.index_in(keys, lines["key"])), encoded.dictionary)
    values = pc.if_else(
        pc.equal(labels["rule"], "tag"), names.take(encoded.indices), labels["value"]
    )
    return labels.drop_columns("value").append_column("value", values)
