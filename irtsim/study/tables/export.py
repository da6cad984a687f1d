"""Write the first data sets of each condition as CSV, for analysis in R or elsewhere."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from irtsim.io import escape_csv_text, write_data
from irtsim.study.analyses import Data
from irtsim.study.engine.replication_units import select_exported_rows
from irtsim.study.engine.required_units import list_required_units
from irtsim.study.engine.store import Index, Records
from irtsim.study.engine.units import Units
from irtsim.study.output_manifest import stage_outputs
from irtsim.study.privacy import redact_paths
from irtsim.study.spec.resolved_design import Design
from irtsim.study.stages.records import convert_to_dicts, read_calibrations
from irtsim.study.stages.replicate import create_condition
from irtsim.study.tables.labels import build_label_schema, build_label_table
from irtsim.study.user_code.dependencies import CodeRecord, merge_records
from irtsim.study.user_code.dependency_tracker import suspend_tracking
from irtsim.study.user_code.process_runner import open_runner
from irtsim.study.user_code.runner import Runner, RunnerSettings


def export_data(design: Design, shards: Sequence[str]) -> CodeRecord:
    """Write one directory for each data set, and index.csv, which says what each one is.

    `shards` hold the calibrations. Returns what the `generate` functions used.
    """
    code_records: list[CodeRecord] = []
    columns = [*build_label_schema(design, ["n_persons"]).names, "replicate", "c_star"]
    calibrations = Index.from_shards(shards)
    with stage_outputs(design.output, "export") as staging_directory:
        directory = staging_directory.absolute() / "data"
        directory.mkdir()
        with (directory / "index.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(map(escape_csv_text, ["folder", *columns, "message"]))
            for units in list_required_units(design):
                if units.rule == "replicate" and units.simulation.options.export:
                    for row in _export_units(design, units, calibrations, directory, code_records):
                        writer.writerow(
                            escape_csv_text(v) if isinstance(v, str) else v for v in row
                        )
    return merge_records(code_records)


def _export_units(
    design: Design,
    units: Units,
    calibrations: Index,
    directory: Path,
    code_records: list[CodeRecord],
) -> Iterator[list[Any]]:
    """Write one study's data sets, and yield their rows of index.csv."""
    rows, options = select_exported_rows(units), units.simulation.options
    for hook_index, hook in enumerate(units.simulation.hooks):
        hook_rows = rows[rows["hook"] == hook_index]
        timeout = options.timeout if hook.code else None
        with open_runner(RunnerSettings(hook.code, timeout=timeout)) as runner:
            yield from export_rows(
                design, units, hook_rows, options.export, calibrations, runner, directory
            )
            code_records.append(runner.build_record())


def export_rows(
    design: Design,
    units: Units,
    rows: Records,
    replicate_count: int,
    calibrations: Index,
    runner: Runner,
    directory: Path,
) -> list[list[Any]]:
    """Write the first data sets of `rows`, which are among `units`. Return their index.csv rows."""
    upstream = read_calibrations(calibrations, rows["first"])
    replicates = range(1, replicate_count + 1)
    labels = build_label_table(units, rows, build_label_schema(design, ["n_persons"])).to_pylist()
    index_rows = []
    for unit, label in zip(convert_to_dicts(rows), labels, strict=True):
        if (calibration := upstream[unit["first"]])["status"] != "ok":
            continue
        condition = replace(
            create_condition(units.simulation, units.study.grid, unit, calibration), options={}
        )
        prefix = "{study}/{cell}/form{form}-n{n_persons}-r".format_map(label)
        write = partial(_write_data_set, directory, prefix)
        # A replication whose `generate` fails has a message and no data.
        messages = runner.run_replications(condition, replicates, write)["message"]
        for replicate, message in zip(replicates, messages, strict=True):
            name = None if message else f"{prefix}{replicate}"
            failure = message and redact_paths(message, design.base_dir)
            index_rows.append([name, *label.values(), replicate, calibration["c_star"], failure])
    return index_rows


def _write_data_set(directory: Path, prefix: str, data: Data) -> dict[str, object]:
    with suspend_tracking():
        write_data(directory / f"{prefix}{data.replicate}", data)
    return {"written": 1}
