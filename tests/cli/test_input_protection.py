import pandas as pd
import pytest

from mixtruth.core.input_guard import declare_output, protect_inputs
from mixtruth.io.writers import write_table
from tests.assertions import raises_code


@pytest.fixture
def table_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "inputs" / "t.tsv").parent.mkdir()
    path.write_text("sample\tb\nS1\t0.1\n")
    return path


def assert_refused(cli, path, *arguments):
    content = path.read_bytes()
    result = cli(*arguments)
    assert (result.code, path.read_bytes()) == (2, content)
    assert "is an input of this command" in result.err


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_rejects_undeclared_output_that_links_to_input(table_path, link):
    getattr(link_path := table_path.with_name("link.tsv"), link)(table_path)
    with protect_inputs(), raises_code("output_overwrites_input", table_path):
        write_table(pd.read_csv(link_path), table_path)
    assert sorted(path.name for path in table_path.parent.iterdir()) == ["link.tsv", "t.tsv"]


def test_replaces_unread_output_and_reads_it_back(table_path):
    with protect_inputs():
        declare_output(table_path)
        for value in (1, 2):
            write_table(pd.DataFrame({"x": [value]}), table_path)
            assert table_path.read_text() == f"x\n{value}\n"


def test_rejects_two_outputs_with_one_path(table_path):
    with protect_inputs(), raises_code("output_overwrites_input", "another output"):
        for name in ("new.tsv", "inputs/../new.tsv"):
            declare_output(table_path.parents[1] / name)


@pytest.mark.parametrize(
    "source", ["'inputs/t.tsv'", "read_csv('inp' || 'uts/*.tsv')", "read_text('inputs/t.tsv')"]
)
def test_sql_keeps_its_input(cli, benchmarked, table_path, source):
    arguments = ["--workspace", benchmarked.path, "--out", table_path]
    assert_refused(cli, table_path, "sql", f"SELECT * FROM {source}", *arguments)
    assert cli("sql", "SELECT 1 AS x", *arguments).code == 0
    assert table_path.read_text() == "x\n1\n"


def test_benchmark_keeps_predictions(cli, benchmarked, table_path):
    arguments = ["--method", f"predictions:{table_path}", "--workspace", benchmarked.path]
    assert_refused(cli, table_path, "benchmark", *arguments, "--out", table_path)


def test_deconvolve_keeps_signature_and_files_of_directory(cli, toy, table_path):
    arguments = [
        toy.directory / "expression.tsv",
        "--method",
        f"cibersort:{table_path}",
        "--out",
        table_path,
    ]
    assert_refused(cli, table_path, "deconvolve", *arguments)
    for name in ("t.tsv", "u.tsv"):
        table_path.with_name(name).write_text("CD4\t10\nCD8A\t20\nCD19\t5\n")
    assert_refused(cli, table_path, "deconvolve", table_path.parent, "--out", table_path)
