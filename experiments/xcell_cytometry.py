"""xCell against mass cytometry in the 104 blood samples of ImmPort study SDY420.

After Aran, Hu and Butte (2017): each cell type that makes up at least 1% of the cells is
correlated with its score, and counts as recovered if Pearson's r is positive with p < 0.05.
`detected` is the share of samples in which xCell's own test finds the type present (p < 0.05).
Without --data, the cohort is downloaded.
"""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import pearsonr

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation.public_data import build_parser, require_paths
from experiments.example_data import SDY420, add_cohort

COHORT = "sdy420"
PUBLIC_SETS = [f"cohorts/{COHORT}"]
MIN_ABUNDANCE = 0.01
SIGNIFICANCE_LEVEL = 0.05


def validate_estimate(estimate: mixtruth.Estimate, measured: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for name in estimate.values.dropna(axis=1).columns.intersection(measured.columns):
        pair = pd.concat([estimate.values[name], measured[name]], axis=1).dropna()
        is_constant = pair.iloc[:, 0].nunique() == 1
        r, p = (0.0, 1.0) if is_constant else pearsonr(pair.iloc[:, 0], pair.iloc[:, 1])
        presence_p_values = estimate.details.get(f"{name}_p")
        rows[name] = {
            "abundance": measured[name].mean(),
            "pearson": r,
            "p_value": p,
            "recovered": r > 0 and p < SIGNIFICANCE_LEVEL,
            "detected": None
            if presence_p_values is None
            else (presence_p_values < SIGNIFICANCE_LEVEL).mean(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def render_bar_chart(results: pd.DataFrame) -> bytes:
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    results["pearson"].unstack("reference").plot.barh(ax=axes)
    axes.set(xlabel="Pearson correlation with cytometry", ylabel="")
    figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()


def main(argv: Sequence[str] | None = None) -> pd.DataFrame:
    parser = build_parser(__doc__, PUBLIC_SETS)
    parser.add_argument("--data", type=Path, help="the directory of public data")
    parser.add_argument("--workspace")
    parser.add_argument("--reference", action="append", help="default: published and builtin")
    arguments = parser.parse_args(argv)
    if arguments.data:
        require_paths(arguments.data, PUBLIC_SETS)

    workspace = mixtruth.Workspace(arguments.workspace)
    dataset = workspace.get_dataset(add_cohort(workspace, arguments.data, COHORT, SDY420))
    assert dataset.truth is not None
    measured = dataset.truth.fractions
    measured = measured.loc[:, measured.mean() >= MIN_ABUNDANCE]

    references = arguments.reference or ["published", "builtin"]
    entrants = [f"xcell:{reference}" for reference in references]
    benchmark = workspace.benchmark([COHORT], entrants, types=list(measured))
    # A benchmark's runs have the same scores, but no p-values.
    estimates = {
        reference: workspace.deconvolve(
            dataset.expression, "xcell", reference=reference, p_values="stored", save=COHORT
        )
        for reference in references
    }
    tables = {name: validate_estimate(estimate, measured) for name, estimate in estimates.items()}
    results = pd.concat(tables, names=["reference", "cell_type"])
    summary = results.groupby("reference").agg(
        types=("pearson", "size"), recovered=("recovered", "sum"), pearson=("pearson", "mean")
    )
    workspace.record_study(
        "xcell cytometry",
        parameters={
            "cohort": COHORT,
            "references": references,
            "benchmark_id": benchmark.benchmark_id,
        },
        metrics=summary,
        runs=estimates,
        tables={"xcell_cytometry": results},
        files={"by_type.png": render_bar_chart(results)},
    )
    print(results.round(4).to_string(), summary.round(3), sep="\n\n")
    return summary


if __name__ == "__main__":
    main()
