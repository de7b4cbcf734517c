import numpy as np
import pandas as pd
import pytest

from mixtruth.io.expression.matrices import read_matrix
from tests.assertions import raises_code

WIDE = pd.DataFrame(
    np.arange(12).reshape(4, 3) + 0.5, ["CD4", "CD8A", "MS4A1", "NKG7"], ["1", "2", "3"]
)
LONG = WIDE.stack().rename("tpm").rename_axis(["gene", "sample"]).reset_index()


@pytest.mark.parametrize("prefix", ["", "patient "])
def test_pivots_long_table(tmp_path, prefix):
    long = LONG.assign(sample=prefix + LONG["sample"], biotype="protein_coding")
    long.to_csv(tmp_path / "long.csv", index=False)
    assert read_matrix(tmp_path / "long.csv").to_dict() == WIDE.add_prefix(prefix).to_dict()


def test_rejects_long_table_with_several_values_per_cell():
    for table in (LONG.assign(reads=7), pd.concat([LONG, LONG[:1]], ignore_index=True)):
        with raises_code("invalid_long_table"):
            read_matrix(table)


def test_transcript_table_is_not_pivoted():
    table = pd.concat([WIDE] * 3).assign(transcript=[f"t{i}" for i in range(12)])
    assert read_matrix(table).shape == (12, 3)


def test_ignores_statistic_columns():
    table = WIDE.assign(baseMean=2.0, log2FoldChange=-1.0, padj=[np.nan, 0.1, 0.2, 0.3])
    assert read_matrix(table).to_dict() == WIDE.to_dict()


def test_rejects_samples_in_two_units():
    with raises_code("mixed_units", "'1_TPM', '1_count'"):
        read_matrix(WIDE.add_suffix("_TPM").join(WIDE.add_suffix("_count")))
    assert read_matrix(WIDE.add_suffix("_TPM")).shape == WIDE.shape
