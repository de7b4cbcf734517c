"""The contract of every registered method, with its default benchmark reference."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.errors import InputError, NotApplicableError
from mixtruth.core.expression import Expression
from mixtruth.core.genes import get_gene_annotation
from mixtruth.methods.registry import get_method, list_methods
from mixtruth.methods.runner import run_method
from mixtruth.references.lookup import list_reference_names, load_reference
from tests.assertions import get_codes, raises_code

# The input is human. test_mouse.py covers the method that has only a mouse reference.
METHOD_NAMES = [method.name for method in list_methods() if list_reference_names(method)]
pytestmark = pytest.mark.parametrize("name", [x for x in METHOD_NAMES if x != "mmcp_counter"])
parametrize_platform = pytest.mark.parametrize("platform", ["rnaseq", "array"])


@pytest.fixture(scope="module")
def pbmc(shared):
    """Eight samples under current symbols, with the zeros and ties of real TPM."""
    path = shared / "data" / "cohorts" / "hoek_pbmc" / "expression.parquet"
    frame = pd.read_parquet(path)
    frame = frame.set_index("gene") if "gene" in frame else frame
    return (
        frame.astype(float)
        .groupby(get_gene_annotation("human").standardise_names(frame.index))
        .sum()
    )


@pytest.fixture(scope="module")
def get_baseline(pbmc):
    return cache(lambda name, platform="rnaseq": run_on_frame(name, pbmc, platform))


def run_on_frame(name, frame, platform="rnaseq", mapper=map, as_is=False, **keywords):
    unit = "tpm" if platform == "rnaseq" else "intensity"
    expression = Expression.from_frame(frame, platform, unit, mapper=mapper, as_is=as_is)
    reference = load_reference(get_method(name), get_method(name).default_reference or "builtin")
    return run_method(name, expression, reference, **keywords)


def assert_frames_close(first, second):
    assert_frame_equal(first, second, rtol=1e-6, atol=1e-6)


def test_returns_labelled_estimates_for_tree_nodes(name, pbmc, get_baseline):
    estimate = get_baseline(name)
    assert (estimate.method, list(estimate.values.index)) == (name, list(pbmc.columns))
    assert estimate.details.index.equals(estimate.values.index)
    assert set(estimate.values.columns) <= set(DEFAULT_TREE)
    assert estimate.values.drop(columns="cancer", errors="ignore").notna().all(axis=None)
    assert estimate.coverage["found"].between(1, estimate.coverage["wanted"]).all()
    if estimate.kind == "fraction" and name != "abis":  # ABIS is unconstrained.
        assert estimate.values.stack().between(0, 1 + 1e-6).all()
        roots = [
            node
            for node in estimate.values
            if not estimate.values.columns.isin(DEFAULT_TREE.get_ancestors(node)).any()
        ]
        assert np.allclose(estimate.values[roots].sum(axis=1), 1, atol=1e-5)


@parametrize_platform
def test_is_invariant_to_gene_and_sample_order(name, platform, pbmc, get_baseline):
    shuffled = pbmc.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1)
    actual = run_on_frame(name, shuffled, platform).values.loc[list(pbmc.columns)]
    assert_frames_close(actual, get_baseline(name, platform).values)


@parametrize_platform
def test_is_invariant_to_block_size_and_mapper(name, platform, pbmc, get_baseline, monkeypatch):
    def map_in_threads(function, blocks):
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(pickle.loads(pickle.dumps(function)), blocks))

    expected = get_baseline(name, platform)
    monkeypatch.setattr("mixtruth.core.expression.BLOCK_SAMPLE_COUNT", 3)
    actual = run_on_frame(name, pbmc, platform, mapper=map_in_threads)
    assert_frames_close(actual.values, expected.values)
    assert_frames_close(actual.details, expected.details)


def test_preserves_sample_names_and_input(name, pbmc, get_baseline):
    sample_names = ["NA", "001", "1e5", "a b", "=1+1", "größe", "b", "x'; --"]
    frame = pbmc.set_axis(sample_names, axis=1).copy()
    assert_frames_close(
        run_on_frame(name, frame).values,
        get_baseline(name).values.set_axis(pd.Index(sample_names, name="sample")),
    )
    assert np.array_equal(frame, pbmc)


def test_single_sample_matches_cohort_result_or_is_rejected(name, pbmc, get_baseline):
    if get_method(name).min_samples > 1:
        with raises_code(
            "too_few_samples", get_method(name).min_samples, "has 1", error_type=NotApplicableError
        ):
            run_on_frame(name, pbmc.iloc[:, :1])
    if get_method(name).depends_on_cohort:
        assert "depends_on_cohort" in get_codes(get_baseline(name).notes)
    else:
        assert_frames_close(
            run_on_frame(name, pbmc.iloc[:, :1]).values, get_baseline(name).values.iloc[:1]
        )


def test_sample_without_markers_does_not_affect_other_samples(name, pbmc):
    estimate = run_on_frame(name, pbmc.assign(unmarked=1e6 * (pbmc.index == "ACTB")))
    assert estimate.values.iloc[:-1].notna().any(axis=1).all()
    assert estimate.values.loc["unmarked"].notna().any() or "unmarked" in estimate.flags


def test_rejects_unknown_ids_with_examples(name, pbmc):
    unknown = pbmc.set_axis([f"probe_{row}" for row in range(len(pbmc))])
    with raises_code("too_few_genes", "probe_0", error_type=NotApplicableError):
        run_on_frame(name, unknown)


def test_rejects_too_few_genes(name, pbmc):
    with raises_code("too_few_genes", error_type=NotApplicableError):
        run_on_frame(name, pbmc.loc[["ACTB", "GAPDH", "TP53", "EGFR", "MYC"]])


@pytest.mark.parametrize("as_is", [False, True])
def test_rejects_mouse_genes(name, as_is, pbmc):
    orthologues = pbmc[~pbmc.index.str.match(r"HLA-|ZNF|LINC|C\d+orf|TP53|GNLY|CXCL8|FCGR3")]
    mouse = orthologues.rename(index=str.capitalize).rename(index={"Actb": "H2-K1"})
    with raises_code("species_mismatch", "mouse", error_type=NotApplicableError):
        run_on_frame(name, mouse, as_is=as_is)


def test_rejects_unknown_option(name, pbmc):
    with raises_code("unknown_option", "colour", error_type=InputError):
        run_on_frame(name, pbmc, options={"colour": "red"})


def test_rejects_reference_of_another_method(name, pbmc):
    reference = replace(load_reference(get_method("mcp_counter"), "published"), method="another")
    with raises_code("reference_method_mismatch", name, error_type=InputError):
        run_method(name, Expression.from_frame(pbmc, "rnaseq", "tpm"), reference)
