"""Latent populations: a shape placed on the ability scale, or the user's own abilities."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from irtsim.arrays import (
    Floats,
    iter_blocks,
    normalise_weights,
    read_only,
    reject_missing_codes,
    to_finite_vector,
)
from irtsim.drawable import Drawable
from irtsim.errors import InputError
from irtsim.limits import MAX_DRAWS, MAX_NODES, check_limit
from irtsim.populations.draws import Draws, Sampler, StratifiedIntervals, StratifiedNodes
from irtsim.populations.params import LatentParams, merge_latent_params, parse_latent_params
from irtsim.populations.quadrature import (
    Resolution,
    Rule,
    build_gauss_legendre,
    build_item_edges,
    find_relevant_nodes,
    merge_edges,
)
from irtsim.populations.sample import Sample
from irtsim.populations.shapes import Shape
from irtsim.streams import Size, Stream


class Persons(NamedTuple):
    theta: Floats
    covariates: Floats | None
    """Each person's row of `xcov`, along one further axis."""


class Population(ABC, Drawable):
    """The distribution of ability. Populations with equal settings are equal."""

    mean: float
    variance: float
    tail_rates = (math.inf, math.inf)

    def __init__(self, shape: str, params: LatentParams) -> None:
        self.shape, self.params = shape, params
        self._hash = hash((shape, params))

    @abstractmethod
    def draw(self, stream: Stream, size: Size) -> Floats: ...

    @abstractmethod
    def density(self, theta: ArrayLike) -> Floats: ...

    @abstractmethod
    def get_rule(self, resolution: Resolution) -> Rule:
        """Nodes and weights that integrate a test's information over this population."""

    def create_stratified_sampler(
        self, resolution: Resolution, compute_shares: Callable[[Rule], Floats], size: int
    ) -> Sampler:
        """Return a stratified sampler. `compute_shares` gives each node's share of the integral."""
        rule = self.get_rule(resolution)
        return StratifiedNodes(rule, compute_shares(rule), size)

    def sample(self, rng: np.random.Generator, size: int | Size) -> Floats:
        return self.draw(Stream(rng), size if isinstance(size, tuple) else (size,))

    def draw_persons(self, rng: np.random.Generator, size: Size) -> Persons:
        """The abilities that `sample` gives, with the covariates that they were drawn under."""
        return Persons(self.sample(rng, size), None)

    def with_overrides(self, shape: str | None = None, params: object = None) -> Population:
        """Return this population with `shape` or `params` replaced.

        A new shape keeps the location and scale.
        """
        if shape is None and params is None:
            return self  # Validating again would copy and hash all of an empirical population.
        shape = shape or self.shape
        return get_population(shape, merge_latent_params(self.shape, self.params, shape, params))

    @property
    def label(self) -> str:
        """The shape, with whichever settings differ from their defaults."""
        settings = self.params.model_dump(include={"mu", "sigma"}, exclude_defaults=True)
        if self.params.shape_params is not None:
            settings |= self.params.shape_params.model_dump(exclude_defaults=True)
        notes = [f"{key}={value}" for key, value in settings.items()]
        if self.params.xcov is not None:
            notes.append("with covariates")
        return f"{self.shape} ({', '.join(notes)})" if notes else self.shape

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Population) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Callable[..., Population], tuple[str, LatentParams]]:
        return get_population, (self.shape, self.params)

    def __repr__(self) -> str:
        return f"Population({self.label}, mean {self.mean:.4g}, variance {self.variance:.4g})"


class _Panels(NamedTuple):
    rule: Rule
    cells: Floats
    """The edges of each node's cell, along the shape's coordinate t."""


