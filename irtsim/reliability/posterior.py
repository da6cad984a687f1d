"""Marginal probabilities and posterior moments of θ, for one form's response patterns."""

import math
from functools import cached_property

import numpy as np

from irtsim.arrays import Floats
from irtsim.kernel import Forms, InformationEvaluator
from irtsim.kernel.likelihood import Curves, Rows
from irtsim.limits import MAX_SCORED_STEPS, check_limit
from irtsim.populations import Population
from irtsim.populations.quadrature import Resolution
from irtsim.populations.sample import Sample

_BLOCK_TERMS = 100_000


class Posteriors:
    """Integrals are accurate to about 1e-8 if `exact` is true, and otherwise to about 1e-4."""

    def __init__(self, form: Forms, measure: Population | Sample, exact: bool) -> None:
        check_limit("for eap or wle, the number of thresholds", form.n_terms, MAX_SCORED_STEPS)
        thresholds = np.concatenate([block.thresholds.ravel() for block in form.blocks])
        min_posterior_sd = float(InformationEvaluator(form, thresholds).information().max()) ** -0.5
        # A panel has to resolve both the items' curves and the narrowest posterior.
        width = min(2 * math.pi / form.steepest, 10 * min_posterior_sd) * (1 if exact else 2.5)
        self.form = form
        self.rule = measure.get_rule(
            Resolution.from_span(width, form.span, (0.0, 0.0), is_bounded=True)
        )
        self.prior_mean = measure.mean
        centred = self.rule.nodes - measure.mean
        self.prior_variance = float(self.rule.weights @ centred**2)
        self.tolerance = math.sqrt(self.prior_variance) * (1e-8 if exact else 1e-4)
        self.block_size = max(_BLOCK_TERMS // max(len(centred), form.n_terms), 32)
        """The number of patterns to process in one block."""
        self._powers = self.rule.signs * np.array([np.ones(len(centred)), centred, centred**2])

    @cached_property
    def curves(self) -> Curves:
        return Curves(self.form, self.rule.nodes)

    def compute_log_probabilities(self, rows: Rows) -> Floats:
        (total, _, _), peak = self._sum_moments(rows)
        return np.asarray(peak + np.log(total))

    def compute_variances(self, rows: Rows) -> Floats:
        (total, first, second), _ = self._sum_moments(rows)
        return np.asarray((second / total - (first / total) ** 2).clip(0, self._powers[2].max()))

    def _sum_moments(self, rows: Rows) -> tuple[Floats, Floats]:
        """Return the unnormalised posterior moments 0 to 2, and the log of their scale factor."""
        joint = self.curves.log_likelihood(rows, self.rule.log_weights[:, None])
        peak = joint.max(axis=0)
        joint -= peak
        sums = self._powers @ np.exp(joint.clip(-100.0, 0.0, out=joint), out=joint)
        # A sample's rule has negative weights, so a very improbable pattern's sum can be negative.
        np.maximum(sums[0], 1e-12, out=sums[0])
        return sums, peak
