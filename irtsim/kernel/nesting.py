"""Which models are special cases of others."""

from irtsim.kernel.family import Family
from irtsim.kernel.model import FIXED, FREE, TIED
from irtsim.kernel.parameter import PARAMETERS
from irtsim.kernel.registry import find_model, get_model_parameters

_GENERALITY = {FIXED: 0, TIED: 1, FREE: 2}


def have_same_curves(first: type[Family], second: type[Family]) -> bool:
    """Return whether the families give equal parameter values the same response probabilities.

    Dichotomous families differ only in their further parameters. The GRM and GPCM do not agree.
    """
    are_dichotomous = first.most_categories == second.most_categories == 2
    return are_dichotomous or issubclass(first, second) or issubclass(second, first)


def is_nested(restricted_name: str, general_name: str) -> bool:
    """Return whether the first model is the second with some parameters fixed or tied.

    >>> is_nested("rasch", "3pl"), is_nested("2pl", "rasch"), is_nested("pcm", "grm")
    (True, False, False)
    """
    restricted_family, restricted = find_model(restricted_name)
    general_family, general = find_model(general_name)
    differences = [
        _GENERALITY[general.get_constraint(name)] - _GENERALITY[restricted.get_constraint(name)]
        for name in ("slope", "steps", *PARAMETERS)
    ]
    is_more_general = min(differences) >= 0 and max(differences) > 0
    return is_more_general and have_same_curves(restricted_family, general_family)


def is_null_on_boundary(restricted_name: str, general_name: str) -> bool:
    """Return whether the restricted model fixes a parameter at a limit of its range.

    A guessing parameter of 0 is an example. The likelihood ratio is then not chi-square.
    """
    restricted = find_model(restricted_name)[1]
    return any(
        not restricted.has_parameter(parameter.name) and parameter.default in parameter.link.bounds
        for parameter in get_model_parameters(general_name)
    )
