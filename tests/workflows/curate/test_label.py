import pandas as pd
import pytest

from mixtruth import curate_label
from mixtruth.io.tables import batches, delimited
from mixtruth.io.tables.reader import read_table
from tests.geo import examples


@pytest.mark.parametrize("extension", ["tsv", "csv.gz", "parquet", "xlsx"])
def test_rows_and_columns_are_kept_and_stale_labels_replaced(cli, tmp_path, monkeypatch, extension):
    monkeypatch.setattr(batches, "BATCH_ROW_COUNT", 2)
    source = examples.make_table().assign(Coarse="stale", code=["007", "NA", 'a "b"\tc'])
    source.to_parquet(tmp_path / "in.parquet")
    out = tmp_path / f"out.{extension}"
    result = cli("curate", "label", tmp_path / "in.parquet", "--out", out)
    assert result.err == "3 samples: 2 labelled, 1 unmatched.\n"
    labelled = read_table(out)
    expected = source.rename(columns={"Coarse": "coarse"}).assign(coarse=["monocytic", "b", "none"])
    assert labelled.iloc[:, : source.shape[1]].to_dict("split") == expected.to_dict("split")
    assert list(labelled["fine"]) == ["monocyte", "naive_b", "none"]
    assert read_table(curate_label(out)).to_dict("split") == labelled.to_dict("split")


def test_columns_of_any_type_are_written_as_text(cli, tmp_path):
    source = {"title": ["a,b", "two\nlines"], "a,n": pd.array([1, None]), "x": [0.1, 2.0]}
    pd.DataFrame(source).to_parquet(tmp_path / "in.parquet")
    cli("curate", "label", tmp_path / "in.parquet", "--out", tmp_path / "out.csv")
    labelled = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)[list(source)]
    assert labelled.to_numpy().tolist() == [["a,b", "1", "0.1"], ["two\nlines", "", "2"]]


def test_reads_long_text_table_in_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROW_COUNT", 50)
    monkeypatch.setattr(delimited, "_CHUNK_CHARACTERS", 500)
    pd.concat([examples.make_table()] * 100).to_csv(tmp_path / "in.csv", sep=";", index=False)
    assert list(curate_label(tmp_path / "in.csv")["coarse"]) == ["monocytic", "b", "none"] * 100


def test_preserves_index_and_does_not_mutate_frame():
    source = pd.DataFrame({"title": [1, "x"], "source_name": [None, "HUVEC"]}, index=["p", "q"])
    assert curate_label(source)["fine"].to_dict() == {"p": "none", "q": "endothelial"}
    assert list(source) == ["title", "source_name"]


def test_table_from_geo_file_gets_the_same_labels(tmp_path):
    labelled = curate_label(examples.write_format("miniml", tmp_path)[0])
    assert list(labelled["characteristics"]) == list(examples.make_table()["characteristics"])
    assert list(labelled["fine"]) == list(curate_label(labelled)["fine"])


def test_invalid_input_exits_2_and_writes_nothing(cli, tmp_path):
    (tmp_path / "in.tsv").write_text("gene\tvalue\nCD4\t1\n")
    result = cli("curate", "label", tmp_path / "in.tsv", "--out", tmp_path / "out.tsv")
    assert result.code == 2 and "title, source_name and characteristics" in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["in.tsv"]
