"""Shared figure code: the style, label escaping and the annotated heat map.

Figures are created without pyplot, and no global matplotlib setting is left changed.
"""

import io
import math
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import matplotlib
import matplotlib.figure
import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from mixtruth.core.cell_types import CellTypeTree
from mixtruth.reports.figures.labels import shorten_labels

WIDTH = 7.2
"""Inches: a journal's full page."""
ROW_HEIGHT = 0.23
MAX_LABEL_LENGTH = 44

TEXT_COLOUR, SECONDARY_COLOUR, GRID_COLOUR = "#1f2933", "#66727f", "#e4e8ec"
BLUE, ORANGE = "#2166ac", "#d9730d"
_GROUP_COLOURS = (BLUE, ORANGE, "#117733", "#aa4499", "#56b4e9", "#999933", "#882255", "#555555")

_STYLE = {
    "font.size": 8,
    "font.family": ["sans-serif"],
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.color": TEXT_COLOUR,
    "axes.titlesize": 8.5,
    "axes.labelcolor": TEXT_COLOUR,
    "axes.edgecolor": SECONDARY_COLOUR,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": GRID_COLOUR,
    "grid.linewidth": 0.6,
    "xtick.color": SECONDARY_COLOUR,
    "ytick.color": SECONDARY_COLOUR,
    "xtick.labelcolor": TEXT_COLOUR,
    "ytick.labelcolor": TEXT_COLOUR,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "mixtruth",
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}


@contextmanager
def apply_style() -> Iterator[None]:
    """Override the user's matplotlib settings. Usable as a context manager or a decorator."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # SVG keeps names as text, which the browser draws from its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


class Figure(matplotlib.figure.Figure):
    """A matplotlib figure that keeps its style when saved, and renders as SVG in a notebook."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with apply_style():
            super().savefig(*args, **kwargs)

    def to_svg(self) -> bytes:
        content = io.BytesIO()
        self.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
        return content.getvalue()

    def _repr_svg_(self) -> str:
        return self.to_svg().decode()


@dataclass(frozen=True, eq=False)
class Plot:
    name: str
    figure: Figure
    caption: str

    @cached_property
    def svg(self) -> bytes:
        return self.figure.to_svg()

    @property
    def file_name(self) -> str:
        """A portable file name, which is distinct for distinct plot names."""
        name = self.name.replace("/", "-")
        safe_name = re.sub(r"[^a-z0-9_-]+", "_", name.lower())[:100]
        return (
            f"{safe_name}.svg"
            if safe_name == name
            else f"{safe_name}-{zlib.crc32(name.encode()):08x}.svg"
        )


