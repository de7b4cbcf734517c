"""Expression matrices in the warehouse, as single-precision values in a long table."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mixtruth.core.digests import compute_digest
from mixtruth.core.errors import WorkspaceError
from mixtruth.core.expression import Expression
from mixtruth.warehouse.database import Connection, fetch_record, make_selector
from mixtruth.warehouse.models import MatrixRow
from mixtruth.warehouse.notes import decode_notes, encode_notes
from mixtruth.warehouse.transaction import Transaction

# Format 1 defined these as the input of the digest, so `species` is compared separately.
_METADATA_FIELDS = ("platform", "unit", "scale", "log_offset", "tissue", "as_is")
_MAX_SIMILAR_BASES = 8
_VALUE_SCHEMA = pa.schema(
    {"sample_index": pa.int32(), "gene_index": pa.int32(), "value": pa.float32()}
)


def compute_matrix_checksum(expression: Expression) -> str:
    """Return the `checksum` that the values of `expression` have when they are stored."""
    hasher = hashlib.sha256()
    for values in _iterate_blocks(expression):
        hasher.update(values.data)
    return hasher.hexdigest()


def compute_matrix_digest(expression: Expression) -> str:
    """Return a digest of the values, labels and metadata of `expression`, except its species."""
    checksum = compute_matrix_checksum(expression)
    return compute_digest(checksum, expression.genes, expression.samples, _get_metadata(expression))


def save_matrix(transaction: Transaction, expression: Expression) -> int:
    matrix_id = transaction.add(
        MatrixRow,
        checksum="",
        species=expression.species,
        **encode_notes(expression.notes),
        **_get_metadata(expression),
    ).matrix_id
    for table, column, names in (
        ("matrix_genes", "gene", expression.genes),
        ("matrix_samples", "sample", expression.samples),
    ):
        labels = pd.DataFrame({f"{column}_index": range(len(names)), column: names.astype(str)})
        transaction.insert(table, labels, matrix_id=matrix_id)

    hasher = hashlib.sha256()

    def generate_batches() -> Iterator[pa.RecordBatch]:
        start = 0
        genes = np.arange(len(expression.genes), dtype=np.int32)
        for values in _iterate_blocks(expression):
            hasher.update(values.data)
            samples = np.arange(start, start := start + len(values), dtype=np.int32)
            columns = [
                np.repeat(samples, len(genes)),
                np.tile(genes, len(samples)),
                pa.array(values.ravel(), from_pandas=True),
            ]
            yield pa.record_batch(columns, schema=_VALUE_SCHEMA)

    reader = pa.RecordBatchReader.from_batches(_VALUE_SCHEMA, generate_batches())
    transaction.insert("matrix_values", reader, matrix_id=matrix_id)
    transaction.execute(
        "UPDATE matrices SET checksum = ? WHERE matrix_id = ?", [hasher.hexdigest(), matrix_id]
    )
    return matrix_id


def load_matrix(connection: Connection, matrix_id: int) -> Expression:
    select = make_selector(connection, "matrix_id", matrix_id)
    row = fetch_record(select("*", "matrices"))
    if row is None:
        raise WorkspaceError(
            f"Expression matrix {matrix_id} has been removed from the workspace. Add its dataset "
            "or profile set again.",
            code="matrix_removed",
        )
    genes = select("gene", "matrix_genes", "ORDER BY gene_index").fetchnumpy()["gene"]
    samples = select("sample", "matrix_samples", "ORDER BY sample_index").fetchnumpy()["sample"]

    # A plain scan keeps insertion order, so the keys need not be read; the checksum verifies it.
    values = np.empty(len(samples) * len(genes), dtype=np.float32)
    value_count = 0
    for batch in select("value", "matrix_values").to_arrow_reader():
        part = values[value_count : (value_count := value_count + len(batch))]
        part[:] = batch[0].to_numpy(zero_copy_only=False)[: len(part)]
    if hashlib.sha256(_normalise_nan(values).data).hexdigest() != row["checksum"]:
        raise WorkspaceError(
            f"The values of matrix {matrix_id} do not match their checksum: they were edited or "
            "damaged. Add the dataset or profiles again, with --replace.",
            code="checksum_mismatch",
        )
    return Expression(
        values.reshape(len(samples), len(genes)).T,
        pd.Index(genes, name="gene"),
        pd.Index(samples, name="sample"),
        species=row["species"],
        notes=decode_notes(row),
        **{name: row[name] for name in _METADATA_FIELDS},
    )


def find_similar_bases(connection: Connection, expression: Expression) -> list[int]:
    """Return the latest basis matrices of simulations that have the metadata of `expression`."""
    fields = _get_metadata(expression) | {"species": expression.species}
    conditions = " AND ".join(f"{name} IS NOT DISTINCT FROM ${name}" for name in fields)
    rows = connection.execute(
        f"SELECT matrix_id FROM matrices WHERE {conditions} "
        "AND matrix_id IN (SELECT basis_matrix_id FROM designs) "
        f"ORDER BY matrix_id DESC LIMIT {_MAX_SIMILAR_BASES}",
        fields,
    )
    return [matrix_id for (matrix_id,) in rows.fetchall()]


def delete_matrix(transaction: Transaction, matrix_id: int) -> None:
    for table in ("matrix_values", "matrix_genes", "matrix_samples", "matrices"):
        transaction.execute(f"DELETE FROM {table} WHERE matrix_id = ?", [matrix_id])


def is_species_compatible(stored_species: str | None, expression: Expression) -> bool:
    """Return whether `stored_species` is that of `expression`, or either is unknown."""
    return stored_species is None or expression.species in (None, stored_species)


def _get_metadata(expression: Expression) -> dict[str, Any]:
    return {name: getattr(expression, name) for name in _METADATA_FIELDS}


def _iterate_blocks(expression: Expression) -> Iterator[np.ndarray]:
    """Yield samples x genes blocks. Adding zero converts -0.0, which DuckDB may not preserve."""
    for block in expression.iterate_blocks():
        yield _normalise_nan(np.ascontiguousarray(block.T, dtype=np.float32) + np.float32(0))


def _normalise_nan(values: np.ndarray) -> np.ndarray:
    """Give every NaN in `values` the same bit pattern, so that checksums are comparable."""
    values[np.isnan(values)] = np.nan
    return values
