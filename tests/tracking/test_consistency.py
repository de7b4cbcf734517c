"""The warehouse, MLflow and the report show the same numbers, with their provenance."""

import json
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import mixtruth
from tests.assertions import raises_code
from tests.toy import load_mlflow_runs, make_toy_cohort

METHOD_SOURCE = "def estimate(expression):\n    raise ValueError('division of cells')\n"
RECOMPUTED_SCORES = """
    WITH sample_ranks AS (
        SELECT *,
            rank() OVER by_predicted + count(*) OVER by_predicted AS predicted_rank,
            rank() OVER by_measured + count(*) OVER by_measured AS measured_rank
        FROM scored_predictions
        WINDOW
            by_predicted AS (
                PARTITION BY benchmark_id, entrant, dataset, cell_type ORDER BY predicted
            ),
            by_measured AS (
                PARTITION BY benchmark_id, entrant, dataset, cell_type ORDER BY measured
            )
    )
    SELECT
        benchmark_id, entrant, dataset, cell_type, count(*) AS n_samples,
        CASE WHEN min(predicted) = max(predicted) THEN 0 ELSE corr(predicted, measured) END
            AS pearson,
        CASE WHEN min(predicted) = max(predicted) THEN 0
            ELSE corr(predicted_rank, measured_rank) END AS spearman,
        sqrt(avg((predicted - measured) ** 2)) AS rmse
    FROM sample_ranks GROUP BY ALL
"""


def assert_scores_match_scored_predictions(workspace):
    keys = ["benchmark_id", "entrant", "dataset", "cell_type"]
    stored = workspace.sql("FROM scores").set_index(keys).sort_index()
    recomputed = workspace.sql(RECOMPUTED_SCORES).set_index(keys).sort_index()
    assert len(stored)
    assert recomputed.index.equals(stored.index)
    for column in recomputed:
        expected = stored[column].dropna()
        np.testing.assert_allclose(recomputed[column][expected.index], expected, atol=1e-9)


