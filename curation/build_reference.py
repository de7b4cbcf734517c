"""Train the `builtin` profiles and references from the public purified sets.

    python curation/build_reference.py --data ../shared/data

No cohort with measured fractions is read. The mixtruth model has its own script, build_model.py.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from curation import public_profiles as public
from curation.public_data import build_parser, list_profile_paths, require_profile_sets
from mixtruth.core import cell_types
from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.expression import Expression
from mixtruth.core.purified import Profiles
from mixtruth.methods.registry import list_methods
from mixtruth.methods.training import Trained, train_references
from mixtruth.profiles.builtin import BUILTIN_DIRECTORY
from mixtruth.references.reference import Reference
from mixtruth.references.training.atlas import build_atlas
from mixtruth.references.training.sources import to_source

FROM_MARKERS = [method.name for method in list_methods() if method.trains_from_markers]
STUDIES = (*public.RNASEQ, *public.SINGLE_CELL, *public.ARRAYS)
BACKGROUND = ("hpa_tissues",)
TYPES = (*cell_types.FINE, "plasma", "cancer")
# xCell compares types within a study and ranks the genes that all studies share, so it takes the
# studies that have many types, and the rest through the corrected profiles.
XCELL_STUDIES = (
    *("monaco_means", "linsley_gse60424", "bonnal_emtab2319", "corces_pooled"),
    *("hpa_single_cell_types", "hpa_normal_lines", "hpca_means", "iris_means", "dmap_means"),
    *("swindell_means", "li_kidney_states"),
)
XCELL_TYPES = (
    *TYPES,
    *("b", "cd4_t", "cd8_t", "class_switched_memory_b", "central_memory_cd4_t", "th1", "th2"),
    *("central_memory_cd8_t", "effector_memory_cd8_t", "gamma_delta_t", "plasmacytoid_dendritic"),
    *("eosinophil", "basophil", "mast", "hematopoietic_stem", "erythroid", "platelet"),
    *("common_myeloid_progenitor", "granulocyte_monocyte_progenitor", "b_progenitor"),
    *("megakaryocyte_erythroid_progenitor", "lymphatic_endothelial", "adipocyte", "pericyte"),
    *("mesenchymal_stem", "smooth_muscle", "skeletal_muscle", "epithelial", "keratinocyte"),
    *("melanocyte", "neuron"),
)
PROFILES_PER_TYPE = 5
SHIPPED_LINES = ("A549", "CACO-2", "CAPAN-2", "EFO-21", "MCF7", "PC-3", "SK-BR-3", "SK-MEL-30")
CREDITS = (
    "Trained by mixtruth on public profiles, among them the Human Protein Atlas's "
    "(proteinatlas.org). CC BY-SA 3.0; see CREDITS.md in mixtruth's data/builtin."
)


def train_signatures(sets: Mapping[str, Profiles], methods: Sequence[str]) -> Trained:
    studies = [sets[name] for name in STUDIES if name in sets]
    background = [sets[name] for name in BACKGROUND]
    return train_references("builtin", studies, methods=methods, types=TYPES, background=background)


def train_xcell(sets: Mapping[str, Profiles], **options: Any) -> Trained:
    studies = [_label_by_subtype(sets[name]) for name in XCELL_STUDIES if name in sets]
    studies.append(build_shipped_profiles(sets))
    counts = pd.concat([study.samples["cell_type"] for study in studies]).value_counts()
    supported = [
        name
        for name in XCELL_TYPES
        if counts[[DEFAULT_TREE.is_within(label, name) for label in counts.index]].sum() > 1
    ]
    return train_references("builtin", studies, methods=["xcell"], types=supported, **options)


def _label_by_subtype(study: Profiles) -> Profiles:
    return replace(study, samples=study.samples.assign(cell_type=study.samples["subtype"]))


def build_shipped_profiles(sets: Mapping[str, Profiles]) -> Profiles:
    """Return corrected profiles of each type from up to five studies, and cancer lines."""
    studies = {name: to_source(sets[name]) for name in STUDIES if name in sets}
    atlas = build_atlas(list(studies.values()), TYPES)
    columns = {}
    for cell_type in TYPES[:-1]:
        by_study = atlas.corrected.xs(cell_type, axis=1, level="cell_type")
        sequenced = [name for name in by_study if studies[name].assay != "array"]
        for name in sequenced[:PROFILES_PER_TYPE]:
            columns[f"{cell_type}/{name}", cell_type, name] = by_study[name].fillna(
                atlas.expression[cell_type]
            )
    lines = sets["hpa_cancer_lines"].expression.to_frame().reindex(atlas.expression.index)
    labels = sets["hpa_cancer_lines"].samples["source_label"]
    correction = (atlas.corrected["hpa_cancer_lines", "cancer"] + 1) / (lines.mean(axis=1) + 1)
    for sample, line in labels[labels.isin(SHIPPED_LINES)].items():
        corrected = (lines[sample] * correction).fillna(atlas.expression["cancer"])
        columns[f"cancer/{line}", "cancer", "hpa_cancer_lines"] = corrected
    samples = pd.DataFrame(list(columns), columns=["sample", "cell_type", "source"])
    values = pd.concat(columns.values(), axis=1, keys=samples["sample"])
    expression = Expression.from_frame(
        quantise_values(values * 1e6 / values.sum()), "rnaseq", "tpm"
    )
    return Profiles("builtin", expression, samples.set_index("sample"))


def quantise_values(values: pd.DataFrame) -> pd.DataFrame:
    """Round to steps of 4%, far below donor differences, which halves the file size."""
    steps = np.round(np.log1p(values.astype(float)) * 25)
    return np.expm1(steps / 25).astype(np.float32)


def compact_reference(reference: Reference) -> Reference:
    tables = dict(reference.tables)
    if "profiles" in tables:
        # EPIC needs every gene for scaling, but only its markers exactly.
        markers = tables["profiles"].loc[tables["markers"]["gene"]]
        tables["profiles"] = quantise_values(tables["profiles"]).astype(float)
        tables["profiles"].update(markers)
    return replace(reference, tables=tables)


def main(argv: Sequence[str] | None = None) -> None:
    parser = build_parser(__doc__, list_profile_paths((*STUDIES, *BACKGROUND)))
    parser.add_argument("--data", type=Path, required=True, help="the directory of public data")
    parser.add_argument(
        "--out", type=Path, default=BUILTIN_DIRECTORY, help="default: the package's own"
    )
    parser.add_argument("--part", action="append", choices=["profiles", "xcell", *FROM_MARKERS])
    parser.add_argument("--study", action="append", choices=STUDIES, help="default: all")
    arguments = parser.parse_args(argv)
    parts = arguments.part or ["profiles", "xcell", *FROM_MARKERS]
    names = (*(arguments.study or STUDIES), *BACKGROUND)
    require_profile_sets(arguments.data, names)
    sets = {name: public.read_set(arguments.data, name) for name in names}
    arguments.out.mkdir(parents=True, exist_ok=True)

    if "profiles" in parts:
        profiles = build_shipped_profiles(sets)
        values = profiles.expression.to_frame().astype(np.float32)
        values.rename_axis(columns=None).to_parquet(
            arguments.out / "profiles.parquet", compression="zstd", compression_level=19
        )
        profiles.samples.to_csv(arguments.out / "profiles.tsv", sep="\t")
    trained = []
    if methods := [part for part in parts if part in FROM_MARKERS]:
        trained.append(train_signatures(sets, methods))
    if "xcell" in parts:
        trained.append(train_xcell(sets))
    for result in trained:
        print(*result.notes, sep="\n")
        for reference in result.references:
            sources = tuple(dict.fromkeys(["builtin", *reference.sources]))
            shipped = replace(compact_reference(reference), sources=sources, credits=CREDITS)
            Trained("builtin", (shipped,)).save(arguments.out / f"{reference.method}.mixref")


if __name__ == "__main__":
    main()
