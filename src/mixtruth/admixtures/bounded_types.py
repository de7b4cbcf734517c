"""The cell types of a design and their bounds, given the available profiles."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from mixtruth.admixtures.biological import get_published_bounds, select_bounds
from mixtruth.admixtures.bounds import require_feasible
from mixtruth.core.cell_types import CellTypeTree
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.notes import Note
from mixtruth.profiles.type_selection import (
    find_outermost_labels,
    is_within_any,
    require_mixable,
    select_types,
)

MIN_SUM_OF_MAXIMA = 1.25
"""Maxima with a lower sum constrain the fractions of a mixture almost or entirely."""


@dataclass(eq=False, kw_only=True)
class TypeSelector:
    """Resolves a design's options against the profiles' `labels`, and appends to `notes`."""

    labels: list[str]
    tree: CellTypeTree
    level: str | None
    requested_types: Sequence[str] | None
    spiked_types: Sequence[str] | None
    custom_bounds: pd.DataFrame | None
    notes: list[Note]
    excluded_labels: set[str] = field(default_factory=set)
    """Labels whose samples must not represent a group."""

    def select_types(self, excluded_types: Sequence[str] = ()) -> list[str]:
        candidates = select_types(self.labels, self.level, self.requested_types, self.tree)
        types = [name for name in candidates if name not in excluded_types]
        if len(types) < 2:
            raise InputError(
                f"A mixture requires at least 2 cell types, but {len(types)} can be mixed. The "
                f"profiles hold {format_examples(self.labels, 20)}. Add a set with --profiles.",
                code="too_few_cell_types",
            )
        is_default = self.level is None and self.requested_types is None
        if is_default and (groups := self.find_labels_outside(candidates)):
            message = (
                f"Omitted the samples labelled only {format_examples(groups, 10)}, and mixed "
                "those of their subsets."
            )
            self.notes.append(Note("group_labels_omitted", "info", message))
        bounded_types = [] if self.custom_bounds is None else list(self.custom_bounds.index)
        ancestors = {group for name in bounded_types for group in self.tree.get_ancestors(name)}
        spiked_types = require_mixable(self.spiked_types or (), self.labels, self.tree)
        for group in (*(name for name in bounded_types if name not in ancestors), *spiked_types):
            types = self._merge_subsets(group, types)
        return types

    def find_labels_outside(self, types: Sequence[str]) -> list[str]:
        return [label for label in self.labels if not is_within_any(label, types, self.tree)]

    def select_custom_bounds(self, types: list[str], model: pd.DataFrame) -> pd.DataFrame:
        """Return the bounds of the user's `model` for `types`, with notes on unused rows."""
        for name in model.index.difference([*self.tree, *self.labels]):
            raise build_unknown_name_error(
                "cell type in the bounds", name, types, code="unknown_cell_type"
            )
        used_types = {
            name for group in types for name in find_outermost_labels(group, model.index, self.tree)
        }
        if unused_types := [name for name in model.index if name not in used_types]:
            message = (
                f"The bounds of {format_examples(unused_types, 10)} are unused: these mixtures do "
                "not contain those types."
            )
            self.notes.append(Note("unused_bounds", "warning", message))
        if summed_types := [x for x in model.index if x in used_types and x not in types]:
            message = (
                f"The bounds of {format_examples(summed_types, 10)} are summed for their groups, "
                "and do not hold individually. To enforce each, mix those types with --types."
            )
            self.notes.append(Note("bounds_summed", "warning", message))
        bounds = select_bounds(types, model, self.tree)
        if bounds.empty:
            raise InputError(
                f"The bounds are for {format_examples(model.index, 10)}, but the types to mix are "
                f"{format_examples(types, 20)}. Provide bounds for those.",
                code="bounds_mismatch",
            )
        return bounds

    def select_biological_bounds(
        self, types: list[str], *, allow_absent_type: bool = False
    ) -> pd.DataFrame:
        """Return the custom or else the published bounds, for those of `types` that have any.

        With `allow_absent_type`, published maxima must fill a mixture without any one type.
        """
        if self.custom_bounds is None:
            bounds = select_bounds(types, get_published_bounds(), self.tree)
        else:
            bounds = self.select_custom_bounds(types, self.custom_bounds)
        if unbounded_types := [name for name in types if name not in bounds.index]:
            examples = format_examples(unbounded_types, 10)
            if self.requested_types or len(bounds) < 2:
                raise InputError(
                    f"The model has no bounds for {examples}. Provide them with --bounds or "
                    "--proportions, or use the unconstrained design.",
                    code="missing_bounds",
                )
            message = f"Omitted {examples}: the model has no bounds for them."
            self.notes.append(Note("unbounded_types_omitted", "warning", message))
        max_total = bounds["max"].sum() - (bounds["max"].max() if allow_absent_type else 0)
        if self.custom_bounds is None and max_total < MIN_SUM_OF_MAXIMA:
            bounds["max"] = (bounds["max"] * MIN_SUM_OF_MAXIMA / max_total).clip(upper=1)
            message = (
                f"Multiplied the published maxima by {MIN_SUM_OF_MAXIMA / max_total:.2f}, because "
                "these types are only a part of a tumour and must fill the entire mixture."
            )
            self.notes.append(Note("maxima_scaled", "info", message))
        require_feasible(bounds, 1.0)
        return bounds

    def _merge_subsets(self, group: str, types: list[str]) -> list[str]:
        """Replace the subsets of `group` in `types` by it: it is drawn as one and split later."""
        subsets = [name for name in types if group in self.tree.get_ancestors(name)]
        if subsets:
            self.excluded_labels |= {
                label
                for label in self.find_labels_outside(subsets)
                if self.tree.is_within(label, group)
            }
        return list(dict.fromkeys(group if name in subsets else name for name in types))
