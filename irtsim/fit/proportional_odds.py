"""The terms by which a proportional-odds likelihood differs from that of binary regressions.

With logit P(y > k) = z_k = d_k + x'b and F the logistic function,

    log P(y = k) = log F(z_{k-1}) + log F(-z_k) + log(1 - exp(-(d_{k-1} - d_k))).

The first two terms are those of a binary regression of category k + 1 against category k, for each
threshold k. The third depends only on the gap between two adjacent intercepts (McCullagh, 1980).
"""

from typing import NamedTuple

import numpy as np

from irtsim.arrays import Floats

_MAX_GAP = 60.0  # Under separation a gap grows without limit, and its term is then 0.
_MAX_GAP_REDUCTION = 0.75


class ThresholdCounts(NamedTuple):
    """Arrays whose first axes are items by strata."""

    above: Floats
    """By threshold and row: the responses in the category just above the threshold."""
    adjacent: Floats
    """By threshold and row: the responses in the two categories that the threshold separates."""
    between: Floats
    """By pair of adjacent thresholds: the responses in the category between them."""


def count_by_threshold(tables: Floats) -> ThresholdCounts:
    """Rearrange `tables`, which is items by strata by rows by categories.

    Each stratum's empty categories are dropped, so that its last thresholds may have no responses.
    A stratum whose responses are constant has none at any threshold.
    """
    counts = tables.mT
    is_empty = counts.sum(axis=3) == 0
    if is_empty.any():
        order = np.argsort(is_empty, axis=2, stable=True)
        counts = np.take_along_axis(counts, order[..., None], axis=2)
    above = np.ascontiguousarray(counts[:, :, 1:])
    totals = above.sum(axis=3)
    adjacent = (above + counts[:, :, :-1]) * (totals > 0)[..., None]
    return ThresholdCounts(above, adjacent, totals[..., :-1] * (totals[..., 1:] > 0))


def add_gap_derivatives(
    gradient: Floats, information: Floats, between: Floats, coefficients: Floats
) -> None:
    """Add the gap terms to `gradient` and `information` in place. The intercepts come first."""
    differences = _make_difference_matrix(between, coefficients)
    ratios = 1 / np.expm1(_compute_gaps(between, coefficients))
    gradient += (between * ratios) @ differences
    information += (differences.T * (between * ratios * (1 + ratios))[..., None, :]) @ differences


def compute_gap_deviance(between: Floats, coefficients: Floats) -> Floats:
    """Return each item's sum of the gap terms, times -2."""
    terms = between * np.log(-np.expm1(-_compute_gaps(between, coefficients)))
    return np.asarray(-2 * terms.sum(axis=(1, 2)))


def compute_max_step_fraction(between: Floats, coefficients: Floats, step: Floats) -> Floats:
    """Return, for each item, the fraction of `step` (at most 1) that keeps intercepts in order."""
    differences = _make_difference_matrix(between, coefficients)
    gaps = np.where(between > 0, coefficients @ differences.T, np.inf)
    reductions = (-(step @ differences.T) / gaps).max(axis=(1, 2))
    return np.asarray(_MAX_GAP_REDUCTION / reductions.clip(min=_MAX_GAP_REDUCTION))


def _make_difference_matrix(between: Floats, coefficients: Floats) -> Floats:
    shape = (between.shape[2], coefficients.shape[2])
    return np.eye(*shape) - np.eye(*shape, k=1)


def _compute_gaps(between: Floats, coefficients: Floats) -> Floats:
    gaps = coefficients @ _make_difference_matrix(between, coefficients).T
    return np.where(between > 0, gaps, _MAX_GAP).clip(max=_MAX_GAP)
