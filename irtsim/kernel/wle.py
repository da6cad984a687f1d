"""Warm's (1989) weighted likelihood estimates.

They solve d log L / dθ + H / (2 J) = 0, where J is the test information and H = Σ P′P″/P. Gaps
between difficulties, or asymptotes, can give the equation several roots. So a scan finds the global
maximum of the weighted likelihood, and the secant method refines it.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Floats
from irtsim.kernel.forms import Forms
from irtsim.kernel.likelihood import Curves, Rows

_MAX_STEPS = 60
_TINY = 1e-300
_ABSENT_LOGITS = 500.0  # A threshold this far from the first marks a category that an item lacks.


def compute_wle(patterns: Iterable[Rows], scan: Curves, tolerance: float = 1e-7) -> Floats:
    """Return the estimate and its standard error for each row, with shape (2, rows).

    `scan` holds the form's curves at its `build_scan_points`.
    """
    return np.hstack(
        [
            _refine_roots(rows, scan.form, tolerance, *_bracket_maxima(rows, scan))
            for rows in patterns
        ]
    )


def build_scan_points(form: Forms) -> Floats:
    """Return the union of a lattice around each threshold, with a spacing that suits its slope.

    The spacings are powers of 2, so that the lattices share their points.
    """
    # A perfect score on n equal items lies log(2n + 1) logits out, and a logit is 2 to 4 spacings.
    half_width = int(4 * (np.log(2 * form.n_items + 1) + 2))
    offsets = np.arange(-half_width, half_width + 1)[:, None, None]
    points = []
    for block in form.blocks:
        thresholds = block.thresholds[0]
        slope = np.maximum(np.abs(block.slope[0, :, None]), 1e-6)
        spacing = 2.0 ** np.floor(np.log2(0.5 / slope))
        lattice = (np.round(thresholds / spacing) + offsets) * spacing
        is_present = np.abs(thresholds - thresholds[:, :1]) * slope < _ABSENT_LOGITS
        points.append(lattice[:, is_present].ravel())
    return np.unique(np.concatenate(points))


def _bracket_maxima(rows: Rows, scan: Curves) -> tuple[Floats, Floats, Floats, Floats]:
    """Return a bracket of each row's maximum, and the vertex and curvature of a parabola there."""
    points = scan.abilities
    information = rows.sum_answered(scan.information) + _TINY
    objective = scan.log_likelihood(rows, np.log(information) / 2)
    if not scan.form.has_sufficient_total:
        # The log weight is the integral of H / 2J, which then differs from log(J) / 2.
        rate = rows.sum_answered(scan.warm_excess) / (2 * information)
        objective[1:] += np.cumsum((rate[1:] + rate[:-1]) / 2 * np.diff(points)[:, None], axis=0)
    neighbours = objective[1:-1].argmax(axis=0) + np.arange(3)[:, None]
    low, middle, high = points[neighbours]
    values = np.take_along_axis(objective, neighbours, axis=0)
    left_slope, right_slope = np.diff(values, axis=0) / (middle - low, high - middle)
    curvature = np.minimum(2 * (right_slope - left_slope) / (high - low), -1e-12)
    vertex = np.clip((low + middle) / 2 - left_slope / curvature, low, high)
    return low, high, vertex, curvature


def _refine_roots(
    rows: Rows,
    form: Forms,
    tolerance: float,
    low: Floats,
    high: Floats,
    theta: Floats,
    curvature: Floats,
) -> Floats:
    """Run the secant method from `theta`, and bisect where a step would leave its bracket."""
    estimates = np.empty((2, len(theta)))
    active_rows = np.arange(len(theta))
    value, information = _evaluate_estimating_function(rows, form, theta, active_rows)
    for _ in range(_MAX_STEPS):
        estimates[:, active_rows] = theta, 1 / np.sqrt(information)
        low, high = np.where(value > 0, theta, low), np.where(value > 0, high, theta)
        proposal = theta - value / curvature
        proposal = np.where((low <= proposal) & (proposal <= high), proposal, (low + high) / 2)
        is_active = np.abs(proposal - theta) > tolerance
        if not is_active.any():
            break
        active_rows, low, high = active_rows[is_active], low[is_active], high[is_active]
        last_theta, last_value = theta[is_active], value[is_active]
        theta = proposal[is_active]
        value, information = _evaluate_estimating_function(rows, form, theta, active_rows)
        curvature = np.minimum((value - last_value) / (theta - last_theta), -1e-12)
    return estimates


def _evaluate_estimating_function(
    rows: Rows, form: Forms, theta: Floats, row_indices: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    """Return Warm's function and the test information for `row_indices`, each at its `theta`."""
    score, information, warm_h = np.zeros((3, len(theta)))
    column = item = 0
    for block in form.blocks:
        slope, n_items = block.slope[0], block.slope.shape[1]
        z = block.compute_logits(theta)
        scores, *terms = block.compute_warm_terms(z, **block.first_parameters)
        if rows.answered is not None:
            answered = rows.answered[row_indices, item : item + n_items]
            terms = [term * answered for term in terms]
        for category_scores in scores:
            indicators = rows.indicators[:, column : column + n_items]
            if category_scores.size == 1:
                score += (indicators @ (category_scores.item() * slope))[row_indices]
            else:
                score += (indicators[row_indices] * category_scores) @ slope
            column += n_items
        item += n_items
        score -= terms[0] @ slope
        information += terms[1] @ slope**2
        warm_h += terms[2] @ slope**3
    information += _TINY
    return score + warm_h / (2 * information), information
