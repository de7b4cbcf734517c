"""Run one method on one cohort.

Modules that import DuckDB are imported only for `save_name`, a trained reference or an own method.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from mixtruth.core.errors import InputError
from mixtruth.core.estimates import Estimate, Level
from mixtruth.core.files import PathLike
from mixtruth.core.input_options import InputOptions
from mixtruth.execution.pool import open_pool
from mixtruth.io.expression.reader import read_expression
from mixtruth.methods.base import Method
from mixtruth.methods.registry import get_method
from mixtruth.methods.runner import parse_options, run_method
from mixtruth.references.lookup import select_for_species
from mixtruth.references.reference import Reference
from mixtruth.workflows.runs.references import resolve_reference

if TYPE_CHECKING:
    from mixtruth.warehouse.database import Warehouse


def run_deconvolution(
    source: Any,
    input_options: InputOptions,
    method_spec: Any,
    method_options: Mapping[str, Any],
    *,
    reference_spec: Any,
    level: Level,
    seed: int,
    accept_licence: bool,
    scheduler: str | None,
    save_name: str | None,
    tags: Mapping[str, Any] | None,
    workspace_path: PathLike | None,
    key_added: str | None,
) -> Estimate:
    """Implement `mixtruth.deconvolve`."""
    if tags and save_name is None:
        raise InputError(
            "--tag labels a stored run, so it requires --save NAME.", code="tag_without_run"
        )
    open_warehouse = partial(_open_warehouse, workspace_path)
    own_entrant = None
    if is_builtin_method(method_spec):
        method, reference = _resolve_method(
            open_warehouse, method_spec, method_options, reference_spec, accept_licence
        )
    else:
        from mixtruth.workflows.own_deconvolution import resolve_own_entrant

        own_entrant = resolve_own_entrant(
            open_warehouse(), method_spec, method_options, reference_spec, level
        )
    expression = read_expression(source, input_options)
    if save_name is not None:  # reject a name conflict before fitting
        from mixtruth.warehouse.tags import validate_tags
        from mixtruth.workflows.saved_deconvolutions import resolve_save_target, save_deconvolution

        tags = validate_tags(tags)
        target = resolve_save_target(open_warehouse(), save_name, expression)
    if own_entrant:
        estimate, _ = own_entrant.estimator(expression, save_name or "input", seed)
    else:
        reference = select_for_species(reference, expression.species)
        with open_pool(scheduler) as pool:
            estimate = run_method(
                method,
                replace(expression, mapper=pool.map),
                reference,
                level=level,
                options=method_options,
                seed=seed,
                keeps_expression=True,
            )

    if hasattr(source, "obsm"):
        _store_in_anndata(source, key_added or estimate.method, estimate)
    if save_name is not None:
        from mixtruth.workflows.provenance import get_origin
        from mixtruth.workflows.runs.entrants import build_entrant

        entrant = own_entrant or build_entrant(method, reference, method_options, level)
        origin = get_origin(source)
        run_id = save_deconvolution(
            open_warehouse(), target, expression, origin, entrant, estimate, seed, tags
        )
        estimate = replace(estimate, run_id=run_id)
    return estimate


def is_builtin_method(spec: Any) -> bool:
    """Return whether `spec` is `NAME[:REFERENCE]` of an algorithm, as opposed to an own method."""
    if not isinstance(spec, str) or (name := spec.partition(":")[0]).endswith(".py"):
        return False
    try:
        get_method(name)
    except InputError:
        return False
    return True


def _resolve_method(
    open_warehouse: Callable[[], Warehouse],
    method_spec: str,
    method_options: Mapping[str, Any],
    reference_spec: Any,
    accept_licence: bool,
) -> tuple[Method[Any], Reference]:
    method_name, _, inline_reference = method_spec.partition(":")
    if inline_reference and reference_spec is not None:
        raise InputError(
            f"The reference is specified twice: in {method_spec!r} and by --reference. Remove one.",
            code="duplicate_reference",
        )
    method = get_method(method_name)
    parse_options(method, method_options)
    if reference_spec is None:
        reference_spec = inline_reference or method.default_reference
    reference = resolve_reference(
        open_warehouse, method, reference_spec, accept_licence=accept_licence
    )
    return method, reference


def _open_warehouse(path: PathLike | None) -> Warehouse:
    from mixtruth.warehouse.database import Warehouse

    return Warehouse(path)


def _store_in_anndata(adata: Any, key: str, estimate: Estimate) -> None:
    """Store the values in `obsm[key]`, or in `varm[key]` if the rows of `adata` are genes."""
    if len(estimate.values) == adata.n_obs:
        adata.obsm[key] = estimate.values.set_axis(adata.obs_names)
    else:
        adata.varm[key] = estimate.values.set_axis(adata.var_names)
