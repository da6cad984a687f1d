"""Every use of Snakemake's internals. tests/study/test_snakemake_contract.py checks each one."""

import logging
import re
import shlex
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

lazy from snakemake import cli
lazy from snakemake.logging import logger
lazy from snakemake.scheduling import job_scheduler
lazy from snakemake_interface_executor_plugins.executors.real import RealExecutor


class WorkflowAdapter:
    """Wraps a Snakefile's `workflow`. Create it while the Snakefile is being parsed."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        # The current modifier says how an importing workflow renames this Snakefile's rules.
        self._modifier = workflow.modifier
        self._has_finished = False

    @property
    def is_main_process(self) -> bool:
        """False on a cluster node, where Snakemake parses the Snakefile to run one job."""
        return bool(self._workflow.is_main_process)

    @property
    def is_on_cluster(self) -> bool:
        return self._workflow.resource_settings.nodes is not None

    @property
    def core_count(self) -> int:
        return self._workflow.resource_settings.cores or 1

    @property
    def executes_jobs(self) -> bool:
        """False for a dry run, `--dag` or `--report`. Known only once the job graph is built."""
        return bool(self._workflow.executor_plugin) and not self._workflow.dryrun

    def take_config_files(self) -> tuple[list[Any], Mapping[str, Any]]:
        """Return `--configfile`'s paths and `--config`'s values; as a module, no paths.

        The paths are not passed on, as every job would parse a file that may since have changed.
        """
        settings = self._workflow.config_settings
        if not self._modifier.is_main_snakefile():
            return [], settings.config
        paths, settings.configfiles = list(settings.configfiles), []
        return paths, settings.config

    def get_rule_name(self, rule: str) -> str:
        """Return the name that `rule` has in the importing workflow. Call it while parsing."""
        return str(self._modifier.modify_rulename(rule))

    def is_forced(self, rule_name: str) -> bool:
        settings = self._workflow.dag_settings
        return bool(settings.forceall or rule_name in settings.forcerun)

    def force_rules(self, rule_names: Iterable[str]) -> None:
        """Make rules run, from an input function that is called while the job graph is built."""
        self._workflow.dag.forcerules.update(map(self._workflow.get_rule, rule_names))

    def limit_resource(self, name: str, limit: int) -> None:
        """Limit the sum of a resource over running jobs, as `--resources` does."""
        self._workflow.register_resource(name, limit)

    def exclude_from_job_arrays(self, rule_names: Iterable[str]) -> bool:
        """Remove rules from `--slurm-array-jobs`. Return whether it named any of them.

        The Slurm plugin (2.8) never submits jobs that reach it short of a full array.
        """
        settings = self._workflow.executor_settings
        array_rules = set(re.findall(r"[^,;\s]+", getattr(settings, "array_jobs", None) or ""))
        if "all" in array_rules:
            array_rules = {rule.name for rule in self._workflow.rules} - {"all"}
        remaining_rules = array_rules.difference(rule_names)
        if remaining_rules != array_rules:
            settings.array_jobs = ",".join(remaining_rules)
        return remaining_rules != array_rules

    def reduce_logging(self) -> bool:
        """Hide Snakemake's account of each job, unless `--verbose`. Return whether it is hidden."""
        if self._workflow.output_settings.verbose:
            return False
        logger.addFilter(self._should_log)
        return True

    def mark_finished(self) -> None:
        self._has_finished = True

    def _should_log(self, record: logging.LogRecord) -> bool:
        """A local job reports its own failure. Only Snakemake can report a remote job's."""
        exception_name = getattr(record, "exception", None)
        reports_job_failure = (
            getattr(record, "event", None) == "job_error"
            or exception_name == "RuleException"
            or (exception_name == "WorkflowError" and self._has_finished)
            or record.msg is job_scheduler._ERROR_MSG_FINAL
        )
        is_redundant = reports_job_failure and self._workflow.local_exec
        return record.levelno >= logging.WARNING and not is_redundant


@cache
def quote_interpreter_in_jobs() -> None:
    """Quote Python's path in the command that starts Snakemake on a node. Executors do not."""
    format_command = RealExecutor.format_job_exec

    def format_quoted_command(executor: Any, job: Any) -> str:
        unquoted, quoted = (f"{path} -m " for path in (sys.executable, shlex.quote(sys.executable)))
        return str(format_command(executor, job)).replace(unquoted, quoted)

    RealExecutor.format_job_exec = format_quoted_command


def run_snakemake(arguments: Sequence[str]) -> None:
    """Run Snakemake in this process, so that Ctrl-C, kill and the exit status are its own."""
    try:
        cli.main(arguments)
    finally:
        # Its scheduler leaves timers that look for more jobs, which delay the exit by a second.
        for thread in threading.enumerate():
            if (
                isinstance(thread, threading.Timer)
                and thread.function.__module__ == job_scheduler.__name__
            ):
                thread.cancel()
