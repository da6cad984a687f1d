"""What every registered family, metric and algorithm must do. Registering one tests it."""

import numpy as np
import pytest
from scipy import stats

import irtsim
from irtsim.calibration.registry import ALGORITHMS
from irtsim.kernel import (
    FAMILIES,
    PARAMETERS,
    Family,
    Forms,
    InformationEvaluator,
    list_model_names,
)
from irtsim.reliability import METRICS

THETA = np.linspace(-5, 5, 41)


@pytest.fixture(
    params=[(family, model) for family in FAMILIES.values() for model in family.models],
    ids=lambda pair: pair[1].name,
)
def block(request):
    family, model = request.param
    rng = np.random.default_rng(1)
    thresholds = rng.normal(size=(1, 6, min(family.most_categories, 4) - 1))
    if model.common_steps:
        thresholds = thresholds[:, :1] + rng.normal(size=(1, 6, 1))
    if family.ordered:
        thresholds.sort()
    parameters = {
        parameter.name: np.full(
            (1, 6),
            parameter.prior.mode if model.has_parameter(parameter.name) else parameter.default,
        )
        for parameter in family.declared_parameters
    }
    return family(rng.lognormal(0, 0.4, (1, 6)), thresholds, frozendict(parameters))


def compute_probabilities(block, theta):
    return np.exp(block.log_probabilities(block.compute_logits(theta), **block.first_parameters))


def differentiate_probabilities(block, theta, h=1e-4):
    low, middle, high = (compute_probabilities(block, theta + step) for step in (-h, 0, h))
    return middle, (high - low) / (2 * h), (high - 2 * middle + low) / h**2


def test_compute_survival_any_model_matches_probabilities_and_increases(block):
    p = compute_probabilities(block, THETA)
    assert p.sum(axis=0) == pytest.approx(1, abs=1e-14)
    survival = block.compute_survival(block.compute_logits(THETA), **block.first_parameters)
    np.testing.assert_allclose(survival, 1 - p.cumsum(axis=0)[:-1], atol=1e-14)
    assert (np.diff(survival, axis=1) >= 0).all()


def test_log_odds_slopes_any_model_match_finite_differences(block):
    z, parameters, h = block.compute_logits(THETA), block.first_parameters, 1e-5

    def compute_log_odds(z, **changes):
        log_p = block.log_probabilities(z, **parameters | changes)
        return log_p[1:] - log_p[0]

    steps = h * np.eye(len(z))[:, :, None, None]
    differences = [compute_log_odds(z + step) - compute_log_odds(z - step) for step in steps]
    for name in block.active_parameters:
        link = PARAMETERS[name].link
        upper, lower = (link.invert(link.apply(parameters[name]) + step) for step in (h, -h))
        assert (upper - lower) / (2 * h) == pytest.approx(link.compute_derivative(parameters[name]))
        differences.append(
            compute_log_odds(z, **{name: upper}) - compute_log_odds(z, **{name: lower})
        )
    expected = np.array(differences) / (2 * h)
    np.testing.assert_allclose(block.log_odds_slopes(z, **parameters), expected, 1e-6, 1e-7)


def test_compute_warm_terms_any_model_match_their_definitions(block):
    p, first, second = differentiate_probabilities(block, THETA)
    expected = (first**2 / p).sum(axis=0)
    probe, slope = InformationEvaluator(Forms((block,)), THETA), block.slope[0]
    np.testing.assert_allclose(probe.information()[0], expected.sum(axis=1), rtol=1e-6)
    z = block.compute_logits(THETA)
    *_, information, warm_h = block.compute_warm_terms(z, **block.first_parameters)
    np.testing.assert_allclose(slope**2 * information, expected, atol=1e-7)
    np.testing.assert_allclose(slope**3 * warm_h, (first * second / p).sum(axis=0), atol=1e-5)


def test_log_information_overridden_for_speed_matches_the_base_class(block):
    z, parameters = block.compute_logits(4 * THETA), block.first_parameters
    expected = Family.log_information(block, z, **parameters)
    np.testing.assert_allclose(block.log_information(z, **parameters), expected, atol=1e-9)
    summed = np.log((block.slope[0] ** 2 * np.exp(expected)).sum(axis=1))
    np.testing.assert_allclose(
        InformationEvaluator(Forms((block,)), 4 * THETA).log_information()[0], summed, atol=1e-9
    )


