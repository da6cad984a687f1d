import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp

from irtsim import InputError, fit_irt

# TAM 4.3.25 on 121 nodes, tightly converged: log-likelihood, coefficients, residual variance, and
# the first two difficulties and EAP scores.
TAM = {
    "rasch": [-2608.15664, 0.529947, 0.364411, 1.367485, 0.028445, 0.514187, 2.816608, 0.278843],
    "2pl": [-2582.56839, 0.449890, 0.299990, 1, -0.451138, 0.081472, 2.406694, 0.127597],
    "gpcm": [-3963.57137, 0.481984, 0.293193, 1, -0.069458, 0.285325, 1.962244, -0.151100],
}


def simulate_data(model, n=600, n_items=8):
    rng = np.random.default_rng(5)
    x = np.column_stack([np.arange(n) % 2, 3 + rng.normal(size=n)])
    theta = x @ [0.5, 0.3] - 1 + rng.normal(size=n)
    logits = np.linspace(0.8, 1.6, n_items) * (theta[:, None] - np.linspace(-1, 1, n_items))
    y = (rng.random(logits.shape) < expit(logits)).astype(float)
    if model == "gpcm":
        y += rng.random(y.shape) < expit(logits - 0.5 * np.linspace(0.8, 1.6, n_items))
    y[rng.random(y.shape) < 0.1] = np.nan
    return y, x


@pytest.mark.parametrize("model", TAM)
def test_fit_irt_covariates_match_tam(model):
    y, x = simulate_data(model)
    fit = fit_irt(y, model, covariates=x)
    actual = [fit.loglik, *fit.coefficients, fit.latent_variance, *fit.difficulty[:2], *fit.eap[:2]]
    assert fit.converged
    assert actual == pytest.approx(TAM[model], abs=2e-5)


@pytest.mark.parametrize("model", ["rasch", "2pl"])
def test_fit_irt_covariates_standard_errors_match_numerical_hessian(model):
    y, x = simulate_data(model, 1000, 4)
    fit = fit_irt(y, model, covariates=x)
    nodes, weights = np.polynomial.hermite_e.hermegauss(61)

    def compute_loglik(values):
        slope, sd = (np.ones(4), values[6]) if model == "rasch" else (values[6:], 1.0)
        theta = (x @ values[:2])[:, None, None] + sd * nodes[:, None]
        signed = slope * (theta - values[2:6]) * (2 * y[:, None] - 1)
        return logsumexp(-np.nansum(np.log1p(np.exp(-signed)), axis=2), b=weights, axis=1).sum()

    scale_parameters = [fit.latent_variance**0.5] if model == "rasch" else fit.slope
    estimates = np.array([*fit.coefficients, *fit.difficulty, *scale_parameters])
    steps = 1e-3 * np.eye(len(estimates))
    hessian = [
        [
            sum(s * t * compute_loglik(estimates + s * a + t * b) for s in (1, -1) for t in (1, -1))
            for a in steps
        ]
        for b in steps
    ]
    covariance = np.linalg.inv(-np.array(hessian) / 4e-6)
    errors = np.sqrt(covariance.diagonal())
    assert [*fit.coefficients_se, *fit.difficulty_se] == pytest.approx(errors[:6], rel=1e-3)
    if model == "rasch":
        ratio = np.array([1 / estimates[6], 0, 0, 0, 0, 0, -estimates[0] / estimates[6] ** 2])
        expected = np.sqrt(ratio @ covariance @ ratio)
        assert fit.standardised_coefficients_se[0] == pytest.approx(expected, rel=1e-3)


def test_fit_irt_categorical_covariate_uses_first_category_as_reference():
    y, _ = simulate_data("2pl")
    site = pd.Series(pd.Categorical(np.arange(600) % 3, [2, 0, 1]), name="site")
    assert fit_irt(y, "2pl", covariates=site).covariate_names == ("site=0", "site=1")


def test_fit_irt_rescaled_or_text_covariates_give_equivalent_fit():
    y, x = simulate_data("2pl")
    table = pd.DataFrame({"arm": np.where(x[:, 0], "new", "old"), "year": 2000 + 10 * x[:, 1]})
    from_array, from_table = (fit_irt(y, "2pl", covariates=covariates) for covariates in (x, table))
    assert from_table.covariate_names == ("arm=new", "year")
    assert from_table.coefficients * [1, 10] == pytest.approx(from_array.coefficients, abs=1e-5)
    assert from_table.coefficients_se * [1, 10] == pytest.approx(
        from_array.coefficients_se, abs=1e-5
    )
    assert from_table.loglik == pytest.approx(from_array.loglik)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x[1:], "a row for each of 600"),
        (lambda x: np.column_stack([x, np.ones(600)]), "x3 is constant"),
        (lambda x: np.column_stack([x, 1 - x[:, 0]]), "x3 is constant, or follows"),
        (lambda x: np.where(np.arange(600) == 4, np.nan, x[:, 1]), "person 5 has no value"),
        (lambda x: np.where(np.arange(600) == 4, -99, x[:, 1]), "missing-value codes"),
    ],
)
def test_fit_irt_invalid_covariates_raise_with_their_cause(change, message):
    y, x = simulate_data("2pl")
    with pytest.raises(InputError, match=message):
        fit_irt(y, "2pl", covariates=change(x))
