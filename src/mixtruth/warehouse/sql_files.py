"""SQL text: schema.sql, the saved queries, and quoting."""

from pathlib import Path

from mixtruth.core.errors import build_unknown_name_error

# The files are inside the wheel, or at the root of a checkout.
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_SQL_DIRECTORY = (
    _PACKAGE_DIRECTORY / "sql"
    if (_PACKAGE_DIRECTORY / "sql").is_dir()
    else _PACKAGE_DIRECTORY.parents[1]
)


def read_schema() -> str:
    return (_SQL_DIRECTORY / "schema.sql").read_text(encoding="utf-8")


def read_saved_queries() -> dict[str, str]:
    paths = sorted((_SQL_DIRECTORY / "queries").glob("*.sql"))
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}


def read_saved_query(name: str) -> str:
    queries = read_saved_queries()
    stem = name.removesuffix(".sql").replace("-", "_")
    if stem not in queries:
        raise build_unknown_name_error("query", name, queries)
    return queries[stem]


def quote_literal(value: object) -> str:
    """Quote `value` as a string, for statements that accept no parameters."""
    return "'" + str(value).replace("'", "''") + "'"


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
