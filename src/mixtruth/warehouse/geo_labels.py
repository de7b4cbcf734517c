"""What relabelling reads: the stored rule set, the samples in context, and their current labels."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.geo_scans import SET_MEMORY_LIMIT, StagedScan

CONTEXT_COLUMNS = ("organism", "library_source", "protocols", "platform_title", "series_text")
"""The fields that another source can supply. `n_context_fields` counts those that were known."""

_SAMPLES_QUERY = """
    WITH series AS (
        SELECT gse, concat_ws('; ', title, summary, overall_design) AS series_text
        FROM geo_series WHERE summary IS NOT NULL
    ),
    first_series AS (
        SELECT gsm, min(gse) AS gse
        FROM geo_series_samples SEMI JOIN series USING (gse) GROUP BY gsm
    )
    SELECT
        gsm, gpl, geo_samples.title, geo_samples.organism, source_name, characteristics,
        library_strategy, library_source, description, protocols, series_text,
        geo_platforms.organism AS platform_organism, geo_platforms.title AS platform_title
    FROM geo_samples
    LEFT JOIN geo_platforms USING (gpl)
    LEFT JOIN first_series USING (gsm)
    LEFT JOIN series USING (gse)
"""
_CONTEXT_COUNT = " + ".join(f"({name} IS NOT NULL)::INTEGER" for name in CONTEXT_COLUMNS)
_STALE_SAMPLES_QUERY = f"""
    SELECT gsm FROM ({_SAMPLES_QUERY})
    JOIN (SELECT gsm, n_context_fields, scan_id FROM geo_attributes) USING (gsm)
    JOIN geo_scans USING (scan_id)
    WHERE rules = ? AND {_CONTEXT_COUNT} > n_context_fields
"""
_CHANGES_QUERY = """
    SELECT
        old.status AS old_status, old.cell_type AS old_type,
        new.status AS new_status, new.cell_type AS new_type,
        count(*) AS n_samples,
        count(decision) AS n_decided,
        min(gsm || ': ' || coalesce(new.annotation, old.annotation)) AS example
    FROM staged AS new
    JOIN geo_labels AS old USING (gsm)
    LEFT JOIN geo_decided USING (gsm)
    WHERE old.status <> new.status OR old.cell_type IS DISTINCT FROM new.cell_type
    GROUP BY ALL
    ORDER BY n_samples DESC, example
"""


def get_latest_rules(warehouse: Warehouse) -> tuple[str, str | None, str | None] | None:
    """Return the version, source and text of the latest scan's rule set, if there is a scan."""
    query = "SELECT rules, rules_source, rules_text FROM geo_scans ORDER BY scan_id DESC LIMIT 1"
    with warehouse.read() as connection:
        return connection.execute(query).fetchone()


def iterate_sample_batches(
    warehouse: Warehouse, batch_size: int, stale_version: str | None = None
) -> Iterator[pa.RecordBatch]:
    """Yield the stored samples with their context.

    With `stale_version`, yield only those that this rule set labelled with less context.
    """
    with warehouse.read() as connection:
        connection.execute(SET_MEMORY_LIMIT)
        if stale_version is None:
            samples = connection.sql(_SAMPLES_QUERY)
        else:
            stale = connection.sql(_STALE_SAMPLES_QUERY, params=[stale_version]).to_arrow_table()
            if not len(stale):
                return
            connection.register("stale", stale)
            samples = connection.sql(f"FROM ({_SAMPLES_QUERY}) SEMI JOIN stale USING (gsm)")
        yield from samples.to_arrow_reader(batch_size)


def compare_labels(warehouse: Warehouse, staged: StagedScan) -> pd.DataFrame:
    """Count the stored samples whose status or type `staged` changes, by kind of change."""
    with warehouse.read() as connection:
        connection.execute(SET_MEMORY_LIMIT)
        connection.register("staged", staged.read("geo_labels"))
        try:
            return connection.execute(_CHANGES_QUERY).df()
        finally:
            connection.unregister("staged")


def count_omitted_samples(warehouse: Warehouse, after_scan_id: int) -> dict[str | None, int]:
    """Count the samples labelled after `after_scan_id` that the human tables omit.

    The keys are "mouse" and "rat", and None for any other organism or assay.
    """
    query = """
        SELECT CASE WHEN assay IS DISTINCT FROM 'other' THEN species END, count(*)
        FROM geo_labels JOIN geo_assays USING (gsm)
        WHERE scan_id > ? AND status = 'labelled' AND NOT eligible
        GROUP BY 1 ORDER BY 1
    """
    with warehouse.read() as connection:
        connection.execute(SET_MEMORY_LIMIT)
        return dict(connection.execute(query, [after_scan_id]).fetchall())
