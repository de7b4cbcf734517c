import numpy as np
import openpyxl
import pandas as pd
import pytest

from mixtruth.io.tables.batches import read_batches
from mixtruth.io.tables.predictions import read_predictions
from mixtruth.io.writers import write_table
from tests.assertions import raises_code

NAMES = ["001", "NA", "1e5", "=A1", "<b>", "O'Neil", 'say "a, b"', "http://a.b"]
TABLE = pd.DataFrame(
    {"b": np.random.default_rng(0).random(len(NAMES)) / 1e3}, pd.Index(NAMES, name="sample")
)


@pytest.mark.parametrize("extension", ["tsv", "CSV", "csv.gz", "parquet", "xlsx"])
def test_names_and_precision_round_trip(extension, tmp_path):
    write_table(TABLE, tmp_path / f"out.{extension}")
    actual = read_predictions(tmp_path / f"out.{extension}")["out", ""]
    assert actual.index.tolist() == NAMES
    # A sheet stores 16 significant digits.
    np.testing.assert_allclose(actual, TABLE, rtol=1e-15 if extension == "xlsx" else 0)


def test_sheet_stores_strings_as_text(tmp_path):
    write_table(TABLE.assign(**{"=B1": np.nan}), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    cells = [*sheet["A"][1:], sheet["C1"]]
    assert [cell.value for cell in cells] == [*NAMES, "=B1"]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}
    assert sheet["C2"].value is None


def test_writes_tsv_with_unabbreviated_lists_to_stdout(capsys):
    write_table(pd.DataFrame({"a": [0.1], "draws": [np.arange(2000)]}))
    assert capsys.readouterr().out == f"a\tdraws\n0.1\t{list(range(2000))}\n"


def test_failed_write_preserves_existing_file(tmp_path):
    (tmp_path / "out.xlsx").write_text("old")
    with raises_code("cell_too_long", "40,000"):
        write_table(pd.DataFrame({"a": ["x" * 40_000]}), tmp_path / "out.xlsx")
    with raises_code("unsupported_output_format", "out.pdf", ".tsv"):
        write_table(TABLE, tmp_path / "out.pdf")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_writes_nested_arrays_as_lists(capsys):
    cell = np.empty(1, dtype=object)
    cell[0] = np.array([1, 2], dtype=np.int32)
    write_table(pd.DataFrame({"x": [cell]}))
    assert capsys.readouterr().out == "x\n[[1, 2]]\n"


def test_csv_escapes_formulas_and_readers_restore_them(tmp_path):
    names = ["=A1", "+x", "-ctrl", "@sum(1)", "'=B2", "-1.5", "plain"]
    frame = pd.DataFrame({"b": 0.5, "=C3": -0.5}, pd.Index(names, name="sample"))
    write_table(frame, path := tmp_path / "out.csv")
    lines = path.read_text().splitlines()
    assert lines[:2] == ["sample,b,'=C3", "'=A1,0.5,-0.5"]
    assert lines[6] == "-1.5,0.5,-0.5"
    assert read_predictions(path)["out", ""].to_dict() == frame.to_dict()
    assert next(read_batches(path))["sample"].to_pylist() == names
