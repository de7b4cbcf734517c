import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixtruth import curate_label
from mixtruth.core import cell_types
from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.geo import tables
from mixtruth.geo.labelling import label_samples
from mixtruth.geo.rules import load_rules
from mixtruth.io.tables.batches import read_batches

# source name; characteristics; title; the label, or the status where there is none
CASES = """
CD4+ T cells;;; cd4_t
CD4-positive T-lymphocytes;;; cd4_t
CD4-CD8+ T cells;;; cd8_t
CD8neg CD4pos;;; cd4_t
CD4+ and CD8+ T cells;;; excluded
CD4- fraction;;; unmatched
CD45+ cells;;; unmatched
Donor A_CD4+ T cells;;; cd4_t
anti-CD3 CD8+ T cells;;; cd8_t
T cells activated with anti-CD3/CD28; marker: CD8;; cd8_t
CD4 negative selection;;; cd4_t
T cells;;; t
naïve CD8 T cells;;; naive_cd8_t
CD8 T cells from a treatment-naive donor;;; cd8_t
blood; cell type: CD4 CM;; memory_cd4_t
CD4+CD45RO+ T cells;;; memory_cd4_t
CD4+CD45RA+CCR7+ T cells;;; naive_cd4_t
CD4+CD25highCD127low;;; regulatory_t
CD4+CD25- T cells;;; cd4_t
naive Treg;;; regulatory_t
non-Treg CD4 T cells;;; cd4_t
Th17 cells; markers: CD45RA-;; cd4_t
CD8 TEMRA;;; review
NKT cells;;; nkt
internal trunk;;; unmatched
PBMC; cell type: NK;; nk
tonsil; b cell subset: naive;; naive_b
germinal center B cells; markers: CD27+;; b
IgD+CD27- B cells;;; naive_b
diffuse large B-cell lymphoma;;; unmatched
B cells; disease: CLL;; excluded
CD8 T cells; disease: B-cell lymphoma;; cd8_t
B-lymphocyte; cell line: GM10000;; excluded
pre-B cells;;; b_progenitor
CD138+ plasma cells;;; plasma
blood plasma;;; unmatched
mononuclear cells;;; unmatched
CD14- cells;;; unmatched
monocyte-depleted PBMC;;; unmatched
monocytes derived from a patient;;; monocyte
monocyte-derived macrophages;;; macrophage
dendritic cells differentiated from CD14+ monocytes;;; myeloid_dendritic
M-CSF macrophages; cell type: monocytes;; macrophage
monocytes/macrophages;;; review
plasmacytoid dendritic cells;;; plasmacytoid_dendritic
breast, IDC;;; unmatched
THP1 macrophages;;; excluded
macrophages; treatment: A549 supernatant;; macrophage
iPSC-derived macrophages;;; excluded
macrophages; strain: C57BL/6J;; excluded
adipocytes in macrophage-conditioned medium;;; adipocyte
liver; neutrophil count: 4.1 | cd4 t cells (%): high;; unmatched
sputum, neutrophilic asthma;;; unmatched
PMN;;; neutrophil
HUVEC co-cultured with smooth muscle cells;;; endothelial
keratinocytes co-cultured with dermal fibroblasts;;; keratinocyte
skin; cell line: patient fibroblasts;; fibroblast
cancer-associated fibroblasts; tissue: lung carcinoma;; fibroblast
hTERT fibroblasts;;; excluded
fibroblasts; cell type: neurons;; excluded
cells given fibroblast growth factor;;; unmatched
corneal endothelium;;; review
monocytes; cell type: neutrophils;; review
blood;; Monocytes rep1; review
CD19 CAR-T;;; unmatched
tumour; group: CD8 high; CD8 high 1; unmatched
CD8 T cells; subtype: effector memory;; memory_cd8_t
CD4 T cells;; naive rep1; naive_cd4_t
healthy donor B cells;;; b
wild type B cells;;; b
type B cells;;; unmatched
sorted CD11b cells;;; unmatched
NaiveBcells;;; naive_b
switched B cells;;; memory_b
B cells; binet stage: A;; excluded
B cells; transformation: EBV;; excluded
na茂ve CD4 T cells;;; naive_cd4_t
CD4+CD45RO- T cells;;; naive_cd4_t
CD4 T cells suppressed by Tregs;;; cd4_t
CD4 T cells; cell subset: regulatory;; regulatory_t
CD4+; cell type: PBMC;; cd4_t
whole blood; sort selection: CD19+ CD3-;; b
PBMC; HIV+, CD4 350;; excluded
NK cells; target cells: K562;; nk
K562 macrophages;;; excluded
CD14dimCD16+;;; monocyte
monocytes; cell type: monocyte-derived DC;; myeloid_dendritic
macrophages; line: A;; macrophage
macrophages; parental cell line: THP-1;; excluded
macrophages; derived from: iPSC;; excluded
pig alveolar macrophages;;; excluded
dHL60 neutrophils;;; excluded
blood; Neutrophil (E9/L) 4.82 | Eosinophil (E9/L) 0.07;; unmatched
dendritic spines;;; unmatched
fibroblasts in rat tail collagen;;; fibroblast
breast; Chemo = CAF;; unmatched
aortic EC;;; endothelial
brain; region: EC;; unmatched
lung; cell type: CD31+;; endothelial
CD4+CD31+ cells;;; cd4_t
skin; cultured cells: fibroblasts;; fibroblast
blood; OrganismPart: monocyte;; monocyte
CD14+ mononuclear cells;;; monocyte
PBMC_CD14;;; monocyte
CD 4+ T cells;;; cd4_t
CD 4;;; unmatched
naive.B.cells;;; naive_b
naive CD4 T cells;; Th17 48h; cd4_t
PBMC (monocytes removed);;; unmatched
CD14 flow-through;;; unmatched
blood after B cell depletion;;; unmatched
PBMC from patients with CD4 > 500;;; unmatched
macrophages infected with swine influenza;;; macrophage
fibroblasts from a patient with a TERT mutation;;; fibroblast
fibroblasts treated with conditioned media of A549 cells;;; fibroblast
macrophages; condition: MCF7;; macrophage
fibroblasts; cell line: 293T;; excluded
B cells; disease: control (no lymphoma);; b
"""
ROWS = pd.DataFrame(
    [[cell.strip() for cell in line.split(";")] for line in CASES.strip().splitlines()],
    columns=["source_name", "characteristics", "title", "expected"],
)


