"""Who takes a calibrated test, and how: groups, DIF and missing responses."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from irtsim.arrays import Mask
from irtsim.errors import InputError
from irtsim.limits import MAX_BOOKLETS, MAX_GROUPS
from irtsim.options import (
    NotBoolean,
    Options,
    Real,
    collect_arguments,
    count_constraint,
    one_or_more,
    suggest_name,
)
from irtsim.populations.population import CovariatePopulation, Persons, Population
from irtsim.responses.dif import Dif
from irtsim.responses.missing import Missing
from irtsim.streams import Size

DEFAULT_GROUP = "all"
"""The name of the one group that data have if the scenario names none."""


def _check_group_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w -]{0,38}\w)?", name):
        raise ValueError(f"{name!r} cannot name a group: use letters, digits, spaces, '_' and '-'")
    return name


_BookletNumber = Annotated[int, count_constraint(MAX_BOOKLETS), NotBoolean]


class Group(Options):
    share: Annotated[Real, Field(gt=0, le=1)] | None = None
    """The proportion of all persons. Groups without one divide the remainder equally."""
    latent_shape: str | None = None
    latent_params: dict[str, Any] | None = None
    """`mu` and `sigma` are the group's mean and SD, apart from any effect of covariates."""
    booklet: Annotated[list[_BookletNumber], one_or_more(int), Field(min_length=1)] | None = None
    """The numbers, from 1, of the booklets that the group takes in rotation. By default, all."""

    def make_population(self, base: Population) -> Population:
        """Return `base` with this group's changes.

        A population's `mu` and `sigma` shift and stretch its shape. Empirical abilities and custom
        mixtures need not be standardised, so the group's mean and SD are converted to those.
        """
        population = base.with_overrides(self.latent_shape, self.latent_params)
        changed_keys = collect_arguments(self.latent_params or {}).keys() & {"mu", "sigma"}
        if not changed_keys:
            return population
        shape_mean, shape_sd = _get_shape_moments(population)
        if math.isclose(shape_mean, 0, abs_tol=1e-9) and math.isclose(shape_sd, 1):
            return population
        other_params = {
            key: value
            for key, value in (self.latent_params or {}).items()
            if key not in changed_keys
        }
        inherited_params = base.with_overrides(self.latent_shape, other_params).params
        mean, sigma = (
            inherited_params.mu + inherited_params.sigma * shape_mean,
            inherited_params.sigma,
        )
        if "mu" in changed_keys:
            mean = population.params.mu
        if "sigma" in changed_keys:
            sigma = population.params.sigma / shape_sd
        return population.with_overrides(params={"mu": mean - sigma * shape_mean, "sigma": sigma})


def _get_shape_moments(population: Population) -> tuple[float, float]:
    """Return the mean and SD of z in θ = mu + xcov·beta + sigma·z."""
    if isinstance(population, CovariatePopulation):
        population = population.residual
    mu, sigma = population.params.mu, population.params.sigma
    return (population.mean - mu) / sigma, math.sqrt(population.variance) / sigma


GroupName = Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(_check_group_name)]
Groups = dict[GroupName, Annotated[Group, BeforeValidator(lambda group: group or {})]]


