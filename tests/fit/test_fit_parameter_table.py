"""Fits with tied, fixed and declared parameters, against TAM and against their definition."""

import pickle
from unittest.mock import patch

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, log_softmax, logsumexp
from test_fit_polytomous import SCIENCE

import irtsim
from irtsim import InputError, ItemBank, fit_irt
from irtsim.kernel import FAMILIES, FREE, TIED, Model
from irtsim.kernel.four_parameter import FourParameterLogistic

NODES = np.linspace(-6, 6, 61)
LOG_WEIGHTS = log_softmax(-(NODES**2) / 2)


def simulate_responses(bank, n_persons, seed=1, **scenario):
    test = irtsim.fixed_scale(items=bank)
    return irtsim.simulate_response_data(test, n_persons, seed=seed, **scenario).responses


def compute_loglik(responses, log_probabilities):
    """`log_probabilities` has shape (items, categories, nodes)."""
    patterns, counts = np.unique(responses, axis=0, return_counts=True)
    conditional = log_probabilities[np.arange(responses.shape[1]), patterns].sum(axis=1)
    return counts @ logsumexp(conditional + LOG_WEIGHTS, axis=1)


def compute_four_parameter_loglik(responses, slope, difficulty, lower, upper):
    p = (lower + (upper - lower) * expit(slope * (NODES[:, None] - difficulty))).T
    return compute_loglik(responses, np.log(np.stack([1 - p, p], axis=1)))


def compute_newton_step_and_covariance(evaluate_objective, estimates, h=1e-4):
    """Return the distance to the maximum of `evaluate_objective`, and minus its inverse Hessian."""
    steps = h * np.eye(len(estimates))
    upper, lower = (
        np.array([evaluate_objective(estimates + sign * x) for x in steps]) for sign in (1, -1)
    )
    sums = upper + lower - evaluate_objective(estimates)
    hessian = np.empty_like(steps)
    for i, j in zip(*np.triu_indices(len(steps)), strict=True):
        step = steps[i] + steps[j]
        both = evaluate_objective(estimates + step) + evaluate_objective(estimates - step)
        hessian[i, j] = hessian[j, i] = (both - sums[i] - sums[j]) / (2 * h * h)
    covariance = np.linalg.inv(-hessian)
    return covariance @ (upper - lower) / (2 * h), covariance


def remove_category_and_responses(responses):
    responses = responses.astype(float)
    responses[responses[:, 0] == 1, 0] = 2
    responses[::5, 1] = np.nan
    return responses


# tam.mml(x, irtmodel = "RSM") of TAM 4.3-25, on 121 nodes from -8 to 8 with conv = 1e-8.
@pytest.mark.parametrize(
    ("responses", "loglik", "variance", "first_item", "first_step"),
    [
        (
            SCIENCE,
            -1636.90845,
            0.98273,
            [-2.98825, -1.92323, 0.93639],
            [-2.98825, -1.98205, -2.63602, -2.25194],
        ),
        (
            remove_category_and_responses(SCIENCE),
            -1499.41629,
            1.03621,
            [-3.20927, -2.34882, 0.79947],
            [-3.20927, -1.92118, -2.58704, -2.18467],
        ),
    ],
)
def test_fit_irt_rsm_matches_tam(responses, loglik, variance, first_item, first_step):
    for codes in (responses, responses + 1):
        fit = fit_irt(codes, "rsm")
        assert fit.converged
        assert fit.loglik == pytest.approx(loglik, abs=2e-4)
        assert fit.latent_variance == pytest.approx(variance, abs=2e-4)
        assert fit.thresholds[0] == pytest.approx(first_item, abs=2e-4)
        assert fit.thresholds[:, 0] == pytest.approx(first_step, abs=2e-4)
        assert fit.categories == [np.unique(codes[np.isfinite(codes)]).tolist()] * 4


