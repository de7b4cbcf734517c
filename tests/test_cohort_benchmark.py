import pandas as pd
import pytest

import mixtruth
from experiments import cohort_benchmark

PUBLISHED = ["xcell", "quantiseq", "mcp_counter", "abis"]


@pytest.fixture(scope="module")
def workspace(shared, tmp_path_factory):
    directory = tmp_path_factory.mktemp("cohorts")
    cohort_benchmark.main(["--data", str(shared / "data"), "--workspace", str(directory)])
    return mixtruth.Workspace(directory)


def test_every_method_runs_on_every_cohort(workspace):
    runs = workspace.sql("FROM runs")
    assert len(runs) == 13 * 12
    unfinished = runs.query("status != 'finished'")
    has_no_reference = unfinished["method"].isin(["dwls", "bisque"])
    assert has_no_reference.sum() == 2 * 12
    assert set(unfinished.loc[~has_no_reference, "dataset"]) == {"newman_lymphoma"}
    assert "failed" not in set(runs["status"])


@pytest.mark.parametrize("method", PUBLISHED)
def test_published_methods_match_original_scores(workspace, shared, method):
    baseline = pd.read_csv(shared / "data/baseline.tsv", sep="\t").query("method == @method")
    expected = baseline.groupby("dataset")["pearson"].mean().mean()
    actual = workspace.query("leaderboard", benchmark_id=1).set_index("method")["pearson"]
    assert actual[method] == pytest.approx(expected, abs=0.02)


def test_mixtruth_ranks_first_with_decisive_bayes_factor(workspace):
    ranked = workspace.query("leaderboard", benchmark_id=1).dropna(subset="rank")
    assert ranked["method"].iloc[0] == "mixtruth"
    assert (ranked["bayes_factor"].iloc[1:] > 3).all()
