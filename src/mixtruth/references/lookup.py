"""Resolving a reference name, file or table. A missing reference is never substituted."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Protocol

import pandas as pd

from mixtruth.core.errors import DownloadError, InputError, NotApplicableError, format_examples
from mixtruth.core.files import DATA_DIRECTORY, PathLike
from mixtruth.core.species import BUILTIN_MOUSE, BUILTIN_NAMES, Species
from mixtruth.references import archive
from mixtruth.references.published import PublishedReference, load_published_reference
from mixtruth.references.reference import Reference, ReferenceSource, Tables
from mixtruth.references.user_files import build_user_reference

type ReferenceSpec = PathLike | pd.DataFrame | Reference

STANDARD_NAMES = (*BUILTIN_NAMES, "published")


class ReferenceProvider(Protocol):
    """The fields of `methods.base.Method` that lookup uses."""

    @property
    def name(self) -> str: ...
    @property
    def published_references(self) -> Mapping[str, PublishedReference]: ...
    @property
    def licence_advice(self) -> str: ...
    @property
    def read_reference(self) -> Callable[[ReferenceSource], Tables] | None: ...


def load_reference(
    method: ReferenceProvider, spec: ReferenceSpec | None, *, accept_licence: bool = False
) -> Reference:
    """Load `builtin`, one of the method's published references, a file or a table.

    A `spec` of None, for a method without a default, raises an error that lists the choices.
    """
    if isinstance(spec, Reference):
        return spec
    if spec is None:
        raise InputError(
            f"{method.name} requires a reference. {_format_advice(method)}",
            code="reference_required",
        )
    if isinstance(spec, str) and spec.lower() in (*STANDARD_NAMES, *method.published_references):
        return load_shipped_reference(method, spec, accept_licence=accept_licence)
    if not isinstance(spec, pd.DataFrame):
        spec = Path(spec).expanduser()
        if not spec.is_file():
            raise InputError(
                f"There is no reference or file {str(spec)!r}. {_format_advice(method)}",
                code="reference_not_found",
            )
        if spec.suffix.lower() == archive.SUFFIX:
            return archive.unpack_reference(spec, method.name)
    if method.read_reference is None:
        raise NotApplicableError(
            f"{spec if isinstance(spec, Path) else 'The reference'} is a table, but {method.name} "
            f"requires a trained reference (a {archive.SUFFIX} file). Create one with `mixtruth "
            "train`, or use a method that reads signatures or markers.",
            code="trained_reference_required",
        )
    return build_user_reference(method.name, spec, method.read_reference(spec))


def load_shipped_reference(
    method: ReferenceProvider, name: str, *, accept_licence: bool = False
) -> Reference:
    """Load one of `list_reference_names(method)`. Raise `NotApplicableError` for other names."""
    name, available_names = name.lower(), list_reference_names(method)
    if name not in available_names:
        raise NotApplicableError(
            f"{method.name} has no {name!r} reference. {_format_advice(method)}",
            code="reference_not_available",
        )
    if name in BUILTIN_NAMES:
        return _load_builtin(method.name, name)
    published = method.published_references[name]
    try:
        return load_published_reference(method.name, name, published, accept_licence=accept_licence)
    except DownloadError as error:
        if "builtin" not in available_names:
            raise
        message = f"{error} {method.name}:builtin needs no download."
        raise DownloadError(message, code=error.code) from error


def list_reference_names(method: ReferenceProvider) -> tuple[str, ...]:
    """Return the names of the published and built-in references of `method`."""
    builtin_names = (x for x in BUILTIN_NAMES if _get_builtin_path(method.name, x).is_file())
    return (*method.published_references, *builtin_names)


def select_for_species(reference: Reference, species: Species | None) -> Reference:
    """Return `builtin_mouse` in place of `builtin` for mouse input, if the method has one."""
    is_replaced = species == "mouse" and reference.name == "builtin"
    if is_replaced and _get_builtin_path(reference.method, BUILTIN_MOUSE).is_file():
        return _load_builtin(reference.method, BUILTIN_MOUSE)
    return reference


def _format_advice(method: ReferenceProvider) -> str:
    names = list_reference_names(method)
    if method.licence_advice:
        alternative = (
            ", or use mixtruth's own with --reference builtin" if "builtin" in names else ""
        )
        return f"{method.licence_advice}{alternative}."
    return f"Pass {format_examples(names) + ' or ' if names else ''}the path of a reference file."


def _get_builtin_path(method_name: str, name: str) -> Path:
    return DATA_DIRECTORY / name / f"{method_name}{archive.SUFFIX}"


@cache
def _load_builtin(method_name: str, name: str) -> Reference:
    reference = archive.unpack_reference(_get_builtin_path(method_name, name), method_name)
    return replace(reference, name=name)
