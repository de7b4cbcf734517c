"""Values by sample and cell type, in long or wide format, as in truth and prediction tables."""

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.names import normalise_name
from mixtruth.core.notes import Note
from mixtruth.io.tables.headings import (
    has_parent_gate,
    parse_cell_type,
    parse_cell_types,
    parse_heading_unit,
    split_tool_name,
)
from mixtruth.io.tables.layout import (
    SAMPLE_HEADINGS,
    SUMMARY_HEADINGS,
    find_summary_names,
    is_numeric_column,
)
from mixtruth.io.tables.numbers import parse_numbers
from mixtruth.io.tables.reader import clear_placeholders, find_column, unify_spelling
from mixtruth.io.tables.samples import find_sample_column

MEASURED_COLUMNS = ("measured", "truth", "true fraction", "true", "observed", "actual")
PREDICTED_COLUMNS = ("prediction", "predicted", "estimate", "estimated")
_LABEL_COLUMNS = ("cell type", "cell types", "cell type name", "population", "cell", "type")
_VALUE_COLUMNS = (
    *("fraction", "proportion", "value", "percent", "percentage", "frequency", "score"),
    *("abundance", *MEASURED_COLUMNS, *PREDICTED_COLUMNS),
)
_NON_CELL_TYPE_LABELS = {
    *SUMMARY_HEADINGS,
    *("pvalue", "correlation", "rmse", "absolutescore", "absolutescoresigscore"),
    *("age", "day", "visit", "batch", "replicate", "subject", "patient", "donor"),
}
_INSPECTED_CELL_COUNT = 200


