"""Whatever the code reads, a recomputed sample finds stale rows."""

import os
import signal
import subprocess
import zipfile

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from study_harness import wait_until
from user_code_fixtures import (
    PREAMBLE,
    make_r_study,
    make_settings,
    make_study,
    read_estimates,
    write_files,
)

from irtsim.cli import main
from irtsim.study.steps import run_step
from irtsim.study.verification import select_covering_rows

READ_ENVIRONMENT = "int(os.environ['IRTSIM_TEST_VALUE'])"


def test_run_untracked_inputs_change_recomputes_each_function(project, monkeypatch):
    source = """
import pyarrow.csv
def read_number(_): return int((HERE / "pooled.txt").read_text())
def pooled(data):
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return {"x": pool.map(read_number, [0])[0]}
def arrow(data): return {"x": pyarrow.csv.read_csv(HERE / "arrow.csv")["n"][0].as_py()}
def exists(data): return {"x": 1 + (HERE / "flag").exists()}
def link(data): return {"x": int((HERE / "link").resolve().name)}
def environment(data): return {"x": int(os.environ["IRTSIM_TEST_VALUE"])}
def listing(data):
    (HERE / "d" / "log").write_text("called")
    return {"x": len(os.listdir(HERE / "d")) - 1}
def unchanged(data): return {"x": 7}
"""

    def set_inputs(number):
        contents = {"pooled.txt": f"{number}", "arrow.csv": f"n\n{number}\n", f"d/{number}": ""}
        write_files(project.directory, contents)
        (project.directory / "link").unlink(missing_ok=True)
        (project.directory / "link").symlink_to(f"d/{number}")
        project.environment["IRTSIM_TEST_VALUE"] = str(number)

    names = ["pooled", "arrow", "exists", "link", "environment", "listing", "unchanged"]
    write_files(project.directory, {"an.py": PREAMBLE + source})
    project.write(make_settings(analyses=[f"an.py:{name}" for name in names]))
    set_inputs(1)
    project.run_command("run", "--until", "gather")
    assert read_estimates(project) == [1] * 12 + [7] * 2
    set_inputs(2)
    (project.directory / "flag").touch()
    output = project.run_command("run", "--until", "gather")
    assert read_estimates(project) == [2] * 12 + [7] * 2
    assert "stale, and are not reused: an.py:arrow now gives another x" in output
    assert "12 of 12 rows" in output


@pytest.mark.r
def test_run_untracked_inputs_of_r_change_recomputes(project, tmp_path, monkeypatch):
    (library := tmp_path / "library").mkdir()
    monkeypatch.setenv("R_LIBS", str(library))
    body = """c(
      zipped = scan(unz("a.zip", "n"), quiet = TRUE), piped = scan(pipe("cat n.txt"), quiet = TRUE),
      globbed = length(Sys.glob("d/*/*")), listed = length(list.files("d", recursive = TRUE)),
      package = if (inherits(try(tiny::f(), silent = TRUE), "try-error")) 1 else 2)"""

    def write_zip(text):
        with zipfile.ZipFile(project.directory / "a.zip", "w") as archive:
            archive.writestr("n", text)

    def install_package():
        contents = {"R/f.R": "f <- function() 1", "NAMESPACE": "export(f)"}
        write_files(tmp_path / "tiny", contents | {"DESCRIPTION": "Package: tiny\nVersion: 1.0\n"})
        command = ["R", "CMD", "INSTALL", "--no-test-load", "-l", library, tmp_path / "tiny"]
        subprocess.run(command, check=True, capture_output=True)

    write_zip("1\n")
    write_files(project.directory, {"n.txt": "1\n", "d/e/1": ""})
    project.run(make_r_study(project, body, replications=1))
    assert read_estimates(project) == [1] * 5
    for edit, expected in [
        (lambda: write_zip("2\n"), [2, 1, 1, 1, 1]),
        (lambda: write_files(project.directory, {"n.txt": "2\n"}), [2, 2, 1, 1, 1]),
        (lambda: write_files(project.directory, {"d/e/2": ""}), [2, 2, 2, 2, 1]),
        (install_package, [2] * 5),
    ]:
        edit()
        project.run()
        assert read_estimates(project) == expected


