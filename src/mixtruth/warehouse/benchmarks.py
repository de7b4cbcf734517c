"""Benchmarks in the warehouse."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

from mixtruth.core.errors import InputError
from mixtruth.core.notes import Note
from mixtruth.warehouse.database import Connection, fetch_one_row, fetch_record, make_selector
from mixtruth.warehouse.models import BenchmarkRow, get_utc_now
from mixtruth.warehouse.notes import NOTE_COLUMNS, decode_notes, encode_notes
from mixtruth.warehouse.tags import save_tags
from mixtruth.warehouse.transaction import Transaction


@dataclass(frozen=True, eq=False)
class Benchmark:
    """The stored result of one comparison of methods.

    Attributes
    ----------
    benchmark_id
        Its id in the warehouse.
    leaderboard
        One row per entrant, in order of rank.
    scores
        One row per entrant, dataset and cell type.
    best_by_type
        The best entrant for each cell type.
    skipped
        The runs that were skipped or failed, with the reason.
    notes
        The basis of the ranking, and what was excluded from it.
    """

    benchmark_id: int
    leaderboard: pd.DataFrame
    scores: pd.DataFrame
    best_by_type: pd.DataFrame
    skipped: pd.DataFrame
    notes: tuple[Note, ...]

    def __repr__(self) -> str:
        return f"Benchmark {self.benchmark_id}\n{self._summary.to_string(index=False)}"

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        return f"{self._summary.to_html(index=False, na_rep='')}<ul>{notes}</ul>"

    @property
    def _summary(self) -> pd.DataFrame:
        columns = ["rank", "entrant", "pearson", "pearson_low", "pearson_high", "spearman", "rmse"]
        return self.leaderboard[[*columns, "tied", "leakage"]].round(3)


def find_benchmark(connection: Connection, key: str) -> int | None:
    query = "SELECT min(benchmark_id) FROM benchmarks WHERE benchmark_key = ?"
    return connection.execute(query, [key]).fetchall()[0][0]


def find_latest_benchmark(connection: Connection) -> int | None:
    return connection.execute("FROM latest_benchmark").fetchall()[0][0]


def list_entry_names(connection: Connection) -> list[str]:
    """Return `BENCHMARK_ID/ENTRANT` for each entrant that has runs, newest first."""
    query = """
        SELECT benchmark_id || '/' || entrant FROM benchmark_runs
        GROUP BY benchmark_id, entrant ORDER BY benchmark_id DESC, entrant
    """
    return [name for (name,) in connection.execute(query).fetchall()]


def update_last_asked_at(transaction: Transaction, benchmark_id: int) -> None:
    query = "UPDATE benchmarks SET last_asked_at = ? WHERE benchmark_id = ?"
    transaction.execute(query, [get_utc_now(), benchmark_id])


def save_benchmark(
    transaction: Transaction,
    fields: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame],
    tags: Mapping[str, str],
) -> int:
    """Return the benchmark's id, which is the existing one if another process stored it first."""
    if existing_id := find_benchmark(transaction.connection, fields["benchmark_key"]):
        return existing_id
    benchmark_id = transaction.add(
        BenchmarkRow, **{**fields, **encode_notes(fields["notes"])}
    ).benchmark_id
    for table, rows in tables.items():
        transaction.insert(table, rows, benchmark_id=benchmark_id)
    save_tags(transaction, "benchmark", benchmark_id, tags)
    return benchmark_id


def find_incomparable_entry(connection: Connection, benchmark_id: int) -> tuple[int, str] | None:
    """Return the previous benchmark of a shared method, and its entrant, if its pairs differ.

    Only benchmarks that share a ranked dataset with `benchmark_id` are considered.
    """
    query = """
        WITH ranked_datasets AS (SELECT DISTINCT benchmark_id, digest, pair_set FROM ranked_pairs),
        entries AS (FROM entrants JOIN ranked_datasets USING (benchmark_id) WHERE rank IS NOT NULL)
        SELECT earlier.benchmark_id, earlier.entrant, earlier.pair_set <> later.pair_set
        FROM entries AS earlier JOIN entries AS later USING (method, digest)
        WHERE later.benchmark_id = $id AND earlier.benchmark_id < $id
        ORDER BY earlier.benchmark_id DESC, earlier.rank LIMIT 1
    """
    row = fetch_one_row(connection.execute(query, {"id": benchmark_id}))
    return (row[0], row[1]) if row and row[2] else None


def load_benchmark(connection: Connection, benchmark_id: int | None = None) -> Benchmark:
    """Load `benchmark_id`; by default, the benchmark that was run or repeated last."""
    if benchmark_id is None:
        benchmark_id = find_latest_benchmark(connection)
    if benchmark_id is None:
        raise InputError(
            "This workspace has no benchmark yet. Run `mixtruth benchmark`.", code="no_benchmark"
        )
    select = make_selector(connection, "benchmark_id", benchmark_id)
    row = fetch_record(select(NOTE_COLUMNS, "benchmarks"))
    if row is None:
        raise InputError(
            f"There is no benchmark {benchmark_id}. List them with: "
            'mixtruth sql "SELECT * FROM benchmarks"',
            code="unknown_benchmark",
        )
    return Benchmark(
        benchmark_id,
        select(
            "*", "leaderboard", "ORDER BY rank NULLS LAST, pearson DESC NULLS LAST, entrant"
        ).df(),
        select("*", "scores", "ORDER BY entrant, dataset, cell_type").df(),
        select("* EXCLUDE (benchmark_id)", "best_entrants").df(),
        select(
            "entrant, dataset, status, reason",
            "benchmark_runs JOIN runs USING (run_id)",
            "AND status <> 'finished' ORDER BY entrant, dataset",
        ).df(),
        decode_notes(row),
    )
