"""Matching the names that users type, regardless of case, punctuation and spelling variant."""

import re
from collections.abc import Collection

from mixtruth.core.errors import build_unknown_name_error

SPELLING_ALIASES = {
    "accept-license": "accept-licence",
    "count": "counts",
    "microarray": "array",
    "rpkm": "fpkm",
    "tumor": "tumour",
}
"""The canonical spelling of option names and values."""


def normalise_name(name: object) -> str:
    """Remove case, spaces and punctuation from `name`."""
    return re.sub(r"[\W_]", "", str(name).casefold())


def parse_choice[Choice: str](kind: str, value: object, choices: Collection[Choice]) -> Choice:
    """Return the one of `choices` that `value` spells. Raise `InputError` if there is none."""
    key = normalise_name(value)
    for choice in choices:
        if normalise_name(choice) in (key, SPELLING_ALIASES.get(key)):
            return choice
    raise build_unknown_name_error(kind, str(value), choices)
