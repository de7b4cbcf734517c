"""Load stored datasets and estimates for scripts."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Integral

import pandas as pd

from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.estimates import Estimate
from mixtruth.core.expression import Expression
from mixtruth.core.truth import Truth
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import find_dataset_id, load_dataset
from mixtruth.warehouse.loading import load_expression
from mixtruth.warehouse.models import RunRow
from mixtruth.warehouse.runs import load_estimate
from mixtruth.warehouse.sessions import get_run, list_dataset_runs, open_session


@dataclass(frozen=True, eq=False)
class StoredDataset:
    """The result of `Workspace.get_dataset`.

    Attributes
    ----------
    dataset_id, name
        Its id and name in the warehouse.
    expression
        Loaded on first access. `to_frame()` gives genes x samples in its `unit` and `scale`.
    truth
        `fractions` (samples x cell types) and their `kind`; None if nothing was measured.
    samples
        The sample table, indexed by sample. Every column is text.
    sources
        The profile sets that it was mixed from or shares donors with.
    """

    dataset_id: int
    name: str
    truth: Truth | None = field(repr=False)
    samples: pd.DataFrame = field(repr=False)
    sources: tuple[str, ...]
    _load_expression: Callable[[], Expression] = field(repr=False)

    @cached_property
    def expression(self) -> Expression:
        return self._load_expression()


def get_dataset(warehouse: Warehouse, name: str) -> StoredDataset:
    """Implement `Workspace.get_dataset`."""
    warehouse.require_exists()
    with warehouse.read() as connection:
        dataset = load_dataset(connection, name)
    return StoredDataset(
        dataset.dataset_id,
        dataset.name,
        dataset.truth,
        dataset.samples,
        dataset.sources,
        partial(_load_current_expression, warehouse, dataset.dataset_id, dataset.name),
    )


def _load_current_expression(warehouse: Warehouse, dataset_id: int, name: str) -> Expression:
    with warehouse.read() as connection:
        dataset = load_dataset(connection, name)
    if dataset.dataset_id != dataset_id:
        raise InputError(
            f"The dataset {name!r} was replaced after get_dataset. Call get_dataset again.",
            code="dataset_replaced",
        )
    return load_expression(warehouse, dataset)


def get_estimate(warehouse: Warehouse, source: str | int, entrant: str | None) -> Estimate:
    """Implement `Workspace.get_estimate`."""
    if isinstance(source, Integral):
        with open_session(warehouse) as session:
            run = get_run(session, source)
    else:
        run = _find_latest_run(warehouse, str(source), entrant)
    if run.status != "finished":
        raise InputError(
            f"Run {run.run_id} ({run.method} on {run.dataset}) has the status {run.status}, so it "
            f"has no estimate: {run.reason}",
            code="run_not_finished",
        )
    with warehouse.read() as connection:
        return replace(load_estimate(connection, run.run_id), run_id=run.run_id)


def _find_latest_run(warehouse: Warehouse, dataset_name: str, entrant: str | None) -> RunRow:
    warehouse.require_exists()
    with warehouse.read() as connection:
        dataset_id = find_dataset_id(connection, dataset_name)
    with open_session(warehouse) as session:
        runs = list_dataset_runs(session, dataset_id)
    names = sorted({name for name, _ in runs})
    if not names:
        raise InputError(
            f"No method has run on {dataset_name!r}. Run `benchmark`, or `deconvolve` with --save.",
            code="no_runs",
        )
    if entrant is not None and entrant not in names:
        # A method's name stands for its entrants, such as `epic` for `epic:builtin`.
        matches = sorted({name for name, run in runs if run.method == entrant})
        if not matches:
            raise build_unknown_name_error("entrant", entrant, names)
        names, entrant = matches, None
    if entrant is None and len(names) > 1:
        raise InputError(
            f"{dataset_name!r} has runs of {format_examples(names, 30)}. Pass one as `method`.",
            code="ambiguous_entrant",
        )
    return next(run for name, run in runs if name == (entrant or names[0]))
