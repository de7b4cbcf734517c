import tarfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from sqlmodel import col, func, select

import mixtruth
from mixtruth.models import BenchmarkRunRow, DatasetRow, EntrantRow, PredictionRow, RunRow
from tests.assertions import raises_code
from tests.toy import count_table_rows, load_mlflow_runs

FORMAT1_ARCHIVE = Path(__file__).parents[1] / "released/workspace1-reference1-complete.tar.xz"
SQL_TEXT = "x\"); DROP TABLE runs; --'"


@pytest.fixture
def unmirrored(benchmarked, monkeypatch):
    monkeypatch.setattr("mixtruth.workflows.recording.mirror_to_mlflow", lambda *_: None)
    return benchmarked


def test_session_joins_models_and_releases_the_lock(benchmarked):
    with benchmarked.session() as session:
        best = session.exec(select(EntrantRow).where(EntrantRow.rank == 1)).first()
        query = select(RunRow).join(BenchmarkRunRow).join(DatasetRow).order_by(col(RunRow.method))
        runs = session.exec(query).all()
        total = session.exec(select(func.sum(PredictionRow.value))).one()
    benchmarked.sql("CREATE TABLE unlocked (value INTEGER)", write=True)
    assert best.pearson == benchmarked.get_benchmark().leaderboard["pearson"][0]
    assert [run.method for run in runs] == ["epic", "mcp_counter"]
    assert total == pytest.approx(benchmarked.sql("SELECT value FROM predictions")["value"].sum())


def test_every_public_model_loads(benchmarked):
    with benchmarked.session() as session:
        for name in mixtruth.models.__all__:
            model = getattr(mixtruth.models, name)
            expected = benchmarked.sql(f"FROM {model.__tablename__}")
            assert len(set(map(id, session.exec(select(model)).all()))) == len(expected), name


def test_session_writes_only_on_request_and_rolls_back(benchmarked):
    def set_origin(session, origin):
        session.get(DatasetRow, 1).origin = origin
        session.flush()

    with raises_code("write_not_allowed"), benchmarked.session() as session:
        set_origin(session, "refused")
    with benchmarked.session(write=True) as session:
        set_origin(session, "committed")
    with pytest.raises(ZeroDivisionError), benchmarked.session(write=True) as session:
        set_origin(session, "rolled back")
        raise ZeroDivisionError
    assert benchmarked.list_datasets()["origin"].tolist() == ["committed"]


def test_getters_return_what_was_stored(benchmarked, toy):
    dataset = benchmarked.get_dataset("toy")
    np.testing.assert_allclose(dataset.expression.to_frame(), toy.expression, rtol=1e-6)
    np.testing.assert_allclose(dataset.truth.fractions[toy.truth.columns], toy.truth)
    estimate = benchmarked.get_estimate("toy", "epic")
    repeated = mixtruth.deconvolve(dataset.expression, toy.methods[0])
    pd.testing.assert_frame_equal(estimate.values, repeated.values)
    assert benchmarked.get_estimate(np.int32(estimate.run_id)).values.equals(estimate.values)
    assert benchmarked.get_benchmark(1).scores.equals(benchmarked.get_benchmark().scores)
    assert "naive_b" in set(benchmarked.get_profiles("builtin").samples["cell_type"])


def test_stored_expression_can_be_added_again(benchmarked):
    expression = benchmarked.get_dataset("toy").expression
    samples = pd.DataFrame({"sample": expression.samples, "cell_type": "nk"})
    benchmarked.add_dataset("copy", expression)
    benchmarked.add_profiles("copy", expression, samples, check=False)
    for copy in (benchmarked.get_dataset("copy"), benchmarked.get_profiles("copy")):
        np.testing.assert_array_equal(copy.expression.to_frame(), expression.to_frame())


@pytest.mark.parametrize(
    ("getter", "arguments", "code"),
    [
        ("get_dataset", ["tyo"], "unknown_dataset"),
        ("get_profiles", ["none"], "unknown_profile_set"),
        ("get_benchmark", [7], "unknown_benchmark"),
        ("get_estimate", [77], "unknown_run"),
        ("get_estimate", ["toy"], "ambiguous_entrant"),
        ("get_estimate", ["toy", "xcell"], "unknown_entrant"),
    ],
)
def test_getters_name_what_is_missing(_benchmarked, getter, arguments, code):
    with raises_code(code):
        getattr(_benchmarked, getter)(*arguments)


