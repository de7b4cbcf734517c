"""Users' tags on benchmarks and studies."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mixtruth.core.errors import InputError
from mixtruth.warehouse.database import Connection

if TYPE_CHECKING:
    from mixtruth.warehouse.transaction import Transaction

# The MLflow mirror writes these tags itself.
RESERVED_KEYS = ("warehouse_id", "best", "leakage", "note", "failed", "skipped", "flagged")
_RESERVED_PREFIXES = ("mlflow.", "mixtruth.")
_KEY_PATTERN = re.compile(r"\w[\w.-]{0,99}")


def validate_tags(tags: Mapping[str, Any] | None) -> dict[str, str]:
    """Return `tags` with text values. Raise `InputError` for a key that MLflow cannot store."""
    if not isinstance(tags, Mapping | None):
        raise InputError(
            f"`tags` must be a mapping such as {{'project': 'pilot'}}, not {tags!r}.",
            code="invalid_tag",
        )
    for key in tags or {}:
        if not (isinstance(key, str) and _KEY_PATTERN.fullmatch(key)):
            raise InputError(
                f"The tag key {key!r} is invalid. Use up to 100 letters, digits, '_', '.' and '-'.",
                code="invalid_tag",
            )
        if key in RESERVED_KEYS or key.startswith(_RESERVED_PREFIXES):
            raise InputError(
                f"The tag key {key!r} is reserved. Choose another, such as 'my_{key}'.",
                code="reserved_tag",
            )
    return {key: str(value) for key, value in (tags or {}).items()}


def save_tags(transaction: Transaction, owner: str, owner_id: int, tags: Mapping[str, str]) -> None:
    """Store `tags` on a benchmark or study, replacing any of the same key."""
    for key, value in tags.items():
        row = [owner, owner_id, key]
        transaction.execute("DELETE FROM tags WHERE owner = ? AND owner_id = ? AND key = ?", row)
        transaction.execute("INSERT INTO tags VALUES (?, ?, ?, ?)", [*row, value])


def load_tags(connection: Connection, owner: str, owner_id: int) -> dict[str, str]:
    query = "SELECT key, value FROM tags WHERE owner = ? AND owner_id = ? ORDER BY key"
    return dict(connection.execute(query, [owner, owner_id]).fetchall())
