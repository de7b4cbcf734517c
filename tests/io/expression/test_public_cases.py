"""Files with the structure that other tools write, and the results that they must give."""

import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.core.input_options import InputOptions
from mixtruth.core.notes import find_note
from mixtruth.io.expression.reader import read_expression
from mixtruth.profiles.reader import read_purified
from tests.assertions import get_codes, raises_code


@pytest.fixture(scope="module")
def cases(shared):
    return shared / "cases"


@pytest.fixture(scope="module")
def sorted_nk_cells(shared):
    """The rows have Ensembl ids of GRCh37."""
    directory = shared / "geo/files"
    path = directory / "suppl/GSE60424_GEOSubmit_FC1to11_normalized_counts.txt.gz"
    counts = pd.read_csv(path, sep="\t", index_col=0, lineterminator="\r")
    labels = mixtruth.curate_label(directory / "matrix/GSE60424_series_matrix.txt.gz")
    return counts[labels.query("coarse == 'nk'")["title"]]


def test_mas5_is_an_array(cases):
    # The expected value is that of quanTIseq's blood mode, which the original uses by default.
    estimate = mixtruth.deconvolve(cases / "mas5_log2.tsv.gz", "quantiseq", tissue="blood")
    assert estimate.values["neutrophil"].item() == pytest.approx(0.240, abs=5e-4)


def test_nanostring_counts_are_not_divided_by_length(cases):
    lane = read_expression(cases / "nanostring/S1.RCC")
    assert (lane.unit, list(lane.samples)) == ("umi", ["S1"])
    assert not lane.genes.str.match("POS_|NEG_").any()
    study = read_expression(cases / "nanostring")
    assert (study.unit, list(study.samples)) == ("umi", ["S1", "S2", "S3"])
    assert study.to_frame()["S1"].equals(lane.to_frame()["S1"])


@pytest.mark.parametrize(
    ("file_name", "unit", "sample_count"),
    [
        ("genomestudio.tsv", None, 3),
        ("tpm_with_statistics.csv", "tpm", 6),
        ("vendor_counts.tsv", None, 4),
    ],
)
def test_annotation_columns_are_not_samples(cases, file_name, unit, sample_count):
    samples = read_expression(cases / file_name, InputOptions(unit=unit)).samples
    assert list(samples) == [f"S{number + 1}" for number in range(sample_count)]


def test_vendor_counts_give_expected_score(cases):
    estimate = mixtruth.deconvolve(cases / "vendor_counts.tsv", "mcp_counter")
    assert estimate.values.loc["S1", "b"] == pytest.approx(8.739, abs=5e-4)


def test_grch37_ids_are_mapped(cases, sorted_nk_cells):
    options = {"reference": cases / "chemokine_markers.csv", "level": "native"}
    path = cases / "grch37_with_symbols.csv"
    scores = mixtruth.deconvolve(path, "mcp_counter", unit="tpm", **options).values
    np.testing.assert_allclose(scores["chemokines"], [7.682, 7.444, 7.280], atol=5e-4)
    assert {"CCL4", "CCL5", "CCL18", "TXNIP"} <= set(read_expression(sorted_nk_cells).genes)


def test_globin_is_removed_unless_as_is(cases):
    estimate = mixtruth.deconvolve(cases / "globin_counts.tsv.gz", "quantiseq")
    np.testing.assert_allclose(
        estimate.values.loc["S1", ["neutrophil", "other"]], [0.469, 0], atol=5e-4
    )
    assert "70%" in find_note(estimate.notes, "globin_removed")
    as_is = mixtruth.deconvolve(cases / "globin_counts.tsv.gz", "quantiseq", as_is=True)
    assert "globin_removed" not in get_codes(as_is.notes)


def test_doubtful_results_have_notes(shared, sorted_nk_cells):
    assert "NK cells" in find_note(
        mixtruth.deconvolve(sorted_nk_cells, "xcell").notes, "low_variation"
    )
    blood = mixtruth.deconvolve(shared / "data/cohorts/fg500_blood/expression.parquet", "xcell")
    assert "low_variation" not in get_codes(blood.notes)
    lines = mixtruth.deconvolve(shared / "data/background/nci60/expression.parquet", "mcp_counter")
    assert "array_background" in get_codes(lines.notes)


def test_too_few_genes_reports_every_count(shared):
    tpm = pd.read_parquet(shared / "data/cohorts/hoek_pbmc/expression.parquet")
    panel = tpm.sample(3850, random_state=0)
    with raises_code("too_few_genes", "5,294", "3,850", "2,189", "5,000"):
        mixtruth.deconvolve(pd.concat([panel, panel.iloc[:1444]]), "xcell")


@pytest.mark.parametrize(
    ("file_name", "samples"),
    [
        ("legacy_cells.h5ad", None),
        ("logged_cells.h5ad", None),
        ("cibersortx_reference_sample.txt.gz", None),
        ("tenx", "tenx_labels.tsv"),
    ],
)
def test_single_cell_formats_give_the_same_profiles(cases, file_name, samples):
    table = read_purified("cells", cases / file_name, samples and cases / samples).samples
    assert table["cell_type"].tolist() == ["b", "monocyte", "nk"]
    assert table["n_cells"].tolist() == [25, 25, 25]
    np.testing.assert_allclose(table["total_umis"], [33_829, 19_451, 35_336], rtol=1e-6)


def test_reads_summarized_experiment(shared):
    [path] = shared.glob("mirror/bhklab/PredictioR/*/data/ICB_Hugo.rda")
    actual = read_expression(path).to_frame()
    expected = read_expression(shared / "data/tumours/hugo_melanoma/expression.parquet").to_frame()
    assert actual.shape[1] == 27
    genes = ["CD8A", "MS4A1", "PTPRC"]
    np.testing.assert_allclose(actual.loc[genes, expected.columns], expected.loc[genes], atol=0.01)


def test_reads_family_soft_file(shared):
    expression = read_expression(shared / "geo/files/soft/GSE1623_family.soft.gz")
    assert (len(expression.samples), expression.species) == (8, "mouse")
    assert "Cd3g" in expression.genes


def test_log2_of_summed_cells_without_ribosomal_genes(shared):
    import anndata

    cells = anndata.read_h5ad(shared / "data/single_cell/zheng_pbmc/cells.h5ad")
    sums = cells.to_df().groupby(cells.obs["cell_type"].astype(str)).sum().T
    logs = np.log2(sums / sums.sum() * 1e4 + 1)
    expression = read_expression(logs[~logs.index.str.match("RP[LS]|MT-|MALAT1")])
    assert expression.scale == "log2"
    assert "log_base_changed" not in get_codes(expression.notes)
