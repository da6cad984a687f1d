"""Stratified logistic regression on grouped counts, for every item at once.

Items of more than two categories get the proportional-odds model. Each stratum has an intercept for
each threshold, and a slope on the score: the first column of `predictors`. The strata share the
coefficients of any further columns.
"""

from typing import NamedTuple

import numpy as np

from irtsim.arrays import Floats, Mask
from irtsim.fit.proportional_odds import (
    ThresholdCounts,
    add_gap_derivatives,
    compute_gap_deviance,
    compute_max_step_fraction,
)

_MAX_LOGIT = 30.0
_MAX_LOGIT_STEP = 4.0  # Damping, so that a step cannot overshoot into a flat region.
_MAX_ITERATIONS = 60
_RIDGE = 1e-10


class LogisticFit(NamedTuple):
    """Under separation the deviance still has a limit, but the coefficients have none."""

    coefficients: Floats
    """Items by strata by intercepts and predictors, and NaN where not finite."""
    last_coefficient: Floats
    last_se: Floats
    deviance: Floats


def fit_logistic(predictors: Floats, data: ThresholdCounts, start: Floats | None) -> LogisticFit:
    """Fit by Newton's method. The rows of `data` are those of `predictors`.

    `start` holds the coefficients of a fit to the first columns of `predictors`.
    """
    item_count, stratum_count, threshold_count, _ = data.above.shape
    design = _add_intercept_columns(predictors, threshold_count)
    row_count, width = design.shape
    split, is_ordinal = threshold_count + 1, threshold_count > 1
    correct, counts = data.above.reshape(-1, row_count), data.adjacent.reshape(-1, row_count)
    has_responses = data.adjacent.any(axis=3)
    products = (design[:, :, None] * design[:, None]).reshape(row_count, -1)
    vector_shape = (item_count, stratum_count, width)
    coefficients = np.zeros(vector_shape)
    coefficients[..., :threshold_count] = (threshold_count - 1) / 2 - np.arange(threshold_count)
    if start is not None:
        np.copyto(coefficients[..., : start.shape[2]], start, where=~np.isnan(start))
    ridge, is_observed = _RIDGE * np.eye(width), counts > 0
    for _ in range(_MAX_ITERATIONS):
        logits = (coefficients.reshape(-1, width) @ design.T).clip(-_MAX_LOGIT, _MAX_LOGIT)
        odds_against = np.exp(-logits)
        expected = counts / (1 + odds_against)
        weights = expected * odds_against / (1 + odds_against)
        information = (weights @ products).reshape(*vector_shape, width) + ridge
        gradient = ((correct - expected) @ design).reshape(vector_shape)
        if is_ordinal:
            add_gap_derivatives(gradient, information, data.between, coefficients)
        step = _solve_newton_equations(information, gradient, split)
        if (gain := (step * gradient).sum(axis=(1, 2))).max() < 1e-13:
            break
        logit_steps = step.reshape(-1, width) @ design.T * is_observed
        if stratum_count > 1 or is_ordinal:
            # Some stratum is nearly always separated, and its long steps would slow all the others.
            # A step cannot overshoot in a row whose responses all lie in its direction.
            logit_steps *= np.where(logit_steps > 0, correct < counts, correct > 0)
        longest = np.abs(logit_steps).reshape(item_count, -1).max(axis=1)
        fraction = _MAX_LOGIT_STEP / longest.clip(min=_MAX_LOGIT_STEP)
        if is_ordinal:
            fraction = fraction.clip(
                max=compute_max_step_fraction(data.between, coefficients, step)
            )
        coefficients += step * fraction[:, None, None]

    row_deviances = 2 * (counts * np.log1p(odds_against) + (counts - correct) * logits)
    deviance = row_deviances.reshape(item_count, -1).sum(axis=1)
    cross_products = (counts @ products).reshape(*vector_shape, width)
    if is_ordinal:
        deviance += compute_gap_deviance(data.between, coefficients)
        # The intercept of a threshold without responses is not a parameter.
        diagonal = np.arange(threshold_count)
        cross_products[..., diagonal, diagonal] += ~has_responses
    is_identified = _has_full_rank(cross_products, split) & (gain < 1e-6)
    last_unit_vector = np.zeros(vector_shape)
    last_unit_vector[:, 0, -1] = 1
    se = np.sqrt(np.abs(_solve_newton_equations(information, last_unit_vector, split)[:, 0, -1]))
    is_stratum_finite = has_responses[..., 0] & (np.abs(step).max(axis=2) < 1e-4)
    is_finite = is_identified & is_stratum_finite.any(axis=1) & (se < 1e3)
    coefficients += step
    last_coefficient = np.where(is_finite, coefficients[:, 0, -1], np.nan)
    coefficients[~is_finite] = np.nan
    coefficients[~is_stratum_finite, :split] = np.nan
    return LogisticFit(
        coefficients,
        last_coefficient,
        np.where(is_finite, se, np.nan),
        np.where(is_identified, deviance, np.nan),
    )


def _add_intercept_columns(predictors: Floats, threshold_count: int) -> Floats:
    """Return a copy of the rows for each threshold, after an indicator of that threshold."""
    indicators = np.eye(threshold_count).repeat(len(predictors), axis=0)
    return np.hstack([indicators, np.tile(predictors, (threshold_count, 1))])


def _solve_newton_equations(information: Floats, gradient: Floats, split: int) -> Floats:
    """Solve by block elimination, at a cost linear in the number of strata.

    The arguments hold each stratum's contribution, and the first `split` coefficients are the
    stratum's. The result repeats the shared coefficients' step for each stratum.
    """
    gradient = gradient[..., None]
    if information.shape[1] == 1 or information.shape[2] == split:
        return np.asarray(np.linalg.solve(information, gradient)[..., 0])
    regression, shared_information = _eliminate_strata(information, split)
    shared_gradient = gradient[..., split:, :] - regression.mT @ gradient[..., :split, :]
    shared_step = np.linalg.solve(shared_information, shared_gradient.sum(axis=1))[:, None]
    step = np.empty_like(gradient)
    step[..., split:, :] = shared_step
    step[..., :split, :] = (
        np.linalg.solve(information[..., :split, :split], gradient[..., :split, :])
        - regression @ shared_step
    )
    return step[..., 0]


def _eliminate_strata(information: Floats, split: int) -> tuple[Floats, Floats]:
    """Return the regression of the shared columns on each stratum's, and the Schur complement."""
    cross = information[..., :split, split:]
    regression = np.asarray(np.linalg.solve(information[..., :split, :split], cross))
    return regression, (information[..., split:, split:] - cross.mT @ regression).sum(axis=1)


def _has_full_rank(cross_products: Floats, split: int) -> Mask:
    """Return whether some stratum has two scores and the shared coefficients are identified."""
    width = cross_products.shape[2]
    if cross_products.shape[1] == 1:
        return np.asarray(np.linalg.eigvalsh(cross_products)[:, 0, 0] > 1e-9)
    score_varies = np.linalg.eigvalsh(cross_products[..., :split, :split])[..., 0] > 1e-9
    _, shared = _eliminate_strata(cross_products + _RIDGE * np.eye(width), split)
    return np.asarray(score_varies.any(axis=1) & (np.linalg.eigvalsh(shared) > 1e-6).all(axis=1))
