"""The phrases to search for: ontology names, cell lines and the entries of vocabulary.toml."""

import csv
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, product
from typing import Any, NamedTuple

import ahocorasick_rs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mixtruth.core.ontology import ONTOLOGY_DIRECTORY, PREFIXES, load_ontology
from mixtruth.geo.ontology.tokenization import encode_texts, list_subphrases, split_words

_SMALL_INPUT_BYTES = 100_000


class Entry(NamedTuple):
    """One meaning of a phrase."""

    kind: str
    """An attribute such as "tissue", a cue such as "healthy", or the id of a context rule."""
    value: str = ""
    """A term id, or the name of a cell line."""
    is_weak: bool = False
    """Whether it counts only if no other phrase names the attribute."""


class CellLineOrigin(NamedTuple):
    tissue: str | None
    disease: str | None


@dataclass(frozen=True, eq=False)
class Vocabulary:
    patterns: pa.Array
    """The distinct phrases, encoded."""
    entries: list[Entry]
    meanings: pa.ListArray
    """For each pattern: structs of `entry` (an index) and `abbreviation_length`."""
    kinds: np.ndarray
    """For each entry, the index of its kind in `kind_names`."""
    kind_names: list[str]
    cue_indices: dict[str, int]
    """The index in `entries` of each `[[tag_cue]]`, by kind."""

    def find_patterns(self, codes: bytes) -> np.ndarray:
        """Return the pattern index, start and stop of each leftmost longest match, in 3 rows."""
        if len(codes) > _SMALL_INPUT_BYTES:
            indices, automaton = np.arange(len(self.patterns)), self._full_automaton
        else:
            # The full automaton takes far longer to build than one series takes to label.
            words, counts = self._pattern_words
            is_absent = ~pc.is_in(words, split_words(codes)).to_numpy(zero_copy_only=False)
            indices = np.flatnonzero(np.add.reduceat(is_absent, np.cumsum(counts) - counts) == 0)
            automaton = _build_automaton(self.patterns.take(indices))
        matches = automaton.find_matches_as_indexes(codes)
        columns = np.fromiter(chain.from_iterable(matches), np.int64).reshape(-1, 3).T
        columns[0] = indices[columns[0]]
        return columns

    @cached_property
    def _full_automaton(self) -> ahocorasick_rs.BytesAhoCorasick:
        return _build_automaton(self.patterns)

    @cached_property
    def _pattern_words(self) -> tuple[pa.Array, np.ndarray]:
        """The words of all patterns, and each pattern's word count."""
        words = split_words(b"".join(self.patterns.to_pylist()))
        word_ends, ends = (np.cumsum(pc.binary_length(a)) for a in (words, self.patterns))
        return words, np.diff(np.searchsorted(word_ends, ends, "right"), prepend=0)

    def select_kinds(self, kind_names: list[str]) -> np.ndarray:
        """Return a mask over the entries."""
        return np.isin(self.kind_names, kind_names)[self.kinds]


@cache
def load_settings() -> dict[str, Any]:
    return tomllib.loads((ONTOLOGY_DIRECTORY / "vocabulary.toml").read_text(encoding="utf-8"))


def get_term_id(attribute: str, name: str) -> str:
    """Return the id of a term that the package's own files name."""
    term_id = load_ontology().find_term(attribute, name)
    if term_id is None:
        raise LookupError(f"The ontology extract has no {attribute} term {name!r}.")
    return term_id


