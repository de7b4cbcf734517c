"""Reading and validating the user's bounds, proportions, fractions and mRNA contents."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from mixtruth.admixtures.biological import build_hierarchy, flatten_hierarchy, get_published_bounds
from mixtruth.admixtures.bounds import make_bounds, merge_bounds, require_ordered
from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.errors import InputError, format_examples
from mixtruth.io.sources import describe_source
from mixtruth.io.tables.numbers import is_number, parse_numbers
from mixtruth.io.tables.reader import find_column, read_table
from mixtruth.io.tables.truth import read_truth
from mixtruth.profiles.labels import resolve_label

ROW_SUM_TOLERANCE = 0.011
"""The allowed deviation from 1 of the sum of fractions that are rounded to two decimals."""

_SUBJECT_COLUMNS = ("sample", "subject", "patient", "donor", "id", "")
_SUMMARY_NAMES = ("total", "sum", "mean", "average", "median")


def to_list(value: Any) -> list[Any]:
    """Convert an option that accepts None, one value or several to a list."""
    if value is None:
        return []
    if isinstance(value, Set):
        return sorted(value)
    is_scalar = isinstance(value, str | pd.DataFrame) or not isinstance(value, Iterable)
    return [value] if is_scalar else list(value)


def biological_bounds(proportions: Any = None, *, merge: Any = None) -> pd.DataFrame:
    """Derive bounds on cell fractions from measurements, for the biological designs.

    Parameters
    ----------
    proportions
        One or more tables (paths or DataFrames) of subjects x cell types, in counts, percent or
        fractions. Together they define one hierarchy.
    merge
        One or more models that the result must also contain: tables of `cell_type`, `min` and
        `max`, mappings from cell type to (min, max), or "published".

    Returns
    -------
    pandas.DataFrame
        `min` and `max` by cell type. Without arguments, the published tumour model.
    """
    sources = [merge] if isinstance(merge, Mapping) else to_list(merge)
    models = [read_bounds(source) for source in sources]
    if tables := [_read_proportions(source) for source in to_list(proportions)]:
        models.insert(0, flatten_hierarchy(build_hierarchy(tables)))
    return merge_bounds(models or [get_published_bounds()])


def read_bounds(source: Any) -> pd.DataFrame:
    """Read a table of cell_type, min and max, a mapping to (min, max), or "published"."""
    if isinstance(source, str) and source == "published":
        return get_published_bounds()
    if isinstance(source, Mapping):
        for name in (name for name, pair in source.items() if np.shape(pair) != (2,)):
            raise InputError(
                f"The bounds of {name!r} must be a pair (min, max), not {source[name]!r}.",
                code="invalid_bounds",
            )
        source = make_bounds(source)
    table = read_table(source)
    min_column = find_column(table, "min", "minimum", "low", "lower")
    max_column = find_column(table, "max", "maximum", "high", "upper")
    if min_column is None or max_column is None or table.shape[1] < 3:
        raise InputError(
            f"{_describe_table(source)} has the columns {format_examples(table.columns, 6)}. "
            "Bounds require cell_type, min and max.",
            code="missing_column",
        )
    column = find_column(table, "cell_type") or table.columns.drop([min_column, max_column])[0]
    table = table[
        (table[column] != "") | table[[min_column, max_column]].map(is_number).any(axis=1)
    ]
    names = table[column]
    bounds = _parse_nonnegative(table[[min_column, max_column]], source).set_axis(
        ["min", "max"], axis=1
    )
    bounds = bounds.set_axis(_resolve_types(names, source)).fillna({"min": 0.0, "max": 1.0})
    require_ordered(bounds)
    return bounds


def read_fractions(source: Any) -> pd.DataFrame:
    """Read mixtures x cell types, and rescale each row to exactly 1. An empty cell is 0."""
    if isinstance(source, pd.DataFrame) and isinstance(source.index, pd.RangeIndex):
        is_numeric = all(map(pd.api.types.is_numeric_dtype, source.dtypes))
        if is_numeric and "sample" not in source:
            source = source.set_axis([f"mix{row + 1}" for row in range(len(source))])
    fractions = read_truth(source).fractions.fillna(0.0)
    totals = fractions.sum(axis=1)
    invalid_totals = totals[((totals - 1).abs() > ROW_SUM_TOLERANCE) | (fractions < 0).any(axis=1)]
    if len(invalid_totals):
        raise InputError(
            f"{_describe_table(source)}: mixture {invalid_totals.index[0]!r} sums to "
            f"{invalid_totals.iloc[0]:g}. Each mixture's fractions must be non-negative and sum "
            "to 1, or to 100 in percent.",
            code="invalid_fraction_sum",
        )
    return fractions.div(totals, axis=0)


def read_mrna_content(source: Any) -> dict[str, float]:
    """Read mRNA per cell by cell type, in any single unit."""
    if isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame(list(source.items()), columns=["cell_type", "mrna"])
    table = read_table(source)
    columns = [
        find_column(table, "cell_type"),
        find_column(table, "mrna", "mrna_content", "content"),
    ]
    if all(columns):
        table = table[columns]
    if table.shape[1] != 2:
        raise InputError(
            f"{_describe_table(source)} has the columns {format_examples(table.columns, 6)}. "
            "Expected cell_type and mrna.",
            code="missing_column",
        )
    content = _parse_nonnegative(table.iloc[:, 1:], source).iloc[:, 0]
    if not (content > 0).all():
        raise InputError(
            f"{_describe_table(source)}: every mRNA content must be above 0.",
            code="invalid_mrna_content",
        )
    return dict(zip(_resolve_types(table.iloc[:, 0], source), content, strict=True))


def _read_proportions(source: Any) -> pd.DataFrame:
    table = read_table(source)
    is_cell_type = np.array([DEFAULT_TREE.find_cell_type(column) is not None for column in table])
    text_columns = table.loc[:, ~is_cell_type & ~table.map(is_number).any()]
    is_summary_row = text_columns.map(str.casefold).isin(_SUMMARY_NAMES).any(axis=1)
    ignored_columns = [find_column(table, name) for name in (*_SUBJECT_COLUMNS, *_SUMMARY_NAMES)]
    table = table.loc[~is_summary_row, ~table.columns.isin([*text_columns, *ignored_columns])]
    # A column such as age would be read as a cell type, and reduce the share of every other.
    unknown_columns = [column for column in table if DEFAULT_TREE.find_cell_type(column) is None]
    if unknown_columns and is_cell_type.any():
        raise InputError(
            f"{_describe_table(source)}: {format_examples(unknown_columns)} is not a known cell "
            "type. Remove the column, rename it, or name it `other`.",
            code="unknown_cell_type",
        )
    if table.shape[1] < 2:
        raise InputError(
            f"{_describe_table(source)} has {table.shape[1]} cell type columns; expected at "
            "least 2.",
            code="too_few_cell_types",
        )
    return _parse_nonnegative(table, source).set_axis(_resolve_types(table.columns, source), axis=1)


def _parse_nonnegative(table: pd.DataFrame, source: Any) -> pd.DataFrame:
    cells = table.to_numpy().ravel().tolist()

    def describe_cell(index: int) -> str:
        row, column = divmod(index, table.shape[1])
        return f"{_describe_table(source)}: row {row + 1} of {table.columns[column]!r}"

    numbers = parse_numbers(cells, describe_cell)
    for index in np.flatnonzero(numbers < 0).tolist():
        raise InputError(
            f"{describe_cell(index)} holds {cells[index]}. It must be 0 or more.",
            code="negative_value",
        )
    return pd.DataFrame(numbers.reshape(table.shape), columns=table.columns)


def _resolve_types(names: Iterable[str], source: Any) -> pd.Index:
    types = pd.Index([resolve_label(name) or name for name in names], name="cell_type")
    if "" in types:
        raise InputError(
            f"{_describe_table(source)} has values without a cell type. Name each.",
            code="missing_cell_type",
        )
    if types.has_duplicates:
        duplicates = format_examples(types[types.duplicated()])
        raise InputError(
            f"{_describe_table(source)} lists {duplicates} twice. Keep one of each.",
            code="duplicate_cell_type",
        )
    return types


def _describe_table(source: Any) -> str:
    return "The table" if isinstance(source, Mapping) else describe_source(source, "The table")
