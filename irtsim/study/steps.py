"""The rules that follow the batches: `python -m irtsim.study.steps RULE STATE LOG`.

Each does its work and then writes a stamp, with a record of what its files were made from. Imports
are lazy so that a rule loads only what it uses, and Ctrl-C during them gives no traceback.
"""

import gc
import json
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from irtsim.errors import IrtsimError
from irtsim.study.process_setup import exit_on_user_error
lazy from irtsim.study.output_manifest import delete_stamps, read_stamp
lazy from irtsim.study.parquet import write_text
lazy from irtsim.study.privacy import redact_paths
lazy from irtsim.study.report.build import write_report
lazy from irtsim.study.run import StepInputs, check_declared_outputs
lazy from irtsim.study.summaries.build import summarise_study
lazy from irtsim.study.tables.export import export_data
lazy from irtsim.study.tables.gather import write_gathered_tables
lazy from irtsim.study.tables.provenance import write_provenance
lazy from irtsim.study.user_code.dependencies import CodeRecord
lazy from irtsim.study.user_code.notices import describe_code_record

type Record = dict[str, Any]


def gather_tables(inputs: StepInputs) -> Record:
    # Snakemake is about to delete these, and they may have been edited during the run.
    check_declared_outputs(inputs.design)
    shard_names, code_record = write_gathered_tables(inputs.design, inputs.shards)
    inputs.plan_path.unlink(missing_ok=True)
    for notice in describe_code_record(code_record):
        print(notice, file=sys.stderr)
    return {
        "shards": shard_names,
        "studies": inputs.study_digests,
        "code_record": code_record.model_dump(),
    }


def export_data_sets(inputs: StepInputs) -> Record:
    return {"code_record": export_data(inputs.design, inputs.shards["calibrate"]).model_dump()}


def record_provenance(inputs: StepInputs) -> Record:
    write_provenance(inputs.design, CodeRecord(**_read_record(inputs, "gather")["code_record"]))
    return {}


def summarise_tables(inputs: StepInputs) -> Record:
    return summarise_study(inputs.design.output)._asdict()


def write_report_page(inputs: StepInputs) -> Record:
    code_record = write_report(inputs.design.output, inputs.design, inputs.figure_directory)
    return {"code_record": code_record.model_dump()}


def check_outcome(inputs: StepInputs) -> Record:
    if message := _read_record(inputs, "summarise")["fatal"]:
        raise IrtsimError(message)
    return {}


def _read_record(inputs: StepInputs, rule: str) -> Record:
    if (record := read_stamp(inputs.stamps[rule])) is None:
        raise IrtsimError(f"{inputs.stamps[rule]} is missing or damaged; run the study again")
    return record


STEPS: dict[str, Callable[[StepInputs], Record]] = {
    "gather": gather_tables,
    "export": export_data_sets,
    "provenance": record_provenance,
    "summarise": summarise_tables,
    "report_page": write_report_page,
    "check": check_outcome,
}


def run_step(rule: str, inputs: StepInputs) -> None:
    delete_stamps(inputs.design.output, rule)
    write_text(inputs.stamps[rule], json.dumps(STEPS[rule](inputs)))


def main(rule: str, inputs_path: str, log: str) -> None:
    with exit_on_user_error():
        inputs: StepInputs = pickle.loads(Path(inputs_path).read_bytes())
        try:
            run_step(rule, inputs)
        except (IrtsimError, OSError) as error:
            message = redact_paths(f"Error: {error}\n", inputs.design.base_dir)
            Path(log).write_text(message, encoding="utf-8")
            raise
    gc.freeze()  # Skips a last garbage collection of every object.


if __name__ == "__main__":
    main(*sys.argv[1:])
