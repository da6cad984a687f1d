"""Where a curve that is known at a few levels, with Monte Carlo error, first meets a bound.

The estimate is a linear interpolation between two adjacent levels. Its interval covers two errors:

- Monte Carlo error. The measure's 95% limits are interpolated like the measure. That is exact if
  the two levels' errors are perfectly correlated, and conservative otherwise.
- Interpolation error. A parabola through a third, neighbouring level estimates the curvature. The
  limits widen by `CURVATURE_FACTOR` times its distance from the chord, and by that distance's own
  Monte Carlo error. A segment wider than `MAX_LEVEL_RATIO` needs a neighbour on each side, and any
  other segment needs one. Otherwise the limits are the two levels themselves.

A convex or concave curve lies between its chord and the extension of either neighbouring chord.
That caps the widening, so that one outlying neighbour does not decide it.
"""

from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Literal

import numpy as np

from irtsim.arrays import Floats, Mask

CURVATURE_FACTOR = 3.0
"""A safety factor: curvature within a segment can exceed the mean curvature over two segments."""
MAX_LEVEL_RATIO = 3.0
"""Beyond this ratio of adjacent levels, curvature on one side no longer predicts the segment's."""
_TOLERANCE = 1e-9
_FRACTIONS = np.linspace(0, 1, 129)


class Status(StrEnum):
    FOUND = auto()
    BRACKETED = auto()
    """A level meets the bound and a lower one misses it, but they support no estimate."""
    BELOW_GRID = auto()
    ABOVE_GRID = auto()
    NO_RESULT = auto()
    UNANSWERED = auto()


@dataclass(frozen=True)
class Crossing:
    """`estimate`, `low` and `high` are on the scale of `MarginCurve.x`, or NaN off the grid."""

    status: Status
    index: int | None = None
    """Of the first level that meets the bound."""
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    is_curvature_unknown: bool = False
    is_within_noise: bool = False
    """Off the grid: whether Monte Carlo error alone could put the crossing on it."""
    later_miss_index: int | None = None
    """Of the first level above `index` that misses the bound."""


@dataclass(frozen=True)
class MarginCurve:
    """By how much a measure meets its bound at each level, on scales where that is nearly linear.

    `x` holds the transformed levels in increasing order. `margin` is negative where the bound is
    missed, and infinite where the measure is saturated, as a rate of 1 is on the probit scale.
    `lower` and `upper` are its 95% Monte Carlo limits, which are infinite if they are unknown.
    """

    x: Floats
    sizes: Floats
    """The levels on a ratio scale: counts, or the odds of a reliability."""
    margin: Floats
    lower: Floats
    upper: Floats

    def find_crossing(self) -> Crossing:
        if not len(self.x):
            return Crossing(Status.NO_RESULT)
        is_met = self.margin >= -_TOLERANCE
        possible_index = _find_first(self.upper >= -_TOLERANCE)
        low = self._find_limit("low", possible_index)
        index = _find_first(is_met)
        if index is None:
            return Crossing(Status.ABOVE_GRID, low=low, is_within_noise=possible_index is not None)
        certain_index = _find_first(self.lower >= -_TOLERANCE, start=index)
        crossing = Crossing(
            Status.BRACKETED,
            index,
            low=low,
            high=self._find_limit("high", certain_index),
            later_miss_index=_find_first(~is_met, start=index),
        )
        if index == 0:
            return replace(crossing, status=Status.BELOW_GRID, is_within_noise=certain_index != 0)
        segment = slice(index - 1, index + 1)
        is_unbounded = np.isnan([crossing.low, crossing.high]).all()
        if is_unbounded or not np.isfinite(self.margin[segment]).all():
            return crossing
        return replace(
            crossing,
            status=Status.FOUND,
            estimate=float(np.interp(0, self.margin[segment], self.x[segment])),
            is_curvature_unknown=not self._estimate_curvatures(index),
        )

    def _find_limit(self, side: Literal["low", "high"], index: int | None) -> float:
        """Return one limit of the crossing, in the segment that ends at level `index`."""
        if not index:
            return np.nan
        start, end = self.x[index - 1 : index + 1]
        sign, limits = (1, self.upper) if side == "low" else (-1, self.lower)
        margins = self.margin[index - 1 : index + 1]
        limits = limits[index - 1 : index + 1]
        if not np.isfinite(np.append(margins, limits)).all() or not (
            curvatures := self._estimate_curvatures(index)
        ):
            return float(start if side == "low" else end)

        x = start + _FRACTIONS * (end - start)
        chord = np.interp(x, (start, end), margins)
        half_width = np.interp(x, (start, end), np.abs(limits - margins))
        parabola_allowances, secant_allowances = [], []
        for neighbour, curvature, error in curvatures:
            # The parabola through the neighbour lies curvature·basis above the chord.
            basis = (x - start) * (x - end)
            bend = np.maximum(sign * CURVATURE_FACTOR * curvature * basis, 0)
            parabola_allowances.append(bend + np.hypot(half_width, error * basis))
            # The neighbouring segment's chord, when extended, lies curvature·basis above it too.
            near, far = (start, end) if neighbour < start else (end, start)
            basis = (neighbour - far) * (x - near)
            bend = np.abs(curvature * basis)
            secant_allowances.append(bend + np.hypot(half_width, error * basis))
        allowance = np.max(parabola_allowances, axis=0)
        if len(curvatures) == 2:
            allowance = np.min([allowance, *secant_allowances], axis=0)
        envelope = chord + sign * allowance
        # Of several roots, take the first for the low limit and the last for the high limit.
        if side == "low":
            envelope = np.maximum.accumulate(envelope)
        else:
            envelope = np.minimum.accumulate(envelope[::-1])[::-1]
        return float(np.interp(0, envelope, x))

    def _estimate_curvatures(self, index: int) -> list[tuple[float, float, float]]:
        """Return each neighbour's `x`, and its second divided difference with the 95% half-width.

        The segment ends at level `index`. A neighbour with an infinite limit is not used. The list
        is empty if there are too few neighbours for the segment's width.
        """
        curvatures = []
        for neighbour in (index - 2, index + 1):
            if not 0 <= neighbour < len(self.x):
                continue
            indices = [index - 1, index, neighbour]
            if not np.isfinite(np.append(self.lower[indices], self.upper[indices])).all():
                continue
            x = self.x[indices]
            weights = 1 / ((x - x[[1, 2, 0]]) * (x - x[[2, 0, 1]]))
            half_widths = (self.upper[indices] - self.lower[indices]) / 2
            error = np.linalg.norm(weights * half_widths)
            curvatures.append((float(x[2]), float(weights @ self.margin[indices]), float(error)))
        is_wide = self.sizes[index] > MAX_LEVEL_RATIO * self.sizes[index - 1] + _TOLERANCE
        return [] if is_wide and len(curvatures) < 2 else curvatures


def _find_first(mask: Mask, start: int = 0) -> int | None:
    """Return the first index from `start` at which `mask` is true."""
    indices = np.flatnonzero(mask[start:])
    return start + int(indices[0]) if len(indices) else None
