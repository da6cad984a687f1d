"""Fits against TAM's, and against a likelihood written out here on a very fine grid."""

import lsat7
import numpy as np
import pytest
from scipy import optimize, special, stats

from irtsim.fit import fit_irt, score_responses
from irtsim.items import ItemBank

NODES = np.linspace(-10, 10, 1001)


def compute_probabilities(theta, slope, difficulty, guessing):
    return guessing + (1 - guessing) * special.expit(slope * (np.c_[theta] - difficulty))


def compute_log_likelihoods(responses, p):
    p = p.clip(1e-300, 1 - 1e-16)
    return (responses == 1) @ np.log(p).T + (responses == 0) @ np.log1p(-p).T


def compute_marginal_loglik(responses, slope, difficulty, guessing=0.0, variance=1.0):
    p = compute_probabilities(np.sqrt(variance) * NODES, slope, difficulty, guessing)
    weights = stats.norm.pdf(NODES) * (NODES[1] - NODES[0])
    return special.logsumexp(compute_log_likelihoods(responses, p), b=weights, axis=1).sum()


def simulate_responses(
    seed, n_persons, n_items, *, scale=1.0, spread=0.3, guessing=0.0, missing=0.0
):
    rng = np.random.default_rng(seed)
    slope = scale * np.exp(spread * rng.normal(size=n_items))
    items = ItemBank(rng.uniform(-1.5, 1.5, n_items), slope, guessing)
    p = compute_probabilities(rng.normal(size=n_persons), slope, items.beta, guessing)
    responses = (rng.random(p.shape) < p).astype(float)
    responses[rng.random(p.shape) < missing] = np.nan
    return responses, items


@pytest.mark.parametrize("model", ["rasch", "2pl"])
def test_fit_irt_lsat7_matches_tam(model):
    fit, tam = fit_irt(lsat7.RESPONSES, model), dict(lsat7.TAM[model])
    assert fit.converged
    scores = fit.to_frame().set_axis(["".join(map(str, row)) for row in lsat7.RESPONSES])
    for pattern, expected in tam.pop("scores").items():
        assert scores.loc[[pattern]].iloc[0].tolist() == pytest.approx(expected, abs=2e-4)
    for name, expected in tam.items():
        assert getattr(fit, name) == pytest.approx(expected, abs=1e-4), name


@pytest.mark.parametrize("missing", [0.0, 0.2])
@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl"])
def test_fit_irt_estimates_and_errors_match_numerical_derivatives(model, missing):
    responses, _ = simulate_responses(
        3, 600, 5, scale=1.5, guessing=0.15 * (model == "3pl"), missing=missing
    )
    fit = fit_irt(responses, model)
    patterns, counts = np.unique(np.nan_to_num(responses, nan=-1), axis=0, return_counts=True)
    weights = stats.norm.pdf(NODES[::10]) * 0.2

    def evaluate_objective(x):
        difficulty, rest = x[:5], x[5:]
        slope, sd = (1.0, np.sqrt(rest[0])) if model == "rasch" else (rest[:5], 1.0)
        guessing = rest[5:] if model == "3pl" else 0.0
        p = compute_probabilities(sd * NODES[::10], slope, difficulty, guessing)
        prior = stats.beta.logpdf(guessing, 5, 17).sum() if model == "3pl" else 0.0
        return counts @ np.log(np.exp(compute_log_likelihoods(patterns, p)) @ weights) + prior

    names = {"rasch": ["latent_variance"], "2pl": ["slope"], "3pl": ["slope", "guessing"]}[model]
    estimate = np.hstack([getattr(fit, name) for name in ["difficulty", *names]])
    se = np.hstack([getattr(fit, f"{name}_se") for name in ["difficulty", *names]])
    h = 2e-4
    steps = h * np.eye(len(estimate))

    def compute_gradient(x):
        return np.array(
            [evaluate_objective(x + step) - evaluate_objective(x - step) for step in steps]
        ) / (2 * h)

    hessian = np.array(
        [compute_gradient(estimate + s) - compute_gradient(estimate - s) for s in steps]
    ) / (2 * h)
    covariance = np.linalg.inv(-hessian)
    assert fit.converged
    assert np.abs(covariance @ compute_gradient(estimate)).max() < 1e-4
    assert se == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-3)


@pytest.mark.parametrize(
    ("model", "n_items", "scale"),
    [("2pl", 30, 3.0), ("2pl", 150, 1.5), ("rasch", 20, 8.0), ("3pl", 30, 1.5), ("2pl", 12, 0.5)],
)
def test_fit_irt_steep_long_or_flat_test_has_accurate_loglik(model, n_items, scale):
    spread, guessing = 0.2 * (model != "rasch"), 0.2 * (model == "3pl")
    responses, items = simulate_responses(
        5, 2500, n_items, scale=scale, spread=spread, guessing=guessing
    )
    fit = fit_irt(responses, model)
    exact = compute_marginal_loglik(
        responses, fit.slope, fit.difficulty, fit.guessing, fit.latent_variance
    )
    assert fit.converged
    assert fit.loglik == pytest.approx(exact, abs=1e-3)
    mean_slope = fit.slope.mean() * np.sqrt(fit.latent_variance)
    assert mean_slope == pytest.approx(items.lambda_base.mean(), rel=0.08)


