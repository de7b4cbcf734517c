import pytest

import mixtruth
from experiments import xcell_cytometry, xcell_gene_sets, xcell_landscape, xcell_recovery


@pytest.fixture(scope="module")
def run_experiment(shared, tmp_path_factory):
    """Run a study, and check that the workspace recorded it."""
    workspace = mixtruth.Workspace(tmp_path_factory.mktemp("xcell"))

    def run_experiment(module, *arguments):
        result = module.main(
            ["--data", str(shared / "data"), "--workspace", str(workspace.path), *arguments]
        )
        name = module.__name__.rpartition(".")[2].replace("_", " ")
        assert name in set(workspace.sql("SELECT study FROM studies")["study"])
        return result

    return run_experiment


def test_held_out_mixtures_are_recovered(run_experiment):
    results = run_experiment(
        xcell_recovery, "--n", "60", "--train-on", "hpca_means", "--train-on", "swindell_means"
    )
    assert results["own_fraction"].min() > 0.7
    assert results["worst_other"].max() < 0.4


def test_abundant_types_correlate_with_cytometry(run_experiment):
    summary = run_experiment(xcell_cytometry)
    assert list(summary.index) == ["builtin", "published"]
    assert (summary["recovered"] >= 0.7 * summary["types"]).all()


def test_gmt_file_is_compared_with_xcell(run_experiment, tmp_path):
    (tmp_path / "own.gmt").write_text("B cells\t\tCD19\tMS4A1\tCD79A\nNK cells\t\tKLRF1\tGNLY\n")
    summary = run_experiment(xcell_gene_sets, "--n", "20", "--gmt", str(tmp_path / "own.gmt"))
    assert summary.loc["estimate:own.gmt", "shared_pairs"] == 4
    assert summary[["pearson", "xcell_pearson"]].min(axis=None) > 0.4


def test_scores_anticorrelate_with_purity_and_cluster_by_cancer_type(run_experiment):
    metrics = run_experiment(xcell_landscape)
    assert metrics["purity_spearman_within_types"] < -0.4
    assert metrics["neighbours_give_cancer_type"] > 0.8
