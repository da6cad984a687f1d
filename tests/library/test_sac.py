import pickle

import numpy as np
import pytest

import irtsim
from benchmarks import reference
from benchmarks.accuracy import calibrate_designs, compute_superpopulation_rho, run_fixed_form_sac
from benchmarks.designs import compute_reference_rho, draw_design
from irtsim import compare_eqc_sac, eqc_calibrate, sac_calibrate
from irtsim.calibration.sac.series_approximation import ScaleSeries
from irtsim.streams import RStream

FIXED = {"resample_items": False, "seed": 1}


def test_sac_calibrate_fixed_form_meets_target_with_nominal_coverage():
    runs = list(calibrate_designs(run_fixed_form_sac, map(draw_design, range(100, 180))))
    reference_rhos = np.array(
        [compute_reference_rho(result.items, design) for design, result in runs]
    )
    assert len(runs) > 70
    assert {result.status for _, result in runs} == {"ok"}
    assert np.abs(reference_rhos - [design["target_rho"] for design, _ in runs]).max() < 1e-4
    low, high = np.transpose([result.achieved_distribution.interval for _, result in runs])
    assert np.mean((low < reference_rhos) & (reference_rhos < high)) >= 0.88
    z = [
        (result.achieved_rho - expected) / result.achieved_se
        for (_, result), expected in zip(runs, reference_rhos, strict=True)
    ]
    assert 0.5 < np.std(z) < 2
    assert all(result.c_star != result.preflight.root for _, result in runs)


@pytest.mark.parametrize("start", [0.001, 1.0, 1000.0])
@pytest.mark.parametrize("peak_distance", [1e-2, 1e-4])
@pytest.mark.parametrize("shape", ["normal", "skew_pos"])
def test_sac_calibrate_target_near_peak_converges(shape, peak_distance, start):
    design = {"n_items": 12, "model": "2pl", "latent_shape": shape}
    target = irtsim.check_feasibility(**design, seed=1).msem.rho_range[1] - peak_distance
    result = sac_calibrate(target, **design, c_init=start, **FIXED)
    assert result.status == "ok"
    assert compute_reference_rho(result.items, design, "msem") == pytest.approx(target, abs=1e-4)


@pytest.mark.parametrize(
    ("shape", "params"),
    [
        ("empirical", {"theta": np.random.default_rng(1).standard_t(4, 5000)}),
        ("empirical", {"theta": [-2, 0, 1], "weights": [1, 5, 2]}),
        ("bimodal", {"xcov": np.random.default_rng(1).normal(size=900), "beta": 0.5}),
    ],
)
def test_sac_calibrate_empirical_and_covariate_populations_meet_target(shape, params):
    result = sac_calibrate(0.65, 30, "2pl", latent_shape=shape, latent_params=params, **FIXED)
    assert (result.status, result.population_rho) == ("ok", pytest.approx(0.65, abs=1e-4))


