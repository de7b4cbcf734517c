"""Bounds on the fractions of a mixture: a DataFrame of `min` and `max` by cell type."""

from collections.abc import Iterable, Mapping

import pandas as pd

from mixtruth.core.errors import InputError, format_examples

TOLERANCE = 1e-9


def make_bounds(ranges: Mapping[str, tuple[float, float]]) -> pd.DataFrame:
    index = pd.Index(list(ranges), name="cell_type")
    return pd.DataFrame(list(ranges.values()), index=index, columns=["min", "max"], dtype=float)


def make_equal_bounds(types: Iterable[str], low: float = 0.0, high: float = 1.0) -> pd.DataFrame:
    return make_bounds(dict.fromkeys(types, (low, high)))


def merge_bounds(models: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Return the narrowest bounds that contain those of all `models`."""
    return pd.concat(models).groupby(level=0, sort=False).agg({"min": "min", "max": "max"})


def require_ordered(bounds: pd.DataFrame) -> None:
    for name, low, high in zip(bounds.index, bounds["min"], bounds["max"], strict=True):
        if not 0 <= low <= high <= 1:
            raise InputError(
                f"The bounds of {name!r} are {low:g} to {high:g}. "
                "They must be fractions with 0 <= min <= max <= 1.",
                code="invalid_bounds",
            )


def is_feasible(bounds: pd.DataFrame, total: float) -> bool:
    low, high = bounds["min"].to_numpy().sum(), bounds["max"].to_numpy().sum()
    return bool(low - TOLERANCE <= total <= high + TOLERANCE)


def require_feasible(bounds: pd.DataFrame, total: float) -> None:
    """Raise `InputError` if no mixture that sums to `total` satisfies `bounds`."""
    require_ordered(bounds)
    if is_feasible(bounds, total):
        return
    is_too_high = bounds["min"].sum() > total
    column, fix = ("min", "Lower some") if is_too_high else ("max", "Raise some, or add a type")
    values = bounds[column].sort_values(ascending=False)
    examples = format_examples((f"{name} {value:g}" for name, value in values.items()), 6)
    raise InputError(
        f"No mixture satisfies these bounds: the {column}ima ({examples}) sum to "
        f"{values.sum():g}, but the fractions must sum to {total:g}. {fix}.",
        code="infeasible_bounds",
    )
