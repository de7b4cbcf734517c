from itertools import permutations

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from mixtruth.core.expression import Expression
from mixtruth.numerics.quantiles import (
    compute_overall_median,
    map_to_quantiles,
    normalise_quantiles,
)
from mixtruth.numerics.ranks import compute_doubled_ranks
from mixtruth.numerics.ssgsea import compute_ssgsea

tied_values = st.integers(0, 4).map(float)
any_values = st.floats(-1e9, 1e9) | tied_values


def make_expression(values):
    return Expression.from_frame(pd.DataFrame(values), "array", "intensity")


@given(
    arrays(float, (3, 9), elements=any_values | st.sampled_from([-0.0, 1 + 2e-16, 1 - 2e-16, -1]))
)
def test_ranks_are_exact_for_ties_negatives_and_near_ties(values):
    frame = pd.DataFrame(values)
    assert_array_equal(compute_doubled_ranks(values), 2 * frame.rank(axis=1))
    earlier_higher = 10 - frame.rank(axis=1, method="first", ascending=False)
    assert_array_equal(compute_doubled_ranks(values, break_ties=True), 2 * earlier_higher)


def compute_running_sum(column, members):
    """ssGSEA as Barbie 2009 defines it, with GSVA's integer ranks."""
    weights = np.floor(pd.Series(column).rank().to_numpy()) ** 0.25
    order = np.argsort(-column, kind="stable")
    is_member = np.isin(order, members)
    hits = np.cumsum(weights[order] * is_member) / weights[members].sum()
    return (hits - np.cumsum(~is_member) / (~is_member).sum()).sum()


@given(
    arrays(float, (12, 3), elements=tied_values),
    st.sets(st.integers(0, 11), min_size=1, max_size=11),
)
def test_closed_form_equals_running_sum(block, members):
    members = np.array(sorted(members))
    actual = compute_ssgsea(block, [members], ties_in_row_order=True)[:, 0]
    assert_allclose(
        actual, [compute_running_sum(column, members) for column in block.T], atol=1e-12
    )


def test_tied_ranks_give_mean_over_all_row_orders():
    column, members = np.array([0.0, 0, 0, 2, 2]), np.array([0, 3])
    orders = map(np.array, permutations(range(5)))
    scores = [compute_running_sum(column[order], np.argsort(order)[members]) for order in orders]
    assert_allclose(compute_ssgsea(column[:, None], [members]), np.mean(scores))


def test_empty_gene_set_scores_nan():
    scores = compute_ssgsea(np.arange(6.0).reshape(3, 2), [np.array([], dtype=int), np.array([2])])
    assert_array_equal(np.isnan(scores), [[True, False]] * 2)


@given(arrays(float, st.tuples(st.integers(1, 5), st.integers(1, 7)), elements=any_values))
def test_streamed_median_is_exact(values):
    assert compute_overall_median(make_expression(values)) == np.median(values)


def test_blockwise_results_equal_single_block_results():
    values = np.random.default_rng(0).lognormal(size=(30, 300)).round(1)
    assert compute_overall_median(make_expression(values)) == np.median(values)
    expected = map_to_quantiles(values, np.sort(values, axis=0).mean(axis=1))
    assert_allclose(normalise_quantiles(make_expression(values)).to_frame(), expected)
