"""With shuffled labels, every test rejects at no more than its nominal rate on real estimates."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mixtruth
from mixtruth.analysis.composition import MIN_DETECTABLE_FRACTION, find_undetected_types
from mixtruth.analysis.groups import compare_changes, compare_groups
from mixtruth.analysis.outcomes import associate_variable, fit_survival_models
from mixtruth.analysis.pooling import join_datasets

SHUFFLE_COUNT = 300
NOMINAL_RATE = 0.05


@pytest.fixture(scope="module")
def cohort(shared):
    directory = shared / "data/tumours/gide_melanoma"
    values = mixtruth.deconvolve(directory / "expression.parquet", tissue="tumour").values
    values = values.drop(columns=find_undetected_types(values >= MIN_DETECTABLE_FRACTION))
    samples = pd.read_csv(directory / "samples.tsv", sep="\t", index_col="sample")
    samples = samples.dropna(subset="group")
    # One independently shuffled cell type per column, so that the tests are independent.
    rng, values = np.random.default_rng(0), values.loc[samples.index].to_numpy()
    shuffled = [rng.permutation(values[:, i % values.shape[1]]) for i in range(SHUFFLE_COUNT)]
    return pd.DataFrame(np.transpose(shuffled), samples.index).add_prefix("type"), samples


def run_rank_test(values, samples):
    return compare_groups(values, samples["group"]).table


def run_adjusted_comparison(values, samples):
    covariates = samples[["age"]]
    return compare_groups(
        values, samples["group"], covariates=covariates, use_linear_model=True
    ).table


def run_association(values, samples):
    return associate_variable(values, samples["age"], subjects=None, covariates=values[[]]).table


def run_survival(values, samples):
    outcomes = samples["survival_time_os"], samples["event_occurred_os"]
    return fit_survival_models(values, *outcomes, subjects=None, covariates=values[[]]).table


def run_repeated_measures(values, samples):
    """Subjects differ strongly and all change over time, but not by arm."""
    subjects = pd.Series(np.arange(len(values)) // 2, values.index)
    visits = pd.Series(np.resize(["Pre", "On"], len(values)), values.index)
    values = values + values.groupby(subjects).transform("first").mul(3 + (visits == "On"), axis=0)
    arms = (subjects % 2).astype(str)
    return compare_changes(values, arms, visits, subjects=subjects, covariates=values[[]]).table


def run_pooled_association(values, samples):
    halves = {str(start): run_association(values[start::2], samples) for start in (0, 1)}
    return join_datasets(halves).query("dataset == 'pooled'")


@pytest.mark.parametrize(
    "run_test",
    [
        run_rank_test,
        run_adjusted_comparison,
        run_association,
        run_survival,
        run_repeated_measures,
        run_pooled_association,
    ],
)
def test_rejection_rate_does_not_exceed_nominal(cohort, run_test):
    p_values = run_test(*cohort)["p"].dropna()
    assert len(p_values) > 0.9 * SHUFFLE_COUNT
    rejection_count = (p_values < NOMINAL_RATE).sum()
    assert rejection_count <= stats.binom.ppf(0.99, len(p_values), NOMINAL_RATE)
