import numpy as np
import pytest
from analysis_harness import compute_z_scores, draw_first_data, run_analysis, select_rows
from scipy import stats

from irtsim import eqc_calibrate
from irtsim.fit.dif import mantel_haenszel, score_tables

SHIFTED = {"mu": 0.5, "sigma": 1.4}
TESTS = {
    model: eqc_calibrate(0.8, 12, model, latent_params=SHIFTED, seed=1)
    for model in ("rasch", "2pl", "grm")
}
TWO_FORMS = {
    "groups": {
        "old": {"booklet": 1},
        "new": {"booklet": 2, "latent_params": {"mu": 1.1, "sigma": 1.0}},
    },
    "missing": {"booklets": [list(range(1, 10)), list(range(4, 13))]},
}


@pytest.mark.parametrize("model", TESTS)
def test_linking_large_sample_recovers_mean_and_sd(model):
    rows = run_analysis("linking", {}, TESTS[model], 16_000, **TWO_FORMS)
    for quantity, truth in (("group_mean", 1.1), ("group_sd", 1.0)):
        estimates = rows[rows["quantity"] == quantity]
        assert estimates["truth"].tolist() == pytest.approx([truth] * 2)
        assert estimates["estimate"].tolist() == pytest.approx([truth] * 2, abs=0.07)


def test_linking_repeated_data_covers_only_if_concurrent():
    rows = run_analysis("linking", {}, TESTS["rasch"], 600, 50, **TWO_FORMS)
    for quantity in ("group_mean", "group_sd"):
        z_scores = compute_z_scores(select_rows(rows, "concurrent", quantity))
        assert stats.kstest(z_scores, "norm").pvalue > 0.01
    # The fixed-item SE omits the error of the first fit, as the Methods say.
    assert compute_z_scores(select_rows(rows, "fixed_item", "group_mean")).std() > 1.3


def test_linking_drifted_item_outside_anchor_gives_no_bias():
    scenario = TWO_FORMS | {"dif": {"items": [4, 5], "difficulty": 1.0}}
    errors = {}
    for name, options in {"all": {}, "clean": {"anchor_items": [6, 7, 8, 9]}}.items():
        rows = run_analysis("linking", options, TESTS["rasch"], 16_000, **scenario)
        errors[name] = rows.loc[rows["quantity"] == "group_mean", "estimate"] - 1.1
    assert (errors["all"] < -0.2).all()
    assert (errors["clean"].abs() < 0.07).all()


def test_linking_three_groups_names_each_estimand():
    groups = TWO_FORMS["groups"] | {"low": {"booklet": 2, "latent_params": {"mu": -0.5}}}
    rows = run_analysis("linking", {}, TESTS["2pl"], 9000, **TWO_FORMS | {"groups": groups})
    for name, truth in (("new", 1.1), ("low", -0.5)):
        estimates = rows.loc[rows["quantity"] == f"group_mean_{name}", "estimate"]
        assert estimates.tolist() == pytest.approx([truth] * 2, abs=0.15)


def test_group_difference_multiple_group_unequal_variances_has_normal_errors():
    groups = {"large": {}, "small": {"share": 0.2, "latent_params": {"mu": 2.0, "sigma": 2.8}}}
    options = {"methods": "multiple_group"}
    rows = run_analysis("group_difference", options, TESTS["rasch"], 500, 100, groups=groups)
    assert rows["truth"].iloc[0] == pytest.approx(1.5 / np.sqrt(1.4**2 * 1.6))
    assert stats.kstest(compute_z_scores(rows), "norm").pvalue > 0.01
    assert compute_z_scores(rows).std() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("anchor_items", [None, [1, 4, 5, 6]])
def test_dif_group_booklets_matches_test_of_common_items(anchor_items):
    scenario = TWO_FORMS | {"dif": {"items": [2, 9], "difficulty": 0.5}}
    options = {"methods": ["mh", "lr"], "anchor_items": anchor_items}
    rows = run_analysis("dif", options, TESTS["2pl"], 800, **scenario)
    data = draw_first_data(TESTS["2pl"], 800, **scenario)
    anchors = np.arange(6) < 3 if anchor_items else None
    expected = mantel_haenszel(
        score_tables(data.responses[:, 3:9], data.group == "new", anchors=anchors)
    )
    first = 3 if anchor_items else 0
    assert select_rows(rows, "mh", "power")["index"].tolist() == [9]
    size = select_rows(rows, "mh", "size")
    assert size["index"].tolist() == list(range(4 + first, 9))
    np.testing.assert_allclose(size["p_value"], expected.p_value[first:5])
    estimates = select_rows(rows, "mh", "log_odds_ratio")
    np.testing.assert_allclose(estimates["estimate"], expected.estimate[first:])
    assert estimates["truth"].iloc[-1] == pytest.approx(0.5 * data.items.slope[8])
    assert (rows["status"] == "ok").all()


@pytest.mark.parametrize("anchor_items", [None, [1, 2, 3, 4]])
def test_dif_irt_lr_under_impact_holds_level(anchor_items):
    groups = {"reference": {}, "focal": {"latent_params": {"mu": -0.9}}}
    options = {"methods": "irt_lr", "anchor_items": anchor_items}
    rows = run_analysis("dif", options, TESTS["2pl"], 1500, 15, groups=groups)
    assert len(rows) == 15 * (8 if anchor_items else 12)
    assert stats.kstest(rows["p_value"], "uniform").pvalue > 0.005


def test_dif_irt_lr_group_booklets_detects_common_item():
    scenario = TWO_FORMS | {"dif": {"items": [9], "difficulty": 1.0}}
    options = {"methods": "irt_lr", "anchor_items": [4, 5, 6], "p_adjust": "holm"}
    rows = run_analysis("dif", options, TESTS["rasch"], 2000, **scenario)
    assert select_rows(rows, "irt_lr", "power")["p_value"].item() < 1e-4
    size = select_rows(rows, "irt_lr", "size")
    assert size["index"].tolist() == [7, 8]
    assert size["p_value"].min() > 0.01
