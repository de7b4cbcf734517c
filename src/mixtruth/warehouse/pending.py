"""Finished runs that could not be stored because the warehouse was locked, or at Ctrl-C."""

import json
from pathlib import Path

import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.digests import to_json
from mixtruth.core.files import write_file_atomically
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.runs import RunOutcome, decode_estimate, encode_estimate, save_runs


def save_pending_runs(warehouse: Warehouse, outcomes: list[RunOutcome]) -> None:
    for outcome in outcomes:
        if estimate := outcome.estimate:
            table = pd.concat({"values": estimate.values, "details": estimate.details}, axis=1)
            table.attrs = {
                "fields": outcome.fields,
                **encode_estimate(estimate),
                "coverage": to_json(estimate.coverage.to_dict("tight")),
                "tree": estimate.tree.to_records(),
            }
            path = warehouse.path / "pending" / f"{outcome.fields['run_key']}.parquet"
            with write_file_atomically(path) as temporary_path:
                table.to_parquet(temporary_path)


def import_pending_runs(warehouse: Warehouse) -> None:
    for path in warehouse.path.glob("pending/[!.]*.parquet"):
        # Under the write lock, so that two processes do not import the same file.
        with warehouse.write() as transaction:
            if outcome := _read_outcome(path):
                save_runs(transaction, [outcome])
        path.unlink(missing_ok=True)


def _read_outcome(path: Path) -> RunOutcome | None:
    """Return None if `path` is missing or damaged; its run is then computed again."""
    try:
        table = pd.read_parquet(path)
    except OSError, ValueError:
        return None
    attributes = table.attrs
    # Release 0.1.0 stored no tree or note codes, and stored `used_options` as `options`.
    estimate = decode_estimate(
        {"used_options": attributes.get("options"), **attributes["fields"], **attributes},
        values=table["values"],
        details=table.get("details", pd.DataFrame(index=table.index)),
        coverage=pd.DataFrame.from_dict(json.loads(attributes["coverage"]), "tight"),
        tree=CellTypeTree.from_records(attributes["tree"])
        if "tree" in attributes
        else DEFAULT_TREE,
    )
    return RunOutcome(attributes["fields"], estimate)
