"""Write the ontology extracts in src/mixtruth/data/ontology from cellxgene-ontology-guide.

uv run --group ontology python curation/build_ontology_tables.py
"""

import argparse
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

type Ontology = Mapping[str, Mapping[str, Any]]

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "src/mixtruth/data/ontology"
MAX_WORD_COUNT = 6
MAX_SYNONYM_WORD_COUNTS = {"CL": 6, "MONDO": 5, "UBERON": 3}
"""Longer synonyms are rare in annotations, and dominate the time to build the automaton."""
NON_HUMAN_DISEASE = "MONDO:0005583"
DISEASE = "MONDO:0000001"
INJURY = "MONDO:0021178"
SOURCES = {
    "CL": ("Cell Ontology", "https://obophenotype.github.io/cell-ontology/", "CC BY 4.0"),
    "UBERON": ("Uberon", "https://obophenotype.github.io/uberon/", "CC BY 3.0"),
    "MONDO": ("Mondo Disease Ontology", "https://mondo.monarchinitiative.org/", "CC BY 4.0"),
    "CVCL": ("Cellosaurus", "https://www.cellosaurus.org/", "CC BY 4.0"),
}
CREDITS = """\
# Ontology extracts

`curation/build_ontology_tables.py` writes `terms.parquet` and `cell_lines.parquet` from
cellxgene-ontology-guide {guide_version} (Chan Zuckerberg Initiative, MIT). They hold ids, names,
parents and a subset of synonyms. Obsolete terms are omitted.

| Source | Version | Licence |
|---|---|---|
{rows}

`vocabulary.toml`, `cell_line_origins.tsv` and `platforms.tsv` belong to this project. They are
model-labelled.
"""


def is_searchable(name: str) -> bool:
    """Reject long names, and abbreviations, which are ambiguous in sample annotations."""
    is_abbreviation = not re.search(r"[a-z]{4}|^[a-z]{3}$", name)
    is_qualified = re.search(r"[,()]", name) is not None
    # Uberon's "bladder smooth muscle" would hide the cell type in "bladder smooth muscle cell".
    if name.endswith(" smooth muscle"):
        return False
    return len(re.findall(r"\w+", name)) <= MAX_WORD_COUNT and not (is_abbreviation or is_qualified)


def is_distinctive(synonym: str) -> bool:
    """Reject synonyms that are lower-cased abbreviations, such as "fed" and "k cell"."""
    return not re.fullmatch(r"\w{1,6}|\w{1,2} cells?", synonym)


def is_sample_attribute(term_id: str, ancestors: Mapping[str, int]) -> bool:
    """Reject Mondo's qualifiers ("inherited"), susceptibilities and veterinary diseases."""
    if not term_id.startswith("MONDO"):
        return True
    return bool({DISEASE, INJURY} & ancestors.keys()) and NON_HUMAN_DISEASE not in ancestors


def extract_terms(ontology: Ontology, prefix: str, reserved: set[str]) -> list[dict[str, Any]]:
    """Return one row per current term. `phrases` holds the names that identify only that term.

    `reserved` holds lower-case names that cannot be synonyms: Mondo lists "epididymis" for
    epididymitis.
    """
    terms = {
        term_id: term
        for term_id, term in sorted(ontology.items())
        if term_id.startswith(prefix) and not term["deprecated"]
    }
    labels = {term["label"].lower() for term in terms.values()} | reserved
    synonym_counts = Counter(
        synonym
        for term in terms.values()
        for synonym in {name.lower() for name in term.get("synonyms", ())}
    )
    rows = []
    for term_id, term in terms.items():
        synonyms = [
            name
            for name in term.get("synonyms", ())
            if name.lower() not in labels and synonym_counts[name.lower()] == 1
            if len(name.split()) <= MAX_SYNONYM_WORD_COUNTS[prefix]
            if prefix == "UBERON" or is_distinctive(name)
        ]
        is_attribute = is_sample_attribute(term_id, term["ancestors"])
        names = [term["label"], *synonyms] if is_attribute else []
        parents = [a for a, distance in term["ancestors"].items() if distance == 1 and a in terms]
        rows.append(
            {
                "term_id": term_id,
                "name": term["label"],
                "parents": sorted(parents),
                "phrases": list(filter(is_searchable, names)),
            }
        )
    return rows


def extract_cell_lines(ontology: Ontology) -> pa.Table:
    """Return the names that are unambiguous without case and punctuation, sorted by that key."""
    lines = [
        (re.sub(r"[^a-z0-9]", "", term["label"].lower()), term["label"], term_id)
        for term_id, term in ontology.items()
        if not term["deprecated"] and len(term["label"].split()) <= 2
    ]
    key_counts = Counter(key for key, _, _ in lines)
    rows = [
        # The lowest accessions are the long-established lines, which are searched in free text.
        {"key": key, "name": name, "is_common": bool(re.fullmatch(r"CVCL_[0-3]\d{3}", term_id))}
        for key, name, term_id in sorted(lines)
        if key_counts[key] == 1 and len(key) >= 3 and not key.isdigit()
    ]
    return pa.Table.from_pylist(rows)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=OUTPUT_DIRECTORY)
    output_directory = parser.parse_args(argv).out
    # Imported here so that --help works without the dependency group `ontology`.
    from cellxgene_ontology_guide.supported_versions import CXGSchema

    schema = CXGSchema()
    terms: list[dict[str, Any]] = []
    for prefix in ("UBERON", "CL", "MONDO"):
        reserved = {phrase.lower() for row in terms for phrase in row["phrases"]}
        terms += extract_terms(schema.ontology(prefix), prefix, reserved)
    options = {"compression": "zstd", "compression_level": 19, "use_dictionary": False}
    pq.write_table(pa.Table.from_pylist(terms), output_directory / "terms.parquet", **options)
    cell_lines = extract_cell_lines(schema.ontology("CVCL"))
    pq.write_table(cell_lines, output_directory / "cell_lines.parquet", **options)
    rows = "\n".join(
        f"| [{name}]({url}) | {schema.supported_ontologies[prefix]['version']} | {licence} |"
        for prefix, (name, url, licence) in SOURCES.items()
    )
    credits_text = CREDITS.format(guide_version=version("cellxgene-ontology-guide"), rows=rows)
    (output_directory / "CREDITS.md").write_text(credits_text)


if __name__ == "__main__":
    main()
