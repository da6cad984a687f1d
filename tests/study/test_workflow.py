"""The real commands, through Snakemake."""

import re
import shutil
import sys

import pandas as pd
import pytest
from click.testing import CliRunner
from study_harness import BASE, FULL, TABLES_ONLY, assert_same_tables

from irtsim.cli import main
from irtsim.cli.run import build_snakemake_arguments
from irtsim.study.locations import PACKAGE, WORKFLOW

SNAKEMAKE = [sys.executable, "-P", "-m", "snakemake"]
SNAKEFILE_OPTION = ["--snakefile", str(WORKFLOW / "Snakefile")]
ENVIRONMENT_ANALYSIS = """
import sys
import numpy
from threadpoolctl import threadpool_info

def analyse(data):
    heavy = {"pandas", "matplotlib", "snakemake", "scipy.stats", "scipy.optimize"}
    return {"threads": max(pool["num_threads"] for pool in threadpool_info()),
            "heavy_imports": len(heavy & set(sys.modules))}
"""


def parse_plan(output):
    """Parse the printed plan into {rule: (rows, reused, to compute, jobs)}."""
    lines = re.findall(r"^  (\w+)((?: +[\d,]+){4})$", output, re.MULTILINE)
    return {rule: tuple(int(n.replace(",", "")) for n in counts.split()) for rule, counts in lines}


def test_run_matches_dry_run_and_is_not_repeated(project, other):
    study = FULL | {"results": "results", "simulate": FULL["simulate"] | {"export": 1}}
    dry_run_output = project.write(study).run_command("run", "-n", "--cores", "2")
    assert not project.results.exists()
    run_output = project.run_command("run", "--cores", "2")
    assert parse_plan(dry_run_output) == parse_plan(run_output)
    assert sum(jobs for *_, jobs in parse_plan(dry_run_output).values()) == len(
        project.get_shard_mtimes()
    )
    assert "60 of 60 rows" in run_output
    assert run_output.rstrip().endswith("results/demo/figures")
    assert (project.results / "report.html").stat().st_size > 10_000
    assert len(list(project.results.glob("data/demo/*/*/responses.csv"))) == 4
    other.run(FULL | {"cells_per_job": 1})
    assert_same_tables(project, other)

    rerun = project.run_command("run")
    assert "Nothing to be done" in rerun
    assert parse_plan(rerun)["sac"] == (8, 8, 0, 0)
    restyled = project.write(study | {"figures": {"colour": "model"}}).run_command("run", "-n")
    assert "rule report_page" in restyled
    assert "rule gather" not in restyled

    items = project.results / "tables" / "items.parquet"
    items.rename(project.directory / "moved")
    assert "rule gather" in project.write(study).run_command("run", "-n")
    (project.directory / "moved").rename(items)

    # Stale tables must be detected without Snakemake's metadata or modification times.
    shutil.rmtree(project.directory / ".snakemake")
    reduced_study = study | {"factors": FULL["factors"] | {"model": ["2pl"]}}
    assert "rule gather" in project.write(reduced_study).run_command("run", "-n")
    shutil.rmtree(project.results / "store" / "replicate")
    assert "rule replicate" in project.write(study).run_command("run", "-n")


def test_snakemake_changed_command_and_fewer_levels_rebuild_tables(project, tmp_path):
    copy = tmp_path / "workflow copy"
    for directory in ("workflow", "profiles"):
        shutil.copytree(WORKFLOW / directory, copy / directory)
    shutil.copy(WORKFLOW / "Snakefile", copy)
    run = [*SNAKEMAKE, "-s", copy / "Snakefile", "-c1", "--configfile", "study.yaml", *TABLES_ONLY]
    study = "settings: {n_items: 12, tol: 1e-9}\nfactors: {target_rho: %s}\n"
    project.write(study % "[0.6, 0.7]").run_process(run)
    assert "model" not in project.read_table()  # The quickstart's config is not merged in.
    shards = project.get_shard_mtimes()

    rules = copy / "workflow" / "rules" / "batches.smk"
    rules.write_text(rules.read_text().replace(" -P -m ", " -P -B -m "))
    project.write(study % "[0.7]").run_process(run)
    assert project.read_table()["target_rho"].tolist() == [0.7]
    assert project.get_shard_mtimes() == shards


