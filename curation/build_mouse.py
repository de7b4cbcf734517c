"""Train the `builtin_mouse` model, profiles and references from public profiles.

    python curation/build_mouse.py --data ../shared/data

No cohort with measured fractions is read.
"""

import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from curation import mouse_sets
from curation.build_reference import CREDITS, FROM_MARKERS, compact_reference, quantise_values
from curation.build_single_cell_references import write_references
from curation.mouse_compositions import CONTENT_BY_TYPE, SCENARIOS
from curation.public_data import build_parser, list_profile_paths, require_profile_sets
from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.files import DATA_DIRECTORY
from mixtruth.core.purified import Profiles
from mixtruth.core.species import BUILTIN_MOUSE
from mixtruth.methods.mixtruth.training.pipeline import SolidTissueData, train_mixtruth
from mixtruth.methods.training import Trained, train_references
from mixtruth.profiles.builtin import load_builtin_profiles
from mixtruth.references.reference import Reference
from mixtruth.references.training.atlas import build_atlas
from mixtruth.references.training.sources import to_source

STEPS = 1200
NETWORKS = 4
COUNTED_AS = {
    "germinal_centre_b": "mature_b",
    "activated_memory_cd4_t": "cd4_t",
    "pericyte": "fibroblast",
    "basophil": "cancer",
    "hematopoietic_progenitor": "cancer",
    "erythroid": None,
    "platelet": None,
}
TYPES = (
    *("b", "plasma", "cd4_t", "cd8_t", "nk", "monocyte", "macrophage", "myeloid_dendritic"),
    *("neutrophil", "fibroblast", "endothelial"),
)
"""The cell types of the shipped profiles, and of the other methods' references."""
TYPES_BY_LABEL = {name: name for name in TYPES} | {
    "mature_b": "b",
    "naive_cd8_t": "cd8_t",
    "memory_cd8_t": "cd8_t",
    "mature_neutrophil": "neutrophil",
}
PARTS = ("model", "profiles", "signatures", "single_cell")
PARENCHYMA_SETS = ("mouse_benayoun_means", "mouse_tabula_muris", "mouse_cell_atlas")


def build_model(
    data: Path,
    *,
    excluded_sets: Collection[str] = (),
    steps: int = STEPS,
    networks: int = NETWORKS,
    seed: int = 0,
) -> Reference:
    """Train on every set but `excluded_sets`."""
    names = [name for name in mouse_sets.ASSAYS if name not in excluded_sets]
    studies = [mouse_sets.read_labelled_set(data, name) for name in names]
    studies += [
        mouse_sets.read_cancer_lines(data),
        mouse_sets.read_platelets(data, studies[0].expression.genes),
    ]
    backgrounds = [
        to_source(mouse_sets.read_parenchyma(data, name))
        for name in names
        if name in PARENCHYMA_SETS
    ]
    reference = train_mixtruth(
        studies,
        name=BUILTIN_MOUSE,
        seed=seed,
        steps=steps,
        networks=networks,
        counted_as=COUNTED_AS,
        solid_tissue=SolidTissueData(backgrounds, (), totals=None),
        scenarios=SCENARIOS,
        content_by_type=CONTENT_BY_TYPE,
    )
    return _merge_states(reference)


def _merge_states(reference: Reference) -> Reference:
    """Report the states as parts of their cell types. They remain native outputs."""
    translation = {x: y for x, y in reference.translation.items() if x not in mouse_sets.STATES}
    tables = {
        **reference.tables,
        "errors": reference.tables["errors"][list(translation)],
        "state_types": pd.DataFrame({"parent": mouse_sets.STATES}),
    }
    return replace(reference, tables=tables, translation=translation, tree=DEFAULT_TREE)


def read_typed_studies(data: Path) -> list[Profiles]:
    """Return each set's profiles of `TYPES`."""
    studies = []
    for name in mouse_sets.ASSAYS:
        study = mouse_sets.read_labelled_set(data, name)
        types = study.samples["cell_type"].map(TYPES_BY_LABEL)
        # A single mean cannot represent both microglia and the macrophages of other organs.
        types = types.mask(types.index.str.contains("microglia", case=False))
        samples = study.samples.assign(cell_type=types)[types.notna()]
        typed = mouse_sets.build_profiles(name, study.expression.to_frame(), samples)
        studies.append(replace(typed, tree=DEFAULT_TREE))
    return studies


def write_profiles(data: Path, out: Path) -> None:
    """Write each sequencing study's mean of each type, without the study's effect."""
    sources = [to_source(study) for study in read_typed_studies(data)]
    atlas = build_atlas(sources, TYPES)
    keys = [key for key in atlas.corrected if mouse_sets.ASSAYS[key[0]] != "array"]
    values = pd.DataFrame(
        {f"{y}/{x}": atlas.corrected[x, y].fillna(atlas.expression[y]) for x, y in keys}
    )
    quantise_values(values * 1e6 / values.sum()).to_parquet(
        out / "profiles.parquet", compression="zstd", compression_level=19
    )
    samples = pd.DataFrame(keys, values.columns.rename("sample"), ["source", "cell_type"])
    samples[["cell_type", "source"]].to_csv(out / "profiles.tsv", sep="\t")


def write_signatures(data: Path, out: Path) -> None:
    """Train the marker-based methods. Markers avoid the genes of cancer lines and parenchyma."""
    lines = replace(mouse_sets.read_cancer_lines(data), tree=DEFAULT_TREE)
    parenchyma = mouse_sets.read_parenchyma(data, "mouse_tabula_muris")
    samples = parenchyma.samples.assign(cell_type="normal_tissue")
    background = [lines, Profiles("mouse_parenchyma", parenchyma.expression, samples)]
    trained = train_references(
        BUILTIN_MOUSE,
        read_typed_studies(data),
        methods=FROM_MARKERS,
        types=TYPES,
        background=background,
    )
    print(*trained.notes, sep="\n")
    for reference in trained.references:
        write_reference(compact_reference(reference), out)


def write_reference(reference: Reference, out: Path) -> None:
    shipped = replace(reference, credits=CREDITS)
    Trained(BUILTIN_MOUSE, (shipped,)).save(out / f"{reference.method}.mixref")


def main(argv: Sequence[str] | None = None) -> None:
    set_names = (*mouse_sets.ASSAYS, *mouse_sets.HUMAN_SETS)
    parser = build_parser(__doc__, list_profile_paths(set_names))
    parser.add_argument("--data", type=Path, required=True, help="the directory of public data")
    parser.add_argument("--out", type=Path, default=DATA_DIRECTORY / BUILTIN_MOUSE)
    parser.add_argument("--part", action="append", choices=PARTS, help="default: all")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    data, out, parts = arguments.data, arguments.out, arguments.part or PARTS
    require_profile_sets(data, set_names)
    out.mkdir(parents=True, exist_ok=True)
    if "model" in parts:
        write_reference(build_model(data, seed=arguments.seed), out)
    if "profiles" in parts:
        write_profiles(data, out)
    if "signatures" in parts:
        write_signatures(data, out)
    if "single_cell" in parts:  # These are trained on the package's own profiles.
        write_references(load_builtin_profiles(BUILTIN_MOUSE), out)


if __name__ == "__main__":
    main()