def test_tail_slopes_any_model_match_the_decay_of_information(block):
    form = Forms((block,))
    tails = InformationEvaluator(form, np.array([-3001.0, -3000, 3000, 3001])).log_information()[0]
    assert [tails[1] - tails[0], tails[2] - tails[3]] == pytest.approx(np.ravel(form.tail_slopes))


def test_draw_any_model_matches_the_category_probabilities(block):
    theta, responses = np.full(20_000, 0.3), np.empty((20_000, 6), np.int32)
    Forms((block,)).draw_responses(
        theta, np.random.default_rng(2).random(responses.shape), responses
    )
    for column, p in zip(responses.T, compute_probabilities(block, theta[:1])[:, 0].T, strict=True):
        assert stats.chisquare(np.bincount(column, minlength=len(p)), 20_000 * p).pvalue > 1e-4


def test_forms_transformations_any_model_keep_every_parameter(block):
    form, theta = Forms((block,)), np.array([-0.7, 1.1])
    expected = compute_probabilities(block, theta)
    is_selected = np.arange(6) % 2 == 1
    shifted = form.shifted(np.full((3, 6), 0.5), np.ones((3, 6)))
    for transformed, abilities, items in [
        (form[:1], theta, slice(None)),
        (form.select_items(is_selected), theta, is_selected),
        (form.scaled(2.0).scaled(0.5), theta, slice(None)),
        (form.standardised(1.0, 2.0), (theta - 1) / 2, slice(None)),
        (shifted[2:], theta + 0.5, slice(None)),
        (irtsim.ItemBank.from_forms(shifted, 2).scaled(1.0).forms, theta + 0.5, slice(None)),
    ]:
        actual = compute_probabilities(transformed.blocks[0], abilities)
        np.testing.assert_allclose(actual, expected[..., items], atol=1e-14)


@pytest.mark.parametrize("model", list_model_names())
@pytest.mark.parametrize("metric", METRICS)
def test_calibrators_any_metric_and_model_reach_the_target(metric, model):
    design = {"n_items": 7, "model": model, "reliability_metric": metric, "seed": 1}
    rho_range = getattr(irtsim.check_feasibility(**design, c_bounds=(0.3, 3)), metric).rho_range
    target = 0.3 * rho_range[0] + 0.7 * rho_range[1]
    eqc = irtsim.eqc_calibrate(target, **design)
    expected = pytest.approx(target, abs=1e-7 + 4 * eqc.population_se)
    assert getattr(eqc, METRICS[metric].column) == expected
    assert eqc.to_record()[METRICS[metric].column] == expected
    curve = irtsim.rho_curve([eqc.c_star], **design)
    assert curve.reliability(metric)[0] == expected
    sac = irtsim.sac_calibrate(target, c_init=eqc, n_iter=40, seed=2)
    assert sac.status == "ok"
    assert sac.achieved_rho == pytest.approx(
        sac.population_rho, abs=5 * (sac.achieved_se + sac.population_se) + 1e-7
    )


@pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)
def test_to_record_any_algorithm_has_only_declared_columns(algorithm):
    arguments = {"target_rho": 0.6, "n_items": 9, "seed": 1}
    result = algorithm.run(
        **{name: arguments[name] for name in algorithm.arguments & set(arguments)}
    )
    assert set(result.to_record()) <= {"status", "message", *algorithm.columns()}
    assert isinstance(result, irtsim.Calibration) == algorithm.finds_scale


def test_check_feasibility_with_eqc_arguments_agrees_and_comparison_is_symmetric():
    arguments = {"n_items": 9, "reliability_metric": "msem", "root_policy": "lowest_any", "seed": 1}
    eqc = irtsim.eqc_calibrate(0.5, **arguments)
    assert irtsim.check_feasibility(target_rho=0.5, **arguments).msem.roots[0].c == eqc.c_star
    sac = irtsim.sac_calibrate(0.5, c_init=eqc, seed=2)
    assert irtsim.compare_eqc_sac(sac, eqc) == irtsim.compare_eqc_sac(eqc, sac)
    assert irtsim.compare_eqc_sac(sac, eqc).c_eqc == eqc.c_star
