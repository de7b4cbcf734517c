"""Phrases whose meaning depends on the words around them."""

import pandas as pd
import pytest

from mixtruth import curate_label


@pytest.mark.parametrize(
    ("source_name", "characteristics", "column", "expected"),
    [
        ("blood", "diagnosis: without asthma or COPD", "disease_id", "none"),
        ("blood", "diagnosis: no evidence of breast cancer", "disease_id", "none"),
        ("blood", "diagnosis: suspected sepsis", "disease_id", "none"),
        ("blood", "group: disease control", "disease_id", "none"),
        ("macrophages", "treatment: LPS + DMSO", "treatment", "treated"),
        ("macrophages", "treatment: 10 uM rapamycin in DMSO", "treatment", "treated"),
        ("macrophages", "treatment: vehicle for LPS", "treatment", "untreated"),
        ("macrophages", "treatment: 0 h", "treatment", "untreated"),
        ("macrophages", "infection: HIV negative", "treatment", "untreated"),
        ("macrophages without LPS", "", "treatment", "untreated"),
        ("platelet-poor plasma", "", "cell_type_id", "none"),
        ("scRNA-seq of monocyte-derived macrophages", "", "label_status", "excluded"),
        ("single cell-derived fibroblasts", "", "label_status", "labelled"),
    ],
)
def test_reads_phrase_in_context(source_name, characteristics, column, expected):
    table = pd.DataFrame({"source_name": [source_name], "characteristics": [characteristics]})
    assert curate_label(table)[column][0] == expected
