"""Parsing a method's options from Python values or from the text of `--set KEY=VALUE`."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import fields
from numbers import Real
from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from mixtruth.core.errors import InputError, build_unknown_name_error
from mixtruth.core.names import normalise_name, parse_choice
from mixtruth.methods.base import Method
from mixtruth.methods.registry import get_method

_BOOLEANS = dict.fromkeys(("true", "t", "yes", "on", "1"), True)
_BOOLEANS |= dict.fromkeys(("false", "f", "no", "off", "0"), False)


def parse_options(method: str | Method[Any], options: Mapping[str, Any] | None = None) -> Any:
    """Validate `options`, and return them as an instance of `method.options`."""
    method = get_method(method) if isinstance(method, str) else method
    annotations = get_type_hints(method.options)
    parsed_options = {}
    for key, value in (options or {}).items():
        name = _resolve_option_name(method, key)
        try:
            parsed_options[name] = _parse_value(value, annotations[name])
        except ValueError as error:
            raise InputError(
                f"The {method.name} option {name} takes {error}, not {value!r}.",
                code="invalid_option_value",
            ) from None
    return method.options(**parsed_options)


def require_between(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(
            f"The option {name} must be from {low:,} to {high:,}, not {value:,}.",
            code="option_out_of_range",
        )


def _resolve_option_name(method: Method[Any], key: str) -> str:
    names = [field.name for field in fields(method.options)]
    try:
        return parse_choice("option", key, names)
    except InputError:
        hints = {normalise_name(name): hint for name, hint in method.r_option_hints.items()}
        if hint := hints.get(normalise_name(key)):
            message = f"{method.name} has no option {key!r}. The equivalent is {hint}."
        elif not names:
            message = f"{method.name} has no options, but received {key!r}."
        else:
            message = str(build_unknown_name_error(f"{method.name} option", key, names))
        raise InputError(message, code="unknown_option") from None


def _parse_value(value: Any, annotation: Any) -> Any:
    """Convert `value` to `annotation`, or raise a `ValueError` that describes the valid values."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Union:
        if NoneType in arguments and (value is None or normalise_name(value) == "auto"):
            return None
        return _parse_value(value, arguments[0])
    if origin is Literal:
        try:
            return parse_choice("value", value, arguments)
        except InputError:
            raise ValueError(" or ".join(map(str, arguments))) from None
    if origin is tuple:
        if isinstance(value, Mapping):
            value = [f"{key}:{item}" for key, item in value.items()]
        items = value.split(",") if isinstance(value, str) else value
        if not isinstance(items, Iterable):
            raise ValueError("a list, or names separated by commas")
        return tuple(_parse_value(item, arguments[0]) for item in items if str(item).strip())
    if annotation is bool:
        if (boolean := _BOOLEANS.get(str(value).strip().lower())) is None:
            raise ValueError("true or false")
        return boolean
    if annotation in (int, float):
        return _parse_number(value, annotation)
    return str(value).strip() if annotation is str else value


def _parse_number(value: Any, number_type: type) -> float:
    try:
        number = float(value) if isinstance(value, str | Real) else math.nan
    except ValueError:
        number = math.nan
    if isinstance(value, bool) or not math.isfinite(number) or number_type(number) != number:
        raise ValueError("an integer" if number_type is int else "a number")
    return number_type(number)
