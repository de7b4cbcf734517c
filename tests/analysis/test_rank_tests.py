import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mixtruth.analysis.rank_tests import estimate_independent_shift, estimate_paired_shift

sizes = st.integers(6, 70)
seeds = st.integers(0, 1000)


def test_paired_shift_matches_hollander_wolfe_example():
    first = np.array([1.83, 0.50, 1.62, 2.48, 1.68, 1.88, 1.55, 3.06, 1.30])
    second = np.array([0.878, 0.647, 0.598, 2.05, 1.06, 1.29, 1.06, 3.14, 1.29])
    shift = estimate_paired_shift(first - second)
    assert shift[:3] == pytest.approx((0.46, 0.010, 0.786))
    assert shift.p == pytest.approx(20 / 512)


@given(sizes, sizes, seeds, st.booleans())
def test_difference_is_median_of_pairwise_differences(m, n, seed, ties):
    rng = np.random.default_rng(seed)
    group, baseline = (rng.lognormal(size=size).round(0 if ties else 12) for size in (m, n))
    pairwise_differences = np.subtract.outer(group, baseline)
    shift = estimate_independent_shift(group, baseline)
    assert shift.difference == pytest.approx(np.median(pairwise_differences), abs=1e-12)
    assert shift.rank_biserial == pytest.approx(np.sign(pairwise_differences).mean())
    differences = group - 1
    means = np.add.outer(differences, differences)[np.triu_indices(m)] / 2
    assert estimate_paired_shift(differences).difference == pytest.approx(
        np.median(means), abs=1e-12
    )


@given(sizes, sizes, seeds)
def test_interval_inverts_the_rank_test(m, n, seed):
    rng = np.random.default_rng(seed)
    group, baseline = rng.normal(size=m), rng.normal(size=n)
    for estimate_shift in (
        lambda offset: estimate_independent_shift(group - offset, baseline),
        lambda offset: estimate_paired_shift(group - offset),
    ):
        shift = estimate_shift(0)
        assert estimate_shift(shift.low - 1e-9).p <= 0.05 < estimate_shift(shift.low + 1e-9).p
        assert estimate_shift(shift.high + 1e-9).p <= 0.05 < estimate_shift(shift.high - 1e-9).p


def test_interval_is_nan_for_groups_of_three():
    shift = estimate_independent_shift(np.array([4.0, 5, 6]), np.array([1.0, 2, 3]))
    assert (shift.difference, shift.rank_biserial, shift.p) == (3, 1, pytest.approx(0.1))
    assert np.isnan([shift.low, shift.high]).all()


def test_equal_values_have_no_p_value():
    assert np.isnan(estimate_independent_shift(np.zeros(5), np.zeros(6)).p)
    assert np.isnan(estimate_paired_shift(np.zeros(5)).p)


def test_mostly_zero_values_use_the_correction_for_ties():
    group, baseline = np.r_[np.zeros(12), 1:9], np.zeros(20)
    shift = estimate_independent_shift(group, baseline)
    assert shift.difference == 0
    assert shift.p == stats.mannwhitneyu(group, baseline, method="asymptotic").pvalue < 0.01
