"""Dichotomous items: the Rasch, 2PL and 3PL models (D = 1).

With lower asymptote g and e = exp(−z), an item of slope 1 has

    P = g + (1 − g)/(1 + e)        J = (1 − g)·e / ((1 + e)²(1 + g·e))

In this form a term needs one exponential and has no cancellation. `mastery` is s = 1/(1 + e).
"""

from collections.abc import Collection

import numpy as np

from irtsim.arrays import Floats, Mask, expit, log1p_exp
from irtsim.kernel.family import MAX_EXPONENT, Family, StartingValues
from irtsim.kernel.model import FREE, TIED, Model
from irtsim.kernel.parameter import LOGIT, BetaPrior, Parameter, register_parameter
from irtsim.references import BIRNBAUM_1968, RASCH_1960

_TINY = 1e-300
_NO_GUESSING = np.zeros(())
MIN_PERSON_COUNT = 1e-3
"""With fewer expected persons on one side of an item's curve, its difficulty is diverging."""

GUESSING = register_parameter(
    Parameter(
        name="guessing",
        label="lower asymptote",
        column="guessing",
        default=0.0,
        link=LOGIT,
        prior=BetaPrior(5.0, 17.0),
        generator_defaults=frozendict(shape1=5.0, shape2=17.0, min=0.1, max=0.3),
    )
)


class Logistic(Family):
    name = "logistic"
    # With fewer items a model has more parameters than the data have degrees of freedom.
    models = (
        Model("rasch", "Rasch", 2, frozendict(slope=TIED), reference=RASCH_1960),
        Model("2pl", "2PL", 3, frozendict(), "two-parameter logistic", BIRNBAUM_1968),
        Model(
            "3pl", "3PL", 4, frozendict(guessing=FREE), "three-parameter logistic", BIRNBAUM_1968
        ),
    )

    @staticmethod
    def log_probabilities(z: Floats, guessing: Floats) -> Floats:
        incorrect = -log1p_exp(z)
        correct = incorrect + z
        if np.count_nonzero(guessing):
            log_range = np.log1p(-guessing)
            incorrect += log_range
            with np.errstate(divide="ignore"):
                correct += log_range + log1p_exp(np.log(guessing) - log_range - correct)
        return np.concatenate([incorrect, correct])

    @classmethod
    def log_odds_slopes(cls, z: Floats, guessing: Floats) -> Floats:
        if not np.count_nonzero(guessing):
            return np.ones_like(z)[None]
        mastery = cls.compute_survival(z.copy()) + _TINY
        correct = guessing + (1 - guessing) * mastery
        return np.array([mastery / correct, guessing / correct])

    @classmethod
    def prose(cls, parameter_names: Collection[str]) -> str:
        terms, probability = "slope a and difficulty b", "logistic(a(θ − b))"
        if parameter_names:
            terms = "slope a, difficulty b and lower asymptote g"
            probability = f"g + (1 − g)·{probability}"
        return (
            f"A person of ability θ answered an item of {terms} correctly with probability "
            f"{probability}."
        )

    @property
    def has_sufficient_total(self) -> bool:
        return not self.active_parameters

    @property
    def zero_nearness(self) -> int:
        return 3 if self.active_parameters else 2

    @property
    def tail_slopes(self) -> tuple[Floats, Floats]:
        return np.where(self.parameters["guessing"] > 0, 2 * self.slope, self.slope), self.slope

    @staticmethod
    def compute_survival(z: Floats, guessing: Floats = _NO_GUESSING) -> Floats:
        with np.errstate(over="ignore"):
            np.exp(np.negative(z, out=z), out=z)
        z += 1.0
        np.divide(1.0 - guessing, z, out=z)
        if np.count_nonzero(guessing):
            z += guessing
        return z

    @staticmethod
    def log_information(z: Floats, guessing: Floats) -> Floats:
        terms = z[0] - 2 * log1p_exp(z[0])
        if np.count_nonzero(guessing):
            terms += np.log1p(-guessing) - log1p_exp(np.log(guessing) - z[0])
        return np.asarray(terms)

    @staticmethod
    def compute_information(
        x: Floats, clip: bool, buffer: Floats | None, guessing: Floats | None = None
    ) -> Floats:
        if clip:
            x.clip(-MAX_EXPONENT, MAX_EXPONENT, out=x)
        e = np.exp2(x, out=x)
        denominator = np.add(e, 1.0, out=buffer)
        np.square(denominator, out=denominator)
        if guessing is not None:
            factor = e[:, 0] * (guessing / (1 - guessing))
            factor += 1 / (1 - guessing)
            denominator[:, 0] *= factor
        e /= denominator
        return e[:, 0]

    @staticmethod
    def compute_warm_terms(z: Floats, guessing: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        information = np.negative(z[0])
        np.exp(information.clip(-300.0, 300.0, out=information), out=information)
        mastery = information + 1.0
        np.divide(1.0, mastery, out=mastery)
        information *= mastery
        information *= mastery  # s(1 − s), with no cancellation where s is near 1.
        scores = np.ones((1, 1))
        if np.count_nonzero(guessing):
            scores = mastery / (guessing + (1 - guessing) * mastery + _TINY)
            information *= scores * (1 - guessing)
        warm_h = -2.0 * mastery
        warm_h += 1.0
        warm_h *= information
        return scores[None], mastery, information, warm_h

    @classmethod
    def get_starting_values(
        cls, proportions: Floats, slope: float, prior_modes: frozendict[str, float]
    ) -> StartingValues:
        if not prior_modes:
            return super().get_starting_values(proportions, slope, prior_modes)
        guessing = np.minimum(prior_modes["guessing"], 0.7 * proportions[1])
        mastery = (proportions[1] - guessing) / (1 - guessing)
        # Guessing attenuates the correlations from which `slope` was estimated.
        start = super().get_starting_values(
            np.array([1 - mastery, mastery]), 1.3 * slope, frozendict()
        )
        return start._replace(parameters=frozendict(guessing=guessing))

    def find_unidentified_items(self, z: Floats, response_counts: Floats) -> Mask:
        """If guessing alone explains an item's correct responses, its difficulty is infinite."""
        if not self.active_parameters:
            return super().find_unidentified_items(z, response_counts)
        return np.asarray((response_counts * expit(z[0])).sum(axis=0) < MIN_PERSON_COUNT)
