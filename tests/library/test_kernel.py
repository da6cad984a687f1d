import numpy as np
import pytest
from scipy.special import expit

import irtsim
from benchmarks import reference
from irtsim.kernel import Forms, InformationEvaluator
from irtsim.kernel.logistic import Logistic
from irtsim.reliability import compute_sample_indices
from irtsim.reliability.interpolation import interpolate_log_information
from irtsim.streams import RStream


def build_probe(theta, slope, beta, guessing):
    slope, beta, guessing = np.atleast_2d(slope, beta, guessing)
    return InformationEvaluator(
        Forms((Logistic(slope, beta[..., None], frozendict(guessing=guessing)),)), theta
    )


def compute_information(*arguments):
    return build_probe(*arguments).information().squeeze()


def compute_log_information(*arguments):
    return build_probe(*arguments).log_information().squeeze()


@pytest.mark.parametrize("seed", range(40))
def test_probe_random_forms_match_the_log_domain_formula(seed):
    rng = np.random.default_rng(seed)
    n_items, half_width = rng.integers(1, 300), 10 ** rng.uniform(0, 3)
    slope = 10 ** rng.uniform(-1.5, 1.5) * rng.lognormal(0, 0.5, n_items)
    beta, theta = rng.normal(0, 2, n_items), rng.uniform(-half_width, half_width, 700)
    guessing = rng.uniform(0, 0.5, n_items) * (rng.random(n_items) < seed % 3 / 2)
    expected = reference.log_information(theta, slope, beta, guessing)
    actual = compute_log_information(theta, slope, beta, guessing)
    np.testing.assert_allclose(actual, expected, rtol=1e-14, atol=1e-12)
    np.testing.assert_allclose(
        compute_information(theta, slope, beta, guessing), np.exp(expected), rtol=1e-12, atol=1e-300
    )


@pytest.mark.parametrize("seed", range(12))
def test_log_information_at_many_abilities_keeps_full_precision(seed):
    rng = np.random.default_rng(seed)
    slope = 10 ** rng.uniform(-1, 0.7) * rng.lognormal(0, 0.4, 12)
    beta, guessing = rng.normal(0, 2, 12), rng.uniform(0, 0.5, 12) * (seed % 2)
    theta = rng.uniform(-6, 6, 40_000)
    actual = interpolate_log_information(theta, irtsim.ItemBank(beta, slope, guessing).forms)
    expected = reference.log_information(theta, slope, beta, guessing)
    np.testing.assert_allclose(actual, expected, rtol=1e-14, atol=1e-13)


def test_log_information_at_underflowing_information_is_exact():
    theta, ones = np.linspace(0, 800, 250_000), np.ones(8)
    actual = interpolate_log_information(theta, irtsim.ItemBank(0 * ones, ones).forms)
    np.testing.assert_allclose(actual, np.log(8) - theta - 2 * np.log1p(np.exp(-theta)), atol=1e-12)


@pytest.mark.parametrize("has_abilities_per_form", [False, True])
def test_probe_many_forms_match_the_formula_for_each(has_abilities_per_form):
    rng = np.random.default_rng(1)
    slope, beta, guessing = rng.uniform(0.1, 0.4, (3, 50, 30)) * [[[20]], [[5]], [[1]]]
    theta = rng.normal(0, 40, (50, 60) if has_abilities_per_form else 60)
    rows = zip(np.broadcast_to(theta, (50, 60)), slope, beta, guessing, strict=True)
    expected = [reference.log_information(*row) for row in rows]
    np.testing.assert_allclose(
        compute_log_information(theta, slope, beta, guessing), expected, atol=1e-11
    )


def test_compute_expected_scores_3pl_matches_its_formula():
    theta, slope, beta, g = np.array([-900, 0.3, 900]), *np.array([[2, 0.5], [1, -1], [0.2, 0]])
    expected = g + (1 - g) * expit(slope * (theta[:, None] - beta))
    (block,) = irtsim.ItemBank(beta, slope, g).forms.blocks
    np.testing.assert_allclose(block.compute_expected_scores(theta), expected, atol=1e-15)


