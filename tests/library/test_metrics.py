"""Alpha, and the sum score's, EAP and WLE reliability, against their definitions."""

import numpy as np
import pytest

import irtsim
from benchmarks import score_reference
from benchmarks.reference import Law
from irtsim import ItemBank, eqc_calibrate, fixed_scale, sac_calibrate
from irtsim.reliability import patterns

SHIFTED = {"mu": 0.6, "sigma": 1.3}


def compute_reference_rho(result, shape="normal", params=None):
    return score_reference.compute_reliability(result.metric, result.items, Law(shape, params))


@pytest.mark.parametrize(
    ("metric", "model", "n_items", "shape", "gap"),
    [
        ("alpha", "3pl", 25, "skew_neg", 1e-8),
        ("sum", "2pl", 25, "heavy_tail", 1e-8),
        ("eap", "2pl", 13, "heavy_tail", 1e-6),
        ("wle", "2pl", 13, "bimodal", 1e-6),
        ("wle", "rasch", 13, "uniform", 1e-6),
        ("eap", "3pl", 9, "floor", 1e-6),
    ],
)
def test_eqc_calibrate_score_metrics_meet_target(metric, model, n_items, shape, gap):
    population = {"latent_shape": shape, "latent_params": SHIFTED}
    result = eqc_calibrate(0.65, n_items, model, reliability_metric=metric, seed=3, **population)
    assert compute_reference_rho(result, shape, SHIFTED) == pytest.approx(0.65, abs=gap)
    assert result.achieved_se == 0


@pytest.mark.parametrize("metric", ["eap", "wle"])
def test_eqc_calibrate_sampled_patterns_errors_match_reported_se(metric, monkeypatch):
    bank = irtsim.sim_item_params(12, "3pl", seed=4).bank()
    exact = eqc_calibrate(0.5, items=bank, reliability_metric=metric)
    assert compute_reference_rho(exact) == pytest.approx(0.5, abs=1e-6)
    monkeypatch.setitem(patterns._MAX_ENUMERATED, (False, True), 2)
    runs = [eqc_calibrate(0.5, items=bank, reliability_metric=metric, seed=s) for s in range(6)]
    monkeypatch.undo()
    gaps = np.array([fixed_scale(r.c_star, items=bank).reliability(metric) - 0.5 for r in runs])
    assert np.abs(gaps).max() < 1e-3
    assert 0.3 < np.sqrt(np.mean((gaps / [run.achieved_se for run in runs]) ** 2)) < 2


@pytest.mark.parametrize(("n_items", "c"), [(40, 1.0), (300, 2.5)])
def test_reliability_long_form_matches_simulated_scores(n_items, c):
    test = fixed_scale(c, n_items, "2pl", seed=5)
    data = irtsim.simulate_response_data(test, 2_000_000 // n_items, seed=6)
    scores = irtsim.score_responses(data.responses, data.items)
    x, total = data.responses, data.responses.sum(axis=1)
    observed = {
        "alpha": n_items / (n_items - 1) * (1 - x.var(axis=0).sum() / total.var()),
        "eap": scores.eap_reliability,
        "wle": scores.wle_reliability,
    }
    for metric, rho in observed.items():
        assert 1 - test.reliability(metric) == pytest.approx(1 - rho, rel=0.06)


def test_reliability_two_point_population_matches_closed_form():
    abilities = {"latent_shape": "empirical", "latent_params": {"theta": [-1.0, 1.0]}}
    test = fixed_scale(np.log(3), items=ItemBank([0.0, 0.0]), **abilities)
    # P(correct) is 1/4 or 3/4. Two correct answers have probability 5/16 and an EAP of 0.8.
    assert test.reliability("eap") == pytest.approx(10 / 16 * 0.8**2)
    assert (test.rho_alpha, test.rho_sum) == pytest.approx((0.4, 0.4))


@pytest.mark.parametrize("metric", ["alpha", "sum", "eap"])
def test_sac_calibrate_score_metrics_meet_mean_over_forms(metric):
    result = sac_calibrate(0.6, 6, "2pl", reliability_metric=metric, n_iter=60, seed=7)
    forms = irtsim.sim_item_params(6, "2pl", n_forms=400, seed=8)
    form_reliabilities = [
        fixed_scale(result.c_star, items=forms.bank(i + 1)).reliability(metric) for i in range(400)
    ]
    assert result.status == "ok"
    assert np.mean(form_reliabilities) == pytest.approx(
        0.6, abs=4 * np.std(form_reliabilities) / 20
    )


@pytest.mark.parametrize("metric", ["alpha", "sum", "eap", "wle"])
def test_eqc_calibrate_target_above_maximum_reports_range(metric):
    design = {"n_items": 5, "model": "3pl", "reliability_metric": metric, "seed": 1}
    with pytest.raises(irtsim.InfeasibleTargetError, match="out of reach") as raised:
        eqc_calibrate(0.95, **design)
    highest = irtsim.rho_curve(np.geomspace(0.05, 20, 120), **design).reliability(metric).max()
    assert raised.value.reachable[1] == pytest.approx(
        highest, abs=5e-3 if metric == "wle" else 2e-4
    )


def test_to_record_expensive_metric_appears_once_computed():
    result = eqc_calibrate(0.8, 10, "2pl", seed=1)
    assert f"alpha {result.rho_alpha:.4f}, sum {result.rho_sum:.4f}\n" in repr(result)
    assert result.to_record()["rho_eap"] is None
    eap = result.reliability("eap")
    assert result.to_record()["rho_eap"] == eap
    assert "alpha" not in repr(result).split("note")[1:]
    with pytest.raises(irtsim.InputError, match="did you mean 'alpha'"):
        result.reliability("alfa")


def test_eqc_calibrate_alpha_single_item_is_undefined():
    with pytest.raises(irtsim.UndefinedMetricError, match="single item"):
        eqc_calibrate(0.3, 1, reliability_metric="alpha")
    assert eqc_calibrate(0.3, 1, seed=1).to_record()["rho_alpha"] is None


def test_eqc_calibrate_implausible_slopes_are_reported():
    result = eqc_calibrate(0.9, 5, "2pl", seed=1)
    assert result.slope_range == (result.lambda_scaled.min(), result.lambda_scaled.max())
    assert "to 5.86" in result.message
    assert "info is 0.90, but pointwise is 0.73" in result.message
    assert eqc_calibrate(0.8, 30, "2pl", seed=1).message == ""


@pytest.mark.parametrize("preset", ["exact", "published"])
def test_fixed_scale_same_seed_matches_eqc_form_and_data(preset):
    eqc = eqc_calibrate(0.7, 12, "2pl", preset=preset, seed=2)
    fixed = fixed_scale(eqc.c_star, 12, "2pl", preset=preset, seed=2)
    assert (fixed.target_rho, fixed.items, fixed.rho_tilde) == (None, eqc.items, eqc.rho_tilde)
    eqc_responses, fixed_responses = (
        irtsim.simulate_response_data(r, 50, seed=3).responses for r in (eqc, fixed)
    )
    np.testing.assert_array_equal(eqc_responses, fixed_responses)
