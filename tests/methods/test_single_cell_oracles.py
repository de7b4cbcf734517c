"""MuSiC, DWLS, BayesPrism and Bisque against their R originals, at the oracles' tolerances."""

from dataclasses import dataclass
from functools import cache

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mixtruth.core.expression import Expression
from mixtruth.methods import bisque, music
from mixtruth.methods.bayesprism import estimation as bayesprism
from mixtruth.methods.bayesprism.solver import floor_profiles, shrink_profile
from mixtruth.methods.dwls import signature as dwls
from mixtruth.methods.dwls.solver import sample_like_r
from mixtruth.methods.runner import run_method
from mixtruth.profiles.cell_sums import CellAccumulator
from mixtruth.references.reference import Reference
from mixtruth.references.training.donor_counts import DonorCounts

CASES = {
    "lung": ("single_cell/kim_lung", "cancer/cohorts/vanderbilt_lung_pseudobulk"),
    "pancreas": ("tissues/single_cell/baron_pancreas", "tissues/cohorts/segerstolpe_islets"),
}
parametrize_case = pytest.mark.parametrize("case", CASES)


@dataclass(frozen=True)
class Oracles:
    shared: object

    def read_table(self, name):
        [path] = (self.shared / "oracles/single_cell").glob(f"{name}.tsv*")
        return pd.read_csv(path, sep="\t", index_col=0, keep_default_na=False, na_values=["NA"])

    def read_bulk(self, directory):
        path = self.shared / "data" / directory / "expression.parquet"
        return pd.read_parquet(path).set_index("gene").astype(float)

    def assert_close(self, name, actual, **tolerances):
        expected = self.read_table(name)
        actual = actual.loc[expected.index, expected.columns]
        np.testing.assert_allclose(actual, expected, **{"rtol": 0, "atol": 0} | tolerances)


@cache
def read_case(oracles, case):
    """Return cells x genes counts, the cells' labels, the gene names and the bulk."""
    cell_directory, bulk_directory = CASES[case.removesuffix("_subset")]
    cells = anndata.read_h5ad(oracles.shared / "data" / cell_directory / "cells.h5ad")
    cells = cells[:, :: 10 if case.endswith("_subset") else 1]
    annotations = cells.obs.assign(index=np.arange(len(cells)) % 3)
    is_lung = case == "lung"
    columns = (
        ["source_major", "cell_type", "patient"]
        if is_lung
        else ["cell_type", "source_label", "index"]
    )
    labels = annotations[columns].astype(str).set_axis(["cell_type", "state", "donor"], axis=1)
    matrix = sparse.csr_array(cells.X).astype(float)
    return matrix, labels, cells.var_names, oracles.read_bulk(bulk_directory)


def sum_cells(matrix, labels, genes):
    groups = labels.groupby(list(labels))
    membership = sparse.csc_array((np.ones(len(labels)), (groups.ngroup(), range(len(labels)))))
    profiles = groups.size().rename("n_cells").reset_index()
    accumulator = CellAccumulator(membership, len(genes))
    accumulator.add_cells(slice(0, len(labels)), matrix)
    sums = pd.DataFrame((membership @ matrix).toarray().T, genes)
    return DonorCounts(sums, profiles, True, accumulator.build_statistics(genes, profiles.index))


@cache
def get_counts(oracles, case):
    return sum_cells(*read_case(oracles, case)[:3])


def run_as_is(method, bulk, tables, **options):
    expression = Expression.from_frame(bulk, "rnaseq", "counts", as_is=True)
    reference = Reference("oracle", method, tables)
    return run_method(
        method, expression, reference, level="native", options=options, keeps_expression=True
    )


@pytest.fixture
def oracles(shared):
    return Oracles(shared)


