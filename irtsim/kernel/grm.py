"""Graded items (Samejima, 1969): S_k = P(X ≥ k) = logistic(z_k), with increasing thresholds.

With S_0 = 1, and S_k = 0 after the last step, an item of slope 1 has

    P_k = S_k·(1 − S_{k+1})·(1 − exp(z_{k+1} − z_k))        J = Σ S_k(1 − S_k)·(P_{k−1} + P_k)
"""

from collections.abc import Collection

import numpy as np

from irtsim.arrays import Floats, log1p_exp, log_sum_exp
from irtsim.kernel.family import MAX_EXPONENT, Family
from irtsim.kernel.logistic import Logistic
from irtsim.kernel.model import Model
from irtsim.limits import MAX_CATEGORIES
from irtsim.references import SAMEJIMA_1969


class Graded(Family):
    name = "grm"
    models = (Model("grm", "GRM", 3, frozendict(), "graded response", SAMEJIMA_1969),)
    most_categories = MAX_CATEGORIES
    ordered = True

    @staticmethod
    def log_probabilities(z: Floats) -> Floats:
        log_below = -log1p_exp(z)
        log_p = np.zeros((len(z) + 1, *z.shape[1:]))
        log_p[:-1] = log_below
        log_p[1:] += log_below + z
        # A fit's trial step may cross two thresholds. The line search then rejects it for the NaN.
        with np.errstate(divide="ignore", invalid="ignore"):
            log_p[1:-1] += np.log(-np.expm1(z[1:] - z[:-1]))
        return log_p

    @classmethod
    def log_odds_slopes(cls, z: Floats) -> Floats:
        survival = cls.compute_survival(z.copy())
        step = np.arange(len(z))
        with np.errstate(divide="ignore", over="ignore"):
            gap_slopes = 1 / np.expm1(z[:-1] - z[1:])  # Of log(1 − exp(z_{k+1} − z_k)), by z_k.
        slopes = np.zeros((len(z), *z.shape))
        slopes[step, step] = 1 - survival
        slopes[step[:-1], step[:-1]] += gap_slopes
        slopes[step[1:], step[:-1]] = -survival[1:] - gap_slopes
        slopes[0] += survival[0]
        return slopes

    @classmethod
    def prose(cls, parameter_names: Collection[str]) -> str:
        return (
            "On a graded item of slope a and thresholds bₖ, a person of ability θ reached category "
            "k or higher with probability logistic(a(θ − bₖ))."
        )

    @property
    def has_sufficient_total(self) -> bool:
        return self.n_steps == 1

    @staticmethod
    def compute_survival(z: Floats) -> Floats:
        return Logistic.compute_survival(z)

    @classmethod
    def compute_scores(cls, z: Floats) -> Floats:
        survival = cls.compute_survival(z.copy())
        return np.asarray(1 + survival[0] - _add_next_step(survival))

    @classmethod
    def compute_score_slopes(cls, z: Floats) -> Floats:
        survival = cls.compute_survival(z.copy())
        density = survival * (1 - survival)
        return np.asarray(density[0] - _add_next_step(density))

    @classmethod
    def log_information(cls, z: Floats) -> Floats:
        log_p = cls.log_probabilities(z)
        return log_sum_exp(z - 2 * log1p_exp(z) + np.logaddexp(log_p[:-1], log_p[1:]), axis=0)

    @staticmethod
    def compute_information(x: Floats, clip: bool, buffer: Floats | None) -> Floats:
        if clip:
            x.clip(-MAX_EXPONENT, MAX_EXPONENT, out=x)
        density = np.exp2(x, out=x)
        survival = np.add(density, 1.0, out=buffer)
        np.reciprocal(survival, out=survival)
        density *= survival
        density *= survival  # S(1 − S)
        sum_steps = "fs...,fs...->f..."
        total: Floats = density[:, 0] + np.einsum(sum_steps, density[:, 1:], survival[:, :-1])
        total -= np.einsum(sum_steps, density[:, :-1], survival[:, 1:])
        return total


def _add_next_step(values: Floats) -> Floats:
    """Return values[k] + values[k + 1], with 0 after the last step."""
    sums = values.copy()
    sums[:-1] += values[1:]
    return sums
