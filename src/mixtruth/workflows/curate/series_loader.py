"""Loading the selected samples of a series as purified profiles."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from mixtruth.core.errors import DownloadError, InputError, MixtruthError, format_examples
from mixtruth.core.input_options import InputOptions
from mixtruth.core.notes import Note
from mixtruth.core.purified import Profiles
from mixtruth.geo.client import NcbiClient
from mixtruth.profiles.conditions import CHARACTERISTIC_PREFIX, describe_mixed_conditions
from mixtruth.warehouse.geo_samples import ATTRIBUTE_COLUMNS
from mixtruth.workflows.curate.scan import MAX_CONSECUTIVE_FAILURES
from mixtruth.workflows.curate.selection import SeriesSelection, list_incomparable_platforms
from mixtruth.workflows.curate.series_expression import download_series, read_series_files
from mixtruth.workflows.curate.series_reading import SourceReader


@dataclass(eq=False)
class SeriesLoader:
    client: NcbiClient
    input_options: InputOptions
    read: SourceReader
    consecutive_failure_count: int = 0

    def try_loading(
        self, selection: SeriesSelection, sources: Mapping[str, Any]
    ) -> tuple[Profiles, str] | MixtruthError:
        """Return the result of `load_profiles`, or an error that concerns only this series."""
        source = sources.get(selection.gse)
        if source is None and self.consecutive_failure_count >= MAX_CONSECUTIVE_FAILURES:
            message = f"Skipped: NCBI failed for {MAX_CONSECUTIVE_FAILURES} series in a row."
            return DownloadError(message, code="server_unavailable")
        try:
            result = self.load_profiles(selection, source)
        except (InputError, DownloadError) as error:
            is_server_failure = error.code == "retries_exhausted"
            self.consecutive_failure_count = (
                self.consecutive_failure_count + 1 if is_server_failure else 0
            )
            return error
        self.consecutive_failure_count = 0
        return result

    def load_profiles(self, selection: SeriesSelection, source: Any) -> tuple[Profiles, str]:
        """Return the profiles and their origin. `source` is None, one source, or a list."""
        if source is None:
            _require_single_platform(selection)
            table = download_series(selection, self.client, self.input_options, self.read)
        else:
            sources = source if isinstance(source, list | tuple) and source else [source]
            table = read_series_files(selection, sources, self.input_options, self.read)
        accessions = table.expression.samples
        samples = selection.samples.loc[accessions].assign(gse=selection.gse).rename_axis(None)
        _require_single_platform(replace(selection, samples=samples))

        characteristics = [name for name in samples if name.startswith(CHARACTERISTIC_PREFIX)]
        columns = ["cell_type", *ATTRIBUTE_COLUMNS, "gse", "gpl", "title", "source_name"]
        is_kept = samples.notna().any() | (samples.columns == "donor")
        samples = samples[[name for name in [*columns, *characteristics] if is_kept[name]]]
        profiles = Profiles(selection.name, table.expression, samples)

        message = (
            f"Read {len(samples):,} curated samples of {len(selection.titles):,} "
            f"from {table.origin}."
        )
        notes = [Note("curated_samples_read", "info", message), *selection.notes]
        if len(missing := selection.samples.index.difference(accessions)):
            message = (
                f"{len(missing):,} curated samples match no column: {format_examples(missing)}."
            )
            notes.append(Note("samples_without_column", "warning", message))
        expression = table.expression.add_notes(*notes, *describe_mixed_conditions([profiles]))
        return replace(profiles, expression=expression), f"{selection.gse}: {table.origin}"


def _require_single_platform(selection: SeriesSelection) -> None:
    if platforms := list_incomparable_platforms(selection.samples):
        raise InputError(
            f"{selection.gse} has curated samples on {', '.join(platforms)}. Create one profile "
            f"set for each, starting with --gpl {platforms[0]}.",
            code="multiple_platforms",
        )
