"""Values that are missing in only some samples, from the input table to the estimate."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mixtruth
from mixtruth.core.notes import find_note
from mixtruth.methods.mixtruth.flags import TOO_FEW_GENES
from mixtruth.methods.registry import get_method
from mixtruth.profiles.builtin import load_builtin_profiles
from mixtruth.references.lookup import load_reference

UNIT_CONVERTERS = {
    "tpm": lambda values: values,
    "counts": np.round,
    "intensity": lambda values: np.log2(values + 30),
}


@pytest.fixture(scope="module")
def cohort():
    profiles = load_builtin_profiles().expression.to_frame().dropna()
    weights = np.random.default_rng(0).dirichlet(np.ones(profiles.shape[1]), 4)
    return (profiles @ weights.T).set_axis(list("abcd"), axis=1)


def add_missing_values(values, seed=0):
    """Keep sample a complete, and mask different genes in each other sample."""
    is_missing = np.random.default_rng(seed).random(values.shape) < [0, 0.001, 0.05, 0.15]
    return values.mask(is_missing)


@pytest.mark.parametrize("unit", UNIT_CONVERTERS)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**16))
def test_model_result_is_independent_of_other_samples(cohort, unit, seed):
    table = add_missing_values(UNIT_CONVERTERS[unit](cohort), seed)
    cohort_estimate = mixtruth.deconvolve(table, unit=unit)
    sample_estimates = [mixtruth.deconvolve(table[[name]].dropna(), unit=unit) for name in table]
    for attribute in ("values", "details"):
        expected = pd.concat(getattr(estimate, attribute) for estimate in sample_estimates)
        pd.testing.assert_frame_equal(
            getattr(cohort_estimate, attribute), expected, rtol=0, atol=1e-7
        )


def test_scores_use_the_same_genes_in_every_sample(cohort):
    table = add_missing_values(cohort)
    with_missing, complete = (
        mixtruth.deconvolve(values, "mcp_counter", reference="builtin", unit="tpm").values
        for values in (table, table.dropna())
    )
    pd.testing.assert_frame_equal(with_missing, complete)


def test_type_is_missing_only_in_sample_without_its_markers(cohort):
    markers = (
        load_reference(get_method("mixtruth"), "builtin")
        .tables["markers"]
        .query("cell_type == 'nk'")
    )
    table = cohort.copy()
    table.loc[table.index.isin(markers["gene"]), "b"] = np.nan
    result = mixtruth.deconvolve(table, unit="tpm")
    is_missing = result.values.join(result.details).isna()
    assert is_missing.any(axis=1).tolist() == [False, True, False, False]
    assert is_missing.loc["b", ["nk", "nk_low", "lymphocyte", "lymphocyte_high"]].all()
    assert not is_missing.loc["b", ["t", "t_low"]].any()
    note = find_note(result.notes, "sample_markers_missing")
    assert "('b')" in note
    assert "('nk')" in note


def test_sample_with_too_few_genes_is_empty_and_flagged(cohort):
    model_genes = load_reference(get_method("mixtruth"), "builtin").tables["genes"].index
    table = cohort.copy()
    table.loc[table.index.isin(model_genes[20:]), "b"] = np.nan
    result = mixtruth.deconvolve(table, unit="tpm")
    assert result.flags.to_dict() == {"b": TOO_FEW_GENES}
    assert result.values.isna().all(axis=1).tolist() == [False, True, False, False]


def test_missing_values_survive_warehouse_and_export(cohort, tmp_path):
    table = add_missing_values(cohort)
    expected = mixtruth.deconvolve(table, unit="tpm").values
    workspace = mixtruth.Workspace(tmp_path / "workspace")
    truth = expected[["b", "nk", "cd4_t", "cd8_t"]]
    workspace.add_dataset("gaps", table, truth=truth, unit="tpm")
    workspace.benchmark(methods=["mixtruth", "epic:builtin"], bootstraps=10)

    stored = workspace.sql("SELECT * FROM predictions WHERE method = 'mixtruth'")
    benchmarked = stored.pivot(index="sample", columns="cell_type", values="value")
    np.testing.assert_allclose(benchmarked[truth.columns], truth, atol=1e-6)

    exported, *_ = workspace.export_dataset("gaps", tmp_path / "files")
    np.testing.assert_allclose(pd.read_table(exported, index_col=0), table, rtol=1e-6)
    workspace.export_dataset("gaps", tmp_path / "challenge", file_format="challenge")
    from_challenge_files = mixtruth.deconvolve(tmp_path / "challenge")
    pd.testing.assert_frame_equal(from_challenge_files.values, expected, rtol=0, atol=1e-6)
    saved = mixtruth.deconvolve(exported, save="gaps", workspace=workspace)
    pd.testing.assert_frame_equal(saved.values, expected, rtol=0, atol=1e-6)
