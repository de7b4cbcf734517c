import numpy as np
import pandas as pd
import pytest

from mixtruth.execution.process import MethodFailedError
from mixtruth.methods.external.output_validation import validate_output
from tests.assertions import raises_code

SAMPLES = pd.Index(["001", "NA", "1e5"])
FRACTIONS = pd.DataFrame({"Naive B cells": [0.1, 0.2, 0.3], "memory.B.cells": 0.25}, SAMPLES)


@pytest.mark.parametrize(
    "output", [FRACTIONS, FRACTIONS[::-1], FRACTIONS.T, FRACTIONS.assign(nk=np.nan)]
)
def test_aligns_fractions_by_name_and_sums_them(output):
    values, kind, _ = validate_output(output, SAMPLES, None)
    assert kind == "fraction"
    assert list(values.columns) == ["b", "naive_b", "memory_b"]
    assert values["b"].to_dict() == pytest.approx({"001": 0.35, "NA": 0.45, "1e5": 0.55})


@pytest.mark.parametrize(
    ("output", "kind"), [(FRACTIONS, "score"), (FRACTIONS * 3, None), (-FRACTIONS, None)]
)
def test_does_not_sum_scores(output, kind):
    values, actual_kind, _ = validate_output(output, SAMPLES, kind)
    assert (actual_kind, list(values.columns)) == ("score", ["naive_b", "memory_b"])


@pytest.mark.parametrize(("parent_value", "kind"), [(0.6, "fraction"), (0.3, "score")])
def test_infers_scores_if_children_exceed_parent(parent_value, kind):
    assert validate_output(FRACTIONS.assign(b=parent_value), SAMPLES, None)[1] == kind


def test_accepts_custom_types_that_were_measured():
    output = FRACTIONS.set_axis(["clone A", "clone B"], axis=1)
    assert list(validate_output(output, SAMPLES, None, {"clone A"})[0]) == ["clone A", "clone B"]


@pytest.mark.parametrize(
    ("output", "code", "named_values"),
    [
        (FRACTIONS[:2], "missing_samples", ["1 of 3", "'1e5'"]),
        (FRACTIONS.set_axis(["0", "1", "2"]), "missing_samples", ["'0', '1', '2'"]),
        (pd.concat([FRACTIONS, FRACTIONS]), "duplicate_samples", ["'001'"]),
        (FRACTIONS.replace(0.2, np.nan), "non_finite_output", ["nan", "'Naive B cells'", "'NA'"]),
        (FRACTIONS.replace(0.2, np.inf), "non_finite_output", ["inf"]),
        (FRACTIONS.replace(0.2, 1e300), "non_finite_output", ["1e+300"]),
        (FRACTIONS * 0, "all_zero_output", []),
        (FRACTIONS * np.nan, "empty_output", []),
        (FRACTIONS.set_axis(["0", "1"], axis=1), "no_known_cell_types", ["'0'"]),
        (FRACTIONS.set_axis(["nk", "NK cells"], axis=1), "duplicate_cell_type", ["'NK cells'"]),
        (FRACTIONS * 100, "fractions_out_of_range", ["10 to 30"]),
    ],
)
def test_rejects_invalid_output(output, code, named_values):
    with raises_code(code, *named_values, error_type=MethodFailedError):
        validate_output(output, SAMPLES, "fraction")
