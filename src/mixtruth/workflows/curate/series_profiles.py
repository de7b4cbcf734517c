"""Storing one or many curated series as profile sets."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from mixtruth.core.errors import DownloadError, InputError, MixtruthError
from mixtruth.core.input_options import InputOptions
from mixtruth.core.notes import Note
from mixtruth.core.progress import track_progress
from mixtruth.core.purified import Profiles
from mixtruth.execution.pool import MAX_THREADS, WorkerPool, open_pool
from mixtruth.geo.client import NcbiClient
from mixtruth.profiles.conditions import Where
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.geo_samples import load_primary_series, load_stored_labels
from mixtruth.warehouse.profile_sets import store_profiles, validate_profile_set_name
from mixtruth.workflows.curate.selection import (
    SeriesSelection,
    list_incomparable_platforms,
    select_curated_samples,
    select_series_samples,
)
from mixtruth.workflows.curate.series_loader import SeriesLoader
from mixtruth.workflows.curate.series_reading import read_source, read_source_remotely

_SUMMARY_COLUMNS = ["gse", "profile_set", "status", "n_samples", "error_code", "error"]


@dataclass(frozen=True, eq=False)
class ProfileBatch:
    """The result of `Workspace.curate_profiles` for many series.

    Attributes
    ----------
    sets
        One row per profile set: `gse`, `profile_set`, `status` (`stored`, `kept` from an earlier
        run, or `failed`), `n_samples`, `error_code` and `error`.
    notes
        The warnings and errors of each set.
    """

    sets: pd.DataFrame
    notes: tuple[Note, ...]

    @property
    def names(self) -> list[str]:
        """The available profile sets, for `profiles=` of `simulate` and `train`."""
        return self.sets["profile_set"][self.sets["status"] != "failed"].tolist()

    def _repr_html_(self) -> str:
        return self.sets.to_html(index=False)


def curate_profiles(
    warehouse: Warehouse,
    series: str | Iterable[str] | None = None,
    source: Any = None,
    *,
    name: str | None = None,
    gpl: str | None = None,
    where: Where | None = None,
    input_options: InputOptions,
    check: bool = True,
    replace: bool = False,
    scheduler: str | None = None,
) -> Profiles | ProfileBatch:
    """Implement `Workspace.curate_profiles`. The platform comes from the samples' annotations."""
    gpl, species = gpl and _normalise_accession(gpl), input_options.species or "human"
    if not isinstance(series, str):
        _validate_batch_options(series, source, name, where)
    accessions = select_curated_samples(warehouse, where, species) if where else None
    select = partial(select_series_samples, warehouse, species=species, gpl=gpl)
    store = partial(store_profiles, warehouse, replace=replace, check=check)
    if isinstance(series, str):
        selection = select(_normalise_accession(series), accessions=accessions)
        validate_profile_set_name(name := name or selection.name)
        with _open_loader(input_options, scheduler) as (loader, _):
            profiles, origin = loader.load_profiles(selection.rename(name), source)
        return store(profiles, origin=origin)

    sources = {_normalise_accession(gse): value for gse, value in (source or {}).items()}
    samples_by_series = _assign_samples(warehouse, series, accessions)
    rows: list[dict[str, Any]] = []
    pending: list[SeriesSelection] = []
    for gse, samples in track_progress(samples_by_series.items(), "Selecting samples"):
        try:
            selection = select(gse, accessions=samples)
        except InputError as error:
            rows.append(_summarise_failure(gse, gse, error))
            continue
        platforms = list_incomparable_platforms(selection.samples)
        for part in list(map(selection.select_platform, platforms)) or [selection]:
            if not replace and _is_stored(warehouse, part):
                rows.append(_summarise_set(part, "kept", len(part.samples)))
            else:
                pending.append(part)

    notes: list[Note] = []
    with _open_loader(input_options, scheduler) as (loader, map_series):
        results = map_series(partial(loader.try_loading, sources=sources), pending)
        for part, result in track_progress(
            zip(pending, results, strict=True), "Loading series", len(pending)
        ):
            try:
                if isinstance(result, MixtruthError):
                    raise result
                profiles = store(result[0], origin=result[1])
            except (InputError, DownloadError) as error:
                rows.append(_summarise_failure(part.gse, part.name, error))
                continue
            rows.append(_summarise_set(part, "stored", len(profiles.samples)))
            warnings = (note for note in profiles.expression.notes if note.severity == "warning")
            notes += [note.add_prefix(f"{part.name}: ") for note in warnings]
    notes += [
        Note("series_failed", "warning", f"{row['profile_set']} failed: {row['error']}")
        for row in rows
        if row["status"] == "failed"
    ]
    sets = pd.DataFrame(rows, columns=_SUMMARY_COLUMNS)
    return ProfileBatch(sets.sort_values("profile_set", ignore_index=True), tuple(notes))


@contextmanager
def _open_loader(
    options: InputOptions, scheduler: str | None
) -> Iterator[tuple[SeriesLoader, Any]]:
    """Yield a loader, and the function that maps over series.

    Workers only parse. This process downloads, so that one rate limit and one cache apply.
    """
    with NcbiClient() as client:
        if not scheduler:
            yield SeriesLoader(client, options, read_source), map
            return
        executor = ThreadPoolExecutor(MAX_THREADS)
        threads = WorkerPool(
            lambda *task: executor.submit(*task).result, lambda: MAX_THREADS, is_remote=False
        )
        try:
            with open_pool(scheduler) as pool:
                yield (
                    SeriesLoader(client, options, partial(read_source_remotely, pool)),
                    threads.map,
                )
        finally:
            executor.shutdown(wait=False, cancel_futures=True)


def _normalise_accession(accession: str) -> str:
    return accession.strip().upper()


def _validate_batch_options(series: object, source: Any, name: str | None, where: object) -> None:
    if series is None and not where:
        raise InputError(
            "Pass one or more series, such as GSE60424, or select samples with --where.",
            code="missing_series",
        )
    if name or not isinstance(source, Mapping | None):
        raise InputError(
            "--name and an expression source apply to one series. For many, each set is named "
            "after its series, and `source` maps accessions to sources.",
            code="conflicting_options",
        )


def _assign_samples(
    warehouse: Warehouse, series: Iterable[str] | None, accessions: list[str] | None
) -> dict[str, list[str] | None]:
    """Return each series' allowed samples. Without `series`, a sample is loaded only once."""
    if series is not None:
        assignment = dict.fromkeys(map(_normalise_accession, series), accessions)
    else:
        with warehouse.read() as connection:
            links = load_primary_series(connection, accessions or [])
        assignment = {str(gse): samples.tolist() for gse, samples in links.groupby("gse")["gsm"]}
    if not assignment:
        raise InputError(
            "No series is selected. Check --species, or scan some with `mixtruth curate scan`.",
            code="no_curated_samples",
        )
    return dict(assignment)


def _is_stored(warehouse: Warehouse, selection: SeriesSelection) -> bool:
    with warehouse.read() as connection:
        stored_labels = load_stored_labels(connection, selection.name)
    return stored_labels == selection.samples["cell_type"].to_dict()


def _summarise_set(selection: SeriesSelection, status: str, sample_count: int) -> dict[str, Any]:
    values = (selection.gse, selection.name, status, sample_count)
    return dict(zip(_SUMMARY_COLUMNS, values, strict=False))


def _summarise_failure(gse: str, name: str, error: MixtruthError) -> dict[str, Any]:
    return dict(
        zip(_SUMMARY_COLUMNS, (gse, name, "failed", 0, error.code, str(error)), strict=True)
    )
