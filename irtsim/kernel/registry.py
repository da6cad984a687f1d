"""The item families. To add one, write its module and list its class in `FAMILIES`."""

from collections.abc import Iterable

from irtsim.kernel.family import Family
from irtsim.kernel.four_parameter import FourParameterLogistic
from irtsim.kernel.gpcm import PartialCredit
from irtsim.kernel.grm import Graded
from irtsim.kernel.logistic import Logistic
from irtsim.kernel.model import Model
from irtsim.kernel.parameter import Parameter
from irtsim.kernel.rsm import RatingScale

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (Logistic, FourParameterLogistic, Graded, PartialCredit, RatingScale)
}
DEFAULT_FAMILY = Logistic
"""Every bank, fit and item table has its parameters, whatever the items' families."""
MIXED = Model("mixed", "Mixed-format", 4)
"""Stands for items that no single model describes."""


def list_model_names() -> list[str]:
    return [model.name for family in FAMILIES.values() for model in family.models]


def find_model(name: str) -> tuple[type[Family], Model]:
    return next(
        (family, model)
        for family in FAMILIES.values()
        for model in family.models
        if model.name == name
    )


def get_model(name: str) -> Model:
    return MIXED if name == MIXED.name else find_model(name)[1]


def collect_parameters(families: Iterable[type[Family]] | None = None) -> tuple[Parameter, ...]:
    """Return the distinct declared parameters of `families`, by default of all registered ones."""
    families = FAMILIES.values() if families is None else families
    by_name = {
        parameter.name: parameter for family in families for parameter in family.declared_parameters
    }
    return tuple(by_name.values())


def get_model_parameters(name: str) -> tuple[Parameter, ...]:
    """Return the declared parameters that a model does not fix. Mixed items can have any."""
    if name == MIXED.name:
        return collect_parameters()
    family, model = find_model(name)
    parameters = family.declared_parameters
    return tuple(parameter for parameter in parameters if model.has_parameter(parameter.name))


def list_candidate_models(family: type[Family]) -> list[Model]:
    """Return the models that may describe a family's items: its own, then its base classes'."""
    return [model for base in family.__mro__ for model in vars(base).get("models", ())]
