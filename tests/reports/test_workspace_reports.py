"""Reports and comparisons of what a workspace holds."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mixtruth
from tests.assertions import raises_code

METHODS = ["epic:builtin", "mcp_counter:builtin"]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = mixtruth.Workspace(tmp_path_factory.mktemp("reports"))
    shares = pd.DataFrame(
        np.random.default_rng(0).dirichlet([5, 5, 5], 16),
        pd.Index([f"{i:03}" for i in range(16)], name="sample"),
        ["naive_b", "nk", "monocyte"],
    )
    shares.iloc[8:] = shares.iloc[:8].to_numpy() + np.array([0, 0.05, -0.05])
    mixtures = workspace.simulate("mixed", design="table", fractions=shares)
    samples = pd.DataFrame({"Visit": ["pre"] * 8 + ["<b>"] * 8, "patient": [*"ABCDEFGH"] * 2})
    expression = mixtures.expression()
    workspace.add_dataset("trial", expression, samples=samples.set_axis(shares.index), unit="tpm")
    workspace.deconvolve(expression, "epic", reference="builtin", unit="tpm", save="trial")
    return workspace


def test_compare_pairs_saved_estimates_by_patient(workspace, cli):
    arguments = ["--by", "visit", "--baseline", "pre", "--types", "NK cells,monocyte,platelet"]
    result = cli("compare", "trial", *arguments, "--workspace", workspace.path)
    table = pd.read_csv(io.StringIO(result.out), sep="\t", index_col="cell_type")
    assert "epic with the builtin reference" in result.err
    assert "Not estimated: platelet." in result.err
    assert list(table["paired"]) == [True, True]
    assert table.loc["nk", "low"] > 0 > table.loc["monocyte", "high"]
    assert table.loc["nk", "p"] == pytest.approx(2 / 2**8)
    stored = workspace.sql('SELECT DISTINCT "group", baseline FROM group_differences')
    assert stored.to_numpy().tolist() == [["<b>", "pre"]]


def test_unknown_column_error_lists_valid_columns(workspace):
    with raises_code("unknown_column", "'Visit', 'patient'"):
        workspace.compare("trial", "response")


def test_report_defaults_to_latest_result_and_is_mirrored(workspace, parse_page):
    report = workspace.report(by="Visit")
    page = parse_page(report.html)
    assert report.title == "Cell types in trial"
    assert {"001", "<b>"} <= page.figure_texts
    assert "signed-rank test (paired)" in page.text

    leaderboard = workspace.benchmark(["mixed"], METHODS, bootstraps=50).leaderboard
    workspace.study_specificity(METHODS[:1], level="coarse")
    report = workspace.report()
    page = parse_page(report.html)
    assert f"{leaderboard['pearson'][0]:.3f}" in page.figure_texts & set(page.texts)
    assert "Possible data leakage, from training on a source of mixed" in page.text
    assert {"leaderboard", "pearson_by_type", "predicted/mixed", "spillover"} <= {*report.figures}
    logged = {path.name: path for path in workspace.path.rglob("*.svg")}
    assert logged["leaderboard.svg"].with_name("report.html").read_text() == report.html
    assert "groups.svg" in logged


def test_responding_melanomas_have_more_cd8_t_cells(workspace, shared):
    directory = shared / "data/tumours/gide_melanoma"
    workspace.add_dataset(
        "gide", directory / "expression.parquet", samples=directory / "samples.tsv"
    )
    comparison = workspace.compare("gide", "group", method="mcp_counter")
    cd8 = comparison.table.set_index("cell_type").loc["cd8_t"]
    values = comparison.values["cd8_t"]
    expected = stats.mannwhitneyu(values["responder"], values["non_responder"], method="exact")
    assert cd8["p"] == pytest.approx(expected.pvalue)
    assert cd8["low"] > 0
    assert cd8["p_adjusted"] < 0.05


def test_failed_method_is_reported_once_and_not_cited(benchmarked, toy, parse_page):
    broken = mixtruth.OwnMethod("broken", command="no-such-program")
    benchmarked.benchmark(methods=[toy.methods[0], broken], bootstraps=0)
    report = benchmarked.report()
    assert "1 of them gave no result" in report.summary
    assert parse_page(report.html).text.count("broken") == 1
