"""What `fit_irt` returns for several groups, or for fixed items."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from irtsim.alignment import Indices
from irtsim.arrays import Floats, Mask, read_only
from irtsim.errors import InputError
from irtsim.fit.categories import Categories
from irtsim.fit.covariance import Covariances
from irtsim.fit.group_covariance import compute_group_covariances
from irtsim.fit.group_objective import MEAN, SD, GroupPoint
from irtsim.fit.groups import read_groups
from irtsim.fit.held_out import compute_person_logliks, read_new_responses
from irtsim.fit.maximise import Maximum
from irtsim.fit.result import IrtFit
from irtsim.fit.scores import Scores
from irtsim.kernel import Family


class FittedGroup(NamedTuple):
    number: int
    """Its index among all groups of the fit."""
    rows: Indices
    """Its persons' rows in the responses."""
    scores: Scores
    item_columns: Indices
    """For each item, its column in the parameter table, or −1."""
    observed: Categories
    fitted: Categories


@dataclass(frozen=True, eq=False)
class GroupEstimates:
    """What a fit shares with the fits that its `select_group` returns."""

    maximum: Maximum[GroupPoint]
    values: Floats
    """The parameter table's values, on the result's scale."""
    latent: Floats
    """Each group's mean and SD on that scale. An SD may have either sign."""

    @cached_property
    def block(self) -> Family:
        return self.maximum.point.table.build_form(self.values).blocks[0]

    @cached_property
    def covariances(self) -> tuple[Floats, Floats]:
        return compute_group_covariances(self.maximum.point, self.maximum.runaway)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupFit(IrtFit):
    """Its item arrays hold each item's values in the first group that answered it.

    `latent_mean` and `latent_variance` are the first group's. Each person is scored with the items
    and the distribution of that person's group.
    """

    _estimates: GroupEstimates
    _groups: Mapping[str, FittedGroup]
    _item_columns: Indices

    @property
    def n_persons(self) -> int:
        return len(self.perfect_scores)

    @property
    def n_parameters(self) -> int:
        point = self._estimates.maximum.point
        latent_count = point.latent.size - point.problem.free_latent.start
        return int(self._table.count_parameters(point.problem.fixed_columns) + latent_count)

    @property
    def fixed_items(self) -> Mask:
        fixed_columns = self._estimates.maximum.point.problem.fixed_columns
        return np.asarray(self._expand_items(fixed_columns) == 1)

    @property
    def latent_mean_se(self) -> float:
        return math.sqrt(self.group_covariance[0, 0]) or math.nan

    @property
    def latent_variance_se(self) -> float:
        index = len(self._groups)
        return math.sqrt(self.group_covariance[index, index]) or math.nan

    @property
    def group_covariance(self) -> Floats:
        numbers = np.array([group.number for group in self._groups.values()])
        indices = np.concatenate([2 * numbers + MEAN, 2 * numbers + SD])
        derivatives = self._estimates.latent * [0.0, 2.0] + [1.0, 0.0]  # Of (mean, SD²).
        factors = derivatives.ravel()[indices]
        covariance = self._estimates.covariances[1][np.ix_(indices, indices)]
        return np.asarray(np.outer(factors, factors) * covariance)

    def compute_loglik(
        self,
        responses: ArrayLike,
        *,
        covariates: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Floats:
        if covariates is not None:
            raise InputError("covariates: the fit has no covariates")
        codes = read_new_responses(responses, self.item_names, len(self.constant_items))
        if groups is not None:
            group_rows = read_groups(groups, responses, len(codes))
        elif len(self._groups) == 1:
            group_rows = dict.fromkeys(self._groups, np.arange(len(codes)))
        else:
            raise InputError("groups is required, because the fit has several groups")
        logliks = np.empty(len(codes))
        for name, rows in group_rows.items():
            if len(rows):
                fit, group = self.select_group(name), self._groups[name]
                columns = group.item_columns[group.item_columns >= 0]
                form = self._table.select_columns(columns).build_form(
                    self._estimates.values[:, columns]
                )
                standard = form.standardised(fit.latent_mean, fit._latent_sd)
                logliks[rows] = compute_person_logliks(codes[rows], group.fitted, standard)
        return logliks

    @property
    def _respondent_count(self) -> int:
        problems = self._estimates.maximum.point.problem.problems
        return sum(problem.patterns.respondent_count for problem in problems)

    @cached_property
    def _group_fits(self) -> Mapping[str, IrtFit]:
        if len(self._groups) == 1:
            return dict.fromkeys(self._groups, self)
        return {name: self._restrict_to_group(name) for name in self._groups}

    def _restrict_to_group(self, name: str) -> GroupFit:
        group = self._groups[name]
        return replace(
            self,
            constant_items=group.item_columns < 0,
            perfect_scores=self.perfect_scores[group.rows],
            latent_mean=group.scores.latent_mean,
            latent_variance=group.scores.latent_variance,
            _observed_categories=group.observed,
            _fitted_categories=group.fitted,
            _patterns=group.scores._patterns,
            _form=group.scores._form,
            _person_index=None if self._person_index is None else self._person_index[group.rows],
            _groups={name: group._replace(rows=np.arange(len(group.rows)))},
            _item_columns=group.item_columns,
        )

    @cached_property
    def _eap(self) -> tuple[Floats, Floats]:
        return self._merge_scores("_eap")

    @cached_property
    def _wle(self) -> tuple[Floats, Floats]:
        return self._merge_scores("_wle")

    def _merge_scores(self, attribute: Literal["_eap", "_wle"]) -> tuple[Floats, Floats]:
        merged = np.empty((2, self.n_persons))
        for group in self._groups.values():
            merged[:, group.rows] = getattr(group.scores, attribute)
        scores, errors = read_only(merged)
        return scores, errors

    @property
    def _block(self) -> Family:
        return self._estimates.block

    @cached_property
    def _covariances(self) -> Covariances:
        return Covariances(self._estimates.covariances[0], np.zeros((0, 0)), np.zeros((0, 0)))

    def _expand_items(self, values: ArrayLike) -> Floats:
        """Convert the last axis of `values` from the table's columns to the items."""
        shape = (*np.shape(values)[:-1], self._table.is_fixed.shape[1])
        by_item = np.broadcast_to(values, shape)[..., self._item_columns]
        return np.where(self.constant_items, np.nan, by_item)

    def _format_population(self) -> str:
        return "".join(
            f"  group {name}: mean {fit.latent_mean:.4f}, variance {fit.latent_variance:.4f}\n"
            for name, fit in self._group_fits.items()
        )
