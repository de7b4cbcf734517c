import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock

import mixtruth
from mixtruth.profiles.builtin import load_builtin_profiles
from mixtruth.tracking import client as tracking_client
from mixtruth.tracking import ui
from tests.assertions import raises_code
from tests.toy import EDGE_CASE_SAMPLE_NAMES, load_mlflow_runs, make_toy_cohort

EPIC_RUN_ID = "benchmark-1/epic:signature.tsv"


def read_artifact(client, run, name, directory):
    return pd.read_parquet(client.download_artifacts(run.info.run_id, name, str(directory)))


def test_benchmark_is_a_parent_run_with_a_child_per_method(benchmarked, tmp_path):
    assert benchmarked.sync() == 0
    client, runs = load_mlflow_runs(benchmarked)
    stored = benchmarked.sql("FROM leaderboard").set_index("method")
    child = runs[EPIC_RUN_ID]
    assert len(runs) == 4
    assert child.data.tags["mlflow.parentRunId"] == runs["benchmark-1"].info.run_id
    assert child.data.params["method"] == "epic"
    assert child.data.metrics["pearson"] == stored.loc["epic", "pearson"]
    [dataset] = child.inputs.dataset_inputs
    assert benchmarked.sql("SELECT digest FROM datasets").iloc[0, 0][:32] == dataset.dataset.digest
    assert set(EDGE_CASE_SAMPLE_NAMES) < set(
        read_artifact(client, child, "predictions.parquet", tmp_path)["sample"]
    )
    assert set(read_artifact(client, child, "bootstraps.parquet", tmp_path)["draws"].map(len)) == {
        200
    }


def test_moved_workspace_keeps_artifacts_and_does_not_recreate_old_path(benchmarked, toy, tmp_path):
    benchmarked.sync()
    moved = mixtruth.Workspace(benchmarked.path.rename(tmp_path / "moved 100% #1"))
    moved.benchmark(methods=toy.methods, bootstraps=10)
    assert not benchmarked.path.exists()
    client, runs = load_mlflow_runs(moved, f"sqlite:///{tmp_path}/moved 100%25 %231/mlflow.db")
    assert len(runs) == 8
    assert not read_artifact(client, runs[EPIC_RUN_ID], "scores.parquet", tmp_path).empty


def delete_store(path):
    (path / "mlflow.db").unlink()


def delete_files(path):
    shutil.rmtree(path / "mlflow-artifacts")


def overwrite_store(path):
    (path / "mlflow.db").write_bytes(b"not a database" * 100)


def truncate_store(path):
    (path / "mlflow.db").write_bytes((path / "mlflow.db").read_bytes()[:20_000])


def empty_store(path):
    (path / "mlflow.db").write_bytes(b"")


def delete_child(path):
    client, runs = load_mlflow_runs(mixtruth.Workspace(path))
    client.delete_run(runs[EPIC_RUN_ID].info.run_id)


@pytest.mark.parametrize(
    "damage",
    [delete_store, delete_files, overwrite_store, truncate_store, empty_store, delete_child],
)
def test_sync_rebuilds_a_missing_or_damaged_store(benchmarked, damage, tmp_path):
    damage(benchmarked.path)
    assert benchmarked.sync() == 1
    client, runs = load_mlflow_runs(benchmarked)
    assert [run.info.status for run in runs.values()] == ["FINISHED"] * 4
    assert not read_artifact(client, runs[EPIC_RUN_ID], "scores.parquet", tmp_path).empty


