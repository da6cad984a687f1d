"""Checks that the responses determine the parameters of a fit.

The likelihood of an unidentified model is flat in some direction, so the search stops at an
arbitrary point and reports convergence. Two items are *linked* if one person answered both, or if
a chain of such pairs joins them. A *component* is a maximal set of linked items.
"""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from irtsim.arrays import Floats, Mask
from irtsim.errors import InputError
from irtsim.fit.covariance import MAX_PARAMETERS, compute_covariances
from irtsim.fit.covariates import Covariates
from irtsim.fit.group_covariance import compute_group_covariances
from irtsim.fit.group_objective import GroupPoint
from irtsim.fit.groups import GroupData, GroupLayout
from irtsim.fit.maximise import Maximum
from irtsim.fit.objective import Point
from irtsim.fit.parameter_table import SLOPE
from irtsim.kernel import Model, find_model

_MIN_VARIANCE_WITHIN_COMPONENTS = 1e-10  # Of a combination of covariates whose variance is 1.
# A diverging coefficient stops at 15 logits or more, with a standard error in the hundreds.
_SUSPECT_RANGE_IN_LOGITS = 8.0
_RUNAWAY_SE_IN_LOGITS = 20.0
_MAX_ITEMS_LISTED = 4


class _Component(NamedTuple):
    items: Mask
    persons: Mask
    has_odd_cycle: bool
    """Whether its pairs of items form a cycle of odd length, as any person's three items do."""


def check_identification(
    answered: Mask | None,
    model: Model,
    covariates: Covariates | None,
    item_names: Sequence[str] | None,
    constant_items: Mask,
) -> None:
    """Raise `InputError` if the pattern of missing responses leaves a parameter unidentified.

    `answered` is persons by non-constant items, or None if no response is missing. `item_names`
    and `constant_items` cover all items. Several components are accepted in themselves, because
    the common distribution of ability puts them on one scale (an equivalent-groups design).
    """
    if answered is None or answered.all(axis=1).any():
        return
    all_names = item_names or [str(index + 1) for index in range(len(constant_items))]
    names = list(compress(all_names, ~constant_items))
    components = list(_find_components(answered))
    if model.common_slope:
        _check_latent_variance(components)
    else:
        _check_slopes(components, model, names)
    if covariates and len(components) > 1:
        _check_coefficients(components, covariates, names)


def check_group_identification(data: GroupData, layout: GroupLayout) -> None:
    """Raise `InputError` unless each group's items are identified and linked to the scale."""
    problem = layout.problem
    all_names = data.item_names or [str(index + 1) for index in range(data.item_count)]
    has_column = np.zeros((len(data.rows), len(layout.column_items)), bool)
    for group, name in enumerate(data.rows):
        columns = problem.columns[group]
        has_column[group, columns] = True
        prefix = f"in the group {name!r:.60}, " if data.has_groups else ""
        # If every slope is given, only the variance needs identifying, as in the Rasch model.
        model = (
            find_model("rasch")[1] if problem.fixed_columns[columns].all() else problem.table.model
        )
        if len(columns) < model.fewest_items:
            raise InputError(
                f"{prefix}a {problem.table.model.name} fit needs at least {model.fewest_items} "
                f"items whose responses vary, but responses has {len(columns)}"
            )
        names = [all_names[item] for item in layout.column_items[columns]]
        answered = problem.problems[group].patterns.answered
        try:
            check_identification(answered, model, None, names, np.zeros(len(names), bool))
        except InputError as error:
            raise InputError(f"{prefix}{error}") from None
    on_scale = has_column[0] if problem.has_reference_group else problem.fixed_columns
    for _ in data.rows:  # A chain of links passes through each group at most once.
        is_linked = has_column[:, on_scale].any(axis=1)
        on_scale = has_column[is_linked].any(axis=0)
    if not is_linked.all():
        group_names = list(data.rows)
        origin = (
            f"the group {group_names[0]!r:.60}" if problem.has_reference_group else "fixed_items"
        )
        raise InputError(
            f"groups: the mean and variance of the group {group_names[is_linked.argmin()]!r:.60} "
            f"are not identified, because no anchor item whose responses vary links it to {origin}"
        )


def has_runaway_groups(maximum: Maximum[GroupPoint]) -> bool:
    """Return whether a group's mean or SD has no finite estimate, as `has_runaway_coefficients`."""
    point = maximum.point
    if point.items.size > MAX_PARAMETERS:
        return False
    # A standardised slope is the group's SD of an item's logit, and an intercept is its mean.
    largest = max(np.abs(group.items[: SLOPE + 2]).max() for group in point.points)
    if largest < _SUSPECT_RANGE_IN_LOGITS:
        return False
    _, covariance = compute_group_covariances(point, maximum.runaway)
    is_rescaled = point.table.model.common_slope and point.problem.has_reference_group
    unit = 1.0 if is_rescaled else np.median(np.abs(point.items[SLOPE]))
    return not unit * np.sqrt(covariance.diagonal().max()) < _RUNAWAY_SE_IN_LOGITS


