"""The built-in analysis `dif`: power on the items that have DIF, and Type I error on the rest."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import Field, model_validator

from irtsim.arrays import Floats, Mask
from irtsim.errors import InputError
from irtsim.estimate import Estimate
from irtsim.fit.dif import DifTest, logistic_regression, mantel_haenszel, purified, score_tables
from irtsim.fit.likelihood_ratio_dif import compute_likelihood_ratio_dif
from irtsim.fit.multiple_testing import Adjustment, adjust_p_values
from irtsim.items import ModelName
from irtsim.items.names import ItemList
from irtsim.limits import MAX_ITEMS
from irtsim.options import NotBoolean, Options, count_constraint, one_or_more
from irtsim.study.analyses.analysis import (
    Analysis,
    AnalysisContext,
    Cost,
    NullCounterpart,
    each_replicate,
)
from irtsim.study.analyses.data import Data
from irtsim.study.analyses.dif_layout import DifLayout
from irtsim.study.analyses.dif_text import describe_dif
from irtsim.study.analyses.model_checks import AnchorItems, explain_unfit_groups
from irtsim.study.analyses.model_fitting import (
    list_item_numbers,
    require_two_groups,
    resolve_model,
    select_group_rows,
)
from irtsim.study.performance_measures import ALPHA, get_rejections
from irtsim.study.text_formatting import join_with_and

_TERMS = {"lr": "uniform", "lr_nonuniform": "nonuniform", "lr_both": "both"}
_Method = Literal["mh", "lr", "lr_nonuniform", "lr_both", "irt_lr"]


class DifOptions(Options):
    methods: Annotated[list[_Method], one_or_more(str), Field(min_length=1)] = Field(
        ["mh", "lr", "lr_nonuniform"]
    )
    purify: bool = False
    passes: Annotated[int, count_constraint(100), NotBoolean] = 10
    band: Annotated[int, count_constraint(MAX_ITEMS), NotBoolean] = 1
    match: Literal["total", "rest"] = "total"
    p_adjust: Adjustment = "none"
    anchor_items: AnchorItems | None = None
    """The items that are assumed to have no DIF, and are not tested. By default, all the others."""
    model: ModelName | None = None
    """The model that `irt_lr` fits, if not the generating one."""

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.purify and self.anchor_items:
            raise ValueError("purify chooses the anchor items, so it cannot go with anchor_items")
        if self.purify and set(self.methods) == {"irt_lr"}:
            raise ValueError("purify changes the matching score, which irt_lr does not use")
        if self.model and "irt_lr" not in self.methods:
            raise ValueError("model is used only by the method irt_lr, which methods does not name")
        return self


def analyse_dif(
    data: Data,
    methods: Sequence[str],
    purify: bool,
    passes: int,
    band: int,
    match: str,
    p_adjust: Adjustment,
    anchor_items: ItemList | None = None,
    model: str | None = None,
    significance_level: float = ALPHA,
) -> dict[str, object]:
    """Compare the first group with the other one that has DIF, or else with the second."""
    layout = DifLayout.from_scenario(data.scenario, data.items.names, anchor_items)
    run_score_test = _create_score_test(data, layout, band, match)
    is_dichotomous = bool((data.items.n_categories == 2).all())
    results: dict[str, object] = {}
    for method in methods:
        estimates = {}
        if method == "irt_lr":
            try:
                p_values = _run_irt_tests(data, layout, model)
            except InputError as error:
                results[method] = error
                continue
        else:
            test = purified(
                partial(run_score_test, method), passes if purify else 0, significance_level
            )
            p_values = test.p_value[layout.is_tested[layout.is_common]]
            if is_dichotomous and method in ("mh", "lr"):
                estimates["log_odds_ratio"] = _build_log_odds_ratios(data, layout, test)
        adjusted = np.full(len(data.items), np.nan)
        adjusted[layout.is_tested] = adjust_p_values(p_values, p_adjust)
        has_dif, lacks_dif = layout.is_tested & data.dif_items, layout.is_tested & ~data.dif_items
        values = {
            name: _build_rejections(adjusted, items, significance_level)
            for name, items in {"power": has_dif, "size": lacks_dif}.items()
            if items.any()
        }
        if p_adjust != "none" and "size" in values:
            smallest = np.fmin.reduce(adjusted[lacks_dif])
            rejection = get_rejections(smallest, significance_level)
            values["familywise"] = Estimate(rejection, p_value=smallest)
        results[method] = values | estimates
    return results


def _create_score_test(
    data: Data, layout: DifLayout, band: int, match: str
) -> Callable[[str, Mask | None], DifTest]:
    """Return a function of a method and any purified anchors, which tests the common items."""
    is_focal = data.group == layout.focal
    has_two_groups = len(data.scenario.groups) == 2
    person_rows = slice(None) if has_two_groups else is_focal | (data.group == layout.reference)
    responses, is_focal = data.responses[person_rows], is_focal[person_rows]
    strata = None if data.booklet is None else data.booklet[person_rows]
    if strata is not None and data.scenario.has_group_booklets:
        strata = layout.compute_booklet_strata(data.scenario, data.items.names)[strata - 1]
        responses = responses[:, layout.is_common]

    @cache
    def run_tests(anchors: bytes | None, by_regression: bool) -> dict[str, DifTest]:
        mask = None if anchors is None else np.frombuffer(anchors, bool)
        tables = score_tables(
            responses,
            is_focal,
            anchors=mask,
            rest=match == "rest",
            band=1 if by_regression else band,
            strata=strata,
        )
        return logistic_regression(tables) if by_regression else {"mh": mantel_haenszel(tables)}

    def run_test(method: str, anchors: Mask | None) -> DifTest:
        if layout.is_anchor is not None:
            anchors = layout.is_anchor[layout.is_common]
        key = None if anchors is None else anchors.tobytes()
        return run_tests(key, method in _TERMS)[_TERMS.get(method, method)]

    return run_test


def _run_irt_tests(data: Data, layout: DifLayout, model: str | None) -> Floats:
    """Return the tested items' p-values, with NaN where a fit did not converge."""
    rows = select_group_rows(data, [layout.reference, layout.focal])
    test = compute_likelihood_ratio_dif(
        data.responses[rows],
        resolve_model(data, model),
        data.group[rows],
        anchor_items=list_item_numbers(layout.is_anchor),
    )
    return np.where(test.converged, test.p_value, np.nan)[layout.is_tested]