@parametrize_case
def test_music(oracles, case):
    tables, bulk = music.build_tables(get_counts(oracles, case)), read_case(oracles, case)[3]
    sizes = tables["cell_size"]["size"]
    expected_sizes = oracles.read_table(f"music/{case}__cell_size").squeeze()
    np.testing.assert_allclose(sizes[expected_sizes.index], expected_sizes, rtol=1e-10)
    oracles.assert_close(f"music/{case}__design", tables["design"], rtol=1e-10)
    oracles.assert_close(f"music/{case}__variance", tables["variance"] / sizes**2, rtol=1e-10)
    estimate = run_as_is("music", bulk, tables)
    oracles.assert_close(f"music/{case}__fractions", estimate.values.T, atol=1e-8)

    genes = tables["design"].index.intersection(bulk.index)
    arrays = (table.loc[genes].to_numpy() for table in (bulk, tables["design"], tables["variance"]))
    solution = music.solve_music(*arrays)
    for name, values, tolerances in [
        ("nnls", solution.unweighted_fractions, {"atol": 1e-8}),
        ("fraction_variance", solution.fraction_variances, {"rtol": 1e-7}),
    ]:
        table = pd.DataFrame(values.T, sizes.index, bulk.columns)
        oracles.assert_close(f"music/{case}__{name}", table, **tolerances)
    expected_r_squared = oracles.read_table(f"music/{case}__fit").iloc[0][bulk.columns]
    np.testing.assert_allclose(estimate.details["r_squared"], expected_r_squared, atol=1e-8)


@parametrize_case
def test_bisque(oracles, case):
    matrix, labels, genes, bulk = read_case(oracles, case)
    estimate = run_as_is("bisque", bulk, bisque.build_tables(get_counts(oracles, case)))
    oracles.assert_close(f"bisque/{case}__fractions_all_gene_cpm", estimate.values.T, atol=1e-8)
    # The original's default scales over the shared genes, so both inputs are cut to those.
    is_shared = genes.isin(bulk.index)
    tables = bisque.build_tables(sum_cells(matrix[:, is_shared], labels, genes[is_shared]))
    estimate = run_as_is("bisque", bulk.loc[genes[is_shared]], tables)
    oracles.assert_close(f"bisque/{case}__fractions", estimate.values.T, atol=1e-8)


def test_bisque_with_paired_samples(oracles):
    matrix, labels, genes, _ = read_case(oracles, "lung")
    counts = get_counts(oracles, "lung")
    bulk = counts.sum_by(counts.sums, "donor")
    is_paired = labels["donor"].isin(sorted(bulk.columns)[:30]).to_numpy()
    tables = bisque.build_tables(sum_cells(matrix[is_paired], labels[is_paired], genes))
    estimate = run_as_is("bisque", bulk, tables, use_overlap=True)
    oracles.assert_close("bisque/lung__fractions_overlap", estimate.values.T, atol=1e-8)
    assert len(estimate.flags) == 30


@parametrize_case
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("initial_types", {"update": "none"}),
        ("initial_types_1000_iterations", {"update": "none", "iterations": 1000}),
        ("updated_types", {}),
    ],
)
def test_instaprism(oracles, case, name, options):
    tables, bulk = bayesprism.build_tables(get_counts(oracles, case)), read_case(oracles, case)[3]
    regular_genes = bulk.index[(bulk > 0.01 * bulk.sum()).mean(axis=1) <= 0.1]
    profiles = tables["profiles"][tables["profiles"].index.isin(regular_genes)]
    oracles.assert_close(f"instaprism/{case}__reference", profiles / profiles.sum(), rtol=1e-8)
    for precision, tolerance in [("double", 1e-9), ("single", 5e-5)]:
        estimate = run_as_is(
            "bayesprism", bulk, tables, fractions="mrna", precision=precision, **options
        )
        oracles.assert_close(f"instaprism/{case}__{name}", estimate.values.T, atol=tolerance)


def test_instaprism_with_malignant_type(oracles):
    tables = bayesprism.build_tables(get_counts(oracles, "lung"))
    options = {"fractions": "mrna", "precision": "double", "malignant": "Malignant_cells"}
    estimate = run_as_is("bayesprism", read_case(oracles, "lung")[3], tables, **options)
    oracles.assert_close("instaprism/lung__updated_types_malignant", estimate.values.T, atol=1e-9)


