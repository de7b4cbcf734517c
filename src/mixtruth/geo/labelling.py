"""Label a batch of samples with the rules and the ontologies, and record the evidence."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.errors import build_unknown_name_error
from mixtruth.core.species import Species
from mixtruth.geo.annotations import Annotations, join_texts
from mixtruth.geo.classification import RuleMatch
from mixtruth.geo.evidence import Evidence, collect_evidence
from mixtruth.geo.matching import find_matches, hide_ignored
from mixtruth.geo.ontology.attributes import Attributes, label_attributes
from mixtruth.geo.ontology.tokenization import slice_bytes
from mixtruth.geo.reconciliation import OntologyFindings, Outcome, reconcile_sample
from mixtruth.geo.rules import RuleSet, load_rules

ORGANISMS = {"human": "Homo sapiens", "mouse": "Mus musculus", "rat": "Rattus norvegicus"}
_ATTRIBUTE_COLUMNS = (
    *("organism", "tissue_id", "disease_id", "cell_line", "sex"),
    *("age", "age_years", "donor", "treatment", "library"),
)


@dataclass(frozen=True)
class Labels:
    samples: pa.Table
    """Per sample: coarse, fine, cell_type, status, reason, annotation and evidence."""
    matches: pa.ListArray
    """Per sample, its matches: field, text, matched, rule, effect and cell_type."""
    attributes: pa.Table
    """Per sample: species, cell_type_id, the other attributes and a struct of their evidence."""
    terms: dict[str, str | None]
    """The Cell Ontology term of each cell type in `samples` that is named after one."""


def label_samples(samples: pa.Table, rules: RuleSet, default_species: Species = "human") -> Labels:
    """Label `samples`, each within its own species, which is `default_species` if unknown.

    `samples` has the columns of `annotations.SAMPLES`, and optionally those of `add_context`.
    """
    # A rule set without `ontology` has no guards for the ontologies, so the default's apply.
    ontology_rules = rules if rules.uses_ontology else load_rules()
    attributes = label_attributes(samples, partial(hide_ignored, rules=ontology_rules))
    organisms = pc.fill_null(attributes.values["organism"], ORGANISMS[default_species])
    species = pa.array(list(ORGANISMS)).take(pc.index_in(organisms, pa.array(ORGANISMS.values())))

    findings = _collect_findings(attributes)
    outcomes, indices, matches = _classify_samples(samples, species, findings, ontology_rules)
    evidence = collect_evidence(samples, matches, attributes, outcomes, indices, ontology_rules)
    term_ids = _collect_column(outcomes, "cell_type_id").take(indices)
    attribute_table = _build_attribute_table(attributes, species, term_ids, evidence)
    if not rules.uses_ontology:
        # The library is a property of the assay, so it excludes a sample under any rule set.
        findings = [OntologyFindings(library=f.library) for f in findings[0]], findings[1]
        outcomes, indices, matches = _classify_samples(samples, species, findings, rules)
        evidence = collect_evidence(samples, matches, attributes, outcomes, indices, rules)
    terms: dict[str, str | None] = {
        outcome.cell_type: outcome.term_id
        for outcome in outcomes
        if outcome.cell_type and outcome.term_id and outcome.cell_type not in DEFAULT_TREE
    }
    label_table = _build_label_table(outcomes, indices, evidence, rules)
    return Labels(label_table, evidence.matches, attribute_table, terms)


def require_species(species: str) -> None:
    if species not in ORGANISMS:
        raise build_unknown_name_error("species", species, ORGANISMS)


def add_context(batch: Annotations) -> pa.Table:
    """Return the samples with `platform_organism`, `platform_title` and `series_text`."""
    samples, platforms = batch.samples, batch.platforms
    indices = pc.index_in(samples["gpl"], platforms["gpl"].combine_chunks(), skip_nulls=True)
    for name in ("organism", "title"):
        samples = samples.append_column(f"platform_{name}", platforms[name].take(indices))
    series = batch.series.filter(pc.field("summary").is_valid())
    if not len(series):
        return samples
    links = batch.series_samples.filter(pc.field("gse").isin(series["gse"])).sort_by("gse")
    accessions = links["gse"].take(pc.index_in(samples["gsm"], links["gsm"].combine_chunks()))
    texts = join_texts(series["title"], series["summary"], series["overall_design"])
    indices = pc.index_in(accessions, series["gse"].combine_chunks())
    return samples.append_column("series_text", texts.take(indices))


def _build_attribute_table(
    attributes: Attributes, species: pa.Array, term_ids: pa.Array, evidence: Evidence
) -> pa.Table:
    columns = {"species": species, "cell_type_id": term_ids}
    quotes = {"cell_type": pc.if_else(term_ids.is_valid(), evidence.summaries, None)}
    for name in _ATTRIBUTE_COLUMNS:
        attribute = name.removesuffix("_id")
        columns[name] = attributes.values[attribute]
        if attribute in attributes.evidence:
            quotes[attribute] = attributes.evidence[attribute]
    return pa.table(columns | {"evidence": pa.StructArray.from_arrays(quotes.values(), quotes)})


def count_statuses(statuses: pa.ChunkedArray) -> Counter[str]:
    return Counter({row["values"]: row["counts"] for row in statuses.value_counts().to_pylist()})


def _collect_findings(attributes: Attributes) -> tuple[list[OntologyFindings], np.ndarray]:
    """Return the distinct findings, and each sample's index among them."""
    libraries = attributes.values["library"].dictionary_encode(null_encoding="encode")
    library_names = libraries.dictionary.to_pylist()
    finding_indices: dict[OntologyFindings, int] = {}
    indices = np.empty((len(attributes.resolutions), len(library_names)), np.int64)
    for row, resolution in enumerate(attributes.resolutions):
        term_id, _, rule = resolution.cell_type or (None, None, None)
        impurity = resolution.impurity.value if resolution.impurity else None
        for column, library in enumerate(library_names):
            finding = OntologyFindings(term_id, rule, impurity, library)
            indices[row, column] = finding_indices.setdefault(finding, len(finding_indices))
    return list(finding_indices), indices[attributes.resolution_indices, libraries.indices]


