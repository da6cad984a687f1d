"""The Laplace fit, against its definition written out in full and against lme4."""

import numpy as np
import pytest
from crossed_logistic import Laplace, fit_both_models
from scipy.special import expit
from study_harness import evaluate_in_r

LME4 = """
d <- data.frame(y = c(y), p = factor(c(row(y))), i = factor(c(col(y))), arm = c(treated)[c(row(y))])
control <- lme4::glmerControl(optimizer = "bobyqa", calc.derivs = FALSE, tolPwrss = 1e-12)
cat(sapply(c(y ~ arm + (1 | p) + (1 | i), y ~ arm + (1 | p) + (1 + arm | i)), function(formula) {
  fit <- lme4::glmer(formula, d, binomial, control = control)
  c(lme4::fixef(fit)[[2]], sqrt(vcov(fit)[2, 2]), -2 * logLik(fit), lme4::isSingular(fit, 1e-3))
}))
"""


def simulate_trial(seed, n_persons, n_items, slope, effect_sd):
    rng = np.random.default_rng(seed)
    treated = np.arange(n_persons) >= n_persons * 0.4
    logits = slope * (rng.normal(size=(n_persons, 1)) - rng.normal(size=n_items))
    logits += treated[:, None] * rng.normal(0.4, effect_sd, n_items)
    return (rng.random(logits.shape) < expit(logits)).astype(int), treated


def compute_reference_deviance(responses, treated, parameters):
    """Compute the Laplace deviance with a column of Z for every person and item effect."""
    intercept, effect, sigma, item_sd, shared_loading, unique_loading = np.pad(
        parameters, (0, 6 - len(parameters))
    )
    person, item = np.indices(responses.shape).reshape(2, -1)
    y = responses.ravel()
    arm = treated[person, None]
    item_design = np.eye(item.max() + 1)[item]
    persons = sigma * np.eye(len(treated))[person]
    z = np.hstack(
        [
            persons,
            (item_sd + shared_loading * arm) * item_design,
            unique_loading * arm * item_design,
        ]
    )
    u = np.zeros(z.shape[1])
    for _ in range(30):
        p = expit(intercept + effect * arm[:, 0] + z @ u)
        hessian = np.eye(len(u)) + z.T * (p * (1 - p)) @ z
        u += np.linalg.solve(hessian, z.T @ (y - p) - u)
    return -2 * np.log(np.where(y, p, 1 - p)).sum() + u @ u + np.linalg.slogdet(hessian)[1]


@pytest.mark.parametrize("seed", range(6))
def test_laplace_random_parameters_match_reference_deviance_and_gradient(seed):
    data = simulate_trial(seed, 30, 5, 1.2, 0.4)
    parameters = np.random.default_rng(seed).normal(0.3, 0.6, 4 + 2 * (seed % 2))
    deviance, gradient = Laplace(*data)(parameters)
    assert deviance == pytest.approx(compute_reference_deviance(*data, parameters), abs=1e-8)
    steps = 1e-5 * np.eye(len(parameters))
    differences = [
        (
            compute_reference_deviance(*data, parameters + h)
            - compute_reference_deviance(*data, parameters - h)
        )
        / 2e-5
        for h in steps
    ]
    assert gradient == pytest.approx(differences, abs=1e-4)


def test_fit_both_models_unobserved_total_score_converges():
    data = simulate_trial(308, 500, 10, 11, 0.5)
    constant, varying = fit_both_models(*data)
    assert (Laplace(*data).n == 0).any()
    assert varying.deviance <= constant.deviance + 1e-6


@pytest.mark.r("lme4")
@pytest.mark.parametrize(
    ("design", "on_boundary"), [((1, 300, 12, 1.7, 0.8), False), ((2, 300, 10, 0.5, 0), True)]
)
def test_fit_both_models_simulated_trial_matches_lme4(design, on_boundary):
    responses, treated = simulate_trial(*design)
    expected = np.reshape(evaluate_in_r(LME4, y=responses, treated=treated.astype(int)), (2, 4))
    actual = [fit[:3] for fit in fit_both_models(responses, treated)]
    assert np.array(actual) == pytest.approx(expected[:, :3], abs=2e-3)
    assert expected[1, 3] == on_boundary
