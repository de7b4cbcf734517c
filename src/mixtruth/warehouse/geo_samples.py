"""Queries on scanned GEO samples, their labels and their attributes."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from mixtruth.warehouse.database import Connection

ATTRIBUTE_COLUMNS = [
    *("disease", "disease_id", "treatment", "tissue", "tissue_id", "sex", "age", "age_years"),
    *("donor", "cell_line", "cell_type_id", "cell_type_name", "organism"),
]

_SERIES_SAMPLES_QUERY = f"""
    SELECT gsm, geo_samples.gpl, title, source_name, assay, status, curated.species,
        -- The Challenge's rules label PBMC and whole blood as leukocytes.
        nullif(cell_type, 'leukocyte') AS cell_type,
        coalesce(source_name_ch2, organism_ch2) IS NOT NULL AS two_colour,
        coalesce(supplementary_files, []) AS files,
        gsm IN (SELECT gsm FROM geo_attributes) AS has_attributes,
        {", ".join(f"attributes.{column}" for column in ATTRIBUTE_COLUMNS)}
    FROM geo_series_samples JOIN geo_samples USING (gsm)
    LEFT JOIN geo_curated_all AS curated USING (gsm)
    LEFT JOIN geo_sample_attributes AS attributes USING (gsm)
    WHERE gse = ? ORDER BY gsm
"""
_CURATED_SAMPLES_QUERY = """
    SELECT * REPLACE (replace(gse, ',', $separator) AS gse)
    FROM geo_sample_table_all JOIN (SELECT gsm, source_name FROM geo_samples) USING (gsm)
    WHERE species = $species ORDER BY gsm
"""
_FROM_CHARACTERISTICS = """
    FROM (
        SELECT gsm, coalesce(nullif(lower(trim(tag)), ''), 'untagged') AS tag, trim(value) AS value
        FROM geo_characteristics
        WHERE channel = 1 AND trim(value) <> '' AND gsm IN (SELECT unnest($samples::VARCHAR[]))
    )
"""
# A SubSeries is smaller than its SuperSeries. A series without a record may be incomplete.
_PRIMARY_SERIES_QUERY = """
    SELECT gsm,
        first(gse ORDER BY gse NOT IN (SELECT gse FROM geo_series), sample_count, gse) AS gse
    FROM geo_series_samples
    JOIN (SELECT gse, count(*) AS sample_count FROM geo_series_samples GROUP BY gse) USING (gse)
    WHERE gsm IN (SELECT unnest(?::VARCHAR[]))
    GROUP BY gsm ORDER BY gse, gsm
"""


def load_series_samples(connection: Connection, gse: str) -> pd.DataFrame:
    """Return all scanned samples of `gse` by accession. `cell_type` is None unless curated."""
    table = connection.sql(_SERIES_SAMPLES_QUERY, params=[gse]).to_arrow_table()
    frame = pd.DataFrame(table.to_pylist(), columns=table.column_names, dtype=object)
    return frame.set_index("gsm")


def load_curated_samples(connection: Connection, species: str, separator: str) -> pd.DataFrame:
    """Return the purified samples of `species`, with `separator` between a sample's series."""
    parameters = {"species": species, "separator": separator}
    return connection.execute(_CURATED_SAMPLES_QUERY, parameters).df().set_index("gsm", drop=False)


def list_characteristic_tags(connection: Connection, samples: Sequence[str]) -> list[str]:
    """Return the lower-case tags of `samples`, the most frequent first."""
    query = f"SELECT tag {_FROM_CHARACTERISTICS} GROUP BY tag ORDER BY count(*) DESC, tag"
    return [tag for (tag,) in connection.execute(query, {"samples": samples}).fetchall()]


def load_characteristics(
    connection: Connection, samples: Sequence[str], separator: str, tags: list[str] | None = None
) -> pd.DataFrame:
    """Return `samples` x `tags` (default: all), with `separator` between repeated tags' values."""
    query = f"""
        SELECT gsm, tag, string_agg(value, $separator ORDER BY value) AS value
        {_FROM_CHARACTERISTICS}
        WHERE $tags::VARCHAR[] IS NULL OR list_contains($tags::VARCHAR[], tag) GROUP BY gsm, tag
    """
    parameters: dict[str, Any] = {"samples": samples, "separator": separator, "tags": tags}
    pairs = connection.execute(query, parameters).df()
    return pairs.pivot(index="gsm", columns="tag", values="value").reindex(samples)


def load_primary_series(connection: Connection, samples: Sequence[str]) -> pd.DataFrame:
    """Return `gsm` and `gse`, with one series for each of `samples` that is in any."""
    return connection.execute(_PRIMARY_SERIES_QUERY, [samples]).df()


def list_series_files(connection: Connection, gse: str) -> list[str]:
    """Return the URLs of the supplementary files of `gse`."""
    query = "SELECT unnest(supplementary_files) FROM geo_series WHERE gse = ?"
    return [url for (url,) in connection.execute(query, [gse]).fetchall()]


def load_stored_labels(connection: Connection, profile_set: str) -> dict[str, str]:
    """Return the cell type of each sample of `profile_set`; empty if it does not exist."""
    query = """
        SELECT sample, cell_type
        FROM profile_set_versions JOIN profile_samples USING (profile_set_id)
        WHERE removed_at IS NULL AND profile_set = ?
    """
    return dict(connection.execute(query, [profile_set]).fetchall())
