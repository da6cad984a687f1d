"""`info`: v·E[J] / (1 + v·E[J]), for ability variance v and test information J (Lee, 2026)."""

import math

import numpy as np

from irtsim import references
from irtsim.arrays import Floats
from irtsim.kernel import InformationEvaluator
from irtsim.populations.quadrature import Rule
from irtsim.reliability.metric import InformationMetric, Variance


class Info(InformationMetric):
    name, column, aliases = "info", "rho_tilde", ("tilde",)
    label = "Mean information"
    symbol = r"$\tilde\rho$"
    prose = "mean-information reliability, vE[J]/(1 + vE[J])"
    terms = (references.ABILITY_VARIANCE, references.TEST_INFORMATION, references.EXPECTATION)

    def compute_integrand(self, information: Floats, variance: Variance) -> Floats:
        return information

    def formula(self, means: Floats, variance: Variance) -> Floats:
        return variance * means / (1 + variance * means)

    def integrate_log_information(
        self, log_information: Floats, rule: Rule, variance: float
    ) -> Floats:
        return math.log(variance) + rule.compute_log_mean(log_information)

    def pool_booklets(self, rho: Floats) -> Floats:
        return np.asarray(1 - 1 / (1 / (1 - rho)).mean(axis=0))

    def adjust_for_mcar(self, rho: Floats, response_rate: float) -> Floats:
        return response_rate * rho / (1 - (1 - response_rate) * rho)

    def compute_shares(self, probe: InformationEvaluator, rule: Rule) -> Floats:
        return rule.compute_shares(probe.log_information())
