"""Frozen models whose fields are the calibrators' keyword arguments, in Python and in YAML."""

from irtsim.calibration.settings.common import ITEM_SETTINGS, CommonSettings
from irtsim.calibration.settings.eqc import (
    CurveSettings,
    EqcSettings,
    FeasibilitySettings,
    NodeSettings,
)
from irtsim.calibration.settings.presets import Preset
from irtsim.calibration.settings.sac import SacSettings

__all__ = [
    "ITEM_SETTINGS",
    "CommonSettings",
    "CurveSettings",
    "EqcSettings",
    "FeasibilitySettings",
    "NodeSettings",
    "Preset",
    "SacSettings",
]
