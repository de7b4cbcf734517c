"""Leakage: a reference that was trained on a source of a dataset scores too high on it."""

import re

from mixtruth.warehouse.datasets import Dataset
from mixtruth.workflows.runs.entrants import Entrant

# Public cohorts whose donors also provided sorted cells. The Human Protein Atlas reprocessed
# Monaco's.
_SOURCES_BY_COHORT = {
    "hoek_pbmc": ("hoek_gse64655",),
    "linsley_blood": ("linsley_gse60424",),
    "monaco_pbmc": ("monaco_means",),
}
_TCGA = "tcga"
_TCGA_BARCODE = re.compile(r"TCGA[-._]\w\w[-._]\w{4}", re.IGNORECASE)


def get_dataset_sources(cohort_name: str) -> tuple[str, ...]:
    """Return the profile sources that share donors with a public cohort."""
    return _SOURCES_BY_COHORT.get(cohort_name, ())


def find_shared_sources(entrant: Entrant, dataset: Dataset) -> list[str]:
    """Return the sources of `dataset` that the reference of `entrant` was trained on."""
    training_studies = set(map(get_study_key, entrant.sources))
    shared = {source for source in dataset.sources if get_study_key(source) in training_studies}
    # Sample names identify TCGA, so it need not be among the stored sources.
    if _TCGA in training_studies and any(map(_TCGA_BARCODE.match, dataset.samples.index)):
        shared.add(_TCGA)
    return sorted(shared)


def get_study_key(source: str) -> str:
    """Return the GEO series accession in `source`, `tcga` for its cohorts, or else `source`."""
    accession = re.search(rf"gse\d+|^{_TCGA}", source.lower())
    return accession[0] if accession else source
