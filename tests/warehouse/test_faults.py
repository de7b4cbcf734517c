"""Crashes, full disks and concurrency: no commit is lost, and no partial write is visible."""

import itertools
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest

import mixtruth
from mixtruth.io.writers import write_table
from mixtruth.tracking import mirror
from mixtruth.warehouse import matrices, migrations
from mixtruth.warehouse.transaction import Transaction
from mixtruth.workflows.runs import engine
from tests.assertions import raises_code
from tests.toy import count_table_rows, load_mlflow_runs, make_toy_cohort


def import_and_benchmark(path, toy, name="toy"):
    workspace = mixtruth.Workspace(path)
    toy.add_to_workspace(workspace, name)
    workspace.benchmark([name], toy.methods, bootstraps=20)


def import_and_benchmark_until_killed(path, toy, step):
    steps = itertools.count()

    def add_kill_point(function):
        def call(*arguments, **keywords):
            result = function(*arguments, **keywords)
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return call

    engine.SAVE_INTERVAL_SECONDS = 0
    Transaction.insert = add_kill_point(Transaction.insert)
    if step == 0:
        migrations.get_current_version = add_kill_point(migrations.get_current_version)
    mirror._upload_artifacts = add_kill_point(mirror._upload_artifacts)
    import_and_benchmark(path, toy)


def assert_no_partial_writes(workspace, toy):
    counts = count_table_rows(workspace)
    assert counts["matrix_values"] == counts["dataset_versions"] * toy.expression.size
    assert counts["true_fractions"] == counts["dataset_versions"] * toy.truth.size
    assert workspace.sql("FROM runs ANTI JOIN run_values USING (run_id)").empty
    assert counts["entrants"] == 3 * counts["benchmarks"]
    assert counts["best_entrants"] == 4 * counts["benchmarks"]


def test_sigkill_at_alternate_writes_leaves_a_resumable_workspace(run_processes, toy, tmp_path):
    progress = set()
    for step in itertools.count(0, 2):
        workspace = mixtruth.Workspace(tmp_path / str(step))
        [code] = run_processes(import_and_benchmark_until_killed, (workspace.path, toy, step))
        if code == 0:
            break
        assert code == -signal.SIGKILL
        if workspace.warehouse.database_path.exists():
            assert_no_partial_writes(workspace, toy)
            counts = count_table_rows(workspace)
            progress.add((counts["dataset_versions"], counts["runs"], counts["benchmarks"]))
        import_and_benchmark(workspace.path, toy)
        assert not list(workspace.path.glob(".*.duckdb*"))
        assert (count_table_rows(workspace)["runs"], count_table_rows(workspace)["benchmarks"]) == (
            2,
            1,
        )
        assert [run.info.status for run in load_mlflow_runs(workspace)[1].values()] == [
            "FINISHED"
        ] * 4
    assert progress == {(0, 0, 0), (1, 0, 0), (1, 1, 0), (1, 2, 0), (1, 2, 1)}


def test_concurrent_commands_create_one_workspace(run_processes, toy, tmp_path):
    arguments = [(tmp_path, toy, name) for name in ("a", "b", "c", "c")]
    assert run_processes(import_and_benchmark, *arguments) == [0] * 4
    workspace = mixtruth.Workspace(tmp_path)
    assert_no_partial_writes(workspace, toy)
    assert (count_table_rows(workspace)["runs"], len(load_mlflow_runs(workspace)[1])) == (6, 12)


def test_sigint_during_query_or_import_raises_keyboard_interrupt(benchmarked, toy, monkeypatch):
    before = count_table_rows(benchmarked)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), benchmarked.warehouse.read() as connection:
        connection.execute("SET threads = 1")
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        connection.execute("SELECT max(hash(range)) FROM range(10_000_000_000)").fetchall()
    started = time.monotonic()
    for write in (False, False, True):  # which of DuckDB's threads gets a query is nondeterministic
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            benchmarked.sql("SELECT max(hash(range)) FROM range(30_000_000_000)", write=write)
    assert time.monotonic() - started < 15
    signal.signal(signal.SIGINT, previous_handler)

    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(matrices.pa, "record_batch", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        toy.add_to_workspace(benchmarked, "more")
    assert count_table_rows(benchmarked) == before


def test_rejects_path_with_question_mark(tmp_path):
    with raises_code("invalid_workspace_path", "why?"):
        mixtruth.Workspace(tmp_path / "why?")


def limit_file_size(byte_count):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, byte_count))


def add_dataset_on_full_disk(path, large_toy, byte_count):
    limit_file_size(byte_count)
    with raises_code("warehouse_io_error", path):
        large_toy.add_to_workspace(mixtruth.Workspace(path), "large")


@pytest.mark.parametrize("sample_count", [300, 3000], ids=["wal", "database"])
def test_full_disk_preserves_earlier_commits(run_processes, benchmarked, tmp_path, sample_count):
    before = count_table_rows(benchmarked)
    large_toy = make_toy_cohort(tmp_path, sample_count)
    arguments = (benchmarked.path, large_toy, 100_000)
    assert run_processes(add_dataset_on_full_disk, arguments) == [0]
    assert count_table_rows(benchmarked) == before
    large_toy.add_to_workspace(benchmarked, "large")
    assert benchmarked.list_datasets()["dataset"].tolist() == ["large", "toy"]


