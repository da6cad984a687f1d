"""The 4PL and the rating scale model in banks, generators and calibrators, and a user's family."""

import pickle
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import irtsim
from benchmarks.reference import Law
from benchmarks.score_reference import compute_reliability
from irtsim import InputError, ItemBank, eqc_calibrate, fixed_scale, sim_item_params
from irtsim.kernel import FAMILIES
from irtsim.kernel.family import Family, Model
from irtsim.reliability import METRICS

FOUR_PL = ItemBank(
    [-1.5, -0.6, 0, 0.4, 1, 1.6],
    [1.4, 0.9, 1.1, 1.8, 1.2, 1.0],
    [0.2, 0, 0.1, 0.25, 0, 0.15],
    upper_asymptote=[0.95, 0.9, 1, 0.98, 0.85, 0.97],
)
RATING_SCALE = ItemBank(thresholds=np.add.outer([-1, 0, 0.3, 1], [-1, 0.5, 0.2]), family="rsm")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("bank", [FOUR_PL, RATING_SCALE], ids=["4pl", "rsm"])
def test_fixed_scale_any_metric_matches_the_reference(bank, metric):
    result = fixed_scale(1.4, items=bank)
    expected = compute_reliability(metric, result.items, Law())
    assert result.reliability(metric) == pytest.approx(expected, abs=1e-6)


def test_msem_4pl_diverges_at_half_the_slope_of_the_2pl():
    """The right tail of `skew_pos` decays at rate 2, and 1/J grows at twice the slope."""
    bank = ItemBank([-1, 0, 1], [1, 2, 3], upper_asymptote=0.95)
    below, above = (fixed_scale(c, items=bank, latent_shape="skew_pos") for c in (0.9, 1.0))
    expected = compute_reliability("msem", below.items, Law("skew_pos"))
    assert (below.rho_bar, above.rho_bar) == (pytest.approx(expected, abs=1e-8), 0)


def test_simulate_response_data_4pl_under_dif_keeps_both_asymptotes():
    groups = {"reference": {}, "focal": {}}
    dif = {"items": [1, 5], "difficulty": -1.0, "slope": 2.0}
    test = fixed_scale(2.0, items=FOUR_PL)
    data = irtsim.simulate_response_data(test, 40_000, groups=groups, dif=dif, seed=1)
    is_focal = data.group == "focal"
    has_dif = np.array([1, 0, 0, 0, 1, 0])
    z = 2 * FOUR_PL.slope * (1 + has_dif) * (data.theta[is_focal, None] - FOUR_PL.beta + has_dif)
    lower, upper = FOUR_PL.guessing, FOUR_PL.upper_asymptote
    expected = (lower + (upper - lower) * expit(z)).mean(axis=0)
    assert data.responses[is_focal].mean(axis=0) == pytest.approx(expected, abs=0.008)
    assert data.group_items["focal"].upper_asymptote.tolist() == upper.tolist()


def test_item_bank_upper_asymptote_decides_family_model_and_equality():
    assert (FOUR_PL.model, FOUR_PL.family[1:4]) == ("4pl", ("4pl", "logistic", "4pl"))
    three_pl = ItemBank([0, 1], guessing=0.2)
    assert ItemBank([0, 1], guessing=0.2, upper_asymptote=1) == three_pl
    assert ItemBank([0, 1], upper_asymptote=0.9) != ItemBank([0, 1], upper_asymptote=0.91)
    assert (three_pl.model, three_pl.upper_asymptote.tolist()) == ("3pl", [1, 1])
    assert pickle.loads(pickle.dumps(FOUR_PL)) == FOUR_PL
    assert "upper_asymptote" not in three_pl.to_frame()
    assert fixed_scale(items=FOUR_PL).coef()["upper_asymptote"][0] == 0.95


def test_item_bank_rating_scale_model_follows_the_slopes():
    assert RATING_SCALE.model == "rsm"
    assert RATING_SCALE.shifted(np.array([1.0, 0, 0, 0]), np.ones(4)).model == "rsm"
    assert RATING_SCALE.shifted(np.zeros(4), np.array([2.0, 1, 1, 1])).model == "gpcm"
    assert ItemBank(thresholds=RATING_SCALE.thresholds, family="pcm").model == "pcm"


def test_item_bank_series_in_another_order_are_matched_by_index():
    beta = pd.Series({"a": -1.0, "b": 1.0})
    slope, upper = pd.Series({"b": 2.0, "a": 0.5}), pd.Series({"b": 0.8, "a": 0.9})
    expected = ItemBank([-1, 1], [0.5, 2], upper_asymptote=[0.9, 0.8])
    assert ItemBank(beta, slope, upper_asymptote=upper) == expected


