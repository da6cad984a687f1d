import pickle

import numpy as np
import pytest
from scipy.special import expit, logit

import irtsim
from benchmarks import reference
from benchmarks.designs import compute_reference_rho, draw_design
from irtsim import ItemBank, check_feasibility, eqc_calibrate


@pytest.mark.parametrize("seed", range(80))
def test_eqc_calibrate_random_design_meets_target(seed):
    design = draw_design(seed)
    try:
        result = eqc_calibrate(**design, root_policy="highest_any" if seed % 2 else "lowest_any")
    except irtsim.InfeasibleTargetError as error:
        feasibility = check_feasibility(
            **{k: v for k, v in design.items() if k != "reliability_metric"}
        )
        peak = getattr(feasibility, design["reliability_metric"]).c_at_max
        best = compute_reference_rho(feasibility.form.scaled(peak), design)
        assert best == pytest.approx(error.reachable[1], abs=1e-9)
        assert best < design["target_rho"]
    else:
        assert compute_reference_rho(result.items, design) == pytest.approx(
            design["target_rho"], abs=1e-9
        )


@pytest.mark.parametrize("shape", ["normal", "skew_neg", "heavy_tail", "uniform", "floor"])
@pytest.mark.parametrize("guessing", [0, 0.25])
def test_eqc_calibrate_steep_outlying_items_indices_match_reference(shape, guessing):
    bank = ItemBank([-2, -0.3, 0.391, 1, 12.75], [0.2, 1.1, 5.742, 3, 0.15], guessing)
    result = eqc_calibrate(0.93, items=bank, latent_shape=shape)
    expected = [
        compute_reference_rho(result.items, {"latent_shape": shape}, m)
        for m in ("info", "pointwise", "msem")
    ]
    assert [result.rho_tilde, result.rho_psd, result.rho_bar] == pytest.approx(expected, abs=1e-9)
    np.testing.assert_array_equal(result.beta_vec, bank.beta)


@pytest.mark.parametrize("metric", ["info", "msem"])
@pytest.mark.parametrize("size", [7, 30_000])
def test_eqc_calibrate_empirical_population_matches_weighted_mean(metric, size):
    rng = np.random.default_rng(size)
    theta, weights = rng.standard_t(4, size).clip(-9, 9) + 0.5, rng.random(size)
    params = {"theta": theta, "weights": weights}
    result = eqc_calibrate(
        0.6,
        30,
        "3pl",
        latent_shape="empirical",
        latent_params=params,
        reliability_metric=metric,
        seed=1,
    )
    log_j = reference.log_information(
        theta, result.lambda_scaled, result.beta_vec, result.guessing_vec
    )
    power = 1 if metric == "info" else -1
    odds = (
        np.cov(theta, aweights=weights, ddof=0)
        * np.average(np.exp(power * log_j), weights=weights) ** power
    )
    assert odds / (1 + odds) == pytest.approx(0.6, abs=1e-11)


@pytest.mark.parametrize(
    ("shape", "metric"), [("normal", "msem"), ("skew_pos", "msem"), ("heavy_tail", "info")]
)
def test_eqc_calibrate_covariates_match_shifted_mixture(shape, metric):
    x = np.random.default_rng(1).normal(size=120).round(2 if shape == "normal" else 0)
    params = {"xcov": x, "beta": 0.6}
    result = eqc_calibrate(
        0.8, 20, "2pl", latent_shape=shape, latent_params=params, reliability_metric=metric, seed=1
    )
    power, (values, counts) = 1 if metric == "info" else -1, np.unique(x, return_counts=True)
    rhos = [
        compute_reference_rho(
            result.items, {"latent_shape": shape, "latent_params": {"mu": 0.6 * v}}, metric
        )
        for v in values
    ]
    mean = np.average(np.exp(power * logit(rhos)), weights=counts)
    assert expit(np.log(1 + 0.36 * x.var()) + power * np.log(mean)) == pytest.approx(0.8, abs=1e-9)


@pytest.mark.parametrize("shape", ["normal", "heavy_tail"])
@pytest.mark.parametrize("target", [0.5, 0.97])
def test_eqc_calibrate_published_preset_meets_target_on_drawn_nodes(shape, target):
    result = eqc_calibrate(
        target, 15, "3pl", latent_shape=shape, preset="published", c_bounds=(0.1, 30), seed=3
    )
    log_j = reference.log_information(
        result.theta_quad, result.lambda_scaled, result.beta_vec, result.guessing_vec
    )
    odds = result.theta_quad.var(ddof=1) * np.exp(log_j).mean()
    assert odds / (1 + odds) == pytest.approx(target, abs=1e-11)
    assert result.to_record()["nodes_rho_psd"] == pytest.approx(expit(log_j).mean(), abs=1e-11)
    assert result.population_rho == pytest.approx(
        compute_reference_rho(result.items, {"latent_shape": shape}, "info"), abs=1e-9
    )


def test_eqc_calibrate_individual_settings_override_preset():
    published = eqc_calibrate(0.8, 25, M=5000, seed=42, preset="published")
    explicit = eqc_calibrate(0.8, 25, M=5000, seed=42, streams="r", latent_variance="sample")
    assert explicit.c_star == pytest.approx(published.c_star, abs=1e-11)
    assert published.population_rho == pytest.approx(0.7986, abs=5e-5)
    integrated = eqc_calibrate(0.8, 25, M="quadrature", seed=42, preset="published")
    assert integrated.population_rho == pytest.approx(0.8, abs=1e-10)


