"""NanoString nCounter data: RCC files, and any table with its code classes or control probes."""

import csv
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.notes import Note
from mixtruth.io.expression.raw import RawMatrix
from mixtruth.io.sources import get_stem, read_text
from mixtruth.io.tables.numbers import parse_numbers

_GENE_CLASS = r"(?i:endogenous\d?|housekeeping|control|invariant)"
_CONTROL_PROBE = r"(POS|NEG)_[A-H](\s?\([\d.]+\))?"
_CODE_SUMMARY = re.compile(r"<Code_Summary>[^\n]*\n(.*?)</Code_Summary>", re.DOTALL)
_MIN_CONTROL_PROBES = 4


def read_rcc(path: Path) -> RawMatrix:
    """Read the code summary of one lane, as a sample that is named after the file."""
    summary = _CODE_SUMMARY.search(read_text(path))
    rows = [row for row in csv.reader(summary[1].splitlines()) if any(row)][1:] if summary else []
    if not rows or min(map(len, rows)) < 4:
        raise InputError(
            f"{path} has no complete <Code_Summary> of CodeClass, Name, Accession and Count. "
            "Export it from the instrument again.",
            code="corrupt_file",
        )
    classes, names, _, counts, *_ = zip(*rows, strict=False)
    if any(re.fullmatch(r"Endogenous\ds", name) for name in classes):
        raise InputError(
            f"{path} is a PlexSet lane, which holds several samples; expected one. Export a table "
            "of genes and samples from nSolver.",
            code="multiple_samples_in_file",
        )
    values = parse_numbers(list(counts), lambda index: f"{path}, probe {names[index]!r}")
    labels = [("Name", pd.Index(names, dtype=object)), ("", pd.Index(classes, dtype=object))]
    return RawMatrix(str(path), values[:, None], labels, pd.Index([get_stem(path)], dtype=object))


def drop_control_probes(raw: RawMatrix) -> RawMatrix:
    """Return NanoString data as transcript counts without control probes, and other data as is."""
    is_gene = _find_gene_probes(raw)
    if is_gene is None:
        return raw
    message = "Read NanoString counts, which require no correction for gene length"
    if not is_gene.all():
        names = max((ids for _, ids in raw.labels), key=pd.Index.nunique)[~is_gene]
        message += f"; dropped {len(names):,} control probes ({format_examples(names)})"
    return replace(
        raw,
        values=raw.values[:, :][is_gene],
        labels=[(heading, ids[is_gene]) for heading, ids in raw.labels],
        unit="umi",
        notes=(*raw.notes, Note("nanostring_counts", "info", f"{message}.")),
    )


def _find_gene_probes(raw: RawMatrix) -> np.ndarray | None:
    if len(raw.row_ids) > 5000:  # The largest panels have about 800 probes.
        return None
    for _, cells in raw.labels:
        if cells.str.fullmatch(r"(?i:endogenous\d?)").mean() > 0.3:
            return np.asarray(cells.str.fullmatch(_GENE_CLASS))
    for _, cells in raw.labels:
        if (is_control := cells.str.fullmatch(_CONTROL_PROBE)).sum() >= _MIN_CONTROL_PROBES:
            return ~np.asarray(is_control)
    return None
