import io
import shutil
from unittest.mock import Mock

import pandas as pd
import pytest

import mixtruth
from mixtruth.workflows.studies import fold_entrants
from tests.assertions import get_codes, raises_code
from tests.purified import make_study_tables

TYPES = ["b", "cd4_t", "cd8_t", "nk"]
STUDIES = {"first": TYPES, "second": ["naive_b", "memory_b", *TYPES[1:]], "small": ["b", "nk"]}
SETTINGS = {"profiles": list(STUDIES), "n": 12, "bootstraps": 50}
LEAST_SQUARES = """
import numpy as np
import pandas as pd

def estimate(expression, training_profiles):
    values, samples = training_profiles
    print(*samples["study"].unique())
    means = values.T.groupby(samples["cell_type"].replace(r".*_b$", "b", regex=True)).mean().T
    weights = np.linalg.lstsq(means.loc[expression.index], expression)[0]
    return pd.DataFrame(weights.T, expression.columns, means.columns)
"""


@pytest.fixture(scope="module", autouse=True)
def _disable_mlflow():
    with pytest.MonkeyPatch.context() as patch:
        for module in ("recording", "benchmark"):
            patch.setattr(f"mixtruth.workflows.{module}.mirror_to_mlflow", lambda *_: None)
        yield


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    workspace = mixtruth.Workspace(tmp_path_factory.mktemp("cross_validation"))
    for seed, (name, types) in enumerate(STUDIES.items()):
        values, samples = make_study_tables(types, seed=seed, study_effect=0.3)
        samples["lab"] = "east" if name == "second" else "west"
        workspace.add_profiles(name, values, samples, unit="tpm", check=False)
    return workspace


@pytest.fixture
def workspace(template, tmp_path):
    return mixtruth.Workspace(shutil.copytree(template.path, tmp_path / "workspace"))


def get_training_studies(study):
    folds = study.tables["cross_validation_folds"]
    return {" ".join(fold.held_out): fold.trained_on for fold in folds.itertuples()}


def test_trains_algorithms_and_own_methods_without_the_held_out_study(workspace, tmp_path):
    (tmp_path / "mine.py").write_text(LEAST_SQUARES)
    study = workspace.study_cross_validation(["epic", f"{tmp_path}/mine.py:estimate"], **SETTINGS)

    assert get_training_studies(study) == {
        "first": ["second", "small"],
        "second": ["first", "small"],
    }
    logs = workspace.sql("SELECT log FROM runs WHERE reference = 'own' ORDER BY dataset")["log"]
    assert logs.tolist() == ["second small\n", "first small\n"]
    assert "studies_not_held_out" in get_codes(study.notes)
    summary = study.summary.set_index("entrant").drop("consensus")
    assert summary["leakage"].isna().all() and (summary["n_folds"] == 2).all()
    assert summary.eval("0.8 < pearson_low < pearson < pearson_high").all()
    expected = workspace.sql(
        "SELECT entrant, avg(r) AS r FROM (SELECT entrant, corr(predicted, measured) AS r "
        "FROM scored_predictions WHERE cell_type IN ? GROUP BY entrant, dataset, cell_type) "
        "GROUP BY entrant",
        [TYPES],
    ).set_index("entrant")["r"]
    assert summary["pearson"].to_dict() == pytest.approx(expected[summary.index].to_dict())


def test_algorithms_share_a_fold_and_an_untrainable_one_is_skipped(workspace, monkeypatch):
    prepare = Mock(wraps=fold_entrants.prepare_training_data)
    monkeypatch.setattr(fold_entrants, "prepare_training_data", prepare)
    fold_entrants._prepare_fold.cache_clear()
    methods = ["bisque", "music", "bayesprism", "epic"]
    summary = workspace.study_cross_validation(methods, **SETTINGS).summary.set_index("entrant")
    assert prepare.call_count == 2
    assert (summary.loc[methods[1:], "n_folds"] == 2).all()
    runs = workspace.sql("SELECT status, reason FROM runs WHERE method = 'bisque'")
    assert runs["status"].tolist() == ["skipped"] * 2
    assert runs["reason"][0] in summary.loc["bisque", "note"]


def test_warns_of_a_fold_that_the_leaderboard_omits(workspace):
    def estimate_first_fold(expression, training_profiles):
        if "first" in set(training_profiles.samples["study"]):
            raise ValueError("second fold")
        return expression.T.iloc[:, : len(TYPES)].set_axis(TYPES, axis=1)

    study = workspace.study_cross_validation(["epic", estimate_first_fold], **SETTINGS)
    assert study.summary.set_index("entrant").loc["epic", "n_folds"] == 1
    assert "folds_not_ranked" in get_codes(study.notes)


def test_cli_on_a_cluster_equals_python_on_threads(workspace, template, tmp_path, cli):
    distributed = pytest.importorskip("distributed")
    expected = workspace.study_cross_validation(["epic", "quantiseq"], **SETTINGS).summary
    arguments = ["--profiles", *STUDIES, "--method", "epic", "--method", "quantiseq", "--n", 12]
    arguments += ["--workspace", shutil.copytree(template.path, tmp_path / "cluster")]
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        arguments += ["--bootstraps", 50, "--scheduler", cluster.scheduler_address]
        result = cli("study", "cross-validation", *arguments)
    columns = ["entrant", "pearson", "pearson_low", "pearson_high", "rmse"]
    actual = pd.read_csv(io.StringIO(result.out), sep="\t")
    pd.testing.assert_frame_equal(actual[columns], expected[columns], rtol=1e-9)


def test_study_column_groups_sets_and_a_repeat_trains_nothing(workspace):
    settings = SETTINGS | {"study_column": "lab", "hold_out": "west"}
    study = workspace.study_cross_validation("mcp_counter", **settings)
    assert get_training_studies(study) == {"west": ["east"]}
    assert set(workspace.sql("FROM mixtures")["profile_set"]) == {"first", "small"}
    assert workspace.study_cross_validation("mcp_counter", **settings).study_id == study.study_id
    assert len(workspace.sql("FROM runs")) == 1


def test_dataset_fold_excludes_its_sources_and_marks_a_fixed_reference(workspace):
    workspace.simulate("mixed", profiles=["first", "small"], n=10)
    workspace.train("everything", profiles=["first", "small"], methods="epic")
    study = workspace.study_cross_validation(
        ["epic", "epic:everything"], datasets="mixed", **SETTINGS
    )
    assert get_training_studies(study) == {"first small": ["second"]}
    leakage = study.summary.set_index("entrant")["leakage"].dropna()
    assert leakage.to_dict() == {"epic:everything": "mixed"}


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({"profiles": "first"}, "too_few_studies"),
        ({"hold_out": "frist"}, "unknown_study"),
        ({"study_column": "site"}, "unknown_column"),
        ({"types": ["b", "nk"]}, "too_few_studies"),
    ],
)
def test_rejects_input_without_folds(template, settings, code):
    with raises_code(code):
        template.study_cross_validation("epic", **SETTINGS | settings)
    assert template.list_datasets().empty
