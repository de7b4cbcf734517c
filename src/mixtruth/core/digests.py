"""Content digests, which identify repeated inputs and runs."""

import hashlib
import json
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from mixtruth.version import __version__

# Everything else in the package is hashed, so a new or moved module cannot be left out of the key.
_PRESENTATION_DIRECTORIES = frozenset({"cli", "reports", "tracking"})
# The wheel's copy of schema.sql and queries/, which a checkout keeps outside the package.
_WHEEL_ONLY_DIRECTORY = "sql"
_BINARY_SUFFIXES = frozenset({".mixref", ".parquet"})
_PACKAGE_DIRECTORY = Path(__file__).parents[1]


def to_json(value: Any) -> str:
    """Serialise `value` with sorted keys, converting unsupported objects with `str`."""
    return json.dumps(value, sort_keys=True, default=str, ensure_ascii=False)


def hash_rows(frame: pd.DataFrame) -> bytes:
    """Return a 64-bit hash of each row of `frame`, covering its index but not its column names."""
    return pd.util.hash_pandas_object(frame).to_numpy().tobytes()


def compute_digest(*parts: Any) -> str:
    """Return the SHA-256 of `parts`: bytes, frames, indexes or JSON-serialisable values.

    Workspaces store these digests, so the encoding of each type must not change.
    """
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, bytes):
            hasher.update(part)
        elif isinstance(part, pd.DataFrame):
            hasher.update(to_json(list(part.columns)).encode())
            hasher.update(hash_rows(part))
        else:
            hasher.update(to_json(list(part) if isinstance(part, pd.Index) else part).encode())
    return hasher.hexdigest()


def compute_package_digest(package_directory: Path) -> str:
    """Hash the path and content of every package file that can affect a result."""
    excluded = _PRESENTATION_DIRECTORIES | {_WHEEL_ONLY_DIRECTORY}
    checksums = {}
    for directory, subdirectories, file_names in package_directory.walk():
        skipped = {"__pycache__", *(excluded if directory == package_directory else ())}
        subdirectories[:] = [name for name in subdirectories if name not in skipped]
        for path in (directory / name for name in file_names if not name.startswith(".")):
            content = path.read_bytes()
            if path.suffix not in _BINARY_SUFFIXES:
                # A Windows checkout must match a cluster's.
                content = content.replace(b"\r\n", b"\n")
            checksums[path.relative_to(package_directory).as_posix()] = zlib.crc32(content)
    return compute_digest(checksums)


@cache
def get_code_version() -> str:
    """Return the release and a checksum of its code and data, which distinguishes commits."""
    return f"{__version__}+{compute_package_digest(_PACKAGE_DIRECTORY)[:8]}"
