"""Predicted against measured values as SVG.

Matplotlib would take longer per entrant than most methods take to run.
"""

from html import escape
from math import ceil

import numpy as np
import pandas as pd

MAX_PANELS = 48
MAX_POINTS_PER_PANEL = 300
_COLUMN_COUNT = 4
_PANEL_WIDTH, _PANEL_HEIGHT = 215, 215
_PLOT_SIZE, _LEFT_MARGIN, _TOP_MARGIN, _PADDING = 150, 52, 36, 6
_HEADER_HEIGHT = 48
_MAX_LABEL_LENGTH = 26


def draw_scatter_plots(entrant: str, values: pd.DataFrame, scores: pd.DataFrame) -> bytes:
    """Return one panel per row of `scores`, ranked pairs first.

    `values` has the columns `dataset`, `cell_type`, `predicted` and `measured`.
    """
    pairs = scores.sort_values(["ranked", "dataset", "cell_type"], ascending=[False, True, True])
    indices = values.groupby(["dataset", "cell_type"]).indices
    points = values[["measured", "predicted"]].to_numpy()
    panels = []
    for index, pair in enumerate(pairs.head(MAX_PANELS).to_dict("records")):
        row, column = divmod(index, _COLUMN_COUNT)
        x = column * _PANEL_WIDTH + _LEFT_MARGIN
        y = row * _PANEL_HEIGHT + _TOP_MARGIN + _HEADER_HEIGHT
        content = _draw_panel(pair, points[indices[pair["dataset"], pair["cell_type"]]])
        panels.append(f'<g transform="translate({x} {y})">{content}</g>')
    width = _COLUMN_COUNT * _PANEL_WIDTH
    height = ceil(len(panels) / _COLUMN_COUNT) * _PANEL_HEIGHT + _HEADER_HEIGHT
    legend = (
        f"Predicted (y) against measured (x) in {len(panels)} of {len(pairs)} pairs, up to "
        f"{MAX_POINTS_PER_PANEL} samples each. Blue: ranked. Dashed line: equality."
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11">'
        '<rect width="100%" height="100%" fill="white"/>'
        f'<text x="10" y="20" font-size="15" font-weight="bold">{escape(entrant)}</text>'
        f'<text x="10" y="38">{legend}</text>{"".join(panels)}</svg>'
    ).encode()


def _draw_panel(pair: dict, points: np.ndarray) -> str:
    """Draw samples x (measured, predicted) `points`. Only fractions share their axis limits."""
    is_fraction = pd.notna(pair["rmse"])
    low, high = points.min(axis=0), points.max(axis=0)
    if is_fraction:
        low, high = np.full(2, min(0, low.min())), np.full(2, high.max())
    sampled = points[:: ceil(len(points) / MAX_POINTS_PER_PANEL)]
    end = _PLOT_SIZE - _PADDING
    positions = _PADDING + (end - _PADDING) * (sampled - low) / np.where(high > low, high - low, 1)
    path = "".join(f"M{x:.1f} {_PLOT_SIZE - y:.1f}h0" for x, y in positions.tolist())
    colour = "#0072b2" if pair["ranked"] else "#777777"
    correlation = f"r = {pair['pearson']:.2f}" if pd.notna(pair["pearson"]) else "mean rank"
    diagonal = f'<path d="M{_PADDING} {end}L{end} {_PADDING}" stroke="#999" stroke-dasharray="4"/>'
    return (
        f'<text y="-18" font-weight="bold">{_format_label(pair["dataset"])}</text>'
        f'<text y="-5">{_format_label(pair["cell_type"])}: {correlation}</text>'
        f'<rect width="{_PLOT_SIZE}" height="{_PLOT_SIZE}" fill="none" stroke="#bbb"/>'
        f"{diagonal if is_fraction else ''}"
        f'<path d="{path}" stroke="{colour}" stroke-width="5" stroke-linecap="round" opacity=".7"/>'
        f'<text y="{_PLOT_SIZE + 13}">{low[0]:.3g}</text><g text-anchor="end">'
        f'<text x="{_PLOT_SIZE}" y="{_PLOT_SIZE + 13}">{high[0]:.3g}</text>'
        f'<text x="-3" y="{end + 4}">{low[1]:.3g}</text>'
        f'<text x="-3" y="{_PADDING + 4}">{high[1]:.3g}</text></g>'
    )


def _format_label(text: str) -> str:
    return escape(text if len(text) <= _MAX_LABEL_LENGTH else f"{text[: _MAX_LABEL_LENGTH - 1]}…")
