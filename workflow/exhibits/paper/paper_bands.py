"""Monte Carlo bands, by the rule in docs/replication.md.

A statistic is computed for all resamples at once, on arrays of shape (1 + RESAMPLES, units) whose
first row is the run itself. NaN marks a unit that does not count, such as a failed calibration.
"""

import math
from dataclasses import dataclass
from decimal import Decimal
from statistics import NormalDist

import numpy as np

RESAMPLES = 2_000
FALSE_ALARM_RATE = 0.01
Z = NormalDist().inv_cdf(1 - FALSE_ALARM_RATE / 2)
TAIL_SIZE = 10
REPLAY_PRECISION = 1e-7


@dataclass(frozen=True)
class Measure:
    """A statistic of `n` units, and the band in which a replication's value should lie."""

    value: float
    n: int
    se: float = math.nan
    low: float = math.nan
    high: float = math.nan
    discrete: bool = False
    """A count or a share, which is never printed rounded."""


class Resampled:
    """The rows of a frame, resampled within the groups that `strata` define.

    Samples that are to be combined need different seeds, and paired ones the same.
    """

    def __init__(self, frame, strata=(), seed=0):
        groups = frame.groupby(list(strata) or np.zeros(len(frame)), sort=True).ngroup().to_numpy()
        self.frame = frame.iloc[np.argsort(groups, kind="stable")]
        sizes = np.bincount(groups)
        size = np.repeat(sizes, sizes)
        start = np.repeat(np.cumsum(sizes) - sizes, sizes)
        uniforms = np.random.default_rng(seed).random((RESAMPLES, len(frame)))
        self._rows = np.vstack([np.arange(len(frame)), start + (uniforms * size).astype(int)])
        # m / (m - 1) for strata of m. Strata of one have no spread to correct.
        self._correction = len(frame) / max(len(frame) - len(sizes), 1)

    def __getitem__(self, column):
        return self.frame[column].to_numpy(float, na_value=np.nan)[self._rows]

    def measure(self, draws, values, min_se=0.0):
        """Return the `Measure` of a statistic's bootstrap `draws`, computed from `values`.

        A positive `min_se`, the size of one event, marks the statistic as a count or a share.
        """
        value = float(draws[0])
        resampled = draws[1:][np.isfinite(draws[1:])]
        se = resampled.std(ddof=1) * math.sqrt(self._correction) if len(resampled) > 1 else 0.0
        return make_banded_measure(
            value, int(_count_valid(values[0])), max(float(se), min_se), discrete=min_se > 0
        )

    def mean(self, values):
        return self.measure(compute_mean(values), values)

    def sd(self, values):
        return self.measure(np.sqrt(compute_covariance(values, values)), values)

    def rms(self, values):
        return self.measure(np.sqrt(compute_mean(values**2)), values)

    def quantile(self, values, p=0.5):
        return self.measure(compute_quantile(values, p), values)

    def count(self, flags):
        return self.measure(np.nansum(flags, axis=-1), flags, min_se=1.0)

    def share(self, flags):
        return self.measure(compute_mean(flags), flags, min_se=1 / max(_count_valid(flags[0]), 1))


def make_banded_measure(value, n, se, *, discrete=False):
    """Return a `Measure` whose band covers the difference of two runs of one design."""
    half_width = Z * math.sqrt(2) * se
    return Measure(value, n, se, value - half_width, value + half_width, discrete)


def measure_extreme(values, *, largest):
    """Return the maximum or minimum of positive `values`, with a band fitted to their tail."""
    ordered = np.sort(values[~np.isnan(values)])[:: -1 if largest else 1]
    if not len(ordered):
        return Measure(math.nan, 0)
    value = float(ordered[0])
    tail = ordered[: TAIL_SIZE + 1]
    if len(tail) <= TAIL_SIZE or tail.min() <= 0:
        return Measure(value, len(ordered))
    scale = np.abs(np.log(tail[:-1] / tail[-1])).mean()
    # Two independent Gumbel extremes differ by a logistic variable of the same scale.
    factor = float((2 / FALSE_ALARM_RATE - 1) ** scale)
    return Measure(value, len(ordered), low=value / factor, high=value * factor)


def get_rounding_tolerance(measure, published):
    """Return half a unit of the last printed digit of `published`."""
    return 0.0 if measure.discrete else 10.0 ** Decimal(published).as_tuple().exponent / 2


def get_band(measure, published):
    tolerance = get_rounding_tolerance(measure, published)
    return measure.low - tolerance, measure.high + tolerance


def get_verdict(measure, published):
    if abs(measure.value - float(published)) <= max(
        get_rounding_tolerance(measure, published), REPLAY_PRECISION
    ):
        return "match"
    low, high = get_band(measure, published)
    return "within_error" if low <= float(published) <= high else "differs"


def to_indicators(condition, values):
    """Return `condition` as 0 or 1, and NaN where `values` is NaN."""
    return select_where(~np.isnan(values), condition)


def divide_or_nan(numerator, denominator):
    """Return the quotient, or NaN where `denominator` is not positive."""
    return numerator / select_where(denominator > 0, denominator)


def select_where(condition, values):
    return np.where(condition, values, np.nan)


def compute_mean(values):
    return divide_or_nan(np.nansum(values, axis=-1), _count_valid(values))


def compute_covariance(x, y):
    """`x` and `y` must be NaN at the same indices."""
    products = (x - compute_mean(x)[..., None]) * (y - compute_mean(y)[..., None])
    return divide_or_nan(np.nansum(products, axis=-1), _count_valid(x) - 1)


def compute_quantile(values, p):
    """R's default quantile. np.nanquantile would loop over the resamples in Python."""
    ordered = np.sort(values, axis=-1)
    last = np.maximum(_count_valid(values) - 1, 0)
    position = (p * last)[..., None]
    below, above = (
        np.take_along_axis(ordered, round_off(position).astype(int), axis=-1)
        for round_off in (np.floor, np.ceil)
    )
    return (below + (above - below) * (position % 1))[..., 0]


def _count_valid(values):
    return np.count_nonzero(~np.isnan(values), axis=-1)
