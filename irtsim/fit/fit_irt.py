"""Marginal maximum likelihood estimation of item parameters."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import compress
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, create_model

from irtsim.alignment import align_rows, get_row_index
from irtsim.errors import InputError
from irtsim.fit.categories import Categories
from irtsim.fit.covariates import Covariates
from irtsim.fit.flags import list_flags
from irtsim.fit.group_fit import fit_groups
from irtsim.fit.groups import GroupData
from irtsim.fit.identification import check_identification, has_runaway_coefficients
from irtsim.fit.maximise import maximise_objective
from irtsim.fit.mixed import group_items_by_model
from irtsim.fit.objective import Problem
from irtsim.fit.parameter_table import SLOPE, ParameterTable
from irtsim.fit.patterns import (
    build_indicators,
    check_responses,
    find_perfect_scores,
    mask_answered,
    pool_patterns,
)
from irtsim.fit.result import IrtFit
from irtsim.fit.slope_prior import LognormalPrior
from irtsim.fit.starting_values import create_starting_point
from irtsim.items import ItemBank, ModelName
from irtsim.items.names import get_column_names
from irtsim.kernel import PARAMETERS, find_model
from irtsim.kernel.parameter import Prior
from irtsim.limits import MAX_ITERATIONS
from irtsim.options import NotBoolean, Options, parse


class _FitOptions(Options):
    model: list[ModelName]
    max_iter: Annotated[int, Field(ge=1, le=MAX_ITERATIONS), NotBoolean]
    slope_prior: LognormalPrior | None = None

    @property
    def priors(self) -> dict[str, Prior]:
        """The priors by parameter name."""
        priors = {name: getattr(self, f"{name}_prior") for name in ("slope", *PARAMETERS)}
        return {name: prior for name, prior in priors.items() if prior is not None}


@cache
def build_options_model(parameter_names: tuple[str, ...]) -> type[_FitOptions]:
    """Return the options of `fit_irt`, with a `<name>_prior` for each declared parameter."""
    priors = {f"{name}_prior": PARAMETERS[name].prior for name in parameter_names}
    fields: dict[str, Any] = {key: (type(prior), prior) for key, prior in priors.items()}
    return create_model("FitOptions", __base__=_FitOptions, **fields)


def parse_options(
    model: str | Sequence[str], max_iter: int, slope_prior: object, priors: Mapping[str, object]
) -> _FitOptions:
    models = [model] if isinstance(model, str) else model
    arguments = {"model": models, "max_iter": max_iter, "slope_prior": slope_prior, **priors}
    return parse(build_options_model(tuple(PARAMETERS)), arguments)


def fit_irt(
    responses: ArrayLike,
    model: str | Sequence[str] = "rasch",
    *,
    covariates: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    anchor_items: Sequence[str | int] | None = None,
    fixed_items: ItemBank | None = None,
    slope_prior: tuple[float, float] | None = None,
    max_iter: int = 500,
    **priors: tuple[float, float],
) -> IrtFit:
    """Fit a persons-by-items matrix of categories, with NaN for missing at random.

    The fit maximises Σ log ∫ Π P(xᵢ | θ) dΦ(θ) (Bock and Aitkin, 1981) for normal abilities of
    mean 0. Rasch, PCM and RSM have slope 1 and a free variance, and the other models have variance
    1. Each asymptote of a 3PL or 4PL item has a Beta prior, whose two shapes `guessing_prior` and
    `upper_asymptote_prior` can set. Items that do not vary are left out. Under GRM, GPCM and PCM an
    item has the categories that somebody chose on it, whatever their codes; under RSM, those chosen
    on any item. `model` may be a list with one model for each item, of those with free slopes.
    Check `converged` and `flags`.

    `covariates`, with a row for each person, make it a latent regression: the mean of ability is
    then their product with `coefficients`, with no intercept, and its variance is the residual one.
    If both they and `responses` are pandas objects, their rows are matched by index.

    `slope_prior=(mu, sd)` puts a lognormal density on each free slope, as mirt's `lnorm` does.

    `groups`, a label for each person, gives each group its own mean and variance, relative to the
    first group's. `anchor_items`, by name or by number from 1, have the same parameters in every
    group: by default all items do. The items of the bank `fixed_items`, matched by name, keep their
    values and set the scale, so that every mean and variance is estimated.

    >>> responses = [[0, 0]] * 30 + [[0, 1]] * 10 + [[1, 0]] * 20 + [[1, 1]] * 40
    >>> fit = fit_irt(responses, "rasch")
    >>> print(fit.converged, f"{fit.difficulty[1] - fit.difficulty[0]:.3f}")  # log(20 / 10)
    True 0.693
    """
    is_one_model = isinstance(model, str)
    options = parse_options(model, max_iter, slope_prior, priors)
    names = get_column_names(responses)
    codes, observed = read_categories(responses, options.model, is_one_model, names)
    if anchor_items is not None and groups is None:
        raise InputError("anchor_items needs groups, with a label for each person")
    if groups is not None or fixed_items is not None:
        if covariates is not None:
            raise InputError("covariates cannot be combined with groups or fixed_items")
        data = GroupData(responses, codes, options.model, options.priors, groups, fixed_items)
        return fit_groups(data, data.read_anchors(anchor_items), options.max_iter)
    constant_items = observed.counts < 2
    model_names = options.model if is_one_model else list(compress(options.model, ~constant_items))
    item_sets = group_items_by_model(model_names or options.model)
    fitted = observed.pool_items() if item_sets[0].model.common_steps else observed
    categories = fitted.convert_codes(codes)
    n_items = categories.shape[1]
    step_counts = fitted.counts[~constant_items] - 1
    table = ParameterTable.from_item_sets(item_sets, step_counts, options.priors)
    if n_items < table.model.fewest_items:
        raise InputError(
            f"a {table.model.name} fit needs at least {table.model.fewest_items} items whose "
            f"responses vary, but responses has {n_items}"
        )

    indicators = build_indicators(categories, table.n_steps)
    answered, predictors = mask_answered(categories), None
    if covariates is not None:
        responded = np.ones(len(categories), bool) if answered is None else answered.any(axis=1)
        covariates = align_rows(covariates, responses, "covariates")
        predictors = Covariates.from_table(covariates, np.asarray(responded))
    check_identification(answered, table.model, predictors, names, constant_items)
    patterns = pool_patterns(
        indicators,
        answered,
        n_items,
        by_sum_score=table.has_sufficient_sum_score,
        covariates=predictors.values if predictors else None,
    )
    maximum = maximise_objective(create_starting_point(Problem(patterns, table)), options.max_iter)

    items, coefficients = maximum.point.items.copy(), maximum.point.coefficients
    # The search has abilities of mean 0. The result's scale has that mean where covariates are 0.
    latent_mean = float(predictors.centre @ coefficients) if predictors else 0.0
    latent_variance = 1.0
    items[table.intercept_rows] -= items[SLOPE] * latent_mean
    if table.model.common_slope:
        sd = float(items[SLOPE, 0])
        latent_mean, latent_variance = sd * latent_mean, sd**2
        coefficients = np.sign(sd) * coefficients
        items[SLOPE] = 1.0

    perfect_scores = find_perfect_scores(patterns, step_counts)
    converged, flags = list_flags(
        maximum,
        [maximum.point],
        observed,
        perfect_scores,
        runaway_population={"runaway_coefficients": has_runaway_coefficients(maximum, predictors)},
        has_negative_slopes=bool((items[SLOPE] < 0).any()),
        has_missing_responses=patterns.answered is not None,
    )
    return IrtFit(
        model=table.model.name,
        converged=converged,
        item_names=names,
        constant_items=constant_items,
        perfect_scores=perfect_scores,
        latent_mean=latent_mean + 0.0,
        latent_variance=latent_variance,
        _observed_categories=observed,
        _fitted_categories=fitted,
        _flags=flags,
        _patterns=patterns,
        _person_index=get_row_index(responses),
        _form=table.build_form(items),
        _maximum=maximum,
        _coefficients=coefficients,
        _covariates=predictors,
    )


def read_categories(
    responses: ArrayLike, model_names: list[str], is_one_model: bool, names: tuple[str, ...] | None
) -> tuple[NDArray[np.int8], Categories]:
    """Return the validated codes and the observed categories, which must suit each item's model."""
    limits = [find_model(name)[0].most_categories for name in model_names]
    codes = check_responses(responses, limits[0] if is_one_model else [max(limits)] * len(limits))
    observed = Categories.from_codes(codes, names)
    exceeds_limit = observed.counts > limits
    if exceeds_limit.any():
        item = int(exceeds_limit.argmax())
        raise InputError(
            f"item {names[item] if names else item + 1} has {observed.counts[item]} categories, "
            f"which are too many for {model_names[item]}"
        )
    return codes, observed
