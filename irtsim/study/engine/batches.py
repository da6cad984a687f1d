"""Pack missing units into batches of about equal cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from irtsim.arrays import Floats
from irtsim.study.engine.store import Records
from irtsim.study.engine.units import Units
from irtsim.study.keys import Ints

LOCAL_SECONDS = 20.0
CLUSTER_SECONDS = 300.0
MIN_JOB_SECONDS = 0.7  # A shorter job takes more time to start than parallelism saves.
MAX_JOBS_PER_RULE = 2000  # Beyond this count, the jobs get larger.


@dataclass(frozen=True)
class Packing:
    """The settings that determine job size. On a cluster, `cores` is 1."""

    cores: int
    seconds_per_job: float
    cells_per_job: int | None

    def compute_batch_count(self, seconds: float) -> int:
        jobs_per_core = math.ceil(seconds / self.seconds_per_job / self.cores)
        max_useful_count = int(seconds / min(MIN_JOB_SECONDS, self.seconds_per_job))
        return max(1, min(jobs_per_core * self.cores, max_useful_count, MAX_JOBS_PER_RULE))


def compute_unit_totals(rows: Records, column: str) -> Floats:
    """Multiply a per-replication `column` by each unit's replication count."""
    return np.asarray(rows[column].astype(float) * (rows["stop"] - rows["start"]))


def pack_batches(missing: Sequence[Units], packing: Packing) -> list[list[Units]]:
    """Split mutually independent units of one rule into batches."""
    seconds = sum(compute_unit_totals(units.rows, "seconds").sum() for units in missing)
    batch_seconds = seconds / packing.compute_batch_count(seconds)
    missing = [_split_into_blocks(units, batch_seconds) for units in missing]
    rows = np.concatenate([units.rows for units in missing])
    row_counts = [len(units.rows) for units in missing]
    if packing.cells_per_job:
        study_indices = np.unique([units.study.name for units in missing], return_inverse=True)[1]
        cell_indices = np.unique(
            np.repeat(study_indices << 32, row_counts) + rows["cell"], return_inverse=True
        )[1]
        batch_indices = cell_indices // packing.cells_per_job
    else:
        batch_indices = _assign_batches_by_cost(rows, batch_seconds)

    batches: dict[int, list[Units]] = {}
    for units, row_batch_indices in zip(
        missing, np.split(batch_indices, np.cumsum(row_counts)[:-1]), strict=True
    ):
        order = np.lexsort((units.rows["scan"], row_batch_indices))
        distinct_indices, starts = np.unique(row_batch_indices[order], return_index=True)
        for batch_index, row_indices in zip(
            distinct_indices.tolist(), np.split(order, starts[1:]), strict=True
        ):
            batches.setdefault(batch_index, []).append(units.select_rows(row_indices))
    return [batches[batch_index] for batch_index in sorted(batches)]


def _assign_batches_by_cost(rows: Records, batch_seconds: float) -> Ints:
    """Return each unit's batch index.

    Units that share a root scan get the same index, unless their load exceeds half a batch.
    """
    _, first_indices, group_indices = np.unique(
        rows["scan"], return_index=True, return_inverse=True
    )
    order = np.argsort(first_indices[group_indices], kind="stable")
    load = np.maximum(
        compute_unit_totals(rows, "seconds") / batch_seconds, compute_unit_totals(rows, "weight")
    )
    group_load = np.bincount(group_indices, load)
    preceding_load = np.empty(len(rows))
    preceding_load[order] = np.cumsum(load[order]) - load[order]
    is_group_unsplit = group_load[group_indices] <= 0.5
    load_midpoint = np.where(
        is_group_unsplit,
        (preceding_load[first_indices] + group_load / 2)[group_indices],
        preceding_load + load / 2,
    )
    # Rescale the total load to an integer, so that the last batch is as large as the others.
    return np.asarray(load_midpoint * max(round(load.sum()), 1) / load.sum(), np.int64)


def _split_into_blocks(units: Units, batch_seconds: float) -> Units:
    """Split long replication ranges into blocks of at most a quarter of a batch."""
    if not units.keeps_replications:
        return units
    rows = units.rows
    max_block_size = np.maximum(
        np.minimum(batch_seconds / rows["seconds"], 1 / rows["weight"]) / 4, 1
    )
    # Round down to one significant digit: abilities are drawn in blocks of such sizes.
    magnitude = 10 ** np.floor(np.log10(max_block_size))
    block_size = (max_block_size // magnitude * magnitude).astype(np.int64)
    block_counts = -((rows["start"] - rows["stop"]) // block_size)  # Ceiling division.
    blocks, block_size = np.repeat(rows, block_counts), np.repeat(block_size, block_counts)
    index_in_unit = np.arange(len(blocks)) - np.repeat(
        block_counts.cumsum() - block_counts, block_counts
    )
    blocks["start"] += block_size * index_in_unit
    blocks["stop"] = np.minimum(blocks["start"] + block_size, blocks["stop"])
    return replace(units, rows=blocks)
