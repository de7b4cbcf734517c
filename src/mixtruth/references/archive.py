"""The .mixref format: a zip archive of Parquet tables and a JSON manifest, with no code.

Format 2 added each reference's `species` and `tree` to the manifest.
"""

import io
import json
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.errors import InputError, NotApplicableError
from mixtruth.core.genes import infer_species
from mixtruth.core.species import Species
from mixtruth.references.reference import Reference

FORMAT_VERSION = 2
SUFFIX = ".mixref"
MAX_BYTES = 2**30


def pack_references(references: Iterable[Reference]) -> bytes:
    """Return one archive with the references of several methods. The bytes are deterministic."""
    buffer = io.BytesIO()
    entries = {}
    with zipfile.ZipFile(buffer, "w") as archive:
        for reference in references:
            entries[reference.method] = {
                "name": reference.name,
                "tables": list(reference.tables),
                "translation": reference.translation,
                "sources": reference.sources,
                "credits": reference.credits,
                "species": reference.species,
                "tree": reference.tree.to_records(),
            }
            for name, table in reference.tables.items():
                member = zipfile.ZipInfo(f"{reference.method}/{name}.parquet")
                archive.writestr(member, table.to_parquet(compression="zstd"))
        manifest = {"format_version": FORMAT_VERSION, "methods": entries}
        archive.writestr(zipfile.ZipInfo("manifest.json"), json.dumps(manifest, indent=1))
    return buffer.getvalue()


def unpack_reference(source: Path | bytes, method: str) -> Reference:
    """Read the reference for `method` from an archive of any supported format version."""
    source_name = str(source) if isinstance(source, Path) else "The reference"
    try:
        with zipfile.ZipFile(source if isinstance(source, Path) else io.BytesIO(source)) as archive:
            return _read_reference(archive, _read_manifest(archive, source_name, method), method)
    except OSError as error:
        raise InputError(
            f"Cannot read {source_name}: {error.strerror or error}.", code="unreadable_file"
        ) from error
    except (zipfile.BadZipFile, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{source_name} is corrupt or is not a mixtruth reference ({error}). "
            "Train or copy it again.",
            code="corrupt_reference",
        ) from error


def _read_manifest(archive: zipfile.ZipFile, source_name: str, method: str) -> dict[str, Any]:
    if (size := sum(member.file_size for member in archive.infolist())) > MAX_BYTES:
        raise InputError(
            f"{source_name} has {size:,} uncompressed bytes, but the limit for a reference is "
            f"{MAX_BYTES:,}. Train or copy it again.",
            code="reference_too_large",
        )
    manifest = json.loads(archive.read("manifest.json"))
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{source_name} has format version {manifest['format_version']}, but this mixtruth "
            f"reads up to {FORMAT_VERSION}. Upgrade mixtruth.",
            code="unsupported_reference_format",
        )
    if method not in manifest["methods"]:
        raise NotApplicableError(
            f"{source_name} was trained for {', '.join(manifest['methods'])}, not {method}. "
            "Select one of those methods, or train it again.",
            code="method_not_trained",
        )
    return manifest


def _read_reference(archive: zipfile.ZipFile, manifest: dict[str, Any], method: str) -> Reference:
    entry = manifest["methods"][method]
    tables = {
        name: _read_table(archive.read(f"{method}/{name}.parquet")) for name in entry["tables"]
    }
    translation = entry["translation"] and {
        node: tuple(outputs) for node, outputs in entry["translation"].items()
    }
    reference = Reference(
        entry["name"], method, tables, translation, tuple(entry["sources"]), entry["credits"]
    )
    if manifest["format_version"] == 1:
        return replace(reference, species=infer_species(reference.genes))
    if entry["species"] not in (None, *get_args(Species)):
        raise ValueError(f"unknown species {entry['species']!r}")
    tree = CellTypeTree.from_records(entry["tree"])
    # The shared instance has already built its label index.
    tree = DEFAULT_TREE if list(tree.values()) == list(DEFAULT_TREE.values()) else tree
    return replace(reference, species=entry["species"], tree=tree)


def _read_table(content: bytes) -> pd.DataFrame:
    # pandas.read_parquet imports pyarrow.dataset, which takes longer than the read itself.
    return pq.ParquetFile(pa.BufferReader(content)).read().to_pandas()
