"""The original authors' references: downloaded at a pinned commit, converted once and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.errors import InputError
from mixtruth.core.files import write_file_atomically
from mixtruth.core.species import Species
from mixtruth.core.translation import load_published_translation
from mixtruth.io.downloads import fetch_file, get_cache_directory
from mixtruth.references import archive
from mixtruth.references.reference import Reference, Tables

CONVERSION_VERSION = 1
"""Increment it when a conversion changes, to invalidate cached copies."""

type PinnedFile = tuple[str, str, str, str]
"""A GitHub repository, a commit, a path and the file's SHA-256."""


@dataclass(frozen=True)
class Repository:
    name: str
    commit: str

    def pin_file(self, path: str, sha256: str) -> PinnedFile:
        return self.name, self.commit, path, sha256


IMMUNEDECONV = Repository("omnideconv/immunedeconv", "6f6f66ea5dd549ae5f1c99d32f9b6aeee3d1f15a")
"""An R package that redistributes the data files of several methods."""


@dataclass(frozen=True, kw_only=True)
class PublishedReference:
    """The origin of a reference. Its translation is data/translations/NAME.tsv.

    NAME is the name of the reference, or that of the method for the reference `published`.
    """

    files: tuple[PinnedFile, ...]
    convert: Callable[..., Tables]
    """Takes the local path of each of `files`."""
    credits: str
    sources: tuple[str, ...] = ()
    """The public sets of purified profiles that its authors built it from."""
    species: Species = "human"
    is_restricted: bool = False
    """Whether the user must accept its licence first."""


def load_published_reference(
    method: str, name: str, published: PublishedReference, *, accept_licence: bool = False
) -> Reference:
    """Load `published` from the cache, after downloading and converting it if necessary."""
    if published.is_restricted and not accept_licence:
        raise InputError(
            f"The {method} reference {name!r} requires that you accept its licence. "
            f"{published.credits} If that covers your use, add --accept-licence "
            "(accept_licence=True in Python); otherwise use the reference 'builtin'.",
            code="licence_not_accepted",
        )
    return _load_through_cache(method, name, published, get_cache_directory())


@cache
def _load_through_cache(
    method: str, name: str, published: PublishedReference, cache_directory: Path
) -> Reference:
    key = hashlib.sha256(repr((CONVERSION_VERSION, published.files)).encode()).hexdigest()[:12]
    cache_path = cache_directory / "references" / f"{method}-{name}-{key}{archive.SUFFIX}"
    try:
        reference = archive.unpack_reference(cache_path, method)
    except InputError:  # The cached copy is missing or corrupt.
        tables = published.convert(*(fetch_file(*file) for file in published.files))
        content = archive.pack_references([Reference(name, method, tables)])
        # An unwritable cache only causes the conversion to be repeated.
        with suppress(InputError), write_file_atomically(cache_path) as temporary_path:
            temporary_path.write_bytes(content)
        reference = archive.unpack_reference(content, method)
    return replace(
        reference,
        translation=load_published_translation(method if name == "published" else name),
        sources=published.sources,
        credits=published.credits,
        species=published.species,
        tree=DEFAULT_TREE,
    )


def read_published_tsv(path: Path, **read_options: Any) -> pd.DataFrame:
    """Read a pinned file, whose layout is known. No gene symbol is parsed as missing."""
    return pd.read_csv(path, sep="\t", na_filter=False, **read_options)


def read_published_signature(path: Path) -> pd.DataFrame:
    return read_published_tsv(path, index_col=0).rename_axis("gene").astype(float)
