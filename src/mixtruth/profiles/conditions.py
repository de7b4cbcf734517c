"""Selecting samples by their annotations (`--where`), and detecting sets that mix conditions."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, build_unknown_name_error
from mixtruth.core.names import normalise_name
from mixtruth.core.notes import Note
from mixtruth.core.purified import Profiles
from mixtruth.profiles.pooling import select_samples

type Where = Mapping[str, str | Sequence[str]]
"""The accepted values of each column."""

CHARACTERISTIC_PREFIX = "characteristics."
"""Marks the columns that hold GEO's raw characteristics. It is optional in a condition."""
VALUE_SEPARATOR = " | "
"""Separates the values of a cell that has several, any of which can match."""
_MIN_CASE_INSENSITIVE_LETTERS = 4
_CONDITION_COLUMNS = ("disease", "treatment", "condition")
_BASELINE_VALUES = {"control", "healthy", "normal", "untreated", "unknown"}


def is_selected_column(column: str, requested_name: str) -> bool:
    """Return whether `requested_name` refers to `column`, ignoring case and punctuation."""
    spellings = (column, column.removeprefix(CHARACTERISTIC_PREFIX))
    return normalise_name(requested_name) in map(normalise_name, spellings)


def match_conditions(
    tables: Sequence[pd.DataFrame], where: Where, other_columns: Iterable[str] = ()
) -> list[np.ndarray]:
    """Return, for each table, which rows meet all conditions.

    A missing value never matches, nor does any row of a table without the column.
    `other_columns` are only suggested for an unknown column.
    """
    masks = [np.ones(len(table), bool) for table in tables]
    for name, requested in where.items():
        columns_by_table = [_find_columns(table, name) for table in tables]
        if not any(columns_by_table):
            names = [column for table in tables for column in table]
            raise _build_column_error(name, [*names, *other_columns])
        known_values = {
            value
            for columns in columns_by_table
            for cells in columns
            for value in _list_values(cells)
        }
        values = _resolve_values(name, requested, known_values)
        for mask, columns in zip(masks, columns_by_table, strict=True):
            if columns:
                mask &= np.any([_match_value(columns, spellings) for spellings in values], axis=0)
            else:
                mask[:] = False
    if not any(mask.any() for mask in masks):
        raise InputError(
            f"No sample meets every condition of --where: {dict(where)}. Remove a condition.",
            code="no_matching_profiles",
        )
    return masks


def select_profiles(
    profile_sets: Sequence[Profiles], where: Where | None
) -> tuple[list[Profiles], list[Note]]:
    """Return the samples that meet `where`, with notes on the selection and on what it mixes."""
    selected, notes = list(profile_sets), []
    if where and profile_sets:
        masks = match_conditions([profiles.samples for profiles in profile_sets], where)
        selected = []
        for profiles, mask in zip(profile_sets, masks, strict=True):
            notes += _describe_selection(profiles, where, mask)
            selected += [select_samples(profiles, mask)] if mask.any() else []
    return selected, notes + describe_mixed_conditions(selected)


def describe_mixed_conditions(profile_sets: Sequence[Profiles]) -> list[Note]:
    """Warn if the samples differ in disease or treatment."""
    notes = []
    for name in _CONDITION_COLUMNS:
        columns = {
            x.name: found[0] for x in profile_sets if (found := _find_columns(x.samples, name))
        }
        if not columns:
            continue
        counts = pd.concat(columns.values()).fillna("unknown").value_counts()
        values = sorted(counts.index, key=lambda value: _to_key(value) not in _BASELINE_VALUES)
        if len(counts) > 1 and not set(map(_to_key, values)) <= _BASELINE_VALUES:
            summary = ", ".join(f"{counts[value]:,} {value}" for value in values[:8])
            example = next(value for value in values if value != "unknown")
            message = (
                f"The samples of {', '.join(columns)} differ in {name}: {summary}"
                f"{', ...' * (len(values) > 8)}. To use one group, add --where '{name}={example}'."
            )
            notes.append(Note("mixed_conditions", "warning", message))
    return notes


