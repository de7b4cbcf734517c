"""Decide one sample's cell line, cell type and tissue from its mentions."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from mixtruth.core.ontology import load_ontology
from mixtruth.geo.ontology.diseases import is_neoplasm, resolve_disease
from mixtruth.geo.ontology.ranking import (
    IDENTIFYING_WEIGHT,
    MATERIAL_ROLES,
    Label,
    Mention,
    MentionsByKind,
    find_in_roles,
    find_organ,
    find_series_label,
    get_attribute_settings,
    is_kind_of,
    narrow_label,
    rank_mentions,
)
from mixtruth.geo.ontology.vocabulary import load_cell_line_origins

_LINE_WEIGHTS = {"line": 5, "cell": 4, "source": 3, "tissue": 3, "strain": 2, "untagged": 2}
_LINE_WEIGHTS |= {"group": 2, "title": 1}
_BLOOD_CANCER = "hematopoietic and lymphoid cell neoplasm"


class Resolution(NamedTuple):
    cell_line: Label | None
    cell_type: Label | None
    """The type that the text names, whether or not the cells are primary."""
    tissue: Label | None
    disease: Label | None
    impurity: Label | None
    """A sign that the cells are not primary or are malignant; its `value` names the sign."""


def resolve_sample(sample_mentions: Sequence[Mention]) -> Resolution:
    mentions: MentionsByKind = defaultdict(list)
    for mention in sample_mentions:
        mentions[mention.kind].append(mention)
    cell_type = _resolve_cell_type(mentions) if "cell_type" in mentions else None
    cell_line = _resolve_cell_line(mentions, cell_type)
    tissue = _resolve_tissue(mentions, cell_line, cell_type)
    disease = resolve_disease(mentions, cell_line, tissue)
    impurity = _find_impurity(mentions, cell_line, cell_type)
    return Resolution(cell_line, cell_type, tissue, disease, impurity)


def _resolve_cell_line(mentions: MentionsByKind, cell_type: Label | None) -> Label | None:
    """A label with the rule "tag" has no value yet: the field's text is the name."""
    for mention in rank_mentions(mentions["cell_line"], _LINE_WEIGHTS):
        if (
            mention.role != "title"
            or mentions["line"]
            or _fits_sample(mention, mentions, cell_type)
        ):
            return Label(mention.value, mention, "cellosaurus" if mention.is_weak else "name")
    # Submitters also put the donor codes of primary cultures under "cell line".
    if cell_type and any(m.field == cell_type.mention.field for m in mentions["primary"]):
        return None
    described_fields = {m.field for kind in ("cell_type", "mixture") for m in mentions[kind]}
    for mention in mentions["line_tag"]:
        if mention.field not in described_fields:
            return Label("", mention, "tag")
    return None


def _fits_sample(line: Mention, mentions: MentionsByKind, cell_type: Label | None) -> bool:
    """Beside primary cells or another organ, a title such as "PC3" is a code or a partner."""
    origin = load_cell_line_origins().get(line.value)
    if origin is None or (cell_type and cell_type.rule == "name"):
        return False
    tissue = find_in_roles(mentions["tissue"], ["tissue", "source"])
    return not (tissue and origin.tissue) or load_ontology().is_within(tissue.value, origin.tissue)


def _resolve_cell_type(mentions: MentionsByKind) -> Label | None:
    """Only the rule "name" gives a label; the other rules give a suggestion for review."""
    settings, is_within = get_attribute_settings("cell_type"), load_ontology().is_within
    ranked = rank_mentions(mentions["cell_type"], settings.weights)
    specific = [
        mention
        for mention in ranked
        if mention.value not in settings.generic
        # "Epithelial" alone describes a tissue or a tumour as often as sorted cells.
        and not (mention.is_weak and mention.role in ("tissue", "untagged", "group"))
    ]
    if not specific:
        if ranked or mentions["mixture"] or find_in_roles(mentions["tissue"], MATERIAL_ROLES):
            return None
        return find_series_label(mentions["cell_type"], settings.generic)
    lead = specific[0]
    label = narrow_label(Label(lead.value, lead), specific)
    if settings.weights[lead.role] < IDENTIFYING_WEIGHT:
        return label._replace(rule="title")
    for mention in specific:
        is_peer = mention.field == lead.field and mention.is_weak == lead.is_weak
        if is_peer and not is_within(label.value, mention.value):
            return label._replace(rule="conflict")
    if lead.role != "cell" and find_in_roles(mentions["mixture"], ["cell"]):
        return label._replace(rule="conflict")
    return label


