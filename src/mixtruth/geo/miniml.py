"""MINiML, GEO's XML: plain, or in the .tgz archive that GEO serves."""

import os
import tarfile
from collections import defaultdict
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from mixtruth.core.errors import InputError
from mixtruth.geo.records import Record, Records, require_listed_samples
from mixtruth.geo.text import (
    build_truncation_error,
    enforce_size_limit,
    iterate_text_chunks,
)
from mixtruth.io.sources import open_decompressed

_SOFT_NAMES = {
    "source": "source_name",
    "platform_ref": "platform_id",
    "sample_ref": "sample_id",
    "supplementary_data": "supplementary_file",
}


def read_miniml(path: Path) -> Records:
    with open_decompressed(path) as content:
        return _parse_xml(path, content)


def read_miniml_archive(path: Path) -> Records:
    try:
        with (
            open_decompressed(path) as content,
            tarfile.open(fileobj=content, mode="r:") as archive,
        ):
            for member in archive:
                if member.name.endswith(".xml") and (xml := archive.extractfile(member)):
                    records = _parse_xml(path, xml)
                    content.seek(0, os.SEEK_END)  # Verifies the gzip checksum.
                    return records
    except tarfile.TarError as error:
        raise build_truncation_error(
            path, f"its archive is truncated or corrupt ({error})"
        ) from error
    raise InputError(
        f"{path} is an archive without a MINiML file (GSE..._family.xml).", code="missing_miniml"
    )


def _parse_xml(path: Path, content: IO[bytes]) -> Records:
    records = Records()
    records_by_kind = {
        "series": records.series,
        "platform": records.platforms,
        "sample": records.samples,
    }
    parser: ElementTree.XMLPullParser = ElementTree.XMLPullParser(["end"])
    try:
        for chunk in enforce_size_limit(path, iterate_text_chunks(path, content)):
            parser.feed(chunk)
            for _, element in parser.read_events():  # type: ignore[misc]
                if (
                    isinstance(element, ElementTree.Element)
                    and _get_tag_name(element) in records_by_kind
                ):
                    record = _parse_record(element)
                    accession = record.get("accession", [element.get("iid", "")])[0]
                    records_by_kind[_get_tag_name(element)][accession] = record
                    element.clear()
        parser.close()
    except ElementTree.ParseError as error:
        raise build_truncation_error(path, f"its XML is truncated or corrupt ({error})") from error
    if records.samples:
        require_listed_samples(path, records)
    return records


def _parse_record(element: ElementTree.Element) -> Record:
    record: dict[str, list[str]] = defaultdict(list)
    for child in element:
        is_channel = _get_tag_name(child) == "channel"
        suffix = f"_ch{child.get('position', '1')}" if is_channel else ""
        for part in child if is_channel or _get_tag_name(child) == "status" else [child]:
            text = part.get("ref") or " ".join("".join(part.itertext()).split())
            tagged_text = f"{part.get('tag')}: {text}" if part.get("tag") else text
            record[_SOFT_NAMES.get(_get_tag_name(part), _get_tag_name(part)) + suffix].append(
                tagged_text
            )
    return record


def _get_tag_name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2].lower().replace("-", "_")
