"""Graded and partial-credit items in the calibrators, against the independent reference."""

import numpy as np
import pytest

import irtsim
from benchmarks.reference import Law
from benchmarks.score_reference import compute_reliability
from irtsim import InputError, ItemBank, eqc_calibrate, fixed_scale, sim_item_params
from irtsim.reliability import METRICS

MIXED = ItemBank(
    thresholds=[[-1, 0, 1], [0.2], [1.5, -0.5, 0.1], [-0.7], [-2, 0.5]],
    lambda_base=[1.4, 0.9, 0.8, 1.2, 1.0],
    guessing=[0, 0.2, 0, 0, 0],
    family=["grm", "logistic", "gpcm", "logistic", "grm"],
)


@pytest.mark.parametrize("metric", METRICS)
def test_eqc_calibrate_mixed_form_reaches_the_target_of_any_metric(metric):
    result = eqc_calibrate(0.6, items=MIXED, reliability_metric=metric, latent_shape="skew_pos")
    assert result.model == "mixed"
    assert compute_reliability(metric, result.items, Law("skew_pos")) == pytest.approx(
        0.6, abs=1e-7
    )


@pytest.mark.parametrize("metric", ["info", "msem", "eap", "wle"])
def test_fixed_scale_steep_reversed_steps_match_the_reference(metric):
    steps = np.add.outer(np.linspace(-1, 1, 6), [1.5, 0.5, -0.5, -1.5])
    bank = ItemBank(thresholds=steps, lambda_base=np.linspace(1, 2, 6), family="gpcm")
    expected = compute_reliability(metric, bank, Law())
    assert fixed_scale(items=bank).reliability(metric) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("family", ["grm", "gpcm"])
def test_msem_minimum_slope_at_the_tail_rate_diverges(family):
    bank = ItemBank(thresholds=[[-1, 0, 1]] * 2, lambda_base=[1, 3], family=family)
    below, above = (fixed_scale(c, items=bank, latent_shape="skew_pos") for c in (1.9, 2.0))
    assert below.rho_bar == pytest.approx(
        compute_reliability("msem", below.items, Law("skew_pos")), abs=1e-8
    )
    assert above.rho_bar == 0


@pytest.mark.parametrize("family", ["grm", "gpcm"])
def test_polytomous_family_two_categories_equals_the_2pl(family):
    logistic_result = fixed_scale(1.2, 8, "2pl", seed=1)
    polytomous_result = fixed_scale(1.2, 8, family, n_categories=2, seed=1)
    for metric in METRICS:
        assert polytomous_result.reliability(metric) == pytest.approx(
            logistic_result.reliability(metric), abs=1e-9
        )
    one, other = (
        irtsim.simulate_response_data(r, 300, seed=2).responses
        for r in (logistic_result, polytomous_result)
    )
    np.testing.assert_array_equal(one, other)
    fits = irtsim.fit_irt(one, "2pl"), irtsim.fit_irt(one, family)
    for name in ("slope", "difficulty", "difficulty_se", "wle"):
        np.testing.assert_allclose(*(getattr(fit, name) for fit in fits), atol=1e-4)


def test_eqc_calibrate_mixed_case_names_are_accepted():
    mixed_case = eqc_calibrate(0.8, 6, "GRM", reliability_metric="Alpha", seed=1)
    assert (
        mixed_case.settings
        == eqc_calibrate(0.8, 6, "grm", reliability_metric="alpha", seed=1).settings
    )


def test_sim_item_params_threshold_params_set_the_offsets():
    def draw_offsets(model, **settings):
        forms = sim_item_params(30, model, n_categories=4, threshold_params=settings, seed=1)
        return forms.bank().thresholds - forms.bank().beta[:, None]

    assert (np.diff(draw_offsets("grm", sd=3)) > 0).all()
    assert (np.diff(draw_offsets("gpcm", sd=3)) < 0).any()
    assert np.ptp(draw_offsets("pcm", shared=True), axis=0) == pytest.approx(0, abs=1e-12)
    np.testing.assert_allclose(
        draw_offsets("grm", spacing=0.5, sd=0), [[-0.5, 0, 0.5]] * 30, atol=1e-12
    )
    np.testing.assert_allclose(
        draw_offsets("gpcm", offsets=[1, -1, 0]), [[1, -1, 0]] * 30, atol=1e-12
    )
    difficulties = sim_item_params(30, "2pl", seed=1).bank().beta
    np.testing.assert_allclose(
        sim_item_params(30, "grm", seed=1).bank().beta, difficulties, atol=1e-12
    )


@pytest.mark.parametrize("preset", ["exact", "published"])
def test_sac_calibrate_random_graded_forms_reaches_the_target(preset):
    result = irtsim.sac_calibrate(0.8, 8, "grm", n_categories=4, preset=preset, seed=1)
    forms = sim_item_params(8, "grm", n_categories=4, n_forms=300, seed=2)
    reliabilities = [
        fixed_scale(result.c_star, items=forms.bank(i + 1)).rho_bar for i in range(300)
    ]
    assert np.mean(reliabilities) == pytest.approx(0.8, abs=0.006 if preset == "exact" else 0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ItemBank(thresholds=[[0, 1], [1, 0]], family="grm"), "'item2'.*must increase"),
        (lambda: ItemBank(thresholds=[[0, 1]]), "'item1'.*give its family"),
        (lambda: ItemBank(thresholds=[[0, 1]], guessing=0.2, family="gpcm"), "guessing"),
        (lambda: eqc_calibrate(0.8, 10, "2pl", n_categories=5), "n_categories needs"),
        (lambda: eqc_calibrate(0.8, 10, "mixed"), "cannot be generated"),
        (lambda: irtsim.score_responses([[3, 1, 3, 2, 0]], MIXED), "has 2 on item 4"),
    ],
)
def test_polytomous_items_invalid_input_raises_with_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