def test_sac_calibrate_superpopulation_meets_mean_reliability():
    runs = list(
        calibrate_designs(lambda design: sac_calibrate(**design), map(draw_design, range(12)))
    )
    reference_rhos = np.array(
        [compute_superpopulation_rho(run, design, 40_000 // run.n_items) for design, run in runs]
    )
    assert len(runs) > 8
    assert {result.status for _, result in runs} == {"ok"}
    assert np.abs(reference_rhos - [design["target_rho"] for design, _ in runs]).mean() < 0.001
    for (_, result), expected in zip(runs, reference_rhos, strict=True):
        assert result.population_rho == pytest.approx(expected, abs=4 * result.population_se)


def test_sac_calibrate_item_aggregations_differ_by_jensen_gap():
    design = {
        "reliability_metric": "info",
        "seed": 1,
        "item_params": {"discrimination_params": {"sigma_log": 0.8}},
    }
    pooled = sac_calibrate(
        0.7, 5, "2pl", item_aggregation="functional_of_mean_information", **design
    )
    forms = irtsim.sim_item_params(5, "2pl", n_forms=20_000, seed=2, **design["item_params"]).forms
    theta = np.linspace(-5, 5, 201)
    q = 1 / (1 + np.exp(-pooled.c_star * forms.slope[..., None] * (theta - forms.beta[..., None])))
    weights = np.exp(-(theta**2) / 2)
    odds = ((pooled.c_star * forms.slope) ** 2 * (q * (1 - q) @ weights)).sum(
        axis=1
    ) / weights.sum()
    assert odds.mean() / (1 + odds.mean()) == pytest.approx(0.7, abs=0.003)
    assert pooled.mean_form_reliability == pytest.approx(np.mean(odds / (1 + odds)), abs=0.004)
    assert pooled.mean_form_reliability < 0.68


@pytest.mark.parametrize(("metric", "resample"), [("info", False), ("msem", False), ("info", True)])
@pytest.mark.parametrize("size", [30, 800])
def test_sac_calibrate_published_trace_matches_direct_implementation(metric, resample, size):
    settings = {"reliability_metric": metric, "resample_items": resample, "M_per_iter": size}
    result = sac_calibrate(
        0.7, 15, c_init=1.0, n_iter=80, seed=9, preset="published", max_gap=0.5, **settings
    )
    stream, c, rows = RStream(9), 1.0, []
    variance = stream.normal((10_000,)).var(ddof=1)
    beta = None if resample else stream.normal((15,))

    def rho(c):
        log_j = reference.log_information(theta, np.full(15, c), beta - beta.mean(), np.zeros(15))
        odds = variance * (np.exp(log_j).mean() if metric == "info" else 1 / np.exp(-log_j).mean())
        return odds / (1 + odds)

    for n in range(1, 81):
        theta = stream.normal((size,))
        beta = stream.normal((15,)) if resample else beta
        previous_c, c = c, c - (rho(c) - 0.7) / (n + 50) ** 0.67
        rows.append((previous_c, rho(previous_c), c, rho(c)))
    names = ["c_evaluated", "rho_update", "c_updated", "rho_updated"]
    trace = np.transpose([result.iteration_trace[name] for name in names])
    np.testing.assert_allclose(trace, rows, rtol=0, atol=1e-7)
    assert result.c_star == pytest.approx(np.mean([row[2] for row in rows[40:]]), abs=1e-7)


def test_sac_calibrate_c_init_selects_init_method():
    eqc = eqc_calibrate(0.8, 20, "2pl", latent_shape="bimodal", seed=1)
    warm = sac_calibrate(0.8, c_init=eqc, seed=5)
    assert (warm.init_method, warm.c_init, warm.form) == ("eqc_warm_start", eqc.c_star, eqc.form)
    assert (warm.metric, warm.population, warm.item_scope) == ("info", eqc.population, "fixed_form")
    assert (
        sac_calibrate(0.8, 20, "2pl", item_source="parametric", c_init=eqc, seed=5).form == eqc.form
    )
    cold = sac_calibrate(0.8, 20, "2pl", reliability_metric="info", **FIXED)
    assert (cold.init_method, cold.c_init, cold.form) == (
        "apc_warm_start",
        irtsim.compute_apc_init(0.8, 20),
        eqc.form,
    )
    assert sac_calibrate(0.7, 20, "3pl", **FIXED).init_method == "preflight_root"
    assert (
        sac_calibrate(0.8, 20, c_bounds=(0.5, 1.3), **FIXED).init_method
        == "preflight_root_fallback"
    )
    assert sac_calibrate(0.8, 20, c_init=2, **FIXED).init_method == "user_specified"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target_rho": 0.7}, "target_rho is 0.8"),
        ({"n_items": 21}, "n_items is 20"),
        ({"model": "2pl"}, "model is rasch"),
        ({"reliability_metric": "msem"}, "reliability_metric is info"),
        ({"latent_shape": "floor"}, "latent_shape"),
        ({"latent_params": {"sigma": 2}}, "latent_params"),
        ({"resample_items": True}, "resample_items"),
        ({"items": irtsim.ItemBank(np.arange(20.0) / 10)}, "other values of beta"),
        ({"item_params": {"difficulty_params": {"sigma": 2}}}, "other values of beta"),
        ({"burn_in": 300}, "burn_in"),
        ({"n_iter": 10**9}, "n_iter"),
        ({"step_params": {"gama": 0.6}}, "did you mean 'gamma'"),
        ({"step_params": {"gamma": 0.5}}, "step_params.gamma"),
        ({"evaluation_controls": {"nforms": 3}}, "did you mean 'n_forms'"),
        ({"item_aggregation": "functional_of_mean_information"}, "needs resample_items"),
        ({"c_init": -1}, "c_init"),
    ],
)
def test_sac_calibrate_conflicting_or_invalid_argument_is_named(arguments, message):
    with pytest.raises(irtsim.InputError, match=message):
        sac_calibrate(**{"target_rho": 0.8, "c_init": eqc_calibrate(0.8, 20, seed=1)} | arguments)