def test_compute_rho_irtsimrel_examples_match_published_values():
    stream = RStream(1)
    theta, beta, other_theta = (stream.normal((size,)) for size in (1000, 20, 10_000))
    arguments = (1, theta, beta, np.ones(20))
    assert irtsim.compute_rho_bar(*arguments) == pytest.approx(0.7795393, abs=5e-8)
    assert irtsim.compute_rho_tilde(*arguments) == pytest.approx(0.7870079, abs=5e-8)
    assert irtsim.compute_rho_bar(*arguments, other_theta.var(ddof=1)) == pytest.approx(
        0.7684109, abs=5e-8
    )
    assert irtsim.compute_rho_tilde(*arguments, guessing=0.2) == pytest.approx(0.7055277, abs=5e-8)


def test_compute_rho_both_integer_weights_equal_repeated_abilities():
    theta, counts, items = np.array([-1, 0.5, 2, 1e5]), np.array([3, 1, 2, 0]), ([0, 1], [1, 2])
    weighted = irtsim.compute_rho_both(1.3, theta, *items, weights=counts)
    repeated = theta.repeat(counts)
    assert weighted == pytest.approx(irtsim.compute_rho_both(1.3, repeated, *items, repeated.var()))


def test_compute_rho_bar_tiny_information_is_not_clipped():
    result = irtsim.compute_rho_bar(10, [0, 500], [0], [1], theta_var=1, return_diagnostics=True)
    assert result.rho == 0
    assert result.log_msem == pytest.approx(5000 - np.log(100) - np.log(2))
    assert (result.below_legacy_floor_count, result.below_legacy_floor_rate) == (1, 0.5)
    assert (result.status, result.theta_var_source) == ("ok", "supplied")


def test_compute_rho_both_zero_information_gives_zero_msem_reliability():
    both = irtsim.compute_rho_both(10, [0, 1e308], [0], [1], 1, return_diagnostics=True)
    assert (both.rho_bar.rho, both.rho_bar.status) == (0, "zero_information")
    assert both.rho_tilde.rho == pytest.approx(12.5 / 13.5)


def test_compute_rho_both_zero_scale_gives_zero():
    both = irtsim.compute_rho_both(0, [0, 1], [0], [1], return_diagnostics=True)
    assert [(side.rho, side.status) for side in both] == [(0, "zero_scale")] * 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"c": -1}, "c:"),
        ({"theta_vec": [0.0]}, "at least 2"),
        ({"theta_vec": [1, 1]}, "variance"),
        ({"theta_vec": [0, np.nan]}, "theta_vec must be finite, but value 2"),
        ({"lambda_base": [1, 0]}, "lambda_base must be positive, but value 2"),
        ({"lambda_base": [1, 1, 1]}, "lambda_base has 3 values"),
        ({"guessing": 1}, "guessing"),
        ({"weights": [0, 0]}, "weights"),
        ({"theta_var": 0}, "theta_var"),
    ],
)
def test_compute_rho_tilde_invalid_argument_raises_with_its_name(change, message):
    valid = {"c": 1, "theta_vec": [0, 1], "beta_vec": [0, 1], "lambda_base": [1, 1]}
    with pytest.raises(irtsim.InputError, match=message):
        irtsim.compute_rho_tilde(**valid | change)


@pytest.mark.parametrize(("shape", "scale"), [((3, 50), 1), ((60, 2000), 1), ((60, 2000), 9)])
def test_sample_indices_several_samples_use_each_samples_variance(shape, scale):
    items = irtsim.sim_item_params(25, "3pl", seed=1).bank().scaled(scale)
    theta = np.random.default_rng(2).standard_t(5, shape)
    log_j = reference.log_information(theta, items.lambda_base, items.beta, items.guessing)
    odds = theta.var(axis=1, ddof=1)[:, None] * np.exp(log_j)
    expected = [
        1 - 1 / (1 + odds.mean(1)),
        (odds / (1 + odds)).mean(1),
        1 / (1 + (1 / odds).mean(1)),
    ]
    np.testing.assert_allclose(compute_sample_indices(theta, items), expected, rtol=0, atol=1e-10)
