"""A group's true reliability, under its own population, items and booklets."""

import math
from collections import Counter

import numpy as np

from irtsim.arrays import Floats, Mask
from irtsim.calibration.results import Calibration
from irtsim.kernel import Forms
from irtsim.populations import Population
from irtsim.reliability import Metric, find_metric
from irtsim.reliability.curve import ReliabilityEstimate
from irtsim.responses.missing import Missing
from irtsim.responses.scenario import Scenario
from irtsim.streams import Stream, create_keyed_generator

_MIN_DRAWS = 32
_RANDOM_FORMS = 256


def compute_group_reliability(
    calibration: Calibration,
    scenario: Scenario,
    group: str,
    population: Population,
    metric: str | None = None,
) -> ReliabilityEstimate:
    """Return the group's reliability and its Monte Carlo SE. The metric pools the booklets.

    It is averaged over draws of random forms, of random DIF, and of MCAR patterns if the metric
    has no formula for missing responses.
    """
    resolved_metric = find_metric(metric or calibration.metric)
    missing = scenario.missing or Missing()
    has_dif = scenario.dif_group == group
    if population == calibration.population and not has_dif and not scenario.has_missing_responses:
        return ReliabilityEstimate(calibration.reliability(resolved_metric.name), 0.0)
    masks = scenario.build_booklet_masks(calibration.form.names, group)
    response_rate = 1 - missing.mcar
    samples_mcar = (
        response_rate < 1 and resolved_metric.adjust_for_mcar(np.zeros(1), response_rate) is None
    )
    if samples_mcar:
        masks, response_rate = _draw_mcar_masks(masks, response_rate), 1.0
    forms = _draw_group_forms(
        calibration, scenario, has_dif, _MIN_DRAWS if samples_mcar else _RANDOM_FORMS
    )

    by_booklet, variance = _compute_booklet_reliabilities(
        forms, masks, population, resolved_metric, is_approximate=samples_mcar
    )
    if not len(by_booklet):
        return ReliabilityEstimate(math.nan, math.nan)
    by_form = resolved_metric.pool_booklets(by_booklet)
    if response_rate < 1:
        by_form = np.asarray(resolved_metric.adjust_for_mcar(by_form, response_rate))
    for sample in (by_form, by_booklet.mean(axis=1) if samples_mcar else by_form[:1]):
        variance += sample.var(ddof=1) / len(sample) if len(sample) > 1 else 0.0
    return ReliabilityEstimate(float(by_form.mean()), math.sqrt(variance))


def _compute_booklet_reliabilities(
    forms: Forms, masks: Mask, population: Population, metric: Metric, *, is_approximate: bool
) -> tuple[Floats, float]:
    """Reliability by booklet and form, where it is defined, and the error variance of its mean."""
    values, errors, counts = [], [], []
    for seed, (mask, count) in enumerate(Counter(map(tuple, masks.tolist())).items()):
        form = forms if all(mask) else forms.select_items(np.array(mask))
        if metric.is_bounded and metric.explain_undefined(population, form.n_items):
            continue
        curve = metric.create_population_curve(form, population, seed=seed)
        if is_approximate:
            curve = curve.to_approximate()
        rho, se = curve.estimate(1.0) if len(form) == 1 else (curve.evaluate_forms(1.0), 0.0)
        values.append(np.array(rho, ndmin=1))
        errors.append(se * count)
        counts.append(count)
    by_booklet = np.repeat(values, np.array(counts, int), axis=0)
    return by_booklet, (math.hypot(*errors) / max(len(by_booklet), 1)) ** 2


def _draw_group_forms(
    calibration: Calibration, scenario: Scenario, has_dif: bool, random_form_count: int
) -> Forms:
    rng, generator = create_keyed_generator(0, "realised forms"), calibration.generator
    forms = (
        generator.draw_forms(Stream(rng), random_form_count)
        if generator
        else calibration.form.forms
    )
    forms = forms.scaled(calibration.c_star)
    if not (has_dif and (dif := scenario.dif)):
        return forms
    noise = rng.standard_normal((max(len(forms), _MIN_DRAWS) if dif.sd else 1, forms.n_items))
    dif_items = dif.select_items(forms.beta, calibration.form.names)
    return forms.shifted(*dif.compute_item_changes(dif_items, forms.slope, noise))


def _draw_mcar_masks(masks: Mask, response_rate: float) -> Mask:
    """Draw masks of answered items. A Latin hypercube omits each item about equally often.

    A short test gets more draws: its reliability varies more between masks, and is cheaper.
    """
    draws = min(max(2 * _MIN_DRAWS, 2**15 // masks.shape[1] ** 2), 4096)
    rng = create_keyed_generator(0, "realised losses")
    count = len(masks) * math.ceil(draws / len(masks))
    ranks = rng.random((count, masks.shape[1])).argsort(axis=0)
    answered = np.tile(masks, (count // len(masks), 1))
    answered &= (ranks + rng.random(ranks.shape)) / count < response_rate
    return np.asarray(answered[answered.any(axis=1)])
