"""The score on which tests of DIF match persons, with or without missing responses.

Prorating a total score is wrong when persons miss items of different difficulty: equal scores then
mean unequal abilities, and a difference between the groups' means passes for DIF. So each missing
response is replaced by its expectation at the person's ability (true-score equating). The model
for that is Rasch's, with a binomial response for a polytomous item, because the total score is
then sufficient, as the tests themselves assume.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Floats, Mask, iter_blocks
from irtsim.fit.patterns import MISSING

_BLOCK_RESPONSES = 200_000
_MAX_ITERATIONS = 25
_TOLERANCE_IN_LOGITS = 0.02  # Scores are rounded, so more precision would change few of them.
# The lowest and highest totals have infinite estimates, so they are moved inward by this much.
_CALIBRATION_MARGIN, _SCORING_MARGIN = 0.3, 0.05


def compute_matching_scores(
    categories: NDArray[np.int8],
    top_categories: Floats,
    stratum_indices: NDArray[np.intp],
    anchors: Mask,
    studied_item_weights: NDArray[np.int8],
    block_size: int,
) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Yield blocks of persons with their whole-number scores, which broadcast to persons by items.

    The score for a studied item is the total over the `anchors` that were answered by anyone in the
    person's stratum, plus the studied response times its weight (-1, 0 or 1).
    """
    equate = False
    if categories.min() == MISSING:
        answered = categories != MISSING
        administered = np.array(
            [answered[stratum_indices == index].any(axis=0) for index in np.unique(stratum_indices)]
        )[stratum_indices]
        if equate := bool((administered != answered).any()):
            difficulties = _estimate_difficulties(categories, top_categories)
    for rows in iter_blocks(len(categories), block_size):
        responses = categories[rows].clip(0)
        if equate:
            scores = _equate_scores(
                responses,
                top_categories * (answered[rows] & anchors),
                top_categories * (administered[rows] & anchors),
                top_categories,
                difficulties,
                studied_item_weights,
            )
        else:
            scores = np.einsum("pi,i->p", responses, anchors.astype(int))[:, None]
            if studied_item_weights.any():
                scores = scores + studied_item_weights * responses
        yield rows, scores


def _equate_scores(
    responses: NDArray[np.int8],
    answered_tops: Floats,
    administered_tops: Floats,
    top_categories: Floats,
    difficulties: Floats,
    studied_item_weights: NDArray[np.int8],
) -> NDArray[np.int_]:
    """The two matrices of tops hold the top category of each answered or administered anchor, and
    0 elsewhere."""
    totals = (responses * (answered_tops > 0)).sum(axis=1)
    target_totals = _move_inward(totals, answered_tops.sum(axis=1), _SCORING_MARGIN)
    abilities = _start_abilities(target_totals, answered_tops, difficulties)
    for _ in range(_MAX_ITERATIONS):
        probabilities = _compute_probabilities(abilities, difficulties)
        step = _compute_newton_step(target_totals, answered_tops, probabilities)
        if np.abs(step).max() < _TOLERANCE_IN_LOGITS:
            break
        abilities += step
    scores = (totals + ((administered_tops - answered_tops) * probabilities).sum(axis=1))[:, None]
    if studied_item_weights.any():
        # To first order, one more raw point raises the equated score by the ratio of the two
        # variances. The studied response must count like any other for the score to be sufficient.
        variances = probabilities * (1 - probabilities)
        answered_variance = (answered_tops * variances).sum(axis=1).clip(min=1e-9)
        ratio = (administered_tops * variances).sum(axis=1) / answered_variance
        expected = top_categories * probabilities
        equated_responses = expected + ratio.clip(min=1)[:, None] * (responses - expected)
        scores = scores + studied_item_weights * equated_responses
    highest = administered_tops.sum(axis=1)[:, None] + studied_item_weights * top_categories
    return np.asarray(np.minimum(scores + 0.5, highest).clip(0, top_categories.sum()), int)


def _estimate_difficulties(categories: NDArray[np.int8], top_categories: Floats) -> Floats:
    """Return joint maximum likelihood estimates, by alternating Newton steps."""
    person_count, item_count = categories.shape
    difficulties, abilities = np.zeros(item_count), np.zeros(person_count)
    for _ in range(_MAX_ITERATIONS):
        residuals, information = np.zeros(item_count), np.zeros(item_count)
        for rows in iter_blocks(person_count, _BLOCK_RESPONSES // item_count):
            responses = categories[rows].clip(0)
            tops = top_categories * (categories[rows] != MISSING)
            totals = _move_inward(responses.sum(axis=1), tops.sum(axis=1), _CALIBRATION_MARGIN)
            probabilities = _compute_probabilities(abilities[rows], difficulties)
            abilities[rows] += _compute_newton_step(totals, tops, probabilities)
            probabilities = _compute_probabilities(abilities[rows], difficulties)
            residuals += (tops * probabilities - responses).sum(axis=0)
            information += (tops * probabilities * (1 - probabilities)).sum(axis=0)
        # Adding 1 damps the step of a constant item, whose estimate is infinite.
        step = (residuals / (information + 1)).clip(-1, 1)
        difficulties += step - step.mean()
        if np.abs(step - step.mean()).max() < _TOLERANCE_IN_LOGITS:
            break
    return difficulties


def _compute_probabilities(abilities: Floats, difficulties: Floats) -> Floats:
    """Return persons by items. The outer product saves an exponential for each response."""
    return np.asarray(1 / (1 + np.outer(np.exp(-abilities), np.exp(difficulties))))


def _move_inward(totals: NDArray[Any], highest: Floats, margin: float) -> Floats:
    """A person with no responses keeps a total of 0."""
    return np.asarray(np.clip(totals, margin, highest - margin) * (highest > 0))


def _start_abilities(totals: Floats, tops: Floats, difficulties: Floats) -> Floats:
    """Return the estimates that would be exact if a person's items were equally difficult."""
    highest = tops.sum(axis=1)
    log_odds = np.log((totals + 1e-9) / (highest - totals + 1e-9))
    return np.asarray(log_odds + tops @ difficulties / highest.clip(min=1))


def _compute_newton_step(totals: Floats, tops: Floats, probabilities: Floats) -> Floats:
    """Return each person's step in ability, of at most one logit."""
    expected = tops * probabilities
    information = (expected * (1 - probabilities)).sum(axis=1)
    return np.asarray(((totals - expected.sum(axis=1)) / (information + 1e-9)).clip(-1, 1))
