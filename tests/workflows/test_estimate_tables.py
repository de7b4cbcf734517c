"""Estimates as tables for DESeq2, limma and spreadsheets."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.core.translation import roll_up
from mixtruth.workflows.estimate_tables import tabulate_estimates
from tests.assertions import get_codes, raises_code

SAMPLES = pd.Index([f"{index:03}" for index in range(20)], name="sample")
TYPES = ["naive_b", "memory_b", "cd4_t", "cd8_t", "nk", "cancer"]
METHODS = ["--method", "epic:builtin", "--method", "mcp_counter:builtin"]


@pytest.fixture(scope="module")
def estimate():
    fractions = np.random.default_rng(0).dirichlet([2, 2, 3, 3, 0.0001, 20], len(SAMPLES))
    values = roll_up(pd.DataFrame(fractions, SAMPLES, TYPES))
    details = pd.DataFrame({"b_low": values["b"] / 2, "b_high": values["b"] * 2, "flag": ""})
    details.loc["003", "flag"] = "poor fit"
    return mixtruth.Estimate(values, "cell fraction", "epic", "builtin", details, pd.DataFrame())


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = mixtruth.Workspace(tmp_path_factory.mktemp("tables"))
    expression = workspace.simulate("mixed", design="biological", n=8).expression()
    samples = pd.DataFrame({"sample": expression.columns, "arm": ["a", "b"] * 4})
    workspace.add_dataset("trial", expression, samples=samples, unit="tpm")
    return workspace


def test_design_is_disjoint_full_rank_and_joined_by_name(estimate):
    samples = pd.DataFrame({"sample": SAMPLES, "age": range(20), "b": "x"})[::-1]
    result = tabulate_estimates(estimate, "design", samples=samples)
    table = result.table
    assert list(table) == ["sample", "age", "sample_b", "b", "cd4_t", "cd8_t", "flag"]
    assert table["age"].astype(int).tolist() == list(range(20))
    assert np.linalg.matrix_rank(table[["b", "cd4_t", "cd8_t"]].assign(intercept=1)) == 4
    assert table.dropna(subset="flag")["sample"].tolist() == ["003"]
    assert {"baseline", "design_columns_omitted"} <= set(get_codes(result.notes))


def test_log_ratios_are_relative_to_the_most_abundant_type(estimate):
    table = tabulate_estimates(estimate, "log-ratios").table
    expected = np.log2((estimate.values["b"] + 0.001) / (estimate.values["cancer"] + 0.001))
    np.testing.assert_allclose(table["b_log_ratio"], expected)
    assert "cancer_log_ratio" not in table


def test_design_has_fewer_columns_than_samples(estimate):
    result = tabulate_estimates(replace(estimate, values=estimate.values[:3]), "design")
    assert len(result.table.columns.drop(["sample", "flag"])) == 2
    assert "few_degrees_of_freedom" in get_codes(result.notes)


def test_rejects_layouts_that_do_not_apply(estimate):
    with raises_code("fractions_required"):
        tabulate_estimates(replace(estimate, measure="score"), "log-ratios")
    with raises_code("conflicting_options", "'design'"):
        tabulate_estimates([estimate, estimate], "design")
    with raises_code("empty_design"):
        tabulate_estimates(replace(estimate, values=estimate.values[:1]), "design")


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # raised inside pandas
def test_workbook_has_intervals_flags_and_method(estimate, tmp_path):
    tabulate_estimates(estimate).save(tmp_path / "result.xlsx")
    sheets = pd.read_excel(tmp_path / "result.xlsx", None, dtype={"sample": str}, engine="calamine")
    assert list(sheets) == ["estimates", "intervals", "flags", "method"]
    np.testing.assert_allclose(sheets["estimates"].set_index("sample"), estimate.values)
    np.testing.assert_allclose(sheets["intervals"]["high"], 2 * estimate.values["b"])
    assert sheets["flags"][["sample", "flag"]].to_numpy().tolist() == [["003", "poor fit"]]
    assert "cell fraction" in set(sheets["method"]["value"])


def test_cli_runs_every_method_on_a_stored_dataset(cli, workspace):
    result = cli("deconvolve", "trial", *METHODS, "--workspace", workspace.path)
    table = pd.read_csv(io.StringIO(result.out), sep="\t")
    assert set(table["method"]) == {"epic", "mcp_counter"}
    expected = workspace.deconvolve("trial", "mcp_counter:builtin").values["b"]
    rows = table.query("method == 'mcp_counter' and cell_type == 'b'")
    np.testing.assert_allclose(rows["value"], expected)


def test_cli_joins_the_design_to_the_stored_sample_table(cli, workspace):
    arguments = [*METHODS[:2], "--layout", "design", "--workspace", workspace.path]
    table = pd.read_csv(io.StringIO(cli("deconvolve", "trial", *arguments).out), sep="\t")
    assert table["arm"].tolist() == ["a", "b"] * 4


def test_file_options_are_rejected_for_a_stored_dataset(workspace):
    with raises_code("option_not_applicable", "--unit"):
        workspace.deconvolve("trial", unit="counts")
