"""The built-in analysis `recovery`: fit models, and compare their estimates with the truth."""

import math
import warnings
from collections.abc import Sequence
from statistics import NormalDist
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from irtsim.arrays import Floats, Mask
from irtsim.errors import InputError
from irtsim.estimate import Estimate
from irtsim.fit import IrtFit
from irtsim.fit.slope_prior import LognormalPrior
from irtsim.items import ItemBank
from irtsim.kernel import collect_parameters, get_model, get_model_parameters
from irtsim.options import Options
from irtsim.study.analyses.analysis import Analysis, Cost, each_replicate
from irtsim.study.analyses.data import Data
from irtsim.study.analyses.model_checks import MODEL_LABELS, ModelList, explain_unfit_models
from irtsim.study.analyses.model_fitting import (
    compute_correlation,
    fit_generating_model,
    flag_unconverged,
    shares_curves_with_model,
)
from irtsim.study.analyses.recovery_text import describe_recovery
from irtsim.study.analyses.result_conversion import Flagged
from irtsim.study.analyses.scale_link import compute_unit, get_ability_moments

Z_95 = NormalDist().inv_cdf(0.975)


class UnstableFitWarning(UserWarning):
    """The fit converged, and its replication is used, but it may be an outlier."""


class _Link(NamedTuple):
    """θ = origin + unit·θ* takes a fit to the generating scale, where ability has SD `sd`."""

    origin: float
    unit: float
    sd: float


class _ItemParameter(NamedTuple):
    """One parameter's values over items, on the generating scale. A lost estimate is NaN."""

    estimate: Floats
    truth: Floats
    se: Floats


class RecoveryOptions(Options):
    models: Annotated[ModelList, Field(min_length=1)] | None = None
    """The models to fit, each of which is a method. By default, the generating one."""
    slope_prior: LognormalPrior | None = None
    """The mean and SD of the log slopes, for the models whose slopes are free."""


def analyse_recovery(
    data: Data, models: Sequence[str] | None = None, slope_prior: Sequence[float] | None = None
) -> dict[str, object]:
    """Return the recovery under the generating model, or under each of `models` as a method."""
    if not models:
        return _evaluate_model(data, data.model, slope_prior, is_rival=False)
    results: dict[str, object] = {}
    for name in models:
        try:
            results[name] = _evaluate_model(data, name, slope_prior, is_rival=True)
        except InputError as error:
            results[name] = error
    return results


def _evaluate_model(
    data: Data, model_name: str, slope_prior: Sequence[float] | None, *, is_rival: bool
) -> dict[str, object]:
    """Return the fit's reliabilities, and the recovery of item parameters and abilities."""
    model = get_model(model_name)
    fit = fit_generating_model(data, model_name, slope_prior=slope_prior)
    origin, sd = get_ability_moments(data)
    link = _Link(origin, compute_unit(data, model_name, sd, fit.latent_variance), sd)
    is_complete = _mark_complete_items(fit, data.items)
    scalars: dict[str, object] = {
        "eap_reliability": fit.eap_reliability,
        "wle_reliability": fit.wle_reliability,
    }
    vectors: dict[str, object] = {}
    if shares_curves_with_model(data.items, model_name):
        item_scalars, vectors = _compare_items(data, fit, model_name, link, is_rival=is_rival)
        scalars |= item_scalars
    for name, score in (("eap", fit.eap), ("wle", fit.wle)):
        error = origin + link.unit * score - data.theta
        scalars[f"{name}_rmse"] = _compute_rms(error[~np.isnan(score)])
    counts = {"converged": fit.converged, "constant_items": int(fit.constant_items.sum())}
    if data.items.thresholds.shape[1] > 1:
        counts["incomplete_items"] = int((~is_complete & ~fit.constant_items).sum())
    if not model.common_slope:
        counts["unstable_items"] = int(fit.unstable_items.sum())
    if fit.converged and counts.get("unstable_items"):
        message = "a slope is within one SE of 0, so that item's difficulty can be far off"
        if is_rival:
            message = f"under {model_name}, {message}"
        warnings.warn(message, UnstableFitWarning, stacklevel=1)
    return (
        flag_unconverged(fit.converged, scalars) | counts | flag_unconverged(fit.converged, vectors)
    )


