"""Every method on twelve public cohorts with measured cell fractions.

Gives two leaderboards: the default one, on the pairs that all ranked methods share, and one on
six blood cell types, where each method is averaged over those that it estimates.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import mixtruth

SIX_TYPES = ("b", "cd4_t", "cd8_t", "nk", "monocyte", "neutrophil")
# Their truth is not a share of all the sample's cells, so they get no RMSE.
RELATIVE_TRUTH = {"becht_mixtures", "newman_lymphoma", "sdy420"}
# This fraction hardly varies, and the cancer line's genes do not follow it.
UNUSABLE_TRUTH = {"becht_mixtures": ["cancer"]}
TUMOUR_PREFIXES = ("jimenez_ovarian", "newman_lymphoma", "racle_melanoma", "tcga")


def add_cohorts(
    workspace: mixtruth.Workspace, directory: Path, selected_names: Sequence[str] = ()
) -> list[str]:
    """Add the cohorts in the subdirectories of `directory`, and return their names."""
    paths = [
        x for x in sorted(directory.iterdir()) if not selected_names or x.name in selected_names
    ]
    return [add_cohort(workspace, path) for path in paths]


def add_cohort(workspace: mixtruth.Workspace, cohort: Path) -> str:
    """`cohort` has expression.parquet, truth.tsv, SOURCE.json and perhaps samples.tsv."""
    source = json.loads((cohort / "SOURCE.json").read_text())
    is_blood = "blood" in source["tissue"] or source["tissue"] == "PBMC"
    samples = cohort / "samples.tsv"
    truth = pd.read_csv(cohort / "truth.tsv", sep="\t", dtype=str, keep_default_na=False)
    workspace.add_dataset(
        cohort.name,
        cohort / "expression.parquet",
        truth=truth[~truth["cell_type"].isin(UNUSABLE_TRUTH.get(cohort.name, []))],
        samples=samples if samples.exists() else None,
        platform=source["platform"],
        unit="counts" if cohort.name.startswith("tcga") else None,
        scale="log2" if source["log2"] else "linear",
        tissue="tumour"
        if cohort.name.startswith(TUMOUR_PREFIXES)
        else "blood"
        if is_blood
        else None,
        truth_kind="relative" if cohort.name in RELATIVE_TRUTH else "cells",
    )
    return cohort.name


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        help="a directory with cohorts/; without it, nine cohorts are downloaded",
    )
    parser.add_argument("--workspace")
    parser.add_argument("--cohort", action="append", default=[], help="default: all")
    parser.add_argument("--method", action="append", help="default: all")
    arguments = parser.parse_args(argv)

    workspace = mixtruth.Workspace(arguments.workspace)
    if arguments.data:
        cohorts = add_cohorts(workspace, arguments.data / "cohorts", arguments.cohort)
    else:
        cohorts = workspace.fetch_dataset(*arguments.cohort or ["all"])

    for types in (SIX_TYPES, None):
        benchmark = workspace.benchmark(cohorts, arguments.method, types=types)
        print(benchmark, *benchmark.notes, sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
