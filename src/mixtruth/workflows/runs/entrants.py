"""Entrants: the combinations of method, reference and options that a benchmark or study runs."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from mixtruth.core.errors import (
    DownloadError,
    InputError,
    NotApplicableError,
    build_unknown_name_error,
)
from mixtruth.core.estimates import Estimate, Level
from mixtruth.core.expression import Expression
from mixtruth.core.species import BUILTIN_NAMES, Species
from mixtruth.methods.base import Method
from mixtruth.methods.external.definition import OwnMethod
from mixtruth.methods.external.functions import list_installed_functions
from mixtruth.methods.external.runner import OWN_REFERENCE, compute_environment_digest
from mixtruth.methods.registry import get_method, get_method_names, list_default_method_names
from mixtruth.methods.runner import parse_options, run_method
from mixtruth.references.lookup import select_for_species
from mixtruth.references.reference import Reference
from mixtruth.scoring.pairs import CONSENSUS
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.names import validate_name
from mixtruth.workflows.runs.external_methods import bind_external_method, parse_external_methods
from mixtruth.workflows.runs.provenance import read_method_provenance
from mixtruth.workflows.runs.references import resolve_reference

Estimator = Callable[[Expression, str, int], tuple[Estimate, str | None]]
"""Maps expression, a dataset name and a seed to an estimate and a log. Dask may pickle it."""


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    """Unique within a benchmark, such as `xcell` or `epic:builtin`."""
    method: str
    reference: str
    estimator: Estimator
    fingerprint: str | None
    """A checksum of the reference or code. If None, stored runs are never reused."""
    options: Mapping[str, Any] = field(default_factory=dict)
    level: Level = "all"
    sources: tuple[str, ...] = ()
    """The profile sets that the reference was trained on."""
    mrna_variant: Entrant | None = None
    """The entrant to run instead on a dataset whose truth holds mRNA fractions."""
    requested_options: Mapping[str, Any] | None = None
    """In an `mrna_variant`, the `options` of the original entrant."""
    select_variant: Callable[[Species | None], Entrant | None] | None = None
    """Returns the entrant to run instead on a dataset of a species, or None."""
    is_distributable: bool = True
    """Whether it may be sent to a Dask worker."""
    compute_environment_digest: Callable[[], object] = lambda: None
    """Hashes the local files that it depends on. A worker's digest must match the client's."""
    provenance: dict[str, Any] | None = None
    """The version, source and commit of an external method."""


@dataclass(frozen=True, eq=False)
class MethodVariant:
    """A built-in method with an unresolved reference and options."""

    method: Method
    reference: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


def resolve_entrants(
    warehouse: Warehouse,
    methods: Iterable[Any] | None = None,
    *,
    defaults: Sequence[str] | None = None,
    accept_licence: bool = False,
    time_limit: float | None = None,
) -> list[Entrant]:
    """Build entrants from `NAME[:REFERENCE]` strings and external methods.

    If `methods` is empty, use `defaults`, or else every built-in method. `time_limit` applies to
    external methods that set none.
    """
    if isinstance(methods, str | OwnMethod) or callable(methods):
        methods = [methods]
    if isinstance(methods, Mapping):
        methods = [OwnMethod(name, function) for name, function in methods.items()]
    if not methods:
        return [
            _build_default_entrant(warehouse, name)
            for name in defaults or list_default_method_names()
        ]
    entrants: list[Entrant] = []
    for spec in dict.fromkeys(methods):
        for parsed in parse_method_spec(spec, Path.cwd()):
            match parsed:
                case MethodVariant():
                    entrant = _resolve_variant(warehouse, parsed, accept_licence)
                case OwnMethod():
                    entrant = _build_external_entrant(warehouse, parsed, time_limit)
                case _:
                    entrant = parsed
            entrants.append(entrant)
    return _remove_duplicates(_add_versions_to_names(entrants))


def _add_versions_to_names(entrants: list[Entrant]) -> list[Entrant]:
    """Rename the entrants that share a name but differ in version to `METHOD@VERSION`."""
    versions = [(entrant.provenance or {}).get("method_version") for entrant in entrants]
    version_counts = Counter(
        name for name, _ in set(zip([x.name for x in entrants], versions, strict=True))
    )
    return [
        replace(
            entrant, name=entrant.name.replace(entrant.method, f"{entrant.method}@{version}", 1)
        )
        if version and version_counts[entrant.name] > 1
        else entrant
        for entrant, version in zip(entrants, versions, strict=True)
    ]


def _remove_duplicates(entrants: list[Entrant]) -> list[Entrant]:
    entrant_by_name: dict[str, Entrant] = {}
    for entrant in entrants:
        existing = entrant_by_name.setdefault(entrant.name, entrant)
        if existing is not entrant and not _have_same_fingerprint(existing, entrant):
            raise InputError(
                f"Two different entrants are named {entrant.name!r}. Give each its own name or "
                "version with --config (in Python, mixtruth.OwnMethod).",
                code="duplicate_entrant",
            )
    return list(entrant_by_name.values())


def parse_method_spec(
    spec: Any, base_directory: Path
) -> Sequence[MethodVariant | OwnMethod | Entrant]:
    """Parse one `--method` value. Built-in method names take precedence."""
    if isinstance(spec, MethodVariant | OwnMethod | Entrant):
        return [spec]
    if callable(spec):
        return parse_external_methods(spec, base_directory)
    if not isinstance(spec, str):
        raise InputError(
            f"A method must be a name, a function or an OwnMethod, not {spec!r}.",
            code="invalid_method_spec",
        )
    name, _, reference = spec.partition(":")
    if not name.endswith(".py"):
        with suppress(InputError):
            return [MethodVariant(get_method(name), reference or None)]
    if external_methods := parse_external_methods(spec, base_directory):
        return external_methods
    raise build_unknown_name_error(
        "method", name, [*get_method_names(), *list_installed_functions()]
    )


def build_entrant(
    method: Method,
    reference: Reference,
    options: Mapping[str, Any] | None = None,
    level: Level = "all",
) -> Entrant:
    """Build the entrant of a built-in method, after validating `options`."""
    options = dict(options or {})
    parse_options(method, options)
    is_default_reference = reference.name == method.default_reference
    # Mixtures of the built-in profiles list `builtin` as their source.
    is_builtin = reference.name in BUILTIN_NAMES
    sources = (*reference.sources, reference.name) if is_builtin else reference.sources
    name = _format_name(method.name, None if is_default_reference else reference.name, options)
    entrant = Entrant(
        name=name,
        method=method.name,
        reference=reference.name,
        estimator=partial(_run_builtin_method, method, reference, options, level),
        fingerprint=reference.digest,
        options=options,
        level=level,
        sources=sources,
        select_variant=partial(_build_species_variant, method, reference, options, level),
    )
    if method.mrna_options.keys() <= options.keys():
        return entrant
    mrna_variant = build_entrant(method, reference, {**method.mrna_options, **options}, level)
    return replace(
        entrant, mrna_variant=replace(mrna_variant, name=entrant.name, requested_options=options)
    )


def _build_species_variant(
    method: Method,
    reference: Reference,
    options: Mapping[str, Any],
    level: Level,
    species: Species | None,
) -> Entrant | None:
    selected = select_for_species(reference, species)
    return None if selected is reference else build_entrant(method, selected, options, level)


def _format_name(method: str, reference: str | None, options: Mapping[str, Any]) -> str:
    """Return an entrant name such as `epic:builtin(fractions=mrna)`."""
    name = f"{method}:{reference}" if reference else method
    settings = ", ".join(f"{key}={value}" for key, value in options.items())
    return f"{name}({settings})" if settings else name


def _resolve_variant(warehouse: Warehouse, variant: MethodVariant, accept_licence: bool) -> Entrant:
    spec = variant.reference or variant.method.default_reference or "builtin"
    reference = resolve_reference(warehouse, variant.method, spec, accept_licence=accept_licence)
    return build_entrant(variant.method, reference, variant.options)


def _build_external_entrant(
    warehouse: Warehouse, method: OwnMethod, time_limit: float | None
) -> Entrant:
    validate_name(method.name)
    method = replace(method, time_limit=method.time_limit or time_limit)
    # An external method's results must not be mistaken for those of a built-in one.
    is_reserved_name = method.name in (*get_method_names(), CONSENSUS)
    return Entrant(
        name=_format_name(method.name, OWN_REFERENCE if is_reserved_name else None, method.options),
        method=method.name,
        reference=OWN_REFERENCE,
        **bind_external_method(warehouse, method),
        options=method.options,
        # A function object may depend on this process's state; predictions need no computation.
        is_distributable=method.predictions is None and not callable(method.function),
        compute_environment_digest=partial(compute_environment_digest, method),
        provenance=read_method_provenance(method),
    )


def _have_same_fingerprint(first: Entrant, second: Entrant) -> bool:
    return first.fingerprint is not None and first.fingerprint == second.fingerprint


def _build_default_entrant(warehouse: Warehouse, name: str) -> Entrant:
    """Build an entrant that the user did not name. Without a reference, its runs are skipped."""
    try:
        return resolve_entrants(warehouse, [name])[0]
    except (DownloadError, NotApplicableError) as error:
        reference_name = "published" if isinstance(error, DownloadError) else "builtin"
        return Entrant(name, name, reference_name, partial(_raise_error, error), "unavailable")


def _run_builtin_method(
    method: Method,
    reference: Reference,
    options: Mapping[str, Any],
    level: Level,
    expression: Expression,
    dataset_name: str,
    seed: int,
) -> tuple[Estimate, None]:
    return run_method(method, expression, reference, level=level, options=options, seed=seed), None


def _raise_error(error: Exception, *_: object) -> NoReturn:
    raise error
