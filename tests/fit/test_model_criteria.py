"""Slope priors, information criteria, and the log-likelihood of new persons."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import lognorm

from irtsim import InputError, fit_irt
from tests.fit.group_data import compute_hessian, draw_groups, integrate_logliks


def test_fit_irt_slope_prior_matches_mirt():
    """mirt 1.46.1, with PRIOR = (1-8, a1, lnorm, 0.2, 0.3), TOL=1e-7 and 81 nodes."""
    responses, _ = draw_groups("2pl", dif=0.6, missing_rate=0.1)
    fit = fit_irt(responses, "2pl", slope_prior=(0.2, 0.3))
    slopes = [1.20717, 1.56367, 0.73759, 1.31682, 0.94220, 1.45308, 0.82888, 1.15034]
    assert_allclose(fit.slope, slopes, atol=1e-4)
    assert_allclose(fit.difficulty[[0, 7]], [-0.58421, 1.30836], atol=1e-4)
    expected = [-2208.6017, 4449.2033, 4516.6371]
    assert_allclose([fit.loglik, fit.aic, fit.bic], expected, atol=5e-4, rtol=0)


def test_fit_irt_slope_prior_standard_errors_match_numerical_hessian():
    responses, _ = draw_groups("2pl", sizes=(150,), item_count=4)
    fit = fit_irt(responses, "2pl", slope_prior=(-0.9, 0.7))

    def compute_log_posterior(parameters):
        loglik = integrate_logliks(responses, parameters[:4], parameters[4:, None]).sum()
        return loglik + lognorm.logpdf(parameters[:4], 0.7, scale=np.exp(-0.9)).sum()

    hessian = compute_hessian(compute_log_posterior, np.append(fit.slope, fit.difficulty))
    expected = np.sqrt(np.linalg.inv(-hessian).diagonal())
    assert_allclose(np.append(fit.slope_se, fit.difficulty_se), expected, rtol=1e-3)


def test_fit_irt_slope_prior_keeps_runaway_and_reversed_slopes_finite_and_positive():
    responses, _ = draw_groups("2pl", sizes=(100,))
    responses[:, 0], responses[:, 2] = responses[:, 1], 1 - responses[:, 2]
    assert "runaway_items" in fit_irt(responses, "2pl").flags
    fit = fit_irt(responses, "2pl", slope_prior=(0, 0.3))
    assert fit.converged
    assert 0 < fit.slope.min() < fit.slope.max() < 6


@pytest.mark.parametrize("prior", [(0, 0), (0,), (np.nan, 1), 0.5])
def test_fit_irt_invalid_slope_prior_raises(prior):
    with pytest.raises(InputError, match="slope_prior"):
        fit_irt(draw_groups("2pl")[0], "2pl", slope_prior=prior)


@pytest.mark.parametrize(
    ("model", "expected"),
    [("rasch", 7 + 1), ("3pl", 7 * 3), ("pcm", 7 * 3 + 1), ("rsm", 7 + 2 + 1), ("grm", 7 * 4)],
)
def test_n_parameters_omits_constant_items_and_counts_ties_once(model, expected):
    responses, _ = draw_groups(model)
    responses[:, 3], responses[:20] = 0, np.nan
    fit = fit_irt(responses, model)
    assert fit.n_parameters == expected
    assert fit.bic - fit.aic == pytest.approx(expected * (np.log(480) - 2))


@pytest.mark.parametrize("model", ["rasch", "2pl", "rsm", "gpcm"])
def test_compute_loglik_new_persons_match_quadrature(model):
    responses, groups = draw_groups(model)
    fit = fit_irt(responses, model, covariates=groups)
    new, _ = draw_groups(model, seed=2, sizes=(20, 20), missing_rate=0.2)
    means = fit.coefficients * (np.arange(40) < 15)
    expected = integrate_logliks(new, fit.slope, fit.thresholds, means, fit.latent_variance)
    assert_allclose(
        fit.compute_loglik(new, covariates=["b"] * 15 + ["a"] * 25), expected, atol=1e-4
    )
    with pytest.raises(InputError, match="x1 must hold a, b"):
        fit.compute_loglik(new, covariates=["c"] * 40)
    with pytest.raises(InputError, match="covariates must be given"):
        fit.compute_loglik(new)


def test_compute_loglik_matches_names_skips_constant_items_and_rejects_new_categories():
    frame = pd.DataFrame(draw_groups("grm")[0] + 1, columns=list("abcdefgh")).assign(a=1)
    fit = fit_irt(frame, "grm")
    expected = fit.compute_loglik(frame)
    assert expected.sum() == pytest.approx(fit.loglik, abs=1e-3)
    new = frame.iloc[:3, ::-1].assign(a=2)
    new.loc[0, "b"], new.loc[1, "c"] = 0, 6
    assert_allclose(fit.compute_loglik(new), [-np.inf, -np.inf, expected[2]])
