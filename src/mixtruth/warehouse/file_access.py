"""The files that a user's SQL reads and writes. A read-only connection restricts neither."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise

import duckdb
from duckdb import DuckDBPyConnection as Connection

from mixtruth.core.input_guard import has_existing_outputs, record_input

_WRITING_KEYWORDS = {"COPY", "EXPORT", "INSTALL", "ATTACH"}
_ALLOWED_SETTINGS = [
    *("threads", "memory_limit", "TimeZone", "default_order", "default_null_order"),
    *("preserve_insertion_order", "explain_output", "integer_division", "file_search_path"),
]
"""Settings that name no output file."""


def can_write_files(statement: duckdb.Statement) -> bool:
    """Return whether `statement` is, or wraps as EXPLAIN does, a statement that writes a file."""
    query = statement.query.encode()  # Token offsets count bytes.
    tokens = [*duckdb.tokenize(statement.query), (len(query), None)]
    words = [
        (start, query[start:end].decode().strip().upper())
        for (start, token_type), (end, _) in pairwise(tokens)
        if token_type != duckdb.token_type.comment
    ]
    for index, (start, word) in enumerate(words):
        if word in _WRITING_KEYWORDS and _is_statement(query[start:].decode()):
            following = [text for _, text in words[index:] if text != ";"]
            has_options = any("(" in text for text in following if not text.startswith("'"))
            if word != "ATTACH" or (has_options and following[-3:] != ["(", "READ_ONLY", ")"]):
                return True
    return statement.type.name in ("COPY", "COPY_DATABASE", "EXPORT")


def lock_settings(connection: Connection) -> None:
    """Make DuckDB refuse the settings that write files, such as `profiling_output`."""
    # The lock lasts until the last connection closes, so another thread may have set it.
    for statement in (
        "SET allow_persistent_secrets = false",
        f"SET allowed_configs = {_ALLOWED_SETTINGS}",
        "SET lock_configuration = true",
    ):
        with suppress(duckdb.InvalidInputException):
            connection.execute(statement)


@contextmanager
def record_opened_files(connection: Connection) -> Iterator[None]:
    """Pass each file that DuckDB opens in the block to `record_input`."""
    if not has_existing_outputs():
        yield
        return
    connection.execute("CALL enable_logging('FileSystem')")
    yield
    paths = connection.execute("SELECT DISTINCT path FROM duckdb_logs_parsed('FileSystem')")
    for (path,) in paths.fetchall():
        record_input(path)


def _is_statement(text: str) -> bool:
    try:
        duckdb.extract_statements(text)
    except duckdb.ParserException:
        return False
    return True
