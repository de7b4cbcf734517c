"""The provenance of a run: its input metadata, its method's code, and library versions."""

import inspect
import platform
import re
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

from mixtruth.core.digests import get_code_version, to_json
from mixtruth.core.expression import Expression
from mixtruth.methods.external.commands import list_argument_files
from mixtruth.methods.external.definition import OwnMethod
from mixtruth.methods.external.functions import read_function_source

MAX_SOURCE_BYTES = 200_000
_GIT_TIMEOUT_SECONDS = 10
_INPUT_FIELDS = ("platform", "unit", "scale", "tissue", "species", "as_is")
_LIBRARIES = ("duckdb", "numba", "numpy", "pandas", "scipy")
# Other files that a command names may hold data, which must not reach a tracking server.
_SCRIPT_SUFFIXES = frozenset({".py", ".r", ".jl", ".sh", ".m", ".pl", ".js"})
_IMPORT_STATEMENT = re.compile(r"^\s*(?:from|import)\s+(\w+)", re.MULTILINE)


def build_run_provenance(
    expression: Expression, method_provenance: dict[str, Any] | None
) -> dict[str, Any]:
    """Return a row of `run_provenance`. `method_provenance` is None for a built-in method."""
    return {
        **{name: getattr(expression, name) for name in _INPUT_FIELDS},
        "method_version": get_code_version(),
        "libraries": to_json(_read_versions(_LIBRARIES)),
        **(method_provenance or {}),
    }


def read_method_provenance(method: OwnMethod) -> dict[str, Any]:
    """Return the columns of `run_provenance` that describe the code of `method`."""
    path, source_code = _read_source(method)
    provenance: dict[str, Any] = {
        "method_version": None if method.version is None else str(method.version),
        "source": method.description,
        "source_code": source_code,
    }
    if source_code and method.function is not None:
        distributions = _find_distributions(_IMPORT_STATEMENT.findall(source_code))
        provenance["libraries"] = to_json(_read_versions((*_LIBRARIES, *distributions)))
    # An installed package may lie in an unrelated repository's virtual environment.
    if path and "site-packages" not in path.parts:
        provenance |= _read_git_state(path)
    return provenance


def _read_source(method: OwnMethod) -> tuple[Path | None, str | None]:
    """Return the file that defines `method`, and its source code. Either may be unavailable."""
    if method.predictions is not None:
        return method.file, None
    if callable(method.function):
        return _read_callable_source(method.function)
    if method.file:
        paths = [method.file]
    elif method.function:
        source = read_function_source(method)[:MAX_SOURCE_BYTES].decode(errors="replace")
        return _find_module_file(method), source or None
    else:
        paths = [path for path in list_argument_files(method).values() if _is_script(path)]
    return (paths[0], _read_text(paths[0])) if paths else (None, None)


def _find_module_file(method: OwnMethod) -> Path | None:
    """Return the file of the module in `module:function`, without importing it."""
    parts = str(method.function).rpartition(":")[0].split(".")
    stems = (Path(directory, *parts).absolute() for directory in (str(method.folder), *sys.path))
    paths = (path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py")))
    return next((path for path in paths if path.is_file()), None)


def _read_callable_source(function: Any) -> tuple[Path | None, str | None]:
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function) if inspect.isroutine(function) else type(function)
    try:
        path = Path(inspect.getfile(function)).absolute()
        if path.is_file() and function.__module__ != "__main__":
            return path, _read_text(path)
        return path if path.is_file() else None, inspect.getsource(function)
    except OSError, TypeError:
        return None, None


def _is_script(path: Path) -> bool:
    if path.suffix:
        return path.suffix.lower() in _SCRIPT_SUFFIXES
    return (_read_text(path) or "").startswith("#!")


def _read_text(path: Path) -> str | None:
    with suppress(OSError):
        if path.stat().st_size <= MAX_SOURCE_BYTES and b"\0" not in (content := path.read_bytes()):
            return content.decode(errors="replace")
    return None


def _read_git_state(path: Path) -> dict[str, Any]:
    """Return `git_commit` and `git_dirty`, or nothing without git, a repository or a commit."""

    def run_git(*arguments: str) -> bytes:
        command = ["git", "--no-optional-locks", "--literal-pathspecs", *arguments]
        return subprocess.run(
            command, cwd=path.parent, capture_output=True, check=True, timeout=_GIT_TIMEOUT_SECONDS
        ).stdout

    try:
        commit = run_git("rev-parse", "HEAD").decode().strip()
        is_tracked = bool(run_git("ls-files", "--", path.name))
        has_changes = bool(run_git("status", "--porcelain", "--untracked-files=no"))
    except OSError, subprocess.SubprocessError:
        return {}
    return {"git_commit": commit, "git_dirty": has_changes or not is_tracked}


def _find_distributions(modules: Iterable[str]) -> list[str]:
    other_modules = set(modules) - sys.stdlib_module_names - {*_LIBRARIES, "mixtruth"}
    return [name for module in other_modules for name in _map_distributions().get(module, ())]


_map_distributions = cache(metadata.packages_distributions)


@cache
def _read_versions(distributions: tuple[str, ...]) -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in distributions:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
