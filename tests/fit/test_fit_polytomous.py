"""Graded and partial-credit fits, against mirt and against simulation."""

import numpy as np
import pytest

import irtsim
from benchmarks.score_reference import compute_warm_estimates, list_item_parameters
from irtsim import InputError, ItemBank, fit_irt

# Counts of the patterns on four items of the 1992 Euro-Barometer (Reif and Melich; mirt's Science).
COUNTS = """
0000:2 0210:1 0312:1 0320:1 1000:1 1013:1 1100:1 1111:4 1112:2 1120:1 1121:1 1122:1 1132:1 1202:1
1211:2 1212:1 1221:3 1222:3 1223:2 1230:1 1232:2 1310:1 1332:2 1333:1 2000:1 2002:2 2011:2 2012:4
2021:5 2022:5 2023:3 2032:1 2033:1 2101:1 2103:1 2110:1 2111:10 2112:7 2120:1 2121:16 2122:22
2123:5 2130:1 2131:1 2132:3 2133:2 2202:2 2210:1 2211:13 2212:10 2213:2 2220:5 2221:23 2222:52
2223:8 2231:7 2232:13 2233:12 2302:1 2312:1 2321:2 2322:4 2323:4 2330:1 2331:1 2332:6 2333:3
3003:1 3011:1 3013:2 3023:1 3110:1 3112:3 3122:8 3123:2 3131:1 3133:1 3212:1 3221:2 3222:21 3223:3
3231:2 3232:5 3233:8 3321:1 3322:2 3323:3 3331:2 3332:6 3333:12
"""
SCIENCE = np.array([[*map(int, pair[:4])] for pair in COUNTS.split() for _ in range(int(pair[5:]))])
# mirt 1.46.1, on 121 nodes with TOL 1e-8.
MIRT = {
    "grm": {
        "loglik": -1608.8694,
        "latent_variance": 1,
        "slope": [1.04064, 1.22583, 2.30059, 1.0938],
        "thresholds": [
            [-4.67281, -2.53609, 1.40822],
            [-2.38532, -0.73512, 1.84889],
            [-2.27992, -0.96438, 0.85521],
            [-3.05987, -0.9064, 1.54282],
        ],
        "eap_reliability": 0.66704,
    },
    "gpcm": {
        "loglik": -1612.6816,
        "latent_variance": 1,
        "slope": [0.86114, 0.83997, 2.23735, 0.72038],
        "thresholds": [
            [-3.27746, -2.89246, 1.53779],
            [-2.03569, -1.0331, 2.05893],
            [-2.08313, -0.9748, 0.83144],
            [-2.90796, -1.10927, 1.6315],
        ],
        "eap_reliability": 0.66978,
    },
    "pcm": {
        "loglik": -1619.2741,
        "latent_variance": 1.00253,
        "slope": [1, 1, 1, 1],
        "thresholds": [
            [-3.08797, -2.59532, 1.3888],
            [-1.89637, -0.91092, 1.85876],
            [-2.6476, -1.42122, 1.13521],
            [-2.44917, -0.89976, 1.35803],
        ],
        "eap_reliability": 0.60889,
    },
}


@pytest.mark.parametrize("model", MIRT)
def test_fit_irt_codes_from_0_or_1_match_mirt(model):
    fit = fit_irt(SCIENCE, model)
    for name, value in MIRT[model].items():
        np.testing.assert_allclose(getattr(fit, name), value, atol=1e-3)
    from_one = fit_irt(SCIENCE + 1, model)
    np.testing.assert_array_equal(from_one.thresholds, fit.thresholds)
    assert from_one.flags == fit.flags == ("perfect_scores",)


@pytest.mark.parametrize("model", MIRT)
def test_fit_irt_empty_category_is_flagged_and_removed(model):
    with_gap, renumbered = SCIENCE.copy(), SCIENCE.copy()
    with_gap[with_gap[:, 1] == 1, 1] = 0
    renumbered[:, 1] = np.maximum(renumbered[:, 1] - 1, 0)
    fit, other = fit_irt(with_gap, model), fit_irt(renumbered, model)
    assert fit.converged
    assert "empty_categories" in fit.flags
    assert "empty_categories" not in other.flags
    assert (fit.empty_categories.tolist(), fit.categories[1]) == ([0, 1, 0, 0], [0, 2, 3])
    np.testing.assert_array_equal(fit.thresholds, other.thresholds)
    assert np.argwhere(np.isnan(fit.thresholds_se)).tolist() == [[1, 2]]


def test_fit_irt_missing_value_code_raises():
    for code, message in ((9, "item 3 has a response of 9"), (99, "has 99 on item 3")):
        coded = SCIENCE + 1
        coded[5, 2] = code
        with pytest.raises(InputError, match=message):
            fit_irt(coded, "grm")


def build_ragged_bank(model):
    steps = [[-1, 0, 1], [-0.5, 0.5], [0.2], [-1.2, -0.2, 0.5, 1.3]] * 2
    slopes = 1.0 if model == "pcm" else np.linspace(0.9, 1.6, 8)
    if model != "mixed":
        return ItemBank(None, slopes, thresholds=steps, family=model), model
    models = ["grm", "gpcm", "2pl", "gpcm"] * 2
    return ItemBank(None, slopes, thresholds=steps, family=models), models


@pytest.mark.parametrize("model", [*MIRT, "mixed"])
def test_fit_irt_missing_responses_and_unequal_categories_intervals_cover(model):
    (bank, models), z = build_ragged_bank(model), []
    test = irtsim.fixed_scale(items=bank)
    for seed in range(60):
        responses = irtsim.simulate_response_data(test, 600, seed=seed).responses.astype(float)
        responses[np.random.default_rng(seed).random(responses.shape) < 0.15] = np.nan
        fit = fit_irt(responses, models)
        assert fit.converged
        z += [*((fit.thresholds - bank.thresholds) / fit.thresholds_se).ravel()]
        z += [*((fit.slope - bank.lambda_base) / fit.slope_se)]
    z = np.array(z)[~np.isnan(z)]
    assert len(z) == 60 * (20 if model == "pcm" else 28)
    assert np.mean(np.abs(z) < 1.96) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("model", [*MIRT, "mixed"])
def test_fit_irt_scores_equal_score_responses_under_fitted_items(model):
    bank, models = build_ragged_bank(model)
    responses = irtsim.simulate_response_data(irtsim.fixed_scale(items=bank), 300, seed=1).responses
    fit = fit_irt(responses + 1, models)
    fitted = ItemBank(None, fit.slope, thresholds=fit.thresholds, family=bank.family)
    scores = irtsim.score_responses(responses, fitted, variance=fit.latent_variance)
    np.testing.assert_allclose(scores.eap, fit.eap, atol=1e-5)
    for wle in (fit.wle, scores.wle):
        np.testing.assert_allclose(
            wle, compute_warm_estimates(responses, list_item_parameters(fitted))[0], atol=1e-5
        )


@pytest.mark.parametrize("model", MIRT)
def test_fit_irt_tiny_polytomous_samples_give_finite_scores(model):
    test = irtsim.fixed_scale(2, 5, model, n_categories=6, seed=1)
    for seed in range(12):
        fit = fit_irt(irtsim.simulate_response_data(test, 8, seed=seed).responses, model)
        assert np.isfinite(fit.eap).all()
        assert len(fit.coef()) == 5
