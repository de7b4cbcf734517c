"""Migration of a format 1 workspace: atomicity, users' objects and the added columns."""

import os
import resource
import shutil
import signal
import tarfile
from pathlib import Path

import duckdb
import pytest

from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.notes import UNCLASSIFIED
from mixtruth.reports.studies import STUDY_TITLES, build_study_section
from mixtruth.warehouse import migrations
from mixtruth.warehouse.benchmarks import load_benchmark
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import load_dataset, save_dataset
from mixtruth.warehouse.loading import load_expression
from mixtruth.warehouse.migrations import rebuild
from mixtruth.warehouse.report_data import load_latest_studies
from tests.assertions import get_codes, raises_code

ARCHIVE = Path(__file__).parents[1] / "released/workspace1-reference1-complete.tar.xz"


@pytest.fixture(scope="module")
def original_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format1")
    with tarfile.open(ARCHIVE) as tar_file:
        tar_file.extract("workspace/warehouse.duckdb", directory, filter="data")
    return directory / "workspace"


@pytest.fixture
def warehouse(original_directory, tmp_path):
    """A format 1 warehouse that has not been opened yet."""
    return Warehouse(shutil.copytree(original_directory, tmp_path / "O'Neil"))


@pytest.fixture
def step_directory(tmp_path, monkeypatch):
    """A writable copy of format 2's steps, which the migration uses instead."""
    directory = shutil.copytree(migrations.MIGRATIONS_DIRECTORY, tmp_path / "migrations")
    monkeypatch.setattr(migrations, "MIGRATIONS_DIRECTORY", directory)
    return directory / "format2"


def execute_without_migrating(warehouse, script):
    with duckdb.connect(warehouse.database_path) as connection:
        connection.execute(script)


def fetch_rows(warehouse, query):
    with warehouse.read() as connection:
        return connection.execute(query).fetchall()


def assert_migrates(warehouse):
    assert fetch_rows(warehouse, "SELECT format_version FROM workspace") == [(2,)]
    assert_no_temporary_files(warehouse)


def assert_no_temporary_files(warehouse):
    assert {path.name for path in warehouse.path.iterdir()} <= {"warehouse.duckdb", ".create.lock"}


def test_infers_species_from_stored_genes(warehouse):
    execute_without_migrating(
        warehouse,
        """
        UPDATE matrix_genes SET gene = 'ENSMUSG' || lpad(gene_index::VARCHAR, 11, '0')
        WHERE matrix_id IN (SELECT matrix_id FROM datasets WHERE dataset = 'toy');
        UPDATE matrix_genes SET gene = 'ZNF' || gene_index
        WHERE matrix_id IN (SELECT basis_matrix_id FROM designs);
        UPDATE matrix_genes SET gene = 'RT1-' || gene_index
        WHERE matrix_id IN (SELECT matrix_id FROM profile_set_versions WHERE profile_set = 'first');
        """,
    )
    with warehouse.read() as connection:
        datasets = [load_dataset(connection, name) for name in ("toy", "mixed", "gaps")]
    expected = ["mouse", "human", None]
    assert [dataset.species for dataset in datasets] == expected
    assert [load_expression(warehouse, dataset).species for dataset in datasets] == expected
    query = "SELECT species FROM profile_set_versions WHERE profile_set = 'first'"
    assert fetch_rows(warehouse, query) == [("rat",)]


def test_assigns_the_default_tree(warehouse):
    assert fetch_rows(warehouse, "SELECT count(*) FROM cell_type_trees") == [(len(DEFAULT_TREE),)]
    query = "SELECT parent, ontology_id FROM dataset_cell_types WHERE (dataset, cell_type) = "
    assert fetch_rows(warehouse, f"{query} ('toy', 'b')") == [("lymphocyte", "CL:0000236")]


def test_classifies_only_leakage_notes(warehouse):
    with warehouse.read() as connection:
        assert set(get_codes(load_benchmark(connection, 1).notes)) == {UNCLASSIFIED}
        study = load_latest_studies(connection, STUDY_TITLES)[2]
    assert not study.tables["study_leakage"].empty
    warnings = build_study_section(study).blocks[1]
    assert (warnings.style, get_codes(warnings.items)) == ("warning", ["leakage"])
    assert set(get_codes(study.notes)) <= {"leakage", UNCLASSIFIED}


