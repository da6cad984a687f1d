"""The curve of a `PatternMetric`: means over response patterns, one form and scale at a time."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from irtsim.arrays import Floats, to_logits
from irtsim.reliability.curve import (
    DEFAULT_DRAW_COUNT,
    Curve,
    ReliabilityEstimate,
    compute_difference_quotient,
)
from irtsim.reliability.patterns import estimate_pattern_reliability
from irtsim.streams import Stream, create_keyed_generator

if TYPE_CHECKING:
    from irtsim.reliability.metric import PatternMetric


@dataclass(frozen=True, eq=False)
class PatternCurve(Curve):
    """Its values can be negative, and can have Monte Carlo error."""

    is_expensive = True
    uses_seed = True

    metric: PatternMetric
    is_approximate: bool = False
    """Whether low-accuracy values suffice. A curve of several forms always uses them."""
    n_draws: int = DEFAULT_DRAW_COUNT
    """The number of patterns that a low-accuracy value samples for each form."""

    def __call__(self, scales: ArrayLike) -> Floats:
        scales = np.array(scales, dtype=float, ndmin=1)
        return np.array([self.estimate(c).rho for c in scales.tolist()])

    def compute_logits(self, scales: Floats) -> Floats:
        return to_logits(self(scales))

    def estimate(self, c: float) -> ReliabilityEstimate:
        rho, se = self._estimate_forms(c)
        return ReliabilityEstimate(float(rho.mean()), math.hypot(*se) / len(se))

    def evaluate_forms(self, c: float) -> Floats:
        return np.asarray(self._estimate_forms(c)[0])

    def compute_slope(self, c: float, bounds: tuple[float, float]) -> float:
        # The step is wide, so that the difference exceeds the Monte Carlo error.
        curve = self.to_approximate(20_000 // len(self.forms) + 500)
        return compute_difference_quotient(curve.compute_logits, c, 0.15, bounds)

    def get_tolerance(self, se: float) -> float:
        return 1e-6 + 3 * se

    def to_approximate(self, n_draws: int = DEFAULT_DRAW_COUNT) -> Self:
        return replace(self, is_approximate=True, n_draws=n_draws)

    def _estimate_forms(self, c: float) -> Floats:
        """Return reliabilities and standard errors, with shape (2, forms)."""
        self._check_scale(c)
        max_draws = self.n_draws if self.is_approximate or len(self.forms) > 1 else None
        # These keys determine the random numbers, so they must not change.
        stream = Stream(
            create_keyed_generator(self.seed, "quick patterns" if max_draws else "patterns")
        )
        forms = (self.forms[row : row + 1].scaled(c) for row in range(len(self.forms)))
        estimates = [
            estimate_pattern_reliability(
                self.metric, form, self.measure, self.variance, stream, max_draws
            )
            for form in forms
        ]
        return np.array(estimates).T
