import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mixtruth import OwnMethod
from mixtruth.core.expression import Expression
from mixtruth.methods.external.runner import run_own_method
from tests.assertions import raises_code
from tests.purified import make_study

COUNTS = pd.DataFrame(np.arange(1.0, 10).reshape(3, 3), ["CD19", "HLA-A", "NOVEL"], ["a", "b", "1"])
EXPRESSION = Expression.from_frame(COUNTS, "rnaseq", "counts")
INPUTS = {
    "cancer_types": {"tumours": "BRCA"},
    "training_studies": [make_study(["b", "nk"], name) for name in ("first", "second")],
}
CHALLENGE_ENTRY = """
import csv, sys
def read_rows(path): return list(csv.DictReader(open(path)))
[entry] = read_rows("input/input.csv")
first, second = read_rows("input/" + entry["ensg.expr.est.counts.file"])
samples = read_rows(sys.argv[1] + "/samples.csv")
assert samples[0]["profile"] in read_rows(sys.argv[1] + "/expression.csv")[0]
print(entry["cancer.type"], first.pop("Gene"), second["Gene"], samples[-1]["study"])
rows = [("tumours", sample, "B.cells", count) for sample, count in first.items()]
with open("output/predictions.csv", "w") as file:
    csv.writer(file).writerows([("dataset.name", "sample.id", "cell.type", "prediction"), *rows])
"""


def test_function_receives_the_inputs_that_it_names():
    def estimate(expression, counts, ensembl_ids, training_profiles, cancer_type=None):
        values, samples = training_profiles
        assert list(values) == list(samples.index) and len(samples) == 12
        assert np.allclose(expression.sum(), 1e6)
        print(cancer_type, *ensembl_ids, samples["study"].iloc[-1])
        return counts.loc[["CD19"]].T.set_axis(["b"], axis=1)

    result, log = run_own_method(OwnMethod("mine", estimate), EXPRESSION, "tumours", 0, **INPUTS)
    assert log.split() == ["BRCA", "ENSG00000177455", "ENSG00000206503", "second"]
    assert result.values["b"].tolist() == [1, 2, 3]


def test_command_receives_the_inputs_of_a_challenge_entry():
    method = OwnMethod(
        "mine", command=[sys.executable, "-c", CHALLENGE_ENTRY, "{training_profiles}"]
    )
    result, log = run_own_method(method, EXPRESSION, "tumours", 0, **INPUTS)
    assert log.split() == ["BRCA", "ENSG00000177455", "ENSG00000206503", "second"]
    assert result.values["b"].tolist() == [1, 2, 3]


def test_parameter_with_its_own_default_is_not_overwritten():
    def estimate(expression, counts=2, training_profiles=None):
        assert training_profiles is None
        return pd.DataFrame({"b": counts}, expression.columns)

    result, _ = run_own_method(OwnMethod("mine", estimate), EXPRESSION, "tumours", 0)
    assert result.values["b"].tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ({"function": lambda expression, counts: None}, "counts_required"),
        ({"command": "true {training_profiles}"}, "training_profiles_required"),
    ],
)
def test_run_is_skipped_without_a_required_input(source, code):
    with raises_code(code):
        run_own_method(OwnMethod("mine", **source), replace(EXPRESSION, unit="tpm"), "blood", 0)
