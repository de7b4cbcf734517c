"""Figures of a deconvolution."""

import math
from collections.abc import Mapping
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, PercentFormatter

from mixtruth.analysis.clinical import drop_placeholders, sort_groups
from mixtruth.core.cell_types import CellTypeTree
from mixtruth.reports.figures.canvas import (
    BLUE,
    ORANGE,
    ROW_HEIGHT,
    SECONDARY_COLOUR,
    Figure,
    apply_style,
    assign_group_colours,
    create_figure,
    create_panels,
    format_label,
    format_labels,
    label_rows,
    measure_text_width,
)

MAX_LABELLED_SAMPLES = 60
MAX_COLUMNS = 400
MAX_STACKED_TYPES = 13
LOW_COVERAGE = 0.5

# Paul Tol's "muted" and "light" schemes, which stay distinct with colour blindness.
_COLOURS = {
    "b": "#332288",
    "cd4_t": "#88ccee",
    "cd8_t": "#44aa99",
    "nk": "#117733",
    "neutrophil": "#ddcc77",
    "monocytic": "#cc6677",
    "fibroblast": "#882255",
    "endothelial": "#aa4499",
    "cancer": "#7d8792",
    "other": "#dddddd",
}
_FALLBACK_COLOURS = ("#ee8866", "#77aadd", "#999933", "#ffaabb", "#bbcc33", "#99ddff", "#eedd88")
_RARE_TYPES_LABEL = "rarer types"


@apply_style()
def plot_composition(
    fractions: pd.DataFrame, measure: str, tree: CellTypeTree, groups: pd.Series | None = None
) -> Figure:
    """Plot stacked bars of samples x disjoint types. Negative estimates are drawn as 0."""
    shares = _merge_rare_types(fractions.fillna(0).clip(lower=0))
    if len(shares) > MAX_LABELLED_SAMPLES:
        shares = shares.sort_values(shares.var().idxmax(), kind="stable")
    figure, axes, samples = _create_sample_axes(2.7, shares.index, groups)
    shares = _bin_samples(shares.loc[samples])
    sample_count = len(shares)
    tops = shares.cumsum(axis=1)
    # One shape per type, however many samples there are.
    edges = np.arange(sample_count + 1) - 0.5
    layers = [
        axes.fill_between(
            edges,
            np.append(tops[name] - shares[name], 0),
            np.append(tops[name], 0),
            step="post",
            color=colour,
            linewidth=0,
            rasterized=sample_count > MAX_LABELLED_SAMPLES,
        )
        for name, colour in zip(shares, _assign_colours(shares.columns), strict=True)
    ]
    if sample_count <= MAX_LABELLED_SAMPLES:
        gap = min(8.0, 60 / sample_count)
        axes.vlines(edges, 0, 1, color="white", lw=gap, transform=axes.get_xaxis_transform())
    _label_samples(axes, samples)
    axes.set(
        xlim=(-0.5, max(sample_count, 4) - 0.5),
        ylim=(0, max(1, tops.max(axis=None))),
        ylabel=measure,
    )
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    labels = format_labels(map(tree.get_label, shares.columns[::-1]))
    figure.legend(
        layers[::-1], labels, loc="outside right center", handlelength=1, labelspacing=0.4
    )
    return figure


@apply_style()
def plot_sample_heat_map(
    values: pd.DataFrame, tree: CellTypeTree, groups: pd.Series | None = None
) -> Figure:
    """Plot z-scores per type, with samples ordered by the first principal component."""
    scores = ((values - values.mean()) / values.std()).replace([np.inf, -np.inf], np.nan)
    left, _, right = np.linalg.svd(scores.fillna(0), full_matrices=False)
    scores = scores.iloc[np.argsort(left[:, 0] * np.sign(right[0].sum()), kind="stable")]
    height = max(1.3, 0.17 * scores.shape[1]) + 0.3
    figure, axes, samples = _create_sample_axes(height, scores.index, groups)
    scores = scores.loc[samples]
    image = axes.imshow(
        _bin_samples(scores).T,
        aspect="auto",
        cmap="RdBu_r",
        vmin=-3,
        vmax=3,
        interpolation="nearest",
    )
    label_rows(axes, map(tree.get_label, scores.columns))
    _label_samples(axes, scores.index)
    colour_bar = figure.colorbar(
        image, label="SD from the mean", fraction=0.02, pad=0.02, aspect=14
    )
    colour_bar.ax.spines[:].set_visible(False)
    return figure


@apply_style()
def plot_intervals(
    values: pd.DataFrame, low: pd.DataFrame, high: pd.DataFrame, tree: CellTypeTree
) -> Figure:
    """Plot a panel per column of `values`, with the samples sorted and their intervals as bars."""
    figure, panels = create_panels(values.shape[1], 4, 1.3, 0.3)
    for axes, (name, column) in zip(panels, values.items(), strict=True):
        column = column.dropna().sort_values().iloc[:: len(column) // MAX_COLUMNS + 1]
        positions, is_large = np.arange(len(column)), len(column) > MAX_LABELLED_SAMPLES
        bounds = low.loc[column.index, name], high.loc[column.index, name]
        width = float(np.clip(70 / len(column), 0.4, 4))
        axes.vlines(positions, *bounds, color="#a9c6e3", lw=width, rasterized=is_large)
        axes.scatter(positions, column, 2 + 2 * width, BLUE, lw=0, zorder=3, rasterized=is_large)
        axes.set(xticks=[], xlim=(-1, len(column)), ylim=(0, None))
        axes.set_title(fill(format_label(tree.get_label(name), 40), 22), size=8)
        axes.locator_params(axis="y", nbins=4)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.3g}%"))
        axes.tick_params(labelsize=7)
    figure.supxlabel("samples", size=8)
    return figure


