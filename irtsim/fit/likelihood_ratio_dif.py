"""The likelihood-ratio test of differential item functioning (Thissen, Steinberg and Wainer, 1993).

Each item's model differs from one baseline model in that item alone. So its search starts at the
baseline's maximum, with the baseline's observed information as its Hessian.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import chdtrc

from irtsim.arrays import Floats, Mask
from irtsim.errors import InputError
from irtsim.fit.covariance import compute_observed_information
from irtsim.fit.fit_irt import parse_options, read_categories
from irtsim.fit.flags import has_zero_variance
from irtsim.fit.group_covariance import factor_group_covariance
from irtsim.fit.group_objective import GroupPoint
from irtsim.fit.groups import GroupData, GroupLayout
from irtsim.fit.identification import check_group_identification, has_runaway_groups
from irtsim.fit.maximise import Maximum, maximise_objective
from irtsim.fit.starting_values import create_group_starting_point
from irtsim.items.names import get_column_names
from irtsim.kernel import find_model

# The last step is not evaluated but extrapolated, which leaves an error below 1e-3 in a statistic.
# With a prior, the log-likelihood's error is of first order in the position's, not of second.
_NEWTON_TOLERANCE = 2e-3
_NEWTON_TOLERANCE_WITH_PRIOR = 1e-4
_MAX_NEWTON_ITERATIONS = 12
_MAX_NEWTON_CELLS = 400  # Beyond this, factoring the Hessian costs more than it saves.


class LikelihoodRatioDif(NamedTuple):
    """A value for each item, and NaN for an item that was not tested."""

    statistic: Floats
    df: Floats
    p_value: Floats
    converged: Mask
    """False where one of the item's two fits failed, so that it has no test."""


def compute_likelihood_ratio_dif(
    responses: ArrayLike,
    model: str | Sequence[str],
    groups: ArrayLike,
    *,
    anchor_items: Sequence[str | int] | None = None,
    slope_prior: tuple[float, float] | None = None,
    max_iter: int = 500,
    **priors: tuple[float, float],
) -> LikelihoodRatioDif:
    """Test whether each item has the same slope and thresholds in all groups.

    The groups' means and variances are free. An item's asymptotes are equal in all groups under
    both hypotheses: their priors largely determine them, so they would add degrees of freedom but
    little to the statistic.

    By default each item in turn is freed from the model in which all are equal (mirt's scheme
    `drop`). With `anchor_items`, each other item in turn is made equal, in the model where only the
    anchors are (mirt's `add`). The other arguments are those of `fit_irt`.

    There is no test of an anchor, a constant item, an item that only one group answered, an item
    that is a group's only link, or a partial-credit item on which a group skips a middle category.
    """
    options = parse_options(model, max_iter, slope_prior, priors)
    names = get_column_names(responses)
    codes, _ = read_categories(responses, options.model, isinstance(model, str), names)
    data = GroupData(responses, codes, options.model, options.priors, groups, None)
    if len(data.rows) < 2:
        raise InputError("groups has only one label, but a test of DIF needs two or more groups")
    is_anchor = data.read_anchors(anchor_items)
    is_studied = is_anchor if anchor_items is None else ~is_anchor
    if not is_studied.any():
        raise InputError("anchor_items lists every item, which leaves none to test")
    is_studied = is_studied & _find_testable_items(data)

    baseline = _Baseline(data, is_anchor, options.max_iter)
    statistic, df = np.full((2, data.item_count), np.nan)
    if not _has_converged(baseline.maximum):
        return LikelihoodRatioDif(statistic, df, statistic.copy(), ~is_studied)
    converged = np.ones(data.item_count, bool)
    for item in np.flatnonzero(is_studied):
        is_equal = is_anchor ^ (np.arange(data.item_count) == item)
        layout = data.build_layout(is_equal, share_parameters=True)
        try:
            check_group_identification(data, layout)
        except InputError:
            continue
        maximum = baseline.maximise_neighbour(layout)
        converged[item] = _has_converged(maximum)
        if converged[item]:
            gain = _extrapolate_loglik(maximum) - baseline.loglik
            statistic[item] = max(2 * gain if is_anchor[item] else -2 * gain, 0.0)
            equal = baseline.layout if is_anchor[item] else layout
            df[item] = _count_item_parameters(equal, item) * (data.is_answered[:, item].sum() - 1)
    return LikelihoodRatioDif(statistic, df, np.asarray(chdtrc(df, statistic)), converged)


