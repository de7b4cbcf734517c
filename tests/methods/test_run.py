"""Options, coverage and translation, on mixtures with known fractions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixtruth.core import cell_types
from mixtruth.core.conversion import convert_expression
from mixtruth.core.errors import InputError, NotApplicableError
from mixtruth.core.expression import Expression
from mixtruth.core.notes import find_note
from mixtruth.methods.cibersortx import _correct_batch_effects
from mixtruth.methods.options import parse_options
from mixtruth.methods.registry import get_method
from mixtruth.methods.runner import run_method
from mixtruth.references.lookup import load_reference
from mixtruth.references.reference import Reference
from tests.assertions import get_codes, raises_code

TYPES = ["naive B cells", "memory B cells", "NK cells", "monocytes", "custom type"]
REGRESSIONS = ["cibersort", "cibersortx", "epic", "quantiseq", "abis"]


def make_signature(types, prefix="g"):
    """Return profiles that sum to a million, with 12 markers per type."""
    rng = np.random.default_rng(0)
    values = rng.uniform(1, 5, (12 * len(types), len(types)))
    values *= 1 + 100 * np.eye(len(types)).repeat(12, axis=0)
    names = pd.Index([f"{prefix}{row}" for row in range(len(values))], name="gene")
    return pd.DataFrame(1e6 * values / values.sum(axis=0), names, types)


SIGNATURE = make_signature(TYPES)
TRUTH = pd.DataFrame(np.random.default_rng(1).dirichlet([3] * 5, 20), columns=TYPES)
MIXTURES = SIGNATURE @ TRUTH.T


def run_on_frame(
    method, frame=MIXTURES, reference=SIGNATURE, level="all", seed=0, metadata=None, **options
):
    expression = Expression.from_frame(
        frame, **{"platform": "rnaseq", "unit": "tpm"} | (metadata or {})
    )
    loaded_reference = load_reference(get_method(method), reference)
    return run_method(method, expression, loaded_reference, level=level, options=options, seed=seed)


@pytest.mark.parametrize("method", REGRESSIONS)
def test_regressions_recover_noiseless_mixtures(method):
    options = {"epic": {"fractions": "mrna"}, "quantiseq": {"scale_mrna": False}}.get(method, {})
    values = run_on_frame(method, level="native", **options).values
    assert_allclose(values[TYPES], TRUTH, atol=0.01)


def test_levels_sum_subtypes_keep_custom_labels_and_fill_nan():
    all_types = run_on_frame("cibersort").values
    assert list(all_types) == ["b", "naive_b", "memory_b", "nk", "monocyte", "custom type"]
    assert_allclose(all_types["b"], all_types["naive_b"] + all_types["memory_b"])
    coarse = run_on_frame("cibersort", level="coarse").values
    assert tuple(coarse) == cell_types.COARSE
    assert list(coarse.dropna(axis=1)) == ["b", "nk"]


def test_rejects_level_without_outputs():
    custom_signature = SIGNATURE.set_axis(list("vwxyz"), axis=1)
    with raises_code("level_not_available", "coarse", error_type=NotApplicableError):
        run_on_frame("cibersort", reference=custom_signature, level="coarse")


@pytest.mark.parametrize("method", REGRESSIONS)
def test_type_without_markers_and_its_parent_are_missing(method):
    estimate = run_on_frame(method, MIXTURES.iloc[12:])
    assert estimate.coverage.loc["naive B cells"].tolist() == [12, 0]
    assert list(estimate.values.columns[estimate.values.isna().any()]) == ["b", "naive_b"]
    assert "'naive B cells'" in find_note(estimate.notes, "markers_missing")


def test_notes_low_marker_coverage():
    notes = run_on_frame("abis", MIXTURES.iloc[10:]).notes
    assert "naive B cells (2 of 12)" in find_note(notes, "low_marker_coverage")


def test_rejects_types_collinear_on_shared_genes():
    collinear = SIGNATURE.copy()
    collinear.iloc[24:, 1] = collinear.iloc[24:, 0]
    with raises_code("collinear_cell_types", error_type=NotApplicableError):
        run_on_frame("quantiseq", MIXTURES.iloc[24:], collinear)


def test_matches_previous_symbols_to_current_ones():
    markers = pd.DataFrame({"cell_type": ["neutrophil", "nk"], "gene": ["IL8", "GNLY"]})
    frame = pd.DataFrame({"s": [3.0, 5.0]}, ["CXCL8", "GNLY"])
    metadata = {"platform": "array", "unit": "intensity", "scale": "log2"}
    assert (
        run_on_frame("mcp_counter", frame, markers, metadata=metadata).values.loc["s", "neutrophil"]
        == 3
    )
    as_is = run_on_frame("mcp_counter", frame, markers, metadata=metadata | {"as_is": True})
    assert np.isnan(as_is.values.loc["s", "neutrophil"])


def test_mouse_reference_accepts_mouse_input():
    names = [f"Gm{1000 + row}" for row in range(len(SIGNATURE))]
    values = run_on_frame(
        "abis", MIXTURES.set_axis(names), SIGNATURE.set_axis(names), level="native"
    )
    assert_allclose(values.values, TRUTH, atol=1e-9)


def test_options_default_from_platform_and_tissue():
    array_tumour = {"platform": "array", "unit": "intensity", "tissue": "tumour"}
    options = run_on_frame("quantiseq", metadata=array_tumour).options
    assert (options["arrays"], options["tumour"]) == (True, True)
    assert not run_on_frame("quantiseq", metadata=array_tumour, tumor="no").options["tumour"]
    assert run_on_frame("cibersort", metadata=array_tumour).options["qn"]
    assert not run_on_frame("cibersort").options["qn"]


def test_cibersort_p_values_detect_noise_and_depend_on_seed():
    frame = MIXTURES.iloc[:, :3].assign(noise=np.random.default_rng(0).permutation(MIXTURES[0]))
    frame = frame.rename(columns=str)
    p_values = run_on_frame("cibersort", frame, permutations=99).details["p_value"]
    assert p_values.iloc[:3].tolist() == [0.01] * 3
    assert p_values["noise"] > 0.05
    assert (
        run_on_frame("cibersort", frame.iloc[::-1, ::-1], permutations=99)
        .details["p_value"][::-1]
        .equals(p_values)
    )
    assert (
        not run_on_frame("cibersort", frame, permutations=99, seed=1)
        .details["p_value"]
        .equals(p_values)
    )


def test_flags_sample_without_fit():
    estimate = run_on_frame("cibersort", MIXTURES.assign(flat=1.0))
    assert list(estimate.flags.index) == ["flat"]
    assert estimate.values.loc["flat"].isna().all()


def test_batch_correction_reduces_error_of_biased_samples():
    biased = MIXTURES.mul(np.random.default_rng(2).lognormal(0, 0.7, len(MIXTURES)), axis=0)
    corrected, uncorrected = (
        run_on_frame("cibersortx", biased, level="native", batch_correction=is_enabled)
        for is_enabled in (True, False)
    )
    assert (corrected.details["rmse"] < uncorrected.details["rmse"]).all()
    assert corrected.values.corrwith(TRUTH).min() > 0.9


def test_batch_correction_preserves_unbiased_samples():
    assert_allclose(run_on_frame("cibersortx", level="native").values, TRUTH, atol=0.01)


def test_batch_correction_halves_bias_given_true_fractions():
    """Its target is reconstructed from the first estimate, so that estimate's bias remains."""
    biased = MIXTURES.mul(np.random.default_rng(2).lognormal(0, 0.7, len(MIXTURES)), axis=0)
    expression = Expression.from_frame(biased, "rnaseq", "tpm")
    corrected = _correct_batch_effects(expression, SIGNATURE, TRUTH.to_numpy()).to_frame()
    before, after = (
        (run_on_frame("cibersort", frame, level="native").values - TRUTH).abs().to_numpy().mean()
        for frame in (biased, corrected)
    )
    assert after < 0.75 * before
    # Both batches move to their mean, which halves each gene's bias.
    bias, residual_bias = (np.log2(frame / MIXTURES).mean(axis=1) for frame in (biased, corrected))
    assert_allclose(residual_bias, bias / 2, atol=0.1)


