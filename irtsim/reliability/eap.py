"""`eap`: Var(E[θ | the responses]) / v, under the true items and population."""

from collections.abc import Callable

import numpy as np

from irtsim import references
from irtsim.arrays import Floats
from irtsim.kernel.likelihood import Rows
from irtsim.reliability.metric import PatternMetric, Variance
from irtsim.reliability.posterior import Posteriors


class Eap(PatternMetric):
    name, column = "eap", "rho_eap"
    label = "EAP"
    prose = "EAP reliability, the variance of the EAP scores over that of ability"
    terms = (references.EAP,)

    def create_scorer(self, posteriors: Posteriors) -> Callable[[Rows], Floats]:
        # By the law of total variance, this has mean Var(EAP). It varies far less than EAP².
        return lambda rows: posteriors.prior_variance - posteriors.compute_variances(rows)[None]

    def formula(self, means: Floats, variance: Variance) -> Floats:
        return np.asarray(means[0] / variance)
