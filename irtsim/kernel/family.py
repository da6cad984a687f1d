"""The base class of item families. An instance is a block: items with equally many steps.

An item with slope a and thresholds b₁ … b_S has categories 0 … S, and logits z_k = a(θ − b_k).
A family defines its categories' log probabilities as a function of those logits, and the
derivatives of their log odds. Every other method follows from these two, and is overridden only
for speed or accuracy.

A family's further parameters are the arguments of its `log_probabilities` after `z`. Each must be
declared with `register_parameter`, and every method that takes `z` receives them by name. Steps or
categories run along the first axis of `z`, and the parameters broadcast against its other axes.
"""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from irtsim.arrays import Floats, Mask, log_sum_exp, read_only
from irtsim.kernel.model import Model
from irtsim.kernel.parameter import PARAMETERS, Parameter

LOG2_E = 1 / math.log(2)  # exp2 is faster than exp.
MAX_EXPONENT = 332.0  # In base 2. With e = 2^332, (1 + e)³ is still finite.
_DIFFERENCE_STEP = 1e-4  # Central differences with this step are accurate to nine digits.


class StartingValues(NamedTuple):
    """Where a fit starts."""

    slope: float
    intercepts: Floats
    """−slope · threshold, with shape (steps, items)."""
    parameters: frozendict[str, Floats]