def test_format_1_digest_recognises_the_same_dataset(warehouse):
    with warehouse.read() as connection:
        dataset = load_dataset(connection, "gaps")
    expression = load_expression(warehouse, dataset)
    with warehouse.write() as transaction:
        result = save_dataset(transaction, "gaps", expression, origin="", truth=dataset.truth)
    assert result == (dataset.dataset_id, False)


def test_preserves_user_objects(warehouse):
    execute_without_migrating(
        warehouse,
        """
        CREATE SCHEMA lab;
        CREATE TYPE grade AS ENUM ('good', 'bad');
        CREATE SEQUENCE review_ids START 5;
        CREATE TABLE lab."my reviews" (
            id INTEGER PRIMARY KEY DEFAULT nextval('review_ids'), twice INTEGER AS (2 * id), g grade
        );
        INSERT INTO lab."my reviews" (g) VALUES ('good');
        CREATE TABLE starred (id INTEGER PRIMARY KEY, run_id INTEGER REFERENCES runs (run_id));
        CREATE TABLE remarks (id INTEGER REFERENCES starred (id));
        COMMENT ON TABLE starred IS 'O''Neil';
        INSERT INTO starred VALUES (7, 1);
        INSERT INTO remarks VALUES (7);
        ALTER TABLE matrices ADD COLUMN "my note" VARCHAR DEFAULT 'checked';
        CREATE INDEX by_unit ON matrices (unit);
        CREATE INDEX by_grade ON lab."my reviews" (g);
        CREATE MACRO increment(x, step := 1) AS x + step;
        CREATE VIEW z_runs AS FROM runs;
        CREATE VIEW a_runs AS
            SELECT increment(run_id) AS id FROM z_runs JOIN starred USING (run_id);
        CREATE TABLE deleted (x INTEGER);
        CREATE VIEW broken AS FROM deleted;
        DROP TABLE deleted;
        """,
    )
    warehouse.sql("""INSERT INTO lab."my reviews" (g) VALUES ('bad')""", write=True)
    assert fetch_rows(warehouse, 'FROM lab."my reviews"') == [(5, 10, "good"), (6, 12, "bad")]
    assert fetch_rows(warehouse, "FROM a_runs, remarks") == [(2, 7)]
    assert fetch_rows(warehouse, 'SELECT DISTINCT "my note" FROM matrices') == [("checked",)]
    query = "SELECT index_name FROM duckdb_indexes() ORDER BY ALL"
    assert fetch_rows(warehouse, query) == [("by_grade",), ("by_unit",)]
    query = "SELECT comment FROM duckdb_tables() WHERE table_name = 'starred'"
    assert fetch_rows(warehouse, query) == [("O'Neil",)]
    assert fetch_rows(warehouse, "SELECT 1 FROM duckdb_views() WHERE view_name = 'broken'")
    with raises_code("query_failed", "foreign key"):
        warehouse.sql("INSERT INTO starred VALUES (8, 999)", write=True)


def test_renames_user_relations_whose_names_are_now_reserved(warehouse, caplog):
    execute_without_migrating(
        warehouse,
        """
        CREATE TABLE cell_type_trees AS SELECT 1 AS x;
        CREATE TABLE cell_type_trees_user AS SELECT 2 AS x;
        CREATE VIEW Dataset_Cell_Types AS SELECT 3 AS x;
        """,
    )
    query = "FROM cell_type_trees_user1, cell_type_trees_user, dataset_cell_types_user"
    assert fetch_rows(warehouse, query) == [(1, 2, 3)]
    assert "cell_type_trees_user1" in caplog.text


