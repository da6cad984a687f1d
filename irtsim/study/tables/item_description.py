"""Describe how a cell's items were made."""

import math

import numpy as np

from irtsim.arrays import Floats
from irtsim.calibration.settings import FeasibilitySettings
from irtsim.items import ItemBank, ItemGenerator
from irtsim.kernel import PARAMETERS, Parameter, find_model, get_model, get_model_parameters
from irtsim.study.description import ItemDesign, Phrase
from irtsim.study.text_formatting import join_with_and

_GIVEN_VALUES = "fixed at given values"


def describe_items(settings: FeasibilitySettings) -> ItemDesign:
    if settings.items:
        return _describe_given_form(settings.items, settings.model)
    assert settings.generator is not None
    return _describe_generator(settings.generator)


def _describe_given_form(bank: ItemBank, model: str) -> ItemDesign:
    columns = {"difficulties": bank.beta, "slopes": bank.slope}
    for name in bank.active_parameters:
        columns[f"{PARAMETERS[name].label}s"] = bank.parameters[name]
    ranges = [f"{label} {_describe_range(values)}" for label, values in columns.items()]
    return ItemDesign(
        model=model,
        families=tuple(dict.fromkeys(bank.family)),
        has_common_slope=get_model(model).common_slope,
        is_polytomous=bool(bank.n_categories.max() > 2),
        parameter_names=tuple(bank.active_parameters),
        given_form=f"{len(bank)} items, with {join_with_and(ranges)}",
    )


def _describe_range(values: Floats) -> Phrase:
    if np.ptp(values) == 0:
        return f"of {values[0]:.3g}"
    return f"from {values.min():.2f} to {values.max():.2f}"


def _describe_generator(generator: ItemGenerator) -> ItemDesign:
    family, model = find_model(generator.model)
    is_polytomous = generator.n_categories > 2
    distributions = tuple(
        (parameter.name, _describe_distribution(generator, parameter))
        for parameter in get_model_parameters(model.name)
    )
    return ItemDesign(
        model=model.name,
        families=(family.name,),
        item_count=generator.n_items,
        has_common_slope=model.common_slope,
        is_polytomous=is_polytomous,
        parameter_names=tuple(name for name, _ in distributions),
        difficulties=_describe_difficulties(generator),
        slopes=_describe_slopes(generator),
        thresholds=_describe_thresholds(generator, family.ordered) if is_polytomous else "",
        parameter_distributions=distributions,
    )


def _describe_difficulties(generator: ItemGenerator) -> Phrase:
    if generator.source == "custom":
        return _GIVEN_VALUES
    params = generator.params
    distribution = params.difficulty_params
    mean = distribution.mu
    if generator.source == "hierarchical":
        mean = params.hierarchical_params.mu[1]
        text = f"normal with mean {mean:g} and SD {params.hierarchical_params.tau[1]:g}"
    elif pool := distribution.pool:
        text = (
            f"drawn, with their estimation error, from one of the {len(pool.sizes):,} data sets "
            f"in a pool of {len(pool.se):,} estimated difficulties"
        )
    else:
        text = f"{distribution.distribution} with mean {mean:g} and SD {distribution.sigma:g}"
    if params.center_difficulties:
        text += f", and centred on {mean:g} in each form"
    return text


def _describe_slopes(generator: ItemGenerator) -> Phrase:
    params = generator.params
    if get_model(generator.model).common_slope:
        return f"all {params.scale:g}"
    if generator.source == "custom":
        return _GIVEN_VALUES
    if generator.source == "hierarchical":
        joint = params.hierarchical_params
        log_mean, log_sd, correlation = joint.mu[0], joint.tau[0], joint.rho
        method = "conditional"
    else:
        marginal = params.discrimination_params
        log_mean, log_sd, correlation = marginal.mu_log, marginal.sigma_log, marginal.rho
        method = params.method
    if not log_sd:
        return f"all {params.scale * math.exp(log_mean):g}"
    text = f"log-normal: their logs had mean {log_mean + math.log(params.scale):g}"
    if method == "independent" or not correlation:
        return f"{text} and SD {log_sd:g}, and were independent of difficulty"
    text += f", SD {log_sd:g} and a correlation of {correlation:g} with difficulty"
    return f"{text}, by a Gaussian copula on its ranks" if method == "copula" else text


def _describe_distribution(generator: ItemGenerator, parameter: Parameter) -> Phrase:
    if generator.params.get_custom_values(parameter) is not None:
        return _GIVEN_VALUES
    params = generator.params.get_distribution(parameter)
    if params.distribution == "beta":
        return f"drawn from Beta({params.shape1:g}, {params.shape2:g})"
    if params.distribution == "uniform":
        return f"uniform between {params.min:g} and {params.max:g}"
    is_constant = np.ptp(params.value.values) == 0
    return f"all {params.value.values[0]:g}" if is_constant else _GIVEN_VALUES


def _describe_thresholds(generator: ItemGenerator, is_ordered: bool) -> Phrase:
    params = generator.threshold_params
    step_count = generator.n_categories - 1
    if params.offsets is None:
        position = f"{params.get_spacing(step_count):.3g} apart around"
    else:
        position = f"at {', '.join(f'{offset:g}' for offset in params.offsets.values)} from"
    text = f"{generator.n_categories} categories, with thresholds {position} the difficulty"
    if noise_sd := params.get_sd(step_count):
        text += f", each moved by centred normal noise of SD {noise_sd:.3g}"
        if params.shared:
            text += " that the items of a form shared"
        if is_ordered:
            text += " and then sorted"
    return text
