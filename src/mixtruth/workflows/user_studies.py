"""Validate the arguments of `Workspace.record_study`, and record the study."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import PureWindowsPath
from typing import Any

import pandas as pd
from sqlmodel import Session

from mixtruth.core.errors import InputError
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.names import validate_name
from mixtruth.warehouse.sessions import (
    get_run,
    list_benchmark_runs,
    list_dataset_runs,
    list_study_runs,
    open_session,
)
from mixtruth.warehouse.user_tables import normalise_table
from mixtruth.workflows.recording import Files, record_study


def record_user_study(
    warehouse: Warehouse,
    study: str,
    *,
    parameters: Mapping[str, Any] | None,
    metrics: Mapping[str, float] | pd.DataFrame | None,
    files: Files | None,
    runs: Any,
    tables: Mapping[str, pd.DataFrame] | None,
    tags: Mapping[str, Any] | None,
) -> int:
    """Implement `Workspace.record_study`."""
    validate_name(study)
    _validate_files(files or {})
    if not isinstance(tables, Mapping | None):
        raise InputError(
            f"tables is a {type(tables).__name__}; expected a mapping from names to DataFrames.",
            code="invalid_study_table",
        )
    return record_study(
        warehouse,
        study,
        parameters=parameters,
        metrics=metrics,
        files=files,
        run_links=_resolve_runs(warehouse, runs),
        tables={name: normalise_table(name, table) for name, table in (tables or {}).items()},
        tags=tags,
    )


def _validate_files(files: Files) -> None:
    for name, content in files.items():
        path = PureWindowsPath(name)
        if not path.name or path.anchor or ".." in path.parts:
            raise InputError(
                f"The file name {name!r} must be a relative path without '..', such as plot.png.",
                code="invalid_file_name",
            )
        if not isinstance(content, bytes | str | pd.DataFrame):
            raise InputError(
                f"The file {name!r} is a {type(content).__name__}; expected bytes, text or a "
                "DataFrame.",
                code="invalid_file_content",
            )


def _resolve_runs(warehouse: Warehouse, runs: Any) -> list[tuple[str, int]]:
    """Return the distinct pairs of entrant name and run id that `runs` refers to."""
    if isinstance(runs, Mapping):
        named_items = [(str(name), item) for name in runs for item in _to_items(runs[name])]
    else:
        named_items = [("", item) for item in _to_items(runs)]
    if not named_items:
        return []
    with open_session(warehouse) as session:
        links = [
            (name or entrant, run_id)
            for name, item in named_items
            for entrant, run_id in _list_links(session, item)
        ]
    return list(dict.fromkeys(links))


def _to_items(runs: Any) -> list[Any]:
    # A SQLModel row iterates over its fields.
    is_collection = isinstance(runs, Iterable) and not hasattr(runs, "__tablename__")
    return list(runs) if is_collection and not isinstance(runs, str) else [runs]


def _list_links(session: Session, item: Any) -> list[tuple[str, int]]:
    run_id = item if isinstance(item, Integral) else getattr(item, "run_id", None)
    if run_id is not None:
        run = get_run(session, int(run_id))
        names = (name for name, row in list_dataset_runs(session, run.dataset_id) if row is run)
        return [(next(names, run.method), run.run_id)]
    if hasattr(item, "study_id"):
        return list_study_runs(session, item.study_id)
    if hasattr(item, "benchmark_id"):
        return list_benchmark_runs(session, item.benchmark_id)
    raise InputError(
        f"runs contains an unsaved {type(item).__name__}. Pass a Benchmark, a Study, a run_id, "
        "or an Estimate from get_estimate or from deconvolve with save=NAME.",
        code="invalid_study_run",
    )
