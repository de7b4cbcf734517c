from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mixtruth.core.conversion import convert_expression
from mixtruth.core.expression import Expression
from mixtruth.core.globin import remove_globin
from mixtruth.core.notes import find_note
from tests.io.generated import generate_tpm


def add_globin(values, shares, genes=("HBB", "HBA1")):
    """Return `values` per million, diluted by globin rows that have `shares` of each sample."""
    values = values.drop(list(genes), errors="ignore")
    globin = pd.DataFrame([np.array(shares) / len(genes)] * len(genes), genes, values.columns)
    return pd.concat([values / values.sum() * (1 - np.array(shares)), globin]) * 1e6


def convert_to_tpm(expression):
    return convert_expression(expression, "linear").to_frame()


@pytest.mark.parametrize("unit", ["tpm", "counts"])
@pytest.mark.parametrize("is_logged", [False, True])
def test_result_equals_that_of_a_depleted_library(unit, is_logged):
    tpm = generate_tpm(6000).query("not gene.str.startswith('HB')") + 1
    values, depleted = (add_globin(tpm, x) for x in ([0.7, 0.7, 0.9, 0.01], [0, 0, 0, 0.01]))
    fields = {"scale": "log2", "log_offset": 1} if is_logged else {}
    values = np.log2(values + 1) if is_logged else values
    actual = remove_globin(Expression.from_frame(values, "rnaseq", unit, **fields))
    expected = convert_to_tpm(Expression.from_frame(depleted, "rnaseq", unit))
    np.testing.assert_allclose(convert_to_tpm(actual), expected)
    note = find_note(actual.notes, "globin_removed")
    assert all(text in note for text in ("70%", "90%", "3 of 4"))


def test_panel_is_rescaled_relative_to_the_transcriptome():
    panel = pd.DataFrame({"s": [600_000.0, 40]}, ["HBB", "CD8A"])
    actual = convert_to_tpm(remove_globin(Expression.from_frame(panel, "rnaseq", "tpm")))
    assert actual["s"].tolist() == pytest.approx([0, 100])


def test_small_share_of_a_panel_of_counts_is_kept():
    panel = Expression.from_frame(add_globin(generate_tpm(), [0.06] * 4), "rnaseq", "umi")
    assert remove_globin(panel) is panel


def test_removes_mouse_globin():
    values = pd.DataFrame({"s": [600.0, 200, 200]}, ["Hbb-bs", "Hba-a1", "Cd8a"])
    actual = remove_globin(Expression.from_frame(values, "rnaseq", "umi", species="mouse"))
    assert actual.to_frame()["s"].tolist() == pytest.approx([0, 0, 1000])


def test_arrays_and_as_is_input_are_unchanged():
    expression = Expression.from_frame(add_globin(generate_tpm(), [0.7] * 4), "rnaseq", "fpkm")
    for changes in ({"as_is": True}, {"platform": "array", "unit": "intensity"}):
        exempt = replace(expression, **changes)
        assert remove_globin(exempt) is exempt
