"""The archive reruns the study, and the results hold nothing private."""

import hashlib
import shutil
import subprocess

import pyarrow.parquet as pq
import pytest
from study_harness import Project
from user_code_fixtures import PREAMBLE, make_r_study, make_settings, read_estimates, write_files


def read_all_text(directory):
    """Every file's bytes, and each Parquet file's decompressed values and metadata."""
    parts = []
    for path in filter(lambda path: path.is_file(), directory.rglob("*")):
        parts.append(path.read_bytes().decode("latin-1"))
        if path.suffix == ".parquet":
            table = pq.read_table(path)
            parts.append(f"{table.to_pydict()} {table.schema.metadata}")
    return "".join(parts)


def test_results_hold_no_unnamed_file_and_no_absolute_path(project, tmp_path):
    outside = tmp_path / "home of alice"
    source = """
import warnings, matplotlib.pyplot
print("loaded from", HERE)
def f(data):
    (HERE / "credentials.json").read_text()
    open(os.environ["IRTSIM_TEST_FILE"]).close()
    warnings.warn(f"see {HERE / 'notes.txt'}")
    return {"x": int((HERE / "norms/n.txt").read_text())}
"""
    contents = {"credentials.json": "hunter2", "norms/n.txt": "3", "norms/.env": "hunter2"}
    write_files(project.directory, contents | {"an.py": PREAMBLE + source})
    write_files(outside, {"private.csv": "hunter2!"})
    project.environment |= {"IRTSIM_TEST_FILE": str(outside / "private.csv")}
    project.environment |= {"MPLCONFIGDIR": str(outside / "matplotlib")}
    project.write(make_settings(watch="norms") | {"results": "results"}).run_command("run")

    text = read_all_text(project.results)
    for private in ("hunter2", str(tmp_path), "alice", "fontlist"):
        assert private not in text
    assert not list(project.results.rglob("*.zip"))
    archive = project.results / "source"
    assert (archive / "study/norms/n.txt").read_text() == "3"
    page = (project.results / "report.html").read_text("utf-8")
    for expected in (
        "credentials.json",
        hashlib.sha256(b"hunter2").hexdigest()[:32],
        "private.csv",
    ):
        assert expected in page
    rerun = subprocess.run(["sh", "rerun.sh"], cwd=archive, capture_output=True, text=True)
    assert (rerun.returncode, rerun.stdout) == (1, "Add this file first: study/credentials.json\n")


@pytest.mark.r
def test_results_of_r_hold_no_home_path(project, tmp_path, monkeypatch):
    write_files(tmp_path / "alice", {".Renviron": "TOKEN=hunter2\n", ".Rprofile": "x <- 1\n"})
    monkeypatch.setenv("HOME", str(tmp_path / "alice"))
    project.build_report(
        make_r_study(project, "c(x = 1)") | {"results": "results"},
        results=str(project.results.parent),
    )
    text = read_all_text(project.results)
    assert "alice" not in text
    assert "hunter2" not in text


@pytest.mark.parametrize("real_directory", ["lib", "../elsewhere"])
def test_archive_reruns_linked_analysis_script_and_listed_directory(
    project, tmp_path, monkeypatch, real_directory
):
    source = """
import helper
def f(data):
    script_output = int(subprocess.check_output(["./tool"]))
    return {"x": helper.N + script_output + len(os.listdir("forms")) + len(os.listdir("empty"))}
"""
    contents = {"real.py": PREAMBLE + source, "helper.py": "N = 100"}
    write_files(project.directory / real_directory, contents)
    write_files(
        project.directory, {"tool": "#!/bin/sh\necho 20", "forms/a": "hunter2", "forms/b": ""}
    )
    (project.directory / "empty").mkdir()
    (project.directory / "tool").chmod(0o755)
    (project.directory / "an.py").symlink_to(f"{real_directory}/real.py")
    monkeypatch.chdir(project.directory)
    project.build_report(make_settings())
    assert read_estimates(project) == [122, 122]
    assert "hunter2" not in read_all_text(project.results)

    archived = project.results / "source" / "study"
    copied = shutil.copytree(archived, tmp_path / "a" / "copy", symlinks=True)
    copy = Project(next(copied.rglob("study.yaml")).parent)
    shutil.rmtree(project.directory / real_directory)
    monkeypatch.chdir(copy.directory)
    copy.run(results=str(copy.results.parent))
    assert read_estimates(copy) == [122, 122]
