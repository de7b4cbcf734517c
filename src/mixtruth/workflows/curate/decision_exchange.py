"""Export and import of review decisions, so that a team can share them between workspaces."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.files import PathLike
from mixtruth.core.notes import Note
from mixtruth.io.sources import describe_source
from mixtruth.io.tables.reader import read_table
from mixtruth.warehouse import geo_reviews
from mixtruth.warehouse.database import Warehouse
from mixtruth.workflows.curate.review import CellTypeResolver

_REQUIRED_COLUMNS = ["gsm", "decision", "cell_type", "reviewer", "decided_at"]
_IDENTITY_COLUMNS = ["annotation_id", "gse", "decision", "cell_type", "reviewer", "decided_at"]
_DECISIONS = {"accepted": True, "relabelled": True, "rejected": False, "undone": False}
"""Whether each kind of decision has a cell type."""


@dataclass(frozen=True)
class DecisionImport:
    """The result of importing decisions.

    Attributes
    ----------
    imported
        The rows that were stored: one per decision and sample.
    skipped
        The accessions that this workspace has not scanned.
    notes
        The counts of imported, already present and skipped rows.
    """

    imported: pd.DataFrame
    skipped: tuple[str, ...]
    notes: tuple[Note, ...]


def curate_export_decisions(warehouse: Warehouse) -> pd.DataFrame:
    """Implement `Workspace.curate_export_decisions`."""
    warehouse.require_exists()
    decisions = geo_reviews.load_decisions(warehouse)
    # As text, the time survives a spreadsheet to the microsecond, which orders the decisions.
    times = decisions["decided_at"].dt.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return decisions.assign(decided_at=times)


def curate_import_decisions(
    warehouse: Warehouse, decisions: PathLike | pd.DataFrame
) -> DecisionImport:
    """Implement `Workspace.curate_import_decisions`. Importing twice changes nothing."""
    rows = _read_decisions(decisions)
    warehouse.require_exists()
    with warehouse.read() as connection:
        is_scanned = rows["gsm"].isin(geo_reviews.filter_scanned_samples(connection, rows["gsm"]))
        resolver = CellTypeResolver(geo_reviews.list_scanned_cell_types(connection))
    skipped = tuple(rows.loc[~is_scanned, "gsm"].unique())
    rows = rows[is_scanned]
    cell_types = {name: resolver.resolve(name) for name in rows["cell_type"].unique() if name}
    rows = rows.assign(cell_type=rows["cell_type"].replace(cell_types))
    stored_keys = set(_iterate_keys(geo_reviews.load_decisions(warehouse).fillna("")))
    imported = rows.loc[[key not in stored_keys for key in _iterate_keys(rows)]]
    if len(imported):
        groups = imported.groupby([*_IDENTITY_COLUMNS, "annotation", "note"], sort=False)
        records = [_build_record(group) for _, group in groups]
        geo_reviews.save_decisions(warehouse, records, resolver.build_new_rows())
    message = (
        f"Imported {len(imported):,} decisions on samples; "
        f"{len(rows) - len(imported):,} were already present."
    )
    notes = [Note("imported_decisions", "info", message)]
    if skipped:
        message = (
            f"Skipped {len(skipped):,} samples that this workspace lacks "
            f"({format_examples(skipped)}). Scan them and import again."
        )
        notes.append(Note("skipped_samples", "warning", message))
    return DecisionImport(imported.reset_index(drop=True), skipped, tuple(notes))


def _iterate_keys(rows: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    return rows[["gsm", *_IDENTITY_COLUMNS]].itertuples(index=False, name=None)


def _build_record(rows: pd.DataFrame) -> dict[str, Any]:
    record = {name: value or None for name, value in rows.iloc[0].drop("gsm").items()}
    return record | {
        "samples": list(rows["gsm"]),
        "decided_at": rows["decided_at"].iloc[0].to_pydatetime(),
    }


def _read_decisions(source: PathLike | pd.DataFrame) -> pd.DataFrame:
    table, source_name = read_table(source), describe_source(source, "The table")
    if missing := [name for name in _REQUIRED_COLUMNS if name not in table]:
        raise InputError(
            f"{source_name} lacks the columns {format_examples(missing)}. Write it with "
            "`curate review --export`, or record a review sheet with --apply.",
            code="missing_column",
        )
    table = table.reindex(columns=["gsm", *_IDENTITY_COLUMNS, "annotation", "note"], fill_value="")
    times = pd.to_datetime(table["decided_at"], format="ISO8601", utc=True, errors="coerce")
    is_valid = times.notna() & (table["reviewer"] != "")
    is_valid &= table["decision"].map(_DECISIONS) == (table["cell_type"] != "")
    if not is_valid.all():
        row = table[~is_valid].iloc[0]
        raise InputError(
            f"{source_name} has an invalid decision: {row[_REQUIRED_COLUMNS].to_dict()}. Expected "
            "a reviewer, an ISO time, and accepted or relabelled with a cell type, or rejected or "
            "undone without one.",
            code="invalid_decision",
        )
    return table.assign(decided_at=times.dt.tz_localize(None)).drop_duplicates()
