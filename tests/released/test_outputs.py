"""This version computes the saved outputs to 1e-9."""

import pytest

import mixtruth
from tests.released import outputs


@pytest.mark.parametrize("method", outputs.METHOD_REFERENCES)
def test_method_matches_saved_outputs(method, shared):
    outputs.assert_outputs_match(method, outputs.compute_method_outputs(method, shared / "data"))


def test_demo_matches_saved_outputs(cli, tmp_path):
    result = cli("demo", "--workspace", tmp_path)
    assert not result.code, result.err
    workspace = mixtruth.Workspace(tmp_path)
    outputs.assert_outputs_match("demo", outputs.read_demo_outputs(workspace))
