"""The families of continuous distributions behind the named shapes.

A family defines its density, moments, tail rates and sampler. It is integrated along a coordinate t
in which its density is smooth: z itself, unless the family overrides `to_z` and `to_t`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from irtsim.arrays import Floats
from irtsim.populations.quadrature import merge_edges
from irtsim.streams import Size, Stream

# Panels that resolve a normal density, even when 1/J moves the integral's mass far into a tail.
_NORMAL_REACH = np.array([4.0, 8, 12, 17, 23, 30, 40, 55, 75, 100])
_NORMAL_EDGES = np.concatenate([-_NORMAL_REACH[::-1], [0.0], _NORMAL_REACH])


class Shape(ABC):
    """The distribution of the standardised ability z."""

    mean = 0.0
    variance = 1.0
    tail_rates = (math.inf, math.inf)
    """The density falls like exp(-rate·|z|) on the left and right; 0 is a polynomial tail."""
    smooth_scale = 0.0
    """A length over which the density is analytic everywhere; 0 if it has an edge."""

    @abstractmethod
    def sample(self, stream: Stream, size: Size) -> Floats: ...

    @abstractmethod
    def log_density(self, t: Floats) -> Floats:
        """The log density of the coordinate t."""

    @abstractmethod
    def edges(self) -> Floats:
        """Return increasing t that span the support, in panels that each resolve the density."""

    def to_z(self, t: Floats) -> Floats:
        return t

    def to_t(self, z: Floats) -> Floats:
        """The inverse of `to_z`, and NaN outside the support."""
        return z

    def density(self, z: Floats) -> Floats:
        return np.exp(self.log_density(z))


class NormalMixture(Shape):
    def __init__(
        self, weights: Sequence[float], means: Sequence[float], sds: Sequence[float]
    ) -> None:
        components = np.array([weights, means, sds])
        self._weights, self._means, self._sds = components[:, np.array(weights) > 0]
        self._weights /= self._weights.sum()
        self.mean = float(self._weights @ self._means)
        self.variance = float(self._weights @ ((self._means - self.mean) ** 2 + self._sds**2))
        self.smooth_scale = float(self._sds.min())

    def standardised(self) -> NormalMixture:
        sd = math.sqrt(self.variance)
        return NormalMixture(
            list(self._weights), list((self._means - self.mean) / sd), list(self._sds / sd)
        )

    def sample(self, stream: Stream, size: Size) -> Floats:
        if len(self._weights) == 1:
            z = stream.normal(size)
            return z if (self.mean, self.variance) == (0, 1) else self.mean + self._sds[0] * z
        # Counting thresholds is several times quicker than Generator.choice.
        u = stream.numpy.random(size)
        component = np.zeros(size, dtype=np.intp)
        for threshold in np.cumsum(self._weights)[:-1]:
            component += u >= threshold
        z = stream.numpy.standard_normal(size)
        z *= self._sds.take(component)
        z += self._means.take(component)
        return z

    def log_density(self, t: Floats) -> Floats:
        log_constants = np.log(self._weights / self._sds) - 0.5 * math.log(2 * math.pi)
        log_components = [
            log_constant - (0.5 / sd**2) * np.square(t - mean)
            for log_constant, mean, sd in zip(log_constants, self._means, self._sds, strict=True)
        ]
        if len(log_components) == 1:
            return np.asarray(log_components[0])
        max_log_density = np.maximum.reduce(log_components)
        return np.asarray(
            max_log_density
            + np.log(
                sum(np.exp(log_component - max_log_density) for log_component in log_components)
            )
        )

    def edges(self) -> Floats:
        pairs = zip(self._means, self._sds, strict=True)
        return merge_edges([mean + sd * _NORMAL_EDGES for mean, sd in pairs])


class Gamma(Shape):
    """z = sign·(x - k)/√k for x ~ Gamma(k). Along t = sign·log(x/k) its edge is smooth."""

    def __init__(self, k: float, sign: int) -> None:
        self._k, self._sign, self._root_k = k, sign, math.sqrt(k)
        self.tail_rates = (math.inf, self._root_k) if sign > 0 else (self._root_k, math.inf)

    def sample(self, stream: Stream, size: Size) -> Floats:
        return (stream.numpy.standard_gamma(self._k, size) - self._k) * (self._sign / self._root_k)

    def log_density(self, t: Floats) -> Floats:
        k, log_ratio = self._k, self._sign * t
        return k * (log_ratio - np.expm1(log_ratio)) + (k * math.log(k) - k - math.lgamma(k))

    def edges(self) -> Floats:
        toward_zero = -np.geomspace(0.5, 20 + 60 / self._k, 9)[::-1]
        # Near its divergence, E[1/J] depends on extremely large abilities.
        outward = np.arange(-1.0, 30.0, 0.7) + max(0.0, -math.log(self._k))
        bridge = np.arange(-1.0, outward[0] + 1.5, 1.5)
        bulk = _NORMAL_EDGES[4:-4] / self._root_k
        bulk = bulk[np.abs(bulk) < 4]
        return np.sort(self._sign * merge_edges([toward_zero, bridge, outward, bulk]))

    def to_z(self, t: Floats) -> Floats:
        return np.expm1(self._sign * t) * (self._sign * self._root_k)

    def to_t(self, z: Floats) -> Floats:
        excess = self._sign * z / self._root_k
        return self._sign * np.log1p(np.where(excess > -1, excess, np.nan))

    def density(self, z: Floats) -> Floats:
        t = self.to_t(z)
        return np.nan_to_num(np.exp(self.log_density(t) - self._sign * t) / self._root_k)


class StudentT(Shape):
    """Student's t, scaled to variance 1."""

    tail_rates = (0.0, 0.0)

    def __init__(self, df: float) -> None:
        self._df = df
        self.smooth_scale = min(1.0, 0.3 * math.sqrt(df - 2))

    def sample(self, stream: Stream, size: Size) -> Floats:
        return stream.numpy.standard_t(self._df, size) * math.sqrt(1 - 2 / self._df)

    def log_density(self, t: Floats) -> Floats:
        df = self._df
        log_constant = (
            math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(math.pi * (df - 2)) / 2
        )
        return np.asarray(log_constant - (df + 1) / 2 * np.log1p(t * t / (df - 2)))

    def edges(self) -> Floats:
        scale = min(math.sqrt(self._df - 2), 3.0)
        return np.asarray(scale * np.sinh(0.9 * np.arange(-24, 25)))


class Uniform(Shape):
    _HALF_WIDTH = math.sqrt(3)

    def sample(self, stream: Stream, size: Size) -> Floats:
        return (2 * stream.uniform(size) - 1) * self._HALF_WIDTH

    def log_density(self, t: Floats) -> Floats:
        return np.where(np.abs(t) <= self._HALF_WIDTH, -math.log(2 * self._HALF_WIDTH), -np.inf)

    def edges(self) -> Floats:
        return np.array([-self._HALF_WIDTH, self._HALF_WIDTH])
