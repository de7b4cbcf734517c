"""Reading one expression source of a series, here or on a worker without access to its files."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mixtruth.core.errors import InputError
from mixtruth.core.expression import Expression
from mixtruth.core.input_options import InputOptions
from mixtruth.execution.pool import WorkerPool
from mixtruth.geo.geoparse import is_geoparse_object, write_geoparse_tables
from mixtruth.io.expression.reader import apply_stored_metadata, read_expression
from mixtruth.io.expression.soft import read_soft_matrix
from mixtruth.io.sources import detect_file_kind, to_path

type SourceReader = Callable[[Any, list[str], InputOptions], Expression]


def read_source(source: Any, samples: list[str], options: InputOptions) -> Expression:
    """Read `source`. From a SOFT file or a GEOparse object, only `samples` are read."""
    if is_geoparse_object(source):
        with TemporaryDirectory() as directory:
            write_geoparse_tables(source, samples, path := Path(directory, "GEOparse.soft"))
            return read_source(path, samples, options)
    if isinstance(source, str | os.PathLike) and detect_file_kind(to_path(source)) == "text":
        source = read_soft_matrix(to_path(source), set(samples)) or source
    return read_expression(source, options)


def read_source_remotely(
    pool: WorkerPool, source: Any, samples: list[str], options: InputOptions
) -> Expression:
    """Run `read_source` on a worker, sending it the content of the files."""
    source, options = apply_stored_metadata(source, options, None)
    task = (_pack_files(source), samples, replace(options, probes=_pack_files(options.probes)))
    return pool.submit(_read_packed_source, task)()


@dataclass(frozen=True)
class _PackedFiles:
    path: Path
    contents: dict[Path, bytes]
    """By path relative to the parent of `path`."""


def _pack_files(source: Any) -> Any:
    if not isinstance(source, str | os.PathLike):
        return source
    is_directory = detect_file_kind(to_path(source)) == "directory"
    path = to_path(source).absolute()
    files = filter(Path.is_file, path.rglob("*", recurse_symlinks=True)) if is_directory else [path]
    return _PackedFiles(path, {file.relative_to(path.parent): file.read_bytes() for file in files})


def _unpack_files(source: Any, directory: Path) -> Any:
    if not isinstance(source, _PackedFiles):
        return source
    for relative_path, content in source.contents.items():
        (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
        (directory / relative_path).write_bytes(content)
    return directory / source.path.name


def _read_packed_source(task: tuple[Any, list[str], InputOptions]) -> Expression:
    source, samples, options = task
    with TemporaryDirectory() as source_directory, TemporaryDirectory() as probe_directory:
        options = replace(options, probes=_unpack_files(options.probes, Path(probe_directory)))
        try:
            expression = read_source(
                _unpack_files(source, Path(source_directory)), samples, options
            )
        except InputError as error:
            message = str(error).replace(source_directory + os.sep, "")
            raise InputError(
                message.replace(probe_directory + os.sep, ""), code=error.code
            ) from None
        return replace(expression, matrix=expression.matrix[:, :])
