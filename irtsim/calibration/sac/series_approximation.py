"""Chebyshev approximation of a fixed form's integrands, over the scales that SAC visits."""

import math
from collections.abc import Callable

import numpy as np

from irtsim.arrays import Floats

N_POINTS = 12
# The half-width of the interval in log c. The integrands are analytic within π/2 of that axis.
_HALF_WIDTH = 0.1
_ROUNDING = 1e-14
_DEGREES = np.arange(N_POINTS, dtype=float)
_POINTS = np.polynomial.chebyshev.chebpts1(N_POINTS)
_TO_COEFFICIENTS = np.linalg.inv(np.polynomial.chebyshev.chebvander(_POINTS, N_POINTS - 1))


class ScaleSeries:
    """A Chebyshev series in log c around `c`, which replaces `exact` if it converges to rounding.

    `exact` maps scales to values of shape (..., scales, nodes). `max_weights` holds each node's
    largest absolute weight.
    """

    def __init__(self, exact: Callable[[Floats], Floats], max_weights: Floats, c: float) -> None:
        self._exact, self._centre = exact, c
        with np.errstate(over="ignore", invalid="ignore"):
            self._series = _TO_COEFFICIENTS @ exact(c * np.exp(_HALF_WIDTH * _POINTS))
            term_sizes = np.abs(self._series) @ max_weights
        self._has_converged = bool(
            term_sizes[..., -1].max() <= _ROUNDING * term_sizes[..., 0].max() < math.inf
        )

    def covers(self, c: float) -> bool:
        return abs(math.log(c / self._centre)) < _HALF_WIDTH

    def evaluate_scale(self, c: float) -> Floats:
        """Return the integrands at a scale `c` for which `covers` is true."""
        if not self._has_converged:
            return self._exact(np.array([c]))
        angle = math.acos(math.log(c / self._centre) / _HALF_WIDTH)
        return np.asarray(np.cos(angle * _DEGREES)[None] @ self._series)

    def evaluate_scales(self, scales: Floats) -> Floats:
        positions = np.log(scales / self._centre) / _HALF_WIDTH
        if not self._has_converged or np.abs(positions).max() > 1:
            return self._exact(scales)
        return np.asarray(np.cos(np.arccos(positions)[:, None] * _DEGREES) @ self._series)
