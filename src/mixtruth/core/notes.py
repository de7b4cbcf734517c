"""Notes: messages that accompany a result."""

from collections.abc import Iterable
from typing import Any, Literal, Self

Severity = Literal["info", "warning"]
"""`info` reports what was inferred or done; `warning` limits how a result may be used."""

UNCLASSIFIED = "unclassified"
"""The code of a note that was stored in workspace format 1, which kept only messages."""


class Note(str):
    """A message with a stable code and a severity. It is a `str` equal to its message.

    Parameters
    ----------
    code
        A snake_case identifier, such as `leakage`. Match on it instead of on the message.
    severity
        `info` or `warning`.
    message
        One or more complete sentences.
    """

    code: str
    severity: Severity

    def __new__(cls, code: str, severity: Severity, message: str) -> Self:
        note = super().__new__(cls, message)
        note.code, note.severity = code, severity
        return note

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, self.severity, self.message)

    @property
    def message(self) -> str:
        return str(self)

    def add_prefix(self, prefix: str) -> Note:
        """Return a copy whose message starts with `prefix`; concatenation would drop the code."""
        return Note(self.code, self.severity, prefix + self.message)


def find_note(notes: Iterable[Note], code: str) -> Note | None:
    """Return the first of `notes` that has `code`, or None."""
    return next((note for note in notes if note.code == code), None)
