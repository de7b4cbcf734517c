"""Healthy against cancer-associated cells: do methods do worse on cells that come from tumours?

Healthy cells are mixed from the built-in purified profiles that no tumour gave. Cancer-associated
cells come from three single-cell studies: pseudo-bulk of each lung cancer patient (Kim et al.
2020), and mixtures of cell states in breast (Wu et al. 2021) and kidney cancer (Li et al. 2022).
Without --data, they are the built-in profiles that came from the breast and kidney studies.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation.public_data import build_parser, require_paths
from experiments.example_data import add_builtin_subset

ATLASES = ("wu_breast_states", "li_kidney_states")
PUBLIC_SETS = [f"single_cell/{name}" for name in ("kim_lung", *ATLASES)]
# The lung study also sampled normal lung and lymph nodes.
TUMOUR_SITES = ("LUNG_T", "EBUS", "BRONCHO", "NS", "EFFUSION")


def add_lung_pseudobulk(workspace: mixtruth.Workspace, directory: Path) -> str:
    import anndata

    cells = anndata.read_h5ad(directory / "kim_lung/cells.h5ad")
    cells = cells[cells.obs["site"].isin(TUMOUR_SITES)].copy()
    workspace.add_profiles("kim_lung", cells, donor_column="patient")
    return workspace.simulate("kim_lung_pseudobulk", design="pseudo-bulk", profiles="kim_lung").name


def add_single_cell_studies(workspace: mixtruth.Workspace, directory: Path) -> list[str]:
    for atlas in ATLASES:
        files = directory / atlas / "expression.parquet", directory / atlas / "samples.tsv"
        workspace.add_profiles(atlas, *files)
    return [add_lung_pseudobulk(workspace, directory), *ATLASES]


def main(argv: Sequence[str] | None = None) -> None:
    parser = build_parser(__doc__, PUBLIC_SETS)
    parser.add_argument("--data", type=Path, help="the directory of public data")
    parser.add_argument("--workspace")
    parser.add_argument("--method", action="append", help="two or more; default: all")
    arguments = parser.parse_args(argv)
    if arguments.data:
        require_paths(arguments.data, PUBLIC_SETS)

    workspace = mixtruth.Workspace(arguments.workspace)
    if arguments.data:
        cancer = add_single_cell_studies(workspace, arguments.data / "single_cell")
    else:
        cancer = [add_builtin_subset(workspace, f"builtin_{name}", [name]) for name in ATLASES]

    study = workspace.study_context(cancer, "builtin", arguments.method)
    print(study, *study.notes, sep="\n")


if __name__ == "__main__":
    main()
