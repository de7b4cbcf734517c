import bz2
import gzip
import lzma
import zipfile
from datetime import date

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pytest
import rdata
from scipy import sparse

from mixtruth.core.files import DATA_DIRECTORY
from mixtruth.core.input_options import InputOptions
from mixtruth.io.expression.matrices import read_matrix
from mixtruth.io.expression.reader import read_expression
from mixtruth.io.tables import delimited
from mixtruth.io.writers import write_table
from tests.assertions import raises_code

CLEAN = pd.DataFrame(
    {"s 1": [1234.5, 0, 7.25], "s2": [0.125, 80, 3]}, index=["CD8A", "NA", "MS4A1"]
)
CSV = "gene,s 1,s2\nCD8A,1234.5,0.125\nNA,0,80\nMS4A1,7.25,3\n"
TSV = CSV.replace(",", "\t")
BODY = TSV.split("\n", 1)[1]
SPECIAL_NAMES = ["001", "NA", "1e5", "=A1", "<b>", "O'Neil"]

CONTENT_BY_FORMAT = {
    "csv": CSV,
    "tsv": TSV,
    "windows": CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "byte order mark": CSV.encode("utf-8-sig"),
    "unicode text": TSV.encode("utf-16"),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "thousands points": CSV.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CSV.replace("1234.5", '"1,234.5"'),
    "thousands spaces": TSV.replace("1234", "1\u00a0234"),
    "spaces after commas": CSV.replace(",", ", "),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CSV.splitlines()),
    "R's short header": "s 1\ts2\n" + BODY,
    "R's short header through a spreadsheet": "s 1\ts2\t\n" + BODY,
    "R's write.table": '"s 1" "s2"\n' + BODY.replace("\t", " "),
    "row numbers": ",gene,s 1,s2\n1,CD8A,1234.5,0.125\n2,NA,0,80\n3,MS4A1,7.25,3\n",
    "titles": "My study, run 2\nExported by,me\n\n" + CSV,
    "comments": "# made by a script\n# on Monday\n" + TSV,
    "commented header": "#" + TSV,
    "groups above": ",treated,treated\n" + CSV,
    "groups beside the corner": "gene,treated,treated\n" + CSV.removeprefix("gene"),
    "totals and averages": CLEAN.assign(Total=9, Mean=4.5, SD=1).to_csv(),
    "detection p-values": CLEAN.assign(**{"s2.Detection Pval": 0.01}).to_csv(),
    "limma": CLEAN.assign(logFC=1, AveExpr=5, t=2, B=0.1, a_vs_b_pvalue=0.2).to_csv(),
    "units below": "gene\ts 1\ts2\n\tTPM\tTPM\n" + BODY,
    "empty rows and a remark": CSV.replace("NA,", ",,\n\nNA,") + "\nSource: our lab\n",
    "trailing separators": CSV.replace("\n", ",\n"),
    "genes last": "s 1,s2,gene\n1234.5,0.125,CD8A\n0,80,NA\n7.25,3,MS4A1",
    "gct": "#1.2\n3\t2\nName\tDescription\ts 1\ts2\n"
    "CD8A\tna\t1234.5\t0.125\nNA\tna\t0\t80\nMS4A1\tna\t7.25\t3\n",
    "gct 1.3": "#1.3\n3\t2\t1\t1\nid\tnote\ts 1\ts2\ntissue\tna\tblood\tblood\n"
    "CD8A\tx\t1234.5\t0.125\nNA\tx\t0\t80\nMS4A1\tx\t7.25\t3\n",
    "cBioPortal": "Hugo_Symbol\tEntrez_Gene_Id\ts 1\ts2\n"
    "CD8A\t925\t1234.5\t0.125\nNA\t\t0\t80\nMS4A1\t931\t7.25\t3\n",
    "gzip": gzip.compress(TSV.encode()),
    "bzip2": bz2.compress(TSV.encode()),
    "xz": lzma.compress(TSV.encode()),
}


def write_file(directory, content, name="table.txt"):
    path = directory / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def assert_matrices_equal(actual, expected):
    assert actual.index.tolist() == expected.index.tolist()
    assert actual.columns.tolist() == expected.columns.tolist()
    np.testing.assert_array_equal(actual.to_numpy(), expected.to_numpy())


@pytest.fixture(scope="module")
def cohort():
    symbols = pd.read_parquet(DATA_DIRECTORY / "genes/genes.parquet")
    values = np.random.default_rng(0).lognormal(2, 2, (150, len(SPECIAL_NAMES)))
    return pd.DataFrame(values, symbols.symbol[:150].tolist(), SPECIAL_NAMES)


