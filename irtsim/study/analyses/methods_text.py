"""The Methods text of the built-in analyses: each one's estimands, true values and procedure."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irtsim import references
from irtsim.kernel import MIXED, PARAMETERS, Parameter, get_model, get_model_parameters
from irtsim.references import Citations, Term
from irtsim.reliability import METRICS
from irtsim.study.description import DesignDescription, get_distinct
from irtsim.study.text_formatting import join_with_and


class MethodsContext(NamedTuple):
    """What an analysis's `methods` function gets before its options."""

    design: DesignDescription
    citations: Citations


def name_model(name: str, citations: Citations) -> str:
    """Return a noun phrase for the model `name`, which spells it out and cites it on first use."""
    if name == MIXED.name:
        return "a model that differed between items"
    model = get_model(name)
    if model.full_name:
        term = Term(model.label, f"{model.full_name} model", model.reference)
        return f"the {citations.abbreviate(term)}"
    citation = f" ({citations.cite(model.reference)})" if model.reference else ""
    return f"the {model.label} model{citation}"


def describe_indices(context: MethodsContext) -> Iterator[str]:
    metrics = [METRICS[name] for name in ("info", "pointwise", "msem")]
    yield (
        "Three indices were computed from each sample's true abilities and their variance, without "
        f"drawing responses: {'; '.join(metric.prose for metric in metrics)}."
    )
    yield from context.citations.define(term for metric in metrics for term in metric.terms)
    yield "The true value of each was the same index in the population that was sampled."


def describe_scores(context: MethodsContext) -> Iterator[str]:
    design, citations = context
    yield from describe_fit(context)
    yield (
        "True ability was correlated with the sum score, the "
        f"{citations.abbreviate(references.EAP)} score and the "
        f"{citations.abbreviate(references.WLE)}, and each correlation was squared."
    )
    yield f"Coefficient alpha ({citations.cite(references.CRONBACH_1951)}) was also computed."
    if design.scenario.has_missing_responses:
        yield (
            "Sum scores were prorated over missing responses. Alpha came from the mean variance "
            "and covariance of the answered items, for the mean number that a person answered."
        )
    yield "These four quantities describe each sample, and were compared with no true value."


def list_fitted_parameters(design: DesignDescription, models: Sequence[str]) -> Sequence[Parameter]:
    """Return the declared parameters that `models` estimate, or else the generating model does."""
    if not models:
        return [PARAMETERS[name] for name in design.parameter_names]
    return get_distinct(parameter for name in models for parameter in get_model_parameters(name))


def describe_fit(
    context: MethodsContext, model: str | Sequence[str] | None = None
) -> Iterator[str]:
    """Describe the fit of one or more models, or by default of the generating model."""
    design, citations = context
    models = [model] if isinstance(model, str) else model or []
    subject = (
        join_with_and([name_model(name, citations) for name in models]) or "the generating model"
    )
    yield (
        f"Each data set was fitted with {subject}, by marginal maximum likelihood "
        f"({citations.cite(references.BOCK_AITKIN_1981)}), assuming normal abilities."
    )
    for parameter in list_fitted_parameters(design, models):
        yield f"Each {parameter.label} had a {parameter.prior} prior."
    if design.scenario.has_missing_responses:
        yield "Missing responses were left out of the likelihood."
    yield "The results of a fit that did not converge were dropped."


def describe_group_difference(
    context: MethodsContext, methods: Sequence[str], model: str | None
) -> Iterator[str]:
    design, citations = context
    yield (
        "The estimand was the standardised difference between each group and the first. Its true "
        "value was the difference between their population means of ability, divided by the "
        "pooled within-group SD of ability."
    )
    if any(design.scenario.dif):
        yield (
            "A shift in the difficulty of all items cannot be told from a change in ability, so "
            "the expected shift, with its sign reversed, was added to that group's true mean. A "
            "shift of only some items, and any variation of the shifts over items, was not."
        )
    scores = []
    if "sum" in methods:
        is_prorated = design.scenario.has_missing_responses
        scores.append("the prorated sum score" if is_prorated else "the sum score")
    if "eap" in methods:
        scores.append(f"the {citations.abbreviate(references.EAP)} score")
    if "wle" in methods:
        scores.append(f"the {citations.abbreviate(references.WLE)}")
    if scores:
        yield (
            f"For {join_with_and(scores)}, the estimate was the "
            "difference in mean score divided by the "
            "pooled within-group SD of that score, which includes measurement error. It had a "
            "large-sample SE, and was tested by the two-sided t test of "
            f"{citations.cite_in_text(references.WELCH_1947)}."
        )
    if "sum" in methods and design.scenario.has_group_booklets:
        yield "Sum scores were not equated, so they also reflect the difficulty of each booklet."
    if set(methods) != {"sum"}:
        yield from describe_fit(context, model)
    if {"eap", "wle"} & set(methods):
        yield "The fit that gave the scores ignored the groups."
    if "latent_regression" in methods:
        yield (
            f"In the latent regression ({citations.cite(references.MISLEVY_1985)}), the groups had "
            "their own means, one residual variance and the same item parameters. The difference "
            "was divided by the residual SD, and tested by a two-sided Wald test."
        )
    if "multiple_group" in methods:
        yield (
            f"In the multiple-group model ({citations.cite(references.BOCK_ZIMOWSKI_1997)}), the "
            "groups had their own means and variances, and the same item parameters. The "
            "difference was divided by the pooled SD of the fit, and tested by a two-sided Wald "
            "test with an SE from the delta method."
        )


def format_items(items: Sequence[str]) -> str:
    """Return such as "items 1, 2 and 5"."""
    return f"{'items' if len(items) > 1 else 'item'} {join_with_and(items)}"
