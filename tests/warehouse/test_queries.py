import shutil
import sys

import duckdb
import pytest

from tests.assertions import raises_code
from tests.toy import TYPES, count_table_rows


def test_leaderboard_and_best_method_queries(benchmarked):
    leaderboard = benchmarked.query("leaderboard")
    assert leaderboard["method"].tolist() == ["epic", "mcp_counter", "consensus"]
    assert benchmarked.query("best_method_per_cell_type")["cell_type"].tolist() == TYPES


def test_head_to_head_matches_leaderboard_bayes_factor(benchmarked):
    first, second = benchmarked.query("leaderboard").head(2).itertuples()
    pairs = benchmarked.query("head-to-head").set_index(["entrant", "rival"])
    assert pairs.loc[(first.entrant, second.entrant), "bayes_factor"] == second.bayes_factor


def test_method_across_runs_filters_by_variable(benchmarked, toy):
    benchmarked.benchmark(methods=toy.methods, types=["b"], bootstraps=10)
    rows = benchmarked.query("method_across_runs", method="mcp_counter")
    assert rows["benchmark_id"].tolist() == [2, 1]
    assert benchmarked.query("method_across_runs", method="'; DROP TABLE runs; --").empty
    assert set(benchmarked.query("leaderboard", benchmark_id="1")["benchmark_id"]) == {1}


def test_worst_samples_finds_swapped_labels(benchmarked, toy):
    swapped = [toy.truth["b"].idxmax(), toy.truth["b"].idxmin()]
    truth = toy.truth.rename(index=dict(zip(swapped, swapped[::-1], strict=True)))
    toy.add_to_workspace(benchmarked, "swapped", truth=truth.reset_index())
    benchmarked.benchmark(["swapped"], toy.methods, bootstraps=0)
    assert set(benchmarked.query("worst_samples", samples=2)["sample"]) == set(swapped)


def test_rejects_unknown_query_or_variable(benchmarked):
    with raises_code("unknown_query", "'leaderboard'"):
        benchmarked.query("leaderbord")
    with raises_code("unknown_variable", "name", "benchmark_id"):
        benchmarked.query("leaderboard", name=1)


def test_sql_is_read_only_by_default(benchmarked, cli):
    before = count_table_rows(benchmarked)
    arguments = ("sql", "DELETE FROM run_values", "--workspace", benchmarked.path)
    result = cli(*arguments)
    assert (result.code, count_table_rows(benchmarked)) == (2, before)
    assert "--write" in result.err
    assert cli(*arguments, "--write").code == 0
    assert count_table_rows(benchmarked)["run_values"] == 0


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT 1; COPY (SELECT 1) TO '{}' (FORMAT csv)",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{}' (FORMAT csv)",
        "PREPARE later AS COPY (SELECT 1) TO '{}' (FORMAT csv); EXECUTE later",
        "ATTACH '{}.other' AS other (READ_WRITE)",
        "ATTACH '{}.other' AS other (READ_ONLY false)",
    ],
)
def test_read_only_sql_rejects_file_writes(benchmarked, statement):
    with raises_code("write_not_allowed", "--write"):
        benchmarked.sql(statement.format(benchmarked.warehouse.database_path))
    assert len(benchmarked.query("leaderboard")) == 3


def test_read_only_sql_allows_explain_and_read_only_attach(benchmarked, tmp_path):
    other = shutil.copy(benchmarked.warehouse.database_path, tmp_path / "copy.duckdb")
    assert len(benchmarked.sql(f"ATTACH '{other}' AS other (READ_ONLY); FROM other.entrants")) == 3
    assert not benchmarked.sql("EXPLAIN ANALYZE FROM leaderboard").empty


def test_sql_accepts_leading_comment_and_returns_integer_sums(benchmarked, cli):
    statement = "-- A comment\nSELECT sum(n_samples) AS n FROM datasets"
    assert cli("sql", statement, "--workspace", benchmarked.path).out == "n\n12\n"


def test_terminal_output_is_truncated(benchmarked, cli, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    statement = "SELECT range(500) AS draws, 'abc'::BLOB AS file FROM range(2001)"
    result = cli("sql", statement, "--workspace", benchmarked.path)
    assert result.out.count("(500 in all)") == result.out.count("(3 bytes)") == 2000
    assert "of 2,001 rows" in result.err


def test_terminal_output_shows_multiline_text(benchmarked, cli, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    statement = "SELECT 7 AS id, NULL AS reason, 'one\ntwo' || chr(27) AS log"
    result = cli("sql", statement, "--workspace", benchmarked.path)
    assert result.out == "id      7\nlog     one\n        two\\x1b\n"


@pytest.mark.parametrize("statement", ["SELEKT 1", "FROM nowhere", "", "SELECT 'a'::INT", "-- a"])
def test_invalid_sql_prints_an_error(benchmarked, cli, statement):
    result = cli("sql", "--workspace", benchmarked.path, "--", statement)
    assert (result.code, result.out) == (2, "")
    assert result.err.startswith("Error: The query")


def test_parquet_export_is_importable(benchmarked, tmp_path):
    directory = benchmarked.export(tmp_path / "O'Neil's export")
    with duckdb.connect() as connection:
        literal = str(directory).replace("'", "''")
        connection.execute(f"IMPORT DATABASE '{literal}'")
        imported = connection.execute("SELECT pearson FROM leaderboard").df()
    assert imported.equals(benchmarked.sql("SELECT pearson FROM leaderboard"))
    with raises_code("directory_not_empty", directory):
        benchmarked.export(directory)
