import numpy as np
import pandas as pd
import pytest

from curation import build_gene_tables
from mixtruth.core.files import DATA_DIRECTORY
from mixtruth.core.genes import (
    GeneAnnotation,
    get_gene_annotation,
    infer_gene_annotation,
    infer_species,
    is_gene_id,
    resolve_species,
)
from tests.assertions import raises_code

HUMAN = get_gene_annotation("human")


@pytest.mark.parametrize(
    ("gene_id", "symbol"),
    [
        ("CD8A", "CD8A"),
        ("cd8a", "CD8A"),
        (" CD8A ", "CD8A"),
        ("C1ORF112", "C1orf112"),
        ("IL8", "CXCL8"),
        ("FCGR3A", "FCGR3A"),  # also an alias of FCGR3B
        ("HLA.DRA", "HLA-DRA"),
        ("925", "CD8A"),
        ("CD8A|925", "CD8A"),
        ("ENSG00000153563.15", "CD8A"),
        ("ENSG00000153563_CD8A", "CD8A"),
        ("ENSG00000002586.18_PAR_Y", "CD99"),
        ("ENST00000000233.9|ENSG00000004059.10|-|-|ARF5-201|", "ARF5"),
        ("NM_000014.5", "A2M"),
        ("CD8A (925)", "CD8A"),
        ("CD8A (2)", "CD8A"),  # 2 is the Entrez id of another gene
        ("'SEPT2", "SEPTIN2"),
        ('="SEPT2"', "SEPTIN2"),
        ("CD8A~withdrawn", None),
        ("", None),
    ],
)
def test_maps_ids_to_current_symbols(gene_id, symbol):
    assert HUMAN.to_symbols([gene_id]).tolist() == [symbol]


def test_alias_is_not_merged_with_present_gene_but_previous_symbol_is():
    assert HUMAN.standardise_names(["CD20"]).tolist() == ["MS4A1"]
    assert HUMAN.standardise_names(["OCT4"]).tolist() == ["POU5F1"]
    assert HUMAN.standardise_names(["OCT4", "POU5F1"]).tolist() == ["OCT4", "POU5F1"]
    assert HUMAN.standardise_names(["IL8", "CXCL8"]).tolist() == ["CXCL8", "CXCL8"]


def test_row_numbers_are_not_entrez_ids():
    assert not HUMAN.is_known(map(str, range(1, 500))).any()


MOUSE_SYMBOLS = ["Cd8a", "Cd4", "Ptprc", "Actb", "H2-Aa", "Gm10801", "1110008P14Rik", "Trp53"]


@pytest.mark.parametrize(
    "ids",
    [
        MOUSE_SYMBOLS,
        MOUSE_SYMBOLS[:4],
        ["C1qa", "Nkx2-5"],
        [name.upper() for name in MOUSE_SYMBOLS],
        ["ENSMUSG00000053977.12"],
    ],
)
def test_infers_mouse(ids):
    assert infer_species(ids) == "mouse"
    is_known = infer_gene_annotation(ids).is_known(ids)
    assert is_known.tolist() == [name.upper() != "GM10801" for name in ids]  # a retired gene


def test_maps_mouse_ids_to_current_symbols():
    ids = ["CD8A", "cd8a", "12525", "ENSMUSG00000053977.12", "ENSMUST00000066747.13", "Emr1"]
    assert get_gene_annotation("mouse").to_symbols(ids).tolist() == [*["Cd8a"] * 5, "Adgre1"]


def test_infers_mouse_from_entrez_ids():
    assert infer_species(["12525", "12504", "19264", "11461"]) == "mouse"


@pytest.mark.parametrize("ids", [["cd8a", "cd4"], ["C1orf112"], ["Gene1", "Gene2"], []])
def test_other_spellings_are_not_mouse(ids):
    assert infer_species(ids) in ("human", None)


def test_returns_gene_lengths():
    np.testing.assert_array_equal(HUMAN.get_lengths(["A1BG", "unknown"]), [3999, np.nan])


def test_shipped_tables_match_build_script_output(shared, tmp_path):
    build_gene_tables.main(["--data", str(shared / "data"), "--out", str(tmp_path)])
    shipped = sorted((DATA_DIRECTORY / "genes").rglob("*.parquet"))
    for path, built in zip(shipped, sorted(tmp_path.rglob("*.parquet")), strict=True):
        assert path.name == built.name
        pd.testing.assert_frame_equal(pd.read_parquet(built), pd.read_parquet(path))


