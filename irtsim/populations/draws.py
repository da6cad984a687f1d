"""Samplers of rows of weighted abilities. A row's weighted sum is unbiased for a mean."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from irtsim.arrays import Floats
from irtsim.populations.quadrature import Rule
from irtsim.streams import Size, Stream


class Draws(NamedTuple):
    theta: Floats
    weights: Floats


class Sampler(Protocol):
    def draw(self, stream: Stream, n_rows: int) -> Draws: ...


@dataclass(frozen=True)
class IndependentSampler:
    """Plain draws from the population, equally weighted."""

    sample: Callable[[Stream, Size], Floats]
    size: int

    def draw(self, stream: Stream, n_rows: int) -> Draws:
        theta = self.sample(stream, (n_rows, self.size))
        return Draws(theta, np.broadcast_to(1 / self.size, theta.shape))


class StratifiedIntervals:
    """One uniform draw in each of `size` intervals, weighted by the density.

    The intervals are equally likely under a proposal that is proportional to the square root of the
    integrand. Its tails are therefore heavier than the integrand's, and it needs no inverse CDF.
    """

    def __init__(
        self,
        cells: Floats,
        shares: Floats,
        size: int,
        locate: Callable[[Floats], Draws],
    ) -> None:
        """`shares` holds each cell's share of the integral, and `cells` holds the cells' edges.

        `locate` maps points to abilities and densities.
        """
        proposal = np.concatenate([[0.0], np.cumsum(np.sqrt(shares * np.diff(cells)))])
        edges = np.interp(np.linspace(0, proposal[-1], size + 1), proposal, cells)
        self._starts = edges[:-1]
        self._widths = np.diff(edges)
        self._locate = locate

    def draw(self, stream: Stream, n_rows: int) -> Draws:
        points = stream.uniform((n_rows, len(self._starts))) * self._widths
        points += self._starts
        theta, density = self._locate(points)
        return Draws(theta, density * self._widths)


class StratifiedNodes:
    """Stratified draws among a rule's nodes, each as likely as its share of the integral."""

    def __init__(self, rule: Rule, shares: Floats, size: int) -> None:
        order = np.argsort(rule.nodes)
        order = order[shares[order] > 0]
        probabilities = shares[order] / shares.sum()
        self._nodes, self._size = rule.nodes[order], size
        self._thresholds = np.cumsum(probabilities)[:-1] * size
        self._weights = rule.weights[order] / (probabilities * size)

    def draw(self, stream: Stream, n_rows: int) -> Draws:
        points = stream.uniform((n_rows, self._size)) + np.arange(self._size)
        indices = np.searchsorted(self._thresholds, points, side="right")
        return Draws(self._nodes[indices], self._weights[indices])
