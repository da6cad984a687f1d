"""The built-in analysis `model_comparison`: fit several models, then test and choose among them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import permutations
from typing import Annotated, Any

import numpy as np
from pydantic import Field
lazy from scipy.special import chdtrc

from irtsim import references
from irtsim.arrays import Floats, Mask
from irtsim.estimate import Estimate
from irtsim.fit import IrtFit, fit_irt
from irtsim.items import ItemBank
from irtsim.items.families import meets_constraints
from irtsim.kernel import find_model, get_model, get_model_parameters, list_model_names
from irtsim.kernel.nesting import is_nested, is_null_on_boundary
from irtsim.options import Options
from irtsim.responses.simulate import ResponseData
from irtsim.study.analyses.analysis import Analysis, AnalysisContext, Cost, each_replicate
from irtsim.study.analyses.data import Condition, Data
from irtsim.study.analyses.methods_text import MethodsContext, describe_fit
from irtsim.study.analyses.model_checks import MODEL_LABELS, ModelList, explain_unfit_models
from irtsim.study.analyses.model_fitting import flag_unconverged, shares_curves_with_model
from irtsim.study.analyses.result_conversion import Columns
from irtsim.study.text_formatting import join_with_and


class ComparisonOptions(Options):
    models: Annotated[ModelList, Field(min_length=2)] = Field(["rasch", "2pl"])


def compare_models(data: Data, models: Sequence[str], has_generate: bool) -> dict[str, object]:
    """Return three kinds of method: each model, each criterion, and each nested pair."""
    fits = {name: fit_irt(data.responses, name) for name in models}
    values: dict[str, dict[str, object]] = {
        name: {"loglik": fit.loglik, "aic_value": fit.aic, "bic_value": fit.bic}
        for name, fit in fits.items()
    }
    losses = {"aic": [fit.aic for fit in fits.values()], "bic": [fit.bic for fit in fits.values()]}
    if not has_generate:
        new_responses = _draw_new_responses(data)
        is_omitted = _mark_unfitted_responses(new_responses, data.responses)
        new_responses[is_omitted] = np.nan
        logliks = [float(fit.compute_loglik(new_responses).mean()) for fit in fits.values()]
        losses["held_out"] = [-loglik for loglik in logliks]
        for name, loglik in zip(models, logliks, strict=True):
            values[name] |= {"held_out_loglik": loglik, "held_out_omitted": int(is_omitted.sum())}
    results: dict[str, object] = {
        name: flag_unconverged(fit.converged, values[name]) for name, fit in fits.items()
    }

    has_known_items = not has_generate and all(
        items == data.items for items in data.group_items.values()
    )
    true_models = [name for name in models if has_known_items and _is_true_model(name, data.items)]
    all_converged = all(fit.converged for fit in fits.values())
    for criterion, loss in losses.items():
        choices = _build_choices(models[int(np.argmin(loss))], models, true_models)
        results[criterion] = flag_unconverged(all_converged, choices)
    for restricted, general in _list_nested_pairs(models):
        test = _test_likelihood_ratio(fits[restricted], fits[general], restricted in true_models)
        results[_format_pair_name(restricted, general)] = test
    return results


def _build_choices(
    chosen: str, models: Sequence[str], true_models: Sequence[str]
) -> dict[str, int]:
    """Return an indicator for each model, and one for the simplest true model if there is any."""
    choices = {f"chose_{name}": int(name == chosen) for name in models}
    if true_models:
        has_simpler = any(is_nested(name, chosen) for name in true_models)
        choices["chose_true"] = int(chosen in true_models and not has_simpler)
    return choices


def _is_true_model(name: str, items: ItemBank) -> bool:
    return shares_curves_with_model(items, name) and meets_constraints(
        get_model(name), items.slope, items.thresholds, items.parameters
    )


def _test_likelihood_ratio(restricted: IrtFit, general: IrtFit, is_null: bool) -> dict[str, object]:
    """The truth of 0 marks a true null hypothesis, which depends on the items that were drawn."""
    statistic = 2 * (general.loglik - restricted.loglik)
    df = general.n_parameters - restricted.n_parameters
    # The statistic can be negative if the general model has a prior.
    p_value = float(chdtrc(df, max(statistic, 0.0))) if df > 0 else math.nan
    values = {
        "lr_test": Estimate(statistic - df, truth=0.0 if is_null else None, p_value=p_value),
        "lr_statistic": statistic,
    }
    return flag_unconverged(restricted.converged and general.converged, values)


def _draw_new_responses(data: Data) -> Floats:
    """Return the responses of a second sample of the same size, to this replication's items."""
    seed = int(data.rng.integers(2**63))
    return ResponseData(
        data.calibration, data.population, data.scenario, len(data.theta), seed, items_from=data
    ).responses.astype(float)


def _mark_unfitted_responses(new_responses: Floats, responses: Floats) -> Mask:
    """Mark the new responses whose category is not in `responses`, or whose item is constant there.

    Some models give them no probability. Without them, all models are compared on the same data.
    """
    codes = range(int(np.nanmax(responses)) + 1)
    has_code = np.array([(responses == code).any(axis=0) for code in codes])
    has_code &= has_code.sum(axis=0) > 1
    is_omitted = ~np.isnan(new_responses)
    for code in codes:
        is_omitted &= ~((new_responses == code) & has_code[code])
    return is_omitted


def _list_nested_pairs(models: Sequence[str]) -> list[tuple[str, str]]:
    return [
        (first, second) for first, second in permutations(models, 2) if is_nested(first, second)
    ]