@pytest.mark.parametrize(
    ("ids", "expected_species"),
    [
        (["ENSRNOG00000007178"], "rat"),
        (["Cd8a", "Cd4", "RT1-Da"], "rat"),
        (["Cd8a", "Cd4", "Actb", "Tp53", "RGD1562339", "AABR07000398.1", "Gm5471"], "rat"),
        (["CD8A", "TP53", "RT1-DA", "RT1-BB", "RGD1562339"], "rat"),
        (["Cd8a", "Cd4", "Actb", "Ptprc", "LOC100910", "LOC100911", "LOC100912"], "rat"),
        (
            ["Cd8a", "Cd4", "Actb", "Ptprc", "Cd2", "H2-Aa", "LOC1001", "LOC1002", "LOC1003"],
            "mouse",
        ),
        (["CD8A", "LOC100910", "LOC100911", "LOC100912"], "human"),
        (["925", "920"], "human"),
        (["feature_1", "feature_2"], None),
        (list(map(str, range(1, 20_000))), None),
    ],
)
def test_infers_species(ids, expected_species):
    assert infer_species(ids) == expected_species


@pytest.mark.parametrize(
    ("name", "expected_species"),
    [
        ("cohorts/hoek_pbmc", "human"),
        ("mouse/cohorts/mouse_petitprez", "mouse"),
        ("tissues/cohorts/rat_brain_mixtures", "rat"),
    ],
)
def test_infers_species_of_public_data_in_any_case(shared, name, expected_species):
    ids = pd.read_parquet(shared / "data" / name / "expression.parquet", columns=["gene"]).gene
    assert infer_species(ids) == infer_species(ids.str.upper()) == expected_species


def test_declared_species_must_occur_among_ensembl_ids():
    mouse_ids = ["ENSMUSG00000053977", "ENSMUSG00000023274"]
    with raises_code("species_conflict", "rat", "--species mouse"):
        resolve_species(mouse_ids, "rat")
    assert resolve_species([*mouse_ids, "ENSG00000153563"], "human") == "human"


def test_species_without_tables_knows_no_ids():
    assert not get_gene_annotation("rat").is_known(["Cd8a", "CD8A", "925"]).any()
    assert is_gene_id(["Cd8a", "Cd4", "RT1-Da"]).all()


def test_upper_case_rodent_symbol_has_length_of_human_orthologue():
    lengths = get_gene_annotation("rat").get_lengths(["A1BG", "A1bg"])
    np.testing.assert_array_equal(lengths, [3999, np.nan])


def test_new_species_requires_only_tables(tmp_path):
    tables = {
        "genes": {"symbol": ["Cd8a"], "length": [3000], "coding": [True]},
        "names": {"name": ["LYT-2"], "gene": [0], "alias": [True]},
        "ensmusg": {"number": [53977], "gene": [0]},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_parquet(tmp_path / f"{name}.parquet")
    mouse = GeneAnnotation("mouse", tmp_path)
    ids = ["CD8A", "Lyt-2", "ENSMUSG00000053977.12", "Cd8a_ENSMUSG00000053977", "ENSG00000153563"]
    assert mouse.to_symbols(ids).tolist() == [*["Cd8a"] * 4, None]
    assert mouse.get_lengths(["Cd8a"]).tolist() == [3000]


def test_grch37_id_is_not_merged_into_a_gene_with_its_current_id():
    ids = ["ENSG00000161570", "ENSG00000271503"]
    assert list(get_gene_annotation("human").standardise_names(ids)) == [ids[0], "CCL5"]


def test_maps_grch37_ids():
    ids = ["ENSG00000161570", "ENSG00000129277.3", "ENSG00000117289"]
    assert list(get_gene_annotation("human").to_symbols(ids)) == ["CCL5", "CCL4", "TXNIP"]


@pytest.mark.parametrize(
    "template", ["{id}|CCL5", "{id}.4_CCL5", "CCL5:{id}", "CCL5 ({id})", "CCL5|999999999"]
)
def test_symbol_of_composite_id_is_used_if_accession_is_unknown(template):
    name = template.format(id="ENSG09999999999")
    assert list(get_gene_annotation("human").to_symbols([name])) == ["CCL5"]
