"""The fit of several groups, or of fixed items: from validated data to the result."""

import numpy as np

from irtsim.arrays import Floats, Mask
from irtsim.fit.categories import Categories
from irtsim.fit.flags import list_flags
from irtsim.fit.group_objective import MEAN, SD, GroupPoint
from irtsim.fit.group_result import FittedGroup, GroupEstimates, GroupFit
from irtsim.fit.groups import GroupData
from irtsim.fit.identification import check_group_identification, has_runaway_groups
from irtsim.fit.maximise import maximise_objective
from irtsim.fit.parameter_table import SLOPE
from irtsim.fit.patterns import MISSING, find_perfect_scores
from irtsim.fit.scores import Scores
from irtsim.fit.starting_values import create_group_starting_point


def fit_groups(data: GroupData, is_anchor: Mask, max_iter: int) -> GroupFit:
    """Fit the model in which only the items `is_anchor` are equal in all groups."""
    layout = data.build_layout(is_anchor)
    check_group_identification(data, layout)
    maximum = maximise_objective(create_group_starting_point(layout, data.fixed), max_iter)
    items, latent = _convert_to_result_scale(maximum.point)

    groups = {}
    perfect_scores = np.empty(sum(map(len, data.rows.values())), bool)
    for index, (name, rows) in enumerate(data.rows.items()):
        problem, columns = layout.problem.problems[index], layout.problem.columns[index]
        step_counts = (~problem.table.is_fixed[problem.table.intercept_rows]).sum(axis=0)
        perfect_scores[rows] = find_perfect_scores(problem.patterns, step_counts)
        scores = Scores(
            latent_mean=float(latent[index, MEAN]) + 0.0,
            latent_variance=float(latent[index, SD]) ** 2,
            _patterns=problem.patterns,
            _form=problem.table.build_form(items[:, columns]),
        )
        categories = layout.observed[index], layout.fitted[index]
        groups[name] = FittedGroup(index, rows, scores, layout.item_columns[index], *categories)

    # For each item, the index of the first group that answered it.
    first_answers = data.is_answered.argmax(axis=0), np.arange(data.item_count)
    observed = np.array([categories.is_used for categories in layout.observed])
    fitted = np.array([categories.is_used for categories in layout.fitted])
    is_relevant = data.is_answered | ~data.is_answered.any(axis=0)
    converged, flags = list_flags(
        maximum,
        maximum.point.points,
        Categories(observed[is_relevant]),
        perfect_scores,
        runaway_population={"runaway_groups": has_runaway_groups(maximum)},
        has_negative_slopes=bool((items[SLOPE] < 0).any()),
        has_missing_responses=any(codes.min() == MISSING for codes in data.codes),
    )
    first_scores = next(iter(groups.values())).scores
    return GroupFit(
        model=layout.problem.table.model.name,
        converged=converged,
        item_names=data.item_names,
        constant_items=layout.item_columns[first_answers] < 0,
        perfect_scores=perfect_scores,
        latent_mean=first_scores.latent_mean,
        latent_variance=first_scores.latent_variance,
        _observed_categories=Categories(observed[first_answers]),
        _fitted_categories=Categories(fitted[first_answers]),
        _flags=flags,
        _patterns=first_scores._patterns,
        _person_index=data.person_index,
        _form=first_scores._form,
        _maximum=maximum,
        _coefficients=np.zeros(0),
        _covariates=None,
        _estimates=GroupEstimates(maximum, items, latent),
        _groups=groups,
        _item_columns=layout.item_columns[first_answers],
    )


def _convert_to_result_scale(point: GroupPoint) -> tuple[Floats, Floats]:
    """Return the item and latent parameters. An estimated common slope becomes 1."""
    items, latent = point.items.copy(), point.latent.copy()
    if point.table.model.common_slope and point.problem.has_reference_group:
        latent *= items[SLOPE, 0]
        items[SLOPE] = 1.0
    return items, latent
