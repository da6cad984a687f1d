"""Performance measures and their Monte Carlo standard errors, for many groups at once.

With one form the errors are those of Morris, White and Crowther (2019, Statistics in Medicine 38,
2074-2102), except the SD's, and the replication is the sampling unit. With several, replications on
one form are alike, so the form is the unit: each measure is a function of a mean, whose error is
clustered.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Floats
from irtsim.study.jackknife import compute_sd_se
from irtsim.study.performance_measures import ALPHA

Codes = NDArray[np.int64]
Measure = tuple[Floats, Floats]  # A value and its Monte Carlo SE, for each group.

Z = NormalDist().inv_cdf(1 - ALPHA / 2)
_MIN_CLUSTERED_SE = 1e-12


@dataclass(frozen=True)
class Grouped:
    """Values, each in a group and in a cluster (one form within one group).

    A value of weight w stands for w replications with that mean.
    """

    values: Floats
    weight: Floats
    cluster: Codes
    group_of_cluster: Codes
    n_groups: int

    def with_values(self, values: Floats) -> Grouped:
        """Return `values` in the same groups and clusters, without those that are NaN."""
        is_present = ~np.isnan(values)
        layout = (self.cluster[is_present], self.group_of_cluster, self.n_groups)
        return Grouped(values[is_present], self.weight[is_present], *layout)

    @cached_property
    def group(self) -> Codes:
        return self.group_of_cluster[self.cluster]

    @cached_property
    def n(self) -> Floats:
        return self.sum_by_group(np.ones_like(self.values))

    @cached_property
    def n_forms(self) -> Floats:
        return self._sum_over_clusters(self._sum_within_clusters(np.ones_like(self.values)) > 0)

    @cached_property
    def mean(self) -> Floats:
        return divide_or_nan(self.sum_by_group(self.values), self.n)

    @cached_property
    def residuals(self) -> Floats:
        return self.values - self.mean[self.group]

    def sum_by_group(self, values: Floats) -> Floats:
        return np.bincount(self.group, self.weight * values, self.n_groups).astype(float)

    def compute_standard_error(self, independent_se: Floats) -> Floats:
        """The clustered error of the mean, or `independent_se` for groups with one form."""
        squares = self._sum_over_clusters(self._sum_within_clusters(self.residuals) ** 2)
        clustered = divide_or_nan(
            np.sqrt(divide_or_nan(self.n_forms * squares, self.n_forms - 1)), self.n
        )
        return np.where(self.n_forms > 1, clustered, independent_se)

    def _sum_within_clusters(self, values: Floats) -> Floats:
        size = self.group_of_cluster.size
        return np.bincount(self.cluster, self.weight * values, size).astype(float)

    def _sum_over_clusters(self, values: Floats | NDArray[np.bool_]) -> Floats:
        return np.bincount(self.group_of_cluster, values, self.n_groups).astype(float)


def divide_or_nan(numerator: Floats, denominator: Floats) -> Floats:
    """Divide, giving NaN where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def compute_mean(sample: Grouped, within_variance: Floats | float = 0.0) -> Measure:
    """The mean, with error SD/√n. `within_variance` is that about values that are means."""
    variance = divide_or_nan(
        sample.sum_by_group(sample.residuals**2 + within_variance), sample.n - 1
    )
    return sample.mean, sample.compute_standard_error(np.sqrt(divide_or_nan(variance, sample.n)))


def compute_proportion(sample: Grouped) -> Measure:
    """The share p of ones, with error √(p(1 − p)/n)."""
    share = sample.mean
    return share, sample.compute_standard_error(
        np.sqrt(divide_or_nan(share * (1 - share), sample.n))
    )


def get_coverage_indicators(
    layout: Grouped, error: Floats, se: Floats, lower_error: Floats, upper_error: Floats
) -> Floats:
    """Return 1 where the interval contains the truth, 0 where not, and NaN where there is none.

    The errors are the estimate and its limits less the truth. A group in which any row has limits
    is judged by those alone; the others by the normal interval, estimate ± Z·se.
    """
    has_limits = ~np.isnan(lower_error)
    uses_limits = (np.bincount(layout.group, has_limits, layout.n_groups) > 0)[layout.group]
    by_limits = np.where(has_limits, (lower_error <= 0) & (upper_error >= 0), np.nan)
    by_se = np.where(np.isnan(error + se), np.nan, np.abs(error) <= Z * se)
    return np.where(uses_limits, by_limits, by_se)


def compute_extremes(sample: Grouped) -> Floats:
    """Each group's least and greatest value."""
    limits = np.array([[np.inf], [-np.inf]]).repeat(sample.n_groups, axis=1)
    np.minimum.at(limits[0], sample.group, sample.values)
    np.maximum.at(limits[1], sample.group, sample.values)
    return np.where(sample.n > 0, limits, np.nan)


def compute_jackknife_se(sample: Grouped) -> Floats:
    """The error of the SD of independent values."""
    return compute_sd_se(sample.residuals, sample.group, sample.n_groups)


def compute_sd(
    sample: Grouped, independent_se: Floats, within_variance: Floats | float = 0.0
) -> Measure:
    """The SD, whose error with one form is `independent_se`."""
    squares = sample.with_values(sample.residuals**2 + within_variance)
    correction = divide_or_nan(sample.n, sample.n - 1)
    sd = np.sqrt(correction * squares.mean)
    clustered = _get_root_se(sd, correction * squares.compute_standard_error(independent_se))
    return sd, np.where(squares.n_forms > 1, clustered, independent_se)


def compute_rms(sample: Grouped) -> Measure:
    """The root of the mean square, with its error by the delta method."""
    square, error = compute_mean(sample.with_values(sample.values**2))
    return np.sqrt(square), _get_root_se(np.sqrt(square), error)


def compute_median(sample: Grouped) -> Measure:
    """The median, with the error that Woodruff's (1952) interval for it implies."""
    ordered = np.append(sample.values[np.lexsort((sample.values, sample.group))], np.nan)
    first = np.cumsum(sample.n) - sample.n

    def quantile(level: Floats) -> Floats:
        is_defined = (sample.n > 0) & ~np.isnan(level)
        position = np.where(
            is_defined, first + np.clip(level, 0, 1) * (sample.n - 1), ordered.size - 1
        )
        low, high = ordered[np.floor(position).astype(int)], ordered[np.ceil(position).astype(int)]
        return np.asarray(low + (high - low) * (position % 1))

    middle = quantile(np.full(sample.n_groups, 0.5))
    below = sample.with_values(0.5 + 0.5 * np.sign(middle[sample.group] - sample.values))
    independent_se = divide_or_nan(np.full_like(middle, 0.5), np.sqrt(sample.n))
    clustered = below.compute_standard_error(independent_se)
    # A few small forms can each split evenly by chance, which says nothing of the error.
    half_width = Z * np.where(clustered > _MIN_CLUSTERED_SE, clustered, independent_se)
    error = (quantile(0.5 + half_width) - quantile(0.5 - half_width)) / (2 * Z)
    return middle, np.where(sample.n > 1, error, np.nan)


def _get_root_se(root: Floats, error_of_square: Floats) -> Floats:
    return np.where(root == 0, error_of_square, divide_or_nan(error_of_square, 2 * root))
