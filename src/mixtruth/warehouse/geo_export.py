"""The tables of curated GEO samples and series."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd

from mixtruth.core.errors import build_unknown_name_error
from mixtruth.warehouse.database import Warehouse

_QUERIES = {
    "samples": """
        FROM geo_sample_table_all
        WHERE ($assay IS NULL OR assay = $assay) AND (NOT $illumina OR illumina OR assay = 'array')
            AND species = coalesce($species, species)
            AND ($samples IS NULL OR gsm IN (SELECT unnest($samples::VARCHAR[])))
        ORDER BY assay, gse, gsm
    """,
    "series": """
        FROM geo_series_summary($illumina, species_name := $species, sample_ids := $samples)
        WHERE $assay IS NULL OR assay = $assay
        ORDER BY assay, n_cell_types DESC, gse
    """,
}


def load_curated_table(
    warehouse: Warehouse,
    table: Literal["samples", "series"],
    *,
    assay: str | None,
    illumina: bool,
    species: str | None,
    samples: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Return the curated samples, or the cell types of each series. None selects everything."""
    if table not in _QUERIES:
        raise build_unknown_name_error("table", table, _QUERIES)
    parameters = {"assay": assay, "illumina": illumina, "species": species, "samples": samples}
    return warehouse.sql(_QUERIES[table], parameters)
