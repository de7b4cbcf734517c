"""Turn the matches behind each label into the texts that a reviewer reads."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.geo.classification import IDENTIFYING_WEIGHT
from mixtruth.geo.ontology.attributes import Attributes
from mixtruth.geo.reconciliation import Outcome
from mixtruth.geo.rules import RuleSet

_MATCH_FIELDS = ["field", "text", "matched", "rule", "effect", "cell_type"]


@dataclass(frozen=True)
class Evidence:
    """One element per sample; null for an unmatched sample."""

    matches: pa.ListArray
    summaries: pa.Array
    annotations: pa.Array


def collect_evidence(
    samples: pa.Table,
    matches: pa.Table,
    attributes: Attributes,
    outcomes: list[Outcome],
    outcome_indices: np.ndarray,
    rules: RuleSet,
) -> Evidence:
    """Join the rules' `matches` with the ontology mentions that the `outcomes` rest on."""
    is_matched = np.array([outcome.status != "unmatched" for outcome in outcomes])[outcome_indices]
    tables = [_describe_rule_matches(matches.filter(is_matched[matches["row"]]), rules)]
    cell_types = pa.array([outcome.cell_type for outcome in outcomes], pa.string())
    for name, effect in (
        ("cell_type", "cell_type"),
        ("impurity", "exclude"),
        ("library", "exclude"),
    ):
        is_used = np.array([name in outcome.sources for outcome in outcomes])[outcome_indices]
        mentions = attributes.mentions[name]
        mentions = mentions.filter(is_used[mentions["row"]])
        named = cell_types.take(outcome_indices[mentions["row"]])
        tables.append(_describe_mentions(mentions, f"ontology_{name}", effect, named))
    table = pa.concat_tables(tables).sort_by("row").combine_chunks()
    quotes = _concatenate(table["field"], ' "', table["matched"], '" (', table["rule"], ")")
    return Evidence(
        _group_by_sample(table.select(_MATCH_FIELDS).to_struct_array(), table["row"], len(samples)),
        pc.binary_join(_group_by_sample(quotes, table["row"], len(samples)), "; "),
        _build_annotations(samples, table, is_matched, attributes.values["organism"]),
    )


def _describe_rule_matches(matches: pa.Table, rules: RuleSet) -> pa.Table:
    weights = np.array([role.weight for role in rules.roles])[matches["role"].to_numpy()]
    rule_columns = {
        "rule": [rule.id for rule in rules.rules],
        "effect": [rule.effect for rule in rules.rules],
        "cell_type": [r.cell_types[0] if r.effect == "cell_type" else None for r in rules.rules],
    }
    return pa.table(
        {name: matches[name] for name in ("row", "field", "text", "matched")}
        | {name: pa.array(v, pa.string()).take(matches["rule"]) for name, v in rule_columns.items()}
        | {
            "is_hint": (weights > 0) & (weights < IDENTIFYING_WEIGHT),
            "starts_field": np.diff(matches["position"].to_numpy(), prepend=-1) != 0,
        }
    )


def _describe_mentions(
    mentions: pa.Table, rule: str, effect: str, cell_types: pa.Array
) -> pa.Table:
    count = len(mentions)
    columns = {
        "rule": pa.repeat(rule, count),
        "effect": pa.repeat(effect, count),
        "cell_type": cell_types if effect == "cell_type" else pa.nulls(count, pa.string()),
        "is_hint": pc.is_in(
            mentions["field"], pa.array(["series_text", "protocols", "description"])
        ),
        "starts_field": pa.repeat(True, count),
    }
    return pa.table(dict(zip(mentions.column_names, mentions.columns, strict=True)) | columns)


def _build_annotations(
    samples: pa.Table, matches: pa.Table, is_matched: np.ndarray, organisms: pa.Array
) -> pa.Array:
    """Return the source name, every other matched field, and an organism other than human.

    Titles and other hints differ between replicates, so they give only the matched words.
    Replicates then share one annotation and one decision.
    """
    field = matches["field"]
    is_brief = pc.or_(matches["is_hint"], pc.equal(field, "title")).to_numpy()
    parts = _concatenate(field, ": ", pc.if_else(is_brief, matches["matched"], matches["text"]))
    differs = np.diff(parts.combine_chunks().dictionary_encode().indices, prepend=-1) != 0
    differs |= np.diff(matches["row"], prepend=-1) != 0
    is_shown = differs & (matches["starts_field"].to_numpy() | is_brief)
    is_shown &= pc.not_equal(field, "source_name").to_numpy()
    lists = _group_by_sample(parts.filter(is_shown), matches["row"].filter(is_shown), len(samples))
    organisms = organisms.filter(is_matched)
    is_rodent = pc.is_in(organisms, pa.array(["Mus musculus", "Rattus norvegicus"]))
    annotations = pc.binary_join_element_wise(
        _concatenate("source_name: ", pc.fill_null(samples["source_name"].filter(is_matched), "")),
        pc.binary_join(lists.filter(is_matched), " | "),
        pc.if_else(is_rodent, _concatenate("organism: ", organisms), None),
        " | ",
        null_handling="skip",
    )
    empty = pa.nulls(len(samples), pa.string())
    return pc.replace_with_mask(empty, is_matched, annotations.combine_chunks())


def _concatenate(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _group_by_sample(values: pa.ChunkedArray, rows: pa.Array, sample_count: int) -> pa.ListArray:
    """Return a list per sample, or null if it has no values. `rows` must be sorted."""
    counts = np.bincount(rows.to_numpy(), minlength=sample_count)
    offsets = pa.array(np.concatenate([[0], np.cumsum(counts)]), pa.int32())
    return pa.ListArray.from_arrays(offsets, values.combine_chunks(), mask=pa.array(counts == 0))