@dataclass(frozen=True, eq=False)
class Family(ABC):
    name: ClassVar[str]
    models: ClassVar[tuple[Model, ...]]
    """From the simplest to the most general."""
    most_categories: ClassVar[int] = 2
    ordered: ClassVar[bool] = False
    """Whether an item's thresholds must increase."""
    declared_parameters: ClassVar[tuple[Parameter, ...]]
    """The declarations of the arguments of `log_probabilities` after `z`."""

    slope: Floats
    """With shape (forms, items)."""
    thresholds: Floats
    """With shape (forms, items, steps)."""
    parameters: frozendict[str, Floats] = frozendict()
    """An array with shape (forms, items) for each declared parameter."""

    def __init_subclass__(cls) -> None:
        arguments = inspect.signature(cls.log_probabilities).parameters.values()
        _, *names = (
            argument.name
            for argument in arguments
            if argument.kind is argument.POSITIONAL_OR_KEYWORD and argument.name != "self"
        )
        for name in names:
            if name not in PARAMETERS:
                raise TypeError(
                    f"{cls.__name__}.log_probabilities takes {name!r}, which is not a declared "
                    "parameter: call register_parameter first"
                )
        cls.declared_parameters = tuple(PARAMETERS[name] for name in names)

    @abstractmethod
    def log_probabilities(self, z: Floats, *args: Any, **kwargs: Any) -> Floats:
        """Return log P(X = c), for c = 0 … S."""

    @abstractmethod
    def log_odds_slopes(self, z: Floats, *args: Any, **kwargs: Any) -> Floats:
        """Return ∂ log(P_c / P_0) / ∂z_k at [k − 1, c − 1].

        A further row follows for each declared parameter: the derivative by its link. Trailing
        rows may be omitted if their parameters have their defaults.
        """

    @classmethod
    def prose(cls, parameter_names: Collection[str]) -> str:
        """Return its sentence in the Methods, given which of its parameters are in use."""
        return f"Items followed the {cls.models[-1].label} model."

    @classmethod
    def check_parameters(cls, *args: Any, **kwargs: Any) -> None:
        """Raise `InputError` if parameter values, each within its range, conflict in an item."""
        return

    @property
    def has_sufficient_total(self) -> bool:
        """Whether the weighted total Σ a·x is a sufficient statistic for ability."""
        return False

    @property
    def n_steps(self) -> int:
        return int(self.thresholds.shape[2])

    @property
    def steepness(self) -> Floats:
        """For each item, s such that its curves have no pole within π/s of the real axis."""
        return self.slope

    @property
    def zero_nearness(self) -> int:
        """k such that the zeros of information, which are poles of 1/J, lie beyond π/(k·s)."""
        return 2

    @property
    def tail_slopes(self) -> tuple[Floats, Floats]:
        """The rates r at which each item's information decays as exp(−r·|θ|), left and right."""
        return self.slope, self.slope

    def __getitem__(self, index: Any) -> Self:
        """Index every array by forms, or by (forms, items). The index must keep both axes."""
        parameters = frozendict({name: values[index] for name, values in self.parameters.items()})
        return type(self)(self.slope[index], self.thresholds[index], parameters)

    @cached_property
    def first_parameters(self) -> dict[str, Floats]:
        """The first form's parameters, to pass with the result of `compute_logits`."""
        return {name: values[0] for name, values in self.parameters.items()}

    @property
    def default_parameters(self) -> dict[str, Floats]:
        """Each parameter's default, as an array with no axes."""
        return {name: np.array(PARAMETERS[name].default) for name in self.parameters}

    @cached_property
    def active_parameters(self) -> list[str]:
        """The names of the parameters that differ from their defaults in some item."""
        parameters = self.parameters.items()
        return [name for name, values in parameters if PARAMETERS[name].is_active(values)]

    @cached_property
    def logit_coefficients(self) -> Floats:
        """(a, −ab), with shape (forms, steps, items, 2). Its product with (θ, 1) is z."""
        coefficients = np.empty((len(self.slope), self.n_steps, self.slope.shape[1], 2))
        coefficients[..., 0] = self.slope[:, None]
        by_step = self.thresholds.transpose(0, 2, 1)
        np.multiply(by_step, -self.slope[:, None], out=coefficients[..., 1])
        return read_only(coefficients)

    def compute_logits(self, theta: Floats) -> Floats:
        """Return the first form's z, with shape (steps, abilities, items)."""
        return np.asarray(append_ones(theta).T @ self.logit_coefficients[0].transpose(0, 2, 1))

    def compute_expected_scores(self, theta: Floats) -> Floats:
        """Return the first form's E[X | θ], with shape (abilities, items)."""
        survival = self.compute_survival(self.compute_logits(theta), **self.first_parameters)
        return np.asarray(survival.sum(axis=0))

    def compute_survival(self, z: Floats, *args: Any, **kwargs: Any) -> Floats:
        """Return P(X ≥ k), for k = 1 … S. It may overwrite `z`."""
        probabilities = np.exp(self.log_probabilities(z, *args, **kwargs))
        return np.cumsum(probabilities[:0:-1], axis=0)[::-1]

    def compute_scores(self, z: Floats, *args: Any, **kwargs: Any) -> Floats:
        """Return d log(P_c / P_0) / dθ at slope 1, for c = 1 … S."""
        return np.asarray(self.log_odds_slopes(z, *args, **kwargs)[: len(z)].sum(axis=0))

    def compute_score_slopes(self, z: Floats, *args: Any, **kwargs: Any) -> Floats:
        """Return the derivative of `compute_scores` by θ."""
        upper = self.compute_scores(z + _DIFFERENCE_STEP, *args, **kwargs)
        lower = self.compute_scores(z - _DIFFERENCE_STEP, *args, **kwargs)
        return (upper - lower) / (2 * _DIFFERENCE_STEP)

    def log_information(self, z: Floats, *args: Any, **kwargs: Any) -> Floats:
        """Return log J at slope 1.

        J is the variance of the scores. It is summed over pairs of categories to avoid
        cancellation.
        """
        log_p = self.log_probabilities(z, *args, **kwargs)
        scores = self.compute_scores(z, *args, **kwargs)
        scores = np.concatenate([np.zeros_like(scores[:1]), scores])
        first, second = np.triu_indices(len(log_p), 1)
        log_differences = np.log(np.abs(scores[first] - scores[second]))
        return log_sum_exp(log_p[first] + log_p[second] + 2 * log_differences, axis=0)

    def compute_information(
        self, x: Floats, clip: bool, buffer: Floats | None, *args: Any, **kwargs: Any
    ) -> Floats:
        """Return J at slope 1, from x = −z·log₂e with shape (forms, steps, items, nodes).

        This is calibration's inner loop, so it receives only the `active_parameters`, and it may
        overwrite `x` and `buffer`, which has the same shape. `clip` is true if 2^x could overflow;
        a value below 1e-90 may then be replaced by any other value below 1e-90.
        """
        z = np.moveaxis(x, 1, 0) / -LOG2_E
        with np.errstate(divide="ignore"):
            return np.exp(self.log_information(z, **self.default_parameters | kwargs))

    def compute_warm_terms(
        self, z: Floats, *args: Any, **kwargs: Any
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the scores, their mean, their variance J and Warm's H = Σ P′P″/P, at slope 1."""
        p = np.exp(self.log_probabilities(z, *args, **kwargs))
        scores = self.compute_scores(z, *args, **kwargs)
        mean = (p[1:] * scores).sum(axis=0)
        centred = scores - mean
        weighted = p[1:] * centred
        information = (weighted * centred).sum(axis=0) + p[0] * mean**2
        score_slopes = self.compute_score_slopes(z, *args, **kwargs)
        warm_h = (weighted * (centred**2 + score_slopes)).sum(axis=0)
        return scores, mean, information, warm_h - p[0] * mean**3

    @classmethod
    def get_starting_values(
        cls, proportions: Floats, slope: float, prior_modes: frozendict[str, float]
    ) -> StartingValues:
        """Return a fit's starting values.

        `proportions` are the observed ones, categories by items. `slope` is an estimate of a 2PL's
        common slope. `prior_modes` has an entry for each parameter that the model estimates.
        """
        survival = np.cumsum(proportions[:0:-1], axis=0)[::-1]
        intercepts = np.log(survival / (1 - survival)) * np.hypot(1, slope / 1.9)
        item_count = proportions.shape[1]
        parameters = {name: np.full(item_count, mode) for name, mode in prior_modes.items()}
        return StartingValues(slope, intercepts, frozendict(parameters))

    def find_unidentified_items(self, z: Floats, response_counts: Floats) -> Mask:
        """Return the items whose declared parameters leave a fit no finite thresholds.

        `response_counts` is the expected number of responses, abilities by items.
        """
        return np.zeros(self.slope.shape[1], bool)


def append_ones(theta: Floats) -> Floats:
    """Return (θ, 1), stacked along a new second-to-last axis."""
    stacked = np.empty((*theta.shape[:-1], 2, theta.shape[-1]))
    stacked[..., 0, :] = theta
    stacked[..., 1, :] = 1.0
    return stacked
