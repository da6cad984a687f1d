"""What the Snakefile's rules ask of a study."""

import math
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from irtsim.errors import InputError
from irtsim.study.engine.batches import CLUSTER_SECONDS, LOCAL_SECONDS, Packing
from irtsim.study.engine.plan import Job, Plan
from irtsim.study.engine.plan_archive import STATE_DIRECTORY, JobContext, read_job
from irtsim.study.engine.progress import Progress, describe_plan, explain_failures
from irtsim.study.engine.units import RULES
from irtsim.study.locations import find_study
from irtsim.study.output_manifest import METADATA_DIRECTORY, read_stamp
from irtsim.study.privacy import redact_file
from irtsim.study.process_setup import exit_on_user_error, raise_on_interrupt
from irtsim.study.run import DECLARED_OUTPUTS, Run
from irtsim.study.snakemake_adapter import WorkflowAdapter, quote_interpreter_in_jobs
from irtsim.study.spec.file_loader import parse_study_file, read_yaml
from irtsim.study.spec.load import get_result_directories, load_design, make_design

type StudySource = tuple[str | Path | None, Mapping[str, Any]]
"""A study file or a shipped study's name, with the keys to change; or None and a whole study."""


class JobSession:
    """The batch rules' view of a plan. On a cluster node it comes from the plan's file alone.

    A method that takes `wildcards` is passed to a rule as an input, resource or parameter function.
    """

    plan_pattern = "[0-9a-f]+"
    plan_path = JobContext().get_plan_path("{plan}").as_posix()
    is_main_process = False

    def __init__(self, source: StudySource) -> None:
        self._source = source

    def get_shard_pattern(self, stage: str, rule: str) -> str:
        """Return the output of a batch rule, with the constraints on its wildcards."""
        name = f"{{plan,{self.plan_pattern}}}-{{job,{rule}-[0-9]+}}"
        return f"{{results}}/store/{stage}/{{fingerprint}}/{name}.parquet"

    def get_job(self, wildcards: Any) -> Job:
        return read_job(self.plan_path.format(plan=wildcards.plan), wildcards.job)[0]

    def get_inputs(self, wildcards: Any) -> list[str]:
        return self.get_job(wildcards).inputs

    def describe_cells(self, wildcards: Any) -> str:
        return self.get_job(wildcards).cells

    def get_memory_mb(self, wildcards: Any, attempt: int) -> int:
        return int(self.get_job(wildcards).memory_mb * 2 ** (attempt - 1))

    def get_runtime_minutes(self, wildcards: Any, attempt: int) -> int:
        """Estimates are rough, so request several times as long, and far more on each retry."""
        first_request = 10 + math.ceil(self.get_job(wildcards).seconds * 4 / 60)
        return int(first_request * 3 ** (attempt - 1))

    def count_shared_writers(self, wildcards: Any, attempt: int) -> int:
        """1 for a job that will wait for the others anyway, so that it waits in no allocation."""
        return int(JobContext().get_shared_write_marker(self.get_job(wildcards)).exists())

    def list_targets(self, wildcards: Any) -> list[str]:
        """The report and the tables. Only a job of the user's own rule reads the study for them."""
        file, config = self._source
        with exit_on_user_error():
            if file:
                study, _ = parse_study_file(read_yaml(find_study(file)), config)
            else:
                study, _ = parse_study_file(config, {})
        return _list_outputs(get_result_directories(study)[1], *reversed(DECLARED_OUTPUTS))


