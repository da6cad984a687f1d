"""Compute the true reliability in each group of a condition."""

import math
from functools import lru_cache

import pyarrow as pa

from irtsim.errors import IrtsimError
from irtsim.responses.group_reliability import compute_group_reliability
from irtsim.study import schemas
from irtsim.study.analyses.result_conversion import Columns, transpose_rows
from irtsim.study.engine.units import Units
from irtsim.study.stages.records import (
    Row,
    Task,
    convert_to_dicts,
    nest_blocks,
    restore_calibration,
)


def run(task: Task) -> list[pa.Table]:
    return [_build_group_table(task, units) for units in task.batch]


def _build_group_table(task: Task, units: Units) -> pa.Table:
    grid, simulation = units.study.grid, units.simulation
    get_generating = lru_cache(1)(lambda cell: simulation.get_generating(grid, cell))

    def compute_group_columns(unit: Row) -> Columns | None:
        if (stored_row := task.upstream[unit["first"]])["status"] != "ok":
            return None
        task.log_activity(
            f"finding reliabilities on form {unit['form']} ({grid.describe(unit['cell'])})"
        )
        calibration = restore_calibration(stored_row, grid, simulation.arm, unit["cell"])
        generating = get_generating(unit["cell"])
        scenario = generating.scenario
        response_rate = 1 - scenario.missing.mcar if scenario.missing else 1.0
        populations = scenario.make_populations(generating.get_population(calibration.population))
        rows = []
        for metric in dict.fromkeys([calibration.metric, *simulation.arm.also_report]):
            for name, population in populations.items():
                reliability_values: tuple[float, float, str | None]
                try:
                    reliability_values = (
                        *compute_group_reliability(calibration, scenario, name, population, metric),
                        None,
                    )
                except IrtsimError as error:
                    reliability_values = (math.nan, math.nan, str(error))
                calibrated_rho = (
                    stored_row["population_rho"] if metric == calibration.metric else math.nan
                )
                masks = scenario.build_booklet_masks(calibration.form.names, name)
                items_answered = float(masks.sum(axis=1).mean()) * response_rate
                group_values = (
                    name,
                    scenario.shares[name],
                    population.mean,
                    math.sqrt(population.variance),
                )
                rows.append(
                    (
                        *group_values,
                        items_answered,
                        metric,
                        calibrated_rho,
                        bool(generating.hook),
                        *reliability_values,
                    )
                )
        types = {
            name: object if python_type is str else python_type
            for name, python_type in schemas.GROUP_FIELDS.items()
        }
        return transpose_rows(rows, types)

    return nest_blocks(
        list(map(compute_group_columns, convert_to_dicts(units.rows))), schemas.GROUPS
    )
