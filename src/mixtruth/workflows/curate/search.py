"""Search for GEO series with an Entrez query."""

import logging
from typing import Literal

import pandas as pd

from mixtruth.core.errors import InputError, build_unknown_name_error
from mixtruth.core.notes import Note
from mixtruth.core.species import Species

log = logging.getLogger(__name__)

Assay = Literal["rnaseq", "array"]
ASSAYS: tuple[Assay, ...] = ("array", "rnaseq")


def require_assay(assay: str | None) -> None:
    if assay not in (None, *ASSAYS):
        raise build_unknown_name_error("assay", str(assay), ASSAYS)


def curate_search(
    term: str, *, assay: Assay | None = None, limit: int | None = None, species: Species = "human"
) -> pd.DataFrame:
    """Search NCBI for array and RNA-seq series.

    Parameters
    ----------
    term
        An Entrez query, such as "monocyte AND sorted".
    assay
        `rnaseq` or `array`. The default is both.
    limit
        The maximum number of series. The default is all.
    species
        `human`, `mouse` or `rat`.

    Returns
    -------
    pandas.DataFrame
        One row per series: `gse`, `title`, `n_samples`, `types`, `platforms` and `published`.
        A series that NCBI cannot summarise is skipped, and named in a logged warning.
    """
    from mixtruth.geo.client import NcbiClient
    from mixtruth.geo.entrez import search_series
    from mixtruth.geo.labelling import ORGANISMS, require_species

    require_assay(assay)
    require_species(species)
    if not term.strip():
        raise InputError(
            '`term` is empty; expected a query such as "monocyte".', code="empty_query"
        )
    if limit is not None and limit < 1:
        raise InputError(f"`limit` must be at least 1, not {limit}.", code="invalid_limit")
    with NcbiClient() as client:
        assays: list[str] = [assay] if assay else list(ASSAYS)
        result = search_series(client, term, assays, ORGANISMS[species], limit)
    for gse, cause in result.skipped.items():
        message = f"Skipped {gse} ({cause}). To include it, scan it by its accession."
        log.warning(Note("summary_skipped", "warning", message))
    columns = ["gse", "title", "n_samples", "types", "platforms", "published"]
    series = pd.DataFrame(result.summaries, columns=columns)
    return series.drop_duplicates("gse", ignore_index=True)