@apply_style()
def plot_coverage(tables: Mapping[str, pd.DataFrame], tree: CellTypeTree) -> Figure:
    """Plot, for each output of each method, the fraction of its genes in the input."""
    figure = create_figure(0.55 + 1.3 * ROW_HEIGHT * len(tables))
    axes = figure.add_subplot()
    for row, table in enumerate(tables.values()):
        shares = (table["found"] / table["wanted"]).dropna()
        colours = np.where(shares < LOW_COVERAGE, ORANGE, BLUE)
        axes.scatter(shares, np.full(len(shares), row), s=26, c=colours, alpha=0.55, linewidth=0)
        if shares.min() < shares.median():
            is_near_edge = shares.min() < 0.25
            axes.annotate(
                format_label(tree.get_label(shares.idxmin()), 28),
                (shares.min(), row),
                xytext=(0, 6) if is_near_edge else (-6, 0),
                textcoords="offset points",
                ha="left" if is_near_edge else "right",
                va="center",
                size=7,
                color=SECONDARY_COLOUR,
            )
    label_rows(axes, tables)
    axes.set(xlim=(-0.02, 1.02), xlabel="share of each output's genes found in the input")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x")
    return figure


def _create_sample_axes(
    height: float, samples: pd.Index, groups: pd.Series | None
) -> tuple[Figure, Axes, pd.Index]:
    """Return axes with a column per sample, and `samples` sorted by `groups`, drawn above them."""
    height += _measure_label_height(samples)
    if groups is None:
        figure = create_figure(height)
        return figure, figure.add_subplot(), samples
    labels = drop_placeholders(groups).reindex(samples)
    names = sort_groups(labels.dropna().unique())
    codes = pd.Series(pd.Index(names).get_indexer(labels), samples).replace(-1, len(names))
    codes = codes.sort_values(kind="stable")
    figure = create_figure(height + 0.2 + 0.17 * math.ceil(len(names) / 4))
    axes = figure.add_subplot()
    strip = axes.inset_axes((0, 1.015, 1, 0.1 / height), sharex=axes)
    strip.set_axis_off()
    strip.set_ylim(0, 1)
    edges = np.searchsorted(codes, np.arange(len(names) + 1)) * min(1, MAX_COLUMNS / len(codes))
    bars = strip.barh(
        0.5, np.diff(edges), 1, edges[:-1] - 0.5, color=assign_group_colours(len(names))
    )
    figure.legend(
        bars, format_labels(names, 24), loc="outside upper center", ncols=4, handlelength=1
    )
    return figure, axes, codes.index


def _bin_samples(values: pd.DataFrame) -> pd.DataFrame:
    """Average adjacent rows of `values` into at most `MAX_COLUMNS` bins."""
    return values.groupby(np.arange(len(values)) * MAX_COLUMNS // len(values)).mean()


def _merge_rare_types(shares: pd.DataFrame) -> pd.DataFrame:
    if shares.shape[1] <= MAX_STACKED_TYPES:
        return shares
    weight = shares.mean() + shares.columns.isin(_COLOURS)
    is_common = shares.columns.isin(weight.nlargest(MAX_STACKED_TYPES - 1).index)
    return shares.loc[:, is_common].assign(
        **{_RARE_TYPES_LABEL: shares.loc[:, ~is_common].sum(axis=1)}
    )


def _assign_colours(types: pd.Index) -> list[str]:
    """Return a colour per type; the main types have the same one in every figure."""
    fixed_colours = _COLOURS | {_RARE_TYPES_LABEL: "#b8c0c8"}
    unused_colours = iter(
        [*_FALLBACK_COLOURS, *(fixed_colours[name] for name in fixed_colours if name not in types)]
    )
    return [fixed_colours.get(name) or next(unused_colours) for name in types]


def _can_label_horizontally(samples: pd.Index) -> bool:
    return len(samples) * measure_text_width(format_labels(samples, 24)) < 4.5


def _measure_label_height(samples: pd.Index) -> float:
    """Return the height of the sample labels in inches."""
    if len(samples) > MAX_LABELLED_SAMPLES or _can_label_horizontally(samples):
        return 0.1
    return 0.85 * measure_text_width(format_labels(samples, 24))


def _label_samples(axes: Axes, samples: pd.Index) -> None:
    if len(samples) > MAX_LABELLED_SAMPLES:
        axes.set_xticks([])
        bin_suffix = f", neighbours averaged into {MAX_COLUMNS} columns" * (
            len(samples) > MAX_COLUMNS
        )
        axes.set_xlabel(f"{len(samples):,} samples, sorted{bin_suffix}")
    else:
        size = 7.5 if len(samples) <= 35 else 6
        rotation = 0 if _can_label_horizontally(samples) else 90
        axes.set_xticks(
            range(len(samples)), format_labels(samples, 24), rotation=rotation, size=size
        )
    axes.tick_params(axis="x", length=0)
    axes.spines["bottom"].set_visible(False)
