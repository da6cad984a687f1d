"""Draw any one of a study's data sets again, from the study file alone."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from irtsim.errors import InputError
from irtsim.study.analyses import Condition, Data
from irtsim.study.analyses.result_conversion import describe_error
from irtsim.study.engine.required_units import list_required_units
from irtsim.study.engine.units import Units
from irtsim.study.keys import as_hex
from irtsim.study.spec.checks import check_member
from irtsim.study.spec.load import load_design
from irtsim.study.stages.recalibrate import recalibrate
from irtsim.study.stages.records import Row, convert_to_dicts
from irtsim.study.stages.replicate import create_condition
from irtsim.study.user_code.import_hook import install_import_hook
from irtsim.study.user_code.loader import UserCode, select_user_modules
from irtsim.study.user_code.random_state import PersistentGenerators
from irtsim.study.user_code.runner import (
    ANALYSIS_PURPOSES,
    RunnerSettings,
    open_local_runner,
    seed_replication,
)


def regenerate(
    study_file: str | Path,
    *,
    cell: str,
    n_persons: int,
    replicate: int,
    study: str | None = None,
    form: int = 1,
    config: Mapping[str, Any] | None = None,
) -> Data:
    """Return the data that the analyses saw in one row of `replications.parquet`.

    It also gives NumPy's and Python's global generators, and those at the top level of the study's
    analysis files, the states that they had in the run. So the next call of an analysis on these
    data repeats that row.

    `cell` is that row's id, or enough of its start to be unambiguous. `study` is needed only if
    several studies of the file simulate. `config` holds the `--config` values of the run.
    """
    design = load_design(study_file, config)
    simulating = {spec.name: spec for spec in design.studies if spec.simulation}
    if study is None and len(simulating) != 1:
        choices = f"name one of {', '.join(simulating)}" if simulating else "it has no `simulate`"
        raise InputError(f"which study of {study_file}? {choices}")
    study = study or next(iter(simulating))
    check_member("simulating study", study, simulating)
    required_units = list_required_units(replace(design, studies=(simulating[study],)))
    series = required_units[-1]
    unit = _find_unit(series, cell, form, n_persons)
    if not 1 <= replicate < series.stop:
        raise InputError(f"replicate is {replicate}, but the study has 1 to {series.stop - 1}")
    calibration = recalibrate(required_units, unit["first"])
    if calibration["status"] != "ok":
        raise InputError(f"cell {cell} has no data: its calibration is {calibration['status']}")

    simulation = series.simulation
    condition = create_condition(simulation, series.study.grid, unit, calibration)
    analyses = [analysis.code for analysis in simulation.analyses if analysis.code]
    _restore_analysis_generators(analyses, condition, replicate)
    hook = simulation.hooks[unit["hook"]].code
    with _hide_imported_modules(hook), open_local_runner(RunnerSettings(hook)) as runner:
        runner.warm_up_replicate = replicate
        condition = runner.prepare_condition(condition, replicate)
        data = next(condition.generate_datasets(range(replicate, replicate + 1)))
        try:
            return data.apply_generate_once()
        except Exception as error:
            raise InputError(
                f"generate fails on this replicate: {describe_error(error)}"
            ) from error


def _find_unit(series: Units, cell: str, form: int, n_persons: int) -> Row:
    rows = series.rows
    cell_ids = as_hex(series.study.grid.hash_cells(rows["cell"].astype(np.int64)))
    rows = rows[np.strings.startswith(cell_ids, cell.encode())]
    if (cell_count := len(np.unique(rows["cell"]))) != 1:
        raise InputError(f"the ids of {cell_count} simulated cells start with '{cell}'")
    for name, value in (("form", form), ("n_persons", n_persons)):
        if value not in (valid_values := np.unique(rows[name]).tolist()):
            raise InputError(f"{name} is {value}, but the study has {valid_values!s:.200}")
        rows = rows[rows[name] == value]
    return convert_to_dicts(rows)[0]


def _restore_analysis_generators(
    analyses: list[UserCode], condition: Condition, replicate: int
) -> None:
    """Seed each analysis's modules, whether the caller has imported them or does so later."""
    codes_by_path = {code.path: code for code in analyses}

    def reseed_modules(code: UserCode) -> None:
        generators = PersistentGenerators(list(_find_imported_modules(code).values()))
        generators.reseed(condition.key, (ANALYSIS_PURPOSES[1], replicate))

    def handle_import(module: ModuleType) -> None:
        if code := codes_by_path.get(Path(str(module.__file__)).resolve()):
            reseed_modules(code)

    for code in codes_by_path.values():
        reseed_modules(code)
    if codes_by_path:
        install_import_hook({path.stem: path for path in codes_by_path}, handle_import)
        seed_replication(PersistentGenerators([]), ANALYSIS_PURPOSES, condition, replicate)


def _find_imported_modules(code: UserCode) -> dict[str, ModuleType]:
    """Return the modules of `code` that this process has loaded, in order of name."""
    source_files = set(code.list_source_files())
    modules = {name: sys.modules[name] for name in select_user_modules(sys.modules)}
    return {
        name: module
        for name, module in modules.items()
        if Path(str(module.__file__)).resolve() in source_files
    }


@contextmanager
def _hide_imported_modules(code: UserCode | None) -> Iterator[None]:
    """Make `code` import its modules afresh, as in a job, though the caller has imported them."""
    modules = _find_imported_modules(code) if code else {}
    modules.pop("__main__", None)
    for name in modules:
        del sys.modules[name]
    try:
        yield
    finally:
        sys.modules.update(modules)