def _build_log_odds_ratios(data: Data, layout: DifLayout, test: DifTest) -> Estimate:
    truth = _get_true_log_odds_ratios(data, layout.reference, layout.focal)
    is_tested = layout.is_tested[layout.is_common]
    return Estimate(
        test.estimate[is_tested],
        None if truth is None else truth[layout.is_tested],
        test.se[is_tested],
        index=np.flatnonzero(layout.is_tested) + 1,
    )


def _build_rejections(p_values: Floats, items: Mask, significance_level: float) -> Estimate:
    return Estimate(
        get_rejections(p_values[items], significance_level),
        p_value=p_values[items],
        index=np.flatnonzero(items) + 1,
    )


def _get_true_log_odds_ratios(data: Data, reference: str, focal: str) -> Floats | None:
    """Return each item's log odds ratio at equal ability, or None if that depends on ability."""
    first, second = data.group_items[reference], data.group_items[focal]
    if not first.is_logistic or first.active_parameters or (first.slope != second.slope).any():
        return None
    return first.slope * (second.beta - first.beta)


def _is_null(quantity: str, method: str | None, settings: Mapping[str, Any]) -> bool | None:
    """The test of non-uniform DIF has the null hypothesis that the groups' slopes are equal."""
    if quantity in ("size", "familywise"):
        return True
    has_effect = settings.get("simulate.dif.slope", 1) != 1
    if method != "lr_nonuniform":
        has_effect |= any(settings.get(f"simulate.dif.{name}") for name in ("difficulty", "sd"))
    if not has_effect and settings.get("simulate.generate"):
        return None  # The user's function may add DIF to these items.
    return not has_effect


