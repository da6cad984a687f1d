"""Item families, and forms as blocks of their items. This package does not validate arguments."""

from irtsim.kernel.family import Family
from irtsim.kernel.forms import Forms
from irtsim.kernel.information_evaluator import InformationEvaluator
from irtsim.kernel.model import FIXED, FREE, TIED, Model
from irtsim.kernel.parameter import LOGIT, PARAMETERS, BetaPrior, Parameter, register_parameter
from irtsim.kernel.registry import (
    DEFAULT_FAMILY,
    FAMILIES,
    MIXED,
    collect_parameters,
    find_model,
    get_model,
    get_model_parameters,
    list_candidate_models,
    list_model_names,
)

__all__ = [
    "DEFAULT_FAMILY",
    "FAMILIES",
    "FIXED",
    "FREE",
    "LOGIT",
    "MIXED",
    "PARAMETERS",
    "TIED",
    "BetaPrior",
    "Family",
    "Forms",
    "InformationEvaluator",
    "Model",
    "Parameter",
    "collect_parameters",
    "find_model",
    "get_model",
    "get_model_parameters",
    "list_candidate_models",
    "list_model_names",
    "register_parameter",
]
