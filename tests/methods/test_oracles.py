"""Agreement with stored outputs of the R originals; ../shared/oracles names versions and calls."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixtruth.core.expression import Expression
from mixtruth.methods.registry import get_method
from mixtruth.methods.runner import run_method
from mixtruth.methods.xcell import estimation
from mixtruth.methods.xcell.significance import compute_p_values
from mixtruth.numerics.combat import apply_combat
from mixtruth.numerics.quantiles import normalise_quantiles
from mixtruth.references.lookup import load_reference

INPUTS = {"racle": "rnaseq", "bulk_mat": "rnaseq", "sdy420": "array"}
parametrize_input = pytest.mark.parametrize("name", INPUTS)


class Oracles:
    def __init__(self, directory):
        self.directory = directory
        self.get_frame = cache(self._read_frame)

    def _read_frame(self, name):
        return pd.read_parquet(self.directory / "inputs" / f"{name}.parquet").set_index("gene")

    def get_linear_frame(self, name):
        return 2 ** self.get_frame(name) if name == "sdy420" else self.get_frame(name)

    def read_expected(self, stem):
        """Return the stored table, transposed to one row per sample."""
        path = self.directory / f"{stem}.tsv"
        return pd.read_csv(path, sep="\t", index_col=0).T

    def iterate_variants(self, directory, prefix):
        """Yield the name tokens after `prefix`, and the table, for each matching file."""
        paths = sorted((self.directory / directory).glob(f"{prefix}*.tsv"))
        assert paths
        for path in paths:
            yield (
                path.stem.removeprefix(prefix).split("_"),
                self.read_expected(f"{directory}/{path.stem}"),
            )


@pytest.fixture(scope="module")
def oracles(shared):
    return Oracles(shared / "oracles")


def build_as_is_expression(frame, platform="rnaseq"):
    return Expression.from_frame(frame, platform, "tpm", as_is=True)


def run_as_is(method, frame, reference="published", platform="rnaseq", **options):
    loaded = load_reference(get_method(method), reference)
    return run_method(
        method, build_as_is_expression(frame, platform), loaded, level="native", options=options
    )


def assert_matches(actual, expected, atol=0.0, rtol=0.0):
    assert set(actual.columns) == set(expected.columns)
    assert_allclose(actual[expected.columns], expected, atol=atol, rtol=rtol)


@parametrize_input
def test_xcell_steps_match_original(oracles, name):
    tables = load_reference(get_method("xcell"), "published").tables
    arguments = (
        build_as_is_expression(oracles.get_frame(name)),
        tables["signatures"],
        tables["genes"]["gene"],
    )
    assert_matches(
        estimation.compute_signature_scores(*arguments),
        oracles.read_expected(f"ssgsea/{name}"),
        1e-8,
    )
    raw = estimation.compute_raw_scores(*arguments)
    assert_matches(raw, oracles.read_expected(f"xcell/{name}__raw"), 1e-8)
    for tokens, expected in oracles.iterate_variants("xcell", f"{name}__transformed_"):
        actual = estimation.transform_scores(
            raw, tables[f"calibration_{tokens[0]}"], "noscale" not in tokens
        )
        assert_matches(actual, expected, 1e-10)


@parametrize_input
def test_xcell_matches_original(oracles, name):
    for (platform, variant, *flags), expected in oracles.iterate_variants(
        "xcell", f"{name}__final_"
    ):
        frame = oracles.get_frame(name)[:: -1 if "rowsreversed" in flags else 1]
        options = {"cell_types": list(expected.columns)}
        if variant.startswith("alpha"):
            options = {"alpha": variant.removeprefix("alpha")}
        assert_matches(
            run_as_is("xcell", frame, platform=platform, **options).values, expected, 1e-10
        )


@parametrize_input
def test_xcell_p_values_match_original(oracles, name):
    platform = INPUTS[name]
    expected = oracles.read_expected(f"xcell/{name}__pvalues_{platform}")
    final = oracles.read_expected(f"xcell/{name}__final_{platform}_alpha0.5")[expected.columns]
    nulls = load_reference(get_method("xcell"), "published").tables[f"nulls_{platform}"]
    assert_matches(compute_p_values(final, nulls), expected, 0.005)
    details = run_as_is(
        "xcell", oracles.get_frame(name), platform=platform, p_values="stored"
    ).details
    assert_allclose(details["B-cells_p"], expected["B-cells"], atol=0.005)


@parametrize_input
def test_quantiseq_matches_original(oracles, name):
    for (solver, *flags), expected in oracles.iterate_variants("quantiseq", f"{name}__"):
        options = {"tumour": "tumor" in flags, "arrays": "arrays" in flags, "solver": solver}
        actual = run_as_is(
            "quantiseq", oracles.get_frame(name), scale_mrna="noscale" not in flags, **options
        )
        assert_matches(actual.values, expected, 1e-6 if solver == "lsei" else 1e-9)


@parametrize_input
def test_mcp_counter_matches_original(oracles, name):
    frame = oracles.get_frame(name)
    logged = frame if name == "sdy420" else np.log2(frame.clip(lower=0) + 1)
    for variant, values in (("linear", oracles.get_linear_frame(name)), ("log2", logged)):
        actual = run_as_is("mcp_counter", values).values.dropna(axis=1, how="all")
        assert_matches(actual, oracles.read_expected(f"mcpcounter/{name}__{variant}"), rtol=1e-12)


@parametrize_input
def test_abis_matches_original(oracles, name):
    actual = run_as_is("abis", oracles.get_linear_frame(name), platform=INPUTS[name]).values
    assert_matches(100 * actual, oracles.read_expected(f"abis/{name}__{INPUTS[name]}"), rtol=0.005)


@parametrize_input
def test_estimate_matches_original(oracles, name):
    actual = run_as_is("estimate", oracles.get_frame(name)).values
    assert_matches(actual, oracles.read_expected(f"estimate/{name}"), 1e-8)


@parametrize_input
def test_epic_matches_original(oracles, name):
    reference = load_reference(get_method("epic"), oracles.directory / "epic" / "OpenRef.rda")
    stem = f"epic/{name}__OpenRef"
    mrna = run_as_is("epic", oracles.get_linear_frame(name), reference, fractions="mrna")
    exact, original = (
        oracles.read_expected(f"{stem}_mrna_exact"),
        oracles.read_expected(f"{stem}_fit"),
    )
    assert_matches(mrna.values, exact.drop(columns="objective"), 1e-6)
    assert_matches(mrna.values, oracles.read_expected(f"{stem}_mrna"), 0.002)
    assert (mrna.details["rmse"] <= original["RMSE_weighted"]).all()
    objective = mrna.details["rmse"] ** 2 * original["n_signature_genes"]
    assert_allclose(objective, exact["objective"], rtol=1e-9)
    cells = run_as_is("epic", oracles.get_linear_frame(name), reference)
    assert_matches(cells.values, oracles.read_expected(f"{stem}_cells"), 0.002)


@pytest.fixture(scope="module")
def run_cibersort(oracles):
    til10 = load_reference(get_method("quantiseq"), "published").tables["signature"]

    @cache
    def get_estimate(name, mode, qn):
        return run_as_is("cibersort", oracles.get_frame(name), til10, mode=mode, qn=qn == "qn")

    return get_estimate


@parametrize_input
@pytest.mark.parametrize("qn", ["qn", "noqn"])
def test_cibersort_matches_converged_solution(oracles, run_cibersort, name, qn):
    actual = run_cibersort(name, "relative", qn).values
    expected = oracles.read_expected(f"cibersort/{name}__TIL10_relative_{qn}_converged")
    assert_matches(actual, expected[actual.columns], 1e-4)


def test_cibersort_is_close_to_unconverged_original(oracles, run_cibersort):
    differences, correlations = [], []
    for name in INPUTS:
        for qn in ("qn", "noqn"):
            actual = run_cibersort(name, "relative", qn)
            expected = oracles.read_expected(f"cibersort/{name}__TIL10_relative_{qn}")
            differences += list((actual.values - expected[actual.values.columns]).abs().max(axis=1))
            correlations += list((actual.details["correlation"] - expected["Correlation"]).abs())
    assert np.median(differences) < 0.002
    assert np.quantile(differences, 0.95) < 0.01
    assert np.median(correlations) < 0.002


@parametrize_input
@pytest.mark.parametrize(
    ("mode", "variant"),
    [("absolute", "sigscore_qn"), ("absolute", "sigscore_noqn"), ("no_sum_to_1", "nosumto1_noqn")],
)
def test_cibersort_absolute_modes_match_original(oracles, run_cibersort, name, mode, variant):
    actual = run_cibersort(name, mode, variant.split("_")[1])
    expected = oracles.read_expected(f"cibersort/{name}__TIL10_{variant}")
    total = expected.iloc[:, -1]
    difference = (actual.values - expected[actual.values.columns]).abs().max(axis=1) / total
    assert actual.kind == "score"
    assert difference.median() < 0.002 or (len(total) < 5 and difference.max() < 0.01)
    if mode == "absolute":  # The total does not depend on the solver.
        assert_allclose(actual.details["absolute_score"], total, rtol=1e-10)


@pytest.mark.parametrize(("reference", "stem"), [(None, "output"), (2, "output__ref2")])
def test_combat_matches_original(oracles, reference, stem):
    actual = apply_combat(
        oracles.read_expected("combat/input").T.to_numpy(), np.repeat([1, 2], [4, 8]), reference
    )
    assert_allclose(actual, oracles.read_expected(f"combat/{stem}").T, rtol=0, atol=1e-10)


def test_quantile_normalisation_matches_original(oracles):
    expression = Expression.from_frame(oracles.get_frame("racle")[:300], "rnaseq", "tpm")
    actual = normalise_quantiles(expression).to_frame()
    assert_allclose(actual, oracles.read_expected("quantile/racle__first300").T, rtol=0, atol=1e-10)
