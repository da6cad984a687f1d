import re

from click.testing import CliRunner
from study_harness import BASE, FULL

from irtsim.cli import main
from irtsim.study.engine.lock import lock_study
from irtsim.study.tables.export import export_data

FLAKY_ANALYSIS = "def analyse(data):\n    return {'x': 1 / (data.replicate % 5)}\n"


def invoke_cli(project, verb, *options):
    return CliRunner().invoke(main, [verb, str(project.file), *options]).output


def parse_counts(output):
    lines = re.findall(r"^demo +(\w+) +[a-z ]+? +(\d+) +(\d+) +(\d+) *(.*)$", output, re.MULTILINE)
    return {
        rule: (int(done), int(missing), int(failed), reasons)
        for rule, done, missing, failed, reasons in lines
    }


def test_status_counts_done_missing_and_failed_rows(project):
    (project.directory / "flaky.py").write_text(FLAKY_ANALYSIS)
    simulate = {"n_persons": 5, "replications": 10, "analyses": "flaky.py:analyse"}
    study = {"settings": {"n_items": 4}, "factors": {"target_rho": [0.5, 0.999]}}
    project.write(study | {"simulate": simulate})
    assert parse_counts(invoke_cli(project, "status")) == {
        "eqc": (0, 2, 0, ""),
        "replicate": (0, 20, 0, ""),
    }
    assert not project.results.exists()
    project.run()
    project.write(study | {"simulate": simulate | {"replications": 12}})
    assert parse_counts(invoke_cli(project, "status")) == {
        "eqc": (2, 0, 1, "1 infeasible"),
        "replicate": (20, 4, 12, "10 not_calibrated, 2 error"),
    }
    assert parse_counts(invoke_cli(project, "status", "--config", "name=demo", "seed=2"))["eqc"][
        :2
    ] == (0, 2)


def test_prune_lists_unused_shards_and_deletes_only_with_flag(project):
    project.run(FULL | {"cells_per_job": 1})
    project.write(FULL | {"factors": FULL["factors"] | {"model": ["2pl"]}})
    listed_shards = re.findall(r"^.*\.parquet$", invoke_cli(project, "prune"), re.MULTILINE)
    assert (len(listed_shards), len(project.get_shard_mtimes())) == (8, 16)

    with lock_study(project.design):
        assert "another run is already working" in invoke_cli(project, "prune", "--delete")
    assert "Deleted 8 unused shards" in invoke_cli(project, "prune", "--delete")
    assert len(project.get_shard_mtimes()) == 8
    assert project.run() == {}


def test_run_without_export_deletes_only_old_exports(project):
    project.run(FULL | {"simulate": FULL["simulate"] | {"export": 1}})
    export_data(project.design, project.make_plan().list_shards("calibrate"))
    notes = project.results / "data" / "notes.txt"
    notes.touch()
    project.run()
    assert (project.results / "data" / "index.csv").exists()
    project.run(FULL)
    assert list(notes.parent.iterdir()) == [notes]


def test_prune_with_only_keeps_excluded_studies(project):
    studies = {"a": {}, "b": {"settings": {"n_items": 30}}}
    project.run(BASE | {"studies": studies, "cells_per_job": 1})
    assert "Found 0 unused shards" in invoke_cli(project, "prune", "--config", "only=a")