def test_suggests_equivalent_of_r_argument():
    with raises_code("unknown_option", "permutations=N", error_type=InputError):
        parse_options("cibersort", {"perm": 100})
    with raises_code("unknown_option", "'perm'", "'fractions'", error_type=InputError):
        parse_options("epic", {"perm": 100})


@pytest.mark.parametrize("method", ["epic", "abis"])
def test_warns_of_log_values_as_is(method):
    estimate = run_on_frame(method, np.log2(MIXTURES), metadata={"as_is": True, "scale": "log2"})
    assert "log_values_as_is" in get_codes(estimate.notes)


def test_two_phases_scale_immune_types_by_immune_fraction():
    compartments = make_signature(["leukocyte", "endothelial", "fibroblast", "cancer"], prefix="c")
    shares = pd.DataFrame(
        np.random.default_rng(3).dirichlet([3] * 4, 20), columns=compartments.columns
    )
    frame = pd.concat([MIXTURES * shares["leukocyte"], compartments @ shares.T])
    reference = Reference(
        "mine", "cibersortx", {"signature": SIGNATURE, "compartments": compartments}
    )
    values = run_on_frame("cibersortx", frame, reference, batch_correction=False).values
    assert_allclose(values["nk"], TRUTH["NK cells"] * shares["leukocyte"], atol=1e-4)
    assert_allclose(values["cancer"], shares["cancer"], atol=1e-4)
    assert (
        "cancer"
        not in run_on_frame("cibersortx", frame, reference, metadata={"tissue": "blood"}).values
    )
    solid = run_on_frame("cibersortx", frame, reference, metadata={"tissue": "solid"})
    assert solid.options["compartments"] == "reference"
    immune_panel = run_on_frame("cibersortx", MIXTURES, reference)
    assert immune_panel.options["compartments"] == "none"
    assert "compartments_skipped" in get_codes(immune_panel.notes)
    with raises_code("no_compartment_signature", error_type=NotApplicableError):
        run_on_frame("cibersortx", compartments="reference")