def get_outcomes(frame, **options):
    actual = curate_label(frame, **options)
    return actual["label_type"].where(actual["label_status"] == "labelled", actual["label_status"])


def test_labels_common_annotations():
    mismatches = ROWS.assign(actual=get_outcomes(ROWS)).query("actual != expected")
    assert mismatches.empty, mismatches.to_string()


@pytest.mark.parametrize("separator", [" | ", "|", "; ", ";\t", ", ", "\n"])
def test_splits_multiple_pairs_on_one_line(separator):
    texts = [["age: 30", "cell type: monocytes"], ["cell type: monocytes", "treatment: K562"]]
    frame = pd.DataFrame({"characteristics": [separator.join(pairs) for pairs in texts]})
    assert list(get_outcomes(frame)) == ["monocyte"] * 2


def test_levels_follow_tree_for_labelled_samples_only():
    sources = ["Treg", "macrophages", "Th1 cells", "T cells", "THP-1 monocytes", "CD8 TEMRA"]
    actual = curate_label(pd.DataFrame({"source_name": sources}))
    assert list(actual["coarse"]) == ["cd4_t", "monocytic", "cd4_t", "none", "none", "none"]
    assert list(actual["fine"]) == ["regulatory_t", "macrophage", *["none"] * 4]


def test_excludes_non_human_organism():
    frame = pd.DataFrame({"source_name": "B cells", "organism": ["Mus musculus", "Homo sapiens"]})
    assert list(get_outcomes(frame)) == ["excluded", "b"]


def test_evidence_names_field_text_rule_and_rule_set():
    [row] = curate_label(pd.DataFrame({"characteristics": ["age: 3 | cell type: NK cells"]})).iloc
    assert row["label_evidence"] == 'cell type "NK cells" (nk)'
    assert re.fullmatch(r"mixtruth@[0-9a-f]{8}", row["label_rules"])


@settings(max_examples=10)
@given(st.lists(st.integers(0, len(ROWS) - 1), min_size=1, max_size=6), st.text(max_size=30))
def test_label_is_independent_of_other_rows(rows, noise):
    frame = pd.concat([ROWS.iloc[rows], pd.DataFrame({"title": [noise]})], ignore_index=True)
    assert list(get_outcomes(frame))[:-1] == list(frame["expected"])[:-1]


@pytest.fixture(scope="module")
def labelled_samples(shared):
    table = pd.read_csv(shared / "geo/labelled.tsv.gz", sep="\t", keep_default_na=False)
    for level in cell_types.LEVELS:
        table[level] = [DEFAULT_TREE.find_cell_type(name) or "none" for name in table[level]]
    return table


@pytest.mark.parametrize("level", cell_types.LEVELS)
def test_precision_and_recall_without_accessions(labelled_samples, level):
    actual = curate_label(labelled_samples[["title", "source_name", "characteristics"]])[level]
    correct_count = ((actual == labelled_samples[level]) & (actual != "none")).sum()
    assert correct_count / (actual != "none").sum() >= 0.97
    assert correct_count / (labelled_samples[level] != "none").sum() >= 0.95


def test_challenge_rules_match_published_patterns(shared):
    hits = pd.concat(
        pd.read_parquet(shared / f"dream/curation/geo_{assay}_hits.parquet")
        for assay in ("array", "rnaseq")
    )
    texts = hits["text"].drop_duplicates().sample(3000, random_state=0).tolist()
    patterns = pd.read_csv(shared / "dream/curation/patterns_labelled.tsv", sep="\t")
    expected = set()
    for label, pattern in zip(patterns["label"], patterns["pattern"], strict=True):
        search = re.compile(pattern, re.IGNORECASE | re.ASCII).search
        expected |= {(row, label) for row, text in enumerate(texts) if search(text)}
    [rows] = read_batches(pd.DataFrame({"source_name": texts}))
    matches = label_samples(tables.parse_sample_table(rows, ""), load_rules("challenge")).matches
    actual = {
        (row, match["rule"])
        for row, sample_matches in enumerate(matches.to_pylist())
        for match in sample_matches or ()
    }
    assert actual == expected


def test_challenge_rules_reproduce_published_precision_and_recall(labelled_samples):
    rules = load_rules("challenge")
    [rows] = read_batches(labelled_samples[["source_name", "characteristics"]])
    matches = label_samples(tables.parse_sample_table(rows, ""), rules).matches.to_pylist()
    actual = [
        {rules.get_type_at_level(match["cell_type"], "coarse") for match in sample_matches or ()}
        for sample_matches in matches
    ]
    actual = [types - {"none"} for types in actual]
    correct_count = sum(
        truth in types for truth, types in zip(labelled_samples["coarse"], actual, strict=True)
    )
    assert correct_count / sum(map(len, actual)) == pytest.approx(0.84, abs=0.005)
    assert correct_count / (labelled_samples["coarse"] != "none").sum() == pytest.approx(
        0.958, abs=0.005
    )
