"""Stochastic approximation calibration (SAC): preflight, recursion, evaluation and diagnostics."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from irtsim.calibration.algorithm import SECONDS_PER_TERM, Algorithm
from irtsim.calibration.fixed_form import compute_sample_variance, draw_nodes, require_defined
from irtsim.calibration.population_reliability import compute_population_fields
from irtsim.calibration.results import Calibration, CalibrationResult, result_columns
from irtsim.calibration.roots import RootPolicy
from irtsim.calibration.sac.convergence import diagnose_convergence
from irtsim.calibration.sac.estimand import Estimand, count_required_forms
from irtsim.calibration.sac.evaluation import evaluate_scale
from irtsim.calibration.sac.initial_scale import choose_initial_scale
from irtsim.calibration.sac.preflight import Preflight, run_preflight
from irtsim.calibration.sac.recursion import Update, build_iteration_trace, run_robbins_monro
from irtsim.calibration.sac.result import SAC_COLUMNS, SacResult
from irtsim.calibration.sac.sampling import SAMPLING
from irtsim.calibration.settings import Preset, SacSettings
from irtsim.errors import CalibrationWarning, InputError
from irtsim.items import ItemBank, ItemGenerator, Source
from irtsim.options import collect_arguments, parse
from irtsim.reliability import find_metric
from irtsim.streams import Streams, resolve_seed

# The standard errors of reliability that determine the numbers of random forms.
_CALIBRATION_SE, _POPULATION_SE = 0.0008, 0.001
_POPULATION_FORM_BOUNDS = (100, 2_000)


def sac_calibrate(
    target_rho: float,
    n_items: int | None = None,
    model: str | None = None,
    *,
    n_categories: int | None = None,
    items: ItemBank | None = None,
    latent_shape: str | None = None,
    latent_params: Mapping[str, Any] | None = None,
    item_source: Source | None = None,
    item_params: Mapping[str, Any] | None = None,
    reliability_metric: str | None = None,
    c_init: float | Calibration | None = None,
    M_per_iter: int | None = None,
    M_pre: int | None = None,
    n_iter: int | None = None,
    burn_in: int | None = None,
    step_params: Mapping[str, float] | None = None,
    resample_items: bool | None = None,
    item_aggregation: str | None = None,
    preflight_controls: Mapping[str, Any] | None = None,
    evaluation_controls: Mapping[str, Any] | None = None,
    c_bounds: tuple[float, float] | None = None,
    root_policy: RootPolicy = "lowest_increasing",
    preset: Preset = "exact",
    seed: int | None = None,
    **options: Any,
) -> SacResult:
    """Find the scale c* for a target reliability by Robbins-Monro steps on fresh draws.

    Algorithm 2 of Lee (2026, arXiv:2512.16012). The metric is msem unless given, and forms are
    resampled unless `items` fixes one. An EQC result as `c_init` hands over its form, population
    and metric. It takes 300 steps of 500 draws; `SacSettings` lists every option.
    A run that does not converge warns, and says why in `status`.

    >>> result = sac_calibrate(0.8, 25, "2pl", resample_items=False, seed=1)
    >>> result.status, round(result.population_rho, 4)
    ('ok', 0.8)
    """
    settings = parse(SacSettings, collect_arguments(locals()))
    require_defined(settings.metric, settings.population, settings.n_items)
    seed = resolve_seed(settings.seed)
    streams = Streams(settings.streams, seed, settings.form_seed)
    estimand = _build_estimand(settings, streams)

    preflight = run_preflight(estimand, settings, streams.preflight)
    start = choose_initial_scale(settings, preflight)
    update = Update.from_settings(settings, preflight.slope)
    n_forms = _count_forms_per_step(estimand, settings, preflight)
    sampling = SAMPLING[estimand.metric.curve_type]
    batches = sampling.generate_steps(estimand, settings, preflight, streams.main, n_forms)
    trajectory = run_robbins_monro(batches, start.c, update, preflight.bounds)
    c_star = update.average_iterates(trajectory.c_updated)

    trace = build_iteration_trace(trajectory, start.c, update, preflight.bounds, settings.c_bounds)
    achieved = evaluate_scale(
        estimand, c_star, settings.evaluation_controls, preflight, streams.evaluation
    )
    population_fields = _compute_population_fields(estimand, c_star, preflight, streams)
    misses_target = settings.misses_target(
        population_fields["population_rho"], population_fields["population_se"]
    )
    convergence = diagnose_convergence(
        trace, c_star, achieved.mean, misses_target, preflight, settings
    )
    source = estimand.source
    result = SacResult(
        algorithm="sac",
        target_rho=settings.target_rho,
        c_star=c_star,
        achieved_rho=achieved.mean,
        achieved_se=achieved.se,
        metric=estimand.metric.name,
        model=settings.model,
        status=convergence.status,
        calibration_status=convergence.status,
        form=achieved.first_form or cast(ItemBank, source),
        population=estimand.population,
        generator=source if isinstance(source, ItemGenerator) else None,
        recipe=settings.generator,
        **population_fields,
        curve=population_fields["true_curve"],
        theta_var=estimand.variance,
        n_roots=preflight.n_roots,
        seed=seed,
        settings=settings,
        c_init=start.c,
        init_method=start.method,
        forms_per_iter=n_forms,
        iteration_trace=trace,
        preflight=preflight,
        achieved_distribution=achieved,
        convergence=convergence,
        rng_provenance=streams.provenance(),
    )
    if result.status != "ok":
        warnings.warn(result.message, CalibrationWarning, stacklevel=2)
    return result


def _build_estimand(settings: SacSettings, streams: Streams) -> Estimand:
    population, variance = settings.population, settings.population.variance
    if settings.latent_variance == "sample":
        variance = compute_sample_variance(draw_nodes(population, streams.main, settings.M_pre))
    source = (
        settings.generator if settings.resample_items else _resolve_fixed_form(settings, streams)
    )
    assert source is not None
    return Estimand(
        source,
        population,
        variance,
        settings.metric,
        settings.pooled,
        population.tail_rates if settings.tail_check == "analytic" else (math.inf, math.inf),
        stratified=settings.draws == "stratified",
        seed=streams.seed if settings.metric.curve_type.uses_seed else 0,
    )


def _resolve_fixed_form(settings: SacSettings, streams: Streams) -> ItemBank:
    start, generator = settings.c_init, settings.generator
    if isinstance(start, CalibrationResult) and generator and generator == start.recipe:
        return start.form
    form = (
        ItemBank.from_forms(generator.draw_forms(streams.form, 1)) if generator else settings.items
    )
    assert form is not None
    if not isinstance(start, Calibration):
        return form
    parameters = form.parameters | start.form.parameters
    for name in ("beta", "lambda_base", *parameters, "n_categories", "thresholds"):
        values, start_values = getattr(form, name), getattr(start.form, name)
        if not np.allclose(values, start_values, rtol=0, atol=1e-10, equal_nan=True):
            raise InputError(
                f"c_init: that result's form has other values of {name} than the item settings "
                "given here. Leave them out, or pass its c_star as a number"
            )
    return start.form


def _count_forms_per_step(estimand: Estimand, settings: SacSettings, preflight: Preflight) -> int:
    if not estimand.resamples:
        return 1
    if settings.forms_per_iter != "auto":
        return settings.forms_per_iter
    n_averaged_forms = count_required_forms(preflight.between_form_sd, _CALIBRATION_SE, 1)
    return math.ceil(n_averaged_forms / (settings.n_iter - settings.burn_in))


def _compute_population_fields(
    estimand: Estimand, c: float, preflight: Preflight, streams: Streams
) -> dict[str, Any]:
    """Return the result's fields that come from quadrature of the population."""
    min_forms, max_forms = _POPULATION_FORM_BOUNDS
    count = min(
        count_required_forms(preflight.between_form_sd, _POPULATION_SE, min_forms), max_forms
    )
    return compute_population_fields(
        estimand.create_population_curve(estimand.draw_forms(streams.truth, count)), c
    )


def _estimate_cost(settings: Mapping[str, Any]) -> tuple[float, float]:
    steps = settings["n_iter"]
    per_item = steps * settings["M_per_iter"] * SECONDS_PER_TERM
    if metric_seconds := find_metric(settings["reliability_metric"]).seconds:
        return metric_seconds * (200 if settings["resample_items"] else 30), per_item
    if settings["resample_items"]:
        return 0.1 + steps * 1e-4, per_item
    return 0.01 + steps * 4e-5, per_item / 10


SAC = Algorithm(
    "sac",
    "stochastic approximation calibration (SAC)",
    SacSettings,
    sac_calibrate,
    _estimate_cost,
    lambda: result_columns() | SAC_COLUMNS,
    is_iterative=True,
)