def _format_pair_name(restricted: str, general: str) -> str:
    return f"{restricted}_vs_{general}"


def _format_pair_label(restricted: str, general: str) -> str:
    return f"{get_model(restricted).label} against {get_model(general).label}"


def _run_replicates(condition: Condition, replicates: range) -> Columns:
    function = partial(compare_models, has_generate=condition.generate is not None)
    return each_replicate(function)(condition, replicates)


def _is_null(quantity: str, method: str | None, settings: Mapping[str, Any]) -> bool | None:
    """Return False unless DIF or `generate` leaves it unknown. A truth of 0 overrides False."""
    has_dif = settings.get("simulate.dif.slope", 1) != 1 or any(
        settings.get(f"simulate.dif.{name}") for name in ("difficulty", "sd")
    )
    return None if has_dif or settings.get("simulate.generate") else False


def _get_refusal_reason(context: AnalysisContext, models: Sequence[str]) -> str | None:
    for name in models:
        if not context.polytomous and find_model(name)[0].most_categories > 2:
            return f"needs models for dichotomous items here, such as rasch and 2pl, not {name}"
    return explain_unfit_models(context, models)


def _describe_comparison(context: MethodsContext, models: Sequence[str]) -> Iterator[str]:
    design, citations = context
    yield from describe_fit(context, models)
    if any(design.scenario.groups):
        yield "The fits ignored the groups."
    yield (
        f"The {citations.abbreviate(references.AIC)} and the "
        f"{citations.abbreviate(references.BIC)}, with the number of persons as its sample size, "
        "each chose the model with the smallest value. A choice counted only if all fits converged."
    )
    if any(map(get_model_parameters, models)):
        yield "For a model with a prior, the log-likelihood was evaluated at the posterior mode."
    uses_generate = design.scenario.uses_generate
    if not (uses_generate and all(uses_generate)):
        scope = ", except where a function changed the data" if any(uses_generate) else ""
        yield (
            "A third criterion chose the fit with the greatest marginal log-likelihood in a second "
            f"sample of the same size, from the same population and items{scope}. It omitted any "
            "response whose category had not occurred, or whose item had not varied, in the first "
            "sample."
        )
    yield (
        "A model counted as true where the generating items met its constraints, whatever the "
        "distribution of ability."
    )
    if any(design.scenario.dif) or any(uses_generate):
        yield "That rule was not applied where items had DIF, or a function changed the data."
    yield from _describe_tests(_list_nested_pairs(models))


def _describe_tests(pairs: Sequence[tuple[str, str]]) -> Iterator[str]:
    if not pairs:
        yield "The models were not nested, so there was no likelihood-ratio test."
        return
    pair_labels = join_with_and([_format_pair_label(*pair) for pair in pairs])
    yield (
        f"Nested models ({pair_labels}) were compared by the likelihood-ratio test, with a "
        "chi-square distribution on the difference in the number of parameters. Its null "
        "hypothesis was that the restricted model was true. The statistic less its degrees of "
        "freedom then had a true value of 0."
    )
    if on_boundary := [_format_pair_label(*pair) for pair in pairs if is_null_on_boundary(*pair)]:
        yield (
            f"For {join_with_and(on_boundary)}, the null hypothesis lies on the boundary of the "
            "parameter space, and the prior keeps the estimates away from it. The statistic is "
            "then not chi-square distributed and can be negative, so the test is conservative."
        )


_METHOD_LABELS = (
    MODEL_LABELS
    | {"aic": "AIC", "bic": "BIC", "held_out": "Log-likelihood of new persons"}
    | {
        _format_pair_name(*pair): _format_pair_label(*pair)
        for pair in _list_nested_pairs(list_model_names())
    }
)
_CHOICES = {"chose_true": "the simplest true model"} | {
    f"chose_{name}": f"the {get_model(name).label} model" for name in list_model_names()
}
MODEL_COMPARISON = Analysis(
    "model_comparison",
    _run_replicates,
    Cost(2e-2, 4e-6, 1e-6),
    labels=_METHOD_LABELS
    | {quantity: f"whether {model} was chosen" for quantity, model in _CHOICES.items()}
    | {
        "loglik": "the log-likelihood",
        "aic_value": "AIC",
        "bic_value": "BIC",
        "held_out_loglik": "the log-likelihood per new person",
        "held_out_omitted": "the number of new responses omitted from the log-likelihood",
        "lr_test": "the likelihood-ratio statistic less its degrees of freedom",
        "lr_statistic": "the likelihood-ratio statistic",
    },
    methods=_describe_comparison,
    titles={
        (quantity, "mean"): f"Proportion of data sets in which {model} was chosen"
        for quantity, model in _CHOICES.items()
    }
    | {
        ("lr_test", "power"): "Power of the likelihood-ratio test",
        ("lr_test", "type_i_error"): "Type I error rate of the likelihood-ratio test",
        ("lr_test", "rejection_rate"): "Rejection rate of the likelihood-ratio test",
    },
    headline=(
        *(("lr_test", measure) for measure in ("power", "type_i_error", "rejection_rate")),
        *((quantity, "mean") for quantity in _CHOICES),
    ),
    options=ComparisonOptions,
    why_not=_get_refusal_reason,
    is_null=_is_null,
    method_names=tuple(_METHOD_LABELS),
    estimate_fields={"lr_test": ("truth", "p_value")},
)
