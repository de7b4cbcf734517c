import numpy as np
import pandas as pd
import pytest

from mixtruth.core.conversion import convert_expression
from mixtruth.core.expression import Expression
from mixtruth.core.genes import get_gene_annotation
from mixtruth.core.input_options import InputOptions
from mixtruth.io.expression.dates import map_dates_to_genes
from mixtruth.io.expression.reader import read_expression
from tests.assertions import raises_code


def read_one_sample(ids, values, **options):
    return read_expression(pd.DataFrame({"s": values}, ids), InputOptions(**options))


@pytest.mark.parametrize(("unit", "merged"), [("tpm", 400), ("intensity", 200)])
def test_missing_value_in_one_row_propagates_to_gene(unit, merged):
    frame = pd.DataFrame(90.0, ["CD2", "CD2", "CD2", "CD4"], ["complete", "incomplete"])
    frame.iloc[:3] = [[100, 100], [300, np.nan], [np.nan, np.nan]]
    expression = read_expression(frame, InputOptions(unit=unit))
    assert expression.genes.tolist() == ["CD4"]
    np.testing.assert_equal(
        expression.restore_incomplete_genes().to_frame().loc["CD2"].values, [merged, np.nan]
    )
    note = read_expression(frame, InputOptions(unit=unit, as_is=True)).notes[-1]
    assert note.code == "incomplete_genes_excluded"
    assert "'CD2'" in note
    with raises_code("too_many_missing_values"):
        read_expression(frame[:3], InputOptions(unit=unit))


@pytest.mark.parametrize(
    ("column", "code", "detail"),
    [
        ([np.nan, np.nan, 1], "too_many_missing_values", "'bad' lacks 2"),
        ([0, 0, 0], "empty_sample", "'bad'"),
        ([1, -np.inf, 1], "infinite_value", "CD2 is -inf in sample 'bad'"),
    ],
)
def test_rejects_unusable_sample(column, code, detail):
    with raises_code(code, detail):
        read_expression(pd.DataFrame({"good": 90.0, "bad": column}, ["CD4", "CD2", "CD5"]))


@pytest.mark.parametrize(
    "dates",
    [
        ["2-Sep", "7-Mar"],
        ["Sep-02", "Mar-07"],
        ["02. Sep", "07. Mär"],
        ["2021-09-02", "2021-03-07 00:00:00"],
        ["2002-09-01", "2007-03-01"],
        ["9/2/2021", "3/7/2021"],
        ["02/09/2021", "07/03/2021"],
        ["44441", "44262"],
    ],
)
def test_restores_genes_from_dates(dates):
    assert read_one_sample(dates, [50.0, 60.0]).genes.tolist() == ["SEPTIN2", "MARCHF7"]


def test_ambiguous_date_resolves_to_absent_gene():
    human = get_gene_annotation("human")
    assert map_dates_to_genes(["1-Mar"], [], human) == {"1-Mar": None}
    assert map_dates_to_genes(["1-Mar"], ["MTARC1"], human) == {"1-Mar": "MARCHF1"}


def test_tpm_panel_is_not_rescaled():
    expression = read_one_sample(["CD4", "CD2"], [63.0, 1.0], unit="tpm")
    assert convert_expression(expression, "log2").to_frame().s.tolist() == [6, 1]


@pytest.mark.parametrize(
    ("ids", "declared_species", "expected_species", "expected_genes"),
    [
        (["Cd4", "Cd8a"], None, "mouse", ["Cd4", "Cd8a"]),
        (["Cd4", "Cd8a"], "rat", "rat", ["Cd4", "Cd8a"]),
        (["Cd4", "Cd8a"], "human", "human", ["CD4", "CD8A"]),
        (["IL8", "CD4"], None, "human", ["CXCL8", "CD4"]),
        (["EMR1", "CD4"], "mouse", "mouse", ["Adgre1", "Cd4"]),
    ],
)
def test_declared_species_overrides_inference(
    ids, declared_species, expected_species, expected_genes
):
    expression = read_one_sample(ids, [50.0, 60.0], species=declared_species)
    assert (expression.species, expression.genes.tolist()) == (expected_species, expected_genes)


def test_applies_declared_species_to_existing_expression():
    frame = pd.DataFrame({"s": [50.0, 60.0]}, ["Cd4", "Cd8a"])
    expression = Expression.from_frame(frame, "rnaseq", "tpm")
    assert read_expression(expression).species == "mouse"
    assert read_expression(expression, InputOptions(species="rat")).species == "rat"


def test_rejects_species_that_contradicts_ensembl_ids():
    with raises_code("species_conflict", "ENSMUSG00000053977", "--species mouse"):
        read_one_sample(["ENSMUSG00000053977"], [50.0], species="human")