@pytest.mark.parametrize("keep", ["rows", "summaries"])
def test_run_change_at_one_level_makes_all_rows_stale_until_recomputed(project, monkeypatch, keep):
    expression = f"{READ_ENVIRONMENT} if data.cell['target_rho'] == 0.45 else 0"
    study = make_study(project, expression, keep=keep)
    study["factors"] = {"target_rho": [0.3, 0.35, 0.45, 0.5], "model": ["rasch", "2pl"]}
    del study["settings"]["target_rho"]
    monkeypatch.setenv("IRTSIM_TEST_VALUE", "1")
    project.run(study)
    assert project.run() == {}
    monkeypatch.setenv("IRTSIM_TEST_VALUE", "2")
    project.start_run()  # As a run that is killed after its verification.
    assert sum(job.n_rows for job in project.make_plan().jobs.values()) == 16


def test_run_nondeterministic_quantities_are_named_and_do_not_make_rows_stale(project):
    source = """
import itertools
calls = itertools.count()
def f(data):
    return {"clock": time.time_ns() % 10**9, "calls": next(calls), "mean": data.responses.mean()}
"""
    write_files(project.directory, {"an.py": PREAMBLE + source})
    results, page = project.build_report(make_settings(replications=4))
    expected = {"an.py:f": ["calls", "clock"]}
    assert results.provenance["analyses_used"]["nondeterministic"] == expected
    assert "an.py:f are nondeterministic: calls, clock" in page
    assert "without verification" not in page
    assert project.run() == {}


def test_run_quantity_that_repeats_by_chance_does_not_make_rows_stale(project, monkeypatch):
    # Like a rounded run time: the first repeat agrees with the sample, and the second does not.
    expression = f"{READ_ENVIRONMENT} and 1 + len(calls) % 2 + bool(calls.append(0))"
    monkeypatch.setenv("IRTSIM_TEST_VALUE", "0")
    project.run(make_study(project, expression, "calls = []", replications=1))
    monkeypatch.setenv("IRTSIM_TEST_VALUE", "1")
    assert project.run() == {}
    assert "nondeterministic: x" in project.messages[-1]


def test_run_changed_column_that_no_analysis_reads_makes_exports_stale(project, monkeypatch):
    source = f"def g(data): data.seconds = data.theta + {READ_ENVIRONMENT}"
    monkeypatch.setenv("IRTSIM_TEST_VALUE", "1")
    project.run(make_study(project, 0, source, generate="an.py:g", export=1, replications=1))
    run_step("export", project.step_inputs)
    for value, is_current in (("1", True), ("2", False)):
        monkeypatch.setenv("IRTSIM_TEST_VALUE", value)
        project.start_run()
        assert project.step_inputs.stamps["export"].exists() == is_current


def test_run_import_of_one_function_does_not_affect_another(project):
    source = "multiprocessing.set_start_method('spawn')\ndef g(data): return {'y': 1}"
    plan, _ = project.start_run(make_study(project, 0, source, analyses=["an.py:f", "an.py:g"]))
    assert plan.n_missing["replicate"] == 4


def test_run_verify_false_reuses_rows_and_the_report_says_so(project, monkeypatch):
    monkeypatch.setenv("IRTSIM_TEST_VALUE", "1")
    project.run(make_study(project, READ_ENVIRONMENT))
    monkeypatch.setenv("IRTSIM_TEST_VALUE", "2")
    _, page = project.build_report(verify="false")
    assert read_estimates(project) == [1, 1]
    assert "reused without verification" in page


def test_run_interrupted_during_verification_does_not_blame_the_function(project):
    expression = "'IRTSIM_TEST_VALUE' in os.environ and ((HERE / 'called').touch(), time.sleep(60))"
    project.run(make_study(project, expression, replications=1))
    project.environment["IRTSIM_TEST_VALUE"] = "1"
    process = project.start_process()
    wait_until((project.directory / "called").exists, "the sample is recomputed")
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(30) != 0
    assert (project.directory / "run.log").read_text().endswith("stored rows of an.py:f.\n")


def test_dry_run_and_status_run_no_user_code(project):
    project.run(make_study(project, 0, "(HERE / 'imported').touch()"))
    (project.directory / "imported").unlink()
    project.run_command("run", "-n")
    assert CliRunner().invoke(main, ["status", str(project.file)]).exit_code == 0
    assert not (project.directory / "imported").exists()


@given(st.lists(st.tuples(*[st.integers(0, 6)] * 3), min_size=1, max_size=40))
def test_select_covering_rows_has_every_level_and_no_surplus(rows):
    columns = list(np.array(rows).T)
    selected = select_covering_rows(columns)
    assert all(set(column[selected]) == set(column) for column in columns)
    assert len(set(selected)) == len(selected) <= sum(len(set(c)) - 1 for c in columns) + 1
