"""Figures of the four studies, drawn from their warehouse tables."""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm, Normalize
from matplotlib.lines import Line2D

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.reports.figures.canvas import (
    BLUE,
    GRID_COLOUR,
    ORANGE,
    ROW_HEIGHT,
    SECONDARY_COLOUR,
    Figure,
    Plot,
    apply_style,
    create_figure,
    format_label,
    label_rows,
    pivot_by_type,
    plot_heat_map,
    sort_in_tree_order,
)

Tables = Mapping[str, pd.DataFrame]

MAX_DETAILED_ENTRANTS = 12
_METRIC_NAMES = {"pearson": "Pearson", "spearman": "Spearman", "rmse": "RMSE"}


def plot_study(study: str, tables: Tables, tree: CellTypeTree) -> list[Plot]:
    with apply_style():
        return list(_PLOT_FUNCTIONS[study](tables, tree))


def render_study_figures(
    study: str, tables: Tables, tree: CellTypeTree = DEFAULT_TREE
) -> dict[str, bytes]:
    """Return the SVG figures of `study` by file name."""
    return {plot.file_name: plot.svg for plot in plot_study(study, tables, tree)}


def _plot_specificity(tables: Tables, tree: CellTypeTree) -> Iterator[Plot]:
    if tables["spillover"].empty:
        return
    means = pivot_by_type(tables["spillover"], "entrant", "spillover", tree)
    means = means.loc[means.mean(axis=1).sort_values().index]
    norm = Normalize(0, max(0.3, means.max(axis=None)))
    yield Plot(
        "spillover",
        plot_heat_map(means, "spillover", colours="Oranges", norm=norm),
        "The scaled estimate of each cell type in purified samples of other types: 0 is the "
        "minimum over all samples, and 1 the maximum. Methods are sorted by their mean; grey is "
        "not estimated.",
    )


def plot_spillover_details(samples: pd.DataFrame, tree: CellTypeTree) -> Iterator[Plot]:
    """Plot each entrant's scaled estimates by purified type."""
    for entrant, rows in list(samples.groupby("entrant"))[:MAX_DETAILED_ENTRANTS]:
        z = pivot_by_type(rows, "purified_type", "z", tree)
        z = z.loc[sort_in_tree_order(z.index, tree)].rename(index=tree.get_label)
        texts = z.map(lambda value: f"{value:.2f}" if value >= 0.05 else "")
        yield Plot(
            f"spillover/{entrant}",
            plot_heat_map(z, "scaled estimate", colours="Blues", norm=Normalize(0, 1), texts=texts),
            f"The estimates of {entrant} (columns) in each purified type (rows). Each "
            "column is scaled from its lowest sample, 0, to its highest, 1.",
        )


def _plot_sensitivity(tables: Tables, tree: CellTypeTree) -> Iterator[Plot]:
    for (level, distribution), rows in tables["detection_limits"].groupby(
        ["level", "distribution"]
    ):
        limits = 100 * pivot_by_type(rows, "entrant", "detection_limit", tree)
        limits = limits.loc[np.log(limits).mean(axis=1).sort_values().index]
        yield Plot(
            f"detection_limit/{level}/{distribution}",
            plot_heat_map(
                limits,
                "limit of detection",
                colours="Blues_r",
                norm=LogNorm(0.01, 100),
                texts=limits.map(lambda limit: "never" if limit == 100 else f"{limit:.3g}%"),
                ticks={0.01: "0.01%", 1: "1%", 100: "100%"},
            ),
            f"The lowest fraction of each {level} cell type that is distinguished from 0, in "
            f"{distribution} mixtures (rank-sum test, p < 0.01 there and at every higher level). "
            "Darker is better; grey is not estimated.",
        )


def _plot_within_sample(tables: Tables, tree: CellTypeTree) -> Iterator[Plot]:
    for level, scores in tables["within_sample_scores"].groupby("level"):
        ties = tables["within_sample_ties"]
        yield Plot(
            f"within_sample/{level}",
            _plot_score_boxes(scores, ties[ties["level"] == level]),
            f"Agreement with the truth across the {level} cell types within each sample. Boxes "
            "show the median and quartiles over samples, and whiskers the 5th and 95th "
            "percentiles. Orange marks the best median and the methods tied with it.",
        )


