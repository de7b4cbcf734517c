"""Convert the provenance of an entrant's runs to MLflow parameters."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

_INPUT_COLUMNS = ("platform", "unit", "scale", "tissue", "species", "as_is")
_METHOD_COLUMNS = ("method", "reference", "method_version", "source", "git_commit", "git_dirty")
_FINGERPRINT_LENGTH = 12


def build_run_parameters(runs: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Return the parameters of `runs`. One that differs between them lists its distinct values."""
    values_by_name: dict[str, dict[str, None]] = defaultdict(dict)
    for run in runs:
        for name, value in _get_parameters(run).items():
            values_by_name[name][format_value(value)] = None
    return {name: " | ".join(sorted(values)) for name, values in values_by_name.items()}


def format_value(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _get_parameters(run: dict[str, Any]) -> dict[str, Any]:
    options = json.loads(run["options"]) | json.loads(run["used_options"] or "{}")
    libraries = json.loads(run["libraries"] or "{}")
    return {
        **{name: run[name] for name in _METHOD_COLUMNS if run[name] is not None},
        **({"fingerprint": run["fingerprint"][:_FINGERPRINT_LENGTH]} if run["fingerprint"] else {}),
        **{f"option.{name}": value for name, value in options.items()},
        **{
            f"input.{name}": "unknown" if run[name] is None else run[name]
            for name in _INPUT_COLUMNS
        },
        **{f"library.{name}": version for name, version in libraries.items()},
    }
