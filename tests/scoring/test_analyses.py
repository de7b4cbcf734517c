"""Edge cases of each analysis that the published data does not cover."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixtruth.analysis.multiple_testing import adjust_holm
from mixtruth.scoring.comparators import translate_output
from mixtruth.scoring.context import select_comparable_scores
from mixtruth.scoring.detection import find_detection_limit, run_spike_tests
from mixtruth.scoring.spillover import compute_spillover, scale_estimates
from mixtruth.scoring.within_sample import compute_sample_scores, fit_tie_model
from tests.assertions import raises_code


@settings(deadline=None)  # The first example imports statsmodels.
@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_holm_lies_between_no_correction_and_bonferroni(p):
    *adjusted, missing = adjust_holm([*p, np.nan])
    assert np.isnan(missing)
    assert all(
        raw <= corrected <= min(1, raw * len(p)) for raw, corrected in zip(p, adjusted, strict=True)
    )
    assert min(adjusted) == min(1, min(p) * len(p))


def test_translation_omits_types_without_columns():
    output = pd.DataFrame({"x": [0.2], "y": [0.3]})
    translated = translate_output(output, {"B cells": ["x", "y", "z"], "nk": ["w"]})
    assert translated.to_dict("list") == {"b": [0.5]}
    with raises_code("missing_column", "CD45"):
        translate_output(output, {}, within={"CD45": ["x"]})


def test_spillover_ignores_parents_and_types_without_samples():
    purified = pd.Series(["naive_b", "b", "nk", "cancer"])
    estimates = pd.DataFrame({"naive_b": [1, 5, 0.5, 0], "nk": 0.0, "cd4_t": [0, 1, 2, 3]})
    table = compute_spillover(scale_estimates(estimates, purified)).set_index("cell_type")
    assert table.T.to_dict("list") == {"naive_b": [0.25, 1], "nk": [0, 0]}


def test_detection_limit_requires_all_higher_levels():
    levels = np.repeat([0, 0.1, 0.2, 0.3], 6)
    noise = np.tile(np.arange(6), 4) / 1000

    def compute_limit(*shifts):
        return find_detection_limit(run_spike_tests(np.repeat([0, *shifts], 6) + noise, levels))

    assert (compute_limit(1, 1, 1), compute_limit(1, 0, 1), compute_limit(1, 1, 0)) == (0.1, 0.3, 1)
    assert find_detection_limit(run_spike_tests(levels * 0, levels)) == 1


def test_omits_unscorable_samples():
    truth = pd.DataFrame([[0.1, 0.2, 0.3], [0.2, 0.2, 0.2], [0.1, np.nan, 0.3]])
    assert compute_sample_scores({"a": truth}, truth)["sample"].tolist() == [0]


@pytest.mark.filterwarnings("error")
def test_tie_model_handles_one_entrant_and_zero_variance():
    scores = pd.DataFrame({"entrant": [*"aabb"], "dataset": "d", "pearson": 1.0})
    assert fit_tie_model(scores, "pearson")["tied"].tolist() == [False, True]
    assert fit_tie_model(scores[:1], "pearson")["best"].tolist() == [True]
    scores = pd.DataFrame(
        {"entrant": [*"aaabbbccc"], "dataset": "d", "pearson": np.repeat([0.7, 0.7, 0.3], 3)}
    )
    assert fit_tie_model(scores, "pearson")["tied"].tolist() == [False, True, False]


def test_context_drops_an_entrant_only_for_the_type_that_it_lacks():
    index = pd.MultiIndex.from_product(
        [[*"abc"], ["b", "nk"], ["d", "e"]], names=["entrant", "cell_type", "dataset"]
    )
    scores = pd.DataFrame({"pearson": 0.5}, index=index).drop(("a", "nk", "e")).reset_index()
    entrants_by_type = select_comparable_scores(scores).groupby("cell_type")["entrant"].agg(set)
    assert entrants_by_type.to_dict() == {"b": {*"abc"}, "nk": {*"bc"}}
