"""The runner's handling of what a `Method` declares and a `Fit` returns."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mixtruth.core.cell_types import DEFAULT_TREE, CellType
from mixtruth.core.errors import NotApplicableError
from mixtruth.core.expression import Expression
from mixtruth.methods.base import Fit, Intervals, Method, NoOptions
from mixtruth.methods.runner import run_method
from mixtruth.references.reference import Reference
from tests.assertions import get_codes, raises_code

COUNTS = pd.DataFrame({"first": [3.0, 7.0], "second": [10.0, 0.0]}, ["CD19", "NKG7"])
REFERENCE = Reference("test", "identity", {})


def fit_identity(expression, reference, options):
    values = pd.DataFrame(expression.to_frame().to_numpy().T, columns=["B cells", "clone"])
    return Fit(
        values,
        "mRNA fraction",
        details=pd.DataFrame({"nk_low": [1.0, 2.0]}),
        intervals=Intervals(values - 1, values + 1),
        p_values=values[["B cells"]] / 100,
    )


METHOD = Method(
    name="identity",
    title="Identity",
    citation="",
    fit=fit_identity,
    options=NoOptions,
    needs="counts",
    default_reference=None,
)


def run_identity(reference=REFERENCE, unit="counts", level="all", **fields):
    expression = Expression.from_frame(COUNTS, "rnaseq", unit, **fields)
    return run_method(METHOD, expression, reference, level=level)


@pytest.mark.parametrize("unit", ["counts", "umi"])
def test_passes_counts_unconverted(unit):
    np.testing.assert_array_equal(run_identity(unit=unit).values, COUNTS.T)


@pytest.mark.parametrize(("unit", "scale"), [("tpm", "linear"), ("counts", "log2")])
def test_rejects_other_input_if_counts_are_required(unit, scale):
    with raises_code("counts_required", unit, scale, error_type=NotApplicableError):
        run_identity(unit=unit, scale=scale)


@pytest.mark.parametrize(
    ("level", "expected_columns"),
    [
        ("all", ["b_low", "b_high", "b_p", "clone_low", "clone_high"]),
        ("coarse", ["b_low", "b_high", "b_p"]),
        ("native", ["B cells_low", "B cells_high", "B cells_p", "clone_low", "clone_high"]),
    ],
)
def test_names_statistics_after_reported_types_and_keeps_details(level, expected_columns):
    details = run_identity(level=level).details
    assert list(details) == [*expected_columns, "nk_low"]
    assert details.loc["first"].tolist()[:3] == [2, 4, 0.03]


def test_translates_on_the_reference_tree():
    tree = DEFAULT_TREE.extend(
        [CellType("graft", "Graft"), CellType("clone", "Clone", parent="graft", major=True)]
    )
    estimate = run_identity(replace(REFERENCE, tree=tree))
    assert estimate.tree is tree
    assert estimate.values["graft"].tolist() == [7, 0]


@pytest.mark.parametrize(
    ("input_species", "reference_species"), [("mouse", "human"), ("rat", "human"), ("human", "rat")]
)
def test_rejects_reference_of_another_species(input_species, reference_species):
    with raises_code("species_mismatch", input_species, reference_species):
        run_identity(replace(REFERENCE, species=reference_species), species=input_species)


@pytest.mark.parametrize(
    ("reference_species", "expected_codes"),
    [("mouse", ["species_mismatch"]), ("rat", []), (None, [])],
)
def test_accepts_rodent_or_unknown_reference_for_rat_input(reference_species, expected_codes):
    estimate = run_identity(replace(REFERENCE, species=reference_species), species="rat")
    assert get_codes(estimate.notes) == expected_codes


def test_importing_methods_does_not_import_training_code():
    script = (
        "import sys, mixtruth.methods.runner\n"
        "mixtruth.methods.registry.list_methods()\n"
        "print([name for name in sys.modules if '.training' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
