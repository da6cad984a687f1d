"""The built-in analysis `group_difference`: each group's standardised difference from the first."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field
lazy from scipy.special import stdtr

from irtsim.arrays import Floats, Mask
from irtsim.errors import InputError
from irtsim.estimate import Estimate
from irtsim.fit import IrtFit
from irtsim.items import ModelName
from irtsim.options import Options, one_or_more
from irtsim.study.analyses.analysis import Analysis, AnalysisContext, Cost, each_replicate
from irtsim.study.analyses.data import Data
from irtsim.study.analyses.methods_text import describe_group_difference
from irtsim.study.analyses.model_checks import (
    explain_unfit_groups,
    explain_unfit_models,
    explain_unlinked_groups,
)
from irtsim.study.analyses.model_fitting import (
    compute_sum_scores,
    fit_generating_model,
    fit_groups,
    flag_unconverged,
    name_group_quantities,
    require_two_groups,
)

_Method = Literal["sum", "eap", "wle", "latent_regression", "multiple_group"]


class DifferenceOptions(Options):
    methods: Annotated[list[_Method], one_or_more(str), Field(min_length=1)] = Field(
        ["sum", "eap", "wle", "latent_regression"]
    )
    model: ModelName | None = None
    """The model to fit, if not the generating one."""


def group_difference(data: Data, methods: Sequence[str], model: str | None) -> dict[str, object]:
    """Effects are in pooled within-group SDs: of the score, or of ability."""
    members = np.array([data.group == name for name in data.scenario.groups])
    others = list(data.scenario.groups)[1:]
    names = name_group_quantities("effect", others)

    @cache
    def fit_model(by_group: bool) -> IrtFit:
        return fit_generating_model(data, model, members[1:].T if by_group else None)

    results: dict[str, object] = {}
    truths = _get_true_effects(data)
    for method in methods:
        try:
            fit: IrtFit | None
            if method == "multiple_group":
                fit = fit_groups(data, list(data.scenario.groups), model)
                tests = _test_group_means(fit, members.sum(axis=1, dtype=float))
            elif method == "latent_regression":
                fit = fit_model(True)
                effects = fit.standardised_coefficients, fit.standardised_coefficients_se
                tests = [
                    (d, se, _get_normal_p_value(d / se)) for d, se in zip(*effects, strict=True)
                ]
            else:
                fit = None if method == "sum" else fit_model(False)
                tests = _run_welch_tests(
                    getattr(fit, method) if fit else compute_sum_scores(data), members
                )
        except InputError as error:
            results[method] = error
            continue
        values = {
            name: Estimate(d, truth, se, p_value)
            for name, truth, (d, se, p_value) in zip(names, truths, tests, strict=True)
        }
        results[method] = flag_unconverged(not fit or fit.converged, values)
    return results


def _get_true_effects(data: Data) -> list[float]:
    """Return the true effects. A shift of every item equals one of ability, so it counts too."""
    populations, dif = data.group_populations, data.scenario.dif
    means = {name: population.mean for name, population in populations.items()}
    if dif and data.dif_items.all():
        shifts = dif.compute_item_changes(data.dif_items, data.items.slope, 0.0)[0]
        means[str(data.scenario.dif_group)] -= float(shifts.mean())
    sd = math.sqrt(
        sum(share * populations[name].variance for name, share in data.scenario.shares.items())
    )
    first, *others = means.values()
    return [(mean - first) / sd for mean in others]


def _run_welch_tests(scores: Floats, members: Mask) -> list[tuple[float, float, float]]:
    """Return, for each later group, Cohen's d, its large-sample SE, and Welch's p-value."""
    samples = [scores[is_member & ~np.isnan(scores)] for is_member in members]
    sizes = np.array([len(sample) for sample in samples])
    if sizes.min() < 2:
        raise InputError("a group has fewer than two scores")
    means, variances = np.array([(sample.mean(), sample.var(ddof=1)) for sample in samples]).T
    mean_variances = variances / sizes
    pooled_variance = (sizes - 1) @ variances / (sizes - 1).sum()
    difference_variance = mean_variances[0] + mean_variances[1:]
    if not difference_variance.all():
        raise InputError("the scores do not vary within the groups")
    differences = means[1:] - means[0]
    df = difference_variance**2 / (
        mean_variances[0] ** 2 / (sizes[0] - 1) + mean_variances[1:] ** 2 / (sizes[1:] - 1)
    )
    d = differences / math.sqrt(pooled_variance)
    se = np.sqrt(difference_variance / pooled_variance + d**2 / (2 * (sizes - 1).sum()))
    return list(
        zip(d, se, 2 * stdtr(df, -np.abs(differences) / np.sqrt(difference_variance)), strict=True)
    )


def _test_group_means(fit: IrtFit, sizes: Floats) -> list[tuple[float, float, float]]:
    """Return, for each later group, its mean in pooled SDs, the delta method's SE, and Wald's p.

    The first group's mean is 0. The result does not depend on which group sets the scale's unit.
    """
    shares, group_count = sizes / sizes.sum(), len(sizes)
    pooled_variance = float(shares @ list(fit.group_variances.values()))
    if not pooled_variance:
        raise InputError("the fitted variance of ability is 0")
    sd, covariance = math.sqrt(pooled_variance), fit.group_covariance
    tests = []
    for index, mean in list(enumerate(fit.group_means.values()))[1:]:
        d = mean / sd
        by_means = (np.arange(group_count) == index) / sd
        gradient = np.concatenate([by_means, -d * shares / (2 * pooled_variance)])
        se = math.sqrt(gradient @ covariance @ gradient)
        tests.append((d, se, _get_normal_p_value(d / se)))
    return tests


def _get_refusal_reason(
    context: AnalysisContext, methods: Sequence[str], model: str | None
) -> str | None:
    if reason := require_two_groups(context):
        return reason
    if "multiple_group" in methods:
        return explain_unfit_groups(context, model)
    if model and set(methods) != {"sum"} and (reason := explain_unfit_models(context, [model])):
        return reason
    if "latent_regression" in methods:
        return explain_unlinked_groups(context, None, list(context.scenario.groups))
    return None


def _get_normal_p_value(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


GROUP_DIFFERENCE = Analysis(
    "group_difference",
    each_replicate(group_difference),
    Cost(1e-2, 4e-6, 6e-7),
    labels={
        "effect": "the standardised group difference",
        "sum": "Sum score",
        "eap": "EAP",
        "wle": "WLE",
        "latent_regression": "Latent regression",
        "multiple_group": "Multiple-group IRT",
    },
    methods=describe_group_difference,
    units={"effect": "pooled SDs"},
    headline=tuple(
        ("effect", measure) for measure in ("power", "type_i_error", "bias", "coverage", "rmse")
    ),
    options=DifferenceOptions,
    why_not=_get_refusal_reason,
    method_names=get_args(_Method),
    estimate_fields=dict.fromkeys(("effect", "effect_*"), ("truth", "se", "p_value")),
)
