"""Ontology labels, through `curate_label`."""

import pandas as pd
import pyarrow as pa
import pytest

import mixtruth
from mixtruth.core.ontology import load_ontology
from mixtruth.geo.ontology import vocabulary
from mixtruth.geo.ontology.tokenization import encode_texts


def label_sample(source_name="", characteristics="", **columns):
    """Return the sample's labels, with term names instead of ids."""
    table = pd.DataFrame(
        [{"source_name": source_name, "characteristics": characteristics} | columns]
    )
    labels = mixtruth.curate_label(table).iloc[0]
    return labels.fillna("none").map(lambda value: load_ontology().names.get(value, value))


@pytest.mark.parametrize(
    ("source_name", "characteristics", "label_type", "term"),
    [
        ("Primary human hepatocytes", "", "hepatocyte", "hepatocyte"),
        (
            "lung",
            "cell type: bronchial epithelial cells",
            "epithelial",
            "bronchial epithelial cell",
        ),
        ("pancreas", "cell type: β-cells", "type_b_pancreatic_cell", "type B pancreatic cell"),
        (
            "cord blood",
            "cell type: CD34+",
            "hematopoietic_progenitor",
            "hematopoietic precursor cell",
        ),
        ("alveolar macrophages", "", "macrophage", "alveolar macrophage"),
        (
            "naive CD4+ T cells",
            "",
            "naive_cd4_t",
            "naive thymus-derived CD4-positive, alpha-beta T cell",
        ),
        ("breast tumor", "cell type: CD8+ T cells", "cd8_t", "CD8-positive, alpha-beta T cell"),
        ("MSCs", "disease: multiple myeloma", "mesenchymal_stem", "mesenchymal stem cell"),
        ("keratinocytes co-cultured with melanocytes", "", "keratinocyte", "keratinocyte"),
    ],
)
def test_labels_purified_cells(source_name, characteristics, label_type, term):
    labels = label_sample(source_name, characteristics)
    assert (labels.label_status, labels.label_type) == ("labelled", label_type)
    assert labels.cell_type_id == term


@pytest.mark.parametrize(
    ("source_name", "characteristics"),
    [
        ("hepatocytes", "cell line: HepaRG"),
        ("epithelial cells", "cell line: XYZ-77"),
        ("iPSC-derived neurons", ""),
        ("neurons", "reprogramming method: Sendai virus"),
        ("immortalized keratinocytes", ""),
        ("malignant hepatocytes", ""),
        ("hepatocytes", "tumor status: Tumor"),
        ("CD34+ cells", "disease: acute myeloid leukemia"),
        ("liver", "genotype: hepatocyte-specific knockout"),
        ("non-cardiomyocytes", ""),
        ("CD34- cells", ""),
        ("PBMC", ""),
        ("hepatocytes and cholangiocytes", ""),
    ],
)
def test_gives_no_cell_type_to_other_material(source_name, characteristics):
    labels = label_sample(source_name, characteristics)
    assert labels.cell_type_id == "none"
    assert labels.label_status != "labelled"


def test_never_assigns_challenge_type_from_ontology():
    labels = label_sample("microglia")
    assert (labels.cell_type_id, labels.coarse) == ("microglial cell", "none")


@pytest.mark.parametrize(
    ("source_name", "characteristics", "expected"),
    [
        ("PBMCs", "", "blood"),
        ("brain", "region: frontal cortex", "frontal cortex"),
        ("lung fibroblasts", "", "lung"),
        ("hepatocellular carcinoma", "", "liver"),
        ("LNCaP, metastasized to lymph node", "", "prostate gland"),
        ("blood", "disease: lung cancer", "blood"),
        ("T cells in fetal bovine serum", "", "none"),
    ],
)
def test_labels_organ_of_origin(source_name, characteristics, expected):
    assert label_sample(source_name, characteristics).tissue_id == expected


