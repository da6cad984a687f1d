"""The likelihood of response patterns for one form, at many abilities.

A pattern is a row of indicators: for each block, for each category above 0, for each item.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Floats, Mask
from irtsim.kernel.family import LOG2_E, append_ones
from irtsim.kernel.forms import Forms

_NEGLIGIBLE_LOG = -100.0  # Smaller terms are clipped to this, because denormals are slow.
_SAFE_LOG = -300.0  # A probability above exp(this) can be squared without rescaling.
_MAX_LOG_RANGE = 500.0  # Below this, exp(±x) neither overflows nor is denormal.
_MIN_ROWS_FOR_POWERS = 150  # With fewer rows, an exponential for every term is faster.


class Rows(NamedTuple):
    """Patterns, each of which stands for `counts` persons. Items are in the order of the blocks."""

    indicators: Floats
    answered: Floats | None
    """Rows by items, or None if no response is missing."""
    counts: Floats
    covariates: Floats | None = None

    @classmethod
    def from_patterns(cls, patterns: NDArray[Any]) -> Rows:
        """Return complete `patterns`, with one person for each."""
        return cls(patterns.astype(float, copy=False), None, np.ones(len(patterns)))

    def sum_answered(self, terms: Floats) -> Floats:
        """Sum `terms`, abilities by items, over the items that each row answered."""
        if self.answered is None:
            return np.asarray(terms.sum(axis=1, keepdims=True))
        return np.asarray(terms @ self.answered.T)


def encode_patterns(categories: NDArray[Any], forms: Forms) -> Mask:
    """Convert categories, persons by items, to patterns."""
    parts = [
        categories[:, columns] == category
        for block, columns in zip(forms.blocks, forms.columns, strict=True)
        for category in range(1, block.n_steps + 1)
    ]
    return np.asarray(join_columns(parts))


def join_columns(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """As `np.hstack`, but a single part is not copied."""
    return parts[0] if len(parts) == 1 else np.hstack(parts)


class Curves:
    """A form's response curves at some abilities. Each list has an entry for each block."""

    def __init__(self, form: Forms, abilities: Floats, logits: list[Floats] | None = None) -> None:
        """`logits` are each block's `compute_logits(abilities)`, if the caller has them."""
        self.form = form
        self.abilities = abilities
        self.logits = logits or [block.compute_logits(abilities) for block in form.blocks]
        self.log_p = [
            block.log_probabilities(z, **block.first_parameters)
            for block, z in zip(form.blocks, self.logits, strict=True)
        ]
        self._log_p_zero = join_columns([log_p[0] for log_p in self.log_p])

    @cached_property
    def _log_odds(self) -> Floats:
        return self._compute_log_odds(slice(None))

    def _compute_log_odds(self, nodes: int | slice) -> Floats:
        """Return the log odds of each of a pattern's indicators against its item's category 0."""
        return join_columns(
            [category[nodes] - log_p[0, nodes] for log_p in self.log_p for category in log_p[1:]]
        )

    @cached_property
    def information(self) -> Floats:
        """Each item's information, with shape (abilities, items)."""
        parts = []
        for block, z in zip(self.form.blocks, self.logits, strict=True):
            parameters = {name: block.first_parameters[name] for name in block.active_parameters}
            terms = block.compute_information(z[None] * -LOG2_E, True, None, **parameters)[0]
            parts.append(block.slope[0] ** 2 * terms)
        return join_columns(parts)

    @cached_property
    def warm_excess(self) -> Floats:
        """Each item's H − J′ (see `wle`): minus the covariance of its scores with their slopes."""
        parts = []
        for block, z, log_p in zip(self.form.blocks, self.logits, self.log_p, strict=True):
            scores, mean, _, _ = block.compute_warm_terms(z, **block.first_parameters)
            score_slopes = block.compute_score_slopes(z, **block.first_parameters)
            terms = np.exp(log_p[1:]) * (mean - scores) * score_slopes
            parts.append(block.slope[0] ** 3 * terms.sum(axis=0))
        return join_columns(parts)

    def log_likelihood(self, rows: Rows, offset: Floats) -> Floats:
        """Return each row's log-likelihood plus `offset`, with shape (abilities, rows)."""
        offset = rows.sum_answered(self._log_p_zero) + offset
        if not self.form.has_sufficient_total:
            total: Floats = self._log_odds @ rows.indicators.T
            total += offset
            return total
        # The result is a product of three terms by row and three by ability.
        by_row = np.empty((3, len(rows.counts)))
        by_ability = np.empty((3, len(self.abilities)))
        by_row[0], by_row[1], by_ability[0] = self._compute_linear_log_odds(rows)
        by_ability[1] = 1.0
        if rows.answered is not None:
            return np.asarray(by_ability[:2].T.dot(by_row[:2]) + offset)
        by_ability[2:] = offset.T
        by_row[2] = 1.0
        return np.asarray(by_ability.T.dot(by_row))

    def _compute_linear_log_odds(self, rows: Rows) -> tuple[Floats, Floats, Floats]:
        """Return each row's slope and intercept, and the abilities centred on the one nearest 0.

        With a sufficient total, a row's log odds are linear in ability, with that total as slope.
        """
        centre = np.abs(self.abilities).argmin()
        totals = rows.indicators.dot(self.form.total_weights)
        intercepts = rows.indicators.dot(self._compute_log_odds(int(centre)))
        return totals, intercepts, self.abilities - self.abilities[centre]

    def compute_posterior(
        self,
        rows: Rows,
        log_weights: Floats,
        mass: Floats | float = 1.0,
        coefficients: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """Return each row's posterior, which sums to its `mass`, and its marginal log-likelihood.

        The abilities must be equally spaced. With `coefficients`, `log_weights` must be a standard
        normal's. Each row's prior mean is then the product of its covariates and the coefficients.
        """
        if rows.covariates is None or coefficients is None:
            joint, log_scale = self._compute_scaled_joint(rows, log_weights)
        else:
            means = rows.covariates @ coefficients
            log_joint = self.log_likelihood(rows, log_weights[:, None])
            log_joint += append_ones(self.abilities).T @ np.array([means, -(means**2) / 2])
            joint, log_scale = _exponentiate_columns(log_joint)
        total = joint.sum(axis=0)
        joint *= mass / total
        return joint, log_scale + np.log(total)

    def _compute_scaled_joint(self, rows: Rows, log_weights: Floats) -> tuple[Floats, Floats]:
        """Return likelihood times weight, divided by a scale for each row, and that scale's log.

        For complete rows with a sufficient total t, it is exp(tθ) times a function of θ alone.
        Over equally spaced θ, exp(tθ) is a geometric sequence, which needs two exponentials a row.
        """
        is_geometric = rows.answered is None and self.form.has_sufficient_total
        if is_geometric and len(rows.counts) >= _MIN_ROWS_FOR_POWERS:
            totals, intercepts, abilities = self._compute_linear_log_odds(rows)
            lowest, highest = totals.min(), totals.max()
            midrange = (lowest + highest) / 2  # Centring the totals halves their exponents.
            log_factors = self._log_p_zero.sum(axis=1) + log_weights + midrange * abilities
            max_log_factor = log_factors.max()
            log_factors -= max_log_factor
            max_exponent = (highest - midrange) * max(-abilities[0], abilities[-1])
            if max_exponent + max(max_exponent, -log_factors.min()) < _MAX_LOG_RANGE:
                joint = _exponentiate_products(abilities, totals - midrange)
                joint *= np.exp(log_factors)[:, None]
                return joint, intercepts + max_log_factor
        return _exponentiate_columns(self.log_likelihood(rows, log_weights[:, None]))


def _exponentiate_columns(logs: Floats) -> tuple[Floats, Floats]:
    """Return exp(`logs` − shift), in place, and each column's shift, which prevents underflow."""
    shift = np.zeros(())
    if not logs.min() > _SAFE_LOG:
        shift = logs.max(axis=0)
        logs -= shift
        logs.clip(_NEGLIGIBLE_LOG, 0.0, out=logs)
    return np.exp(logs, out=logs), shift


def _exponentiate_products(abilities: Floats, totals: Floats) -> Floats:
    """Return exp(θt), equally spaced `abilities` by `totals`. Each pass doubles the rows filled."""
    count = len(abilities)
    powers = np.empty((count, len(totals)))
    np.exp(abilities[0] * totals, out=powers[0])
    ratio = np.exp((abilities[-1] - abilities[0]) / (count - 1) * totals)
    filled = 1
    while 2 * filled < count:
        np.multiply(powers[:filled], ratio, out=powers[filled : 2 * filled])
        ratio *= ratio
        filled *= 2
    np.multiply(powers[: count - filled], ratio, out=powers[filled:])
    return powers
