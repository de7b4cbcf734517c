"""Forest plots."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from mixtruth.analysis.results import SIGNIFICANCE_LEVEL
from mixtruth.reports.figures.canvas import (
    BLUE,
    ORANGE,
    SECONDARY_COLOUR,
    TEXT_COLOUR,
    WIDTH,
    Figure,
    apply_style,
    format_labels,
    label_rows,
    measure_text_width,
)

_ROW_HEIGHT, _TOP_MARGIN, _BOTTOM_MARGIN, _MIN_AXES_WIDTH = 0.18, 0.3, 0.75, 2.0
_COLUMN_TEXT_SIZE = 7


@apply_style()
def plot_forest(
    rows: pd.DataFrame, columns: Mapping[str, Sequence[str]], axis_label: str, *, is_ratio: bool
) -> Figure:
    """Plot `effect`, `low` and `high` of `rows` by `label`, with text `columns` on the right.

    A row with `is_heading` has only a label, and one with `is_pooled` is drawn as a diamond.
    """
    left = measure_text_width(format_labels(rows["label"])) * 1.12 + 0.15
    widths = [
        measure_text_width([name, *texts]) * _COLUMN_TEXT_SIZE / 8 + 0.16
        for name, texts in columns.items()
    ]
    axes_width = max(_MIN_AXES_WIDTH, WIDTH - left - sum(widths) - 0.12)
    axes_height = _ROW_HEIGHT * len(rows)
    width = left + axes_width + sum(widths) + 0.12
    height = axes_height + _TOP_MARGIN + _BOTTOM_MARGIN
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes(
        (left / width, _BOTTOM_MARGIN / height, axes_width / width, axes_height / height)
    )
    null_effect = 1 if is_ratio else 0
    axes.axvline(null_effect, color=SECONDARY_COLOUR, lw=0.6)
    positions, is_pooled = np.arange(len(rows)), rows["is_pooled"].to_numpy(bool)
    colours = np.where(rows["effect"] > null_effect, ORANGE, BLUE)
    fills = np.where(rows["p_adjusted"] < SIGNIFICANCE_LEVEL, colours, "white")
    axes.hlines(positions, rows["low"], rows["high"], color=colours, lw=1.1)
    for marker, size, mask in (("o", 18, ~is_pooled), ("D", 30, is_pooled)):
        axes.scatter(
            rows["effect"][mask],
            positions[mask],
            size,
            fills[mask],
            marker=marker,
            edgecolor=colours[mask],
            zorder=3,
        )
    if is_ratio:
        axes.set_xscale("log")
        span = rows["high"].max() / rows["low"].min()
        steps = (1, 1.25, 1.5, 2, 3, 5, 8) if span < 3 else (1, 2, 5) if span < 100 else (1,)
        axes.xaxis.set_major_locator(LogLocator(subs=steps))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.locator_params(axis="x", nbins=4)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:z.4g}"))
    label_rows(axes, rows["label"])
    for label, is_heading in zip(axes.get_yticklabels(), rows["is_heading"], strict=True):
        label.set_fontweight("bold" if is_heading else "normal")
    axes.set_xlabel(axis_label)

    offsets = 1 + (0.12 + np.cumsum([0, *widths[:-1]])) / axes_width
    style: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "size": _COLUMN_TEXT_SIZE}
    for offset, (name, texts) in zip(offsets, columns.items(), strict=True):
        axes.text(offset, -1.2, name, va="center_baseline", color=SECONDARY_COLOUR, **style)
        for position, text in enumerate(texts):
            axes.text(offset, position, text, va="center_baseline", **style)
    entries = [
        ("o", TEXT_COLOUR, f"adjusted p < {SIGNIFICANCE_LEVEL}"),
        ("o", "white", "not significant"),
        *[("D", "white", "pooled")] * bool(is_pooled.any()),
    ]
    handles = [
        Line2D([], [], ls="", marker=marker, ms=4.5, mfc=fill, mec=TEXT_COLOUR, label=name)
        for marker, fill, name in entries
    ]
    figure.legend(handles=handles, loc="lower center", ncols=3, fontsize=7, handletextpad=0.1)
    return figure
