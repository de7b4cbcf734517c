"""Refusing an output that would overwrite a file that the same command reads.

An audit hook sees every file that Python opens, so no command has to list its inputs. Code that
lets a native library open a file first calls `record_input`.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from mixtruth.core.errors import InputError

type _FileId = tuple[int, int]
"""Device and inode, which links and other spellings of a path share."""


@dataclass
class _Guard:
    input_paths: set[str] = field(default_factory=set)
    existing_outputs: dict[_FileId, Path] = field(default_factory=dict)
    """Declared outputs that have yet to be replaced."""
    declared_paths: set[Path] = field(default_factory=set)
    written_ids: set[_FileId | None] = field(default_factory=set)


_active_guard: ContextVar[_Guard | None] = ContextVar("active_guard", default=None)


@contextmanager
def protect_inputs() -> Iterator[None]:
    """Record the files that the block reads, and refuse outputs that would replace one."""
    _install_audit_hook()
    with _active_guard.set(_Guard()):
        yield


def has_existing_outputs() -> bool:
    """Return whether a declared output exists, and so could be an input."""
    guard = _active_guard.get()
    return guard is not None and bool(guard.existing_outputs)


def declare_output(path: Path) -> None:
    """Declare `path` before any work, so that the command stops as soon as it reads that file."""
    if (guard := _active_guard.get()) is None:
        return
    file_id = _get_file_id(path)
    if path.resolve() in guard.declared_paths or file_id in guard.existing_outputs:
        raise _build_overwrite_error(path, "another output")
    require_unread(path)
    guard.declared_paths.add(path.resolve())
    if file_id is not None:
        guard.existing_outputs[file_id] = path


def record_input(path: str | os.PathLike[str]) -> None:
    """Record that `path` is read. Raise `InputError` if it is a declared output."""
    if (guard := _active_guard.get()) is None:
        return
    if (file_id := _get_file_id(path)) is None or file_id in guard.written_ids:
        return
    guard.input_paths.add(os.fspath(Path(path).absolute()))
    if file_id in guard.existing_outputs:
        raise _build_overwrite_error(guard.existing_outputs[file_id], "an input")


def require_unread(path: Path) -> None:
    """Raise `InputError` if the file at `path` has been read."""
    guard, file_id = _active_guard.get(), _get_file_id(path)
    if guard and file_id is not None and file_id in map(_get_file_id, tuple(guard.input_paths)):
        raise _build_overwrite_error(path, "an input")


def record_output(path: Path) -> None:
    """Record that `path` has been written. Reading it back does not make it an input."""
    if guard := _active_guard.get():
        guard.written_ids.add(_get_file_id(path))
        # The file system can reuse the inode of the replaced file.
        guard.existing_outputs = {
            file_id: output
            for file_id, output in guard.existing_outputs.items()
            if _get_file_id(output) == file_id
        }


@cache
def _install_audit_hook() -> None:
    def record_open(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(path := arguments[0], int):
            is_read = not arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
            if is_read and not (name := os.fsdecode(path)).endswith(".pyc"):
                record_input(name)

    sys.addaudithook(record_open)


def _get_file_id(path: str | os.PathLike[str]) -> _FileId | None:
    try:
        status = Path(path).stat()
    except OSError, ValueError:
        return None
    return status.st_dev, status.st_ino


def _build_overwrite_error(path: Path, role: str) -> InputError:
    return InputError(
        f"{path} is {role} of this command, and would be overwritten. Choose another output path.",
        code="output_overwrites_input",
    )
