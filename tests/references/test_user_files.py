import numpy as np
import pandas as pd
import pytest
import rdata
from pandas.testing import assert_frame_equal

from mixtruth.core.errors import InputError, NotApplicableError
from mixtruth.core.translation import load_published_translation
from mixtruth.methods.registry import get_method
from mixtruth.references.lookup import load_reference
from tests.assertions import raises_code


def make_signature(types=("B cells", "NK cells", "monocytes")):
    values = np.random.default_rng(0).uniform(1, 900, (30, len(types))).round(2)
    return pd.DataFrame(values, pd.Index([f"g{row}" for row in range(30)], name="gene"), types)


@pytest.mark.parametrize(("name", "separator"), [("s.txt", "\t"), ("s.csv", ","), ("s.csv", ";")])
def test_reads_signature_file(tmp_path, name, separator):
    make_signature().to_csv(tmp_path / name, sep=separator, index_label="Gene symbol")
    reference = load_reference(get_method("cibersort"), tmp_path / name)
    assert reference.name == name
    assert_frame_equal(reference.tables["signature"], make_signature())


@pytest.mark.parametrize("separator", [" ", ".", "_"])
def test_recognises_lm22_by_its_columns(separator):
    columns = [
        name.replace(" ", separator) for name in load_published_translation("lm22")["leukocyte"]
    ]
    translation = load_reference(get_method("cibersort"), make_signature(columns)).translation
    assert len(columns) == 22
    assert len(translation["cd4_t"]) == 5
    assert translation["cd8_t"] == (f"T{separator}cells{separator}CD8",)


@pytest.mark.parametrize(
    ("table", "code", "named_value"),
    [
        (make_signature().iloc[:, :1], "invalid_signature_shape", "1 columns"),
        (np.log2(make_signature()), "log_scale_signature", "9.8"),
        (make_signature().mask(make_signature() > 850), "missing_signature_value", "'g"),
        (make_signature() - 100, "negative_signature_value", "'g0'"),
        (make_signature().assign(mast=0.0), "empty_signature_column", "'mast'"),
        (
            make_signature().assign(mast=make_signature()["monocytes"]),
            "identical_cell_types",
            "'mast'",
        ),
        (make_signature().rename(index={"g1": "g0"}), "duplicate_signature_gene", "'g0'"),
    ],
)
def test_rejects_invalid_signature(table, code, named_value):
    with raises_code(code, named_value, error_type=InputError):
        load_reference(get_method("quantiseq"), table)


def test_rejects_table_if_training_is_required():
    with raises_code("trained_reference_required", "mixtruth train", error_type=NotApplicableError):
        load_reference(get_method("xcell"), make_signature())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.gmt", "B\tfrom a paper\tCD19\tMS4A1\t\r\n\r\nNK\t\tNCR1\r\n"),
        ("m.csv", "cell_type,gene\nB,CD19\nB,MS4A1\nB,CD19\nNK,NCR1\n"),
        ("m.txt", '"HUGO symbols"\t"Cell population"\nCD19\tB\nMS4A1\tB\nNCR1\tNK\n'),
        ("m.tsv", "B\tNK\nCD19\tNCR1\nMS4A1\t\n"),
    ],
)
def test_reads_every_marker_layout(tmp_path, name, text):
    (tmp_path / name).write_text(text, newline="")
    markers = load_reference(get_method("mcp_counter"), tmp_path / name).tables["markers"]
    assert markers.to_numpy().tolist() == [["B", "CD19"], ["B", "MS4A1"], ["NK", "NCR1"]]


def test_rejects_signature_as_markers():
    with raises_code("invalid_marker_layout", error_type=InputError):
        load_reference(get_method("mcp_counter"), make_signature())


def test_rejects_r_file_without_epic_reference(tmp_path):
    rdata.write_rda(tmp_path / "other.rda", {"numbers": np.arange(3.0)})
    with raises_code("invalid_epic_reference", "refProfiles", error_type=InputError):
        load_reference(get_method("epic"), tmp_path / "other.rda")
    (tmp_path / "broken.rda").write_text("not R")
    with raises_code("invalid_r_file", "broken.rda", error_type=InputError):
        load_reference(get_method("epic"), tmp_path / "broken.rda")
