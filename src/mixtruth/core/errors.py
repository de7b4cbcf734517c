"""Errors that the user can fix. A message gives the actual value, the expected one and the fix."""

import difflib
import re
from collections.abc import Iterable
from itertools import islice


class MixtruthError(Exception):
    """An error that the user can fix; the command line prints it without a traceback.

    Parameters
    ----------
    message
        The actual value, the expected value and the fix.
    code
        A snake_case identifier of the cause, such as `too_few_genes`, which is kept as the
        attribute `code`. Match on it instead of on `message`, whose wording can change.
    """

    def __init__(self, message: str = "", *, code: str = "error") -> None:
        super().__init__(message)
        self.code = code


class InputError(MixtruthError):
    """A file, table, name or option is invalid or ambiguous."""


class NotApplicableError(MixtruthError):
    """A method cannot run on this input. A benchmark skips it and stores the reason."""


class DownloadError(MixtruthError):
    """A remote file is unavailable, or its checksum is not the expected one."""


class WorkspaceError(MixtruthError):
    """The workspace cannot be opened or written."""


class ClusterError(MixtruthError):
    """The Dask scheduler or a worker failed, as opposed to the submitted task."""


def format_examples(items: Iterable[object], limit: int = 3) -> str:
    """Quote the first `limit` items for a message."""
    quoted = [repr(str(item)) for item in islice(items, limit + 1)]
    return ", ".join(quoted[:limit]) + (", ..." if len(quoted) > limit else "")


def build_unknown_name_error(
    kind: str, name: str, valid_names: Iterable[str], *, code: str | None = None
) -> InputError:
    """Build the error for an invalid `name`, with the closest of `valid_names` as a suggestion.

    `code` defaults to `unknown_KIND`, such as `unknown_cell_type`.
    """
    names = list(valid_names)
    matches = difflib.get_close_matches(name.lower(), names, n=1)
    suggestion = f" Did you mean {matches[0]!r}?" if matches else ""
    choices = f"Choose from: {format_examples(names, 30)}." if names else "There are none yet."
    code = code or "unknown_" + re.sub(r"\W+", "_", kind.lower())
    return InputError(f"Unknown {kind} {name!r}.{suggestion} {choices}", code=code)
