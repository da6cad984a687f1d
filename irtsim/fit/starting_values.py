"""The item parameters from which a fit's search starts."""

import numpy as np

from irtsim.arrays import Floats
from irtsim.fit.fixed_items import FixedItems
from irtsim.fit.grid import resolve_grid
from irtsim.fit.group_objective import GroupPoint
from irtsim.fit.groups import GroupLayout
from irtsim.fit.objective import Point, Problem
from irtsim.fit.parameter_table import SLOPE, ParameterTable
from irtsim.fit.patterns import Patterns
from irtsim.kernel import TIED

_ABSENT_INTERCEPT = -1_000.0  # Times the step's number, it makes a category impossible.


def create_starting_point(problem: Problem) -> Point:
    """Return the point from which the search starts, for one population."""
    patterns, table = problem.patterns, problem.table
    category_counts, response_counts = _count_responses(patterns, table)
    proportions = category_counts / response_counts
    slope = _estimate_common_slope(patterns, proportions)
    items = _compute_item_values(
        table, proportions, response_counts, slope, smooth=table.model.common_steps
    )
    grid, _ = resolve_grid(table.build_form(items))
    covariate_count = 0 if patterns.covariates is None else patterns.covariates.shape[1]
    return Point(problem, grid, np.append(items, np.zeros(covariate_count)))


def create_group_starting_point(layout: GroupLayout, fixed: FixedItems | None) -> GroupPoint:
    """Return the point from which the search starts, at which all groups have one distribution."""
    problem, table = layout.problem, layout.problem.table
    response_counts = np.zeros(len(layout.column_items))
    category_counts = np.zeros((table.n_steps, len(response_counts)))
    slopes, sizes = [], []
    for group, columns in zip(problem.problems, problem.columns, strict=True):
        by_category, by_item = _count_responses(group.patterns, group.table)
        category_counts[:, columns] += by_category
        response_counts[columns] += by_item
        slopes.append(_estimate_common_slope(group.patterns, by_category / by_item))
        sizes.append(by_item.sum())
    slope = float(np.average(slopes, weights=sizes))
    smooth = table.model.common_steps or fixed is not None
    items = _compute_item_values(
        table, category_counts / response_counts, response_counts, slope, smooth=smooth
    )
    latent = _move_to_fixed_scale(items, layout, fixed) if fixed else (0.0, 1.0)
    position = np.append(items, np.tile(latent, len(problem.problems)))
    grids = [
        resolve_grid(group.table.build_form(problem.standardise_items(position, index)))[0]
        for index, group in enumerate(problem.problems)
    ]
    return GroupPoint(problem, position, problem.evaluate_groups(position, grids))


def _move_to_fixed_scale(
    items: Floats, layout: GroupLayout, fixed: FixedItems
) -> tuple[float, float]:
    """Put `items` on the scale of `fixed`, in place, and return ability's mean and SD there."""
    table, is_fixed = layout.problem.table, layout.problem.fixed_columns
    fixed_values = items.copy()
    fixed.write_values(fixed_values, table, layout.column_items)
    mean_slope = fixed_values[SLOPE, is_fixed].mean()
    sd = items[SLOPE, is_fixed].mean() / mean_slope
    has_step = ~table.is_fixed[table.intercept_rows]
    mean = (items - fixed_values)[table.intercept_rows][has_step & is_fixed].mean() / mean_slope
    items[SLOPE] /= sd
    intercepts = items[table.intercept_rows]
    intercepts -= mean * items[SLOPE]
    if table.model.common_steps:
        steps = fixed_values[table.intercept_rows, is_fixed.argmax(), None]
        intercepts[:] = intercepts.mean(axis=0) + steps - steps.mean()
    for name, row in table.parameter_rows.items():
        if table.model.get_constraint(name) is TIED:
            items[row] = fixed_values[row, is_fixed.argmax()]
    items[:, is_fixed] = fixed_values[:, is_fixed]
    return float(mean), float(sd)


def _count_responses(patterns: Patterns, table: ParameterTable) -> tuple[Floats, Floats]:
    """Return the counts of the categories above 0, steps by items, and each item's total count."""
    n_steps, n_items = table.n_steps, table.is_fixed.shape[1]
    category_counts, response_counts = np.zeros(n_steps * n_items), np.zeros(n_items)
    for rows in patterns:
        category_counts += rows.counts @ rows.indicators
        if rows.answered is None:
            response_counts += rows.counts.sum()
        else:
            response_counts += rows.counts @ rows.answered
    return category_counts.reshape(n_steps, n_items), response_counts


def _compute_item_values(
    table: ParameterTable,
    proportions: Floats,
    response_counts: Floats,
    slope: float,
    *,
    smooth: bool,
) -> Floats:
    """Return the table's matrix of values, from the `proportions` of the categories above 0.

    `smooth` is required if an item may have a category that nobody chose.
    """
    is_absent, n_steps = table.is_fixed[table.intercept_rows], table.n_steps
    proportions = np.vstack([1 - proportions.sum(axis=0), np.where(is_absent, 1e-30, proportions)])
    if smooth:
        proportions = (proportions * response_counts + 0.5) / (response_counts + (n_steps + 1) / 2)
    values = np.zeros(table.is_fixed.shape)
    for family, model, columns in table.item_sets:
        modes = {
            term.name: term.prior.mode
            for term in table.priors
            if term.row != SLOPE and model.has_parameter(term.name)
        }
        start = family.get_starting_values(
            proportions[: family.most_categories, columns], slope, frozendict(modes)
        )
        values[SLOPE, columns] = start.slope
        values[1 : 1 + len(start.intercepts), columns] = start.intercepts
        for row, parameter in enumerate(table.parameters, start=1 + n_steps):
            if parameter.name in modes:
                values[row, columns] = parameter.link.apply(start.parameters[parameter.name])
    absent_intercepts = _ABSENT_INTERCEPT * np.arange(1, n_steps + 1)[:, None]
    np.copyto(values[table.intercept_rows], absent_intercepts, where=is_absent)
    return table.apply_ties(values)


def _estimate_common_slope(patterns: Patterns, proportions: Floats) -> float:
    """Return a 2PL's common slope, from the mean correlation between items.

    `proportions` holds the observed ones of the categories above 0, steps by items.
    """
    n_steps, n_items = proportions.shape
    category = np.arange(1.0, n_steps + 1)
    mean = category @ proportions
    sd = np.sqrt(np.maximum(category**2 @ proportions - mean**2, 0.0))
    covariance = max_covariance = 0.0
    for rows in patterns:
        answered = np.ones((1, n_items)) if rows.answered is None else rows.answered
        total = rows.indicators @ category.repeat(n_items)
        item_variances = answered @ sd**2
        covariance += rows.counts @ ((total - answered @ mean) ** 2 - item_variances)
        max_covariance += (rows.counts * ((answered @ sd) ** 2 - item_variances)).sum()
    # A phi coefficient is about 0.55 of the latent correlation, which is a² / (a² + 1.7²). With
    # more categories the attenuation is smaller.
    correlation = covariance / max(max_covariance, 1e-9) / (1 - 0.45 / n_steps)
    correlation = min(max(correlation, 0.05), 0.8)
    return float(1.7 * np.sqrt(correlation / (1 - correlation)))
