"""Tests of differential item functioning that match persons on their scores, for all items."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from irtsim.alignment import align_rows
from irtsim.arrays import Floats, Mask
from irtsim.errors import InputError
from irtsim.fit.logistic import fit_logistic
from irtsim.fit.matching import compute_matching_scores
from irtsim.fit.patterns import MISSING, check_responses
from irtsim.fit.proportional_odds import count_by_threshold
from irtsim.limits import MAX_CATEGORIES, MAX_RESPONSES, check_limit

MIN_ANCHORS = 3
_BLOCK_RESPONSES = 200_000


class DifTest(NamedTuple):
    """A value for each item, and NaN where it is undefined."""

    estimate: Floats
    """A log odds ratio, which is positive if the item favours the reference group."""
    se: Floats
    statistic: Floats
    p_value: Floats


def score_tables(
    responses: ArrayLike,
    focal: ArrayLike,
    *,
    anchors: ArrayLike | None = None,
    rest: bool = False,
    band: int = 1,
    strata: ArrayLike | None = None,
) -> Floats:
    """Count persons by item, matching score, group (reference first) and category.

    The score is the total of the `anchors` (by default all items) and the studied item, which
    `rest` leaves out. `band` consecutive scores are pooled. With `strata`, such as booklets,
    persons are matched only within their stratum, and the tables' second axis is the stratum.
    A person who lacks some of the stratum's items gets an equated score (see `matching`).
    """
    categories = check_responses(responses, MAX_CATEGORIES)
    focal = align_rows(focal, responses, "focal")
    strata = align_rows(strata, responses, "strata")
    (person_count, item_count), is_focal = categories.shape, np.asarray(focal)
    if is_focal.shape != (person_count,) or not ((is_focal == 0) | (is_focal == 1)).all():
        raise InputError(f"focal needs a true or false value for each of {person_count:,} persons")
    is_anchor = np.ones(item_count, bool) if anchors is None else np.asarray(anchors)
    if is_anchor.shape != (item_count,) or is_anchor.dtype != bool or band < 1:
        raise InputError(f"anchors needs {item_count} true or false values, and band at least 1")
    stratum_indices = np.zeros(person_count, np.intp)
    if strata is not None:
        if np.shape(strata) != (person_count,):
            raise InputError(f"strata needs a value for each of {person_count:,} persons")
        stratum_indices = np.unique(strata, return_inverse=True)[1]

    category_count = max(int(categories.max()), 1) + 1
    top_categories = np.ones(item_count)
    if category_count > 2:
        top_categories = categories.max(axis=0).clip(1).astype(float)
    score_count = int(top_categories.sum()) // band + 1
    shape = (item_count, int(stratum_indices.max()) + 1, score_count, 2, category_count)
    check_limit("items x score levels x booklets", math.prod(shape), MAX_RESPONSES / 10)

    # A response's index in the flattened tables is a sum of offsets, one for each axis.
    person_offsets = (stratum_indices * (2 * score_count) + is_focal.astype(int)) * category_count
    item_offsets = np.arange(item_count) * math.prod(shape[1:])
    counts, is_complete = np.zeros(math.prod(shape)), categories.min() > MISSING
    studied_item_weights = -is_anchor.astype(np.int8) if rest else (~is_anchor).astype(np.int8)
    block_size = max(_BLOCK_RESPONSES, counts.size) // item_count
    for rows, scores in compute_matching_scores(
        categories, top_categories, stratum_indices, is_anchor, studied_item_weights, block_size
    ):
        score_offsets = (scores // band if band > 1 else scores) * (2 * category_count)
        indices = score_offsets + person_offsets[rows, None] + item_offsets + categories[rows]
        indices = indices.ravel() if is_complete else indices[categories[rows] > MISSING]
        counts += np.bincount(indices, minlength=counts.size)
    tables = counts.reshape(shape)
    return tables[:, 0] if strata is None else tables


def mantel_haenszel(tables: Floats) -> DifTest:
    """The test of Holland and Thayer (1988), with its continuity correction, from `score_tables`.

    The SE is that of Robins, Breslow and Greenland (1986). For more than two categories it is
    Mantel's (1963) test, with no estimate.

    >>> table = np.array([[[[10.0, 20.0], [20.0, 10.0]]]])
    >>> np.exp(mantel_haenszel(table).estimate).round(6)
    array([4.])
    """
    item_count, category_count = len(tables), tables.shape[-1]
    # Groups by categories by items by matched sets (stratum and score).
    counts = tables.reshape(item_count, -1, 2, category_count).transpose(2, 3, 0, 1).copy()
    categories = np.arange(float(category_count))[:, None, None]
    group_sizes, group_sums = counts.sum(axis=1), (counts * categories).sum(axis=1)
    n, total = np.maximum(group_sizes.sum(axis=0), 1), group_sums.sum(axis=0)
    sum_of_squares = (counts.sum(axis=0) * categories**2).sum(axis=0)
    deviation = np.abs((group_sums[0] - group_sizes[0] * total / n).sum(axis=1))
    set_variances = group_sizes[0] * group_sizes[1] * (n * sum_of_squares - total**2)
    variance = (set_variances / (n**2 * np.maximum(n - 1, 1))).sum(axis=1)
    estimate = se = np.full(item_count, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        if category_count == 2:
            deviation = np.where(deviation >= 0.5 - 1e-12, deviation - 0.5, deviation)
            estimate, se = _estimate_common_log_odds_ratio(counts, n)
        statistic = np.where(variance > 0, deviation**2 / variance, np.nan)
    return _make_chi_square_test(estimate, se, statistic, df=1)


def logistic_regression(tables: Floats) -> dict[str, DifTest]:
    """The likelihood-ratio tests of Swaminathan and Rogers (1990), from `score_tables`.

    The null model has an intercept and a slope on the score for each stratum: in R's notation,
    `y ~ score * stratum`. `uniform` adds the group, `nonuniform` then adds the product of group and
    score, and `both` adds the two at once. Estimates are the added term's coefficient, with the
    sign of the reference group. For more than two categories the model is proportional odds
    (French and Miller, 1996), with an intercept for each threshold in each stratum.
    """
    item_count, (score_count, _, category_count) = len(tables), tables.shape[-3:]
    counts = count_by_threshold(tables.reshape(item_count, -1, 2 * score_count, category_count))
    score = np.repeat(np.arange(score_count) / score_count - 0.5, 2)
    reference = np.tile([0.5, -0.5], score_count)
    predictors = np.array([score, reference, score * reference]).T
    null = fit_logistic(predictors[:, :1], counts, start=None)
    uniform = fit_logistic(predictors[:, :2], counts, null.coefficients)
    nonuniform = fit_logistic(predictors, counts, uniform.coefficients)
    undefined = np.full(item_count, np.nan)
    return {
        "uniform": _make_chi_square_test(
            uniform.last_coefficient, uniform.last_se, null.deviance - uniform.deviance, df=1
        ),
        "nonuniform": _make_chi_square_test(
            nonuniform.last_coefficient / score_count,
            nonuniform.last_se / score_count,
            uniform.deviance - nonuniform.deviance,
            df=1,
        ),
        "both": _make_chi_square_test(
            undefined, undefined, null.deviance - nonuniform.deviance, df=2
        ),
    }


def purified(test: Callable[[Mask | None], DifTest], passes: int, alpha: float = 0.05) -> DifTest:
    """Repeat `test` with the unflagged items as anchors, until they stay the same.

    `test` takes the anchors. If fewer than `MIN_ANCHORS` are left, all items are used.
    """
    result = test(None)
    anchors = np.ones(len(result.p_value), bool)
    for _ in range(passes):
        new_anchors = ~(result.p_value < alpha)
        if new_anchors.sum() < MIN_ANCHORS:
            new_anchors[:] = True
        if (new_anchors == anchors).all():
            break
        anchors = new_anchors
        result = test(anchors)
    return result


def _estimate_common_log_odds_ratio(counts: Floats, n: Floats) -> tuple[Floats, Floats]:
    """Return the estimate and its SE, in the notation of Robins, Breslow and Greenland (1986)."""
    (b, a), (d, c) = counts
    r, s, p = a * d / n, b * c / n, (a + d) / n
    pr, ps, r, s = (term.sum(axis=1) for term in (p * r, p * s, r, s))
    variance = (pr / r**2 + (ps + r - pr) / (r * s) + (s - ps) / s**2) / 2
    is_finite = r * s > 0
    return np.where(is_finite, np.log(r / s), np.nan), np.where(
        is_finite, np.sqrt(variance), np.nan
    )


def _make_chi_square_test(estimate: Floats, se: Floats, statistic: Floats, df: int) -> DifTest:
    """`df` is 1 or 2, where the upper tail has a closed form."""
    statistic = np.maximum(statistic, 0)
    p_values = np.exp(-statistic / 2) if df == 2 else list(map(math.erfc, np.sqrt(statistic / 2)))
    return DifTest(estimate, se, statistic, np.asarray(p_values))
