"""One replication cannot corrupt or stall another."""

import psutil
import pytest
from study_harness import TABLES_ONLY
from user_code_fixtures import (
    PREAMBLE,
    make_r_study,
    make_settings,
    make_study,
    read_estimates,
    write_files,
)

from irtsim import IrtsimError

FIXED_NAME_IN_R = """
  writeLines(as.character(data$replicate), "input.dat")
  system("sleep 0.05; cp input.dat output.dat")
  c(x = scan("output.dat", quiet = TRUE))"""
# Only the shell touches the file, so no audit event reports it.
FIXED_NAME_IN_SHELL = "int(os.popen(f'echo {data.replicate} > f; sleep 0.05; cat f').read() or 0)"


@pytest.mark.parametrize("language", ["shell", pytest.param("R", marks=pytest.mark.r)])
def test_run_fixed_file_name_serialises_jobs_and_says_why(project, language):
    simulate = {"replications": 24, "seconds_per_replication": 0.1}
    if language == "R":
        study = make_r_study(project, FIXED_NAME_IN_R, **simulate)
    else:
        study = make_study(project, FIXED_NAME_IN_SHELL, **simulate)
    output = project.write(study).run_command("run", "--cores", "2", *TABLES_ONLY)
    assert len(list(project.results.glob("store/replicate/*/*"))) == 2
    assert read_estimates(project) == list(range(1, 25))
    assert "ran one at a time" in output


@pytest.mark.parametrize("language", ["Python", pytest.param("R", marks=pytest.mark.r)])
def test_scratch_directory_is_empty_deleted_and_not_a_shared_write(project, tmp_path, language):
    if language == "R":
        body = """count <- length(list.files(data$scratch_directory))
        writeLines("a", file.path(data$scratch_directory, "input.dat"))
        warning(basename(data$scratch_directory)); c(x = count)"""
        study = make_r_study(project, body)
    else:
        top_level = """
import warnings
def use_scratch(directory):
    count = len(os.listdir(directory))
    (directory / "input.dat").write_text("a")
    subprocess.run(["cp", "input.dat", "output.dat"], cwd=directory)
    warnings.warn(directory.name)
    return count"""
        study = make_study(project, "use_scratch(data.scratch_directory)", top_level)
    (tmp_path / "temporary").mkdir()
    project.environment["TMPDIR"] = str(tmp_path / "temporary")
    output = project.write(study).run_command("run", *TABLES_ONLY)
    assert read_estimates(project) == [0, 0]
    names = project.read_table("replications")["warning"].str.split().str[-1]
    assert names.nunique() == 2
    assert not list(tmp_path.glob("temporary/irtsim-*"))
    assert "one at a time" not in output


@pytest.mark.parametrize("language", ["Python", pytest.param("R", marks=pytest.mark.r)])
def test_timeout_fails_one_replication_and_kills_its_program(project, language):
    simulate = {"replications": 4, "timeout": 2}
    if language == "R":
        body = "if (data$replicate == 2) system('sleep 611'); c(x = data$replicate)"
        study = make_r_study(project, body, **simulate)
    else:
        expression = "os.system('sleep 611') if data.replicate == 2 else data.replicate"
        study = make_study(project, expression, **simulate)
    project.run(study)
    rows = project.read_table("replications")
    assert rows["status"].tolist() == ["ok", "timeout", "ok", "ok"]
    assert rows["estimate"].dropna().tolist() == [1, 3, 4]
    commands = [process.info["cmdline"] for process in psutil.process_iter(["cmdline", "cwd"])
                if process.info["cwd"] == str(project.directory)]  # fmt: skip
    assert ["sleep", "611"] not in commands
    assert not project.make_plan().jobs
    study["simulate"]["timeout"] = 700
    assert project.make_plan(study).jobs


def test_timeout_in_generate_on_replicate_1_spares_the_others_and_their_numbers(project, other):
    source = PREAMBLE + (
        "rng = np.random.default_rng(1)\n"
        "def generate(data):\n    time.sleep(%d * (data.replicate == 1))\n"
        "    data.responses[:, 0] = rng.integers(2, size=len(data.theta))\n"
    )
    study = make_settings(analyses="scores", generate="g.py:generate", n_persons=50, replications=3)
    write_files(other.directory, {"g.py": source % 0})
    other.run(study)
    write_files(project.directory, {"g.py": source % 600})
    study["simulate"]["timeout"] = 1.5
    project.run(study)
    rows, expected = project.read_table("replications"), other.read_table("replications")
    assert rows["status"][0] == "timeout"
    assert rows["estimate"][1:].tolist() == expected.query("replicate > 1")["estimate"].tolist()


def test_run_changed_working_directory_is_reset_for_each_replication(project):
    top_level = "os.chdir(HERE / 'results')"
    write_files(project.directory, {"results/.keep": ""})
    project.run(make_study(project, "os.chdir('..') or len(pathlib.Path.cwd().parts)", top_level))
    assert read_estimates(project) == [len(project.directory.parts)] * 2


@pytest.mark.r
def test_run_missing_file_in_a_german_r_is_not_a_result(project, monkeypatch):
    monkeypatch.setenv("LANG", "C.UTF-8")
    write_files(project.directory, {".Renviron": "LANGUAGE=de\n"})
    with pytest.raises(IrtsimError, match="fault of the machine"):
        project.run(make_r_study(project, "read.csv('absent.csv')"))
