"""The public purified, background and single-cell sets, read into one form.

Every set becomes `Profiles` named after its directory: protein-coding genes, linear values, and for
sequencing a sum of a million with no gene-length bias. Nothing is corrected between studies here.
`samples` holds `cell_type`, `subtype` (the finest tree node that the study's label supports),
`assay` (`rnaseq`, `single_cell` or `array`), and the study's own columns.
"""

import json
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

from curation.tissue_sets import find_directory
from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.conversion import convert_expression
from mixtruth.core.expression import Expression
from mixtruth.core.purified import Profiles
from mixtruth.profiles.single_cells import aggregate_cells

RNASEQ = (
    "monaco_means",
    "linsley_gse60424",
    "bonnal_emtab2319",
    "haemopedia_gse115736",
    "leucegene_gse51984",
    "hoek_gse64655",
    "corces_pooled",
    "franco_gse112101",
    "blueprint_encode_means",
    "fantom5_immune",
    "alasoo_macrophage",
    "endometrial_fibroblast_gse87692",
    "hpa_normal_lines",
    "hpa_cancer_lines",
)
ARRAYS = (
    "hpca_means",
    "iris_means",
    "dmap_means",
    "swindell_means",
    "endothelial_gse20986",
    "nci60",
)
SINGLE_CELL = ("hpa_single_cell_types", "wu_breast_states", "li_kidney_states")
PARTIAL_SINGLE_CELL = ("kim_lung", "lee_colorectal", "wu_breast", "zheng_pbmc")
"""A subset of the genes, or few cells from one person."""
# hpa_blood_means is in no group: its values are rescaled gene by gene, and are not TPM.
TISSUES = ("hpa_tissues", "gtex_tissues")
"""Labelled `normal_tissue`. They hold immune and stromal cells; lymphoid organs are left out."""

LYMPHOID_ORGANS = {"appendix", "bone marrow", "lymph node", "spleen", "tonsil", "small intestine"}
MISLABELLED_PROFILES = {
    "dmap_means": {"Granulocyte (Neutrophil)", "Mature NK cell_CD56- CD16- CD3-"},
    "li_kidney_states": {"EC_CCL5+_EC", "NK_NK-SPARC", "NK_Activated KRT+ NK", "NK_NK-FXYD2"},
}
"""Profiles that carry another lineage's markers, or lack their own type's defining ones."""


def read_set(data: Path, name: str, extra_genes: Collection[str] = ()) -> Profiles:
    """Read the set `name`, without samples that are mislabelled or outside the tree.

    Leukaemia and lymphoma lines are left out too: they express immune markers. `extra_genes` are
    retained although they are not protein-coding.
    """
    directory = find_directory(data, name)
    metadata = read_metadata(data, name)
    if (directory / "cells.h5ad").exists():
        pooled = aggregate_cells(
            name, directory / "cells.h5ad", cell_type_column="cell_type", donor_column="patient"
        )
        values, samples = pooled.expression.to_frame(), pooled.samples
    else:
        values = pd.read_parquet(directory / "expression.parquet").set_index("gene")
        samples = pd.read_csv(directory / "samples.tsv", sep="\t", index_col="sample", dtype=str)
    assay = "rnaseq"
    if name in ARRAYS:
        assay = "array"
    elif name in SINGLE_CELL + PARTIAL_SINGLE_CELL:
        assay = "single_cell"
    samples = _assign_labels(name, samples).assign(assay=assay)
    is_retained = values.index.isin(_read_protein_coding_genes(data)) | values.index.isin(
        extra_genes
    )
    values = values.loc[is_retained, samples.index]

    if assay == "array":
        scale = "log2" if metadata["log2"] else "linear"
        published = Expression.from_frame(values, "array", "intensity", scale=scale)
    else:
        # UMIs and CAGE tags count molecules, so only read counts are corrected for gene length.
        unit = metadata["unit"] if metadata["unit"] in ("counts", "cpm") else "tpm"
        published = Expression.from_frame(values, "rnaseq", unit)
    linear = convert_expression(published, "linear")
    return Profiles(name, replace(linear, matrix=linear.to_frame().to_numpy()), samples)


def read_metadata(data: Path, name: str) -> dict:
    """Return a set's title, citation, accession, licence and unit."""
    return json.loads((find_directory(data, name) / "SOURCE.json").read_text(encoding="utf-8"))


@cache
def _read_protein_coding_genes(data: Path) -> pd.Index:
    genes = pd.read_csv(data / "genes" / "genes.tsv.gz", sep="\t", usecols=["symbol", "biotype"])
    return pd.Index(genes.symbol[genes.biotype == "protein-coding"])


def _assign_labels(name: str, samples: pd.DataFrame) -> pd.DataFrame:
    source_label = samples.get("source_label", samples.cell_type)
    if name in TISSUES:
        return samples[~source_label.isin(LYMPHOID_ORGANS)].assign(subtype="normal_tissue")
    cell_type = samples.cell_type.map(DEFAULT_TREE.find_cell_type)
    is_retained = cell_type.notna() & ~source_label.isin(MISLABELLED_PROFILES.get(name, ()))
    if "cancer_class" in samples:
        is_retained &= samples.cancer_class != "haematological"
    subtypes = pd.read_csv(Path(__file__).with_name("subtypes.tsv"), sep="\t")
    subtype = source_label.map(subtypes[subtypes.set == name].set_index("source_label").subtype)
    return samples.assign(cell_type=cell_type, subtype=subtype.astype(object).fillna(cell_type))[
        is_retained
    ]
