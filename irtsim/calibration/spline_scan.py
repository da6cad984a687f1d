"""The scan of a curve that is expensive to compute, as those of `eap` and `wle` are.

A spline through a few low-accuracy values gives its shape. Full accuracy is used only for a root,
and for the ends of the range if the target is near or beyond them.
"""

import math
from functools import cached_property

import numpy as np
lazy from scipy.interpolate import CubicSpline

from irtsim.arrays import Floats, to_logits
from irtsim.calibration.scan import Branch, Scan, Solution
from irtsim.reliability.curve import Curve

_KNOTS_PER_DECADE = 5
# Upper bound on the spline's reliability error over the range of valid targets.
_MAX_SPLINE_ERROR = 0.02
_TOLERANCE, _MAX_STEPS = 2e-8, 20


def scan_curve(curve: Curve, bounds: tuple[float, float]) -> Scan:
    if not curve.is_expensive:
        return Scan(curve.compute_logits, bounds)
    count = max(6, math.ceil(_KNOTS_PER_DECADE * math.log10(bounds[1] / bounds[0])) + 1)
    knots = np.linspace(math.log(bounds[0]), math.log(bounds[1]), count)
    return SplineScan(curve, bounds, knots, np.maximum(curve.to_approximate()(np.exp(knots)), -1))


class SplineScan(Scan):
    def __init__(
        self, curve: Curve, bounds: tuple[float, float], knots: Floats, values: Floats
    ) -> None:
        self._exact_curve = curve
        self._spline = CubicSpline(knots, values)
        super().__init__(lambda scales: to_logits(self._spline(np.log(scales))), bounds)

    def refine_for_target(self, target_rho: float | None) -> Scan:
        min_rho, max_rho = self.rho_range
        is_interior = (
            target_rho is not None
            and min_rho + _MAX_SPLINE_ERROR < target_rho < max_rho - _MAX_SPLINE_ERROR
        )
        return self if is_interior or len(self._exact_curve.forms) > 1 else self._with_exact_range

    @cached_property
    def _with_exact_range(self) -> SplineScan:
        # A clearly negative minimum is below every target, so it needs no correction.
        log_extrema = np.log(self.scales[sorted({self.values.argmin(), self.values.argmax()})])
        log_extrema = log_extrema[
            self._spline(log_extrema) >= min(-_MAX_SPLINE_ERROR, self._spline(log_extrema).max())
        ]
        errors = self._exact_curve(np.exp(log_extrema)) - self._spline(log_extrema)
        knots = self._spline.x
        values = self._spline(knots) + np.interp(knots, log_extrema, errors)
        return SplineScan(self._exact_curve, self.bounds, knots, values)

    def refine_root(self, log_c: float, target_rho: float, branch: Branch) -> Solution:
        """Refine the root by secant steps on full-accuracy values.

        With sampled patterns, stop once the error of a linear step is below their standard error.
        """
        if len(self._exact_curve.forms) > 1:
            return super().refine_root(log_c, target_rho, branch)
        slope = float(self._spline(log_c, 1))
        log_bounds = np.log([branch.lower, branch.upper])
        rho, se = self._exact_curve.estimate(math.exp(log_c))
        for _ in range(_MAX_STEPS):
            gap = target_rho - rho
            if abs(gap) <= _TOLERANCE:
                break
            step = float(np.clip(log_c + np.clip(gap / slope, -0.2, 0.2), *log_bounds)) - log_c
            log_c += step
            if se and abs(gap) < 20 * se and abs(step) < 0.05:
                return Solution(math.exp(log_c), rho + slope * step, math.hypot(se, gap / 20))
            previous_rho = rho
            rho, se = self._exact_curve.estimate(math.exp(log_c))
            if se and abs(target_rho - rho) < se:
                break
            if (rho - previous_rho) * step * slope > 0 and abs(rho - previous_rho) > 10 * se:
                slope = (rho - previous_rho) / step
        return Solution(math.exp(log_c), rho, se)
