"""Every condition of a design along one axis (Rücker and Schwarzer, 2014)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from irtsim.plots import labels
from irtsim.plots.labels import escape_text
from irtsim.plots.style import GREY, LINE_STYLES, PALETTE, new_figure
from irtsim.study.report.figures.off_scale import OffScaleMarks

MAX_LEVEL_LIST_LENGTH = 90


def plot_nested_loop(
    frame: pd.DataFrame,
    y: str,
    loops: Sequence[str],
    series: str | None,
    label: str,
    reference: float | None,
    limits: tuple[float, float],
    factor_labels: labels.Labels,
) -> Figure:
    """Plot column `y` for each combination of the factors `loops`, the first changing slowest.

    The factor `series` gets a line for each of its levels.
    """
    codes, loop_levels = zip(*(pd.factorize(frame[name]) for name in loops), strict=True)
    conditions, condition_indices = np.unique(np.transpose(codes), axis=0, return_inverse=True)
    edges = np.arange(len(conditions) + 1.0)
    step_x = edges.repeat(2)[1:-1]
    key_height = 0.42 * len(loops)
    figure, (axes, key_axes) = new_figure(2, size=(7.5, 3.6 + key_height), sharex=True)
    axes.get_gridspec().set_height_ratios([3, key_height])  # type: ignore[union-attr]

    off_scale = OffScaleMarks(limits)
    all_values = frame[y].to_numpy(dtype=float, na_value=np.nan)
    for index, level in enumerate(frame[series].unique() if series else [None]):
        in_series = (frame[series] == level).to_numpy() if series else np.ones(len(frame), bool)
        values = np.full(len(conditions), np.nan)
        values[condition_indices[in_series]] = all_values[in_series]
        values = off_scale.mark_series(axes, edges[:-1] + 0.5, values, PALETTE[index])
        axes.plot(
            step_x,
            values.repeat(2),
            label=escape_text(factor_labels.format_level(level, series)) if series else None,
            color=PALETTE[index],
            ls=LINE_STYLES[index % len(LINE_STYLES)],
            lw=1.3,
        )
    if reference is not None:
        axes.axhline(reference, color=GREY, linestyle="--", linewidth=0.9)
    axes.set(ylim=limits, xlim=(0, len(conditions)), xticks=[], ylabel=labels.wrap_text(label, 38))

    for row, (name, levels) in enumerate(zip(loops, loop_levels, strict=True)):
        step_heights = 0.45 * conditions[:, row] / max(len(levels) - 1, 1)
        key_axes.plot(step_x, step_heights.repeat(2) - row, color=GREY, lw=1)
        level_list = ", ".join(factor_labels.format_level(level, name) for level in levels)
        if len(level_list) >= MAX_LEVEL_LIST_LENGTH:
            level_list = level_list[: MAX_LEVEL_LIST_LENGTH - 2] + "…"
        text = escape_text(f"{factor_labels.format_title(name)}: {level_list}")
        key_axes.text(0, 0.53 - row, text, size=8, in_layout=False)
    key_axes.set_ylim(0.9 - len(loops), 0.9)
    key_axes.set_axis_off()
    if series:
        figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=9)
    off_scale.add_labels(figure)
    return figure