class MainSession(JobSession):
    """A run as Snakemake's main process sees it."""

    is_main_process = True

    def __init__(self, run: Run, adapter: WorkflowAdapter) -> None:
        self.run, self.design, self._adapter = run, run.design, adapter
        self._rule_names = {rule: adapter.get_rule_name(rule) for rule in (*RULES, *run.stamps)}
        self._plan: Plan | None = None
        self.plan_pattern = run.id + "[0-9a-f]+"
        adapter.limit_resource("irtsim_shared_writers", 1)

    def start_run(self) -> Plan:
        """Return the plan. The first call makes it and, unless this is a dry run, starts the run.

        Input functions call this, as only then has Snakemake settled what it is to do.
        """
        if self._plan:
            return self._plan
        adapter, run = self._adapter, self.run
        forced_rules = [rule for rule in RULES if adapter.is_forced(self._rule_names[rule])]
        with exit_on_user_error(), raise_on_interrupt():
            if adapter.executes_jobs:
                plan = run.start(forced_rules, _print_message)
            else:
                plan = run.make_plan(forced_rules)
            _print_message(describe_plan(self.design, run.required_units, run.store, plan))
        # Snakemake misses a missing stamp if another workflow asks for a table alone.
        stale_rules = [rule for rule, stamp in run.stamps.items() if not stamp.exists()]
        adapter.force_rules(self._rule_names[rule] for rule in stale_rules)
        if adapter.executes_jobs and not stale_rules:
            self._print_summary()
        if adapter.exclude_from_job_arrays(self._rule_names.values()):
            _print_message(
                "irtsim's jobs are batches already, and are submitted singly, not as arrays."
            )
        self._plan, self._progress = plan, Progress(plan.jobs.values())
        return plan

    def get_job(self, wildcards: Any) -> Job:
        return self.start_run().jobs[wildcards.job]

    def list_shards(self, stage: str) -> Callable[[Any], list[str]]:
        return lambda wildcards: self.start_run().list_shards(stage)

    def list_outputs(self, rule: str) -> list[str]:
        return _list_outputs(self.design.output, rule)

    def get_stamp(self, rule: str) -> str:
        return self.run.stamps[rule].as_posix()

    def get_log(self, rule: str) -> str:
        return (self.design.output / METADATA_DIRECTORY / "logs" / f"{rule}.log").as_posix()

    def list_targets(self, wildcards: Any) -> list[str]:
        # Snakemake remakes a missing intermediate file only if it is asked for by name.
        outputs = _list_outputs(self.design.output, *reversed(DECLARED_OUTPUTS))
        return [*outputs, *map(self.get_stamp, self.run.stamps)]

    def show_progress(self) -> None:
        """Show a count of rows in place of Snakemake's lines for every job."""
        if self._adapter.reduce_logging():
            self._progress.start()

    def report_success(self) -> None:
        self._finish_run()
        if self.run.stamps["check"].exists():
            self._print_summary()

    def report_failure(self) -> None:
        self._progress.stop()
        jobs = self.start_run().jobs
        failed_names = [name for name, job in jobs.items() if not Path(job.output).exists()]
        if failed_names:
            _print_message(explain_failures(self._list_logs(failed_names)))
        elif self.run.stamps["report_page"].exists():
            self._print_summary()
        else:
            _print_message(
                "The report is unfinished. Every row is kept: remove the cause, and run again."
            )
        self._finish_run()

    def _finish_run(self) -> None:
        self._progress.stop()
        self._adapter.mark_finished()
        for log in self._list_logs(list(self.start_run().jobs)):
            with suppress(OSError):  # A full disk has been reported already.
                redact_file(log, self.design.base_dir)

    def _list_logs(self, job_names: list[str]) -> list[Path]:
        plan = self.start_run()
        shards = (Path(plan.jobs[name].output) for name in job_names)
        logs = (self.design.results / "logs" / s.parent.name / f"{s.stem}.log" for s in shards)
        return [log for log in logs if log.exists()]

    def _print_summary(self) -> None:
        output = self.design.output
        outcome = read_stamp(self.run.stamps["summarise"]) or {}
        _print_message(outcome.get("tally", ""))
        _print_message(outcome.get("answers", ""))
        _print_message(f"Report:  {output / 'report.html'}")
        _print_message(f"Tables:  {output / 'tables'}\nFigures: {output / 'figures'}")


def open_session(workflow: Any, config: Mapping[str, Any]) -> JobSession:
    """Load the study that Snakemake was given, in its main process only."""
    adapter = WorkflowAdapter(workflow)
    quote_interpreter_in_jobs()
    with exit_on_user_error():
        file, changes = source = _find_source(adapter, dict(config))
        if not adapter.is_main_process:
            return JobSession(source)
        design = load_design(file, changes) if file else make_design(changes, Path.cwd(), {})
        if adapter.is_on_cluster:
            core_count, default_seconds = 1, CLUSTER_SECONDS
        else:
            core_count, default_seconds = adapter.core_count, LOCAL_SECONDS
        packing = Packing(
            core_count, design.seconds_per_job or default_seconds, design.cells_per_job
        )
        context = JobContext(
            STATE_DIRECTORY.absolute(),
            uses_soft_lock=adapter.is_on_cluster or not design.lock,
            ignored_inodes=tuple(os.fstat(descriptor).st_ino for descriptor in (1, 2)),
        )
        return MainSession(Run(design, packing, context), adapter)


def _find_source(adapter: WorkflowAdapter, config: dict[str, Any]) -> StudySource:
    config_files, command_line_config = adapter.take_config_files()
    if config_files:
        if len(config_files) > 1 or "study" in command_line_config:
            raise InputError("give one study file; change its keys with --config")
        # The file is read again: Snakemake's YAML allows a repeated key, and reads 1e-6 as text.
        return config_files[0], command_line_config
    if "study" not in config and {"factors", "settings", "studies"} & set(config):
        return None, config
    return str(config.pop("study", "quickstart")), config


def _list_outputs(directory: Path, *rules: str) -> list[str]:
    """Use forward slashes on Windows too, as Snakemake's own paths do."""
    return [(directory / name).as_posix() for rule in rules for name in DECLARED_OUTPUTS[rule]]


def _print_message(text: str) -> None:
    if text:
        print(text.rstrip(), file=sys.stderr, flush=True)
