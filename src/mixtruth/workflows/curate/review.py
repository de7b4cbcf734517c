"""Review: list the distinct annotations, and record a reviewer's decisions on them."""

import getpass
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import pandas as pd
import pyarrow as pa

from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.files import PathLike
from mixtruth.core.ontology import load_ontology
from mixtruth.core.species import Species
from mixtruth.geo.labelling import require_species
from mixtruth.geo.reconciliation import find_cell_type_term, name_cell_type
from mixtruth.geo.rules import load_rules
from mixtruth.io.sources import describe_source
from mixtruth.io.tables.reader import find_column, read_table
from mixtruth.warehouse import geo_reviews
from mixtruth.warehouse.database import Warehouse
from mixtruth.workflows.curate.relabel import build_cell_type_table

_DECISION_ALIASES = {
    **dict.fromkeys(["accept", "accepted", "a", "yes", "y", "ok", "keep"], "accepted"),
    **dict.fromkeys(["reject", "rejected", "r", "no", "n", "none"], "rejected"),
    **dict.fromkeys(["undo", "undone"], "undone"),
}


@dataclass
class CellTypeResolver:
    """Resolves a reviewer's names: scanned types, the tree's aliases, then the Cell Ontology."""

    scanned_types: set[str]
    _new_terms: dict[str, str | None] = field(default_factory=dict)

    def resolve(self, name: str) -> str:
        cell_type = name if name in self.scanned_types else DEFAULT_TREE.find_cell_type(name)
        if cell_type is None and (term_id := find_cell_type_term(name)):
            cell_type = name_cell_type(term_id)
            if cell_type not in self.scanned_types:
                self._new_terms[cell_type] = term_id
        if cell_type is None:
            valid_names = dict.fromkeys([*DEFAULT_TREE, *self.scanned_types])
            raise build_unknown_name_error("cell type", name, valid_names)
        return cell_type

    def build_new_rows(self) -> dict[str, pa.Table]:
        """Return, by table, the rows that define the resolved types which no scan has stored."""
        if not self._new_terms:
            return {}
        term_ids = filter(None, self._new_terms.values())
        return {
            "geo_cell_types": build_cell_type_table(self._new_terms, load_rules()),
            "ontology_terms": load_ontology().build_term_table(term_ids),
        }


def curate_review(
    warehouse: Warehouse,
    *,
    cell_type: str | None = None,
    everything: bool = False,
    limit: int | None = None,
    species: Species = "human",
    series: str | None = None,
    unmatched: bool = False,
) -> pd.DataFrame:
    """Implement `Workspace.curate_review`."""
    require_species(species)
    warehouse.require_exists()
    series = series and series.strip().upper()
    with warehouse.read() as connection:
        if cell_type is not None:
            resolver = CellTypeResolver(geo_reviews.list_scanned_cell_types(connection))
            cell_type = resolver.resolve(cell_type)
        if series and not geo_reviews.find_series_suggestions(connection, [series]):
            raise InputError(
                f"No scanned sample is in the series {series!r}. Scan it first.",
                code="unknown_series",
            )
        queue = geo_reviews.load_review_queue(
            connection, include_all=everything, species=species, series=series, unmatched=unmatched
        )
    if cell_type:
        suggested_types = queue["suggested"].unique()
        subtypes = [name for name in suggested_types if DEFAULT_TREE.is_within(name, cell_type)]
        queue = queue[queue["suggested"].isin(subtypes)]
    if not everything:
        queue = queue.drop(columns=["cell_type", "reviewer", "decided_at"])
    queue.insert(1, "decision", "")
    return queue.assign(note="").iloc[:limit].reset_index(drop=True)