def test_fit_irt_rsm_standard_errors_match_numerical_hessian():
    fit = fit_irt(SCIENCE, "rsm")

    def evaluate_objective(values):
        variance, difficulty, steps = values[0], values[1:5], [*values[5:], -values[5:].sum()]
        logits = np.sqrt(variance) * NODES - np.add.outer(difficulty, steps)[..., None]
        sums = np.pad(logits.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)])
        return compute_loglik(SCIENCE, log_softmax(sums, axis=1))

    steps = fit.thresholds[0] - fit.difficulty[0]
    estimates = np.array([fit.latent_variance, *fit.difficulty, *steps[:2]])
    distance, covariance = compute_newton_step_and_covariance(evaluate_objective, estimates, 1e-3)
    assert distance == pytest.approx(0, abs=1e-4)
    errors = np.sqrt(covariance.diagonal())
    assert [fit.latent_variance_se, *fit.difficulty_se] == pytest.approx(errors[:5], rel=1e-3)
    last_threshold = np.array([0, 0, 0, 0, 1, -1, -1])
    expected = np.sqrt(last_threshold @ covariance @ last_threshold)
    assert fit.thresholds_se[3, 2] == pytest.approx(expected, rel=1e-3)


def test_fit_irt_rsm_with_covariates_and_missing_responses_intervals_cover():
    bank = ItemBank(thresholds=np.add.outer(np.linspace(-1, 1, 5), [-1, 0.2, 0.8]), family="rsm")
    test, z_scores = irtsim.fixed_scale(items=bank), []
    groups = {"control": {}, "treated": {"latent_params": {"mu": 0.5}}}
    for seed in range(60):
        data = irtsim.simulate_response_data(test, 300, groups=groups, seed=seed)
        responses = data.responses.astype(float)
        responses[np.random.default_rng(seed).random(responses.shape) < 0.1] = np.nan
        fit = fit_irt(responses, "rsm", covariates=data.group == "treated")
        z_scores += [*((fit.thresholds - bank.thresholds) / fit.thresholds_se).ravel()]
        z_scores += [*((fit.coefficients - 0.5) / fit.coefficients_se)]
    assert np.std(z_scores) == pytest.approx(1, abs=0.1)
    assert np.mean(z_scores) == pytest.approx(0, abs=0.2)


def test_fit_irt_rsm_with_two_categories_equals_rasch():
    responses = (SCIENCE > 1).astype(int)
    fit, expected = fit_irt(responses, "rsm"), fit_irt(responses, "rasch")
    for name in ("loglik", "difficulty", "difficulty_se", "latent_variance_se", "wle"):
        assert getattr(fit, name) == pytest.approx(getattr(expected, name), abs=1e-4)


def test_fit_irt_4pl_is_the_posterior_mode_with_its_standard_errors():
    bank = ItemBank(np.linspace(-1, 1, 5), 2.0, 0.15, upper_asymptote=0.9)
    responses = simulate_responses(bank, 3000)
    fit = fit_irt(responses, "4pl", guessing_prior=(10, 40), upper_asymptote_prior=(46, 6))

    def evaluate_objective(values):
        *_, lower, upper = values = values.reshape(4, 5)
        log_prior = 9 * np.log(lower) + 39 * np.log1p(-lower)
        log_prior += 45 * np.log(upper) + 5 * np.log1p(-upper)
        return compute_four_parameter_loglik(responses, *values) + log_prior.sum()

    names = ("slope", "difficulty", "guessing", "upper_asymptote")
    estimates = np.array([getattr(fit, name) for name in names])
    assert fit.converged
    assert fit.loglik == pytest.approx(compute_four_parameter_loglik(responses, *estimates))
    distance, covariance = compute_newton_step_and_covariance(
        evaluate_objective, estimates.ravel(), 3e-4
    )
    assert distance == pytest.approx(0, abs=2e-4)
    errors = fit.coef()[[f"{name}_se" for name in names]].to_numpy().T.ravel()
    assert errors == pytest.approx(np.sqrt(covariance.diagonal()), rel=2e-3)


