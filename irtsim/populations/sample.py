"""A finite set of weighted abilities, as a measure to integrate over."""

import math
from functools import cached_property

import numpy as np

from irtsim.arrays import Floats, read_only
from irtsim.populations.quadrature import Resolution, Rule
from irtsim.populations.regrid import Lattice, regrid

# Together these keep a regridded mean within about 1e-12 of the plain one.
_ORDER, _FINENESS = 12, 0.2
# Coarser rules are regridded from the rule of this width, which is faster than from the sample.
_BASE_WIDTH = 0.125


class Sample:
    """Drawn or user-given abilities. A large sample is integrated on far fewer nodes."""

    def __init__(self, values: Floats, weights: Floats | None = None) -> None:
        self.values = read_only(values)
        self._has_equal_weights = weights is None
        self.weights = read_only(
            np.broadcast_to(1 / len(values), len(values)) if weights is None else weights
        )
        self._rules: dict[Lattice, Rule] = {}

    @cached_property
    def mean(self) -> float:
        return float(self.weights @ self.values)

    @cached_property
    def variance(self) -> float:
        """The variance of the weighted distribution, with no small-sample correction."""
        return float(self.weights @ (self.values - self.mean) ** 2)

    @cached_property
    def exact_rule(self) -> Rule:
        size = len(self.values)
        if self._has_equal_weights:
            return Rule(
                self.values, np.broadcast_to(-math.log(size), size), read_only(np.ones(size))
            )
        return Rule.from_weights(self.values, self.weights)

    def get_rule(self, resolution: Resolution) -> Rule:
        width, low, high, _, is_bounded = resolution
        lattice = Lattice.from_span(
            _FINENESS, 2 * math.pi / width, low, high, is_bounded=is_bounded
        )
        if lattice not in self._rules:
            if len(self._rules) > 64:
                self._rules.clear()
            # Always regrid from the same finer rule, so that results do not depend on the order of
            # calls.
            finer = resolution._replace(width=_BASE_WIDTH)
            source = self.get_rule(finer) if width > _BASE_WIDTH else self.exact_rule
            regridded = regrid(source.nodes[None], source.weights, lattice, _ORDER)
            self._rules[lattice] = (
                Rule.from_weights(regridded[0], regridded[1][0]) if regridded else source
            )
        return self._rules[lattice]
