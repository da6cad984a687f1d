"""The objective (marginal log-likelihood plus log priors), its gradient, and the EM step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from irtsim.arrays import Floats, Mask
from irtsim.fit.grid import NormalGrid, resolve_grid
from irtsim.fit.parameter_table import SLOPE, ParameterTable, Ties
from irtsim.fit.patterns import Patterns
from irtsim.kernel.likelihood import Curves

RUNAWAY_SLOPE = 25.0
RIDGE = 1e-9

type Preconditioner = Callable[[Floats], Floats]
"""An approximate inverse of the information: it maps a gradient to a step."""


@dataclass(frozen=True)
class Problem:
    """The data and the model of a fit. The latent SD is 1, so a tied slope stands for it."""

    patterns: Patterns
    table: ParameterTable
    _derivative_cache: dict[NormalGrid, Floats] = field(default_factory=dict)

    @cached_property
    def ridge(self) -> Floats:
        """Added to each item's information matrix, to keep it invertible."""
        return RIDGE * np.eye(len(self.table.is_fixed))

    def split_position(self, position: Floats) -> tuple[Floats, Floats]:
        """Return the matrix of item parameters, and the regression coefficients."""
        cells = self.table.is_fixed
        return position[: cells.size].reshape(cells.shape), position[cells.size :]

    def get_derivatives(self, curves: Curves, grid: NormalGrid) -> Floats:
        """Return `compute_derivatives`. With a sufficient total they depend only on the grid."""
        if not curves.form.has_sufficient_total:
            return self.compute_derivatives(curves)
        derivatives = self._derivative_cache.get(grid)
        if derivatives is None:
            derivatives = self._derivative_cache[grid] = self.compute_derivatives(curves)
        return derivatives

    def compute_derivatives(self, curves: Curves) -> Floats:
        """Return ∂ log(P_c / P_0) by each row of the table: (rows, steps, abilities, items)."""
        (block,), (z,) = curves.form.blocks, curves.logits
        slopes = block.log_odds_slopes(z, **block.first_parameters)[self.table.derivative_rows]
        by_slope = slopes[: len(z)].sum(axis=0) * curves.abilities[:, None]
        return np.concatenate([[by_slope], slopes])


