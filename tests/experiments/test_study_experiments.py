import pytest

import mixtruth
from experiments import context, sensitivity, specificity, within_sample

# Recomputed from the stored predictions, independently of the study's own statistics.
B_CELL_CORRELATIONS = """
SELECT dataset, avg(pearson) AS pearson
FROM (
    SELECT predictions.dataset, method, corr(value, fraction) AS pearson
    FROM studies
    JOIN study_runs USING (study_id)
    JOIN predictions USING (run_id)
    JOIN true_fractions USING (dataset_id, sample, cell_type)
    WHERE study = 'context' AND cell_type = 'b'
    GROUP BY ALL
)
GROUP BY dataset
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return mixtruth.Workspace(tmp_path_factory.mktemp("experiments"))


@pytest.fixture
def run_experiment(workspace, shared):
    def main(experiment, *arguments):
        experiment.main(["--workspace", str(workspace.path), "--method", "quantiseq", *arguments])
        return workspace.query(experiment.__name__.rpartition(".")[2])

    return main


def test_within_sample(run_experiment):
    summary = run_experiment(within_sample, "--method", "epic:builtin").set_index("entrant")
    assert set(summary.index) == {"epic:builtin", "quantiseq"}
    assert (summary["pearson"] > 0.2).all() and (summary["rmse"] < 0.2).all()


def test_specificity(run_experiment):
    summary = run_experiment(specificity).set_index("cell_type")
    assert summary.loc["b", "spillover"] < 0.1 < 0.5 < summary.loc["b", "own_signal"]


def test_sensitivity(run_experiment):
    summary = run_experiment(
        sensitivity, "--type", "b", "--spike-level", "0.0001", "--spike-level", "0.2"
    )
    assert summary["unconstrained"].tolist() == [0.2]


def test_context(run_experiment, workspace, shared):
    summary = run_experiment(context, "--method", "mcp_counter", "--data", str(shared / "data"))
    b_cells = summary.query("cell_type == 'b'")
    assert b_cells["context"].tolist() == ["healthy", "cancer", "cancer", "cancer"]
    pearson = workspace.sql(B_CELL_CORRELATIONS).set_index("dataset")["pearson"]
    expected = (pearson - pearson.mean())[b_cells["dataset"]]
    assert expected.abs().max() > 0.005
    assert b_cells["difference"].tolist() == pytest.approx(expected.tolist(), abs=1e-9)
    assert (b_cells["pearson"] > 0.5).all()
