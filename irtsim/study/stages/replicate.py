"""Blocks of replications: generate data from a stored calibration, and analyse them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
lazy import filelock

from irtsim.errors import IrtsimError
from irtsim.study import schemas
from irtsim.study.analyses import Columns, Condition
from irtsim.study.analyses.block_summary import summarise_block
from irtsim.study.engine.units import Units
from irtsim.study.privacy import redact_paths
from irtsim.study.spec.grid import Grid
from irtsim.study.spec.simulation import FunctionSpec, Simulation
from irtsim.study.stages.records import (
    Row,
    Task,
    concat_columns,
    convert_to_dicts,
    nest_blocks,
    restore_calibration,
)
from irtsim.study.user_code.comparison import find_differing_quantities, select_replicate
from irtsim.study.user_code.dependencies import CodeRecord, merge_records
from irtsim.study.user_code.process_runner import TIMEOUT_STATUS, open_process_runner, open_runner
from irtsim.study.user_code.runner import Runner, RunnerSettings
from irtsim.study.user_code.shared_files import SharedWriteError


@dataclass(frozen=True)
class _Block:
    """The replications of one unit."""

    units: Units
    unit: Row
    stored_rows: Columns
    """Each replication's rows, or under `keep: summaries` their summaries."""
    sample_rows: Columns | None
    """The rows of the middle replicate, if the user's code produced them."""
    has_timeout: bool

    @property
    def analysis(self) -> FunctionSpec:
        return self.units.simulation.analyses[self.unit["analysis"]]


def run(task: Task) -> list[pa.Table]:
    """A job has at most one `generate` function, and built-in analyses or one of the user's."""
    units = task.batch[0]
    hook = units.simulation.hooks[units.rows["hook"][0]]
    analysis = units.simulation.analyses[units.rows["analysis"][0]]
    settings = RunnerSettings(
        hook.code,
        analysis.code,
        units.simulation.options.timeout,
        ignored_inodes=task.context.ignored_inodes,
    )
    if not settings.codes:
        return _run_batch(task, settings)
    _check_unedited(hook, analysis)
    tables = _run_under_lock(task, settings)
    _check_unedited(hook, analysis)
    return tables


def _run_under_lock(task: Task, settings: RunnerSettings) -> list[pa.Table]:
    """Run beside other jobs, unless the user's code writes a file that they may write too.

    That is known only once it has run. The job then discards its rows, waits until no other job
    runs user code, and starts again. A marker file tells later jobs to wait from the start.
    """
    marker = task.context.get_shared_write_marker(task.job)
    if not marker.exists():
        try:
            with _hold_lock(task, is_exclusive=False):
                return _run_batch(task, replace(settings, is_exclusive=False))
        except SharedWriteError:
            pass
    with _hold_lock(task, is_exclusive=True):
        tables = _run_batch(task, settings)
        if any(record.shared_files for record in task.code_records):
            marker.touch()
        else:
            marker.unlink(missing_ok=True)
        return tables


@contextmanager
def _hold_lock(task: Task, *, is_exclusive: bool) -> Iterator[None]:
    task.log_activity("waiting for a job whose analysis writes shared files")
    # The soft lock needs no support from the file system, and so holds between a cluster's nodes.
    lock_type = (
        filelock.SoftReadWriteLock if task.context.uses_soft_lock else filelock.ReadWriteLock
    )
    lock = lock_type(task.context.directory / "user-code.lock", is_singleton=False)
    try:
        with lock.write_lock() if is_exclusive else lock.read_lock():
            yield
    finally:
        lock.close()


def _run_batch(task: Task, settings: RunnerSettings) -> list[pa.Table]:
    task.log_activity(f"importing {settings.label}")
    with open_runner(settings) as runner:
        batch = [_run_units(task, units, runner, settings) for units in task.batch]
        if runner.register_new_generators():
            batch = [_run_units(task, units, runner, settings) for units in task.batch]
        task.log_activity(f"checking what {settings.label} read")
        records = [runner.build_record()]
    blocks = [block for unit_blocks in batch for block in unit_blocks if block]
    if task.job.checks_determinism:
        records.append(_find_nondeterministic(task, settings, blocks))
    timeouts = {block.units.study.timeout_dependency for block in blocks if block.has_timeout}
    task.code_records.append(merge_records([*records, CodeRecord(dependencies=dict(timeouts))]))
    return [_nest_rows(*pair) for pair in zip(task.batch, batch, strict=True)]