def read_artifact_text(client, run, name, directory):
    return Path(client.download_artifacts(run.info.run_id, name, str(directory))).read_text()


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Benchmark 1 ranks B cells and monocytes. In benchmark 2, a rival lacks B cells."""
    directory = tmp_path_factory.mktemp("consistency")
    workspace, rng = mixtruth.Workspace(directory / "workspace"), np.random.default_rng(0)
    tables = {"1": [], "2": [], "rival": []}
    for seed, name in enumerate(["first", "second"]):
        cohort = make_toy_cohort(directory / name, seed=seed)
        truth = cohort.truth.set_axis(["b", "monocyte", "cd8_t", "regulatory_t"], axis=1)
        measured = truth.assign(b=truth["b"].where(truth.index != "s0"))
        cohort.add_to_workspace(workspace, name, truth=measured.reset_index(), tissue="blood")
        for (version, parts), noise in zip(tables.items(), [0.8, 0.1, 0.4], strict=True):
            values = (truth * rng.lognormal(0, noise, truth.shape)).round(2) / 10
            values["macrophage"] = values["monocyte"] * rng.uniform(size=len(values))
            parts.append(values.drop(columns=["b"] * (version == "rival")).assign(dataset=name))
    methods = {}
    for version, parts in tables.items():
        pd.concat(parts).to_csv(path := directory / f"{version}.tsv", sep="\t")
        name = "rival" if version == "rival" else "mine"
        methods[version] = mixtruth.OwnMethod(name, predictions=path, version=version)

    (directory / "crash.py").write_text(METHOD_SOURCE)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "crash.py"], [*identity, "commit", "-m", "Add a method"]):
        subprocess.run(["git", *arguments], cwd=directory, check=True, capture_output=True)
    crash = mixtruth.OwnMethod("crash", "crash.py:estimate", version="7", folder=directory)
    workspace.benchmark(methods=[methods["1"], methods["2"]], bootstraps=200, tags={"stage": "a"})
    second = workspace.benchmark(methods=[methods["2"], methods["rival"], crash], bootstraps=50)
    assert second.notes[-1].code == "pairs_changed"
    return workspace


@pytest.fixture(scope="module")
def mlflow_runs(workspace):
    return load_mlflow_runs(workspace)


def test_sql_recomputes_every_score_from_scored_predictions(workspace):
    assert set(workspace.sql("FROM substituted_values")["cell_type"]) == {"monocyte"}
    assert_scores_match_scored_predictions(workspace)
    assert len(workspace.query("predicted_vs_measured", entrant="mine", cell_type="b")) == 22


def test_migration_restores_substituted_values(workspace):
    from mixtruth.warehouse.migrations import MIGRATIONS_DIRECTORY

    step = (MIGRATIONS_DIRECTORY / "format2" / "050_substituted_values.sql").read_text()
    step = step.replace("CREATE TABLE substituted_values", "CREATE TEMP TABLE migrated")
    with workspace.warehouse.read() as connection:
        migrated = connection.execute(f"{step} FROM migrated ORDER BY ALL").df()
    pd.testing.assert_frame_equal(migrated, workspace.sql("FROM substituted_values ORDER BY ALL"))


def test_every_mlflow_metric_equals_the_warehouse(workspace, mlflow_runs):
    _, runs = mlflow_runs
    scores = workspace.sql("FROM scores WHERE pearson IS NOT NULL")
    for entry in workspace.sql("FROM leaderboard").to_dict("records"):
        own = scores[scores["benchmark_id"] == entry["benchmark_id"]]
        own = own[own["entrant"] == entry["entrant"]]
        by_dataset = own[own["ranked"]].groupby("dataset")["pearson"].mean()
        by_type = own.groupby("cell_type")["pearson"].mean()
        expected = {**entry, **by_dataset.add_prefix("pearson_by_dataset/")}
        expected |= by_type.add_prefix("pearson_by_type/").to_dict()
        # MLflow's SQL store replaces infinity with the largest float.
        expected["bayes_factor"] = np.nan_to_num(entry["bayes_factor"])
        metrics = runs[f"benchmark-{entry['benchmark_id']}/{entry['entrant']}"].data.metrics
        assert metrics == pytest.approx({name: expected[name] for name in metrics})
        if pd.notna(entry["rank"]):
            logged = [metrics[f"pearson_by_dataset/{name}"] for name in ("first", "second")]
            assert np.mean(logged) == pytest.approx(metrics["pearson"])
        if entry["rank"] is not pd.NA and entry["rank"] == 1:
            parent = runs[f"benchmark-{entry['benchmark_id']}"]
            assert parent.data.metrics == {"best_pearson": entry["pearson"]}


def test_report_shows_the_scores_of_the_warehouse(workspace, tmp_path, monkeypatch):
    from mixtruth.reports import benchmark as report

    maps, plot = [], report.plot_correlation_map
    monkeypatch.setattr(
        report, "plot_correlation_map", lambda table, *x: maps.append(table) or plot(table, *x)
    )
    copy = mixtruth.Workspace(shutil.copytree(workspace.path, tmp_path / "copy"))
    copy.report(benchmark=1, out=tmp_path / "report.html")
    rows = re.findall(r"<tr.*?</tr>", (tmp_path / "report.html").read_text(), re.DOTALL)
    texts = [unescape(re.sub(r"<[^>]+>", " ", row)) for row in rows]
    _, runs = load_mlflow_runs(copy)
    for entry in copy.query("leaderboard", benchmark_id=1).dropna(subset="rank").itertuples():
        text = next(text for text in texts if entry.entrant in text)
        for value in (entry.pearson, entry.pearson_low, entry.pearson_high, entry.spearman):
            assert f"{value:.3f}" in text or f"{value:.2f} " in text
        assert f"{entry.rmse:.3f}" in text
        metrics = runs[f"benchmark-1/{entry.entrant}"].data.metrics
        for prefix, table in zip(["pearson_by_type/", "pearson_by_dataset/"], maps, strict=True):
            logged = [value for name, value in metrics.items() if name.startswith(prefix)]
            assert sorted(table.loc[entry.entrant]) == pytest.approx(sorted(logged))


def test_mlflow_artifacts_are_previewable_and_equal_the_warehouse(workspace, mlflow_runs, tmp_path):
    client, runs = mlflow_runs
    run = runs["benchmark-1/mine@2"]
    directory = client.download_artifacts(run.info.run_id, "", str(tmp_path))
    expected = workspace.sql("FROM scores WHERE benchmark_id = 1 AND entrant = 'mine@2'")
    scores = pd.read_csv(f"{directory}/scores.csv")
    assert sorted(scores["pearson"]) == pytest.approx(sorted(expected["pearson"]))
    summary = pd.read_csv(f"{directory}/bootstrap_summary.csv")
    assert summary.loc[0, ["low", "high"]].tolist() == pytest.approx(
        [run.data.metrics["pearson_low"], run.data.metrics["pearson_high"]]
    )
    assert "'=A1" in set(pd.read_csv(f"{directory}/predictions.csv")["sample"])
    figure = ElementTree.parse(f"{directory}/predicted_vs_measured.svg").getroot()
    points = [path.get("d").count("h0") for path in figure.findall(".//{*}path")]
    assert sum(points) == expected["n_samples"].sum()


def test_pair_set_identifies_comparable_scores(mlflow_runs):
    _, runs = mlflow_runs
    first, second = runs["benchmark-1/mine@2"].data, runs["benchmark-2/mine"].data
    assert first.metrics["pearson"] != second.metrics["pearson"]
    assert first.params["pair_set"] != second.params["pair_set"]
    assert first.params["pair_set"] == runs["benchmark-1/mine@1"].data.params["pair_set"]


def test_crashed_method_is_failed_and_has_its_source(workspace, mlflow_runs, tmp_path):
    client, runs = mlflow_runs
    run = runs["benchmark-2/crash"]
    assert (run.info.status, run.data.tags["failed"]) == ("FAILED", "first, second")
    assert "division of cells" in read_artifact_text(client, run, "errors.txt", tmp_path)
    assert read_artifact_text(client, run, "source.txt", tmp_path) == METHOD_SOURCE
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=workspace.path, text=True)
    expected = {"method_version": "7", "git_commit": commit.strip(), "git_dirty": False}
    row = workspace.query("provenance", method="crash").iloc[0]
    assert row[list(expected)].to_dict() == expected
    assert {name: run.data.params[name] for name in expected} == expected | {"git_dirty": "False"}
    assert (
        json.loads(row["libraries"])["numpy"] == run.data.params["library.numpy"] == np.__version__
    )
    assert workspace.sync() == 0


def test_versions_and_tags_are_in_sql_and_mlflow(workspace, mlflow_runs):
    _, runs = mlflow_runs
    rows = workspace.query("provenance", method="mine")
    assert (set(rows["method_version"]), set(rows["tags"])) == ({"1", "2"}, {"stage=a"})
    for version in "12":
        run = runs[f"benchmark-1/mine@{version}"]
        assert (run.data.params["method_version"], run.data.tags["stage"]) == (version, "a")
        assert run.data.params["input.tissue"] == "blood"


@pytest.mark.parametrize(
    ("tags", "code"),
    [({"a b": 1}, "invalid_tag"), (["a"], "invalid_tag"), ({"warehouse_id": 1}, "reserved_tag")],
)
def test_invalid_tag_is_rejected(workspace, tags, code):
    with raises_code(code):
        workspace.benchmark(tags=tags)


def test_compare_runs_finds_no_difference_in_unchanged_code(workspace):
    overall = workspace.compare_runs("1/mine@2", "2/mine", bootstraps=50).iloc[0]
    assert overall[["difference", "low", "high"]].tolist() == [0, 0, 0]
    expected = workspace.query("leaderboard", benchmark_id=1).set_index("entrant").loc["mine@2"]
    assert overall["second_pearson"] == pytest.approx(expected["pearson"])
    assert overall["n_pairs"] == expected["n_pairs"]


def test_compare_runs_agrees_with_the_stored_paired_bootstrap(workspace, cli):
    table = workspace.compare_runs("mine@1", "mine@2")
    assert table.loc[0, ["first", "second"]].tolist() == ["1/mine@1", "2/mine"]
    stored = workspace.query("head_to_head", benchmark_id=1).set_index("entrant").loc["mine@2"]
    width = stored["lead_high"] - stored["lead_low"]
    assert table.loc[0, ["low", "high"]].tolist() == pytest.approx(
        [stored["lead_low"], stored["lead_high"]], abs=0.2 * width
    )
    arguments = ("compare-runs", "1", "2", "--types", "b", "--workspace", workspace.path)
    result = cli(*arguments, "--bootstraps", 0)
    assert (result.code, len(result.out.splitlines())) == (0, 3)


def test_compare_runs_rejects_unknown_or_disjoint_entrants(workspace):
    with raises_code("unknown_entrant", "9/mine", "2/mine"):
        workspace.compare_runs("9/mine", "rival")
    with raises_code("no_shared_pairs", "2/rival"):
        workspace.compare_runs("mine", "rival", types=["b"])


def test_history_scores_unchanged_code_equally(workspace):
    history = workspace.query("method_across_runs", method="mine").set_index("entrant")
    assert history.loc["mine", "pearson"] == pytest.approx(history.loc["mine@2", "pearson"])
    assert history["leaderboard_pearson"].is_unique
    latest = workspace.query("leaderboard").set_index("entrant").loc["mine"]
    columns = ["pearson", "pearson_low", "pearson_high", "spearman", "rmse"]
    assert history.loc["mine", columns].tolist() == pytest.approx(latest[columns].tolist())


def test_lineage_finds_subsets(workspace):
    assert {"cd8_t", "regulatory_t"} <= set(workspace.query("scores_by_lineage")["cell_type"])
    assert set(workspace.query("scores_by_lineage", cell_type="b")["cell_type"]) == {"b"}