@pytest.mark.parametrize("calibrate", [eqc_calibrate, irtsim.sac_calibrate])
@pytest.mark.parametrize("seed", range(3))
def test_calibrate_vignette_form_under_skew_raises_infeasible(calibrate, seed):
    form = eqc_calibrate(0.8, 25, M=5000, seed=42, preset="published").form
    with pytest.raises(irtsim.InfeasibleTargetError, match="peaks") as raised:
        calibrate(0.85, items=form, latent_shape="skew_pos", reliability_metric="msem", seed=seed)
    assert pickle.loads(pickle.dumps(raised.value)).reachable[1] == pytest.approx(0.842, abs=5e-4)


@pytest.mark.parametrize("nodes", [{}, {"M": 2000}])
@pytest.mark.parametrize(
    ("shape", "guessing", "limit"), [("skew_pos", 0.2, 2), ("skew_neg", 0, 2), ("skew_neg", 0.2, 1)]
)
def test_rho_curve_beyond_divergence_msem_is_zero(shape, guessing, limit, nodes):
    bank, scales = ItemBank([-1, 0, 1], [1, 1.5, 2], guessing), limit * np.array([0.9, 1, 3])
    curve = irtsim.rho_curve(scales, items=bank, latent_shape=shape, seed=1, **nodes)
    assert (curve.rho_bar > 0).tolist() == [True, False, False]


@pytest.mark.parametrize("calibrate", [eqc_calibrate, irtsim.sac_calibrate])
def test_calibrate_msem_heavy_tail_raises_undefined(calibrate):
    with pytest.raises(irtsim.UndefinedMetricError, match="empirical"):
        calibrate(0.8, 20, latent_shape="heavy_tail", reliability_metric="msem")
    assert (
        check_feasibility(20, latent_shape="heavy_tail").to_record()["msem_status"] == "undefined"
    )


def test_eqc_result_fresh_seed_reproduces_reports_and_predicts():
    result = eqc_calibrate(0.8, 12, "3pl")
    # Evict this design from the caches.
    for seed in range(10):
        eqc_calibrate(0.5, 5, seed=seed)
    repeated = eqc_calibrate(0.8, 12, "3pl", seed=result.seed)
    assert (repeated.c_star, repeated.scan is result.scan) == (result.c_star, False)
    table = result.coef()
    assert list(table) == ["item", "beta", "lambda_base", "lambda_scaled", "guessing"]
    np.testing.assert_allclose(table.lambda_scaled, result.c_star * table.lambda_base)
    assert "guessing" not in eqc_calibrate(0.8, 12, "2pl", seed=1).coef()
    assert result.predict([0.5])[0] == pytest.approx(
        compute_reference_rho(result.form.scaled(0.5), {}, "info")
    )
    assert f"{result.c_star:.6f}" in repr(pickle.loads(pickle.dumps(result)))
    assert result.to_frame().loc[0, "status"] == "ok"


def test_eqc_calibrate_unreachable_target_on_drawn_nodes_reports_miss():
    design = {"latent_shape": "skew_pos", "reliability_metric": "msem"}
    with pytest.warns(irtsim.CalibrationWarning, match="true reliability"):
        result = eqc_calibrate(0.86, 25, M=300, form_seed=3, seed=1, **design)
    assert result.status == "missed_target"
    assert compute_reference_rho(result.items, design) < 0.855


def test_eqc_calibrate_custom_function_is_not_cached():
    def beta(n_items):
        return np.linspace(-width, width, n_items)

    for width in (1, 2):
        custom = {"custom_params": {"beta": beta}}
        assert (
            eqc_calibrate(0.8, 20, item_source="custom", item_params=custom, seed=1).beta_vec[-1]
            == width
        )


def test_eqc_calibrate_equal_banks_keep_item_names():
    for name in "ab":
        assert eqc_calibrate(0.3, items=ItemBank([0], names=[name])).coef().item[0] == name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target_rho": 1}, "target_rho"),
        ({"n_items": None}, "n_items: is required"),
        ({"n_items": 10**7}, "n_items"),
        ({"latent_shap": "normal"}, "did you mean 'latent_shape'"),
        ({"preset": "publish"}, "did you mean 'published'"),
        ({"c_bounds": (3, 1)}, "c_bounds"),
        ({"M": "many"}, "M: .* or be 'quadrature'"),
        ({"reliability_metric": "msem", "preset": "published"}, "does not solve msem"),
        ({"items": ItemBank([0, 1])}, "items holds 2"),
        ({"items": [0, 1]}, "needs an ItemBank"),
        ({"n_items": 1, "items": ItemBank([0]), "item_source": "irw"}, "leave out item_source"),
        ({"seed": -1}, "seed"),
    ],
)
def test_eqc_calibrate_invalid_argument_is_named(arguments, message):
    with pytest.raises(irtsim.InputError, match=message):
        eqc_calibrate(**{"target_rho": 0.8, "n_items": 10} | arguments)
