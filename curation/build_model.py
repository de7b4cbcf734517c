"""Rebuild the model that ships with mixtruth, from public profiles and tumours.

    python curation/build_model.py --data ../shared/data

The only cohorts that are read are the TCGA tumours of `tissue_sets.TUMOUR_COHORTS`.
"""

import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from curation import tissue_sets
from curation.build_reference import CREDITS
from curation.public_data import build_parser, list_profile_paths, require_profile_sets
from curation.public_profiles import read_metadata, read_set
from mixtruth.core import cell_types
from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.expression import Expression
from mixtruth.core.files import DATA_DIRECTORY, write_file_atomically
from mixtruth.core.purified import Profiles
from mixtruth.methods.mixtruth.estimator import OPTIONAL_TYPES
from mixtruth.methods.mixtruth.training.pipeline import SolidTissueData, train_mixtruth
from mixtruth.methods.mixtruth.training.totals import train_totals
from mixtruth.profiles.pooling import select_samples
from mixtruth.profiles.single_cells import aggregate_cells
from mixtruth.references import archive
from mixtruth.references.reference import Reference

SORTED_OR_CULTURED = (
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
    "hpa_blood_means",
    "zheng_pbmc",
    "alasoo_macrophage",
    "endometrial_fibroblast_gse87692",
    "hpa_normal_lines",
    "hpa_cancer_lines",
    "hpca_means",
    "iris_means",
    "dmap_means",
    "swindell_means",
)
FROM_TISSUE = (
    "hpa_single_cell_types",
    "kim_lung",
    "lee_colorectal",
    "li_kidney_states",
    "wu_breast_states",
)
_RESIDENT_TYPES = ("mast", "macrophage", "fibroblast", "endothelial", "plasma")
FROM_NORMAL_TISSUE = {
    "madissoon_lung": (*_RESIDENT_TYPES, "plasmacytoid_dendritic", "monocyte", "nk"),
    "smillie_colon": (*_RESIDENT_TYPES, "pericyte"),
}
"""Atlases of which only these cell types are used."""
# These tell gamma-delta T cells from other cytotoxic cells, and are not annotated as coding.
RECEPTOR_GENES = ("TRAC", "TRDC", "TRDV1", "TRDV2", "TRGC1", "TRGC2", "TRGV9")
# A gene needs a value in every cell type. No study of these types measures all of `RECEPTOR_GENES`.
RECEPTOR_FREE_TYPES = ("eosinophil", "platelet")

OUTPUTS = (*cell_types.FINE, "plasma", *OPTIONAL_TYPES, "cancer")
# Cells that real samples hold, so that simulated ones must too. Those without a nucleus add RNA,
# but no count of cells includes them.
COUNTED_AS = {
    "mait": "memory_cd8_t",
    "pericyte": "fibroblast",
    "basophil": "cancer",
    "epithelial": "cancer",
    "erythroid": None,
    "platelet": None,
}
LABELS = (*OUTPUTS, *COUNTED_AS, "b", "cd4_t", "cd8_t")
PARENCHYMA = {"hepatocyte": "epithelial", "melanocyte": "epithelial"}
# Progenitors from cord blood or marrow, and dendritic cells that carry neutrophil genes.
EXCLUDED_TYPES = {
    "dmap_means": ("eosinophil", "basophil", "erythroid"),
    "corces_pooled": ("erythroid",),
    "hoek_gse64655": ("myeloid_dendritic",),
}

# Published as B cells, these express the genes of plasma cells.
PLASMA_STATES = ("MALT_B_cells/b",)

STEPS = 4000
NETWORKS = 6


def read_training_profiles(data: Path, excluded_sets: Collection[str] = ()) -> list[Profiles]:
    names = (*SORTED_OR_CULTURED, *FROM_TISSUE, *FROM_NORMAL_TISSUE)
    return [_relabel_study(read_states(data, name)) for name in names if name not in excluded_sets]


def read_states(data: Path, name: str) -> Profiles:
    """Single cells are pooled by cell state: one patient's cells of a type are too few."""
    cells = data / "single_cell" / name / "cells.h5ad"
    if cells.exists():
        pooled = aggregate_cells(
            name, cells, cell_type_column="cell_type", donor_column="source_label"
        )
        return replace(pooled, samples=pooled.samples.assign(assay="single_cell"))
    study = read_set(data, name, RECEPTOR_GENES)
    if name in FROM_NORMAL_TISSUE:
        study = replace(study, samples=study.samples.assign(assay="single_cell"))
        return select_samples(
            study, study.samples["cell_type"].isin(FROM_NORMAL_TISSUE[name]).to_numpy()
        )
    if "patient" not in study.samples:
        return study
    half = study.samples["patient"].factorize()[0] % 2
    pool = study.samples["source_label"] + half.astype(str)
    means = study.expression.to_frame().T.groupby(pool).mean().T
    expression = Expression.from_frame(means, "rnaseq", "tpm")
    return Profiles(name, expression, study.samples.groupby(pool).first())


