import pytest

from tests.assertions import raises_code


@pytest.fixture
def output_directory(tmp_path, monkeypatch):
    (directory := tmp_path / "outputs").mkdir()
    monkeypatch.chdir(directory)
    return directory


@pytest.mark.parametrize(
    "query",
    [
        "EXPLAIN ANALYZE /* it's é */ COPY (SELECT 1) TO 'x.csv'",
        "EXPLAIN (ANALYZE) -- it's\nCOPY (SELECT 1) TO 'x.csv'",
        "PREPARE p AS COPY (SELECT 1) TO 'x.csv'; EXECUTE p",
        "COPY (PIVOT (SELECT 1 AS a) ON a) TO 'x.csv'",
        "EXPORT DATABASE 'x'",
        "ATTACH 'x.duckdb' (READ_WRITE)",
        "ATTACH 'x.duckdb' (READ_ONLY false)",
        "PRAGMA enable_profiling; PRAGMA profiling_output = 'x.txt'; SELECT 1",
        "CALL enable_profiling(save_location := 'x.json', format := 'json'); SELECT 1",
        "SET log_query_path = 'x.log'; SELECT 1",
        "SELECT * FROM enable_logging(storage := 'file', storage_path := 'x')",
        "SET lock_configuration = false",
    ],
)
def test_read_only_sql_writes_no_file(benchmarked, output_directory, query):
    with raises_code("write_not_allowed", "--write"):
        benchmarked.sql(query)
    assert not list(output_directory.iterdir())


def test_read_only_sql_allows_queries_and_write_allows_copy(benchmarked, output_directory):
    assert len(benchmarked.sql("EXPLAIN SELECT 'copy' AS copy, 2 AS export /* COPY */"))
    assert (
        benchmarked.sql("SET threads = 1; SET VARIABLE x = 3; SELECT getvariable('x') x").x[0] == 3
    )
    benchmarked.sql("COPY (SELECT 4 AS x) TO 'x.csv'", write=True)
    assert benchmarked.sql("FROM 'x.csv'").x[0] == 4
