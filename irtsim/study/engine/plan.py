"""Plan the jobs that compute the required units which the store lacks, and name their shards."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from irtsim.arrays import Mask
from irtsim.errors import InputError
from irtsim.study.engine import costs
from irtsim.study.engine.batches import Packing, compute_unit_totals, pack_batches
from irtsim.study.engine.fingerprints import STAGES
from irtsim.study.engine.store import Coverage, Index, find_shards, get_stage_directory
from irtsim.study.engine.units import RULES, Units
from irtsim.study.keys import Keys, hash_values
from irtsim.study.limits import MAX_JOBS
from irtsim.study.spec.resolved_design import Design
from irtsim.study.user_code.dependencies import create_change_detector

_MAX_DESCRIBED_UNITS = 4


@dataclass(frozen=True)
class Job:
    """The rule, files and resources that Snakemake needs to schedule one batch."""

    rule: str
    output: str
    inputs: list[str]
    cells: str
    n_rows: int
    seconds: float
    memory_mb: int
    function_id: str
    """Identifies the user's functions that the job runs, or is empty if there are none."""
    checks_determinism: bool
    """True for the first job of each function."""


@dataclass(frozen=True)
class Plan:
    """The jobs of one run, the units of each job, and the stored shards that are reused."""

    id: str
    jobs: dict[str, Job]
    work: dict[str, list[Units]]
    reused: dict[str, list[str]]
    n_missing: Counter[str]
    """The count of missing rows, by rule. A row that cells share is counted for each cell."""

    def list_shards(self, stage: str) -> list[str]:
        new_shards = [
            job.output for name, job in self.jobs.items() if self.work[name][0].stage == stage
        ]
        return self.reused[stage] + new_shards


def read_store(design: Design) -> dict[str, Index]:
    timeouts = dict(study.timeout_dependency for study in design.studies)
    detect_change = create_change_detector(design.base_dir, timeouts)
    return {
        stage: Index.from_shards(
            find_shards(get_stage_directory(design.results, stage)), detect_change
        )
        for stage in STAGES
    }


def compute_coverage(units: Units, index: Index, is_forced: Mask | bool = False) -> Coverage:
    """Return the stored and missing ranges of `units`.

    A row without a SAC trace counts as missing only if `keep.trajectories` is set.
    """
    are_traces_required = units.study.keep.trajectories is not None
    return index.compute_coverage(
        units.rows["key"], units.stop, units.rows["traced"] & are_traces_required, is_forced
    )


def make_plan(
    design: Design,
    required_units: Sequence[Units],
    store: Mapping[str, Index],
    packing: Packing,
    run_id: str,
    forced_rules: Collection[str],
) -> Plan:
    """Plan a run. Nothing is written, and equal arguments give an equal plan."""
    used_shards: dict[str, set[int]] = {stage: set() for stage in store}
    # Units with equal (rule, depth, function id, timeout) can share a job.
    unit_groups: dict[tuple[int, int, str, float], list[Units]] = {}
    forced_keys, n_missing = np.zeros(0, np.uint64), Counter[str]()
    for units in required_units:
        index, rows = store[units.stage], units.rows
        is_forced = np.isin(rows["first"], forced_keys) | np.isin(rows["second"], forced_keys)
        is_forced |= units.rule in forced_rules
        forced_keys = np.append(forced_keys, rows["key"][is_forced])
        unit_coverage = compute_coverage(units, index, is_forced)
        used_shards[units.stage].update(np.unique(unit_coverage.locations["shard"]).tolist())
        missing = units.select_rows(unit_coverage.missing_unit)
        missing.rows["start"], missing.rows["stop"] = (
            unit_coverage.missing_start,
            unit_coverage.missing_stop,
        )
        n_missing[units.rule] += int(
            (unit_coverage.missing_stop - unit_coverage.missing_start).sum()
        )
        missing.rows["epoch"] = (
            index.get_epochs(missing.rows["key"]) + is_forced[unit_coverage.missing_unit]
        )
        depth = units.arms[0].depth if units.stage == "calibrate" else 0
        timeout = 0.0
        if units.rule == "replicate":
            timeout = units.simulation.options.timeout or 0.0
        for function_id, part in group_by_functions(missing):
            if len(part.rows):
                group_key = (RULES.index(units.rule), depth, function_id, timeout)
                unit_groups.setdefault(group_key, []).append(part)

    work: dict[str, list[Units]] = {}
    job_counts = dict.fromkeys(RULES, 0)
    function_ids: dict[str, str] = {}
    for (rule_index, _, function_id, _), unit_group in sorted(unit_groups.items()):
        rule = RULES[rule_index]
        _check_job_count(len(work) + _compute_min_job_count(unit_group, packing))
        for batch in pack_batches(_deduplicate_units(unit_group), packing):
            job_counts[rule] += 1
            name = f"{rule}-{job_counts[rule]}"
            work[name], function_ids[name] = batch, function_id
    _check_job_count(len(work))

    job_digests = {name: [units.digest for units in batch] for name, batch in work.items()}
    plan_id = f"{run_id}{hash_values(job_digests) >> 32:08x}"
    outputs = {
        name: (
            get_stage_directory(design.results, batch[0].stage) / f"{plan_id}-{name}.parquet"
        ).as_posix()
        for name, batch in work.items()
    }
    calibration_shards = _CalibrationShards(store["calibrate"], work, outputs)
    jobs, checked_functions = {}, {""}
    for name, batch in work.items():
        function_id = function_ids[name]
        is_first = function_id not in checked_functions
        jobs[name] = _create_job(batch, outputs[name], calibration_shards, function_id, is_first)
        checked_functions.add(function_id)
    reused = {
        stage: [store[stage].paths[i].as_posix() for i in sorted(used_shards[stage])]
        for stage in store
    }
    return Plan(plan_id, jobs, work, reused, n_missing)


