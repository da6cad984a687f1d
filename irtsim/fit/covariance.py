"""The covariance of the estimates, from the observed information (Louis, 1982)."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from irtsim.arrays import Floats, Mask
from irtsim.fit.objective import Point
from irtsim.fit.parameter_table import SLOPE, ParameterTable, Ties
from irtsim.kernel.family import Family, append_ones
from irtsim.kernel.likelihood import Curves, Rows
from irtsim.limits import check_limit

MAX_PARAMETERS = 4_000  # The information matrix is dense.
_NEGLIGIBLE_POSTERIOR = 1e-9
_DIFFERENCE_STEP = 1e-5


class Covariances(NamedTuple):
    """NaN for fixed cells and frozen items, and everywhere if the maximum is not strict."""

    items: Floats
    """The covariance of each column of the parameter table, with shape (rows, rows, items)."""
    coefficients: Floats
    standardised: Floats
    """The covariance of the coefficients in residual SDs."""


def compute_covariances(point: Point, frozen_items: Mask, centre: Floats) -> Covariances:
    """Return the covariances on the scale whose origin is at the covariates −`centre`."""
    table = point.table
    check_parameter_count(table)
    information = compute_observed_information(point)
    add_prior_information(information, table, point.block)
    weights, standardised = factor_covariance(information, table, frozen_items)
    scaled = standardised
    if len(centre):
        slope = point.items[SLOPE]
        origin, origin_weights = centre @ point.coefficients, standardised @ centre
        shift_weights = weights[:, SLOPE] * origin + origin_weights[:, None] * slope
        weights[:, table.intercept_rows] -= shift_weights[:, None]
        if table.model.common_slope:
            scaled = slope[0] * standardised + weights[:, SLOPE, :1] * point.coefficients
    of_items = compute_item_covariances(weights, table, frozen_items)
    if frozen_items.all():
        scaled = standardised = np.full_like(standardised, np.nan)
    return Covariances(of_items, scaled.T @ scaled, standardised.T @ standardised)


def check_parameter_count(table: ParameterTable) -> None:
    description = "for standard errors, the number of parameters"
    check_limit(description, table.is_fixed.size, MAX_PARAMETERS)


def compute_observed_information(point: Point) -> Floats:
    """Return minus the Hessian of the log-likelihood, by the entries of `point.position`."""
    information = -_compute_missing_information(point)
    _add_item_blocks(information, _compute_complete_information(point))
    return information


def add_prior_information(information: Floats, table: ParameterTable, block: Family) -> None:
    """Add minus the Hessian of the log priors, at the items `block`, to `information`."""
    if table.priors:
        n_rows, n_items = table.is_fixed.shape
        curvature = np.zeros((n_items, n_rows, n_rows))
        table.add_prior_curvature(block, curvature, clip=False)
        _add_item_blocks(information, curvature)


def _add_item_blocks(information: Floats, blocks: Floats) -> None:
    """Add `blocks`, items by rows by rows, to the entries of each item's cells."""
    n_items, n_rows, _ = blocks.shape
    indices = np.arange(n_rows * n_items).reshape(n_rows, n_items).T
    information[indices[:, :, None], indices[:, None]] += blocks


