import numpy as np
import pytest
from analysis_harness import draw_first_data, run_analysis, select_rows
from scipy import stats
from scipy.special import expit

from irtsim import ItemBank, eqc_calibrate, fit_irt, fixed_scale, sac_calibrate
from irtsim.kernel.nesting import is_nested, is_null_on_boundary
from irtsim.kernel.registry import FAMILIES

SHIFTED = {"mu": 0.5, "sigma": 1.4}
RASCH = eqc_calibrate(0.75, 10, "rasch", latent_params=SHIFTED, seed=1)
TWO_PL = eqc_calibrate(0.75, 10, "2pl", latent_params=SHIFTED, seed=1)
GRM = eqc_calibrate(0.8, 6, "grm", n_categories=3, seed=1)


def test_is_nested_all_models_gives_textbook_pairs():
    names = [model.name for family in FAMILIES.values() for model in family.models]
    chains = [["rasch", "2pl", "3pl", "4pl"], ["rsm", "pcm", "gpcm"]]
    expected = {(a, b) for chain in chains for i, a in enumerate(chain) for b in chain[i + 1 :]}
    assert {(a, b) for a in names for b in names if is_nested(a, b)} == expected
    on_boundary = {pair for pair in expected if is_null_on_boundary(*pair)}
    assert on_boundary == {pair for pair in expected if pair[1] in ("3pl", "4pl")}


@pytest.mark.parametrize("calibration", [RASCH, TWO_PL, GRM], ids=lambda result: result.model)
def test_recovery_generating_model_as_rival_keeps_numbers(calibration):
    plain = run_analysis("recovery", {}, calibration, 300)
    rival = run_analysis("recovery", {"models": calibration.model}, calibration, 300)
    assert plain["method"].isna().all()
    matched = plain.merge(rival, on=["quantity", "index"], suffixes=("", "_rival"))
    assert len(matched) == len(plain)
    for column in ("estimate", "truth", "se"):
        np.testing.assert_array_equal(matched[column], matched[f"{column}_rival"])


@pytest.mark.parametrize(("true_model", "fitted_model"), [("rasch", "2pl"), ("2pl", "rasch")])
def test_recovery_other_model_is_linked_to_generating_scale(true_model, fitted_model):
    slopes = 1.5 + (np.linspace(-0.01, 0.01, 8) if true_model == "2pl" else np.zeros(8))
    bank = ItemBank(np.linspace(-1, 2, 8), slopes)
    calibration = fixed_scale(1.0, items=bank, latent_params=SHIFTED)
    rows = run_analysis("recovery", {"models": [fitted_model]}, calibration, 30_000)
    for quantity, truth in (("difficulty", bank.beta), ("slope", slopes)):
        estimates = select_rows(rows, fitted_model, quantity)
        np.testing.assert_allclose(estimates["truth"], truth)
        np.testing.assert_allclose(estimates["estimate"], truth, atol=0.1)


def test_recovery_other_polytomous_family_has_no_item_truths():
    rows = run_analysis("recovery", {"models": ["grm", "gpcm"]}, GRM, 400)
    assert len(select_rows(rows, "grm", "threshold_1")) == 6
    assert rows.loc[rows["method"] == "gpcm", "truth"].isna().all()
    errors = [select_rows(rows, name, "eap_rmse")["estimate"].item() for name in ("grm", "gpcm")]
    assert errors == pytest.approx([np.sqrt(0.2)] * 2, abs=0.08)


def test_recovery_tight_slope_prior_gives_its_mode():
    rows = run_analysis("recovery", {"slope_prior": [0.3, 0.01]}, TWO_PL, 200)
    slopes = rows.loc[rows["quantity"] == "slope", "estimate"]
    np.testing.assert_allclose(slopes, np.exp(0.3) / SHIFTED["sigma"], rtol=0.01)