def test_sim_item_params_4pl_draws_each_asymptote_from_its_settings():
    settings = {"distribution": "uniform", "min": 0.8, "max": 1}
    sample = sim_item_params(400, "4pl", upper_asymptote_params=settings, seed=1).to_frame()
    assert set(sample["guessing"]) == {0.2}
    assert sample["upper_asymptote"].quantile([0, 0.5, 1]).tolist() == pytest.approx(
        [0.8, 0.9, 1], abs=0.015
    )
    assert set(sim_item_params(5, "4pl").bank().upper_asymptote) == {0.95}


def test_pickle_result_with_asymptote_settings_keeps_them():
    settings = {"guessing_params": {"value": 0.1}, "upper_asymptote_params": {"value": 0.9}}
    result = eqc_calibrate(0.6, 20, "4pl", item_params=settings, seed=1)
    assert pickle.loads(pickle.dumps(result)).settings == result.settings


def test_sim_item_params_rsm_shares_steps_within_a_form_only():
    (block,) = sim_item_params(6, "rsm", n_categories=4, n_forms=2, seed=1).forms.blocks
    gaps = np.diff(block.thresholds)
    assert np.ptp(gaps, axis=1).max() < 1e-12 < np.ptp(gaps, axis=0).min()


def test_compare_eqc_sac_other_upper_asymptotes_are_not_comparable():
    eqc = eqc_calibrate(0.5, items=FOUR_PL, seed=1)
    other = ItemBank(FOUR_PL.beta, FOUR_PL.slope, FOUR_PL.guessing, upper_asymptote=0.99)
    sac = irtsim.sac_calibrate(0.5, items=other, reliability_metric="info", n_iter=20, seed=1)
    with pytest.warns(irtsim.CalibrationWarning, match=": fixed_bank_upper_asymptote_mismatch"):
        irtsim.compare_eqc_sac(eqc, sac)
    with pytest.raises(InputError, match="other values of upper_asymptote"):
        irtsim.sac_calibrate(0.5, items=other, c_init=eqc, seed=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"upper_asymptote": 95}, "upper_asymptote must be above 0 and at most 1"),
        ({"upper_asymptote": [0.9, 0.2], "guessing": 0.2}, "above the item's guessing.*value 2"),
        ({"upper_asymptote": 0.9, "family": "grm"}, "upper_asymptote 0.9, which a grm item cannot"),
        ({"upper_asymptotes": 0.9}, "did you mean 'upper_asymptote'"),
        ({"thresholds": [[0, 1], [0, 2]], "family": "rsm", "beta": None}, "equally far apart"),
    ],
)
def test_item_bank_invalid_parameter_raises(arguments, message):
    with pytest.raises(InputError, match=message):
        ItemBank(**{"beta": [0, 1]} | arguments)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("3pl", {"upper_asymptote_params": {"value": 0.9}}, "needs model 4pl, not 3pl"),
        ("4pl", {"upper_asymptote_params": {"value": 0.1}}, "above the item's guessing"),
        ("4pl", {"upper_asymptote_params": {"distribution": "uniform", "max": 2}}, "max"),
    ],
)
def test_sim_item_params_invalid_asymptote_settings_raise(model, settings, message):
    with pytest.raises(InputError, match=message):
        sim_item_params(5, model, **settings)


def test_family_with_undeclared_argument_raises():
    with pytest.raises(TypeError, match="'ceiling', which is not a declared parameter"):

        class Undeclared(Family):
            @staticmethod
            def log_probabilities(z, ceiling): ...


def test_family_that_takes_guessing_and_never_estimates_it_calibrates_and_fits():
    """Programs may define a family in this way: the manual of an earlier version did."""

    class Slipping(Family):
        name = "slipping"
        models = (Model("slip", "2PL with slips", fewest_items=3),)

        @staticmethod
        def log_probabilities(z, guessing):
            right = np.log(0.95) - np.logaddexp(0, -z)
            return np.concatenate([np.log1p(-np.exp(right)), right])

        @staticmethod
        def log_odds_slopes(z, guessing):
            return (1 / (1 + 0.05 * np.exp(z.clip(max=500))))[None]

        @classmethod
        def log_information(cls, z, guessing):
            log_rise = np.log(0.95) - np.logaddexp(0, -z) - np.logaddexp(0, z)
            return 2 * log_rise[0] - cls.log_probabilities(z, guessing).sum(axis=0)

        @property
        def tail_slopes(self):
            return self.slope, 2 * self.slope

    with patch.dict(FAMILIES, slipping=Slipping):
        test = eqc_calibrate(0.8, 30, "slip", seed=1)
        data = irtsim.simulate_response_data(test, 2000, seed=2)
        fit = irtsim.fit_irt(data.responses, "slip")
        same_items = ItemBank(test.items.beta, test.items.slope, upper_asymptote=0.95)
        expected = fixed_scale(items=same_items, seed=1)
        assert expected.rho_tilde == pytest.approx(0.8)
        assert fit.eap_reliability == pytest.approx(expected.reliability("eap"), abs=0.02)
