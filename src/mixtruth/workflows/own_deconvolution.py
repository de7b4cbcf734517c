"""The entrant with which `deconvolve` runs an external method."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from mixtruth.core.cell_types import LEVELS
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.estimates import Estimate, Level
from mixtruth.core.expression import Expression
from mixtruth.execution.process import MethodFailedError
from mixtruth.methods.external.definition import OwnMethod
from mixtruth.warehouse.database import Warehouse
from mixtruth.workflows.runs.entrants import Entrant, Estimator, parse_method_spec, resolve_entrants


def resolve_own_entrant(
    warehouse: Warehouse, spec: Any, options: Mapping[str, Any], profiles: Any, level: Level
) -> Entrant:
    """Build the entrant of `spec`. `profiles` names its training profiles, if it is not None."""
    if level not in get_args(Level):
        raise build_unknown_name_error("level", level, get_args(Level))
    method, *others = parse_method_spec(spec, Path.cwd())
    if others or not isinstance(method, OwnMethod):
        raise InputError(
            f"{spec!r} holds {len(others) + 1} methods; deconvolve takes one. Select it with "
            "mixtruth.OwnMethod(NAME, predictions=FILE).",
            code="ambiguous_predictions",
        )
    if not isinstance(profiles, str | list | tuple | None):
        raise InputError(
            f"The reference of your own method is a {type(profiles).__name__}; expected the name "
            "of a profile set. Pass other data as an option.",
            code="option_not_applicable",
        )
    method = replace(
        method, options={**method.options, **options}, profiles=profiles or method.profiles
    )
    [entrant] = resolve_entrants(warehouse, [method])
    return replace(entrant, estimator=partial(_estimate, entrant.estimator, level), level=level)


def _estimate(
    estimator: Estimator, level: Level, expression: Expression, dataset_name: str, seed: int
) -> tuple[Estimate, str | None]:
    """Run `estimator` and write its log to stderr, because a deconvolution may store nothing."""
    try:
        estimate, log = estimator(expression, dataset_name, seed)
    except MethodFailedError as error:
        sys.stderr.write(error.log)
        raise
    sys.stderr.write(log or "")
    if level not in LEVELS:
        return estimate, log
    if estimate.values.columns.intersection(LEVELS[level]).empty:
        raise InputError(
            f"{estimate.method} returned none of the {level} cell types, only "
            f"{format_examples(estimate.values.columns, 5)}. Use the level 'all'.",
            code="level_not_available",
        )
    return replace(estimate, values=estimate.values.reindex(columns=LEVELS[level])), log
