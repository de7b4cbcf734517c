"""A cohort as DataFrames, from the directory of public data or from a workspace."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import mixtruth


class Cohort(NamedTuple):
    values: pd.DataFrame
    """Genes x samples."""
    input_options: dict[str, Any]
    """The keywords with which `mixtruth.deconvolve` reads `values`."""
    truth: pd.DataFrame | None = None
    """Samples x cell types."""


def read_cohort(data: Path, name: str) -> Cohort:
    directory = data / "cohorts" / name
    source = json.loads((directory / "SOURCE.json").read_text("utf-8"))
    truth = pd.read_csv(directory / "truth.tsv", sep="\t", dtype={"sample": str})
    return Cohort(
        pd.read_parquet(directory / "expression.parquet").set_index("gene"),
        {"platform": source["platform"], "scale": "log2" if source["log2"] else "linear"},
        truth.pivot(index="sample", columns="cell_type", values="fraction"),
    )


def load_cohort(workspace: mixtruth.Workspace, name: str) -> Cohort:
    dataset = workspace.get_dataset(name)
    expression = dataset.expression
    options = {"platform": expression.platform, "scale": expression.scale}
    return Cohort(expression.to_frame(), options, dataset.truth.fractions)
