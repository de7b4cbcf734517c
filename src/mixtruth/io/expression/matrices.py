"""Loading a numeric matrix from any source, with genes as its rows."""

import re
from typing import Any

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.input_options import InputOptions
from mixtruth.io.expression.containers.opening import open_container
from mixtruth.io.expression.frames import read_frame
from mixtruth.io.expression.nanostring import drop_control_probes
from mixtruth.io.expression.orientation import orient_genes_as_rows
from mixtruth.io.expression.quantifiers import read_directory, read_sample_file
from mixtruth.io.expression.raw import RawMatrix
from mixtruth.io.expression.sample_columns import select_sample_columns
from mixtruth.io.expression.soft import read_soft_matrix
from mixtruth.io.sources import detect_file_kind, to_path
from mixtruth.io.tables.parquet import read_parquet

_UNIT_NAME = re.compile(r"(?<![a-z])(tpm|[fr]pkm|cpm|(read_?)?counts?)(?![a-z])", re.IGNORECASE)


def read_matrix(source: Any) -> pd.DataFrame:
    """Return genes x columns, without mapping ids or changing values."""
    raw = load_matrix(source, InputOptions())
    values = np.asarray(raw.values[:, :], dtype=np.float64)
    frame = pd.DataFrame(values, index=raw.row_ids, columns=raw.columns, copy=False)
    is_blank = np.isnan(values).all(axis=1)
    return frame[~is_blank] if is_blank.any() else frame


def load_matrix(
    source: Any,
    options: InputOptions,
    probe_ids: pd.Index | None = None,
    *,
    allow_duplicate_samples: bool = False,
) -> RawMatrix:
    """Return genes (or `probe_ids`) x samples, with one label column and valid sample names."""
    if isinstance(source, RawMatrix):
        return source
    raw = _read_source(source, options, probe_ids)
    if raw.columns.empty:
        raise InputError(
            f"{raw.source_name} has no numeric column. Expected one per sample.",
            code="no_numeric_columns",
        )
    raw = orient_genes_as_rows(drop_control_probes(raw), probe_ids)
    raw = select_sample_columns(raw)
    _check_sample_names(raw, allow_duplicate_samples)
    _check_single_unit(raw)
    return raw


def _read_source(source: Any, options: InputOptions, probe_ids: pd.Index | None) -> RawMatrix:
    with open_container(source, options.layer) as container:
        if container:
            return container.to_matrix(options.layer)
    if options.layer is not None:
        raise InputError(
            f"Cannot read layer {options.layer!r}: a table has none. Omit --layer.",
            code="layer_not_supported",
        )
    if isinstance(source, pd.Series):
        source = source.to_frame("sample" if source.name is None else source.name)
    if isinstance(source, pd.DataFrame):
        return read_frame(source, "The expression table")
    path = to_path(source)
    if (kind := detect_file_kind(path)) == "directory":
        return read_directory(path, options.species)
    if kind == "parquet":
        return read_frame(read_parquet(path), str(path))
    soft_matrix = read_soft_matrix(path, probe_ids=probe_ids) if kind == "text" else None
    return soft_matrix or read_sample_file(path)


def _check_sample_names(raw: RawMatrix, allow_duplicates: bool) -> None:
    if (raw.columns == "").any():
        sample_number = raw.columns.tolist().index("") + 1
        raise InputError(
            f"{raw.source_name}: sample {sample_number} has values but no name. Add one.",
            code="unnamed_sample",
        )
    if raw.columns.has_duplicates and not allow_duplicates:
        duplicates = raw.columns[raw.columns.duplicated()].unique()
        raise InputError(
            f"{raw.source_name} has several samples called {format_examples(duplicates)}. "
            "Make the sample names unique.",
            code="duplicate_samples",
        )


def _check_single_unit(raw: RawMatrix) -> None:
    """Reject tables with both counts and FPKM, which sequencing services often deliver."""
    columns_by_sample: dict[str, list[str]] = {}
    for column in filter(_UNIT_NAME.search, raw.columns.unique()):
        columns_by_sample.setdefault(_UNIT_NAME.sub("", column), []).append(column)
    for columns in columns_by_sample.values():
        if len(columns) > 1:
            raise InputError(
                f"{raw.source_name} has its samples in several units ({format_examples(columns)}). "
                "Keep the columns of one unit, preferably TPM.",
                code="mixed_units",
            )
