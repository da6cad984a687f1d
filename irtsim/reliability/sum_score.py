"""`sum`: Var(E[X | θ]) / Var(X), the true reliability of the total score X."""

import numpy as np

from irtsim import references
from irtsim.arrays import Floats
from irtsim.kernel import InformationEvaluator
from irtsim.reliability.metric import AbilityMetric, Variance


class Total(AbilityMetric):
    name, column = "sum", "rho_sum"
    label = "Sum score"
    prose = "the true reliability of the sum score X, Var(E[X | θ])/Var(X)"
    terms = (references.EXPECTATION,)

    def integrands(
        self, probe: InformationEvaluator, c: float, rows: slice, variance: Variance
    ) -> Floats:
        expected, error = probe.compute_score_moments(c, rows)
        return stack_sum_score_terms(expected, error)

    def formula(self, means: Floats, variance: Variance) -> Floats:
        true_variance, error_variance = compute_score_variances(means)
        return np.asarray(true_variance / (true_variance + error_variance))


def stack_sum_score_terms(expected: Floats, error: Floats) -> Floats:
    """Stack 1, the true score, its square and the error variance, at each node.

    The mean of 1 normalises the others, since stratified weights sum to 1 only in expectation.
    """
    total = expected.sum(axis=0)
    return np.array([np.ones_like(total), total, total**2, error])


def compute_score_variances(means: Floats) -> tuple[Floats, Floats]:
    """Return the true-score and error variances, from the means of `stack_sum_score_terms`."""
    mean, square, error = means[1:4] / means[0]
    return square - mean**2, error + 1e-300
