import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mixtruth.core.cell_types import DEFAULT_TREE, CellType
from mixtruth.core.notes import find_note
from mixtruth.core.truth import Truth
from mixtruth.scoring.ranking import rank_methods
from mixtruth.scoring.resampling import assign_resampling_units, draw_resamples
from mixtruth.scoring.substitutions import apply_substitutions
from mixtruth.scoring.uncertainty import compute_bayes_factor, compute_interval
from tests.assertions import get_codes, raises_code

TYPES = ["b", "cd4_t", "cd8_t", "nk"]


def make_truth(sample_count=20, types=TYPES, seed=0):
    values = np.random.default_rng(seed).uniform(0, 0.25, (sample_count, len(types)))
    return pd.DataFrame(values, index=[f"s{i:02}" for i in range(sample_count)], columns=types)


def add_noise(truth, scale, seed=1):
    return truth + np.random.default_rng(seed).normal(0, scale, truth.shape)


def run_ranking(predictions, truths, **options):
    options.setdefault("kinds", {entrant: "fraction" for entrant, _ in predictions})
    options.setdefault("bootstraps", 200)
    truths = {name: t if isinstance(t, Truth) else Truth(t) for name, t in truths.items()}
    return rank_methods(predictions, truths, **options)


def get_leaderboard(ranking):
    return ranking.leaderboard.set_index("entrant")


def get_draws(ranking, entrant, metric, dataset=None, cell_type=None):
    key = (entrant, dataset, cell_type, metric)
    rows = ranking.draws.astype(object).where(ranking.draws.notna(), None)
    return next(row[4] for row in rows.itertuples(index=False) if row[:4] == key)


def test_pair_scores_match_published_values(shared):
    directory = shared / "dream/checks/dataset_scores"
    rows = pd.read_csv(directory / "input.tsv", sep="\t")
    rows["cell.type"] = rows["cell.type"].map(DEFAULT_TREE.require_cell_type)
    scores = []
    for level, level_rows in rows.groupby("subchallenge"):
        wide = {
            name: group.pivot(index="sample.id", columns="cell.type")
            for name, group in level_rows.groupby("dataset.name")
        }
        predictions = {("csx", name): t["prediction"] for name, t in wide.items()}
        truths = {name: t["measured"] for name, t in wide.items()}
        ranking = run_ranking(predictions, truths, level=level, bootstraps=0, strict=True)
        scores.append(ranking.scores)
        hierarchical = ranking.scores.groupby("dataset")["pearson"].mean().mean()
        assert ranking.leaderboard["pearson"][0] == pytest.approx(hierarchical, abs=1e-12)
    metrics = ["pearson", "spearman", "rmse"]
    actual = pd.concat(scores).groupby(["dataset", "cell_type"])[metrics].mean()
    expected = pd.read_csv(directory / "expected.tsv", sep="\t")
    expected["cell.type"] = expected["cell.type"].map(DEFAULT_TREE.require_cell_type)
    expected = expected.set_index(["dataset.name", "cell.type"]).sort_index()
    assert list(actual.index) == list(expected.index)
    np.testing.assert_allclose(actual, expected[metrics], rtol=0, atol=1e-9)


@given(st.integers(0, 10_000), st.integers(4, 12), st.integers(2, 8))
def test_each_draw_equals_scoring_the_resampled_rows(seed, sample_count, distinct_count):
    generator = np.random.default_rng(seed)
    truth = make_truth(sample_count, ["b", "nk"])
    truth["b"] = generator.permutation(np.arange(sample_count) % distinct_count) / 10
    truth.iloc[0, 0] = np.nan
    predicted_tables = {
        name: truth * 0 + generator.integers(distinct_count, size=(sample_count, 1)) / 7
        for name in "xyz"
    }
    ranking = run_ranking(
        {(k, "d"): v for k, v in predicted_tables.items()}, {"d": truth}, bootstraps=6, seed=seed
    )
    counts = next(draw_resamples(truth.index, np.arange(sample_count), 6, seed)).astype(int)
    for draw in range(6):
        rows = np.repeat(np.arange(1, sample_count), counts[1:, draw + 1])
        y = truth["b"].to_numpy()[rows]
        xs = [prediction["b"].to_numpy()[rows] for prediction in predicted_tables.values()]
        actual = [
            get_draws(ranking, "x", m, "d", "b")[draw] for m in ("pearson", "spearman", "rmse")
        ]
        actual.append(get_draws(ranking, "consensus", "spearman", "d", "b")[draw])
        if len(set(y)) < 2:
            assert np.isnan(actual).all()
            continue
        x, mean_rank = xs[0], sum(map(stats.rankdata, xs))
        expected = [
            stats.pearsonr(x, y)[0] if np.ptp(x) else 0,
            stats.spearmanr(x, y)[0] if np.ptp(x) else 0,
            np.sqrt(np.mean((x - y) ** 2)),
            stats.spearmanr(mean_rank, y)[0] if np.ptp(mean_rank) else 0,
        ]
        np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("sample_count", [256, 257, 20_000])