def group_by_functions(units: Units) -> Iterator[tuple[str, Units]]:
    """Split `units` by the user's functions that compute them, as each runs in its own processes.

    Yields an id of the `generate` function and the analysis, which is empty for built-ins alone.
    """
    if units.rule != "replicate":
        yield "", units
        return
    hooks, analyses = (
        [function.name + function.digest if function.code else "" for function in functions]
        for functions in (units.simulation.hooks, units.simulation.analyses)
    )
    function_ids = np.array(
        [
            [
                f"{hash_values(hook, analysis):016x}" if hook or analysis else ""
                for analysis in analyses
            ]
            for hook in hooks
        ]
    )
    for function_id in dict.fromkeys(function_ids.ravel().tolist()):
        is_member = function_ids == function_id
        yield function_id, units.select_rows(is_member[units.rows["hook"], units.rows["analysis"]])


def _compute_min_job_count(unit_group: list[Units], packing: Packing) -> int:
    if not packing.cells_per_job:
        return 1
    return max(len(np.unique(units.rows["cell"])) for units in unit_group) // packing.cells_per_job


def _check_job_count(job_count: int) -> None:
    if job_count > MAX_JOBS:
        raise InputError(
            f"this run needs {job_count:,} jobs or more, above the limit of {MAX_JOBS:,}; "
            "raise cells_per_job, or leave it out"
        )


def _deduplicate_units(unit_group: list[Units]) -> list[Units]:
    """Keep one of the units with equal key and start: the longest range, traced if any is."""
    rows = np.concatenate([units.rows for units in unit_group])
    order = np.lexsort((~rows["traced"], -rows["stop"], rows["start"], rows["key"]))
    key, start = rows["key"][order], rows["start"][order]
    is_distinct = np.ones(len(rows), bool)
    is_distinct[order[1:]] = (key[1:] != key[:-1]) | (start[1:] != start[:-1])
    masks = np.split(is_distinct, np.cumsum([len(units.rows) for units in unit_group])[:-1])
    return [
        units.select_rows(mask) for units, mask in zip(unit_group, masks, strict=True) if mask.any()
    ]


class _CalibrationShards:
    """Maps each calibration key to the stored or planned shard that contains it."""

    def __init__(
        self, store_index: Index, work: dict[str, list[Units]], outputs: dict[str, str]
    ) -> None:
        self.paths = [path.as_posix() for path in store_index.paths]
        keys, shards = [store_index.locations["key"]], [store_index.locations["shard"]]
        for name, batch in work.items():
            if batch[0].stage == "calibrate":
                keys += [units.rows["key"] for units in batch]
                shards += [np.full(len(units.rows), len(self.paths)) for units in batch]
                self.paths.append(outputs[name])
        # Reversed, so that a recomputed row overrides the stored row with the same key.
        self.keys, first_indices = np.unique(np.concatenate(keys[::-1]), return_index=True)
        self.shards = np.concatenate(shards[::-1])[first_indices]

    def find_paths(self, keys: Keys) -> list[str]:
        shards = self.shards[np.searchsorted(self.keys, keys[keys != 0])]
        return [self.paths[shard] for shard in np.unique(shards)]


def _create_job(
    batch: list[Units],
    output: str,
    calibration_shards: _CalibrationShards,
    function_id: str,
    checks_determinism: bool,
) -> Job:
    rows = np.concatenate([units.rows for units in batch])
    return Job(
        rule=batch[0].rule,
        output=output,
        inputs=calibration_shards.find_paths(np.concatenate([rows["first"], rows["second"]])),
        cells=_describe_batch(batch),
        n_rows=int((rows["stop"] - rows["start"]).sum()),
        seconds=float(compute_unit_totals(rows, "seconds").sum()),
        memory_mb=costs.estimate_memory_mb(rows["n_persons"], rows["n_items"]),
        function_id=function_id,
        checks_determinism=checks_determinism,
    )


def _describe_batch(batch: list[Units]) -> str:
    """Describe a batch's arms and cells, for its job's message."""
    parts = []
    for units in batch[:_MAX_DESCRIBED_UNITS]:
        names = " vs ".join(arm.name for arm in units.arms)
        if units.rule == "replicate":
            analyses = units.simulation.analyses
            names = ", ".join(analyses[i].label for i in np.unique(units.rows["analysis"]))
        cells = units.study.grid.describe_many(np.unique(units.rows["cell"]))
        parts.append(f"{names} in {units.study.name}, {cells}")
    if len(batch) > _MAX_DESCRIBED_UNITS:
        parts.append("...")
    return " | ".join(parts)
