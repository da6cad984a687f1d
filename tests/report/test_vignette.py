from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from study_harness import run_study

from irtsim import eqc_calibrate, read_items

FORM = Path(__file__).parents[2] / "workflow/exhibits/vignette/form.csv"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("vignette")
    run_study(directory, "vignette")
    return directory / "results/vignette"


@pytest.fixture(scope="module")
def comparison(results):
    return pd.read_parquet(results / "tables/published_comparison.parquet")


def test_vignette_published_preset_reproduces_every_printed_digit(comparison):
    assert len(comparison) == 54
    assert list(comparison["obtained"]) == list(comparison["published"])
    assert set(comparison["verdict"]) == {"match"}


def test_vignette_obtained_values_equal_reference_table(comparison, shared):
    reference = pd.read_csv(shared / "data/vignette-values.csv", dtype=str)
    obtained = comparison[["table", "row", "quantity", "obtained"]]
    assert obtained.to_numpy().tolist() == reference.drop(columns="reproduced").to_numpy().tolist()


def test_vignette_exact_preset_finds_one_scale_from_every_start(comparison):
    scales = comparison.query("table == 'init' and quantity == 'c_star'")
    assert np.ptp(scales["published"].astype(float)) > 0.06
    assert np.ptp(scales["exact"].astype(float)) < 0.001
    assert "NA" not in set(comparison["exact"])


def test_vignette_report_has_every_table_and_figure(results, comparison):
    assert {path.stem for path in results.glob("exhibits/*.tex")} == set(comparison["table"])
    figures = {"step_decay", "initialisation", "trajectory_scale", "trajectory_reliability"}
    assert figures <= {path.stem for path in results.glob("figures/*.pdf")}
    assert "Of 54 published values, 54 match" in (results / "report.html").read_text("utf-8")


def test_vignette_report_only_failure_is_called_the_published_one(results):
    page = (results / "report.html").read_text("utf-8")
    assert "The one calibration that this report counts as failed is the vignette" in page
    assert "Of the other runs, 1 did not converge." in page


def test_vignette_stored_form_equals_form_of_seed_42():
    generated_form = eqc_calibrate(0.8, 25, M=5000, preset="published", seed=42).form
    assert read_items(FORM).beta == pytest.approx(generated_form.beta, abs=1e-14)
