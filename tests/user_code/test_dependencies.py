"""Opened files, imports, versions and `watch` make rows stale without running the user's code."""

import json
import shutil

import pytest
from study_harness import Project
from user_code_fixtures import PREAMBLE, make_settings, make_study, read_estimates, write_files

from irtsim import InputError, IrtsimError
from irtsim.study.steps import run_step


@pytest.mark.parametrize(
    ("name", "text", "top_level", "expression"),
    [
        ("n.txt", "%d", "", "int((HERE / 'n.txt').read_text())"),
        ("n.txt", "%d", "N = np.loadtxt(HERE / 'n.txt')", "N"),
        ("near.py", "N = %d", "import near", "near.N"),
        ("lib/far.py", "N = %d", "sys.path.insert(0, str(HERE / 'lib'))", "__import__('far').N"),
        ("s.py", "print(%d)", "", "int(subprocess.check_output([sys.executable, HERE / 's.py']))"),
        ("s.sh", "echo %d", "os.chdir(HERE)", "int(os.popen('sh s.sh').read())"),
    ],
)
def test_run_edited_dependency_recomputes_also_in_a_copy(
    project, tmp_path, name, text, top_level, expression
):
    write_files(project.directory, {name: text % 1})
    project.run(make_study(project, expression, top_level) | {"verify": False})
    assert project.run() == {}
    write_files(project.directory, {name: text % 2})
    assert project.run() == {"replicate": 2}
    assert read_estimates(project) == [2, 2]

    copy = Project(shutil.copytree(project.directory, tmp_path / "copy"))
    assert not copy.make_plan(results=str(copy.results.parent)).jobs
    write_files(copy.directory, {name: text % 3})
    assert copy.make_plan(results=str(copy.results.parent)).jobs


def test_run_files_written_by_the_analysis_are_not_dependencies(project):
    top_level = """
def copy_number(data):
    with open(HERE / "calls.log", "a") as log:
        log.write("called")
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(f"echo {data.replicate} > '{directory}/out'", shell=True)
        subprocess.run(["cp", f"{directory}/out", HERE / "last.txt"])
    return int((HERE / "last.txt").read_text())
"""
    project.run(make_study(project, "copy_number(data)", top_level))
    assert project.run(make_settings(replications=3)) == {"replicate": 1}
    assert read_estimates(project) == [1, 2, 3]


def test_run_unreleased_package_counts_by_content_and_is_in_the_provenance(project, tmp_path):
    package = {"mypkg/__init__.py": "from .core import N", "mypkg/core.py": "N = 1"}
    metadata = {"mypkg-1.5.dist-info/METADATA": "Name: mypkg\nVersion: 1.5\n"}
    write_files(tmp_path / "one", package | metadata)
    write_files(tmp_path / "two", {"mypkg.py": "N = 3"})
    study = make_study(project, "mypkg.N", "import mypkg, threadpoolctl")
    project.write(study | {"verify": False})

    def run_with_path(directory):
        project.environment["PYTHONPATH"] = str(tmp_path / directory)
        project.run_command("run", "--until", "provenance")
        return read_estimates(project)

    assert run_with_path("one") == [1, 1]
    usage = json.loads((project.results / "provenance.json").read_text())["analyses_used"]
    assert usage["packages"]["mypkg"] == "1.5"
    assert "threadpoolctl" in usage["packages"]
    write_files(tmp_path / "one", {"mypkg/core.py": "N = 2"})
    assert run_with_path("one") == [2, 2]
    assert run_with_path("two") == [3, 3]
    # Undoing an edit computes nothing, and must still bring the old rows back.
    assert run_with_path("one") == [2, 2]


@pytest.mark.parametrize("pattern", ["results/pilot/tables", "results/pilot/tables/*.csv", "."])
def test_watch_covers_another_studys_results_but_not_its_own(project, pattern):
    name = "results/pilot/tables/n.csv"
    write_files(project.directory, {name: "1", "results/pilot/.irtsim/study.json": "{}"})
    study = make_study(project, f"(HERE / '{name}').stat().st_size", watch=pattern)
    project.run(study | {"verify": False})
    assert not project.make_plan().jobs
    write_files(project.directory, {name: "22"})
    project.run()
    assert read_estimates(project) == [2, 2]


def test_watch_pattern_without_matches_is_refused(project):
    with pytest.raises(InputError, match=r"watch: nothing .* matches 'unsen/\*'"):
        project.make_plan(make_study(project, 0) | {"watch": "unsen/*"})


def test_gather_rows_from_two_versions_of_a_file_are_refused(project):
    write_files(project.directory, {"n.txt": "1"})
    study = make_study(project, "int((HERE / 'n.txt').read_text())")
    plan, compute = project.start_run(study | {"seconds_per_job": 0.01})
    assert list(plan.jobs) == ["eqc-1", "replicate-1", "replicate-2"]
    compute("eqc-1")
    compute("replicate-1")
    write_files(project.directory, {"n.txt": "22"})
    compute("replicate-2")
    with pytest.raises(IrtsimError, match=r"n\.txt was edited during this run"):
        run_step("gather", project.step_inputs)
    project.run()
    assert read_estimates(project) == [22, 22]


def test_run_equal_files_in_two_directories_keep_their_own_numbers(project):
    source = (
        "import helper\ndef f(data):\n    return {'x': helper.N + int((HERE / 'n').read_text())}"
    )
    for name, number in (("A", 1), ("B", 2)):
        contents = {"an.py": PREAMBLE + source, "n": str(number), "helper.py": f"N = {10 * number}"}
        write_files(project.directory / name, contents)
    project.run(make_settings(analyses=["A/an.py:f", "B/an.py:f"]))
    assert read_estimates(project) == [11, 11, 22, 22]


def test_run_edited_input_of_exhibits_remakes_the_report(project):
    source = PREAMBLE + (
        "from irtsim.study.report.parts import Section\n"
        "def show(results):\n    return Section('Mine', [(HERE / 'note.txt').read_text()])"
    )
    write_files(project.directory, {"show.py": source, "note.txt": "first draft"})
    project.write({"settings": {"n_items": 5, "target_rho": 0.4}, "exhibits": "show.py:show"})
    project.run_command("run")
    assert "Nothing to be done" in project.run_command("run")
    write_files(project.directory, {"note.txt": "second draft"})
    assert "gather" not in project.run_command("run")
    assert "second draft" in (project.results / "report.html").read_text("utf-8")