class Scenario(Options):
    groups: Groups = Field({}, max_length=MAX_GROUPS)
    """The first is the reference group."""
    dif: Dif | None = None
    missing: Missing | None = None

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        stated_shares = [group.share for group in self.groups.values() if group.share]
        if len(stated_shares) == len(self.groups) > 0 and abs(sum(stated_shares) - 1) > 1e-6:
            raise ValueError(
                f"groups: the shares add up to {sum(stated_shares):g}, not 1. A group with no "
                "share gets an equal part of the rest"
            )
        if len(stated_shares) < len(self.groups) and sum(stated_shares) > 1 - 1e-6:
            rest = next(name for name, group in self.groups.items() if not group.share)
            raise ValueError(f"groups: the other shares leave nothing for '{rest}'")
        if len({name.casefold() for name in self.groups}) < len(self.groups):
            raise ValueError("groups: two names differ only in their case")
        if self.dif and len(self.groups) < 2:
            raise ValueError("dif: needs two or more `groups`")
        if self.dif and self.dif_group not in self.groups:
            problem = f"there is no group '{self.dif.group}'" if self.dif.group else "is required"
            raise ValueError(f"dif.group: {problem}; {suggest_name(self.dif.group, self.groups)}")
        return self

    @model_validator(mode="after")
    def _check_booklet_numbers(self) -> Self:
        for name, group in self.groups.items():
            if group.booklet and not (self.missing and self.missing.booklets):
                raise ValueError(f"groups.{name}.booklet: needs `missing.booklets`")
            if group.booklet and len(set(group.booklet)) < len(group.booklet):
                raise ValueError(f"groups.{name}.booklet: {group.booklet} repeats a booklet")
        return self

    @property
    def has_group_booklets(self) -> bool:
        return any(group.booklet for group in self.groups.values())

    @property
    def dif_group(self) -> str | None:
        if self.dif is None:
            return None
        return self.dif.group or (list(self.groups)[1] if len(self.groups) == 2 else None)

    @property
    def has_missing_responses(self) -> bool:
        return bool(self.missing and (self.missing.mcar or self.missing.booklets))

    @property
    def shares(self) -> dict[str, float]:
        stated_shares = [group.share for group in self.groups.values() if group.share]
        rest = (1 - sum(stated_shares)) / max(len(self.groups) - len(stated_shares), 1)
        return {name: group.share or rest for name, group in self.groups.items()} or {
            DEFAULT_GROUP: 1.0
        }

    def get_group_rows(self, n_persons: int) -> dict[str, slice]:
        """Return each group's rows. The groups are contiguous and in order."""
        shares = self.shares
        boundaries = _compute_group_boundaries(tuple(shares.values()), n_persons)
        return {name: slice(*boundaries[i : i + 2]) for i, name in enumerate(shares)}

    def make_populations(self, base: Population) -> dict[str, Population]:
        populations_by_group = {}
        for name, group in self.groups.items():
            try:
                populations_by_group[name] = group.make_population(base)
            except InputError as error:
                raise InputError(f"groups.{name}: {error}") from None
        return populations_by_group or {DEFAULT_GROUP: base}

    def build_booklet_masks(self, item_names: Sequence[str], group: str | None = None) -> Mask:
        """Return a booklets-by-items mask, of all booklets or of those that `group` takes."""
        masks = (self.missing or Missing()).build_masks(item_names)
        return masks if group is None else masks[self._get_booklet_indices(group, len(masks))]

    def build_group_masks(self, item_names: Sequence[str]) -> Mask:
        """Return a groups-by-items mask of the items in any booklet of each group."""
        masks = self.build_booklet_masks(item_names)
        indices = (self._get_booklet_indices(name, len(masks)) for name in self.shares)
        return np.array([masks[booklets].any(axis=0) for booklets in indices])

    def assign_booklets(self, n_persons: int, booklet_count: int) -> NDArray[np.int_]:
        """Return each person's booklet index, from 0. Each group rotates through its booklets."""
        assigned = np.empty(n_persons, int)
        for name, rows in self.get_group_rows(n_persons).items():
            indices = self._get_booklet_indices(name, booklet_count)
            assigned[rows] = indices[np.arange(rows.start, rows.stop) % len(indices)]
        return assigned

    def _get_booklet_indices(self, group: str, booklet_count: int) -> NDArray[np.int_]:
        numbers = self.groups[group].booklet if self.groups else None
        return np.array(numbers) - 1 if numbers else np.arange(booklet_count)

    def check(self, base: Population, item_names: Sequence[str], n_persons: int) -> None:
        """Raise `InputError` if the scenario does not fit the population, items or sample size."""
        for name, rows in self.get_group_rows(n_persons).items():
            if rows.start == rows.stop:
                raise InputError(f"groups.{name}: its share of {n_persons:,} persons is nobody")
        covariates = (population.params.beta for population in self.make_populations(base).values())
        if len({beta and len(beta.values) for beta in covariates}) > 1:
            raise InputError("groups: every group needs the same number of covariates")
        if self.dif:
            self.dif.select_items(np.zeros(len(item_names)), item_names)
        if self.has_group_booklets:
            self._check_group_booklets(item_names, n_persons)
        elif self.missing and (n_booklets := len(self.missing.build_masks(item_names))) > n_persons:
            raise InputError(f"missing.booklets: {n_persons} persons cannot take {n_booklets}")

    def _check_group_booklets(self, item_names: Sequence[str], n_persons: int) -> None:
        booklet_count = len(self.build_booklet_masks(item_names))
        for name, rows in self.get_group_rows(n_persons).items():
            indices, size = self._get_booklet_indices(name, booklet_count), rows.stop - rows.start
            if indices.max() >= booklet_count:
                raise InputError(
                    f"groups.{name}.booklet: there is no booklet {indices.max() + 1}; "
                    f"missing.booklets has {booklet_count}"
                )
            if size < len(indices):
                raise InputError(
                    f"groups.{name}: its {size} persons cannot take {len(indices)} booklets"
                )
        is_administered = self.build_group_masks(item_names).any(axis=0)
        if not is_administered.all():
            item = item_names[int(is_administered.argmin())]
            raise InputError(f"groups: {item} is in no booklet that a group takes")

    def draw_persons(
        self,
        base: Population,
        populations: Mapping[str, Population],
        generator: Callable[[int], np.random.Generator],
        size: Size,
    ) -> Persons:
        """Draw a full sample from each group's population, and keep that group's rows of it.

        Groups with the shape of `base` share generator 0, so a person's standardised ability does
        not depend on the groups' means, SDs and sizes. Another shape may consume the same random
        numbers in another order, which would correlate persons, so it gets a separate generator.
        """
        if not self.groups:
            return base.draw_persons(generator(0), size)
        cached_persons: dict[tuple[Population, int], Persons] = {}
        parts = []
        for number, (name, rows) in enumerate(self.get_group_rows(size[-1]).items(), start=1):
            key = (populations[name], 0 if _can_share_draws(populations[name], base) else number)
            if key not in cached_persons:
                cached_persons = {key: key[0].draw_persons(generator(key[1]), size)}
            theta, covariates = cached_persons[key]
            parts.append(
                (theta[..., rows].copy(), None if covariates is None else covariates[..., rows, :])
            )
        thetas, covariate_parts = zip(*parts, strict=True)
        all_covariates = (
            None if covariate_parts[0] is None else np.concatenate(covariate_parts, axis=-2)
        )
        return Persons(np.concatenate(thetas, axis=-1), all_covariates)


@cache
def _compute_group_boundaries(shares: tuple[float, ...], n_persons: int) -> list[int]:
    """Round sizes by the largest remainder method, so each is within 1 of its exact share."""
    exact_sizes = np.array(shares) / sum(shares) * n_persons
    sizes = np.floor(exact_sizes + 1e-9).astype(int)
    by_remainder = np.argsort((sizes - exact_sizes).round(9), kind="stable")
    sizes[by_remainder[: n_persons - sizes.sum()]] += 1
    return [0, *sizes.cumsum().tolist()]


def _can_share_draws(one: Population, other: Population) -> bool:
    names = ("shape_params", "xcov", "theta", "weights")
    matches = (getattr(one.params, name) == getattr(other.params, name) for name in names)
    return one.shape == other.shape and all(matches)


DEFAULT_SCENARIO = Scenario.model_construct()
"""One group, who answer every item."""
