"""Decide one sample's disease, or that it is a control, from its mentions."""

from functools import cache

from mixtruth.core.ontology import load_ontology
from mixtruth.geo.ontology.ranking import (
    MATERIAL_ROLES,
    Label,
    Mention,
    MentionsByKind,
    find_in_roles,
    find_organ,
    find_series_label,
    get_attribute_settings,
    is_kind_of,
    rank_mentions,
)
from mixtruth.geo.ontology.vocabulary import get_term_id, load_cell_line_origins, load_settings

CONTROL = "control"
_STATUS_ROLES = ("disease", "group")


def is_neoplasm(term_id: str) -> bool:
    return is_kind_of(term_id, "disease", "neoplasm")


def resolve_disease(
    mentions: MentionsByKind, cell_line: Label | None, tissue: Label | None
) -> Label | None:
    settings = get_attribute_settings("disease")
    named = rank_mentions(mentions["disease"], settings.weights)
    infections = [m for m in named if is_kind_of(m.value, "disease", "infectious disease")]
    ranked = [mention for mention in named if mention.role != "infection"]
    origin = load_cell_line_origins().get(cell_line.value) if cell_line else None
    is_line = bool(origin or mentions["line"])
    tumour = find_in_roles(mentions["tumour"], {*MATERIAL_ROLES, "disease"})

    # An experimental infection outranks the origin of a line, but not a patient's diagnosis.
    is_diagnosed = tumour or find_in_roles([*ranked, *mentions["control"]], ["disease"])
    if infections and (origin or (infections[0].role == "infection" and not is_diagnosed)):
        return Label(infections[0].value, infections[0])
    if cell_line and origin and origin.disease:
        return _combine_diseases(Label(origin.disease, cell_line.mention, "cell line"), ranked)
    if not is_line and (control := _find_control(mentions, ranked)):
        is_doubtful = _is_patient_tissue(control, ranked) or _has_unknown_diagnosis(mentions)
        return None if is_doubtful else Label(CONTROL, control)
    if ranked:
        if not is_line and _is_study_description(mentions, ranked):
            return None
        # A tumour sample is labelled by its tumour, not by the patient's other diagnoses.
        lead = next((m for m in ranked if tumour and is_neoplasm(m.value)), ranked[0])
        return _specify_label(_combine_diseases(Label(lead.value, lead), ranked), mentions, tissue)
    if tumour:
        return _specify_label(Label(get_term_id("disease", "cancer"), tumour), mentions, tissue)
    if find_in_roles(mentions["case"], {*MATERIAL_ROLES, "disease"}):
        return find_series_label(mentions["disease"], settings.generic)
    if is_line or cell_line or mentions["tumour"] or mentions["metastasis"]:
        return None
    baseline = find_in_roles([*mentions["control"], *mentions["baseline"]], settings.weights)
    if baseline is None or _has_unknown_diagnosis(mentions):
        return None
    return Label(CONTROL, baseline, "baseline")


def _has_unknown_diagnosis(mentions: MentionsByKind) -> bool:
    """Return whether the sample has disease fields, and none of them says that it is a control."""
    signs = [*mentions["healthy"], *mentions["control"], *mentions["baseline"]]
    return bool(mentions["diagnosis_tag"]) and not find_in_roles(signs, ["disease"])


def _is_study_description(mentions: MentionsByKind, diseases: list[Mention]) -> bool:
    """Return whether the leading field seems to list the study's groups, not the sample's."""
    lead = diseases[0]
    if lead.role in _STATUS_ROLES:
        return False
    if find_in_roles(mentions["healthy"], ["title"]):
        return True
    is_within = load_ontology().is_within
    return any(
        mention.field == lead.field
        and not mention.is_weak
        and is_neoplasm(mention.value) == is_neoplasm(lead.value)
        and not is_within(_combine_diseases(Label(lead.value, lead), diseases).value, mention.value)
        and mention.value not in get_attribute_settings("disease").generic
        for mention in diseases[1:]
    )


def _is_patient_tissue(control: Mention, diseases: list[Mention]) -> bool:
    """Return whether normal tissue has a diagnosis too, which makes it neither case nor control."""
    if control.kind == "healthy" and any(
        m.field == control.field and not (m.is_weak or is_neoplasm(m.value)) for m in diseases
    ):
        return True
    if control.kind == "control" or control.role in _STATUS_ROLES:
        return control.role != "disease" and any(m.role == "disease" for m in diseases)
    return any(m.role == "disease" or not (m.is_weak or is_neoplasm(m.value)) for m in diseases)


