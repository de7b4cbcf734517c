"""`compare`, `associate` and `survival` on estimates with planted effects."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mixtruth
from mixtruth.profiles.builtin import load_builtin_profiles
from tests.assertions import get_codes, raises_code

TYPES = ["naive_b", "naive_cd4_t", "memory_cd8_t", "nk", "monocyte", "neutrophil"]
SAMPLE_COUNT = 60


def add_cohort(workspace, name, seed):
    """Neutrophils are tripled in treated samples; NK cells follow age, and so does `site`."""
    rng = np.random.default_rng(seed)
    samples = pd.DataFrame({"sample": [f"{name}{index}" for index in range(SAMPLE_COUNT)]})
    samples["arm"] = np.tile(["treated", "control"], SAMPLE_COUNT // 2)
    samples["age"] = rng.normal(60, 10, SAMPLE_COUNT).round()
    samples["site"] = np.where(samples["age"] + rng.normal(0, 7, SAMPLE_COUNT) > 60, "x", "y")
    amounts = pd.DataFrame(rng.lognormal(0, 0.15, (SAMPLE_COUNT, len(TYPES))), columns=TYPES)
    amounts["neutrophil"] *= np.where(samples["arm"] == "treated", 6, 2)
    amounts["nk"] *= np.exp(0.04 * (samples["age"] - 60))
    fractions = amounts.div(amounts.sum(axis=1), axis=0).set_axis(samples["sample"])
    times = rng.exponential(np.exp(-1.5 * stats.zscore(fractions["nk"].to_numpy())))
    samples["months"] = np.minimum(times, 3).round(3)
    samples["status"] = np.where(times < 3, "1:DECEASED", "0:LIVING")
    samples["months_to_death"] = samples["months"].where(times < 3)
    samples.loc[0, "months"], samples.loc[0, "status"] = np.nan, "[Not Available]"

    profiles = load_builtin_profiles()
    means = profiles.expression.to_frame().T.groupby(profiles.samples["cell_type"]).mean().T
    expression = means[TYPES] @ fractions.T
    expression *= rng.lognormal(0, 0.1, expression.shape)
    workspace.add_dataset(name, expression, samples=samples, unit="tpm", tissue="blood")
    return expression, samples


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = mixtruth.Workspace(tmp_path_factory.mktemp("findings"))
    add_cohort(workspace, "first", 0)
    add_cohort(workspace, "second", 1)
    return workspace


def get_rows(analysis):
    return analysis.table.set_index("cell_type")


def test_dilution_by_another_type_is_marked_and_findings_are_confirmed(workspace):
    analysis = workspace.compare("first", "arm")
    rows = get_rows(analysis)
    assert rows.loc["neutrophil", "difference"] > 0 > rows.loc["b", "difference"]
    assert rows.loc[["neutrophil", "b"], "p_adjusted"].max() < 0.001
    assert rows.loc[["neutrophil", "b"], "holds_as_ratio"].tolist() == [True, False]
    assert "mcp_counter:builtin" in rows.loc["neutrophil", "agreeing_methods"]
    assert "compositional_findings" in get_codes(analysis.notes)
    assert "treated than in control" in analysis.summary


def test_types_below_detection_are_not_tested(workspace):
    row = get_rows(workspace.compare("first", "arm")).loc["fibroblast"]
    assert row["not_tested"] == "below detection"
    assert np.isnan(row["p"]) and np.isnan(row["p_adjusted"])


def test_identical_columns_count_once_in_the_adjustment(workspace):
    rows = get_rows(workspace.compare("first", "site", method="quantiseq:builtin"))
    assert rows.loc["granulocyte", "same_as"] == "neutrophil"
    distinct = rows[rows["same_as"].isna()].dropna(subset="p")
    np.testing.assert_allclose(distinct["p_adjusted"], stats.false_discovery_control(distinct["p"]))
    assert rows.loc["granulocyte", "p_adjusted"] == rows.loc["neutrophil", "p_adjusted"]


def test_covariate_removes_a_planted_confounder(workspace):
    unadjusted = workspace.compare("first", "site", types=["nk"]).table
    adjusted = workspace.compare("first", "site", types=["nk"], covariates=["Age"]).table
    assert unadjusted["p"].item() < 0.001
    assert adjusted["p"].item() > 0.05
    assert adjusted["low"].item() < 0 < adjusted["high"].item()


def test_note_states_how_each_covariate_is_encoded(workspace):
    notes = workspace.compare("first", "arm", types=["nk"], covariates=["age", "site"]).notes
    note = next(note for note in notes if note.code == "covariates")
    assert "age (numeric)" in note and "site (categorical)" in note


def test_estimate_as_covariate_is_not_tested_itself(workspace):
    rows = get_rows(workspace.compare("first", "arm", covariates="neutrophil", level="coarse"))
    assert rows.loc["neutrophil", "not_tested"] == "covariate"
    assert rows.loc["b", "p"] > 0.01


def test_covariate_that_determines_the_groups_is_rejected(workspace):
    with raises_code("confounded_design", "'treated'"):
        workspace.compare("first", "arm", covariates=["arm"])


def test_association_equals_simple_regression(workspace):
    analysis = workspace.associate("first", "age", level="coarse")
    row, values = get_rows(analysis).loc["nk"], analysis.values["nk"]
    expected = stats.linregress(values.index.get_level_values("variable"), values)
    assert (row["effect"], row["p"]) == pytest.approx((expected.slope, expected.pvalue))
    assert row["low"] > 0


def test_variable_can_be_a_gene(workspace):
    analysis = workspace.associate("first", "gnly", level="coarse")
    assert analysis.parameters["variable"] == "log2 GNLY"
    assert get_rows(analysis)["p"].idxmin() == "nk"


def test_survival_is_pooled_and_stored(workspace):
    analysis = workspace.survival(["first", "second"], "months", "status", types=["nk", "b"])
    rows = analysis.table.query("cell_type == 'nk'").set_index("dataset")
    assert rows["n_subjects"].to_dict() == {"first": 59, "second": 59, "pooled": 118}
    assert rows.loc["pooled", "low"] < 1.5 < rows.loc["pooled", "high"]
    assert rows.loc["pooled", "standard_error"] < rows["standard_error"].iloc[:2].max()
    np.testing.assert_allclose(rows["hazard_ratio"], np.exp(rows["effect"]))
    stored = workspace.sql("FROM survival_effects WHERE study_id = ?", [analysis.study_id])
    np.testing.assert_allclose(stored["p_adjusted"], analysis.table["p_adjusted"])
    final = analysis.curves.query("cell_type == 'nk'").groupby("half")["survival"].min()
    assert final["high"] < final["low"]


def test_several_datasets_are_compared_by_linear_models(workspace):
    table = workspace.compare(["first", "second"], "arm", types=["neutrophil"]).table
    first, second, pooled = table["difference"]
    assert min(first, second) < pooled < max(first, second)
    assert table["n_datasets"].iloc[-1] == 2


def test_flagged_samples_are_excluded_by_default(tmp_path):
    workspace = mixtruth.Workspace(tmp_path)
    expression, samples = add_cohort(workspace, "clean", 0)
    expression["clean0"] = np.random.default_rng(0).permutation(expression["clean0"])
    workspace.add_dataset("damaged", expression, samples=samples, unit="tpm", tissue="blood")
    excluded = workspace.compare("damaged", "site", types=["b"])
    included = workspace.compare("damaged", "site", types=["b"], include_flagged=True)
    assert (len(excluded.values), len(included.values)) == (SAMPLE_COUNT - 1, SAMPLE_COUNT)
    assert "flagged_samples_excluded" in get_codes(excluded.notes)


def test_gene_sets_are_tested_and_can_be_covariates(workspace, tmp_path):
    path = tmp_path / "sets.gmt"
    path.write_text("granules\t\tFCGR3B\tCXCR2\tCSF3R\tALPL\nnk\t\tGNLY\tKLRF1\tNCR1\n")
    rows = get_rows(workspace.compare("first", "arm", gene_sets=path, level="coarse"))
    assert rows.loc["granules", "p_adjusted"] < 0.001 and rows.loc["granules", "difference"] > 0
    assert {"nk", "nk (gene set)"} <= set(rows.index)
    adjusted = workspace.compare("first", "arm", gene_sets=path, covariates=["granules"])
    assert get_rows(adjusted).loc["granules", "not_tested"] == "covariate"


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda workspace: workspace.compare("first", ["arm", "site"]), "expected_one_value"),
        (lambda workspace: workspace.compare("first", "arm", method=["a"]), "expected_one_value"),
        (lambda workspace: workspace.compare("first", "arm", time="site"), "missing_subjects"),
        (lambda workspace: workspace.associate("first", "arm"), "non_numeric_column"),
        (lambda workspace: workspace.associate("first", "weight"), "unknown_column"),
        (lambda workspace: workspace.survival("first", "months", "site"), "invalid_event"),
        # SEX is an alias of the gene PLXNA3.
        (lambda workspace: workspace.compare("first", "arm", covariates="sex"), "unknown_column"),
        (
            lambda workspace: workspace.compare("first", "arm", covariates="cancer"),
            "cancer_not_estimated",
        ),
        (
            lambda workspace: workspace.survival("first", "months_to_death", "status"),
            "missing_censoring_times",
        ),
    ],
)
def test_rejects_invalid_designs(workspace, call, code):
    with raises_code(code):
        call(workspace)


def test_cli_writes_what_python_returns(cli, workspace):
    arguments = ["--variable", "age", "--covariate", "arm", "--workspace", workspace.path]
    table = pd.read_csv(io.StringIO(cli("associate", "first", *arguments).out), sep="\t")
    expected = workspace.associate("first", "age", covariates=["arm"]).table
    for column in ("effect", "low", "high", "p", "p_adjusted"):
        np.testing.assert_allclose(table[column], expected[column])


def test_terminal_table_fits_a_line(cli, workspace, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "200")
    lines = cli("compare", "first", "--by", "arm", "--workspace", workspace.path).out.splitlines()
    assert "95% interval" in lines[0]
    assert max(map(len, lines)) <= 100
