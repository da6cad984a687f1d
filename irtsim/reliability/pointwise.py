"""`pointwise`: E[v·J / (1 + v·J)], which is mirt's `marginal_rxx` for standard normal abilities."""

import math

import numpy as np

from irtsim import references
from irtsim.arrays import Floats, log1p_exp, to_logits
from irtsim.kernel import Forms
from irtsim.populations.quadrature import Rule
from irtsim.reliability.metric import InformationMetric, Variance


class Pointwise(InformationMetric):
    name, column = "pointwise", "rho_psd"
    label = "Pointwise"
    prose = "pointwise reliability, E[vJ/(1 + vJ)], which mirt calls marginal reliability"
    terms = (references.ABILITY_VARIANCE, references.TEST_INFORMATION, references.EXPECTATION)

    def compute_integrand(self, information: Floats, variance: Variance) -> Floats:
        return 1 - 1 / (1 + variance * information)

    def formula(self, means: Floats, variance: Variance) -> Floats:
        return means

    def integrate_log_information(
        self, log_information: Floats, rule: Rule, variance: float
    ) -> Floats:
        log_values = -log1p_exp(-math.log(variance) - log_information)
        return to_logits(np.exp(rule.compute_log_mean(log_values)))

    def get_sharpness(self, forms: Forms) -> int:
        return forms.zero_nearness
