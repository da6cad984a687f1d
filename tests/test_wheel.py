"""A wheel holds all that a study needs outside a checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).resolve().parents[1]


def test_wheel_in_empty_directory_runs_vignette(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site_packages, working_directory = tmp_path / "site_packages", tmp_path / "empty"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site_packages)
        assert {"irtsim/py.typed", "irtsim/study/study.schema.json"} <= set(archive.namelist())
        assert not [name for name in archive.namelist() if name.endswith(".pyc")]
    working_directory.mkdir()

    def run_python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site_packages)}
        return subprocess.check_output(
            [sys.executable, *arguments], cwd=working_directory, env=environment
        )

    workflow_path = run_python("-c", "from irtsim.study.locations import WORKFLOW; print(WORKFLOW)")
    assert Path(workflow_path.decode().strip()).is_relative_to(site_packages)
    run_python("-m", "irtsim", "run", "vignette", "--cores", "2")
    table = pd.read_parquet(
        working_directory / "results/vignette/tables/published_comparison.parquet"
    )
    assert table["verdict"].tolist() == ["match"] * 54
