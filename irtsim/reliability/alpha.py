"""`alpha`: I/(I − 1)·(1 − Σ Var(Xᵢ)/Var(X)), the population's alpha (Cronbach, 1951)."""

import numpy as np

from irtsim import references
from irtsim.arrays import Floats
from irtsim.kernel import InformationEvaluator
from irtsim.populations import Population
from irtsim.reliability.metric import AbilityMetric, Variance
from irtsim.reliability.sum_score import compute_score_variances, stack_sum_score_terms


class Alpha(AbilityMetric):
    name, column = "alpha", "rho_alpha"
    label = "Alpha"
    prose = "coefficient alpha (Cronbach's alpha, KR-20) in the population"
    terms = (references.KR_20,)

    def integrands(
        self, probe: InformationEvaluator, c: float, rows: slice, variance: Variance
    ) -> Floats:
        expected, error = probe.compute_score_moments(c, rows)
        squares = np.einsum("i...,i...->...", expected, expected)
        return np.concatenate([stack_sum_score_terms(expected, error), squares[None], expected])

    def formula(self, means: Floats, variance: Variance) -> Floats:
        true_variance, error_variance = compute_score_variances(means)
        item_means = means[5:] / means[0]
        n_items = len(item_means)
        item_true_variance = means[4] / means[0] - (item_means**2).sum(axis=0)
        covariance = true_variance - item_true_variance
        return np.asarray(n_items / (n_items - 1) * covariance / (true_variance + error_variance))

    def explain_undefined(self, population: Population, n_items: int) -> str | None:
        return "for a single item" if n_items == 1 else None
