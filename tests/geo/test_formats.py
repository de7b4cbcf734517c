import contextlib
import gzip
import re

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixtruth import curate_label
from mixtruth.core.errors import InputError
from mixtruth.geo import text
from mixtruth.geo.columns import match_columns
from mixtruth.geo.formats import read_annotations
from mixtruth.geo.soft import read_soft
from tests.assertions import raises_code
from tests.geo import examples


def read_rows(paths, make_table="samples"):
    batches = [batch for path in paths for batch in read_annotations(path)]
    return pa.concat_tables(getattr(batch, make_table) for batch in batches).to_pylist()


@pytest.mark.parametrize("name", examples.FORMATS)
def test_all_formats_yield_the_same_samples(name, tmp_path):
    paths = examples.write_format(name, tmp_path)
    samples = read_rows(paths)
    assert [(s["gsm"], s["title"], s["gpl"], s["organism"]) for s in samples] == [
        (gsm, title, "GPL1", "Homo sapiens") for gsm, (title, *_) in examples.SAMPLES.items()
    ]
    assert [[tuple(pair.values()) for pair in s["characteristics"]] for s in samples] == [
        [("cell type", "monocytes"), ("donor", "7")],
        [("donor", "8"), ("cell type", "naive B cells")],
        [(None, "fasting")],
    ]
    assert read_rows(paths, "series_samples") == [
        {"gse": "GSE1", "gsm": g} for g in examples.SAMPLES
    ]


def test_every_public_record_has_its_documented_sample_count(shared):
    listing = (shared / "geo/README.md").read_text(encoding="utf-8")
    rows = re.findall(r"\| `((?:gds|matrix|miniml|sample|soft|platform)/\S+)` \| (\d*) \|", listing)
    records = {name: int(count or 0) for name, count in rows if "GPL570" not in name}
    assert len(records) == 29
    assert {name: len(read_rows([shared / "geo/files" / name])) for name in records} == records


def test_reads_second_channel(shared):
    [annotations] = read_annotations(shared / "geo/files/soft/GSE5091_family.soft.gz")
    assert annotations.samples["source_name_ch2"].null_count == 0
    assert annotations.samples["characteristics_ch2"][0].as_py()


def test_reads_windows_1252_like_utf_8(tmp_path):
    for encoding in ("cp1252", "utf-8"):
        content = examples.make_family_soft().replace("naive", "naïve").encode(encoding)
        (tmp_path / encoding).write_bytes(content)
    assert read_rows([tmp_path / "cp1252"]) == read_rows([tmp_path / "utf-8"])
    assert curate_label(tmp_path / "cp1252")["fine"][1] == "naive_b"


def test_warns_about_replacement_character(tmp_path):
    (tmp_path / "a").write_bytes(examples.make_family_soft().replace("aive", "a\ufffdve").encode())
    [annotations] = read_annotations(tmp_path / "a")
    assert annotations.notes[0].code == "invalid_encoding"


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "empty_file"),
        (gzip.compress(b""), "empty_file"),
        (b"<!DOCTYPE HTML><html><body>Error 503</body></html>", "html_response"),
        (gzip.compress(b'<?xml version="1.0"?><html>Not found</html>'), "html_response"),
        (b"Service unavailable\nTry later\n", "missing_column"),
        (b"gsm\ttitle\n", "no_samples"),
        (b"^DATABASE = GeoMiame\n", "truncated_file"),
    ],
)
def test_rejects_failed_downloads(tmp_path, content, code):
    (tmp_path / "GSE1_family.soft.gz").write_bytes(content)
    with raises_code(code, "GSE1_family.soft.gz"):
        read_rows([tmp_path / "GSE1_family.soft.gz"])


