"""The built-in analysis `linking`: each group's mean and SD of ability, on the first's scale."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field

from irtsim import references
from irtsim.arrays import Mask
from irtsim.errors import InputError
from irtsim.estimate import Estimate
from irtsim.fit import IrtFit, fit_irt
from irtsim.items import ItemBank, ModelName
from irtsim.items.names import ItemList, build_item_mask, make_default_names
from irtsim.kernel import get_model
from irtsim.options import Options, one_or_more
from irtsim.study.analyses.analysis import Analysis, AnalysisContext, Cost, each_replicate
from irtsim.study.analyses.data import Data
from irtsim.study.analyses.methods_text import MethodsContext, describe_fit, format_items
from irtsim.study.analyses.model_checks import AnchorItems, explain_unfit_groups
from irtsim.study.analyses.model_fitting import (
    fit_groups,
    flag_unconverged,
    name_group_quantities,
    require_two_groups,
    resolve_model,
)
from irtsim.study.analyses.recovery_text import describe_common_slope_link
from irtsim.study.analyses.scale_link import compute_unit

_Method = Literal["concurrent", "fixed_item"]


class LinkingOptions(Options):
    methods: Annotated[list[_Method], one_or_more(str), Field(min_length=1)] = Field(
        ["concurrent", "fixed_item"]
    )
    model: ModelName | None = None
    """The model to fit, if not the generating one."""
    anchor_items: AnchorItems | None = None
    """The items whose parameters are equal in all groups that take them. By default, all."""


def link_groups(
    data: Data, methods: Sequence[str], model: str | None, anchor_items: ItemList | None
) -> dict[str, object]:
    """Return each method's estimates of the mean and SD of every group but the first."""
    is_anchor = _mark_anchors(anchor_items, data.items.names)
    results: dict[str, object] = {}
    for method in methods:
        link = _link_concurrently if method == "concurrent" else _link_by_fixed_items
        try:
            results[method] = link(data, model, is_anchor)
        except InputError as error:
            results[method] = error
    return results


def _mark_anchors(anchor_items: ItemList | None, item_names: Sequence[str]) -> Mask:
    if anchor_items is None:
        return np.ones(len(item_names), bool)
    return build_item_mask(anchor_items, item_names, "linking.anchor_items")


def _link_concurrently(data: Data, model: str | None, is_anchor: Mask) -> dict[str, object]:
    fit = fit_groups(data, list(data.scenario.groups), model, is_anchor)
    return flag_unconverged(fit.converged, _build_estimates(data, model, fit, fit.latent_variance))


def _link_by_fixed_items(data: Data, model: str | None, is_anchor: Mask) -> dict[str, object]:
    """Fit the first group alone, and then the others with its estimates of the anchors fixed."""
    reference, *others = data.scenario.groups
    first_fit = fit_irt(data.responses[data.group == reference], resolve_model(data, model))
    group_masks = data.scenario.build_group_masks(data.items.names)
    is_link = is_anchor & group_masks[0] & group_masks[1:].any(axis=0)
    bank = first_fit.to_item_bank()
    is_fixed = np.isin(bank.names, np.array(make_default_names(len(is_link)))[is_link])
    if not is_fixed.any():
        raise InputError(f"no anchor item has a usable estimate in the group {reference}")
    fit = fit_groups(data, others, model, is_anchor, fixed_items=_select_items(bank, is_fixed))
    estimates = _build_estimates(data, model, fit, first_fit.latent_variance)
    counts = {"unused_anchors": int(is_link.sum() - is_fixed.sum())}
    return flag_unconverged(first_fit.converged and fit.converged, estimates) | counts


def _select_items(bank: ItemBank, is_selected: Mask) -> ItemBank:
    parameters: dict[str, Any] = {
        name: values[is_selected] for name, values in bank.parameters.items()
    }
    return ItemBank(
        thresholds=bank.thresholds[is_selected],
        lambda_base=bank.slope[is_selected],
        family=np.array(bank.family)[is_selected].tolist(),
        names=np.array(bank.names)[is_selected].tolist(),
        **parameters,
    )


