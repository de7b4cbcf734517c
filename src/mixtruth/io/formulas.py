"""Text that a spreadsheet would evaluate, such as `=A1`, has a leading apostrophe in a CSV file."""

import re

import pyarrow as pa
import pyarrow.compute as pc

# Including leading apostrophes makes the escape reversible.
_FORMULA = r"'*[=+\-@]"
_ESCAPED_FORMULA = re.compile(f"'{_FORMULA}")
_NUMBER_OR_SIGN = r"^[-+]+$|^[-+](?:[\d.]+(?:[eE][-+]?\d+)?%?|inf)$"


def escape_formulas(cells: pa.Array) -> pa.Array:
    is_formula = pc.match_substring_regex(cells, f"^{_FORMULA}")
    if not is_formula.true_count:
        return cells
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(cells, _NUMBER_OR_SIGN))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _ESCAPED_FORMULA.match(cell) else cell


def unescape_formula_cells(cells: pa.Array) -> pa.Array:
    if not pc.starts_with(cells, "'").true_count:
        return cells
    return pc.replace_substring_regex(cells, f"^'({_FORMULA})", r"\1")