def test_diverged_copies_have_distinct_runs_on_a_server(benchmarked, toy, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    server = f"sqlite:///{benchmarked.path}/mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    client, views = MlflowClient(server), {}
    for seed in (1, 2):
        copy = mixtruth.Workspace(shutil.copytree(benchmarked.path, tmp_path / f"copy{seed}"))
        make_toy_cohort(tmp_path / f"toy{seed}", seed=seed).add_to_workspace(copy, "own")
        leaderboard = copy.benchmark(["own"], toy.methods, bootstraps=0).leaderboard
        views[ui._build_runs_url(copy.warehouse).rpartition("=")[2]] = sorted(
            leaderboard["spearman"]
        )
    experiment = client.get_experiment_by_name("mixtruth")
    assert len(views) == 2
    for name, expected in views.items():
        view = json.loads(experiment.tags[f"mlflow.sharedViewState.{name}"])
        matching_runs = client.search_runs([experiment.experiment_id], view["searchFilter"])
        assert sorted(run.data.metrics["spearman"] for run in matching_runs) == expected


def test_benchmark_returns_with_a_warning_if_the_mlflow_lock_times_out(
    benchmarked, toy, cli, monkeypatch, caplog
):
    monkeypatch.setenv("MIXTRUTH_WAIT", "0.2")
    arguments = ("--bootstraps", 0, "--tag", "stage=pilot", "--workspace", benchmarked.path)
    with FileLock(benchmarked.path / ".mlflow.lock"):
        result = cli("benchmark", *toy.method_arguments, *arguments)
        with raises_code("mlflow_busy", ".mlflow.lock", "0.2"):
            benchmarked.sync()
    assert (result.code, len(result.out.splitlines())) == (0, 4)
    assert "mixtruth sync" in caplog.text
    assert benchmarked.sync() == 1
    assert load_mlflow_runs(benchmarked)[1]["benchmark-2"].data.tags["stage"] == "pilot"


def test_opening_a_moved_workspace_restores_artifact_paths(benchmarked, tmp_path):
    moved = mixtruth.Workspace(benchmarked.path.rename(tmp_path / "moved"))
    client, runs = load_mlflow_runs(moved)
    assert runs[EPIC_RUN_ID].info.artifact_uri.startswith(moved.path.as_uri())
    assert "scores.csv" in [x.path for x in client.list_artifacts(runs[EPIC_RUN_ID].info.run_id)]


def execute_in_store(workspace, statement):
    with closing(sqlite3.connect(workspace.path / "mlflow.db")) as connection, connection:
        connection.execute(statement)


def test_store_of_a_newer_mlflow_is_kept_and_rebuilt(benchmarked):
    execute_in_store(benchmarked, "UPDATE alembic_version SET version_num = 'ffffffffffff'")
    assert benchmarked.sync() == 1
    assert (benchmarked.path / "mlflow.db.incompatible").exists()


def test_store_of_an_older_mlflow_is_migrated_with_its_runs(benchmarked):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    command.downgrade(_get_alembic_config(f"sqlite:///{benchmarked.path}/mlflow.db"), "-1")
    assert benchmarked.sync() == 0
    assert not list(benchmarked.path.glob("mlflow.db.*"))


def test_sync_updates_runs_of_an_older_layout_in_place(benchmarked):
    client, runs = load_mlflow_runs(benchmarked)
    run = runs[EPIC_RUN_ID]
    client.set_tag(run.info.run_id, "reviewed", "yes")
    execute_in_store(benchmarked, "DELETE FROM tags WHERE key = 'mixtruth.layout'")
    execute_in_store(benchmarked, "DELETE FROM params WHERE key = 'pair_set'")
    execute_in_store(benchmarked, "UPDATE latest_metrics SET value = 2 WHERE key LIKE '%/toy'")
    assert benchmarked.sync() == 0
    updated = client.get_run(run.info.run_id).data
    assert (updated.metrics, updated.params) == (run.data.metrics, run.data.params)
    assert updated.tags["reviewed"] == "yes"


def test_saved_deconvolution_has_its_name_input_and_default_options(toy, tmp_path):
    workspace = mixtruth.Workspace(tmp_path / "workspace")
    for tissue in ("blood", "tumour"):
        estimate = workspace.deconvolve(
            toy.expression, toy.methods[0], unit="tpm", tissue=tissue, save=f"in_{tissue}"
        )
    _, runs = load_mlflow_runs(workspace)
    assert runs["study-2"].info.run_name == "in_tumour: epic:signature.tsv"
    tissues = [runs[name].data.params["input.tissue"] for name in ("study-1", "study-2")]
    assert tissues == ["blood", "tumour"]
    assert estimate.options
    assert {f"option.{name}" for name in estimate.options} <= runs["study-2"].data.params.keys()


def test_saved_deconvolution_has_intervals_and_flags(tmp_path):
    workspace = mixtruth.Workspace(tmp_path / "workspace")
    profiles = load_builtin_profiles().expression
    expression = pd.DataFrame(next(profiles.iterate_blocks())[:, :3], profiles.genes, list("abc"))
    expression["c"] = expression["c"].sample(frac=1, random_state=0).to_numpy()
    estimate = workspace.deconvolve(expression, unit="tpm", tissue="blood", save="cohort")
    client, runs = load_mlflow_runs(workspace)
    rows = read_artifact(client, runs["study-1"], "predictions.parquet", tmp_path)
    rows = rows[rows["cell_type"] == "b"].set_index("sample")
    assert rows["high"].tolist() == estimate.details["b_high"].tolist()
    assert rows.loc["c", "flag"] == estimate.flags["c"]
    assert runs["study-1"].data.tags["flagged"] == ", ".join(estimate.flags.index)


def test_warns_while_waiting_for_the_mlflow_lock(benchmarked, monkeypatch):
    monkeypatch.setattr(tracking_client, "_LOCK_WARNING_SECONDS", 0)
    with FileLock(benchmarked.path / ".mlflow.lock") as lock:
        monkeypatch.setattr(tracking_client.log, "warning", lambda *_: lock.release())
        assert benchmarked.sync() == 0


def test_study_is_logged_once_with_sanitised_names(benchmarked, tmp_path):
    metrics = pd.DataFrame({"r (CD4+)": [0.5], "r (CD4-)": [0.25], "r (CD4*)": [1.0]}, ["a,b"])
    files = {"table (CD4+).parquet": metrics}
    ids = {benchmarked.record_study("trial", metrics=metrics, files=files) for _ in range(2)}
    client, runs = load_mlflow_runs(benchmarked)
    assert ids == {1}
    assert sorted(runs["study-1/a,b"].data.metrics.values()) == [0.25, 0.5, 1.0]
    [file] = client.list_artifacts(runs["study-1"].info.run_id)
    assert read_artifact(client, runs["study-1"], file.path, tmp_path).equals(metrics)


def test_logging_writes_nothing_outside_the_workspace(benchmarked, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    delete_store(benchmarked.path)
    benchmarked.sync()
    assert list(Path.cwd().iterdir()) == []
