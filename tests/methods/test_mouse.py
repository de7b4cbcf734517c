"""Mouse input: the built-in references, mMCP-counter and orthologues."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mixtruth
from curation import mouse_validation, tissue_sets
from mixtruth.core.errors import NotApplicableError
from mixtruth.core.genes import get_gene_annotation
from mixtruth.core.orthologues import get_orthologues
from mixtruth.methods.mixtruth import flags
from mixtruth.methods.registry import get_method, list_default_method_specs
from mixtruth.profiles.builtin import load_builtin_profiles
from mixtruth.references.lookup import load_reference
from tests.assertions import get_codes, raises_code

TRUTH = pd.DataFrame(
    [[0.6, 0.2, 0.1, 0.1], [0.2, 0.2, 0.2, 0.4], [0.3, 0.45, 0.05, 0.2]],
    ["first", "second", "third"],
    ["b", "cd8_t", "nk", "neutrophil"],
)


@pytest.fixture(scope="module")
def mixtures():
    profiles = load_builtin_profiles("builtin_mouse")
    means = profiles.expression.to_frame().T.groupby(profiles.samples["cell_type"]).mean()
    return (TRUTH @ means.loc[TRUTH.columns]).T


def test_default_selects_the_mouse_model(mixtures):
    estimate = mixtruth.deconvolve(mixtures, fractions="mrna")
    assert estimate.reference == "builtin_mouse"
    np.testing.assert_allclose(estimate.values[TRUTH.columns], TRUTH, atol=0.07)
    np.testing.assert_allclose(estimate.values[["leukocyte", "stromal", "other"]].sum(axis=1), 1)
    assert (estimate.details["b_low"] < TRUTH["b"]).all()
    assert (estimate.details["b_high"] > TRUTH["b"]).all()
    assert estimate.flags.empty


@pytest.mark.parametrize("id_type", ["upper_case", "ensembl"])
def test_result_is_independent_of_the_id_type(id_type, mixtures):
    ensembl_ids = get_gene_annotation("mouse").get_ensembl_ids(mixtures.index)
    ids = ensembl_ids if id_type == "ensembl" else mixtures.index.str.upper()
    expected = mixtruth.deconvolve(mixtures).values
    assert_frame_equal(mixtruth.deconvolve(mixtures.set_axis(ids)).values, expected)


def test_converts_counts_to_tpm(mixtures):
    lengths = get_gene_annotation("mouse").get_lengths(mixtures.index)
    counts = mixtures.mul(lengths / 100, axis=0).dropna().round()
    estimate = mixtruth.deconvolve(counts)
    assert "converted_to_tpm" in get_codes(estimate.notes)
    assert_frame_equal(estimate.values, mixtruth.deconvolve(mixtures).values, atol=0.005)


@pytest.mark.parametrize("spec", sorted({*list_default_method_specs("mouse")} - {"mmcp_counter"}))
def test_builtin_means_builtin_mouse(spec, mixtures):
    estimate = mixtruth.deconvolve(mixtures, spec.partition(":")[0], reference="builtin")
    assert estimate.reference == "builtin_mouse"
    assert estimate.values["b"].idxmax() == "first"
    assert estimate.values["neutrophil"].idxmax() == "second"


def test_flags_shuffled_genes(mixtures):
    shuffled = mixtures.sample(frac=1, random_state=0).set_axis(mixtures.index)
    assert len(mixtruth.deconvolve(shuffled, unit="tpm").flags) == len(TRUTH)


def test_kidney_is_remainder_and_contradicts_blood(shared):
    path = shared / "data/mouse/cohorts/mouse_kidney_apol1/expression.parquet"
    estimate = mixtruth.deconvolve(path)
    assert (estimate.values["other"] > 0.75).all()
    assert estimate.flags.empty
    as_tumour = mixtruth.deconvolve(path, tissue="tumour")
    np.testing.assert_allclose(as_tumour.values["cancer"], estimate.values["other"])
    assert set(mixtruth.deconvolve(path, tissue="blood").flags) == {flags.NOT_BLOOD}


def test_mmcp_counter_is_the_median_of_log_markers(shared):
    markers = load_reference(get_method("mmcp_counter"), "published").tables["markers"]
    frame = pd.DataFrame({"spleen": 0.0}, markers["gene"].unique())
    frame.loc[["Cd6", "Cd3d", "Cd3e"], "spleen"] = [1, 7, 1023]
    estimate = mixtruth.deconvolve(
        frame.drop("Cd8b1"), "mmcp_counter", unit="tpm", scale="linear", species="mouse"
    )
    assert estimate.values.loc["spleen", ["t", "b"]].tolist() == [3, 0]
    assert estimate.values["cd8_t"].isna().all()


def test_mmcp_counter_reproduces_the_baseline(shared):
    directory = shared / "data" / "mouse"
    baseline = pd.read_csv(directory / "baseline.tsv", sep="\t", index_col="cell_type")
    expected = baseline.query("method == 'mmcp_counter' and dataset == 'mouse_petitprez'")
    logs = np.log2(tissue_sets.read_values(shared / "data", "mouse_petitprez") + 1)
    scores = mixtruth.deconvolve(logs, "mmcp_counter", as_is=True).values
    actual = scores.corrwith(tissue_sets.read_truth(shared / "data", "mouse_petitprez"))
    np.testing.assert_allclose(actual[expected.index], expected["pearson"], atol=1e-4)


def test_model_is_ahead_of_mmcp_counter(shared):
    scores = mouse_validation.score_cohort(shared / "data", "mouse_petitprez").loc["mean"]
    assert scores["pearson"] > scores["mmcp_counter_pearson"]


def test_maps_orthologues():
    assert get_orthologues(["Trp53", "Cd8b1"], "mouse", "human").tolist() == ["TP53", "CD8B"]
    assert get_orthologues(["Tp53", "Unknown1"], "rat", "mouse").dropna().tolist() == ["Trp53"]


def test_human_reference_requires_orthologues(mixtures):
    with raises_code("species_mismatch", "--orthologues human", error_type=NotApplicableError):
        mixtruth.deconvolve(mixtures, "xcell:builtin")
    estimate = mixtruth.deconvolve(mixtures, "epic:builtin", orthologues="human")
    assert estimate.reference == "builtin"
    assert "orthologues" in get_codes(estimate.notes)
    assert estimate.values["b"].idxmax() == "first"


@pytest.mark.parametrize("reference", ["builtin", "builtin_mouse"])
def test_rat_requires_orthologues(reference, mixtures):
    genes = get_orthologues(mixtures.index, "mouse", "rat")
    rat = mixtures.set_axis(genes)[genes.notna()]
    with raises_code("species_mismatch", "--orthologues mouse", error_type=NotApplicableError):
        mixtruth.deconvolve(rat, reference=reference)
    estimate = mixtruth.deconvolve(rat, reference=reference, orthologues="mouse", fractions="mrna")
    assert estimate.reference == "builtin_mouse"
    assert "orthologues" in get_codes(estimate.notes)
    np.testing.assert_allclose(estimate.values[TRUTH.columns], TRUTH, atol=0.1)


def test_benchmark_of_simulated_mouse_data_names_the_mouse_references(tmp_path):
    workspace = mixtruth.Workspace(tmp_path)
    workspace.simulate("mixtures", profiles="builtin_mouse", n=8)
    workspace.benchmark(bootstraps=10)
    runs = workspace.sql("SELECT method, reference FROM runs WHERE method <> 'mmcp_counter'")
    assert set(runs["reference"]) == {"builtin_mouse"}
    assert {"mixtruth", "mcp_counter", "epic"} <= set(runs["method"])
