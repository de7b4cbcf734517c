"""Two published findings, recovered from bulk expression.

Melanomas that respond to PD-1 blockade have more CD8 T cells (Gide et al. 2019, PRJEB23709).
Pancreatic islets have fewer beta cells at a higher HbA1c (Fadista et al. 2014, GSE50244; shown by
deconvolution in Wang et al. 2019). The islets use a reference trained on the cells of Baron et al.
2016 (GSE84133). Gide's samples.tsv needs `group`; Fadista's `hba1c`, `age`, `bmi` and `sex`.

Without --data it downloads a cohort that only shows the analysis: blood before and seven days after
a vaccine booster (CMI-PB, Shinde et al. 2024). Plasmablasts rise, as expected, but with 16 subjects
not significantly after adjustment.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation.public_data import build_parser, require_paths

MELANOMAS = "tumours/gide_melanoma"
ISLETS = "tissues/cohorts/fadista_islets"
ATLAS = "tissues/single_cell/baron_pancreas/cells.h5ad"
_COHORT_FILES = ("expression.parquet", "samples.tsv")
PUBLIC_FILES = [ATLAS, *(f"{x}/{name}" for x in (MELANOMAS, ISLETS) for name in _COHORT_FILES)]
ISLET_TYPES = ("alpha", "beta", "delta", "gamma", "acinar", "ductal")
"""The types that Wang et al. estimated."""


def add_cohort(workspace: mixtruth.Workspace, directory: Path, tissue: str) -> str:
    expression, samples = (directory / name for name in _COHORT_FILES)
    workspace.add_dataset(directory.name, expression, samples=samples, tissue=tissue, replace=True)
    return directory.name


def analyse_melanomas(workspace: mixtruth.Workspace, data: Path) -> Any:
    name = add_cohort(workspace, data / MELANOMAS, "tumour")
    return workspace.compare(name, "group", level="coarse")


def analyse_islets(workspace: mixtruth.Workspace, data: Path, method: str) -> Any:
    name = add_cohort(workspace, data / ISLETS, "solid")
    workspace.train("pancreas", data / ATLAS, methods=[method], types=ISLET_TYPES, replace=True)
    return workspace.associate(
        name, "hba1c", covariates=["age", "bmi", "sex"], method=f"{method}:pancreas"
    )


def analyse_boosters(workspace: mixtruth.Workspace) -> Any:
    [name] = workspace.fetch_dataset("cmipb2020_pbmc")
    return workspace.compare(name, "day", groups=["0", "7"], baseline="0")


def main(argv: Sequence[str] | None = None) -> None:
    parser = build_parser(__doc__, PUBLIC_FILES)
    parser.add_argument("--data", type=Path, help="the directory of public data")
    parser.add_argument("--workspace")
    parser.add_argument("--method", default="dwls", help="the method to train for the islets")
    parser.add_argument("--reports", type=Path, help="write an HTML report per analysis there")
    arguments = parser.parse_args(argv)

    workspace = mixtruth.Workspace(arguments.workspace)
    if arguments.data:
        require_paths(arguments.data, PUBLIC_FILES)
        analyses = [
            analyse_melanomas(workspace, arguments.data),
            analyse_islets(workspace, arguments.data, arguments.method),
        ]
    else:
        analyses = [analyse_boosters(workspace)]
    for analysis in analyses:
        table = analysis.table.filter(regex="^(cell_type|difference|effect|low|high|p|p_adjusted)$")
        print(analysis.summary, table.to_string(index=False), sep="\n", end="\n\n")
        if arguments.reports:
            mixtruth.report(analysis, out=arguments.reports / f"{analysis.kind}.html")


if __name__ == "__main__":
    main()
