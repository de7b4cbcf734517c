"""GEOmetadb, the SQLite copy of all GEO's annotations that the Challenge searched."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.core.errors import InputError
from mixtruth.geo import annotations
from mixtruth.geo.annotations import Annotations, conform_to_schema
from mixtruth.io.sources import WINDOWS_1252_FALLBACK
from mixtruth.io.tables.batches import BATCH_ROW_COUNT

# For each table, the mapping from source column names to annotation column names.
_COLUMNS = {
    "gse": {"gse": "gse", "title": "title", "type": "types", "pubmed_id": "pubmed_ids"}
    | {name: name for name in ("summary", "overall_design", "submission_date", "last_update_date")}
    | {"supplementary_file": "supplementary_files"},
    "gpl": {name: name for name in annotations.PLATFORMS.names},
    "gse_gsm": {"gse": "gse", "gsm": "gsm"},
    "gsm": {name: name for name in ("gsm", "gpl", "title", "series_id")}
    | {name: name for name in ("description", "submission_date")}
    | {f"{name}_ch1": name for name in annotations.PROTOCOL_NAMES}
    | {f"{name}_ch1": name for name in ("organism", "source_name", "characteristics", "molecule")}
    | {f"{name}_ch2": f"{name}_ch2" for name in ("organism", "source_name", "characteristics")}
    | {"type": "sample_type", "supplementary_file": "supplementary_files"},
}
_LIST_COLUMNS = {
    "types",
    "pubmed_ids",
    "supplementary_files",
    "characteristics",
    "characteristics_ch2",
}


def read_geometadb(path: Path) -> Iterator[Annotations]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            connection.text_factory = lambda raw: raw.decode(errors=WINDOWS_1252_FALLBACK)
            if not _list_present_columns(connection, "gsm"):
                raise InputError(
                    f"{path} is SQLite but not GEOmetadb: it has no table `gsm`.",
                    code="invalid_geometadb",
                )
            for columns in _iterate_batches(connection, "gse"):
                yield Annotations(series=conform_to_schema(columns, annotations.SERIES))
            for columns in _iterate_batches(connection, "gpl"):
                yield Annotations(platforms=conform_to_schema(columns, annotations.PLATFORMS))
            for columns in _iterate_batches(connection, "gse_gsm"):
                yield Annotations(
                    series_samples=conform_to_schema(columns, annotations.SERIES_SAMPLES)
                )
            has_link_table = bool(_list_present_columns(connection, "gse_gsm"))
            for columns in _iterate_batches(connection, "gsm"):
                series = None if has_link_table else columns.get("series_id")
                yield Annotations(
                    conform_to_schema(columns, annotations.SAMPLES),
                    series_samples=annotations.build_series_links(columns["gsm"], series),
                )
    except sqlite3.Error as error:
        raise InputError(
            f"{path} is truncated or corrupt ({error}). Download it again.", code="corrupt_file"
        ) from error


def _list_present_columns(connection: sqlite3.Connection, table: str) -> list[str]:
    """Return the usable columns, which differ between releases; none if a key is missing."""
    names = {row[1] for row in connection.execute(f"PRAGMA table_info({table})")}
    present_columns = [name for name in _COLUMNS[table] if name in names]
    return present_columns if set(table.split("_")) <= names else []


def _iterate_batches(connection: sqlite3.Connection, table: str) -> Iterator[dict[str, pa.Array]]:
    if not (source_names := _list_present_columns(connection, table)):
        return
    select_list = ", ".join(f"CAST({name} AS TEXT)" for name in source_names)
    key_condition = " AND ".join(f"{key} IS NOT NULL" for key in table.split("_"))
    cursor = connection.execute(f"SELECT {select_list} FROM {table} WHERE {key_condition}")
    while batch := cursor.fetchmany(BATCH_ROW_COUNT // 4):
        columns = {}
        for name, values in zip(source_names, zip(*batch, strict=True), strict=True):
            target_name, texts = _COLUMNS[table][name], pa.array(values, pa.string())
            columns[target_name] = (
                pc.split_pattern(texts, ";\t") if target_name in _LIST_COLUMNS else texts
            )
        yield columns
