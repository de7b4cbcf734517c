"""Detecting the gene axis of a table, and the labels that identify genes and samples."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.genes import get_gene_annotation, is_gene_id
from mixtruth.core.names import normalise_name
from mixtruth.core.notes import Note
from mixtruth.io.expression.long_format import pivot_long_matrix
from mixtruth.io.expression.raw import LabelColumn, RawMatrix
from mixtruth.io.tables.layout import SAMPLE_HEADINGS, find_summary_names, is_id_heading
from mixtruth.io.tables.numbers import is_number


def orient_genes_as_rows(raw: RawMatrix, probe_ids: pd.Index | None) -> RawMatrix:
    """Return genes x samples, with the label column that matches the most genes or `probe_ids`."""
    ranked = replace(raw, labels=_rank_label_columns(raw, probe_ids))
    if _has_genes_in_columns(ranked, probe_ids):
        return _transpose_matrix(raw)
    _check_row_ids(ranked)
    raw = _drop_row_number_column(pivot_long_matrix(ranked))
    (heading, ids), *other_labels = raw.labels
    notes = raw.notes
    if other_headings := [name for name, _ in other_labels if name]:
        message = (
            f"Read gene ids from {heading or 'the row names'}; not samples: "
            f"{format_examples(other_headings, 8)}."
        )
        notes += (Note("annotation_columns_ignored", "info", message),)
    return replace(raw, labels=[(heading, ids)], notes=notes)


def select_gene_labels(raw: RawMatrix) -> RawMatrix:
    """Keep only the label column that matches the most genes."""
    return replace(raw, labels=_rank_label_columns(raw, None)[:1])


def _count_matches(ids: pd.Index, probe_ids: pd.Index | None) -> int:
    return int((is_gene_id(ids) if probe_ids is None else ids.isin(probe_ids)).sum())


def _are_row_numbers(ids: pd.Index) -> bool:
    """Return whether `ids` are the default row labels of pandas or R."""
    head = ids[:50].tolist()
    return any(head == [str(start + i) for i in range(len(head))] for start in (0, 1))


def _rank_label_columns(raw: RawMatrix, probe_ids: pd.Index | None) -> list[LabelColumn]:
    if len(raw.labels) == 1:
        return list(raw.labels)
    scores = [
        (_count_matches(ids.unique(), probe_ids), not _are_row_numbers(ids), ids.nunique())
        for _, ids in raw.labels
    ]
    if 10 * max(scores)[0] < len(raw.row_ids):  # So few matches are coincidental.
        scores = [(0, is_named, unique_count) for _, is_named, unique_count in scores]
    order = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)
    return [raw.labels[index] for index in order]


def _has_genes_in_columns(raw: RawMatrix, probe_ids: pd.Index | None) -> bool:
    columns = raw.columns
    if len(columns) < (20 if len(columns) <= len(raw.row_ids) else 10):
        return False
    # Common sample names, such as S1 and 925, are also gene aliases and Entrez ids.
    sample_pattern = r"[A-Za-z]\d{1,3}|\d+" if len(columns) < 2000 else r"[A-Za-z]\d{1,3}"
    match_count = _count_matches(columns[~columns.str.fullmatch(sample_pattern)], probe_ids)
    return match_count > 0.4 * len(columns) and match_count > _count_matches(raw.row_ids, probe_ids)


def _score_sample_column(label: LabelColumn) -> tuple[int, ...]:
    heading, names = label
    return (
        normalise_name(heading) in SAMPLE_HEADINGS,
        names[names != ""].is_unique and not _are_row_numbers(names),
        is_id_heading(heading),
        names.nunique(),
    )


def _transpose_matrix(raw: RawMatrix) -> RawMatrix:
    heading, samples = max(raw.labels, key=_score_sample_column)
    if get_gene_annotation("human").is_symbol([heading])[0] and all(map(is_number, samples)):
        raise InputError(
            f"{raw.source_name} has genes in its columns, but no sample names. Add a column of "
            "sample names.",
            code="missing_sample_names",
        )
    values = raw.values[:, :]
    message = "Genes are in the columns, so the table was transposed."
    notes = (*raw.notes, Note("transposed", "info", message))
    is_summary = np.array(find_summary_names(samples)) & (len(samples) > 2)
    if is_summary.any():
        message = f"Dropped rows that are not samples: {format_examples(samples[is_summary], 8)}."
        notes += (Note("summary_rows_dropped", "info", message),)
    is_sample = ~is_summary & ~((samples == "") & np.isnan(values[:, 0]))
    return replace(
        raw,
        values=(values if is_sample.all() else values[is_sample]).T,
        labels=[("", raw.columns)],
        columns=samples[is_sample],
        notes=notes,
    )


def _drop_row_number_column(raw: RawMatrix) -> RawMatrix:
    """Drop a first or last column of row numbers, such as the X that R adds on reading."""
    if len(raw.row_ids) < 200:
        return raw
    column_count = len(raw.columns)
    outer_columns = (raw.values[:, i : i + 1][:, 0] for i in (0, column_count - 1))
    is_first, is_last = ((column[1:] >= column[:-1] + 1).all() for column in outer_columns)
    if is_first == is_last:
        return raw
    samples = slice(1, column_count) if is_first else slice(0, column_count - 1)
    message = f"Dropped the column {raw.columns[0 if is_first else -1]!r}, which numbers the rows."
    notes = (*raw.notes, Note("row_numbers_dropped", "info", message))
    return replace(raw, values=raw.values[:, samples], columns=raw.columns[samples], notes=notes)


def _check_row_ids(raw: RawMatrix) -> None:
    """Reject a table without a gene column, whose first sample was read as the ids."""
    head = raw.row_ids[:200]
    if all(map(is_number, head)) and (
        head.str.contains("[.,]").mean() > 0.2 or sum(head == "0") > 2
    ):
        raise InputError(
            f"{raw.source_name} has numbers ({format_examples(head)}) instead of gene ids. "
            "Put the ids in its first column.",
            code="missing_gene_ids",
        )
