"""Parsing cytometry column headings into cell type, unit and denominator."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.translation import resolve_labels

HeadingUnit = Literal["percent", "fraction", "count", ""]

_PERCENT = r"%|\b(?:percent(?:age)?s?|pct)\b"
_FRACTION = r"\b(?:fractions?|proportions?)\b"
_RATIO = rf"{_PERCENT}|{_FRACTION}|\bfreq(?:uency|uencies)?\b"
_COUNT = (
    r"#(?!\s*\d)|\b(?:counts?|abs|absolute|number)\b"
    r"|(?:x ?)?(?:10\S*|\b[gk])?\s*(?:/|\bper )\s*(?:[uµμm]?l|mm[23²³])\b"
)
_UNIT_PREFIX = re.compile(rf"^\W*(?:{_RATIO}|{_COUNT})(?:\W*\bof\b)?")
_DENOMINATOR = re.compile(rf"(?:{_RATIO}|\b(?:of|among|within)\b)(?P<denominator>.*)")
_NON_GATE_WORDS = re.compile(
    rf"{_RATIO}|\b(?:of|in|the|all|total|live|alive|viable|single(?:ts?)?|nucleated|cells?|events"
    r"|sample|whole|blood|pbmcs?|mononuclear|tissue|tumou?r)\b"
)
_FLOWJO_PATH = re.compile(r".*/(?=[^/]*\|)")
_TOOL_NAME = (
    r"(?:cibersortx?(?:[-_. ]?abs(?:olute)?)?|timer2?|quantiseq|m?mcp[-_. ]?counter|xcell2?|epic"
    r"|abis|estimate|ips|consensus[-_. ]?tme|svr|lsei|music|bayesprism|dwls|scaden|bisque)"
)
_TOOL_SUFFIX = re.compile(rf"(?P<label>.+?)(?:[_. ]| ?\()(?P<tool>{_TOOL_NAME})\)?", re.IGNORECASE)
_TOOL_PREFIX = re.compile(rf"(?P<tool>{_TOOL_NAME})[_.:] ?(?P<label>.+)", re.IGNORECASE)


def parse_heading_unit(heading: str) -> HeadingUnit:
    """Return the unit that `heading` states, or "" if it states none."""
    text = _normalise_heading(heading)
    if re.search(_PERCENT, text):
        return "percent"
    if re.search(_RATIO, text):
        return "fraction" if re.search(_FRACTION, text) else ""
    return "count" if re.search(_COUNT, text) else ""


def has_parent_gate(heading: str, tree: CellTypeTree = DEFAULT_TREE) -> bool:
    """Return whether the denominator is a gate, as in "% of T cells", instead of the sample."""
    match = _DENOMINATOR.search(_normalise_heading(heading))
    gate = _NON_GATE_WORDS.sub(" ", match["denominator"]) if match else ""
    if "parent" in gate or re.search(r"\bcd(?!45\b)\d", gate):
        return True
    return tree.find_cell_type(gate) not in (None, "leukocyte")


def split_tool_name(heading: str) -> tuple[str, str]:
    """Split a heading of TIMER2 or IOBR, such as "B cell_EPIC", into label and tool (or "")."""
    match = _TOOL_SUFFIX.fullmatch(heading) or _TOOL_PREFIX.fullmatch(heading)
    return (match["label"], match["tool"]) if match else (heading, "")


@lru_cache(maxsize=4096)
def parse_cell_type(label: str, tree: CellTypeTree = DEFAULT_TREE) -> str | None:
    """Return the id in `tree` for `label`, which may include a unit or a tool's name.

    Return None if the label is unknown or is a fraction of a parent gate.
    """
    if is_fraction_of_gate(label, tree):
        return None
    label, _ = split_tool_name(label)
    text = _strip_prefix(label)
    # The denominator can be removed only if it denotes the entire sample.
    if match := _DENOMINATOR.search(text):
        gate = _NON_GATE_WORDS.sub(" ", match["denominator"])
        text = text[: match.start()] + ("" if tree.find_cell_type(gate) == "leukocyte" else gate)
    return tree.find_cell_type(label) or tree.find_cell_type(re.sub(_COUNT, " ", text))


def parse_cell_types(labels: Iterable[str], tree: CellTypeTree = DEFAULT_TREE) -> dict[str, str]:
    """Map each of the labels of one table to its id in `tree`, or else to the normalised label."""
    # The other labels can narrow a type's name to a subset, as CD16+ does to CD14+ monocytes.
    return {
        label: name if tree.find_cell_type(label) else parse_cell_type(label, tree) or name
        for label, name in resolve_labels(labels, tree).items()
    }


def is_fraction_of_gate(label: str, tree: CellTypeTree = DEFAULT_TREE) -> bool:
    """Return whether a cell type's `label` declares it as a fraction of a parent gate."""
    return has_parent_gate(_strip_prefix(label), tree)


def _strip_prefix(label: str) -> str:
    """Remove the text before the cell type: FlowJo's gate path, or "% of"."""
    return _UNIT_PREFIX.sub(" ", _FLOWJO_PATH.sub("", _normalise_heading(label)))


def _normalise_heading(heading: str) -> str:
    return heading.lower().replace("_", " ")
