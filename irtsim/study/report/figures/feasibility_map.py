"""Which targets each design can reach."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from irtsim.plots import labels
from irtsim.plots.style import LIGHT_GREY, PALETTE, new_figure

MAX_ROWS = 36
MAX_COLUMNS = 400
MAX_LABELLED_COLUMNS = 12
# From vermilion to pale blue: the ends differ in lightness, and black text is legible on both.
_COLOUR_MAP = LinearSegmentedColormap.from_list("reachable", [PALETTE[1], "#F3C98B", "#CFE8F7"])


def split_row_factors(frame: pd.DataFrame, factors: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split the varying `factors` into those that the map's rows show and those that it pools."""
    level_counts = {name: frame[name].nunique() for name in factors}
    row_names: list[str] = []
    pooled = []
    for name in (name for name in factors if level_counts[name] > 1):
        if math.prod(level_counts[other] for other in (*row_names, name)) <= MAX_ROWS:
            row_names.append(name)
        else:
            pooled.append(name)
    return row_names, pooled


def plot_feasibility_map(
    frame: pd.DataFrame, rows: Sequence[str], factor_labels: labels.Labels = labels.DEFAULT_LABELS
) -> Figure:
    """Tile the mean of the column `reachable` by `rows` and target_rho.

    With up to MAX_LABELLED_COLUMNS targets, a tile shows its mean `c_star`, or its reachable
    share if that is below 100%.
    """
    targets, column_indices = np.unique(
        frame["target_rho"].to_numpy(dtype=float), return_inverse=True
    )
    targets_per_column = math.ceil(len(targets) / MAX_COLUMNS)
    targets = targets[::targets_per_column]
    column_indices //= targets_per_column
    designs = frame.groupby(list(rows) or np.zeros(len(frame)), sort=False)
    tiles = frame.groupby([designs.ngroup().to_numpy(), column_indices])[
        ["reachable", "c_star"]
    ].mean()
    share, scale = (tiles[name].unstack().to_numpy(dtype=float) for name in tiles.columns)
    names = [
        factor_labels.format_combination(rows, key)
        for key in designs.head(1)[list(rows)].to_numpy(object)
    ]

    width = 2.2 + 0.07 * min(max(map(len, names)), 60) + 0.55 * min(len(targets), 10)
    figure, (axes,) = new_figure(size=(max(width, 6), max(1.9, 0.9 + 0.25 * len(names))))
    axes.grid(visible=False)
    axes.set_facecolor(LIGHT_GREY)
    is_labelled = len(targets) <= MAX_LABELLED_COLUMNS
    edges = np.arange(len(targets) + 1) - 0.5, np.arange(len(names) + 1) - 0.5
    mesh = axes.pcolormesh(
        *edges,
        share,
        cmap=_COLOUR_MAP,
        vmin=0,
        vmax=1,
        ec="white",
        lw=float(is_labelled),
        rasterized=not is_labelled,
    )
    axes.invert_yaxis()
    ticks = np.arange(0, len(targets), 1 if is_labelled else math.ceil(len(targets) / 8))
    axes.set_xticks(ticks, [f"{target:g}" for target in targets[ticks]])
    axes.set_yticks(range(len(names)), [labels.wrap_text(name, 70) for name in names], fontsize=8)
    axes.set_xlabel(labels.escape_text(factor_labels.format_title("target_rho")))
    for row, column in np.argwhere(~np.isnan(share) & is_labelled).tolist():
        tile_share, c_star = share[row, column], scale[row, column]
        text = f"{c_star:.2f}" if tile_share == 1 and not np.isnan(c_star) else f"{tile_share:.0%}"
        axes.text(column, row, text, ha="center", va="center", fontsize=8, in_layout=False)
    colour_bar = figure.colorbar(mesh, format=PercentFormatter(1), ticks=[0, 0.5, 1], aspect=25)
    colour_bar.set_label("Reachable")
    return figure
