"""Intervals ranked by their standardised error (Morris, White and Crowther, 2019)."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irtsim.arrays import Floats
from irtsim.plots import labels
from irtsim.plots.style import PALETTE, new_figure
from irtsim.study.performance_measures import ALPHA
from irtsim.study.report.figures.held_levels import append_held_levels
from irtsim.study.summaries.measures import Z

MAX_INTERVALS = 200
"""A panel with more draws this many, at evenly spaced ranks."""


def plot_zipper(panels: Mapping[str, tuple[Floats, Floats]], held_levels: str = "") -> Figure:
    """Draw a panel for each heading in `panels`, from its errors and their standard errors."""
    column_count = 2 if len(panels) == 4 else min(len(panels), 3)
    row_count = math.ceil(len(panels) / column_count)
    size = (max(5.0, 2.4 * column_count + 0.6), 2.7 * row_count + 1)
    figure, grid = new_figure(row_count, column_count, size=size, sharey=True)
    extents = [np.quantile(np.abs(error) + Z * se, 0.9) for error, se in panels.values()]
    x_limit = 1.4 * max(extents) or 1
    for axes, (heading, (error, se)) in zip(grid, panels.items(), strict=False):
        coverage = _draw_intervals(axes, error, se)
        axes.axvline(0, color="black", linewidth=0.7)
        axes.axhline(100 * (1 - ALPHA), color="black", linestyle="--", linewidth=0.9)
        axes.set(xlim=(-x_limit, x_limit), ylim=(0, 101), yticks=[5, 50, 95])
        axes.grid(visible=False)
        axes.set_title(f"{labels.wrap_heading(heading, 32)}\nCoverage {coverage:.3f}", fontsize=9)
    for axes in grid[len(panels) :]:
        axes.set_visible(False)
    figure.supxlabel(append_held_levels("Interval − truth", held_levels, figure), fontsize=10)
    figure.supylabel("Centile of |error| / SE", fontsize=10)
    handles = grid[0].get_legend_handles_labels()
    legend = figure.legend(*handles, loc="outside upper center", ncols=2, frameon=False, fontsize=9)
    for line in legend.get_lines():
        line.set_linewidth(3)
    return figure


def _draw_intervals(axes: Axes, error: Floats, se: Floats) -> float:
    """Draw up to MAX_INTERVALS intervals, and return the coverage of all of them."""
    order = np.argsort(np.abs(error) / np.maximum(se, 1e-300))
    count = min(len(order), MAX_INTERVALS)
    quantiles = (np.arange(count) + 0.5) / count
    indices = order[(quantiles * len(order)).astype(int)]
    covers = np.abs(error) <= Z * se
    lower, upper = (error - Z * se)[indices], (error + Z * se)[indices]
    for mask, colour, name in (
        (covers[indices], PALETTE[5], "Covers"),
        (~covers[indices], PALETTE[1], "Misses"),
    ):
        axes.hlines(
            100 * quantiles[mask],
            lower[mask],
            upper[mask],
            colors=colour,
            lw=min(150 / count, 3),
            label=name,
        )
    return float(covers.mean())
