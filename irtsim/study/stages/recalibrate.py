"""Compute one calibration again, outside any job."""

import warnings
from collections.abc import Sequence

from irtsim.errors import CalibrationWarning
from irtsim.study.engine.units import Units
from irtsim.study.stages.calibrate import calibrate_unit
from irtsim.study.stages.records import Row, convert_to_dicts


def recalibrate(required_units: Sequence[Units], key: int) -> Row:
    """Return the row of the calibration `key`, after computing those that it starts from."""
    units = next(units for units in required_units if (units.rows["key"] == key).any())
    unit = convert_to_dicts(units.rows[units.rows["key"] == key])[0]
    upstream_keys = filter(None, (unit["first"], unit["second"]))
    upstream = {
        upstream_key: recalibrate(required_units, upstream_key) for upstream_key in upstream_keys
    }
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        return calibrate_unit(units.study.grid, units.arms[0], unit, upstream)
