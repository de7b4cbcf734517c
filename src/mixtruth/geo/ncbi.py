"""GEO's download endpoints."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote

from mixtruth.core.errors import DownloadError, InputError
from mixtruth.core.notes import Note
from mixtruth.geo.annotations import Annotations
from mixtruth.geo.client import CaptchaError, NcbiClient, NotFoundError
from mixtruth.geo.formats import detect_format
from mixtruth.geo.records import Record, Records, require_listed_samples, to_annotations
from mixtruth.geo.soft import read_soft
from mixtruth.geo.text import iterate_text_chunks
from mixtruth.io.sources import WINDOWS_1252_FALLBACK, detect_file_kind, open_decompressed

COUNT_ASSEMBLIES = {"human": "GRCh38.p13", "mouse": "GRCm39"}
"""The genome assembly in the file name of NCBI's counts."""
# A platform's record continues with all its samples: 40 MB for a common sequencer.
_PLATFORM_HEADER_END = b"\n!Platform_sample_id"
_MAX_PLATFORM_HEADER_BYTES = 2**20


def fetch_annotations(client: NcbiClient, accession: str) -> Annotations:
    """Download a series or a sample and its platforms, without data tables if NCBI allows it."""
    try:
        return _fetch_brief_annotations(client, accession)
    except CaptchaError:
        if not accession.startswith("GSE"):
            raise
    path = fetch_family(client, accession)
    annotations = to_annotations(path, read_soft(path))
    message = (
        "NCBI answered with a reCAPTCHA page, so annotations were read from the larger family "
        "SOFT files of its FTP host."
    )
    return replace(annotations, notes=(*annotations.notes, Note("captcha", "info", message)))


def _fetch_brief_annotations(client: NcbiClient, accession: str) -> Annotations:
    def validate_record(path: Path) -> None:
        record = read_soft(path)
        if accession not in record.series | record.samples:
            raise InputError(f"{path} is not the record of {accession}", code="invalid_response")

    def validate_samples(path: Path) -> None:
        require_listed_samples(path, Records(records.series, samples=read_soft(path).samples))

    record_path = _fetch_brief_record(client, accession, "self", validate_record)
    records = read_soft(record_path)
    if accession.startswith("GSE"):
        samples_path = _fetch_brief_record(client, accession, "gsm", validate_samples)
        records.samples = read_soft(samples_path).samples
    platform_ids = {
        gpl for sample in records.samples.values() for gpl in sample.get("platform_id", ())
    }
    for gpl in sorted(platform_ids):
        read_header = partial(_read_platform_header, gpl)
        path = _fetch_brief_record(client, gpl, "self", read_header, _PLATFORM_HEADER_END)
        records.platforms[gpl] = read_header(path)
    return to_annotations(record_path, records)


def _read_platform_header(gpl: str, path: Path) -> Record:
    from GEOparse.GEOparse import parse_metadata

    with path.open("rb") as file:
        header, marker, _ = file.read(_MAX_PLATFORM_HEADER_BYTES).partition(_PLATFORM_HEADER_END)
    lines = header.decode(errors=WINDOWS_1252_FALLBACK).strip().splitlines()
    is_complete = marker or gpl in read_soft(path).platforms
    if not is_complete or f"^PLATFORM = {gpl}" not in map(str.upper, lines):
        raise InputError(f"{path} is not the record of {gpl}", code="invalid_response")
    return parse_metadata(lines)


def _fetch_brief_record(
    client: NcbiClient,
    accession: str,
    target: str,
    validate_content: Callable[[Path], object],
    stop_marker: bytes | None = None,
) -> Path:
    def validate_record(path: Path) -> None:
        with open_decompressed(path) as content:
            page = content.read(2**16)
        if page.lstrip().startswith(b"<") and re.search(
            rb"Could not find a public|is currently private|was deleted", page
        ):
            raise NotFoundError(
                f"GEO has no public record {accession}. Check the accession.",
                code="unknown_accession",
            )
        if detect_format(path) != "soft":
            raise InputError(f"{path} is not a SOFT record", code="invalid_response")
        validate_content(path)

    query = {"acc": accession, "targ": target, "form": "text", "view": "brief"}
    cache_name = f"{_get_remote_directory(accession)}/{accession}_{target}.soft"
    return client.download(
        "www", "geo/query/acc.cgi", cache_name, validate_record, query, stop_marker
    )