def _specify_label(label: Label, mentions: MentionsByKind, tissue: Label | None) -> Label | None:
    """Return `label` as a term that is specific enough to select samples by, or None."""
    is_generic = label.value in get_attribute_settings("disease").generic
    if mentions["benign"]:
        return None if is_generic else label
    if not is_generic:
        return _assume_malignant(label)
    # The tissue of a metastasis is not the organ of its cancer.
    located = None if mentions["metastasis"] else _locate_tumour(label, tissue)
    return located or _narrow_by_series(label, mentions)


def _find_control(mentions: MentionsByKind, diseases: list[Mention]) -> Mention | None:
    """Find a sign of health that is not outranked by a field which names a disease."""
    weights = get_attribute_settings("disease").weights
    signs = [m for m in mentions["control"] if m.role in _STATUS_ROLES]
    signs = rank_mentions([*mentions["healthy"], *signs], weights)
    if not signs:
        return None
    signed_fields = {mention.field for mention in signs}
    rivals = [m for m in [*diseases, *mentions["tumour"]] if m.field not in signed_fields]
    rival_weight = max((weights.get(m.role, 0) for m in rivals if not m.is_weak), default=0)
    for sign in signs:
        if sign.kind == "healthy" and sign.role in ("tissue", "cell"):
            return sign
        # "Group: control" is often the untreated arm of a study of patients.
        is_arm = sign.kind == "control" and sign.role == "group"
        if weights[sign.role] >= rival_weight and not (
            is_arm and rival_weight >= weights["source"]
        ):
            return sign
    return None


def _combine_diseases(label: Label, mentions: list[Mention]) -> Label:
    """Narrow `label` by descendants, and join an organ's cancer with a histological type."""
    ontology, generic = load_ontology(), get_attribute_settings("disease").generic
    for mention in mentions:
        if ontology.is_within(label.value, mention.value):
            continue
        if ontology.is_within(mention.value, label.value):
            label = Label(mention.value, mention)
        elif _are_compatible(label, mention):
            specific, general = sorted([label.value, mention.value], key=generic.__contains__)
            if combined := ontology.find_intersection(specific, general):
                label = Label(combined, label.mention, "combined")
            elif label.value in generic and mention.value not in generic:
                label = Label(mention.value, mention)
    return label


def _are_compatible(label: Label, mention: Mention) -> bool:
    """Return whether two terms can be combined: one is generic, or their organs are nested."""
    if is_neoplasm(label.value) != is_neoplasm(mention.value):
        return False
    if get_attribute_settings("disease").generic & {label.value, mention.value}:
        return True
    first, second = find_organ(label.value, "disease"), find_organ(mention.value, "disease")
    return bool(first and second and first != second and load_ontology().is_within(first, second))


def _locate_tumour(label: Label, tissue: Label | None) -> Label | None:
    """Join a tumour of no stated organ with the sample's tissue."""
    cancer = _find_organ_cancer(tissue.value) if tissue and is_neoplasm(label.value) else None
    if cancer is None:
        return None
    combined = load_ontology().find_intersection(cancer, label.value)
    if combined is None and not is_kind_of(label.value, "disease", "cancer"):
        return None
    return Label(combined or cancer, label.mention, "combined with the tissue")


def _assume_malignant(label: Label) -> Label:
    """Read "breast tumour" as breast cancer; submitters say so when a tumour is benign."""
    organ = find_organ(label.value, "disease")
    cancer = _find_organ_cancer(organ) if organ else None
    ontology = load_ontology()
    if cancer and ontology.names[label.value].endswith((" neoplasm", " tumor")):
        return label._replace(value=ontology.find_intersection(cancer, label.value) or label.value)
    return label


def _narrow_by_series(label: Label, mentions: MentionsByKind) -> Label | None:
    series = find_series_label(mentions["disease"], get_attribute_settings("disease").generic)
    return series if series and load_ontology().is_within(series.value, label.value) else None


@cache
def _find_organ_cancer(tissue_id: str) -> str | None:
    for name in load_settings()["disease"]["organ_cancers"]:
        cancer = get_term_id("disease", name)
        if find_organ(cancer, "disease") in load_ontology().get_ancestors(tissue_id):
            return cancer
    return None
