"""The report's blocks on the estimates themselves: composition, intervals and values."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from mixtruth.analysis.composition import select_disjoint_types
from mixtruth.analysis.intervals import get_interval_bounds
from mixtruth.core.errors import format_examples
from mixtruth.core.estimates import Estimate
from mixtruth.core.notes import find_note
from mixtruth.reports.citations import format_count
from mixtruth.reports.figures import estimates as figures
from mixtruth.reports.figures.canvas import Plot, sort_in_tree_order
from mixtruth.reports.page import Block, Bullets, Section, Table, format_cell

MAX_LISTED_SAMPLES = 200
MAX_INTERVAL_PANELS = 12
MAX_IMMUNE_SHARE = 0.9
"""Above this mean share of immune cells, an immune-only plot would repeat the composition."""


def select_estimated_values(estimate: Estimate) -> pd.DataFrame:
    values = estimate.values.dropna(axis="columns", how="all")
    return values[sort_in_tree_order(values.columns, estimate.tree)]


def build_composition_blocks(
    estimates: Mapping[str, Estimate], groups: pd.Series | None
) -> Iterator[Block]:
    yield Bullets(
        [
            f"{name} flags {format_count(len(flagged), 'sample')} "
            f"({format_examples(flagged.index, 12)}): {reason}"
            for name, estimate in estimates.items()
            for reason, flagged in list(estimate.flags.groupby(estimate.flags))[:10]
        ],
        "warning",
    )
    for index, (name, estimate) in enumerate(estimates.items()):
        blocks = list(_build_estimate_plots(name, estimate, groups))
        yield from [Section(f"Composition by {name}", blocks)] if index else blocks


def _build_estimate_plots(
    name: str, estimate: Estimate, groups: pd.Series | None
) -> Iterator[Block]:
    values, tree = select_estimated_values(estimate), estimate.tree
    if values.empty:
        yield f"{name} estimated none of the cell types."
        return
    disjoint = values[select_disjoint_types(list(values), tree)]
    if estimate.kind == "score":
        yield (
            f"{name} gives scores, not fractions. They are comparable between samples, and not "
            "between cell types."
        )
    else:
        yield from _build_bar_plots(name, estimate, disjoint, groups)
    if len(values) > 2:
        order = "by group, then " * (groups is not None)
        yield Plot(
            f"heat_map/{name}",
            figures.plot_sample_heat_map(values, tree, groups),
            f"Each cell type by {name}, in standard deviations (SD) from its mean over the "
            f"samples. Samples are sorted {order}by the first principal component.",
        )
    low, high = get_interval_bounds(estimate)
    # A flagged sample's interval of 0 to 1 would set the axis limits of every panel.
    omitted = estimate.flags.index if len(estimate.flags) < len(values) else []
    disjoint = disjoint.drop(omitted)
    if types := [x for x in disjoint if low.loc[disjoint.index, x].notna().any()]:
        drawn = disjoint[types].mean().nlargest(MAX_INTERVAL_PANELS).index
        yield Plot(
            f"intervals/{name}",
            figures.plot_intervals(disjoint.loc[:, disjoint.columns.isin(drawn)], low, high, tree),
            f"Estimates by {name} (points) with their intervals (bars). Each panel is sorted by "
            "its estimate." + " Flagged samples are omitted." * bool(len(omitted)),
        )


def _build_bar_plots(
    name: str, estimate: Estimate, fractions: pd.DataFrame, groups: pd.Series | None
) -> Iterator[Plot]:
    tree, measure = estimate.tree, estimate.measure
    caption = f"{measure[0].upper()}{measure[1:]}s in each sample, by {name}."
    if (fractions < 0).any(axis=None):
        caption += " Negative estimates are drawn as zero."
    if fractions.sum(axis=1).min() < 0.98:
        caption += " The remainder up to 100% belongs to none of these types."
    note = find_note(estimate.notes, "remainder_column")
    if note and {"cancer", "other"} & set(fractions):
        caption += f" {note}"
    figure = figures.plot_composition(fractions, measure, tree, groups)
    yield Plot(f"composition/{name}", figure, caption)
    immune = fractions[[x for x in fractions if tree.is_within(x, "leukocyte")]].clip(lower=0)
    totals = immune.sum(axis=1)
    if 1 < immune.shape[1] < fractions.shape[1] and 0 < totals.mean() < MAX_IMMUNE_SHARE:
        shares = immune.div(totals.replace(0, np.nan), axis=0)
        yield Plot(
            f"immune_composition/{name}",
            figures.plot_composition(shares, "share of immune cells", tree, groups),
            f"The immune types only, rescaled to 100%. Their total has a median of "
            f"{totals.median():.0%} of a sample; the shares are imprecise where it is small.",
        )


def build_value_blocks(estimates: Mapping[str, Estimate]) -> Iterator[Block]:
    for index, (name, estimate) in enumerate(estimates.items()):
        values = select_estimated_values(estimate).head(MAX_LISTED_SAMPLES)
        cells, caption = _format_values(values, estimate)
        cells = cells.rename(columns=estimate.tree.get_label)
        numeric_columns = list(cells)
        if len(estimate.flags):
            cells = cells.assign(Flag=estimate.flags.reindex(cells.index, fill_value=""))
        if len(values) < len(estimate.values):
            caption += (
                f" These are the first {len(values)} of {len(estimate.values):,} samples; "
                "`mixtruth deconvolve --out` writes all."
            )
        rows = cells.rename(index=str).reset_index(names="Sample", allow_duplicates=True)
        yield Section(
            f"{name}: {estimate.measure}s",
            [Table(rows, caption, numeric_columns)],
            is_open=index == 0 and len(values) <= figures.MAX_LABELLED_SAMPLES,
        )


def _format_values(values: pd.DataFrame, estimate: Estimate) -> tuple[pd.DataFrame, str]:
    """Return each value as text with its interval on a second line, and a caption."""
    low, high, is_below = (
        table.loc[values.index, values.columns]
        for table in (*get_interval_bounds(estimate), estimate.below_detection)
    )
    cells = values.map(format_cell).astype(object)
    caption = "A type includes its subsets, so the values of a row must not be summed."
    if is_below.any(axis=None):
        cells = cells.mask(is_below, cells + "*")
        caption += " An asterisk marks a value below the detection limit."
    if low.notna().any(axis=None):
        intervals = low.map(format_cell) + "\N{EN DASH}" + high.map(format_cell)
        cells = cells.mask(low.notna(), cells + "\n" + intervals)
        caption += " The second line of a cell is its interval."
    return cells, caption
