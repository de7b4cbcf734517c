"""Resolve a reference: published, built-in, a file, or trained in the workspace."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixtruth.methods.base import Method
from mixtruth.methods.registry import is_shipped_reference
from mixtruth.references.lookup import load_reference, load_shipped_reference
from mixtruth.references.reference import Reference

if TYPE_CHECKING:
    from mixtruth.warehouse.database import Warehouse


def resolve_reference(
    warehouse: Warehouse | Callable[[], Warehouse],
    method: Method,
    spec: Any,
    *,
    accept_licence: bool = False,
) -> Reference:
    """Load the reference `spec`. `warehouse` may be a factory, called only for a trained one."""
    if isinstance(spec, str) and is_shipped_reference(spec):
        return load_shipped_reference(method, spec, accept_licence=accept_licence)
    if isinstance(spec, str) and not Path(spec).is_file():
        from mixtruth.warehouse.references import find_reference

        if trained := find_reference(
            warehouse() if callable(warehouse) else warehouse, spec, method.name
        ):
            return trained
    return load_reference(method, spec, accept_licence=accept_licence)
