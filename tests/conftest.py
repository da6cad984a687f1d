import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings
lazy from study_harness import Project

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The directory of specs and reference data that sits beside a developer's checkout."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not (directory / "data").is_dir():
        pytest.skip("the reference data in ../shared are not here")
    return directory


def pytest_runtest_setup(item):
    for mark in item.iter_markers("r"):
        if not shutil.which("Rscript"):
            pytest.skip("R is not installed")
        for package in mark.args:
            if not has_r_package(package):
                pytest.skip(f"R's {package} is not installed")


def has_r_package(name):
    test = f"quit(status = !nzchar(system.file(package = '{name}')))"
    return subprocess.run(["Rscript", "-e", test]).returncode == 0


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "a project")


@pytest.fixture
def other(tmp_path):
    return Project(tmp_path / "other")
