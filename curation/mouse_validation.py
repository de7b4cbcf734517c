"""Validate the mouse model on measured cohorts, and on mixtures of studies that it did not see.

    python curation/mouse_validation.py --data ../shared/data

For each held-out study, a smaller model is trained without it, which takes about a minute.
"""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation import build_mouse, mouse_sets, tissue_sets
from curation.public_data import build_parser, list_profile_paths, require_paths
from experiments.recording import record_tables
from mixtruth.core.estimates import Estimate
from mixtruth.core.expression import Expression
from mixtruth.references.reference import Reference

MAIN_TYPES = ["b", "nk", "monocyte", "neutrophil"]
"""The types of `mouse_petitprez` whose fractions vary. Its T cells are nearly constant."""
COHORTS = ("mouse_petitprez", "mouse_liver_injury")
HELD_OUT_SAMPLES = {
    "mouse_benayoun_means": {
        "b": "B cells",
        "t": "T cells",
        "nk": "NK cells",
        "monocyte": "Monocytes",
        "macrophage": "Macrophages",
        "neutrophil": "Granulocytes",
    },
    "mouse_tabula_muris": {
        "b": "spleen:B cell",
        "t": "spleen:T cell",
        "nk": "lung:natural killer cell",
        "monocyte": "lung:classical monocyte",
        "macrophage": "kidney:macrophage",
        "neutrophil": "marrow:granulocyte",
        "fibroblast": "mammary_gland:stromal cell",
        "endothelial": "mammary_gland:endothelial cell",
        "other": "mammary_gland:luminal epithelial cell of mammary gland",
    },
}
MIXTURE_COUNT = 100
NOISE_SD = 0.2
HELD_OUT_STEPS, HELD_OUT_NETWORKS = 800, 2


def score_estimates(estimate: Estimate, baseline: Estimate, truth: pd.DataFrame) -> pd.DataFrame:
    """Return, by cell type, the model's accuracy and the Pearson of the `baseline` scores."""
    truth = truth[truth.columns.intersection(estimate.values.columns)]
    values = estimate.values.loc[truth.index, truth.columns]
    low, high = (
        estimate.details.reindex(truth.index, columns=truth.columns + suffix).to_numpy(float)
        for suffix in ("_low", "_high")
    )
    columns = {
        "pearson": values.corrwith(truth),
        "rmse": ((values - truth) ** 2).mean() ** 0.5,
        "bias": (values - truth).mean(),
        "interval_coverage": ((truth >= low) & (truth <= high)).mean(),
        "mmcp_counter_pearson": baseline.values.corrwith(truth),
    }
    return pd.DataFrame(columns, truth.columns)


def score_cohort(data: Path, name: str) -> pd.DataFrame:
    """Score the shipped model, with default options."""
    path = tissue_sets.find_directory(data, name) / "expression.parquet"
    estimate, baseline = (mixtruth.deconvolve(path, x) for x in ("mixtruth", "mmcp_counter"))
    scores = score_estimates(estimate, baseline, tissue_sets.read_truth(data, name))
    if name == "mouse_liver_injury":  # Its truth is a share of the leukocytes, not of all cells.
        return scores[["pearson", "mmcp_counter_pearson"]]
    return append_mean(scores, MAIN_TYPES)


def score_mixtures(
    data: Path, name: str, samples: Mapping[str, str], reference: Reference
) -> pd.DataFrame:
    """Score `reference` on noisy mixtures of the `samples` of the set `name`, as mRNA shares."""
    rng = np.random.default_rng(0)
    fractions = rng.dirichlet(np.ones(len(samples)), MIXTURE_COUNT)
    truth = pd.DataFrame(fractions, columns=list(samples)).rename(index=str)
    profiles = mouse_sets.read_set(data, name).expression.to_frame()[list(samples.values())]
    values = profiles.set_axis(truth.columns, axis=1) @ truth.T
    values *= rng.lognormal(0, NOISE_SD, values.shape)
    mixtures = Expression.from_frame(values, "rnaseq", "tpm")
    estimate = mixtruth.deconvolve(mixtures, reference=reference, fractions="mrna")
    scores = score_estimates(estimate, mixtruth.deconvolve(mixtures, "mmcp_counter"), truth)
    return append_mean(scores, list(samples))


def append_mean(scores: pd.DataFrame, cell_types: list[str]) -> pd.DataFrame:
    return pd.concat([scores, scores.loc[cell_types].mean().to_frame("mean").T])


def main(argv: Sequence[str] | None = None) -> None:
    paths = list_profile_paths([*mouse_sets.ASSAYS, *mouse_sets.HUMAN_SETS])
    paths += [f"mouse/cohorts/{name}" for name in COHORTS]
    parser = build_parser(__doc__, paths)
    parser.add_argument("--data", type=Path, required=True, help="the directory of public data")
    parser.add_argument("--workspace")
    arguments = parser.parse_args(argv)
    data = arguments.data
    require_paths(data, paths)
    tables = {name: score_cohort(data, name) for name in COHORTS}
    for name, samples in HELD_OUT_SAMPLES.items():
        reference = build_mouse.build_model(
            data, excluded_sets=[name], steps=HELD_OUT_STEPS, networks=HELD_OUT_NETWORKS
        )
        tables[f"Mixtures of {name}"] = score_mixtures(data, name, samples, reference)
    for title, scores in tables.items():
        print(title, scores.round(3).to_string(), "", sep="\n")
    record_tables(mixtruth.Workspace(arguments.workspace), "mouse validation", tables, {})


if __name__ == "__main__":
    main()
