"""Figures of a benchmark."""

import math
import textwrap
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch

from mixtruth.core.cell_types import CellTypeTree
from mixtruth.reports.figures.canvas import (
    BLUE,
    ORANGE,
    ROW_HEIGHT,
    SECONDARY_COLOUR,
    TEXT_COLOUR,
    WIDTH,
    Figure,
    apply_style,
    create_figure,
    format_label,
    label_rows,
)
from mixtruth.reports.figures.labels import shorten_labels

PANELS_PER_ROW = 8
MAX_POINTS = 500
_UNRANKED_COLOUR = "#9aa5b1"


@apply_style()
def plot_leaderboard(
    leaderboard: pd.DataFrame, draws: Mapping[tuple[str, str], np.ndarray]
) -> Figure:
    """Plot each entrant's score, interval and bootstrap `draws`, keyed by (entrant, metric)."""
    is_first = leaderboard["tied"].eq(True) | leaderboard["rank"].eq(1).fillna(False)
    colours = np.where(
        is_first, ORANGE, np.where(leaderboard["rank"].isna(), _UNRANKED_COLOUR, BLUE)
    )
    figure = create_figure(0.8 + 1.3 * ROW_HEIGHT * len(leaderboard))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, metric in zip(panels, ("pearson", "spearman"), strict=True):
        for row, (entrant, colour) in enumerate(zip(leaderboard["entrant"], colours, strict=True)):
            _draw_distribution(axes, draws.get((entrant, metric), np.empty(0)), row, colour)
        rows = np.arange(len(leaderboard))
        axes.hlines(
            rows, leaderboard[f"{metric}_low"], leaderboard[f"{metric}_high"], color=colours, lw=1.2
        )
        axes.scatter(
            leaderboard[metric], rows, s=20, c=colours, edgecolor="white", lw=0.6, zorder=3
        )
        for row, value in enumerate(leaderboard[metric]):
            if not math.isnan(value):
                transform = axes.get_yaxis_transform()
                axes.text(1.02, row, f"{value:.3f}", transform=transform, va="center_baseline")
        axes.set_xlim(right=min(axes.get_xlim()[1], 1.005))
        axes.set_xlabel(f"mean {metric.capitalize()} correlation")
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="x")
        label_rows(axes, leaderboard["entrant"])
    names = {ORANGE: "first, or tied for first", BLUE: "ranked", _UNRANKED_COLOUR: "not ranked"}
    handles = [
        Patch(color=colour, label=name) for colour, name in names.items() if colour in colours
    ]
    figure.legend(handles=handles, loc="outside upper right", ncols=3, handlelength=1)
    return figure


def _draw_distribution(axes: Axes, draws: np.ndarray, row: int, colour: str) -> None:
    finite_draws = draws[np.isfinite(draws)]
    if len(finite_draws) > 1 and np.ptp(finite_draws) > 1e-9:
        violin = axes.violinplot(
            finite_draws, [row], orientation="horizontal", widths=0.8, showextrema=False
        )
        violin["bodies"][0].set(facecolor=colour, alpha=0.28)  # type: ignore[index]


@apply_style()
def plot_predicted_against_measured(
    predictions: Mapping[str, pd.DataFrame],
    truth: pd.DataFrame,
    pearson: Mapping[tuple[str, str], float],
    absolute_entrants: Collection[str],
    tree: CellTypeTree,
) -> Figure:
    """Plot a panel per entrant and type, with the identity line for `absolute_entrants`.

    All panels share one Axes, measured in inches: a hundred Axes would take seconds to draw.
    """
    bands = np.array_split(np.array(truth.columns), math.ceil(truth.shape[1] / PANELS_PER_ROW))
    left_margin, header_height, footer_height = 1.25, 0.42, 0.36
    step = min(1.1, (WIDTH - left_margin) / len(bands[0]))
    panel_size = step - 0.09
    band_height = header_height + step * len(predictions) + footer_height
    width, height = left_margin + step * len(bands[0]), band_height * len(bands)
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    boxes, lines, points = [], [], [np.empty((0, 2))]
    for band_index, band in enumerate(bands):
        top = height - band_index * band_height - header_height
        bottom = top - step * len(predictions)
        for row, entrant in enumerate(shorten_labels(predictions, 48)):
            middle = top - step * (row + 1) + panel_size / 2
            axes.text(
                left_margin - 0.08,
                middle,
                _wrap_label(entrant, 19),
                ha="right",
                va="center",
                size=7.5,
            )
        caption = "measured (x) and predicted (y)"
        axes.text((left_margin + width) / 2, bottom - 0.26, caption, ha="center", size=7.5)
        for column, cell_type in enumerate(band):
            x = left_margin + column * step
            measured = truth[cell_type].dropna()
            x_range = _compute_axis_range(measured)
            title = _wrap_label(tree.get_label(cell_type), int(step * 17))
            axes.text(x + panel_size / 2, top - 0.04, title, ha="center", va="bottom", size=7.2)
            for alignment, label_x, limit in (
                ("left", x, measured.min()),
                ("right", x + panel_size, measured.max()),
            ):
                axes.text(
                    label_x,
                    bottom - 0.03,
                    f"{limit:.2g}",
                    ha=alignment,
                    va="top",
                    size=6,
                    c=SECONDARY_COLOUR,
                )
            for row, (entrant, values) in enumerate(predictions.items()):
                if math.isnan(r := pearson.get((entrant, cell_type), math.nan)):
                    continue
                corner = np.array([x, top - step * (row + 1)])
                predicted = values[cell_type].reindex(measured.index)
                y_range = _compute_axis_range(
                    pd.concat([predicted, measured]) if entrant in absolute_entrants else predicted
                )
                origin, extent = np.transpose([x_range, y_range])
                extent[1] *= 1.15  # reserves the top of the panel for the correlation
                subsample = np.column_stack([measured, predicted])[
                    :: len(measured) // MAX_POINTS + 1
                ]
                points.append(corner + panel_size * (subsample - origin) / extent)
                if entrant in absolute_entrants:
                    endpoints = np.array([[measured.min()] * 2, [measured.max()] * 2])
                    lines.append(corner + panel_size * (endpoints - origin) / extent)
                boxes.append(corner + panel_size * np.array([(0, 0), (1, 0), (1, 1), (0, 1)]))
                axes.text(x + 0.03, corner[1] + panel_size - 0.03, f"{r:.2f}", va="top", size=6.5)
    axes.add_collection(PolyCollection(boxes, color="#f4f5f7", linewidth=0, zorder=0))
    axes.add_collection(
        LineCollection(lines, color=TEXT_COLOUR, linewidth=0.5, alpha=0.6, zorder=1)
    )
    size = float(np.clip(45 / math.sqrt(len(truth)), 2, 11))
    coordinates = np.concatenate(points)
    axes.scatter(
        coordinates[:, 0],
        coordinates[:, 1],
        s=size,
        c=BLUE,
        alpha=0.65,
        linewidth=0,
        rasterized=len(coordinates) > 1500,
    )
    return figure


def _compute_axis_range(values: pd.Series) -> Sequence[float]:
    """Return the origin and extent of an axis for `values`, including a margin."""
    extent = (values.max() - values.min()) or 1.0
    return values.min() - 0.07 * extent, 1.14 * extent


def _wrap_label(name: str, width: int) -> str:
    return "\n".join(format_label(line) for line in textwrap.wrap(name, width))
