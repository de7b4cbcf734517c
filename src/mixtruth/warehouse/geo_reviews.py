"""The review queue of GEO annotations, and the stored review decisions."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any

import pandas as pd
import pyarrow as pa
from sqlmodel import SQLModel

from mixtruth.warehouse.database import Connection, Warehouse
from mixtruth.warehouse.geo_scans import append_rows
from mixtruth.warehouse.models import make_id_field, make_text_list_field, make_timestamp_field

_OVERRULED_FLAG = "overruled in review"
# A decision also applies to profiles that were stored before it. Other flags are preserved.
_UPDATE_OVERRULED_FLAGS = """
    UPDATE profile_samples SET flag = if(
        profile_samples.cell_type IS DISTINCT FROM curated.cell_type, $overruled, NULL
    )
    FROM (
        SELECT gsm, geo_curated_all.cell_type
        FROM geo_labels LEFT JOIN geo_curated_all USING (gsm)
        WHERE gsm IN (SELECT unnest($samples))
    ) AS curated
    WHERE sample = gsm AND (flag IS NULL OR flag = $overruled) AND profile_set_id IN (
        SELECT profile_set_id FROM profile_set_versions
        WHERE removed_at IS NULL AND regexp_matches(origin, '^GSE[0-9]+: ')
    )
"""


class GeoDecisionRow(SQLModel, table=True):
    __tablename__ = "geo_decisions"

    decision_id: int = make_id_field()
    annotation_id: str | None
    annotation: str | None
    samples: list[str] = make_text_list_field()
    decision: str
    cell_type: str | None
    reviewer: str
    note: str | None
    decided_at: datetime = make_timestamp_field()
    gse: str | None = None


def load_review_queue(
    connection: Connection, *, include_all: bool, species: str, series: str | None, unmatched: bool
) -> pd.DataFrame:
    """Return the undecided annotations; with `include_all`, also the excluded and decided ones."""
    query = """
        FROM geo_review_queue(species_name := $species, series := $series, unmatched := $unmatched)
        WHERE $include_all OR status IN ('review', 'labelled', 'unmatched')
    """
    parameters = {"species": species, "series": series, "unmatched": unmatched}
    return connection.execute(query, parameters | {"include_all": include_all}).df()


def list_scanned_cell_types(connection: Connection) -> set[str]:
    """Return the cell types of all rule sets that scans have used."""
    rows = connection.sql("SELECT cell_type FROM geo_cell_types").fetchall()
    return {cell_type for (cell_type,) in rows}


def find_decision_targets(connection: Connection, ids: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Return the suggested type and samples of each annotation id or sample, by lowercase id."""
    lowercase_ids = [name.lower() for name in ids]
    query = """
        SELECT annotation_id AS id, annotation_id, annotation, cell_type AS suggested,
            list(gsm ORDER BY gsm) AS samples
        FROM geo_labels WHERE annotation_id IN (SELECT unnest($ids)) GROUP BY ALL
        UNION ALL
        SELECT gsm, NULL, annotation, cell_type, [gsm]
        FROM geo_labels WHERE lower(gsm) IN (SELECT unnest($ids))
    """
    # The ids of unmatched annotations are not stored, so they are computed only if needed.
    if any(name.startswith("u") for name in lowercase_ids):
        query += """
            UNION ALL
            SELECT annotation_id, annotation_id, annotation, NULL, list(gsm ORDER BY gsm)
            FROM geo_unmatched WHERE annotation_id IN (SELECT unnest($ids)) GROUP BY ALL
        """
    table = connection.sql(query, params={"ids": lowercase_ids}).to_arrow_table()
    return {row["id"].lower(): row for row in table.to_pylist()}


def find_series_suggestions(
    connection: Connection, ids: Iterable[str]
) -> dict[str, dict[str | None, list[str]]]:
    """Return the samples of each series in `ids` by suggested type; None if there is none."""
    query = """
        SELECT gse, CASE WHEN status IN ('labelled', 'review') THEN cell_type END,
            list(gsm ORDER BY gsm)
        FROM geo_series_samples JOIN geo_labels USING (gsm)
        WHERE gse IN (SELECT unnest($ids::VARCHAR[])) GROUP BY 1, 2 ORDER BY 1, 2
    """
    series: dict[str, dict[str | None, list[str]]] = {}
    rows = connection.execute(query, {"ids": [name.upper() for name in ids]}).fetchall()
    for gse, cell_type, samples in rows:
        series.setdefault(gse, {})[cell_type] = samples
    return series


def filter_scanned_samples(connection: Connection, samples: Iterable[str]) -> set[str]:
    query = "SELECT gsm FROM geo_labels WHERE gsm IN (SELECT unnest(?::VARCHAR[]))"
    return {gsm for (gsm,) in connection.execute(query, [list(samples)]).fetchall()}


def load_decisions(warehouse: Warehouse) -> pd.DataFrame:
    """Return the history of decisions, oldest first, with one row per decision and sample."""
    query = """
        SELECT unnest(samples) AS gsm, decision, cell_type, reviewer, decided_at, note, gse,
            annotation_id, annotation
        FROM geo_decisions ORDER BY decided_at, decision_id, gsm
    """
    with warehouse.read() as connection:
        return connection.execute(query).df()


def save_decisions(
    warehouse: Warehouse, records: Collection[dict[str, Any]], new_rows: Mapping[str, pa.Table]
) -> None:
    """Store `records` and update the flags of the affected profiles, in one transaction.

    `new_rows` holds the rows of `geo_cell_types` and `ontology_terms` that `records` need.
    """
    samples = [gsm for record in records for gsm in record["samples"]]
    with warehouse.write() as transaction:
        for table, rows in new_rows.items():
            append_rows(transaction, table, rows)
        transaction.add_all(GeoDecisionRow, records)
        transaction.execute(
            _UPDATE_OVERRULED_FLAGS, {"samples": samples, "overruled": _OVERRULED_FLAG}
        )
