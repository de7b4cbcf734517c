import numpy as np
import pandas as pd
import pytest

from mixtruth.io.cohorts import COHORTS, fetch_cohort
from tests.assertions import raises_code


@pytest.mark.parametrize("name", COHORTS)
def test_original_files_match_converted_copies(shared, name):
    cohort = fetch_cohort(name)
    directory = shared / "data/cohorts" / name

    expected = pd.read_parquet(directory / "expression.parquet").set_index("gene")
    actual = cohort.expression.to_frame()
    assert set(actual.columns) == set(expected.columns)
    genes = expected.index.intersection(actual.index)
    is_close = np.isclose(actual.loc[genes, expected.columns], expected.loc[genes], 1e-3, 1e-6)
    # The copies merged renamed genes with a different synonym table.
    assert is_close.all(axis=1).sum() > 0.997 * len(expected)

    truth = pd.read_csv(directory / "truth.tsv", sep="\t")
    truth = truth.pivot(index="sample", columns="cell_type", values="fraction")
    if name == "racle_melanoma":  # Only the paper reports these fractions.
        truth = truth.drop(columns="cancer")
    assert set(cohort.truth.fractions) == set(truth)
    np.testing.assert_allclose(cohort.truth.fractions.reindex_like(truth), truth, atol=1e-6)

    if (directory / "samples.tsv").exists():
        samples = pd.read_csv(directory / "samples.tsv", sep="\t", dtype=str, index_col="sample")
        assert cohort.samples.to_dict() == samples.to_dict()


def test_rejects_unknown_cohort():
    with raises_code("unknown_cohort", "mean 'hoek_pbmc'"):
        fetch_cohort("hoek_pbm")
