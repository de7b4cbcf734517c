"""The package's data directory, and atomic file writes."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mixtruth.core.errors import InputError
from mixtruth.core.input_guard import record_output, require_unread

DATA_DIRECTORY = Path(__file__).parents[1] / "data"

PathLike = str | os.PathLike[str]


def to_file_name(name: str) -> str:
    """Return `name` as one path component that is valid on every system, and is never `..`."""
    return re.sub(r'[<>:"/\\|?*]|^[.~-]|[. ]$', "_", name)


@contextmanager
def write_file_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block raises no exception."""
    target = Path(path)
    # The suffix is preserved, because writers select the format by it.
    temporary_path = target.with_name(f".{secrets.token_hex(4)}-{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary_path
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}.", code="write_failed"
        ) from error


@contextmanager
def write_output_file(path: PathLike) -> Iterator[Path]:
    """Write a user's output atomically. Raise `InputError` if the command has read that file."""
    with write_file_atomically(path) as temporary_path:
        yield temporary_path
        require_unread(Path(path))  # A streamed input is read inside the block.
    record_output(Path(path))
