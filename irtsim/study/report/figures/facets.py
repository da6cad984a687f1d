"""A measure against a study's factors: one on the axis, one in colour, the rest in panels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from irtsim.arrays import Floats
from irtsim.plots import labels
from irtsim.plots.labels import escape_text
from irtsim.plots.style import GREY, LINE_STYLES, MARKERS, PALETTE, new_figure
from irtsim.study.report.figures.held_levels import append_held_levels
from irtsim.study.report.figures.off_scale import OffScaleMarks

MAX_PANELS = 12
MAX_COLOURS = 7  # The palette's eighth, yellow, is too faint for a thin line.
MAX_MARKED_LEVELS = 20  # A numeric factor with more levels is drawn as a line with a band.
PREFERRED_X = ("target_rho", "n_persons", "n_items")


@dataclass(frozen=True)
class Facets:
    """The role of each factor in a figure. A factor with no role is held at a single level."""

    x: str
    colour: str | None = None
    panels: tuple[str, ...] = ()
    held_factors: tuple[str, ...] = ()


def choose_layout(
    frame: pd.DataFrame,
    factors: Sequence[str],
    x: str | None = None,
    colour: str | None = None,
    panel: str | None = None,
    last: str | None = None,
) -> Facets:
    """Give each of `factors` a role, following `x`, `colour` and `panel` where they fit.

    The factor `last` goes on the axis only if no other varies in `frame`.
    """
    level_counts = {name: frame[name].nunique() for name in factors}
    unassigned = [name for name in factors if level_counts[name] > 1]
    if x not in factors:
        preferred = [name for name in PREFERRED_X if name in unassigned]
        x = min(
            [*preferred, *unassigned, *reversed(factors)],
            key=lambda name: (name not in unassigned, name == last, name in (colour, panel)),
        )
    unassigned = [name for name in unassigned if name != x]
    colourable = [
        name for name in unassigned if level_counts[name] <= MAX_COLOURS and name != panel
    ]
    if colour not in colourable:
        colour = max(colourable, key=level_counts.__getitem__, default=None)
    unassigned = [name for name in unassigned if name != colour]
    panels: list[str] = []
    held_factors = [name for name in factors if level_counts[name] == 1 and name != x]
    for name in sorted(unassigned, key=lambda name: name != panel):
        panel_count = math.prod(level_counts[other] for other in (*panels, name))
        if name == panel or panel_count <= MAX_PANELS:
            panels.append(name)
        else:
            held_factors.append(name)
    return Facets(str(x), colour, tuple(panels), tuple(held_factors))


def select_shown_rows(
    frame: pd.DataFrame, layout: Facets, factor_labels: labels.Labels = labels.DEFAULT_LABELS
) -> tuple[pd.DataFrame, str]:
    """Return the rows that `layout` can show, and a sentence on any that it cannot.

    Cells are omitted and never averaged, so that every point is a row of the table.
    """
    max_levels = dict.fromkeys(layout.held_factors, 1) | dict.fromkeys(layout.panels, MAX_PANELS)
    if not labels.is_numeric_column(frame[layout.x]):
        max_levels[layout.x] = MAX_MARKED_LEVELS
    notes = []
    for name, limit in max_levels.items():
        levels = frame[name].unique()
        if len(levels) <= limit:
            continue
        frame = frame[frame[name].isin(levels[:limit])]
        if limit == 1:
            notes.append(factor_labels.format_combination([name], levels[:1]))
        else:
            title = factor_labels.to_sentence_case(factor_labels.format_title(name))
            notes.append(f"the first {limit} levels of {title}")
    return frame, f"Shown for {', '.join(notes)} only." if notes else ""


def plot_facets(
    frame: pd.DataFrame,
    y: str,
    layout: Facets,
    *,
    interval: tuple[str, str] | None = None,
    label: str | None = None,
    reference: float | None = None,
    limits: tuple[float, float] | None = None,
    unreliable_column: str | None = None,
    factor_labels: labels.Labels = labels.DEFAULT_LABELS,
) -> Figure:
    """Plot column `y`, and the two columns of `interval`, from one row for each point.

    Points where `unreliable_column` is true are hollow, or a cross if `y` is missing.
    """
    panels = [("", frame)]
    if layout.panels:
        groups = frame.groupby(list(layout.panels), sort=False)
        panels = [
            (factor_labels.format_combination(layout.panels, key), rows) for key, rows in groups
        ]
    column_count = _count_grid_columns(len(panels))
    row_count = math.ceil(len(panels) / column_count)
    size = (max(6.0, 2.5 * column_count + 0.8), max(3.4, 2.1 * row_count + 1))
    figure, grid = new_figure(row_count, column_count, size=size, sharex=True, sharey=True)

    x_axis = _XAxis(frame[layout.x], factor_labels)
    series_levels = list(frame[layout.colour].unique()) if layout.colour else [None]
    styles = [_get_series_style(index, x_axis) for index in range(len(series_levels))]
    off_scale = OffScaleMarks(limits or (-np.inf, np.inf))
    for axes, (heading, panel_rows) in zip(grid, panels, strict=False):
        for index, (level, style) in enumerate(zip(series_levels, styles, strict=True)):
            rows = panel_rows[panel_rows[layout.colour] == level] if layout.colour else panel_rows
            offset = x_axis.series_spacing * (index - (len(series_levels) - 1) / 2)
            x = x_axis.get_positions(rows[layout.x]) + offset
            _draw_series(axes, x, rows, y, interval, style, off_scale, unreliable_column)
        if reference is not None:
            axes.axhline(reference, color=GREY, linestyle="--", linewidth=0.9)
        axes.set_title(labels.wrap_heading(heading, 36), fontsize=9)
        x_axis.set_ticks(axes, column_count)
    if limits:
        grid[0].set_ylim(limits)
    for index in range(len(panels), len(grid)):
        grid[index].set_visible(False)
        grid[index - column_count].tick_params(labelbottom=True)

    held_levels = factor_labels.format_combination(
        layout.held_factors, [frame[name].iloc[0] for name in layout.held_factors]
    )
    figure.supxlabel(append_held_levels(x_axis.title, held_levels, figure), fontsize=10)
    figure.supylabel(labels.wrap_text(label or y, 42 * row_count), fontsize=10, ma="center")
    if layout.colour:
        figure.legend(
            [Line2D([], [], **style) for style in styles],
            [
                labels.wrap_text(factor_labels.format_level(level, layout.colour), 24)
                for level in series_levels
            ],
            title=escape_text(factor_labels.format_title(layout.colour)),
            loc="outside upper center",
            ncols=len(styles) if len(styles) <= 4 else math.ceil(len(styles) / 2),
            frameon=False,
            fontsize=9,
        )
    off_scale.add_labels(figure)
    return figure


class _XAxis:
    """The positions and labels of the levels of the factor on the horizontal axis."""

    def __init__(self, column: pd.Series, factor_labels: labels.Labels) -> None:
        self._factor, self._factor_labels = str(column.name), factor_labels
        self._levels = pd.Index(column.unique())
        self.is_numeric = labels.is_numeric_column(column)
        self.has_markers = len(self._levels) <= MAX_MARKED_LEVELS
        ticks = np.arange(len(self._levels), dtype=float)
        if self.is_numeric:
            ticks = self._levels.to_numpy(dtype=float)
        # On a linear axis, levels that double, as sample sizes do, would cluster at the left.
        self._is_logarithmic = bool(0 < 6 * ticks.min() < ticks.max() and 2 < len(ticks) <= 8)
        self._ticks = np.log(ticks) if self._is_logarithmic else ticks
        self.title = escape_text(factor_labels.format_title(self._factor))
        if self._is_logarithmic:
            self.title += " (log scale)"

    @property
    def series_spacing(self) -> float:
        """The horizontal offset between series, so that one interval cannot hide another."""
        if not self.is_numeric:
            return 0.08
        return 0.012 * float(np.ptp(self._ticks) or 1) if self.has_markers else 0.0

    def get_positions(self, levels: pd.Series) -> Floats:
        return self._ticks.take(self._levels.get_indexer(pd.Index(levels)))

    def set_ticks(self, axes: Axes, column_count: int) -> None:
        """Label every level if the labels fit one of `column_count` panels side by side."""
        ticks = self._ticks
        are_separated = (np.diff(np.sort(ticks)) > 0.05 * column_count * np.ptp(ticks)).all()
        are_few = len(ticks) <= (5 if column_count > 2 else 8)
        if not self.is_numeric or self._is_logarithmic or (are_separated and are_few):
            names = [
                escape_text(self._factor_labels.format_level(level, self._factor))
                for level in self._levels
            ]
            if sum(len(name) + 1 for name in names) > 70 / column_count:
                axes.set_xticks(ticks, names, rotation=40, ha="right")
            else:
                axes.set_xticks(ticks, names)
        if not self.is_numeric or len(ticks) == 1:
            axes.set_xlim(ticks.min() - 0.5, ticks.max() + 0.5)


def _count_grid_columns(panel_count: int) -> int:
    return 2 if panel_count == 4 else min(panel_count, 3 if panel_count in (5, 6, 9) else 4)


def _get_series_style(index: int, x_axis: _XAxis) -> dict[str, Any]:
    """Series differ by marker, or without markers by line style, as well as by colour."""
    line_style = "-" if x_axis.has_markers else LINE_STYLES[index % len(LINE_STYLES)]
    return {
        "color": PALETTE[index],
        "marker": MARKERS[index] if x_axis.has_markers else "",
        "ms": 4,
        "lw": 1.2,
        "ls": line_style if x_axis.is_numeric else "",
    }


def _draw_series(
    axes: Axes,
    x: Floats,
    rows: pd.DataFrame,
    y: str,
    interval: tuple[str, str] | None,
    style: dict[str, Any],
    off_scale: OffScaleMarks,
    unreliable_column: str | None,
) -> None:
    order = np.argsort(x)
    x, rows, colour = x[order], rows.iloc[order], style["color"]
    values = rows[y].to_numpy(dtype=float, na_value=np.nan)
    visible_values = off_scale.mark_series(axes, x, values, colour)
    axes.plot(x, visible_values, **style)
    if unreliable_column and (is_unreliable := rows[unreliable_column].to_numpy()).any():
        hollow_style: dict[str, Any] = style | {
            "ls": "",
            "mfc": "white",
            "ms": 6,
            "marker": style["marker"] or "o",
        }
        axes.plot(x[is_unreliable], visible_values[is_unreliable], **hollow_style, zorder=3)
        missing_x = x[np.isnan(values)]
        axes.plot(
            missing_x,
            np.zeros_like(missing_x),
            "x",
            color=colour,
            transform=axes.get_xaxis_transform(),
            clip_on=False,
            in_layout=False,
        )
    if interval is None:
        return
    bounds = rows[list(interval)].to_numpy(dtype=float, na_value=np.nan).T
    lower, upper = np.where(np.isfinite(visible_values), bounds, np.nan)
    if style["marker"]:
        axes.vlines(x, lower, upper, color=colour, linewidth=1.2)
    else:
        axes.fill_between(x, lower, upper, color=colour, alpha=0.25, linewidth=0)
