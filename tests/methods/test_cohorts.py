"""With default settings, the published methods are as accurate as their R originals."""

import pandas as pd
import pytest

from mixtruth.core.input_options import InputOptions
from mixtruth.io.expression.reader import read_expression
from mixtruth.methods.registry import get_method
from mixtruth.methods.runner import run_method
from mixtruth.references.lookup import load_reference

ARRAY_COHORTS = ("becht_mixtures", "newman_lymphoma", "sdy420", "shenorr_blood")
TUMOUR_COHORTS = ("becht_mixtures", "newman_lymphoma")


@pytest.fixture(scope="module")
def baseline(shared):
    return pd.read_csv(shared / "data" / "baseline.tsv", sep="\t")


@pytest.fixture(scope="module")
def cohorts(shared, baseline):
    cohorts_by_name = {}
    for name in baseline["dataset"].unique():
        directory = shared / "data" / "cohorts" / name
        expression = read_expression(
            directory / "expression.parquet",
            InputOptions(
                platform="array" if name in ARRAY_COHORTS else "rnaseq",
                tissue="tumour" if name in TUMOUR_COHORTS else "blood",
            ),
        )
        truth = pd.read_csv(directory / "truth.tsv", sep="\t", dtype={"sample": str})
        cohorts_by_name[name] = (
            expression,
            truth.pivot(index="sample", columns="cell_type")["fraction"],
        )
    return cohorts_by_name


@pytest.mark.parametrize("method", ["xcell", "quantiseq", "mcp_counter", "abis"])
def test_mean_pearson_is_within_0_02_of_the_original(baseline, cohorts, method):
    actual_means, expected_means = [], []
    for name, pairs in baseline[baseline["method"] == method].groupby("dataset"):
        expression, truth = cohorts[name]
        values = run_method(
            method, expression, load_reference(get_method(method), "published")
        ).values
        if method == "quantiseq":
            values["monocyte"] += values["macrophage"]
        elif method == "mcp_counter":
            values["monocyte"] = values["monocytic"]
        correlations = [
            0 if values[node].nunique() == 1 else values[node].corr(truth[node])
            for node in pairs["cell_type"]
        ]
        actual_means.append(sum(correlations) / len(correlations))
        expected_means.append(pairs["pearson"].mean())
    assert sum(actual_means) / len(actual_means) == pytest.approx(
        sum(expected_means) / len(expected_means), abs=0.02
    )
