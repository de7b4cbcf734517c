"""Trained references in the warehouse. Each is kept as the bytes of its .mixref file."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from hashlib import sha256
from typing import Any

import pandas as pd
from sqlmodel import SQLModel

from mixtruth.core.digests import to_json
from mixtruth.core.errors import build_unknown_name_error
from mixtruth.core.notes import Note
from mixtruth.references import archive
from mixtruth.references.reference import Reference
from mixtruth.warehouse.database import Connection, Warehouse, fetch_one_row
from mixtruth.warehouse.models import make_id_field, make_text_list_field, make_timestamp_field
from mixtruth.warehouse.names import build_name_taken_error
from mixtruth.warehouse.notes import encode_notes
from mixtruth.warehouse.transaction import Transaction


class ReferenceRow(SQLModel, table=True):
    __tablename__ = "trained_references"

    reference_id: int = make_id_field()
    reference: str
    methods: list[str] = make_text_list_field()
    sources: list[str] = make_text_list_field()
    parameters: str
    notes: list[str] = make_text_list_field()
    note_codes: list[str] = make_text_list_field()
    note_severities: list[str] = make_text_list_field()
    checksum: str
    created_at: datetime = make_timestamp_field()


def save_reference(
    transaction: Transaction,
    references: Sequence[Reference],
    *,
    parameters: Mapping[str, Any],
    notes: Sequence[Note] = (),
    samples: pd.DataFrame | None = None,
    replace: bool = False,
) -> None:
    """Store the parts of one reference. Saving the same content again changes nothing.

    `samples` has the rows of `training_samples`.
    """
    name, content = references[0].name, archive.pack_references(references)
    checksum = sha256(content).hexdigest()
    query = "SELECT checksum, reference_id FROM trained_references WHERE reference = ?"
    if existing := fetch_one_row(transaction.execute(query, [name])):
        if existing[0] == checksum:
            _save_training_samples(transaction, existing[1], references, samples)
            return
        if not replace:
            raise build_name_taken_error("reference", name)
        delete_reference(transaction, name)
    reference_id = transaction.add(
        ReferenceRow,
        reference=name,
        methods=[reference.method for reference in references],
        sources=list(references[0].sources),
        parameters=to_json(parameters),
        checksum=checksum,
        **encode_notes(notes),
    ).reference_id
    transaction.execute("INSERT INTO reference_files VALUES (?, ?)", [reference_id, content])
    _save_training_samples(transaction, reference_id, references, samples)
    for reference in references:
        markers = _extract_markers(reference)
        transaction.insert(
            "reference_genes", markers, reference_id=reference_id, method=reference.method
        )


def require_same_parameters(
    connection: Connection, name: str, parameters: Mapping[str, Any]
) -> None:
    """Raise if a reference `name` exists and was trained with other values of `parameters`."""
    query = "SELECT parameters FROM trained_references WHERE reference = ?"
    if row := fetch_one_row(connection.execute(query, [name])):
        stored = json.loads(row[0])
        if to_json({key: stored.get(key) for key in parameters}) != to_json(parameters):
            raise build_name_taken_error("reference", name)


def save_builtin_genes(transaction: Transaction, references: Sequence[Reference]) -> None:
    """Replace the stored signatures and markers of the built-in reference."""
    transaction.execute("DELETE FROM builtin_reference_genes")
    for reference in references:
        markers = _extract_markers(reference)
        transaction.insert("builtin_reference_genes", markers, method=reference.method)


def _save_training_samples(
    transaction: Transaction,
    reference_id: int,
    references: Sequence[Reference],
    samples: pd.DataFrame | None,
) -> None:
    query = "FROM reference_fingerprints WHERE reference_id = ?"
    if samples is None or transaction.execute(query, [reference_id]).fetchall():
        return
    fingerprints = pd.DataFrame(
        {"reference": part.name, "method": part.method, "fingerprint": part.digest}
        for part in references
    )
    transaction.insert("reference_fingerprints", fingerprints, reference_id=reference_id)
    transaction.insert("training_samples", samples, reference_id=reference_id)


def _extract_markers(reference: Reference) -> pd.DataFrame:
    """Return the columns `cell_type`, `gene` and, for a signature matrix, `value`."""
    tables = reference.tables
    matrix = tables.get("signature")
    if "profiles" in tables and list(tables.get("markers", ())) == ["gene"]:
        matrix = tables["profiles"].loc[tables["markers"]["gene"]]
    if matrix is not None:
        return matrix.rename_axis("gene").reset_index().melt("gene", var_name="cell_type")
    gene_sets = tables.get("signatures", tables.get("markers", pd.DataFrame()))
    return gene_sets.reindex(columns=["cell_type", "gene"]).dropna().drop_duplicates()


def load_reference_content(connection: Connection, name: str) -> bytes | None:
    query = (
        "SELECT content FROM trained_references JOIN reference_files USING (reference_id) "
        "WHERE reference = ?"
    )
    row = fetch_one_row(connection.execute(query, [name]))
    return row[0] if row else None


def find_reference(warehouse: Warehouse, name: str, method: str) -> Reference | None:
    """Return the part for `method` of the trained reference `name`; None if there is none."""
    if not warehouse.database_path.exists():
        return None
    with warehouse.read() as connection:
        content = load_reference_content(connection, name)
    return None if content is None else archive.unpack_reference(content, method)


def require_reference(connection: Connection, name: str) -> int:
    rows = connection.execute("SELECT reference, reference_id FROM trained_references").fetchall()
    if name not in (ids := dict(rows)):
        raise build_unknown_name_error("trained reference", name, sorted(ids))
    return ids[name]


def delete_reference(transaction: Transaction, name: str) -> None:
    """Delete the reference `name`. Runs that used it are kept, and record its checksum."""
    reference_id = require_reference(transaction.connection, name)
    for table in ("reference_genes", "reference_files", "trained_references"):
        transaction.execute(f"DELETE FROM {table} WHERE reference_id = ?", [reference_id])
