import numpy as np
import pandas as pd
import pytest

from mixtruth.analysis.pooling import find_unpooled_contrasts, join_datasets
from mixtruth.analysis.regression import pool_effects
from mixtruth.analysis.results import get_effect_signs


@pytest.mark.parametrize("scale", [1e-5, 1])
def test_variance_between_two_datasets_equals_its_closed_form(scale):
    rng = np.random.default_rng(0)
    for _ in range(100):
        effects, errors = scale * rng.normal(0, 1, 2), scale * rng.uniform(0.1, 0.6, 2)
        expected = max(0, (np.ptp(effects) ** 2 - (errors**2).sum()) / 2)
        assert pool_effects(effects, errors)[1].tau_squared == pytest.approx(expected, 1e-9, 0)


def test_pools_groups_that_differ_in_separators_and_names_the_others():
    contrasts = {
        "first": ("Responder", "Non-responder"),
        "second": ("responder", "non_responder"),
        "third": ("R", "NR"),
        "fourth": ("R+", "NR"),
    }
    row = {"cell_type": "b", "effect": 1.0, "standard_error": 0.5}
    table = join_datasets(
        {
            name: pd.DataFrame([row | {"group": group, "baseline": baseline}])
            for name, (group, baseline) in contrasts.items()
        }
    )
    assert table["n_datasets"].dropna().tolist() == [2]
    assert find_unpooled_contrasts(table) == ["R against NR in third", "R+ against NR in fourth"]


def test_zero_effect_takes_its_sign_from_the_ranks():
    table = pd.DataFrame({"effect": [0.0, 0.0, 0.2], "rank_biserial": [-0.4, 0.4, 0.5]})
    assert get_effect_signs(table).tolist() == [-1, 1, 1]