def _plot_score_boxes(scores: pd.DataFrame, ties: pd.DataFrame) -> Figure:
    order = scores.groupby("entrant")["pearson"].median().sort_values(ascending=False).index
    top_entrants = ties[ties["best"] | ties["tied"]].set_index(["metric", "entrant"]).index
    metrics = [metric for metric in _METRIC_NAMES if scores[metric].notna().any()]
    figure = create_figure(0.6 + 1.2 * ROW_HEIGHT * len(order))
    panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    rows = np.arange(len(order))
    for axes, metric in zip(panels, metrics, strict=True):
        grouped_scores = scores[metric].astype(float).groupby(scores["entrant"])
        low, lower_quartile, median, upper_quartile, high = (
            grouped_scores.quantile(probability)[order]
            for probability in (0.05, 0.25, 0.5, 0.75, 0.95)
        )
        colours = [ORANGE if (metric, entrant) in top_entrants else BLUE for entrant in order]
        axes.hlines(rows, low, high, color=colours, lw=0.8)
        axes.hlines(rows, lower_quartile, upper_quartile, color=colours, lw=8)
        axes.scatter(median, rows, s=13, c="white", edgecolor=colours, lw=0.8, zorder=3)
        axes.set_xlabel(_METRIC_NAMES[metric])
        axes.grid(axis="x")
        label_rows(axes, order)
    return figure


def _plot_context(tables: Tables, tree: CellTypeTree) -> Iterator[Plot]:
    if not tables["context_effects"].empty:
        yield Plot(
            "context",
            _plot_context_effects(tables["context_effects"], tree),
            "The difference between the accuracy in each dataset and the mean of a method, with "
            "95% intervals. A filled point is below the mean after Holm's correction (p < 0.05).",
        )


def _plot_context_effects(effects: pd.DataFrame, tree: CellTypeTree) -> Figure:
    types = sort_in_tree_order(effects["cell_type"], tree)
    ordered = effects.sort_values(["context", "dataset"], ascending=[False, True])
    datasets = pd.Index(ordered["dataset"].unique())
    column_count = min(4, len(types))
    row_count = math.ceil(len(types) / column_count)
    figure = create_figure(0.65 + row_count * (0.35 + 0.17 * len(datasets)))
    panels = figure.subplots(
        row_count, column_count, sharex=True, sharey=True, squeeze=False
    ).ravel()
    colours = {"healthy": BLUE, "cancer": ORANGE}
    for axes, cell_type in zip(panels, types, strict=False):
        rows = effects[effects["cell_type"] == cell_type]
        positions, edge_colours = (
            datasets.get_indexer(rows["dataset"]),
            rows["context"].map(colours),
        )
        face_colours = edge_colours.where(rows["p_one_sided_holm"].astype(float) < 0.05, "white")
        axes.axvline(0, color=SECONDARY_COLOUR, lw=0.6)
        axes.hlines(positions, rows["low"], rows["high"], color=edge_colours, lw=1.1)
        axes.scatter(
            rows["mean"], positions, s=18, c=face_colours, edgecolor=edge_colours, lw=1, zorder=3
        )
        axes.set_title(format_label(tree.get_label(cell_type), 26), size=8)
        axes.grid(axis="y", color=GRID_COLOUR)
        label_rows(axes, datasets)
    for position in range(len(types), len(panels)):
        panels[position].remove()
        panels[position - column_count].tick_params(labelbottom=True)
    handles = [Line2D([], [], color=colour, label=name) for name, colour in colours.items()]
    figure.legend(handles=handles, loc="outside upper right", ncols=2)
    figure.supxlabel("Pearson correlation, minus the method's mean over datasets", size=8)
    return figure


_PLOT_FUNCTIONS: dict[str, Callable[[Tables, CellTypeTree], Iterator[Plot]]] = {
    "within-sample": _plot_within_sample,
    "specificity": _plot_specificity,
    "sensitivity": _plot_sensitivity,
    "context": _plot_context,
}
