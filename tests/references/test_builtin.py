import pandas as pd
import pytest

import mixtruth
from experiments.cohort_benchmark import SIX_TYPES, add_cohorts
from mixtruth.core.cell_types import COARSE, FINE
from mixtruth.methods.registry import get_method
from mixtruth.profiles.builtin import BUILTIN_DIRECTORY, load_builtin_profiles
from mixtruth.references.lookup import load_reference

# Each algorithm's original with its published reference, as named in the baseline.
BASELINE_METHODS = {
    "xcell": "xcell",
    "cibersort": "cibersort_lm22",
    "cibersortx": "cibersort_lm22",
    "epic": "epic",
    "quantiseq": "quantiseq",
    "mcp_counter": "mcp_counter",
}
COHORTS_SHARING_DONORS = ["hoek_pbmc", "monaco_pbmc"]


def test_profiles_have_replicates_of_every_fine_type():
    profiles = load_builtin_profiles()
    counts = profiles.samples["cell_type"].value_counts()
    assert set(counts.index) == {*FINE, "plasma", "cancer"}
    assert counts.min() >= 2
    assert profiles.expression.to_frame().sum().between(0.98e6, 1.02e6).all()


def test_files_are_small_and_credit_every_source():
    assert sum(path.stat().st_size for path in BUILTIN_DIRECTORY.iterdir()) < 8e6
    credits = (BUILTIN_DIRECTORY / "CREDITS.md").read_text(encoding="utf-8")
    for method in (*BASELINE_METHODS, "mixtruth"):
        sources = set(load_reference(get_method(method), "builtin").sources) - {"builtin"}
        assert sources
        assert [name for name in sources if f"`{name}`" not in credits] == []


@pytest.mark.parametrize("method", BASELINE_METHODS)
def test_estimates_every_coarse_and_fine_type(method):
    cohort = load_builtin_profiles().expression.to_frame().iloc[:, ::6]
    values = mixtruth.deconvolve(cohort, method, reference="builtin", unit="tpm").values
    assert values[list({*COARSE, *FINE, "plasma"})].notna().all(axis=None)


def test_builtin_is_as_accurate_as_published_reference(shared, tmp_path):
    baseline = pd.read_csv(shared / "data/baseline.tsv", sep="\t")
    workspace = mixtruth.Workspace(tmp_path)
    cohorts = add_cohorts(workspace, shared / "data/cohorts", list(baseline["dataset"].unique()))
    entrants = [f"{method}:builtin" for method in BASELINE_METHODS]
    scores = workspace.benchmark(cohorts, entrants, types=SIX_TYPES, bootstraps=0).scores

    for method, original in BASELINE_METHODS.items():
        builtin_scores = scores[scores["entrant"] == f"{method}:builtin"]
        pairs = baseline[baseline["method"] == original].merge(
            builtin_scores, "left", ["dataset", "cell_type"], suffixes=("_published", "_builtin")
        )
        correlations = pairs[["pearson_published", "pearson_builtin"]].fillna(0)
        by_cohort = correlations.groupby(pairs["dataset"]).mean()
        for subset in (by_cohort, by_cohort.drop(index=COHORTS_SHARING_DONORS)):
            published, builtin = subset.mean()
            print(
                f"{method}, {len(subset)} cohorts: {published:.3f} published, {builtin:.3f} builtin"
            )
            assert builtin >= published, method
