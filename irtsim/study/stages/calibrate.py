"""Run one calibration or feasibility check. Every outcome, including failure, is a row."""

import time
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from irtsim.calibration.fixed_scale import FIXED
from irtsim.calibration.results import Calibration
from irtsim.errors import CalibrationWarning, IrtsimError
from irtsim.options import parse
from irtsim.populations.sample import Sample
from irtsim.reliability import METRICS
from irtsim.study import schemas
from irtsim.study.engine.units import Units
from irtsim.study.spec.factors import PLACEHOLDER_TARGET, UNCALIBRATED
from irtsim.study.spec.grid import Grid
from irtsim.study.spec.resolved_design import FORM, ArmSpec
from irtsim.study.spec.simulation import POPULATION
from irtsim.study.stages.records import (
    Row,
    Task,
    concat_columns,
    convert_to_dicts,
    nest_blocks,
    restore_calibration,
    restore_form,
    serialise_form,
)

_HOLDOUT_STREAM = 0x686F6C64  # Independent of the calibrator's streams for the same seed.


def run(task: Task) -> list[pa.Table]:
    # The rows' status and message columns record what the warnings would report.
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        return [_calibrate_units(task, units) for units in task.batch]


def _calibrate_units(task: Task, units: Units) -> pa.Table:
    grid, arm, rows = units.study.grid, units.arms[0], []
    for unit in convert_to_dicts(units.rows):
        task.log_activity(
            f"running {arm.name} on form {unit['form']} ({grid.describe(unit['cell'])})"
        )
        rows.append(calibrate_unit(grid, arm, unit, task.upstream))
    return concat_columns(
        pa.Table.from_pylist(rows, pa.schema([*schemas.CALIBRATION, *schemas.FORM])),
        nest_blocks([row.get("ledger") for row in rows], schemas.TRAJECTORY),
    )


def calibrate_unit(grid: Grid, arm: ArmSpec, unit: Row, upstream: Mapping[int, Row]) -> Row:
    """Compute the row of `unit`. `upstream` holds its source and screening rows, by key."""
    start_time = time.perf_counter()
    arguments = arm.get_arguments(grid, unit["cell"]) | {"seed": unit["seed"]}
    if unit["form_seed"] >= 0:
        arguments["form_seed"] = unit["form_seed"]
    source, screen = upstream.get(unit["first"]), upstream.get(unit["second"])
    try:
        if screen and screen["status"] != "ok":
            row = {"status": "pruned", "message": f"screened out: {screen['message']}"}
        elif source and source["status"] == "pruned":
            row = {"status": "pruned", "message": source["message"]}
        elif source and source["c_star"] is None and arm.takes_over:
            row = {"status": source["status"], "message": f"no start: {source['message']}"}
        elif not arm.kind.finds_scale:
            row = arm.kind.run(**arguments).to_record()
        else:
            row = _find_scale(grid, arm, unit, arguments, source)
    except IrtsimError as error:
        row = {"status": error.status, "message": str(error)}
    except (ArithmeticError, ValueError) as error:
        # A numerical error fails only its row. System errors still fail the job.
        row = {"status": "error", "message": f"{type(error).__name__}: {error}"}
    target = arguments.get("target_rho")
    target = None if target in (None, UNCALIBRATED) else float(target)
    default_columns = {"target_rho": target, "n_items": unit["n_items"], "c_star": None}
    return default_columns | row | {"seconds": time.perf_counter() - start_time}


def _find_scale(
    grid: Grid, arm: ArmSpec, unit: Row, arguments: dict[str, Any], source: Row | None
) -> Row:
    has_item_names, algorithm = "items" in arguments, arm.kind
    if arguments.get("target_rho") == UNCALIBRATED:
        algorithm, arguments = FIXED, _build_fixed_scale_arguments(arm, arguments, source)
    elif source and arm.source and arm.takes_over:
        arguments = {
            name: value for name, value in arguments.items() if name not in (*FORM, *POPULATION)
        }
        arguments["c_init"] = restore_calibration(source, grid, arm.source, unit["cell"])
    elif source:
        # If c_star is None, SAC uses its default start: its own form may still reach the target.
        arguments = arguments | {"c_init": source["c_star"]}

    result = algorithm.run(**arguments)
    for metric in arm.also_report:
        result.reliability(metric)
    trace = result.iteration_trace if unit["traced"] and algorithm.is_iterative else None
    extra_columns = {
        "ledger": trace,
        "holdout_rho": _compute_holdout_rho(result, arm.holdout, unit["seed"]),
    }
    return dict(result.to_record()) | serialise_form(result, has_item_names) | extra_columns


def _build_fixed_scale_arguments(arm: ArmSpec, arguments: Row, source: Row | None) -> Row:
    """Return `fixed_scale` arguments for the forms and metric that `arm` would calibrate."""
    fixed_arguments = {
        name: value for name, value in arguments.items() if name in FIXED.settings.model_fields
    }
    if source and arm.takes_over:
        fixed_arguments = {
            name: value for name, value in fixed_arguments.items() if name not in FORM
        }
        bank = arguments.get("items") or restore_form(source)
        return fixed_arguments | {"items": bank, "reliability_metric": source["metric"]}
    settings = parse(arm.kind.settings, arguments | {"target_rho": PLACEHOLDER_TARGET})
    inherited_names = {"reliability_metric", "resample_items"} & arm.kind.arguments
    return fixed_arguments | {name: getattr(settings, name) for name in inherited_names}


def _compute_holdout_rho(result: Calibration, n_persons: int, seed: int) -> float | None:
    """Return the target metric on `n_persons` new abilities.

    Return None for a superpopulation, whose reliability one form does not estimate well.
    """
    if not n_persons or result.generator is not None:
        return None
    theta = result.population.sample(np.random.default_rng([seed, _HOLDOUT_STREAM]), n_persons)
    metric = METRICS[result.metric]
    curve = metric.create_curve(result.items.forms, Sample(theta), float(theta.var(ddof=1)))
    return float(curve(1.0)[0])
