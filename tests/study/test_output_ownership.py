"""irtsim deletes or overwrites only its own files, and a results directory has one study file."""

import errno
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from study_harness import BASE, Project

from irtsim import InputError, IrtsimError
from irtsim.cli import main
from irtsim.study.tables.export import export_data

SINGLE_CELL = {"settings": {"n_items": 6, "target_rho": 0.5}}
USER_FILES = [
    "data/items.csv",
    "figures/mine.png",
    "exhibits/mine.csv",
    "tables/mine.csv",
    "logs/a/b.log",
]


def make_export_study(export_count):
    simulate = {"n_persons": 20, "replications": 2, "analyses": "indices", "export": export_count}
    return SINGLE_CELL | {"simulate": simulate}


def write_user_files(directory, names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text("mine")
    return [directory / name for name in names]


def test_run_in_directory_with_user_files_keeps_them(project):
    user_files = write_user_files(project.directory / "demo", USER_FILES)
    study = make_export_study(2) | {"results": "."}
    project.write(study).run_command("run")
    first, second = sorted(project.directory.glob("demo/data/demo/*/*"))
    user_files += write_user_files(second, ["mirt_fit.rds", "persons.csv"])

    project.write(make_export_study(1) | {"results": ".", "description": "New."}).run_command("run")
    project.write(SINGLE_CELL | {"results": "."}).run_command("run", "--until", "gather")
    project.run_command("prune", "--delete")
    assert [path.read_text() for path in user_files] == ["mine"] * len(user_files)
    assert sorted(path.name for path in second.iterdir()) == ["mirt_fit.rds", "persons.csv"]
    assert not first.exists()


@pytest.mark.parametrize("name", ["report.html", "tables/performance.csv", "provenance.json"])
def test_run_user_file_at_output_path_raises(project, name):
    (file,) = write_user_files(project.results, [name])
    with pytest.raises(InputError, match=f"{name} was not written by irtsim"):
        project.run(SINGLE_CELL)
    file.unlink()
    project.build_report()
    file.write_text("edited")
    with pytest.raises(InputError, match=f"{name} has been changed since irtsim wrote it"):
        project.run()


def test_export_data_user_file_at_output_path_raises(project):
    (file,) = write_user_files(project.results, ["data/index.csv"])
    project.run(make_export_study(1))
    with pytest.raises(InputError, match=r"index\.csv was not written by irtsim"):
        export_data(project.design, project.make_plan().list_shards("calibrate"))
    assert list(file.parent.iterdir()) == [file]


def test_run_format_1_directory_is_migrated_and_keeps_user_files(project):
    shutil.copytree(Path(__file__).parents[1] / "stored" / "format_1", project.results)
    page = "<title>demo: irtsim report</title><body><code>figures/old.pdf</code>"
    (project.results / "report.html").write_text(page)
    *user_files, old = write_user_files(project.results, [*USER_FILES, "figures/old.png"])
    project.build_report(SINGLE_CELL)
    assert len(project.read_table()) == 1
    assert [path.exists() for path in (*user_files, old)] == [True] * len(user_files) + [False]


def test_run_rejects_second_study_file_and_accepts_renamed_one(project):
    project.run(BASE)
    second = Project(project.directory)
    second.file = project.directory / "second.yaml"
    with pytest.raises(InputError, match=r"results of .*study\.yaml, which has the same name"):
        second.run(SINGLE_CELL)
    shards = project.get_shard_mtimes()
    assert CliRunner().invoke(main, ["prune", str(second.file), "--delete"]).exit_code == 1
    assert project.get_shard_mtimes() == shards

    project.file = project.file.rename(project.directory / "renamed.yaml")
    assert project.run() == {}
    with pytest.raises(InputError, match=r"renamed\.yaml"):
        second.run()
    project.write(BASE | {"name": "another"})
    assert second.run() == {"eqc": 1}


def test_prune_reports_row_counts_and_reasons(project):
    project.run(BASE | {"cells_per_job": 1})
    old = project.results / "store" / "calibrate" / "0123456789ab"
    old.mkdir()
    shutil.copy(next(iter(project.get_shard_mtimes())), old)
    write_user_files(old, ["mine.parquet"])
    project.write(BASE | {"factors": {"target_rho": 0.6}})
    output = CliRunner().invoke(main, ["prune", str(project.file), "--delete"]).output
    assert "3 rows: the study does not ask for them" in output
    assert "1 rows: another version of irtsim" in output
    assert [path.name for path in old.iterdir()] == ["mine.parquet"]


@pytest.mark.parametrize("error_number", [errno.ENOSYS, errno.ENOLCK])
def test_lock_study_unsupported_file_system_suggests_working_option(
    project, monkeypatch, error_number
):
    def flock(*_):
        raise OSError(error_number, "no locks here")

    monkeypatch.setattr("fcntl.flock", flock)
    with pytest.raises(IrtsimError, match="--config lock=false"):
        project.run(SINGLE_CELL)
    assert project.run(lock="false") == {"eqc": 1}
