"""Select or compute the runs that a report or a comparison of a stored dataset uses."""

from collections.abc import Sequence
from typing import Any

from mixtruth.warehouse.database import Connection, Warehouse
from mixtruth.warehouse.datasets import Dataset, load_dataset
from mixtruth.warehouse.lookups import find_saved_deconvolutions
from mixtruth.warehouse.runs import load_estimate
from mixtruth.workflows.runs.engine import Run, run_methods
from mixtruth.workflows.runs.entrants import Entrant, resolve_entrants


def get_dataset_runs(
    warehouse: Warehouse,
    name: str,
    methods: Any,
    defaults: Sequence[str],
    *,
    seed: int = 0,
    accept_licence: bool = False,
) -> list[Run]:
    """Return runs of `methods`, else saved deconvolutions (newest first), else of `defaults`."""
    warehouse.require_exists()
    with warehouse.read() as connection:
        dataset = load_dataset(connection, name)
        if not methods and (run_ids := find_saved_deconvolutions(connection, dataset.dataset_id)):
            return [_load_run(connection, dataset, *item) for item in run_ids.items()]
    entrants = resolve_entrants(
        warehouse, methods, defaults=defaults, accept_licence=accept_licence
    )
    return run_methods(warehouse, [dataset], entrants, seed=seed)


def _load_run(connection: Connection, dataset: Dataset, entrant_name: str, run_id: int) -> Run:
    estimate = load_estimate(connection, run_id)
    entrant = Entrant(
        entrant_name, estimate.method, estimate.reference, lambda *_: (estimate, None), None
    )
    return Run(run_id, entrant, dataset, estimate, None)