def create_figure(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def create_panels(
    count: int, max_columns: int, row_height: float, extra_height: float
) -> tuple[Figure, list[Axes]]:
    """Return a figure with `count` panels in a grid; fewer columns make a narrower figure."""
    column_count = min(count, max_columns)
    row_count = math.ceil(count / column_count)
    width = max(4.5, WIDTH * column_count / max_columns)
    figure = create_figure(extra_height + row_count * row_height, width)
    return figure, [figure.add_subplot(row_count, column_count, i + 1) for i in range(count)]


def assign_group_colours(count: int) -> list[str]:
    return [_GROUP_COLOURS[index % len(_GROUP_COLOURS)] for index in range(count)]


def format_p_value(p: float) -> str | None:
    return None if np.isnan(p) else f"{p:.2g}"


def format_label(name: object, limit: int = MAX_LABEL_LENGTH) -> str:
    return format_labels([name], limit)[0]


def format_labels(names: Iterable[object], limit: int = MAX_LABEL_LENGTH) -> list[str]:
    """Return `shorten_labels` with mathtext escaped."""
    return [label.replace("$", r"\$") for label in shorten_labels(names, limit)]


def sort_in_tree_order(types: Iterable[str], tree: CellTypeTree) -> list[str]:
    unique_types = dict.fromkeys(types)
    return [name for name in dict.fromkeys([*tree, *unique_types]) if name in unique_types]


def pivot_by_type(rows: pd.DataFrame, index: str, value: str, tree: CellTypeTree) -> pd.DataFrame:
    """Return the mean of `value` by `index` (rows) and cell type label (columns)."""
    wide = rows[value].astype(float).groupby([rows[index], rows["cell_type"]]).mean().unstack()
    return wide[sort_in_tree_order(wide.columns, tree)].rename(columns=tree.get_label)


def measure_text_width(labels: Iterable[str]) -> float:
    """Return the width of the widest label in inches, plus 5% for the browser's font."""
    font = FontProperties(family="DejaVu Sans", size=8)
    widths = (text_to_path.get_text_width_height_descent(text, font, False)[0] for text in labels)
    return 1.05 * max(widths, default=0) / 72


def label_rows(axes: Axes, names: Iterable[object]) -> None:
    """Label the y axis with one row per name, from top to bottom."""
    labels = format_labels(names)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


@apply_style()
def plot_heat_map(
    values: pd.DataFrame,
    legend: str,
    *,
    colours: str,
    norm: Normalize,
    texts: pd.DataFrame | None = None,
    ticks: dict[float, str] | None = None,
) -> Figure:
    """Plot `values` as coloured cells annotated with `texts`. A missing value is left blank."""
    values = values.dropna(how="all")
    texts = values.map("{:z.2f}".format) if texts is None else texts.loc[values.index]
    rows, columns = format_labels(values.index), format_labels(values.columns, 34)
    left_margin = measure_text_width(rows) + 0.15
    cell_width = float(np.clip((WIDTH - left_margin - 0.9) / len(columns), 0.36, 0.62))
    is_rotated = measure_text_width(columns) > cell_width
    top_margin = 0.15 + (0.72 * measure_text_width(columns) if is_rotated else 0.1)
    grid_width, grid_height = cell_width * len(columns), ROW_HEIGHT * len(rows)
    overhangs = (
        0.72 * measure_text_width([name]) - cell_width * offset
        for offset, name in enumerate(columns[::-1])
    )
    right_margin = max(0.9, *overhangs)
    colour_bar_height = float(np.clip(grid_height, 0.7, 1.5))
    width, height = (
        left_margin + grid_width + right_margin,
        top_margin + max(grid_height, colour_bar_height) + 0.15,
    )
    figure = Figure(figsize=(width, height))

    def add_axes(x: float, axes_width: float, axes_height: float) -> Axes:
        return figure.add_axes(
            (
                x / width,
                1 - (top_margin + axes_height) / height,
                axes_width / width,
                axes_height / height,
            )
        )

    axes = add_axes(left_margin, grid_width, grid_height)
    numbers = np.ma.masked_invalid(values.to_numpy(dtype=float))
    palette = matplotlib.colormaps[colours].with_extremes(bad="#f4f5f7")
    edges = np.arange(len(columns) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
    mesh = axes.pcolormesh(*edges, numbers, cmap=palette, norm=norm, edgecolor="white", linewidth=1)
    is_dark = palette(norm(numbers))[..., :3] @ (0.3, 0.59, 0.11) < 0.52
    annotations = texts.where(values.notna().to_numpy(), "").to_numpy()
    for row, column in np.argwhere(annotations != ""):
        text, colour = annotations[row, column], "white" if is_dark[row, column] else TEXT_COLOUR
        axes.text(column, row, text, ha="center", va="center_baseline", size=6.8, color=colour)
    label_rows(axes, values.index)
    axes.xaxis.tick_top()
    rotation: dict[str, Any] = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(columns)), columns, **(rotation if is_rotated else {}))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)

    colour_bar = figure.colorbar(
        mesh, cax=add_axes(left_margin + grid_width + 0.12, 0.09, colour_bar_height)
    )
    colour_bar.set_label(legend, size=7)
    colour_bar.ax.spines[:].set_visible(False)
    colour_bar.ax.tick_params(labelsize=7, length=2)
    if ticks:
        colour_bar.set_ticks(list(ticks), labels=list(ticks.values()))
        colour_bar.minorticks_off()
    return figure


def plot_correlation_map(
    values: pd.DataFrame, legend: str, texts: pd.DataFrame | None = None
) -> Figure:
    return plot_heat_map(values, legend, colours="RdBu", norm=Normalize(-1, 1), texts=texts)
