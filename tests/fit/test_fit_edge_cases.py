"""Data with no finite estimate are flagged, and invalid data are refused."""

import dataclasses
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from irtsim.errors import InputError
from irtsim.fit import fit_irt, score_responses
from irtsim.items import ItemBank


def simulate_responses(n_persons=400, n_items=12, seed=0):
    rng = np.random.default_rng(seed)
    p = expit(1.3 * (rng.normal(size=(n_persons, 1)) - np.linspace(-1, 1, n_items)))
    return (rng.random(p.shape) < p).astype(float)


@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl"])
def test_fit_irt_constant_items_are_nan_and_change_no_other_estimate(model):
    responses = simulate_responses()
    baseline = fit_irt(responses, model)
    padded = fit_irt(np.insert(responses, [0, 3], [1, 0], axis=1), model)
    assert np.flatnonzero(padded.constant_items).tolist() == [0, 4]
    assert "constant_items" in padded.flags
    for name in ("slope", "difficulty", "guessing", "difficulty_se"):
        expected = np.insert(getattr(baseline, name), [0, 3], np.nan)
        assert getattr(padded, name) == pytest.approx(expected, nan_ok=True)
    assert padded.wle == pytest.approx(baseline.wle)
    assert np.isnan(padded.predict([0.0])[0]).tolist() == padded.constant_items.tolist()


def test_fit_irt_perfect_scores_are_flagged_and_scored():
    responses = simulate_responses()
    fit = fit_irt(responses, "2pl")
    assert fit.perfect_scores.tolist() == np.isin(responses.sum(axis=1), (0, 12)).tolist()
    assert fit.flags == ("perfect_scores",)
    assert np.isfinite(fit.wle).all()


@pytest.mark.parametrize("model", ["rasch", "2pl"])
def test_fit_irt_person_without_responses_has_no_score_or_effect(model):
    responses = simulate_responses()
    baseline, padded = (fit_irt(x, model) for x in (responses, np.r_[responses, [[np.nan] * 12]]))
    assert np.isnan([padded.eap[-1], padded.wle[-1], padded.predict()[-1, 0]]).all()
    assert not padded.perfect_scores[-1]
    assert padded.difficulty_se == pytest.approx(baseline.difficulty_se, rel=1e-4)
    assert padded.wle_reliability == pytest.approx(baseline.wle_reliability, abs=1e-5)


def test_fit_irt_frames_booleans_and_masked_arrays_equal_floats():
    responses = simulate_responses()
    expected = fit_irt(responses).loglik
    assert fit_irt(responses.astype(bool)).loglik == expected
    masked = np.ma.array(responses.copy(), mask=np.eye(*responses.shape))
    responses[masked.mask] = np.nan
    incomplete_loglik = fit_irt(responses).loglik
    assert incomplete_loglik > expected
    assert fit_irt(masked).loglik == incomplete_loglik
    assert fit_irt(pd.DataFrame(responses)).loglik == pytest.approx(incomplete_loglik)


def test_fit_irt_duplicated_item_is_runaway_and_others_are_fitted():
    responses = simulate_responses()
    fit = fit_irt(np.c_[responses, responses[:, 5]], "2pl")
    assert not fit.converged
    assert np.flatnonzero(fit.runaway_items).tolist() == [5, 12]
    assert np.isnan(fit.slope_se).tolist() == fit.runaway_items.tolist()
    assert "NOT CONVERGED" in repr(fit)


@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl"])
def test_fit_irt_guttman_scale_does_not_converge(model):
    fit = fit_irt(np.repeat(np.tri(6, 5, -1), 200, axis=0), model)
    assert not fit.converged
    assert "runaway_items" in fit.flags


def test_fit_irt_zero_latent_variance_does_not_converge():
    fit = fit_irt([[0, 1]] * 40 + [[1, 0]] * 40 + [[0, 0]] * 10 + [[1, 1]] * 10, "rasch")
    assert not fit.converged
    assert "zero_variance" in fit.flags
    assert fit.wle[-1] == pytest.approx(np.log(5), abs=1e-5)


