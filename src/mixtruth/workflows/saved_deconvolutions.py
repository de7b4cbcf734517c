"""Store a deconvolution: its expression as a dataset, and its estimate as a run."""

from collections.abc import Mapping

from mixtruth.core.digests import compute_digest
from mixtruth.core.estimates import Estimate
from mixtruth.core.expression import Expression
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import Dataset, list_dataset_names, load_dataset, save_dataset
from mixtruth.warehouse.loading import load_expression
from mixtruth.warehouse.matrices import compute_matrix_digest
from mixtruth.warehouse.names import build_name_taken_error, validate_name
from mixtruth.warehouse.runs import RunOutcome, save_runs
from mixtruth.workflows.recording import record_study
from mixtruth.workflows.runs.engine import Run, build_run_fields
from mixtruth.workflows.runs.entrants import Entrant
from mixtruth.workflows.runs.provenance import build_run_provenance


def resolve_save_target(warehouse: Warehouse, name: str, expression: Expression) -> Dataset | str:
    """Return `name` if it is unused, or its dataset if that has the values of `expression`.

    The dataset's truth is not compared. Raise `InputError` if its values differ.
    """
    validate_name(name)
    with warehouse.read() as connection:
        if name not in list_dataset_names(connection):
            return name
        dataset = load_dataset(connection, name)
    stored_digest = compute_matrix_digest(
        load_expression(warehouse, dataset).restore_incomplete_genes()
    )
    if stored_digest != compute_matrix_digest(expression.restore_incomplete_genes()):
        raise build_name_taken_error("dataset", name, can_replace=False)
    return dataset


def save_deconvolution(
    warehouse: Warehouse,
    dataset: Dataset | str,
    expression: Expression,
    origin: str,
    entrant: Entrant,
    estimate: Estimate,
    seed: int,
    tags: Mapping[str, str] | None = None,
) -> int:
    """Return the id of a new run on `dataset`, which is created first if it is a name."""
    with warehouse.write() as transaction:
        if isinstance(dataset, str):
            dataset_id, _ = save_dataset(transaction, dataset, expression, origin=origin)
            dataset = load_dataset(transaction.connection, dataset_id)
        fields = build_run_fields(entrant, dataset, seed) | {"status": "finished"}
        fields["provenance"] = build_run_provenance(expression, entrant.provenance)
        # This run used the values before they were rounded for storage, so it must not share a
        # cache key with a benchmark's run.
        fields["run_key"] = compute_digest("deconvolution", fields["run_key"])
        [run_id] = save_runs(transaction, [RunOutcome(fields, estimate)]).values()
    run = Run(run_id, entrant, dataset, estimate, None)
    record_study(
        warehouse, "deconvolution", parameters={"dataset": dataset.name}, runs=[run], tags=tags
    )
    return run_id
