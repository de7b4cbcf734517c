"""Agreement with R's lm, survival and metafor; r_oracle/ has the inputs, outputs and versions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mixtruth.analysis.hazards import compute_kaplan_meier, compute_log_rank_p, fit_cox_effect
from mixtruth.analysis.regression import add_intercept, fit_linear_effect, pool_effects

ORACLE_DIRECTORY = Path(__file__).with_name("r_oracle")
SUBJECTS, EFFECTS, EXPECTED = (
    pd.read_csv(ORACLE_DIRECTORY / f"{name}.tsv", sep="\t")
    for name in ("subjects", "effects", "expected")
)


def assert_matches_r(table_name, model, actual):
    rows = EXPECTED[(EXPECTED["table"] == table_name) & (EXPECTED["model"] == model)]
    expected = dict(zip(rows["statistic"], rows["value"], strict=True))
    assert actual == pytest.approx(expected, rel=1e-6, abs=1e-12)


@pytest.fixture(params=SUBJECTS["table"].unique())
def table_name(request):
    return request.param


@pytest.fixture
def subjects(table_name):
    table = SUBJECTS[SUBJECTS["table"] == table_name].astype({"event": bool})
    arrays = {name: column.to_numpy() for name, column in table.items()}
    return arrays | {"site": pd.get_dummies(table["site"], dtype=float).to_numpy()}


def test_linear_effect_matches_lm(table_name, subjects):
    effect = fit_linear_effect(
        subjects["fraction"], subjects["age"], add_intercept(subjects["site"])
    )
    assert_matches_r(table_name, "linear", effect._asdict())


@pytest.mark.parametrize("model", ["cox", "cox_adjusted"])
def test_cox_effect_matches_coxph_and_cox_zph(table_name, subjects, model):
    covariates = np.column_stack([subjects["age"], subjects["site"]])
    covariates = covariates if model == "cox_adjusted" else covariates[:, :0]
    fit = fit_cox_effect(subjects["time"], subjects["event"], subjects["fraction"], covariates)
    actual = fit._asdict()
    assert_matches_r(table_name, model, actual.pop("wald")._asdict() | actual)


def test_log_rank_and_curve_match_survdiff_and_survfit(table_name, subjects):
    times, events, fractions = subjects["time"], subjects["event"], subjects["fraction"]
    p = compute_log_rank_p(times, events, fractions > np.median(fractions))
    assert_matches_r(table_name, "log_rank", {"p": p})
    survival = compute_kaplan_meier(times, events).set_index("time")["survival"]
    assert_matches_r(
        table_name, "kaplan_meier", {str(time): survival.asof(time) for time in (10, 20, 40)}
    )


@pytest.mark.parametrize("name", EFFECTS["table"].unique())
def test_pooled_effect_matches_metafor(name):
    table = EFFECTS[EFFECTS["table"] == name]
    effect, heterogeneity = pool_effects(
        table["effect"].to_numpy(), table["standard_error"].to_numpy()
    )
    assert_matches_r(name, "pooled", effect._asdict() | heterogeneity._asdict())
