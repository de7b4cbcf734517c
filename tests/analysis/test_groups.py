import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mixtruth.analysis.groups import compare_changes, compare_groups
from mixtruth.analysis.pooling import adjust_p_values
from tests.assertions import raises_code


def make_cohort(labels, subjects=None, seed=0):
    samples = pd.Index([f"s{i}" for i in range(len(labels))])
    values = pd.DataFrame(
        np.random.default_rng(seed).random((len(labels), 2)), samples, ["b", "nk"]
    )
    return (
        values,
        pd.Series(labels, samples, name="arm"),
        None if subjects is None else pd.Series(subjects, samples),
    )


def test_detects_shift_regardless_of_sample_order():
    values, labels, _ = make_cohort(["control"] * 20 + ["treated"] * 25)
    values.loc[labels == "treated", "b"] += 0.6
    table = compare_groups(values, labels).table
    b, nk = table.itertuples()
    assert (b.group, b.baseline, b.n_group, b.n_baseline) == ("treated", "control", 25, 20)
    assert b.low < 0.6 < b.high
    assert b.p < 0.001 < 0.05 < nk.p
    pd.testing.assert_frame_equal(compare_groups(values[::-1], labels).table, table)


def test_averages_repeated_samples_of_a_subject():
    values, labels, subjects = make_cohort(["a"] * 6 + ["b"] * 6, list("ABCDEFGHIJKL"))
    triplicated = [pd.concat([part] * 3, ignore_index=True) for part in (values, labels, subjects)]
    repeated = compare_groups(*triplicated[:2], subjects=triplicated[2])
    pd.testing.assert_frame_equal(repeated.table, compare_groups(values, labels).table)
    note = repeated.notes[0]
    assert note.code == "averaged_subjects" and "36" in note and "12" in note


def test_subjects_in_both_groups_are_paired_by_name():
    values, labels, subjects = make_cohort(["pre"] * 9 + ["post"] * 8, list("ABCDEFGHIHGFEDCBA"))
    result = compare_groups(values, labels, subjects=subjects, baseline="pre")
    row = result.table.iloc[0]
    b = values["b"].to_numpy()
    assert (row["paired"], row["n_group"], row["group"]) == (True, 8, "post")
    assert row["p"] == pytest.approx(stats.wilcoxon(b[:8:-1], b[:8]).pvalue)
    assert result.notes[0].code == "unpaired_subjects_excluded" and " 1 " in result.notes[0]


def test_one_shared_subject_keeps_unpaired_design():
    values, labels, subjects = make_cohort(["a"] * 6 + ["b"] * 6, list("ABCDEFAHIJKL"))
    row = compare_groups(values, labels, subjects=subjects).table.iloc[0]
    assert (row["paired"], row["n_group"], row["n_baseline"]) == (False, 5, 5)


def test_samples_without_subject_are_independent():
    values, labels, subjects = make_cohort(
        ["a"] * 4 + ["b"] * 4, [None, "", "NA", "x"] + [None] * 4
    )
    row = compare_groups(values, labels, subjects=subjects).table.iloc[0]
    assert (row["paired"], row["n_group"], row["n_baseline"]) == (False, 4, 4)


def test_compares_all_group_pairs_or_each_with_baseline():
    values, labels, _ = make_cohort(["14", "3", "0"] * 5 + ["NA", None, "99"])

    def get_group_pairs(**options):
        table = compare_groups(values, labels, **options).table.query("cell_type == 'b'")
        return list(zip(table["baseline"], table["group"], strict=True))

    assert get_group_pairs() == [("0", "3"), ("0", "14"), ("3", "14")]
    assert get_group_pairs(baseline="3") == [("3", "0"), ("3", "14")]
    assert get_group_pairs(groups=["14", "0"]) == [("14", "0")]


def test_type_without_estimates_is_excluded_from_correction():
    values, labels, _ = make_cohort(["a", "b"] * 6)
    table = compare_groups(values.assign(nk=np.nan), labels).table
    table["p_adjusted"] = adjust_p_values(table.assign(dataset="cohort", same_as=None))
    assert table["p_adjusted"][0] == table["p"][0]
    assert np.isnan(table["p_adjusted"][1])


@pytest.mark.parametrize(
    ("labels", "options", "code", "named_value"),
    [
        (["a"] * 6, {}, "too_few_groups", "'a'"),
        ([str(age) for age in range(30, 50)], {}, "too_many_groups", "20"),
        (["yes", "Yes", "no"] * 3, {}, "ambiguous_group_case", "'Yes'"),
        (["a"] * 5 + ["b"], {}, "too_few_subjects", "'b'"),
        (["pre", "post"] * 3, {"baseline": "Pre"}, "unknown_group", "Did you mean 'pre'"),
    ],
)
def test_rejects_invalid_groups(labels, options, code, named_value):
    with raises_code(code, named_value):
        compare_groups(*make_cohort(labels)[:2], **options)


def test_paired_linear_model_without_covariates_is_the_paired_t_test():
    values, labels, subjects = make_cohort(["On"] * 8 + ["Pre"] * 8, list("ABCDEFGH") * 2)
    row = compare_groups(values, labels, subjects=subjects, use_linear_model=True).table.iloc[0]
    on, pre = values["b"].to_numpy().reshape(2, -1)
    assert (row["baseline"], row["paired"]) == ("Pre", True)
    assert row["effect"] == pytest.approx((on - pre).mean())
    assert row["p"] == pytest.approx(stats.ttest_rel(on, pre).pvalue)


def test_changes_over_time_separate_interaction_from_main_effects():
    arms = (["placebo"] * 15 + ["drug"] * 15) * 2
    values, labels, subjects = make_cohort(arms, [f"patient{i}" for i in range(30)] * 2)
    visits = pd.Series(["before"] * 30 + ["after"] * 30, values.index)
    values["b"] += 2 * ((labels == "drug") & (visits == "after"))
    values["nk"] += 2 * (labels == "drug") + 2 * (visits == "after")
    result = compare_changes(values, labels, visits, subjects=subjects, covariates=values[[]])
    b, nk = result.table.itertuples()
    assert (b.time, b.group, b.n_group) == ("before to after", "drug", 15)
    placebo, drug = np.diff(values["b"].to_numpy().reshape(2, 30), axis=0).reshape(2, 15)
    assert b.effect == pytest.approx(np.median(drug[:, None] - placebo))
    assert b.p < 0.001 < 0.05 < nk.p


def test_visit_with_one_subject_is_skipped():
    arms = ["placebo", "drug"] * 8 + ["drug"]
    values, labels, subjects = make_cohort(arms, list("ABCDEFGHABCDEFGHB"))
    visits = pd.Series(["Pre"] * 8 + ["On"] * 8 + ["unscheduled"], values.index)
    result = compare_changes(values, labels, visits, subjects=subjects, covariates=values[[]])
    assert set(result.table["time"]) == {"Pre to On"}
    assert result.notes[-1].code == "sparse_times" and "unscheduled" in result.notes[-1]
