"""Count a design's done, failed and missing rows, and list the store's unused files."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from irtsim.study import schemas
from irtsim.study.analyses.result_conversion import SUCCESS_STATUSES
from irtsim.study.engine.fingerprints import STAGES
from irtsim.study.engine.plan import compute_coverage, read_store
from irtsim.study.engine.required_units import list_required_units
from irtsim.study.engine.store import STALE_SUFFIX, Index, Records, count_rows, find_shards
from irtsim.study.engine.units import Units
from irtsim.study.parquet import PARTIAL_SUFFIX
from irtsim.study.spec.resolved_design import Design
from irtsim.study.tables.gather import read_replications, split_into_chunks


@dataclass(frozen=True)
class RowCounts:
    """The rows of one arm, pair or simulation. `failed` counts those of `done` by their status."""

    study: str
    rule: str
    arms: str
    done: int
    missing: int
    failed: Counter[str]


def count_rows_by_status(design: Design) -> list[RowCounts]:
    """Count rows. For a simulation, a row is one analysis of one replication."""
    store, row_counts = read_store(design), []
    for units in list_required_units(design):
        unit_coverage = compute_coverage(units, store[units.stage])
        count_failures = (
            _count_failed_replications if units.rule == "replicate" else _count_failed_rows
        )
        failures = count_failures(units, store[units.stage], unit_coverage.locations)
        row_counts.append(
            RowCounts(
                study=units.study.name,
                rule=units.rule,
                arms=" vs ".join(arm.name for arm in units.arms),
                done=int(
                    (unit_coverage.locations["stop"] - unit_coverage.locations["start"]).sum()
                ),
                missing=int((unit_coverage.missing_stop - unit_coverage.missing_start).sum()),
                failed=+failures,  # Unary plus drops zero counts.
            )
        )
    return row_counts


def _count_failed_rows(units: Units, index: Index, locations: Records) -> Counter[str]:
    if units.rule == "scenario":
        return Counter()
    if units.rule == "compare":
        column, success_status = schemas.COMPARISON.field("agreement_status"), "evaluated"
    else:
        column, success_status = schemas.CALIBRATION.field("status"), "ok"
    statuses = Counter[str]()
    for chunk in split_into_chunks(locations, 1):
        statuses.update(index.read_rows(chunk, pa.schema([column]))[0].to_pylist())
    del statuses[success_status]
    return statuses


def _count_failed_replications(units: Units, index: Index, locations: Records) -> Counter[str]:
    uncalibrated = locations[locations["n_rows"] == 0]
    failure_counts = Counter(
        not_calibrated=int((uncalibrated["stop"] - uncalibrated["start"]).sum())
    )
    for values, unit_indices in read_replications(units, index, locations):
        values = values.append_column("unit", pa.array(unit_indices))
        if units.keeps_replications:
            failed_rows = values.filter(
                pc.invert(pc.is_in(values["status"], pa.array(SUCCESS_STATUSES)))
            )
            runs = failed_rows.group_by(["unit", "replicate"]).aggregate([("status", "min")])
            failure_counts.update(runs["status_min"].to_pylist())
        else:
            runs = values.group_by("unit").aggregate([("n_failed_runs", "max")])
            failure_counts["incomplete"] += sum(runs["n_failed_runs_max"].to_pylist())
    return failure_counts


class UnusedShard(NamedTuple):
    path: Path
    n_rows: int
    reason: str


def list_unused_shards(design: Design) -> list[UnusedShard]:
    """List the shards that contain no row which `design` requires."""
    store, used_paths = read_store(design), set[Path]()
    for units in list_required_units(design):
        index = store[units.stage]
        locations = index.compute_coverage(units.rows["key"], units.stop).locations
        used_paths.update(index.paths[shard] for shard in np.unique(locations["shard"]))
    reasons: dict[Path, str] = {}
    for index in store.values():
        reasons |= dict.fromkeys(index.paths, "the study does not ask for them, or has newer ones")
        reasons |= dict.fromkeys(index.damaged, "the file is damaged")
        reasons |= index.stale
    default_reason = "another version of irtsim, NumPy or SciPy computed them"
    shards = (
        path for stage in STAGES for path in find_shards(design.results / "store" / stage, "*/")
    )
    return [
        UnusedShard(path, count_rows(path), reasons.get(path, default_reason))
        for path in shards
        if path not in used_paths
    ]


def list_obsolete_files(design: Design) -> list[Path]:
    """List the logs, partial files and stale-shard markers of past runs, and format 3 plans."""
    run_id_glob = "[0-9a-f]" * 16 + "*"
    patterns = [
        f"store/plans/{run_id_glob}.zip",
        f"logs/*/{run_id_glob}-*.log",
        f"logs/{run_id_glob}-jobs.csv",
    ]
    patterns.append(f"store/**/.{run_id_glob}{PARTIAL_SUFFIX}")
    patterns.append(f"store/replicate/*/{run_id_glob}{STALE_SUFFIX}")
    return [path for pattern in patterns for path in design.results.glob(pattern)]
