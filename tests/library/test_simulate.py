import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import irtsim
from irtsim import simulate_response_data


def test_simulate_response_data_default_follows_calibrated_model_and_population():
    result = irtsim.eqc_calibrate(0.8, 15, "3pl", latent_shape="skew_pos", seed=1)
    data = simulate_response_data(result, 40_000, seed=2)
    assert stats.skew(data.theta) == pytest.approx(1, abs=0.1)
    probability = 0.2 + 0.8 * expit(result.lambda_scaled * (data.theta[:, None] - result.beta_vec))
    residuals = (data.responses - probability) / np.sqrt(probability * (1 - probability))
    for group in (data.theta < 0, data.theta >= 0):
        assert np.abs(residuals[group].mean(axis=0)).max() < 4 / np.sqrt(group.sum())
    assert np.abs(np.corrcoef(residuals.T) - np.eye(15)).max() < 0.025
    np.testing.assert_array_equal(
        data.responses, simulate_response_data(result, 40_000, seed=2).responses
    )


def test_simulate_response_data_other_shape_draws_from_that_population():
    result = irtsim.eqc_calibrate(0.8, 15, seed=1)
    data = simulate_response_data(
        result, 5000, latent_shape="uniform", latent_params={"mu": 5}, seed=1
    )
    assert (data.theta.min(), data.theta.max()) == pytest.approx((5 - 3**0.5, 5 + 3**0.5), abs=0.01)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"latent_params": {"mu": 0.5}}, ("skew_pos", {"k": 2, "sigma": 1.5, "mu": 0.5})),
        ({"latent_params": {"shape_params": {"k": 3}}}, ("skew_pos", {"k": 3, "sigma": 1.5})),
        ({"latent_shape": "skew_neg"}, ("skew_neg", {"sigma": 1.5})),
        (
            {"latent_shape": "empirical", "latent_params": {"theta": [0, 1]}},
            ("empirical", {"theta": [0, 1]}),
        ),
    ],
)
def test_simulate_response_data_changed_population_keeps_other_parameters(change, expected):
    calibrated = {"latent_shape": "skew_pos", "latent_params": {"k": 2, "sigma": 1.5}}
    data = simulate_response_data(irtsim.eqc_calibrate(0.6, 15, **calibrated), 5, **change)
    assert data.population == irtsim.make_population(*expected)


def test_population_changed_new_abilities_drop_old_weights():
    old = irtsim.make_population("empirical", {"theta": [0, 1], "weights": [1, 3]})
    assert old.with_overrides(params={"mu": 1}).mean == pytest.approx(1.75)
    assert old.with_overrides(params={"theta": [0, 2]}).mean == pytest.approx(1)


def test_simulate_response_data_superpopulation_draws_new_form():
    result = irtsim.sac_calibrate(0.8, 30, seed=1)
    first, second = (simulate_response_data(result, 5, seed=seed).items for seed in (1, 2))
    assert first != second
    assert set(first.lambda_base) == {result.c_star}


def test_simulate_response_data_large_sample_cross_products_do_not_overflow():
    responses = simulate_response_data(irtsim.eqc_calibrate(0.8, 9, seed=1), 90_000).responses
    np.testing.assert_array_equal(np.diag(responses.T @ responses), responses.sum(axis=0))


def test_simulate_response_data_too_many_responses_raises():
    with pytest.raises(irtsim.InputError, match="limit"):
        simulate_response_data(irtsim.eqc_calibrate(0.9, 500, seed=1), 10_000_000)


def test_import_irtsim_fresh_process_loads_no_large_dependency():
    code = "import irtsim, sys; irtsim.sac_calibrate, irtsim.fit_irt; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "irtsim.calibration.sac" in loaded
    assert not {"pandas", "matplotlib", "scipy.stats", "snakemake", "pyarrow"} & set(loaded)


@pytest.mark.parametrize("n_persons", [200, 400, 30_000])
def test_simulate_response_data_with_xcov_returns_each_persons_covariates(n_persons):
    groups = {"xcov": np.repeat([0, 1], 100), "beta": [1.0], "sigma": 0.01}
    design = irtsim.eqc_calibrate(0.5, 20, latent_params=groups, seed=1)
    data = simulate_response_data(design, n_persons, seed=2)
    assert data.covariates.shape == (n_persons, 1)
    assert data.theta == pytest.approx(data.covariates[:, 0], abs=0.06)
