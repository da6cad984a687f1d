"""Before the rows of a user's code are reused, recompute a sample of them.

Dependency tracking cannot see everything that code reads. This check needs no knowledge of the
code: if a deterministic quantity no longer has its stored value, the function's rows are stale.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

import numpy as np

from irtsim.errors import InputError, IrtsimError
from irtsim.study import schemas
from irtsim.study.analyses import Columns, Condition
from irtsim.study.engine.plan import group_by_functions
from irtsim.study.engine.replication_units import select_exported_rows
from irtsim.study.engine.store import Index, Records
from irtsim.study.engine.units import Units
from irtsim.study.keys import Ints, hash_file
from irtsim.study.spec.grid import Grid
from irtsim.study.spec.resolved_design import Design
from irtsim.study.stages.recalibrate import recalibrate
from irtsim.study.stages.records import convert_to_dicts, read_calibrations
from irtsim.study.stages.replicate import create_condition
from irtsim.study.tables.export import export_rows
from irtsim.study.tables.gather import unnest_column
from irtsim.study.user_code.comparison import find_differing_quantities, select_replicate
from irtsim.study.user_code.dependencies import CodeRecord, merge_records
from irtsim.study.user_code.notices import describe_nondeterminism
from irtsim.study.user_code.process_runner import TIMEOUT_STATUS, open_process_runner
from irtsim.study.user_code.runner import Runner, RunnerSettings, open_local_runner

# A quantity with few values, such as a rejection, rarely shows a change in one replication. So the
# sample grows by rounds, one more replicate of each sampled block, within these limits.
MAX_ROUNDS = 25
EXTRA_SECONDS = 0.5
# Snakemake sets these for a job with one thread.
_JOB_ENVIRONMENT = dict.fromkeys(
    [f"{name}_NUM_THREADS" for name in ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")]
    + ["VECLIB_MAXIMUM_THREADS"],
    "1",
)


@dataclass(frozen=True)
class _SampledBlock:
    analysis_name: str
    condition: Condition
    stored_rows: Columns
    replicates: list[int]


@dataclass
class _Function:
    """One combination of a `generate` function and an analysis, over all studies that use it."""

    settings: RunnerSettings
    units: list[Units] = field(default_factory=list)


def check_user_code(
    required_units: Sequence[Units],
    store: Mapping[str, Index],
    report: Callable[[str], object],
    reuses_rows: bool,
) -> dict[Path, str]:
    """Check that each function loads and, if the run `reuses_rows`, that its rows are current.

    `report` gets messages for the user. Returns the stale shards, each with the reason.
    """
    functions: dict[str, _Function] = {}
    for units in required_units:
        for function_id, part in group_by_functions(units):
            if function_id and len(part.rows):
                simulation, unit = part.simulation, part.rows[0]
                codes = simulation.hooks[unit["hook"]], simulation.analyses[unit["analysis"]]
                settings = RunnerSettings(codes[0].code, codes[1].code, simulation.options.timeout)
                functions.setdefault(function_id, _Function(settings)).units.append(part)

    index, stale_shards = store["replicate"], dict[Path, str]()
    for function_id, function in functions.items():
        shards = zip(index.paths, index.function_ids, index.code_records, strict=True)
        records = {
            path: record
            for path, shard_function_id, record in shards
            if shard_function_id == function_id and reuses_rows
        }
        sample = [
            block
            for units in function.units
            if records and units.simulation.options.verify
            for block in _select_sample(units, store, required_units)
        ]
        # A file may change its process on import, as `set_start_method` and `os.environ` do.
        # Another function, or its jobs, must not inherit that.
        is_isolated = bool(sample) or len(functions) > 1
        if reason := _check_function(function, list(records.values()), sample, is_isolated, report):
            stale_shards |= dict.fromkeys(records, reason)
    return stale_shards


def _check_function(
    function: _Function,
    records: list[CodeRecord],
    sample: list[_SampledBlock],
    is_isolated: bool,
    report: Callable[[str], object],
) -> str | None:
    """Return why the function's stored rows are stale, or None. `records` are its shards'.

    If `is_isolated`, the function is loaded in a new process.
    """
    settings = function.settings
    with ExitStack() as stack:
        log = stack.enter_context(TemporaryFile())
        runner: Runner
        if sample:
            report(f"Checking a sample of the stored rows of {settings.label}.")
        if is_isolated:
            runner = stack.enter_context(open_process_runner(settings, _JOB_ENVIRONMENT, log))
        else:
            runner = stack.enter_context(open_local_runner(settings))
        for units in function.units:
            for index in np.unique(units.rows["analysis"]):
                runner.check_signatures(list(units.simulation.analyses[index].options))

        stored_versions = {pair for record in records for pair in record.r_packages.items()}
        if stored_versions:
            versions = runner.get_r_package_versions(sorted(dict(stored_versions)))
            # A package that is not found yet may be in a library that the function names.
            for package, version in sorted(stored_versions):
                if versions.get(package, version) != version:
                    return f"the version of {package} that {settings.label} used has changed"
        try:
            nondeterministic = merge_records(records).nondeterministic
            return _verify_sample(sample, runner, settings, nondeterministic, log, report)
        except IrtsimError as error:
            log.seek(max(log.seek(0, 2) - 1500, 0))
            raise InputError(
                f"{settings.label} failed while its stored rows were being checked:\n"
                f"{log.read().decode(errors='replace')}{error}\n"
                "To reuse the rows unchecked, add --config verify=false"
            ) from None


def _verify_sample(
    sample: list[_SampledBlock],
    runner: Runner,
    settings: RunnerSettings,
    nondeterministic: dict[str, list[str]],
    log: IO[bytes],
    report: Callable[[str], object],
) -> str | None:
    """Return why the stored rows are stale, or None if every deterministic quantity agrees."""
    for block, replicate in _iterate_rounds(sample):
        arguments = (block.condition, range(replicate, replicate + 1), block.analysis_name)
        ignored = nondeterministic.setdefault(block.analysis_name, [])
        stored_rows = select_replicate(block.stored_rows, replicate)
        rows = runner.run_replications(*arguments)
        differing = find_differing_quantities(rows, stored_rows).difference(ignored)
        if differing and runner.register_new_generators():
            rows = runner.run_replications(*arguments)
            differing = find_differing_quantities(rows, stored_rows).difference(ignored)
        if not differing or TIMEOUT_STATUS in rows["status"]:
            continue
        # The job that tests determinism may have been killed, or have had other cells.
        with open_process_runner(replace(settings, timeout=None), _JOB_ENVIRONMENT, log) as alone:
            # A random quantity with few values, such as a rounded run time, can repeat by chance.
            unrepeatable = set[str]()
            for _ in _iterate_rounds([replace(block, replicates=[replicate] * MAX_ROUNDS)]):
                unrepeatable |= find_differing_quantities(rows, alone.run_replications(*arguments))
                if differing <= unrepeatable:
                    break
        if changed := sorted(differing - unrepeatable):
            return f"{settings.label} now gives another {changed[0]} for the same data"
        ignored += unrepeatable
        report(describe_nondeterminism(block.analysis_name, sorted(unrepeatable)))
    return None


def _iterate_rounds(sample: list[_SampledBlock]) -> Iterator[tuple[_SampledBlock, int]]:
    deadline = float("inf")
    for round_index in range(MAX_ROUNDS):
        for block in sample:
            if time.monotonic() > deadline:
                return
            if round_index < len(block.replicates):
                yield block, block.replicates[round_index]
        deadline = min(deadline, time.monotonic() + EXTRA_SECONDS)


def _select_sample(
    units: Units, store: Mapping[str, Index], required_units: Sequence[Units]
) -> Iterator[_SampledBlock]:
    """Yield stored blocks that cover each level of each factor, and each run that stored some."""
    index, grid = store["replicate"], units.study.grid
    locations = index.compute_coverage(units.rows["key"], units.stop).locations
    locations = locations[locations["n_rows"] > 0]
    rows = units.rows[locations["unit"]]
    plan_ids = [path.name.partition("-")[0] for path in index.paths]
    level_columns = _list_level_columns(grid, rows)
    level_columns.append(np.unique(plan_ids, return_inverse=True)[1][locations["shard"]])
    selected = select_covering_rows(level_columns)
    calibration_keys = rows["first"][selected]
    is_stored = np.isin(calibration_keys, store["calibrate"].locations["key"])
    calibrations = read_calibrations(store["calibrate"], calibration_keys[is_stored])
    for key in np.unique(calibration_keys[~is_stored]).tolist():
        calibrations[key] = recalibrate(required_units, key)
    for position, unit in zip(selected, convert_to_dicts(rows[selected]), strict=True):
        location = locations[position : position + 1]
        stored_rows = _read_rows(index, location)
        is_usable = stored_rows["status"] != TIMEOUT_STATUS
        replicates = np.intersect1d(
            stored_rows["replicate"][is_usable], range(location["start"][0], location["stop"][0])
        )
        yield _SampledBlock(
            units.simulation.analyses[unit["analysis"]].name,
            create_condition(units.simulation, grid, unit, calibrations[unit["first"]]),
            stored_rows,
            replicates[:MAX_ROUNDS].tolist(),
        )


def are_exports_current(
    design: Design, required_units: Sequence[Units], calibrations: Index
) -> bool:
    """Export a sample of each `generate` function's data again, and compare the files.

    The stored rows do not reveal a change in a column that no analysis reads.
    """
    with TemporaryDirectory(prefix="irtsim-") as name, TemporaryFile() as log:
        directory = Path(name)
        for units in required_units:
            if units.rule != "replicate":
                continue
            options = units.simulation.options
            if not (options.export and options.verify):
                continue
            rows = select_exported_rows(units)
            for hook_index, hook in enumerate(units.simulation.hooks):
                if not hook.code:
                    continue
                hook_rows = rows[rows["hook"] == hook_index]
                sample = select_covering_rows(_list_level_columns(units.study.grid, hook_rows))
                settings = RunnerSettings(hook.code, timeout=options.timeout)
                with open_process_runner(settings, _JOB_ENVIRONMENT, log) as runner:
                    export_rows(
                        design, units, hook_rows[sample], 1, calibrations, runner, directory
                    )
        return all(
            hash_file(path) == hash_file(design.output / "data" / path.relative_to(directory))
            for path in directory.rglob("*.csv")
        )


def _list_level_columns(grid: Grid, rows: Records) -> list[Ints]:
    level_columns = [grid.get_level_indices(rows["cell"].astype(np.int64), f) for f in grid.factors]
    return [*level_columns, rows["n_persons"], rows["analysis"]]


def select_covering_rows(level_columns: Sequence[Ints]) -> Ints:
    """Return the indices of few rows that together have every value of every column."""
    order = np.random.default_rng(0).permutation(len(level_columns[0]))
    selected = np.zeros(0, np.int64)
    for levels in sorted(level_columns, key=lambda levels: -len(np.unique(levels))):
        candidates = order[~np.isin(levels[order], levels[selected])]
        first_of_level = np.unique(levels[candidates], return_index=True)[1]
        selected = np.append(selected, candidates[first_of_level])
    return np.sort(selected)


def _read_rows(index: Index, location: Records) -> Columns:
    table, _ = unnest_column(index.read_rows(location, schemas.REPLICATIONS))
    return {name: table[name].to_numpy() for name in table.column_names}
