"""Composite Gauss-Legendre rules, with panels fitted to both the density and the test.

Information has poles π/a off the real axis at each item, and 16 Gauss nodes on a panel about
2π/a wide integrate such a function to twelve digits. Beyond the outermost items it is nearly
exponential, so there the panels can grow.
"""

import math
from typing import NamedTuple

import numpy as np

from irtsim.arrays import Floats, read_only
from irtsim.limits import MAX_NODES, check_limit

_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(16)
_TAIL_EDGES = np.cumsum(1.5 ** np.arange(100))
# A node is dropped if the log of its maximum possible share is below this.
_MIN_LOG_SHARE = -32.0


class Resolution(NamedTuple):
    """Requirements on a rule: thresholds from `low` to `high`, and panels no wider than `width`."""

    width: float
    low: float
    high: float
    growth: tuple[float, float]
    """The integrand grows at most like exp(growth·distance) to the left and to the right."""
    is_bounded: bool
    """Whether the integrand decays, or tends to a constant, beyond `low` and `high`."""

    @classmethod
    def from_span(
        cls,
        max_width: float,
        span: tuple[float, float],
        growth: tuple[float, float],
        is_bounded: bool,
    ) -> Resolution:
        """Cover thresholds within `span`, rounded so that scales and forms can share a rule."""
        low, high = math.floor(span[0] - 0.01), math.ceil(span[1] + 0.01)
        return cls(round_panel_width(max_width), low, high, growth, is_bounded)


def round_panel_width(max_width: float) -> float:
    """Return the largest power of two that does not exceed `max_width`."""
    return math.ldexp(1.0, min(math.floor(math.log2(max_width)), 20))


class Rule(NamedTuple):
    """Quadrature nodes and weights. Weights are stored as logs: far tails can dominate E[1/J]."""

    nodes: Floats
    log_weights: Floats
    signs: Floats

    @classmethod
    def from_weights(cls, nodes: Floats, weights: Floats) -> Rule:
        if not weights.all():
            nodes, weights = nodes[weights != 0], weights[weights != 0]
        return cls(*map(read_only, (nodes, np.log(np.abs(weights)), np.sign(weights))))

    @property
    def weights(self) -> Floats:
        return self.signs * np.exp(self.log_weights)

    def compute_log_mean(self, log_values: Floats) -> Floats:
        """log Σ w·exp(log_values), along the last axis."""
        terms = log_values + self.log_weights
        max_terms = terms.max(axis=-1)
        if not np.isfinite(max_terms).all():
            finite = np.isfinite(max_terms)
            return np.where(
                finite, self.compute_log_mean(np.where(finite[..., None], log_values, 0)), max_terms
            )
        terms -= max_terms[..., None]
        return np.asarray(max_terms + np.log(np.exp(terms, out=terms) @ self.signs))

    def compute_shares(self, log_values: Floats) -> Floats:
        """Each node's share of each row's mean, summed over the rows."""
        return np.asarray(
            np.exp(log_values + self.log_weights - self.compute_log_mean(log_values)[:, None]).sum(
                axis=0
            )
        )

    def select_nodes(self, nodes: slice) -> Rule:
        return Rule(self.nodes[nodes], self.log_weights[nodes], self.signs[nodes])


def find_relevant_nodes(rule: Rule, resolution: Resolution) -> slice:
    """Return the slice of nodes outside which the integrand's contribution is negligible."""
    _, low, high, (left, right), is_bounded = resolution
    if is_bounded:
        distance = np.maximum(np.maximum(low - rule.nodes, rule.nodes - high), 0.0)
        bound = rule.log_weights + right * distance
    else:
        bound = rule.log_weights + np.maximum(
            left * (high - rule.nodes), right * (rule.nodes - low)
        )
    relevant = np.flatnonzero(bound > min(bound.max(), 0.0) + _MIN_LOG_SHARE)
    return slice(relevant[0], relevant[-1] + 1)


def build_item_edges(width: float, low: float, high: float) -> Floats:
    """Return panel edges: equally spaced from `low` to `high`, and widening on both sides."""
    count = math.ceil((high - low) / width)
    check_limit(
        "the number of nodes needed for slopes this steep on items this far apart",
        count * len(_GAUSS_NODES),
        MAX_NODES,
    )
    tail = width * _TAIL_EDGES
    return np.concatenate([low - tail[::-1], np.linspace(low, high, count + 1), high + tail])


def merge_edges(partitions: list[Floats], within: Floats | None = None) -> Floats:
    """Return a coarse partition whose panels are nowhere much wider than those of `partitions`."""
    partitions = [edges for edges in partitions if len(edges) > 1]
    cuts = np.unique(np.concatenate(partitions))
    if within is not None:
        cuts = cuts[(cuts >= within[0]) & (cuts <= within[-1])]
    shares = [np.diff(np.interp(cuts, edges, np.arange(len(edges)))) for edges in partitions]
    # A gap that no partition covers becomes a panel of its own.
    share = np.maximum.reduce(shares)
    panels = np.concatenate([[0.0], np.cumsum(np.where(share > 0, share, 1.0))])
    even = np.linspace(0, panels[-1], math.ceil(panels[-1] - 1e-9) + 1)
    return np.asarray(np.interp(even, panels, cuts))


def build_gauss_legendre(edges: Floats) -> tuple[Floats, Floats]:
    """Return the nodes and weights (not their logs) of the panels between `edges`."""
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + _GAUSS_NODES)).ravel(), (half * _GAUSS_WEIGHTS).ravel()
