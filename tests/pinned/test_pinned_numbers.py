"""The same file and seed give the numbers of commit 8cd6298, which wrote values/.

Never regenerate those files. A number may move only as the fix of a wrong one, and is then listed
here and in the changelog.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import pandas as pd
import pytest
from pinned_calls import compute_pinned_numbers
from study_harness import Project

from irtsim.calibration.registry import ALGORITHMS
from irtsim.calibration.settings import EqcSettings
from irtsim.items import ItemParams
from irtsim.study.engine.required_units import list_required_units
from irtsim.study.spec.load import load_design
from irtsim.study.summaries.build import summarise_study

HERE = Path(__file__).parent
PINNED_TABLES = (
    "calibrations",
    "comparisons",
    "form_summaries",
    "items",
    "performance",
    "replications",
    "trajectories",
)
CORRECTED_COLUMNS = ["empirical_se_mcse"]
CORRECTED_WHERE_ZERO = ["median_abs_error_mcse"]
UNPINNED_COLUMNS = ["seconds", "message"]
# A fit stops within 1e-6 of its maximum, so another machine's rounding can show at that size.
TOLERANCE = {"rtol": 1e-5, "atol": 1e-6}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    project = Project(shutil.copytree(HERE, tmp_path_factory.mktemp("pinned") / "study"))
    project.file = project.directory / "broad.yaml"
    project.results = project.directory / "results" / "broad"
    project.run(results=str(project.results.parent))
    summarise_study(project.results)
    return project.results / "tables"


@pytest.mark.parametrize("table_name", PINNED_TABLES)
def test_study_same_seed_gives_pinned_rows(tables, table_name):
    path = HERE / "values" / f"{table_name}.parquet"
    expected = pd.read_parquet(path).drop(
        columns=CORRECTED_COLUMNS + UNPINNED_COLUMNS, errors="ignore"
    )
    assert len(expected)
    if "analysis" in expected:
        # A built-in analysis has one set of rows for a factor that it ignores.
        ignores_shift = (expected["analysis"] == "indices") & expected["shift"].notna()
        is_duplicate = ignores_shift & (expected["shift"] > 0)
        expected["shift"] = expected["shift"].mask(ignores_shift)
        expected = expected[~is_duplicate].reset_index(drop=True)
    actual = pd.read_parquet(tables / path.name)[expected.columns]
    if "quantity" in expected:  # An analysis may have gained quantities.
        expected_keys, actual_keys = (
            pd.MultiIndex.from_frame(frame[["analysis", "quantity"]])
            for frame in (expected, actual)
        )
        actual = actual[actual_keys.isin(expected_keys)].reset_index(drop=True)
    for name in expected.columns.intersection(CORRECTED_WHERE_ZERO):
        actual[name] = actual[name].mask(expected[name] == 0, 0.0)
    has_fits = "quantity" in expected
    pd.testing.assert_frame_equal(
        actual, expected, obj=path.stem, **(TOLERANCE if has_fits else {"rtol": 1e-9, "atol": 1e-9})
    )


@pytest.mark.filterwarnings("ignore::irtsim.CalibrationWarning")
def test_library_calls_same_seed_give_pinned_numbers():
    expected = json.loads((HERE / "values" / "library.json").read_text())
    actual = compute_pinned_numbers()
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        tolerance = 1e-5 if name.startswith("fit") else 1e-9
        assert actual[name] == pytest.approx(values, rel=tolerance, abs=tolerance), name


def test_planned_seeds_new_setting_at_default_are_unchanged(tmp_path, monkeypatch):
    class LaterItemParams(ItemParams):
        n_testlets: int = 0

    class LaterSettings(EqcSettings):
        presets: ClassVar = {
            name: preset | {"retry_count": 3} for name, preset in EqcSettings.presets.items()
        }
        item_params: LaterItemParams | None = None
        retry_count: int
        verbose: bool = False

    def get_seeds(**arm_settings):
        arms = {"eqc": {"algorithm": "eqc", **arm_settings}}
        study = {"settings": {"n_items": 9, "target_rho": 0.6}, "calibrations": arms}
        (units,) = list_required_units(load_design(Project(tmp_path).write(study).file))
        return units.rows[["seed", "form_seed"]].tolist()

    original_seeds = get_seeds()
    monkeypatch.setitem(ALGORITHMS, "eqc", replace(ALGORITHMS["eqc"], settings=LaterSettings))
    assert get_seeds() == get_seeds(retry_count=3, item_params={"n_testlets": 0}) == original_seeds
    assert get_seeds(retry_count=4) != original_seeds
