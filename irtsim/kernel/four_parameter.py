"""The four-parameter logistic model (Barton and Lord, 1981).

With asymptotes g < u, s = logistic(z) and t = 1 − s, an item of slope 1 has

    P = g·t + u·s        Q = 1 − P = (1 − g)·t + (1 − u)·s        J = ((u − g)·s·t)² / (P·Q)

P and Q are sums of positive terms, so neither has cancellation.
"""

from collections.abc import Collection

import numpy as np

from irtsim.arrays import Floats, Mask, log1p_exp, require_all
from irtsim.kernel.family import MAX_EXPONENT, Family, StartingValues
from irtsim.kernel.logistic import MIN_PERSON_COUNT
from irtsim.kernel.model import FREE, Model
from irtsim.kernel.parameter import LOGIT, BetaPrior, Parameter, register_parameter
from irtsim.references import BARTON_LORD_1981

UPPER_ASYMPTOTE = register_parameter(
    Parameter(
        name="upper_asymptote",
        label="upper asymptote",
        column="upper_asymptote",
        default=1.0,
        link=LOGIT,
        # Its mode is 0.95, and it weighs as much as the prior on guessing: 20 responses.
        prior=BetaPrior(20.0, 2.0),
        generator_defaults=frozendict(shape1=20.0, shape2=2.0, min=0.9, max=0.99),
    )
)


class FourParameterLogistic(Family):
    name = "4pl"
    models = (
        Model(
            "4pl",
            "4PL",
            5,
            frozendict(guessing=FREE, upper_asymptote=FREE),
            "four-parameter logistic",
            BARTON_LORD_1981,
        ),
    )

    @staticmethod
    def log_probabilities(z: Floats, guessing: Floats, upper_asymptote: Floats) -> Floats:
        log_t = -log1p_exp(z)
        log_s = log_t + z
        with np.errstate(divide="ignore"):
            log_q = np.logaddexp(np.log1p(-guessing) + log_t, np.log1p(-upper_asymptote) + log_s)
            log_p = np.logaddexp(np.log(guessing) + log_t, np.log(upper_asymptote) + log_s)
        return np.concatenate([log_q, log_p])

    @staticmethod
    def log_odds_slopes(z: Floats, guessing: Floats, upper_asymptote: Floats) -> Floats:
        s, t, p, q = _compute_curves(z, guessing, upper_asymptote)
        by_logit = (upper_asymptote - guessing) * s * t
        by_guessing = guessing * (1 - guessing) * t
        by_upper_asymptote = upper_asymptote * (1 - upper_asymptote) * s
        return np.asarray(np.array([by_logit, by_guessing, by_upper_asymptote]) / (p * q))

    @classmethod
    def prose(cls, parameter_names: Collection[str]) -> str:
        return (
            "A person of ability θ answered a 4PL item of slope a, difficulty b, lower asymptote g "
            "and upper asymptote u correctly with probability g + (u − g)·logistic(a(θ − b))."
        )

    @classmethod
    def check_parameters(cls, guessing: Floats, upper_asymptote: Floats) -> None:
        is_above = upper_asymptote > guessing
        require_all(is_above, upper_asymptote, "upper_asymptote", "above the item's guessing")

    @property
    def zero_nearness(self) -> int:
        return 4

    @property
    def tail_slopes(self) -> tuple[Floats, Floats]:
        left = np.where(self.parameters["guessing"] > 0, 2 * self.slope, self.slope)
        right = np.where(self.parameters["upper_asymptote"] < 1, 2 * self.slope, self.slope)
        return left, right

    @staticmethod
    def compute_survival(z: Floats, guessing: Floats, upper_asymptote: Floats) -> Floats:
        return _compute_curves(z, guessing, upper_asymptote)[2]

    @staticmethod
    def compute_scores(z: Floats, guessing: Floats, upper_asymptote: Floats) -> Floats:
        s, t, p, q = _compute_curves(z, guessing, upper_asymptote)
        return (upper_asymptote - guessing) * s * t / (p * q)

    @classmethod
    def log_information(cls, z: Floats, guessing: Floats, upper_asymptote: Floats) -> Floats:
        log_derivative = np.log(np.abs(upper_asymptote - guessing)) + z[0] - 2 * log1p_exp(z[0])
        log_variance = cls.log_probabilities(z, guessing, upper_asymptote).sum(axis=0)
        return np.asarray(2 * log_derivative - log_variance)

    @staticmethod
    def compute_information(
        x: Floats,
        clip: bool,
        buffer: Floats | None,
        guessing: Floats | float = 0.0,
        upper_asymptote: Floats | float = 1.0,
    ) -> Floats:
        if clip:
            x.clip(-MAX_EXPONENT, MAX_EXPONENT, out=x)
        e = np.exp2(x, out=x)[:, 0]
        # With e = exp(−z), J = ((u − g)·e / (1 + e))² / ((u + g·e)·(1 − u + (1 − g)·e)).
        information: Floats = np.square((upper_asymptote - guessing) * e / (1 + e))
        information /= upper_asymptote + guessing * e
        information /= 1 - upper_asymptote + (1 - guessing) * e
        return information

    @staticmethod
    def compute_warm_terms(
        z: Floats, guessing: Floats, upper_asymptote: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        s, t, p, q = _compute_curves(z[0], guessing, upper_asymptote)
        derivative = (upper_asymptote - guessing) * s * t
        scores = derivative / (p * q)
        information = scores * derivative
        return scores[None], p * scores, information, information * (t - s)

    @classmethod
    def get_starting_values(
        cls, proportions: Floats, slope: float, prior_modes: frozendict[str, float]
    ) -> StartingValues:
        lower = np.minimum(prior_modes.get("guessing", 0.0), 0.7 * proportions[1])
        upper = np.maximum(prior_modes.get("upper_asymptote", 1.0), 1 - 0.7 * proportions[0])
        s = (proportions[1] - lower) / (upper - lower)
        # The asymptotes attenuate the correlations from which `slope` was estimated.
        start = super().get_starting_values(np.array([1 - s, s]), 1.4 * slope, frozendict())
        return start._replace(parameters=frozendict(guessing=lower, upper_asymptote=upper))

    def find_unidentified_items(self, z: Floats, response_counts: Floats) -> Mask:
        """If one asymptote alone explains an item's responses, its difficulty is infinite."""
        s, t, _, _ = _compute_curves(z[0], **self.first_parameters)
        person_counts = (response_counts * np.array([s, t])).sum(axis=1)
        return np.asarray(person_counts.min(axis=0) < MIN_PERSON_COUNT)


def _compute_curves(
    z: Floats, guessing: Floats, upper_asymptote: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return s, t, P and Q. The logits are clipped so that P·Q cannot underflow."""
    e = np.exp(-z.clip(-300.0, 300.0))
    s = 1 / (1 + e)
    t = e * s
    return s, t, guessing * t + upper_asymptote * s, (1 - guessing) * t + (1 - upper_asymptote) * s
