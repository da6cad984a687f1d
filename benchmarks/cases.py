"""The library workloads, each with its plain NumPy and its R counterpart."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import irtsim
from benchmarks import baseline, reference
from benchmarks.designs import compute_reference_rho

STEPS = {"n_iter": 1000, "M_per_iter": 1000}
R_STEPS = "n_iter=1000L, M_per_iter=1000L"
R_LOAD = "library(IRTsimrel); stopifnot(requireNamespace('TAM'))"
# R's side of the fixtures below. `seed` changes with each repetition on both sides.
R_SETUP = """
theta <- rnorm(20000); beta <- rnorm(40); lambda <- rlnorm(40, 0, 0.3)
form <- function(n) eqc_calibrate(0.8, n, "2pl", c_bounds=c(0.05, 20), M=1000L, seed=1)
forms <- list("5"=form(5), "40"=form(40), "500"=form(500))
answers <- function(n) simulate_response_data(forms[["40"]], n, seed=1)$response_matrix
data <- list("100"=answers(100), "1000"=answers(1000), "20000"=answers(20000))
"""


@dataclass(frozen=True)
class Case:
    name: str
    run: Callable
    """Takes a seed. A new seed draws a new form, so no repetition reuses another's scan."""
    numpy: Callable | None = None
    r: str | None = None
    target: float | None = None
    """The minimum speed ratio to R that the project aims for."""
    error: Callable | None = None
    """Takes the result, and returns its distance from the reference value."""


def _make_error_function(design):
    def compute_error(result):
        if result.generator is not None:
            return abs(result.population_rho - result.target_rho)
        return abs(compute_reference_rho(result.items, design, result.metric) - result.target_rho)

    return compute_error


def _format_r_fit(n_persons):
    model = f'TAM::tam.mml.2pl(data[["{n_persons}"]], verbose=FALSE)'
    return f"TAM::tam.wle({model}, progress=FALSE)"


def _fit_and_score(responses, model):
    fit = irtsim.fit_irt(responses, model)
    return fit.eap_reliability, fit.wle_reliability


def _make_simulator(n_items, model="2pl"):
    return partial(irtsim.simulate_response_data, irtsim.eqc_calibrate(0.8, n_items, model, seed=1))


def build_target_cases():
    """The rows of the project's speed targets: 2PL, 40 items."""
    theta = irtsim.sim_latent(20_000, seed=1).theta
    bank = irtsim.sim_item_params(40, "2pl", seed=1).bank()
    slope = bank.lambda_base
    beta = bank.beta
    simulate = _make_simulator(40)
    information = np.exp(reference.log_information(theta, slope, beta, bank.guessing)).mean()
    data = simulate(1000, seed=1).responses
    r_eqc = 'eqc_calibrate(0.8, 40, "2pl", M=20000L, seed=seed)'
    yield Case(
        "Kernel, 20,000 abilities",
        lambda seed: irtsim.compute_rho_tilde(1, theta, beta, slope, 1),
        lambda seed: baseline.compute_rho(1, theta, slope, beta),
        "compute_rho_tilde(1, theta, beta, lambda, 1)",
        30,
        lambda rho: abs(rho - information / (1 + information)),
    )
    for name, settings, target in [
        ("default", {}, 100),
        ("published, M = 20,000", {"preset": "published", "M": 20_000}, 20),
    ]:
        run = partial(_call_with_seed, irtsim.eqc_calibrate, (0.8, 40, "2pl"), settings)
        yield Case(f"EQC, {name}", run, baseline.run_eqc, r_eqc, target, _make_error_function({}))
    for name, resample, target in [("fixed form", False, 20), ("a fresh form each step", True, 15)]:
        for metric in ("info", "msem"):
            settings = {
                **STEPS,
                "reliability_metric": metric,
                "resample_items": resample,
                "forms_per_iter": 1,
            }
            yield Case(
                f"SAC, {name}, {metric}",
                partial(_call_with_seed, irtsim.sac_calibrate, (0.8, 40, "2pl"), settings),
                partial(baseline.run_sac, resample=resample),
                f'sac_calibrate(0.8, 40, "2pl", reliability_metric="{metric}", {R_STEPS}, '
                f"resample_items={str(resample).upper()}, seed=seed)",
                target,
                _make_error_function({}),
            )
    yield Case(
        "rho_curve, 50 scales",
        lambda seed: irtsim.rho_curve(n_items=40, model="2pl", seed=seed),
        baseline.compute_curve,
        'rho_curve(n_items=40, model="2pl", seed=seed, plot=FALSE)',
        50,
        lambda curve: abs(
            curve.rho_bar[25] - compute_reference_rho(curve.form.scaled(curve.c[25]), {}, "msem")
        ),
    )
    yield Case(
        "Responses, 100,000 persons",
        lambda seed: simulate(100_000, seed=seed),
        baseline.simulate_responses,
        'simulate_response_data(forms[["40"]], 100000, seed=seed)',
        10,
    )
    yield Case(
        "2PL fit with EAP and WLE, 1,000 persons",
        lambda seed: _fit_and_score(data, "2pl"),
        lambda seed: baseline.fit_2pl(data.astype(float)),
        _format_r_fit(1000),
        5,
    )


def _call_with_seed(function, arguments, settings, seed):
    return function(*arguments, **settings, seed=seed)


