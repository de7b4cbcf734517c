"""Detection of annotation formats by file content, never by file name."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from mixtruth.core.errors import InputError
from mixtruth.geo import miniml, omicidx, tables
from mixtruth.geo.annotations import Annotations
from mixtruth.geo.geometadb import read_geometadb
from mixtruth.geo.records import Records, to_annotations
from mixtruth.geo.series_matrix import read_series_matrix
from mixtruth.geo.soft import read_soft
from mixtruth.io.sources import detect_file_kind, open_decompressed
from mixtruth.io.tables.batches import read_batches

Format = Literal["soft", "matrix", "miniml", "archive", "geometadb", "omicidx", "table"]

_SIGNATURES: dict[Format, bytes] = {
    "geometadb": rb"SQLite format 3\x00",
    "omicidx": rb"PAR1",
    "archive": rb".{257}ustar",
    "soft": rb"\s*\^",
    "matrix": rb'\s*"?!',
    "miniml": rb"\s*(<\?xml[^>]*>\s*)?<MINiML",
}
_RECORD_READERS: dict[Format, Callable[[Path], Records]] = {
    "soft": read_soft,
    "matrix": read_series_matrix,
    "miniml": miniml.read_miniml,
    "archive": miniml.read_miniml_archive,
}


def detect_format(path: Path) -> Format:
    if path.is_dir():
        raise InputError(
            f"{path} is a directory; expected a file. Pass its files, as in {path / '*'}",
            code="unexpected_directory",
        )
    if detect_file_kind(path) == "workbook":
        return "table"
    with open_decompressed(path) as content:
        prefix = content.read(4096).removeprefix(b"\xef\xbb\xbf")
    if not prefix.strip():
        raise InputError(
            f"{path} is empty. If it was downloaded, download it again.", code="empty_file"
        )
    file_format = next(
        (name for name, signature in _SIGNATURES.items() if re.match(signature, prefix, re.DOTALL)),
        None,
    )
    if file_format is None and prefix.lstrip().startswith(b"<"):
        raise InputError(
            f"{path} is a web page or an error message, not GEO data. Download it again.",
            code="html_response",
        )
    if file_format in ("geometadb", "omicidx"):
        with path.open("rb") as file:
            if not prefix.startswith(file.read(4)):
                raise InputError(
                    f"{path} is compressed, but SQLite and Parquet require random access. "
                    "Decompress it first, for example with gunzip.",
                    code="compressed_database",
                )
    if file_format == "omicidx" and not omicidx.is_omicidx(path):
        return "table"
    return file_format or "table"


def read_annotations(path: Path) -> Iterator[Annotations]:
    """Yield the annotations of `path`: in batches for the bulk formats, otherwise once."""
    file_format = detect_format(path)
    if file_format in _RECORD_READERS:
        yield to_annotations(path, _RECORD_READERS[file_format](path))
        return
    is_empty = True
    for batch in _read_bulk_format(path, file_format):
        is_empty = is_empty and not (
            len(batch.samples) or len(batch.series) or len(batch.platforms)
        )
        yield batch
    if is_empty:
        raise InputError(
            f"{path} has no samples. If it was downloaded, download it again.", code="no_samples"
        )


def _read_bulk_format(path: Path, file_format: Format) -> Iterator[Annotations]:
    if file_format == "table":
        return (tables.parse_annotation_table(rows, path) for rows in read_batches(path))
    return read_geometadb(path) if file_format == "geometadb" else omicidx.read_omicidx(path)
