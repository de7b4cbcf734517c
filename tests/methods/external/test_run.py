import os
import sys
import time

import numpy as np
import pandas as pd
import pytest

from mixtruth import OwnMethod
from mixtruth.core.errors import InputError, NotApplicableError
from mixtruth.core.expression import Expression
from mixtruth.execution.process import MethodFailedError
from mixtruth.methods.external.runner import compute_fingerprint, run_own_method
from tests.assertions import raises_code

SAMPLE_NAMES = ["001", "NA", "1e5", "=A1", "<b>", "O'Neil", "plain", "sample_1"]
LINEAR = pd.DataFrame(np.arange(1.0, 17).reshape(2, 8), ["CD19", "NKG7"], SAMPLE_NAMES)
LOGGED = Expression.from_frame(np.log2(LINEAR), "array", "intensity", scale="log2")
LABEL = "nk"

FUNCTION = """
def estimate(expression, platform, weight=1):
    print("on", platform)
    expression *= weight
    return expression.loc[["CD19"]].T.set_axis(["B cells"], axis=1)
"""
SCRIPT = """
import csv, sys
source, target, text = sys.argv[1:] if len(sys.argv) > 1 else ("input", "output", "")
print(text)
[entry] = csv.DictReader(open(f"{source}/input.csv"))
header, first, *_ = csv.reader(open(f"{source}/{entry['hugo.expr.file']}"))
assert entry["scale"] == "Linear" and "plain" in header
assert all(name.isidentifier() and name != "NA" for name in header)
with open(f"{target}/predictions.csv", "w") as file:
    rows = [(entry["dataset.name"], s, "B.cells", v) for s, v in zip(header[1:], first[1:])]
    csv.writer(file).writerows([("dataset.name", "sample.id", "cell.type", "prediction"), *rows])
"""


def run_external(method, dataset="blood"):
    estimate, log = run_own_method(method, LOGGED, dataset, 0)
    assert list(estimate.values.index) == SAMPLE_NAMES
    return estimate.values["b"].to_numpy(), log


@pytest.mark.parametrize("function", ["mine.py:estimate", "mine:estimate"])
def test_function_receives_linear_values_and_options(tmp_path, function):
    (tmp_path / "mine.py").write_text(FUNCTION)
    values, log = run_external(OwnMethod("mine", function, options={"weight": 2}, folder=tmp_path))
    assert values == pytest.approx(2 * LINEAR.loc["CD19"])
    assert log == "on array\n"


def estimate_randomly(expression):
    return pd.DataFrame({LABEL: np.random.random(8)}, expression.columns)


def test_function_object_uses_current_globals_and_seed(monkeypatch):
    monkeypatch.setitem(globals(), "LABEL", "b")
    estimate_randomly.kind = "score"
    estimate, _ = run_own_method(OwnMethod("guess", estimate_randomly), LOGGED, "blood", 7)
    assert estimate.kind == "score"
    assert list(estimate.values["b"]) == list(np.random.RandomState(7).random(8))


@pytest.mark.parametrize(
    ("function", "time_limit", "code", "named_value"),
    [
        (lambda expression: [0.5], None, "nonzero_exit", "list"),
        (lambda expression: expression.T * 1j, None, "nonzero_exit", "'CD19'"),
        (lambda expression: os._exit(0), None, "no_method_output", ""),
        (lambda expression: time.sleep(600), 0.3, "timeout", "0.3"),
    ],
)
def test_isolates_failing_function(function, time_limit, code, named_value):
    with raises_code(code, named_value, error_type=MethodFailedError):
        run_external(OwnMethod("bad", function, time_limit=time_limit))


def test_command_arguments_bypass_the_shell(tmp_path):
    (tmp_path / "my script.py").write_text(SCRIPT)
    argument = "$(touch made); `touch made` {input} > made"
    command = f"'{sys.executable}' 'my script.py' {{input}} {{output}} {{text}}"
    method = OwnMethod("mine", command=command, options={"text": argument}, folder=tmp_path)
    values, log = run_external(method, dataset="a; touch made")
    assert values == pytest.approx(LINEAR.loc["CD19"])
    assert log == f"{argument}\n"
    assert [path.name for path in tmp_path.iterdir()] == ["my script.py"]


def test_command_without_placeholders_runs_in_temporary_directory(tmp_path):
    (tmp_path / "run.py").write_text(SCRIPT)
    values, _ = run_external(OwnMethod("mine", command=[sys.executable, "run.py"], folder=tmp_path))
    assert values == pytest.approx(LINEAR.loc["CD19"])


@pytest.mark.parametrize(
    ("program", "code"),
    [
        ("pass", "no_method_output"),
        ("open('output/predictions.csv', 'w')", "unreadable_method_output"),
    ],
)
def test_command_without_output_fails_with_its_log(program, code):
    with raises_code(code, "predictions.csv", error_type=MethodFailedError) as raised:
        run_external(
            OwnMethod("mine", command=[sys.executable, "-c", f"print('hello'); {program}"])
        )
    assert raised.value.log == "hello\n"


def test_predictions_file_applies_only_to_its_datasets(tmp_path):
    rows = pd.DataFrame(
        {"dataset": "blood", "sample": SAMPLE_NAMES, "cell_type": "b", "prediction": 4.0}
    )
    rows.to_csv(tmp_path / "stored.csv", index=False)
    method = OwnMethod("stored", predictions=tmp_path / "stored.csv")
    assert list(run_external(method)[0]) == [4.0] * 8
    with raises_code("no_predictions_for_dataset", "'blood'", error_type=NotApplicableError):
        run_external(method, "tumour")


@pytest.mark.parametrize(
    "source",
    [
        {"function": "mine.py:estimate"},
        {"function": "mine:estimate"},
        {"command": "python mine.py"},
        {"predictions": "mine.py"},
    ],
)
def test_fingerprint_changes_with_file_and_version(tmp_path, source):
    def compute_checksum(text, version="1"):
        (tmp_path / "mine.py").write_text(text)
        return compute_fingerprint(OwnMethod("mine", **source, version=version, folder=tmp_path))

    assert (
        compute_checksum("a")
        == compute_checksum("a")
        != compute_checksum("b")
        != compute_checksum("b", "2")
    )
    assert (compute_checksum("a", None) is None) == ("predictions" not in source)


@pytest.mark.parametrize(
    ("settings", "code", "named_value"),
    [
        ({}, "invalid_method_source", "predictions"),
        ({"function": "missing.py:estimate"}, "file_not_found", "missing.py"),
        ({"function": "estimate"}, "invalid_function_name", "file.py:name"),
        ({"command": "Rscript 'run.R"}, "invalid_command", "run.R"),
        ({"command": "Rscript run.R", "options": {"k": 1}}, "unused_option", "{k}"),
        ({"command": "true", "time_limit": -1}, "invalid_time_limit", "-1"),
        ({"command": "true", "kind": "percent"}, "invalid_kind", "'percent'"),
    ],
)
def test_rejects_invalid_definition(settings, code, named_value):
    with raises_code(code, named_value, error_type=InputError):
        OwnMethod("mine", **settings)


def test_restores_sample_names_changed_by_r(tmp_path):
    table = pd.DataFrame(
        {"b": np.arange(8.0)}, pd.Index(["X001", *SAMPLE_NAMES[1:]], name="sample")
    )
    table.to_csv(tmp_path / "stored.csv")
    values, _ = run_external(OwnMethod("stored", predictions=tmp_path / "stored.csv"))
    assert list(values) == list(range(8))
