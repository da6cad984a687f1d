"""Monte Carlo means over response patterns, for forms with no sufficient statistic.

A total score with integer weights serves as a control variate. It carries most of a pattern's
information, and its distribution is known exactly (Lord and Wingersky, 1984), so only the residual
is estimated. Abilities are sampled most densely where that residual is largest.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Floats, iter_blocks
from irtsim.kernel.likelihood import Rows, encode_patterns
from irtsim.populations.draws import StratifiedNodes
from irtsim.reliability.posterior import Posteriors
from irtsim.streams import Stream

# The approximate number of values that the weighted total takes.
_TOTAL_LEVELS = 100
# With more thresholds, computing the total's distribution costs more than it saves.
_MAX_CONTROL_THRESHOLDS = 250


class PatternDraws:
    def __init__(self, posteriors: Posteriors, scorer: Callable[[Rows], Floats]) -> None:
        self._posteriors, self._scorer = posteriors, scorer
        form, rule, curves = posteriors.form, posteriors.rule, posteriors.curves
        information = posteriors.prior_variance * curves.information.sum(axis=1)
        self._shares = np.exp(rule.log_weights) * (
            0.3 / (1 + information.max()) + 1 / (1 + information)
        )
        item_weights = np.sqrt(np.exp(rule.log_weights) @ curves.information + 1e-300)
        steps = form.n_categories[form.order] - 1
        integer_weights = np.maximum(
            np.round(
                item_weights / np.sqrt(steps) * _TOTAL_LEVELS / (item_weights @ np.sqrt(steps))
            ),
            1,
        )
        self._item_weights = np.empty(form.n_items, np.intp)
        self._item_weights[form.order] = integer_weights * (form.n_terms <= _MAX_CONTROL_THRESHOLDS)
        self._total_distribution = self._compute_total_distribution()

    def draw_terms(self, stream: Stream, size: int) -> Floats:
        """Return one column per draw. Their mean is unbiased, and their SD gives its SE."""
        form = self._posteriors.form
        theta, weights = StratifiedNodes(self._posteriors.rule, self._shares, size).draw(stream, 1)
        values, totals = [], []
        for part in iter_blocks(size, self._posteriors.block_size):
            responses = np.empty((part.stop - part.start, form.n_items), np.int32)
            form.draw_responses(theta[0, part], stream.uniform(responses.shape), responses)
            values.append(self._scorer(Rows.from_patterns(encode_patterns(responses, form))))
            totals.append(responses @ self._item_weights)
        terms, total, weight = np.hstack(values), np.concatenate(totals), size * weights[0]
        halves = np.s_[::2], np.s_[1::2]
        # Cross-fitting: each half is predicted from the other, so that the fit adds no bias.
        fitted = [
            self._regress_on_total(terms[:, half], total[half], np.abs(weight[half]))
            for half in halves
        ]
        for half, predicted in zip(halves, fitted[::-1], strict=True):
            residuals = terms[:, half] - predicted[:, total[half]]
            terms[:, half] = (predicted @ self._total_distribution)[:, None] + weight[
                half
            ] * residuals
        return terms

    def _regress_on_total(self, values: Floats, total: NDArray[np.intp], weight: Floats) -> Floats:
        """Return the mean of `values` at each total, smoothed by binning the rare totals."""
        min_bin_count = max(5, math.isqrt(len(total)) // 4)
        counts = np.bincount(total, minlength=len(self._total_distribution))
        _, bins = np.unique(
            ((np.cumsum(counts) - counts / 2) // min_bin_count)[total], return_inverse=True
        )
        bin_centres, *means = (
            np.bincount(bins, weight * row) / np.bincount(bins, weight) for row in (total, *values)
        )
        return np.array(
            [
                np.interp(np.arange(len(self._total_distribution)), bin_centres, bin_means)
                for bin_means in means
            ]
        )

    def _compute_total_distribution(self) -> Floats:
        """Return the marginal distribution of the total, by the Lord-Wingersky recursion."""
        form, rule = self._posteriors.form, self._posteriors.rule
        if not self._item_weights.any():
            return np.ones(1)
        distribution = np.zeros((1 + self._item_weights @ (form.n_categories - 1), len(rule.nodes)))
        size = 1
        distribution[0] = rule.weights
        items = (
            probabilities
            for log_p in self._posteriors.curves.log_p
            for probabilities in np.exp(log_p).transpose(2, 0, 1)
        )
        for item_weight, (zero_probability, *higher_probabilities) in zip(
            self._item_weights[form.order].tolist(), items, strict=True
        ):
            previous = distribution[:size].copy()
            distribution[:size] *= zero_probability
            for category, probability in enumerate(higher_probabilities, start=1):
                distribution[category * item_weight :][:size] += previous * probability
            size += len(higher_probabilities) * item_weight
        return np.asarray(distribution.sum(axis=1))
