"""Run entrants on stored datasets. Stored runs are reused; new ones are stored as they finish."""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from mixtruth.core.digests import compute_digest, get_code_version, to_json
from mixtruth.core.estimates import Estimate
from mixtruth.core.expression import BLOCK_SAMPLE_COUNT, Expression
from mixtruth.core.progress import track_progress
from mixtruth.execution.pool import WorkerPool, open_pool
from mixtruth.scoring.substitutions import apply_substitutions
from mixtruth.warehouse.connections import WorkspaceBusyError
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import Dataset, load_dataset
from mixtruth.warehouse.loading import load_expression
from mixtruth.warehouse.lookups import load_run_reasons
from mixtruth.warehouse.pending import import_pending_runs, save_pending_runs
from mixtruth.warehouse.runs import RunOutcome, find_runs, load_estimate, save_runs
from mixtruth.workflows.runs.entrants import Entrant
from mixtruth.workflows.runs.execution import build_no_result_error, run_entrant
from mixtruth.workflows.runs.provenance import build_run_provenance

# A transaction takes longer than most runs, so runs are stored in batches. A crash loses at most
# this much work.
SAVE_INTERVAL_SECONDS = 2.0


@dataclass(frozen=True, eq=False)
class Run:
    """The stored result of one entrant on one dataset."""

    run_id: int
    entrant: Entrant
    dataset: Dataset
    estimate: Estimate | None
    """None if the run was skipped or failed."""
    reason: str | None
    """Why `estimate` is None."""


@dataclass(frozen=True, eq=False)
class _Job:
    key: str
    entrant: Entrant
    dataset: Dataset
    seed: int


def run_methods(
    warehouse: Warehouse,
    datasets: Sequence[str | Dataset],
    entrants: Sequence[Entrant],
    *,
    seed: int = 0,
    scheduler: str | None = None,
) -> list[Run]:
    """Run every entrant on every dataset. Raise `NotApplicableError` if no run finishes."""
    groups = [(dataset, entrants) for dataset in datasets]
    return run_method_groups(warehouse, groups, seed=seed, scheduler=scheduler)


def run_method_groups(
    warehouse: Warehouse,
    groups: Sequence[tuple[str | Dataset, Sequence[Entrant]]],
    *,
    seed: int = 0,
    scheduler: str | None = None,
) -> list[Run]:
    """Like `run_methods`, but each dataset has its own entrants."""
    import_pending_runs(warehouse)
    with warehouse.read() as connection:
        jobs = []
        for item, entrants in groups:
            dataset = load_dataset(connection, item) if isinstance(item, str) else item
            jobs += [_build_job(entrant, dataset, seed) for entrant in entrants]
        run_ids = find_runs(connection, (job.key for job in jobs))
        reasons = load_run_reasons(connection, run_ids.values())
        estimates = {
            key: load_estimate(connection, run_id)
            for key, run_id in run_ids.items()
            if not reasons[key]
        }

    unsaved_outcomes: list[RunOutcome] = []
    last_save_time = time.monotonic()
    should_save = bool(estimates)  # if every run is skipped, the workspace must stay unchanged
    if new_jobs := list({job.key: job for job in jobs if job.key not in run_ids}.values()):
        try:
            with open_pool(scheduler) as pool:
                outcomes = _execute_jobs(warehouse, new_jobs, pool)
                for outcome in track_progress(outcomes, "Running methods", len(new_jobs)):
                    key = outcome.fields["run_key"]
                    reasons[key] = outcome.fields["reason"]
                    if outcome.estimate:
                        estimates[key] = outcome.estimate
                    unsaved_outcomes.append(outcome)
                    should_save |= outcome.fields["status"] != "skipped"
                    if should_save and time.monotonic() - last_save_time > SAVE_INTERVAL_SECONDS:
                        batch, unsaved_outcomes = unsaved_outcomes, []
                        run_ids |= _save_outcomes(warehouse, batch)
                        last_save_time = time.monotonic()
        finally:
            if unsaved_outcomes and should_save:
                run_ids |= _save_outcomes(warehouse, unsaved_outcomes)

    if not estimates:
        job = jobs[0]
        raise build_no_result_error(
            job.entrant.name, job.dataset.name, reasons[job.key], has_logs=should_save
        )
    return [
        Run(run_ids[job.key], job.entrant, job.dataset, estimates.get(job.key), reasons[job.key])
        for job in jobs
    ]


def get_scored_values(run: Run) -> pd.DataFrame:
    """Return samples x cell types after substitutions; no columns if `run` has no estimate."""
    dataset, estimate = run.dataset, run.estimate
    if estimate is None or dataset.truth is None:
        return pd.DataFrame(index=dataset.samples.index)
    return apply_substitutions(estimate.values, estimate.kind, dataset.truth, dataset.tissue)


