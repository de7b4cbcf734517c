"""Expression per cell type, through Python and the command line."""

import anndata
import numpy as np
import pandas as pd
import pytest

import mixtruth
from curation import check_cell_type_expression
from mixtruth.core.expression import BLOCK_SAMPLE_COUNT
from mixtruth.profiles.builtin import load_builtin_profiles
from tests.assertions import raises_code


@pytest.fixture(scope="module")
def bulk():
    """Mixtures of B cells and monocytes, whose B cells have 4 times the MS4A1 in odd samples."""
    profiles = load_builtin_profiles()
    means = profiles.expression.to_frame().T.groupby(profiles.samples["cell_type"]).mean().T
    shares = np.random.default_rng(0).uniform(0.2, 0.8, BLOCK_SAMPLE_COUNT + 2)
    shares[0] = 0
    values = pd.DataFrame(means[["naive_b", "monocyte"]].to_numpy() @ [shares, 1 - shares])
    values = values.set_axis(means.index).add_prefix("sample_")
    values.loc["MS4A1", values.columns[1::2]] *= 4
    return values * 1e6 / values.sum()


@pytest.fixture(scope="module")
def parts(bulk):
    return mixtruth.deconvolve(bulk, "bayesprism", unit="tpm").cell_type_expression


def test_native_types_sum_to_bulk(bulk):
    estimate = mixtruth.deconvolve(bulk, "bayesprism", unit="tpm", level="native")
    total = sum(estimate.cell_type_expression.values())
    np.testing.assert_allclose(total, bulk.loc[total.index], rtol=1e-4)


def test_total_is_the_sum_of_its_subsets(parts):
    np.testing.assert_allclose(parts["t"], parts["cd4_t"] + parts["cd8_t"])


def test_profiles_recover_a_change_and_omit_uncertain_values(parts):
    profiles = parts.compute_profiles("b")
    assert "CD14" not in profiles.index
    assert profiles["sample_0"].isna().all()
    values = profiles.loc["MS4A1"].to_numpy()
    assert np.median(values[1::2]) / np.median(values[2::2]) == pytest.approx(4, rel=0.2)


def test_other_methods_and_types_are_errors(bulk, parts):
    with raises_code("no_cell_type_expression", "epic"):
        _ = mixtruth.deconvolve(bulk, "epic:builtin", unit="tpm").cell_type_expression
    with pytest.raises(KeyError, match="cd8_t"):
        parts["beta"]


def test_command_writes_one_layer_per_type(bulk, cli, tmp_path):
    bulk.iloc[:, :4].to_parquet(source := tmp_path / "bulk.parquet")
    arguments = ["deconvolve", source, "--unit", "tpm", "--cell-type-expression"]
    path = tmp_path / "parts.h5ad"
    rejected = cli(*arguments, path)
    assert (rejected.code, "bayesprism" in rejected.err, path.exists()) == (2, True, False)
    assert cli(*arguments, path, "--method", "bayesprism").code == 0
    expected = mixtruth.deconvolve(source, "bayesprism", unit="tpm").cell_type_expression
    actual = anndata.read_h5ad(path)
    assert set(expected) <= set(actual.layers)
    np.testing.assert_allclose(actual.to_df("b").T, expected["b"], rtol=1e-5, atol=1e-9)
    np.testing.assert_allclose(actual.varm["gene_shares"], expected.gene_shares)

    content = path.read_bytes()
    same_file = ["deconvolve", path, "--method", "bayesprism", "--cell-type-expression", path]
    assert cli(*same_file, "--unit", "tpm").code == 2
    assert path.read_bytes() == content


def test_accuracy_rises_with_the_share_of_a_gene(shared, tmp_path):
    arguments = ["--data", str(shared / "data"), "--workspace", str(tmp_path)]
    summary = check_cell_type_expression.main(arguments)
    for _, scores in summary.groupby("atlas"):
        assert scores["pearson"].is_monotonic_increasing
        assert scores["pearson"].iloc[-2] > 0.6
    colorectal = summary.loc["lee_colorectal"]
    assert (colorectal["pearson"] > colorectal["bulk_pearson"]).all()