def has_runaway_coefficients(maximum: Maximum[Point], covariates: Covariates | None) -> bool:
    """Return whether a coefficient has no finite estimate (separation).

    An example is a group that answered every linking item correctly. Standard errors are costly,
    so they are computed only if the fitted means of ability are far apart.
    """
    point = maximum.point
    if covariates is None or point.items.size > MAX_PARAMETERS:
        return False
    mean_slope = np.abs(point.items[SLOPE]).mean()
    if mean_slope * np.ptp(covariates.values @ point.coefficients) < _SUSPECT_RANGE_IN_LOGITS:
        return False
    covariance = compute_covariances(point, maximum.runaway, covariates.centre).standardised
    mean_variances = (covariates.values @ covariance * covariates.values).sum(axis=1)
    # NaN, from a singular information matrix, also counts as a runaway.
    return not mean_slope * np.sqrt(mean_variances.max()) < _RUNAWAY_SE_IN_LOGITS


def _find_components(answered: Mask) -> Iterator[_Component]:
    """Yield each component, by breadth-first search over the items.

    A graph has an odd cycle if and only if an edge joins two vertices at the same depth.
    """
    person_count, item_count = answered.shape
    unvisited = np.ones(item_count, bool)
    while unvisited.any():
        items, persons = np.zeros(item_count, bool), np.zeros(person_count, bool)
        has_odd_cycle = False
        frontier = np.arange(item_count) == unvisited.argmax()
        while frontier.any():
            items |= frontier
            answer_counts = answered[:, frontier].sum(axis=1)
            has_odd_cycle |= bool(answer_counts.max() > 1)
            persons |= answer_counts > 0
            frontier = answered[answer_counts > 0].any(axis=0) & ~items
        unvisited &= ~items
        yield _Component(items, persons, has_odd_cycle)


def _check_latent_variance(components: Sequence[_Component]) -> None:
    """With a common slope, any pair of items that one person answered identifies the variance."""
    if all(component.items.sum() == 1 for component in components):
        raise InputError(
            "responses: no person answered two items whose responses vary, so the latent variance "
            "is not identified. Each row must hold all the responses of one person"
        )


def _check_slopes(components: Sequence[_Component], model: Model, names: Sequence[str]) -> None:
    """A pair of items determines only the product of its loadings.

    Without an odd cycle the items form two sets with no pair inside either, and one set's loadings
    can rise while the other's fall.
    """
    for component in components:
        item_list = _format_items(component, names)
        if (item_count := component.items.sum()) < model.fewest_items:
            raise InputError(
                f"responses: no person answered both {item_list} and any other item whose "
                f"responses vary. A {model.name} fit needs {model.fewest_items} linked items, not "
                f"{item_count}, so the slopes are not identified. Leave out {item_list}"
            )
        if not component.has_odd_cycle:
            raise InputError(
                f"responses: the slopes of {item_list} are not identified, because no person "
                "answered more than two of them and those pairs determine only products of slopes. "
                "Fit a model with a common slope (rasch or pcm)"
            )


def _check_coefficients(
    components: Sequence[_Component], covariates: Covariates, names: Sequence[str]
) -> None:
    """Each component's difficulties absorb its persons' mean, so the covariates must have full
    rank after centring within components."""
    deviations: Floats = np.zeros_like(covariates.values)
    for component in components:
        values = covariates.values[component.persons]
        deviations[component.persons] = values - values.mean(axis=0)
    variances, directions = np.linalg.eigh(deviations.T @ deviations / len(deviations))
    if variances[0] > _MIN_VARIANCE_WITHIN_COMPONENTS:
        return
    # Name the covariate with the greatest standardised weight in the unidentified combination.
    column_sds = np.linalg.norm(np.linalg.inv(covariates.basis), axis=0)
    weights = covariates.basis @ directions[:, 0] * column_sds
    first, second = (_format_items(component, names) for component in components[:2])
    raise InputError(
        f"covariates: the effect of {covariates.names[np.abs(weights).argmax()]} is not "
        f"identified. The persons form {len(components)} sets that share no item whose responses "
        f"vary (one answered {first}; another {second}), so a difference in ability cannot be "
        "told from a difference in difficulty. The sets need items in common"
    )


def _format_items(component: _Component, names: Sequence[str]) -> str:
    item_names = list(compress(names, component.items))
    if len(item_names) == 1:
        return f"item {item_names[0]}"
    text = f"items {', '.join(item_names[:_MAX_ITEMS_LISTED])}"
    if len(item_names) > _MAX_ITEMS_LISTED:
        text += f" and {len(item_names) - _MAX_ITEMS_LISTED} more"
    return text
