"""Means over a form's response patterns: by enumeration, a sufficient statistic or sampling."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from irtsim.arrays import Floats, iter_blocks
from irtsim.kernel import Forms
from irtsim.kernel.likelihood import Rows, encode_patterns
from irtsim.populations import Population
from irtsim.populations.sample import Sample
from irtsim.reliability.curve import ReliabilityEstimate
from irtsim.reliability.pattern_sampling import PatternDraws
from irtsim.reliability.posterior import Posteriors
from irtsim.reliability.sufficient_statistic import compute_means_by_total
from irtsim.streams import Stream

if TYPE_CHECKING:
    from irtsim.reliability.metric import PatternMetric

TARGET_SE = 2.5e-4
_INITIAL_DRAWS, _MAX_DRAWS = 4_000, 4_000_000
# The maximum number of patterns to enumerate, by (has a sufficient statistic, full accuracy).
_MAX_ENUMERATED = {
    (True, False): 2**7,
    (True, True): 2**12,
    (False, False): 2**10,
    (False, True): 2**15,
}


def estimate_pattern_reliability(
    metric: PatternMetric,
    form: Forms,
    measure: Population | Sample,
    variance: float,
    stream: Stream,
    max_draws: int | None = None,
) -> ReliabilityEstimate:
    """Return the reliability to 1e-6, or with standard error `TARGET_SE` if patterns are sampled.

    With `max_draws`, return a low-accuracy value that samples at most that many patterns.
    """
    has_sufficient_total = form.has_sufficient_total
    max_patterns = _MAX_ENUMERATED[has_sufficient_total, not max_draws]
    is_enumerated = float(np.log2(form.n_categories).sum()) <= math.log2(max_patterns)
    posteriors = Posteriors(
        form, measure, exact=not max_draws and (is_enumerated or has_sufficient_total)
    )
    scorer = metric.create_scorer(posteriors)

    def apply_formula(means: Floats) -> Floats:
        return metric.formula(means, variance)

    if is_enumerated:
        return ReliabilityEstimate(
            float(apply_formula(_compute_enumerated_means(posteriors, scorer))), 0.0
        )
    if has_sufficient_total:
        return ReliabilityEstimate(
            float(apply_formula(compute_means_by_total(posteriors, scorer, not max_draws))), 0.0
        )
    draws = PatternDraws(posteriors, scorer)
    batches = [draws.draw_terms(stream, max_draws or _INITIAL_DRAWS)]
    while True:
        terms = np.hstack(batches)
        size, means = terms.shape[1], terms.mean(axis=1)
        # Delta method: a finite difference of the formula toward each draw gives its influence.
        influence = 1e6 * apply_formula(means[:, None] + 1e-6 * (terms - means[:, None]))
        se = float(influence.std(ddof=1)) / math.sqrt(size)
        if max_draws or se <= TARGET_SE or size >= _MAX_DRAWS:
            return ReliabilityEstimate(float(apply_formula(means)), se)
        required_draws = min(1.1 * size * (se / TARGET_SE) ** 2, 8 * size, _MAX_DRAWS)
        batches.append(draws.draw_terms(stream, max(int(required_draws) - size, _INITIAL_DRAWS)))


def _compute_enumerated_means(posteriors: Posteriors, scorer: Callable[[Rows], Floats]) -> Floats:
    shape = posteriors.form.n_categories.tolist()
    all_patterns = encode_patterns(np.indices(shape).reshape(len(shape), -1).T, posteriors.form)
    parts = (
        Rows.from_patterns(all_patterns[part])
        for part in iter_blocks(len(all_patterns), posteriors.block_size)
    )
    return np.asarray(
        sum(scorer(rows) @ np.exp(posteriors.compute_log_probabilities(rows)) for rows in parts)
    )