def test_fit_irt_max_iter_reached_is_flagged():
    fit = fit_irt(simulate_responses(), "2pl", max_iter=2)
    assert (fit.converged, fit.n_iter, fit.flags[0]) == (False, 2, "not_converged")


def test_fit_irt_reversed_item_has_negated_slope():
    responses = simulate_responses()
    baseline = fit_irt(responses, "2pl")
    responses[:, 0] = 1 - responses[:, 0]
    mirrored = fit_irt(responses, "2pl")
    assert mirrored.slope[0] == pytest.approx(-baseline.slope[0], abs=1e-4)
    assert mirrored.wle == pytest.approx(baseline.wle, abs=1e-4)
    assert "negative_slopes" in mirrored.flags


@pytest.mark.parametrize(
    ("model", "min_converged"), [("rasch", 10), ("2pl", 4), ("3pl", 1), ("4pl", 0)]
)
def test_fit_irt_tiny_samples_have_standard_errors_or_runaway_items(model, min_converged):
    converged_count = 0
    for seed in range(10):
        responses = simulate_responses(n_persons=15 + 9 * seed, n_items=5, seed=seed)
        responses[np.random.default_rng(seed).random(responses.shape) < 0.1 * (seed % 2)] = np.nan
        fit = fit_irt(responses, model)
        assert np.isfinite([fit.eap, fit.eap_sd, fit.wle, fit.wle_se]).all()
        assert fit.converged != fit.runaway_items.any()
        assert np.isnan(fit.difficulty_se).tolist() == fit.runaway_items.tolist()
        converged_count += fit.converged
    assert converged_count >= min_converged


def test_fit_irt_result_is_frozen_and_copies_responses():
    responses = simulate_responses()
    fit, expected = fit_irt(responses, "2pl"), fit_irt(responses, "2pl").eap
    responses[:] = 0
    assert fit.eap.tolist() == expected.tolist()
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.converged = False


def test_fit_irt_3pl_tables_and_predictions_match_attributes():
    fit = fit_irt(simulate_responses(), "3pl")
    assert fit.coef()["guessing_se"].tolist() == fit.guessing_se.tolist()
    assert fit.to_frame()["wle"].tolist() == fit.wle.tolist()
    assert np.diag(fit.predict(fit.difficulty)) == pytest.approx((1 + fit.guessing) / 2)


def test_fit_irt_large_data_uses_under_five_bytes_per_response():
    responses = np.tile(simulate_responses(2000, 40).astype(np.int8), (55, 1))
    tracemalloc.start()
    fit = fit_irt(responses, "2pl")
    reliability = fit.wle_reliability
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * responses.size
    assert reliability == pytest.approx(fit_irt(responses[:2000], "2pl").wle_reliability, abs=1e-4)


@pytest.mark.parametrize(
    ("responses", "options", "message"),
    [
        ([[0, 1], [2, 0]], {}, "person 2 has 2 on item 1"),
        ([[0, 1], [1, -9]], {}, "person 2 has -9 on item 2"),
        ([[0, 1], [0.5, 0]], {}, "0.5"),
        ([["A", "B"]], {}, "matrix of numbers"),
        ([0, 1, 1], {}, "persons-by-items"),
        ([[0, 1], [1]], {}, "matrix of numbers"),
        ([[0, 1], [1, 0]], {"model": "2pl"}, "at least 3 items"),
        (np.ones((5, 5)), {}, "responses has 0"),
        (np.eye(4), {"model": "2plm"}, "did you mean '2pl'"),
        (np.eye(4), {"guessing_prior": (1, 4)}, "guessing_prior"),
        (np.broadcast_to(0, (10**8, 10)), {}, "limit"),
    ],
)
def test_fit_irt_invalid_input_raises_with_its_cause(responses, options, message):
    with pytest.raises(InputError, match=message):
        fit_irt(responses, **options)


def test_score_responses_wrong_column_count_raises():
    with pytest.raises(InputError, match="2 columns, but there are 3 items"):
        score_responses([[0, 1]], ItemBank([0, 1, 2]))