def test_bayesprism_update_and_gibbs_fractions(oracles):
    counts, prefix = get_counts(oracles, "pancreas_subset"), "bayesprism/pancreas_subset"
    sums = oracles.read_table(f"{prefix}__summed_expression")
    type_sums = counts.sum_by(counts.sums, "cell_type").loc[sums.index, sums.columns]
    priors = floor_profiles(type_sums.to_numpy())
    updated = {
        name: shrink_profile(priors[:, i], sums[name].to_numpy()) for i, name in enumerate(sums)
    }
    oracles.assert_close(
        f"{prefix}__updated_reference", pd.DataFrame(updated, sums.index), atol=1e-6
    )

    bulk, tables = (
        read_case(oracles, "pancreas_subset")[3].iloc[:, :3],
        bayesprism.build_tables(counts),
    )
    for name, update in [("initial", "none"), ("updated", "bayesprism"), ("updated", "instaprism")]:
        estimate = run_as_is("bayesprism", bulk, tables, fractions="mrna", update=update)
        oracles.assert_close(f"{prefix}__{name}_types", estimate.values.T, atol=0.003)


def test_dwls_markers_and_signature(oracles):
    counts, prefix = get_counts(oracles, "pancreas_subset"), "dwls/pancreas_subset"
    statistics, genes = dwls.collect_hurdle_statistics(counts), counts.sums.index
    expected_markers = oracles.read_table(f"{prefix}__markers")
    for code, cell_type in enumerate(counts.count_cells().index):
        candidates, fold_changes, p_values = dwls.run_hurdle_tests(statistics, code)
        expected = expected_markers.loc[cell_type].set_index("gene")
        assert set(genes[candidates]) == set(expected.index)
        expected = expected.loc[genes[candidates]]
        np.testing.assert_allclose(fold_changes, expected["log2_fold_change"], atol=1e-5)
        np.testing.assert_allclose(np.log10(p_values), np.log10(expected["p_value"]), atol=0.01)

    is_eligible, type_count = ~genes.str.contains("MIR"), len(statistics.cell_counts)
    markers = [dwls.rank_markers(statistics, code, is_eligible) for code in range(type_count)]
    order = pd.Index(counts.count_cells().index).get_indexer(
        oracles.read_table(f"{prefix}__signature").columns
    )
    means = (statistics.sums / statistics.cell_counts)[:, order]
    conditions = dwls.select_signature_genes(markers, means)[1]
    expected_conditions = oracles.read_table(f"{prefix}__condition_numbers").iloc[:, -1]
    np.testing.assert_allclose(conditions, expected_conditions, rtol=1e-9)
    signature = dwls.build_signature(counts)
    assert len(signature) == len(oracles.read_table(f"{prefix}__signature"))
    oracles.assert_close(f"{prefix}__signature", signature, rtol=1e-12)


@pytest.mark.parametrize("case", ["pancreas_subset", "pbmc"])
def test_dwls_fit(oracles, case):
    if case == "pbmc":
        signature = oracles.read_table("dwls/pbmc__signature_input")
        bulk = oracles.read_bulk("cohorts/hoek_pbmc").iloc[:, :4]
    else:
        signature, bulk = oracles.read_table(f"dwls/{case}__signature"), read_case(oracles, case)[3]
    estimate = run_as_is("dwls", bulk, {"signature": signature})
    errors = (estimate.values.T - oracles.read_table(f"dwls/{case}__fractions")).abs().max()
    # For H1 the original selects a dampening that only its solver's round-off makes available.
    exact_samples = errors.index.drop("H1", errors="ignore")
    assert errors.max() < 0.03
    assert errors[exact_samples].max() < 1e-8
    expected_fit = oracles.read_table(f"dwls/{case}__fit")[exact_samples].T
    np.testing.assert_array_equal(estimate.details.loc[exact_samples], expected_fit)


def test_dwls_draws_the_subsets_of_r(oracles):
    path = oracles.shared / "oracles/single_cell/dwls/sample_401_200.tsv"
    expected = pd.read_csv(path, sep="\t").iloc[:, -3:]
    actual = np.column_stack([sample_like_r(seed, 401, 200) + 1 for seed in (1, 2, 3)])
    np.testing.assert_array_equal(actual, expected)


@parametrize_case
def test_instaprism_expression(oracles, case):
    tables, bulk = bayesprism.build_tables(get_counts(oracles, case)), read_case(oracles, case)[3]
    parts = run_as_is("bayesprism", bulk, tables, precision="double").cell_type_expression
    first_sample = pd.DataFrame({name: values.iloc[:, 0] for name, values in parts.items()})
    oracles.assert_close(f"instaprism/{case}__initial_expression", first_sample, rtol=1e-8)