def factor_covariance(
    information: Floats, table: ParameterTable, frozen_items: Mask
) -> tuple[Floats, Floats]:
    """Return each estimate as weights on independent errors, so that the delta method is linear.

    `information`, which is overwritten, covers the table's cells and then any further parameters.
    The results have shapes (errors, rows, items) and (errors, further parameters). Constant cells
    have weights of 0. Every weight is NaN if the maximum is not strict.
    """
    n_rows, n_items = table.is_fixed.shape
    further = np.arange(n_rows * n_items, len(information))
    # Each cell's index in `information`. Tied cells come to share that of the first item.
    indices = np.arange(n_rows * n_items).reshape(n_rows, n_items)
    is_estimated = ~table.mask_constant_cells(frozen_items)
    if table.ties:
        _merge_tied_cells(information, n_items, table.ties)
        indices[: table.ties.row_count] = indices[: table.ties.row_count, :1]
        is_estimated = is_estimated[table.ties.row_order]
    free = np.append(np.unique(indices[is_estimated]), further)
    undefined = np.full((1, n_rows, n_items), np.nan), np.full((1, len(further)), np.nan)
    if not len(free):
        return undefined
    try:
        root = np.linalg.inv(np.linalg.cholesky(information[np.ix_(free, free)]))
    except np.linalg.LinAlgError:
        return undefined
    weights = root[:, np.searchsorted(free, indices).clip(max=len(free) - 1)]
    weights[:, ~is_estimated] = 0.0
    if table.ties and table.ties.basis is not None:
        weights = table.ties.basis @ weights
    return weights, root[:, len(free) - len(further) :]


def compute_item_covariances(weights: Floats, table: ParameterTable, frozen_items: Mask) -> Floats:
    """Return `Covariances.items` from the cells' `weights` (see `factor_covariance`)."""
    by_item = weights.transpose(2, 1, 0).copy()
    products = (by_item @ by_item.transpose(0, 2, 1)).transpose(1, 2, 0)
    is_estimated = ~(table.is_fixed | frozen_items)
    return np.asarray(np.where(is_estimated[:, None] & is_estimated, products, np.nan))


def _merge_tied_cells(information: Floats, n_items: int, ties: Ties) -> None:
    """Change `information` to the basis of `ties`, and sum each tied row into its first cell."""
    for matrix in (information, information.T):
        if ties.basis is not None:
            cells = matrix[: len(ties.basis) * n_items]
            by_row = cells.reshape(len(ties.basis), -1)
            cells[:] = (ties.basis.T @ by_row).reshape(cells.shape)
        for start in range(0, ties.row_count * n_items, n_items):
            matrix[start] = matrix[start : start + n_items].sum(axis=0)


def _compute_complete_information(point: Point) -> Floats:
    """Return minus the Hessian of each item's log-likelihood, averaged over the posteriors."""
    information = point.item_information.copy()
    if point.curves.form.has_sufficient_total:
        return information
    # The log odds are nonlinear in the parameters, so their second derivatives weigh the residuals.
    problem = point.problem
    for row, step in enumerate(_DIFFERENCE_STEP * np.eye(len(point.items))[:, :, None]):
        upper, lower = (
            problem.compute_derivatives(Curves(problem.table.build_form(items), point.grid.nodes))
            for items in (point.items + step, point.items - step)
        )
        differences = ((upper - lower) * point.residuals).sum(axis=(1, 2))
        information[:, row] -= differences.T / (2 * _DIFFERENCE_STEP)
    return information


def _compute_missing_information(point: Point) -> Floats:
    """Return the posterior covariance of each person's complete-data score, summed over persons.

    A score is the residuals times the log odds' derivatives, so its second moment at a node is the
    product of their two cross-products. The rows of any coefficients come last, and have their
    complete information already subtracted.
    """
    n_rows, n_steps, _, n_items = point.derivatives.shape
    nodes = point.grid.nodes
    total = np.zeros((n_rows, n_items, n_rows, n_items))
    item_block = total.reshape(n_rows * n_items, -1)
    coefficient_rows = np.zeros((len(point.coefficients), len(point.position)))
    for rows in point.problem.patterns:
        posterior, _ = point.curves.compute_posterior(
            rows, point.grid.log_weights, 1.0, point.coefficients
        )
        if point.curves.form.has_sufficient_total and rows.answered is None:
            item_block += _compute_sufficient_covariance(point, rows, posterior)
        else:
            for node, product in _iterate_residual_products(point, rows, posterior):
                cross = product.reshape(n_steps, n_items, n_steps, 1, n_items)
                at_node = point.derivatives[:, :, node]
                half = reduce(np.add, (cross[:, :, k] * at_node[:, k] for k in range(n_steps)))
                for step in range(n_steps):
                    total += at_node[:, step, :, None, None] * half[step]
            means = _compute_mean_scores(point, rows, posterior) * np.sqrt(rows.counts)[:, None]
            item_block -= means.T @ means
        if (x := rows.covariates) is not None:
            centred = posterior * (nodes[:, None] - nodes @ posterior)
            with_items = _compute_mean_scores(point, rows, centred)
            with_coefficients = x * (nodes @ centred - 1)[:, None]
            coefficient_rows += x.T @ np.hstack([with_items, with_coefficients])
    if not len(coefficient_rows):
        return item_block
    return np.block([[item_block, coefficient_rows[:, : len(item_block)].T], [coefficient_rows]])


