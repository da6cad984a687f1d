"""The 4PL and the rating scale model through a whole study."""

import numpy as np
import pandas as pd
import pytest

import irtsim
from irtsim.study.tables.export import export_data

FOUR_PL = {"model": "4pl", "n_items": 12, "item_params.upper_asymptote_params.value": 0.9}
DIF = {"groups": {"a": {}, "b": {}}, "dif": {"items": [1], "difficulty": 0.5}}


def test_study_4pl_keeps_the_upper_asymptote_in_every_output(project):
    simulate = {"n_persons": 1500, "replications": 2, "export": 1, "analyses": ["recovery", "dif"]}
    settings = FOUR_PL | {"item_params.guessing_params.value": 0, "target_rho": 0.7}
    results, page = project.build_report({"settings": settings, "simulate": simulate | DIF})
    assert results.table("items")["upper_asymptote"].tolist() == [0.9] * 12
    rows = results.table("replications")
    recovered = rows[rows["quantity"] == "upper_asymptote"]
    assert recovered["truth"].tolist() == [0.9] * 24
    assert recovered["estimate"].mean() == pytest.approx(0.9, abs=0.05)
    # With an asymptote, the odds ratio between the groups depends on ability.
    assert rows[rows["quantity"] == "log_odds_ratio"]["truth"].count() == 0
    assert "Beta(20, 2)" in page

    shards = project.results.glob("store/calibrate/*/*.parquet")
    export_data(project.design, list(map(str, shards)))
    index = pd.read_csv(project.results / "data/index.csv")
    items = irtsim.read_items(project.results / "data" / index["folder"][0] / "items.csv")
    assert irtsim.fixed_scale(items=items).rho_tilde == pytest.approx(0.7)


def test_study_rsm_recovers_the_thresholds(project):
    simulate = {"n_persons": 1000, "replications": 3, "analyses": ["recovery"]}
    settings = {"model": "rsm", "n_items": 8, "n_categories": 4, "target_rho": 0.8}
    project.run({"settings": settings, "simulate": simulate})
    items = project.read_table("items")
    assert set(items["item_family"]) == {"rsm"}
    assert np.ptp(np.diff(items["item_thresholds"].tolist()), axis=0) == pytest.approx(0, abs=1e-12)
    means = project.read_table("replications").groupby("quantity")["estimate"].mean()
    assert means["threshold_rmse"] < 0.1
    assert means["slope_mean"] == pytest.approx(items["slope"][0], rel=0.05)


@pytest.mark.r
def test_r_analysis_4pl_receives_the_upper_asymptote(project):
    code = "analyse <- function(data) list(upper = mean(data$group_items$b$upper_asymptote))"
    project.write({}).file.with_name("mine.R").write_text(code)
    simulate = {"n_persons": 20, "replications": 1, "analyses": ["mine.R:analyse"]}
    project.run({"settings": FOUR_PL | {"target_rho": 0.5}, "simulate": simulate | DIF})
    assert project.read_table("replications")["estimate"].tolist() == pytest.approx([0.9])