@pytest.mark.parametrize("file_format", CONTENT_BY_FORMAT)
def test_all_text_formats_produce_same_matrix(file_format, tmp_path):
    assert_matrices_equal(read_matrix(write_file(tmp_path, CONTENT_BY_FORMAT[file_format])), CLEAN)


def test_reads_zip_of_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "table.zip", "w") as archive:
        archive.writestr("table.csv", CSV)
    assert_matrices_equal(read_matrix(tmp_path / "table.zip"), CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_decodes_non_ascii_sample_names(encoding, tmp_path):
    path = write_file(tmp_path, CSV.replace("s2", "Müller µ").encode(encoding))
    assert read_matrix(path).columns[1] == "Müller µ"


@pytest.mark.parametrize("extension", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("transposed", [False, True])
def test_preserves_special_sample_names_in_either_orientation(
    cohort, extension, transposed, tmp_path
):
    table = cohort.T.rename_axis("sample") if transposed else cohort.rename_axis("gene")
    write_table(table.round(6), tmp_path / f"table.{extension}")
    assert_matrices_equal(read_matrix(tmp_path / f"table.{extension}"), cohort.round(6))


def test_selects_sample_column_of_transposed_table(cohort, tmp_path):
    transposed = cohort.T.round(6)
    annotated = transposed.rename_axis("name").reset_index()
    annotated.insert(0, "arm", ["treated", "control"] * 3)
    annotated.loc[6] = ["", "Total", *transposed.sum()]
    actual = read_expression(
        write_file(tmp_path, annotated.copy().assign(age=40).to_csv(index=False))
    )
    assert_matrices_equal(actual.to_frame(), transposed.T)
    numbered = transposed.set_axis(range(1, 7)).rename_axis("sample").assign(arm=list("abcdef"))
    assert read_matrix(write_file(tmp_path, numbered.to_csv())).columns.tolist() == list("123456")
    with raises_code("missing_sample_names"):
        read_matrix(write_file(tmp_path, transposed.to_csv(index=False)))


def test_drops_row_number_column_but_keeps_sample_named_sd(cohort):
    frame = pd.concat([cohort, cohort.rename(index="{}x".format)]).rename(columns={"NA": "SD"})
    numbers = pd.DataFrame({"X": np.arange(300) * 2}, frame.index)
    assert_matrices_equal(read_matrix(numbers.join(frame)), frame)
    assert_matrices_equal(read_matrix(frame.join(numbers)), frame)


def test_reads_r_files(tmp_path):
    table = CLEAN.set_axis(CLEAN.index.astype(object))  # rdata cannot write pandas 3's text
    rdata.write_rds(tmp_path / "tpm.rds", table)
    rdata.write_rda(tmp_path / "one.RData", {"tpm": table})
    rdata.write_rda(tmp_path / "two.RData", {"tpm": table, "counts": table})
    assert_matrices_equal(read_matrix(tmp_path / "tpm.rds"), CLEAN)
    assert_matrices_equal(read_matrix(tmp_path / "one.RData"), CLEAN)
    with raises_code("r_object_not_matrix"):
        read_matrix(tmp_path / "two.RData")


def test_preserves_numeric_sample_names(tmp_path):
    for corner in ("gene,", ",", ""):
        path = write_file(tmp_path, f"{corner}001,2\nCD8A,5,6\nCD4,7,8\n")
        assert read_matrix(path).columns.tolist() == ["001", "2"]


@pytest.mark.parametrize(
    "names", [[f"S{i}" for i in range(1, 13)], [*map(str, range(900, 999, 3))]]
)
def test_gene_like_sample_names_do_not_transpose(names):
    frame = pd.DataFrame(1.0, ["CD8A", "own"], names)
    assert_matrices_equal(read_matrix(frame), frame)


def test_chunked_read_is_exact_and_reports_line_numbers(cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK_CHARACTERS", 500)
    text = cohort.to_csv()
    assert_matrices_equal(read_matrix(write_file(tmp_path, text)), cohort)
    with raises_code("invalid_number", "line 152 (CD4), column '1e5'", "'low'"):
        read_matrix(write_file(tmp_path, text + "CD4,1,2,low,4,5,6\n"))


def test_reads_anndata(cohort, tmp_path):
    data = anndata.AnnData(cohort.T, layers={"double": sparse.csr_matrix(2 * cohort.T.to_numpy())})
    data.write_h5ad(tmp_path / "data.h5ad")
    for source in (data, tmp_path / "data.h5ad"):
        assert_matrices_equal(read_matrix(source), cohort)
        assert_matrices_equal(
            read_expression(source, InputOptions(layer="double")).to_frame(), 2 * cohort
        )
    with raises_code("unknown_layer", "'raw'"):
        read_expression(data, InputOptions(layer="raw"))


def test_reads_frames_with_any_dtype_or_index():
    for frame in (
        CLEAN.reset_index(),
        CLEAN.astype(str),
        CLEAN.astype("Float64"),
        CLEAN.assign(description="a gene"),
        CLEAN.set_axis(pd.MultiIndex.from_arrays([["x", "y", "z"], CLEAN.index])),
    ):
        assert_matrices_equal(read_matrix(frame), CLEAN)
    with raises_code("invalid_number", "row 'NA', column 's2'", "'high'"):
        read_matrix(CLEAN.astype(str).replace("80.0", "high"))


def test_does_not_copy_frame(cohort):
    assert np.shares_memory(read_expression(cohort).matrix, cohort.to_numpy())


def test_reads_largest_sheet_with_title_and_date_ids(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("data")
    for row in (["Table 1"], [], [None, "gene", 1], [None, date(2021, 9, 2), 50], [None, 925, 60]):
        sheet.append(row)
    workbook.save(tmp_path / "workbook.xlsx")
    expression = read_expression(tmp_path / "workbook.xlsx")
    assert expression.to_frame().to_dict() == {"1": {"SEPTIN2": 50, "CD8A": 60}}
    assert "'data'" in expression.notes[0]


def test_parses_counts_with_thousands_separators(tmp_path):
    counts = [*range(5, 900, 60), *range(1001, 90_000, 7001)]
    for mark in ",.":
        lines = (f"g{count};{count:,}\n".replace(",", mark) for count in counts)
        assert read_matrix(write_file(tmp_path, "gene;s\n" + "".join(lines))).s.tolist() == counts


@pytest.mark.parametrize(
    ("content", "code", "details"),
    [
        ("", "empty_table", []),
        ("gene,a\n", "empty_table", []),
        ("gene\nCD8A\nCD4\n", "single_column", []),
        ("gene,a\nCD8A,x\nCD4,y\n", "no_numeric_columns", []),
        ("a,b\n1.5,2\n2.5,3\n", "missing_gene_ids", ["'1.5'"]),
        ("CD8A,1,2\nCD4,3,4\n", "missing_header", []),
        (CSV.replace("s2", "s 1"), "duplicate_samples", ["'s 1'"]),
        (CSV.replace("s 1", ""), "unnamed_sample", ["sample 1"]),
        (CSV + "CD4,1", "invalid_row_length", ["line 5", "2 cells"]),
        (CSV + "CD4,1,2,3\n", "invalid_row_length", ["line 5", "4 cells"]),
        (CSV + '"CD4,1,2\nCD2,1,2\nCD5",1,2\n', "unclosed_quote", ["line 5"]),
        (CSV.replace("80", "#DIV/0!"), "invalid_number", ["line 3 (NA), column 's2'", "'#DIV/0!'"]),
        ("gene;a\nCD8A;1,234\nCD4;5\n", "ambiguous_decimal_mark", ["'1,234'"]),
        (gzip.compress(CSV.encode())[:-12], "corrupt_file", []),
        (b"\x89PNG" + bytes(500), "unsupported_format", []),
        (b"PAR1 and no more", "invalid_parquet", []),
        (b"\x89HDF and no more", "corrupt_file", []),
        (b"PK\x03\x04 and no more", "corrupt_file", []),
    ],
)
def test_rejects_invalid_file(content, code, details, tmp_path):
    with raises_code(code, "table.txt", *details):
        read_matrix(write_file(tmp_path, content))


def test_rejects_missing_file(tmp_path):
    with raises_code("unreadable_file", "absent.tsv", "No such file"):
        read_matrix(tmp_path / "absent.tsv")


@pytest.mark.parametrize("in_index", [True, False])
def test_reads_wide_parquet_in_column_batches(tmp_path, in_index):
    values = np.random.default_rng(0).integers(1, 99, (3, 150))
    frame = pd.DataFrame(values, pd.Index(["CD4", "CD8A", "NKG7"], name="gene")).add_prefix("s_")
    frame["s_70"] = [0.5, np.nan, 2]
    stored = frame if in_index else frame.reset_index()
    stored.assign(remark="x").to_parquet(tmp_path / "wide.parquet")
    actual = read_matrix(tmp_path / "wide.parquet")
    assert (list(actual.index), list(actual)) == (list(frame.index), list(frame))
    np.testing.assert_array_equal(actual, frame)