def test_run_edited_source_invalidates_stored_rows(project, tmp_path):
    """Also tests the wheel layout, in which the workflow is inside the package."""
    package = shutil.copytree(PACKAGE, tmp_path / "site" / "irtsim")
    for directory in ("workflow", "profiles", "config"):
        shutil.copytree(WORKFLOW / directory, package / "_workflow" / directory)
    shutil.copy(WORKFLOW / "Snakefile", package / "_workflow")
    project.environment["PYTHONPATH"] = str(package.parent)
    project.run(FULL)

    def get_new_row_counts(edited):
        with (package / edited).open("a") as file:
            file.write("\n# An edit.\n")
        output = project.run_command("run", "-n")
        assert str(package / "_workflow") in output
        return [new for _, _, new, _ in parse_plan(output).values()]

    assert get_new_row_counts("fit/__init__.py") == [0, 0, 0, 40]
    assert get_new_row_counts("calibration/settings/presets.py") == [4, 8, 8, 40]

    plan, _ = project.start_run(seed=2)
    plan_path, log = project.step_inputs.plan_path, tmp_path / "job.log"
    worker = [sys.executable, "-P", "-m", "irtsim.study.worker", plan_path, "eqc-1"]
    project.run_process([*worker, plan.jobs["eqc-1"].output, log], succeeds=False)
    log_text = log.read_text()
    assert "differs from the one that planned this run" in log_text


def test_snakefile_works_as_module_of_another_workflow(project):
    (project.directory / "environment.py").write_text(ENVIRONMENT_ANALYSIS)
    simulate = {"n_persons": 5, "replications": 1, "analyses": "environment.py:analyse"}
    config = BASE | {"name": "demo", "seed": 1, "simulate": simulate}
    (project.directory / "Snakefile").write_text(
        f"module irtsim:\n    snakefile: {SNAKEFILE_OPTION[1]!r}\n    config: {config!r}\n\n"
        "use rule * from irtsim as irtsim_*\n\n"
        "rule mine:\n    default_target: True\n"
        "    input: 'results/demo/tables/calibrations.parquet'\n"
        "    output: 'copy.parquet'\n    shell: 'cp {input} {output}'\n"
    )
    project.run_process([*SNAKEMAKE, "--cores", "2"])
    assert (project.directory / "copy.parquet").exists()
    assert project.read_table()["status"].tolist() == ["ok"] * 4
    estimates = project.read_table("replications").groupby("quantity")["estimate"].max()
    assert estimates.to_dict() == {"threads": 1, "heavy_imports": 0}
    # Dropping a level computes no row, and must still reach a rule that asks for one table.
    snakefile = project.directory / "Snakefile"
    snakefile.write_text(snakefile.read_text().replace("[0.6, 0.8]", "[0.6]"))
    project.run_process([*SNAKEMAKE, "--cores", "2"])
    assert len(pd.read_parquet(project.directory / "copy.parquet")) == 2


def test_snakemake_invalid_study_file_prints_error_and_runs_no_job(project):
    project.write("factors: {n_items: [10], target_rho: [0.7]}\nfactors: {model: [2pl]}\n")
    output = project.run_process(
        [*SNAKEMAKE, *SNAKEFILE_OPTION, "-c1", "--configfile", "study.yaml"], succeeds=False
    )
    assert 'Error: study.yaml: line 5: found duplicate key "factors"' in output
    assert "Traceback" not in output
    assert not project.results.exists()


def test_snakemake_lint_reports_only_missing_conda_environment(project):
    lints = project.run_process([*SNAKEMAKE, *SNAKEFILE_OPTION, "--lint"], succeeds=False)
    assert set(re.findall(r"^ +\* (.*):$", lints, re.MULTILINE)) == {
        "Specify a conda environment or container for each rule."
    }


