"""SQLModel sessions on the warehouse, and the lookups of runs that use them."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
from sqlmodel import Session, col, select

from mixtruth.core.errors import InputError
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.models import BenchmarkRunRow, RunRow, StudyRunRow
from mixtruth.warehouse.transaction import begin_transaction


@contextmanager
def open_session(warehouse: Warehouse, *, write: bool = False) -> Iterator[Session]:
    """Yield a session, which is read-only unless `write` is true."""
    warehouse.require_exists()
    try:
        if write:
            with warehouse.write() as transaction:
                yield transaction.session
        else:
            with warehouse.read() as connection, begin_transaction(connection) as transaction:
                yield transaction.session
    except duckdb.DatabaseError as error:
        if "read-only mode" in str(error):
            raise InputError(
                "The session is read-only. To change the warehouse, use session(write=True).",
                code="write_not_allowed",
            ) from error
        raise InputError(f"The query failed. {error}", code="query_failed") from error


def get_run(session: Session, run_id: int) -> RunRow:
    if (run := session.get(RunRow, int(run_id))) is None:
        raise InputError(
            f'There is no run {run_id}. List them with: mixtruth sql "SELECT * FROM runs"',
            code="unknown_run",
        )
    return run


def list_dataset_runs(session: Session, dataset_id: int) -> list[tuple[str, RunRow]]:
    """Return the entrant name and row of each run on a dataset, newest first."""
    runs = [
        pair
        for link in (BenchmarkRunRow, StudyRunRow)
        for pair in session.exec(
            select(link.entrant, RunRow)
            .join(link, col(link.run_id) == RunRow.run_id)
            .where(RunRow.dataset_id == dataset_id)
        )
    ]
    return sorted(runs, key=lambda pair: -pair[1].run_id)


def list_benchmark_runs(session: Session, benchmark_id: int) -> list[tuple[str, int]]:
    """Return the entrant name and id of each run of a benchmark."""
    query = select(BenchmarkRunRow).where(BenchmarkRunRow.benchmark_id == benchmark_id)
    return sorted((link.entrant, link.run_id) for link in session.exec(query))


def list_study_runs(session: Session, study_id: int) -> list[tuple[str, int]]:
    """Return the entrant name and id of each run of a study."""
    query = select(StudyRunRow).where(StudyRunRow.study_id == study_id)
    return sorted((link.entrant, link.run_id) for link in session.exec(query))
