"""Compute one job of a plan: `python -m irtsim.study.worker PLAN JOB SHARD LOG`.

Snakemake starts it with OMP_NUM_THREADS and similar variables set to the job's thread count, which
BLAS and Arrow obey. Imports are lazy so that Ctrl-C during them gives no traceback.
"""

import faulthandler
import gc
import os
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from irtsim.errors import IrtsimError
from irtsim.study.process_setup import defer_pandas_import, exit_on_user_error
lazy from irtsim.study.engine.fingerprints import compute_fingerprint
lazy from irtsim.study.engine.plan_archive import read_job, read_units
lazy from irtsim.study.engine.store import HEADER, Index, write_shard
lazy from irtsim.study.engine.units import Units
lazy from irtsim.study.stages.records import Task, concat_columns, read_calibrations
lazy from irtsim.study.user_code.dependencies import merge_records

_STATUS_LINE_BYTES = 800


def run_job(
    plan_path: Path | str, name: str, output: Path, log_activity: Callable[[str], object] = str
) -> None:
    """Write the shard of the job `name`. `log_activity` is told what is about to be computed."""
    (job, context), batch = read_job(plan_path, name), read_units(plan_path, name)
    stage = batch[0].stage
    if output.parent.name != compute_fingerprint(stage):
        raise IrtsimError(
            "irtsim, NumPy or SciPy differs from the one that planned this run; run the study again"
        )
    upstream_keys = [units.rows[column] for units in batch for column in ("first", "second")]
    upstream = read_calibrations(Index.from_shards(job.inputs), np.concatenate(upstream_keys))
    task = Task(job, context, batch, upstream, log_activity)
    bodies = import_module(f"irtsim.study.stages.{stage}").run(task)
    log_activity("writing its rows")
    tables = [_add_header(units, body) for units, body in zip(batch, bodies, strict=True)]
    write_shard(pa.concat_tables(tables), output, job.function_id, merge_records(task.code_records))


def _add_header(units: Units, body: pa.Table) -> pa.Table:
    row_counts = np.zeros(len(body), int)
    for column in body.columns:
        if pa.types.is_list(column.type):
            row_counts += pc.list_value_length(column).to_numpy()
    header = {name: row_counts if name == "n_rows" else units.rows[name] for name in HEADER.names}
    return concat_columns(pa.table(header, HEADER), body)


def main(plan_path: str, name: str, output: str, log: str) -> None:
    """The log's first line always says what the job is doing, so a crash cannot hide its cause."""
    with (
        exit_on_user_error(),
        Path(log).open("wb", buffering=0) as status_file,
        Path(log).open("ab") as output_file,
    ):

        def write_status(text: str) -> None:
            line = text.encode(errors="replace")[:_STATUS_LINE_BYTES].ljust(_STATUS_LINE_BYTES)
            status_file.seek(0)
            status_file.write(line + b"\n")

        write_status(f"{name} was starting")
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output_file.fileno(), stream.fileno())
        faulthandler.enable()
        # A missing R package is recognised by its English message, also in a program's output.
        os.environ["LANGUAGE"] = "en"
        defer_pandas_import()
        run_job(plan_path, name, Path(output), lambda text: write_status(f"{name} was {text}"))
        write_status(f"{name} finished")
    gc.freeze()  # Skips a last garbage collection of every object.


if __name__ == "__main__":
    main(*sys.argv[1:])
