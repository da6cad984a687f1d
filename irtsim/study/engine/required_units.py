"""Every unit of work that a design asks for."""

from irtsim.limits import check_limit
from irtsim.study.engine.calibrations import ArmRows, build_arm_rows, build_comparison_units
from irtsim.study.engine.costs import estimate_export_mb
from irtsim.study.engine.replication_units import build_simulation_units, select_exported_rows
from irtsim.study.engine.units import Units
from irtsim.study.limits import MAX_EXPORT_MB, MAX_EXPORTS, MAX_ROWS, MAX_STORED_REPLICATIONS
from irtsim.study.spec.checks import prefix_errors
from irtsim.study.spec.resolved_design import Design, StudySpec


def list_required_units(design: Design) -> list[Units]:
    """Expand every study. This is also where the calibrators' settings are validated."""
    all_units: list[Units] = []
    for study in design.studies:
        with prefix_errors("" if study.name == design.name else f"studies.{study.name}"):
            _add_study_units(study, all_units)
    return all_units


def _add_study_units(study: StudySpec, all_units: list[Units]) -> None:
    def add_units(units: Units) -> None:
        all_units.append(units)
        check_limit("the number of rows", sum(len(entry.rows) for entry in all_units), MAX_ROWS)

    cells = study.grid.list_cells()
    arms: dict[str, ArmRows] = {}
    for arm in study.arms:
        with prefix_errors(f"calibrations.{arm.name}" if arm.is_typed else ""):
            arms[arm.name] = build_arm_rows(study, arm, cells, arms)
            add_units(arms[arm.name].units)
    with prefix_errors("compare"):
        for a, b in study.compare:
            add_units(build_comparison_units(arms[a], arms[b]))
    if simulation := study.simulation:
        with prefix_errors("simulate"):
            for units in build_simulation_units(simulation, arms[simulation.arm.name]):
                add_units(units)
            stored_count = sum(
                len(u.rows) * (u.stop - 1) for u in all_units if u.keeps_replications
            )
            check_limit("the number of stored replications", stored_count, MAX_STORED_REPLICATIONS)
            _check_exports(all_units)


def _check_exports(all_units: list[Units]) -> None:
    """Refuse exports whose number or estimated size, over all the file's studies, is too great."""
    data_set_count = megabytes = 0.0
    for units in all_units:
        if units.rule == "replicate" and (replications := units.simulation.options.export):
            rows = select_exported_rows(units)
            data_set_count += replications * len(rows)
            megabytes += replications * estimate_export_mb(rows["n_persons"], rows["n_items"])
    with prefix_errors("export"):
        check_limit("the number of exported data sets", data_set_count, MAX_EXPORTS)
        check_limit("the estimated size of the exported data in MB", megabytes, MAX_EXPORT_MB)
