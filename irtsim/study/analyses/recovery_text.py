"""The Methods text of the analysis `recovery`."""

from collections.abc import Iterator, Sequence

from irtsim import references
from irtsim.kernel import FAMILIES, PARAMETERS, find_model, get_model, get_model_parameters
from irtsim.kernel.nesting import have_same_curves
from irtsim.study.analyses.methods_text import MethodsContext, describe_fit
from irtsim.study.description import DesignDescription, get_distinct
from irtsim.study.text_formatting import join_with_and


def describe_recovery(
    context: MethodsContext,
    models: Sequence[str] | None = None,
    slope_prior: Sequence[float] | None = None,
) -> Iterator[str]:
    design, citations = context
    yield from describe_fit(context, models)
    if slope_prior:
        yield from _describe_slope_prior(design, models, slope_prior)
    if any(design.scenario.groups):
        yield "The fit ignored the groups, so the mean and SD of ability are those of all persons."
    if models:
        yield from _describe_rival_estimands(design, models)
    else:
        yield from _describe_recovery_estimands(design)
    yield "SEs came from the observed information."
    yield (
        "An item parameter's measures pooled the errors of all items and replications. Summaries "
        "over each replication's items were also computed, and averaged over replications."
    )
    yield (
        f"Each person's {citations.abbreviate(references.EAP)} score and "
        f"{citations.abbreviate(references.WLE)} were rescaled in the same way, and compared with "
        "the true ability."
    )
    yield "An item was left out of a replication if one of its response categories never occurred."


def _describe_recovery_estimands(design: DesignDescription) -> Iterator[str]:
    slope_kinds = {item_design.has_common_slope for item_design in design.items} - {None} or {False}
    estimands = _list_locations(design)
    if False in slope_kinds:
        estimands.append("slope")
    estimands += [PARAMETERS[name].label for name in design.parameter_names]
    has_several_models = len({item_design.model for item_design in design.items}) > 1
    scope = ", as far as the model had them" if has_several_models else ""
    yield from _describe_truth(design, estimands, scope)
    for has_common_slope in sorted(slope_kinds, key=bool):
        models = get_distinct(
            item_design.model
            for item_design in design.items
            if item_design.has_common_slope == has_common_slope
        )
        if len(slope_kinds) == 1:
            subject = "Estimates"
        elif None in models:  # Migrated results do not say which models have a common slope.
            subject = f"Estimates with {'a common slope' if has_common_slope else 'free slopes'}"
        else:
            subject = (
                f"{join_with_and([get_model(model).label for model in models if model])} estimates"
            )
        if has_common_slope:
            yield f"{subject} were rescaled with the true mean of ability and common slope."
            yield "That slope was estimated as the ratio of the fitted to the true SD of ability."
        else:
            yield f"{subject} were rescaled with the true mean and SD of ability."


def _describe_slope_prior(
    design: DesignDescription, models: Sequence[str] | None, slope_prior: Sequence[float]
) -> Iterator[str]:
    slope_kinds = {item_design.has_common_slope for item_design in design.items}
    if models:
        slope_kinds = {get_model(name).common_slope for name in models}
    if False in slope_kinds:
        scope = "In models with free slopes, each" if True in slope_kinds else "Each"
        yield (
            f"{scope} slope had a lognormal prior, with mean {slope_prior[0]:g} and SD "
            f"{slope_prior[1]:g} for its logarithm where ability has SD 1, and the estimates were "
            "posterior modes."
        )


def _describe_rival_estimands(design: DesignDescription, models: Sequence[str]) -> Iterator[str]:
    parameters = get_distinct(entry for name in models for entry in get_model_parameters(name))
    estimands = [*_list_locations(design), "slope", *(parameter.label for parameter in parameters)]
    scope = ", as far as the fitted model had them" if parameters else ""
    yield from _describe_truth(design, estimands, scope)
    for parameter in parameters:
        if any(parameter.name not in entry.parameter_names for entry in design.items):
            yield (
                f"Where the generating items had no {parameter.label}, its true value was "
                f"{parameter.default:g}, which the prior keeps every estimate away from."
            )
    polytomous_families = [
        FAMILIES[name]
        for item_design in design.items
        for name in item_design.families
        if item_design.is_polytomous and FAMILIES[name].most_categories > 2
    ]
    for name in models:
        if not all(have_same_curves(find_model(name)[0], other) for other in polytomous_families):
            yield (
                "Where another family of polytomous models generated the data, "
                f"{get_model(name).label} item parameters had no true values, so only the scores "
                "were evaluated."
            )
    if free := [name for name in models if not get_model(name).common_slope]:
        yield f"{_join_labels(free)} estimates were rescaled with the true mean and SD of ability."
    if tied := [name for name in models if get_model(name).common_slope]:
        yield from describe_common_slope_link(design, f"{_join_labels(tied)} estimates")
        yield (
            "The common slope was estimated as the ratio of the fitted to the true SD of ability, "
            "and compared with each item's true slope."
        )


def describe_common_slope_link(
    design: DesignDescription, subject: str, ability: str = "ability"
) -> Iterator[str]:
    """Describe how `scale_link` rescales the estimates, `subject`, of a model with one slope."""
    slope_kinds = {item_design.has_common_slope for item_design in design.items}
    if True in slope_kinds:
        scope = "Where the generating model had a common slope, " if False in slope_kinds else ""
        yield f"{scope}{subject} were rescaled with the true common slope and mean of {ability}."
    if False in slope_kinds:
        scope = "Where the generating model had free slopes, " if True in slope_kinds else ""
        yield (
            f"{scope}{subject} were rescaled so that the fitted mean and SD of {ability} equalled "
            "the true ones, and their SEs treated that factor as known."
        )


def _join_labels(models: Sequence[str]) -> str:
    return join_with_and([get_model(name).label for name in models])


def _list_locations(design: DesignDescription) -> list[str]:
    if design.has_polytomous_items:
        return ["difficulty (the mean of its thresholds)", "thresholds"]
    return ["difficulty"]


def _describe_truth(
    design: DesignDescription, estimands: Sequence[str], scope: str
) -> Iterator[str]:
    yield f"The estimands were each item's {join_with_and(estimands)}{scope}."
    yield "Their true values were the generating parameters, after any calibration."
    if any(design.scenario.dif):
        yield "These true values did not include any DIF."
