"""The shipped model, through the public API."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mixtruth
from mixtruth.core import cell_types
from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.expression import Expression
from mixtruth.core.files import DATA_DIRECTORY
from mixtruth.methods.mixtruth import METHOD
from mixtruth.methods.mixtruth.estimator import OPTIONAL_TYPES
from mixtruth.methods.runner import run_method
from mixtruth.profiles.builtin import load_builtin_profiles
from mixtruth.references.lookup import load_reference

MIXED_TYPES = [*cell_types.FINE, "plasma", "other"]
LEAVES = [*MIXED_TYPES, *OPTIONAL_TYPES]


def run_model(values, **options):
    expression = Expression.from_frame(values, "rnaseq", "tpm")
    return run_method("mixtruth", expression, load_reference(METHOD, "builtin"), options=options)


def get_bounds(result, end):
    return result.details[result.values.columns + end].set_axis(result.values.columns, axis=1)


@pytest.fixture(scope="module")
def pure_profiles():
    profiles = load_builtin_profiles()
    means = profiles.expression.to_frame().T.groupby(profiles.samples["cell_type"]).mean().T
    return means.rename(columns={"cancer": "other"})[MIXED_TYPES]


@pytest.fixture(scope="module")
def mixtures(pure_profiles):
    truth = pd.DataFrame(np.random.default_rng(0).dirichlet(np.ones(16), 40), columns=MIXED_TYPES)
    return pure_profiles @ truth.T, truth


@settings(max_examples=10)
@given(seed=st.integers(0, 2**16), sparsity=st.floats(0.05, 2), noise=st.floats(0, 3))
def test_fractions_sum_along_tree_and_lie_within_intervals(pure_profiles, seed, sparsity, noise):
    rng = np.random.default_rng(seed)
    values = pure_profiles @ rng.dirichlet(np.full(16, sparsity), 3).T
    result = run_model(values * rng.lognormal(0, noise, values.shape))
    fractions = result.values
    np.testing.assert_allclose(fractions[LEAVES].sum(axis=1), 1)
    for parent in ("b", "cd4_t", "cd8_t", "t", "monocytic", "lymphocyte", "leukocyte", "stromal"):
        parts = [leaf for leaf in LEAVES if DEFAULT_TREE.is_within(leaf, parent)]
        np.testing.assert_allclose(fractions[parent], fractions[parts].sum(axis=1))
    low, high = get_bounds(result, "_low"), get_bounds(result, "_high")
    assert ((low >= 0) & (low <= fractions) & (fractions <= high + 1e-12)).all(axis=None)


def test_result_is_independent_of_cohort_and_scale(mixtures):
    cohort, single = run_model(mixtures[0]), run_model(mixtures[0][[7]] * 1000)
    pd.testing.assert_frame_equal(single.values, cohort.values.loc[[7]], rtol=1e-7, atol=1e-10)
    pd.testing.assert_frame_equal(single.details, cohort.details.loc[[7]], rtol=1e-7, atol=1e-10)


def test_recovers_mrna_fractions_and_scales_cells_by_mrna_content(mixtures):
    values, truth = mixtures
    mrna, cells = run_model(values, fractions="mrna"), run_model(values)
    assert (mrna.measure, cells.measure) == ("mRNA fraction", "cell fraction")
    assert mrna.values[MIXED_TYPES].corrwith(truth).min() > 0.8
    assert (mrna.values[MIXED_TYPES] - truth).abs().mean(axis=None) < 0.02
    ratio = cells.values / mrna.values
    assert ((ratio["neutrophil"] > ratio["nk"]) & (ratio["nk"] > ratio["monocyte"])).all()


def test_pure_profile_scores_highest_for_its_type(pure_profiles):
    assert run_model(pure_profiles).values[LEAVES].idxmax(axis=1).tolist() == MIXED_TYPES


def test_missing_genes_preserve_correlation_and_widen_intervals(mixtures):
    complete, partial = (
        run_model(mixtures[0]),
        run_model(mixtures[0].sample(frac=0.3, random_state=0)),
    )
    assert partial.values[list(cell_types.COARSE)].corrwith(complete.values).min() > 0.85
    narrow, wide = (
        (get_bounds(x, "_high") - get_bounds(x, "_low")).mean(axis=None)
        for x in (complete, partial)
    )
    assert wide > narrow


def test_type_without_markers_is_nan(mixtures):
    markers = load_reference(METHOD, "builtin").tables["markers"]
    result = run_model(
        mixtures[0].drop(markers.query("cell_type == 'nk'")["gene"], errors="ignore")
    )
    assert result.values[["nk", "lymphocyte"]].isna().all(axis=None)
    assert result.values["b"].notna().all()
    assert "nk_low" not in result.details


def test_flags_only_shuffled_and_empty_samples(mixtures):
    values = mixtures[0][[0, 1, 2]].copy()
    values[1], values[2] = np.random.default_rng(0).permutation(values[1]), 0.0
    result = run_model(values)
    assert result.flags.index.tolist() == [1, 2]
    assert result.flags[1] in repr(result) and "Do not trust" in result._repr_html_()
    assert (get_bounds(result, "_low").loc[1] == 0).all() and (
        get_bounds(result, "_high").loc[1] == 1
    ).all()
    assert result.values.loc[2].isna().all()


@pytest.mark.parametrize("max_count", [5, 6, 1000])
def test_constant_and_random_counts_are_flagged(pure_profiles, max_count):
    counts = np.random.default_rng(0).integers(5, max_count, (len(pure_profiles), 5), endpoint=True)
    assert (
        len(mixtruth.deconvolve(pd.DataFrame(counts, pure_profiles.index), unit="counts").flags)
        == 5
    )


def test_small_panel_is_flagged_only_when_shuffled(mixtures):
    model_genes = load_reference(METHOD, "builtin").tables["genes"].index
    panel = mixtures[0].filter(model_genes, axis=0).sample(90, random_state=0)
    shuffled = pd.DataFrame(np.random.default_rng(0).permuted(panel, axis=0), panel.index)
    assert run_model(panel).flags.empty
    assert len(run_model(shuffled).flags) == panel.shape[1]


@pytest.mark.parametrize(("read_count", "expected_flag_count"), [(10_000, 40), (1_000_000, 0)])
def test_flags_failed_library_but_not_shallow_library(mixtures, read_count, expected_flag_count):
    counts = 0 * mixtures[0] + np.random.default_rng(0).poisson(
        read_count * mixtures[0] / mixtures[0].sum()
    )
    assert len(run_model(counts).flags) == expected_flag_count


@pytest.mark.parametrize("measured_share", [0.5, 0.8])
def test_many_unmeasured_genes_given_as_zeros_are_flagged(mixtures, measured_share):
    filled = (
        mixtures[0]
        .sample(frac=measured_share, random_state=0)
        .reindex(mixtures[0].index, fill_value=0)
    )
    assert run_model(filled).flags.str.contains("as 0").sum() == filled.shape[1]


def test_totals_omit_a_rare_type_without_markers(mixtures):
    markers = load_reference(METHOD, "builtin").tables["markers"]
    genes = markers.query("cell_type == 'mast'")["gene"]
    result = run_model(mixtures[0].drop(genes, errors="ignore"))
    assert result.values["mast"].isna().all()
    assert result.values["leukocyte"].notna().all()
    assert result.details["leukocyte_low"].notna().all()


def test_only_bone_marrow_and_lymphoid_organs_are_flagged_among_normal_tissues(shared):
    tissues = shared / "data/background/hpa_tissues/expression.parquet"
    flags = mixtruth.deconvolve(tissues, unit="tpm").flags
    assert "bone marrow" in flags["bone_marrow"]
    assert set(flags.index) <= {"bone_marrow", "lymph_node", "tonsil"}


def test_model_is_small_credits_sources_and_imports_only_numpy():
    assert (DATA_DIRECTORY / "builtin" / "mixtruth.mixref").stat().st_size < 3.5e6
    reference = load_reference(METHOD, "builtin")
    assert all(source in reference.credits for source in reference.sources)
    script = (
        "import sys, mixtruth, numpy, pandas\n"
        "from mixtruth.methods.mixtruth import METHOD\n"
        "from mixtruth.references.lookup import load_reference\n"
        "genes = load_reference(METHOD, 'builtin').genes\n"
        "values = numpy.random.default_rng(0).lognormal(3, 2, (len(genes), 2))\n"
        "mixtruth.deconvolve(pandas.DataFrame(values, genes), unit='tpm')\n"
        "assert not {'scipy', 'sklearn', 'numba', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