def test_epic_applies_sum_options():
    frame = pd.concat([MIXTURES, MIXTURES.rename(index="x{}".format)])
    tables = {"profiles": SIGNATURE.reindex(frame.index, fill_value=0.0)}
    reference = Reference("mine", "epic", tables | {"markers": SIGNATURE.index.to_frame()})
    assert_allclose(run_on_frame("epic", frame, reference, fractions="mrna").values["other"], 0.5)
    without_remainder = run_on_frame(
        "epic", frame, reference, level="native", fractions="mrna", other_cells=False
    ).values
    assert list(without_remainder) == TYPES
    assert_allclose(without_remainder.sum(axis=1), 1)
    tables["profiles"] = SIGNATURE.reindex(frame.index, fill_value=1e5)
    reference = Reference("mine", "epic", tables | {"markers": SIGNATURE.index.to_frame()})
    unconstrained = run_on_frame(
        "epic", frame, reference, fractions="mrna", constrained_sum=False
    ).values
    assert_allclose(unconstrained["other"], 1 - 7 / 2)


def test_mrna_content_is_measured_assumed_or_overridden():
    estimate = run_on_frame("epic", level="native")
    cells = TRUTH / [0.4016, 0.4016, 0.4396, 1.4196, 0.4]
    assert_allclose(estimate.values[TYPES], cells.div(cells.sum(axis=1), axis=0), atol=1e-9)
    assert "custom type" in find_note(estimate.notes, "mrna_content_assumed")
    equal_content = dict.fromkeys(["B cells", "nk", "monocyte", "custom type"], 2)
    assert_allclose(
        run_on_frame("epic", level="native", mrna_per_cell=equal_content).values[TYPES],
        TRUTH,
        atol=1e-9,
    )
    with raises_code("invalid_option_value", "'b:-1'", error_type=InputError):
        run_on_frame("epic", mrna_per_cell="b:-1")


