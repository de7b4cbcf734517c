from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.workflows.runs import engine
from mixtruth.workflows.runs.entrants import resolve_entrants
from tests.assertions import raises_code
from tests.toy import EDGE_CASE_SAMPLE_NAMES, count_table_rows, make_toy_cohort


def test_stored_scores_match_stored_predictions(benchmarked):
    recomputed = benchmarked.sql(
        """
        SELECT method, cell_type, corr(value, fraction) AS expected, any_value(pearson) AS stored
        FROM predictions
        JOIN truth USING (dataset, sample, cell_type)
        JOIN scores USING (method, dataset, cell_type)
        GROUP BY ALL
        """
    )
    assert len(recomputed) == 8
    np.testing.assert_allclose(recomputed["stored"], recomputed["expected"], atol=1e-12)
    assert recomputed["stored"].min() > 0.7


def test_edge_case_sample_names_round_trip(benchmarked):
    for relation in ("predictions", "truth", "expression"):
        assert set(EDGE_CASE_SAMPLE_NAMES) < set(benchmarked.sql(f"FROM {relation}")["sample"])


def test_score_methods_have_no_rmse(benchmarked):
    rmse = benchmarked.sql("FROM leaderboard").set_index("method")["rmse"]
    assert rmse.notna().to_dict() == {"epic": True, "mcp_counter": False, "consensus": False}


def test_repeated_benchmark_reuses_runs_and_adds_no_rows(benchmarked, toy, monkeypatch):
    row_counts = count_table_rows(benchmarked)
    monkeypatch.setattr(engine, "_execute_job", None)
    assert benchmarked.benchmark(methods=toy.methods, bootstraps=200).benchmark_id == 1
    assert count_table_rows(benchmarked) == row_counts


def test_cached_run_has_the_resolved_options(benchmarked, toy):
    entrants = resolve_entrants(benchmarked.warehouse, toy.methods[:1])
    computed, cached = (
        engine.run_methods(benchmarked.warehouse, ["toy"], entrants, seed=5)[0] for _ in range(2)
    )
    assert cached.estimate.options.keys() == computed.estimate.options.keys()
    assert cached.estimate.options["fractions"] == "cells"


def test_changed_reference_invalidates_cached_run(benchmarked, toy, tmp_path):
    signature_path = tmp_path / "signature.tsv"
    signature_path.write_text(
        "".join((toy.directory / signature_path.name).read_text().splitlines(True)[:-20])
    )
    benchmarked.benchmark(methods=[f"epic:{signature_path}"], bootstraps=0)
    assert count_table_rows(benchmarked)["runs"] == 3


def test_inapplicable_method_is_skipped_while_others_finish(benchmarked, toy):
    result = benchmarked.benchmark(methods=[*toy.methods, "xcell:builtin"], bootstraps=10)
    [skipped] = result.skipped.itertuples()
    assert (skipped.entrant, skipped.status) == ("xcell:builtin", "skipped")
    assert "genes" in skipped.reason
    assert result.leaderboard["rank"].count() == 2


def test_interrupt_keeps_finished_runs_and_repeat_resumes(toy, tmp_path, monkeypatch):
    workspace = mixtruth.Workspace(tmp_path)
    toy.add_to_workspace(workspace)
    execute_job, executed_methods = engine._execute_job, []

    def interrupt_second_job(job, expression):
        executed_methods.append(job.entrant.method)
        if len(executed_methods) == 2:
            raise KeyboardInterrupt
        return execute_job(job, expression)

    monkeypatch.setattr(engine, "_execute_job", interrupt_second_job)
    with pytest.raises(KeyboardInterrupt):
        workspace.benchmark(methods=toy.methods)
    assert (count_table_rows(workspace)["runs"], count_table_rows(workspace)["benchmarks"]) == (
        1,
        0,
    )
    workspace.benchmark(methods=toy.methods)
    assert executed_methods == ["epic", "mcp_counter", "mcp_counter"]


@pytest.mark.parametrize(
    ("arguments", "named_value"),
    [
        (["--method", "xcel"], "'xcell'"),
        (["--method", "xcell:builtin"], "genes"),
        (["--method", "xcell"], "MIXTRUTH_MIRROR"),
        (["--method", "epic:missing.tsv"], "missing.tsv"),
        (["absent"], "'absent'"),
        (["--types", "neutrophil"], "neutrophil"),
        (["--types", "b", "--level", "fine"], "fine"),
        (["--bootstraps", "-1"], "-1"),
        (["--out", "leaderboard.pdf"], ".xlsx"),
    ],
)
def test_invalid_arguments_print_one_line_and_change_nothing(
    benchmarked, cli, tmp_path, monkeypatch, arguments, named_value
):
    monkeypatch.setenv("MIXTRUTH_MIRROR", str(tmp_path))
    monkeypatch.setenv("MIXTRUTH_CACHE", str(tmp_path))
    row_counts = count_table_rows(benchmarked)
    result = cli("benchmark", *arguments, "--workspace", benchmarked.path)
    assert (result.code, result.out, count_table_rows(benchmarked)) == (2, "", row_counts)
    assert named_value in result.err
    assert result.err.count("\n") == 1


