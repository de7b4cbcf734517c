import inspect
import re

import pandas as pd
import pytest

import mixtruth
from tests.assertions import raises_code

PUBLIC_FUNCTIONS = {
    **{name: getattr(mixtruth, name) for name in ("deconvolve", "report", "score")},
    **{
        f"Workspace.{name}": method
        for name, method in inspect.getmembers(mixtruth.Workspace, inspect.isfunction)
        if not name.startswith("_")
    },
}


@pytest.mark.parametrize("name", PUBLIC_FUNCTIONS)
def test_docstring_lists_exactly_the_parameters(name):
    function = PUBLIC_FUNCTIONS[name]
    section = inspect.getdoc(function).partition("Parameters\n----------\n")[2].split("\n\n")[0]
    entries = [line for line in section.splitlines() if not line.startswith(" ")]
    documented = set(re.findall(r"\w+", " ".join(entries)))
    assert documented == inspect.signature(function).parameters.keys() - {"self"}


def test_workspace_argument_accepts_workspace_or_path(toy, tmp_path):
    workspace = mixtruth.Workspace(tmp_path / "workspace")
    method = toy.methods[0]
    first = mixtruth.deconvolve(toy.expression, method, save="by_object", workspace=workspace)
    second = mixtruth.deconvolve(toy.expression, method, save="by_path", workspace=workspace.path)
    pd.testing.assert_frame_equal(first.values, second.values)
    assert list(workspace.list_datasets()["dataset"]) == ["by_object", "by_path"]
    for value in (workspace, str(workspace.path)):
        assert "epic" in mixtruth.report(toy.expression, [method], workspace=value).html


def test_species_is_validated(toy, tmp_path):
    workspace = mixtruth.Workspace(tmp_path)
    with raises_code("unknown_species", "'yeast'"):
        mixtruth.deconvolve(toy.expression, species="yeast")
    with raises_code("unknown_species", "'yeast'"):
        workspace.add_profiles("sorted", toy.expression, species="yeast")
