import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid

import irtsim
from benchmarks.reference import SHAPES, Law
from irtsim import make_population

MIXTURE = {"weights": [0.2, 0.8], "means": [-3, 1], "sds": [0.5, 2]}


def build_params(shape):
    return {"mu": 0.4, "sigma": 1.3, **(MIXTURE if shape == "custom" else {})}


@pytest.mark.parametrize("shape", SHAPES)
def test_make_population_each_shape_matches_reference_distribution(shape):
    population, law = make_population(shape, build_params(shape)), Law(shape, build_params(shape))
    theta = np.linspace(-80, 80, 320_001)
    x = (theta - law.offset) / law.factor
    inside = (x > law.support[0]) & (x < law.support[1])
    density = np.exp(law.log_density(x)) / abs(law.factor) * inside
    np.testing.assert_allclose(population.density(theta), density, atol=1e-12)
    assert population.mean == pytest.approx(0.4)
    variance = np.trapezoid((theta - 0.4) ** 2 * density, theta)
    assert population.variance == pytest.approx(variance, rel=1e-3)
    cdf = cumulative_trapezoid(density, theta, initial=0)
    sample = population.sample(np.random.default_rng(1), 20_000)
    assert stats.kstest(sample, lambda values: np.interp(values, theta, cdf)).pvalue > 0.001


def test_make_population_light_tail_is_not_rescaled():
    assert make_population("light_tail").variance == pytest.approx(0.99995, abs=1e-12)


def test_make_population_equivalent_params_are_equal():
    nested = make_population("skew_pos", {"shape_params": {"k": 4}, "mu": 0})
    assert nested == make_population("skew_pos") == pickle.loads(pickle.dumps(nested))
    assert nested != make_population("skew_pos", {"k": 5})
    assert make_population("custom", {"mixture_spec": MIXTURE}) == make_population(
        "custom", MIXTURE
    )


def test_sim_latent_covariates_shift_abilities_and_add_variance():
    xcov = np.column_stack([np.arange(6) % 2, np.arange(6)])
    sample = irtsim.sim_latent(6, xcov=xcov, beta=[1, 0.5], sigma=2, mu=3, seed=1)
    effects = xcov @ [1, 0.5]
    np.testing.assert_allclose(sample.theta, 3 + effects + 2 * irtsim.sim_latent(6, seed=1).theta)
    assert sample.population.variance == pytest.approx(4 + effects.var())
    with pytest.raises(irtsim.InputError, match="xcov has 6 rows"):
        irtsim.sim_latent(7, xcov=xcov, beta=[1, 0.5])


def test_sample_moments_skew_pos_match_gamma():
    moments = irtsim.sim_latent(200_000, "skew_pos", seed=3).sample_moments
    assert list(moments.values()) == pytest.approx([0, 1, 1, 1.5], abs=0.1)


def test_sample_empirical_population_follows_weights():
    population = make_population("empirical", {"theta": [-1, 2, 9], "weights": [3, 1, 0]})
    assert (population.mean, population.variance) == pytest.approx((-0.25, 1.6875))
    sample = population.sample(np.random.default_rng(1), 10_000)
    assert set(sample) == {-1, 2}
    assert np.mean(sample == 2) == pytest.approx(0.25, abs=0.015)


@pytest.mark.parametrize(
    ("shape", "params", "message"),
    [
        ("skewpos", {}, "did you mean 'skew_pos'"),
        ("bimodal", {"detla": 0.5}, "did you mean 'delta'"),
        ("normal", {"df": 5}, "unknown key 'df' for normal"),
        ("bimodal", {"delta": 1}, "delta"),
        ("trimodal", {"m": 2}, "too far apart"),
        ("heavy_tail", {"df": 2}, "df"),
        ("normal", {"sigma": 0}, "sigma"),
        ("normal", {"sigma": 1e-200}, "usable scale"),
        ("normal", {"sigma": 1e200}, "usable scale"),
        ("normal", {"mu": 1e200}, "usable scale"),
        ("normal", {"sigma": True}, "needs a number"),
        ("normal", {"xcov": [[1, 2]], "beta": [1]}, "2 columns"),
        ("custom", MIXTURE | {"weights": [0.5, 0.6]}, "sum to 1"),
        ("custom", {}, "weights: is required"),
        ("skew_pos", {"k": 2, "shape_params": {"k": 3}}, "given twice"),
        ("empirical", {}, "theta is required"),
        ("empirical", {"theta": [1, 1]}, "differ"),
        ("empirical", {"theta": [0, 1], "weights": [1, 2, 3]}, "weights has 3"),
    ],
)
def test_make_population_invalid_param_is_named(shape, params, message):
    with pytest.raises(irtsim.InputError, match=message):
        make_population(shape, params)
