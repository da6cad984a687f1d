"""Partial-credit items (Masters, 1982; Muraki, 1992): P(X = k) ∝ exp(z_1 + … + z_k).

Thresholds may come in any order. At slope 1 an item's information is the variance of its score.
"""

from collections.abc import Collection
from typing import ClassVar

import numpy as np

from irtsim.arrays import Floats, log_sum_exp
from irtsim.kernel.family import LOG2_E, MAX_EXPONENT, Family, StartingValues
from irtsim.kernel.model import TIED, Model
from irtsim.limits import MAX_CATEGORIES
from irtsim.references import MASTERS_1982, MURAKI_1992


class PartialCredit(Family):
    name = "gpcm"
    models: ClassVar[tuple[Model, ...]] = (
        Model("pcm", "PCM", 2, frozendict(slope=TIED), "partial credit", MASTERS_1982),
        Model("gpcm", "GPCM", 3, frozendict(), "generalized partial credit", MURAKI_1992),
    )
    most_categories = MAX_CATEGORIES

    @staticmethod
    def log_probabilities(z: Floats) -> Floats:
        sums = _accumulate_logits(z)
        return sums - log_sum_exp(sums, axis=0)

    @staticmethod
    def log_odds_slopes(z: Floats) -> Floats:
        is_passed = np.triu(np.ones((len(z), len(z))))
        return np.broadcast_to(
            is_passed.reshape(is_passed.shape + (1,) * (z.ndim - 1)), (len(z), *z.shape)
        )

    @classmethod
    def prose(cls, parameter_names: Collection[str]) -> str:
        return (
            "On a partial-credit item of slope a and thresholds bₖ, the log odds of category k "
            "against k − 1 were a(θ − bₖ) for a person of ability θ."
        )

    @property
    def has_sufficient_total(self) -> bool:
        return True

    @property
    def steepness(self) -> Floats:
        """Reversed steps act as one step with the sum of their slopes.

        The bound for ordered steps follows from Schoenberg (1955).
        """
        is_ordered = (np.diff(self.thresholds) >= 0).all(axis=2)
        return self.slope * np.where(is_ordered, (self.n_steps + 1) / 2, self.n_steps)

    @staticmethod
    def compute_survival(z: Floats) -> Floats:
        tail_sums = _compute_odds(np.multiply(z, LOG2_E, out=z))
        for category in range(len(z), 0, -1):
            tail_sums[category - 1] += tail_sums[category]
        return np.asarray(tail_sums[1:] / tail_sums[0])

    @staticmethod
    def compute_scores(z: Floats) -> Floats:
        return np.arange(1.0, len(z) + 1).reshape(-1, *(1,) * (z.ndim - 1))

    @staticmethod
    def compute_score_slopes(z: Floats) -> Floats:
        return np.zeros((1,) * z.ndim)

    @staticmethod
    def compute_information(x: Floats, clip: bool, buffer: Floats | None) -> Floats:
        odds = _compute_odds(np.negative(x, out=x).swapaxes(0, 1))
        flat_odds = odds.reshape(len(odds), -1)
        category = np.arange(len(odds), dtype=float)
        # The variance as a sum over pairs of categories, Σ p·p′·(k − k′)², has no cancellation.
        distances = np.subtract.outer(category, category) ** 2 / 2
        pair_sums = np.einsum("kn,kn->n", distances @ flat_odds, flat_odds)
        return np.asarray(pair_sums / np.square(flat_odds.sum(axis=0))).reshape(odds.shape[1:])

    @classmethod
    def get_starting_values(
        cls, proportions: Floats, slope: float, prior_modes: frozendict[str, float]
    ) -> StartingValues:
        n_steps = len(proportions) - 1
        mean_score = np.arange(n_steps + 1) @ proportions
        centred_steps = np.arange(n_steps)[:, None] - (mean_score - 0.5)
        # Adjacent categories discriminate less than the two halves of a dichotomised scale.
        slope /= n_steps**0.45
        intercepts = np.log(proportions[1:] / proportions[:-1]) - 0.3 * slope**2 * centred_steps
        return StartingValues(slope, intercepts, frozendict())


def _accumulate_logits(z: Floats) -> Floats:
    """Return the cumulative sums of `z` along its first axis, starting with 0."""
    sums = np.empty((len(z) + 1, *z.shape[1:]))
    sums[0] = 0.0
    for step, logits in enumerate(z):  # Faster than cumsum along the first axis.
        np.add(sums[step], logits, out=sums[step + 1])
    return sums


def _compute_odds(x: Floats) -> Floats:
    """Return each category's odds against the most probable one, from logits in base 2."""
    sums = _accumulate_logits(x)
    sums -= sums.max(axis=0)
    return np.exp2(sums.clip(-MAX_EXPONENT, 0.0, out=sums), out=sums)
