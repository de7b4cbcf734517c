"""Storage of scanned annotations: staged in temporary files, then committed atomically."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from tempfile import SpooledTemporaryFile
from typing import IO

import pyarrow as pa
from sqlmodel import SQLModel

from mixtruth.core.errors import WorkspaceError
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.models import make_id_field, make_timestamp_field
from mixtruth.warehouse.transaction import Transaction

# Each table's key, and the columns that keep their stored value when a new source lacks them:
# a plain table scanned after a SOFT file must not erase a sample's organism.
_TABLE_KEYS = {
    "geo_series": (
        "gse",
        "title types pubmed_ids supplementary_files summary overall_design submission_date "
        "last_update_date",
    ),
    "geo_platforms": ("gpl", "title technology organism"),
    "geo_samples": (
        "gsm",
        "gpl organism organism_ch2 source_name_ch2 sample_type molecule library_strategy "
        "instrument supplementary_files library_source description protocols submission_date",
    ),
    "geo_series_samples": ("gse, gsm", ""),
    "geo_labels": ("gsm", ""),
    "geo_attributes": ("gsm", ""),
    "geo_cell_types": ("cell_type", ""),
    "ontology_terms": ("term_id", ""),
}
_STAGED_LABELS = """(
    SELECT *, 'a' || left(md5(annotation || cell_type), 11) AS annotation_id
    FROM (SELECT * REPLACE (geo_mask_numbers(annotation) AS annotation) FROM staged)
)"""
SET_MEMORY_LIMIT = "SET memory_limit = '2GB'"
"""DuckDB would otherwise take most of the machine's memory for a large scan."""
_MAX_SPOOL_BYTES = 2**20


class GeoScanRow(SQLModel, table=True):
    __tablename__ = "geo_scans"

    scan_id: int = make_id_field()
    source: str
    n_samples: int
    rules: str
    scanned_at: datetime = make_timestamp_field()
    rules_source: str | None
    rules_text: str | None


@dataclass
class StagedScan:
    """The rows of one source, in anonymous temporary files that a killed process cannot leak."""

    source: str
    rules: str
    rules_source: str | None = None
    rules_text: str | None = None
    term_ids: set[str] = field(default_factory=set)
    """The ontology terms that the staged rows use."""
    counts: Counter[str] = field(default_factory=Counter)
    _files: dict[str, tuple[IO[bytes], pa.ipc.RecordBatchStreamWriter]] = field(
        default_factory=dict
    )
    _finished_tables: set[str] = field(default_factory=set)
    _exit_stack: ExitStack = field(default_factory=ExitStack)

    def add(self, table: str, rows: pa.Table) -> None:
        if not len(rows):
            return
        with _translate_write_errors():
            if table not in self._files:
                file = self._exit_stack.enter_context(SpooledTemporaryFile(_MAX_SPOOL_BYTES))  # noqa: SIM115
                options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
                self._files[table] = file, pa.ipc.new_stream(file, rows.schema, options=options)
            self._files[table][1].write_table(rows)
        self.counts[table] += len(rows)

    def read(self, table: str) -> pa.RecordBatchReader:
        file, writer = self._files[table]
        with _translate_write_errors():
            if table not in self._finished_tables:
                writer.close()
                self._finished_tables.add(table)
            file.seek(0)
        return pa.ipc.open_stream(file)

    def close(self) -> None:
        self._exit_stack.close()


@contextmanager
def _translate_write_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WorkspaceError(
            f"Cannot write a temporary file: {error.strerror or error}. Free disk space, or set "
            "TMPDIR to another directory.",
            code="temporary_file_error",
        ) from error


def get_latest_scan_id(warehouse: Warehouse) -> int:
    with warehouse.read() as connection:
        return connection.sql("SELECT coalesce(max(scan_id), 0) FROM geo_scans").fetchall()[0][0]


def save_scans(
    warehouse: Warehouse, scans: Sequence[StagedScan], *, expected_scan_id: int | None = None
) -> None:
    """Store `scans` atomically. Fail if a scan newer than `expected_scan_id` exists."""
    with warehouse.write() as transaction:
        transaction.execute(SET_MEMORY_LIMIT)
        newer_scans_query = "SELECT 1 FROM geo_scans WHERE scan_id > ?"
        if (
            expected_scan_id is not None
            and transaction.execute(newer_scans_query, [expected_scan_id]).fetchall()
        ):
            raise WorkspaceError(
                "A concurrent scan changed the samples. Repeat the command.", code="concurrent_scan"
            )
        ids = [_insert_scan(transaction, scan) for scan in scans]
        for table in _TABLE_KEYS:
            if any(scan.counts[table] for scan in scans):
                _deduplicate_rows(transaction, table, min(ids))


def append_rows(transaction: Transaction, table: str, rows: pa.Table) -> None:
    """Add `rows` to `table` as part of the latest scan, replacing rows with the same key."""
    [(scan_id,)] = transaction.execute("SELECT max(scan_id) FROM geo_scans").fetchall()
    transaction.insert(table, rows, scan_id=scan_id)
    _deduplicate_rows(transaction, table, scan_id)


def _insert_scan(transaction: Transaction, scan: StagedScan) -> int:
    scan_id = transaction.add(
        GeoScanRow,
        source=scan.source,
        n_samples=scan.counts["geo_labels"],
        rules=scan.rules,
        rules_source=scan.rules_source,
        rules_text=scan.rules_text,
    ).scan_id
    for table in _TABLE_KEYS:
        if scan.counts[table]:
            rows = _STAGED_LABELS if table == "geo_labels" else "staged"
            transaction.connection.register("staged", scan.read(table))
            transaction.execute(
                f"INSERT INTO {table} BY NAME SELECT *, ? AS scan_id FROM {rows}", [scan_id]
            )
            transaction.connection.unregister("staged")
    return scan_id


def _deduplicate_rows(transaction: Transaction, table: str, first_scan_id: int) -> None:
    """Keep the newest row of each key. Rows are appended, so it has the highest rowid."""
    key, inherited_columns = _TABLE_KEYS[table]
    [(duplicate_count,)] = transaction.execute(
        f"""
        CREATE OR REPLACE TEMP TABLE repeated AS
        SELECT {key}, max(rowid) AS newest FROM {table}
        SEMI JOIN (SELECT {key} FROM {table} WHERE scan_id >= {first_scan_id}) USING ({key})
        GROUP BY {key} HAVING count(*) > 1
        """
    ).fetchall()
    if not duplicate_count:
        return
    columns = inherited_columns.split()
    if columns:
        has_missing_value = " OR ".join(
            f"(new.{name} IS NULL AND old.{name} IS NOT NULL)" for name in columns
        )
        merged_columns = ", ".join(
            f"coalesce(new.{name}, old.{name}) AS {name}" for name in columns
        )
        # The merged row is appended, so it becomes the newest, and the next pass keeps it.
        [(merged_count,)] = transaction.execute(
            f"""
            INSERT INTO {table}
            SELECT new.* REPLACE ({merged_columns})
            FROM repeated
            JOIN {table} AS new ON new.rowid = newest
            JOIN {table} AS old ON old.{key} = repeated.{key} AND old.rowid < newest
            WHERE {has_missing_value}
            """
        ).fetchall()
        if merged_count:
            _deduplicate_rows(transaction, table, first_scan_id)
            return
    transaction.execute(
        f"""
        DELETE FROM {table} WHERE rowid IN (
            SELECT old.rowid FROM {table} AS old JOIN repeated USING ({key})
            WHERE old.rowid < newest
        )
        """
    )
