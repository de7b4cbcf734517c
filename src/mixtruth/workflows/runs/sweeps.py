"""Read a benchmark's TOML configuration. A list of references or option values is swept."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from mixtruth.core.errors import InputError, build_unknown_name_error
from mixtruth.core.files import PathLike
from mixtruth.methods.external.definition import OwnMethod
from mixtruth.methods.runner import parse_options
from mixtruth.workflows.runs.entrants import MethodVariant, parse_method_spec

MAX_ENTRANTS = 1000

# Each schema maps a key to its allowed types.
_TOP_LEVEL_SCHEMA = {
    "datasets": (str, list),
    "level": (str,),
    "types": (str, list),
    "bootstraps": (int,),
    "seed": (int,),
    "method": (list,),
}
_EXTERNAL_SOURCE_SCHEMA = {"function": (str,), "command": (str, list), "predictions": (str,)}
_EXTERNAL_SETTING_SCHEMA = {
    "kind": (str,),
    "time_limit": (int, float),
    "version": (str, int, float),
    "profiles": (str, list),
}
_METHOD_SCHEMA = {
    "name": (str,),
    "reference": (str, list),
    "options": (dict,),
    **_EXTERNAL_SOURCE_SCHEMA,
    **_EXTERNAL_SETTING_SCHEMA,
}
_TYPE_NAMES = {
    str: "a string",
    list: "a list",
    dict: "a table",
    int: "an integer",
    float: "a float",
}


def read_config(path: PathLike) -> dict[str, Any]:
    """Return the `benchmark` keywords that the file sets. Its paths are relative to the file."""
    path = Path(path).expanduser()
    try:
        config = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}.", code="unreadable_config"
        ) from error
    except ValueError as error:
        raise InputError(
            f"{path} is not valid TOML in UTF-8: {error}.", code="invalid_toml"
        ) from error
    try:
        return _parse_config(config, path.absolute().parent)
    except InputError as error:
        raise InputError(f"{path}: {error}", code=error.code) from error


def _parse_config(config: dict[str, Any], base_directory: Path) -> dict[str, Any]:
    tables = config.pop("method", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(
            "Start each method with a line [[method]], in double brackets.",
            code="invalid_method_table",
        )
    _validate_table(config, _TOP_LEVEL_SCHEMA)
    methods: list[MethodVariant | OwnMethod] = []
    for table in tables:
        methods += _expand_method_table(table, base_directory, MAX_ENTRANTS - len(methods))
    name_lists = {
        key: list(map(str, _ensure_list(config[key])))
        for key in ("datasets", "types")
        if key in config
    }
    return config | name_lists | {"methods": methods}


def _validate_table(table: Mapping[str, Any], schema: Mapping[str, tuple[type, ...]]) -> None:
    for key, value in table.items():
        if key not in schema:
            if key in _TOP_LEVEL_SCHEMA:
                raise InputError(
                    f"Move {key} above the first [[method]].", code="misplaced_config_key"
                )
            raise build_unknown_name_error("key", key, schema)
        if type(value) not in schema[key]:
            expected = " or ".join(_TYPE_NAMES[value_type] for value_type in schema[key])
            raise InputError(
                f"{key} must be {expected}, not {value!r}.", code="invalid_config_type"
            )


def _ensure_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _expand_method_table(
    table: dict[str, Any], base_directory: Path, max_count: int
) -> Iterator[MethodVariant | OwnMethod]:
    """Yield one method per combination of the references and option values in `table`."""
    _validate_table(table, _METHOD_SCHEMA)
    if "name" not in table:
        raise InputError("Each [[method]] requires the key `name`.", code="missing_method_name")
    name = table["name"]
    option_values = {key: _ensure_list(value) for key, value in table.get("options", {}).items()}
    references = _ensure_list(table.get("reference", [None]))
    combination_count = math.prod(map(len, [references, *option_values.values()]))
    if not combination_count:
        raise InputError(
            f"Method {name!r} has an empty list of references or option values. Add a value.",
            code="empty_sweep",
        )
    if combination_count > max_count:
        raise InputError(
            f"With {combination_count:,} combinations of method {name!r}, the sweep exceeds "
            f"{MAX_ENTRANTS:,} entrants. Use fewer values.",
            code="too_many_entrants",
        )
    grid = [
        dict(zip(option_values, values, strict=True)) for values in product(*option_values.values())
    ]
    sources = {key: table[key] for key in _EXTERNAL_SOURCE_SCHEMA if key in table}
    settings = {key: table[key] for key in _EXTERNAL_SETTING_SCHEMA if key in table}

    parsed_methods = (
        [OwnMethod(name, **sources, folder=base_directory)]
        if sources
        else parse_method_spec(name, base_directory)
    )
    for parsed in parsed_methods:
        if isinstance(parsed, OwnMethod):
            if "reference" in table:
                raise InputError(
                    f"Method {name!r} is your own, so it takes no `reference`. Pass the reference "
                    "as an option.",
                    code="option_not_applicable",
                )
            yield from (replace(parsed, options=options, **settings) for options in grid)
        elif isinstance(parsed, MethodVariant):
            if settings:
                raise InputError(
                    f"{next(iter(settings))} applies to your own methods, not {name!r}. Remove it.",
                    code="option_not_applicable",
                )
            for reference, options in product(references, grid):
                parse_options(parsed.method, options)
                spec = _resolve_reference_path(reference or parsed.reference, base_directory)
                yield MethodVariant(parsed.method, spec, options)


def _resolve_reference_path(reference: object, base_directory: Path) -> str | None:
    """Return `reference` as an absolute path if it names a file, else unchanged."""
    if reference is None:
        return None
    path = base_directory / Path(str(reference)).expanduser()
    return str(path if path.is_file() else reference)
