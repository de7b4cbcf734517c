"""Reducing a cell-type label to words that do not depend on a tool's spelling."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

type Words = frozenset[str]

_IGNORED_WORDS = {"cell", "total", "positive", "pos"}
_WORD_BOUNDARY = re.compile(r"(?<=[a-z]{3})(?=[A-Z])|(?<=CD[48])(?=[A-Z])")
"""Inside NaiveCD4 and CD4Tcells, but not inside pDC and moDC."""
_REWRITES = {
    # A marker's minus sign changes the meaning ("CD4- T cells"); a hyphen ("CD4-T") does not.
    r"(cd\d+)(?:[-\u2212](?![a-bd-z]|c(?!d\d))|[\W_]*neg(?:ative)?(?![a-z]))": r" non \1 ",
    r"(?<=\w)(\W*)%(?=\W*\w)": r"\1 of ",
    r"[\W_]+": " ",
    r"\bt cells? nk\b(?! cell)": "nkt",
    r"\b(b|t|nk)cells?\b": r"\1",
    r"\b(cd[48])(tnv|tmem)\b": r"\1 \2",
    r"\b(c?dc|mono|macro|nk|caf|ilc)(\d+)\b": r"\1 \2",
    r"\bnon ?tregs?\b": "non regulatory",
    r"\btconv\b|\b(?:conventional (cd4)|(cd4)(?: t)?(?: cells?)? conventional)\b": (
        "cd4 t non regulatory"
    ),
    # A hyphen joins the phrases in which a cell type's name does not denote that type.
    r"\bnon(?: |(?=classical|switched|regulatory))(\w+)": r"non-\1",
    r"\b(\w+) (derived|like)\b": r"\1-\2",
    r"\b(luminal|basal|type|subtype|class|group|cluster) ([bt])\b": r"\1-\2",
    r"\b(follicular) (dendritic|dc)\b": r"\1-\2",
}
_SYNONYMS = {
    "endo": "endothelial",
    "fibro": "fibroblast",
    "haematopoietic": "hematopoietic",
    "mac": "macrophage",
    "macro": "macrophage",
    "mem": "memory",
    "mono": "monocyte",
    "dc": "dendritic",
    "tcm": "central memory t",
    "tem": "effector memory t",
    "bmem": "memory b",
    "bnv": "naive b",
    "tmem": "memory t",
    "tnv": "naive t",
    # Subsets whose usual names omit their parent.
    "temra": "temra memory t",
    "trm": "resident memory t",
    "tex": "exhausted t",
    "dnt": "double-negative t",
    "ntreg": "thymic treg",
    "itreg": "induced treg",
    "m0": "m0 macrophage",
    "m1": "m1 macrophage",
    "m2": "m2 macrophage",
    "kupffer": "kupffer macrophage",
    "microglia": "microglia macrophage",
    "myofibroblast": "myo fibroblast",
    "mycaf": "myo fibroblast",
    "icaf": "inflammatory fibroblast",
}


def normalise_label(label: str) -> str:
    """Return `label` in one Unicode form (NFC), so that equal-looking labels are equal."""
    return unicodedata.normalize("NFC", label).strip()


@lru_cache(maxsize=8192)
def split_label(label: str, *, split_camel_case: bool = False) -> Words:
    """Return the words of `label` without case, accents, plurals and punctuation."""
    decomposed = unicodedata.normalize("NFKD", label)
    text = "".join(character for character in decomposed if not unicodedata.combining(character))
    text = (_WORD_BOUNDARY.sub(" ", text) if split_camel_case else text).casefold()
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement, text)
    words = (word.removesuffix("s") or word for word in text.split())
    return frozenset(" ".join(_SYNONYMS.get(word, word) for word in words).split()) - _IGNORED_WORDS


def is_misspelling(word: str, vocabulary: Iterable[str]) -> bool:
    """Return whether `word` differs by about one letter from "cell" or a long `vocabulary` word."""
    known_words = {"cell", "cells", "tcell", "bcell", *(x for x in vocabulary if len(x) > 4)}
    candidates = [x for x in known_words if abs(len(x) - len(word)) < 2]
    is_unknown = word.isalpha() and word not in known_words
    return is_unknown and bool(difflib.get_close_matches(word, candidates, 1, cutoff=0.85))
