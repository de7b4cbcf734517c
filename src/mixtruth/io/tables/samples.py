"""Sample tables, which are joined to the expression by name and never by position."""

import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.names import normalise_name
from mixtruth.core.notes import Note
from mixtruth.io.sources import describe_source, to_path
from mixtruth.io.tables.geo_attributes import read_geo_attributes
from mixtruth.io.tables.layout import SAMPLE_HEADINGS
from mixtruth.io.tables.reader import (
    TableSource,
    clear_placeholders,
    find_column,
    read_table,
    unify_spelling,
)
from mixtruth.io.tables.sample_names import pair_sample_names

_SUBJECT_COLUMNS = [
    *(
        name + suffix
        for name in ("subject", "patient", "donor", "participant", "individual")
        for suffix in ("", " id")
    ),
    *("bcr patient barcode", "case submitter id", "cases.submitter_id", "case id"),
]
_RUN_COLUMNS = ("run", "run accession", "ena run", "comment ena run", "lane", "fastq 1", "file id")
# "None", "ND" and "-" are excluded, because they can be group names.
_MISSING_VALUES = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL")


def read_samples(source: TableSource, samples: pd.Index) -> pd.DataFrame:
    """Return the table of `read_samples_with_notes`."""
    return read_samples_with_notes(source, samples)[0]


def read_samples_with_notes(
    source: TableSource, samples: pd.Index
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """Return text attributes indexed by `samples`, with NaN for missing values, and notes.

    `source` may be a GEO file. A column that identifies the individual is copied to `subject`.
    """
    source_name = describe_source(source, "The sample table")
    table = None if isinstance(source, pd.DataFrame) else read_geo_attributes(to_path(source))
    table = read_table(source) if table is None else table
    if (sample_column := find_sample_column(table, samples)) is None:
        sample_column = table.columns[0]
        if len(pair_sample_names(table.columns, samples)) > 1:  # One column per sample.
            table = read_table(table.set_index(sample_column).T.rename_axis(sample_column))
        elif not table[sample_column].is_unique:
            raise InputError(
                f"{source_name} has no column of sample names among {format_examples(table, 8)}. "
                f"Add a column `sample` with names such as {format_examples(samples)}.",
                code="sample_column_not_found",
            )
    table = table[table[sample_column] != ""].set_index(sample_column)
    table = clear_placeholders(table)
    table = table.mask(table.isin(_MISSING_VALUES), "")
    for column in table:
        table[column] = unify_spelling(table[column])
    table, merge_notes = _merge_rows(table, samples, source_name)
    if (
        find_column(table.index.to_frame(), *_SUBJECT_COLUMNS)
        and not samples.isin(table.index).any()
    ):
        table[sample_column] = table.index  # Patients' barcodes identify the subjects.
    table, match_notes = match_samples(table, samples, source_name, share_rows=True)
    table = table.drop(columns="", errors="ignore")
    if (subject_column := find_column(table, *_SUBJECT_COLUMNS)) is not None:
        table = table.assign(subject=table[subject_column])
    # A repository's table usually has more samples than the expression.
    notes = (*merge_notes, *(note for note in match_notes if note.code != "extra_samples_ignored"))
    return table.mask(table == "").reindex(samples).rename_axis("sample"), notes


def find_sample_column(table: pd.DataFrame, samples: pd.Index) -> str | None:
    """Return the column that matches the most `samples`, or else one with a sample heading."""
    scores = {
        column: (
            len(pair_sample_names(cells.unique(), samples, share_rows=True)),
            normalise_name(column) in SAMPLE_HEADINGS,
        )
        for column, cells in table.items()
    }
    # Of a patient's and a sample's barcode, the latter has more distinct values.
    best_column = max(scores, key=lambda x: (*scores[x], table[x].nunique()), default=None)
    if best_column is None or not any(scores[best_column]):
        return None
    is_transposed = table.columns.isin(samples).sum() > scores[best_column][0]
    return None if is_transposed else best_column


def align_sample_names(
    table: pd.DataFrame, samples: pd.Index, *, share_rows: bool = False
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """Rename each row that denotes one of `samples` in another spelling or by another barcode.

    With `share_rows`, a patient's row is repeated for each of their samples.
    """
    pairs = pair_sample_names(table.index, samples, share_rows=share_rows)
    renames = {sample: row for sample, row in pairs.items() if sample != row}
    if not renames:
        return table, ()
    new_names: dict[str, list[str]] = {}
    for sample, row in renames.items():
        new_names.setdefault(row, []).append(sample)
    names = pd.Series([new_names.get(row, [row]) for row in table.index]).explode()
    examples = format_examples(f"{row} = {sample}" for sample, row in renames.items())
    message = f"Matched {len(renames):,} names spelled differently: {examples}."
    aligned = table.iloc[names.index].set_axis(pd.Index(names.tolist(), name=table.index.name))
    return aligned, (Note("sample_names_aligned", "info", message),)


def match_samples(
    table: pd.DataFrame, samples: pd.Index, source_name: str, *, share_rows: bool = False
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """Return the rows for `samples`, in their order and spelling, and notes on mismatches."""
    table, notes = align_sample_names(table, samples, share_rows=share_rows)
    is_matched = samples.isin(table.index)
    missing_samples = samples[~is_matched]
    extra_samples = table.index.difference(samples, sort=False)
    if 2 * is_matched.sum() < min(len(samples), len(table)) or not is_matched.any():
        raise InputError(
            f"{source_name} matches {is_matched.sum():,} of the {len(samples):,} samples. It has "
            f"{format_examples(extra_samples)}, and lacks {format_examples(missing_samples)}. "
            "Samples are matched by name, so use the same names in both.",
            code="sample_name_mismatch",
        )
    if len(missing_samples):
        message = (
            f"{source_name} lacks {len(missing_samples):,} samples: "
            f"{format_examples(missing_samples)}."
        )
        notes += (Note("samples_missing", "info", message),)
    if len(extra_samples):
        message = (
            f"Ignored {len(extra_samples):,} samples without expression: "
            f"{format_examples(extra_samples)}."
        )
        notes += (Note("extra_samples_ignored", "info", message),)
    return table.loc[samples[is_matched]].rename_axis("sample"), notes


def _merge_rows(
    table: pd.DataFrame, samples: pd.Index, source_name: str
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """Return one row per name, without the columns that differ between a sample's rows.

    Differing rows are expected of sequencing runs, or if most samples have them, as in GDC's
    table of treatments. Otherwise they are a mistake.
    """
    first_rows = table[~table.index.duplicated()]
    if len(first_rows) == len(table):
        return table, ()
    used_names = set(pair_sample_names(table.index, samples, share_rows=True).values())
    is_varying = table[table.index.isin(used_names)].groupby(level=0, sort=False).nunique() > 1
    varying_columns = is_varying.columns[is_varying.any()]
    if varying_columns.empty:
        return first_rows, ()
    names = is_varying.index[is_varying.any(axis=1)]
    has_runs = find_column(table[varying_columns], *_RUN_COLUMNS) is not None
    if len(varying_columns) == table.shape[1] or not (has_runs or 2 * len(names) > len(used_names)):
        raise InputError(
            f"{source_name} has conflicting rows for the same sample: {format_examples(names)} "
            f"in {format_examples(varying_columns)}. Keep one row per sample.",
            code="conflicting_sample_rows",
        )
    message = (
        f"{source_name} has several rows per sample. Ignored the columns that differ between "
        f"them: {format_examples(varying_columns, 10)}."
    )
    return first_rows.drop(columns=varying_columns), (Note("sample_rows_merged", "info", message),)