@pytest.mark.parametrize(
    ("settings", "status", "flag"),
    [
        ({"n_iter": 5}, "not_converged", "insufficient_post_burn"),
        ({"c_init": 0.2, "step_params": {"a": 0.01}}, "not_converged", "large_achieved_gap"),
        ({"step_params": {"a": 1e4}}, "branch_lost", "projection_applied"),
        ({"c_init": 1e-9, "bound_hits": "fail"}, "hit_lower_bound", "hit_lower_bound"),
    ],
)
def test_sac_calibrate_failed_run_warns_and_blocks_simulation(settings, status, flag):
    with pytest.warns(irtsim.CalibrationWarning, match=flag):
        result = sac_calibrate(0.8, 20, **FIXED, **settings)
    assert result.status == result.to_record()["status"] == status
    with pytest.raises(irtsim.InputError, match=status):
        irtsim.simulate_response_data(result, 10)
    eqc = eqc_calibrate(0.8, 20, reliability_metric="msem", seed=1)
    assert compare_eqc_sac(eqc, result).agreement_status == "calibration_unsuccessful"


def test_sac_calibrate_population_gap_is_not_converged():
    design = {
        "latent_shape": "heavy_tail",
        "latent_params": {"df": 3},
        "reliability_metric": "info",
    }
    with pytest.warns(irtsim.CalibrationWarning, match="large_population_gap.*true reliability"):
        result = sac_calibrate(0.7, 25, latent_variance="sample", **design, **FIXED)
    assert (
        abs(result.achieved_rho - 0.7)
        < 0.005
        < abs(compute_reference_rho(result.items, design) - 0.7)
    )
    assert result.status == "not_converged"


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.filterwarnings("ignore::irtsim.CalibrationWarning")  # The bound is very near.
def test_sac_calibrate_target_near_superpopulation_minimum_is_feasible(seed):
    # 3,000 independent forms put the low end at 0.3343.
    result = sac_calibrate(0.34, 20, "2pl", reliability_metric="info", c_bounds=(0.3, 3), seed=seed)
    assert result.population_rho == pytest.approx(0.34, abs=0.005)


def test_run_preflight_split_mismatch_raises_or_enlarges_pilot():
    design = {"reliability_metric": "info", "seed": 1}
    controls = {"n_forms": 4, "max_split_ratio": 1.02}
    with pytest.raises(
        irtsim.TopologyError, match=r"max_split_ratio=1\.02.*split_log_root_mismatch"
    ):
        sac_calibrate(0.7, 6, "2pl", preflight_controls=controls | {"max_forms": 4}, **design)
    result = sac_calibrate(0.7, 6, "2pl", preflight_controls=controls, **design)
    assert len(result.preflight.curve.forms) > 4


