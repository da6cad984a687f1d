"""Studies with no target, and the reliabilities that every study reports."""

import pytest
from study_harness import QUICK_SAC

import irtsim

SIMULATE = {"n_persons": 60, "replications": 3}


def test_uncalibrated_level_leaves_other_targets_unchanged(project, other):
    study = {
        "settings": {"n_items": 5, "model": "2pl"},
        "calibrations": {"eqc": {"algorithm": "eqc"}, "sac": QUICK_SAC},
        "compare": [["eqc", "sac"]],
        "simulate": SIMULATE,
    }
    levels = {"factors": {"target_rho": ["uncalibrated", 0.92]}, "also_report": "eap"}
    results, page = project.build_report(study | levels)
    rows = results.table("calibrations")
    as_is = rows[rows["target_rho"].isna()]
    assert as_is[["c_star", "calibration_status"]].values.tolist() == [[1, "uncalibrated"]] * 2
    items = results.table("items", arm="eqc").query("target_rho.isna()")
    test = irtsim.fixed_scale(items=irtsim.ItemBank(items["beta"], items["lambda"]))
    for metric in ("alpha", "sum", "eap"):
        assert as_is[f"rho_{metric}"].tolist() == pytest.approx([test.reliability(metric)] * 2)
    assert rows["rho_wle"].isna().all()
    assert results.table("reliabilities")["n_odd"].tolist() == [0, 1, 0, 1]
    assert "target reliability (uncalibrated and 0.92)" in page
    assert results.table("agreement")["n_evaluated"].tolist() == [0, 1]
    assert ">uncalibrated</td>" in page
    assert "In 2 of 4 tests, the slopes are beyond real" in page

    other.run(study | {"factors": {"target_rho": [0.92]}})
    assert (
        other.read_table()["c_star"].tolist() == rows.dropna(subset="target_rho")["c_star"].tolist()
    )


def test_study_without_target_runs(project):
    study = {"settings": {"n_items": 8}, "factors": {"c": [1, 2]}, "simulate": SIMULATE}
    results, page = project.build_report(
        study | {"calibrations": {"as_is": {"algorithm": "fixed"}}}
    )
    assert results.table("calibrations")["slope_max"].tolist() == [1, 2]
    assert results.table("analysis_runs")["n_attempted"].tolist() == [3, 3]
    assert "met the target" not in page
    with pytest.raises(irtsim.InputError, match=r"target_rho: is required.*algorithm fixed"):
        project.make_plan({"settings": {"n_items": 8}})
    arms = {"as_is": {"algorithm": "fixed"}, "eqc": {"algorithm": "eqc"}}
    with pytest.raises(irtsim.InputError, match="targets that they do not have"):
        project.make_plan(study | {"factors": {"target_rho": [0.7]}, "calibrations": arms})
