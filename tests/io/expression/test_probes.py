import gzip

import numpy as np
import pandas as pd
import pytest

from mixtruth.core.input_options import InputOptions
from mixtruth.io.expression.probes import read_platform
from mixtruth.io.expression.reader import read_expression
from tests.assertions import raises_code


@pytest.fixture
def series(shared):
    return shared / "geo/files/matrix/GSE20986_series_matrix.txt.gz"


def test_reads_series_matrix_with_platform_file(shared, series):
    expression = read_expression(series, InputOptions(probes=shared / "data/genes/GPL570.tsv.gz"))
    assert (expression.platform, expression.scale) == ("array", "log2")
    actual = expression.to_frame()
    expected = pd.read_parquet(shared / "data/purified/endothelial_gse20986/expression.parquet")
    joined = actual.join(expected.set_index("gene").add_prefix("expected "), how="inner")
    assert actual.shape[1] == 12
    assert len(joined) > 19_000
    assert (
        np.corrcoef(joined.iloc[:, :12].mean(axis=1), joined.iloc[:, 12:].mean(axis=1))[0, 1] > 0.98
    )


def test_probes_require_matching_platform_file(shared, series):
    with raises_code("probes_required", "--probes"):
        read_expression(series)
    with raises_code("platform_file_mismatch", "ILMN_1"):
        read_expression(series, InputOptions(probes=pd.Series({"ILMN_1": "CD8A"})))


def test_rejects_geo_files_without_complete_matrix(shared, series, tmp_path):
    with raises_code("geo_without_values"):
        read_expression(shared / "geo/files/matrix/GSE60424_series_matrix.txt.gz")
    with raises_code("multiple_platforms", "28 of GPL75", "27 of GPL76"):
        read_expression(shared / "geo/files/soft/GSE13_family.soft.gz")
    lines = gzip.decompress(series.read_bytes()).splitlines(keepends=True)
    (tmp_path / "truncated.txt").write_bytes(b"".join(lines[:500]))
    with raises_code("corrupt_file", "truncated.txt"):
        read_expression(tmp_path / "truncated.txt", InputOptions(as_is=True))


@pytest.mark.parametrize(
    ("name", "probe", "symbol"),
    [
        ("GPL97.annot.gz", "200000_s_at", "PRPF8"),
        ("GPL96_family.soft.gz", "1053_at", "RFC2"),
        ("GPL570_entrez.tsv.gz", "1053_at", "RFC2"),
        ("GPL570_symbols.tsv.gz", "1007_s_at", "DDR1"),
    ],
)
def test_reads_geo_platform_files(shared, name, probe, symbol):
    assert read_platform(shared / "geo/files/platform" / name)[probe] == symbol


def test_multi_gene_probe_requires_one_coding_gene():
    assignments = [
        "DDR1 /// MIR4640",
        "CD8A /// CD8B",
        "---",
        "NM_000616 // CD4 // CD4 molecule // 920",
    ]
    table = pd.DataFrame({"ID": ["a", "b", "c", "d"], "gene_assignment": assignments})
    assert read_platform(table).to_dict() == {"a": "DDR1", "d": "CD4"}


def test_infers_species_from_platform_genes():
    frame = pd.DataFrame({"s": [500.0, 600.0, 700.0]}, ["1_at", "2_at", "3_at"])
    options = InputOptions(probes=pd.Series({"1_at": "Cd4", "2_at": "RT1-Da", "3_at": "Cd8a"}))
    expression = read_expression(frame, options)
    assert (expression.species, expression.genes.tolist()) == ("rat", ["Cd4", "RT1-Da", "Cd8a"])
