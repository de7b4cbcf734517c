"""Locating users' Python functions, and calling each in a subprocess."""

import importlib.metadata
import inspect
import pickle
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from mixtruth.core.expression import Expression
from mixtruth.execution.process import MethodFailedError, run_program
from mixtruth.methods.external.definition import OwnMethod
from mixtruth.methods.external.inputs import MethodInputs, build_missing_input_error

ENTRY_POINT_GROUP = "mixtruth.methods"


def list_installed_functions() -> dict[str, str]:
    """Map the name of each method in an installed entry point to its `module:function`."""
    entry_points = importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)
    return {
        entry_point.name: f"{entry_point.module}:{entry_point.attr}" for entry_point in entry_points
    }


def is_importable(module: str, directory: Path) -> bool:
    """Return whether the top package of `module` exists, without executing it."""
    top_package = module.partition(".")[0]
    return top_package.isidentifier() and bool(
        top_package in sys.modules
        or PathFinder.find_spec(top_package, [str(directory)])
        or find_spec(top_package)
    )


def read_function_source(method: OwnMethod) -> bytes:
    """Return the function's file content, or else its pickle. Imported modules are excluded."""
    if method.file:
        return method.file.read_bytes()
    if isinstance(method.function, str):
        return _read_module_source(
            method.function.rpartition(":")[0], [str(method.folder), *sys.path]
        )
    pickled = _pickle_function(method.function)
    # A function of an installed module is pickled by name only.
    file = Path(getattr(_get_module(method.function), "__file__", None) or "")
    return pickled + (file.read_bytes() if file.is_file() else b"")


def _read_module_source(module: str, search_path: list[str]) -> bytes:
    """Return the source of `module` and its parent packages, without executing them."""
    content = b""
    for depth, name in enumerate(module.split(".")):
        spec = PathFinder.find_spec(name, search_path) or (None if depth else find_spec(name))
        if spec is None:
            break
        if spec.origin and Path(spec.origin).is_file():
            content += Path(spec.origin).read_bytes()
        search_path = list(spec.submodule_search_locations or ())
    return content


def call_function(
    method: OwnMethod, inputs: MethodInputs, seed: int, temporary_directory: Path
) -> tuple[pd.DataFrame, Any, str]:
    """Return the function's table, its declared kind and its log."""
    expression = inputs.expression
    request = {
        "function": _serialise_function(method),
        "path": [str(method.folder), *sys.path],
        "genes": expression.genes,
        "samples": expression.samples,
        "context": {"seed": seed, "platform": expression.platform, "tissue": expression.tissue},
        "requestable": {
            "cancer_type": inputs.cancer_type,
            "ensembl_ids": inputs.get_ensembl_ids(),
            "training_profiles": inputs.join_training_profiles(),
        },
        "options": _pickle_value(dict(method.options)),
    }
    (temporary_directory / "request.pickle").write_bytes(pickle.dumps(request))
    _save_values(expression, temporary_directory / "expression.npy")
    if inputs.counts is not None:
        _save_values(inputs.counts, temporary_directory / "counts.npy")
    # -P: a user's random.py or types.py must not shadow the standard library.
    arguments = [sys.executable, "-P", "-m", f"{__package__}.worker", str(temporary_directory)]
    log = run_program(arguments, method.folder, method.timeout_seconds)
    result_path = temporary_directory / "result.pickle"
    if not result_path.exists():
        raise MethodFailedError("Exited without returning.", log, code="no_method_output")
    result = pickle.loads(result_path.read_bytes())
    if "missing_input" in result:
        raise build_missing_input_error(result["missing_input"])
    return result["table"], result["kind"], log


def _serialise_function(method: OwnMethod) -> bytes | str:
    if not isinstance(method.function, str):
        return _pickle_function(method.function)
    return f"{method.file}:{method.function.rpartition(':')[2]}" if method.file else method.function


def _get_module(function: Any) -> ModuleType | None:
    return inspect.getmodule(getattr(function, "func", function))  # Unwrap functools.partial.


def _pickle_function(function: Any) -> bytes:
    """Pickle by value unless it is installed: its file or globals may have changed since import."""
    module = _get_module(function)
    file = Path(getattr(module, "__file__", None) or "")
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    if module is None or is_installed or not file.name:
        return _pickle_value(function)
    cloudpickle.register_pickle_by_value(module)
    try:
        return _pickle_value(function)
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def _pickle_value(value: Any) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except Exception as error:  # Custom pickling code can raise any exception.
        raise MethodFailedError(
            f"Cannot be pickled for a subprocess ({error}). Open files and connections "
            "inside the function, or pass it as file.py:name.",
            code="unpicklable_function",
        ) from error


def _save_values(expression: Expression, path: Path) -> None:
    shape = (len(expression.genes), len(expression.samples))
    header = {"descr": "<f8", "fortran_order": True, "shape": shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for block in expression.iterate_blocks():
            file.write(block.astype("<f8", copy=False).tobytes(order="F"))
