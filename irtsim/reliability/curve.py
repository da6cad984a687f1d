"""The interface of reliability as a function of the discrimination scale c."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from irtsim.arrays import Floats
from irtsim.kernel import Forms
from irtsim.limits import MAX_SLOPE, check_limit
from irtsim.populations import Population
from irtsim.populations.sample import Sample

if TYPE_CHECKING:
    from irtsim.reliability.metric import Metric

type TailRates = tuple[float, float]

DEFAULT_DRAW_COUNT = 1_000


class ReliabilityEstimate(NamedTuple):
    """A reliability, with a Monte Carlo standard error that is 0 if nothing was sampled."""

    rho: float
    se: float


@dataclass(frozen=True, eq=False)
class Curve(ABC):
    """The reliability of a form, or the aggregate of several, over a population or a sample.

    A metric creates its curve, with `Metric.create_curve` or `Metric.create_population_curve`.
    """

    is_expensive: ClassVar[bool] = False
    """Whether values are too slow to compute for a dense scan, or for every result."""
    uses_seed: ClassVar[bool] = False
    """Whether values can depend on `seed`."""

    forms: Forms
    measure: Population | Sample
    variance: float
    metric: Metric
    tail_rates: TailRates = (math.inf, math.inf)
    """The population's tail rates, which locate divergent means. Infinite rates skip that check."""
    pooled: bool = False
    """Whether to average the forms' odds ρ/(1 − ρ) instead of their reliabilities."""
    coarseness: float = 1.0
    """Multiplies the panel width, where variation between forms far exceeds quadrature error."""
    seed: int = 0
    """The seed of sampled response patterns. Every scale uses the same random numbers."""

    @abstractmethod
    def __call__(self, scales: ArrayLike) -> Floats:
        """Return the reliability at each scale."""

    @abstractmethod
    def compute_logits(self, scales: Floats) -> Floats:
        """Return logit(ρ) at each scale."""

    @abstractmethod
    def estimate(self, c: float) -> ReliabilityEstimate:
        """Return the reliability at scale `c`, with the standard error from sampled patterns."""

    @abstractmethod
    def evaluate_forms(self, c: float) -> Floats:
        """Return each form's reliability at scale `c`."""

    @abstractmethod
    def compute_slope(self, c: float, bounds: tuple[float, float]) -> float:
        """Return d logit(ρ) / d log c, by a central difference that is clipped to `bounds`."""

    @abstractmethod
    def get_tolerance(self, se: float) -> float:
        """Return the numerical error to allow in a value whose standard error is `se`."""

    def to_approximate(self, n_draws: int = DEFAULT_DRAW_COUNT) -> Self:
        """Return a faster, less accurate curve that samples at most `n_draws` patterns a form."""
        return self

    def with_metric(self, metric: Metric) -> Curve:
        """Return the curve of the same forms and abilities under `metric`."""
        if metric is self.metric:
            return self
        curve = metric.create_curve(self.forms, self.measure, self.variance, self.tail_rates)
        return replace(curve, coarseness=self.coarseness, seed=self.seed)

    def select_forms(self, rows: slice) -> Self:
        return replace(self, forms=self.forms[rows])

    def _check_scale(self, c: float) -> None:
        check_limit("the steepest calibrated slope", c * self.forms.steepest, MAX_SLOPE)


def compute_difference_quotient(
    compute_logits: Callable[[Floats], Floats],
    c: float,
    log_step: float,
    bounds: tuple[float, float],
) -> float:
    """Return the slope of `compute_logits` over log c ± `log_step`, clipped to `bounds`."""
    scales = np.clip(c * np.exp(np.array([-1, 1]) * log_step), *bounds)
    low, high = compute_logits(scales)
    return float(high - low) / math.log(scales[1] / scales[0])
