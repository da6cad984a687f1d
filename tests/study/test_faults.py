"""Rerunning the same command completes an interrupted run. IRTSIM_KILLS=20 is the full test."""

import os
import random
import resource
import signal
import time
from contextlib import suppress

import pytest
from study_harness import FULL, TABLES_ONLY, assert_same_tables, wait_until

from irtsim.errors import IrtsimError

OPTIONS = ["--cores", "2", *TABLES_ONLY]
# Blocks the second cell's job until the test creates the file "open".
BLOCKING_ANALYSIS = """
import pathlib, time

def analyse(data):
    here = pathlib.Path(__file__).parent
    while data.cell["target_rho"] == 0.7 and not (here / "open").exists():
        (here / "waiting").touch()
        time.sleep(0.05)
    return {"mean": data.responses.mean()}
"""


def stop_process(run, signal_number, whole_group=True):
    with suppress(ProcessLookupError):
        (os.killpg if whole_group else os.kill)(run.pid, signal_number)
    run.wait(60)


def test_run_killed_at_random_times_keeps_finished_shards(project, other):
    """Each round adds a target, so that there is always work to interrupt."""
    rng, runs = random.Random(1), []
    kill_count = int(os.environ.get("IRTSIM_KILLS", "2"))
    try:
        for round_number in range(kill_count):
            targets = [0.5 + 0.01 * step for step in range(round_number + 1)]
            study = FULL | {"factors": {"target_rho": targets}, "cells_per_job": 1}
            finished_shards = project.write(study).get_shard_mtimes()
            runs.append(project.start_process(*OPTIONS))
            time.sleep(rng.uniform(0.5, 6))
            # Killing Snakemake alone leaves its jobs running beside the next run's.
            stop_process(runs[-1], signal.SIGKILL, whole_group=round_number % 2 == 0)
            assert runs[-1].returncode in (0, -signal.SIGKILL), (
                project.directory / "run.log"
            ).read_text()
            assert finished_shards.items() <= project.get_shard_mtimes().items()
        project.run_command("run", *OPTIONS)
    finally:
        for run in runs:
            stop_process(run, signal.SIGKILL)
    other.run(study)
    assert_same_tables(project, other)


def test_run_rejects_concurrent_run_and_resumes_after_sigint(project, other):
    simulate = {"n_persons": 20, "replications": 2, "analyses": "gated.py:analyse"}
    study = {"settings": {"n_items": 9}, "factors": {"target_rho": [0.6, 0.7]}}
    study |= {"simulate": simulate, "cells_per_job": 1}
    for current_project in (project, other):
        (current_project.write(study).directory / "gated.py").write_text(BLOCKING_ANALYSIS)
    run = project.start_process(*OPTIONS)
    try:
        wait_until(lambda: (project.directory / "waiting").exists(), "the job has started")
        wait_until(lambda: len(project.get_shard_mtimes()) == 3, "the other jobs have ended")
        error_output = project.run_command("run", *OPTIONS, succeeds=False)
        assert "another run is already working" in error_output
        assert "Traceback" not in error_output
        finished_shards = project.get_shard_mtimes()
        stop_process(run, signal.SIGINT)
    finally:
        stop_process(run, signal.SIGKILL)
    for current_project in (project, other):
        (current_project.directory / "open").touch()
    assert "2 of 2 rows" in project.run_command("run", *OPTIONS)
    assert finished_shards.items() < project.get_shard_mtimes().items()
    other.run()
    assert_same_tables(project, other)


def test_run_failed_write_leaves_no_partial_shard(project, other):
    """RLIMIT_FSIZE simulates a full disk."""
    simulate = {"n_persons": 20, "replications": 20_000, "analyses": "indices"}
    study = {"settings": {"n_items": 5, "target_rho": 0.5}, "simulate": simulate}

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    output = project.write(study).run_command(
        "run", *OPTIONS, succeeds=False, preexec_fn=limit_file_size
    )
    assert "File too large" in output
    assert "Traceback" not in output
    assert not list(project.results.glob("store/replicate/*/*"))
    assert "20,000 of 20,000 rows" in project.run_command("run", *OPTIONS)
    other.run(study)
    assert_same_tables(project, other)


def test_run_job_analysis_edited_after_planning_raises(project):
    source = project.directory / "mine.py"
    source.write_text("def analyse(data):\n    return {'x': 1}\n")
    simulate = {"n_persons": 20, "replications": 2, "analyses": "mine.py:analyse"}
    _, run_job = project.start_run(FULL | {"simulate": simulate})
    source.write_text("def analyse(data):\n    return {'x': 2}\n")
    run_job("eqc-1")
    with pytest.raises(IrtsimError, match="was edited during this run"):
        run_job("replicate-1")