@pytest.mark.parametrize(
    ("source_name", "characteristics", "expected"),
    [
        ("blood", "disease state: Healthy Control", "control"),
        ("blood", "diagnosis: Crohn's Disease", "Crohn disease"),
        ("blood", "asthma: yes", "asthma"),
        ("blood", "asthma: no", "none"),
        ("blood", "family history: breast cancer", "none"),
        ("all blood cells", "", "none"),
        ("lung", "histology: adenocarcinoma", "lung adenocarcinoma"),
        ("breast tumor", "", "breast cancer"),
        ("liver", "tissue: non-tumor | disease: HCC", "none"),
        ("psoriasis skin", "group: control", "psoriasis"),
        ("blood", "disease state: XYZ | group: control", "none"),
        ("colon", "disease state: active | genotype: wild type", "none"),
        ("colon", "disease state: none | genotype: wild type", "control"),
        ("skin", "disease state: non-lesional psoriasis", "none"),
        ("melanomas and glioblastomas", "", "none"),
        ("HepG2 control", "", "hepatocellular carcinoma"),
        ("A549", "infection: influenza A", "influenza"),
    ],
)
def test_labels_disease(source_name, characteristics, expected):
    assert label_sample(source_name, characteristics).disease_id == expected


@pytest.mark.parametrize(
    ("characteristics", "column", "expected"),
    [
        ("cell line: mcf7", "cell_line", "MCF-7"),
        ("cell line: kms26 cells", "cell_line", "KMS-26"),
        ("cell line: primary cells", "cell_line", "none"),
        ("Sex: F", "sex", "female"),
        ("gender: pooled male and female", "sex", "none"),
        ("age (months): 18", "age_years", 1.5),
        ("age: 42", "age_years", 42),
        ("age: 8-12 weeks", "age", "8-12 weeks"),
        ("donor_id: D_12", "donor", "D_12"),
        ("treatment: DMSO", "treatment", "untreated"),
        ("treatment: none | infection: HSV-1", "treatment", "treated"),
        ("treatment: N/A", "treatment", "none"),
        ("strain: C57BL/6", "organism", "Mus musculus"),
    ],
)
def test_extracts_sample_attribute(characteristics, column, expected):
    assert label_sample("cells", characteristics)[column] == expected


def test_quotes_evidence_of_each_attribute():
    evidence = label_sample("Livers", "Sex: M | status: healthy").attribute_evidence
    assert 'tissue: source_name "Livers"' in evidence
    assert 'disease: status "healthy"' in evidence
    assert 'sex: Sex "M"' in evidence


def test_infers_organism_from_platform():
    labels = label_sample("splenic CD8 T cells", platform="GPL1261")
    assert (labels.organism, labels.coarse, labels.label_status) == (
        "Mus musculus",
        "none",
        "excluded",
    )
    assert labels.cell_type_id == "CD8-positive, alpha-beta T cell"


def test_infers_organism_from_other_samples_of_platform():
    table = pd.DataFrame({"source_name": ["mouse liver"] * 3 + ["B cells"], "gpl": "GPL999999"})
    assert set(mixtruth.curate_label(table)["organism"]) == {"Mus musculus"}


def test_species_selects_labelled_samples():
    table = pd.DataFrame({"source_name": ["murine B cells", "human B cells", "B cells"]})
    assert list(mixtruth.curate_label(table)["coarse"]) == ["none", "b", "b"]
    assert list(mixtruth.curate_label(table, species="mouse")["coarse"]) == ["b", "none", "b"]


@pytest.mark.parametrize(
    "columns",
    [
        {"library_source": "transcriptomic single cell"},
        {"characteristics": "targeted cell recovery: 2000"},
        {"platform": "GPL8786"},
        {"title": "Neutrophils rep3 miRNA (Roche)"},
    ],
)
def test_excludes_single_cell_and_small_rna_libraries(columns):
    labels = label_sample("neutrophils", **columns)
    assert (labels.label_status, labels.coarse, labels.cell_type_id) == ("excluded", "none", "none")


def test_encoding_ignores_case_punctuation_and_plurals():
    texts = ["MCF-7 Cells", "mcf7_cell", "Crohn\u2019s, naïve", "crohn naive", "mcf 77 cell"]
    codes = encode_texts(pa.array(texts)).split_codes().to_pylist()
    assert (codes[0], codes[2]) == (codes[1], codes[3])
    assert codes[0] != codes[4]


def test_small_and_full_automata_agree(shared, monkeypatch):
    table = pd.read_csv(shared / "geo/disease_labelled.tsv.gz", sep="\t", keep_default_na=False)
    results = []
    for size in (0, 10**9):
        monkeypatch.setattr(vocabulary, "_SMALL_INPUT_BYTES", size)
        results.append(mixtruth.curate_label(table))
    pd.testing.assert_frame_equal(*results)


@pytest.mark.parametrize("source_name", [None, "", "肝臓", "s", "-", "\n"])
def test_accepts_text_without_terms(source_name):
    assert label_sample(source_name, title="x").tissue_id == "none"