def _mark_complete_items(fit: IrtFit, items: ItemBank) -> Mask:
    """An item with a category that nobody chose has other thresholds than the true item."""
    return np.asarray([len(observed) for observed in fit.categories] == items.n_categories)


def _compare_items(
    data: Data, fit: IrtFit, model_name: str, link: _Link, *, is_rival: bool
) -> tuple[dict[str, object], dict[str, object]]:
    """Return the summaries of the item parameters' errors, and the estimates for each item."""
    items, (origin, unit, sd) = data.items, link
    is_complete = _mark_complete_items(fit, items)
    if not is_complete.any():
        raise InputError("every item has a category that nobody chose")

    scalars: dict[str, object] = {}
    vectors: dict[str, object] = {}

    def add_parameter(name: str, parameter: _ItemParameter, is_due: Mask) -> None:
        """Add the summaries over the complete items, and the estimates of the items `is_due`."""
        is_used = is_due & is_complete
        scalars.update(_summarise_parameter(name, *(values[is_used] for values in parameter)))
        vectors[name] = _build_item_estimates(parameter, is_due, is_complete)

    all_items = np.ones(len(is_complete), bool)
    difficulty = origin + unit * fit.difficulty
    add_parameter(
        "difficulty", _ItemParameter(difficulty, items.beta, unit * fit.difficulty_se), all_items
    )
    if items.thresholds.shape[1] > 1:
        # The fit has fewer columns than the truth if it lost every item with the most categories.
        has_threshold = ~np.isnan(items.thresholds)
        is_estimated = has_threshold & is_complete[:, None]
        is_fitted = ~np.isnan(fit.thresholds) & is_complete[:, None]
        estimate, se = np.full((2, *has_threshold.shape), np.nan)
        estimate[is_estimated] = origin + unit * fit.thresholds[is_fitted]
        se[is_estimated] = unit * fit.thresholds_se[is_fitted]
        thresholds = (estimate, items.thresholds, se)
        scalars |= _summarise_parameter("threshold", *(part[is_estimated] for part in thresholds))
        for step, is_due in enumerate(has_threshold.T):
            parameter = _ItemParameter(*(part[:, step] for part in thresholds))
            vectors[f"threshold_{step + 1}"] = _build_item_estimates(parameter, is_due, is_complete)
    if get_model(model_name).common_slope:
        # The fitted variance estimates (c*·SD)², which is all that the fit says about the slope.
        slope = math.sqrt(fit.latent_variance) / sd
        if is_rival:  # So that it can be compared with free slopes, item by item.
            slope_se = fit.latent_variance_se / (2 * slope * sd**2)
            estimates, errors = np.full((len(items), 2), (slope, slope_se)).T
            add_parameter("slope", _ItemParameter(estimates, items.slope, errors), all_items)
        if get_model(data.model).common_slope:
            common_slope = float(items.slope[0])
            scalars["slope_mean"] = Estimate(slope, truth=common_slope)
            # A more reliable test has more logits per unit of ability, so the two RMSEs diverge.
            error = (difficulty - items.beta)[is_complete]
            scalars["difficulty_rmse_logit"] = common_slope * _compute_rms(error)
    else:
        slopes = _ItemParameter(fit.slope / unit, items.lambda_base, fit.slope_se / unit)
        add_parameter("slope", slopes, all_items)
    for declared in get_model_parameters(model_name):
        name = declared.name
        estimate, truth = fit.get_parameter(name), items.get_parameter(name)
        # In a mixed form, the items whose model fixes the parameter have its default.
        has_parameter = np.where(is_complete, estimate, truth) != declared.default
        if (has_parameter & is_complete).any():
            parameter = _ItemParameter(estimate, truth, fit.get_parameter_se(name))
            add_parameter(name, parameter, has_parameter)
    return scalars, vectors


def _build_item_estimates(parameter: _ItemParameter, is_due: Mask, is_complete: Mask) -> object:
    """Return the estimates of the items `is_due`. An incomplete item's is stored as lost."""
    estimate = np.where(is_complete, parameter.estimate, np.nan)
    se = np.where(is_complete, parameter.se, np.nan)
    result = Estimate(
        estimate[is_due], parameter.truth[is_due], se[is_due], index=np.flatnonzero(is_due) + 1
    )
    if is_complete[is_due].all():
        return result
    message = "The item has a response category that nobody chose."
    return Flagged(result, "empty_category", message, only_missing=True)