def _build_estimates(
    data: Data, model: str | None, fit: IrtFit, reference_variance: float
) -> dict[str, object]:
    """Convert the groups' means and SDs from the first group's fitted scale to the generating."""
    reference, *others = data.scenario.groups
    base = data.group_populations[reference]
    unit = compute_unit(data, model or data.model, math.sqrt(base.variance), reference_variance)
    estimates: dict[str, object] = {}
    for name, quantity in zip(others, name_group_quantities("group_mean", others), strict=True):
        mean, se = base.mean + unit * fit.group_means[name], unit * fit.group_means_se[name]
        estimates[quantity] = Estimate(mean, data.group_populations[name].mean, se)
    for name, quantity in zip(others, name_group_quantities("group_sd", others), strict=True):
        truth = math.sqrt(data.group_populations[name].variance)
        estimates[quantity] = Estimate(
            unit * fit.group_sds[name], truth, unit * fit.group_sds_se[name]
        )
    return estimates


def _get_refusal_reason(
    context: AnalysisContext,
    methods: Sequence[str],
    model: str | None,
    anchor_items: ItemList | None,
) -> str | None:
    is_anchor = _mark_anchors(anchor_items, context.item_names)
    return require_two_groups(context) or explain_unfit_groups(context, model, is_anchor)


def _describe_linking(
    context: MethodsContext,
    methods: Sequence[str],
    model: str | None,
    anchor_items: ItemList | None,
) -> Iterator[str]:
    design, citations = context
    yield (
        "The estimands were the mean and SD of ability in each group but the first. Their true "
        "values were those of the group's population."
    )
    yield from describe_fit(context, model)
    if anchor_items is None:
        yield "Every item that several groups answered was an anchor."
    else:
        yield f"The anchor was {format_items(anchor_items)}. Other items were free in each group."
    if any(design.scenario.dif):
        yield "An anchor item stayed in the anchor even if it had DIF."
    if "concurrent" in methods:
        yield (
            f"Concurrent calibration ({citations.cite(references.BOCK_ZIMOWSKI_1997)}) fitted all "
            "groups at once, each with its own mean and variance, and with equal anchor parameters."
        )
    if "fixed_item" in methods:
        yield (
            f"Fixed-item calibration ({citations.cite(references.KIM_2006)}) fitted the first "
            "group alone. It then fixed the anchor items at those estimates, and estimated the "
            "other groups' means, variances and remaining items. Its SEs treat the fixed values "
            "as known, so they omit the sampling error of the first fit."
        )
    ability = "the first group's ability"
    fitted_kinds = (
        {get_model(model).common_slope}
        if model
        else {item_design.has_common_slope for item_design in design.items}
    )
    if False in fitted_kinds:
        subject = "Estimates with free slopes" if True in fitted_kinds else "Estimates"
        yield f"{subject} were rescaled with the true mean and SD of {ability}."
    if model and True in fitted_kinds:
        yield from describe_common_slope_link(
            design, f"{get_model(model).label} estimates", ability
        )
    elif True in fitted_kinds:
        yield (
            "Estimates with a common slope were rescaled with its true value and the true mean of "
            f"{ability}."
        )


LINKING = Analysis(
    "linking",
    each_replicate(link_groups),
    Cost(3e-2, 4e-6, 1e-6),
    labels={
        "group_mean": "the linked group's mean",
        "group_sd": "the linked group's SD",
        "unused_anchors": "the number of anchor items with no usable estimate to fix",
        "concurrent": "Concurrent",
        "fixed_item": "Fixed item",
    },
    methods=_describe_linking,
    units=dict.fromkeys(("group_mean", "group_sd"), "ability scale"),
    headline=tuple(
        (quantity, measure)
        for measure in ("bias", "rmse", "coverage")
        for quantity in ("group_mean", "group_sd")
    ),
    options=LinkingOptions,
    why_not=_get_refusal_reason,
    method_names=get_args(_Method),
    estimate_fields=dict.fromkeys(
        ("group_mean", "group_mean_*", "group_sd", "group_sd_*"), ("truth", "se")
    ),
)