def _resolve_tissue(
    mentions: MentionsByKind, cell_line: Label | None, cell_type: Label | None
) -> Label | None:
    """Return the organ of origin: of a line, as named, of a tumour, of a cell type, of a series."""
    settings = get_attribute_settings("tissue")
    origin = load_cell_line_origins().get(cell_line.value) if cell_line else None
    if cell_line and origin and origin.tissue:
        return Label(origin.tissue, cell_line.mention, "cell line")
    ranked = [
        mention
        for mention in rank_mentions(mentions["tissue"], settings.weights)
        if mention.value not in settings.generic
        and not (mention.is_weak and mention.role == "description")
    ]
    if ranked and not ranked[0].is_weak and settings.weights[ranked[0].role] >= IDENTIFYING_WEIGHT:
        return narrow_label(Label(ranked[0].value, ranked[0]), ranked)
    for mention in rank_mentions(mentions["disease"], get_attribute_settings("disease").weights):
        # A patient's tumour says nothing of where normal cells were sampled.
        is_tumour = not cell_type or mention.role in MATERIAL_ROLES
        if is_tumour and (organ := find_organ(mention.value, "disease")):
            return narrow_label(Label(organ, mention, "tumour site"), ranked)
    if ranked:
        return narrow_label(Label(ranked[0].value, ranked[0]), ranked)
    if (
        cell_type
        and cell_type.rule == "name"
        and (organ := find_organ(cell_type.value, "cell_type"))
    ):
        return Label(organ, cell_type.mention, "cell type")
    return None if cell_line else find_series_label(mentions["tissue"], settings.generic)


def _find_impurity(
    mentions: MentionsByKind, cell_line: Label | None, cell_type: Label | None
) -> Label | None:
    is_declared = cell_line and cell_line.mention.role in ("line", "cell")
    if cell_line and is_declared and cell_line.value in load_cell_line_origins():
        return Label("immortal_line", cell_line.mention)
    if (
        mention := cell_line.mention
        if cell_line
        else find_in_roles(mentions["line"], MATERIAL_ROLES)
    ):
        return Label("line", mention)
    if mention := find_in_roles(mentions["derived"], {*MATERIAL_ROLES, "derivation"}):
        return Label("derived", mention)
    if mention := _find_malignancy(mentions, cell_type.value if cell_type else None):
        return Label("malignant", mention)
    return None


def _find_malignancy(mentions: MentionsByKind, term_id: str | None) -> Mention | None:
    """Find a tumour that the cells could be part of: the T cells of a carcinoma are normal."""
    # "Normal" in a title is as often the name of the study's comparison.
    if find_in_roles(mentions["healthy"], {*MATERIAL_ROLES, "disease"} - {"title"}):
        return None
    roles = {*MATERIAL_ROLES, "disease", "staging"}
    tumours = [m for m in mentions["disease"] if m.role in roles and is_neoplasm(m.value)]
    if term_id and is_kind_of(term_id, "cell_type", "hematopoietic cell"):
        return next((m for m in tumours if is_kind_of(m.value, "disease", _BLOOD_CANCER)), None)
    stromal_types = ("connective tissue cell", "endothelial cell", "mesenchymal stem cell")
    if term_id and is_kind_of(term_id, "cell_type", *stromal_types):
        return next((m for m in tumours if is_kind_of(m.value, "disease", "sarcoma")), None)
    return find_in_roles([*tumours, *mentions["tumour"], *mentions["metastasis"]], roles)
