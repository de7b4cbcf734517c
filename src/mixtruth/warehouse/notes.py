"""Convert notes to and from their columns in the warehouse."""

from collections.abc import Iterable, Mapping
from itertools import chain, repeat
from typing import Any

import pandas as pd

from mixtruth.core.notes import UNCLASSIFIED, Note

NOTE_COLUMNS = "notes, note_codes, note_severities"


def encode_notes(notes: Iterable[str]) -> dict[str, list[str]]:
    """Return the values of `NOTE_COLUMNS`. A plain string is stored as an unclassified note."""
    typed = [note if isinstance(note, Note) else Note(UNCLASSIFIED, "info", note) for note in notes]
    return {
        "notes": [note.message for note in typed],
        "note_codes": [note.code for note in typed],
        "note_severities": [note.severity for note in typed],
    }


def decode_notes(row: Mapping[str, Any]) -> tuple[Note, ...]:
    """Invert `encode_notes`. A message without a code becomes an unclassified note."""
    codes = chain(row.get("note_codes", ()), repeat(UNCLASSIFIED))
    severities: Iterable[Any] = chain(row.get("note_severities", ()), repeat("info"))
    return tuple(map(Note, codes, severities, row["notes"], strict=False))


def build_note_table(notes: Iterable[str]) -> pd.DataFrame:
    """Return the rows of `study_notes` for `notes`."""
    columns = encode_notes(notes).values()
    return pd.DataFrame(dict(zip(("note", "code", "severity"), columns, strict=True)))


def parse_note_table(table: pd.DataFrame) -> tuple[Note, ...]:
    """Invert `build_note_table`."""
    return tuple(map(Note, table["code"], table["severity"], table["note"], strict=True))
