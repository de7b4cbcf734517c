"""Atlases as references: one profile per type, and labels that are finer than the tree."""

import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.profiles.labels import label_rows
from mixtruth.profiles.placement import place_labels
from mixtruth.references.training.outputs import build_fraction_translation
from tests.assertions import get_codes, raises_code
from tests.purified import make_mixtures, make_study, make_study_tables

MODEL_TYPES = ["b", "nk", "monocyte"]


@pytest.fixture
def workspace(tmp_path):
    return mixtruth.Workspace(tmp_path / "workspace")


def build_tree(labels, label_map=None):
    return label_rows(pd.DataFrame({"cell_type": labels}), labels=label_map).tree


def test_one_profile_per_type_trains_every_method_that_needs_no_replicates():
    types = ["b", "nk", "monocyte"]
    trained = mixtruth.train_references("means", [make_study(types, replicates=1)])
    expected = {"xcell", "cibersort", "epic", "quantiseq", "mcp_counter", "mixtruth", "bayesprism"}
    expected.add("dwls")
    assert expected <= set(trained.methods)
    assert "music" not in trained.methods
    assert "method_not_trained" in get_codes(trained.notes)
    expression, fractions = make_mixtures(types, n=12)
    for method in expected:
        estimate = mixtruth.deconvolve(expression, method, reference=trained[method], unit="tpm")
        assert fractions.corrwith(estimate.values).min() > 0.75, method


@pytest.mark.parametrize(
    ("label", "cell_type", "parent"),
    [
        ("CL:0000236", "b", "lymphocyte"),
        ("CL:0000583", "alveolar macrophage", "macrophage"),
        ("dust cells", "dust cells", "macrophage"),
        ("naive thymus-derived CD4-positive, alpha-beta T cell", "naive_cd4_t", "cd4_t"),
        ("pancreatic B cell", "pancreatic B cell", "epithelial"),
        ("CD14 Mono", "monocyte", "monocytic"),
        ("Tip-like_ECs", "Tip-like_ECs", "endothelial"),
        ("Myofibroblasts", "Myofibroblasts", "fibroblast"),
        ("AT2", "AT2", "epithelial"),
        ("alpha", "alpha", None),
    ],
)
def test_label_is_placed(label, cell_type, parent):
    assert place_labels([label])[label][:2] == (cell_type, parent)


def test_classical_monocytes_are_a_subset_beside_non_classical_ones():
    assert build_tree(["CD14 Mono", "CD16 Mono"]).get_children("monocyte") == (
        "CD14 Mono",
        "CD16 Mono",
    )


def test_single_subset_counts_towards_its_ancestors():
    labels = ["dust cell", "monocyte", "b"]
    translation = build_fraction_translation(labels, build_tree(labels))
    assert translation["macrophage"] == ("dust cell",)
    assert set(translation["monocytic"]) == {"dust cell", "monocyte"}


def test_total_is_omitted_if_an_unplaced_label_may_belong_to_it():
    labels = ["amacrine cell", "retinal ganglion cell"]
    assert "neuron" in build_fraction_translation(labels, build_tree(labels))
    assert "neuron" not in build_fraction_translation([*labels, "rod"], build_tree(labels))


def test_edited_label_map_changes_the_totals(workspace, tmp_path):
    labels = ["dust cell", "mo-Mac", "cluster 7", "CL:0000236"]
    values, samples = make_study_tables(labels, replicates=1)
    options = {"samples": samples, "methods": "cibersort", "unit": "tpm", "check": False}
    path = tmp_path / "map.tsv"
    with raises_code("unknown_labels", "cluster 7"):
        workspace.train("lung", values, label_map=path, **options)
    label_map = pd.read_csv(path, sep="\t", index_col="label")
    assert label_map.loc[labels, "evidence"].tolist() == ["ontology", "words", "none", "tree"]

    label_map.loc["cluster 7", "parent"] = "macrophage"
    label_map.to_csv(path, sep="\t")
    workspace.train("lung", values, labels=path, **options)
    expression, fractions = make_mixtures(labels, n=4)
    estimate = workspace.deconvolve(expression, "cibersort", reference="lung", unit="tpm").values
    np.testing.assert_allclose(estimate["macrophage"], fractions[labels[:3]].sum(axis=1), atol=0.06)
    np.testing.assert_allclose(estimate["cluster 7"], fractions["cluster 7"], atol=0.06)


def test_stored_set_keeps_its_placements(workspace, tmp_path):
    values, samples = make_study_tables(["dust cell", "b"], replicates=1)
    workspace.add_profiles("lung", values, samples, unit="tpm", check=False)
    trained = workspace.train("x", profiles="lung", methods="epic", label_map=tmp_path / "map.csv")
    assert trained["epic"].tree["dust cell"].parent == "macrophage"
    assert pd.read_csv(tmp_path / "map.csv")["parent"].tolist() == ["lymphocyte", "macrophage"]


def test_unknown_parent_is_rejected():
    label_map = pd.DataFrame({"label": ["x"], "cell_type": ["x"], "parent": ["macrofage"]})
    with raises_code("unknown_parent_cell_type", "macrofage"):
        build_tree(["x"], label_map)


@pytest.fixture(scope="module")
def model():
    study = make_study(MODEL_TYPES, replicates=1)
    return mixtruth.train_references("means", [study], methods=["mixtruth"])["mixtruth"]


def run_model(expression, model):
    return mixtruth.deconvolve(expression, reference=model, unit="tpm", fractions="mrna")


def test_model_is_accurate_despite_a_protocol_effect(model):
    expression, fractions = make_mixtures(MODEL_TYPES, n=10)
    factors = np.random.default_rng(3).lognormal(0, 0.7, len(expression))
    estimate = run_model(expression.mul(factors, axis=0), model)
    assert (estimate.values[MODEL_TYPES] - fractions).abs().mean(axis=None) < 0.03
    np.testing.assert_allclose(estimate.values[[*MODEL_TYPES, "other"]].sum(axis=1), 1)
    assert fractions["nk"].between(estimate.details["nk_low"], estimate.details["nk_high"]).all()
    assert estimate.flags.empty


def test_model_flags_foreign_samples(model):
    expression, _ = make_mixtures(["hepatocyte", "neuron"], n=3)
    estimate = run_model(expression, model)
    assert len(estimate.flags) == 3
    assert (estimate.values["other"] > 0.03).all()
    assert (estimate.details[["nk_low", "nk_high"]] == [0, 1]).all(axis=None)


def test_model_estimates_each_sample_independently(model):
    expression, _ = make_mixtures(MODEL_TYPES, n=3)
    expected = run_model(expression[["m0"]], model).values
    expression.iloc[::20, 1] = np.nan
    actual = run_model(expression, model).values
    pd.testing.assert_frame_equal(actual.loc[["m0"]], expected)
    assert actual.notna().all(axis=None)