class _Baseline:
    """The fit that each item's model is compared with."""

    def __init__(self, data: GroupData, is_anchor: Mask, max_iter: int) -> None:
        self.layout = data.build_layout(is_anchor, share_parameters=True)
        check_group_identification(data, self.layout)
        self.maximum = maximise_objective(create_group_starting_point(self.layout, None), max_iter)
        self.loglik = _extrapolate_loglik(self.maximum)
        self._max_iter = max_iter

    @cached_property
    def _informations(self) -> list[Floats]:
        return [compute_observed_information(point) for point in self.maximum.point.points]

    def maximise_neighbour(self, layout: GroupLayout) -> Maximum[GroupPoint]:
        """Fit `layout`, which differs from the baseline's in one item."""
        problem, origin = layout.problem, self.maximum.point
        pairs = zip(problem.problems, origin.problem.problems, strict=True)
        if any(new is not old for new, old in pairs):  # A group lacks one of the item's categories.
            return maximise_objective(create_group_starting_point(layout, None), self._max_iter)
        position = np.append(self._map_items(layout), origin.latent)
        points = origin.points
        if len(position) < len(origin.position):  # Merging an item's columns changed its values.
            points = problem.evaluate_groups(position, [point.grid for point in points])
        start = GroupPoint(problem, position, points)
        if problem.table.is_fixed.size <= _MAX_NEWTON_CELLS:
            no_columns = np.zeros(len(layout.column_items), bool)
            parts = factor_group_covariance(start, self._informations, no_columns)
            root = np.hstack([part.reshape(len(part), -1) for part in parts])
            if not np.isnan(root).any():
                maximum = maximise_objective(
                    start,
                    min(self._max_iter, _MAX_NEWTON_ITERATIONS),
                    _NEWTON_TOLERANCE_WITH_PRIOR if problem.table.priors else _NEWTON_TOLERANCE,
                    fixed_preconditioner=lambda gradient: root.dot(gradient).dot(root),
                )
                if maximum.stationary:
                    return maximum
        return maximise_objective(start, self._max_iter)

    def _map_items(self, layout: GroupLayout) -> Floats:
        """Return the baseline's values in the columns of `layout`. Merged columns are averaged."""
        origin = self.maximum.point
        totals = np.zeros(layout.problem.table.is_fixed.shape)
        counts = np.zeros(len(layout.column_items))
        for new, old in zip(layout.problem.columns, origin.problem.columns, strict=True):
            totals[:, new] += origin.items[:, old]
            counts[new] += 1
        return totals / counts


def _find_testable_items(data: GroupData) -> Mask:
    """Return the items that vary, that two groups answered, and whose two models are nested.

    A fit renumbers the categories that a group chose. If the group skips a middle category, that
    changes the scores of a partial-credit item's categories, and so gives another model.
    """
    in_any_group = data.is_chosen.any(axis=0)
    is_testable: Mask = (in_any_group.sum(axis=1) > 1) & (data.is_answered.sum(axis=0) > 1)
    has_lower = np.logical_or.accumulate(data.is_chosen, axis=2)
    has_higher = np.logical_or.accumulate(data.is_chosen[..., ::-1], axis=2)[..., ::-1]
    is_skipped = in_any_group & ~data.is_chosen & has_lower & has_higher
    for item in np.flatnonzero(is_skipped.any(axis=(0, 2))):
        family, model = find_model(data.model_names[item])
        is_testable[item] &= family.ordered or model.common_steps
    return is_testable


def _count_item_parameters(layout: GroupLayout, item: np.intp) -> int:
    """Return the number of parameters that a group gains if the anchor `item` is freed."""
    table = layout.problem.table
    is_tested = ~table.is_fixed[:, layout.item_columns[0, item]]
    is_tested[table.untied_parameter_rows] = False
    return int(is_tested.sum()) - (table.ties.row_count if table.ties else 0)


def _has_converged(maximum: Maximum[GroupPoint]) -> bool:
    if not maximum.stationary or maximum.runaway.any():
        return False
    return not (has_zero_variance(maximum.point.points) or has_runaway_groups(maximum))


def _extrapolate_loglik(maximum: Maximum[GroupPoint]) -> float:
    """Return the log-likelihood after the search's remaining step, by its quadratic model."""
    point, step = maximum.point, maximum.remaining_step
    objective = point.objective + float(point.gradient.dot(step)) / 2
    if not point.table.priors:
        return objective
    items, _ = point.problem.split_position(point.position + step)
    (block,) = point.table.build_form(items).blocks
    return objective - point.table.add_prior_gradient(block, np.zeros_like(items))
