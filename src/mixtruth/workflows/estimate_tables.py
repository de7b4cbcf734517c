"""Estimates as tables for other tools: wide, long, or columns of a design matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import pandas as pd

from mixtruth.analysis.intervals import get_interval_bounds
from mixtruth.core.digests import get_code_version
from mixtruth.core.errors import InputError, build_unknown_name_error
from mixtruth.core.estimates import Estimate
from mixtruth.core.files import PathLike
from mixtruth.core.notes import Note
from mixtruth.io.writers import ESTIMATES_SHEET, write_table, write_workbook

Layout = Literal["wide", "long", "design", "log-ratios"]
DESIGN_LAYOUTS = ("design", "log-ratios")


@dataclass(frozen=True, eq=False)
class EstimateTable:
    """The result of `mixtruth.tabulate_estimates`.

    Attributes
    ----------
    table
        The rows in the requested layout. The first column is `sample`.
    notes
        The baseline of a design, and the columns that it omits.
    estimates
        The estimates behind `table`.
    """

    table: pd.DataFrame
    notes: tuple[Note, ...]
    estimates: tuple[Estimate, ...]

    def save(self, path: PathLike) -> None:
        """Write `table`. An xlsx file also gets the sheets `intervals`, `flags` and `method`.

        Parameters
        ----------
        path
            A .tsv, .csv, .parquet or .xlsx file.
        """
        if Path(path).suffix.lower() != ".xlsx":
            write_table(self.table, path)
            return
        rows = _build_long_table(self.estimates)
        keys = ["sample", "method", "reference"]
        intervals = rows.dropna(subset="low").drop(columns=["measure", "flag"])
        flags = rows.dropna(subset="flag")[[*keys, "flag"]].drop_duplicates()
        sheets = {"intervals": intervals, "flags": flags, "method": self._build_method_table()}
        write_workbook({ESTIMATES_SHEET: self.table, **sheets}, path)

    def _build_method_table(self) -> pd.DataFrame:
        rows = [
            (estimate.method, estimate.reference, key, str(value))
            for estimate in self.estimates
            for key, value in [
                ("measure", estimate.measure),
                ("mixtruth version", get_code_version()),
                *estimate.options.items(),
                *(("note", note) for note in (*estimate.notes, *self.notes)),
            ]
        ]
        return pd.DataFrame(rows, columns=["method", "reference", "key", "value"])

    def __repr__(self) -> str:
        return "\n".join([repr(self.table), *self.notes])


def resolve_layout(layout: Layout | None, estimate_count: int) -> Layout:
    """Return `layout` or its default, if it suits `estimate_count` methods."""
    if layout is not None and layout not in get_args(Layout):
        raise build_unknown_name_error("layout", layout, get_args(Layout))
    if estimate_count > 1 and layout not in (None, "long"):
        raise InputError(
            f"The layout {layout!r} holds one method, not {estimate_count}. Use the layout 'long'.",
            code="conflicting_options",
        )
    return layout or ("long" if estimate_count > 1 else "wide")


def tabulate_estimates(
    estimates: Estimate | Sequence[Estimate], layout: Layout | None = None, *, samples: Any = None
) -> EstimateTable:
    """Arrange estimates for other tools, such as DESeq2, limma or ggplot2.

    Parameters
    ----------
    estimates
        A result of `deconvolve`, or a list of them.
    layout
        `wide`: samples x cell types, the default for one estimate. `long`: one row per method,
        sample and cell type, the default for several. `design`: disjoint types that have full
        rank together with an intercept. `log-ratios`: their log2 ratios to the most abundant type.
    samples
        A sample table to join: a path or a DataFrame, such as `get_dataset(name).samples`.

    Returns
    -------
    EstimateTable
        Its `table` is a DataFrame, which `save(path)` writes.
    """
    members = tuple(estimates) if isinstance(estimates, list | tuple) else (estimates,)
    if not members or not all(isinstance(member, Estimate) for member in members):
        raise InputError(
            "`estimates` must be one or more results of `deconvolve`.", code="invalid_estimates"
        )
    layout, first = resolve_layout(layout, len(members)), members[0]
    notes: list[Note] = []
    if layout == "long":
        table = _build_long_table(members)
    else:
        values = first.values
        if layout in DESIGN_LAYOUTS:
            from mixtruth.analysis.designs import build_design_columns

            values, notes = build_design_columns(first, as_log_ratios=layout == "log-ratios")
            if len(first.flags):
                values = values.assign(flag=first.flags)
        table = values.rename_axis("sample").reset_index()
    if samples is not None:
        table = _join_samples(table, samples, notes)
    return EstimateTable(table, tuple(notes), members)


def _build_long_table(estimates: Sequence[Estimate]) -> pd.DataFrame:
    tables = []
    for estimate in estimates:
        values = estimate.values.dropna(axis="columns", how="all")
        rows = pd.MultiIndex.from_product([values.index, values], names=["sample", "cell_type"])
        low, high = get_interval_bounds(estimate)
        matrices = {"value": values, "low": low, "high": high}
        matrices["below_detection"] = estimate.below_detection
        table = rows.to_frame(index=False).assign(
            method=estimate.method,
            reference=estimate.reference,
            measure=estimate.measure,
            **{name: x[values.columns].to_numpy().ravel() for name, x in matrices.items()},
            flag=estimate.flags.reindex(rows.get_level_values("sample")).to_numpy(object),
        )
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _join_samples(table: pd.DataFrame, source: Any, notes: list[Note]) -> pd.DataFrame:
    """Insert the columns of the sample table `source` after `sample`."""
    from mixtruth.io.tables.samples import read_samples_with_notes

    samples, reader_notes = read_samples_with_notes(source, pd.Index(table["sample"].unique()))
    notes += reader_notes
    if len(conflicts := samples.columns.intersection(table.columns)):
        samples = samples.rename(columns={name: f"sample_{name}" for name in conflicts})
        message = f"Added the prefix sample_ to the sample table's {', '.join(conflicts)}."
        notes.append(Note("sample_columns_renamed", "info", message))
    attributes = samples.reindex(table["sample"]).set_axis(table.index)
    return pd.concat([table[["sample"]], attributes, table.drop(columns="sample")], axis=1)
