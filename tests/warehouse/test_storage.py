"""Round trips of species, tissue, trees and notes through the warehouse and pending files."""

from dataclasses import replace

import pandas as pd
import pytest

from mixtruth.core.cell_types import DEFAULT_TREE, CellType
from mixtruth.core.estimates import Estimate
from mixtruth.core.expression import Expression
from mixtruth.core.notes import UNCLASSIFIED, Note
from mixtruth.core.purified import Profiles
from mixtruth.core.truth import Truth
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import load_dataset, save_dataset
from mixtruth.warehouse.loading import load_expression
from mixtruth.warehouse.pending import import_pending_runs, save_pending_runs
from mixtruth.warehouse.profile_sets import load_profiles, store_profiles
from mixtruth.warehouse.runs import RunOutcome, load_estimate, save_runs
from tests.assertions import get_codes, raises_code

TREE = DEFAULT_TREE.extend([CellType("my_b", "My B cells", "b", aliases=("mine",))])
NOTE = Note("example", "warning", "An example.")
SAMPLES = pd.Index(["s1", "s2"], name="sample")
FRACTIONS = pd.DataFrame({"my_b": [0.25, 0.5]}, SAMPLES)
EXPRESSION = Expression.from_frame(
    FRACTIONS.T, "rnaseq", "tpm", tissue="solid", species="rat", notes=(NOTE,)
)
RUN_FIELDS = {
    **dict.fromkeys(["run_key", "dataset", "method", "reference", "fingerprint"], "example"),
    **{"dataset_id": 1, "options": "{}", "level": "all", "seed": 0},
    **{"code_version": "0.1.0", "status": "finished"},
}


def add_dataset(warehouse, name, expression=EXPRESSION, tree=TREE):
    with warehouse.write() as transaction:
        truth = Truth(FRACTIONS, tree=tree)
        return save_dataset(transaction, name, expression, origin="", truth=truth)


@pytest.fixture
def warehouse(tmp_path):
    warehouse = Warehouse(tmp_path)
    add_dataset(warehouse, "example")
    return warehouse


def test_dataset_round_trip(warehouse):
    with warehouse.read() as connection:
        dataset = load_dataset(connection, "example")
    assert (dataset.species, dataset.tissue) == ("rat", "solid")
    assert dataset.tree.to_records() == dataset.truth.tree.to_records() == TREE.to_records()
    [note] = load_expression(warehouse, dataset).notes
    assert (note.code, note.severity, note) == ("example", "warning", NOTE)


def test_profile_set_round_trip_reuses_the_stored_tree(warehouse):
    samples = pd.DataFrame({"cell_type": "my_b"}, SAMPLES)
    store_profiles(warehouse, Profiles("example", EXPRESSION, samples, TREE), check=False)
    profiles = load_profiles(warehouse, "example")
    assert (profiles.expression.species, profiles.tree) == ("rat", TREE)
    assert len(warehouse.sql("FROM cell_type_trees")) == len(DEFAULT_TREE) + len(TREE)


def test_different_species_or_tree_is_different_content(warehouse):
    assert add_dataset(warehouse, "example") == (1, False)
    with raises_code("name_taken", "example"):
        add_dataset(warehouse, "example", replace(EXPRESSION, species="mouse"))
    with raises_code("name_taken", "example"):
        add_dataset(warehouse, "example", tree=DEFAULT_TREE)


@pytest.mark.parametrize("is_pending", [False, True])
def test_estimate_round_trip(warehouse, is_pending):
    details = pd.DataFrame({"rmse": [0.5, 1.0], "flag": ["", "poor fit"]}, SAMPLES)
    coverage = pd.DataFrame({"wanted": [2], "found": [1]}, ["my_b"])
    notes = (NOTE, "A plain string.")
    expected = Estimate(
        FRACTIONS, "score", "example", "example", details, coverage, {"k": 1}, notes
    )
    outcomes = [RunOutcome(RUN_FIELDS, replace(expected, tree=TREE))]
    if is_pending:
        save_pending_runs(warehouse, outcomes)
        import_pending_runs(warehouse)
    else:
        with warehouse.write() as transaction:
            save_runs(transaction, outcomes)
    with warehouse.read() as connection:
        actual = load_estimate(connection, 1)
    for name in ("values", "details", "coverage"):
        assert getattr(actual, name).to_dict() == getattr(expected, name).to_dict()
    assert (actual.options, actual.notes, actual.tree) == ({"k": 1}, notes, TREE)
    assert get_codes(actual.notes) == ["example", UNCLASSIFIED]


def test_imports_a_pending_file_of_release_0_1_0(warehouse):
    table = pd.concat({"values": FRACTIONS}, axis=1)
    table.attrs = {
        "fields": RUN_FIELDS,
        "measure": "score",
        "options": '{"k": 1}',
        "notes": ["An example."],
        "coverage": '{"column_names": [null], "columns": ["wanted", "found"], "data": [[2, 1]], '
        '"index": ["b"], "index_names": [null]}',
    }
    (warehouse.path / "pending").mkdir()
    table.to_parquet(warehouse.path / "pending/example.parquet")
    import_pending_runs(warehouse)
    with warehouse.read() as connection:
        estimate = load_estimate(connection, 1)
    assert estimate.values.to_dict() == FRACTIONS.to_dict()
    assert (estimate.options, estimate.tree) == ({"k": 1}, DEFAULT_TREE)
    assert (estimate.notes, get_codes(estimate.notes)) == (("An example.",), [UNCLASSIFIED])
