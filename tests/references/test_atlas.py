import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from mixtruth.profiles.donor_pooling import pool_shallow_donors
from mixtruth.references.training.atlas import build_atlas
from mixtruth.references.training.precision import _compute_removal_effects
from mixtruth.references.training.sources import to_source
from tests.purified import GENES, make_study, make_study_tables, make_true_profile, to_profiles


def test_separates_cell_type_from_study_effect():
    clean = make_study(["b", "nk", "monocyte"], "clean")
    skewed = make_study(["b", "nk", "fibroblast"], "skewed", seed=1, study_effect=0.8)
    sources = [to_source(clean), to_source(skewed)]
    atlas = build_atlas(sources, ["b", "monocyte", "fibroblast"]).expression

    def compute_error(fibroblast, monocyte):
        expected = pd.Series(make_true_profile("fibroblast") / make_true_profile("monocyte"), GENES)
        return np.log2(fibroblast / monocyte / expected).abs().median()

    raw = [
        pd.Series(source.profile(name), source.genes)
        for source, name in zip(sources, atlas.columns[1:], strict=True)
    ]
    assert compute_error(atlas["fibroblast"], atlas["monocyte"]) < 0.35 * compute_error(
        raw[1], raw[0]
    )


def test_imputes_absent_or_zeroed_gene_from_other_studies():
    absent, zeroed = GENES[np.argsort(make_true_profile("b"))[-2:]]
    values, samples = make_study_tables(["b", "nk"], seed=1)
    values.loc[zeroed] = 0
    incomplete = to_profiles(values.drop(index=absent), samples, "incomplete")
    atlas = build_atlas([to_source(make_study(["b", "nk"])), to_source(incomplete)], ["b", "nk"])
    expected = pd.Series(make_true_profile("b"), GENES)[[absent, zeroed]]
    np.testing.assert_allclose(atlas.expression["b"][expected.index], expected, rtol=0.3)


@given(st.integers(0, 10_000))
def test_removal_effect_equals_refitting(seed):
    rng = np.random.default_rng(seed)
    design, noise, targets = rng.lognormal(0, 1, (12, 3)), rng.random(12), np.eye(3)

    def compute_error(rows):
        return np.sqrt(np.linalg.pinv(design[rows]) ** 2 @ noise[rows]).sum()

    refitted = [
        compute_error(np.delete(np.arange(12), gene)) - compute_error(np.arange(12))
        for gene in range(12)
    ]
    error_changes = _compute_removal_effects(design, noise, targets)
    np.testing.assert_allclose(error_changes, refitted, atol=1e-8)


@given(st.lists(st.integers(1, 80), min_size=1, max_size=8))
def test_ten_cells_give_at_least_two_pools(cell_counts):
    values, samples = make_study_tables(["b", "nk"], replicates=len(cell_counts))
    n_cells = np.array([*cell_counts, *[40] * len(cell_counts)])
    profiles = to_profiles(values, samples.assign(n_cells=n_cells, total_umis=n_cells * 2000))
    pooled, notes = pool_shallow_donors(profiles, np.random.default_rng(0))
    pool_count = (pooled.samples["cell_type"] == "b").sum()
    if sum(cell_counts) < 10:
        assert pool_count == 0
        assert "'b'" in notes[0]
    else:
        assert 2 <= pool_count <= max(2, sum(cell_counts) // 30)
    np.testing.assert_allclose(pooled.expression.to_frame().sum(), 1e6)
