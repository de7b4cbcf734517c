"""The warehouse as Parquet, for tools and teams that cannot share a DuckDB file."""

import secrets
import shutil
from pathlib import Path

import duckdb

from mixtruth.core.errors import InputError
from mixtruth.core.files import PathLike
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.sql_files import quote_literal


def export_warehouse(warehouse: Warehouse, folder: PathLike) -> Path:
    """Write every table as Parquet, with the SQL for `IMPORT DATABASE`, to the new `folder`."""
    warehouse.require_exists()
    target = Path(folder).resolve()
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise InputError(
            f"{target} is not an empty directory. Choose a new one.", code="directory_not_empty"
        )
    temporary_directory = target.with_name(f".{secrets.token_hex(4)}-{target.name}")
    with warehouse.read() as connection:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            connection.execute(
                f"EXPORT DATABASE {quote_literal(temporary_directory)} (FORMAT parquet)"
            )
            _make_importable(temporary_directory, target)
            temporary_directory.replace(target)
        except (OSError, duckdb.IOException) as error:
            raise InputError(
                f"Cannot write {target}. Check the free space and permissions there. {error}",
                code="write_failed",
            ) from error
        finally:
            shutil.rmtree(temporary_directory, ignore_errors=True)
    return target


def _make_importable(temporary_directory: Path, target: Path) -> None:
    load_path, schema_path = temporary_directory / "load.sql", temporary_directory / "schema.sql"
    load_path.write_text(
        load_path.read_text("utf-8").replace(
            _escape_path(temporary_directory), _escape_path(target)
        ),
        "utf-8",
    )
    statements = _sort_statements(schema_path.read_text("utf-8"))
    schema_path.write_text("".join(f"{text};\n" for text in statements), "utf-8")


def _sort_statements(script: str) -> list[str]:
    """Split `script` into statements in dependency order; DuckDB sorts views by name."""
    remaining = [part.query.strip("; \n") for part in duckdb.extract_statements(script)]
    ordered: list[str] = []
    with duckdb.connect(config={"enable_external_access": False}) as connection:
        while remaining:
            deferred = []
            for statement in remaining:
                try:
                    connection.execute(statement)
                    ordered.append(statement)
                except duckdb.Error:
                    deferred.append(statement)
            if deferred == remaining:  # a user's view of something outside the warehouse
                break
            remaining = deferred
    return ordered + remaining


def _escape_path(path: Path) -> str:
    return quote_literal(path)[1:-1]
