"""The effect of the model's design choices on the cohorts, and the selection bias they cause.

    python curation/model_choices.py --data ../shared/data

A one-network model is trained for each variant. Each study is then scored with the variant that
does best on the other studies.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import pandas as pd

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation import build_model
from curation.public_data import build_parser, list_profile_paths, require_paths
from experiments.cohort_tables import read_cohort
from experiments.model_cohorts import STUDIES, compute_accuracy
from experiments.recording import record_tables
from mixtruth.methods.mixtruth import refinement
from mixtruth.methods.mixtruth.training import gene_selection, network, simulation

VARIANTS = {
    "one sparse network": (network, {"SPARSITIES": network.SPARSITIES}),
    "one dense network": (network, {"SPARSITIES": network.SPARSITIES[::-1]}),
    "no lasso": (network, {"SPARSITIES": (0,)}),
    "shared errors count in full": (network, {"SHARED_ERROR_WEIGHT": 1}),
    "no least squares": (refinement, {"PRIOR_PRECISION": 1e9}),
    "more least squares": (refinement, {"PRIOR_PRECISION": 30}),
    "no laboratory effects": (simulation, {"GENE_GAIN": 0, "STUDY_EFFECT": 0}),
    "twice the laboratory effects": (simulation, {"GENE_GAIN": 0.9, "STUDY_EFFECT": 2}),
    "no donor states": (simulation, {"DONOR_STATE": 0}),
    "no arrays": (simulation, {"ARRAY_SHARE": 0}),
    "half the markers": (gene_selection, {"PER_LINEAGE": 35, "PER_PAIR": 15}),
    "twice the markers": (gene_selection, {"PER_LINEAGE": 140, "PER_PAIR": 60, "MOST_GENES": 6000}),
}


def select_variants_by_other_studies(scores: dict[str, pd.DataFrame]) -> pd.DataFrame:
    pearson = pd.DataFrame({variant: score["pearson"] for variant, score in scores.items()})
    rows = {}
    for name in pearson.index:
        best_variant = pearson[pearson.index.map(STUDIES) != STUDIES[name]].mean().idxmax()
        rows[name] = scores[best_variant].loc[name]
    return pd.DataFrame(rows).T


def main(argv: Sequence[str] | None = None) -> pd.DataFrame:
    paths = [*list_profile_paths(build_model.list_set_names()), *(f"cohorts/{x}" for x in STUDIES)]
    parser = build_parser(__doc__, paths)
    parser.add_argument("--data", type=Path, required=True, help="the directory of public data")
    parser.add_argument("--workspace")
    parser.add_argument("--variant", action="append", choices=VARIANTS, help="default: all")
    parser.add_argument("--cohort", action="append", choices=STUDIES, help="default: all")
    parser.add_argument("--steps", type=int, default=build_model.STEPS)
    arguments = parser.parse_args(argv)
    require_paths(arguments.data, paths, extra_files=["SOURCE.json"])

    cohorts = {name: read_cohort(arguments.data, name) for name in arguments.cohort or STUDIES}
    truths = {name: cohort.truth for name, cohort in cohorts.items()}
    scores, predictions = {}, {}
    for variant in arguments.variant or VARIANTS:
        module, constants = VARIANTS[variant]
        with mock.patch.multiple(module, **constants):
            model = build_model.build_model(arguments.data, steps=arguments.steps, networks=1)
            estimates = {
                name: mixtruth.deconvolve(values, reference=model, **options).values
                for name, (values, options, _) in cohorts.items()
            }
        scores[variant] = compute_accuracy(estimates, truths)
        predictions |= {(variant, name): values for name, values in estimates.items()}
    scores["chosen on the other studies"] = select_variants_by_other_studies(scores)
    table = pd.DataFrame({variant: score.mean() for variant, score in scores.items()}).T
    workspace = mixtruth.Workspace(arguments.workspace)
    record_tables(workspace, "model choices", scores, {"steps": arguments.steps}, predictions)
    print(table.round(3).to_string())
    return table


if __name__ == "__main__":
    main()
