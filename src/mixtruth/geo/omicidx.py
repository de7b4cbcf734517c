"""OmicIDX's Parquet files: geo_samples, geo_series and geo_platforms."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mixtruth.core.errors import InputError
from mixtruth.geo import annotations
from mixtruth.geo.annotations import Annotations, conform_to_schema
from mixtruth.geo.text import build_truncation_error
from mixtruth.io.tables.batches import read_parquet_batches

_SAMPLE_COLUMNS = {
    "accession": "gsm",
    "title": "title",
    "platform_id": "gpl",
    "type": "sample_type",
} | {
    "library_strategy": "library_strategy",
    "library_source": "library_source",
    "description": "description",
    "submission_date": "submission_date",
    "instrument_model": "instrument",
    "supplemental_files": "supplementary_files",
}
_SERIES_COLUMNS = {
    "accession": "gse",
    "title": "title",
    "type": "types",
    "pubmed_id": "pubmed_ids",
    **{name: name for name in ("summary", "overall_design", "submission_date", "last_update_date")},
} | {"supplemental_files": "supplementary_files"}
_PLATFORM_COLUMNS = {"accession": "gpl"} | {
    name: name for name in ("title", "technology", "organism")
}


def is_omicidx(path: Path) -> bool:
    names = _read_column_names(path)
    return "accession" in names and bool({"channels", "sample_id", "technology"} & names)


def read_omicidx(path: Path) -> Iterator[Annotations]:
    names = _read_column_names(path)
    supported_names = names & {
        *_SAMPLE_COLUMNS,
        *_SERIES_COLUMNS,
        *_PLATFORM_COLUMNS,
        "channels",
        "sample_id",
    }
    # A platform lists its samples too, but each sample already names its platform.
    skipped_names = {"sample_id"} if "technology" in names else set()
    for batch in read_parquet_batches(path, sorted(supported_names - skipped_names)):
        try:
            yield _parse_batch(batch.combine_chunks().to_batches()[0])
        except (pa.ArrowException, AttributeError) as error:
            raise InputError(
                f"{path} does not have the OmicIDX schema: {error}", code="invalid_omicidx"
            ) from error


def _read_column_names(path: Path) -> set[str]:
    try:
        return set(pq.read_schema(path).names)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise build_truncation_error(path, f"it is not a valid Parquet file ({error})") from error


def _parse_batch(batch: pa.RecordBatch) -> Annotations:
    if "channels" in batch.schema.names:
        columns = _convert_columns(batch, _SAMPLE_COLUMNS, annotations.SAMPLES) | _extract_channels(
            batch["channels"]
        )
        return Annotations(conform_to_schema(columns, annotations.SAMPLES))
    if "technology" in batch.schema.names:
        columns = _convert_columns(batch, _PLATFORM_COLUMNS, annotations.PLATFORMS)
        return Annotations(platforms=conform_to_schema(columns, annotations.PLATFORMS))
    sample_ids = batch["sample_id"]
    links = {
        "gse": batch["accession"].take(pc.list_parent_indices(sample_ids)),
        "gsm": sample_ids.flatten(),
    }
    return Annotations(
        series=conform_to_schema(
            _convert_columns(batch, _SERIES_COLUMNS, annotations.SERIES), annotations.SERIES
        ),
        series_samples=conform_to_schema(links, annotations.SERIES_SAMPLES),
    )


def _convert_columns(
    batch: pa.RecordBatch, names: dict[str, str], schema: pa.Schema
) -> dict[str, pa.Array]:
    """Rename columns by `names`. A repeatable field may be stored as a list or as one string."""
    columns = {}
    for source_name in names.keys() & batch.schema.names:
        values, target_type = batch[source_name], schema.field(names[source_name]).type
        if pa.types.is_list(target_type) and not pa.types.is_nested(values.type):
            values = pc.split_pattern(values.cast(pa.string()), ";\t")
        elif pa.types.is_nested(values.type) and not pa.types.is_list(target_type):
            values = pc.binary_join(values.cast(pa.list_(pa.string())), "; ")
        columns[names[source_name]] = values
    return columns


def _extract_channels(channels: pa.ListArray) -> dict[str, pa.Array]:
    counts = pc.fill_null(pc.list_value_length(channels), 0).to_numpy()
    starts, flat = np.cumsum(counts) - counts, channels.flatten()
    columns = {}
    for position, suffix in enumerate(("", "_ch2")):
        channel = flat.take(pa.array(starts + position, mask=counts <= position))
        names = ("organism", "source_name", "characteristics", "molecule")
        for name in (*names, *annotations.PROTOCOL_NAMES):
            if flat.type.get_field_index(name) >= 0:
                columns[name + suffix] = pc.struct_field(channel, name)
    return columns
