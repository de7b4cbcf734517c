"""The methods paragraph: a description of what was run for use in a paper, with citations."""

import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any

from mixtruth.methods.external.runner import OWN_REFERENCE
from mixtruth.methods.registry import get_method
from mixtruth.reports.page import Bullets, Section

CHALLENGE = "White et al., Nature Communications 2024, doi:10.1038/s41467-024-50618-0"
_UNSET_VALUES = ("None", "()", "[]")
_LIBRARIES = ("numpy", "scipy", "pandas", "matplotlib")


class Citations:
    """Numbers works in the order in which they are first cited."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def cite(self, work: str) -> str:
        return f"[{self._numbers.setdefault(work, len(self._numbers) + 1)}]"

    def describe_method(self, name: str, reference: str, options: Mapping[str, Any]) -> str:
        set_options = {
            key: value for key, value in options.items() if str(value) not in _UNSET_VALUES
        }
        settings = ", ".join(f"{key}={value}" for key, value in set_options.items())
        if reference == OWN_REFERENCE:
            return f"{name} (supplied by the user{'; ' if settings else ''}{settings})"
        method = get_method(name)
        title, builtin_label = "the mixtruth model", "built-in"
        if name != "mixtruth":
            title, builtin_label = (
                f"{method.title} {self.cite(method.citation)}",
                "mixtruth's built-in",
            )
        reference_label = builtin_label if reference == "builtin" else reference
        return f"{title} ({reference_label} reference{'; ' if settings else ''}{settings})"

    def build_section(self, *sentences: str) -> Section:
        libraries = format_list(f"{name} {version(name)}" for name in _LIBRARIES)
        environment = f"This report was made with Python {platform.python_version()}, {libraries}."
        text = " ".join(filter(None, [*sentences, environment]))
        return Section("Methods", [text, Bullets(list(self._numbers), "numbered")])


def format_list(items: Iterable[str]) -> str:
    """Join the distinct `items` as in "a, b and c"."""
    *leading_items, last = dict.fromkeys(items)
    return f"{', '.join(leading_items)} and {last}" if leading_items else last


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
