"""Every command that records a run stores the user's `--tag`s, in SQL and in MLflow."""

import pandas as pd
import pytest
from typer.testing import CliRunner

import mixtruth
from mixtruth.cli.app import app
from tests.assertions import raises_code
from tests.purified import make_study_tables
from tests.toy import load_mlflow_runs, make_toy_cohort


@pytest.fixture
def toy(tmp_path):
    return make_toy_cohort(tmp_path / "toy")


def test_tags_of_each_command_reach_sql_and_mlflow(tmp_path, toy):
    workspace = mixtruth.Workspace(tmp_path / "workspace")
    values, samples = make_study_tables(["b", "nk", "monocyte"])
    workspace.add_profiles("sorted", values, samples=samples, unit="tpm")
    clinical = pd.DataFrame({"sample": toy.truth.index, "arm": ["x", "y"] * 6})
    toy.add_to_workspace(workspace, samples=clinical)
    annotations = tmp_path / "annotations.csv"
    annotations.write_text("gsm,source_name\nGSM1,sorted NK cells\n")
    method = ["--method", toy.methods[0]]
    commands = {
        "training": ["train", "custom", "--profiles", "sorted", "--method", "epic"],
        "deconvolution": ["deconvolve", "toy", *method, "--save", "toy"],
        "curation scan": ["curate", "scan", str(annotations)],
        "comparison": ["compare", "toy", "--by", "arm", *method],
    }
    for study, arguments in commands.items():
        options = ["--tag", f"step={study}", "--workspace", str(workspace.path)]
        CliRunner().invoke(app, [*arguments, *options], catch_exceptions=False)

    stored = workspace.sql("FROM studies JOIN tags ON owner = 'study' AND owner_id = study_id")
    assert dict(zip(stored["study"], stored["value"], strict=True)) == {x: x for x in commands}
    runs = load_mlflow_runs(workspace)[1]
    for row in stored.itertuples():
        assert runs[f"study-{row.study_id}"].data.tags["step"] == row.study


def test_tags_are_refused_where_no_run_is_recorded(tmp_path, toy):
    with raises_code("tag_without_run"):
        mixtruth.deconvolve(toy.expression, toy.methods[0], tags={"step": 1})
    with raises_code("tag_without_run"):
        mixtruth.Workspace(tmp_path).curate_scan(tags={"step": 1})


def test_invalid_tag_is_refused_before_anything_is_stored(tmp_path, toy):
    workspace = mixtruth.Workspace(tmp_path / "workspace")
    with raises_code("reserved_tag"):
        workspace.deconvolve(toy.expression, toy.methods[0], save="toy", tags={"best": 1})
    with raises_code("reserved_tag"):
        workspace.train("custom", profiles="builtin", tags={"best": 1})
    assert not (workspace.path / "warehouse.duckdb").exists()
