"""The mixtruth model on studies that its training did not see.

    python curation/model_held_out.py --data ../shared/data --workspace NEW_DIRECTORY

Each fold leaves one tumour atlas and some sorted cells out of the model, and out of the references
that the other algorithms are trained with. It then scores tumours mixed from that atlas, mixtures
of those sorted cells, spillover, limits of detection, and the cohorts that share their donors.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation import build_model, build_reference
from curation.public_data import build_parser, list_profile_paths, require_paths
from curation.public_profiles import read_set
from experiments.cohort_benchmark import SIX_TYPES, add_cohorts
from experiments.recording import record_tables
from mixtruth.core import cell_types
from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.purified import Profiles
from mixtruth.references import archive

# Each atlas, with the sorted cells that are mixed, then any others that are only left out.
FOLDS = {
    "li_kidney_states": ("monaco_means", "hoek_gse64655"),
    "kim_lung": ("bonnal_emtab2319",),
    "wu_breast_states": ("linsley_gse60424",),
}
SHARED_DONORS = {"monaco_means": ("monaco_pbmc", "hoek_pbmc")}
RETRAINED = ("cibersort", "cibersortx", "epic", "quantiseq", "mcp_counter")
PUBLISHED = ("quantiseq", "mcp_counter", "xcell", "abis")
SPIKE_LEVELS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3)
NOISE = 0.2


def retrain_references(
    data: Path, excluded_sets: Sequence[str], directory: Path, steps: int
) -> list[str]:
    """Return entrants trained without `excluded_sets`, the model first."""
    names = (*build_reference.STUDIES, *build_reference.BACKGROUND)
    sets = {name: read_set(data, name) for name in names if name not in excluded_sets}
    others = build_reference.train_signatures(sets, RETRAINED)
    model = build_model.build_model(data, excluded_sets=excluded_sets, steps=steps, networks=2)
    path = directory / excluded_sets[0] / "retrained.mixref"
    path.parent.mkdir(parents=True, exist_ok=True)
    references = [model, *(others[method] for method in RETRAINED)]
    path.write_bytes(archive.pack_references(replace(x, name="retrained") for x in references))
    return [f"{method}:{path}" for method in ("mixtruth", *RETRAINED)]


def group_labels(study: Profiles, types: Sequence[str]) -> pd.Series:
    """Return the first of `types` that each sample belongs to."""
    return study.samples["cell_type"].map(
        lambda label: next((name for name in types if DEFAULT_TREE.is_within(label, name)), None)
    )


def add_profiles(workspace: mixtruth.Workspace, study: Profiles, types: Sequence[str]) -> list[str]:
    """Store a study under those of `types` that it has, and return those."""
    labels = group_labels(study, types)
    samples = labels.dropna().rename_axis("sample").reset_index()
    values = study.expression.to_frame()[samples["sample"]]
    workspace.add_profiles(study.name, values, samples, unit="tpm", scale="linear", check=False)
    return [name for name in types if name in labels.to_numpy()]


def draw_fractions(types: Sequence[str], n: int) -> pd.DataFrame:
    """Draw from a flat Dirichlet over `types`; cancer, if present, takes 20 to 80%."""
    rng, other_types = np.random.default_rng(0), [name for name in types if name != "cancer"]
    fractions = pd.DataFrame(rng.dirichlet(np.ones(len(other_types)), n), columns=other_types)
    if "cancer" in types:
        cancer = rng.uniform(0.2, 0.8, n)
        fractions = fractions.mul(1 - cancer, axis=0).assign(cancer=cancer)
    return fractions.rename(index="mix{}".format).rename_axis("sample")


def simulate_mixtures(workspace: mixtruth.Workspace, source: str, fractions: pd.DataFrame) -> str:
    """Mix one randomly drawn profile per type and mixture."""
    table = fractions.reset_index()
    workspace.simulate(f"{source}-mixed", profiles=source, fractions=table, noise=NOISE)
    return f"{source}-mixed"


def simulate_blends(workspace: mixtruth.Workspace, study: Profiles, fractions: pd.DataFrame) -> str:
    """Mix all states of each type, weighted by a flat Dirichlet draw per mixture."""
    rng, profiles = np.random.default_rng(1), study.expression.to_frame()
    profiles = profiles * 1e6 / profiles.sum()
    weights = pd.DataFrame(0.0, fractions.index, profiles.columns)
    for name, states in profiles.columns.groupby(group_labels(study, fractions.columns)).items():
        shares = rng.dirichlet(np.ones(len(states)), len(fractions))
        weights[states] = shares * fractions[[name]].to_numpy()
    values = profiles @ weights.T
    values *= rng.lognormal(0, NOISE, values.shape)
    name = f"{study.name}-blended"
    workspace.add_dataset(
        name, values, truth=fractions, truth_kind="mrna", unit="tpm", scale="linear"
    )
    return name


def score_pearson(
    workspace: mixtruth.Workspace,
    datasets: Sequence[str],
    entrants: Sequence[str],
    types: Sequence[str],
) -> pd.DataFrame:
    scores = workspace.benchmark(datasets, entrants, types=types, bootstraps=100).scores
    scores = scores[scores["cell_type"].isin(types)]
    table = scores.pivot_table("pearson", ["dataset", "entrant"], "cell_type")
    return table.assign(mean=table.mean(axis=1))


def run_fold(
    workspace: mixtruth.Workspace, data: Path, atlas: str, steps: int, n: int
) -> dict[str, pd.DataFrame]:
    sorted_cells = FOLDS[atlas][0]
    retrained = retrain_references(
        data, (atlas, *FOLDS[atlas]), workspace.path / "references", steps
    )
    entrants = [*retrained, *PUBLISHED]
    tables = {}

    states = build_model.read_states(data, atlas)
    types = add_profiles(workspace, states, (*cell_types.COARSE, "cancer"))
    fractions = draw_fractions(types, n)
    tumours = [
        simulate_blends(workspace, states, fractions),
        simulate_mixtures(workspace, atlas, fractions),
    ]
    tables["tumours"] = score_pearson(workspace, tumours, entrants, types[:-1])

    study = read_set(data, sorted_cells)
    has_subsets = study.samples["cell_type"].isin(["naive_cd4_t"]).any()
    types = add_profiles(workspace, study, cell_types.FINE if has_subsets else SIX_TYPES)
    tables["sorted cells"] = score_pearson(
        workspace,
        [simulate_mixtures(workspace, sorted_cells, draw_fractions(types, n))],
        entrants,
        types,
    )

    study_options = {"profiles": sorted_cells, "types": types}
    spillover = workspace.study_specificity(entrants, **study_options).summary
    limits = workspace.study_sensitivity(
        entrants, background="unconstrained", spike_levels=SPIKE_LEVELS, **study_options
    ).summary
    by_type = spillover.pivot_table("spillover", "entrant", "cell_type")
    tables["spillover"] = by_type.assign(mean=by_type.mean(axis=1))
    by_type = limits.pivot_table("unconstrained", "entrant", "cell_type", dropna=False)
    tables["limit of detection"] = by_type.assign(median=by_type.median(axis=1))

    if cohorts := SHARED_DONORS.get(sorted_cells):
        add_cohorts(workspace, data / "cohorts", cohorts)
        tables["cohorts"] = score_pearson(workspace, cohorts, retrained, SIX_TYPES)
    return tables


def main(argv: Sequence[str] | None = None) -> dict[tuple[str, str], pd.DataFrame]:
    paths = list_profile_paths(
        [*build_model.list_set_names(), *build_reference.STUDIES, *build_reference.BACKGROUND]
    )
    paths += [f"cohorts/{name}" for names in SHARED_DONORS.values() for name in names]
    parser = build_parser(__doc__, paths)
    parser.add_argument("--data", type=Path, required=True, help="the directory of public data")
    parser.add_argument("--workspace")
    parser.add_argument("--atlas", action="append", choices=FOLDS, help="default: all")
    parser.add_argument("--steps", type=int, default=build_model.STEPS)
    parser.add_argument("--n", type=int, default=200, help="mixtures of each study")
    arguments = parser.parse_args(argv)
    require_paths(arguments.data, paths, extra_files=["SOURCE.json"])

    workspace, results = mixtruth.Workspace(arguments.workspace), {}
    for atlas in arguments.atlas or FOLDS:
        fold = run_fold(workspace, arguments.data, atlas, arguments.steps, arguments.n)
        for title, table in fold.items():
            print(f"Without {atlas} and {', '.join(FOLDS[atlas])}: {title}")
            print(table.round(3).to_string(), end="\n\n", flush=True)
            results[atlas, title] = table
    tables = {f"Without {atlas}: {title}": table for (atlas, title), table in results.items()}
    record_tables(workspace, "model held out", tables, {"steps": arguments.steps, "n": arguments.n})
    return results


if __name__ == "__main__":
    main()