def test_study_refers_to_its_renamed_result_table(warehouse):
    execute_without_migrating(
        warehouse,
        """
        CREATE TABLE Tags AS SELECT 1 AS study_id, 'mine' AS label;
        UPDATE studies SET result_tables = ['tags', 'spillover'] WHERE study_id = 1;
        """,
    )
    query = "SELECT result_tables FROM studies WHERE study_id = 1"
    assert fetch_rows(warehouse, query) == [(["Tags_user", "spillover"],)]


def test_preserves_symlink_and_permissions(warehouse, tmp_path):
    real_path = warehouse.database_path.rename(tmp_path / "real.duckdb")
    real_path.chmod(0o660)
    warehouse.database_path.symlink_to(real_path)
    assert_migrates(warehouse)
    assert warehouse.database_path.is_symlink()
    assert real_path.stat().st_mode & 0o777 == 0o660


def commit_and_exit(path):
    connection = duckdb.connect(path)
    connection.execute("CREATE TABLE in_wal AS SELECT 42")
    os._exit(0)


def test_preserves_commits_in_the_wal(warehouse, run_processes):
    run_processes(commit_and_exit, (warehouse.database_path,))
    assert (warehouse.path / "warehouse.duckdb.wal").exists()
    assert_migrates(warehouse)
    assert fetch_rows(warehouse, "FROM in_wal") == [(42,)]


def test_discovers_steps_and_runs_them_in_name_order(warehouse, step_directory):
    (step_directory / "901_second.py").write_text(
        "def migrate_tables(connection):\n"
        "    connection.execute(\"UPDATE geo_scans SET source = source || 'b'\")\n"
    )
    (step_directory / "900_first.sql").write_text("UPDATE geo_scans SET source = 'a'")
    assert fetch_rows(warehouse, "SELECT source FROM geo_scans") == [("ab",)]


@pytest.mark.parametrize("script", ["SELECT error('no')", "UPDATE entrants SET pearson = 2"])
def test_failing_step_leaves_the_file_unchanged(warehouse, step_directory, script):
    original_bytes = warehouse.database_path.read_bytes()
    (step_directory / "999_failing.sql").write_text(script)
    with raises_code("migration_failed", warehouse.database_path):
        warehouse.sql("FROM runs")
    assert warehouse.database_path.read_bytes() == original_bytes
    assert_no_temporary_files(warehouse)


def migrate_until_killed(path, function_name):
    owner = Path if function_name == "replace" else rebuild
    setattr(owner, function_name, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    Warehouse(path).sql("FROM runs")


def test_sigkill_leaves_the_file_unchanged(warehouse, run_processes):
    original_bytes = warehouse.database_path.read_bytes()
    for function_name in ("_run_steps", "_add_missing_columns", "replace"):
        exit_codes = run_processes(migrate_until_killed, (warehouse.path, function_name))
        assert exit_codes == [-signal.SIGKILL]
        assert warehouse.database_path.read_bytes() == original_bytes
    assert_migrates(warehouse)


def migrate_on_full_disk(path):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))
    with raises_code("migration_failed", "free space"):
        Warehouse(path).sql("FROM runs")


def test_full_disk_leaves_the_file_unchanged(warehouse, run_processes):
    original_bytes = warehouse.database_path.read_bytes()
    assert run_processes(migrate_on_full_disk, (warehouse.path,)) == [0]
    assert warehouse.database_path.read_bytes() == original_bytes
    assert_no_temporary_files(warehouse)


def open_after_barrier(path, barrier, index):
    warehouse = Warehouse(path)
    barrier.wait()
    if index % 2:
        assert len(warehouse.sql("SELECT tree_id FROM datasets"))
    warehouse.sql("INSERT INTO study_metrics VALUES (0, NULL, 'process', ?)", [index], write=True)


def test_concurrent_processes_lose_no_write(warehouse, process_context, run_processes):
    barrier = process_context.Barrier(6)
    arguments = [(warehouse.path, barrier, index) for index in range(6)]
    assert run_processes(open_after_barrier, *arguments) == [0] * 6
    query = "SELECT list(value ORDER BY value) FROM study_metrics WHERE study_id = 0"
    assert fetch_rows(warehouse, query) == [(list(range(6)),)]
    assert_migrates(warehouse)