def _iterate_residual_products(
    point: Point, rows: Rows, posterior: Floats
) -> Iterator[tuple[int, Floats]]:
    """Yield each node with the residuals' cross-product there, weighted by the posteriors."""
    root_weights = np.sqrt(posterior * rows.counts)
    for node, probabilities in enumerate(np.hstack(list(point.probabilities))):
        row_indices = np.flatnonzero(posterior[node] > _NEGLIGIBLE_POSTERIOR)
        if len(row_indices):
            residuals = rows.indicators[row_indices]
            residuals -= probabilities
            if rows.answered is not None:
                residuals *= np.tile(rows.answered[row_indices], len(point.residuals))
            residuals *= root_weights[node, row_indices, None]
            yield node, residuals.T @ residuals


def _compute_sufficient_covariance(point: Point, rows: Rows, posterior: Floats) -> Floats:
    """Return the items' missing information for complete rows with a sufficient total.

    A row's score is then its statistics, times θ for the slopes, minus a function of θ that all
    rows share. So no sum needs a loop over the nodes.
    """
    nodes = point.grid.nodes
    n_steps, _, n_items = point.residuals.shape
    shared = point.mean_derivatives.swapaxes(0, 1).reshape(len(nodes), -1)
    counts = posterior * rows.counts
    # Second moments omit the same nodes as `_iterate_residual_products`. Means use every node.
    truncated = counts * (posterior > _NEGLIGIBLE_POSTERIOR)
    total: Floats = shared.T @ (np.diag(truncated.sum(axis=1)) - counts @ posterior.T) @ shared

    # `statistics`, `cells`, `factors` and `means` have an entry for slopes and one for intercepts.
    statistics = [rows.indicators, rows.indicators]
    if n_steps > 1:
        by_intercept = point.derivatives[1:, :, 0, 0]  # The same at every node and item.
        passed_steps = by_intercept @ rows.indicators.reshape(-1, n_steps, n_items)
        statistics = [passed_steps.sum(axis=1), passed_steps.reshape(len(passed_steps), -1)]
    cells = [slice(n_items), slice(n_items, None)]
    factors = append_ones(nodes)
    means = factors @ posterior
    for q in (0, 1):
        cross = ((truncated * factors[q, :, None] - counts * means[q]) @ statistics[q]).T @ shared
        total[cells[q]] -= cross
        total[:, cells[q]] -= cross.T
    for q, r in ((0, 0), (0, 1), (1, 1)):
        weights = factors[q] * factors[r] @ truncated - rows.counts * means[q] * means[r]
        total[cells[q], cells[r]] += statistics[q].T * weights @ statistics[r]
    total[n_items:, :n_items] = total[:n_items, n_items:].T
    return total


def _compute_mean_scores(point: Point, rows: Rows, posterior: Floats) -> Floats:
    """Return the posterior mean of each row's complete-data score for the item parameters."""
    expected = posterior.T @ point.mean_derivatives
    if rows.answered is not None:
        expected *= rows.answered
    for step, indicators in enumerate(np.hsplit(rows.indicators, point.derivatives.shape[1])):
        expected -= indicators * (posterior.T @ point.derivatives[:, step])
    return -np.hstack(list(expected))
