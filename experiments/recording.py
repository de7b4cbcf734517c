"""Store the printed tables of a validation script, and predictions that no run holds."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

import mixtruth

type Predictions = dict[tuple[str, str], pd.DataFrame]
"""Samples x cell types by variant and dataset."""


def record_tables(
    workspace: mixtruth.Workspace,
    experiment: str,
    tables: Mapping[str, pd.DataFrame],
    parameters: Mapping[str, Any],
    predictions: Predictions | None = None,
) -> int:
    """Append the numbers of `tables`, by title, to `experiment_results`.

    `predictions` go to `experiment_predictions`.
    """
    cells = [
        (title, _format_label(row), _format_label(column), float(value))
        for title, table in tables.items()
        for column, values in table.infer_objects().select_dtypes(["number", "bool"]).items()
        for row, value in values.dropna().items()
    ]
    columns = ["title", "row_name", "column_name", "value"]
    stored = {"experiment_results": pd.DataFrame(cells, columns=columns)}
    if predictions:
        values = pd.concat(predictions).stack().dropna()
        levels = ["variant", "dataset", "sample", "cell_type"]
        stored["experiment_predictions"] = values.rename_axis(levels).to_frame("value")
    return workspace.record_study(experiment, parameters=parameters, tables=stored)


def _format_label(label: object) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
