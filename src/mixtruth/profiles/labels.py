"""Mapping a study's labels of cells or samples to the ids of a cell-type tree."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.names import normalise_name
from mixtruth.io.tables.numbers import is_missing
from mixtruth.io.tables.reader import TableSource, find_column, read_table
from mixtruth.profiles.placement import Placement, extend_tree, get_placement, place_labels

type LabelMap = TableSource | Mapping[str, str]

UNASSIGNED_LABELS = {
    *("ambiguous", "unknown", "unassigned", "undetermined", "unclassified", "unlabelled"),
    *("unlabeled", "doublet", "doublets", "lowquality"),
}
NORMAL_TISSUE = "normal_tissue"
"""The label of bulk tissues, which are a background in training."""
CELL_TYPE_COLUMNS = ("cell_type", "cell_types", "label", "annotation")
DONOR_COLUMNS = ("donor", "donor_id", "patient", "patient_id", "subject", "individual")


@dataclass(frozen=True, eq=False)
class Labelling:
    types: pd.Series
    """The cell type of each row, or a missing value."""
    tree: CellTypeTree
    """It includes the labels that were placed on it."""
    label_map: pd.DataFrame
    """`label` and the fields of its `Placement`, in the format of the argument `labels`."""


def select_column(
    table: pd.DataFrame, name: str | None, default_names: tuple[str, ...] = ()
) -> str | None:
    """Return the column `name`, which must exist, or for None the first of `default_names`."""
    if name is None:
        return find_column(table, *default_names)
    column = name if name in table.columns else find_column(table, name)
    if column is None:
        raise build_unknown_name_error("column", name, map(str, table.columns))
    return column


def resolve_label(label: str, tree: CellTypeTree = DEFAULT_TREE) -> str | None:
    """Return the id of `label` in `tree`, or else `label`; None if it is missing or unassigned."""
    return tree.resolve_label(label.strip()) if _is_assigned(label) else None


def label_rows(
    table: pd.DataFrame,
    column: str | None = None,
    labels: LabelMap | None = None,
    tree: CellTypeTree = DEFAULT_TREE,
) -> Labelling:
    """Assign each row a cell type; none if it has no label or if the map `labels` omits it."""
    column = select_column(table, column, CELL_TYPE_COLUMNS)
    if labels is None:
        values = _get_label_values(table, column)
        placements = place_labels(sorted(filter(_is_assigned, values.unique())), tree)
        types = values.map({label: x.cell_type for label, x in placements.items()}).astype(object)
        return Labelling(
            types, extend_tree(tree, placements.values()), _build_label_map(placements)
        )
    rules, tree = _read_label_rules(labels, table, tree)
    types = _apply_rules(rules, table, column, tree)
    constant_columns = [x for x in ("field", "precedence") if not rules[x].astype(bool).any()]
    return Labelling(types, tree, rules.drop(columns=constant_columns))


def describe_types(types: Iterable[str], tree: CellTypeTree) -> pd.DataFrame:
    """Return the label map of `types`, whose original labels are not known."""
    return _build_label_map({name: get_placement(name, tree) for name in sorted(set(types))})


def _build_label_map(placements: Mapping[str, Placement]) -> pd.DataFrame:
    rows = [(label, *placement) for label, placement in placements.items()]
    return pd.DataFrame(rows, columns=["label", *Placement._fields])


def _is_assigned(label: str) -> bool:
    return not is_missing(label.strip()) and normalise_name(label) not in UNASSIGNED_LABELS


def _apply_rules(
    rules: pd.DataFrame, table: pd.DataFrame, column: str | None, tree: CellTypeTree
) -> pd.Series:
    labels_by_casefold = {label.casefold(): label for label in rules["label"]}
    types = pd.Series(None, index=table.index, dtype=object)
    # Later rules override earlier ones: by precedence, then the finer type.
    rules = rules.assign(depth=[len(tree.get_ancestors(name)) for name in rules["cell_type"]])
    for (*_, field), group in rules.groupby(["precedence", "depth", "field"]):
        values = _get_label_values(table, select_column(table, field) if field else column)
        is_exact = values.isin(rules["label"])
        values = values.where(is_exact, values.str.casefold().map(labels_by_casefold))
        mapped = values.map(dict(zip(group["label"], group["cell_type"], strict=True)))
        types = types.mask(mapped.notna(), mapped.astype(object))
    if types.isna().all():
        raise InputError(
            f"No label of the label map ({format_examples(rules['label'])}) occurs in the data. "
            "Name the column that holds them with --cell-type-column.",
            code="label_map_mismatch",
        )
    return types


def _get_label_values(table: pd.DataFrame, column: str | None) -> pd.Series:
    if column is None:
        raise InputError(
            f"No cell_type column is among {format_examples(table.columns, 30)}. "
            "Name the one that holds the labels with --cell-type-column.",
            code="missing_cell_type_column",
        )
    return table[column].astype("string").fillna("").astype(object).str.strip()


def _read_label_rules(
    labels: LabelMap, data: pd.DataFrame, tree: CellTypeTree
) -> tuple[pd.DataFrame, CellTypeTree]:
    """Return the rules, with `precedence` and `field` (a column of `data`, or ""), and a tree."""
    if isinstance(labels, Mapping):
        labels = pd.DataFrame({"label": list(labels), "cell_type": list(labels.values())})
    table = read_table(labels)
    if table.shape[1] < 2:
        raise InputError(
            "A label map requires the columns label and cell_type, but has only "
            f"{format_examples(table.columns)}.",
            code="invalid_label_map",
        )
    label_column = find_column(table, "label", "source_label") or table.columns[0]
    candidates = (find_column(table, name) for name in ("cell_type", "fine", "coarse"))
    type_columns = [column for column in candidates if column not in (None, label_column)]
    field_column = find_column(table, "field", "column")
    rules = pd.DataFrame(
        {
            "label": table[label_column].str.strip(),
            "field": table[field_column] if field_column else "",
            "precedence": _parse_precedence(table),
        }
    )
    if not field_column and label_column in data.columns and label_column != "label":
        rules["field"] = label_column
    parent_column = find_column(table, "parent")
    rules["parent"] = table[parent_column].str.strip() if parent_column else None
    rules = pd.concat(
        rules.assign(name=table[column].str.strip())
        for column in type_columns or table.columns.drop(label_column)[:1]
    )
    rules = rules[rules["name"].map(_is_assigned).astype(bool)].reset_index(drop=True)
    placements = _place_rules(rules, tree)
    tree = extend_tree(tree, placements)
    placed = pd.DataFrame(placements, columns=list(Placement._fields))
    rules = pd.concat([rules[["label"]], placed, rules[["field", "precedence"]]], axis=1)
    for (_, label, _), types in rules.groupby(["field", "label", "precedence"])["cell_type"]:
        if not all(tree.types_overlap(first, second) for first in types for second in types):
            raise InputError(
                f"The label map assigns {label!r} to the unrelated types {format_examples(types)}. "
                "Keep one of them.",
                code="conflicting_label_map",
            )
    return rules, tree


def _place_rules(rules: pd.DataFrame, tree: CellTypeTree) -> list[Placement]:
    """Place each rule's `name`. For a new output, a `parent` overrides; "" selects no parent."""
    inferred = place_labels(rules["name"].unique(), tree)
    placements = []
    for name, parent_name in zip(rules["name"], rules["parent"], strict=True):
        placement = inferred[name]
        if parent_name is not None and placement.cell_type not in tree:
            parent = resolve_label(parent_name, tree)
            if parent is not None and parent not in tree and parent not in inferred:
                raise build_unknown_name_error("parent cell type", parent, tree)
            if parent != placement.parent:
                placement = placement._replace(parent=parent, evidence="labels")
        placements.append(placement)
    return placements


def _parse_precedence(table: pd.DataFrame) -> pd.Series | int:
    column = find_column(table, "precedence")
    if column is None:
        return 0
    precedence = pd.to_numeric(table[column], errors="coerce")
    if precedence.isna().any():
        raise InputError(
            "The label map's precedence must be a number in every row, but holds "
            f"{format_examples(table[column][precedence.isna()])}.",
            code="invalid_precedence",
        )
    return precedence
