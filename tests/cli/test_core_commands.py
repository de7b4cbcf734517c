import io
import subprocess
import sys

import anndata
import pandas as pd
import pytest

import mixtruth
from mixtruth.profiles.builtin import load_builtin_profiles
from tests.toy import EDGE_CASE_SAMPLE_NAMES, TYPES


def parse_table(text):
    return pd.read_csv(
        io.StringIO(text),
        sep="\t",
        dtype={"sample": str},
        keep_default_na=False,
    )


# AnnData determines the index's name and dtype.
ANY_INDEX = {"check_names": False, "check_index_type": False}


@pytest.fixture
def epic_arguments(toy):
    signature = toy.directory / "signature.tsv"
    return [toy.directory / "expression.tsv", "--method", "epic", "--reference", signature]


def test_help_imports_no_heavy_library():
    code = "import sys, mixtruth.cli.app; print(*{name.split('.')[0] for name in sys.modules})"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "pandas", "duckdb", "mlflow"}.isdisjoint(imported)


def test_deconvolve_matches_python_and_creates_no_workspace(cli, toy, epic_arguments, tmp_path):
    result = cli(
        "deconvolve", *epic_arguments, "--set", "fractions=mrna", "--workspace", tmp_path / "none"
    )
    expected = mixtruth.deconvolve(
        epic_arguments[0], "epic", reference=epic_arguments[-1], fractions="mrna"
    ).values
    pd.testing.assert_frame_equal(parse_table(result.out), expected.reset_index(), check_exact=True)
    assert parse_table(result.out)["sample"].tolist()[:6] == EDGE_CASE_SAMPLE_NAMES
    assert "mRNA fractions" in result.err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "named_value"),
    [
        (["--method", "epic"], "--reference"),
        (["--method", "timer"], "'timer'"),
        (["--set", "level"], "KEY=VALUE"),
        (["--set", "save=x"], "save"),
        ([], "genes"),
    ],
)
def test_deconvolve_rejects_invalid_input_with_one_line(
    cli, epic_arguments, arguments, named_value
):
    result = cli("deconvolve", epic_arguments[0], *arguments)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert named_value in result.err


def test_output_cannot_overwrite_input(cli, epic_arguments):
    original_content = epic_arguments[0].read_bytes()
    assert cli("deconvolve", *epic_arguments, "--out", epic_arguments[0]).code == 2
    assert epic_arguments[0].read_bytes() == original_content


def test_duplicate_save_name_is_rejected_before_fitting(
    benchmarked, toy, epic_arguments, monkeypatch
):
    settings = {"reference": epic_arguments[-1], "unit": "tpm", "save": "toy"}
    benchmarked.deconvolve(toy.expression, "epic", **settings)
    assert len(benchmarked.list_datasets()) == 1
    monkeypatch.setattr("mixtruth.workflows.deconvolve.run_method", None)
    with pytest.raises(mixtruth.MixtruthError, match=r"Choose another name\.$"):
        benchmarked.deconvolve(toy.expression.iloc[:, 1:], "epic", **settings)


def test_anndata_result_is_stored_in_obsm(toy, epic_arguments):
    adata = anndata.AnnData(toy.expression.T)
    estimate = mixtruth.deconvolve(adata, "epic", reference=epic_arguments[-1])
    pd.testing.assert_frame_equal(adata.obsm["epic"], estimate.values, **ANY_INDEX)
    assert "&lt;b&gt;" in estimate._repr_html_()


def test_transposed_anndata_result_is_stored_in_varm():
    transposed = anndata.AnnData(load_builtin_profiles().expression.to_frame().iloc[:, :2])
    estimate = mixtruth.deconvolve(transposed, "mcp_counter:builtin", unit="tpm")
    pd.testing.assert_frame_equal(transposed.varm["mcp_counter"], estimate.values, **ANY_INDEX)


def test_deconvolve_accepts_entrant_name_and_american_spelling(cli, epic_arguments):
    arguments = ["--method", f"epic:{epic_arguments[-1]}", "--tissue", "tumor", "--accept-license"]
    actual, expected = (
        cli("deconvolve", epic_arguments[0], *arguments),
        cli("deconvolve", *epic_arguments),
    )
    assert (actual.code, actual.out) == (0, expected.out)


def test_score_matches_sample_names_modified_by_r():
    truth = pd.DataFrame({"b": [0.1, 0.2, 0.4]}, ["1-a", "2-a", "3-a"])
    ranking = mixtruth.score(truth.set_axis(["X1.a", "X2.a", "X3.a"]), truth, bootstraps=0)
    assert ranking.scores["pearson"].tolist() == pytest.approx([1])


def test_add_benchmark_query_and_remove_dataset(cli, toy, tmp_path, monkeypatch):
    monkeypatch.setenv("MIXTRUTH_WORKSPACE", str(tmp_path))
    assert "no workspace" in cli("sql", "SELECT 1").err
    assert cli("dataset", "add", "toy", *toy.file_arguments).code == 0
    benchmark_result = cli(
        "benchmark", *toy.method_arguments, "--method", "consensus", "--bootstraps", "20"
    )
    assert parse_table(benchmark_result.out)["method"].tolist() == [
        "epic",
        "mcp_counter",
        "consensus",
    ]
    assert parse_table(cli("query", "leaderboard").out)["pearson"].equals(
        parse_table(benchmark_result.out)["pearson"]
    )
    assert parse_table(cli("dataset", "list").out)["n_cell_types"].tolist() == [len(TYPES)]
    assert cli("dataset", "remove", "toy").code == 0
    assert "0 newly logged" in cli("sync").err


def test_terminal_leaderboard_is_compact(cli, benchmarked, toy, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    result = cli("benchmark", *toy.method_arguments, "--workspace", benchmarked.path)
    assert "95% interval" in result.out
    assert "nan" not in result.out.lower()


def test_score_ranks_prediction_file(cli, toy, epic_arguments, tmp_path):
    cli("deconvolve", *epic_arguments, "--out", tmp_path / "mine.xlsx")
    [row] = parse_table(
        cli("score", tmp_path / "mine.xlsx", toy.directory / "truth.tsv").out
    ).itertuples()
    assert (row.entrant, row.rank) == ("mine", 1)
    assert row.pearson > 0.9
