"""Chunked reading of GEO's text formats, with size limits."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from mixtruth.core.errors import InputError
from mixtruth.io.sources import WINDOWS_1252_FALLBACK

MAX_LINE_LENGTH = 256 * 2**20
"""A series matrix repeats each protocol for every sample on one line."""
MAX_METADATA_SIZE = 2**30
MAX_COMPRESSION_RATIO = 500
"""GEO's most repetitive files reach about 100; the maximum of gzip is about 1,000."""
_CHUNK_SIZE = 2**20


def build_truncation_error(path: Path, symptom: str) -> InputError:
    return InputError(f"{path} is incomplete: {symptom}. Download it again.", code="truncated_file")


def iterate_text_chunks(path: Path, content: IO[bytes]) -> Iterator[str]:
    """Yield `content` as text chunks that end at line boundaries.

    Bytes that are not UTF-8 are read as Windows-1252, because one file can mix both.
    """
    stream = io.TextIOWrapper(content, encoding="utf-8-sig", errors=WINDOWS_1252_FALLBACK)
    remaining_size = MAX_COMPRESSION_RATIO * path.stat().st_size + 64 * _CHUNK_SIZE
    while chunk := stream.read(_CHUNK_SIZE):
        line_remainder = stream.readline(MAX_LINE_LENGTH)
        remaining_size -= len(chunk) + len(line_remainder)
        if remaining_size < 0:
            raise InputError(
                f"{path} exceeds the compression ratio limit of {MAX_COMPRESSION_RATIO}. "
                "If it is a valid GEO file, decompress it first.",
                code="compression_ratio_exceeded",
            )
        if len(line_remainder) == MAX_LINE_LENGTH:
            raise InputError(
                f"Invalid GEO file {path}: a line exceeds the limit of {MAX_LINE_LENGTH >> 20} MB.",
                code="line_too_long",
            )
        yield chunk + line_remainder


def enforce_size_limit(path: Path, texts: Iterator[str]) -> Iterator[str]:
    """Yield `texts`, which the caller keeps in memory, up to a total of `MAX_METADATA_SIZE`."""
    total_size = 0
    for text in texts:
        total_size += len(text)
        if total_size > MAX_METADATA_SIZE:
            raise InputError(
                f"The annotations of {path} exceed the limit of {MAX_METADATA_SIZE >> 30} GB. "
                "Scan it by series, or use GEOmetadb or OmicIDX for all of GEO.",
                code="metadata_too_large",
            )
        yield text
