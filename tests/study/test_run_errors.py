"""Interruptions, full disks and damaged metadata end in a message, not a traceback."""

import os
import signal
import sys

import pytest
from study_harness import link_interpreter, wait_until

from irtsim import InputError

CELL = {"settings": {"n_items": 6, "target_rho": 0.5}}


def test_run_interpreter_path_with_a_space_finishes(project, tmp_path):
    python = link_interpreter(tmp_path / "My Studies")
    project.write(CELL).run_process([python, "-P", "-m", "irtsim", "run", "study.yaml"])
    assert (project.results / "report.html").exists()


def test_run_ctrl_c_during_the_report_gives_no_traceback(project):
    source = "import pathlib, time\ndef show(results):\n"
    source += "    pathlib.Path('started').touch()\n    time.sleep(600)"
    (project.directory / "show.py").write_text(source)
    process = project.write(CELL | {"exhibits": "show.py:show"}).start_process()
    try:
        wait_until((project.directory / "started").exists, "the exhibits have started")
    finally:
        os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60) != 0
    assert "Traceback" not in (project.directory / "run.log").read_text()


def test_worker_full_disk_at_its_start_gives_no_traceback(project):
    plan, _ = project.start_run(CELL)
    arguments = [project.step_inputs.plan_path, "eqc-1", plan.jobs["eqc-1"].output, "/dev/full"]
    output = project.run_process([sys.executable, "-m", "irtsim.study.worker", *arguments], False)
    assert output == "Error: [Errno 28] No space left on device\n"


@pytest.mark.parametrize("name", ["written/gather.json", "study.json"])
def test_run_empty_metadata_file_is_named(project, name):
    project.run(CELL)
    (project.results / ".irtsim" / name).write_text("")
    with pytest.raises(InputError, match=f"{name} is empty or damaged"):
        project.run()


def test_run_empty_stamp_makes_its_rule_run_again(project):
    project.run(CELL)
    assert project.create_run().stamps["gather"].exists()
    project.create_run().stamps["gather"].write_text("")
    assert not project.create_run().stamps["gather"].exists()


def test_write_jobs_header_is_not_a_formula(project):
    project.start_run(CELL | {"bundles": {"a": {"model": "2pl"}}, "factors": {"=1+1": ["a"]}})
    (path,) = project.results.glob("logs/*-jobs.csv")
    assert '"\'=1+1"' in path.read_text().splitlines()[0]


def test_run_only_marks_the_main_results_if_it_changed_their_study(project):
    notice = project.results / "tables" / "OUT_OF_DATE.txt"
    study = CELL | {"studies": {"a": {}, "b": {"forms": 2}}}
    project.build_report(study)
    project.run(only="a")
    assert not notice.exists()
    project.run(study | {"seed": 2}, only="a")
    assert notice.exists()
    assert "Out of date" in (project.results / "report.html").read_text("utf-8")
    project.build_report()
    assert not notice.exists()
