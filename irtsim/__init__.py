"""Reliability-targeted IRT simulation (Lee 2026, arXiv:2512.16012).

Find the discrimination scale that gives a test a chosen reliability, simulate responses at it,
and fit them. `irtsim.study` runs this over a factorial design.
"""

lazy from irtsim.calibration.compare import Comparison, compare_eqc_sac
lazy from irtsim.calibration.eqc import EqcResult, eqc_calibrate
lazy from irtsim.calibration.feasibility import Feasibility, check_feasibility
lazy from irtsim.calibration.fixed_scale import FixedResult, fixed_scale
lazy from irtsim.calibration.results import Calibration
lazy from irtsim.calibration.rho_curve import RhoCurve, rho_curve
lazy from irtsim.calibration.sac import SacResult, compute_apc_init, sac_calibrate
lazy from irtsim.errors import (
    BranchError,
    CalibrationWarning,
    InfeasibleTargetError,
    InputError,
    IrtsimError,
    TopologyError,
    UndefinedMetricError,
)
lazy from irtsim.estimate import Estimate
lazy from irtsim.fit import (
    IrtFit,
    LikelihoodRatioDif,
    compute_likelihood_ratio_dif,
    fit_irt,
    score_responses,
)
lazy from irtsim.io import read_abilities, read_booklets, read_items, read_pool, write_items
lazy from irtsim.items import DifficultyPool, ItemBank, sim_item_params
lazy from irtsim.populations import Population, make_population, sim_latent
lazy from irtsim.reliability import compute_rho_bar, compute_rho_both, compute_rho_tilde
lazy from irtsim.responses.simulate import ResponseData, simulate_response_data

__all__ = [
    "BranchError",
    "Calibration",
    "CalibrationWarning",
    "Comparison",
    "DifficultyPool",
    "EqcResult",
    "Estimate",
    "Feasibility",
    "FixedResult",
    "InfeasibleTargetError",
    "InputError",
    "IrtFit",
    "IrtsimError",
    "ItemBank",
    "LikelihoodRatioDif",
    "Population",
    "ResponseData",
    "RhoCurve",
    "SacResult",
    "TopologyError",
    "UndefinedMetricError",
    "check_feasibility",
    "compare_eqc_sac",
    "compute_apc_init",
    "compute_likelihood_ratio_dif",
    "compute_rho_bar",
    "compute_rho_both",
    "compute_rho_tilde",
    "eqc_calibrate",
    "fit_irt",
    "fixed_scale",
    "make_population",
    "read_abilities",
    "read_booklets",
    "read_items",
    "read_pool",
    "rho_curve",
    "sac_calibrate",
    "score_responses",
    "sim_item_params",
    "sim_latent",
    "simulate_response_data",
    "write_items",
]