def build_run_fields(
    entrant: Entrant, dataset: Dataset, seed: int, key: str | None = None
) -> dict[str, Any]:
    """Return the columns of a run's row that do not depend on its result."""
    return {
        "run_key": key or _compute_run_key(entrant, dataset, seed),
        "dataset_id": dataset.dataset_id,
        "dataset": dataset.name,
        "method": entrant.method,
        "reference": entrant.reference,
        "fingerprint": entrant.fingerprint or "",
        "options": to_json(entrant.options),
        "level": entrant.level,
        "seed": seed,
        "code_version": get_code_version(),
    }


def _build_job(entrant: Entrant, dataset: Dataset, seed: int) -> _Job:
    name = entrant.name
    if entrant.select_variant:
        entrant = entrant.select_variant(dataset.species) or entrant
    if entrant.mrna_variant and dataset.truth and dataset.truth.kind == "mrna":
        entrant = entrant.mrna_variant
    entrant = entrant if entrant.name == name else replace(entrant, name=name)
    return _Job(_compute_run_key(entrant, dataset, seed), entrant, dataset, seed)


def _compute_run_key(entrant: Entrant, dataset: Dataset, seed: int) -> str:
    return compute_digest(
        (dataset.dataset_id, dataset.digest),
        (entrant.method, entrant.reference, entrant.fingerprint or secrets.token_hex()),
        (entrant.options, entrant.level, seed, get_code_version()),
    )


def _execute_jobs(warehouse: Warehouse, jobs: list[_Job], pool: WorkerPool) -> Iterator[RunOutcome]:
    """Yield the outcome of each job.

    On a cluster, a job on a small dataset is one task, and a large dataset is distributed by
    blocks of samples. An external method runs locally if the worker lacks its files.
    """
    local_jobs = {job.key: job for job in jobs}
    remote_jobs = [job for job in jobs if pool.is_remote and _is_single_task(job)]
    tasks = (
        (job, expression, job.entrant.compute_environment_digest())
        for job, expression in _load_job_expressions(warehouse, remote_jobs)
    )
    for outcome in filter(None, pool.map(_execute_job_on_worker, tasks)):
        del local_jobs[outcome.fields["run_key"]]
        yield outcome
    for job, expression in _load_job_expressions(warehouse, local_jobs.values()):
        yield _execute_job(job, replace(expression, mapper=pool.map))


def _is_single_task(job: _Job) -> bool:
    return job.entrant.is_distributable and len(job.dataset.samples) <= 2 * BLOCK_SAMPLE_COUNT


def _load_job_expressions(
    warehouse: Warehouse, jobs: Iterable[_Job]
) -> Iterator[tuple[_Job, Expression]]:
    """Yield each job with its expression, which is loaded once per dataset."""
    jobs_by_dataset: dict[Dataset, list[_Job]] = {}
    for job in jobs:
        jobs_by_dataset.setdefault(job.dataset, []).append(job)
    for dataset, dataset_jobs in jobs_by_dataset.items():
        expression = load_expression(warehouse, dataset)
        yield from ((job, expression) for job in dataset_jobs)


def _execute_job_on_worker(task: tuple[_Job, Expression, object]) -> RunOutcome | None:
    """Return None if this worker's environment differs from the client's."""
    job, expression, client_digest = task
    if job.entrant.compute_environment_digest() != client_digest:
        return None
    return _execute_job(job, expression)


def _execute_job(job: _Job, expression: Expression) -> RunOutcome:
    start_time = time.perf_counter()
    result = run_entrant(job.entrant, expression, job.dataset.name, job.seed)
    fields = build_run_fields(job.entrant, job.dataset, job.seed, job.key) | {
        "status": result.status,
        "reason": result.reason,
        "log": result.log,
        "seconds": time.perf_counter() - start_time,
        "provenance": build_run_provenance(expression, job.entrant.provenance),
    }
    return RunOutcome(fields, result.estimate)


def _save_outcomes(warehouse: Warehouse, outcomes: list[RunOutcome]) -> dict[str, int]:
    """Return the run id by key. If the write cannot complete, keep the runs as pending files."""
    try:
        with warehouse.write() as transaction:
            return save_runs(transaction, outcomes)
    except WorkspaceBusyError as error:
        save_pending_runs(warehouse, outcomes)
        raise WorkspaceBusyError(
            f"{error} Finished runs are kept, and will be reused.", code=error.code
        ) from error
    except KeyboardInterrupt:  # most likely while waiting for the warehouse lock
        save_pending_runs(warehouse, outcomes)
        raise
