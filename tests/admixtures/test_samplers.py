import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from mixtruth.admixtures.biological import get_published_bounds
from mixtruth.admixtures.bounds import make_bounds, make_equal_bounds
from mixtruth.admixtures.broken_stick import sample_broken_sticks
from mixtruth.admixtures.extremal import select_extremal
from mixtruth.admixtures.hit_and_run import sample_hit_and_run
from tests.assertions import raises_code

make_rng = np.random.default_rng
SAMPLERS = pytest.mark.parametrize("sampler", [sample_broken_sticks, sample_hit_and_run])


@st.composite
def draw_feasible_bounds(draw):
    """Bounds around a point of the grid, and that point's total."""
    part = st.tuples(st.integers(1, 60), st.integers(0, 60), st.integers(0, 400))
    point, below, above = np.array(draw(st.lists(part, min_size=1, max_size=15))).T
    bounds = pd.DataFrame({"min": np.maximum(point - below, 0), "max": point + above}) / 1000
    return bounds, point.sum() / 1000


@SAMPLERS
@given(draw_feasible_bounds(), st.integers(0, 2**32))
def test_draws_sum_to_total_satisfy_bounds_and_are_reproducible(sampler, case, seed):
    bounds, total = case
    rows = sampler(bounds, 20, make_rng(seed), total=total)
    np.testing.assert_allclose(rows.sum(axis=1), total, atol=1e-12)
    assert (rows >= bounds["min"].to_numpy()).all()
    assert (rows <= bounds["max"].to_numpy()).all()
    np.testing.assert_array_equal(rows, sampler(bounds, 20, make_rng(seed), total=total))


@SAMPLERS
@pytest.mark.parametrize(
    ("ranges", "code", "named_values"),
    [
        (
            {"nk": (0.6, 1), "b": (0.7, 1)},
            "infeasible_bounds",
            ["minima", "'b 0.7', 'nk 0.6'", 1.3],
        ),
        ({"nk": (0, 0.2), "b": (0, 0.3)}, "infeasible_bounds", ["maxima", "'b 0.3'", 0.5]),
        ({"nk": (0.5, 0.2), "b": (0, 1)}, "invalid_bounds", ["'nk'", "0.5 to 0.2"]),
        ({"nk": (0, 1), "b": (10, 40)}, "invalid_bounds", ["'b'", "10 to 40"]),
    ],
)
def test_rejects_infeasible_bounds(sampler, ranges, code, named_values):
    with raises_code(code, *named_values):
        sampler(make_bounds(ranges), 1, make_rng(0))


def test_rejects_bounds_between_grid_points():
    with raises_code("infeasible_grid_bounds", 0.01, "'nk'"):
        sample_broken_sticks(
            make_bounds({"b": (0, 1), "nk": (0.012, 0.018)}), 1, make_rng(0), step=0.01
        )


def test_broken_stick_samples_tight_bounds():
    bounds = make_equal_bounds(map(str, range(40)), 0.024, 0.026)
    rows = sample_broken_sticks(bounds, 200, make_rng(0))
    assert len(np.unique(rows, axis=0)) == 200
    assert set(rows.ravel()) == {0.024, 0.025, 0.026}


@pytest.mark.parametrize(("min_cut_index", "total"), [(0, 1.0), (1, 1.0), (0, 0.97)])
def test_broken_stick_matches_rejection_sampler(min_cut_index, total):
    bounds = make_bounds({"a": (0, 0.4), "b": (0.2, 1), "c": (0, 1), "d": (0, 0.3)})
    grid = np.tile(np.arange(min_cut_index, int(total * 10)), (60_000, 1))
    cuts = np.sort(make_rng(1).permuted(grid, axis=1)[:, :3], axis=1) / 10
    accepted = np.diff(cuts, prepend=0, append=total).round(9)
    accepted = accepted[
        ((accepted >= bounds["min"].values) & (accepted <= bounds["max"].values)).all(1)
    ]
    actual = sample_broken_sticks(
        bounds, 20_000, make_rng(2), total=total, step=0.1, min_first_cut=min_cut_index / 10
    )

    sticks, counts = np.unique(actual.round(9), axis=0, return_counts=True)
    expected_sticks, expected_counts = np.unique(accepted, axis=0, return_counts=True)
    np.testing.assert_array_equal(sticks, expected_sticks)
    assert stats.chi2_contingency([counts, expected_counts]).pvalue > 0.001


@pytest.mark.parametrize(
    "bounds",
    [
        get_published_bounds(),
        make_equal_bounds(map(str, range(15)), 0.01, 0.25),
        make_bounds({"a": (0, 0.02), "b": (0.1, 0.9), "c": (0.3, 0.5), "d": (0.1, 0.1001)}),
    ],
)
def test_hit_and_run_matches_an_exact_rejection_sampler(bounds):
    low, high = bounds["min"].to_numpy(), bounds["max"].to_numpy()
    if len(bounds) > 4:
        exact = low + (1 - low.sum()) * make_rng(1).dirichlet(np.ones(len(low)), 150_000)
    else:
        exact = make_rng(1).uniform(low, high, (30_000, 4))
        exact[:, 1] += 1 - exact.sum(axis=1)
    exact = exact[((exact >= low) & (exact <= high)).all(axis=1)][:20_000]
    assert len(exact) > 5000
    chain = sample_hit_and_run(bounds, 20_000, make_rng(2))

    # Each part, and random directions, which test the covariance.
    directions = np.c_[np.eye(len(low)), make_rng(3).normal(size=(len(low), 10))]
    p_values = stats.ks_2samp(chain @ directions, exact @ directions, method="asymp").pvalue
    assert p_values.min() > 0.01 / len(p_values)
    assert max(np.corrcoef(part[1:], part[:-1])[0, 1] for part in chain.T) < 0.08


def test_extremal_selection_gives_the_published_order(shared):
    directory = shared / "dream/checks/extremal"
    table = pd.read_csv(directory / "input.tsv", sep="\t", index_col="id")
    points = np.rint(table.to_numpy() * 100)
    published = table.index.get_indexer(pd.read_csv(directory / "expected.tsv", sep="\t")["id"])

    actual = select_extremal(points, 100)
    assert set(actual[:2]) == set(published[:2])
    assert list(actual[2:25]) == list(published[2:25])
    # Ties begin at step 26. With the points in the published order, they resolve identically.
    assert list(select_extremal(points[published], 100)) == list(range(100))


@given(st.integers(0, 2**32), st.integers(2, 700))
def test_each_selected_point_is_the_farthest(seed, point_count):
    points = make_rng(seed).integers(0, 30, (point_count, 4))
    distances = cdist(points, points, "sqeuclidean")
    selected = select_extremal(points, min(point_count, 8))
    assert distances[selected[0], selected[1]] == distances.max()
    assert len(set(selected)) == len(selected)
    for step in range(2, len(selected)):
        assert selected[step] == distances[selected[:step]].min(axis=0).argmax()


def test_selection_is_round_robin_from_smallest_group():
    groups = np.repeat(["big", "small", "middle"], [9, 2, 4])
    points = make_rng(0).random((15, 3))
    selected = select_extremal(points, 10, groups)
    assert list(groups[selected]) == ["small", "middle", "big"] * 2 + ["middle", "big"] * 2
    distances = cdist(points[groups == "small"], points[groups == "middle"])
    assert np.linalg.norm(points[selected[0]] - points[selected[1]]) == pytest.approx(
        distances.max()
    )
    with raises_code("too_few_candidates", 15, 16):
        select_extremal(points, 16, groups)
