import signal
import sys

import pytest
from study_harness import BASE, FULL, Project, assert_same_tables, wait_until

from irtsim.study.locations import WORKFLOW

pytest_plugins = ["slurm_cluster"]

OPTIONS = [
    *("--profile", "slurm"),
    # This cluster has no accounting database, and no other users that frequent polling affects.
    *("--slurm-status-command", "squeue"),
    *("--slurm-init-seconds-before-status-checks", "1"),
    *("--seconds-between-status-checks", "1"),
]
# Creates a file named for its job id, and blocks until the test creates the file "open".
BLOCKING_ANALYSIS = """
import os, pathlib, time
from threadpoolctl import threadpool_info

def analyse(data):
    here = pathlib.Path(__file__).parent
    while not (here / "open").exists():
        (here / f"job-{os.environ['SLURM_JOB_ID']}").touch()
        time.sleep(0.1)
    threads = max(pool["num_threads"] for pool in threadpool_info())
    assert threads == 1 or "SLURM_JOB_ID" not in os.environ
    return {"mean": data.responses.mean()}
"""
# Blocks until both nodes have started a job. BARRIER is replaced by an absolute directory.
GROUP_GAP_ANALYSIS = """
analyse <- function(data) {
  if (nzchar(node <- Sys.getenv("SLURMD_NODENAME"))) {
    file.create(file.path("BARRIER", node))
    while (!all(file.exists(file.path("BARRIER", c("node1", "node2"))))) Sys.sleep(0.1)
  }
  list(gap = diff(tapply(rowMeans(data$responses, TRUE), data$group, mean))[[1]], noise = runif(1))
}
"""
# Overwrites the study file with invalid YAML.
CORRUPTING_ANALYSIS = """
import pathlib

def analyse(data):
    pathlib.Path(__file__).with_name("study.yaml").write_text("not: [a")
    return {"x": 1}
"""
STUDY = FULL | {"simulate": FULL["simulate"] | {"analyses": ["indices", "gated.py:analyse"]}}


def test_slurm_cancelled_and_timed_out_jobs_are_retried(cluster, tmp_path):
    project, local = Project(tmp_path / "on slurm"), Project(tmp_path / "local")
    project.environment = cluster.environment
    for current_project in (project, local):
        (current_project.write(STUDY | {"results": "results"}).directory / "gated.py").write_text(
            BLOCKING_ANALYSIS
        )
    run = project.start_process(*OPTIONS, "--default-resources", "slurm_partition=all")

    def wait_for_attempt(number):
        def list_job_ids():
            assert run.poll() is None, (project.directory / "run.log").read_text()
            return sorted(int(path.name[4:]) for path in project.directory.glob("job-*"))[
                number - 1 :
            ]

        return str(wait_until(list_job_ids, f"attempt {number} has started")[0])

    try:
        first = wait_for_attempt(1)
        assert cluster.run_command("squeue", "-h", "-j", first, "-o", "%l") == "11:00"
        project.file.write_text("not: [a study")  # Jobs read only the plan in .snakemake/irtsim/.
        cluster.run_command("scancel", first)
        second = wait_for_attempt(2)
        assert cluster.run_command("squeue", "-h", "-j", second, "-o", "%l") == "33:00"
        cluster.run_command("scontrol", "update", f"JobId={second}", "TimeLimit=0:01")
        wait_for_attempt(3)
        assert (
            cluster.run_command("squeue", "-h", "-t", "all", "-j", second, "-o", "%T") == "TIMEOUT"
        )
        (project.directory / "open").touch()
        assert run.wait(300) == 0, (project.directory / "run.log").read_text()
    finally:
        run.send_signal(signal.SIGKILL)

    (local.directory / "open").touch()
    local.run(STUDY)
    assert_same_tables(project, local)
    assert project.read_table("replications")["status"].eq("ok").all()
    assert (project.results / "report.html").exists()


def test_slurm_jobs_ignore_configfile_and_module_targets_work(cluster, tmp_path):
    project = Project(tmp_path)
    project.environment = cluster.environment
    (tmp_path / "corrupt.py").write_text(CORRUPTING_ANALYSIS)
    simulate = {"n_persons": 5, "replications": 1, "analyses": "corrupt.py:analyse"}
    study = {"settings": {"n_items": 5}, "results": "results", "cells_per_job": 1}
    profile = ["--profile", str(WORKFLOW / "profiles/slurm"), *OPTIONS[2:]]
    snakemake, snakefile = (
        [sys.executable, "-m", "snakemake", *profile],
        str(WORKFLOW / "Snakefile"),
    )

    project.write(study | {"factors": {"target_rho": [0.4, 0.5]}, "simulate": simulate})
    project.run_process(
        [*snakemake, "-s", snakefile, "--jobs", "1", "--retries", "0", "--configfile", "study.yaml"]
    )
    assert project.read_table("replications")["estimate"].tolist() == [1, 1]
    assert project.file.read_text() == "not: [a"

    project.write(study | {"factors": {"target_rho": [0.6]}})
    (tmp_path / "Snakefile").write_text(
        f"module irtsim:\n    snakefile: {snakefile!r}\n    config: {{'study': 'study.yaml'}}\n\n"
        "use rule * from irtsim as irtsim_*\n\n"
        "rule mine:\n    default_target: True\n    input: rules.irtsim_all.input\n"
        "    output: 'first.txt'\n    shell: 'echo $SLURM_JOB_ID {input[0]} > {output}'\n"
    )
    project.run_process(snakemake)
    job, first = (tmp_path / "first.txt").read_text().split()
    assert (job.isdigit(), first) == (True, "results/demo/report.html")


@pytest.mark.r
def test_slurm_r_scenario_with_array_option_runs_on_two_nodes(cluster, tmp_path):
    project, local = Project(tmp_path / "on slurm"), Project(tmp_path / "local")
    project.environment = cluster.environment
    simulate = {
        "n_persons": 60,
        "replications": 5,
        "groups": {"reference": {}, "focal": {"latent_params": {"mu": -0.5}}},
        "dif": {"items": 0.25, "difficulty": 0.5},
        "missing": {"mcar": 0.1},
        "analyses": ["dif", "gap.R:analyse"],
    }
    study = BASE | {"cells_per_job": 1, "simulate": simulate}
    # Outside the project: jobs that write files in it are run one at a time.
    barrier_directory = tmp_path / "barrier"
    barrier_directory.mkdir()
    r_source = GROUP_GAP_ANALYSIS.replace("BARRIER", str(barrier_directory))
    for current_project in (project, local):
        (current_project.write(study | {"results": "results"}).directory / "gap.R").write_text(
            r_source
        )
    # More jobs are ready than the queue may hold, which is where arrays would stall.
    array_options = ["--slurm-array-jobs", "all", "--jobs", "3"]
    project.run_command("run", *OPTIONS, *array_options, timeout=600)
    local.run(study)
    assert_same_tables(project, local)
    assert (
        len(project.read_table("replications").query("quantity == 'gap' and status == 'ok'")) == 20
    )
    assert {path.name for path in barrier_directory.iterdir()} == {"node1", "node2"}
