"""Evaluate how `builtin` is trained, on mixtures of studies that training did not see.

    python curation/check_reference.py --data ../shared/data

Each study in turn is left out of training. Its purified cells are mixed in proportions like those
of blood or a tumour, with noise, and each algorithm's estimates are correlated with the truth.
The folds are stored in the workspace as a cross-validation.
"""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation import build_reference as build
from curation.public_data import build_parser, list_profile_paths, require_profile_sets
from curation.public_profiles import read_set
from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.purified import Profiles

# Typical shares of mRNA.
LYMPHOCYTES = {
    **{"naive_b": 6, "memory_b": 3, "nk": 10, "naive_cd8_t": 7, "memory_cd8_t": 11},
    **{"naive_cd4_t": 15, "memory_cd4_t": 16, "regulatory_t": 2},
}
PBMC = LYMPHOCYTES | {"monocyte": 28, "myeloid_dendritic": 2}
BLOOD = PBMC | {"neutrophil": 70}
TUMOUR = LYMPHOCYTES | {"macrophage": 50, "fibroblast": 60, "endothelial": 25, "cancer": 300}
HELD_OUT = {
    "monaco_means": PBMC,
    "linsley_gse60424": BLOOD,
    "hoek_gse64655": BLOOD,
    "corces_pooled": PBMC,
    "hpca_means": BLOOD,
    "iris_means": PBMC,
    "li_kidney_states": TUMOUR,
    "wu_breast_states": TUMOUR,
}
SHARES_SAMPLES_WITH = {"hpca_means": "swindell_means"}
EVALUATED_TYPES = ["b", "cd4_t", "cd8_t", "nk", "monocytic", "neutrophil"]
XCELL_VARIANTS = {
    "xcell": {},
    "xcell_script": {"xcell_variant": "script"},
    "xcell_filtered": {"background": ("hpa_cancer_lines", "nci60")},
}
NOISE = 0.25


def draw_fractions(study: Profiles, shares: Mapping[str, float], n: int) -> pd.DataFrame:
    """A subset that the study lacks gives its share to the parent that the study has."""
    labels, typical = set(study.samples["cell_type"]) - {"monocytic"}, pd.Series(dtype=float)
    for cell_type, share in shares.items():
        if available := [
            x for x in (cell_type, *DEFAULT_TREE.get_ancestors(cell_type)) if x in labels
        ]:
            typical[available[0]] = typical.get(available[0], 0) + share
    overlapping = [
        x for x in typical.index if set(DEFAULT_TREE.get_ancestors(x)) & set(typical.index)
    ]
    typical = typical.drop(overlapping)
    amounts = typical.to_numpy() * np.random.default_rng(0).lognormal(0, 0.3, (n, len(typical)))
    fractions = pd.DataFrame(amounts / amounts.sum(axis=1, keepdims=True), columns=typical.index)
    return fractions.rename(index="mix{}".format).rename_axis("sample").reset_index()


def add_profile_set(workspace: mixtruth.Workspace, study: Profiles) -> None:
    samples = study.samples.rename_axis("sample").reset_index()
    workspace.add_profiles(study.name, study.expression, samples, check=False)


def add_test_dataset(workspace: mixtruth.Workspace, name: str, n: int) -> str:
    """Store mixtures of the set `name`, with the sources that their fold must not train on."""
    fractions = draw_fractions(workspace.get_profiles(name), HELD_OUT[name], n)
    mixtures = workspace.simulate(
        f"{name}_recipe", profiles=name, fractions=fractions, noise=NOISE, replace=True
    )
    workspace.add_dataset(
        f"{name}_mixtures",
        workspace.get_dataset(mixtures.name).expression,
        truth=mixtures.truth.fractions.filter(EVALUATED_TYPES),
        truth_kind="relative",  # so that every algorithm runs with its default options
        tissue="tumour" if HELD_OUT[name] is TUMOUR else "blood",
        sources=list({name, SHARES_SAMPLES_WITH.get(name, name)}),
        replace=True,
    )
    return f"{name}_mixtures"


def train_and_run_xcell(
    data: Path, variant: str, expression: pd.DataFrame, training_profiles: Any, platform: Any
) -> mixtruth.Estimate:
    """Train on the fold's studies as `builtin` is: on their subtypes and corrected profiles."""
    sets = {name: read_set(data, name) for name in training_profiles.samples["study"].unique()}
    options = dict(XCELL_VARIANTS[variant])
    options["background"] = [sets[lines] for lines in options.get("background", ())]
    reference = build.train_xcell(sets, **options)["xcell"]
    unit = "tpm" if platform == "rnaseq" else "intensity"
    return mixtruth.deconvolve(expression, "xcell", reference=reference, unit=unit, scale="linear")


def main(argv: Sequence[str] | None = None) -> pd.DataFrame:
    all_methods = [*build.FROM_MARKERS, *XCELL_VARIANTS]
    set_names = (*build.STUDIES, *build.BACKGROUND)
    parser = build_parser(__doc__, list_profile_paths(set_names))
    parser.add_argument("--data", type=Path, required=True, help="the directory of public data")
    parser.add_argument("--study", action="append", choices=HELD_OUT, help="default: all")
    parser.add_argument("--method", action="append", choices=all_methods, help="default: all")
    parser.add_argument("--n", type=int, default=60, help="mixtures of each study")
    parser.add_argument("--workspace")
    parser.add_argument("--scheduler")
    arguments = parser.parse_args(argv)
    require_profile_sets(arguments.data, set_names)

    workspace = mixtruth.Workspace(arguments.workspace)
    for name in set_names:
        add_profile_set(workspace, read_set(arguments.data, name))
    studies = {add_test_dataset(workspace, x, arguments.n): x for x in arguments.study or HELD_OUT}
    methods = [
        mixtruth.OwnMethod(name, partial(train_and_run_xcell, arguments.data.absolute(), name))
        if name in XCELL_VARIANTS
        else name
        for name in arguments.method or all_methods
    ]
    study = workspace.study_cross_validation(
        methods,
        profiles=build.STUDIES,
        background=build.BACKGROUND,
        datasets=list(studies),
        types=EVALUATED_TYPES,
        train_types=build.TYPES,
        scheduler=arguments.scheduler,
    )
    print(study, *study.notes, sep="\n", end="\n\n")
    assert study.benchmark is not None
    scores = study.benchmark.scores.query("method != 'consensus'")
    table = scores.pivot_table("pearson", "dataset", "method").rename(index=studies)
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())
    return table


if __name__ == "__main__":
    main()
