"""Item parameters other than the slope and the thresholds, such as a lower asymptote.

A family's module declares each of its parameters once, with `register_parameter`. Item banks,
generators, fits and tables handle every declared parameter alike.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Protocol

import numpy as np
from pydantic import Field

from irtsim.arrays import Floats, Mask, expit
from irtsim.options import NotBoolean


class Link(NamedTuple):
    """A map from a parameter's open interval to the real line, on which a fit searches."""

    bounds: tuple[float, float]
    apply: Callable[[Floats], Floats]
    invert: Callable[[Floats], Floats]
    compute_derivative: Callable[[Floats], Floats]
    """Return d value / d link at the parameter's values."""


def _apply_logit(values: Floats) -> Floats:
    return np.log(values / (1 - values))


def _compute_expit_derivative(values: Floats) -> Floats:
    return values * (1 - values)


LOGIT = Link((0.0, 1.0), _apply_logit, expit, _compute_expit_derivative)


class Prior(Protocol):
    """A density for a parameter's values. Its derivatives are with respect to the link."""

    @property
    def mode(self) -> float: ...

    def evaluate_log_density(self, values: Floats) -> tuple[float, Floats]:
        """Return the summed log density, up to a constant, and its gradient."""

    def compute_curvature(self, values: Floats) -> Floats:
        """Return minus the second derivative of the log density."""


class BetaPrior(NamedTuple):
    """A Beta density, for a parameter with the link `LOGIT`."""

    shape1: Annotated[float, Field(gt=1), NotBoolean]
    shape2: Annotated[float, Field(gt=1), NotBoolean]

    @property
    def mode(self) -> float:
        return (self.shape1 - 1) / (self.shape1 + self.shape2 - 2)

    def evaluate_log_density(self, values: Floats) -> tuple[float, Floats]:
        successes, failures = self.shape1 - 1, self.shape2 - 1
        log_density = (successes * np.log(values) + failures * np.log1p(-values)).sum()
        return float(log_density), successes - (successes + failures) * values

    def compute_curvature(self, values: Floats) -> Floats:
        return (self.shape1 + self.shape2 - 2) * values * (1 - values)

    def __str__(self) -> str:
        return f"Beta({self.shape1:g}, {self.shape2:g})"


@dataclass(frozen=True)
class Parameter:
    """The declaration of a parameter that has one value for each item."""

    name: str
    """Its name as an argument of a family's methods and of `ItemBank`, and as an attribute."""
    label: str
    """Its name in prose, in the singular."""
    column: str
    """Its column in item tables and stored results."""
    default: float
    """The value at which it has no effect, which it has in a model that does not estimate it."""
    link: Link
    prior: Prior
    """The default prior of a fit. Generated items take its mode by default."""
    generator_defaults: frozendict[str, float] = frozendict()
    """Defaults for `shape1`, `shape2`, `min` and `max` in `item_params.<name>_params`."""

    def is_valid(self, values: Floats) -> Mask:
        lower, upper = self.link.bounds
        return np.asarray(((lower < values) & (values < upper)) | (values == self.default))

    def describe_range(self) -> str:
        """Return the valid range, as in "at least 0 and below 1"."""
        lower, upper = self.link.bounds
        start = "at least" if self.default == lower else "above"
        end = "at most" if self.default == upper else "below"
        return f"{start} {lower:g} and {end} {upper:g}"

    def is_active(self, values: Floats) -> bool:
        """Return whether any of `values` differs from the default."""
        return bool(np.count_nonzero(values - self.default if self.default else values))


PARAMETERS: dict[str, Parameter] = {}
"""Every declared parameter, by name. Families that use the same name share its declaration."""


def register_parameter(parameter: Parameter) -> Parameter:
    if PARAMETERS.setdefault(parameter.name, parameter) != parameter:
        raise ValueError(f"the item parameter {parameter.name!r} already has another declaration")
    return parameter