class ShapedPopulation(Population):
    """θ = mu + sigma·z."""

    def __init__(self, shape: str, params: LatentParams, distribution: Shape) -> None:
        super().__init__(shape, params)
        self.distribution = distribution
        self._mu, self._sigma = params.mu, params.sigma
        self.mean = self._mu + self._sigma * distribution.mean
        self.variance = self._sigma * self._sigma * distribution.variance
        self.tail_rates = (
            distribution.tail_rates[0] / self._sigma,
            distribution.tail_rates[1] / self._sigma,
        )
        self._panels = lru_cache(maxsize=128)(self._build_panels)

    def draw(self, stream: Stream, size: Size) -> Floats:
        return self._to_ability(self.distribution.sample(stream, size))

    def density(self, theta: ArrayLike) -> Floats:
        return (
            self.distribution.density((np.asarray(theta, float) - self._mu) / self._sigma)
            / self._sigma
        )

    def get_rule(self, resolution: Resolution) -> Rule:
        rule = self._panels(*resolution[:3]).rule
        return rule.select_nodes(find_relevant_nodes(rule, resolution))

    def create_stratified_sampler(
        self, resolution: Resolution, compute_shares: Callable[[Rule], Floats], size: int
    ) -> Sampler:
        rule, cells = self._panels(*resolution[:3])
        relevant = find_relevant_nodes(rule, resolution)
        cells = cells[relevant.start : relevant.stop + 1]
        return StratifiedIntervals(
            cells, compute_shares(rule.select_nodes(relevant)), size, self._locate
        )

    def _to_ability(self, z: Floats) -> Floats:
        return z if (self._mu, self._sigma) == (0, 1) else self._mu + self._sigma * z

    def _locate(self, t: Floats) -> Draws:
        return Draws(
            self._to_ability(self.distribution.to_z(t)), np.exp(self.distribution.log_density(t))
        )

    @cached_property
    def _shape_edges(self) -> Floats:
        return self.distribution.edges()

    def _build_panels(self, width: float, low: float, high: float) -> _Panels:
        shape_edges = self._shape_edges
        low, high = np.clip(
            [low, high], *self._to_ability(self.distribution.to_z(shape_edges[[0, -1]]))
        )
        item_t = self.distribution.to_t(
            (build_item_edges(width, low, high) - self._mu) / self._sigma
        )
        edges = merge_edges(
            [shape_edges, np.unique(item_t[np.isfinite(item_t)])], within=shape_edges
        )
        t, widths = build_gauss_legendre(edges)
        log_weights = np.log(widths) + self.distribution.log_density(t)
        rule = Rule(
            *map(
                read_only,
                (self._to_ability(self.distribution.to_z(t)), log_weights, np.ones(len(t))),
            )
        )
        return _Panels(rule, np.minimum(edges[0] + np.append(0, np.cumsum(widths)), edges[-1]))


