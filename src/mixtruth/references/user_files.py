"""References from users' files and tables, validated before any fitting.

Every method module imports this one, so the table readers are imported where they are used.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.genes import infer_species
from mixtruth.core.layouts import find_layout
from mixtruth.core.translation import derive_translation
from mixtruth.references.reference import (
    LOG_SCALE_THRESHOLD,
    MAX_TYPE_COUNT,
    Reference,
    ReferenceSource,
    Tables,
)


def read_signature_tables(source: ReferenceSource) -> Tables:
    """Read a matrix of genes x cell types as the table `signature`."""
    from mixtruth.io.expression.matrices import read_matrix

    source_name = str(source) if isinstance(source, Path) else "The reference table"
    return {"signature": validate_signature(read_matrix(source), source_name)}


def read_marker_tables(source: ReferenceSource) -> Tables:
    """Read marker genes as the table `markers`, with the columns `cell_type` and `gene`."""
    from mixtruth.references.marker_files import read_markers

    return {"markers": read_markers(source)}


def build_user_reference(method_name: str, source: ReferenceSource, tables: Tables) -> Reference:
    """Build the reference for `tables`, and infer its translation and species."""
    name = source.name if isinstance(source, Path) else "custom"
    outputs = list(_list_outputs(tables))
    layout = find_layout(outputs)
    if layout and not layout.missing_outputs:
        reference = Reference(name, method_name, tables, layout.translation)
    else:
        tree = DEFAULT_TREE.add_subsets(outputs)
        is_signature = any(table.index.name == "gene" for table in tables.values())
        translation = derive_translation(outputs, additive=is_signature, disjoint=is_signature)
        reference = Reference(name, method_name, tables, translation, tree=tree)
    return replace(reference, species=infer_species(reference.genes))


def validate_signature(table: pd.DataFrame, source_name: str) -> pd.DataFrame:
    """Return `table` as floats with one row per gene. Raise `InputError` if it is invalid."""
    signature = table.rename(index=str, columns=str).rename_axis(index="gene", columns=None)
    signature = signature.astype(float)
    _check_shape(signature, source_name)
    _check_values(signature, source_name)
    _check_columns(signature, source_name)
    if signature.index.is_unique:
        return signature
    signature = signature[~signature.reset_index().duplicated().to_numpy()]
    if (is_duplicate := signature.index.duplicated()).any():
        raise InputError(
            f"{source_name} lists {format_examples(signature.index[is_duplicate].unique())} more "
            "than once, with different values. Keep one row per gene.",
            code="duplicate_signature_gene",
        )
    return signature


def _check_shape(signature: pd.DataFrame, source_name: str) -> None:
    gene_count, type_count = signature.shape
    if type_count < 2 or gene_count <= type_count:
        raise InputError(
            f"{source_name} has {gene_count:,} rows and {type_count:,} columns. A signature "
            "requires genes in rows, at least two cell types in columns, and more genes than "
            "cell types.",
            code="invalid_signature_shape",
        )
    if type_count > MAX_TYPE_COUNT:
        raise InputError(
            f"{source_name} has {type_count:,} columns, but the limit is {MAX_TYPE_COUNT} cell "
            "types. If the columns are samples or cells, create a reference with `mixtruth train`.",
            code="too_many_cell_types",
        )


def _check_values(signature: pd.DataFrame, source_name: str) -> None:
    values = signature.to_numpy()
    for is_invalid, problem, code in (
        (~np.isfinite(values), "no finite number", "missing_signature_value"),
        (values < 0, "a negative value", "negative_signature_value"),
    ):
        if is_invalid.any():
            row, column = np.argwhere(is_invalid)[0]
            raise InputError(
                f"{source_name} has {problem} for {signature.index[row]!r} in "
                f"{signature.columns[column]!r}. Every entry of a signature must be linear "
                "expression, such as TPM.",
                code=code,
            )
    if values.max() < LOG_SCALE_THRESHOLD:
        raise InputError(
            f"{source_name} has a maximum of {values.max():.3g}, so it looks logged or rescaled. "
            "A signature requires linear expression: invert the log, or scale it to TPM.",
            code="log_scale_signature",
        )


def _check_columns(signature: pd.DataFrame, source_name: str) -> None:
    for is_invalid, problem, code in (
        (signature.columns.duplicated(), "appears twice", "duplicate_cell_type"),
        (~signature.to_numpy().any(axis=0), "is all zeros", "empty_signature_column"),
        (signature.T.duplicated().to_numpy(), "equals an earlier column", "identical_cell_types"),
    ):
        if is_invalid.any():
            raise InputError(
                f"{source_name}: the column {format_examples(signature.columns[is_invalid], 1)} "
                f"{problem}. Provide one distinct profile per cell type; `mixtruth train` computes "
                "them from replicates.",
                code=code,
            )


def _list_outputs(tables: Tables) -> Iterable[str]:
    for table in tables.values():
        if table.index.name == "gene":
            return table.columns
        if "cell_type" in table:
            return table["cell_type"].unique()
    return ()