def test_ranks_stay_exact_in_large_cohorts(sample_count):
    truth = make_truth(sample_count, ["b"])
    predicted_tables = [add_noise(truth, 0.05, seed).round(2) for seed in range(4)]
    ranking = run_ranking(
        {(str(k), "d"): v for k, v in enumerate(predicted_tables)}, {"d": truth}, bootstraps=1
    )
    samples = truth.index.sort_values()
    rows = samples.repeat(
        next(draw_resamples(samples, np.arange(sample_count), 1, 0))[:, 1].astype(int)
    )
    ranks = [prediction.loc[rows, "b"].rank() for prediction in predicted_tables]
    for entrant, values in (("0", ranks[0]), ("consensus", sum(ranks))):
        expected = stats.spearmanr(values, truth.loc[rows, "b"])[0]
        assert get_draws(ranking, entrant, "spearman")[0] == pytest.approx(expected, abs=1e-12)


def test_draws_ignore_order_other_datasets_and_other_methods():
    truth, other = make_truth(), make_truth(15, seed=4)
    single_method = run_ranking({("a", "d"): add_noise(truth, 0.05)}, {"d": truth})
    multiple_methods = run_ranking(
        {
            ("z", "c"): other,
            ("0", "d"): truth,
            ("a", "d"): add_noise(truth, 0.05).iloc[::-1, ::-1],
        },
        {"c": other, "d": truth.reindex(["unmeasured", *truth.index[::-1]])},
    )
    reseeded = run_ranking({("a", "d"): add_noise(truth, 0.05)}, {"d": truth}, seed=1)
    key = ("a", "pearson", "d", "nk")
    assert np.array_equal(get_draws(single_method, *key), get_draws(multiple_methods, *key))
    assert not np.array_equal(get_draws(single_method, *key), get_draws(reseeded, *key))


