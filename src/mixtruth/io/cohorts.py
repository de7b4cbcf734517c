"""Public cohorts with measured cell fractions, built from their original files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pandas as pd

from mixtruth.core.errors import build_unknown_name_error
from mixtruth.core.expression import DeclaredScale, Expression, Tissue, Unit
from mixtruth.core.files import DATA_DIRECTORY
from mixtruth.core.input_options import InputOptions
from mixtruth.core.truth import Truth, TruthKind
from mixtruth.io import cohort_files
from mixtruth.io.downloads import fetch_first_available
from mixtruth.io.expression.reader import read_expression


@dataclass(frozen=True, eq=False)
class Cohort:
    expression: Expression
    truth: Truth
    samples: pd.DataFrame
    credits: str


@dataclass(frozen=True)
class CohortSpec:
    citation: str
    read_files: Callable[..., cohort_files.CohortData]
    unit: Unit
    scale: DeclaredScale
    tissue: Tissue | None
    kind: TruthKind
    gates: Mapping[str, str]
    """The authors' label for each cell type; several, joined by " + ", are summed."""


_CMIPB = "Shinde et al. 2024, Cell Rep Methods 4:100731"
_CMIPB_GATES = {
    "b": "Bcells",
    "plasma": "ASCs (Plasmablasts)",
    "t": "CD3 Tcells",
    "cd4_t": "CD4Tcells",
    "naive_cd4_t": "NaiveCD4",
    "memory_cd4_t": "TcmCD4 + TemCD4 + TemraCD4",
    "cd8_t": "CD8Tcells",
    "naive_cd8_t": "NaiveCD8",
    "memory_cd8_t": "TcmCD8 + TemCD8 + TemraCD8",
    "nk": "NK",
    "monocyte": "Monocytes",
    "plasmacytoid_dendritic": "pDC",
    "basophil": "Basophils",
}

