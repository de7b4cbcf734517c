"""Public data for the model's calibration in solid tissue: tumours, backgrounds and cell lines."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from curation.public_data import LAYOUT
from mixtruth.core.conversion import convert_expression
from mixtruth.core.expression import Expression
from mixtruth.methods.mixtruth.totals import TOTALS
from mixtruth.methods.mixtruth.training.totals import TumourCohort
from mixtruth.references.training.sources import Source

TUMOUR_COHORTS = (
    "tcga_adrenocortical",
    "tcga_bile_duct",
    "tcga_colorectal",
    "tcga_glioblastoma",
    "tcga_head_neck_subset",
    "tcga_kidney_chromophobe",
    "tcga_kidney_clear_cell_subset",
    "tcga_lung_adeno",
    "tcga_lung_squamous",
    "tcga_melanoma",
    "tcga_stomach_subset",
    "tcga_uterine_carcinosarcoma",
    "tcga_uveal_melanoma",
)
"""Solid tumours with purity and leukocytes from DNA, one cancer type each."""
# Leukocytes and cancer cells together, for the four tumours that have no purity.
TYPICAL_TOTAL = 0.95

LINEAGES = {
    "hpa_single_cell_types": {
        "neural": (
            *("astrocyte", "neuron", "oligodendrocyte_precursor_cells", "oligodendrocytes"),
            *("muller_glia_cells", "bipolar_cells", "horizontal_cells"),
        ),
        "hepatocyte": ("hepatocyte",),
        "muscle": ("cardiac_myocyte", "skeletal_muscle"),
        "melanocyte": ("melanocyte",),
        "epithelial": ("epithelial", "keratinocyte"),
        "endocrine": ("enteroendocrine_cells", "pancreatic_endocrine_cells", "granulosa_cells"),
        "germ": ("cytotrophoblasts", "syncytiotrophoblasts", "spermatogonia", "spermatocytes"),
    },
    "brain_zhang_gse73721": {"astrocyte": ("astrocyte",), "neural": ("neuron", "oligodendrocyte")},
    "aizarani_liver": {"hepatocyte": ("hepatocyte",), "epithelial": ("cholangiocyte",)},
    "pancreas_three_studies": {"epithelial": ("acinar", "ductal"), "endocrine": ("alpha", "beta")},
    "madissoon_oesophagus": {"squamous": ("squamous_epithelial",)},
}
"""For each set of purified backgrounds, the cell types of each lineage."""
NORMAL_TISSUES = (
    *("adrenal_gland", "caudate", "cerebellum", "cerebral_cortex", "esophagus", "kidney"),
    *("liver", "pancreas", "pituitary_gland", "skeletal_muscle", "spinal_cord", "testis"),
)
"""GTEx tissues under `MAX_COLLAGEN_TPM`."""
COLLAGEN_GENES = ("COL1A1", "COL1A2", "COL3A1", "COL6A3", "DCN", "LUM")
MAX_COLLAGEN_TPM = 60
BACKGROUNDS_PER_COHORT = 4
BACKGROUND_SETS = (*LINEAGES, "gtex_tissues")


def find_directory(data: Path, name: str) -> Path:
    """Return the directory of the set `name`, one or two levels below the kinds of data."""
    for pattern in (f"*/{name}/SOURCE.json", f"*/*/{name}/SOURCE.json"):
        for path in data.glob(pattern):
            return path.parent
    raise SystemExit(f"The directory {data} (--data) lacks the set {name}.\n\n{LAYOUT}")


def read_values(data: Path, name: str) -> pd.DataFrame:
    """Return a set's values as published, genes x samples."""
    return pd.read_parquet(find_directory(data, name) / "expression.parquet").set_index("gene")


def read_tables(data: Path, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a set's values and its sample annotation."""
    values, path = read_values(data, name), find_directory(data, name) / "samples.tsv"
    samples = pd.read_csv(path, sep="\t", dtype={"sample": str}).set_index("sample")
    return values, samples.loc[values.columns]


def read_truth(data: Path, name: str) -> pd.DataFrame:
    """Return a cohort's measured fractions as samples x cell types."""
    truth = pd.read_csv(find_directory(data, name) / "truth.tsv", sep="\t", dtype={"sample": str})
    return truth.pivot(index="sample", columns="cell_type", values="fraction")


def read_tumour_cohorts(data: Path) -> dict[str, TumourCohort]:
    cohorts = {}
    for name in TUMOUR_COHORTS:
        metadata = json.loads((find_directory(data, name) / "SOURCE.json").read_text("utf-8"))
        counts = read_values(data, name).astype(float)
        counts = (2**counts - 1).clip(lower=0) if metadata["log2"] else counts
        tpm = convert_expression(Expression.from_frame(counts, "rnaseq", "counts"), "linear")
        truth = read_truth(data, name).loc[counts.columns, list(TOTALS)]
        truth = truth.fillna({"cancer": TYPICAL_TOTAL - truth["leukocyte"]})
        cohorts[name] = TumourCohort(tpm.to_frame().T, truth)
    return cohorts


def read_solid_cell_lines(data: Path) -> pd.DataFrame:
    """Return samples x genes, in TPM."""
    values, samples = read_tables(data, "hpa_cancer_lines")
    return values.T[samples["cancer_class"] != "haematological"]


def read_purified_backgrounds(data: Path) -> list[Source]:
    sources = []
    for name, lineages in LINEAGES.items():
        values, samples = read_tables(data, name)
        lineage_of = {label: key for key, labels in lineages.items() for label in labels}
        sources.append(_build_source(name, values, samples["cell_type"].map(lineage_of).dropna()))
    return sources


def read_bulk_backgrounds(data: Path, cohorts: Mapping[str, TumourCohort]) -> list[Source]:
    """Return normal tissues, and each cohort's purest tumours that have little collagen."""
    tissues = read_values(data, "gtex_tissues")
    sources = [_build_source("gtex_tissues", tissues, pd.Series("normal", list(NORMAL_TISSUES)))]
    for name, cohort in cohorts.items():
        if not cohort.is_genome_wide:
            continue
        collagen = np.exp(np.log1p(cohort.tpm.filter(COLLAGEN_GENES)).mean(axis=1))
        purest = (cohort.truth["cancer"].rank() - collagen.rank()).nlargest(BACKGROUNDS_PER_COHORT)
        samples = purest.index[collagen[purest.index] < MAX_COLLAGEN_TPM]
        if len(samples):
            sources.append(_build_source(name, cohort.tpm.T, pd.Series(name, samples)))
    return sources


def _build_source(name: str, values: pd.DataFrame, labels: pd.Series) -> Source:
    matrix = values[labels.index].to_numpy(np.float32)
    return Source(name, "rnaseq", values.index, matrix, labels.to_numpy(object))
