"""Compare two arms' stored results."""

import warnings
from collections.abc import Mapping

import pyarrow as pa

import irtsim
from irtsim.study import schemas
from irtsim.study.engine.units import Units
from irtsim.study.stages.records import Row, Task, convert_to_dicts, restore_calibration


def run(task: Task) -> list[pa.Table]:
    # The rows' status columns record what the warnings would report.
    with warnings.catch_warnings(action="ignore", category=irtsim.CalibrationWarning):
        row_lists = [
            [_compare_unit(units, unit, task.upstream) for unit in convert_to_dicts(units.rows)]
            for units in task.batch
        ]
    return [pa.Table.from_pylist(rows, schemas.COMPARISON) for rows in row_lists]


def _compare_unit(units: Units, unit: Row, upstream: Mapping[int, Row]) -> Row:
    eqc_row, sac_row = upstream[unit["first"]], upstream[unit["second"]]
    arm_columns = {
        "c_eqc": eqc_row["c_star"],
        "c_sac": sac_row["c_star"],
        "achieved_eqc": eqc_row["achieved_rho"],
        "achieved_sac": sac_row["achieved_rho"],
        "eqc_status": eqc_row["status"],
        "sac_status": sac_row["status"],
    }
    if eqc_row["c_star"] is None or sac_row["c_star"] is None:
        return arm_columns | {"agreement_status": "calibration_unsuccessful"}
    is_uncalibrated = None in (eqc_row["target_rho"], sac_row["target_rho"])
    if is_uncalibrated or eqc_row["target_rho"] != sac_row["target_rho"]:
        reason = "uncalibrated" if is_uncalibrated else "target_mismatch"
        comparability = {"comparable": False, "comparability_reasons": reason}
        return arm_columns | comparability | {"agreement_status": "not_comparable"}
    results = (
        restore_calibration(row, units.study.grid, arm, unit["cell"])
        for row, arm in zip((eqc_row, sac_row), units.arms, strict=True)
    )
    return irtsim.compare_eqc_sac(*results).to_record()