def test_resampling_by_subject_requires_five_subjects():
    samples = make_truth(20).index
    subjects = pd.Series(np.arange(20) // 4, index=samples)
    counts = next(draw_resamples(samples, assign_resampling_units(samples, subjects), 50, 0))
    assert (counts.reshape(5, 4, -1) == counts[::4, None]).all()
    assert len(set(assign_resampling_units(samples, subjects.clip(upper=3)))) == 20
    assert len(set(assign_resampling_units(samples, subjects.iloc[:-2]))) == 7


def test_repeated_samples_of_a_subject_do_not_narrow_interval():
    truth, prediction = make_truth(10), add_noise(make_truth(10), 0.08)
    subjects = pd.Series(np.repeat(truth.index, 8), index=[f"r{i}" for i in range(80)])
    truth, prediction = (
        frame.loc[subjects].set_axis(subjects.index) for frame in (truth, prediction)
    )
    by_sample, by_subject = (
        get_leaderboard(run_ranking({("a", "d"): prediction}, {"d": truth}, subjects=s)).loc["a"]
        for s in ({}, {"d": subjects})
    )
    assert by_subject.pearson_high - by_subject.pearson_low > 2 * (
        by_sample.pearson_high - by_sample.pearson_low
    )


def test_ranks_distinct_methods_and_lists_consensus_unranked():
    truth = make_truth(40)
    ranking = run_ranking(
        {("good", "d"): add_noise(truth, 0.01), ("bad", "d"): add_noise(truth, 0.3)}, {"d": truth}
    )
    table = get_leaderboard(ranking)
    assert list(table.index) == ["good", "bad", "consensus"]
    assert table.loc["bad", "bayes_factor"] == np.inf
    assert not table["tied"].any()
    assert table.loc["consensus", ["rank", "pearson", "rmse"]].isna().all()
    assert table.spearman["bad"] < table.spearman["consensus"] < table.spearman["good"]
    assert set(ranking.best_by_type["entrant"]) == {"good"}


def test_spearman_breaks_a_tie():
    truth = make_truth(12, ["b"])
    predictions = {("linear", "d"): add_noise(truth, 0.03, 3), ("monotone", "d"): truth**3}
    table = get_leaderboard(run_ranking(predictions, {"d": truth}, consensus=False))
    assert table.pearson_mean["linear"] > table.pearson_mean["monotone"]
    assert table["tied"].all()
    assert table["rank"].to_dict() == {"monotone": 1, "linear": 2}


def test_rescaled_copies_tie():
    truth = make_truth()
    prediction = add_noise(truth, 0.05)
    table = get_leaderboard(
        run_ranking(
            {("a", "d"): prediction, ("b", "d"): prediction * 3.7}, {"d": truth}, consensus=False
        )
    )
    assert table["tied"].all()
    assert table["bayes_factor"].dropna().tolist() == [1]


def test_omitting_a_cell_type_does_not_raise_score():
    truth = make_truth()
    prediction = add_noise(truth, 0.02).assign(cd4_t=0.1)
    predictions = {
        ("all", "d"): prediction,
        ("skips", "d"): prediction.drop(columns="cd4_t"),
        ("narrow", "d"): truth[["b"]],
    }
    ranking = run_ranking(predictions, {"d": truth})
    table = get_leaderboard(ranking)
    assert table.pearson["all"] == table.pearson["skips"]
    assert table.n_pairs["all"] == 3
    assert pd.isna(table["rank"]["narrow"]) and "under half" in table.note["narrow"]
    assert "cd4_t" in find_note(ranking.notes, "unranked_unshared_pairs")
    constant = ranking.scores.query("entrant == 'all' and cell_type == 'cd4_t'").iloc[0]
    assert (constant.pearson, constant.spearman, constant.ranked) == (0, 0, False)
    assert constant.rmse > 0
    assert ranking.best_by_type.set_index("cell_type").entrant["b"] == "narrow"

    by_level = get_leaderboard(run_ranking(predictions, {"d": truth}, level="coarse"))
    assert by_level["pearson"].dropna().index.tolist() == ["all"]
    assert by_level.note["skips"] == "lacks cd4_t"
    by_types = get_leaderboard(run_ranking(predictions, {"d": truth}, types=["B cells", "cd4_t"]))
    assert by_types.pearson["all"] == pytest.approx(by_types.pearson["skips"] / 2)


def test_warns_about_weak_cell_types():
    truth = make_truth()
    ranking = run_ranking({("a", "d"): truth.assign(nk=-truth["nk"])}, {"d": truth})
    assert " nk:" in find_note(ranking.notes, "weak_cell_types")


def test_ranks_one_of_two_methods_with_disjoint_types():
    truth = make_truth()
    predictions = {("a", "d"): truth[TYPES[:2]], ("b", "d"): truth[TYPES[2:]]}
    table = get_leaderboard(run_ranking(predictions, {"d": truth}))
    assert table["rank"].notna().sum() == 1
    assert "shares no pair" in table.note["b"]


def test_small_datasets_are_scored_but_not_ranked():
    large, small = make_truth(), make_truth(5)
    combined = run_ranking({("a", "l"): large, ("a", "s"): -small}, {"l": large, "s": small})
    assert get_leaderboard(combined).pearson["a"] == pytest.approx(1)
    assert combined.scores.groupby("dataset")["ranked"].all().to_dict() == {"l": True, "s": False}
    small_only = run_ranking({("a", "s"): small}, {"s": small})
    assert len(small_only.scores) == 4 and not small_only.scores["ranked"].any()
    assert small_only.leaderboard["rank"].isna().all()
    assert small_only.notes[0].code == "nothing_ranked" and "8 samples" in small_only.notes[0]


def test_falls_back_to_measured_types_without_coarse_types():
    truth = make_truth(types=["cancer", "my own"])
    ranking = run_ranking({("a", "d"): truth}, {"d": truth})
    assert get_leaderboard(ranking)["rank"]["a"] == 1
    assert "no_coarse_types" in get_codes(ranking.notes)
    empty_ranking = run_ranking({("a", "d"): make_truth(), ("b", "d"): make_truth()}, {"d": truth})
    assert empty_ranking.scores.empty and empty_ranking.leaderboard["rank"].isna().all()
    assert empty_ranking.notes[0].code == "nothing_ranked"


def test_resolves_types_in_the_tree_of_the_truth():
    tree = DEFAULT_TREE.extend([CellType("tuft", "Tuft cells")])
    truth = make_truth(types=["b", "tuft"])
    ranking = run_ranking({("a", "d"): truth}, {"d": Truth(truth, tree=tree)}, types=["Tuft cells"])
    assert ranking.scores.query("ranked")["cell_type"].tolist() == ["tuft"]


def test_rmse_requires_fractions_and_absolute_truth():
    truth = make_truth()
    predictions = {(name, dataset): truth + 0.1 for name in "fs" for dataset in "ar"}
    truths = {"a": truth, "r": Truth(truth, "relative")}
    ranking = run_ranking(predictions, truths, kinds={"f": "fraction", "s": "score"})
    with_rmse = ranking.scores.dropna(subset="rmse")
    assert set(with_rmse["entrant"] + with_rmse["dataset"]) == {"fa"}
    assert get_leaderboard(ranking).rmse["f"] == pytest.approx(0.1)


def test_incomplete_predictions_are_unscored_or_rejected():
    truth = make_truth()
    incomplete = truth.copy()
    incomplete.loc["s03", "nk"] = np.nan
    predictions = {("a", "d"): incomplete, ("b", "d"): truth}
    ranking = run_ranking(predictions, {"d": truth})
    assert ranking.scores.query("entrant == 'a'")["cell_type"].tolist() == TYPES[:3]
    with raises_code("incomplete_predictions", "'nk'", "'s03'"):
        run_ranking(predictions, {"d": truth}, strict=True)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"bootstraps": -1}, "invalid_bootstraps"),
        ({"seed": -1}, "invalid_seed"),
        ({"level": "medium"}, "unknown_level"),
        ({"types": ["x"]}, "unknown_cell_type"),
        ({"level": "fine", "types": ["nk"]}, "conflicting_options"),
    ],
    ids=str,
)
def test_rejects_invalid_options(options, code):
    with raises_code(code):
        run_ranking({("a", "d"): make_truth()}, {"d": make_truth()}, **options)


