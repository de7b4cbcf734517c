"""xCell against other gene sets: MCP-counter's, ESTIMATE's, and any in a GMT file.

After Aran, Hu and Butte (2017). The published sets are scored as their authors do; a GMT file's
are scored by ssGSEA, and compared if they are named after cell types. The data are mixtures of
sorted blood cells that no published set here was learned from, blood with cytometry (SDY420), and
colorectal tumours with a leukocyte fraction from DNA methylation. Without --data, they are
mixtures of the built-in profiles, and downloads of SDY420 and of lymphomas with cytometry.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation.public_data import build_parser, require_paths
from experiments.example_data import SDY420, add_cohort

PUBLISHED = ("xcell:published", "mcp_counter:published", "estimate:published")
SORTED_BLOOD = "linsley_gse60424"
COHORTS = {
    "sdy420": SDY420,
    "tcga_colorectal": {"unit": "counts", "scale": "linear", "tissue": "tumour"},
}
FETCHED_COHORTS = ("sdy420", "newman_lymphoma")
PUBLIC_SETS = [f"purified/{SORTED_BLOOD}", *(f"cohorts/{name}" for name in COHORTS)]


def add_datasets(workspace: mixtruth.Workspace, data: Path | None, n: int, seed: int) -> list[str]:
    if data is None:
        workspace.simulate("builtin_mixtures", level="coarse", n=n, seed=seed, replace=True)
        return ["builtin_mixtures", *workspace.fetch_dataset(*FETCHED_COHORTS, replace=True)]
    directory = data / "purified" / SORTED_BLOOD
    files = directory / "expression.parquet", directory / "samples.tsv"
    workspace.add_profiles(SORTED_BLOOD, *files, unit="cpm", scale="linear")
    workspace.simulate("sorted_blood", profiles=SORTED_BLOOD, n=n, seed=seed, replace=True)
    for name, input_options in COHORTS.items():
        add_cohort(workspace, data, name, input_options)
    return ["sorted_blood", *COHORTS]


def main(argv: Sequence[str] | None = None) -> pd.DataFrame:
    parser = build_parser(__doc__, PUBLIC_SETS)
    parser.add_argument("--data", type=Path, help="the directory of public data")
    parser.add_argument("--workspace")
    parser.add_argument("--gmt", type=Path, action="append", default=[], help="more gene sets")
    parser.add_argument("--n", type=int, default=500, help="mixtures")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    if arguments.data:
        require_paths(arguments.data, PUBLIC_SETS)

    workspace = mixtruth.Workspace(arguments.workspace)
    datasets = add_datasets(workspace, arguments.data, arguments.n, arguments.seed)
    # Given markers in place of its own, ESTIMATE is plain ssGSEA.
    entrants = [*PUBLISHED, *(f"estimate:{path}" for path in arguments.gmt)]
    benchmark = workspace.benchmark(datasets, entrants, seed=arguments.seed)
    scores = benchmark.scores
    table = scores.pivot(index=["dataset", "cell_type"], columns="entrant", values="pearson")

    xcell = table.pop(next(name for name in table if name.startswith("xcell")))
    table = table.drop(columns="consensus", errors="ignore")
    is_shared = table[xcell.notna()].notna()
    summary = pd.DataFrame(
        {
            "shared_pairs": is_shared.sum(),
            "pearson": table[xcell.notna()].mean(),
            "xcell_pearson": is_shared.astype(float).mul(xcell, axis=0).sum() / is_shared.sum(),
            "xcell_wins": table.lt(xcell, axis=0).sum(),
        }
    )
    table.insert(0, "xcell", xcell)
    workspace.record_study(
        "xcell gene sets",
        parameters={
            "n": arguments.n,
            "seed": arguments.seed,
            "entrants": entrants,
            "benchmark_id": benchmark.benchmark_id,
        },
        metrics=summary,
        runs=benchmark,
        tables={"xcell_gene_sets": table.stack().dropna().to_frame("pearson")},
    )
    print(table.round(3).to_string(na_rep=""), summary.round(3).to_string(), sep="\n\n")
    return summary


if __name__ == "__main__":
    main()
