"""Inputs whose platform or scale resembles another one."""

import numpy as np
import pandas as pd
import pytest

from mixtruth.core.errors import InputError
from mixtruth.core.input_options import InputOptions
from mixtruth.io.expression.reader import read_expression
from mixtruth.profiles.builtin import load_builtin_profiles
from tests.assertions import raises_code
from tests.io.generated import generate_tpm


@pytest.fixture(scope="module")
def tpm():
    return generate_tpm(12_000)


@pytest.mark.parametrize(
    "transform", [np.log2, np.round, lambda x: x / 4], ids=["log", "int", "/4"]
)
def test_array_without_noise_floor_is_an_array(tpm, transform):
    """MAS5 subtracts the background, which leaves a long lower tail."""
    signal = tpm.mul(~tpm.index.str.match(r"OR\d|KRTAP|IFNA"), axis=0).clip(upper=1000) * 20
    background = np.random.default_rng(0).gamma(1.2, 60, tpm.shape)
    assert read_expression(transform(signal + background)).platform == "array"


@pytest.mark.parametrize("transform", [lambda x: x, lambda x: np.log2(x + 1)], ids=["tpm", "log"])
def test_panel_of_expressed_markers_is_never_an_array(tpm, transform):
    expressed = tpm[(tpm > 1).all(axis=1)]
    for panel in (expressed.sample(200, random_state=0), expressed.nlargest(200, "S1")):
        try:
            outcome = read_expression(transform(panel)).platform
        except InputError as error:
            outcome = error.code
        assert outcome in ("rnaseq", "ambiguous_platform")
        assert read_expression(transform(panel), InputOptions(unit="tpm")).platform == "rnaseq"


def test_natural_logs_of_an_array_require_scale(tpm):
    intensities = (tpm * 20 + np.random.default_rng(0).normal(80, 5, tpm.shape)).clip(upper=40_000)
    with raises_code("ambiguous_scale", "--scale ln"):
        read_expression(np.log(intensities), InputOptions(platform="array"))
    assert read_expression(np.log2(intensities), InputOptions(platform="array")).scale == "log2"


def test_panel_of_an_array_without_noise_floor_requires_platform():
    panel = generate_tpm(300) * 20 + np.random.default_rng(0).gamma(1.2, 90, (300, 4)) + 3
    with raises_code("ambiguous_platform", "--platform array"):
        read_expression(panel)


@pytest.fixture(scope="module")
def per_ten_thousand():
    """Half of each sample is in ribosomal genes, which are then dropped."""
    profiles = load_builtin_profiles().expression.to_frame().iloc[:, :4]
    profiles = profiles[~profiles.index.str.match(r"RP[LS]|MT-|MALAT1")]
    return profiles / profiles.sum() * [4200, 4600, 4900, 6000]


def test_log2_per_ten_thousand_without_ribosomal_genes_is_log2(per_ten_thousand):
    expression = read_expression(np.log2(per_ten_thousand + 1), InputOptions(unit="tpm"))
    assert (expression.scale, expression.log_offset) == ("log2", 1)
    np.testing.assert_allclose(expression.to_frame(), np.log2(per_ten_thousand + 1))


def test_logs_that_fit_no_base_require_scale(per_ten_thousand):
    with raises_code("ambiguous_scale", "--scale"):
        read_expression(np.log1p(per_ten_thousand / 2), InputOptions(unit="tpm"))


@pytest.mark.parametrize("log", [np.log, np.log2])
def test_logs_of_samples_with_any_common_sum_are_detected(tpm, log):
    skewed = tpm.pow(pd.Series([0.8, 1, 1.1, 1.2], tpm.columns))
    linear = skewed / skewed.sum() * 2345
    expression = read_expression(log(linear + 1), InputOptions(unit="tpm"))
    np.testing.assert_allclose(expression.to_frame(), np.log2(linear + 1))
