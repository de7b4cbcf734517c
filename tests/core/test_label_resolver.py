import re
import unicodedata

import numpy as np
import pandas as pd
import pytest

from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.totals import add_totals
from mixtruth.core.translation import derive_translation, load_published_translation, translate
from mixtruth.io.tables.predictions import read_predictions
from mixtruth.io.tables.truth import read_truth
from tests.assertions import get_codes, raises_code

SPELLINGS = {
    "published": lambda label: label,
    "make_names": lambda label: re.sub(r"\W", ".", label),
    "iobr": lambda label: label.replace(" ", "_") + "_CIBERSORT",
    "upper_case": str.upper,
}


def build_table(labels, total=None):
    values = np.random.default_rng(0).uniform(0.001, 0.04, (9, len(labels)))
    if total:
        values *= total / values.sum(axis=1, keepdims=True)
    return pd.DataFrame(values, pd.Index([f"S{i}" for i in range(9)], name="sample"), list(labels))


def list_outputs(layout):
    translation = load_published_translation(layout)
    return list(dict.fromkeys(output for outputs in translation.values() for output in outputs))


def resolve_table(table):
    [values] = read_predictions(table).values()
    return add_totals(values, additive=True)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("Macrophages M0", "macrophage"),
        ("T.cells.CD4.memory.resting", "memory_cd4_t"),
        ("Monocytes NC+I", "monocyte"),
        ("Monocyte-derived macrophages", "macrophage"),
        ("cDC2", "conventional_dendritic"),
        ("CD14+ DC", "myeloid_dendritic"),
        ("CD8 Temra", "memory_cd8_t"),
        ("Tumour endothelial cells", "endothelial"),
        ("T/NK", "lymphocyte"),
        ("non-B cells", None),
        ("Luminal B", None),
        ("Follicular dendritic cells", None),
        ("Neutrophil-lymphocyte ratio", None),
        ("CD8+ T cells (% CD3)", None),
    ],
)
def test_matches_subset_label_to_its_type(label, expected):
    match = DEFAULT_TREE.match_label(label)
    assert (match and match.cell_type) == expected
    assert DEFAULT_TREE.find_cell_type(label) is None


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("layout", ["lm22", "abis", "abis_array", "quantiseq", "tref", "xcell"])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_published_outputs_have_published_totals(layout, spelling, is_transposed):
    table = build_table(list_outputs(layout)) * 37
    expected = translate(table, load_published_translation(layout))
    table = table.rename(columns=SPELLINGS[spelling])
    [actual] = read_predictions(table.T if is_transposed else table).values()
    pd.testing.assert_frame_equal(actual[expected.columns], expected)


def test_immunedeconv_labels_have_totals():
    cd4 = ["T cell CD4+ (non-regulatory)", "T cell regulatory (Tregs)"]
    memory = ["Myeloid dendritic cell resting", "Myeloid dendritic cell activated"]
    table = build_table([*cd4, *memory, "B cell plasma", "T cell NK"])
    values, notes = resolve_table(table)
    np.testing.assert_allclose(values["cd4_t"], table[cd4].sum(axis=1))
    np.testing.assert_allclose(values["myeloid_dendritic"], table[memory].sum(axis=1))
    assert {"plasma", "nkt"} <= set(values)
    assert not notes


def test_missing_child_removes_totals_and_is_named():
    table = build_table(list_outputs("lm22")).drop(columns="Macrophages M0")
    values, notes = resolve_table(table)
    assert {"macrophage", "monocytic", "leukocyte"}.isdisjoint(values)
    assert {"m1_macrophage", "cd4_t"} <= set(values)
    assert get_codes(notes) == ["incomplete_totals"]
    assert "'Macrophages M0'" in notes[0]


def test_label_outside_every_total_is_named():
    _, notes = resolve_table(build_table(["B cells", "Hofbauer", "CD8 exhausted"]))
    assert get_codes(notes) == ["labels_not_in_totals"]
    assert "'Hofbauer', 'CD8 exhausted'" in notes[0]


@pytest.mark.parametrize(("total", "is_disjoint"), [(1, True), (100, True), (None, False)])
def test_parent_excludes_subsets_if_outputs_sum_to_whole(total, is_disjoint):
    table = build_table(["CD4 T", "Tregs", "Tumour"], total)
    expected = table["CD4 T"] + is_disjoint * table["Tregs"]
    np.testing.assert_allclose(resolve_table(table)[0]["cd4_t"], expected)


