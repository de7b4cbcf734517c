"""The subprocess that calls a user's Python function, which isolates crashes and hangs.

Its argument is a directory that contains request.pickle, and that receives result.pickle.
"""

import inspect
import pickle
import pkgutil
import random
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixtruth.core.estimates import Estimate


def main(directory: Path) -> None:
    request = pickle.loads((directory / "request.pickle").read_bytes())
    sys.path[:] = request["path"]
    random.seed(request["context"]["seed"])
    np.random.seed(request["context"]["seed"] % 2**32)
    function = _load_function(request["function"])
    options = pickle.loads(request["options"])
    parameters = inspect.signature(function).parameters
    arguments = {name: value for name, value in request["context"].items() if name in parameters}
    counts = _load_frame(directory / "counts.npy", request)
    for name, value in (request["requestable"] | {"counts": counts}).items():
        if name in options or name not in list(parameters)[1:]:
            continue
        is_required = parameters[name].default is inspect.Parameter.empty
        if is_required and value is None and name != "cancer_type":
            (directory / "result.pickle").write_bytes(pickle.dumps({"missing_input": name}))
            return
        # A parameter with any other default is the function's own option.
        if is_required or parameters[name].default is None:
            arguments[name] = value

    result = function(_load_frame(directory / "expression.npy", request), **(arguments | options))

    kind = getattr(function, "kind", None)
    if isinstance(result, Estimate):
        result, kind = result.values, result.kind
    if not isinstance(result, pd.DataFrame):
        type_name = type(result).__name__
        sys.exit(f"Returned {type_name}, but a DataFrame of samples x cell types is required.")
    if "sample" in result.columns:  # The layout of mixtruth's output tables.
        result = result.set_index("sample")
    for label, column in result.infer_objects().items():
        if column.notna().any() and column.dtype.kind not in "biuf":
            sys.exit(
                f"Returned {column.dropna().iloc[0]!r} in the column {label!r}, but a row for each "
                "sample and a column of real numbers for each cell type are required."
            )
    # Return only floats and strings: the parent may be unable to import the function's classes.
    rows, columns = ([str(label) for label in axis] for axis in result.axes)
    table = pd.DataFrame(result.to_numpy(dtype=float, na_value=np.nan), rows, columns)
    (directory / "result.pickle").write_bytes(pickle.dumps({"table": table, "kind": kind}))


def _load_frame(path: Path, request: dict[str, Any]) -> pd.DataFrame | None:
    if not path.exists():
        return None
    values = np.load(path, mmap_mode="c").view(np.ndarray)
    return pd.DataFrame(values, index=request["genes"], columns=request["samples"], copy=False)


def _load_function(function: bytes | str) -> Callable[..., Any]:
    if isinstance(function, bytes):
        return pickle.loads(function)
    module_name, _, name = function.rpartition(":")
    if module_name.endswith(".py"):
        module_name = _import_file(Path(module_name)).__name__
    return pkgutil.resolve_name(f"{module_name}:{name}")


def _import_file(path: Path) -> types.ModuleType:
    sys.path.insert(0, str(path.parent))
    # Use the file name if possible, so that multiprocessing can import the module.
    name = path.stem if path.stem.isidentifier() and path.stem not in sys.modules else "own_method"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    # A regular import would use cached bytecode, which misses an edit within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


if __name__ == "__main__":
    main(Path(sys.argv[1]))
