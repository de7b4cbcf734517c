"""Figures of the subjects behind a test: dot plots, scatter plots and Kaplan-Meier curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mixtruth.reports.figures.canvas import (
    BLUE,
    ORANGE,
    SECONDARY_COLOUR,
    TEXT_COLOUR,
    Figure,
    apply_style,
    assign_group_colours,
    create_panels,
    format_label,
    format_labels,
    format_p_value,
)

MAX_BRACKETS = 3
_MAX_VECTOR_POINTS = 300
_HALVES = {"low": (BLUE, "at or below the median"), "high": (ORANGE, "above the median")}


@apply_style()
def plot_groups(
    values: pd.DataFrame, tests: pd.DataFrame, labels: Mapping[str, str], axis_label: str
) -> Figure:
    """Plot a panel per cell type of `labels`. `values` is indexed by group and subject."""
    codes, groups = pd.factorize(values.index.get_level_values("group"))
    subject_codes, subjects = pd.factorize(values.index.get_level_values("subject"))
    x = codes + np.random.default_rng(0).uniform(-0.2, 0.2, len(subjects))[subject_codes]
    colours = np.array(assign_group_colours(len(groups)))
    figure, panels = create_panels(len(labels), 4 if len(groups) <= 6 else 2, 1.9, 0.5)
    paired_tests = tests[tests["paired"].astype(bool)]
    pairs = {
        tuple(groups.get_indexer(pair))
        for pair in paired_tests[["baseline", "group"]].itertuples(index=False)
    }
    # With three visits, a line from the first to the last would cross the second.
    pairs = {pair for pair in pairs if abs(pair[1] - pair[0]) == 1} or pairs
    for axes, (cell_type, label) in zip(panels, labels.items(), strict=True):
        y = values[cell_type].to_numpy()
        for first, second in pairs:
            members = [np.flatnonzero(codes == code) for code in (first, second)]
            _, *matches = np.intersect1d(*(subject_codes[m] for m in members), return_indices=True)
            ends = np.column_stack([m[match] for m, match in zip(members, matches, strict=True)])
            segments = list(np.stack([x[ends], y[ends]], axis=-1))
            axes.add_collection(LineCollection(segments, color="#b8c0c8", lw=0.5, zorder=1))
        _draw_points(axes, x, y, colours[codes])
        medians = values[cell_type].groupby(codes).median()
        axes.hlines(medians, medians.index - 0.32, medians.index + 0.32, color=TEXT_COLOUR, lw=1.3)
        _draw_brackets(axes, tests[tests["cell_type"] == cell_type], groups, y)
        axes.set(xlim=(-0.6, len(groups) - 0.4), xticks=[])
        _set_panel_title(axes, label)
    handles = [
        Line2D([], [], ls="", marker="o", ms=4, color=colour, label=f"{name} (n = {count})")
        for name, colour, count in zip(
            format_labels(groups, 24), colours, np.bincount(codes), strict=True
        )
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, handletextpad=0.1)
    figure.supylabel(axis_label, size=8)
    return figure


def _draw_brackets(axes: Axes, tests: pd.DataFrame, groups: pd.Index, y: np.ndarray) -> None:
    """Annotate the pairs of groups with the lowest p-values."""
    top = np.nanmax(y)
    step = 0.15 * ((top - np.nanmin(y)) or 1)
    for level, row in enumerate(tests.nsmallest(MAX_BRACKETS, "p").itertuples()):
        ends, height = groups.get_indexer([row.baseline, row.group]), top + step * (level + 0.6)
        heights = height - 0.2 * step * np.array([1, 0, 0, 1])
        axes.plot(ends.repeat(2), heights, color=SECONDARY_COLOUR, lw=0.6)
        text = f"p = {format_p_value(row.p_adjusted)}"
        axes.text(ends.mean(), height, text, ha="center", va="bottom", size=6.8)
        axes.set_ylim(np.nanmin(y) - 0.4 * step, height + step)


@apply_style()
def plot_associations(
    values: pd.DataFrame,
    tests: pd.DataFrame,
    labels: Mapping[str, str],
    axis_labels: tuple[str, str],
) -> Figure:
    """Plot each cell type against the index level `variable`, with its unadjusted regression."""
    figure, panels = create_panels(len(labels), 4, 1.8, 0.3)
    p_values = tests.set_index("cell_type")["p_adjusted"]
    for axes, (cell_type, label) in zip(panels, labels.items(), strict=True):
        y = values[cell_type].dropna()
        x = y.index.get_level_values("variable").to_numpy()
        _draw_points(axes, x, y.to_numpy(), BLUE)
        axes.plot(*np.polynomial.Polynomial.fit(x, y, 1).linspace(2), color=TEXT_COLOUR, lw=1)
        axes.locator_params(axis="x", nbins=4)
        _set_panel_title(axes, label, f"\np = {format_p_value(p_values[cell_type])}")
    figure.supxlabel(format_label(axis_labels[0]), size=8)
    figure.supylabel(axis_labels[1], size=8)
    return figure


@apply_style()
def plot_survival_curves(
    curves: pd.DataFrame, tests: pd.DataFrame, labels: Mapping[str, str], time_label: str
) -> Figure:
    """Plot the Kaplan-Meier curves of each cell type, with the numbers at risk below them."""
    figure, panels = create_panels(len(labels), 3, 2.3, 0.5)
    p_values = tests.set_index("cell_type")["log_rank_p"]
    end = curves["time"].max()
    ticks = [tick for tick in MaxNLocator(5).tick_values(0, end) if 0 <= tick <= end]
    for axes, (cell_type, label) in zip(panels, labels.items(), strict=True):
        axes.set(xlim=(-0.07 * end, 1.04 * end), ylim=(0, 1.03), xticks=ticks)
        for line, (half, (colour, _)) in enumerate(_HALVES.items()):
            curve = curves[(curves["cell_type"] == cell_type) & (curves["half"] == half)]
            times, survival = curve["time"].to_numpy(), curve["survival"].to_numpy()
            axes.step(np.append(0, times), np.append(1, survival), where="post", c=colour, lw=1.1)
            is_censored = curve["n_censored"].to_numpy() > 0
            axes.plot(times[is_censored], survival[is_censored], "|", c=colour, ms=4, mew=0.7)
            counts = np.append(curve["n_at_risk"], 0)[np.searchsorted(times, ticks)]
            for tick, count in zip(ticks, counts, strict=True):
                _annotate_below(axes, str(count), (tick, "data"), line, color=colour, ha="center")
        _annotate_below(axes, "at risk", (-0.03, "axes fraction"), 0.5, ha="right")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        _set_panel_title(axes, label, f"\nlog-rank p = {format_p_value(p_values[cell_type])}")
    handles = [Line2D([], [], color=colour, label=name) for colour, name in _HALVES.values()]
    figure.legend(handles=handles, loc="outside upper center", ncols=2)
    figure.supxlabel(format_label(time_label), size=8)
    figure.supylabel("event-free subjects", size=8)
    return figure


def _annotate_below(axes: Axes, text: str, x: tuple[float, str], line: float, **style: Any) -> None:
    axes.annotate(
        text,
        (x[0], 0),
        (0, -22 - 10 * line),
        xycoords=(x[1], "axes fraction"),
        textcoords="offset points",
        va="center",
        size=7,
        **style,
    )


def _draw_points(axes: Axes, x: np.ndarray, y: np.ndarray, colours: np.ndarray | str) -> None:
    is_large = len(x) > _MAX_VECTOR_POINTS
    axes.scatter(x, y, 4 if is_large else 11, colours, alpha=0.7, lw=0, rasterized=is_large)


def _set_panel_title(axes: Axes, label: str, suffix: str = "") -> None:
    axes.set_title(format_label(label, 28) + suffix, size=8)
    axes.locator_params(axis="y", nbins=4)
    axes.tick_params(labelsize=7)
