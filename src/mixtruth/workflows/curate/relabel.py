"""Labelling for the warehouse: the workspace's rule set, staged labels and relabelling."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.core.cell_types import DEFAULT_TREE, LEVELS
from mixtruth.core.errors import InputError
from mixtruth.core.files import PathLike
from mixtruth.core.notes import Note
from mixtruth.core.ontology import load_ontology
from mixtruth.core.progress import track_progress
from mixtruth.core.species import Species
from mixtruth.geo.labelling import ORGANISMS, count_statuses, label_samples
from mixtruth.geo.reconciliation import find_tree_term
from mixtruth.geo.rule_files import BUILTIN_RULE_SETS
from mixtruth.geo.rules import RuleSet, load_rules
from mixtruth.io.tables.batches import BATCH_ROW_COUNT
from mixtruth.warehouse import geo_labels
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.geo_scans import StagedScan, get_latest_scan_id, save_scans


@dataclass(frozen=True)
class Scan:
    """The result of a scan.

    Attributes
    ----------
    sources
        One row per `source`: the counts `samples`, `labelled`, `review` and `excluded`.
    notes
        Problems in the sources, and the labelled samples that the default export omits.
    changes
        After relabelling, one row per kind of change: `old_status`, `old_type`, `new_status`,
        `new_type`, `n_samples`, `n_decided` (whose decision still holds) and an `example`.
        None if sources were scanned.
    """

    sources: pd.DataFrame
    notes: tuple[Note, ...]
    changes: pd.DataFrame | None = None


def resolve_rules(warehouse: Warehouse, rules: PathLike | None) -> tuple[RuleSet, list[Note]]:
    """Load `rules`, or else the rule set of the workspace's latest scan, as it was then."""
    stored = geo_labels.get_latest_rules(warehouse) if rules is None else None
    if stored is None:
        return load_rules() if rules is None else load_rules(rules), []
    version, source, text = stored
    source = source or version.partition("@")[0]
    if text is None and source not in BUILTIN_RULE_SETS:
        raise InputError(
            f"The latest scan used the rule set {version}, which mixtruth 0.1.0 did not store. "
            "Pass its file with --rules once, or --rules mixtruth for the default.",
            code="unknown_rule_set",
        )
    notes = []
    if text is not None:
        message = f"Using the workspace's rules, {version}."
        path = Path(source)
        if path.is_file() and path.read_text(encoding="utf-8-sig", errors="replace") != text:
            message += f" {path} has changed since; pass it with --rules to apply the edit."
        notes.append(Note("stored_rules", "info", message))
    return load_rules(source, text), notes


def create_staged_scan(source: str, rules: RuleSet) -> StagedScan:
    return StagedScan(source, rules.version, rules.source, rules.text)


def stage_labels(
    staged: StagedScan, samples: pa.Table, rules: RuleSet, species: Species = "human"
) -> tuple[Counter[str], pa.ChunkedArray]:
    """Stage the labels of `samples`. Return the status counts, and the organisms to store."""
    if not len(samples):
        return Counter(), samples["organism"]
    labels = label_samples(samples, rules, species)
    table = labels.samples.select(["status", "cell_type", "reason", "annotation"])
    table = table.append_column("gsm", samples["gsm"]).append_column("matches", labels.matches)
    staged.add("geo_labels", table)
    attributes = labels.attributes.drop_columns("species").append_column("gsm", samples["gsm"])
    staged.add(
        "geo_attributes", attributes.append_column("n_context_fields", _count_context(samples))
    )
    _stage_cell_types(staged, labels.terms, rules)
    for name in ("cell_type_id", "tissue_id", "disease_id"):
        staged.term_ids.update(attributes[name].unique().drop_null().to_pylist())
    organisms = samples["organism"]
    if species != "human":
        # The assumed organism is stored as a declared one, so that relabelling keeps it.
        organisms = pc.if_else(attributes["organism"].is_valid(), organisms, ORGANISMS[species])
    return count_statuses(table["status"]), organisms


def build_cell_type_table(terms: dict[str, str | None], rules: RuleSet) -> pa.Table:
    """Return the `geo_cell_types` rows of `terms`, which maps cell types to ontology ids."""
    columns = {
        "cell_type": list(terms),
        **{level: [rules.get_type_at_level(name, level) for name in terms] for level in LEVELS},
        "cell_type_id": list(terms.values()),
    }
    return pa.table({name: pa.array(values, pa.string()) for name, values in columns.items()})


def _stage_cell_types(staged: StagedScan, terms: dict[str, str | None], rules: RuleSet) -> None:
    staged.add("geo_cell_types", build_cell_type_table(terms, rules))
    staged.term_ids.update(filter(None, terms.values()))


def commit_scans(
    warehouse: Warehouse,
    scans: Sequence[StagedScan],
    rules: RuleSet,
    expected_scan_id: int | None = None,
) -> None:
    """Store `scans` with the cell types of `rules` and the ontology terms that they use."""
    cell_types = [*DEFAULT_TREE, *rules.new_types]
    _stage_cell_types(scans[-1], {name: find_tree_term(name, rules) for name in cell_types}, rules)
    term_ids = set().union(*(scan.term_ids for scan in scans))
    scans[-1].add("ontology_terms", load_ontology().build_term_table(term_ids))
    save_scans(warehouse, scans, expected_scan_id=expected_scan_id)


def summarise_scan(source: str, statuses: Counter[str]) -> dict[str, object]:
    counts = {status: statuses[status] for status in ("labelled", "review", "excluded")}
    return {"source": source, "samples": statuses.total(), **counts}


def relabel_samples(
    warehouse: Warehouse, rules: RuleSet, *, dry_run: bool = False, only_stale: bool = False
) -> Scan | None:
    """Label the stored samples again. Return None if there are none.

    `only_stale` selects the samples that `rules` labelled without the series, platform or
    organism that the warehouse now has for them: bulk sources give those in other batches.
    """
    expected_scan_id = get_latest_scan_id(warehouse)
    statuses: Counter[str] = Counter()
    with closing(create_staged_scan("the stored samples", rules)) as staged:
        # The samples are copied first, so that the warehouse is not locked while the rules run.
        with closing(StagedScan("", "")) as snapshot:
            stale_version = rules.version if only_stale else None
            for batch in geo_labels.iterate_sample_batches(
                warehouse, BATCH_ROW_COUNT, stale_version
            ):
                snapshot.add("samples", pa.table(batch))
            if not snapshot.counts["samples"]:
                return None
            for batch in track_progress(snapshot.read("samples"), "Labelling"):
                statuses += stage_labels(staged, pa.table(batch), rules)[0]
        changes = None if only_stale else geo_labels.compare_labels(warehouse, staged)
        if not dry_run:
            commit_scans(warehouse, [staged], rules, expected_scan_id)
    return Scan(pd.DataFrame([summarise_scan(staged.source, statuses)]), (), changes)


def _count_context(samples: pa.Table) -> pa.Array:
    names = [name for name in geo_labels.CONTEXT_COLUMNS if name in samples.column_names]
    return pa.array(sum(samples[name].is_valid().to_numpy().astype("int8") for name in names))
