"""Limited-memory BFGS, preconditioned by the parameter-expanded EM step."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np

from irtsim.arrays import Floats, Mask
from irtsim.fit.objective import Preconditioner
from irtsim.fit.parameter_table import ParameterTable

_TOLERANCE = 1e-6
_MAX_STEP_LENGTH = 0.5
_HISTORY_LENGTH = 25
_MAX_HALVINGS = 25


class SearchPoint(Protocol):
    """The objective at one position: `Point` for one population, `GroupPoint` for several."""

    refresh_distance: ClassVar[float]
    """The total step length over which a search reuses its grid and its preconditioner."""
    position: Floats
    gradient: Floats
    objective: float

    @property
    def table(self) -> ParameterTable: ...

    def apply_step(self, step: Floats) -> Self: ...

    def ensure_adequate_grid(self) -> Self: ...

    def find_runaway_items(self) -> Mask: ...

    def build_preconditioner(self, is_constant: Mask) -> Preconditioner: ...


@dataclass(frozen=True)
class Maximum[P: SearchPoint]:
    """The end of a search. The items in `runaway` were diverging, so the search froze them."""

    point: P
    stationary: bool
    runaway: Mask
    n_iter: int
    remaining_step: Floats
    """The last step that was computed, and not taken."""


def maximise_objective[P: SearchPoint](
    start: P,
    max_iter: int,
    tolerance: float = _TOLERANCE,
    fixed_preconditioner: Preconditioner | None = None,
) -> Maximum[P]:
    """Iterate until no parameter x would change by more than `tolerance` (1 + |x|).

    `fixed_preconditioner` replaces the EM step. The search then ends at the first runaway item.
    """
    table = start.table
    point = start.ensure_adequate_grid()
    history = _History(len(start.position))
    runaway = np.zeros(table.is_fixed.shape[1], dtype=bool)
    is_constant = table.is_fixed
    preconditioner = fixed_preconditioner or point.build_preconditioner(is_constant)
    distance = 0.0  # Since the last refresh.
    for n_iter in range(max_iter + 1):
        step = history.compute_step(point.gradient, preconditioner)
        length = float((np.abs(step) / (1 + np.abs(point.position))).max())
        if length < tolerance:
            return Maximum(point, True, runaway, n_iter, step)
        if n_iter == max_iter:
            break
        next_point = _run_line_search(point, step * min(1.0, _MAX_STEP_LENGTH / length))
        if next_point is None:
            break
        history.add_pair(next_point.position - point.position, point.gradient - next_point.gradient)
        point = next_point
        new_runaway = point.find_runaway_items() & ~runaway
        distance += length
        if new_runaway.any():
            runaway |= new_runaway
            if fixed_preconditioner:
                break
            is_constant = table.mask_constant_cells(runaway)
            history.clear_pairs()
            distance = np.inf
        if distance > point.refresh_distance:
            point = point.ensure_adequate_grid()
            preconditioner = fixed_preconditioner or point.build_preconditioner(is_constant)
            distance = 0.0
    return Maximum(point, False, runaway, n_iter, step)


class _History:
    """The latest steps S, and the decreases Y in the gradient over them.

    It stores the directions R⁻¹S, where R is the upper triangle of SYᵀ, so that a step takes a
    fixed number of matrix products (Byrd, Nocedal and Schnabel, 1994, theorem 2.2). No direction
    depends on an older pair, and a pair whose direction is 0 has no effect.
    """

    def __init__(self, n_parameters: int) -> None:
        self._directions, self._decreases = np.zeros((2, _HISTORY_LENGTH, n_parameters))
        self._curvatures = np.zeros(_HISTORY_LENGTH)
        self._pair_count = 0

    def clear_pairs(self) -> None:
        self._directions[:] = 0.0

    def add_pair(self, step: Floats, decrease: Floats) -> None:
        """Replace the oldest pair. If the curvature is not positive, clear the history instead."""
        curvature = step.dot(decrease)
        if not curvature > 0:
            self.clear_pairs()
            return
        direction = step / curvature
        older = self._directions[: self._pair_count]
        older -= older.dot(decrease)[:, None] * direction
        row = self._pair_count % _HISTORY_LENGTH
        self._directions[row] = direction
        self._decreases[row] = decrease
        self._curvatures[row] = curvature
        self._pair_count += 1

    def compute_step(self, gradient: Floats, preconditioner: Preconditioner) -> Floats:
        weights = self._directions.dot(gradient)
        step = preconditioner(gradient - weights.dot(self._decreases))
        step += (self._curvatures * weights - self._decreases.dot(step)).dot(self._directions)
        return step


def _run_line_search[P: SearchPoint](point: P, step: Floats) -> P | None:
    """Halve `step` until it meets Armijo's condition. Return None if it never does."""
    rounding_error = 1e-13 * abs(point.objective)
    for _ in range(_MAX_HALVINGS):
        trial = point.apply_step(step)
        if trial.objective - point.objective >= 1e-4 * step.dot(point.gradient) - rounding_error:
            return trial
        step = step / 2
    return None
