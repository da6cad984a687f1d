"""What irtsim.study.snakemake_adapter assumes of Snakemake, checked on a workflow of its own."""

import json
import subprocess
import sys
import threading

import pytest
from snakemake.scheduling import job_scheduler
from study_harness import link_interpreter

from irtsim.study.snakemake_adapter import run_snakemake

PROBE = """
import json
from irtsim.study.snakemake_adapter import WorkflowAdapter

adapter = WorkflowAdapter(workflow)
facts = {"name": adapter.get_rule_name("work"), "files": len(adapter.take_config_files()[0])}
facts |= {"main": adapter.is_main_process, "cluster": adapter.is_on_cluster}
adapter.limit_resource("slot", 1)

def report_facts(wildcards):
    adapter.force_rules([facts["name"]])
    late = {"executes": adapter.executes_jobs, "forced": adapter.is_forced(facts["name"])}
    arrays = adapter.exclude_from_job_arrays([facts["name"]])
    with open("facts.json", "w") as file:
        json.dump(facts | late | {"cores": adapter.core_count, "arrays": arrays}, file)
    return ["1.done", "2.done"]

rule all:
    default_target: True
    input: report_facts

rule work:
    output: "{number}.done"
    resources: slot=1
    shell: "mkdir busy && sleep 0.2 && rmdir busy && date +%N > {output} && test ! -e fail"

onstart:
    adapter.reduce_logging()

onerror:
    adapter.mark_finished()
"""


def run_probe(directory, *options):
    (directory / "probe.smk").write_text(PROBE)
    command = [sys.executable, "-m", "snakemake", "-s", "probe.smk", "--cores", "2", *options]
    completed = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    return json.loads((directory / "facts.json").read_text()), completed


def test_adapter_dry_run_reads_the_command_line(tmp_path):
    (tmp_path / "config.yaml").write_text("a: 1")
    facts, _ = run_probe(tmp_path, "-n", "-j3", "--forcerun", "work", "--configfile", "config.yaml")
    expected = {"name": "work", "files": 1, "main": True, "cluster": True, "cores": 2}
    assert facts == expected | {"executes": False, "forced": True, "arrays": False}


def test_adapter_in_a_module_renames_forces_and_limits_rules(tmp_path):
    module = "module m:\n    snakefile: 'probe.smk'\nuse rule * from m as m_*\n"
    (tmp_path / "outer.smk").write_text(module)
    outputs = [tmp_path / "1.done", tmp_path / "2.done"]
    for output in outputs:
        output.touch()
    facts, completed = run_probe(tmp_path, "-s", "outer.smk")
    assert completed.returncode == 0, completed.stderr  # Overlapping jobs would fail in mkdir.
    assert all(output.read_text() for output in outputs)
    assert facts.items() >= {"name": "m_work", "executes": True, "cluster": False}.items()


def test_quote_interpreter_in_jobs_starts_a_spawned_job(tmp_path):
    """A `run` rule is spawned with the same command as a job on a cluster."""
    snakefile = "from irtsim.study.snakemake_adapter import quote_interpreter_in_jobs\n"
    snakefile += "quote_interpreter_in_jobs()\nrule a:\n    output: touch('a')\n    run: pass\n"
    (tmp_path / "Snakefile").write_text(snakefile)
    command = [link_interpreter(tmp_path / "My Studies"), "-m", "snakemake", "--cores", "1"]
    subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert (tmp_path / "a").exists()


def test_reduce_logging_hides_snakemakes_account_of_a_failed_job(tmp_path):
    (tmp_path / "fail").touch()
    _, completed = run_probe(tmp_path)
    assert completed.returncode == 1
    assert completed.stderr.split("total")[1].split() == ["3"]


def test_run_snakemake_cancels_only_the_schedulers_timers(monkeypatch):
    other_timer = threading.Timer(60, print)

    def start_timers(arguments):
        other_timer.start()
        job_scheduler.JobScheduler._schedule_reevalutation(None, 60)
        raise SystemExit

    monkeypatch.setattr("snakemake.cli.main", start_timers)
    with pytest.raises(SystemExit):
        run_snakemake([])
    timers = [thread for thread in threading.enumerate() if isinstance(thread, threading.Timer)]
    pending_timers = [timer for timer in timers if not timer.finished.is_set()]
    for timer in timers:
        timer.cancel()
    assert pending_timers == [other_timer]
