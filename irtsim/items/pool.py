"""A pool of estimated difficulties, laid out as the Item Response Warehouse's is."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import ndtr

from irtsim.arrays import (
    Floats,
    compute_content_digest,
    read_only,
    reject_missing_codes,
    require_all,
    to_finite_vector,
)

_DRAWS_PER_ITEM = 1_000  # The sample size that IRTsimrel's bandwidth rule sees.


class DifficultyPool:
    """Difficulties and their standard errors, grouped by the data set that they came from.

    A form takes one data set at random, then draws from the normal mixture
    mean_i N(difficulty_i, se_i² + h²). IRTsimrel approximates this distribution by a kernel
    density of 1,000 draws per item, with Silverman's bandwidth h.
    """

    def __init__(self, dataset: Iterable[object], difficulty: ArrayLike, se: ArrayLike) -> None:
        numbers: dict[object, int] = {}
        groups = np.array([numbers.setdefault(name, len(numbers)) for name in dataset])
        difficulty = to_finite_vector(difficulty, "the pool's difficulty", len(groups))
        se = to_finite_vector(se, "the pool's SE", len(groups))
        require_all(se >= 0, se, "the pool's SE", "non-negative")
        reject_missing_codes(difficulty, "the pool's difficulty")
        order = np.argsort(groups, kind="stable")
        self.difficulty, self.se = read_only(difficulty[order]), read_only(se[order])
        self.sizes = read_only(np.bincount(groups))
        self._starts = np.cumsum(self.sizes) - self.sizes
        self.digest = compute_content_digest(self.sizes.astype(float), self.difficulty, self.se)

    def draw_difficulties(self, rng: np.random.Generator, n_forms: int, n_items: int) -> Floats:
        """Return difficulties with shape (forms, items), not yet centred."""
        datasets = rng.integers(len(self.sizes), size=(n_forms, 1))
        rows = self._starts[datasets] + rng.integers(self.sizes[datasets], size=(n_forms, n_items))
        return self.difficulty[rows] + self._component_sds[rows] * rng.standard_normal(rows.shape)

    @cached_property
    def _component_sds(self) -> Floats:
        deviation = self.difficulty - self._repeat_by_item(self._compute_means(self.difficulty))
        sd = np.sqrt(self._compute_means(deviation**2 + self.se**2))
        quartile_sd = (self._compute_quantiles(0.75) - self._compute_quantiles(0.25)) / 1.34
        bandwidth = 0.9 * np.minimum(sd, quartile_sd) * (_DRAWS_PER_ITEM * self.sizes) ** -0.2
        return np.hypot(self.se, self._repeat_by_item(bandwidth))

    def _compute_quantiles(self, p: float) -> Floats:
        """Return each data set's quantile, by bisection of all the mixtures at once."""
        se = np.maximum(self.se, 1e-12)
        low = np.minimum.reduceat(self.difficulty - se, self._starts)
        high = np.maximum.reduceat(self.difficulty + se, self._starts)
        for _ in range(32):
            middle = (low + high) / 2
            below = (
                self._compute_means(ndtr((self._repeat_by_item(middle) - self.difficulty) / se)) < p
            )
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.asarray((low + high) / 2)

    def _compute_means(self, values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values, self._starts) / self.sizes)

    def _repeat_by_item(self, per_dataset: Floats) -> Floats:
        return np.repeat(per_dataset, self.sizes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DifficultyPool) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"DifficultyPool({len(self.difficulty):,} items, {len(self.sizes)} data sets)"
