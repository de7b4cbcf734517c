"""Rule matching for a batch of samples.

GEO's texts are highly repetitive, and most name no cell type. Each distinct text is therefore
searched once, and one combined pattern selects the samples that need the full rule set. RE2,
through Arrow, keeps every search linear in the length of the text.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.geo.rules import Rule, RuleSet

_CONSUMED_MARKER = " ¦ "
_RULES_PER_SEARCH = 8


def find_matches(samples: pa.Table, rules: RuleSet, is_required: np.ndarray) -> pa.Table:
    """Return one row per matching rule and field, sorted by sample, field and rule.

    Columns: `row` (in samples), `position` (of the field), `field`, `text`, `matched`, and the
    indices `role` and `rule`. Samples in which no rule names a cell type have no rows,
    unless the mask `is_required` selects them.
    """
    fields = _read_fields(samples, rules)
    rows, roles = fields["row"].to_numpy(), fields["role"].to_numpy()
    encoded = fields["text"].combine_chunks().dictionary_encode()
    codes, texts = encoded.indices.to_numpy(), _apply_rewrites(encoded.dictionary, rules.rewrites)

    type_rules = [rule for rule in rules.rules if rule.effect == "cell_type"]
    matches_type_rule = (
        search_texts(texts, _join_patterns(type_rules))[codes]
        & _get_role_mask(type_rules, rules)[roles]
    )
    is_candidate = is_required.copy()
    is_candidate[rows[matches_type_rule]] = True
    field_positions = np.flatnonzero(is_candidate[rows])

    # A text is searched once for each role that it has.
    keys, key_indices = np.unique(
        codes[field_positions] * np.int64(len(rules.roles)) + roles[field_positions], False, True
    )
    text_codes, text_roles = np.divmod(keys, len(rules.roles))
    hits = _apply_rules(rules, texts.take(text_codes), text_roles)
    matches = (
        pa.table(
            {"position": field_positions, "row": rows[field_positions], "key_index": key_indices}
        )
        .join(hits, "key_index", join_type="inner", use_threads=False)
        .sort_by([("row", "ascending"), ("position", "ascending"), ("rule", "ascending")])
    )
    for name, data_type in (("field", pa.string()), ("text", pa.string()), ("role", pa.int64())):
        matches = matches.append_column(
            name, fields[name].take(matches["position"]).cast(data_type)
        )
    return matches.drop_columns("key_index")


def hide_ignored(texts: pa.Array, rules: RuleSet) -> pa.Array:
    """Return `texts` without the words that the `ignore` rules match."""
    ignore_rules = [rule for rule in rules.rules if rule.effect == "ignore"]
    if not ignore_rules:
        return texts
    is_affected = search_texts(texts, _join_patterns(ignore_rules))
    original = remaining = texts.filter(is_affected)
    for rule in ignore_rules:
        is_match = search_texts(remaining, rule.pattern)
        if rule.unless:
            is_match &= ~search_texts(original, rule.unless)
        remaining = _consume_matches(remaining, is_match, rule)
    return pc.replace_with_mask(texts, is_affected, remaining)


def _consume_matches(texts: pa.Array, is_match: np.ndarray, rule: Rule) -> pa.Array:
    consumed = pc.replace_substring_regex(texts.filter(is_match), rule.pattern, _CONSUMED_MARKER)
    return pc.replace_with_mask(texts, is_match, consumed)


def _apply_rewrites(texts: pa.Array, rewrites: Sequence[tuple[str, str]]) -> pa.Array:
    """Apply `rewrites` in order, only to matching texts: a search costs less than a replace."""
    if not rewrites:
        return texts
    needs_rewrite = search_texts(texts, "|".join(pattern for pattern, _ in rewrites))
    rewritten = pc.replace_substring_regex(texts.filter(needs_rewrite), *rewrites[0])
    return pc.replace_with_mask(texts, needs_rewrite, _apply_rewrites(rewritten, rewrites[1:]))


def _read_fields(samples: pa.Table, rules: RuleSet) -> pa.Table:
    """Return the fields that any rule reads: `row`, `field`, `text` and `role`."""
    characteristics = samples["characteristics"].combine_chunks()
    pairs = characteristics.flatten()
    encoded_tags = pc.fill_null(pairs.field("tag"), "characteristics").dictionary_encode()
    parts = [
        (pc.list_parent_indices(characteristics).to_numpy(), encoded_tags, pairs.field("value"))
    ]
    for name in ("source_name", "organism", "title"):
        tag = pa.DictionaryArray.from_arrays(np.zeros(len(samples), np.int32), [name])
        parts.append((np.arange(len(samples)), tag, samples[name].combine_chunks()))

    # The appended entry is selected by index -1, a tag without a role.
    is_read = np.append(
        _get_role_mask([rule for rule in rules.rules if rule.effect != "ignore"], rules), False
    )
    reads_tag = np.array([role.read_tag for role in rules.roles])
    tables = []
    for rows, tags, values in parts:
        roles = assign_roles(tags.dictionary, [role.tags for role in rules.roles])[
            tags.indices.to_numpy()
        ]
        mask = is_read[roles] & values.is_valid().to_numpy(zero_copy_only=False)
        names, texts = tags.filter(mask), values.filter(mask)
        if (with_tag := reads_tag[roles[mask]]).any():
            tags_and_texts = names.filter(with_tag).dictionary_decode(), texts.filter(with_tag)
            texts = pc.replace_with_mask(
                texts, with_tag, pc.binary_join_element_wise(*tags_and_texts, ": ")
            )
        tables.append(
            pa.table({"row": rows[mask], "field": names, "text": texts, "role": roles[mask]})
        )
    return pa.concat_tables(tables)


def assign_roles(tags: pa.Array, patterns: Sequence[str]) -> np.ndarray:
    """Return the index of the first of `patterns` that matches each tag, or -1."""
    words = pc.utf8_trim_whitespace(pc.replace_substring_regex(tags, r"[\s_.\-]+", " "))
    roles = np.full(len(tags), -1)
    for index, pattern in reversed(list(enumerate(patterns))):
        roles[search_texts(words, pattern)] = index
    return roles


def _apply_rules(rules: RuleSet, texts: pa.Array, roles: np.ndarray) -> pa.Table:
    """Apply `rules` in order, each to the text that earlier rules have not consumed."""
    original_texts = texts
    column_types = {"key_index": pa.int64(), "rule": pa.int64(), "matched": pa.string()}
    hits = [pa.schema(column_types).empty_table()]
    for start in range(0, len(rules.rules), _RULES_PER_SEARCH):
        group = rules.rules[start : start + _RULES_PER_SEARCH]
        is_candidate = (
            search_texts(texts, _join_patterns(group)) & _get_role_mask(group, rules)[roles]
        )
        key_indices, remaining = np.flatnonzero(is_candidate), texts.filter(is_candidate)
        for index, rule in enumerate(group if len(key_indices) else (), start):
            is_match = (
                search_texts(remaining, rule.pattern)
                & _get_role_mask([rule], rules)[roles[key_indices]]
            )
            if rule.unless and is_match.any():
                is_match[is_match] = ~search_texts(
                    original_texts.take(key_indices[is_match]), rule.unless
                )
            if not is_match.any():
                continue
            matched_texts = remaining.filter(is_match)
            if rule.effect != "ignore":
                words = extract_matches(matched_texts, rule.pattern)
                hits.append(
                    pa.table(
                        [
                            key_indices[is_match],
                            np.full(len(matched_texts), index),
                            pc.utf8_trim(words, " ,;"),
                        ],
                        names=list(column_types),
                    )
                )
            if not rule.overlap:
                remaining = _consume_matches(remaining, is_match, rule)
        texts = pc.replace_with_mask(texts, is_candidate, remaining)
    return pa.concat_tables(hits)


def search_texts(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def extract_matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.extract_regex(texts, _capture_full_match(pattern)).field(0)


def _join_patterns(rules: Iterable[Rule]) -> str:
    return "|".join(rule.pattern for rule in rules)


def _get_role_mask(selected_rules: Sequence[Rule], rules: RuleSet) -> np.ndarray:
    """Return for each role whether any of `selected_rules` reads it."""
    return np.array(
        [any(role.name in rule.roles for rule in selected_rules) for role in rules.roles]
    )


def _capture_full_match(pattern: str) -> str:
    """Wrap `pattern` in a named group. Arrow rejects patterns with unnamed capture groups."""
    token = r"\\.|\[(?:\\.|[^\]])*\]|\((?!\?)"
    return (
        "(?P<match>"
        + re.sub(token, lambda match: "(?:" if match[0] == "(" else match[0], pattern)
        + ")"
    )
