import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import mixtruth
from mixtruth.execution import cluster as clusters
from mixtruth.workflows.runs.entrants import resolve_entrants
from tests.assertions import raises_code
from tests.toy import count_table_rows, make_toy_cohort

distributed = pytest.importorskip("distributed")


def start_scheduler():
    return distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        processes=False,
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler, and two worker processes that each start in their own directory."""
    with start_scheduler() as scheduler:
        address = scheduler.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        workers = [
            subprocess.Popen(command, cwd=tmp_path_factory.mktemp("worker")) for _ in range(2)
        ]
        try:
            with distributed.Client(address, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=120)
            yield address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.fixture(scope="module")
def large_toy(tmp_path_factory):
    return make_toy_cohort(tmp_path_factory.mktemp("large"), n_samples=600)


def test_threads_and_workers_give_identical_values(cluster, large_toy, monkeypatch):
    def compute_values(threads, **settings):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        reference = large_toy.directory / "signature.tsv"
        return mixtruth.deconvolve(
            large_toy.expression, "epic", reference=reference, **settings
        ).values

    assert compute_values("1").equals(compute_values("3"))
    assert compute_values("1").equals(compute_values("1", scheduler=cluster[0]))


@pytest.mark.parametrize("code", ["no_workers", "task_lost"])
@pytest.mark.parametrize("size", ["toy", "large_toy"])
def test_cluster_failure_is_not_recorded_as_a_failed_run(
    request, toy, tmp_path, monkeypatch, size, code
):
    workspace = mixtruth.Workspace(tmp_path)
    request.getfixturevalue(size).add_to_workspace(workspace)
    monkeypatch.setattr(clusters, "POLL_SECONDS", 0.1)
    monkeypatch.setenv("MIXTRUTH_WAIT", "0.1" if code == "no_workers" else "60")
    with start_scheduler() as scheduler:
        if code == "task_lost":
            close_thread = threading.Thread(target=scheduler.close)
            monkeypatch.setattr(clusters.log, "warning", lambda *_: close_thread.start())
        with raises_code(code, scheduler.scheduler_address):
            workspace.benchmark(methods=toy.methods, scheduler=scheduler.scheduler_address)
    assert count_table_rows(workspace)["runs"] == 0


def test_sweep_gives_identical_scores_on_workers(cluster, toy, tmp_path):
    (tmp_path / "sweep.toml").write_text(
        f"[[method]]\nname = 'epic'\nreference = '{toy.directory / 'signature.tsv'}'\n"
        "options.fractions = ['cells', 'mrna']"
    )

    def compute_scores(name, **settings):
        workspace = mixtruth.Workspace(tmp_path / name)
        toy.add_to_workspace(workspace)
        return workspace.benchmark(config=tmp_path / "sweep.toml", bootstraps=0, **settings).scores

    assert compute_scores("distributed", scheduler=cluster[0]).equals(compute_scores("local"))


def test_rejects_worker_with_different_code_version(cluster, toy, monkeypatch):
    monkeypatch.setattr(clusters, "get_code_version", lambda: "0.0")
    reference = toy.directory / "signature.tsv"
    with raises_code("task_lost", "not 0.0"):
        mixtruth.deconvolve(toy.expression, "epic", reference=reference, scheduler=cluster[0])


def test_own_method_runs_on_a_worker_only_if_its_file_exists_there(cluster, toy, tmp_path):
    workspace = mixtruth.Workspace(tmp_path)
    toy.add_to_workspace(workspace)
    (tmp_path / "mine.py").write_text(
        "import os\n"
        "def estimate(expression):\n"
        "    print(os.getppid())\n"
        "    return expression[:1].T.set_axis(['b'], axis=1)\n"
    )
    shared = mixtruth.OwnMethod("shared", "mine.py:estimate", folder=tmp_path)
    # A relative path does not resolve on a worker, which simulates an unshared file system.
    with chdir(tmp_path.parent):
        private = replace(shared, name="private", folder=Path(tmp_path.name))
        workspace.benchmark(methods=[shared, private], bootstraps=0, scheduler=cluster[0])
    parents = dict(workspace.sql("SELECT method, trim(log)::INT FROM runs").to_numpy())
    assert parents["private"] == os.getpid()
    assert parents["shared"] in {worker.pid for worker in cluster[1]}


def test_killed_worker_does_not_change_benchmark_results(cluster, toy, large_toy, tmp_path):
    address, workers = cluster
    local, remote = (
        mixtruth.Workspace(tmp_path / "local"),
        mixtruth.Workspace(tmp_path / "distributed"),
    )
    for workspace in (local, remote):
        toy.add_to_workspace(workspace)
        large_toy.add_to_workspace(workspace, "large")
    first, second = resolve_entrants(remote.warehouse, toy.methods)
    estimator, marker, client_pid = first.estimator, tmp_path / "killed", os.getpid()

    def kill_worker_once(*arguments):
        if os.getpid() != client_pid and not marker.exists():
            marker.touch()
            time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGKILL)
        return estimator(*arguments)

    entrants = [replace(first, estimator=kill_worker_once), second]
    result = remote.benchmark(methods=entrants, bootstraps=50, scheduler=address)
    assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}
    expected = local.benchmark(methods=toy.methods, bootstraps=50)
    pd.testing.assert_frame_equal(result.scores, expected.scores, check_exact=True)