def _run_units(
    task: Task, units: Units, runner: Runner, settings: RunnerSettings
) -> list[_Block | None]:
    def run_unit(unit: Row, cell_id: int) -> _Block | None:
        if task.upstream[unit["first"]]["status"] != "ok":
            return None  # No data are simulated under a target that was missed.
        analysis = units.simulation.analyses[unit["analysis"]]
        condition = _create_logged_condition(task, units, unit, cell_id)
        condition.announce(unit["start"])
        replicates = range(unit["start"], unit["stop"])
        rows = runner.run_replications(condition, replicates, analysis.name)
        sample_rows = None
        if settings.codes:
            _redact_messages(rows, settings)
            sample_rows = select_replicate(rows, replicates[len(replicates) // 2])
        has_timeout = bool(settings.timeout and (rows["status"] == TIMEOUT_STATUS).any())
        stored_rows = rows if units.keeps_replications else summarise_block(rows)
        return _Block(units, unit, stored_rows, sample_rows, has_timeout)

    cell_ids = units.study.grid.hash_cells(units.rows["cell"].astype(np.int64)).tolist()
    return list(map(run_unit, convert_to_dicts(units.rows), cell_ids, strict=True))


def _create_logged_condition(task: Task, units: Units, unit: Row, cell_id: int) -> Condition:
    """Return the unit's condition, which writes each replicate's identity to the job's log."""
    grid, simulation = units.study.grid, units.simulation
    label = simulation.analyses[unit["analysis"]].label
    location = f"of cell {cell_id:016x}, form {unit['form']}, n_persons {unit['n_persons']}"
    location += f" ({grid.describe(unit['cell']) or units.study.name})"
    return replace(
        create_condition(simulation, grid, unit, task.upstream[unit["first"]]),
        announce=lambda replicate: task.log_activity(
            f"running {label} on replicate {replicate} {location}"
        ),
    )


def _redact_messages(rows: Columns, settings: RunnerSettings) -> None:
    for column in (rows["message"], rows["warning"]):
        for index in np.flatnonzero(column):
            column[index] = redact_paths(column[index], settings.codes[0].base_directory)


def _find_nondeterministic(
    task: Task, settings: RunnerSettings, blocks: list[_Block]
) -> CodeRecord:
    """Repeat each analysis's middle replication alone in a new process, and name what differs."""
    blocks_by_analysis: dict[str, list[_Block]] = {}
    for block in blocks:
        if block.sample_rows and TIMEOUT_STATUS not in block.sample_rows["status"]:
            blocks_by_analysis.setdefault(block.analysis.name, []).append(block)
    record = CodeRecord()
    for name, candidates in blocks_by_analysis.items():
        block = candidates[len(candidates) // 2]
        assert block.sample_rows
        (cell_id,) = block.units.study.grid.hash_cells(np.array([block.unit["cell"]])).tolist()
        condition = _create_logged_condition(task, block.units, block.unit, cell_id)
        replicate = int(block.sample_rows["replicate"][0])
        with open_process_runner(settings) as runner:
            rows = runner.run_replications(condition, range(replicate, replicate + 1), name)
        quantities = find_differing_quantities(rows, block.sample_rows)
        if quantities and TIMEOUT_STATUS not in rows["status"]:
            record.nondeterministic[name] = sorted(quantities)
    return record


def _nest_rows(units: Units, blocks: list[_Block | None]) -> pa.Table:
    """Under `keep: summaries`, the sample replicate is stored too, for verification."""
    stored = [block.stored_rows if block else None for block in blocks]
    summaries: Sequence[Columns | None]
    if units.keeps_replications:
        replications, summaries = stored, [None] * len(blocks)
    else:
        replications, summaries = [block.sample_rows if block else None for block in blocks], stored
    return concat_columns(
        nest_blocks(replications, schemas.REPLICATIONS), nest_blocks(summaries, schemas.SUMMARIES)
    )


def _check_unedited(*functions: FunctionSpec) -> None:
    for function in functions:
        if function.code and function.code.compute_digest() != function.digest:
            raise IrtsimError(
                f"{function.name}, or a file under watch, was edited during this run; "
                "run the study again"
            )


def create_condition(simulation: Simulation, grid: Grid, unit: Row, stored: Row) -> Condition:
    """Return what a unit's replications are drawn from, without any `generate` function.

    `stored` is the row of the unit's calibration.
    """
    cell = unit["cell"]
    calibration = restore_calibration(stored, grid, simulation.arm, cell)
    generating = simulation.get_generating(grid, cell)
    return Condition(
        calibration,
        generating.get_population(calibration.population),
        simulation.options.constants | grid.get_labels(cell),
        unit["n_persons"],
        unit["seed"],
        generating.scenario,
        options=simulation.analyses[unit["analysis"]].options,
    )