@pytest.mark.parametrize("name", ["soft", "gzip", "matrix", "miniml", "archive", "parquet"])
def test_rejects_file_truncated_at_any_offset(name, tmp_path):
    [path] = examples.write_format(name, tmp_path)
    original = path.read_bytes()
    # Without any sample, a SOFT file is a valid series record: that is reported in a note.
    valid_prefix_size = len(
        "^DATABASE = GeoMiame\n" + examples.make_series_soft() + examples.make_platform_soft()
    )
    for size in range(0, len(original) - 1, 1 + len(original) // 300):
        path.write_bytes(original[:size])
        if name == "soft" and size in (valid_prefix_size - 1, valid_prefix_size):
            assert next(read_annotations(path)).notes[0].code == "missing_sample_records"
            continue
        with pytest.raises(InputError):
            read_rows([path])


@pytest.mark.parametrize("name", ["geometadb", "omicidx"])
def test_rejects_compressed_database(name, tmp_path):
    path = examples.write_format(name, tmp_path)[0]
    path.write_bytes(gzip.compress(path.read_bytes()))
    with raises_code("compressed_database", path):
        read_rows([path])


def test_rejects_table_without_end_marker(tmp_path):
    (tmp_path / "a").write_text(
        examples.make_family_soft() + "!sample_table_begin\nID_REF\tVALUE\n"
    )
    with raises_code("truncated_file", "GSM3"):
        read_rows([tmp_path / "a"])


@pytest.mark.parametrize("name", examples.FORMATS)
def test_corrupt_file_yields_samples_or_input_error(name, tmp_path):
    path = examples.write_format(name, tmp_path)[0]
    original = path.read_bytes()
    noise = st.binary(max_size=4) | st.sampled_from([b"\n", b"\t", b"^", b"!", b'"', b"=", b"<"])

    @settings(max_examples=40)
    @given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), noise), min_size=1, max_size=4))
    def check_edits(edits):
        content = original
        for position, length, inserted in edits:
            start = int(position * len(content))
            content = content[:start] + inserted + content[start + length :]
        path.write_bytes(content)
        with contextlib.suppress(InputError):
            assert len(read_rows([path])) <= len(examples.SAMPLES) + len(edits)

    check_edits()


def test_limits_are_enforced_while_reading(tmp_path, monkeypatch):
    path = tmp_path / "a.gz"
    path.write_bytes(
        gzip.compress(b"^SERIES = GSE1\n" + b"x" * 2**20) + gzip.compress(b"x" * 2**20) * 8
    )
    monkeypatch.setattr(text, "MAX_LINE_LENGTH", 2**20)
    with raises_code("line_too_long"):
        read_rows([path])
    path.write_bytes(
        gzip.compress(b"^SERIES = GSE1\n") + gzip.compress((b"x" * 999 + b"\n") * 9999) * 99
    )
    monkeypatch.setattr(text, "MAX_COMPRESSION_RATIO", 1)
    with raises_code("compression_ratio_exceeded"):
        read_rows([path])
    path.write_text(examples.make_family_soft())
    monkeypatch.setattr(text, "MAX_METADATA_SIZE", 100)
    with raises_code("metadata_too_large"):
        read_rows([path])


@pytest.mark.parametrize(
    "column",
    ["cell type:ch1", "characteristics_ch1.0.cell type", "Characteristics[cell type]", "Cell Type"],
)
def test_reads_one_tag_per_column(column):
    frame = pd.DataFrame({"source_name_ch1": ["blood"], column: ["CD8"]})
    assert curate_label(frame)["coarse"][0] == "cd8_t"


def test_matches_columns_by_accession_then_unique_title():
    titles = {"GSM1": "a", "GSM12": "b", "GSM3": "1-12 x", "GSM4": "11-2 x", "GSM5": "twin"}
    titles |= {"GSM6": "twin", "GSM7": "CD4+", "GSM8": "CD4-", "GSM9": None}
    columns = ["gsm12_a.CEL", "a", "X1.12.x", "twin", "CD4+", "CD4.", "GSM99"]
    assert match_columns(columns, titles) == {
        "GSM12": "gsm12_a.CEL",
        "GSM1": "a",
        "GSM3": "X1.12.x",
        "GSM7": "CD4+",
    }


@pytest.mark.parametrize("line", ["!Sample_note without separator", "text without a marker"])
def test_malformed_soft_line_is_reported_by_number(line, tmp_path):
    path = tmp_path / "sample.soft"
    path.write_text(f"^SAMPLE = GSM1\n!Sample_title = a\n{line}\n!Sample_data_row_count = 0\n")
    [actual] = read_annotations(path)
    assert actual.samples["title"].to_pylist() == ["a"]
    assert [(note.code, "line 3;" in note) for note in actual.notes] == [("malformed_lines", True)]


def test_public_soft_files_have_no_malformed_lines(shared):
    for path in (shared / "geo/files").glob("*/G*.soft.gz"):
        assert not read_soft(path).notes, path.name