def test_sac_calibrate_evaluation_controls_leave_scale_unchanged():
    first, second = (
        sac_calibrate(0.8, 20, evaluation_controls={"n_forms": n}, seed=1) for n in (50, 60)
    )
    assert first.c_star == second.c_star == pickle.loads(pickle.dumps(first)).c_star
    assert first.achieved_rho != second.achieved_rho


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"reliability_metric": "msem"}, "metric_mismatch"),
        ({"latent_params": {"mu": 0.1}}, "latent_specification_mismatch"),
        ({"resample_items": True}, "item_scope_mismatch"),
        ({"seed": 2}, "fixed_bank_beta_mismatch"),
    ],
)
def test_compare_eqc_sac_different_estimands_are_not_comparable(change, reason):
    eqc, same = eqc_calibrate(0.8, 20, seed=1), {"reliability_metric": "info", **FIXED}
    assert compare_eqc_sac(eqc, sac_calibrate(0.8, 20, **same, latent_params={"mu": 0})).agreement
    with pytest.warns(irtsim.CalibrationWarning, match=reason):
        comparison = compare_eqc_sac(eqc, sac_calibrate(0.8, 20, **same | change))
    assert (comparison.agreement, comparison.comparability_reasons) == (None, (reason,))
    assert comparison.diff_pct == pytest.approx(100 * abs(comparison.c_sac / eqc.c_star - 1))


def test_sac_result_diagnostics_match_trace_and_evaluation():
    controls = {"reliability_metric": "info", "c_bounds": (0.3, 3), "c_init": 3}
    result = sac_calibrate(0.8, 20, "2pl", step_params={"a": 30}, seed=1, **controls)
    trace, blocks = result.iteration_trace, result.achieved_distribution
    lower, upper = result.effective_bounds
    assert (lower, upper) == pytest.approx((0.3 * 10**0.01, 3 / 10**0.01))
    np.testing.assert_array_equal(result.trajectory, trace["c_raw"].clip(lower, upper))
    np.testing.assert_array_equal(result.evaluation_trajectory, [upper, *result.trajectory[:-1]])
    outside = (trace["c_raw"] < lower) | (trace["c_raw"] > upper)
    assert result.convergence.n_projections == outside.sum() > 0
    assert trace["projection_source"][0] == "branch_lower"
    assert result.convergence.sd_post_burn == pytest.approx(result.trajectory[150:].std(ddof=1))
    first_form = compute_reference_rho(result.items, {}, "info")
    assert result.representative_achieved_rho == pytest.approx(first_form, abs=1e-3)
    assert result.achieved_rho == pytest.approx(blocks.values.mean())
    assert blocks.quantiles[0.5] == pytest.approx(np.median(blocks.values))
    odds = blocks.values / (1 - blocks.values)
    assert result.achieved_mean_information == pytest.approx(odds.mean())
    assert result.M_final == 500 * len(blocks.values)


@pytest.mark.parametrize(
    "curve",
    [lambda x: 1 / np.cosh(x) ** 2, np.exp, lambda x: np.abs(x - 4.05), lambda x: np.exp(8 * x)],
    ids=["information", "its inverse", "a kink", "too steep for a series"],
)
def test_scale_series_any_integrand_is_exact_to_rounding(curve):
    nodes = np.linspace(-4, 4, 9)
    series = ScaleSeries(lambda c: curve(np.outer(c, nodes)), np.ones(9), 1.0)
    for scales in (np.linspace(0.91, 1.1, 7), np.array([1.0, 3.0])):
        expected = curve(np.outer(scales, nodes))
        np.testing.assert_allclose(series.evaluate_scales(scales), expected, rtol=1e-13)
    np.testing.assert_allclose(series.evaluate_scale(1.02), curve(1.02 * nodes[None]), rtol=1e-13)
    assert series.covers(1.1) and not series.covers(0.9)


def test_sac_calibrate_published_deterministic_generator_matches_eqc():
    beta = np.linspace(-2, 2, 15)
    form = {"item_source": "custom", "item_params": {"custom_params": {"beta": beta.tolist()}}}
    result = irtsim.sac_calibrate(0.6, 15, "rasch", preset="published", seed=1, **form)
    exact = irtsim.eqc_calibrate(0.6, items=irtsim.ItemBank(beta), reliability_metric="msem")
    assert result.c_star == pytest.approx(exact.c_star, rel=0.02)
