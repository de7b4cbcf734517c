"""Sidecar files, which store the metadata of exports so that reading them needs no inference."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mixtruth.core.expression import Expression
from mixtruth.core.files import write_file_atomically

_SIDECAR_FILE_NAME = "mixtruth.json"


def describe_expression(expression: Expression) -> dict[str, str | None]:
    """Return the input options with which `read_expression` reproduces `expression`."""
    return {
        "platform": expression.platform,
        "unit": expression.unit,
        "scale": None if expression.scale == "transformed" else expression.scale,
        "tissue": expression.tissue,
        "species": expression.species,
    }


def write_sidecar(path: Path, metadata: Mapping[str, str | None]) -> None:
    """Store `metadata` and the checksum of the file at `path`."""
    entries = _read_entries(path) | {path.name: {"sha256": _compute_checksum(path), **metadata}}
    with write_file_atomically(path.with_name(_SIDECAR_FILE_NAME)) as temporary_path:
        temporary_path.write_text(json.dumps(entries, indent=2) + "\n", encoding="utf-8")


def read_sidecar(source: object) -> dict[str, Any]:
    """Return the metadata of `source`. It is empty if the file has changed since its export."""
    if not isinstance(source, str | Path):
        return {}
    path = Path(source)
    try:
        metadata = _read_entries(path)[path.name]
        return metadata if path.is_file() and metadata["sha256"] == _compute_checksum(path) else {}
    except OSError, KeyError, TypeError:
        return {}


def _read_entries(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.with_name(_SIDECAR_FILE_NAME).read_bytes()))
    except OSError, ValueError, TypeError:
        return {}


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
