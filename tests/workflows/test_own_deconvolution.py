import io

import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.core.cell_types import COARSE
from tests.assertions import raises_code

METHOD = """
def estimate(expression, weight=1, cancer_type=None, training_profiles=None):
    print(cancer_type, training_profiles and len(training_profiles.samples))
    return (weight * expression.loc[["GENE0X"]]).T.set_axis(["B cells"], axis=1)
"""


@pytest.fixture
def method_spec(tmp_path):
    (tmp_path / "mine.py").write_text(METHOD)
    return f"{tmp_path}/mine.py:estimate"


def test_cli_runs_a_function_with_typed_options(cli, toy, method_spec):
    arguments = ["--method", method_spec, "--set", "weight=2", "--set", "cancer_type=CRC"]
    result = cli("deconvolve", toy.directory / "expression.tsv", *arguments, "--level", "coarse")
    values = pd.read_csv(io.StringIO(result.out), sep="\t", index_col="sample")
    assert list(values) == list(COARSE) and "CRC None" in result.err
    np.testing.assert_allclose(values["b"], 2 * toy.expression.loc["GENE0X"], rtol=1e-5)


def test_saved_result_of_a_function_object_is_a_run(benchmarked, toy):
    def mine(expression):
        return expression.loc[["GENE0X"]].T.set_axis(["nk"], axis=1)

    estimate = benchmarked.deconvolve(toy.expression, mine, unit="tpm", save="toy")
    stored = benchmarked.get_estimate("toy", "mine")
    assert stored.run_id == estimate.run_id
    np.testing.assert_array_equal(stored.values, estimate.values)


def test_failure_shows_the_traceback(toy, capsys):
    with pytest.raises(mixtruth.MixtruthError):
        mixtruth.deconvolve(toy.expression, lambda expression: 1 / 0)
    assert "Traceback" in capsys.readouterr().err


def test_misspelt_method_is_still_named(toy):
    with raises_code("unknown_method", "quantiseq"):
        mixtruth.deconvolve(toy.expression, "quantisec")


def test_benchmark_passes_cancer_type_and_profiles_and_marks_leakage(benchmarked, toy, method_spec):
    samples = pd.DataFrame({"sample": toy.expression.columns, "Cancer type": "BRCA"})
    toy.add_to_workspace(benchmarked, "tumours", samples=samples, sources=["monaco_means"])
    method = mixtruth.OwnMethod("mine", method_spec, profiles="builtin")
    leaderboard = benchmarked.benchmark(["tumours"], [method], bootstraps=0).leaderboard
    assert leaderboard["leakage"].tolist() == ["tumours"]
    logs = benchmarked.sql("SELECT log FROM runs WHERE method = 'mine'")["log"]
    assert logs.tolist() == [f"BRCA {len(benchmarked.get_profiles().samples)}\n"]
