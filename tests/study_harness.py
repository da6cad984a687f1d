"""Run studies for the tests: in this process for speed, or through the real command."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from irtsim.study.engine.batches import Packing
from irtsim.study.engine.plan_archive import STATE_DIRECTORY, JobContext
from irtsim.study.parquet import read_table
from irtsim.study.report.build import write_report
from irtsim.study.run import Run
from irtsim.study.schemas import STORED_TABLES
from irtsim.study.spec.load import load_design
from irtsim.study.steps import run_step
from irtsim.study.summaries.build import summarise_study
from irtsim.study.summaries.results import StudyResults
from irtsim.study.worker import run_job

IRTSIM = [sys.executable, "-P", "-m", "irtsim"]
QUICK_SAC = {"algorithm": "sac", "c_init": "eqc", "n_iter": 40, "M_per_iter": 200}
BASE = {
    "settings": {"n_items": 12},
    "factors": {"model": ["rasch", "2pl"], "target_rho": [0.6, 0.8]},
}
FULL = BASE | {
    "calibrations": {"eqc": {"algorithm": "eqc"}, "sac": QUICK_SAC | {"replications": 2}},
    "compare": [["eqc", "sac"]],
    "simulate": {"n_persons": [50], "replications": 10, "analyses": ["indices"]},
}
# Stops a run after the gather rule, so that no report is built.
TABLES_ONLY = ["--until", "gather"]


class Project:
    """A directory with a study file."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.file = self.directory / "study.yaml"
        self.results = self.directory / "results" / "demo"
        # Snakemake's Slurm plugin queries the cluster on import. An empty config prevents that.
        self.environment = os.environ | {"SLURM_CONF": os.devnull}

    def write(self, study):
        """Write the study file from a mapping or YAML text, adding name, seed and results."""
        common_keys = {"name": "demo", "seed": 1, "results": str(self.results.parent)}
        if isinstance(study, str):
            text = (
                "".join(f"{key}: {json.dumps(value)}\n" for key, value in common_keys.items())
                + study
            )
        else:
            text = json.dumps(common_keys | study, indent=1)
        self.file.write_text(text, encoding="utf-8")
        return self

    def create_run(self, study=None, cores=1, **config):
        if study is not None:
            self.write(study)
        design = load_design(self.file, config)
        packing = Packing(cores, design.seconds_per_job or 20, design.cells_per_job)
        return Run(design, packing, JobContext(self.directory / STATE_DIRECTORY))

    def make_plan(self, study=None, **options):
        return self.create_run(study, **options).make_plan()

    def start_run(self, study=None, forced=(), **options):
        """Start a run. Return its plan, and a function that runs a job by name."""
        run = self.create_run(study, **options)
        self.design, self.messages = run.design, []
        try:
            plan = run.start(forced, self.messages.append)
        finally:
            run.release_lock()
        self.step_inputs = run.get_step_inputs(plan)
        plan_path = self.step_inputs.plan_path
        return plan, lambda name: run_job(plan_path, name, Path(plan.jobs[name].output))

    def run(self, study=None, **options):
        """Do what the rules do, without Snakemake. Return the rows computed, by rule."""
        plan, run_named_job = self.start_run(study, **options)
        pending_jobs, row_counts = dict(plan.jobs), Counter()
        while pending_jobs:
            name = next(
                n for n, job in pending_jobs.items() if all(map(os.path.exists, job.inputs))
            )
            run_named_job(name)
            job = pending_jobs.pop(name)
            row_counts[job.rule] += job.n_rows
        run_step("gather", self.step_inputs)
        run_step("provenance", self.step_inputs)
        return row_counts

    def build_report(self, study=None, **options):
        """Run the study and build its report. Return the results and the HTML."""
        self.run(study, **options)
        summarise_study(self.design.output)
        write_report(self.design.output, self.design)
        page = (self.design.output / "report.html").read_text("utf-8")
        return StudyResults(self.design.output), page

    def run_command(self, verb, *options, succeeds=True, **keywords):
        """Run `irtsim VERB study.yaml OPTIONS`, and return all that it printed."""
        return self.run_process([*IRTSIM, verb, self.file.name, *options], succeeds, **keywords)

    def start_process(self, *options):
        """Start `irtsim run` in a process group of its own."""
        with (self.directory / "run.log").open("w") as log:
            return subprocess.Popen(
                [*IRTSIM, "run", self.file.name, *options],
                cwd=self.directory,
                env=self.environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A shell starts a background command, such as this test run, with SIGINT ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def run_process(self, arguments, succeeds=True, **keywords):
        keywords |= {"cwd": self.directory, "env": self.environment, "timeout": 600}
        process = subprocess.run(arguments, capture_output=True, text=True, **keywords)
        assert (process.returncode == 0) == succeeds, process.stdout + process.stderr
        return process.stdout + process.stderr

    def read_table(self, name="calibrations"):
        frame = read_table(self.results / "tables" / f"{name}.parquet").to_pandas()
        return frame.drop(columns="seconds", errors="ignore")

    def get_shard_mtimes(self):
        """Return each shard's modification time, by path."""
        return {p: p.stat().st_mtime_ns for p in self.results.glob("store/*/*/*.parquet")}


def run_study(directory, study, *options):
    """Run a file or a shipped study through the real command."""
    return Project(directory).run_process([*IRTSIM, "run", study, "--cores", "2", *options])


def evaluate_in_r(script, **arrays):
    """Run R on some arrays, and return the numbers that it prints."""
    with tempfile.TemporaryDirectory() as directory:
        for name, values in arrays.items():
            np.savetxt(Path(directory, name), values)
        read_statements = "".join(
            f"{name} <- drop(as.matrix(read.table('{name}')))\n" for name in arrays
        )
        Path(directory, "run.R").write_text(
            f"options(digits = 15, warn = -1)\n{read_statements}{script}"
        )
        process = subprocess.run(
            ["Rscript", "run.R"], cwd=directory, capture_output=True, text=True
        )
    assert process.returncode == 0, process.stderr
    return np.array(process.stdout.replace("NA", "nan").split(), float)


def link_interpreter(link):
    """Make `link` a symbolic link to this environment, and return the path of its Python."""
    link.symlink_to(sys.prefix)
    return link / Path(sys.executable).relative_to(sys.prefix)


def assert_same_tables(first, second):
    for name in STORED_TABLES:
        pd.testing.assert_frame_equal(
            first.read_table(name), second.read_table(name), check_exact=True
        )


def wait_until(condition, description):
    for _ in range(6000):
        if result := condition():
            return result
        time.sleep(0.05)
    raise AssertionError(f"timed out waiting until {description}")
