"""The algorithms by name. Each is a module of this package, imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mixtruth.core.names import parse_choice
from mixtruth.core.species import BUILTIN_MOUSE, Species

if TYPE_CHECKING:  # The command line lists the names in its help, before it imports pandas.
    from mixtruth.methods.base import Method

_METHOD_NAMES = (
    "mixtruth",
    "xcell",
    "cibersort",
    "cibersortx",
    "epic",
    "quantiseq",
    "mcp_counter",
    "mmcp_counter",
    "abis",
    "estimate",
    "bayesprism",
    "music",
    "dwls",
    "bisque",
    "ssgsea",
)


def get_method_names() -> tuple[str, ...]:
    return _METHOD_NAMES


def list_default_method_names() -> list[str]:
    """Return the methods that a benchmark or study runs if the user names none."""
    return [method.name for method in list_methods() if method.runs_by_default]


def list_default_method_specs(species: Species | None) -> list[str]:
    """Return the default methods for input of `species`, as `NAME[:REFERENCE]`."""
    from mixtruth.references.lookup import list_reference_names

    if species != "mouse":
        return list_default_method_names()
    specs = []
    for method in list_methods():
        published = method.published_references.get("published")
        if published and published.species == species:
            specs.append(method.name)
        elif method.runs_by_default and BUILTIN_MOUSE in list_reference_names(method):
            has_published_default = method.default_reference == "published"
            specs.append(f"{method.name}:builtin" if has_published_default else method.name)
    return specs


def get_method(name: str) -> Method[Any]:
    """Return an algorithm by its id or its published spelling ("MCP-counter", "xCell")."""
    return import_module(f"{__package__}.{parse_choice('method', name, _METHOD_NAMES)}").METHOD


def list_methods() -> list[Method[Any]]:
    """Import and return every algorithm."""
    return list(map(get_method, _METHOD_NAMES))


def is_shipped_reference(name: str) -> bool:
    """Return whether `name` is that of a built-in or published reference of any method."""
    from mixtruth.references.lookup import STANDARD_NAMES

    key = name.lower()
    return key in STANDARD_NAMES or any(key in x.published_references for x in list_methods())
