"""Records with SOFT's attribute names: the intermediate form of all per-series formats."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.notes import Note
from mixtruth.geo import annotations
from mixtruth.geo.annotations import Annotations
from mixtruth.geo.text import build_truncation_error

Record = Mapping[str, list[str]]

_SERIES_TEXTS = ("title", "summary", "overall_design", "submission_date", "last_update_date")
_SAMPLE_TEXTS = ("library_source", "description", "submission_date")


@dataclass
class Records:
    """The records of each kind, keyed by accession."""

    series: dict[str, Record] = field(default_factory=dict)
    platforms: dict[str, Record] = field(default_factory=dict)
    samples: dict[str, Record] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)


def require_listed_samples(path: Path, records: Records) -> None:
    sample_ids = [gsm for record in records.series.values() for gsm in _list_sample_ids(record)]
    if missing := [gsm for gsm in sample_ids if gsm not in records.samples]:
        raise build_truncation_error(
            path,
            f"it lacks {len(missing)} of the {len(sample_ids)} samples of its series "
            f"({format_examples(missing)})",
        )


def to_annotations(path: Path, records: Records) -> Annotations:
    kinds = {"GSE": records.series, "GPL": records.platforms, "GSM": records.samples}
    for prefix, accessions in kinds.items():
        if invalid_ids := [name for name in accessions if not re.fullmatch(prefix + r"\d+", name)]:
            raise InputError(
                f"{path} has {format_examples(invalid_ids)} in place of a {prefix} accession.",
                code="invalid_accession",
            )
    if not (records.series or records.platforms or records.samples):
        raise build_truncation_error(path, "it contains no series, platform or sample")
    links = {
        (gse, gsm) for gse, record in records.series.items() for gsm in _list_sample_ids(record)
    }
    links |= {
        (gse, gsm)
        for gsm, record in records.samples.items()
        for gse in record.get("series_id", ())
        if gse
    }
    samples = [_build_sample_row(gsm, record) for gsm, record in records.samples.items()]
    notes = [*records.notes]
    if links and not samples:
        message = f"{path.name} lists {len(links):,} samples, but contains none of their records."
        notes.append(Note("missing_sample_records", "warning", message))
    if any("\ufffd" in str(sample) for sample in samples):
        message = f"{path.name} contains \ufffd, the mark of characters lost in an earlier save."
        notes.append(Note("invalid_encoding", "warning", message))
    series = (
        {
            "gse": gse,
            **{name: _join_values(record, name) for name in _SERIES_TEXTS},
            "types": record.get("type"),
            "pubmed_ids": record.get("pubmed_id"),
            "supplementary_files": _list_supplementary_files(record),
        }
        for gse, record in records.series.items()
    )
    platforms = (
        {"gpl": gpl}
        | {name: _join_values(record, name) for name in ("title", "technology", "organism")}
        for gpl, record in records.platforms.items()
    )
    return Annotations(
        annotations.build_table(samples, annotations.SAMPLES),
        annotations.build_table(series, annotations.SERIES),
        annotations.build_table(platforms, annotations.PLATFORMS),
        annotations.build_table(
            ({"gse": gse, "gsm": gsm} for gse, gsm in sorted(links)), annotations.SERIES_SAMPLES
        ),
        tuple(notes),
    )


def _build_sample_row(gsm: str, record: Record) -> dict[str, Any]:
    return {
        "gsm": gsm,
        "gpl": _join_values(record, "platform_id"),
        "title": _join_values(record, "title"),
        "organism": _join_values(record, "organism_ch1"),
        "source_name": _join_values(record, "source_name_ch1"),
        "characteristics": record.get("characteristics_ch1"),
        "organism_ch2": _join_values(record, "organism_ch2"),
        "source_name_ch2": _join_values(record, "source_name_ch2"),
        "characteristics_ch2": record.get("characteristics_ch2"),
        "sample_type": _join_values(record, "type"),
        "molecule": _join_values(record, "molecule_ch1"),
        "library_strategy": _join_values(record, "library_strategy"),
        "instrument": _join_values(record, "instrument_model"),
        **{name: _join_values(record, name) for name in _SAMPLE_TEXTS},
        "protocols": _join_values(record, *(f"{name}_ch1" for name in annotations.PROTOCOL_NAMES)),
        "supplementary_files": _list_supplementary_files(record),
    }


def _join_values(record: Record, *attributes: str) -> str | None:
    return "; ".join(text for name in attributes for text in record.get(name, ()) if text) or None


def _list_sample_ids(series: Record) -> Iterable[str]:
    return " ".join(series.get("sample_id", ())).split()


def _list_supplementary_files(record: Record) -> list[str] | None:
    url_lists = (values for name, values in record.items() if name.startswith("supplementary_file"))
    return [url for urls in url_lists for url in urls if url and url.upper() != "NONE"] or None
