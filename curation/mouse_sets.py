"""The public mouse profiles as TPM, labelled with the types that the mouse model mixes."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from curation import tissue_sets
from mixtruth.core.cell_types import DEFAULT_TREE, CellType
from mixtruth.core.conversion import convert_expression
from mixtruth.core.expression import Expression
from mixtruth.core.orthologues import get_orthologues
from mixtruth.core.purified import Profiles

ASSAYS = {
    "mouse_immgen_yoshida": "rnaseq",
    "mouse_immgen_11_types": "rnaseq",
    "mouse_benayoun_means": "rnaseq",
    "mouse_gnf_means": "array",
    "mouse_tabula_muris": "single_cell",
    "mouse_cell_atlas": "single_cell",
}
HUMAN_SETS = ("hpa_cancer_lines", "swindell_means")
"""No mouse set has cancer lines or platelets, so human ones are mapped to orthologues."""

STATES = {
    "mature_b": "b",
    "immature_b": "b",
    "germinal_centre_b": "b",
    "thymocyte": "t",
    "mature_neutrophil": "neutrophil",
    "immature_neutrophil": "neutrophil",
}
"""States that are mixed separately, each with the cell type that it is reported as."""
TREE = DEFAULT_TREE.extend(CellType(name, name, parent) for name, parent in STATES.items())

LABELS = {
    "mature_b": ("b", "naive_b", "memory_b"),
    "immature_b": ("immature_b", "b_progenitor"),
    "cd4_t": ("cd4_t", "naive_cd4_t"),
    "macrophage": ("macrophage", "microglia"),
    "mature_neutrophil": ("neutrophil",),
    "immature_neutrophil": ("neutrophil_precursor",),
    "endothelial": ("endothelial", "lymphatic_endothelial"),
    "pericyte": ("pericyte", "smooth_muscle"),
    "hematopoietic_progenitor": (
        *("hematopoietic_progenitor", "hematopoietic_stem", "multipotent_progenitor"),
        *("common_myeloid_progenitor", "granulocyte_monocyte_progenitor"),
    ),
    "cancer": ("neural_progenitor", "luminal_epithelial", "basal_epithelial", "keratinocyte"),
} | {
    name: (name,)
    for name in (
        *("germinal_centre_b", "plasma", "t", "regulatory_t", "cd8_t", "naive_cd8_t"),
        *("memory_cd8_t", "gamma_delta_t", "nkt", "thymocyte", "nk", "monocyte", "mast"),
        *("myeloid_dendritic", "plasmacytoid_dendritic", "basophil", "erythroid", "fibroblast"),
    )
}
"""The published types of each label. The only eosinophil profile has no eosinophil markers."""
LABELS_BY_SAMPLE = {
    r"T8\.(IEL|MP|TE)\..*": "memory_cd8_t",
    r"T\.4\.Sp\.aCD3.*": "activated_memory_cd4_t",
    r"GN\.BM|granulocytes_mac1.*|marrow:(granulocyte|Neutrophil.*)": "immature_neutrophil",
    r".*Neutrophil\.(Camp|Ltf|Ngp).*": "immature_neutrophil",
    r"marrow:Macrophage.*": "monocyte",
    # Single-positive and gamma-delta thymocytes resemble mature T cells.
    r"T\.[48]\.Th|Tgd.*\.Th|thymocyte_SP.*": None,
    # These carry the markers of another lineage, or are mixtures.
    r"(brain|muscle):macrophage|NK_cells|liver:Macrophage.Chil3.*": None,
    r"marrow:(immature T cell|regulatory T cell|pre-natural.*)": None,
    r".*(Monocyte\.(Elane|Prtn3|progenitor)|Erythroblast\.Hbb).*": None,
    # The shallow profiles of the Mouse Cell Atlas do not resolve the subsets of T cells.
    r".*:T\.cell.*": None,
}
PARENCHYMA = (
    *("acinar", "adipocyte", "alveolar_type_2", "astrocyte", "beta", "cardiac_myocyte"),
    *("collecting_duct", "ductal", "enterocyte", "epithelial", "goblet", "hepatocyte"),
    *("keratinocyte", "luminal_epithelial", "neuron", "oligodendrocyte", "proximal_tubule"),
    *("satellite_cell", "distal_tubule", "loop_of_henle", "club"),
)
VST_OF_ZERO = 3.336


@cache
def read_set(data: Path, name: str) -> Profiles:
    """Return every profile of the set `name` under its published `cell_type`, on a linear scale."""
    values, samples = tissue_sets.read_tables(data, name)
    values = values.astype(float)
    if name == "mouse_benayoun_means":  # Invert DESeq2's parametric transform.
        values = (2**values - 2**VST_OF_ZERO).clip(lower=0) ** 2 / 2**values
    elif name == "mouse_immgen_yoshida":  # The source adds 1 to every value.
        values = (values - 1).clip(lower=0)
    if ASSAYS[name] == "array":
        published = Expression.from_frame(values, "array", "intensity", scale="log2")
    else:
        unit = "umi" if name == "mouse_cell_atlas" else "cpm"
        published = Expression.from_frame(values, "rnaseq", unit)
    linear = convert_expression(published, "linear")
    samples = samples[["cell_type"]].assign(assay=ASSAYS[name])
    return build_profiles(name, linear.to_frame(), samples)


def read_labelled_set(data: Path, name: str) -> Profiles:
    """Return the profiles of the set `name` that the model mixes."""
    study = read_set(data, name)
    label_by_type = {cell_type: label for label, types in LABELS.items() for cell_type in types}
    labels = study.samples["cell_type"].map(label_by_type).astype(object)
    for pattern, label in LABELS_BY_SAMPLE.items():
        labels[[bool(re.fullmatch(pattern, sample)) for sample in labels.index]] = label
    samples = study.samples.assign(cell_type=labels)[labels.notna()]
    return build_profiles(name, study.expression.to_frame(), samples)


def read_parenchyma(data: Path, name: str) -> Profiles:
    study = read_set(data, name)
    samples = study.samples[study.samples["cell_type"].isin(PARENCHYMA)]
    return build_profiles(name, study.expression.to_frame(), samples)


def read_cancer_lines(data: Path) -> Profiles:
    values = _map_to_mouse(tissue_sets.read_solid_cell_lines(data).T)
    samples = pd.DataFrame({"cell_type": "cancer", "assay": "rnaseq"}, values.columns)
    return build_profiles("hpa_cancer_lines", values, samples)


def read_platelets(data: Path, genes: pd.Index) -> Profiles:
    """Return human platelets on `genes`. A gene without an orthologue is taken as unexpressed."""
    values, samples = tissue_sets.read_tables(data, "swindell_means")
    samples = samples.loc[samples["cell_type"] == "platelet", ["cell_type"]]
    values = _map_to_mouse(values[samples.index].astype(float))
    values = np.exp2(values) if values.max(axis=None) < 50 else values
    values = (values - values.median()).clip(lower=0).reindex(genes, fill_value=0)
    return build_profiles("swindell_means", values, samples.assign(assay="single_cell"))


def build_profiles(name: str, values: pd.DataFrame, samples: pd.DataFrame) -> Profiles:
    """Return the columns of `values` that `samples` lists."""
    is_array = (samples["assay"] == "array").any()
    platform, unit = ("array", "intensity") if is_array else ("rnaseq", "tpm")
    expression = Expression.from_frame(values[samples.index], platform, unit, species="mouse")
    return Profiles(name, expression, samples, TREE)


def _map_to_mouse(values: pd.DataFrame) -> pd.DataFrame:
    genes = get_orthologues(values.index, "human", "mouse")
    return values.set_axis(genes)[genes.notna() & ~genes.duplicated()]
