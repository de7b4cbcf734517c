"""Inputs on which a result would be misleading without a correction or a note."""

import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.core.notes import find_note
from mixtruth.profiles.builtin import load_builtin_profiles
from tests.assertions import get_codes, raises_code

GLOBIN = ["HBB", "HBA1", "HBA2", "HBD", "HBG1", "HBG2"]


@pytest.fixture(scope="module")
def profiles():
    builtin = load_builtin_profiles()
    values = builtin.expression.to_frame()
    return values.set_axis(builtin.samples["cell_type"].tolist(), axis=1)


@pytest.fixture(scope="module")
def blood(profiles):
    means = profiles.T.groupby(level=0).mean().T
    types = means[["naive_b", "naive_cd4_t", "naive_cd8_t", "nk", "monocyte", "neutrophil"]]
    mixtures = types @ np.random.default_rng(0).dirichlet([3] * 6, 6).T
    mixtures.loc[mixtures.index.isin(GLOBIN)] = 0
    return (mixtures / mixtures.sum() * 1e6).add_prefix("s")


def add_globin(values):
    diluted = values * 0.3
    diluted.loc["HBB"] = 700_000
    return diluted


@pytest.mark.parametrize("method", ["mixtruth", "quantiseq", "epic", "mcp_counter", "cibersort"])
def test_globin_does_not_change_estimates(blood, method):
    actual, expected = (
        mixtruth.deconvolve(values, method, reference="builtin", unit="tpm")
        for values in (add_globin(blood).iloc[:, :2], blood.iloc[:, :2])
    )
    np.testing.assert_allclose(actual.values, expected.values, atol=1e-4)
    assert "70%" in find_note(actual.notes, "globin_removed")
    assert "globin_removed" not in get_codes(expected.notes)


def test_globin_is_kept_for_a_reference_with_red_cells(blood):
    markers = pd.DataFrame({"cell_type": ["Erythrocytes", "B cells"], "gene": ["HBB", "CD19"]})
    estimate = mixtruth.deconvolve(add_globin(blood), "mcp_counter", reference=markers, unit="tpm")
    np.testing.assert_allclose(estimate.values["erythroid"], np.log2(700_001))


def test_xcell_warns_if_one_type_dominates_every_sample(profiles, blood):
    sorted_cells = pd.DataFrame(profiles["nk"].to_numpy(), profiles.index).add_prefix("s")
    for values, is_expected in ((sorted_cells, True), (blood, False)):
        notes = mixtruth.deconvolve(values, "xcell", reference="builtin", unit="tpm").notes
        assert ("low_variation" in get_codes(notes)) == is_expected


def test_mcp_counter_notes_the_background_of_arrays(blood):
    for options in ({"platform": "array"}, {"platform": "rnaseq", "unit": "tpm"}):
        notes = mixtruth.deconvolve(blood, "mcp_counter", reference="builtin", **options).notes
        assert ("array_background" in get_codes(notes)) == (options["platform"] == "array")


def test_too_few_genes_reports_rows_and_genes(blood):
    panel = blood.iloc[::20].iloc[:800]
    with raises_code("too_few_genes", "1,100 rows", "800 genes"):
        mixtruth.deconvolve(
            pd.concat([panel, panel[:300]]), "xcell", reference="builtin", unit="tpm"
        )