class Point:
    """The E-step at one position, and the quantities that follow from its expected counts.

    `position` and `gradient` hold the matrix of item parameters row by row, and then any
    regression coefficients.
    """

    refresh_distance: ClassVar[float] = 2e-3  # A larger value moves where runaway items stop.

    def __init__(self, problem: Problem, grid: NormalGrid, position: Floats) -> None:
        self.problem = problem
        self.grid = grid
        self.position = position
        self.items, self.coefficients = problem.split_position(position)
        intercepts = self.items[problem.table.intercept_rows, None]
        logits = intercepts + grid.nodes[:, None] * self.items[SLOPE]
        self.curves = curves = Curves(problem.table.build_form(self.items), grid.nodes, [logits])
        self.probabilities = np.exp(curves.log_p[0][1:])  # Of the categories above 0.
        n_nodes, n_items = self.probabilities.shape[1:]
        self.loglik = 0.0
        self.person_counts = np.zeros(n_nodes)
        self.response_counts = np.zeros((n_nodes, n_items))
        category_counts = np.zeros((n_nodes, curves.form.n_terms))
        coefficient_gradient = np.zeros(len(self.coefficients))
        for rows in problem.patterns:
            posterior, loglik = curves.compute_posterior(
                rows, grid.log_weights, rows.counts, self.coefficients
            )
            self.loglik += float(loglik.dot(rows.counts))
            person_counts = posterior.sum(axis=1)
            self.person_counts += person_counts
            if rows.answered is None:
                self.response_counts += person_counts[:, None]
            else:
                self.response_counts += posterior @ rows.answered
            if curves.form.has_sufficient_total:
                # The derivatives are linear in ability, so only these two moments matter.
                totals = rows.counts.dot(rows.indicators)
                first_moments = grid.nodes.dot(posterior).dot(rows.indicators)
                category_counts += grid.moment_basis.dot((totals, first_moments))
            else:
                category_counts += posterior @ rows.indicators
            if (x := rows.covariates) is not None:
                coefficient_gradient += (grid.nodes @ posterior - x @ self.coefficients) @ x
        # Each category's count minus its expectation: (steps, nodes, items). With a sufficient
        # total, these are valid only in a sum over the nodes against a linear function of ability.
        self._expected_counts = self.response_counts * self.probabilities
        by_step = category_counts.reshape(n_nodes, -1, n_items).swapaxes(0, 1)
        self.residuals = by_step - self._expected_counts

        self.derivatives = problem.get_derivatives(curves, grid)
        item_gradient = np.einsum("psni,sni->pi", self.derivatives, self.residuals)
        self.block = curves.form.blocks[0]
        self.objective = self.loglik + problem.table.add_prior_gradient(self.block, item_gradient)
        self.gradient: Floats = np.concatenate([item_gradient.ravel(), coefficient_gradient])

    @property
    def table(self) -> ParameterTable:
        return self.problem.table

    @property
    def node_count(self) -> int:
        return len(self.grid.nodes)

    def apply_step(self, step: Floats) -> Point:
        return Point(self.problem, self.grid, self.position + step)

    def ensure_adequate_grid(self) -> Point:
        """Return this point, evaluated again on a finer or wider grid if it needs one."""
        grid = self.grid.refine_for_curves(self.curves).extend_for_posterior(self.person_counts)
        if grid is self.grid:
            return self
        grid, _ = resolve_grid(self.curves.form, grid)
        return Point(self.problem, grid, self.position).ensure_adequate_grid()

    def find_runaway_items(self) -> Mask:
        is_runaway: Mask = np.abs(self.items[SLOPE]) > RUNAWAY_SLOPE
        if self.table.parameters:
            (z,) = self.curves.logits
            is_runaway |= self.block.find_unidentified_items(z, self.response_counts)
        return is_runaway

    @property
    def mean_derivatives(self) -> Floats:
        """The expectation of `derivatives` over the categories: (rows, nodes, items)."""
        return np.asarray(np.einsum("psni,sni->pni", self.derivatives, self.probabilities))

    @cached_property
    def item_information(self) -> Floats:
        """Each item's Fisher information if abilities were known: (items, rows, rows).

        It includes no prior.
        """
        centred = self.derivatives - self.mean_derivatives[:, None]
        weighted = self.derivatives * self._expected_counts
        information: Floats = np.einsum("psni,qsni->ipq", weighted, centred)
        return information

    def build_preconditioner(self, is_constant: Mask) -> Preconditioner:
        """Return the map from a gradient to the parameter-expanded EM step, to first order.

        Plain EM converges slowly along two directions, a shift and a stretch of the ability scale,
        at a rate near the test's reliability. Expansion (Liu, Rubin and Wu, 1998) also fits the
        latent mean and SD, with informations N and 2N, and folds them back into the items.

        The step keeps the table's ties, and is 0 in the cells `is_constant`.
        """
        problem, table = self.problem, self.table
        information = self.item_information + problem.ridge
        table.add_prior_curvature(self.block, information, clip=True)
        solve_items = build_item_solver(information, table.ties)
        person_count = self.person_counts.sum()
        expansions = np.zeros((2, len(self.position)))
        item_shift, _ = problem.split_position(expansions[0])
        item_stretch, coefficient_stretch = problem.split_position(expansions[1])
        slope = np.where(is_constant[SLOPE], 0.0, self.items[SLOPE])
        item_shift[table.intercept_rows] = item_stretch[SLOPE] = slope
        coefficient_stretch -= self.coefficients
        expansion_steps = expansions / [[person_count], [2 * person_count]]

        def compute_step(gradient: Floats) -> Floats:
            step: Floats = expansions.dot(gradient).dot(expansion_steps)
            item_step, coefficient_step = problem.split_position(step)
            item_gradient, coefficient_gradient = problem.split_position(gradient)
            item_step += solve_items(item_gradient.T[:, :, None])[:, :, 0].T
            item_step[is_constant] = 0.0
            coefficient_step += coefficient_gradient / person_count
            return step

        return compute_step


def build_item_solver(
    information: Floats, ties: Ties | None, *, hold_ties: bool = False
) -> Callable[[Floats], Floats]:
    """Return the map from right sides to Newton steps, both items by rows by systems.

    The steps keep `ties`, by eliminating each item's free rows (Schur). With `hold_ties`, the tied
    coordinates do not change.
    """
    if ties is None:
        return _invert_matrices(information).__matmul__
    count, _, basis = ties
    if basis is not None:
        information = basis.T @ information @ basis
    inverse = np.zeros(information.shape)
    inverse[:, count:, count:] = _invert_matrices(information[:, count:, count:])
    # Each item's change for a unit of each tied coordinate, if its free rows stay at their optimum.
    directions = np.eye(information.shape[1], count) - inverse @ information[:, :, :count]
    tied_inverse = np.zeros((count, count))
    if not hold_ties:
        tied_inverse = _invert_matrices((information[:, :count] @ directions).sum(axis=0))
    if basis is not None:
        inverse, directions = basis @ inverse @ basis.T, basis @ directions
    tied_weights = tied_inverse @ directions.reshape(-1, count).T

    def solve_items(right_sides: Floats) -> Floats:
        tied_step = tied_weights.dot(right_sides.reshape(tied_weights.shape[1], -1))
        return np.asarray(inverse @ right_sides + directions @ tied_step)

    return solve_items


def _invert_matrices(matrices: Floats) -> Floats:
    """As `np.linalg.inv`, without its overhead for matrices of one entry."""
    return 1 / matrices if matrices.shape[-1] == 1 else np.linalg.inv(matrices)