def test_interval_and_bayes_factor_ignore_nan():
    values = np.random.default_rng(0).normal(size=(4, 99))
    values[1, ::3] = np.nan
    np.testing.assert_allclose(
        compute_interval(values), np.nanquantile(values, [0.025, 0.5, 0.975], 1)
    )
    assert compute_bayes_factor(np.array([1, 1, 1, 0, 0.5, np.nan]), np.full(6, 0.5)) == 3


def test_substitutions_depend_on_kind_truth_and_tissue():
    blood = Truth(make_truth(1, ["monocyte", "cancer"]))
    values = pd.DataFrame({"monocyte": [1], "macrophage": [2], "monocytic": [4], "other": [8]})

    def get_monocyte_value(columns, kind, truth=blood, tissue=None):
        return apply_substitutions(values[columns], kind, truth, tissue)["monocyte"][0]

    assert get_monocyte_value(values.columns, "fraction") == 3
    assert get_monocyte_value(values.columns, "score") == 1
    assert get_monocyte_value(["monocytic"], "score") == 4
    assert get_monocyte_value(values.columns, "fraction", tissue="tumour") == 1
    assert get_monocyte_value(values.columns, "fraction", tissue="solid") == 1
    assert get_monocyte_value(values.columns, "fraction", tissue="blood") == 3
    combined = Truth(make_truth(1, ["monocyte", "macrophage"]))
    assert get_monocyte_value(values.columns, "fraction", combined) == 1
    assert apply_substitutions(values, "fraction", blood, None)["cancer"][0] == 8
