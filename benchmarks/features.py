"""Every feature through the command line, Python and SQL, at a usual size and ten times that.

Inputs are made afresh from a seed. The command line's times are of whole processes; Python's are
of calls in one process that has used each feature before. All are wall seconds.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import mixtruth

COMMAND = str(Path(sys.executable).with_name("mixtruth"))
BARE_TYPER = "import typer; app = typer.Typer(); app.command()(lambda: None); app(['--help'])"
QUERIES = {
    "SQL: leaderboard": "FROM leaderboard",
    "SQL: predictions joined to truth": "SELECT method, cell_type, corr(value, fraction) "
    "FROM predictions JOIN truth USING (dataset_id, sample, cell_type) GROUP BY ALL",
    "SQL: one gene of a cohort": "FROM expression WHERE gene = 'CD8A'",
    "SQL: every bootstrap interval": "SELECT entrant, dataset, cell_type, metric, "
    "quantile_cont(value, [0.025, 0.975]) FROM bootstraps GROUP BY ALL",
}
Feature = tuple[str, list[str], Callable[[], object]]


def measure_wall_seconds(action: Callable[[], object] | list[str], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        if callable(action):
            action()
        elif (process := subprocess.run(action, capture_output=True, text=True)).returncode:
            sys.exit(f"{action}: {process.stderr}")
        times.append(time.perf_counter() - start)
    return min(times)


def write_inputs(data: Path, n: int, seed: int) -> None:
    """Write n mixtures, n / 2 purified samples and 180 n GEO annotations to the cwd."""
    source_workspace = mixtruth.Workspace("maker")
    source_workspace.simulate("cohort", n=n, noise=0.2, seed=seed)
    source_workspace.export_dataset("cohort", ".")
    names = pd.read_csv("truth.tsv", sep="\t")["sample"].unique()
    pd.DataFrame({"sample": names, "group": np.arange(n) % 2}).to_csv("groups.csv", index=False)

    types = ["b", "cd4_t", "cd8_t", "nk", "monocyte"]
    labels = pd.Series(np.resize(types, n // 2), [f"p{i}" for i in range(n // 2)], name="cell_type")
    fractions = pd.get_dummies(labels).astype(float).rename_axis("sample")
    pure = source_workspace.simulate(
        "pure", design="table", fractions=fractions, noise=0.2, seed=seed
    )
    pure.expression().astype("float32").rename_axis("gene").to_csv("purified.tsv", sep="\t")
    labels.rename_axis("sample").to_csv("labels.csv")

    annotations = pd.read_parquet(data / "geo" / "annotations.parquet")
    annotations.sample(min(180 * n, len(annotations)), random_state=seed).to_parquet("geo.parquet")


def iterate_features(workspace: mixtruth.Workspace, n: int) -> Iterator[Feature]:
    """Yield each feature's name, command and Python call. Later ones need earlier results."""
    levels = np.linspace(0, 0.3, n // 25 + 1)[1:].round(4).tolist()
    spikes = ",".join(map(str, levels))
    calls: dict[str, Callable[[], object]] = {
        "deconvolve expression.tsv --out ours.tsv": lambda: mixtruth.deconvolve("expression.tsv"),
        "score ours.tsv truth.tsv": lambda: mixtruth.score("ours.tsv", "truth.tsv"),
        "dataset add cohort expression.tsv --truth truth.tsv --samples groups.csv": lambda: (
            workspace.add_dataset(
                "cohort", "expression.tsv", truth="truth.tsv", samples="groups.csv"
            )
        ),
        "dataset export cohort --out cli_copy": lambda: workspace.export_dataset("cohort", "copy"),
        "benchmark cohort": lambda: workspace.benchmark(["cohort"]),
        "report": lambda: workspace.report(out="report.html"),
        "compare cohort --by group": lambda: workspace.compare("cohort", "group"),
        "study within-sample cohort": lambda: workspace.study_within_sample(["cohort"]),
        f"study sensitivity --level coarse --background unconstrained --spike-levels {spikes}": (
            lambda: workspace.study_sensitivity(
                level="coarse", background="unconstrained", spike_levels=levels
            )
        ),
        f"simulate mixed --design biological --n {n}": lambda: workspace.simulate(
            "mixed", design="biological", n=n
        ),
        "profiles add pure purified.tsv --samples labels.csv --unit tpm": lambda: (
            workspace.add_profiles("pure", "purified.tsv", "labels.csv", unit="tpm")
        ),
        "study specificity --profiles pure": lambda: workspace.study_specificity(profiles=["pure"]),
        "study context --cancer cohort --healthy mixed": lambda: workspace.study_context(
            ["cohort"], ["mixed"]
        ),
        "train own --profiles pure": lambda: workspace.train("own", profiles=["pure"]),
        "curate label geo.parquet --out labelled.parquet": lambda: mixtruth.curate_label(
            "geo.parquet"
        ),
        "curate scan geo.parquet": lambda: workspace.curate_scan(["geo.parquet"]),
        "export cli_export": lambda: workspace.export("export"),
    }
    for command, call in calls.items():
        words = command.split()
        is_subcommand = words[0] in ("dataset", "study", "profiles", "curate")
        yield " ".join(words[: 1 + is_subcommand]), words, call
    for name, query in QUERIES.items():
        yield name, ["sql", query], lambda query=query: workspace.sql(query)


def report_startup_time() -> None:
    for name, arguments, peer in (
        ("--help, against a bare Typer program", ["--help"], BARE_TYPER),
        ("a small deconvolve, against import pandas", ["deconvolve", "small.tsv"], "import pandas"),
    ):
        command_seconds, peer_seconds = (
            measure_wall_seconds([COMMAND, *arguments], 7),
            measure_wall_seconds([sys.executable, "-c", peer], 7),
        )
        print(
            f"{name}: {command_seconds:.2f} s / {peer_seconds:.2f} s "
            f"= {command_seconds / peer_seconds:.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"), help="the public data")
    parser.add_argument("--samples", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    os.environ.pop("MIXTRUTH_WORKSPACE", None)

    table: dict[str, dict[str, float]] = {}
    for is_warmup, n in [(True, 50), *((False, n) for n in arguments.samples)]:
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            write_inputs(data, n, arguments.seed)
            if is_warmup:
                cohort = pd.read_csv("expression.tsv", sep="\t", index_col=0)
                cohort.iloc[:, :8].to_csv("small.tsv", sep="\t")
                mixtruth.deconvolve(cohort).values.to_csv("ours.tsv", sep="\t")
                report_startup_time()
            for name, words, call in iterate_features(mixtruth.Workspace("python"), n):
                if is_warmup:
                    call()
                    continue
                table.setdefault(f"CLI, {n}", {})[name] = measure_wall_seconds([COMMAND, *words])
                table.setdefault(f"Python, {n}", {})[name] = measure_wall_seconds(call)
            os.chdir(data)
    print(pd.DataFrame(table).round(2).to_string())


if __name__ == "__main__":
    main()