def test_model_comparison_one_data_set_matches_direct_integration():
    responses = draw_first_data(TWO_PL, 400).responses
    rows = run_analysis("model_comparison", {}, TWO_PL, 400)
    nodes, weights = np.polynomial.hermite_e.hermegauss(81)
    deviances = []
    for name, parameter_count in (("rasch", 11), ("2pl", 20)):
        fit = fit_irt(responses, name)
        p = expit(fit.slope * (np.sqrt(fit.latent_variance) * nodes[:, None] - fit.difficulty))
        likelihoods = np.where(responses[:, None], p, 1 - p).prod(axis=2) @ weights / weights.sum()
        deviances.append(-2 * np.log(likelihoods).sum())
        for quantity, penalty in (("aic_value", 2), ("bic_value", np.log(400))):
            value = select_rows(rows, name, quantity)["estimate"].item()
            assert value == pytest.approx(deviances[-1] + penalty * parameter_count, abs=1e-2)
    test = select_rows(rows, "rasch_vs_2pl", "lr_test")
    expected = stats.chi2.sf(deviances[0] - deviances[1], 9)
    assert test["p_value"].item() == pytest.approx(expected, rel=1e-2)
    assert np.isnan(test["truth"].item())


def test_model_comparison_rasch_data_holds_level_and_penalises_overfit():
    rows = run_analysis("model_comparison", {}, RASCH, 400, 80)
    test = select_rows(rows, "rasch_vs_2pl", "lr_test")
    assert (test["truth"] == 0).all()
    assert stats.kstest(test["p_value"], "uniform").pvalue > 0.01
    means = rows.groupby(["quantity", "method"])["estimate"].mean()
    assert means["chose_true", "bic"] == 1
    assert means["chose_true"].tolist() == means["chose_rasch"].tolist()
    assert means["chose_2pl", "aic"] == (test["estimate"] > 9).mean()
    # Nine needless parameters cost 9/2 in the expected log-likelihood of as many new persons.
    loss = 400 * (means["held_out_loglik", "rasch"] - means["held_out_loglik", "2pl"])
    assert loss == pytest.approx(4.5, abs=1.5)


def test_model_comparison_random_forms_gives_new_persons_same_items():
    calibration = sac_calibrate(0.75, 10, "rasch", resample_items=True, n_iter=30, seed=1)
    rows = run_analysis("model_comparison", {}, calibration, 2000, 3)
    fitted = select_rows(rows, "rasch", "loglik")["estimate"].to_numpy() / 2000
    held_out = select_rows(rows, "rasch", "held_out_loglik")["estimate"].to_numpy()
    assert held_out == pytest.approx(fitted, abs=0.15)


def test_model_comparison_unseen_categories_are_omitted_and_counted():
    bank = ItemBank(
        thresholds=[[-1, 0, 1], [-1, 0, 1], [-0.5, 0.5, 1.5], [0, 0.02, 1]], family="grm"
    )
    options = {"models": ["rsm", "pcm", "grm"]}
    rows = run_analysis("model_comparison", options, fixed_scale(1.0, items=bank), 150, 8)
    assert select_rows(rows, "pcm", "held_out_omitted")["estimate"].max() > 0
    assert np.isfinite(rows.loc[rows["quantity"] == "held_out_loglik", "estimate"]).all()
    assert select_rows(rows, "rsm_vs_pcm", "lr_test")["truth"].isna().all()


@pytest.mark.parametrize(
    "scenario",
    [{"generate": lambda data: data}, {"groups": {"a": {}, "b": {}}, "dif": {"difficulty": 0.5}}],
)
def test_model_comparison_changed_data_declares_no_null(scenario):
    rows = run_analysis("model_comparison", {}, RASCH, 200, **scenario)
    assert np.isnan(select_rows(rows, "rasch_vs_2pl", "lr_test")["truth"].item())
    assert rows["quantity"].eq("held_out_loglik").any() == ("dif" in scenario)