def test_fit_irt_tied_and_fixed_declared_parameters_match_numerical_hessian():
    """The model ties the family's second parameter, and fixes its first."""

    class CommonCeiling(FourParameterLogistic):
        name = "ceiling"
        models = (Model("ceiling", "Ceiling", 3, frozendict(upper_asymptote=TIED)),)

    responses = simulate_responses(ItemBank([-2, -1, 0, 1], 2.0, upper_asymptote=0.9), 3000)
    with patch.dict(FAMILIES, ceiling=CommonCeiling):
        fit = fit_irt(responses, "ceiling")

    def evaluate_objective(values):
        loglik = compute_four_parameter_loglik(responses, values[:4], values[4:8], 0, values[8])
        return loglik + stats.beta.logpdf(values[8], 20, 2)

    estimates = np.array([*fit.slope, *fit.difficulty, fit.upper_asymptote[0]])
    distance, covariance = compute_newton_step_and_covariance(evaluate_objective, estimates, 3e-4)
    assert distance == pytest.approx(0, abs=2e-4)
    errors = np.sqrt(covariance.diagonal())
    assert [*fit.slope_se, *fit.difficulty_se] == pytest.approx(errors[:8], rel=2e-3)
    assert fit.upper_asymptote == pytest.approx([estimates[8]] * 4, abs=1e-12)
    assert fit.upper_asymptote_se == pytest.approx([errors[8]] * 4, rel=2e-3)
    assert (fit.guessing.tolist(), np.isnan(fit.guessing_se).all()) == ([0] * 4, True)


@pytest.fixture(scope="module")
def mixed_fit():
    bank = ItemBank(
        thresholds=[[-1], [-0.5], [0], [-1, 1], [0.5, -0.5]] * 2,
        lambda_base=1.6,
        guessing=[0.2, 0.2, 0, 0, 0] * 2,
        upper_asymptote=[0.95, 1, 1, 1, 1] * 2,
        family=["logistic", "logistic", "logistic", "grm", "gpcm"] * 2,
    )
    return bank, fit_irt(simulate_responses(bank, 2000), ["4pl", "3pl", "2pl", "grm", "gpcm"] * 2)


def test_fit_irt_mixed_models_estimate_only_their_own_parameters(mixed_fit):
    bank, fit = mixed_fit
    assert fit.converged
    for name, default in (("guessing", 0), ("upper_asymptote", 1)):
        estimate, se, truth = getattr(fit, name), getattr(fit, f"{name}_se"), getattr(bank, name)
        is_fixed = truth == default
        assert np.isnan(se).tolist() == (estimate == default).tolist() == is_fixed.tolist()
        assert (np.abs(estimate - truth) < 3 * se)[~is_fixed].all()
    assert np.nanmax(np.abs(fit.thresholds - bank.thresholds) / fit.thresholds_se) < 3.5


def test_pickle_mixed_fit_keeps_estimates_and_can_still_score(mixed_fit):
    _, fit = mixed_fit
    restored = pickle.loads(pickle.dumps(fit))
    assert restored.coef().equals(fit.coef())
    assert restored.to_frame().equals(fit.to_frame())


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (["rsm", "gpcm"] * 2, {}, "rsm has one slope for all items"),
        ("4pl", {}, "4pl fit needs at least 5 items"),
        ("4pl", {"asymptote_prior": (20, 2)}, "did you mean 'upper_asymptote_prior'"),
        ("4pl", {"upper_asymptote_prior": (20, 1)}, "upper_asymptote_prior.*greater than 1"),
    ],
)
def test_fit_irt_invalid_model_or_prior_raises(model, options, message):
    with pytest.raises(InputError, match=message):
        fit_irt(SCIENCE > 1, model, **options)


def test_model_tied_steps_with_free_slopes_raises():
    with pytest.raises(ValueError, match="tied steps need a tied slope"):
        Model("x", "X", 3, frozendict(slope=FREE, steps=TIED))