def _summarise_parameter(
    name: str, estimate: Floats, truth: Floats, se: Floats
) -> dict[str, object]:
    """Summarise one kind of item parameter over the items of one replication."""
    error = estimate - truth
    values: dict[str, object] = {
        f"{name}_mean": Estimate(float(estimate.mean()), truth=float(truth.mean())),
        f"{name}_rmse": _compute_rms(error),
        f"{name}_coverage": np.mean(np.abs(error) <= Z_95 * se) if np.isfinite(se).all() else None,
    }
    if np.ptp(truth) > 0 and np.ptp(estimate) > 0:
        values[f"{name}_correlation"] = compute_correlation(estimate, truth)
    return values


def _compute_rms(error: Floats) -> float:
    return math.sqrt(error @ error / error.size)


_DECLARED_PARAMETERS = {parameter.name: f"{parameter.label}s" for parameter in collect_parameters()}
_PARAMETERS = {
    "difficulty": "difficulties",
    "threshold": "thresholds",
    "slope": "slopes",
} | _DECLARED_PARAMETERS
_SUMMARIES = {
    "mean": "the average of the {}",
    "rmse": "each replication's own RMSE over the {}",
    "coverage": "each replication's share of 95% intervals that cover the {}",
    "correlation": "the correlation of true and estimated {}",
}
_THRESHOLDS = {f"threshold_{k}": f"the items' threshold {k}" for k in range(1, 32)}
_SUMMARY_LABELS = {
    f"{name}_{summary}": template.format(plural)
    for name, plural in _PARAMETERS.items()
    for summary, template in _SUMMARIES.items()
} | {"difficulty_rmse_logit": _SUMMARIES["rmse"].format("difficulties")}
_ON_ABILITY_SCALE = (
    *(name + suffix for name in ("difficulty", "threshold") for suffix in ("", "_mean", "_rmse")),
    *(*_THRESHOLDS, "eap_rmse", "wle_rmse"),
)
RECOVERY = Analysis(
    "recovery",
    each_replicate(analyse_recovery),
    Cost(1e-2, 2e-6, 6e-7, rows_per_item=3),
    labels=_SUMMARY_LABELS
    | MODEL_LABELS
    | {name: f"the items' {plural}" for name, plural in _PARAMETERS.items()}
    | _THRESHOLDS
    | {
        "eap_reliability": "the fit's EAP reliability",
        "wle_reliability": "the fit's WLE reliability",
        "eap_rmse": "each replication's own RMSE over EAP scores",
        "wle_rmse": "each replication's own RMSE over WLE scores",
        "converged": "whether the fit converged",
        "constant_items": "the number of items that did not vary",
        "incomplete_items": "the number of items left out for a category that nobody chose",
        "unstable_items": "the number of slopes within one SE of 0",
    },
    units=dict.fromkeys(_ON_ABILITY_SCALE, "ability scale") | {"difficulty_rmse_logit": "logits"},
    titles={
        ("difficulty", "rmse"): "RMSE of difficulties over all replications (ability scale)",
        ("slope", "rmse"): "RMSE of slopes over all replications",
    }
    | {
        (name, "rmse"): f"RMSE of {plural} over all replications"
        for name, plural in _DECLARED_PARAMETERS.items()
    },
    computed_from=dict.fromkeys(_SUMMARY_LABELS, "difficulty"),
    headline=(
        *((name, "rmse") for name in ("difficulty", "slope")),
        *((name, "rms_bias") for name in ("difficulty", "slope")),
        *((name, "bias") for name in ("difficulty", "slope")),  # Only where `rms_bias` is unknown.
        *((name, "coverage") for name in ("difficulty", "slope")),
        ("eap_rmse", "mean"),
    ),
    methods=describe_recovery,
    options=RecoveryOptions,
    why_not=lambda situation, models, **_: explain_unfit_models(situation, models or ()),
    method_names=tuple(MODEL_LABELS),
    estimate_fields=dict.fromkeys((*_PARAMETERS, "threshold_[0-9]*"), ("truth", "se"))
    | {f"{name}_mean": ("truth",) for name in _PARAMETERS},
    reliabilities=("eap_reliability", "wle_reliability"),
)
