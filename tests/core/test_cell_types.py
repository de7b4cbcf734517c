import json

import pandas as pd
import pytest

from mixtruth.core.cell_types import DEFAULT_TREE, CellType, CellTypeTree
from mixtruth.core.translation import derive_translation, roll_up, translate
from tests.assertions import raises_code


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("CD8+ T cells", "cd8_t"),
        ("T.cells.CD8", "cd8_t"),
        ("CL:0000236", "b"),
        ("CD4-T", "cd4_t"),
        ("Naïve CD4+ T-cells", "naive_cd4_t"),
        ("Tregs", "regulatory_t"),
        ("NK CELLS", "nk"),
        ("monocytic.lineage", "monocytic"),
        ("CD4- T cells", None),
        ("CD3+CD4-", None),
        ("non-B cells", None),
        ("T/NK", None),
        ("CD4-positive, alpha-beta T cell", "cd4_t"),
    ],
)
def test_resolves_common_labels(label, expected):
    assert DEFAULT_TREE.find_cell_type(label) == expected


def test_every_label_and_alias_resolves_to_its_node():
    for node in DEFAULT_TREE.values():
        assert {DEFAULT_TREE.find_cell_type(name) for name in (node.label, *node.aliases)} == {
            node.id
        }


def test_unknown_type_error_suggests_closest_id():
    with raises_code("unknown_cell_type", "'neutrofil'", "'neutrophil'?"):
        DEFAULT_TREE.require_cell_type("neutrofil")


def test_parent_total_requires_only_major_children():
    fractions = pd.DataFrame({"naive_cd4_t": [0.1], "memory_cd4_t": [0.2], "naive_b": [0.3]})
    totals = roll_up(fractions)
    assert totals.loc[0, "cd4_t"] == pytest.approx(0.3)
    assert "b" not in totals


def test_scores_are_not_summed_and_unknown_outputs_are_preserved():
    native = pd.DataFrame({"Naive B": [1.0], "Memory B": [2.0], "Tuft": [3.0]})
    translated = translate(native, derive_translation(native.columns, additive=False))
    assert list(translated.columns) == ["naive_b", "memory_b", "Tuft"]


def test_extended_tree_sums_custom_types_and_leaves_default_unchanged():
    tree = DEFAULT_TREE.extend([CellType("kupffer", "Kupffer cells", "macrophage")])
    fractions = pd.DataFrame({"kupffer": [0.1], "m1_macrophage": [0.2], "m2_macrophage": [0.3]})
    assert tree.get_ancestors("kupffer") == ("macrophage", "monocytic", "leukocyte")
    assert roll_up(fractions, tree).loc[0, "macrophage"] == pytest.approx(0.6)
    assert "kupffer" not in DEFAULT_TREE


def test_tree_survives_json_round_trip():
    restored = CellTypeTree.from_records(json.loads(json.dumps(DEFAULT_TREE.to_records())))
    assert list(restored.values()) == list(DEFAULT_TREE.values())


def test_rejects_unknown_parent_and_duplicate_id():
    with raises_code("unknown_parent_cell_type", "'missing'"):
        CellTypeTree([CellType("child", "child", "missing")])
    with raises_code("duplicate_cell_type", "'root'"):
        CellTypeTree([CellType("root", "root")] * 2)