def test_fit_irt_2pl_intervals_cover_95_percent():
    covered = []
    for seed in range(100):
        responses, items = simulate_responses(seed, 2000, 20)
        fit = fit_irt(responses, "2pl")
        covered.append(
            [
                abs(fit.slope - items.lambda_base) < 1.96 * fit.slope_se,
                abs(fit.difficulty - items.beta) < 1.96 * fit.difficulty_se,
            ]
        )
    assert np.mean(covered, axis=(0, 2)) == pytest.approx([0.95, 0.95], abs=0.02)


@pytest.mark.parametrize(("model", "max_iterations"), [("rasch", 8), ("2pl", 14), ("3pl", 40)])
def test_fit_irt_typical_data_takes_few_iterations_and_nodes(model, max_iterations):
    responses, _ = simulate_responses(0, 1000, 40, guessing=0.2 * (model == "3pl"))
    fit = fit_irt(responses, model)
    assert fit.n_iter <= max_iterations
    assert fit.n_nodes <= 61


@pytest.mark.parametrize("seed", range(12))
def test_score_responses_eap_is_the_posterior_mean(seed):
    scale, guessing, missing = [0.4, 1.0, 4.0][seed % 3], 0.2 * (seed % 2), 0.2 * (seed > 5)
    responses, items = simulate_responses(
        seed, 50, 25, scale=scale, guessing=guessing, missing=missing
    )
    scores = score_responses(responses, items, mean=0.5, variance=2.0)
    theta = 0.5 + np.sqrt(2.0) * NODES
    log_joint = compute_log_likelihoods(
        responses, compute_probabilities(theta, items.lambda_base, items.beta, guessing)
    )
    posterior = special.softmax(log_joint - NODES**2 / 2, axis=1)
    mean = posterior @ theta
    assert scores.eap == pytest.approx(mean, abs=2e-5)
    assert scores.eap_sd == pytest.approx(np.sqrt(posterior @ theta**2 - mean**2), abs=5e-5)


def test_score_responses_eap_in_the_far_tail_is_accurate():
    items = ItemBank(np.linspace(7, 9, 60), 2.0)
    log_joint = (
        np.log(compute_probabilities(2 * NODES, 2.0, items.beta, 0.0)).sum(axis=1) - 2 * NODES**2
    )
    expected = special.softmax(log_joint) @ (2 * NODES)
    assert score_responses(np.ones((1, 60)), items).eap == pytest.approx([expected], abs=1e-5)


@pytest.mark.parametrize("seed", range(24))
def test_score_responses_wle_is_the_global_maximum(seed):
    scale, guessing, missing = [0.5, 1.5, 5.0][seed % 3], 0.2 * (seed % 2), 0.2 * (seed % 4 > 1)
    responses, items = simulate_responses(
        seed, 30, 8, scale=scale, guessing=guessing, missing=missing
    )
    responses[:2] = [[0], [1]]
    scores = score_responses(responses, items)

    def evaluate_warm_function(theta, person):
        is_answered = ~np.isnan(person)
        a, eta = (
            items.lambda_base[is_answered],
            (items.lambda_base * (np.c_[theta] - items.beta))[:, is_answered],
        )
        s, rest = special.expit(eta), special.expit(-eta)
        p, q = guessing + (1 - guessing) * s, (1 - guessing) * rest
        first = a * s * q
        information = (first**2 / (p * q)).sum(axis=1)
        warm_h = (first**2 * a * (rest - s) / (p * q)).sum(axis=1)
        score = (np.where(person[is_answered] == 1, first / p, -first / q)).sum(axis=1)
        return score + warm_h / (2 * information), information

    theta = NODES * (0.2 + 1.5 / scale)
    for person, wle, se in zip(responses, scores.wle, scores.wle_se, strict=True):
        rate = evaluate_warm_function(theta, person)[0]
        log_weighted_likelihood = np.r_[0, np.cumsum((rate[1:] + rate[:-1]) / 2 * np.diff(theta))]
        assert np.interp(wle, theta, log_weighted_likelihood) > log_weighted_likelihood.max() - 0.01
        root = optimize.brentq(
            lambda t, x=person: evaluate_warm_function(t, x)[0][0], wle - 0.01, wle + 0.01
        )
        assert wle == pytest.approx(root, abs=1e-6)
        assert se == pytest.approx(evaluate_warm_function(root, person)[1][0] ** -0.5, rel=1e-5)


def test_score_responses_wle_on_identical_items_has_closed_form():
    responses = np.tri(11, 10, -1)
    correct_count = responses.sum(axis=1)
    expected = 40 + np.log((correct_count + 0.5) / (10.5 - correct_count)) / 2
    scores = score_responses(responses, ItemBank(np.full(10, 40.0), 2.0))
    assert scores.wle == pytest.approx(expected, abs=1e-6)