def _classify_samples(
    samples: pa.Table,
    species: pa.Array,
    findings: tuple[list[OntologyFindings], np.ndarray],
    rules: RuleSet,
) -> tuple[list[Outcome], np.ndarray, pa.Table]:
    """Return the distinct outcomes, each sample's index among them, and the rules' matches."""
    distinct_findings, finding_indices = findings
    has_term = np.array([finding.term_id is not None for finding in distinct_findings])
    matches = find_matches(samples, rules, has_term[finding_indices]).combine_chunks()
    for name in ORGANISMS:
        is_species = pc.fill_null(pc.equal(species, name), False).to_numpy(zero_copy_only=False)
        is_exempt = np.array([name in rule.not_species for rule in rules.rules])
        matches = matches.filter(~(is_species[matches["row"]] & is_exempt[matches["rule"]]))

    is_new_field = np.diff(matches["position"].to_numpy(), prepend=-1) != 0
    keys = np.column_stack([is_new_field, matches["role"], matches["rule"]]).astype(np.int32)
    starts = np.searchsorted(matches["row"], np.arange(len(samples) + 1))
    sequences = slice_bytes(keys.tobytes(), starts * 3 * keys.itemsize).dictionary_encode()
    pair_keys = sequences.indices.to_numpy() * np.int64(len(distinct_findings)) + finding_indices
    pairs, first_rows, indices = np.unique(pair_keys, return_index=True, return_inverse=True)
    outcomes = []
    for pair, row in zip(pairs.tolist(), first_rows.tolist(), strict=True):
        field, rule_matches = 0, []
        for is_new, role, rule in keys[starts[row] : starts[row + 1]].tolist():
            field += is_new
            rule_matches.append(RuleMatch(field, rules.roles[role].weight, rules.rules[rule]))
        finding = distinct_findings[pair % len(distinct_findings)]
        outcomes.append(reconcile_sample(rule_matches, finding, rules))
    return outcomes, indices, matches


def _build_label_table(
    outcomes: list[Outcome], indices: np.ndarray, evidence: Evidence, rules: RuleSet
) -> pa.Table:
    labels = [outcome.cell_type if outcome.status == "labelled" else None for outcome in outcomes]
    columns = {
        level: pa.array([rules.get_type_at_level(label, level) for label in labels])
        for level in ("coarse", "fine")
    } | {name: _collect_column(outcomes, name) for name in ("cell_type", "status", "reason")}
    table = pa.table(columns).take(indices).append_column("annotation", evidence.annotations)
    return table.append_column("evidence", evidence.summaries)


def _collect_column(outcomes: list[Outcome], name: str) -> pa.Array:
    return pa.array([getattr(outcome, name) for outcome in outcomes], pa.string())
