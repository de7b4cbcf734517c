import pytest

from mixtruth.io import sources
from mixtruth.io.sources import read_text
from tests.assertions import raises_code


@pytest.mark.parametrize(
    "name", ["γδ T", "样本一", "É", "CD4⁺ T \u2013 1", "±°", "😀", "1\u00a0234"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_decodes_names_exactly(name, encoding, tmp_path):
    text = f"gene,{name}\n" + "CD8A,12.5\n" * 3
    (tmp_path / "table.csv").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "table.csv") == text


def test_head_may_end_inside_a_character(tmp_path, monkeypatch):
    text = "gene,µ1,µ2\nCD8A,1,2\n"
    monkeypatch.setattr(sources, "_HEAD_BYTES", len("gene,µ1,µ".encode()) - 1)
    (tmp_path / "table.csv").write_bytes(text.encode())
    assert read_text(tmp_path / "table.csv") == text


def test_invalid_bytes_are_never_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_HEAD_BYTES", 20)
    (tmp_path / "table.csv").write_bytes("gene,µ\n".encode() + b"CD8A,1\n" * 9 + b"M\xfcller,2\n")
    with raises_code("undecodable_text", "table.csv", r"M\xfcller"):
        read_text(tmp_path / "table.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_decodes_first_accent_after_the_head(encoding, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_HEAD_BYTES", 40)
    text = "gene,description\n" + "CD8A,antigen\n" * 9 + "SSB,Sjögren\u2019s antigen é"
    (tmp_path / "table.csv").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "table.csv") == text
