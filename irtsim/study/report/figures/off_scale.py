"""Values beyond the vertical axis limits: a triangle at the edge, and a label with the value."""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irtsim.arrays import Floats

MAX_LABELS_PER_EDGE = 30
MAX_HEIGHT_SHARE = 0.45
"""The share of the axes' height that one edge's stacked labels may take."""
# In points.
_FONT_SIZE = 7
_CHARACTER_WIDTH = 0.64 * _FONT_SIZE  # A digit of DejaVu Sans.
_LINE_HEIGHT = 8.5
_EDGE_OFFSET = 6
_GAP = 3


@dataclass(frozen=True, order=True)
class _Point:
    x: float
    value: float
    colour: str


@dataclass
class OffScaleMarks:
    """The off-scale values of one figure. Mark every series, and call `add_labels` last."""

    limits: tuple[float, float]
    _points: dict[tuple[Axes, bool], list[_Point]] = field(default_factory=dict)
    """By axes, and by whether they are above the upper limit."""

    def mark_series(self, axes: Axes, x: Floats, values: Floats, colour: str) -> Floats:
        """Draw a triangle for each of `values` beyond the limits. Return NaN in their place."""
        is_below, is_above = values < self.limits[0], values > self.limits[1]
        for is_off_scale, is_top, marker in ((is_below, False, "v"), (is_above, True, "^")):
            if is_off_scale.any():
                edge = np.full(is_off_scale.sum(), self.limits[is_top])
                axes.plot(
                    x[is_off_scale],
                    edge,
                    marker,
                    color=colour,
                    ms=7,
                    clip_on=False,
                    in_layout=False,
                )
                pairs = zip(x[is_off_scale], values[is_off_scale], strict=True)
                points = self._points.setdefault((axes, is_top), [])
                points.extend(_Point(position, value, colour) for position, value in pairs)
        return np.where(is_below | is_above, np.nan, values)

    def add_labels(self, figure: Figure) -> None:
        """Label the triangles. An edge with more labels than fit gets none."""
        if not self._points:
            return
        # Positions depend on each axes' final size.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        for (axes, is_top), points in self._points.items():
            if len(points) <= MAX_LABELS_PER_EDGE:
                _add_edge_labels(axes, sorted(points), 72 / figure.dpi, is_top=is_top)


def _add_edge_labels(
    axes: Axes, points: list[_Point], points_per_pixel: float, *, is_top: bool
) -> None:
    """Centre each label on its triangle, in the first line from the edge where it is clear."""
    axes_width = axes.bbox.width * points_per_pixel
    axes_height = axes.bbox.height * points_per_pixel
    x_min, x_max = axes.get_xlim()
    line_ends: list[float] = []
    placements = []
    for point in points:
        text = f"{point.value:.3g}".replace("-", "−")
        # A minus or plus sign is a third wider than a digit.
        width = _CHARACTER_WIDTH * (len(text) + 0.5)
        centre = axes_width * (point.x - x_min) / (x_max - x_min)
        left = float(np.clip(centre - width / 2, _GAP, axes_width - width))
        line = next((i for i, end in enumerate(line_ends) if end + _GAP <= left), len(line_ends))
        line_ends[line : line + 1] = [left + width]
        placements.append((text, point, left + width / 2 - centre, line))
    if _EDGE_OFFSET + _LINE_HEIGHT * len(line_ends) > MAX_HEIGHT_SHARE * axes_height:
        return
    for text, point, x_offset, line in placements:
        y_offset = _EDGE_OFFSET + _LINE_HEIGHT * line
        axes.annotate(
            text,
            (point.x, float(is_top)),
            xycoords=("data", "axes fraction"),
            xytext=(x_offset, -y_offset if is_top else y_offset),
            textcoords="offset points",
            ha="center",
            va="top" if is_top else "bottom",
            size=_FONT_SIZE,
            color=point.colour,
            in_layout=False,
        )
