import sys

import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.core.errors import InputError
from mixtruth.workflows.runs.entrants import resolve_entrants
from tests.assertions import raises_code

METHOD_TEMPLATE = (
    "def estimate(expression):\n    return {}expression.loc[['CD19']].T.set_axis(['b'], axis=1)"
)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "custom.py").write_text(METHOD_TEMPLATE.format(""))
    return mixtruth.Workspace(tmp_path / "workspace")


def resolve_names(workspace, methods):
    return [entrant.name for entrant in resolve_entrants(workspace.warehouse, methods)]


def test_parses_every_method_form(workspace, tmp_path, monkeypatch):
    package = tmp_path / "lab-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: lab\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[mixtruth.methods]\nlab = custom:estimate\n")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "two.csv").write_text("method,sample,cell_type,value\nxcell,s,b,1\nnew,s,b,2\n")

    def estimate(expression): ...

    forms = ["custom.py:estimate", "custom:estimate", "lab", "command:python custom.py"]
    assert resolve_names(workspace, [*forms, "predictions:two.csv", estimate]) == [
        *("custom.py:estimate", "custom:estimate", "lab", "custom.py"),
        *("xcell:own", "new", "estimate:own"),
    ]
    assert resolve_names(workspace, {"first": estimate, "second": estimate}) == ["first", "second"]
    assert "custom" not in sys.modules


@pytest.mark.parametrize(
    ("methods", "code", "named_value"),
    [
        (["xcel:builtin"], "unknown_method", "'xcell'"),
        (["custom.py"], "ambiguous_method_file", "custom.py:FUNCTION"),
        (["other.py:estimate"], "file_not_found", "other.py"),
        ([lambda expression: 1, lambda expression: 2], "duplicate_entrant", "<lambda>"),
        ([3], "invalid_method_spec", "not 3"),
    ],
)
def test_rejects_invalid_method_spec(workspace, methods, code, named_value):
    with raises_code(code, named_value, error_type=InputError):
        resolve_names(workspace, methods)


def test_failures_are_recorded_and_edits_invalidate_cache(workspace, tmp_path, cli):
    b_fractions = pd.Series(np.linspace(0.1, 0.5, 9), [f"s{i}" for i in range(9)])
    expression = pd.DataFrame({"CD19": 900 * b_fractions, "NKG7": 900 * (1 - b_fractions)}).T
    input_options = {"platform": "array", "unit": "intensity", "scale": "linear"}
    workspace.add_dataset("blood", expression, truth=b_fractions.to_frame("b"), **input_options)
    (tmp_path / "sweep.toml").write_text(
        "bootstraps = 20\n"
        "[[method]]\nname = 'hangs'\ncommand = 'sleep 600'\ntime_limit = 0.2\n"
        "[[method]]\nname = 'crashes'\ncommand = 'ls {what}'\noptions.what = ['lost', '<b>']\n"
    )
    arguments = ["--workspace", workspace.path, "--method", "custom.py:estimate"]
    result = cli("benchmark", "--config", "sweep.toml", *arguments)
    assert result.code == 0
    assert "hangs failed on blood" in result.err and "0.2 s" in result.err
    runs = workspace.query("method_logs", method="crashes")
    assert list(runs["status"]) == ["failed", "failed"]
    assert "<b>" in runs["log"][0]
    html = workspace.report().html
    assert "crashes(what=&lt;b&gt;)" in html
    assert "<b>" not in html

    (tmp_path / "custom.py").write_text(METHOD_TEMPLATE.format("-"))
    assert cli("benchmark", *arguments).code == 0
    scores = workspace.sql("SELECT pearson FROM leaderboard WHERE rank = 1 ORDER BY benchmark_id")
    assert list(scores["pearson"]) == pytest.approx([1, -1])
