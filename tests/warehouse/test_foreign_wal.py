import os
import tarfile

import duckdb
import pytest

import mixtruth
from tests.assertions import raises_code
from tests.warehouse.test_migrations import ARCHIVE


def remove_datasets_and_exit(path):
    connection = duckdb.connect(path)
    connection.execute("UPDATE dataset_versions SET removed_at = now()")
    os._exit(0)


@pytest.mark.parametrize("is_migrated", [False, True])
def test_rejects_wal_of_warehouse_with_same_history(run_processes, toy, tmp_path, is_migrated):
    workspaces = []
    for name in ("first", "second"):
        if is_migrated:
            with tarfile.open(ARCHIVE) as tar_file:
                tar_file.extract("workspace/warehouse.duckdb", tmp_path / name, filter="data")
        workspaces.append(mixtruth.Workspace(tmp_path / name / "workspace"))
        toy.add_to_workspace(workspaces[-1], "added")
    first, second = workspaces
    run_processes(remove_datasets_and_exit, (first.warehouse.database_path,))
    wal_path = (first.path / "warehouse.duckdb.wal").copy_into(second.path)
    for write in (False, True):
        with raises_code("invalid_wal", "warehouse.duckdb.wal"):
            second.sql("FROM datasets", write=write)
    wal_path.unlink()
    assert "added" in second.sql("FROM datasets").dataset.tolist()