def curate_decide(
    warehouse: Warehouse,
    decisions: PathLike | pd.DataFrame | Mapping[str, str],
    *,
    reviewer: str | None = None,
) -> pd.DataFrame:
    """Implement `Workspace.curate_decide`. All decisions are validated before any is stored."""
    sheet = _read_sheet(decisions)
    warehouse.require_exists()
    with warehouse.read() as connection:
        targets = geo_reviews.find_decision_targets(connection, sheet["id"])
        series = geo_reviews.find_series_suggestions(connection, sheet["id"])
        resolver = CellTypeResolver(geo_reviews.list_scanned_cell_types(connection))
    reviewer = (reviewer or "").strip() or _get_login_name()
    records_by_id: dict[str, list[dict[str, Any]]] = {}
    for target_id, decision_text, sheet_suggestion, note in sheet.itertuples(index=False):
        target = targets.get(target_id.lower())
        if target and sheet_suggestion and sheet_suggestion != target["suggested"]:
            raise InputError(
                f"The suggested type of {target_id} was changed to {sheet_suggestion!r}. To "
                f"relabel it, restore {target['suggested']!r} and put the type under `decision`.",
                code="suggestion_modified",
            )
        if not decision_text:
            continue
        if target is None and target_id.upper() not in series:
            raise InputError(
                f"{target_id!r} is not a scanned sample or series, or a current annotation. If the "
                "rules changed since the sheet was written, write a new one with "
                "`curate review --out`.",
                code="unknown_decision_target",
            )
        gse = target_id.upper()
        groups = [target] if target else _list_series_targets(gse, series[gse], decision_text)
        records = [
            group
            | _parse_decision(target_id, decision_text, group["suggested"], resolver)
            | {"reviewer": reviewer, "note": note or None}
            for group in groups
        ]
        if records_by_id.setdefault(target_id.lower(), records) != records:
            raise InputError(
                f"{target_id} has two different decisions. Keep one of the rows.",
                code="conflicting_decisions",
            )
    if not records_by_id:
        raise InputError(
            "The column `decision` is empty; expected accept, reject or a cell type.",
            code="no_decisions",
        )
    records = list(chain.from_iterable(records_by_id.values()))
    geo_reviews.save_decisions(warehouse, records, resolver.build_new_rows())
    recorded = pd.DataFrame(records)
    recorded["n_samples"] = recorded["samples"].map(len)
    return recorded[["id", "decision", "cell_type", "n_samples", "reviewer", "annotation"]]


def _list_series_targets(
    gse: str, samples_by_type: Mapping[str | None, list[str]], decision_text: str
) -> list[dict[str, Any]]:
    """Accepting a series accepts each suggestion; any other decision covers all its samples."""
    groups = {cell_type: samples for cell_type, samples in samples_by_type.items() if cell_type}
    if not groups or _DECISION_ALIASES.get(decision_text.lower()) != "accepted":
        groups = {"": sorted(chain.from_iterable(samples_by_type.values()))}
    scope = {"id": gse, "gse": gse, "annotation_id": None, "annotation": None}
    return [
        scope | {"suggested": cell_type or None, "samples": samples}
        for cell_type, samples in groups.items()
    ]


def _read_sheet(decisions: PathLike | pd.DataFrame | Mapping[str, str]) -> pd.DataFrame:
    if isinstance(decisions, Mapping):
        decisions = pd.DataFrame(decisions.items(), columns=["id", "decision"])
    table = read_table(decisions)
    columns = {
        "id": find_column(table, "annotation id", "gsm", "id", "gse"),
        **{name: find_column(table, name) for name in ("decision", "suggested", "note")},
    }
    if columns["id"] is None or columns["decision"] is None:
        raise InputError(
            f"{describe_source(decisions, 'The sheet')} has the columns "
            f"{format_examples(table, 8)}; expected `decision` and `annotation_id` or `gsm`.",
            code="missing_column",
        )
    return pd.DataFrame(
        {name: table[column].str.strip() if column else "" for name, column in columns.items()}
    )


def _parse_decision(
    target_id: str, text: str, suggested_type: str | None, resolver: CellTypeResolver
) -> dict[str, Any]:
    decision = _DECISION_ALIASES.get(text.lower())
    if decision == "accepted" and suggested_type is None:
        raise InputError(
            f"{target_id} has no suggested type to accept. Specify its cell type instead.",
            code="no_suggested_type",
        )
    if decision:
        return {
            "decision": decision,
            "cell_type": suggested_type if decision == "accepted" else None,
        }
    try:
        cell_type = resolver.resolve(text)
    except InputError as error:
        raise InputError(
            f"The decision for {target_id} must be accept, reject, undo or a cell type. {error}",
            code="invalid_decision",
        ) from error
    decision = "accepted" if cell_type == suggested_type else "relabelled"
    return {"decision": decision, "cell_type": cell_type}


def _get_login_name() -> str:
    try:
        return getpass.getuser()
    except OSError as error:
        raise InputError(
            "Cannot determine the login name. Pass --reviewer NAME.", code="missing_reviewer"
        ) from error
