"""The experiments on shipped and fetchable data, and their errors for missing public sets."""

import re
from pathlib import Path

import pandas as pd
import pytest

import mixtruth
from curation import build_reference, check_reference, model_choices, model_held_out, model_tumours
from experiments import (
    challenge,
    context,
    known_findings,
    model_cohorts,
    xcell_cytometry,
    xcell_gene_sets,
    xcell_landscape,
    xcell_recovery,
)
from experiments.recording import record_tables

PREDICTION_COUNT = """
SELECT count(*) FROM studies JOIN study_runs USING (study_id) JOIN predictions USING (run_id)
WHERE study = ?
"""


@pytest.fixture
def run_experiment(tmp_path, monkeypatch):
    """Run an experiment without --data, and check that it stored its predictions."""
    for module in ("recording", "benchmark"):
        monkeypatch.setattr(f"mixtruth.workflows.{module}.mirror_to_mlflow", lambda *_: None)

    def run_main(module, *arguments):
        module.main(["--workspace", str(tmp_path), *arguments])
        workspace, name = mixtruth.Workspace(tmp_path), module.__name__.rpartition(".")[2]
        assert workspace.sql(PREDICTION_COUNT, [name.replace("_", " ")]).iloc[0, 0] > 0
        return workspace

    return run_main


def test_cytometry_table_equals_the_benchmark_scores(run_experiment, shared):
    workspace = run_experiment(xcell_cytometry, "--reference", "published")
    pairs = workspace.sql(
        "SELECT own.pearson AS own, scores.pearson AS stored "
        "FROM xcell_cytometry AS own JOIN scores USING (reference, cell_type)"
    )
    assert len(pairs) > 5 and pairs["own"].tolist() == pytest.approx(pairs["stored"].tolist())
    assert len(workspace.sql("FROM bootstrap_draws")) > len(pairs)


def test_gene_sets_are_compared_on_fetched_cohorts(run_experiment, shared):
    table = run_experiment(xcell_gene_sets, "--n", "10").sql("FROM xcell_gene_sets")
    assert set(table["dataset"]) == {"builtin_mixtures", "newman_lymphoma", "sdy420"}


def test_recovery_of_builtin_profiles(run_experiment):
    table = run_experiment(xcell_recovery, "--n", "30").sql("FROM xcell_recovery")
    is_diagonal = table["score"] == table["fraction"]
    assert table["pearson"][is_diagonal].mean() > 0.7 > table["pearson"][~is_diagonal].mean()


def test_landscape_of_simulated_tumours(run_experiment):
    workspace = run_experiment(xcell_landscape, "--reference", "builtin")
    tumours = workspace.sql("FROM xcell_landscape_tumours")
    assert tumours["purity"].corr(tumours["MicroenvironmentScore"]) < -0.4


def test_context_of_builtin_profiles(run_experiment):
    workspace = run_experiment(
        context, "--method", "epic:builtin", "--method", "mcp_counter:builtin"
    )
    assert set(workspace.query("context")["context"]) == {"cancer", "healthy"}


def test_known_findings_compares_a_fetched_cohort(run_experiment, shared, tmp_path):
    known_findings.main(["--workspace", str(tmp_path)])
    workspace = mixtruth.Workspace(tmp_path)
    [row] = workspace.sql("FROM group_differences WHERE cell_type = 'plasma'").to_dict("records")
    assert row["difference"] > 0
    assert workspace.sql(PREDICTION_COUNT, ["comparison"]).iloc[0, 0] > 0


def test_model_validation_stores_every_prediction(run_experiment, shared, tmp_path, monkeypatch):
    for name in ("PUBLISHED", "BUILTIN"):
        monkeypatch.setattr(model_cohorts, name, ("mcp_counter:builtin",))
    monkeypatch.setattr(model_cohorts, "CONTENT_FACTORS", (0.8, 1.25))
    cohorts = ["--cohort", "hoek_pbmc", "--cohort", "monaco_pbmc"]
    tables = model_cohorts.main(["--workspace", str(tmp_path), *cohorts])
    workspace = mixtruth.Workspace(tmp_path)
    pearson = workspace.sql(
        """
        SELECT variant, avg(r) AS pearson FROM (
            SELECT variant, dataset, avg(r) AS r FROM (
                SELECT variant, dataset, cell_type, corr(value, fraction) AS r
                FROM experiment_predictions JOIN truth USING (dataset, sample, cell_type)
                WHERE list_contains(?, cell_type) GROUP BY ALL
            ) GROUP BY ALL
        ) GROUP BY ALL
        """,
        [list(model_cohorts.SIX_TYPES)],
    ).set_index("variant")["pearson"]
    for title in ("As shipped", "mRNA content from the other studies"):
        assert pearson[title] == pytest.approx(tables[title].loc["mean", "pearson"]), title
    assert {*tables["Damaged input"].index, "genes shuffled"} <= set(pearson.index)


def test_experiments_import_only_the_public_interface():
    for path in Path(challenge.__file__).parent.glob("*.py"):
        pattern = r"^\s*(?:from|import) (mixtruth\.(?!models)\S+|curation(?!\.public_data)\S*)"
        assert not re.findall(pattern, path.read_text("utf-8"), re.MULTILINE), path.name


def test_printed_tables_and_predictions_are_stored_as_rows(tmp_path, run_experiment):
    workspace = mixtruth.Workspace(tmp_path)
    table = pd.DataFrame({"b": [0.5, None], "note": "text"}, [("blood", "epic"), ("blood", "abis")])
    predictions = {("dense", "blood"): pd.DataFrame({"nk": [0.25]}, ["s1"])}
    record_tables(workspace, "trial", {"Accuracy": table}, {}, predictions)
    for name, expected in {
        "experiment_results": [1, "Accuracy", "blood, epic", "b", 0.5],
        "experiment_predictions": [1, "dense", "blood", "s1", "nk", 0.25],
    }.items():
        assert workspace.sql(f"FROM {name}").to_numpy().tolist() == [expected]


@pytest.mark.parametrize(
    ("script", "expected_path"),
    [
        (build_reference, "background/hpa_tissues"),
        (check_reference, "purified/hoek_gse64655/SOURCE.json"),
        (model_choices, "cohorts/sdy420"),
        (model_held_out, "single_cell/kim_lung"),
        (model_tumours, "cmipb2020_pbmc."),
        (model_cohorts, "cohorts/fg500_blood"),
        (challenge, "purified/hoek_gse64655/samples.tsv"),
        (context, "single_cell/kim_lung"),
        (xcell_cytometry, "cohorts/sdy420"),
        (xcell_landscape, "tumours/gide_melanoma"),
    ],
)
def test_missing_public_set_is_named(tmp_path, script, expected_path):
    (tmp_path / "purified/hoek_gse64655").mkdir(parents=True)
    with pytest.raises(SystemExit, match=f"{expected_path}\n"):
        script.main(["--data", str(tmp_path)])