def test_quantiseq_removes_only_signature_genes():
    assert run_on_frame("quantiseq", remove_genes="g0, g1").coverage["wanted"].iloc[0] == 10
    assert run_on_frame("quantiseq", remove_genes="none").coverage["wanted"].iloc[0] == 12
    with raises_code("unknown_signature_gene", "'typo'", error_type=InputError):
        run_on_frame("quantiseq", remove_genes="typo")


def test_as_is_merges_duplicate_genes_as_each_original_does():
    duplicated = pd.concat([MIXTURES, MIXTURES.iloc[:5] * 9, MIXTURES.iloc[:5] / 9])
    for method in ("epic", "quantiseq", "cibersort"):
        values = run_on_frame(method, duplicated, metadata={"as_is": True}).values
        assert_allclose(values, run_on_frame(method, metadata={"as_is": True}).values, atol=1e-9)


def test_parses_names_and_options_in_any_spelling():
    assert get_method("MCP-counter").name == "mcp_counter"
    parsed = parse_options(
        "xCell", {"Alpha": "0.25", "cell.types": "B-cells, nk", "calibrate": "FALSE"}
    )
    assert (parsed.alpha, parsed.cell_types, parsed.calibrate) == (0.25, ("B-cells", "nk"), False)
    assert parse_options("cibersort", {"QN": "auto", "permutations": "1e3"}).permutations == 1000


@pytest.mark.parametrize(
    ("method", "options", "code", "named_value"),
    [
        ("xcel", {}, "unknown_method", "'xcell'?"),
        ("xcell", {"alpah": 1}, "unknown_option", "'alpha'?"),
        ("xcell", {"alpha": "nan"}, "invalid_option_value", "number"),
        ("xcell", {"alpha": 2}, "option_out_of_range", "0 to 1"),
        ("cibersort", {"permutations": 1.5}, "invalid_option_value", "integer"),
        ("cibersort", {"permutations": 10**9}, "option_out_of_range", "0 to 100,000"),
        ("cibersort", {"qn": "maybe"}, "invalid_option_value", "true or false"),
        ("epic", {"fractions": "both"}, "invalid_option_value", "cells or mrna"),
        ("mcp_counter", {"alpha": 1}, "unknown_option", "'alpha'"),
    ],
)
def test_rejects_invalid_options(method, options, code, named_value):
    with raises_code(code, named_value, error_type=InputError):
        parse_options(method, options)


@pytest.mark.parametrize("unit", ["tpm", "counts"])
def test_selecting_rows_commutes_with_conversion(unit):
    names = ["CD19", "CD8A", "NKG7", "ACTB", "TTN"]
    logged = pd.DataFrame(np.random.default_rng(0).uniform(0, 9, (5, 3)), names)
    converted = convert_expression(
        Expression.from_frame(logged, "rnaseq", unit, scale="log2"), "log2"
    )
    taken = converted.take_genes(np.array([4, 0, 2])).take_genes(np.array([2, 0]))
    assert_allclose(taken.to_frame(), converted.to_frame().loc[["NKG7", "TTN"]])


def test_mcp_counter_accepts_probe_sets_as_is(shared):
    probes = load_reference(get_method("mcp_counter"), "published").tables["probes"]
    frame = pd.DataFrame(
        {"s": 8.0 * (probes["cell_type"] == "NK cells").to_numpy()}, probes["gene"]
    )
    values = run_on_frame("mcp_counter", frame, "published", metadata={"as_is": True}).values
    assert values.loc["s", ["nk", "b"]].tolist() == pytest.approx([8, 0])


def test_estimate_scores_custom_gene_sets():
    markers = pd.DataFrame({"cell_type": "NK cells", "gene": SIGNATURE.index[24:36]})
    assert run_on_frame("estimate", reference=markers).values["nk"].corr(TRUTH["NK cells"]) > 0.8
