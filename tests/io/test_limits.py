import bz2
import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from mixtruth.io.expression.matrices import read_matrix
from mixtruth.io.limits import LIMITS
from mixtruth.io.tables.truth import read_truth
from tests.assertions import raises_code


@pytest.mark.parametrize(
    ("read", "prefix", "repeated_bytes", "limit"),
    [
        (read_matrix, b"", b"1", "bytes in one line"),
        (read_matrix, b"gene\ta\nCD4\t1\n", b"\n", "rows"),
        (read_matrix, b"gene\ta\n", b"CD4\t1\n", "rows"),
        (read_matrix, b"gene" + b"\ta" * 999 + b"\n", b"CD4" + b"\t1" * 999 + b"\n", "values"),
        (read_truth, b"sample\tb\n", b"a" * 999 + b"\t1\n", "bytes in a small table"),
    ],
    ids=["one line", "blank lines", "rows", "values", "small table"],
)
def test_rejects_archive_that_expands_beyond_limit(read, prefix, repeated_bytes, limit, tmp_path):
    member = gzip.compress(repeated_bytes * (2**22 // len(repeated_bytes)))
    (tmp_path / "huge.gz").write_bytes(gzip.compress(prefix) + member * 2000)
    with raises_code("input_too_large", f"{LIMITS[limit]:,} {limit}"):
        read(tmp_path / "huge.gz")


def test_checks_binary_file_size_before_reading(tmp_path, monkeypatch):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1000000"] = 1
    workbook.save(tmp_path / "stray.xlsx")
    with raises_code("input_too_large", "cells in a sheet"):
        read_matrix(tmp_path / "stray.xlsx")

    monkeypatch.setitem(LIMITS, "bytes in a workbook", 10_000)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", " " * 20_000)
    with raises_code("input_too_large", "bytes in a workbook"):
        read_matrix(tmp_path / "big.xlsx")

    monkeypatch.setitem(LIMITS, "values", 99)
    pd.DataFrame(np.ones((10, 10))).rename(columns=str).to_parquet(tmp_path / "big.parquet")
    with raises_code("input_too_large", "99 values"):
        read_matrix(tmp_path / "big.parquet")


def test_rejects_r_file_that_expands_beyond_limit(tmp_path):
    (tmp_path / "huge.rds").write_bytes(gzip.compress(bytes(2**24)) * 1500)
    with raises_code("input_too_large", "bytes of R data"):
        read_matrix(tmp_path / "huge.rds")


@pytest.mark.parametrize("level", [1, 9])
def test_reads_bzip2_at_any_compression_level(tmp_path, level):
    (tmp_path / "a.bz2").write_bytes(bz2.compress(b"gene\ta\nCD4\t1\nCD19\t2\n", level))
    assert read_matrix(tmp_path / "a.bz2")["a"].tolist() == [1, 2]
