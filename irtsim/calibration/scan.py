"""The shape of a reliability curve between two scales: its extrema and monotone branches.

The scan works on logit ρ against log c, where a curve is smooth and often nearly straight. It
does not depend on a target, so all the targets of a form and population can share one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
lazy from scipy.optimize import minimize_scalar

from irtsim.arrays import Floats, expit, read_only

type Direction = Literal["increasing", "decreasing", "flat"]
type LogitCurve = Callable[[Floats], Floats]

_POINTS_PER_DECADE = 8  # The curve is analytic within π/2 of the log c axis: this oversamples it.
_INTERIOR_ROUNDS, _MAX_ROUNDS, _MAX_POINTS = 3, 12, 2049
_FLAT_SLOPE = 1.5e-8
# Represents a reliability of exactly 0.
_LOWEST_LOGIT = -700.0
_NEGLIGIBLE_LOGIT = -30.0


@dataclass(frozen=True)
class Branch:
    """A monotone interval, from scan point `first` (scale `lower`) to `last` (scale `upper`)."""

    first: int
    last: int
    lower: float
    upper: float
    direction: Direction


class Solution(NamedTuple):
    c: float
    rho: float | None = None
    """The reliability at `c`, if the root search has already computed it."""
    se: float = 0.0


class Scan:
    """`scales` and `logits` hold every point that was evaluated, polished extrema included."""

    def __init__(self, curve: LogitCurve, bounds: tuple[float, float]) -> None:
        self._curve, self.bounds = curve, bounds
        decades = math.log10(bounds[1] / bounds[0])
        count = max(9, math.ceil(_POINTS_PER_DECADE * decades) + 1)
        self.scales = np.exp(np.linspace(math.log(bounds[0]), math.log(bounds[1]), count))
        self.scales[[0, -1]] = bounds
        self.logits = self._evaluate_logits(self.scales)
        self.topology_status = self._refine_grid()
        if self.topology_status == "resolved":
            self._polish_extrema()
        self.scales, self.logits = read_only(self.scales), read_only(self.logits)

    def refine_for_target(self, target_rho: float | None) -> Scan:
        """Return a scan that is accurate enough to decide whether `target_rho` is in its range."""
        return self

    def refine_root(self, log_c: float, target_rho: float, branch: Branch) -> Solution:
        """Return the curve's root, given the root `log_c` of the scanned function."""
        return Solution(math.exp(log_c))

    def evaluate_logit(self, log_c: float) -> float:
        return float(self._evaluate_logits(np.array([math.exp(log_c)]))[0])

    @cached_property
    def values(self) -> Floats:
        return read_only(np.where(self.logits > _LOWEST_LOGIT, expit(self.logits), 0.0))

    @cached_property
    def rho_range(self) -> tuple[float, float]:
        return float(self.values.min()), float(self.values.max())

    @property
    def c_at_max(self) -> float:
        return float(self.scales[self.logits.argmax()])

    @cached_property
    def branches(self) -> tuple[Branch, ...]:
        signs = self._compute_slope_signs()
        ends = [0, *(np.flatnonzero(signs[1:] != signs[:-1]) + 1).tolist(), len(signs)]
        names: dict[float, Direction] = {1: "increasing", -1: "decreasing", 0: "flat"}
        scales = self.scales.tolist()
        return tuple(
            Branch(first, last, scales[first], scales[last], names[signs[first]])
            for first, last in pairwise(ends)
        )

    def _evaluate_logits(self, scales: Floats) -> Floats:
        return np.maximum(self._curve(scales), _LOWEST_LOGIT)

    def _compute_slopes(self) -> Floats:
        log_c = np.log(self.scales)
        return np.asarray((self.logits[1:] - self.logits[:-1]) / (log_c[1:] - log_c[:-1]))

    def _compute_slope_signs(self) -> Floats:
        slopes = self._compute_slopes()
        return np.where(np.abs(slopes) > _FLAT_SLOPE, np.sign(slopes), 0.0)

    def _insert_points(self, scales: Floats, logits: Floats) -> None:
        self.scales, order = np.unique(np.append(self.scales, scales), return_index=True)
        self.logits = np.append(self.logits, logits)[order]

    def _refine_grid(self) -> str:
        """Bisect each interval that could contain an undetected extremum. Return the status."""
        for round_index in range(_MAX_ROUNDS):
            if not np.isfinite(self.logits).all():
                break
            slopes = self._compute_slopes()
            slope_changes = np.abs(slopes[1:] - slopes[:-1])
            slope_change = np.maximum(np.append(slope_changes, 0), np.append(0, slope_changes))
            needs_split = (np.abs(slopes) < slope_change) & (slope_change > 1e-5)
            needs_split &= np.maximum(self.logits[1:], self.logits[:-1]) > _NEGLIGIBLE_LOGIT
            # Keep refining only the end intervals, where no outer point can reveal an extremum.
            if round_index >= _INTERIOR_ROUNDS:
                needs_split[1:-1] = False
            if not needs_split.any():
                break
            if len(self.scales) + needs_split.sum() > _MAX_POINTS:
                return "resolution_limited"
            midpoints = np.sqrt(self.scales[1:] * self.scales[:-1])[needs_split]
            self._insert_points(midpoints, self._evaluate_logits(midpoints))
        return "resolved" if np.isfinite(self.logits).all() else "nonfinite"

    def _polish_extrema(self) -> None:
        signs = self._compute_slope_signs()
        turns = np.flatnonzero(signs[1:] * signs[:-1] < 0)
        extrema = [
            self._find_extremum(self.scales[turn], self.scales[turn + 2], signs[turn])
            for turn in turns
        ]
        for turn, (scale, value) in zip(turns, extrema, strict=True):
            # The extremum replaces the grid point, to avoid a very short interval between them.
            ordered = self.scales[turn] < scale < self.scales[turn + 2]
            if ordered and signs[turn] * (value - self.logits[turn + 1]) > 0:
                self.scales[turn + 1], self.logits[turn + 1] = scale, value

    def _find_extremum(self, low: float, high: float, sign: float) -> tuple[float, float]:

        best = minimize_scalar(
            lambda log_c: -sign * self.evaluate_logit(log_c),
            bounds=(math.log(low), math.log(high)),
            args=(),
            options={"xatol": 1e-6},
        )
        return math.exp(best.x), -sign * float(best.fun)

    def __repr__(self) -> str:
        shape = ", then ".join(branch.direction for branch in self.branches)
        low, high = self.rho_range
        return f"Scan(c {self.bounds[0]:g} to {self.bounds[1]:g}: {low:.4f} to {high:.4f}, {shape})"