def _relabel_study(study: Profiles) -> Profiles:
    def map_label(cell_type: str) -> str | None:
        lineage = (PARENCHYMA.get(cell_type, cell_type), *DEFAULT_TREE.get_ancestors(cell_type))
        return next((name for name in lineage if name in LABELS), None)

    labels = (
        study.samples["cell_type"]
        .map(map_label)
        .mask(study.samples.index.isin(PLASMA_STATES), "plasma")
    )
    is_tissue = study.name in (*FROM_TISSUE, *FROM_NORMAL_TISSUE)
    expression = replace(study.expression, tissue="tumour" if is_tissue else None)
    relabelled = Profiles(study.name, expression, study.samples.assign(cell_type=labels))
    is_retained = labels.notna() & ~labels.isin(EXCLUDED_TYPES.get(study.name, ()))
    return _add_receptor_zeros(select_samples(relabelled, is_retained.to_numpy()))


def _add_receptor_zeros(study: Profiles) -> Profiles:
    """Set unmeasured `RECEPTOR_GENES` to 0 in `RECEPTOR_FREE_TYPES`, and to NaN in other cells."""
    is_receptor_free = study.samples["cell_type"].isin(RECEPTOR_FREE_TYPES)
    if not is_receptor_free.any():
        return study
    values = study.expression.to_frame()
    genes = pd.Index(RECEPTOR_GENES).difference(values.index)
    values = values.reindex(values.index.append(genes))
    values.loc[genes, is_receptor_free] = 0
    expression = replace(study.expression, matrix=values.to_numpy(), genes=values.index)
    return replace(study, expression=expression)


@cache
def prepare_solid_tissue_data(data: Path) -> SolidTissueData:
    cohorts = tissue_sets.read_tumour_cohorts(data)
    return SolidTissueData(
        tissue_sets.read_purified_backgrounds(data),
        tissue_sets.read_bulk_backgrounds(data, cohorts),
        train_totals(cohorts, tissue_sets.read_solid_cell_lines(data)),
    )


def build_model(
    data: Path,
    *,
    excluded_sets: Collection[str] = (),
    steps: int = STEPS,
    networks: int = NETWORKS,
    seed: int = 0,
) -> Reference:
    """Train on every set of profiles but `excluded_sets`, and on all backgrounds and tumours."""
    reference = train_mixtruth(
        read_training_profiles(data, excluded_sets),
        name="builtin",
        seed=seed,
        steps=steps,
        networks=networks,
        widening=1,
        counted_as=COUNTED_AS,
        solid_tissue=prepare_solid_tissue_data(data),
    )
    sources = tuple(
        dict.fromkeys(
            [*reference.sources, *tissue_sets.BACKGROUND_SETS, *tissue_sets.TUMOUR_COHORTS]
        )
    )
    citations = (f"{name}: {read_metadata(data, name)['citation']}" for name in sources)
    credits = "\n".join([CREDITS, *citations])
    return replace(reference, sources=sources, credits=credits)


def list_set_names() -> list[str]:
    """Return the public sets that `build_model` reads."""
    tissue_names = (*tissue_sets.BACKGROUND_SETS, *tissue_sets.TUMOUR_COHORTS)
    return [*SORTED_OR_CULTURED, *FROM_TISSUE, *FROM_NORMAL_TISSUE, *tissue_names]


def main(argv: Sequence[str] | None = None) -> None:
    parser = build_parser(__doc__, list_profile_paths(list_set_names()))
    parser.add_argument("--data", type=Path, required=True, help="the directory of public data")
    parser.add_argument("--out", type=Path, default=DATA_DIRECTORY / "builtin" / "mixtruth.mixref")
    parser.add_argument("--steps", type=int, default=STEPS, help="training steps per network")
    parser.add_argument("--networks", type=int, default=NETWORKS)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)
    require_profile_sets(args.data, list_set_names())
    reference = build_model(args.data, steps=args.steps, networks=args.networks, seed=args.seed)
    with write_file_atomically(args.out) as temporary_path:
        temporary_path.write_bytes(archive.pack_references([reference]))


if __name__ == "__main__":
    main()
