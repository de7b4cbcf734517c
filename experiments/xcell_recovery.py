"""Does xCell recover known fractions, and how much does spillover compensation help?

After Aran, Hu and Butte (2017). xCell is trained on six public sets. 500 mixtures of nine cell
types are then made from five other sets, and scored with and without compensation. A type's score
should follow its own fraction and no other. Without --data, the built-in profiles are split by
study instead; they were batch-corrected together, which makes recovery easier.
"""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation.public_data import build_parser, require_paths
from experiments.example_data import add_builtin_subset

TYPES = [
    *("b", "cd4_t", "cd8_t", "nk", "neutrophil", "monocyte", "macrophage"),
    *("fibroblast", "endothelial"),
]
TPM, COUNTS = {"unit": "tpm", "scale": "linear"}, {"unit": "counts", "scale": "linear"}
TRAINING = {
    "monaco_means": TPM,
    "hpa_single_cell_types": TPM,
    "corces_pooled": COUNTS,
    "hpca_means": {"unit": "intensity", "scale": "linear"},
    "iris_means": {"unit": "intensity", "scale": "log2"},
    "swindell_means": {"unit": "intensity", "scale": "log2"},
}
HELD_OUT = {
    "linsley_gse60424": {"unit": "cpm", "scale": "linear"},
    "hoek_gse64655": COUNTS,
    "franco_gse112101": COUNTS,
    "alasoo_macrophage": TPM,
    "hpa_normal_lines": TPM,
}
PUBLIC_SETS = [f"purified/{name}" for name in TRAINING | HELD_OUT]
# The built-in profiles have no B or T cells of the held-out sets, so these supply them.
BUILTIN_HELD_OUT = {*HELD_OUT, "bonnal_emtab2319"}
CONFIG = Path(__file__).with_suffix(".toml")
STAGES = {"before": "xcell:recovery(alpha=0.0)", "after": "xcell:recovery(alpha=0.5)"}


def add_profile_sets(
    workspace: mixtruth.Workspace, data: Path | None, training: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Return the names of the sets to train on, and of those to mix."""
    if data is None:
        studies = set(workspace.get_profiles("builtin").samples["source"])
        return (
            [add_builtin_subset(workspace, "builtin_training", studies - BUILTIN_HELD_OUT)],
            [add_builtin_subset(workspace, "builtin_held_out", BUILTIN_HELD_OUT)],
        )
    for name in (*training, *HELD_OUT):
        files = (data / "purified" / name / x for x in ("expression.parquet", "samples.tsv"))
        workspace.add_profiles(name, *files, **(TRAINING | HELD_OUT)[name])
    return list(training), list(HELD_OUT)


def compute_correlations(scores: pd.DataFrame, fractions: pd.DataFrame) -> pd.DataFrame:
    """Correlate each score (rows) with each type's true fraction (columns)."""
    return pd.DataFrame({name: scores[TYPES].corrwith(fractions[name]) for name in TYPES})


def summarise_correlations(matrix: pd.DataFrame) -> dict[str, float]:
    off_diagonal = matrix.mask(np.eye(len(matrix), dtype=bool))
    return {"own_fraction": np.diag(matrix).mean(), "worst_other": off_diagonal.max(axis=1).mean()}


def render_heat_maps(matrices: dict[str, pd.DataFrame]) -> bytes:
    figure = Figure(figsize=(10, 5), layout="constrained")
    for axes, (stage, matrix) in zip(figure.subplots(1, 2), matrices.items(), strict=True):
        image = axes.imshow(matrix, vmin=-1, vmax=1, cmap="RdBu_r")
        axes.set_xticks(range(len(TYPES)), TYPES, rotation=90)
        axes.set_yticks(range(len(TYPES)), TYPES)
        axes.set(title=f"{stage.capitalize()} compensation", xlabel="Fraction", ylabel="Score")
    figure.colorbar(image, label="Pearson correlation")
    figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()


def main(argv: Sequence[str] | None = None) -> pd.DataFrame:
    parser = build_parser(__doc__, PUBLIC_SETS)
    parser.add_argument("--data", type=Path, help="the directory of public data")
    parser.add_argument("--workspace")
    parser.add_argument("--n", type=int, default=500, help="mixtures")
    parser.add_argument("--train-on", action="append", choices=TRAINING, help="default: all")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    training = list(dict.fromkeys(arguments.train_on or TRAINING))
    if arguments.data:
        require_paths(arguments.data, [f"purified/{name}" for name in (*training, *HELD_OUT)])
    elif arguments.train_on:
        parser.error("--train-on requires --data")

    workspace, seed = mixtruth.Workspace(arguments.workspace), arguments.seed
    training, held_out = add_profile_sets(workspace, arguments.data, training)
    workspace.train(
        "recovery", profiles=training, methods="xcell", types=TYPES, seed=seed, replace=True
    )
    mixtures = workspace.simulate(
        "recovery", profiles=held_out, types=TYPES, n=arguments.n, seed=seed, replace=True
    )

    benchmark = workspace.benchmark([mixtures.name], config=CONFIG, types=TYPES, seed=seed)
    estimates = {stage: workspace.get_estimate(mixtures.name, x) for stage, x in STAGES.items()}
    matrices = {
        stage: compute_correlations(estimate.values, mixtures.truth.fractions)
        for stage, estimate in estimates.items()
    }
    correlations = pd.concat(matrices).stack().rename_axis(["stage", "score", "fraction"])
    results = pd.DataFrame(
        {stage: summarise_correlations(matrix) for stage, matrix in matrices.items()}
    ).T
    workspace.record_study(
        "xcell recovery",
        parameters={
            "n": arguments.n,
            "seed": seed,
            "training": training,
            "benchmark_id": benchmark.benchmark_id,
        },
        metrics=results,
        runs=estimates,
        tables={"xcell_recovery": correlations.to_frame("pearson")},
        files={"correlations.png": render_heat_maps(matrices)},
    )
    by_type = pd.DataFrame({stage: np.diag(matrix) for stage, matrix in matrices.items()}, TYPES)
    print("Pearson correlation with the type's own fraction", by_type.round(3), sep="\n")
    print("\nMeans over types", results.round(3), sep="\n")
    return results


if __name__ == "__main__":
    main()
