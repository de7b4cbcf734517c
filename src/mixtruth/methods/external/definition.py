"""The definition of an external method: a Python function, a command or a predictions file."""

import math
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mixtruth.core.errors import InputError
from mixtruth.core.estimates import Kind
from mixtruth.core.files import PathLike

DEFAULT_TIMEOUT_SECONDS = 3600.0


@dataclass(frozen=True, eq=False)
class OwnMethod:
    """Your own method, for `deconvolve`, `Workspace.benchmark` and the studies.

    Pass exactly one of `function`, `command` and `predictions`.

    Parameters
    ----------
    name
        Its name on the leaderboard.
    function
        A callable, `module:function` or `file.py:function`.
    command
        A program and its arguments, which are not passed through a shell.
    predictions
        The path of a table of estimates. If it has several methods, `name` selects one.
    options
        Keyword arguments of `function`, or the values of `{NAME}` placeholders in `command`.
    kind
        `fraction` or `score`. Default: `fraction` if the values are valid fractions.
    time_limit
        The timeout in seconds per dataset. Default: 3600.
    version
        Allows stored results to be reused until `version` or the method's file changes.
    folder
        The working directory, and the base of relative paths. Default: the current directory.
    profiles
        Names of the profile sets that it receives as `training_profiles`.
    """

    name: str
    function: Callable[..., Any] | str | None = None
    command: str | Sequence[str] | None = None
    predictions: PathLike | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    kind: Kind | None = None
    time_limit: float | None = None
    version: str | None = None
    folder: Path = field(default_factory=Path.cwd)
    profiles: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        self._validate_source()
        if self.kind not in (None, "fraction", "score"):
            message = f"kind must be 'fraction' or 'score', not {self.kind!r}."
            raise self._build_error("invalid_kind", message)
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, int | float) and 0 < limit < math.inf):
            message = f"time_limit must be a positive number of seconds, not {limit!r}."
            raise self._build_error("invalid_time_limit", message)
        for key in self.options if self.function is None else ():
            is_in_input_csv = key == "cancer_type" and self.command is not None
            if not (is_in_input_csv or self.has_placeholder(key)):
                message = f"the option {key!r} is unused; a command requires {{{key}}}."
                raise self._build_error("unused_option", message)

    def _validate_source(self) -> None:
        if sum(x is not None for x in (self.function, self.command, self.predictions)) != 1:
            message = "pass exactly one of function, command and predictions."
            raise self._build_error("invalid_method_source", message)
        if not isinstance(self.predictions, str | os.PathLike | None):
            message = f"predictions must be a path, not a {type(self.predictions).__name__}."
            raise self._build_error("invalid_method_source", message)
        if self.function is not None and not callable(self.function):
            module, _, name = str(self.function).rpartition(":")
            if not (module and name):
                message = f"function must be file.py:name or module:name, not {self.function!r}."
                raise self._build_error("invalid_function_name", message)
        if self.command is not None and not self.arguments:
            raise self._build_error("invalid_command", "the command is empty.")
        if self.file and not self.file.is_file():
            raise self._build_error("file_not_found", f"there is no file {self.file}.")

    def _build_error(self, code: str, message: str) -> InputError:
        return InputError(f"Method {self.name!r}: {message}", code=code)

    def has_placeholder(self, name: str) -> bool:
        return any(f"{{{name}}}" in argument for argument in self.arguments)

    @property
    def timeout_seconds(self) -> float:
        return self.time_limit or DEFAULT_TIMEOUT_SECONDS

    @property
    def arguments(self) -> list[str]:
        if not isinstance(self.command, str):
            return [str(argument) for argument in self.command or ()]
        try:
            return shlex.split(self.command)
        except ValueError as error:
            message = f"cannot split the command {self.command!r}: {error}."
            raise self._build_error("invalid_command", message) from error

    @property
    def file(self) -> Path | None:
        """The predictions file, or the Python file that defines the function."""
        module = self.function.rpartition(":")[0] if isinstance(self.function, str) else ""
        path = self.predictions or (module if module.endswith(".py") else None)
        return Path(self.folder, Path(path).expanduser()).absolute() if path else None

    @property
    def description(self) -> str:
        """A phrase that identifies the function, command or file. It is part of the fingerprint."""
        if callable(self.function):
            name = getattr(self.function, "__qualname__", type(self.function).__name__)
            return f"the function {name}"
        if self.function:
            return f"the function {self.function}"
        if self.command:
            return f"the command {shlex.join(self.arguments)}"
        return f"the predictions in {Path(self.predictions or '').name}"
