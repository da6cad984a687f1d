"""`msem`: v / (v + E[1/J]), from the mean squared error of measurement (Lee, 2026)."""

import math

import numpy as np

from irtsim import references
from irtsim.arrays import Floats
from irtsim.kernel import Forms, InformationEvaluator
from irtsim.populations import Population
from irtsim.populations.quadrature import Rule
from irtsim.reliability.curve import TailRates
from irtsim.reliability.metric import InformationMetric, Variance


class Msem(InformationMetric):
    name, column, aliases = "msem", "rho_bar", ("bar",)
    label = "Mean error variance"
    symbol = r"$\bar\rho$"
    prose = "MSEM-based reliability, v/(v + E[1/J])"
    terms = (
        references.MSEM,
        references.ABILITY_VARIANCE,
        references.TEST_INFORMATION,
        references.EXPECTATION,
    )
    is_bounded = False

    def compute_integrand(self, information: Floats, variance: Variance) -> Floats:
        # The floor prevents division by zero, and changes no representable reliability.
        return 1 / np.maximum(information, 1e-300)

    def formula(self, means: Floats, variance: Variance) -> Floats:
        return variance / (variance + means)

    def integrate_log_information(
        self, log_information: Floats, rule: Rule, variance: float
    ) -> Floats:
        return math.log(variance) - rule.compute_log_mean(-log_information)

    def pool_booklets(self, rho: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(1 / (1 / rho).mean(axis=0))

    def compute_shares(self, probe: InformationEvaluator, rule: Rule) -> Floats:
        return rule.compute_shares(-probe.log_information())

    def explain_undefined(self, population: Population, n_items: int) -> str | None:
        if min(population.tail_rates) > 0:
            return None
        return (
            f"under {population.label}: E[1/J] is infinite at every scale. Use reliability_metric "
            "'info', or truncate the population yourself and pass it with latent_shape 'empirical'"
        )

    def find_divergence_scales(self, forms: Forms, tail_rates: TailRates) -> Floats | None:
        """Return the scales beyond which 1/J grows faster than the population's density decays."""
        if min(tail_rates) == math.inf:
            return None
        left, right = tail_rates
        left_growth, right_growth = forms.tail_slopes
        return np.minimum(left / left_growth, right / right_growth)

    def get_sharpness(self, forms: Forms) -> int:
        return forms.zero_nearness
