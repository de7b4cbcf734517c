"""Archive a small workspace and reference in the current formats, for later releases to open.

    python -m tests.released.freeze workspace1-reference1

Run it once per release that changes a format. An existing archive is never overwritten.
"""

import contextlib
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import mixtruth

METHODS = ["cibersort", "cibersortx", "epic", "mcp_counter", "mixtruth", "quantiseq", "xcell"]
RELATIONS = ["datasets", "truth", "runs", "predictions", "leaderboard", "scores", "bootstraps"]
WAREHOUSE_FILE = "workspace/warehouse.duckdb"
REFERENCE_FILE = "own.mixref"
EXPECTED_DIRECTORY = "expected"

OWN_METHOD_SOURCE = """\
def estimate(expression, offset=0):
    print("estimating", expression.shape[1], "samples")
    markers = expression.loc[["GENE0X", "GENE1X", "GENE2X", "GENE3X"]].T + offset
    return markers.set_axis(["b", "cd4_t", "cd8_t", "nk"], axis=1)
"""


def add_datasets(workspace, toy):
    """Add datasets that cover each platform, tissue and truth kind, NULL values and removal."""
    groups = pd.DataFrame({"sample": toy.truth.index, "group": ["a", "b"] * 6})
    toy.add_to_workspace(workspace, samples=groups, tissue="blood")

    incomplete = toy.expression.copy()
    incomplete.iloc[[3, 50, 120], [1, 4]] = np.nan
    workspace.add_dataset(
        "gaps", incomplete, truth=toy.truth, unit="tpm", tissue="tumour", truth_kind="mrna"
    )
    workspace.add_dataset(
        "array",
        np.log2(toy.expression + 1),
        truth=toy.truth,
        platform="array",
        scale="log2",
        truth_kind="relative",
    )
    toy.add_to_workspace(workspace, "removed")


def add_profile_sets(workspace, cell_types):
    signature = pd.read_csv("signature.tsv", sep="\t", index_col=0)
    generator = np.random.default_rng(0)
    for name in ("first", "second", "removed"):
        labels = pd.DataFrame({"cell_type": cell_types * 4, "batch": name})
        labels.insert(0, "sample", [f"{name}{index}" for index in labels.index])
        labels["donor"] = [f"{name}_donor{index // len(cell_types)}" for index in labels.index]
        expression = signature[labels["cell_type"]].set_axis(labels["sample"], axis=1)
        expression *= generator.lognormal(0, 0.15, expression.shape)
        workspace.add_profiles(name, expression, labels, unit="tpm", check=False)
    workspace.remove_profiles("removed")


def add_results(workspace, toy):
    """Add benchmarks, finished, skipped and failed runs, every kind of study, and a report."""
    methods = ["epic:own", "cibersort:own", "quantiseq:own"]
    Path("own_method.py").write_text(OWN_METHOD_SOURCE)
    own_methods = [
        mixtruth.OwnMethod(
            "markers", "own_method.py:estimate", options={"offset": 1}, kind="score", version="1"
        ),
        mixtruth.OwnMethod("failing", command="sh -c 'echo no estimate; exit 3'"),
    ]
    workspace.benchmark(["toy", "mixed"], [*methods, *own_methods], bootstraps=20)
    workspace.benchmark(
        ["gaps", "array", "removed"],
        ["epic:own", "mixtruth:own", "xcell:builtin"],
        level="coarse",
        bootstraps=20,
    )
    workspace.remove_dataset("removed")
    workspace.report(benchmark=1)

    workspace.deconvolve(toy.expression, "mixtruth:own", unit="tpm", save="saved")
    workspace.compare("toy", "group", method="epic:own")
    workspace.study_within_sample(["toy"], methods)
    workspace.study_specificity(methods, profiles="first")
    workspace.study_sensitivity(methods[:1], profiles="first", spike_levels=[0.05, 0.2])
    workspace.study_context(["mixed"], ["biological"], methods)
    workspace.record_study(
        "custom",
        parameters={"threshold": 0.5},
        metrics={"accuracy": 0.75},
        files={"bytes.bin": bytes(range(256)), "truth.parquet": toy.truth},
    )


def add_curation(workspace, soft_text):
    """Scan one series and record each kind of decision."""
    Path("GSE1_family.soft").write_text(soft_text)
    workspace.curate_scan("GSE1_family.soft")
    sheet = workspace.curate_review().assign(decision="accept", note="matches the title")
    workspace.curate_decide(sheet, reviewer="test")
    for decisions in ({"GSM1": "reject"}, {"GSM1": "undo"}, {"GSM2": "memory_b"}):
        workspace.curate_decide(decisions, reviewer="test")


def populate_workspace(workspace, input_directory):
    """Insert rows into every table."""
    # Imported here so that the tests of existing archives do not depend on these modules.
    from tests.geo.examples import family_soft
    from tests.toy import TYPES, make_toy_cohort

    toy = make_toy_cohort(input_directory)
    with contextlib.chdir(input_directory):  # so that no absolute path is stored
        add_datasets(workspace, toy)
        add_profile_sets(workspace, TYPES)
        workspace.simulate("mixed", profiles="first", n=12, noise=0.2, depth=100_000)
        workspace.simulate("biological", design="biological", profiles="second", n=12)
        workspace.train("own", profiles=["first", "second"], methods=METHODS)
        add_results(workspace, toy)
        add_curation(workspace, family_soft())


def collect_results(workspace, reference_path):
    """Return the tables that the public API gives for `workspace` and `reference_path`, by name."""
    results = {name: workspace.sql(f"FROM {name} ORDER BY ALL") for name in RELATIONS}
    results["curated"] = workspace.curate_export()
    with tempfile.TemporaryDirectory() as output_directory:
        for dataset in results["datasets"]["dataset"]:
            if not dataset.startswith("study:"):
                workspace.export_dataset(dataset, Path(output_directory, dataset))
                path = Path(output_directory, dataset, "expression.tsv")
                results[dataset] = pd.read_csv(path, sep="\t", index_col=0)
    for method in METHODS:
        for source, reference in (("stored", "own"), ("file", reference_path)):
            estimate = workspace.deconvolve(results["toy"], method, reference=reference, unit="tpm")
            results[f"{method}_{source}"] = estimate.values
    return results


def remove_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def write_archive(name):
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory, "archive")
        workspace = mixtruth.Workspace(root / "workspace")
        populate_workspace(workspace, Path(temporary_directory, "toy"))
        workspace.export_reference("own", root / REFERENCE_FILE)
        (root / EXPECTED_DIRECTORY).mkdir()
        for key, table in collect_results(workspace, root / REFERENCE_FILE).items():
            table.to_parquet(root / EXPECTED_DIRECTORY / f"{key}.parquet")
        # The MLflow store is excluded: it contains absolute paths, and `sync` rebuilds it.
        with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz"), "x:xz", preset=9) as archive:
            for member in (WAREHOUSE_FILE, REFERENCE_FILE, EXPECTED_DIRECTORY):
                archive.add(root / member, member, filter=remove_owner)


if __name__ == "__main__":
    write_archive(sys.argv[1])
