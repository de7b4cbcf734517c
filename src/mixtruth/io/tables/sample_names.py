"""Matching the sample names of a table to those of the expression."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

_DATA_FILE_PATH = re.compile(
    r"(?:.*[/\\])?(.+?)(?:[._]?aligned\..*|[._]sorted)?"
    r"\.(?:bam|cram|cel|fcs|rcc|idat|fastq|fq|tsv|txt|csv)(?:\.gz)?"
)
_ACCESSION_PREFIX = re.compile(r"(x?[\da-f]{8}(?:[-.][\da-f]{4}){3}[-.][\da-f]{12}|gsm\d+)[._].*")
"""GDC and GEO start the names of files with a UUID or an accession."""
_BARCODE_PATIENT = re.compile(r"(?:tcga\.\w{2}\.\w{4}|target\.\d{2}\.\w{6})(?=\.|$)")


def pair_sample_names(
    row_names: Iterable[str], samples: Iterable[str], *, share_rows: bool = False
) -> dict[str, str]:
    """Map each of `samples` to the one of `row_names` that denotes it, if that is unambiguous.

    With `share_rows`, a shorter TCGA barcode, such as a patient's, serves all of its samples.
    """
    rows, samples = dict.fromkeys(row_names), list(samples)
    pairs = {sample: sample for sample in samples if sample in rows}
    for find_pairs in (_pair_spellings, _pair_barcodes):
        used_rows = set(pairs.values())
        unused_rows = [row for row in rows if row not in used_rows]
        pairs |= find_pairs(unused_rows, [sample for sample in samples if sample not in pairs])
    if share_rows:
        return pairs
    counts = Counter(pairs.values())
    return {sample: row for sample, row in pairs.items() if counts[row] == 1}


def _normalise_sample_name(name: str) -> str:
    """Remove what tools alter: case, separators, R's X prefix, leading zeros and file paths."""
    key = unicodedata.normalize("NFKC", str(name)).strip().casefold()
    for pattern in (_DATA_FILE_PATH, _ACCESSION_PREFIX):
        if match := pattern.fullmatch(key):
            key = match[1]
    return re.sub(r"^x?0*(?=\d)", "", re.sub(r"[-_. ]", ".", key))


def _index_by_key(names: list[str]) -> dict[str, str]:
    """Map each normalised name to its original, omitting keys that several names share."""
    keys = list(map(_normalise_sample_name, names))
    counts = Counter(keys)
    return {key: name for key, name in zip(keys, names, strict=True) if counts[key] == 1}


def _pair_spellings(rows: list[str], samples: list[str]) -> dict[str, str]:
    rows_by_key = _index_by_key(rows if samples else [])
    samples_by_key = _index_by_key(samples if rows else [])
    return {name: rows_by_key[key] for key, name in samples_by_key.items() if key in rows_by_key}


def _pair_barcodes(rows: list[str], samples: list[str]) -> dict[str, str]:
    rows_by_patient = _group_by_patient(rows if samples else [])
    pairs = {}
    for patient, barcodes in _group_by_patient(samples if rows_by_patient else []).items():
        candidates = rows_by_patient.get(patient, {})
        for sample, key in barcodes.items():
            extensions = [row for row, row_key in candidates.items() if row_key.startswith(key)]
            prefixes = [row for row, row_key in candidates.items() if key.startswith(row_key)]
            if len(extensions) == 1:
                pairs[sample] = extensions[0]
            elif prefixes:
                pairs[sample] = max(prefixes, key=len)
    return pairs


def _group_by_patient(names: list[str]) -> dict[str, dict[str, str]]:
    """Return the normalised form of each barcode, by patient."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        if match := _BARCODE_PATIENT.match(key := _normalise_sample_name(name)):
            groups[match[0]][name] = key
    return groups
