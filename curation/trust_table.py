"""The table behind "Reliability" in reports: the accuracy of each method in the public cohorts.

A cohort counts for a cell type if at least eight of its samples have truth, and the method's
reference was not trained on a source of it. The mixtruth model, which was trained on the TCGA
cohorts, is scored there with each left out in turn. Run this after any change to a method:

    python curation/trust_table.py --data ../shared/data
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation import model_tumours, tissue_sets
from curation.public_data import build_parser
from experiments.cohort_benchmark import add_cohort
from experiments.recording import record_tables
from mixtruth.methods.mixtruth.totals import TOTALS
from mixtruth.methods.runner import run_method

DEFAULT_OUTPUT_PATH = Path(__file__).parents[1] / "src" / "mixtruth" / "reports" / "reliability.tsv"
METHODS = (
    "mixtruth",
    "abis",
    "estimate",
    "cibersort:builtin",
    "cibersortx:builtin",
    "epic:builtin",
    *("xcell", "xcell:builtin"),
    *("quantiseq", "quantiseq:builtin"),
    *("mcp_counter", "mcp_counter:builtin"),
)

TUMOUR_COHORTS = (*tissue_sets.TUMOUR_COHORTS, "jimenez_ovarian", "jimenez_ovarian_chemo")

SCORES_QUERY = """
SELECT method, reference, dataset, tissue, cell_type, pearson
FROM scores
JOIN (
    SELECT benchmark_id, entrant, dataset FROM benchmark_runs JOIN runs USING (run_id)
    WHERE len(shared_sources) = 0
) USING (benchmark_id, entrant, dataset)
JOIN (SELECT dataset, tissue FROM datasets) USING (dataset)
WHERE benchmark_id = ? AND n_samples >= 8 AND pearson IS NOT NULL
"""


def score_held_out_tumours(
    workspace: mixtruth.Workspace, data: Path, names: Sequence[str]
) -> pd.DataFrame:
    """Score the model on those of `names` that it was trained on, each left out in turn."""
    references = model_tumours.fit_held_out_references(data, names)
    estimates = {
        name: run_method("mixtruth", model_tumours.read_cohort(data, name, "tumour"), reference)
        for name, reference in references.items()
    }
    scores = model_tumours.score_types(data, estimates, TOTALS)[["pearson"]]
    predictions = {("cancer type left out", name): x.values for name, x in estimates.items()}
    record_tables(workspace, "trust table", {"Each cancer type left out": scores}, {}, predictions)
    return scores.reset_index().assign(method="mixtruth", reference="builtin", tissue="tumour")


def summarise_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Aggregate over the cohorts of each tissue, and over all cohorts."""
    rows = pd.concat([scores.assign(cohorts=scores["tissue"]), scores.assign(cohorts="all")])
    groups = rows.groupby(["method", "reference", "cohorts", "cell_type"])["pearson"]
    return groups.agg(pearson="mean", lowest="min", n_cohorts="count").round(3).reset_index()


def main(argv: Sequence[str] | None = None) -> None:
    parser = build_parser(__doc__, ["cohorts/*", *(f"**/{name}" for name in TUMOUR_COHORTS)])
    parser.add_argument("--data", type=Path, required=True, help="the directory of public data")
    parser.add_argument("--workspace")
    parser.add_argument("--cohort", action="append", default=[], help="default: all")
    parser.add_argument("--method", action="append", help="default: all with an open reference")
    parser.add_argument("--out", type=Path, default=DEFAULT_OUTPUT_PATH)
    arguments = parser.parse_args(argv)

    workspace = mixtruth.Workspace(arguments.workspace)
    data, methods = arguments.data, arguments.method or METHODS
    names = arguments.cohort or [
        *sorted(x.name for x in data.glob("cohorts/*")),
        *TUMOUR_COHORTS,
    ]
    cohorts = [
        add_cohort(workspace, tissue_sets.find_directory(data, x)) for x in dict.fromkeys(names)
    ]
    benchmark = workspace.benchmark(cohorts, methods, bootstraps=0)
    scores = workspace.sql(SCORES_QUERY, [benchmark.benchmark_id])
    training_cohorts = [name for name in cohorts if name in tissue_sets.TUMOUR_COHORTS]
    if "mixtruth" in methods and training_cohorts:
        scores = pd.concat([scores, score_held_out_tumours(workspace, data, training_cohorts)])
    records = summarise_scores(scores)
    records.to_csv(arguments.out, sep="\t", index=False)
    print(f"Wrote {len(records)} records to {arguments.out}.")


if __name__ == "__main__":
    main()
