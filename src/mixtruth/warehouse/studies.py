"""Studies and their files in the warehouse."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from mixtruth.core.digests import compute_digest, get_code_version, to_json
from mixtruth.warehouse.database import Connection
from mixtruth.warehouse.models import StudyRow, get_utc_now
from mixtruth.warehouse.tags import save_tags
from mixtruth.warehouse.transaction import Transaction
from mixtruth.warehouse.user_tables import insert_study_rows

Owner = Literal["benchmark", "study"]


def save_study(
    transaction: Transaction,
    study: str,
    parameters: Mapping[str, Any],
    runs: Iterable[tuple[str, int]],
    metrics: pd.DataFrame,
    tables: Mapping[str, pd.DataFrame],
    tags: Mapping[str, str],
) -> int:
    """Return the study's id, which is the existing one if parameters, runs and results match."""
    members = pd.DataFrame(list(runs), columns=["entrant", "run_id"])
    contents = [*map(_to_hashable, tables.values()), *([tags] if tags else [])]
    key = compute_digest(study, parameters, members, metrics, list(tables), *contents)
    [(updated_count,)] = transaction.execute(
        "UPDATE studies SET last_asked_at = ? WHERE study_key = ?", [get_utc_now(), key]
    ).fetchall()
    if updated_count:
        query = "SELECT study_id FROM studies WHERE study_key = ?"
        return transaction.execute(query, [key]).fetchall()[0][0]
    study_id = transaction.add(
        StudyRow,
        study_key=key,
        study=study,
        parameters=to_json(parameters),
        result_tables=list(tables),
        code_version=get_code_version(),
    ).study_id
    transaction.insert("study_runs", members, study_id=study_id)
    transaction.insert("study_metrics", metrics, study_id=study_id)
    for table, rows in tables.items():
        insert_study_rows(transaction, table, rows, study_id)
    save_tags(transaction, "study", study_id, tags)
    return study_id


def _to_hashable(table: pd.DataFrame) -> pd.DataFrame:
    """Replace the lists, arrays and dictionaries in `table`, which pandas cannot hash, by JSON."""

    def encode_value(value: Any) -> Any:
        value = value.tolist() if isinstance(value, np.ndarray) else value
        return value if isinstance(value, Hashable) else to_json(value)

    names = table.columns[table.dtypes.map(pd.api.types.is_object_dtype)]
    return table.assign(**{name: table[name].map(encode_value) for name in names})


def save_artifacts(
    transaction: Transaction, owner: Owner, owner_id: int, files: Mapping[str, bytes]
) -> None:
    """Store `files`, replacing any of the same name and owner."""
    for name, content in files.items():
        key = [owner, owner_id, name]
        transaction.execute(
            "DELETE FROM artifacts WHERE owner = ? AND owner_id = ? AND name = ?", key
        )
        transaction.execute("INSERT INTO artifacts VALUES (?, ?, ?, ?)", [*key, content])


def load_artifacts(connection: Connection, owner: Owner, owner_id: int) -> dict[str, bytes]:
    """Return the figures and reports attached to a benchmark or study, by file name."""
    query = "SELECT name, content FROM artifacts WHERE owner = ? AND owner_id = ? ORDER BY name"
    return dict(connection.execute(query, [owner, owner_id]).fetchall())