def test_study_tables_and_runs_reach_sql_mlflow_and_exports(benchmarked, tmp_path):
    table = pd.DataFrame({SQL_TEXT: [SQL_TEXT], "draws": [[0.5, 1]]}, pd.Index(["b"], name="type"))
    contents = {"tables": {"mine": table}, "runs": benchmarked.get_benchmark(), "tags": {"a": "b"}}
    study_id = benchmarked.record_study(SQL_TEXT, **contents)
    assert benchmarked.record_study(SQL_TEXT, **contents) == study_id

    stored = benchmarked.sql("FROM mine")
    assert list(stored) == ["study_id", "type", SQL_TEXT, "draws"]
    assert stored.iloc[0, :3].tolist() == [study_id, "b", SQL_TEXT]
    links = benchmarked.sql("SELECT entrant, run_id FROM study_runs ORDER BY ALL")
    assert links.equals(benchmarked.sql("SELECT entrant, run_id FROM benchmark_runs ORDER BY ALL"))
    client, runs = load_mlflow_runs(benchmarked)
    artifacts = client.list_artifacts(runs[f"study-{study_id}"].info.run_id)
    assert "mine.parquet" in {artifact.path for artifact in artifacts}
    with duckdb.connect() as connection:
        connection.execute(f"IMPORT DATABASE '{benchmarked.export(tmp_path / 'export')}'")
        assert connection.execute("SELECT draws FROM mine").fetchall() == [([0.5, 1],)]


def test_mlflow_is_rebuilt_after_a_study_table_is_dropped(tmp_path):
    workspace, table = mixtruth.Workspace(tmp_path), pd.DataFrame({"value": [1]})
    workspace.record_study("trial", tables={"dropped": table, "Kept": table})
    workspace.sql("DROP TABLE dropped", write=True)
    (tmp_path / "mlflow.db").unlink()
    assert workspace.sync() == 1
    client, runs = load_mlflow_runs(workspace)
    paths = {item.path for item in client.list_artifacts(runs["study-1"].info.run_id)}
    assert paths == {"Kept.csv", "Kept.parquet"}


def test_later_studies_extend_a_table_without_rounding(unmirrored):
    first = pd.DataFrame({"value": [1], "empty": [None]})
    second = pd.DataFrame({"Value": [0.25], "empty": [2.5], "label": ["x"]})
    for table in (first, second, first.iloc[:0]):
        unmirrored.record_study("trial", tables={"results": table})
    stored = unmirrored.sql("FROM results ORDER BY study_id")
    assert stored["value"].tolist() == [1, 0.25]
    assert stored.iloc[1].tolist() == [2, 0.25, 2.5, "x"]
    with raises_code("invalid_study_table", "VARCHAR"):
        unmirrored.record_study("trial", tables={"results": pd.DataFrame({"value": ["high"]})})


def test_study_table_survives_a_migration(tmp_path, monkeypatch):
    monkeypatch.setattr("mixtruth.workflows.recording.mirror_to_mlflow", lambda *_: None)
    with tarfile.open(FORMAT1_ARCHIVE) as archive:
        archive.extract("workspace/warehouse.duckdb", tmp_path, filter="data")
    with duckdb.connect(tmp_path / "workspace/warehouse.duckdb") as connection:
        connection.execute('CREATE TABLE mine AS SELECT 1 AS study_id, 0.5::DOUBLE AS "r; --"')
    workspace = mixtruth.Workspace(tmp_path / "workspace")
    workspace.record_study("trial", tables={"mine": pd.DataFrame({"r; --": [0.25]})})
    assert workspace.sql("FROM mine ORDER BY study_id")["r; --"].tolist() == [0.5, 0.25]


def test_runs_are_accepted_in_every_public_form(unmirrored):
    estimate = unmirrored.get_estimate("toy", "epic")
    with unmirrored.session() as session:
        row = session.get(RunRow, estimate.run_id)
    forms = (estimate, [estimate.run_id], row, pd.Series([estimate.run_id]))
    assert {unmirrored.record_study("trial", runs=runs) for runs in forms} == {1}
    unmirrored.record_study("trial", runs={"renamed": estimate})
    entrants = unmirrored.sql("SELECT entrant FROM study_runs ORDER BY study_id")["entrant"]
    assert entrants.tolist() == ["epic:signature.tsv", "renamed"]


def test_invalid_studies_change_nothing(unmirrored):
    table, expected_counts = pd.DataFrame({"value": [1]}), count_table_rows(unmirrored)
    for contents, code in [
        ({"tables": {SQL_TEXT: table}}, "invalid_table_name"),
        ({"tables": {"valid": table, "Scores": table}}, "reserved_table_name"),
        ({"tables": {"runs": table}}, "reserved_table_name"),
        ({"tables": {"order": table}}, "reserved_table_name"),
        ({"tables": {"spillover": table}}, "invalid_study_table"),
        ({"tables": {"mine": table.assign(VALUE=2)}}, "invalid_study_table"),
        ({"tables": {"mine": table.assign(study_id=2)}}, "invalid_study_table"),
        ({"tables": {"mine": pd.DataFrame({"mixed": [1, "a"]})}}, "invalid_study_table"),
        ({"tables": {"mine": [1]}}, "invalid_study_table"),
        ({"runs": [table]}, "invalid_study_run"),
        ({"runs": [77]}, "unknown_run"),
        ({"metrics": {"r": "high"}}, "invalid_metric"),
        ({"files": {"../plot.png": b""}}, "invalid_file_name"),
    ]:
        with raises_code(code):
            unmirrored.record_study("trial", **contents)
    assert count_table_rows(unmirrored) == expected_counts
