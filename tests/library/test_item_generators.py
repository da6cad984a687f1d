import numpy as np
import pytest
from scipy import stats

import irtsim
from irtsim import sim_item_params


@pytest.mark.parametrize(
    ("settings", "correlation"),
    [
        ({"method": "copula"}, -0.3),
        ({"method": "conditional", "discrimination_params": {"rho": 0.6}}, 0.6),
        ({"method": "independent"}, 0.0),
        ({"source": "hierarchical", "hierarchical_params": {"rho": 0.5}}, 0.5),
        ({"difficulty_params": {"distribution": "uniform"}}, -0.3 * np.sqrt(3 / np.pi)),
    ],
)
def test_sim_item_params_any_method_has_the_stated_moments(settings, correlation):
    sample = sim_item_params(500, "2pl", n_forms=100, seed=1, **settings)
    beta, log_slope = sample.forms.beta.ravel(), np.log(sample.forms.slope.ravel())
    assert [beta.std(), log_slope.mean(), log_slope.std()] == pytest.approx([1, 0, 0.3], abs=0.01)
    assert np.corrcoef(beta, log_slope)[0, 1] == pytest.approx(correlation, abs=0.015)
    pooled = sample.achieved().loc["pooled"]
    assert pooled.pearson == pytest.approx(stats.pearsonr(beta, log_slope).statistic)
    assert pooled.spearman == pytest.approx(stats.spearmanr(beta, log_slope).statistic)


@pytest.mark.parametrize(
    ("params", "distribution"),
    [
        ({"distribution": "beta"}, stats.beta(5, 17)),
        ({"distribution": "uniform"}, stats.uniform(0.1, 0.2)),
    ],
)
def test_sim_item_params_random_guessing_follows_its_distribution(params, distribution):
    bank = sim_item_params(3000, "3pl", guessing_params=params, scale=2, seed=1).bank()
    assert stats.kstest(bank.guessing, distribution.cdf).pvalue > 0.001


@pytest.mark.parametrize(
    "settings",
    [
        {"difficulty_params": {"mu": 1.5}},
        {"source": "hierarchical", "hierarchical_params": {"mu": [0, 1.5]}},
    ],
)
def test_sim_item_params_centring_keeps_mu(settings):
    beta = sim_item_params(7, n_forms=3, seed=1, **settings).forms.beta
    np.testing.assert_allclose(beta.mean(axis=1), 1.5)


def test_sim_item_params_custom_items_are_not_centred():
    custom = {"beta": [1, 2, 6], "lambda": lambda n, rng: rng.uniform(1, 2, n), "guessing": 0.1}
    first, second = (
        sim_item_params(3, "3pl", "custom", custom_params=custom, seed=1) for _ in "ab"
    )
    assert first.bank() == second.bank()
    assert first.to_frame()[["beta", "guessing"]].to_numpy().T.tolist() == [[1, 2, 6], [0.1] * 3]


def test_sim_item_params_pool_draws_from_one_data_sets_kernel_density():
    rng = np.random.default_rng(1)
    difficulty, se = np.array([-1, 0, 2.5, 50, 51]), np.array([0.05, 0.2, 0.1, 0.1, 0.1])
    pool = {"dataset": list("aaabb"), "difficulty": difficulty, "SE": se}
    params = {"difficulty_params": {"pool": pool}, "center_difficulties": False}
    beta = sim_item_params(200, source="irw", n_forms=400, seed=1, **params).forms.beta
    from_first = (beta < 25).mean(axis=1)
    assert set(from_first) == {0, 1}
    assert from_first.mean() == pytest.approx(0.5, abs=0.08)

    def draw_from_kernel_density():
        draws = rng.normal(difficulty[:3], se[:3], (1000, 3)).ravel()
        bandwidth = 0.9 * min(draws.std(ddof=1), stats.iqr(draws) / 1.34) * draws.size**-0.2
        return rng.normal(draws, bandwidth)

    expected = np.concatenate([draw_from_kernel_density() for _ in range(15)])
    assert stats.ks_2samp(beta[beta < 25], expected).pvalue > 0.001


def test_sim_item_params_same_seed_gives_the_calibrators_form():
    assert (
        sim_item_params(9, "2pl", seed=4).bank() == irtsim.eqc_calibrate(0.7, 9, "2pl", seed=4).form
    )


def test_sim_item_params_high_guessing_warns():
    with pytest.warns(irtsim.CalibrationWarning, match="guessing"):
        sim_item_params(5, "3pl", guessing_params={"value": 0.6})


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("2pl", {"guessing_params": {"value": 0.2}}, "needs model 3pl"),
        ("3pl", {"guessing_params": {"shape1": 2}}, "'shape1' is not a setting of the fixed"),
        ("3pl", {"guessing_params": {"value": [0.1, 0.2]}}, "value has 2 values where 3"),
        ("3pl", {"guessing_params": {"value": 1.2}}, "guessing must be at least 0 and below 1"),
        ("2pl", {"custom_params": {"beta": [0, 1, 2]}}, "custom_params does not apply"),
        ("2pl", {"source": "custom", "custom_params": {"beta": [0, 1, 2]}}, "lambda is required"),
        ("rasch", {"source": "custom", "custom_params": {"beta": [0, 1]}}, "beta has 2 values"),
        ("rasch", {"source": "custom", "custom_params": {"beta": [0, 1, 2], "lambda": 2}}, "Rasch"),
        ("rasch", {"source": "irw"}, "pool"),
        ("rasch", {"dificulty_params": {}}, "did you mean 'difficulty_params'"),
        ("5pl", {}, "model"),
    ],
)
def test_sim_item_params_inapplicable_setting_raises(model, settings, message):
    with pytest.raises(irtsim.InputError, match=message):
        sim_item_params(3, model, **settings)
