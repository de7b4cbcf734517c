"""Profiles, signatures, simulated expression and training samples in SQL."""

import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.core.conversion import convert_expression
from mixtruth.core.expression import Expression
from mixtruth.core.purified import Profiles
from mixtruth.profiles.builtin import load_builtin_profiles
from mixtruth.warehouse.profile_sets import store_profiles
from tests.assertions import raises_code


@pytest.fixture
def workspace(tmp_path):
    return mixtruth.Workspace(tmp_path / "workspace")


@pytest.mark.parametrize(
    ("unit", "metadata"), [("counts", {}), ("fpkm", {"scale": "log2", "log_offset": 1.0})]
)
def test_normalised_profiles_equal_the_input_of_methods(workspace, unit, metadata):
    genes = ["CD8A", "CD4", "ACTB", "TTN", "UNKNOWN1"]
    frame = pd.DataFrame(np.arange(1.0, 16).reshape(5, 3), genes, ["a", "b", "flagged"])
    expression = Expression.from_frame(frame, "rnaseq", unit, species="human", **metadata)
    samples = pd.DataFrame({"cell_type": "nk", "flag": [None, None, "impure"]}, frame.columns)
    store_profiles(workspace.warehouse, Profiles("sorted", expression, samples), check=False)
    rows = workspace.sql("FROM normalised_profile_expression")
    expected = np.hstack(list(convert_expression(expression, "linear").iterate_blocks()))[:, :2]
    actual = rows.pivot(index="gene", columns="sample", values="value").loc[genes]
    np.testing.assert_allclose(actual, expected, rtol=1e-6)
    assert (set(rows["unit"]), set(rows["stored_unit"])) == ({"tpm"}, {unit})


def test_materialise_adds_builtin_data_and_simulated_expression(workspace, cli):
    with raises_code("nothing_to_materialise", "--builtin"):
        workspace.materialise()
    assert cli("simulate", "blends", "--n", 8, "--workspace", workspace.path).code == 0
    assert workspace.query("gene_vs_truth").empty
    listed = workspace.list_profiles()
    assert cli("materialise", "blends", "--builtin", "--workspace", workspace.path).code == 0
    workspace.materialise("blends")
    assert workspace.list_profiles().equals(listed)
    assert set(workspace.query("gene_vs_truth")["n_samples"]) == {8}
    by_type = workspace.query("gene_by_cell_type", gene="ms4a1")
    assert by_type.loc[0, "cell_type"].endswith("b")
    assert by_type["n_samples"].sum() == len(load_builtin_profiles().samples)
    assert set(workspace.query("gene_in_signatures")["reference"]) == {"builtin"}
    workspace.remove_dataset("blends")
    assert len(workspace.sql("FROM matrices")) == 1