def fetch_family(client: NcbiClient, gse: str) -> Path:
    """Download the family SOFT file: all records of `gse`, with their data tables."""
    path = f"{_get_remote_directory(gse)}/soft/{gse}_family.soft.gz"
    return client.download("ftp", f"geo/{path}", path, _validate_family)


def _validate_family(path: Path) -> None:
    detect_format(path)
    read_soft(path)


def fetch_series_matrix(client: NcbiClient, gse: str, gpl: str) -> Path:
    """Download the series matrix. Its name includes `gpl` only in a multi-platform series."""
    try:
        return _fetch_file(
            client, f"{_get_remote_directory(gse)}/matrix/{gse}_series_matrix.txt.gz"
        )
    except NotFoundError:
        return _fetch_file(
            client, f"{_get_remote_directory(gse)}/matrix/{gse}-{gpl}_series_matrix.txt.gz"
        )


def fetch_platform(client: NcbiClient, gpl: str) -> Path:
    """Download GEO's gene annotation for `gpl` if it exists, else the submitter's table."""
    try:
        return _fetch_file(client, f"{_get_remote_directory(gpl)}/annot/{gpl}.annot.gz")
    except NotFoundError:
        query = {"acc": gpl, "targ": "self", "form": "text", "view": "full"}
        cache_name = f"{_get_remote_directory(gpl)}/{gpl}.soft"
        return client.download("www", "geo/query/acc.cgi", cache_name, read_soft, query)


def fetch_counts(client: NcbiClient, gse: str, species: str = "human") -> Path:
    """Download the counts that NCBI computes for many, but not all, RNA-seq series."""
    file_name = f"{gse}_raw_counts_{COUNT_ASSEMBLIES[species]}_NCBI.tsv.gz"

    def validate_counts(path: Path) -> None:
        with open_decompressed(path) as content:
            if content.read(256).lstrip().startswith(b"<"):
                raise NotFoundError(f"NCBI has no counts for {gse}.", code="no_ncbi_counts")
        _validate_download(path)

    query = {"type": "rnaseq_counts", "format": "file", "acc": gse, "file": file_name}
    return client.download(
        "www", "geo/download/", f"{_get_remote_directory(gse)}/{file_name}", validate_counts, query
    )


def fetch_supplementary(client: NcbiClient, url: str) -> Path:
    """Download a supplementary file. `url` is untrusted: only its accession and name are used."""
    match = re.fullmatch(
        r"(?:ftp|https?)://ftp\.ncbi\.nlm\.nih\.gov/.*/(GS[EM]\d+)/(?:suppl/)?(\w[^/\\:\x00]*)",
        unquote(url),
    )
    if match is None:
        raise NotFoundError(
            f"{url} is not one of GEO's supplementary files.", code="invalid_supplementary_url"
        )
    return _fetch_file(client, f"{_get_remote_directory(match[1])}/suppl/{match[2]}")


def _fetch_file(client: NcbiClient, path: str) -> Path:
    return client.download("ftp", f"geo/{quote(path)}", path, _validate_download)


def _validate_download(path: Path) -> None:
    """Raise `InputError` if `path` is empty, a web page, or fails its gzip checksum."""
    detect_format(path)
    if detect_file_kind(path) == "workbook":
        return
    with open_decompressed(path) as content:
        for _ in iterate_text_chunks(path, content):
            pass


def _get_remote_directory(accession: str) -> str:
    match = re.fullmatch(r"(GSE|GSM|GPL)([0-9]+)", accession)
    if match is None:
        raise DownloadError(
            f"{accession!r} is not a GEO accession, such as GSE60424.", code="invalid_accession"
        )
    kind = {"GSE": "series", "GSM": "samples", "GPL": "platforms"}[match[1]]
    return f"{kind}/{match[1]}{match[2][:-3]}nnn/{accession}"