COHORTS = {
    # Mixtures of RNA, not of cells. The file's labels are not GEO's, which these ids follow.
    "becht_mixtures": CohortSpec(
        "Becht et al. 2016, Genome Biol 17:218 (GSE64385)",
        cohort_files.read_becht,
        unit="intensity",
        scale="log2",
        tissue=None,
        kind="relative",
        gates={
            "b": "B.cell",
            "t": "CD8.T.cell",
            "nk": "NK.cells",
            "monocyte": "monocytic.lineage",
            "neutrophil": "neutrophils",
            "cancer": "HCT116",
        },
    ),
    "cmipb2020_pbmc": CohortSpec(
        f"{_CMIPB} (CMI-PB, 2020 cohort)",
        cohort_files.read_cmipb2020,
        unit="tpm",
        scale="linear",
        tissue="blood",
        kind="cells",
        gates=_CMIPB_GATES | {"regulatory_t": "Tregs", "myeloid_dendritic": "mDC"},
    ),
    "cmipb2022_pbmc": CohortSpec(
        f"{_CMIPB} (CMI-PB, 2022 cohort)",
        cohort_files.read_cmipb2022,
        unit="tpm",
        scale="linear",
        tissue="blood",
        kind="cells",
        gates=_CMIPB_GATES
        | {
            "naive_b": "Naive B cells",
            "memory_b": "Memory B cells",
            "myeloid_dendritic": "Conventional dendritic cells (cDCs)",
        },
    ),
    "hoek_pbmc": CohortSpec(
        "Hoek et al. 2015, PLoS One 10:e0118528 (GSE64655)",
        cohort_files.read_hoek,
        unit="tpm",
        scale="linear",
        tissue="blood",
        kind="cells",
        gates={"b": "B", "t": "T", "nk": "NK", "monocyte": "Mono", "myeloid_dendritic": "DC"},
    ),
    "monaco_pbmc": CohortSpec(
        "Monaco et al. 2019, Cell Rep 26:1627 (GSE107011)",
        cohort_files.read_monaco,
        unit="tpm",
        scale="linear",
        tissue="blood",
        kind="cells",
        gates={
            "b": "B.Naive + B.Memory",
            "naive_b": "B.Naive",
            "memory_b": "B.Memory",
            "plasma": "Plasmablasts",
            "cd4_t": "T.CD4.Naive + T.CD4.Memory",
            "naive_cd4_t": "T.CD4.Naive",
            "memory_cd4_t": "T.CD4.Memory",
            "cd8_t": "T.CD8.Naive + T.CD8.Memory",
            "naive_cd8_t": "T.CD8.Naive",
            "memory_cd8_t": "T.CD8.Memory",
            "mait": "MAIT",
            "gamma_delta_t": "T.gd.Vd2 + T.gd.non.Vd2",
            "nk": "NK",
            "monocyte": "Monocytes.C + Monocytes.NC.I",
            "myeloid_dendritic": "mDCs",
            "plasmacytoid_dendritic": "pDCs",
            "neutrophil": "Neutrophils.LD",
            "basophil": "Basophils.LD",
        },
    ),
    # The three types were scaled to sum to 1.
    "newman_lymphoma": CohortSpec(
        "Newman et al. 2015, Nat Methods 12:453 (GSE65135)",
        cohort_files.read_newman,
        unit="intensity",
        scale="log2",
        tissue="tumour",
        kind="relative",
        gates={"b": "B", "cd4_t": "T.CD4", "cd8_t": "T.CD8"},
    ),
    "racle_melanoma": CohortSpec(
        "Racle et al. 2017, eLife 6:e26476 (GSE93722)",
        cohort_files.read_racle,
        unit="tpm",
        scale="linear",
        tissue="tumour",
        kind="cells",
        gates={"b": "B cell", "cd4_t": "T cell CD4+", "cd8_t": "T cell CD8+", "nk": "NK cell"},
    ),
    # The fractions are of PBMC, and the RNA may be of whole blood.
    "sdy420": CohortSpec(
        "Whiting et al. 2015, PLoS One 10:e0133627; Aran et al. 2017, Genome Biol 18:220 (SDY420)",
        cohort_files.read_sdy420,
        unit="intensity",
        scale="log2",
        tissue="blood",
        kind="relative",
        gates={
            "b": "B-cells",
            "naive_b": "naive B-cells",
            "memory_b": "Memory B-cells",
            "plasma": "Plasma cells",
            "t": "T cells",
            "cd4_t": "CD4+ T-cells",
            "naive_cd4_t": "CD4+ naive T-cells",
            "regulatory_t": "Tregs",
            "memory_cd4_t": "CD4+ Tcm + CD4+ Tem + effector CD4+ T cells",
            "cd8_t": "CD8+ T-cells",
            "naive_cd8_t": "CD8+ naive T-cells",
            "memory_cd8_t": "CD8+ Tcm + CD8+ Tem + effector CD8+ T cells",
            "gamma_delta_t": "Tgd cells",
            "nkt": "NKT",
            "nk": "NK cells",
            "lymphocyte": "lymphocytes",
            "monocyte": "Monocytes",
        },
    ),
    "shenorr_blood": CohortSpec(
        "Shen-Orr et al. 2010, Nat Methods 7:287 (GSE20300)",
        cohort_files.read_shenorr,
        unit="intensity",
        scale="linear",
        tissue="blood",
        kind="cells",
        gates={
            "lymphocyte": "Lymphocytes",
            "monocyte": "Monocytes",
            "neutrophil": "Neutrophils",
            "eosinophil": "Eosinophils",
            "basophil": "Basophils",
        },
    ),
}


def fetch_cohort(name: str) -> Cohort:
    """Read the cohort `name` from its downloaded or mirrored files; keep samples with truth."""
    if name not in COHORTS:
        raise build_unknown_name_error("cohort", name, COHORTS)
    spec = COHORTS[name]
    files = pd.read_csv(DATA_DIRECTORY / "cohort_files.tsv", sep="\t").query("cohort == @name")
    # Rows with the same checksum are alternative sources of one file.
    paths = [
        fetch_first_available(rows[["repo", "commit", "path"]].to_numpy().tolist(), str(sha256))
        for sha256, rows in files.groupby("sha256", sort=False)
    ]
    data = spec.read_files(*paths)

    values = data.values.loc[:, data.values.columns.isin(data.measured.index)]
    expression = read_expression(
        values, InputOptions(unit=spec.unit, scale=spec.scale, tissue=spec.tissue)
    )
    index = expression.samples.rename("sample")
    measured = data.measured.reindex(index).astype(float)
    fractions = pd.DataFrame(
        {
            cell_type: measured[gates.split(" + ")].sum(axis=1, skipna=False)
            for cell_type, gates in spec.gates.items()
        }
    )
    samples = pd.DataFrame() if data.samples is None else data.samples
    repositories = ", ".join((files.repo + " (licence: " + files.licence + ")").unique())
    credits = f"{spec.citation}; files from {repositories}"
    return Cohort(expression, Truth(fractions, spec.kind), samples.reindex(index), credits)