def read_data_rows(file_name: str) -> list[dict[str, str]]:
    with (ONTOLOGY_DIRECTORY / file_name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", restval=""))


def split_phrases(text: str) -> list[str]:
    return [phrase.strip() for phrase in re.split(r"[,\n]", text) if phrase.strip()]


@cache
def load_cell_lines() -> pa.Table:
    return pq.ParquetFile(ONTOLOGY_DIRECTORY / "cell_lines.parquet").read(use_threads=False)


@cache
def load_cell_line_origins() -> dict[str, CellLineOrigin]:
    return {
        names.split("=")[0]: CellLineOrigin(
            *(get_term_id(key, row[key]) if row[key] else None for key in CellLineOrigin._fields)
        )
        for row in read_data_rows("cell_line_origins.tsv")
        for names in split_phrases(row["cell_lines"])
    }


@cache
def load_vocabulary() -> Vocabulary:
    settings = load_settings()
    attributes = {prefix: attribute for attribute, prefix in PREFIXES.items()}
    entry_indices = {
        Entry(attributes[term_id.partition(":")[0]], term_id): index
        for index, term_id in enumerate(load_ontology().names)
    }
    cue_indices = {
        cue["kind"]: entry_indices.setdefault(Entry(cue["kind"]), len(entry_indices))
        for cue in settings["tag_cue"]
    }
    phrases = _list_phrases(entry_indices)
    entries = list(entry_indices)
    kinds = pa.array([entry.kind for entry in entries]).dictionary_encode()
    phrases = _add_nested_tissues(phrases, kinds.take(phrases["entry"].combine_chunks()))

    patterns = phrases["pattern"].combine_chunks().dictionary_encode()
    pattern_indices = patterns.indices.to_numpy().astype(np.int64)
    keys = pattern_indices * len(entries) + phrases["entry"].to_numpy()
    _, order = np.unique(keys, return_index=True)
    meanings = pa.ListArray.from_arrays(
        np.append(0, np.cumsum(np.bincount(pattern_indices[order]))),
        phrases.drop_columns("pattern").take(order).to_struct_array().combine_chunks(),
    )
    kind_names = kinds.dictionary.to_pylist()
    return Vocabulary(
        patterns.dictionary, entries, meanings, kinds.indices.to_numpy(), kind_names, cue_indices
    )


def _build_automaton(patterns: pa.Array) -> ahocorasick_rs.BytesAhoCorasick:
    return ahocorasick_rs.BytesAhoCorasick(
        patterns.to_pylist(),
        ahocorasick_rs.MatchKind.LeftmostLongest,
        ahocorasick_rs.Implementation.ContiguousNFA,
    )


def _list_phrases(entry_indices: dict[Entry, int]) -> pa.Table:
    """Return `pattern`, `entry` and `abbreviation_length`, adding new entries to `entry_indices`.

    A phrase of vocabulary.toml replaces the ontologies' meanings of it.
    """
    rows = [
        (phrase, entry_indices.setdefault(entry, len(entry_indices)), _measure_abbreviation(phrase))
        for phrase, entry in _iterate_own_entries(load_settings())
    ]
    spellings, indices, lengths = zip(*rows, strict=True)
    own_patterns = encode_texts(pa.array(spellings)).split_codes()
    phrase_lists = load_ontology().table["phrases"].combine_chunks()
    patterns = encode_texts(phrase_lists.flatten()).split_codes()
    names = ["pattern", "entry", "abbreviation_length"]
    term_indices = pc.list_parent_indices(phrase_lists)
    term_phrases = pa.table([patterns, term_indices, pa.repeat(0, len(patterns))], names)
    is_replaced = pc.is_in(patterns, own_patterns)
    own_phrases = pa.table([own_patterns, indices, lengths], names)
    return pa.concat_tables([own_phrases, term_phrases.filter(pc.invert(is_replaced))])


def _add_nested_tissues(phrases: pa.Table, kinds: pa.Array) -> pa.Table:
    """Let "lung fibroblast" also mean "lung", which the longest match would otherwise hide."""
    is_tissue = pc.and_(pc.equal(kinds, "tissue"), pc.equal(phrases["abbreviation_length"], 0))
    tissues = phrases.filter(is_tissue)
    tissue_entries = dict(
        zip(*tissues.select(["pattern", "entry"]).to_pydict().values(), strict=True)
    )
    excluded = pa.array(split_phrases(load_settings()["tissue"]["not_nested"]))
    for pattern in encode_texts(excluded).split_codes().to_pylist():
        del tissue_entries[pattern]
    rows = []
    for pattern in phrases["pattern"].filter(pc.equal(kinds, "cell_type")).to_pylist():
        if nested := [part for part in list_subphrases(pattern) if part in tissue_entries]:
            entry = tissue_entries[max(nested, key=len)]
            rows.append({"pattern": pattern, "entry": entry, "abbreviation_length": 0})
    return pa.concat_tables([phrases, pa.Table.from_pylist(rows, phrases.schema)])


def _measure_abbreviation(phrase: str) -> int:
    """Return the length of a phrase that matches in capitals only, or 0."""
    return len(phrase) if re.fullmatch(r"[A-Z]{1,4}", phrase) else 0


def _iterate_own_entries(settings: Mapping[str, Any]) -> Iterator[tuple[str, Entry]]:
    for attribute in PREFIXES:
        for section, is_weak in (("synonyms", False), ("weak", True)):
            for name, phrases in settings[attribute][section].items():
                entry = Entry(attribute, get_term_id(attribute, name), is_weak)
                yield from product(split_phrases(phrases), [entry])
    for kind, phrases in settings["cues"].items():
        yield from product(split_phrases(phrases), [Entry(kind)])
    for context in settings["context"]:
        yield from product(split_phrases(context["phrases"]), [Entry(context["id"])])
    yield from _iterate_cell_lines()


def _iterate_cell_lines() -> Iterator[tuple[str, Entry]]:
    """Yield the lines of known origin, then the common ones whose name is unlike a sample id."""
    spellings: dict[str, Entry] = {}
    for row in read_data_rows("cell_line_origins.tsv"):
        for names in split_phrases(row["cell_lines"]):
            entry = Entry("cell_line", names.split("=")[0])
            for name in names.split("="):
                spellings |= dict.fromkeys(_list_spellings(name), entry)
    lines = load_cell_lines()
    is_distinctive = pc.match_substring_regex(lines["key"], r"^[a-z]{3,}\d{2,}|^[a-z]{5,}\d")
    for name in lines["name"].filter(pc.and_(lines["is_common"], is_distinctive)).to_pylist():
        for spelling in _list_spellings(name):
            spellings.setdefault(spelling, Entry("cell_line", name, is_weak=True))
    yield from spellings.items()


def _list_spellings(name: str) -> list[str]:
    """Return `name` with and without each separator between letters: SK-OV-3 and SKOV-3."""
    first, *rest = re.split(r"(?<=[a-zA-Z])[^a-zA-Z0-9]+(?=[a-zA-Z])", name)
    choices = product(*([part, f" {part}"] for part in rest))
    spellings = ("".join([first, *parts]) for parts in choices)
    return [text if _measure_abbreviation(text) else text.lower() for text in spellings]
