"""Encode texts so that a plain substring search matches whole words in any spelling.

Case, separators and a plural "s" are dropped. Word boundaries are marked on the first and last
byte of each word, so "MCF-7 Cells" and "mcf7_cell" have the same encoding.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SEPARATOR, _LOWER, _UPPER, _DIGIT, _SYMBOL = range(5)
_WORD_START, _WORD_END = 0x40, 0x80
_SYMBOLS = b"+;|\n-"
_TRANSLITERATIONS = {
    "\u03b1": "alpha ",
    "β": "beta ",
    "\u03b3": "gamma ",
    "δ": "delta ",
    "\u2019": "'",
    "¦": "|",
}


def _build_lookup_tables() -> tuple[bytes, bytes]:
    """Return each byte's character class and its 6-bit code, for `bytes.translate`."""
    classes, codes = bytearray(256), bytearray(256)
    for code, byte in enumerate(b"abcdefghijklmnopqrstuvwxyz0123456789" + _SYMBOLS, 1):
        character = bytes([byte])
        codes[byte] = codes[character.upper()[0]] = code
        classes[byte] = _DIGIT if character.isdigit() else _SYMBOL
        if character.isalpha():
            classes[byte], classes[character.upper()[0]] = _LOWER, _UPPER
    return bytes(classes), bytes(codes)


_CLASSES, _CODES = _build_lookup_tables()


@dataclass(frozen=True)
class EncodedTexts:
    source: bytes
    """The texts in ASCII, each followed by a newline."""
    source_offsets: np.ndarray
    """Where each text starts in `source`, and where the last one ends."""
    codes: bytes
    positions: np.ndarray
    """The index in `source` of each byte of `codes`."""

    def split_codes(self) -> pa.Array:
        """Return each text's encoding, without the newline."""
        offsets = np.searchsorted(self.positions, self.source_offsets)
        return pc.binary_slice(slice_bytes(self.codes, offsets), 0, -1)

    def count_words_before(self, code_indices: np.ndarray) -> np.ndarray:
        is_start = np.frombuffer(self.codes, np.uint8) & _WORD_START
        return np.searchsorted(np.flatnonzero(is_start), code_indices)

    def get_source_spans(self, starts: np.ndarray, stops: np.ndarray) -> pa.Array:
        """Return the text that `codes[start:stop]` encodes, for each pair."""
        data = np.frombuffer(self.source, np.uint8)
        first, last = self.positions[starts], self.positions[stops - 1] + 1
        last = last + ((data[last] | 0x20 == ord("s")) & (self.positions[stops] != last))
        offsets = np.concatenate([[0], np.cumsum(last - first)]).astype(np.int32)
        indices = np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], last - first)
        return pa.StringArray.from_buffers(
            len(starts), pa.py_buffer(offsets), pa.py_buffer(data[indices])
        )


def encode_texts(texts: pa.Array) -> EncodedTexts:
    lines = pc.binary_join_element_wise(_convert_to_ascii(texts), "", "\n")
    offsets = np.frombuffer(lines.buffers()[1], np.int32)[: len(lines) + 1]
    source = lines.buffers()[2].to_pybytes()[: offsets[-1]] if len(lines) else b""
    # The padding lets every position look four bytes back and two ahead.
    padded = b"    " + source + b"  "
    data = np.frombuffer(padded, np.uint8)
    classes = np.frombuffer(bytearray(padded.translate(_CLASSES)), np.uint8)
    _drop_affixes(data, classes)

    is_lower = classes == _LOWER
    groups = np.maximum(classes, (classes != _SEPARATOR) * np.uint8(_UPPER))
    is_boundary = (groups[4:-1] != groups[3:-2]) | (classes[4:-1] == _SYMBOL)
    # "NormalColon" is two words; "HepG2" and "HeLa" are not split there.
    is_boundary |= (classes[4:-1] == _UPPER) & is_lower[3:-2] & is_lower[2:-3] & is_lower[1:-4]
    flags = is_boundary[:-1] * np.uint8(_WORD_START) | is_boundary[1:] * np.uint8(_WORD_END)
    positions = np.flatnonzero(classes[4:-2] != _SEPARATOR)
    codes = np.frombuffer(source.translate(_CODES), np.uint8) | flags
    return EncodedTexts(source, offsets, codes[positions].tobytes(), positions)


def split_words(codes: bytes) -> pa.Array:
    word_ends = np.flatnonzero(np.frombuffer(codes, np.uint8) & _WORD_END) + 1
    return slice_bytes(codes, np.append(0, word_ends))


def slice_bytes(data: bytes, offsets: np.ndarray) -> pa.Array:
    """Return the slices of `data` between consecutive `offsets`, without copying."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def list_subphrases(codes: bytes) -> list[bytes]:
    """Return the encoding of each run of consecutive words in `codes`."""
    bounds = [0, *(index for index, code in enumerate(codes, 1) if code & _WORD_END)]
    return [codes[start:stop] for start, stop in combinations(bounds, 2)]


def _drop_affixes(data: np.ndarray, classes: np.ndarray) -> None:
    """Turn hyphens and each plural or possessive "s" into separators, in `classes`."""

    def is_letter(indices: np.ndarray) -> np.ndarray:
        return (classes[indices] == _LOWER) | (classes[indices] == _UPPER)

    hyphens = np.flatnonzero(data == ord("-"))
    ends_word = np.isin(classes[hyphens + 1], [_SEPARATOR, _SYMBOL])
    is_minus_sign = (classes[hyphens - 1] == _DIGIT) & ends_word
    classes[hyphens[~is_minus_sign]] = _SEPARATOR

    ends = np.flatnonzero(data | 0x20 == ord("s"))
    ends = ends[~is_letter(ends + 1)]
    follows_two = is_letter(ends - 1) & is_letter(ends - 2)
    is_plural = np.where(
        data[ends] == ord("s"),
        follows_two & (is_letter(ends - 3) | (classes[ends - 1] == _UPPER)),
        follows_two & is_letter(ends - 3) & is_letter(ends - 4),
    )
    classes[ends[is_plural | (data[ends - 1] == ord("'"))]] = _SEPARATOR


def _convert_to_ascii(texts: pa.Array) -> pa.Array:
    needs_conversion = pc.invert(pc.string_is_ascii(texts))
    converted = pc.utf8_normalize(texts.filter(needs_conversion), "NFKD")
    for character, spelling in _TRANSLITERATIONS.items():
        converted = pc.replace_substring(converted, character, spelling)
    converted = pc.replace_substring_regex(converted, r"\p{Mn}", "")
    converted = pc.replace_substring_regex(converted, r"[^\x00-\x7f]", " ")
    return pc.replace_with_mask(texts, needs_conversion, converted)
