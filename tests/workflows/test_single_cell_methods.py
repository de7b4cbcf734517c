"""From an AnnData of generated cells to the estimates of the four single-cell methods."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mixtruth
from tests.assertions import get_codes, raises_code

METHODS = ["bayesprism", "music", "dwls", "bisque"]
CELL_SIZES = {"b": 1000, "nk": 1500, "monocyte": 4000}
GENES = pd.Index([f"GENE{index}X" for index in range(400)])
SETTINGS = {"unit": "umi", "check": False}


def draw_cells(seed, donor_count):
    """Return cells whose types have different sizes, in proportions that vary by donor."""
    profiles = np.random.default_rng(0).lognormal(0, 1, (len(CELL_SIZES), len(GENES)))
    for index, profile in enumerate(profiles):
        profile[index:90:3] *= 25
        profile *= list(CELL_SIZES.values())[index] / profile.sum()
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(len(CELL_SIZES), 4), donor_count)
    codes = np.concatenate([rng.choice(len(CELL_SIZES), 200, p=share) for share in shares])
    labels = {"cell_type": np.array(list(CELL_SIZES))[codes], "donor": np.arange(len(codes)) // 200}
    annotations = pd.DataFrame(labels).astype(str).rename(index=str)
    counts = sparse.csr_matrix(rng.poisson(profiles[codes]).astype(np.float32))
    return anndata.AnnData(counts, annotations, pd.DataFrame(index=GENES))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return mixtruth.Workspace(tmp_path_factory.mktemp("single_cell_methods"))


@pytest.fixture(scope="module")
def trained(workspace):
    return workspace.train("cells", draw_cells(1, 20), methods=METHODS, **SETTINGS)


@pytest.mark.parametrize("method", METHODS)
def test_recovers_cell_and_mrna_fractions_of_other_donors(trained, method):
    cells = draw_cells(2, 20)
    bulk = cells.to_df().groupby(cells.obs["donor"]).sum().T
    truth = pd.crosstab(cells.obs["donor"], cells.obs["cell_type"], normalize="index")
    mrna = truth * pd.Series(CELL_SIZES)
    # Bisque does not model cell size, so it is less exact.
    tolerance = 0.07 if method == "bisque" else 0.02
    for fractions, expected in [("cells", truth), ("mrna", mrna.div(mrna.sum(axis=1), axis=0))]:
        estimate = mixtruth.deconvolve(
            bulk, method, reference=trained[method], unit="umi", fractions=fractions
        )
        assert (estimate.values[expected.columns] - expected).abs().mean(axis=None) < tolerance


def test_column_major_cells_give_the_same_references(workspace, trained, monkeypatch):
    monkeypatch.setattr("mixtruth.profiles.cell_counts.CHUNK_SIZE", 500_000)
    cells = draw_cells(1, 20)
    cells.X = cells.X.tocsc()
    other = workspace.train("by_column", cells, methods=["bisque", "dwls"], **SETTINGS)
    for method, table in [("bisque", "profiles"), ("dwls", "signature")]:
        pd.testing.assert_frame_equal(other[method].tables[table], trained[method].tables[table])


def test_one_donor_is_rejected_by_name_and_skipped_by_default(workspace, monkeypatch):
    cells = draw_cells(1, 1)
    with raises_code("too_few_donors", "--donor-column"):
        workspace.train("one", cells, methods="music", **SETTINGS)
    monkeypatch.setattr("mixtruth.methods.registry._METHOD_NAMES", tuple(METHODS))
    result = workspace.train("one", cells, **SETTINGS)
    assert result.methods == ["bayesprism", "dwls"]
    assert get_codes(result.notes).count("method_not_trained") == 2