def _find_columns(table: pd.DataFrame, name: str) -> list[pd.Series]:
    """Return the columns that `name` refers to as text, with raw characteristics last."""
    names = [column for column in table if is_selected_column(str(column), name)]
    names.sort(key=lambda column: (_is_characteristic(column), column != name))
    return [table[column].astype("string").str.strip().replace("", None) for column in names]


def _is_characteristic(column: object) -> bool:
    return str(column).startswith(CHARACTERISTIC_PREFIX)


def _list_values(cells: pd.Series) -> set[str]:
    return {value for cell in cells.dropna().unique() for value in cell.split(VALUE_SEPARATOR)}


def _to_key(value: str) -> str:
    return ",".join(part.strip() for part in value.casefold().split(","))


def _resolve_values(name: str, requested: object, known_values: set[str]) -> list[set[str]]:
    """Return the spellings among `known_values` of each requested value."""
    parts = list(map(str, np.atleast_1d(np.asarray(requested, dtype=object))))
    spellings: dict[str, set[str]] = {}
    for value in known_values:
        spellings.setdefault(_to_key(value), set()).add(value)
    # The command line splits at commas, so the parts of a value with a comma are joined again.
    max_part_count = 1 if all(_to_key(part) in spellings for part in parts) else len(parts)
    resolved: list[set[str]] = []
    while parts or not resolved:
        counts = range(min(max_part_count, len(parts)), 0, -1)
        count = next((n for n in counts if _to_key(",".join(parts[:n])) in spellings), None)
        if count is None:
            raise build_unknown_name_error(
                name, "".join(parts[:1]), sorted(known_values), code="unknown_column_value"
            )
        value, parts = ",".join(parts[:count]), parts[count:]
        # Case distinguishes short values, such as the genotypes Aa and AA.
        is_short = sum(map(str.isalpha, value)) < _MIN_CASE_INSENSITIVE_LETTERS
        resolved.append(
            {value} if is_short and value in known_values else spellings[_to_key(value)]
        )
    return resolved


def _match_value(columns: list[pd.Series], spellings: set[str]) -> np.ndarray:
    """Match in a curated column that has the value, or else in every characteristic."""
    mask = np.zeros(len(columns[0]), bool)
    for cells in columns:
        matches = [x for x in cells.dropna().unique() if spellings & set(x.split(VALUE_SEPARATOR))]
        mask |= cells.isin(matches).to_numpy(bool)
        if matches and not _is_characteristic(cells.name):
            break
    return mask


def _build_column_error(name: str, columns: list[str]) -> InputError:
    names = dict.fromkeys(str(column).removeprefix(CHARACTERISTIC_PREFIX) for column in columns)
    error = build_unknown_name_error("column", name, names)
    if "n_cells" not in names:
        return error
    return InputError(
        f"{error} Single cells keep only the columns that are constant within a donor: "
        "add them again with their specimen as --donor-column.",
        code="unknown_donor_annotation",
    )


def _describe_selection(profiles: Profiles, where: Where, mask: np.ndarray) -> list[Note]:
    message = f"--where kept {mask.sum():,} of {len(mask):,} samples of {profiles.name}."
    notes = [Note("samples_selected", "info", message)]
    for name in where:
        columns = _find_columns(profiles.samples, name)
        if not columns:
            message = (
                f"Excluded all of {profiles.name}, because none of its samples has {name!r}. To "
                "use it, omit --where here and select when you store the other sets."
            )
            notes.append(Note("set_without_column", "warning", message))
        elif count := np.all([cells.isna() for cells in columns], axis=0).sum():
            message = f"Excluded {count:,} samples of {profiles.name} that have no {name!r}."
            notes.append(Note("samples_without_value", "info", message))
    return notes