def test_xcell_rejects_single_sample(tmp_path, cli):
    workspace = mixtruth.Workspace(tmp_path / "workspace")
    make_toy_cohort(tmp_path, n_samples=1).add_to_workspace(workspace)
    result = cli("benchmark", "--method", "xcell:builtin", "--workspace", workspace.path)
    assert (result.code, count_table_rows(workspace)["runs"]) == (2, 0)
    assert "samples" in result.err


def test_reference_trained_on_dataset_source_is_marked_as_leakage(tmp_path):
    workspace = mixtruth.Workspace(tmp_path)
    mixtures = workspace.simulate("own", n=10)
    workspace.export_dataset("own", tmp_path, file_format="parquet")
    workspace.add_dataset("copy", tmp_path / "expression.parquet", truth=tmp_path / "truth.parquet")
    workspace.add_dataset("other", mixtures.expression(), truth=mixtures.fractions)
    result = workspace.benchmark(methods=["epic"], bootstraps=0)
    assert result.leaderboard["leakage"].tolist() == ["copy, own"]


def test_tcga_barcodes_mark_reference_trained_on_tcga_as_leakage(benchmarked, toy):
    barcodes = {name: f"TCGA.A1.A0{index:02}.01" for index, name in enumerate(toy.truth.index)}
    expression, truth = toy.expression.rename(columns=barcodes), toy.truth.rename(index=barcodes)
    benchmarked.add_dataset("tumours", expression, truth=truth, unit="tpm")
    trained_on_tcga, independent = resolve_entrants(benchmarked.warehouse, toy.methods)
    methods = [replace(trained_on_tcga, sources=("tcga_brca",)), independent]
    leaderboard = benchmarked.benchmark(methods=methods, bootstraps=0).leaderboard
    assert leaderboard.set_index("method")["leakage"].dropna().to_dict() == {"epic": "tumours"}


def test_score_matches_benchmark(benchmarked, toy):
    predictions = benchmarked.sql("SELECT method, sample, cell_type, value FROM predictions")
    ranking = mixtruth.score(predictions, toy.directory / "truth.tsv", bootstraps=200)
    stored = benchmarked.query("leaderboard")
    columns = ["pearson", "pearson_low", "spearman", "rmse"]
    pd.testing.assert_frame_equal(ranking.leaderboard[columns], stored[columns])


def test_score_accepts_estimates_and_named_tables_and_sums_subsets(toy):
    truth = toy.directory / "truth.tsv"
    estimate = mixtruth.deconvolve(
        toy.expression, "epic", reference=toy.directory / "signature.tsv"
    )
    halves = {"naive_b": toy.truth["b"] / 2, "memory_b": toy.truth["b"] / 2}
    split = toy.truth.drop(columns="b").assign(**halves)
    leaderboard = mixtruth.score(
        {"ours": estimate, "split": split}, truth, bootstraps=0
    ).leaderboard
    assert leaderboard["entrant"].tolist() == ["split", "ours", "consensus"]
    assert (leaderboard["n_pairs"][0], leaderboard["rmse"][0]) == (4, pytest.approx(0))
    assert mixtruth.score(estimate, truth, bootstraps=0).leaderboard["entrant"].tolist() == ["epic"]


@pytest.mark.parametrize(
    ("options", "code", "named_value"),
    [
        ({"methods": ["xcel"]}, "unknown_method", "'xcell'"),
        ({"methods": ["xcell:builtin"]}, "no_results", "xcell:builtin on toy"),
        ({"datasets": ["absent"]}, "unknown_dataset", "'absent'"),
        ({"types": ["neutrophil"]}, "types_not_measured", "neutrophil"),
    ],
)
def test_invalid_arguments_raise_specific_codes(benchmarked, options, code, named_value):
    with raises_code(code, named_value):
        benchmarked.benchmark(**options)


def test_standalone_report_lists_failed_method_and_keeps_other_results(toy):
    def crash(expression):
        raise ValueError("singular matrix")

    report = mixtruth.report(toy.expression, [toy.methods[0], crash], unit="tpm")
    assert "epic" in report.html
    assert "singular matrix" in report.html
    with raises_code("no_results", "crash", "singular matrix"):
        mixtruth.report(toy.expression, [crash], unit="tpm")
