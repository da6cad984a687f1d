"""Plots of SAC's scale and reliability at each iteration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irtsim.plots import labels
from irtsim.plots.style import GREY, LIGHT_GREY, PALETTE, new_figure

MAX_POINTS = 2000


@dataclass(frozen=True)
class Runs:
    """The iteration traces (iteration, c_updated, rho_updated) of one arm's runs on one form."""

    title: str
    traces: Sequence[pd.DataFrame]
    target_rho: float
    burn_in: int
    eqc_root: float = math.nan


def plot_trajectories(cells: Sequence[Runs]) -> Figure:
    """Plot one row for each cell: the scale on the left, its reliability on the right."""
    figure, grid = new_figure(len(cells), 2, size=(8, 0.9 + 1.9 * len(cells)))
    for runs, left, right in zip(cells, grid[::2], grid[1::2], strict=True):
        draw_scale(left, runs)
        draw_reliability(right, runs)
        left.set_title(labels.wrap_text(runs.title, 95), fontsize=9, loc="left")
    for axes in grid[-2:]:
        axes.set_xlabel("Iteration")
    add_legend(figure, grid)
    return figure


def draw_scale(axes: Axes, runs: Runs) -> None:
    _draw_traces(axes, runs, "c_updated", "Scale $c$")
    if not math.isnan(runs.eqc_root):
        axes.axhline(runs.eqc_root, color=PALETTE[1], linestyle="--", label="EQC root")


def draw_reliability(axes: Axes, runs: Runs) -> None:
    _draw_traces(axes, runs, "rho_updated", "Reliability")
    axes.axhline(runs.target_rho, color="black", linestyle=":", label="Target")


def add_legend(figure: Figure, grid: Sequence[Axes], columns: int = 5) -> None:
    """Add one legend above a figure, with each label of its panels once."""
    entries: dict[str, Artist] = {}
    for axes in grid:
        handles, names = axes.get_legend_handles_labels()
        entries.update(zip(names, handles, strict=True))
    figure.legend(
        entries.values(),
        list(entries),
        loc="outside upper center",
        ncols=columns,
        frameon=False,
        fontsize=9,
    )


def _draw_traces(axes: Axes, runs: Runs, column: str, label: str) -> None:
    for trace in runs.traces:
        thinned = trace.iloc[:: math.ceil(len(trace) / MAX_POINTS)]
        alpha = max(0.35, 1 / len(runs.traces))
        axes.plot(
            thinned["iteration"],
            thinned[column],
            color=PALETTE[0],
            lw=0.9,
            alpha=alpha,
            label="SAC run",
        )
    axes.axvspan(0, runs.burn_in, color=LIGHT_GREY, alpha=0.6, zorder=0, label="Burn-in")
    axes.axvline(runs.burn_in, color=GREY, linewidth=0.6)
    axes.ticklabel_format(useOffset=False)
    axes.margins(x=0)
    axes.set_ylabel(label)
