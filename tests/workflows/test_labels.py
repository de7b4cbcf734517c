"""One set of labels gives the same totals in every command."""

import unicodedata
from functools import partial

import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.methods.external.output_validation import validate_output
from mixtruth.methods.mixtruth.training import pipeline
from mixtruth.workflows import train
from tests.assertions import get_codes, raises_code
from tests.purified import GENES, make_mixtures, make_study_tables, make_true_profile

MACROPHAGES = ["M0 Macrophage", "M1 Macrophage", "M2 Macrophage"]
NK_CELLS = ["NK.cells.resting", "NK.cells.activated"]
LABELS = [*MACROPHAGES, *NK_CELLS, "CD4 T cells", "Tregs"]


@pytest.fixture
def workspace(tmp_path):
    return mixtruth.Workspace(tmp_path / "workspace")


def sum_labels(fractions):
    groups = {"macrophage": MACROPHAGES, "nk": NK_CELLS, "cd4_t": LABELS[-2:]}
    return pd.DataFrame({name: fractions[labels].sum(axis=1) for name, labels in groups.items()})


def assert_totals(values, fractions, tolerance):
    expected = sum_labels(fractions)
    np.testing.assert_allclose(values[expected.columns], expected, atol=tolerance)


def test_custom_signature_has_totals():
    signature = pd.DataFrame({label: make_true_profile(label) for label in LABELS}, GENES)
    expression, fractions = make_mixtures(LABELS, n=4)
    estimate = mixtruth.deconvolve(expression, "cibersort", reference=signature, unit="tpm")
    assert_totals(estimate.values, fractions, 0.03)


def test_trained_reference_has_totals(workspace):
    values, samples = make_study_tables(LABELS)
    trained = workspace.train("x", values, samples=samples, methods="cibersort", unit="tpm")
    assert "subset_labels" in get_codes(trained.notes)
    expression, fractions = make_mixtures(LABELS, n=4)
    estimate = workspace.deconvolve(expression, "cibersort", reference="x", unit="tpm")
    assert_totals(estimate.values, fractions, 0.06)


def test_own_method_and_score_have_totals():
    _, fractions = make_mixtures(LABELS, n=10)
    values, kind, _ = validate_output(fractions, fractions.index, None)
    assert kind == "fraction"
    assert_totals(values, fractions, 1e-12)
    scores = mixtruth.score(fractions, sum_labels(fractions), bootstraps=0).scores
    assert scores.set_index("cell_type").pearson.to_dict() == pytest.approx(
        {"macrophage": 1, "nk": 1, "cd4_t": 1}
    )


def test_unicode_forms_of_label_train_one_type(workspace):
    values, samples = make_study_tables(["b", "Müller glia"], replicates=4)
    samples.loc[6:, "cell_type"] = unicodedata.normalize("NFD", "Müller glia")
    trained = workspace.train(
        "x", values, samples=samples, methods="cibersort", unit="tpm", own_types=True
    )
    assert list(trained["cibersort"].tables["signature"]) == ["b", "Müller glia"]


def test_taken_name_is_rejected_before_training(workspace, monkeypatch):
    values, samples = make_study_tables(["b", "nk"])
    settings = {"samples": samples, "methods": "mcp_counter", "unit": "tpm"}
    for _ in range(2):  # Repeating a command is no conflict.
        workspace.train("x", values, **settings)
    monkeypatch.setattr(train, "train_references", lambda *_, **__: pytest.fail("trained"))
    with raises_code("name_taken", "'x'"):
        workspace.train("x", make_study_tables(["b", "nk"], study_effect=1)[0], **settings)
    with raises_code("name_taken", "'x'"):
        workspace.train("x", "unread.tsv", **settings, seed=1)


@pytest.mark.parametrize(
    ("predictions", "truth", "entrant", "expected"),
    [
        ("lm22_results.csv", "lm22_truth.tsv", "lm22_results", {"cd4_t": 1, "macrophage": 1}),
        ("timer2_results.csv", "lm22_truth.tsv", "TIMER", {"b": 1, "cd8_t": 1, "macrophage": 1}),
        ("timer2_results.csv", "lm22_truth.tsv", "EPIC", {"b": 1, "cd8_t": 1, "macrophage": 1}),
        (
            "abis_results.tsv",
            "../data/cohorts/monaco_pbmc/truth.tsv",
            "abis_results",
            {"b": 0.870, "cd4_t": 0.665, "cd8_t": 0.828, "monocyte": 0.845},
        ),
    ],
)
def test_scores_other_tools_files(shared, predictions, truth, entrant, expected):
    cases = shared / "cases"
    scores = mixtruth.score(cases / predictions, cases / truth, bootstraps=0).scores
    actual = scores[scores.entrant == entrant].set_index("cell_type").pearson
    assert actual[list(expected)].to_dict() == pytest.approx(expected, abs=5e-4)


def test_relabelled_til10_has_macrophage_total(shared):
    path = next((shared / "mirror").rglob("TIL10_signature.txt"))
    labels = dict(zip(["Monocytes", "Macrophages.M1", "Macrophages.M2"], MACROPHAGES, strict=True))
    signature = pd.read_csv(path, sep="\t", index_col=0).rename(columns=labels)
    expression = shared / "data/cohorts/hoek_pbmc/expression.parquet"
    values = mixtruth.deconvolve(expression, "cibersort", reference=signature).values
    assert values["macrophage"].iloc[0] == pytest.approx(0.303, abs=5e-4)


def test_model_keeps_requested_type_whose_subsets_are_labelled(workspace, monkeypatch):
    monkeypatch.setattr(pipeline, "_train_model", partial(pipeline._train_model, step_count=20))
    values, samples = make_study_tables(["b", "nk", "cd4_t", "naive_cd4_t", "memory_cd4_t"])
    types = ["b", "cd4_t", "nk"]
    workspace.train("x", values, samples=samples, methods="mixtruth", types=types, unit="tpm")
    expression, _ = make_mixtures(types, n=3)
    estimate = workspace.deconvolve(expression, "mixtruth", reference="x", unit="tpm")
    np.testing.assert_allclose(estimate.values[types].sum(axis=1), 1, atol=1e-4)
