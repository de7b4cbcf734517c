"""Runs in the warehouse: one method with one reference on one dataset."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from mixtruth.core.digests import to_json
from mixtruth.core.estimates import Estimate
from mixtruth.warehouse.database import Connection, fetch_record, make_selector
from mixtruth.warehouse.datasets import load_sample_names
from mixtruth.warehouse.frames import to_long, to_wide
from mixtruth.warehouse.models import RunRow
from mixtruth.warehouse.notes import decode_notes, encode_notes
from mixtruth.warehouse.transaction import Transaction
from mixtruth.warehouse.trees import load_tree, save_tree


@dataclass(frozen=True, eq=False)
class RunOutcome:
    """A run that is not stored yet."""

    fields: dict[str, Any]
    """The columns of its row that do not come from the estimate, and `provenance`: its row of
    `run_provenance`."""
    estimate: Estimate | None


def find_runs(connection: Connection, keys: Iterable[str]) -> dict[str, int]:
    """Return the run id for each stored key. Failures are not cached, as they may be transient."""
    rows = connection.execute(
        """
        SELECT run_key, min(run_id) FROM runs
        WHERE run_key IN (SELECT unnest(?::VARCHAR[])) AND status <> 'failed'
        GROUP BY run_key
        """,
        [list(keys)],
    )
    return dict(rows.fetchall())


def save_runs(transaction: Transaction, outcomes: Sequence[RunOutcome]) -> dict[str, int]:
    """Return the id for each key. A run that another process has stored is not duplicated."""
    ids = find_runs(transaction.connection, (outcome.fields["run_key"] for outcome in outcomes))
    new_outcomes = [outcome for outcome in outcomes if outcome.fields["run_key"] not in ids]
    rows = transaction.add_all(
        RunRow, [_build_row(transaction, outcome) for outcome in new_outcomes]
    )
    parts: dict[str, list[pa.Table]] = {}
    provenance_rows = []
    for outcome, row in zip(new_outcomes, rows, strict=True):
        ids[row.run_key] = row.run_id
        provenance_rows.append({"run_id": row.run_id, **outcome.fields.get("provenance", {})})
        for table, part in _build_long_tables(outcome.estimate) if outcome.estimate else ():
            run_ids = pa.repeat(row.run_id, len(part))
            parts.setdefault(table, []).append(part.append_column("run_id", run_ids))
    transaction.insert("run_provenance", pd.DataFrame(provenance_rows))
    for table, tables in parts.items():
        transaction.insert(table, pa.concat_tables(tables, promote_options="permissive"))
    return ids


def load_estimate(connection: Connection, run_id: int) -> Estimate:
    """Load the estimate of the finished run `run_id`."""
    select = make_selector(connection, "run_id", run_id)
    row = fetch_record(select("* EXCLUDE (log)", "runs"))
    assert row is not None
    samples = load_sample_names(connection, row["dataset_id"])
    values = select("sample, cell_type, value", "run_values").to_arrow_table()
    numbers = select("sample, detail, value", "run_details", "AND text IS NULL").to_arrow_table()
    texts = select("sample, detail, text", "run_details", "AND text IS NOT NULL").to_arrow_table()
    return decode_estimate(
        row,
        values=to_wide(values, samples, row["cell_types"]),
        details=to_wide(numbers, samples, row["detail_names"]).assign(**to_wide(texts, samples)),
        coverage=select("output, wanted, found", "run_coverage").df().set_index("output"),
        tree=load_tree(connection, row["tree_id"]),
    )


def encode_estimate(estimate: Estimate) -> dict[str, Any]:
    """Return the columns of `runs` that describe `estimate`, as JSON-serialisable values."""
    return {
        "used_options": to_json(dict(estimate.options)),
        "measure": estimate.measure,
        "cell_types": list(estimate.values.columns),
        "detail_names": list(estimate.details.columns),
        **encode_notes(estimate.notes),
    }


def decode_estimate(row: Mapping[str, Any], **contents: Any) -> Estimate:
    """Build an estimate from its `row` of `runs` and its `contents`: the frames and the tree."""
    return Estimate(
        measure=row["measure"],
        method=row["method"],
        reference=row["reference"],
        options=json.loads(row["used_options"]),
        notes=decode_notes(row),
        **contents,
    )


def _build_row(transaction: Transaction, outcome: RunOutcome) -> dict[str, Any]:
    if outcome.estimate is None:
        return outcome.fields
    tree_id = save_tree(transaction, outcome.estimate.tree)
    return outcome.fields | encode_estimate(outcome.estimate) | {"tree_id": tree_id}


def _build_long_tables(estimate: Estimate) -> Iterable[tuple[str, pa.Table]]:
    yield "run_values", to_long(estimate.values.astype(float), "cell_type", "value")
    numbers = estimate.details.select_dtypes(["number", "bool"])
    texts = estimate.details.drop(columns=numbers.columns)
    if not numbers.empty:
        yield "run_details", to_long(numbers.astype(float), "detail", "value")
    if not texts.empty:
        yield "run_details", to_long(texts, "detail", "text")
    if not estimate.coverage.empty:
        coverage = {name: estimate.coverage[name].astype(int) for name in ("wanted", "found")}
        outputs = pd.Series(estimate.coverage.index, dtype=object).map(str).tolist()
        yield "run_coverage", pa.table({"output": outputs, **coverage})