def parse_entries(
    table: pd.DataFrame,
    source_name: str,
    preferred_columns: tuple[str, ...],
    tree: CellTypeTree,
    expected_samples: pd.Index | None = None,
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """Return one row per value of `table`, and notes.

    The columns are method, dataset, sample, label, cell_type (the id in `tree`, or else the
    label), text, value, has_percent_sign, and the unit that the heading states.
    `preferred_columns` selects the values of a long table that has both truth and predictions.
    `expected_samples` identifies the sample column among several text columns.
    """
    group_columns = {
        "method": find_column(table, "method", "method name", "entrant"),
        "dataset": find_column(table, "dataset", "dataset name", "cohort"),
    }
    body = table.drop(columns=[column for column in group_columns.values() if column is not None])
    label_column = find_column(table, *_LABEL_COLUMNS)
    sample_column = _select_sample_column(body, label_column, expected_samples)
    if body.shape[1] < 2:
        raise _build_layout_error(table, source_name)
    notes: tuple[Note, ...] = ()
    if label_column is not None and (
        value_column := _find_value_column(
            body, sample_column, label_column, preferred_columns, tree
        )
    ):
        entries = _parse_long(body, sample_column, label_column, value_column, source_name, tree)
    else:
        entries, notes = _parse_wide(body, sample_column, source_name, tree)
    for key, column in group_columns.items():
        if column is None:
            entries[key] = ""
        else:
            entries[key] = unify_spelling(table[column], min_letters=1).to_numpy()[entries.index]
    entries = _drop_summaries(_split_tool_names(entries.reset_index(drop=True), tree))
    entries = _parse_values(entries, source_name, tree)
    if entries.value.isna().all():
        raise _build_layout_error(table, source_name)
    return entries, notes


def to_wide(entries: pd.DataFrame, source_name: str) -> pd.DataFrame:
    """Pivot `entries` to samples x cell types, in file order."""
    distinct = entries.dropna(subset="value").drop_duplicates(["sample", "cell_type", "value"])
    conflicts = distinct[distinct.duplicated(["sample", "cell_type"], keep=False)]
    if len(conflicts):
        sample, cell_type = conflicts.iloc[0][["sample", "cell_type"]]
        conflict = conflicts[(conflicts["sample"] == sample) & (conflicts.cell_type == cell_type)]
        raise InputError(
            f"{source_name} has several values for {cell_type} in sample {sample!r} "
            f"({format_examples(conflict.label + ' = ' + conflict.text)}). Keep one.",
            code="conflicting_values",
        )
    wide = distinct.pivot(index="sample", columns="cell_type", values="value")
    wide = wide.reindex(index=entries["sample"].unique(), columns=entries.cell_type.unique())
    return wide.rename_axis(index="sample", columns=None)


def are_totals_consistent(
    fractions: pd.DataFrame, tolerance: float, tree: CellTypeTree = DEFAULT_TREE
) -> pd.Series:
    """Return, per sample, whether subtypes sum to at most their parent, and roots to at most 1."""
    tree = tree.add_subsets(fractions.columns)
    children: dict[str | None, list[str]] = {}
    for cell_type in fractions:
        ancestors = (name for name in tree.get_ancestors(cell_type) if name in fractions)
        children.setdefault(next(ancestors, None), []).append(cell_type)
    is_consistent = pd.Series(True, fractions.index)
    for parent, cell_types in children.items():
        limit = (fractions[parent] if parent else 1) + tolerance
        is_consistent &= ~(fractions[cell_types].sum(axis=1) > limit)
    return is_consistent


def _is_numeric(cells: pd.Series) -> bool:
    head = clear_placeholders(cells[:_INSPECTED_CELL_COUNT].to_frame())
    return is_numeric_column(head.iloc[:, 0].tolist())


def _build_layout_error(table: pd.DataFrame, source_name: str) -> InputError:
    return InputError(
        f"{source_name} has the columns {format_examples(table.columns, 6)}. Expected `sample`, "
        "`cell_type` and `fraction`; or `sample` and one numeric column per cell type.",
        code="invalid_fraction_table",
    )


def _select_sample_column(
    table: pd.DataFrame, label_column: str | None, expected_samples: pd.Index | None
) -> str | None:
    named_column = find_column(table, *sorted(SAMPLE_HEADINGS))
    if expected_samples is None:
        return named_column
    candidates = [
        column
        for column in table
        if column != label_column and (column == named_column or not _is_numeric(table[column]))
    ]
    return find_sample_column(table[candidates], expected_samples) or named_column


def _find_value_column(
    table: pd.DataFrame,
    sample_column: str | None,
    label_column: str,
    preferred_columns: tuple[str, ...],
    tree: CellTypeTree,
) -> str | None:
    """Return None for a wide table, whose `label_column` holds row names or a sample attribute."""
    if (
        sample_column is not None
        and table[sample_column].is_unique
        and any(parse_cell_type(column, tree) for column in table)
    ):
        return None
    if named_column := find_column(table, *preferred_columns, *_VALUE_COLUMNS):
        return named_column
    numeric_columns = [
        column
        for column in table
        if column not in (label_column, sample_column) and _is_numeric(table[column])
    ]
    labels = table[label_column][:_INSPECTED_CELL_COUNT]
    has_duplicates = not labels.map(lambda label: parse_cell_type(label, tree) or label).is_unique
    # Numeric sample names add a second numeric column.
    has_one_value_column = len(numeric_columns) == 1 or (
        len(numeric_columns) == 2 and table.shape[1] == 3 and has_duplicates
    )
    if has_one_value_column and table.shape[1] > 2:
        return None if parse_cell_type(numeric_columns[-1], tree) else numeric_columns[-1]
    return None


def _parse_long(
    table: pd.DataFrame,
    sample_column: str | None,
    label_column: str,
    value_column: str,
    source_name: str,
    tree: CellTypeTree,
) -> pd.DataFrame:
    if sample_column is None:
        sample_column = find_column(table, "id", "patient", "subject", "donor", "name")
    if sample_column is None:
        other_columns = table.columns.drop([label_column, value_column])
        if len(other_columns) != 1:
            raise _build_layout_error(table, source_name)
        sample_column = other_columns[0]
    entries = table[[sample_column, label_column, value_column]]
    entries = entries.set_axis(["sample", "label", "text"], axis=1)
    if has_parent_gate(value_column, tree):
        entries["label"] += f" ({value_column})"
    unit_column = find_column(table, "unit", "units")
    unit_texts = table[unit_column] if unit_column else entries.label
    default_unit = parse_heading_unit(value_column)
    units = {text: parse_heading_unit(text) or default_unit for text in unit_texts.unique()}
    return entries.assign(unit=unit_texts.map(units))


def _parse_wide(
    table: pd.DataFrame, sample_column: str | None, source_name: str, tree: CellTypeTree
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    text_columns = [column for column in table if not _is_numeric(table[column])]
    attribute_columns = [column for column in text_columns if not parse_cell_type(column, tree)]
    if sample_column is None:
        sample_column = max(
            attribute_columns or text_columns,
            key=lambda column: table[column].nunique(),
            default=table.columns[0],
        )
        if not text_columns and parse_cell_type(sample_column, tree):
            raise _build_layout_error(table, source_name)
    ignored_columns = [column for column in attribute_columns if column != sample_column]
    values = table.drop(columns=[sample_column, *ignored_columns])
    if values.shape[1] == 0 or find_column(values, "fraction", "measured", "prediction"):
        raise _build_layout_error(table, source_name)

    samples = np.repeat(table[sample_column].to_numpy(), values.shape[1])
    labels = np.tile(values.columns.to_numpy(), len(values))
    row_match_rate, column_match_rate = (
        np.mean([bool(parse_cell_type(name, tree)) for name in names[:_INSPECTED_CELL_COUNT]])
        for names in (table[sample_column], values.columns)
    )
    # Purified samples may be named after their cell type, so transposing requires a margin.
    if row_match_rate > column_match_rate + 0.3 or normalise_name(sample_column) == "celltype":
        samples, labels = labels, samples
    entries = pd.DataFrame(
        {"sample": samples, "label": labels, "text": values.to_numpy().ravel()},
        index=np.repeat(np.arange(len(values)), values.shape[1]),
    )
    units = {label: parse_heading_unit(label) for label in entries.label.unique()}
    message = f"Ignored text columns: {format_examples(ignored_columns, 8)}."
    notes = (Note("text_columns_ignored", "info", message),) if ignored_columns else ()
    return entries.assign(unit=entries.label.map(units)), notes


def _split_tool_names(entries: pd.DataFrame, tree: CellTypeTree) -> pd.DataFrame:
    """Remove tools' names from the labels. If there are several tools, each is a method."""
    parts = {label: split_tool_name(label) for label in entries.label.unique()}
    tools = entries.label.map({label: tool for label, (_, tool) in parts.items()})
    entries = entries.assign(label=entries.label.map({x: name for x, (name, _) in parts.items()}))
    if tools[tools != ""].nunique() < 2:
        return entries
    # Other columns of such a table are sample attributes, unless they name a cell type.
    other_labels = entries.label[tools == ""].unique()
    attributes = [label for label in other_labels if not parse_cell_type(label, tree)]
    entries = entries.assign(method=tools.where(tools != "", entries.method))
    return entries[(tools != "") | ~entries.label.isin(attributes)]


def _drop_summaries(entries: pd.DataFrame) -> pd.DataFrame:
    """Drop totals, averages, and labels that denote a sample attribute."""
    excluded_labels = {
        label for label in entries.label.unique() if normalise_name(label) in _NON_CELL_TYPE_LABELS
    }
    samples = entries["sample"].unique()
    summary_rows = samples[np.array(find_summary_names(samples), dtype=bool)]
    return entries[~entries.label.isin(excluded_labels) & ~entries["sample"].isin(summary_rows)]


def _parse_values(entries: pd.DataFrame, source_name: str, tree: CellTypeTree) -> pd.DataFrame:
    entries = entries.assign(text=clear_placeholders(entries[["text"]]).text)
    texts, samples, labels = (entries[column].tolist() for column in ("text", "sample", "label"))
    values = parse_numbers(
        texts, lambda index: f"{source_name}: {labels[index]!r} of sample {samples[index]!r}"
    )
    cell_types = parse_cell_types(dict.fromkeys(labels), tree)
    entries = entries.assign(
        value=values,
        has_percent_sign=entries.text.str.contains("%"),
        cell_type=entries.label.map(cell_types),
    )
    for column, description in (("sample", "sample name"), ("label", "cell type")):
        if (entries[column].eq("") & entries.value.notna()).any():
            raise InputError(
                f"{source_name} has a value without a {description}. Complete every row.",
                code="unlabelled_value",
            )
    return entries[(entries["sample"] != "") & (entries.label != "")]
