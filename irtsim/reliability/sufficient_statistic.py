"""Exact means over response patterns, where the weighted total s = Σ aᵢxᵢ is sufficient.

The distribution of s at one ability is the convolution of the items' distributions, computed here
on a lattice. Its marginal distribution is that times a smooth function of s, and every score is
also a function of s.
"""

import math
from collections.abc import Callable

import numpy as np
lazy from scipy.interpolate import make_interp_spline

from irtsim.arrays import Floats, iter_blocks
from irtsim.kernel.likelihood import Curves, Rows, encode_patterns
from irtsim.reliability.posterior import Posteriors

_STENCIL = np.arange(4.0)
_LAGRANGE = np.linalg.inv(np.vander(_STENCIL))
# The largest −log(probability) that one convolution represents without underflow.
_SAFE_LOG = 400.0


def compute_means_by_total(
    posteriors: Posteriors, scorer: Callable[[Rows], Floats], exact: bool
) -> Floats:
    """Return the means of `scorer`'s values over the marginal distribution of s."""
    form = posteriors.form
    slopes = np.concatenate([block.slope[0] for block in form.blocks])
    max_total = float(form.slope[0] @ (form.n_categories - 1))
    if np.ptp(slopes) == 0:
        spacing = float(slopes[0])
    else:
        spacing = max_total / (max(1024, 16 * form.n_terms) * (16 if exact else 1))
    anchors = Curves(form, _choose_anchors(posteriors, max_total))
    distributions = _compute_total_distributions(anchors, spacing)
    totals: Floats = spacing * np.arange(distributions.shape[1], dtype=np.float64)
    # No attainable total lies this close to the maximum, and above the maximum a heavy tail's
    # integrals diverge.
    totals[totals > max_total - slopes.min() / 2] = max_total
    perfect = encode_patterns(form.n_categories[None] - 1, form)[0] / max_total

    def evaluate_totals(total_values: Floats) -> Floats:
        # Only the total matters, so use a fractional pattern: a multiple of the perfect one.
        parts = (
            Rows.from_patterns(np.outer(total_values[block], perfect))
            for block in iter_blocks(len(total_values), posteriors.block_size)
        )
        return np.hstack(
            [
                np.vstack([posteriors.compute_log_probabilities(rows), scorer(rows)])
                for rows in parts
            ]
        )

    # At each anchor, the log-likelihood of such a pattern is linear in s.
    at_zero, at_one = anchors.log_likelihood(
        Rows.from_patterns(np.outer([0, 1], perfect)), np.zeros(())
    ).T
    nearest = np.abs(distributions).argmax(axis=0)
    anchor_probabilities = distributions[nearest, np.arange(len(totals))]
    with np.errstate(divide="ignore"):
        log_count = (
            np.log(np.abs(anchor_probabilities))
            - at_zero[nearest]
            - (at_one - at_zero)[nearest] * totals
        )
    values = _interpolate_totals(evaluate_totals, totals, log_count, exact)
    probabilities = np.sign(anchor_probabilities) * np.exp(log_count + values[0])
    return np.asarray(values[1:] @ probabilities / probabilities.sum())


def _choose_anchors(posteriors: Posteriors, max_total: float) -> Floats:
    """Return abilities such that each total's probability is far from underflow at one of them."""
    low, high = np.clip(posteriors.form.span, *np.sort(posteriors.rule.nodes)[[0, -1]])
    centre = np.clip(posteriors.prior_mean, low, high)
    gap = min(2 * _SAFE_LOG / max_total, 1e9)
    below, above = (
        max(math.ceil(distance / gap - 0.5), 0) for distance in (centre - low, high - centre)
    )
    return np.asarray(centre + gap * np.arange(-below, above + 1))


def _compute_total_distributions(anchors: Curves, spacing: float) -> Floats:
    """Return the distribution of s on the lattice, at each anchor ability.

    A mass between lattice points is split among four of them by cubic Lagrange weights.
    """
    items: list[tuple[list[int], Floats, Floats]] = []
    for block, log_p in zip(anchors.form.blocks, anchors.log_p, strict=True):
        positions = np.outer(block.slope[0] / spacing, np.arange(1, block.n_steps + 1))
        starts = np.maximum(np.floor(positions + 1e-9) - 1, 0)
        shares = ((positions - starts)[..., None] ** _STENCIL[::-1] @ _LAGRANGE).round(14)
        items += zip(starts.astype(int).tolist(), shares, np.exp(log_p).T, strict=True)
    # Convolving the smallest offsets first keeps the arrays short.
    items.sort(key=lambda item: item[0][-1])
    distributions = []
    for anchor in range(len(anchors.abilities)):
        distribution = np.zeros(1 + sum(item[0][-1] + 3 for item in items))
        size = 1
        distribution[0] = 1.0
        for offsets, weights, probabilities in items:
            convolved = [
                np.convolve(distribution[:size], stencil * probability)
                for stencil, probability in zip(weights, probabilities[anchor, 1:], strict=True)
            ]
            distribution[:size] *= probabilities[anchor, 0]
            for offset, part in zip(offsets, convolved, strict=True):
                distribution[offset : offset + size + 3] += part
            size += offsets[-1] + 3
        distributions.append(distribution)
    return np.array(distributions)


def _interpolate_totals(
    evaluate_totals: Callable[[Floats], Floats], totals: Floats, log_count: Floats, exact: bool
) -> Floats:
    """Interpolate `evaluate_totals` by a spline, but evaluate it where that is inaccurate."""

    n_knots, tolerance = (384, 1e-7) if exact else (64, 1e-4)
    if len(totals) <= 2 * n_knots:
        return evaluate_totals(totals)
    knots = totals[-1] * (1 - np.cos(np.linspace(0, np.pi, n_knots + 1))) / 2
    knot_values = evaluate_totals(knots)
    values = make_interp_spline(knots, knot_values, axis=1)(totals)
    # The knots are equally spaced in angle, so fourth differences estimate the spline's error.
    misfit = np.pad(np.abs(np.diff(knot_values, 4)).max(axis=0) / 64, 2, mode="edge")
    cell = np.searchsorted(knots[1:-1], totals)
    weighted_error = np.maximum(misfit[1:], misfit[:-1])[cell] * np.exp(
        np.minimum(log_count + values[0], 0)
    )
    order = np.argsort(weighted_error)
    recomputed = order[np.cumsum(weighted_error[order]) > tolerance]
    if len(recomputed):
        values[:, recomputed] = evaluate_totals(totals[recomputed])
    return np.asarray(values)
