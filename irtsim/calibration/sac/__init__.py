"""Stochastic approximation calibration."""

from irtsim.calibration.sac.calibrate import sac_calibrate
from irtsim.calibration.sac.initial_scale import compute_apc_init
from irtsim.calibration.sac.result import SacResult

__all__ = ["SacResult", "compute_apc_init", "sac_calibrate"]
