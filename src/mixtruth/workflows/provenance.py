"""Data provenance. Leakage detection needs a study name that is independent of storage names."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.profile_copies import list_profile_copies
from mixtruth.warehouse.profile_sets import BUILTIN, list_profile_samples

_GENERIC_FILE_STEMS = ("", "expression", "cells", "counts", "matrix", "tpm")


def get_origin(source: Any) -> str:
    """Return the file name or type name of `source`. A full path would be exposed in MLflow."""
    return Path(source).name if isinstance(source, str | os.PathLike) else type(source).__name__


def get_qualified_origin(source: Any) -> str:
    """Return `get_origin(source)`, prefixed with the parent directory if the name is generic."""
    name = get_origin(source)
    is_path = isinstance(source, str | os.PathLike)
    if not is_path or name.partition(".")[0].lower() not in _GENERIC_FILE_STEMS:
        return name
    return f"{Path(source).absolute().parent.name}/{name}".lstrip("/")


def parse_study_name(origin: str) -> str | None:
    """Return the study in "GSE1: counts", "kim_lung/cells.h5ad" or "sorted.tsv".

    Return None for the origin of an in-memory object.
    """
    return next(
        (origin.partition(separator)[0] for separator in ":/." if separator in origin), None
    )


def list_stored_studies(warehouse: Warehouse, set_names: Iterable[str]) -> list[str]:
    """Return the study names in the origins of the stored sets `set_names`, and their copies."""
    names = set(set_names) - {BUILTIN}
    if not names:
        return []
    with warehouse.read() as connection:
        samples = list_profile_samples(connection)
    origins = samples["origin"][samples["profile_set"].isin(names)].unique()
    return [*filter(None, map(parse_study_name, origins)), *list_profile_copies(warehouse, names)]