class CovariatePopulation(Population):
    """A shaped population, shifted by the covariate effect of a random row."""

    def __init__(self, residual: ShapedPopulation, xcov: Floats, beta: Floats) -> None:
        super().__init__(residual.shape, residual.params)
        for column_number, column in enumerate(xcov.T, start=1):
            reject_missing_codes(column, f"column {column_number} of latent_params.xcov")
        effects = read_only(xcov @ beta)
        self.residual, self.xcov, self.effects = residual, xcov, effects
        values, counts = np.unique(effects, return_counts=True)
        self._shifts = Sample(values, counts / len(effects))
        self.mean = residual.mean + self._shifts.mean
        self.variance = residual.variance + self._shifts.variance
        self.tail_rates = residual.tail_rates

    def draw(self, stream: Stream, size: Size) -> Floats:
        return self._draw_with_rows(stream, size)[0]

    def draw_persons(self, rng: np.random.Generator, size: Size) -> Persons:
        theta, rows = self._draw_with_rows(Stream(rng), size)
        return Persons(theta, self.xcov[rows])

    def _draw_with_rows(self, stream: Stream, size: Size) -> tuple[Floats, NDArray[np.intp]]:
        """Return abilities and their rows of `xcov`.

        If there are as many persons as rows, the rows are used in order. Otherwise they are
        sampled.
        """
        n_rows = len(self.effects)
        in_order = size[-1] == n_rows
        rows = (
            np.broadcast_to(np.arange(n_rows), size)
            if in_order
            else stream.numpy.choice(n_rows, size)
        )
        return self.residual.draw(stream, size) + self.effects[rows], rows

    def density(self, theta: ArrayLike) -> Floats:
        theta, shifts = np.asarray(theta, float), self._shifts
        total = np.zeros(theta.shape)
        for part in iter_blocks(len(shifts.values), 1_000_000 // max(theta.size, 1)):
            total += (
                self.residual.density(theta[..., None] - shifts.values[part]) @ shifts.weights[part]
            )
        return total

    def get_rule(self, resolution: Resolution) -> Rule:
        width, low, high, growth, is_bounded = resolution
        min_shift, max_shift = self._shifts.values[[0, -1]]
        # The mean over the residual is smoother in the shift than the integrand itself.
        smooth_width = math.pi * self.residual.distribution.smooth_scale * self.params.sigma
        outer = self._shifts.get_rule(
            Resolution(max(width, smooth_width), min_shift, max_shift, (0.0, 0.0), is_bounded=False)
        )
        inner = self.residual.get_rule(
            Resolution(width, low - max_shift, high - min_shift, growth, is_bounded)
        )
        check_limit(
            "the number of nodes needed for these covariates (lower c_bounds, or round them)",
            len(outer.nodes) * len(inner.nodes),
            4 * MAX_NODES,
        )
        return Rule(
            np.add.outer(outer.nodes, inner.nodes).ravel(),
            np.add.outer(outer.log_weights, inner.log_weights).ravel(),
            np.repeat(outer.signs, len(inner.nodes)),
        )


class EmpiricalPopulation(Population):
    """The user's abilities. Their range is finite, so E[1/J] is finite too."""

    def __init__(self, params: LatentParams) -> None:
        super().__init__("empirical", params)
        theta = to_finite_vector(np.asarray(params.theta), "latent_params.theta")
        check_limit("the length of latent_params.theta", len(theta), MAX_DRAWS)
        weights = 1.0 if params.weights is None else params.weights.values
        weights = normalise_weights(weights, "latent_params.weights", len(theta))
        reject_missing_codes(theta[weights > 0], "latent_params.theta")
        self.values = params.mu + params.sigma * theta[weights > 0]
        self.weights = weights[weights > 0]
        self._sample = Sample(self.values, self.weights)
        self.mean, self.variance = self._sample.mean, self._sample.variance

    def draw(self, stream: Stream, size: Size) -> Floats:
        weights = None if self.params.weights is None else self.weights
        return stream.numpy.choice(self.values, size, p=weights)

    def density(self, theta: ArrayLike) -> Floats:
        raise InputError("an empirical population has no density: use its values and weights")

    def get_rule(self, resolution: Resolution) -> Rule:
        return self._sample.get_rule(resolution)

    def create_stratified_sampler(
        self, resolution: Resolution, compute_shares: Callable[[Rule], Floats], size: int
    ) -> Sampler:
        rule = self._sample.exact_rule
        return StratifiedNodes(rule, compute_shares(rule), size)


def make_population(latent_shape: str = "normal", latent_params: object = None) -> Population:
    """The population that a calibrator's `latent_shape` and `latent_params` describe."""
    return get_population(latent_shape, parse_latent_params(latent_shape, latent_params))


@lru_cache(maxsize=32)
def get_population(shape: str, params: LatentParams) -> Population:
    """Return the population. It is cached, so that its quadrature rules are reused."""
    with np.errstate(over="ignore", invalid="ignore"):
        population = _build_population(shape, params)
    if not 1e-10 < population.variance < 1e14 or not abs(population.mean) < 1e7:
        raise InputError(
            f"latent_params: abilities must differ and be on a usable scale, but have mean "
            f"{population.mean:.3g} and variance {population.variance:.3g}"
        )
    return population


def _build_population(shape: str, params: LatentParams) -> Population:
    if params.shape_params is None:
        return EmpiricalPopulation(params)
    try:
        population = ShapedPopulation(shape, params, params.shape_params.build())
    except ValueError as error:
        raise InputError(f"latent_params of {shape}: {error}") from None
    if params.xcov is None or params.beta is None:
        return population
    xcov = params.xcov.values
    return CovariatePopulation(population, xcov.reshape(len(xcov), -1), params.beta.values)
