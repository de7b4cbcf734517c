"""Opening files by content instead of by name: format, compression and text encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

from mixtruth.core.errors import InputError
from mixtruth.io.limits import LIMITS, check_size

FileKind = Literal["text", "workbook", "parquet", "hdf5", "directory"]

_KINDS_BY_MAGIC: dict[bytes, FileKind] = {
    b"PAR1": "parquet",
    b"\x89HDF": "hdf5",
    b"\xd0\xcf\x11": "workbook",
}
_DECOMPRESSORS_BY_MAGIC: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
WINDOWS_1252_FALLBACK = "mixtruth_windows_1252"
"""The `errors` handler that decodes bytes that are invalid in UTF-8 as Windows-1252."""
_ZIP_MAGIC = b"PK\x03\x04"
_HEAD_BYTES = 2**22
_NON_ASCII_BYTES = bytes(range(128, 256))
_CHUNK_BYTES = 2**24
_CORRUPTION_ERRORS = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile)
_FORMAT_EXTENSIONS = {
    *("gz", "bz2", "xz", "zip", "xlsx", "xls", "parquet"),
    *("tsv", "csv", "txt", "tab", "sf", "counts", "count", "htseq", "rcc"),
}


@dataclass(frozen=True)
class TextStream:
    """A text stream with normalised newlines."""

    name: str
    stream: IO[str]
    get_fraction_read: Callable[[], float] = lambda: 1.0

    def read_line(self) -> str:
        """Read one line. Raise `InputError` if it exceeds the line length limit."""
        line = self.stream.readline(LIMITS["bytes in one line"] + 1)
        check_size(self.name, "bytes in one line", len(line))
        return line


def describe_source(source: object, default: str) -> str:
    """Return the name of `source` for messages: its path, or `default` if it is in memory."""
    return str(source) if isinstance(source, str | Path) else default


def get_stem(path: Path) -> str:
    """Return the file name without its format and compression extensions."""
    while path.suffix[1:].lower() in _FORMAT_EXTENSIONS:
        path = path.with_suffix("")
    return path.name


def to_path(source: Any) -> Path:
    try:
        return Path(source).expanduser()
    except TypeError, RuntimeError:
        raise InputError(
            f"Expected a file or a DataFrame, not {type(source).__name__}.",
            code="invalid_source_type",
        ) from None


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Convert I/O and decompression errors for `path` to `InputError`."""
    try:
        yield
    except _CORRUPTION_ERRORS as error:
        raise InputError(
            f"{path} is truncated or corrupt ({error}). Download or save it again.",
            code="corrupt_file",
        ) from error
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}.", code="unreadable_file"
        ) from error


def detect_file_kind(path: Path) -> FileKind:
    """Return the format of `path` from its magic number. Compressed files count as text."""
    with translate_read_errors(path):
        if path.is_dir():
            return "directory"
        if path.exists() and not path.is_file():
            raise InputError(
                f"{path} is a pipe or a device. Save its content to a regular file first.",
                code="not_regular_file",
            )
        with path.open("rb") as file:
            prefix = file.read(8)
        if prefix.startswith(_ZIP_MAGIC):
            with zipfile.ZipFile(path) as archive:
                if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                    return "workbook"
    kinds = (kind for magic, kind in _KINDS_BY_MAGIC.items() if prefix.startswith(magic))
    return next(kinds, "text")


@contextmanager
def open_decompressed(path: Path) -> Iterator[IO[bytes]]:
    """Yield the content of a plain, gzip, bzip2, xz or single-member zip file.

    I/O and decompression errors inside the block are raised as `InputError`.
    """
    with _open_streams(path) as (_, content):
        yield content


@contextmanager
def open_text(path: Path) -> Iterator[TextStream]:
    """Yield the decompressed content of `path`, decoded as UTF-8, UTF-16 or Windows-1252."""
    with _open_streams(path) as (file, content):
        encoding, errors = _detect_encoding(content, path)
        stream = io.TextIOWrapper(content, encoding, errors)
        file_size = max(path.stat().st_size, 1)
        try:
            yield TextStream(str(path), stream, lambda: max(file.tell(), 1) / file_size)
        except UnicodeDecodeError as error:
            context = error.object[max(0, error.start - 20) : error.end + 20]
            raise InputError(
                f"{path} starts as {error.encoding} text, but later has bytes that are invalid in "
                f"that encoding, in {context!r}. Save the whole file as UTF-8.",
                code="undecodable_text",
            ) from error


def read_text(path: Path) -> str:
    """Return the entire text of a small file."""
    with open_text(path) as text:
        content = text.stream.read(LIMITS["bytes in a small table"] + 1)
    check_size(str(path), "bytes in a small table", len(content))
    return content


def read_decompressed(path: Path, limit_name: str) -> io.BytesIO:
    """Return the entire content of `path`. Its size is extrapolated, to reject it early."""
    buffer = io.BytesIO()
    with _open_streams(path) as (file, content):
        file_size = path.stat().st_size
        while buffer.write(content.read(_CHUNK_BYTES)):
            check_size(str(path), limit_name, buffer.tell() * file_size / file.tell())
    buffer.seek(0)
    return buffer


@contextmanager
def _open_streams(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yield the file, whose offset measures progress, and its decompressed content."""
    with translate_read_errors(path), path.open("rb") as file, _decompress(file, path) as content:
        yield file, content


def _decompress(file: io.BufferedReader, path: Path) -> IO[bytes]:
    prefix = file.peek(8)
    if prefix.startswith(_ZIP_MAGIC):
        archive = zipfile.ZipFile(file)
        members = [
            name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name
        ]
        try:
            (member,) = members
            return archive.open(member)
        except ValueError, RuntimeError:  # Several members, a password or an unsupported codec.
            raise InputError(
                f"{path} is not an unencrypted zip archive of exactly one file. Extract it first.",
                code="unsupported_archive",
            ) from None
    for magic, open_compressed in _DECOMPRESSORS_BY_MAGIC.items():
        if prefix.startswith(magic):
            return open_compressed(file)
    return file


def _detect_encoding(content: IO[bytes], path: Path) -> tuple[str, str]:
    """Return the encoding, and the handler for bytes that are invalid in it."""
    from charset_normalizer import from_bytes

    # A stream can be 30 GB, so only its head is passed, without a partial last character.
    head = content.read(_HEAD_BYTES).rstrip(_NON_ASCII_BYTES)
    content.seek(0)
    match = from_bytes(head, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None or "\0" * 8 in str(match):
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252, nor another supported format. "
            "Save it as UTF-8 TSV or CSV, xlsx or Parquet.",
            code="unsupported_format",
        )
    if match.encoding != "utf_8" and not (head.isascii() and b"\0" not in head):
        return match.encoding, "strict"
    # An ASCII head fits both encodings, so the bytes after it decide.
    return "utf_8_sig", WINDOWS_1252_FALLBACK if head.isascii() else "strict"


def _decode_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Decode the invalid bytes. As in browsers, an undefined byte becomes that code point."""
    assert isinstance(error, UnicodeDecodeError)
    invalid_bytes = error.object[error.start : error.end]
    text = "".join(bytes([x]).decode("cp1252", "ignore") or chr(x) for x in invalid_bytes)
    return text, error.end


codecs.register_error(WINDOWS_1252_FALLBACK, _decode_windows_1252)
