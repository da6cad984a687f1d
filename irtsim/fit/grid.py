"""The grid of standard normal abilities that a fit or an EAP score integrates over."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irtsim.arrays import Floats
from irtsim.kernel import Forms
from irtsim.kernel.likelihood import Curves

_MIN_STEP = 0.004


@dataclass(frozen=True)
class NormalGrid:
    """The trapezoid rule for a standard normal, which converges geometrically in 1 / step."""

    step: float = 0.6
    half_width: float = 6.0

    @cached_property
    def nodes(self) -> Floats:
        half_count = int(np.ceil(self.half_width / self.step))
        return self.step * np.arange(-half_count, half_count + 1.0)

    @cached_property
    def log_weights(self) -> Floats:
        return np.asarray(np.log(self.step / np.sqrt(2 * np.pi)) - self.nodes**2 / 2)

    @cached_property
    def moment_basis(self) -> Floats:
        """Its product with (m₀, m₁) gives counts n at the nodes with Σ n = m₀ and Σ nθ = m₁.

        The first column selects the node at 0. The second sums to 0, as the grid is symmetric.
        """
        return np.array([self.nodes == 0, self.nodes / self.nodes.dot(self.nodes)]).T

    def refine_for_curves(self, curves: Curves) -> NormalGrid:
        """Return this grid, or a finer one if the test is too steep for it.

        The error is about exp(-2π² s² / step²) for a posterior of SD s, and exp(-2π² / (a step))
        for a curve of slope a. Both are kept below 1e-6.
        """
        min_posterior_sd = (1.0 + curves.information.sum(axis=1).max()) ** -0.5
        max_slope = max(curves.form.steepest, 1.0)
        max_step = max(min(1.15 * min_posterior_sd, 1.0 / max_slope), _MIN_STEP)
        # The margin avoids a new grid at each small increase in the slopes.
        return self if self.step <= max_step else NormalGrid(0.85 * max_step, self.half_width)

    def extend_for_posterior(self, person_counts: Floats) -> NormalGrid:
        """Return this grid, or a wider one if `person_counts` is not negligible at its ends."""
        count_at_ends = person_counts[0] + person_counts[-1]
        if count_at_ends <= 1e-5 + 1e-8 * person_counts.sum():
            return self
        return NormalGrid(self.step, 1.25 * self.half_width)


_INITIAL_GRID = NormalGrid()


def resolve_grid(form: Forms, grid: NormalGrid = _INITIAL_GRID) -> tuple[NormalGrid, Curves]:
    """Refine `grid` until it is fine enough for `form`, and return it with the form's curves."""
    curves = Curves(form, grid.nodes)
    refined = grid.refine_for_curves(curves)
    return (grid, curves) if refined is grid else resolve_grid(form, refined)
