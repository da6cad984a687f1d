"""The scale from which SAC's recursion starts."""

import math
from typing import Annotated, NamedTuple

from pydantic import Field

from irtsim.calibration.results import Calibration
from irtsim.calibration.sac.preflight import Preflight
from irtsim.calibration.settings import SacSettings
from irtsim.errors import InputError
from irtsim.kernel import get_model_parameters
from irtsim.limits import MAX_ITEMS
from irtsim.options import NotBoolean, Options, Proportion, Real, count_constraint, parse


class InitialScale(NamedTuple):
    c: float
    method: str


class _ApcArguments(Options):
    target_rho: Proportion
    n_items: Annotated[int, count_constraint(MAX_ITEMS), NotBoolean]
    sigma_beta: Annotated[Real, Field(ge=0)]


def compute_apc_init(target_rho: float, n_items: int, sigma_beta: float = 1.0) -> float:
    """The analytic pre-calibration: a rough scale for a Rasch test and normal abilities.

    c = √(ρ/(I·κ·(1 - ρ))) with κ = 0.25/√(1 + (1 + σ_β²)π²/3), kept within [0.1, 10].

    >>> round(compute_apc_init(0.8, 25), 4)
    1.3274
    """
    arguments = parse(_ApcArguments, dict(locals()))
    kappa = 0.25 / math.sqrt(1 + (1 + arguments.sigma_beta**2) * math.pi**2 / 3)
    odds = arguments.target_rho / (1 - arguments.target_rho)
    return min(max(math.sqrt(odds / (arguments.n_items * kappa)), 0.1), 10.0)


def choose_initial_scale(settings: SacSettings, preflight: Preflight) -> InitialScale:
    lower, upper = preflight.bounds
    c_init = settings.c_init
    if isinstance(c_init, Calibration):
        if not lower < c_init.c_star < upper:
            raise InputError(
                f"c_init: that result's scale {c_init.c_star:.4g} is outside SAC's branch, "
                f"{lower:.4g} to {upper:.4g}. Give both the same c_bounds and root_policy"
            )
        return InitialScale(c_init.c_star, "eqc_warm_start")
    if c_init is not None:
        return InitialScale(min(max(c_init, lower), upper), "user_specified")
    forms = preflight.curve.forms
    if get_model_parameters(settings.model) or forms.n_terms > forms.n_items:
        return InitialScale(preflight.root, "preflight_root")
    apc = compute_apc_init(settings.target_rho, settings.n_items)
    if lower < apc < upper:
        return InitialScale(apc, "apc_warm_start")
    return InitialScale(preflight.root, "preflight_root_fallback")
