"""The mRNA content per cell of each type, which converts mRNA fractions to cell fractions."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from mixtruth.core.cell_types import CellTypeTree
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.notes import Note
from mixtruth.core.translation import derive_translation
from mixtruth.references.reference import Reference

DEFAULT_CONTENT = 0.4
MEASURED_CONTENT = {
    "b": 0.4016,
    "t": 0.3952,
    "nk": 0.4396,
    "monocyte": 1.4196,
    "macrophage": 1.4196,
    "monocytic": 1.4196,
    "neutrophil": 0.13,
}
"""Picograms per cell, as measured by Racle et al. (eLife 2017)."""


def get_mrna_content(
    reference: Reference, outputs: Iterable[str], overrides: Iterable[str] = ()
) -> tuple[np.ndarray, list[Note]]:
    """Return the content of each output, and a note on those that received the default.

    `overrides` ("TYPE:AMOUNT") take precedence over the reference's table `mrna_content`, or over
    `MEASURED_CONTENT` if it has none. A type's amount also applies to its descendants.
    """
    names, tree = list(outputs), reference.tree
    translation = reference.translation or derive_translation(names, additive=False, tree=tree)
    # A translation lists parents first, so each output is mapped to its deepest node.
    nodes = {output: node for node, parts in translation.items() for output in parts}
    user_amounts = _parse_overrides(overrides, names, tree)
    table = reference.tables.get("mrna_content")
    reference_amounts = {} if table is None else table["content"][table["content"] > 0].to_dict()

    content, defaulted_names = [], []
    for name in names:
        node = nodes.get(name) or tree.find_cell_type(name) or name
        lineage = (name, node, *tree.get_ancestors(node))
        amount = _find_amount(user_amounts, lineage) or _find_amount(
            reference_amounts or MEASURED_CONTENT, lineage
        )
        if amount is None and node != "other":
            defaulted_names.append(name)
        content.append(amount or reference_amounts.get("b", DEFAULT_CONTENT))
    message = f"Assumed the mRNA content of a lymphocyte for {format_examples(defaulted_names, 8)}."
    notes = [Note("mrna_content_assumed", "info", message)] if defaulted_names else []
    return np.array(content), notes


def _find_amount(amounts: Mapping[str, float], lineage: Iterable[str]) -> float | None:
    return next((amounts[name] for name in lineage if name in amounts), None)


def _parse_overrides(
    overrides: Iterable[str], outputs: list[str], tree: CellTypeTree
) -> dict[str, float]:
    amounts = {}
    for override in overrides:
        name, _, amount_text = (part.strip() for part in override.rpartition(":"))
        try:
            amount = float(amount_text)
        except ValueError:
            amount = math.nan
        if not name or not 0 < amount < math.inf:
            raise InputError(
                "The option mrna_per_cell takes positive amounts by cell type, such as "
                f"b:0.4,monocyte:1.4, not {override!r}.",
                code="invalid_option_value",
            )
        if (key := name if name in outputs else tree.find_cell_type(name)) is None:
            raise build_unknown_name_error("cell type", name, outputs)
        amounts[key] = amount
    return amounts
