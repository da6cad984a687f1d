"""The families and the model of a bank's items, and the checks of their declared parameters."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from irtsim.arrays import Floats, Mask, require_all
from irtsim.errors import InputError
from irtsim.kernel import (
    DEFAULT_FAMILY,
    FAMILIES,
    FIXED,
    MIXED,
    PARAMETERS,
    TIED,
    Family,
    Model,
    Parameter,
    collect_parameters,
    list_candidate_models,
)
from irtsim.options import suggest_name

# Rounding thresholds to two decimals can make equal steps differ by this much.
_STEP_TOLERANCE = 0.0201


def resolve_family_name(name: object) -> str:
    """Return the name of the family that `name` stands for: its own, or one of its models'."""
    for family in FAMILIES.values():
        if str(name).lower() in (family.name, *(model.name for model in family.models)):
            return family.name
    raise InputError(f"family: unknown value {name!r}; {suggest_name(name, FAMILIES)}")


def get_bank_parameters(family_names: Iterable[str]) -> tuple[Parameter, ...]:
    """Return the parameters that a bank of these families holds, in the registry's order."""
    names = {DEFAULT_FAMILY.name, *family_names}
    return collect_parameters(family for name, family in FAMILIES.items() if name in names)


def assign_families(
    family: str | Sequence[str], parameters: Mapping[str, Floats], item_names: Sequence[str]
) -> tuple[str, ...]:
    """Return each item's family, which must have every parameter that differs from its default.

    An item of the default family that has another parameter moves to the first dichotomous family
    that has all its parameters.
    """
    n_items = len(item_names)
    if isinstance(family, str):
        names = [resolve_family_name(family)] * n_items
    else:
        names = list(map(resolve_family_name, family))
    if len(names) != n_items:
        raise InputError(f"family has {len(names)} values where {n_items} are needed")
    if all(parameters.keys() <= _get_parameter_names(FAMILIES[name]) for name in set(names)):
        return tuple(names)

    for index, name in enumerate(names):
        active = _find_active_parameters(parameters, index)
        candidates = [FAMILIES[name]]
        if name == DEFAULT_FAMILY.name:
            candidates += [other for other in FAMILIES.values() if other.most_categories == 2]
        matches = [other for other in candidates if active <= _get_parameter_names(other)]
        if not matches:
            key = min(active - _get_parameter_names(FAMILIES[name]))
            raise InputError(
                f"item {item_names[index]!r:.60} has {key} {parameters[key][index]:g}, which a "
                f"{name} item cannot have"
            )
        names[index] = matches[0].name
    return tuple(names)


def check_parameter_values(family: type[Family], parameters: Mapping[str, Floats]) -> None:
    """Raise `InputError` unless `parameters` holds valid values for the family's parameters."""
    arguments = {}
    for parameter in family.declared_parameters:
        values = arguments[parameter.name] = parameters[parameter.name]
        if parameter.is_active(values):
            require_all(
                parameter.is_valid(values), values, parameter.name, parameter.describe_range()
            )
    family.check_parameters(**arguments)


def check_common_steps(
    thresholds: Floats, family_names: Sequence[str], item_names: Sequence[str]
) -> None:
    """Raise `InputError` if a family's models all tie the steps, but its items' steps differ."""
    for name in set(family_names):
        if all(model.common_steps for model in FAMILIES[name].models):
            indices = np.flatnonzero(np.equal(family_names, name)).tolist()
            is_equal = _match_first_steps(thresholds[indices])
            if not is_equal.all():
                first, other = item_names[indices[0]], item_names[indices[is_equal.argmin()]]
                raise InputError(
                    f"items {first!r:.60} and {other!r:.60} are {name}, so their thresholds must "
                    "be equally many and equally far apart. If they are not, give family as gpcm"
                )


def _match_first_steps(thresholds: Floats) -> Mask:
    """Return the items whose thresholds are as many and as far apart as the first item's."""
    gaps = np.diff(thresholds)
    is_close = np.isclose(gaps, gaps[0], rtol=0, atol=_STEP_TOLERANCE, equal_nan=True)
    return np.asarray(is_close.all(axis=1))


def infer_model(
    family_names: Sequence[str], slope: Floats, thresholds: Floats, parameters: Mapping[str, Floats]
) -> Model:
    """Return the simplest model whose constraints the items meet, or else `MIXED`."""
    # With no further parameter, a logistic item is also a two-category item of the other families.
    first, *others = set(family_names) - {DEFAULT_FAMILY.name} or {DEFAULT_FAMILY.name}
    if others:
        return MIXED
    for model in list_candidate_models(FAMILIES[first]):
        if meets_constraints(model, slope, thresholds, parameters):
            return model
    return MIXED


def meets_constraints(
    model: Model, slope: Floats, thresholds: Floats, parameters: Mapping[str, Floats]
) -> bool:
    """Return whether these values are fixed and tied wherever `model` fixes and ties them."""

    def is_constraint_met(name: str) -> bool:
        constraint = model.get_constraint(name)
        if constraint is FIXED:
            return not PARAMETERS[name].is_active(parameters[name])
        if constraint is not TIED:
            return True
        if name == "steps":
            return bool(_match_first_steps(thresholds).all())
        return bool(np.ptp(slope if name == "slope" else parameters[name]) == 0)

    return all(map(is_constraint_met, ("slope", "steps", *parameters)))


def list_item_models(family_names: Sequence[str], parameters: Mapping[str, Floats]) -> list[str]:
    """Return each item's simplest model that ties nothing, as a fit of mixed models needs."""
    model_names = []
    for index, family_name in enumerate(family_names):
        active = _find_active_parameters(parameters, index)
        candidates = [
            model
            for model in list_candidate_models(FAMILIES[family_name])
            if all(map(model.has_parameter, active))
        ]
        # If every model has a tie, the fit says that the first cannot be mixed.
        model = min(candidates, key=lambda model: TIED in model.constraints.values())
        model_names.append(model.name)
    return model_names


def _find_active_parameters(parameters: Mapping[str, Floats], index: int) -> set[str]:
    """Return the names of the parameters that differ from their defaults in one item."""
    return {
        name for name, values in parameters.items() if values[index] != PARAMETERS[name].default
    }


def _get_parameter_names(family: type[Family]) -> set[str]:
    return {parameter.name for parameter in family.declared_parameters}
