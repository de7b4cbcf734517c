"""Write a run's artifacts. MLflow's UI previews CSV but not Parquet, so tables get both."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mixtruth.io.text_writer import write_text
from mixtruth.scoring.uncertainty import compute_interval

_OWNER_COLUMNS = ("entrant", "benchmark_id", "study_id")

type Artifacts = Mapping[str, bytes | pa.Table]
"""File contents by file name, and tables by file name without an extension."""


def write_artifacts(artifacts: Artifacts, directory: Path) -> None:
    for name, content in artifacts.items():
        file_name = re.sub(r"[^\w.-]", "_", name)
        if isinstance(content, bytes):
            (directory / file_name).write_bytes(content)
            continue
        text_columns = [field.name for field in content.schema if pa.types.is_string(field.type)]
        pq.write_table(
            content,
            directory / f"{file_name}.parquet",
            use_dictionary=text_columns,
            compression="none",
            write_statistics=False,
        )
        if "draws" not in content.column_names:  # `bootstrap_summary` is their preview
            write_text([_build_preview(_move_keys_last(content))], directory / f"{file_name}.csv")


def format_csv(frame: pd.DataFrame) -> bytes:
    """Return `frame` as the content of a CSV artifact."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        write_text([_build_preview(pa.Table.from_pandas(frame, preserve_index=False))], path)
        return path.read_bytes()


def summarise_draws(bootstraps: pa.Table) -> pa.Table:
    """Return the median and 95% interval of each row of `bootstrap_draws`, overall scores first."""
    values = pc.list_flatten(bootstraps["draws"]).to_numpy()
    draws = values.reshape(len(bootstraps), -1 if len(bootstraps) else 0)
    low, median, high = compute_interval(draws)
    summary = pa.table(
        {
            **{name: bootstraps[name] for name in ("dataset", "cell_type", "metric")},
            "median": median,
            "low": low,
            "high": high,
            "n_draws": (~np.isnan(draws)).sum(axis=1),
        }
    )
    return summary.take(np.argsort(summary["dataset"].is_valid().to_numpy(), kind="stable"))


def _move_keys_last(table: pa.Table) -> pa.Table:
    """Move ids that are equal in every row to the end, because the UI shows only a few columns."""
    names = table.column_names
    keys = [name for name in _OWNER_COLUMNS if name in names and len(table[name].unique()) == 1]
    return table.select([*(name for name in names if name not in keys), *keys])


def _build_preview(table: pa.Table) -> pa.Table:
    """Return `table` with only numeric and text columns."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        if is_number or pa.types.is_string(column.type):
            columns[name] = column
        else:
            cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
            columns[name] = pa.array(cells, pa.string())
    return pa.table(columns)
