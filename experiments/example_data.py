"""Shipped and fetchable data, on which the experiments run without `--data`."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import mixtruth

SDY420 = {"platform": "array", "scale": "log2", "tissue": "blood", "truth_kind": "relative"}


def add_builtin_subset(workspace: mixtruth.Workspace, name: str, studies: Collection[str]) -> str:
    """Store the built-in profiles that came from `studies` as the profile set `name`."""
    builtin = workspace.get_profiles("builtin")
    samples = builtin.samples[builtin.samples["source"].isin(studies)]
    values = builtin.expression.to_frame()[samples.index]
    workspace.add_profiles(
        name, values, samples.reset_index(), unit="tpm", scale="linear", check=False
    )
    return name


def add_cohort(
    workspace: mixtruth.Workspace, data: Path | None, name: str, input_options: Mapping[str, Any]
) -> str:
    """Store the cohort `name` from `data`, or fetch it if `data` is None."""
    if data is None:
        workspace.fetch_dataset(name, replace=True)
    else:
        directory = data / "cohorts" / name
        expression, truth = directory / "expression.parquet", directory / "truth.tsv"
        workspace.add_dataset(name, expression, truth=truth, replace=True, **input_options)
    return name