def test_cd14_monocytes_are_a_subset_only_beside_cd16_monocytes():
    table = build_table(["CD14+ Mono", "FCGR3A+ Mono"])
    for values in (resolve_table(table)[0], read_truth(table).fractions):
        np.testing.assert_allclose(values["monocyte"], table.sum(axis=1))
    assert list(read_truth(table[["CD14+ Mono"]]).fractions) == ["monocyte"]


def test_scores_of_subsets_are_not_summed():
    translation = derive_translation(["NK resting", "NK activated"], additive=False)
    assert "nk" not in translation


def test_tool_suffixes_become_methods():
    labels = ["B cell_TIMER", "B cell_CIBERSORT-ABS", "P-value_CIBERSORT-ABS", "purity"]
    table = build_table(labels)
    for source in (table, table.T, table.rename(columns=lambda x: x.replace(" ", "."))):
        tables = read_predictions(source)
        assert list(tables) == [("TIMER", ""), ("CIBERSORT-ABS", "")]
        assert tables["CIBERSORT-ABS", ""].to_dict() == {"b": table[labels[1]].to_dict()}


def test_truth_sums_partitions_but_not_overlapping_gates():
    monocytes = ["Classical monocytes", "Intermediate monocytes", "Nonclassical monocytes"]
    table = build_table([*monocytes, "HLA-DR low monocytes", "Ki67+ CD8 T", "PD1+ CD8 T"])
    truth = read_truth(table)
    np.testing.assert_allclose(truth.fractions["monocyte"], table[monocytes].sum(axis=1))
    assert "cd8_t" not in truth.fractions
    assert "truth_totals_added" in get_codes(truth.notes)


def test_truth_with_published_labels_has_totals():
    table = build_table(list_outputs("abis"))
    fractions = read_truth(table).fractions
    np.testing.assert_allclose(fractions["b"], table["B Naive"] + table["B Memory"])


def test_unicode_forms_of_label_are_one_type():
    labels = [unicodedata.normalize(form, "Müller glia") for form in ("NFC", "NFD")]
    table = pd.DataFrame({"sample": ["a", "b"], "cell_type": labels, "fraction": [0.1, 0.2]})
    assert read_truth(table).fractions.to_dict("list") == {labels[0]: [0.1, 0.2]}


def test_missing_value_affects_only_its_totals():
    table = build_table(list_outputs("quantiseq"))
    table.loc["S0", "B.cells"] = np.nan
    [values] = read_predictions(table).values()
    np.testing.assert_allclose(values["cd4_t"], table["T.cells.CD4"] + table["Tregs"])
    assert values["lymphocyte"].isna().tolist() == [True] + [False] * 8


def test_absolute_cibersort_scores_have_totals_in_immunedeconv_spelling():
    def respell(label):
        label = label.replace("Plasma cells", "B cell plasma").replace("Dend", "Myeloid dend")
        return re.sub(r"(CD\d)", r"\1+", label.replace("cells", "cell")) + "_CIBERSORT-ABS"

    table = build_table(list_outputs("lm22")) * 100
    expected = translate(table, load_published_translation("lm22"))
    [actual] = read_predictions(table.rename(columns=respell)).values()
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("label", ["CD8 Tcels", "B cels", "NK celss", "CD4 T memmory"])
def test_misspelled_label_is_no_subset(label):
    assert DEFAULT_TREE.match_label(label) is None


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("naive thymus-derived CD4-positive, alpha-beta T cell", "naive_cd4_t"),
        ("Bnv", "naive_b"),
        ("cd8tmem", "memory_cd8_t"),
        ("CD4Tnv", "naive_cd4_t"),
        ("dnT", "t"),
        ("nTreg", "regulatory_t"),
        ("Unswitched memory B cells", "memory_b"),
        ("Mature NK cells", "nk"),
    ],
)
def test_matches_labels_of_other_tools(label, expected):
    assert DEFAULT_TREE.match_label(label).cell_type == expected


@pytest.mark.parametrize(("label", "is_conflict"), [("NK", True), ("Other NK cells", False)])
def test_warns_about_total_that_cannot_contain_its_subset(label, is_conflict):
    values = pd.DataFrame({label: [0.1, 0.02], "NK_CD56bright": [0.01, 0.05]})
    totals, notes = add_totals(values, additive=True)
    assert ("subsets_exceed_total" in get_codes(notes)) == is_conflict
    assert totals["nk"].tolist() == pytest.approx([0.1, 0.02] if is_conflict else [0.11, 0.07])


def test_rejects_blood_count_with_clinical_abbreviations():
    table = pd.DataFrame(
        {"sample": ["a", "b"], "ANC": [4.1, 3.0], "ALC": [2.1, 1.5], "Monocytes": [0.5, 0.4]}
    )
    with raises_code("truth_is_counts"):
        read_truth(table)