def test_build_snakemake_arguments_merges_config_options(tmp_path):
    options = ["--config", "seed=2", "only=a", "-n", "--config=variant=b", "--profile=slurm"]
    arguments = build_snakemake_arguments(tmp_path / "a: b.yaml", options)
    study = f"study=file:{tmp_path}/a%3A%20b.yaml"
    assert arguments[:5] == ["--config", study, "seed=2", "only=a", "variant=b"]
    assert arguments[-3:] == ["-n", "--profile", str(WORKFLOW / "profiles" / "slurm")]


@pytest.mark.parametrize(
    ("options", "expected"), [([], True), (["-n"], True), (["-c1"], False), (["--jobs=3"], False)]
)
def test_build_snakemake_arguments_defaults_to_all_cores(tmp_path, options, expected):
    assert ("all" in build_snakemake_arguments(tmp_path, options)) == expected


def test_build_snakemake_arguments_quotes_partition_names(tmp_path):
    options = ["--default-resources", "slurm_partition=all", "mem_mb=2*input.size_mb"]
    options += ["--set-resources", "sac:slurm_partition=max"]
    assert build_snakemake_arguments(tmp_path, options)[-5:] == [
        "--default-resources",
        "slurm_partition='all'",
        "mem_mb=2*input.size_mb",
        "--set-resources",
        "sac:slurm_partition='max'",
    ]


@pytest.mark.parametrize(
    "arguments", ["--cores 1 quickstart", "-n --config seed=2 quickstart", "quickstart -c1"]
)
def test_run_accepts_options_before_study(monkeypatch, arguments):
    calls = []
    monkeypatch.setattr("snakemake.cli.main", calls.append)
    assert CliRunner().invoke(main, ["run", *arguments.split()]).exit_code == 0
    assert calls[0][1].endswith("config/quickstart.yaml")
    assert "quickstart" not in calls[0]


def test_snakefile_all_targets_work_as_input_of_run_rule(project):
    project.write(BASE | {"results": "results"})
    (project.directory / "Snakefile").write_text(
        f"module irtsim:\n    snakefile: {SNAKEFILE_OPTION[1]!r}\n"
        "    config: {'study': 'study.yaml'}\n\n"
        "use rule * from irtsim as irtsim_*\n\n"
        "rule mine:\n    default_target: True\n    input: rules.irtsim_all.input\n"
        "    output: 'first.txt'\n    run:\n        open(output[0], 'w').write(input[0])\n"
    )
    project.run_process([*SNAKEMAKE, "--cores", "2"])
    assert (project.directory / "first.txt").read_text() == "results/demo/report.html"
    assert "Nothing to be done" in project.run_process([*SNAKEMAKE, "--cores", "2"])
    forced = project.run_process([*SNAKEMAKE, "-n", "--forcerun", "irtsim_eqc"])
    assert parse_plan(forced)["eqc"][:3] == (4, 0, 4)


def test_run_jobs_list_their_cells_and_forcerun_recomputes_rows(project, other):
    dry_run_output = project.write(FULL | {"cells_per_job": 1}).run_command("run", "-n")
    assert "rule sac, batch 4: sac in demo, 1 cell; model=2pl; target_rho=0.8" in dry_run_output
    project.run()
    jobs = pd.read_csv(next(project.results.glob("logs/*-jobs.csv"))).set_index("job")
    assert jobs.loc["sac-4", ["model", "target_rho", "arm"]].tolist() == ["2pl", 0.8, "sac"]

    def get_new_row_counts(*options):
        return [new for _, _, new, _ in parse_plan(project.run_command("run", *options)).values()]

    assert get_new_row_counts("-n", "--forceall") == [4, 8, 8, 40]
    seconds = pd.read_parquet(project.results / "tables/calibrations.parquet")["seconds"]
    assert get_new_row_counts(*TABLES_ONLY, "--forcerun", "sac") == [0, 8, 8, 0]
    rerun = pd.read_parquet(project.results / "tables/calibrations.parquet")
    assert (rerun["seconds"] != seconds).tolist() == (rerun["arm"] == "sac").tolist()
    other.run(FULL)
    assert_same_tables(project, other)
    assert "gather" not in project.run_command("run", *TABLES_ONLY)
