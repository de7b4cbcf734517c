"""Export of the Challenge's tables of purified samples."""

from typing import Literal

import pandas as pd

from mixtruth.core.species import Species
from mixtruth.geo.labelling import require_species
from mixtruth.profiles.conditions import Where
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.geo_export import load_curated_table
from mixtruth.workflows.curate.search import Assay, require_assay
from mixtruth.workflows.curate.selection import select_curated_samples


def curate_export(
    warehouse: Warehouse,
    table: Literal["samples", "series"] = "samples",
    *,
    assay: Assay | None = None,
    illumina: bool = False,
    species: Species = "human",
    where: Where | None = None,
) -> pd.DataFrame:
    """Implement `Workspace.curate_export`."""
    require_assay(assay)
    require_species(species)
    samples = select_curated_samples(warehouse, where, species) if where else None
    return load_curated_table(
        warehouse, table, assay=assay, illumina=illumina, species=species, samples=samples
    )
