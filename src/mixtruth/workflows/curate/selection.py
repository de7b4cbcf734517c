"""Selecting the curated samples to export or to store as profiles."""

from dataclasses import dataclass, replace

import pandas as pd

from mixtruth.core.errors import InputError, build_unknown_name_error
from mixtruth.core.notes import Note
from mixtruth.core.species import Species
from mixtruth.profiles.conditions import (
    CHARACTERISTIC_PREFIX,
    VALUE_SEPARATOR,
    Where,
    is_selected_column,
    match_conditions,
)
from mixtruth.warehouse import geo_samples
from mixtruth.warehouse.database import Connection, Warehouse


@dataclass(frozen=True, eq=False)
class SeriesSelection:
    """The samples of a series that make one profile set."""

    gse: str
    name: str
    species: Species
    samples: pd.DataFrame
    """The selected samples, with their labels, attributes and raw characteristics."""
    titles: dict[str, str | None]
    """The titles of all samples of the series, selected or not."""
    series_files: list[str]
    notes: tuple[Note, ...]

    def rename(self, name: str) -> SeriesSelection:
        return replace(self, name=name)

    def select_platform(self, gpl: str) -> SeriesSelection:
        samples = self.samples[self.samples["gpl"] == gpl]
        return replace(self, name=f"{self.name}-{gpl}", samples=samples)


def select_curated_samples(warehouse: Warehouse, where: Where | None, species: str) -> list[str]:
    """Return the accessions of the purified samples of `species` that meet `where`."""
    warehouse.require_exists()
    with warehouse.read() as connection:
        samples = geo_samples.load_curated_samples(connection, species, VALUE_SEPARATOR)
        accessions = samples.index.tolist()
        if not where or not accessions:
            return accessions
        # All of GEO has thousands of tags, so only the requested ones become columns.
        all_tags = geo_samples.list_characteristic_tags(connection, accessions)
        tags = [
            tag
            for tag in all_tags
            if any(is_selected_column(CHARACTERISTIC_PREFIX + tag, name) for name in where)
        ]
        samples = _join_characteristics(connection, samples, tags)
    [mask] = match_conditions([samples], where, all_tags)
    return samples.index[mask].tolist()


def select_series_samples(
    warehouse: Warehouse,
    gse: str,
    species: Species,
    gpl: str | None,
    accessions: list[str] | None,
) -> SeriesSelection:
    """Select the curated samples of `gse`, restricted to `gpl` and `accessions` if given."""
    with warehouse.read() as connection:
        samples = geo_samples.load_series_samples(connection, gse)
        curated = _filter_curated_samples(samples, gse, species, gpl)
        selected = curated if accessions is None else curated[curated.index.isin(accessions)]
        if selected.empty:
            raise InputError(
                f"None of the {len(curated):,} curated samples of {gse} meets --where.",
                code="no_matching_profiles",
            )
        selected = _join_characteristics(connection, selected)
        series_files = geo_samples.list_series_files(connection, gse)
    has_several_species = samples["species"][samples["cell_type"].notna()].nunique() > 1
    name_parts = [gse, species if has_several_species and species != "human" else None, gpl]
    name = "-".join(filter(None, name_parts))
    titles, notes = samples["title"].to_dict(), _describe_pending_samples(samples)
    return SeriesSelection(gse, name, species, selected, titles, series_files, notes)


def list_incomparable_platforms(samples: pd.DataFrame) -> list[str]:
    """Return the platforms if there are several, unless all are sequencers."""
    platforms = sorted(samples["gpl"].dropna().unique())
    return platforms if len(platforms) > 1 and set(samples["assay"]) != {"rnaseq"} else []


def _join_characteristics(
    connection: Connection, samples: pd.DataFrame, tags: list[str] | None = None
) -> pd.DataFrame:
    accessions = samples.index.tolist()
    values = geo_samples.load_characteristics(connection, accessions, VALUE_SEPARATOR, tags)
    return samples.join(values.add_prefix(CHARACTERISTIC_PREFIX))


def _filter_curated_samples(
    samples: pd.DataFrame, gse: str, species: Species, gpl: str | None
) -> pd.DataFrame:
    if samples.empty:
        raise InputError(
            f"No sample of {gse} has been scanned. Run `mixtruth curate scan {gse}`, or scan its "
            "SOFT file or series matrix.",
            code="series_not_scanned",
        )
    if gpl and gpl not in set(samples["gpl"]):
        platforms = samples["gpl"].dropna().unique()
        raise build_unknown_name_error(f"platform of {gse}", gpl, platforms, code="unknown_gpl")
    labelled = samples[samples["cell_type"].notna() & (samples["gpl"] == gpl if gpl else True)]
    curated = labelled[labelled["species"] == species]
    if curated.empty:
        fix = "List or label them with `mixtruth curate review --all`."
        if len(labelled):
            fix = f"Pass --species {labelled['species'].iloc[0]}."
        raise InputError(
            f"None of the {len(samples):,} samples of {gse} is a labelled {species} array or "
            f"RNA-seq sample. {fix}",
            code="no_curated_samples",
        )
    if curated["two_colour"].all():
        raise InputError(
            f"{gse} uses two-colour arrays, which measure ratios; profiles require intensities.",
            code="two_colour_array",
        )
    return curated[~curated["two_colour"].astype(bool)]


def _describe_pending_samples(samples: pd.DataFrame) -> tuple[Note, ...]:
    notes = []
    if pending_count := (samples["status"] == "review").sum():
        message = f"{pending_count:,} samples are omitted pending `mixtruth curate review`."
        notes.append(Note("samples_pending_review", "info", message))
    if not samples["has_attributes"].all():
        message = (
            "An older mixtruth scanned these samples, so they have no donor, disease or other "
            "attributes. Run `mixtruth curate scan`, then repeat this command with --replace."
        )
        notes.append(Note("attributes_missing", "warning", message))
    return tuple(notes)
