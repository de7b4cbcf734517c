"""Find the vocabulary's phrases in a batch of fields. Each distinct text is searched once."""

from collections.abc import Callable
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.core.ontology import PREFIXES
from mixtruth.geo.ontology.fields import Fields, list_roles
from mixtruth.geo.ontology.ranking import SERIES_ROLES
from mixtruth.geo.ontology.tokenization import EncodedTexts, encode_texts
from mixtruth.geo.ontology.vocabulary import Vocabulary, load_settings, load_vocabulary

type TextFilter = Callable[[pa.Array], pa.Array]

_CHUNK_BYTES = 2**21
"""Encoding takes about 20 bytes per character, so texts are searched in chunks of this size."""


def find_mentions(fields: Fields, hide_ignored: TextFilter) -> pa.Table:
    """Return `field` and `entry` (indices) and `matched`, ordered by field and position.

    `hide_ignored` blanks the words that the rule set ignores, such as a co-culture partner.
    """
    settings, vocabulary = load_settings(), load_vocabulary()
    weights = [settings[attribute]["weights"] for attribute in PREFIXES]
    field_indices = fields.select_roles(chain(*weights, SERIES_ROLES, ["strain"]))
    texts, text_indices = fields.filter_distinct(field_indices)
    texts = hide_ignored(texts)
    chunk_indices = np.cumsum(pc.binary_length(texts).to_numpy()) // _CHUNK_BYTES
    bounds = [0, *(np.flatnonzero(np.diff(chunk_indices)) + 1), len(texts)]
    lists = pa.concat_arrays(
        [_search_chunk(texts[a:b], vocabulary) for a, b in pairwise(bounds)]
    ).take(text_indices)
    mentions = pa.Table.from_struct_array(lists.flatten()).append_column(
        "field", [field_indices[pc.list_parent_indices(lists).to_numpy()]]
    )
    # Two capitals are as often a sample's initials as an abbreviation.
    roles = fields.roles[mentions["field"].to_numpy()]
    is_free_text = np.isin(list_roles(), settings["free_text_roles"])[roles]
    is_initials = np.isin(mentions["abbreviation_length"].to_numpy(), [1, 2]) & is_free_text
    is_long = pc.binary_length(fields.texts).to_numpy() > settings["max_status_length"]
    is_prose = is_long[fields.text_indices[mentions["field"].to_numpy()]]
    is_prose &= roles == list_roles().index("untagged")
    is_status = vocabulary.select_kinds(["disease", "control", "baseline"])[mentions["entry"]]
    mentions = mentions.filter(~(is_initials | is_prose & is_status)).select(
        ["field", "entry", "matched"]
    )
    mentions = pa.concat_tables([mentions, *_find_tag_cues(fields, vocabulary)])
    return mentions.take(np.argsort(mentions["field"].to_numpy(), kind="stable"))


def _find_tag_cues(fields: Fields, vocabulary: Vocabulary) -> list[pa.Table]:
    """Return a mention for each field whose tag is a cue, such as "tumor grade"."""
    tables = []
    for cue in load_settings()["tag_cue"]:
        indices = fields.select_roles([cue["role"]])
        indices = fields.filter_matching(indices, cue["unless"], invert=True)
        entries = np.full(len(indices), vocabulary.cue_indices[cue["kind"]])
        tables.append(
            pa.table({"field": indices, "entry": entries, "matched": fields.get_texts(indices)})
        )
    return tables


def _search_chunk(texts: pa.Array, vocabulary: Vocabulary) -> pa.ListArray:
    """Return each text's mentions."""
    encoded = encode_texts(texts)
    matches = vocabulary.find_patterns(encoded.codes)
    meanings = vocabulary.meanings.take(matches[0])
    match_indices = pc.list_parent_indices(meanings).to_numpy()
    starts, stops = matches[1:, match_indices]
    entries, lengths = (array.to_numpy() for array in meanings.flatten().flatten())
    text_indices = np.searchsorted(encoded.source_offsets, encoded.positions[starts], "right") - 1
    matched = encoded.get_source_spans(starts, stops)

    is_capitalised = pc.ascii_is_upper(pc.ascii_rtrim(matched, "s")).to_numpy(zero_copy_only=False)
    is_kept = (lengths == 0) | is_capitalised
    is_kept &= ~_find_hidden(encoded, starts, stops, text_indices, entries, vocabulary)
    counts = np.bincount(text_indices[is_kept], minlength=len(texts))
    mentions = pa.StructArray.from_arrays(
        [entries, lengths, matched], ["entry", "abbreviation_length", "matched"]
    )
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(counts)), mentions.filter(is_kept))


def _find_hidden(
    encoded: EncodedTexts,
    starts: np.ndarray,
    stops: np.ndarray,
    text_indices: np.ndarray,
    entries: np.ndarray,
    vocabulary: Vocabulary,
) -> np.ndarray:
    """Mask the context phrases, the mentions in their scope, and the stop phrases."""
    contexts = load_settings()["context"]
    words = encoded.count_words_before(np.stack([starts, stops]))
    # The gap between texts keeps a scope within its own text.
    first_words, end_words = words + text_indices * 1000
    is_hidden = vocabulary.select_kinds(["stop", *(c["id"] for c in contexts)])[entries]
    for context in contexts:
        is_context = vocabulary.select_kinds([context["id"]])[entries]
        if not is_context.any():
            continue
        targets = np.flatnonzero(vocabulary.select_kinds(context["hides"])[entries])
        if "following_words" in context:
            ends = np.append(-1000, end_words[is_context])
            nearest = ends[np.searchsorted(ends, first_words[targets], "right") - 1]
            is_hidden[targets[first_words[targets] - nearest < context["following_words"]]] = True
        else:
            is_hidden[targets[np.isin(end_words[targets], first_words[is_context])]] = True
    return is_hidden