def build_design_cases():
    """Each calibrator at equal settings. IRTsimrel 0.2.0 has no 3PL, and no msem under EQC."""
    difficulty = np.random.default_rng(1).normal(0, 1.3, 4000)
    pool = irtsim.DifficultyPool(np.arange(4000) // 40, difficulty, 0.1)
    pooled = {"item_source": "irw", "item_params": {"difficulty_params": {"pool": pool}}}
    designs = {
        "5 items": (5, "2pl", {}, ""),
        "500 items": (500, "2pl", {}, ""),
        "Rasch": (25, "rasch", {}, ""),
        "3PL": (40, "3pl", {}, None),
        "skewed": (40, "2pl", {"latent_shape": "skew_pos"}, ', latent_shape="skew_pos"'),
        "heavy-tailed": (40, "2pl", {"latent_shape": "heavy_tail"}, ', latent_shape="heavy_tail"'),
        "bimodal": (40, "2pl", {"latent_shape": "bimodal"}, ', latent_shape="bimodal"'),
        "pooled": (40, "2pl", pooled, ""),  # R needs its irw package for this, so draws normals.
    }
    fixed = {**STEPS, "resample_items": False}
    r_fixed = f"{R_STEPS}, resample_items=FALSE"
    runs = {
        "EQC": ("eqc", {}, "M=20000L"),
        "EQC published": ("eqc", {"preset": "published", "M": 20_000}, "M=20000L"),
        "SAC msem": ("sac", fixed, r_fixed),
        "SAC info": (
            "sac",
            {**fixed, "reliability_metric": "info"},
            f'{r_fixed}, reliability_metric="info"',
        ),
        "SAC info published": (
            "sac",
            {**fixed, "reliability_metric": "info", "preset": "published"},
            f'{r_fixed}, reliability_metric="info"',
        ),
    }
    for run, (algorithm, settings, r_settings) in runs.items():
        for name, (n_items, model, design, r_design) in designs.items():
            if (run, name) == ("SAC msem", "heavy-tailed"):
                continue
            target = 0.5 if n_items == 5 else 0.7
            settings = {**settings, "c_bounds": (0.05, 20)}
            r = (
                f'{algorithm}_calibrate({target}, {n_items}, "{model}", {r_settings}{r_design}, '
                "c_bounds=c(0.05, 20), seed=seed)"
            )
            calibrate = getattr(irtsim, f"{algorithm}_calibrate")
            run_case = partial(
                _call_with_seed, calibrate, (target, n_items, model), settings | design
            )
            has_r_counterpart = r_design is not None
            yield Case(
                f"{run}, {name}",
                run_case,
                None,
                r if has_r_counterpart else None,
                10 if has_r_counterpart else None,
                _make_error_function(design),
            )


def build_function_cases():
    eqc = irtsim.eqc_calibrate(0.8, 40, "2pl", seed=1)
    sac = irtsim.sac_calibrate(0.8, c_init=eqc, seed=1)
    simple = {
        "SAC, all defaults": (
            irtsim.sac_calibrate,
            (0.8, 40, "2pl"),
            {},
            'sac_calibrate(0.8, 40, "2pl", seed=seed)',
        ),
        "EQC, msem, skewed 3PL": (
            irtsim.eqc_calibrate,
            (0.6, 40, "3pl"),
            {"reliability_metric": "msem", "latent_shape": "skew_pos"},
            None,
        ),
        "check_feasibility": (
            irtsim.check_feasibility,
            (40, "2pl"),
            {},
            'check_feasibility(40, "2pl", seed=seed, verbose=FALSE)',
        ),
        "sim_latent, 1,000,000": (
            irtsim.sim_latent,
            (1_000_000, "bimodal"),
            {},
            'sim_latentG(1e6, "bimodal", seed=seed)',
        ),
        "sim_item_params, 1,000 forms": (
            irtsim.sim_item_params,
            (40, "2pl"),
            {"n_forms": 1000},
            'sim_item_params(40, "2pl", n_forms=1000L, seed=seed)',
        ),
    }
    for name, (function, arguments, settings, r) in simple.items():
        target = 25 if function is irtsim.sac_calibrate else None
        yield Case(
            name, partial(_call_with_seed, function, arguments, settings), r=r, target=target
        )
    yield Case("compare_eqc_sac", lambda seed: irtsim.compare_eqc_sac(eqc, sac))
    yield Case("compute_apc_init", lambda seed: irtsim.compute_apc_init(0.8, 40))
    theta = irtsim.sim_latent(1_000_000, seed=1).theta
    yield Case(
        "compute_rho_both, 1,000,000 abilities, 3PL",
        lambda seed: irtsim.compute_rho_both(1, theta, eqc.beta_vec, eqc.lambda_base, guessing=0.2),
    )
    for n_persons, n_items in [(100, 5), (10_000, 500), (1_000_000, 40)]:
        yield Case(
            f"Responses, {n_persons:,} x {n_items}",
            partial(_call_with_seed, _make_simulator(n_items), (n_persons,), {}),
            partial(baseline.simulate_responses, n_persons=n_persons, n_items=n_items),
            f'simulate_response_data(forms[["{n_items}"]], {n_persons}, seed=seed)',
        )
    fits = [
        ("2pl", 100, 40),
        ("2pl", 20_000, 40),
        ("2pl", 2000, 500),
        ("rasch", 1_000_000, 40),
        ("3pl", 2000, 40),
    ]
    for model, n_persons, n_items in fits:
        data = _make_simulator(n_items, model)(n_persons, seed=1).responses
        yield Case(
            f"Fit, {model}, {n_persons:,} x {n_items}",
            lambda seed, data=data, model=model: _fit_and_score(data, model),
            r=_format_r_fit(n_persons) if (model, n_items) == ("2pl", 40) else None,
        )
