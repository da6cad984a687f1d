"""What `fit_irt` returns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike
lazy from pandas import DataFrame

from irtsim.alignment import align_rows, format_label, summarise_labels
from irtsim.arrays import Floats, Mask, to_finite_vector
from irtsim.drawable import Drawable
from irtsim.errors import InputError
from irtsim.fit.categories import Categories
from irtsim.fit.covariance import MAX_PARAMETERS, Covariances, compute_covariances
from irtsim.fit.covariates import Covariates
from irtsim.fit.group_objective import GroupPoint
from irtsim.fit.groups import ALL_PERSONS
from irtsim.fit.held_out import compute_person_logliks, read_new_responses
from irtsim.fit.maximise import Maximum
from irtsim.fit.objective import Point
from irtsim.fit.parameter_table import SLOPE, ParameterTable
from irtsim.fit.scores import Scores
from irtsim.items import ItemBank
from irtsim.items.names import make_default_names
from irtsim.kernel import DEFAULT_FAMILY, PARAMETERS, Family


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IrtFit(Scores, Drawable):
    """Item parameters on the logits slope·(θ − threshold), with the persons' scores.

    Item arrays keep the columns' positions, and are NaN at `constant_items`. Standard errors come
    from the observed information on first use, and are NaN for what was not estimated. Each further
    item parameter is an attribute, as `guessing` and `upper_asymptote` are, and so is its standard
    error, with `_se` after its name.
    """

    model: str
    converged: bool
    item_names: tuple[str, ...] | None
    """The headings, if the responses were a data frame."""
    constant_items: Mask
    perfect_scores: Mask
    _flags: tuple[str, ...]
    _maximum: Maximum[Point] | Maximum[GroupPoint]
    _observed_categories: Categories
    _fitted_categories: Categories
    _covariates: Covariates | None

    @property
    def flags(self) -> tuple[str, ...]:
        if self.unstable_items.any():
            return (*self._flags, "unstable_items")
        return self._flags

    @property
    def unstable_items(self) -> Mask:
        """Items whose slope is within one SE of 0, so that their difficulty could be anything."""
        point = self._maximum.point
        if self._table.model.common_slope:
            return np.zeros(len(self.constant_items), bool)
        if point.items.size <= MAX_PARAMETERS:
            return np.abs(self.slope) < self.slope_se
        # With so many items, the error in abilities is negligible.
        information = point.item_information.copy()
        self._table.add_prior_curvature(point.block, information, clip=True)
        variance = np.linalg.pinv(information)[:, SLOPE, SLOPE]
        return np.abs(self.slope) < self._expand_items(np.sqrt(variance))

    @property
    def loglik(self) -> float:
        """The marginal log-likelihood of the items that vary, without any prior."""
        return self._maximum.point.loglik

    @property
    def n_parameters(self) -> int:
        """The number of estimated parameters. Tied ones count once."""
        no_items = np.zeros_like(self._maximum.runaway)
        return self._table.count_parameters(no_items) + len(self.covariate_names)

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        """Its sample size is the number of persons who answered an item that varies."""
        return math.log(self._respondent_count) * self.n_parameters - 2 * self.loglik

    def compute_loglik(
        self,
        responses: ArrayLike,
        *,
        covariates: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Floats:
        """Return the marginal log-likelihood of each row of `responses`, under the estimates.

        As in `loglik`, constant items are left out. A category that the fit does not have gives
        −∞. `covariates` or `groups` are required if the fit had them.
        """
        if groups is not None:
            raise InputError("groups: the fit has no groups")
        if (covariates is None) != (self._covariates is None):
            raise InputError("covariates must be given if, and only if, the fit had them")
        codes = read_new_responses(responses, self.item_names, len(self.constant_items))
        predictors = None
        if self._covariates:
            table = align_rows(covariates, responses, "covariates")
            predictors = self._covariates.convert_table(table, len(codes))
        return compute_person_logliks(
            codes, self._fitted_categories, self._standard_form, predictors, self._coefficients
        )

    @property
    def _respondent_count(self) -> int:
        return self._patterns.respondent_count

    @property
    def n_iter(self) -> int:
        return self._maximum.n_iter

    @property
    def n_nodes(self) -> int:
        return self._maximum.point.node_count

    @property
    def runaway_items(self) -> Mask:
        """Items with no finite estimate. Their values only show where the search stopped."""
        return np.asarray(self._expand_items(self._maximum.runaway) == 1)

    @property
    def slope(self) -> Floats:
        return self._expand_items(self._block.slope[0])

    @property
    def categories(self) -> list[list[int]]:
        """The codes of each item's fitted categories. Its thresholds lie between them."""
        masks = self._fitted_categories.is_used.tolist()
        return [[code for code, is_used in enumerate(mask) if is_used] for mask in masks]

    @property
    def empty_categories(self) -> Mask:
        """Items with a category that nobody chose, below one that somebody did."""
        return self._observed_categories.has_gap

    @property
    def thresholds(self) -> Floats:
        """Items by steps, padded with NaN."""
        thresholds = np.where(self._has_step, self._block.thresholds[0].T, np.nan)
        return self._expand_items(thresholds).T

    @property
    def thresholds_se(self) -> Floats:
        errors = [
            self._compute_threshold_se(unit[:, None] * self._has_step)
            for unit in np.eye(self._table.n_steps)
        ]
        return self._expand_items(np.where(self._has_step, errors, np.nan)).T

    @property
    def difficulty(self) -> Floats:
        """The mean of each item's thresholds."""
        return self._expand_items((self._mean_weights * self._block.thresholds[0].T).sum(axis=0))

    @property
    def slope_se(self) -> Floats:
        variance = (
            np.nan if self._table.model.common_slope else self._item_covariances[SLOPE, SLOPE]
        )
        return self._expand_items(np.sqrt(variance))

    @property
    def difficulty_se(self) -> Floats:
        return self._expand_items(self._compute_threshold_se(self._mean_weights))

    @property
    def guessing(self) -> Floats:
        return self.get_parameter("guessing")

    @property
    def guessing_se(self) -> Floats:
        return self.get_parameter_se("guessing")

    def get_parameter(self, name: str) -> Floats:
        """Return a further parameter, such as `guessing`. Where it is fixed, it has its default."""
        return self._expand_items(self._block.first_parameters.get(name, PARAMETERS[name].default))

    def get_parameter_se(self, name: str) -> Floats:
        derivative = PARAMETERS[name].link.compute_derivative(self.get_parameter(name))
        row = self._table.parameter_rows.get(name)
        variance = np.nan if row is None else self._item_covariances[row, row]
        return self._expand_items(np.sqrt(variance)) * derivative

    if not TYPE_CHECKING:  # With it, a type checker would accept any attribute.

        def __getattr__(self, attribute):
            name = attribute.removesuffix("_se")
            if name not in PARAMETERS:
                return object.__getattribute__(self, attribute)
            return self.get_parameter(name) if name == attribute else self.get_parameter_se(name)

    @property
    def latent_variance_se(self) -> float:
        if not self._table.model.common_slope:
            return math.nan
        variance_of_sd = self._item_covariances[SLOPE, SLOPE, 0]
        return float(2 * np.sqrt(self.latent_variance * variance_of_sd))

    @property
    def latent_mean_se(self) -> float:
        """NaN unless `groups` or `fixed_items` make the mean a parameter."""
        return math.nan

    @property
    def group_means(self) -> dict[str, float]:
        """Each group's mean ability, by name. Without `groups`, the one name is "all"."""
        return {name: fit.latent_mean for name, fit in self._group_fits.items()}

    @property
    def group_means_se(self) -> dict[str, float]:
        return {name: fit.latent_mean_se for name, fit in self._group_fits.items()}

    @property
    def group_variances(self) -> dict[str, float]:
        return {name: fit.latent_variance for name, fit in self._group_fits.items()}

    @property
    def group_variances_se(self) -> dict[str, float]:
        return {name: fit.latent_variance_se for name, fit in self._group_fits.items()}

    @property
    def group_covariance(self) -> Floats:
        """The covariance of `group_means` and then `group_variances`. It is 0 where fixed."""
        is_estimated = self._table.model.common_slope
        return np.diag([0.0, self.latent_variance_se**2 if is_estimated else 0.0])

    @property
    def group_sds(self) -> dict[str, float]:
        return {name: math.sqrt(variance) for name, variance in self.group_variances.items()}

    @property
    def group_sds_se(self) -> dict[str, float]:
        sds, errors = self.group_sds, self.group_variances_se
        return {name: errors[name] / (2 * sd) if sd else math.nan for name, sd in sds.items()}

    @property
    def fixed_items(self) -> Mask:
        """Items whose parameters were given, not estimated."""
        return np.zeros(len(self.constant_items), bool)

    def select_group(self, name: object) -> IrtFit:
        """Return this fit with one group's items, distribution of ability and persons."""
        if (label := format_label(name)) not in self._group_fits:
            names = summarise_labels(list(self._group_fits))
            raise InputError(f"there is no group {label!r:.60}; the groups are {names}")
        return self._group_fits[label]

    @property
    def _group_fits(self) -> Mapping[str, IrtFit]:
        return {ALL_PERSONS: self}

    @property
    def covariate_names(self) -> tuple[str, ...]:
        return self._covariates.names if self._covariates else ()

    @property
    def coefficients(self) -> Floats:
        """The latent regression's increase in mean ability for a unit of each covariate."""
        return self.standardised_coefficients * math.sqrt(self.latent_variance)

    @property
    def coefficients_se(self) -> Floats:
        return self._transform_standard_errors(self._covariances.coefficients)

    @property
    def standardised_coefficients(self) -> Floats:
        """The coefficients in residual SDs of ability."""
        return np.asarray(self._basis @ np.asarray(self._coefficients))

    @property
    def standardised_coefficients_se(self) -> Floats:
        return self._transform_standard_errors(self._covariances.standardised)

    def _transform_standard_errors(self, covariance: Floats) -> Floats:
        """Return the SEs per covariate, from a `covariance` in the orthogonal basis."""
        variances: Floats = (self._basis @ covariance @ self._basis.T).diagonal()
        return np.sqrt(variances)

    def coef(self) -> DataFrame:
        """Return a row of estimates and standard errors for each item, by name or by number."""
        columns: dict[str, Any] = {"item": self.item_names or range(1, len(self.slope) + 1)}
        for name in ("slope", "slope_se", "difficulty", "difficulty_se"):
            columns[name] = getattr(self, name)
        for parameter in (*DEFAULT_FAMILY.declared_parameters, *self._table.parameters):
            columns[parameter.column] = self.get_parameter(parameter.name)
            columns[f"{parameter.column}_se"] = self.get_parameter_se(parameter.name)
        if any(item_set.family.most_categories > 2 for item_set in self._table.item_sets):
            for k, pair in enumerate(zip(self.thresholds.T, self.thresholds_se.T, strict=True), 1):
                columns[f"b{k}"], columns[f"b{k}_se"] = pair
        return DataFrame(columns)

    def to_item_bank(self) -> ItemBank:
        """Return the estimates as a bank, such as `fixed_items` and `score_responses` take.

        It omits the items that a bank cannot hold: constant and runaway ones, those whose slope is
        not positive, and those with an empty category below their highest.
        """
        is_used = self._fitted_categories.is_used
        lowest_code = is_used.any(axis=0).argmax()
        has_gap = (is_used[:, lowest_code:-1] < is_used[:, lowest_code + 1 :]).any(axis=1)
        is_kept = (self.slope > 0) & ~(self.runaway_items | has_gap)
        if not is_kept.any():
            raise InputError("the fit has no item with finite estimates and a positive slope")
        family_indices = np.empty(self._table.is_fixed.shape[1])
        for index, item_set in enumerate(self._table.item_sets):
            family_indices[item_set.columns] = index
        item_sets = self._expand_items(family_indices)[is_kept].astype(int)
        parameters: dict[str, Any] = {
            name: self.get_parameter(name)[is_kept] for name in self._table.parameter_rows
        }
        return ItemBank(
            thresholds=self.thresholds[is_kept],
            lambda_base=self.slope[is_kept],
            family=[self._table.item_sets[index].family.name for index in item_sets],
            names=list(compress(self.item_names or make_default_names(len(is_kept)), is_kept)),
            latent=(self.latent_mean, self.latent_variance),
            **parameters,
        )

    def predict(self, theta: ArrayLike | None = None) -> Floats:
        """Return expected item scores, abilities by items, at `theta` or else at the EAP scores."""
        abilities = self.eap if theta is None else to_finite_vector(theta, "theta")
        return self._expand_items(self._block.compute_expected_scores(abilities))

    @cached_property
    def _has_step(self) -> Mask:
        """Steps by items."""
        return ~self._table.is_fixed[self._table.intercept_rows]

    @property
    def _mean_weights(self) -> Floats:
        return np.asarray(self._has_step / self._has_step.sum(axis=0))

    def _compute_threshold_se(self, weights: Floats) -> Floats:
        """Return the SE of a weighted sum of each item's thresholds, by the delta method."""
        block, covariances = self._block, self._item_covariances
        gradient = np.zeros(covariances.shape[1:])
        gradient[self._table.intercept_rows] = weights / block.slope[0]
        if not self._table.model.common_slope:
            gradient[SLOPE] = (weights * block.thresholds[0].T).sum(axis=0) / block.slope[0]
        products = gradient[:, None] * gradient
        # A cell with no weight must not contribute its NaN.
        variances = np.where(products, products * covariances, 0.0).sum(axis=(0, 1))
        return np.asarray(np.sqrt(variances))

    @property
    def _block(self) -> Family:
        return self._form.blocks[0]

    @property
    def _table(self) -> ParameterTable:
        return self._maximum.point.table

    @property
    def _item_covariances(self) -> Floats:
        return self._covariances.items

    @property
    def _basis(self) -> Floats:
        return self._covariates.basis if self._covariates else np.zeros((0, 0))

    @cached_property
    def _covariances(self) -> Covariances:
        centre = self._covariates.centre if self._covariates else np.zeros(0)
        point = cast(Point, self._maximum.point)
        return compute_covariances(point, self._maximum.runaway, centre)

    def _expand_items(self, values: ArrayLike) -> Floats:
        """Insert NaN for the constant items along the last axis of `values`."""
        expanded = np.full((*np.shape(values)[:-1], len(self.constant_items)), np.nan)
        expanded[..., ~self.constant_items] = values
        return expanded

    def _format_population(self) -> str:
        terms = zip(self.covariate_names, self.coefficients, strict=True)
        return "".join(f"  coefficient of {name} {value:.4f}\n" for name, value in terms)

    def __repr__(self) -> str:
        status = "converged in" if self.converged else "NOT CONVERGED after"
        return (
            f"IrtFit({self.model}, {self.n_persons:,} persons, {len(self.constant_items)} items)\n"
            f"  {status} {self.n_iter} iterations on {self.n_nodes} nodes\n"
            f"  log-likelihood {self.loglik:.3f}, latent variance {self.latent_variance:.4f}\n"
            f"{self._format_population()}  {self._format_reliabilities()}\n"
            f"  flags: {', '.join(self.flags) or 'none'}"
        )
