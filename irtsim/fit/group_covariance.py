"""The covariance of the estimates of a fit with several groups, or with fixed items."""

from collections.abc import Sequence

import numpy as np

from irtsim.arrays import Floats, Mask
from irtsim.fit.covariance import (
    add_prior_information,
    check_parameter_count,
    compute_item_covariances,
    compute_observed_information,
    factor_covariance,
)
from irtsim.fit.group_objective import GroupPoint
from irtsim.fit.parameter_table import SLOPE


def combine_informations(point: GroupPoint, informations: Sequence[Floats]) -> Floats:
    """Return minus the Hessian of the objective, from each group's observed information.

    It covers the table's cells, and then the estimated means and SDs.
    """
    problem, table = point.problem, point.table
    total = np.zeros((len(point.position), len(point.position)))
    for group, (group_point, information) in enumerate(
        zip(point.points, informations, strict=True)
    ):
        converted = point.apply_chain_rule(point.apply_chain_rule(information, group).T, group)
        # The standardised cells have second derivatives of 1 by a slope and the mean or SD.
        gradient = group_point.gradient.reshape(group_point.items.shape)
        second_order = np.array([gradient[table.intercept_rows].sum(axis=0), gradient[SLOPE]])
        converted[-2:, : gradient.shape[1]] -= second_order
        converted[: gradient.shape[1], -2:] -= second_order.T
        entries = problem.entries[group]
        total[entries[:, None], entries] += converted
    if table.priors:
        add_prior_information(total, table, point.block)
    is_kept = np.ones(len(total), bool)
    is_kept[point.items.size :][: problem.free_latent.start] = False
    return total[is_kept][:, is_kept]


def factor_group_covariance(
    point: GroupPoint, informations: Sequence[Floats], frozen_columns: Mask
) -> tuple[Floats, Floats]:
    """As `factor_covariance`. The second result has shape (errors, groups, 2)."""
    information = combine_informations(point, informations)
    item_weights, free_weights = factor_covariance(information, point.table, frozen_columns)
    latent_weights = np.zeros((len(free_weights), point.latent.size))
    latent_weights[:, point.problem.free_latent] = free_weights
    return item_weights, latent_weights.reshape(len(free_weights), -1, 2)


def compute_group_covariances(point: GroupPoint, runaway: Mask) -> tuple[Floats, Floats]:
    """Return `Covariances.items`, and that of each group's (mean, SD), on the result's scale."""
    table, problem = point.table, point.problem
    check_parameter_count(table)
    frozen_columns = runaway | problem.fixed_columns
    informations = [compute_observed_information(group_point) for group_point in point.points]
    item_weights, latent_weights = factor_group_covariance(point, informations, frozen_columns)
    if table.model.common_slope and problem.has_reference_group:  # The slope is the scale's unit.
        unit_weights = item_weights[:, SLOPE, 0, None, None]
        latent_weights = point.items[SLOPE, 0] * latent_weights + unit_weights * point.latent
    latent_weights = latent_weights.reshape(len(latent_weights), -1)
    of_items = compute_item_covariances(item_weights, table, frozen_columns)
    return of_items, latent_weights.T @ latent_weights