def _get_null_counterparts(
    p_adjust: Adjustment = "none", **other_options: object
) -> dict[str, NullCounterpart]:
    if p_adjust in ("bonferroni", "holm"):
        return {"power": NullCounterpart("familywise", "familywise Type I error rate")}
    if p_adjust == "bh":
        return {"power": NullCounterpart("size", "per-item Type I error rate")}
    return {"power": NullCounterpart("size")}


def _explain_uncontrolled_rates(
    p_adjust: Adjustment = "none", **other_options: object
) -> dict[str, str]:
    if p_adjust == "none":
        return {}
    explanations = dict.fromkeys(
        ("size", "power"),
        "This rate is per item and the p-values were adjusted, so a rate below the significance "
        "level does not show that the test is valid.",
    )
    if p_adjust == "bh":
        explanations["familywise"] = (
            "The Benjamini-Hochberg procedure controls the false discovery rate, so this rate may "
            "exceed the significance level in a valid test where some items have DIF."
        )
    return explanations


def _get_refusal_reason(
    context: AnalysisContext,
    methods: Sequence[str],
    anchor_items: ItemList | None,
    model: str | None,
    **other_options: object,
) -> str | None:
    if reason := require_two_groups(context):
        return reason
    scenario, item_names = context.scenario, context.item_names
    layout = DifLayout.from_scenario(scenario, item_names, anchor_items)
    group_names = [layout.reference, layout.focal]
    groups = f"the groups {join_with_and(group_names)}"
    if scenario.has_group_booklets and layout.is_common.sum() < 2:
        return f"needs two or more items that {groups} both take, not {layout.is_common.sum()}"
    if layout.is_anchor is not None and not layout.is_anchor.any():
        return f"has no item in anchor_items that {groups} both take"
    if not layout.is_tested.any():
        return f"has no item to test: every item that {groups} both take is in anchor_items"
    if set(methods) != {"irt_lr"} and (scenario.has_group_booklets or anchor_items):
        is_unmatched = layout.is_tested & ~layout.mark_matchable_items(scenario, item_names)
        if is_unmatched.any():
            return (
                f"cannot match persons on a score for {item_names[is_unmatched.argmax()]}: "
                f"{groups} need booklets that have it, an anchor item, and the same common items. "
                "The method irt_lr needs no matching score"
            )
    if "irt_lr" in methods:
        return explain_unfit_groups(context, model, layout.is_anchor, group_names)
    return None


DIF = Analysis(
    "dif",
    each_replicate(analyse_dif),
    Cost(3e-3, 2e-7, 3e-8, rows_per_item=5),
    labels={
        "power": "the items designated for DIF",
        "size": "the items without DIF",
        "familywise": "any of the items without DIF",
        "log_odds_ratio": "the items' log odds ratios",
        "mh": "Mantel-Haenszel",
        "lr": "Logistic regression",
        "lr_nonuniform": "Logistic regression, non-uniform",
        "lr_both": "Logistic regression, both terms",
        "irt_lr": "IRT likelihood ratio",
    },
    methods=describe_dif,
    units={"log_odds_ratio": "logits"},
    titles={
        ("power", "power"): "Power to detect DIF",
        ("power", "mean"): "Proportion flagged of the items designated for DIF",
        ("size", "mean"): "Proportion flagged of the items without DIF",
        ("size", "type_i_error"): "Type I error rate on the items without DIF",
        ("familywise", "type_i_error"): "Familywise Type I error rate on the items without DIF",
        ("power", "type_i_error"): "Type I error rate on the designated items",
    },
    headline=(
        ("power", "power"),
        ("power", "rejection_rate"),
        ("familywise", "type_i_error"),
        ("size", "type_i_error"),
        ("power", "type_i_error"),
    ),
    options=DifOptions,
    why_not=_get_refusal_reason,
    is_null=_is_null,
    get_null_counterparts=_get_null_counterparts,
    explain_uncontrolled_rates=_explain_uncontrolled_rates,
    uses_significance_level=True,
    method_names=get_args(_Method),
    estimate_fields={
        "power": ("p_value",),
        "size": ("p_value",),
        "familywise": ("p_value",),
        "log_odds_ratio": ("truth", "se"),
    },
)
