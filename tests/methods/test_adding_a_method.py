"""Follow docs/adding-a-method.md on a copy of the package: one module and one registry line."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.purified import make_mixtures, make_study_tables

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "adding-a-method.md").read_text(encoding="utf-8")
TYPES = ["b", "nk", "monocyte"]


def extract_block(language):
    [block] = re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)
    return block


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """The extended package in src/, and the files that the page's commands name."""
    directory = tmp_path_factory.mktemp("adding_a_method")
    package = shutil.copytree(ROOT / "src" / "mixtruth", directory / "src" / "mixtruth")
    shutil.copy(ROOT / "schema.sql", directory)
    (package / "methods" / "nnls.py").write_text(extract_block("python"), encoding="utf-8")
    registry = package / "methods" / "registry.py"
    opening = "_METHOD_NAMES = (\n"
    registry.write_text(registry.read_text().replace(opening, f'{opening}    "nnls",\n'))

    profiles, samples = make_study_tables(TYPES)
    bulk, fractions = make_mixtures(TYPES)
    profiles.to_csv(directory / "purified.tsv", sep="\t")
    samples.to_csv(directory / "samples.tsv", sep="\t", index=False)
    signature = profiles.T.groupby(samples["cell_type"].to_numpy()).mean().T
    signature.to_csv(directory / "signature.tsv", sep="\t")
    (bulk * 1e6 / bulk.sum()).to_csv(directory / "bulk.tsv", sep="\t")
    fractions.to_csv(directory / "truth.tsv", sep="\t", index_label="sample")
    return directory


def run_python(directory, *arguments):
    environment = os.environ | {
        "PYTHONPATH": str(directory / "src"),
        "MIXTRUTH_WORKSPACE": str(directory / "workspace"),
    }
    process = subprocess.run(
        [sys.executable, *arguments], cwd=directory, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def assert_recovers_truth(output, directory):
    values = pd.read_table(io.StringIO(output), index_col="sample")
    truth = pd.read_table(directory / "truth.tsv", index_col="sample")
    assert (values[TYPES] - truth).abs().mean(axis=None) < 0.04


def test_commands_read_a_user_file_train_and_benchmark(directory):
    estimates, _, _, leaderboard = (
        run_python(directory, "-m", *shlex.split(command))
        for command in extract_block("sh").splitlines()
    )
    assert_recovers_truth(estimates, directory)
    [row] = pd.read_table(io.StringIO(leaderboard)).to_dict("records")
    assert row["entrant"] == "nnls:lab"
    assert row["pearson"] > 0.95


def test_python_trains_and_deconvolves(directory):
    script = """
import mixtruth
workspace = mixtruth.Workspace("python")
trained = workspace.train("lab", "purified.tsv", "samples.tsv", methods="nnls")
estimate = mixtruth.deconvolve("bulk.tsv", "nnls", reference=trained["nnls"])
print(estimate.values.to_csv(sep="\\t"))
"""
    assert_recovers_truth(run_python(directory, "-c", script), directory)


def test_help_lists_the_method(directory):
    assert "nnls" in run_python(directory, "-m", "mixtruth", "deconvolve", "--help")