def write_table_on_full_disk(table, path):
    limit_file_size(2000)
    with raises_code("write_failed", path):
        write_table(table, path)


@pytest.mark.parametrize("name", ["a.tsv", "a.parquet", "a.xlsx"])
def test_full_disk_preserves_existing_output_file(run_processes, toy, tmp_path, name):
    (tmp_path / name).write_text("earlier")
    arguments = (toy.expression, tmp_path / name)
    assert run_processes(write_table_on_full_disk, arguments) == [0]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_full_stdout_device_prints_one_error(benchmarked, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    command = [sys.executable, "-m", "mixtruth", "sql", "SELECT 1", "--workspace", benchmarked.path]
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "No space left" in result.stderr


@contextmanager
def hold_read_lock(workspace):
    code = "import duckdb, sys; c = duckdb.connect(sys.argv[1], read_only=True); print(); input()"
    command = [sys.executable, "-uc", code, workspace.warehouse.database_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        try:
            yield reader.pid
        finally:
            reader.kill()


def test_lock_timeout_names_the_holder_and_keeps_finished_runs(benchmarked, toy, monkeypatch):
    monkeypatch.setenv("MIXTRUTH_WAIT", "0.3")
    with hold_read_lock(benchmarked) as pid:
        assert len(benchmarked.query("leaderboard")) == 3
        with raises_code("workspace_busy", f"PID {pid}"):
            benchmarked.benchmark(methods=toy.methods, seed=1)
    monkeypatch.setattr(engine, "_execute_job", None)
    (benchmarked.path / "pending/damaged.parquet").touch()
    resumed = benchmarked.benchmark(methods=toy.methods, seed=1).leaderboard
    first = benchmarked.query("leaderboard", benchmark_id=1)
    assert resumed["pearson"].equals(first["pearson"])
    assert list(benchmarked.path.glob("pending/*")) == []
    query = "SELECT DISTINCT method, used_options, measure, detail_names, notes FROM runs"
    assert len(benchmarked.sql(query)) == 2


def test_interrupt_while_saving_keeps_finished_runs(benchmarked, toy, monkeypatch):
    def raise_interrupt():
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(benchmarked.warehouse, "write", raise_interrupt)
        benchmarked.benchmark(methods=toy.methods, seed=1)
    monkeypatch.setattr(engine, "_execute_job", None)
    assert benchmarked.benchmark(methods=toy.methods, seed=1, bootstraps=0).benchmark_id == 2


def test_reports_lock_held_by_the_same_process(benchmarked, monkeypatch):
    monkeypatch.setenv("MIXTRUTH_WAIT", "0.1")
    with (
        duckdb.connect(benchmarked.warehouse.database_path),
        raises_code("workspace_busy"),
    ):
        benchmarked.remove_dataset("toy")


def test_rejects_newer_format_without_modifying_it(benchmarked, toy):
    benchmarked.sql("UPDATE workspace SET format_version = 999", write=True)
    before = benchmarked.warehouse.database_path.read_bytes()
    for attempt in (benchmarked.list_datasets, lambda: toy.add_to_workspace(benchmarked, "more")):
        with raises_code("workspace_too_new", 999):
            attempt()
    assert benchmarked.warehouse.database_path.read_bytes() == before


@pytest.mark.parametrize("content", [b"", b"not a database" * 2000])
def test_rejects_damaged_file_without_modifying_it(tmp_path, toy, content):
    workspace = mixtruth.Workspace(tmp_path)
    workspace.warehouse.database_path.write_bytes(content)
    with raises_code("warehouse_io_error", tmp_path):
        toy.add_to_workspace(workspace)
    assert workspace.warehouse.database_path.read_bytes() == content


def commit_and_exit(path):
    connection = duckdb.connect(path)
    connection.execute("DELETE FROM run_values")
    os._exit(0)


def test_rejects_orphaned_or_foreign_wal_without_deleting_it(
    run_processes, benchmarked, toy, tmp_path
):
    other = mixtruth.Workspace(tmp_path / "other")
    toy.add_to_workspace(other)
    run_processes(commit_and_exit, (benchmarked.warehouse.database_path,))
    backup_path = benchmarked.warehouse.database_path.rename(tmp_path / "kept.duckdb")
    with raises_code("orphaned_wal", "warehouse.duckdb.wal"):
        toy.add_to_workspace(benchmarked)

    other.warehouse.database_path.rename(benchmarked.warehouse.database_path)
    with raises_code("invalid_wal", "warehouse.duckdb.wal"):
        toy.add_to_workspace(benchmarked, "more")

    backup_path.replace(benchmarked.warehouse.database_path)
    assert (count_table_rows(benchmarked)["runs"], count_table_rows(benchmarked)["run_values"]) == (
        2,
        0,
    )
