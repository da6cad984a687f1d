"""Fits with groups or fixed items.

mirt's figures are from version 1.46.1, with TOL=1e-7 and 81 nodes on (−10, 10).
"""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from irtsim import InputError, ItemBank, fit_irt, score_responses
from tests.fit.group_data import compute_hessian, draw_groups, integrate_logliks

ANCHORS = range(3, 9)
BANK = ItemBank([0.1, 0.4, 0.7, 1], [1, 1.5, 0.8, 1.2], names=["item5", "item6", "item7", "item8"])
# multipleGroup(invariance=c(anchors, "free_means", "free_var"), SE=TRUE): the log-likelihood, the
# parameter count and BIC; the second group's mean and variance, with SEs; its first item's a and d.
MIRT_GROUPS = {
    "2pl": (-2198.9435, 22, 4534.6084, -0.34635, 1.48063, 0.15483, 0.47337, 1.03845, 0.52197),
    "rasch": (-2163.1395, 13, 4407.0689, -0.43002, 1.96167, 0.15420, 0.35416, 1.0, 0.65018),
    "grm": (-4196.6856, 42, 8654.3847, -0.37441, 1.83617, 0.14541, 0.44092, 0.83650, 1.24428),
    "gpcm": (-4116.0821, 42, 8493.1776, -0.40423, 1.81067, 0.13076, 0.34283, 0.71567, 0.86647),
}


@pytest.mark.parametrize("model", MIRT_GROUPS)
def test_fit_irt_groups_match_mirt(model):
    responses, groups = draw_groups(model, dif=0.6, missing_rate=0.1)
    fit = fit_irt(responses, model, groups=groups, anchor_items=ANCHORS)
    focal = fit.select_group("b")
    latent = fit.group_means, fit.group_variances, fit.group_means_se, fit.group_variances_se
    item = focal.slope[0], -focal.slope[0] * focal.thresholds[0, 0]
    actual = (fit.loglik, fit.n_parameters, fit.bic, *(values["b"] for values in latent), *item)
    assert fit.converged
    assert_allclose(actual, MIRT_GROUPS[model], atol=5e-4, rtol=0)
    assert fit.group_means["a"] == 0
    assert np.isnan(fit.group_means_se["a"])
    assert_allclose(focal.thresholds[2:], fit.thresholds[2:])


def test_fit_irt_fixed_items_match_mirt():
    responses, _ = draw_groups("2pl", dif=0.6, missing_rate=0.1)
    fit = fit_irt(responses, "2pl", fixed_items=BANK)
    latent = fit.latent_mean, fit.latent_variance, fit.latent_mean_se, fit.latent_variance_se
    assert_allclose(latent, [-0.21678, 0.89570, 0.06879, 0.16411], atol=1e-4)
    assert_allclose([fit.loglik, fit.aic], [-2207.8563, 4435.7126], atol=5e-4, rtol=0)
    assert_allclose([fit.slope[0], fit.slope_se[0]], [1.31982, 0.25426], atol=1e-4)
    assert_allclose([fit.slope[4:], fit.difficulty[4:]], [BANK.slope, BANK.beta])
    assert fit.fixed_items.tolist() == np.isnan(fit.difficulty_se).tolist() == [0] * 4 + [1] * 4


def test_fit_irt_rating_scale_groups_covariance_matches_numerical_hessian():
    responses, groups = draw_groups("rsm", sizes=(80, 60), item_count=3, missing_rate=0.1)
    fit = fit_irt(responses, "rsm", groups=groups, anchor_items=[2, 3])

    def compute_loglik(parameters):
        mean, *variances, focal_location, step1, step2 = parameters[:6]
        thresholds = parameters[6:, None] + [step1, step2, -step1 - step2]
        reference = integrate_logliks(responses[:80], np.ones(3), thresholds, 0, variances[0])
        thresholds[0] += focal_location - parameters[6]
        focal = integrate_logliks(responses[80:], np.ones(3), thresholds, mean, variances[1])
        return reference.sum() + focal.sum()

    focal = fit.select_group("b")
    steps = fit.thresholds[0, :2] - fit.difficulty[0]
    latent = [focal.latent_mean, *fit.group_variances.values()]
    estimates = np.array([*latent, focal.difficulty[0], *steps, *fit.difficulty])
    covariance = np.linalg.inv(-compute_hessian(compute_loglik, estimates))
    assert fit.n_parameters == len(estimates)
    assert fit.loglik == pytest.approx(compute_loglik(estimates), abs=1e-4)
    assert_allclose(fit.group_covariance[1:, 1:], covariance[:3, :3], atol=1e-4)
    errors = [focal.difficulty_se[0], *fit.difficulty_se]
    assert_allclose(errors, np.sqrt(covariance.diagonal()[[3, 6, 7, 8]]), atol=1e-4)


@pytest.mark.parametrize("model", ["rasch", "3pl", "rsm", ["3pl"] * 4 + ["grm"] * 4])
def test_fit_irt_one_group_equals_fit_without_groups(model):
    responses, _ = draw_groups(model if isinstance(model, str) else "3pl", missing_rate=0.1)
    expected = fit_irt(responses, model, slope_prior=(0, 0.5))
    fit = fit_irt(responses, model, groups=["x"] * 500, slope_prior=(0, 0.5))
    assert fit.flags == expected.flags
    for name in ("bic", "slope", "thresholds_se", "guessing_se", "group_covariance", "eap", "wle"):
        assert_allclose(getattr(fit, name), getattr(expected, name), atol=1e-5)


@pytest.mark.parametrize("model", ["rasch", "2pl", "pcm", "rsm", "grm"])
def test_fit_irt_items_fixed_at_their_estimates_reproduce_the_fit_on_any_scale(model):
    responses, _ = draw_groups(model)
    free = fit_irt(responses, model)
    estimates = free.to_item_bank()
    bank = ItemBank(
        thresholds=50 + 10 * estimates.thresholds[:3],
        lambda_base=estimates.slope[:3] / 10,
        family=estimates.family[:3],
    )
    fit = fit_irt(responses, model, fixed_items=bank)
    assert fit.converged
    assert fit.loglik == pytest.approx(free.loglik, abs=1e-3)
    assert_allclose((fit.thresholds - 50) / 10, free.thresholds, atol=1e-4)
    assert_allclose((fit.eap - 50) / 10, free.eap, atol=1e-4)
    assert np.isfinite(fit.thresholds_se[3:]).all()


def test_fit_irt_fixed_item_without_asymptote_keeps_none_under_3pl():
    responses, _ = draw_groups("2pl")
    responses[:, 7] = 0  # A fixed item counts even if its responses are constant.
    fit = fit_irt(responses, "3pl", fixed_items=BANK)
    assert_allclose(fit.guessing[4:], 0, atol=1e-80)
    assert fit.converged
    assert fit.n_parameters == 4 * 3 + 2


def test_fit_irt_chained_booklets_score_each_person_in_their_group():
    responses, groups = draw_groups("2pl", sizes=(300, 300, 300), item_count=12)
    responses[groups == "a", 6:] = responses[groups == "c", :6] = np.nan
    responses[groups == "b", :3] = responses[groups == "b", 9:] = np.nan
    order = np.random.default_rng(0).permutation(900)
    frame = pd.DataFrame(responses).iloc[order]
    labels = pd.Series(groups, dtype="category")  # Its rows are in another order than `frame`'s.
    fit = pickle.loads(pickle.dumps(fit_irt(frame, "2pl", groups=labels)))
    assert fit.flags == ("perfect_scores", "missing_responses")
    assert fit.group_means == pytest.approx(fit_irt(responses, "2pl", groups=groups).group_means)
    for name in "abc":
        group = fit.select_group(name)
        expected = score_responses(responses[groups == name], group.to_item_bank())
        for scores in (fit.to_frame().sort_index()[groups == name], group.to_frame().sort_index()):
            assert_allclose(scores, expected.to_frame(), atol=1e-5)
    assert fit.compute_loglik(frame, groups=labels).sum() == pytest.approx(fit.loglik, abs=1e-3)


def test_fit_irt_free_item_has_each_groups_categories():
    responses, groups = draw_groups("grm")
    responses[groups == "b", 0] = responses[groups == "b", 0].clip(max=2)
    responses[groups == "b", 1] = 0
    fit = fit_irt(responses, "grm", groups=groups, anchor_items=ANCHORS)
    focal = fit.select_group("b")
    assert fit.converged
    assert {"constant_items", "unequal_categories"} <= set(fit.flags)
    assert (fit.categories[0], focal.categories[0]) == ([0, 1, 2, 3], [0, 1, 2])
    assert np.isnan([fit.slope[1], focal.slope[1]]).tolist() == [False, True]


@pytest.mark.parametrize("model", ["rasch", "2pl"])
def test_fit_irt_group_with_perfect_anchors_is_not_converged(model):
    responses, groups = draw_groups(model)
    responses[groups == "b", 6:] = 1
    fit = fit_irt(responses, model, groups=groups, anchor_items=[7, 8], max_iter=120)
    assert "runaway_groups" in fit.flags
    assert not fit.converged


def test_fit_irt_group_intervals_cover():
    z_scores = []
    for seed in range(100):
        responses, groups = draw_groups("rasch", seed=seed, sizes=(300, 150), dif=0.5)
        fit = fit_irt(responses, "rasch", groups=groups, anchor_items=ANCHORS)
        errors = fit.group_means["b"] + 1.2 * 0.5, fit.group_sds["b"] - 1.2 * 1.3
        z_scores.append(np.divide(errors, [fit.group_means_se["b"], fit.group_sds_se["b"]]))
    assert_allclose(np.mean(z_scores, axis=0), 0, atol=0.3)
    assert_allclose(np.std(z_scores, axis=0), 1, atol=0.2)


def test_fit_irt_reference_group_is_first_text_lowest_number_or_first_category():
    responses, _ = draw_groups("rasch")
    for labels, expected in [
        (["y", "x"] * 250, ["y", "x"]),
        ([10.0, 2.0] * 250, ["2", "10"]),
        (pd.Categorical(["y", "x"] * 250), ["x", "y"]),
    ]:
        assert list(fit_irt(responses, groups=labels).group_means) == expected


GROUPS = np.repeat(["a", "b"], [300, 200])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"anchor_items": [1]}, "anchor_items needs groups"),
        ({"groups": GROUPS, "anchor_items": [9]}, "anchor_items: there is no item '9'"),
        ({"groups": GROUPS, "anchor_items": 3}, "anchor_items needs a list"),
        ({"groups": GROUPS, "anchor_items": []}, "group 'b' are not identified"),
        ({"groups": GROUPS, "anchor_items": np.ones(8, bool)}, "not a boolean mask"),
        ({"groups": GROUPS[1:]}, "a label for each of 500 persons"),
        ({"groups": [*GROUPS[1:], None]}, "person 500 has no label"),
        ({"groups": np.append(np.ones(499), np.nan)}, "person 500 has no label"),
        ({"groups": pd.Series([*GROUPS[1:], None], dtype="string")}, "person 500 has no label"),
        ({"groups": pd.Categorical(GROUPS, list("abc"))}, "group 'c' is empty"),
        ({"groups": range(500)}, "number of groups is 500"),
        ({"groups": GROUPS, "covariates": np.arange(500)}, "cannot be combined"),
        ({"fixed_items": [0.0]}, "must be an ItemBank"),
        ({"fixed_items": ItemBank([0], names=["Q1"])}, "no column for the item 'Q1'"),
        ({"fixed_items": ItemBank([0], guessing=0.2)}, "its lower asymptote is 0.2"),
        ({"fixed_items": ItemBank(thresholds=[[0, 1]], family="grm")}, "it is a grm item"),
        ({"fixed_items": BANK, "model": "rasch"}, "its slope differs from that of item5"),
    ],
)
def test_fit_irt_invalid_groups_or_fixed_items_raise(options, message):
    with pytest.raises(InputError, match=message):
        fit_irt(draw_groups("2pl")[0], **{"model": "2pl"} | options)


@pytest.mark.parametrize(
    ("reference_items", "focal_items", "message"),
    [
        (slice(4), slice(4, 8), "no anchor item whose responses vary links it to the group 'a'"),
        (slice(8), slice(0), "group 'b' is empty"),
        (slice(8), slice(1), "in the group 'b', a 2pl fit needs at least 3 items"),
    ],
)
def test_fit_irt_unidentified_group_design_raises(reference_items, focal_items, message):
    is_given = np.zeros((500, 8), bool)
    is_given[:300, reference_items] = is_given[300:, focal_items] = True
    with pytest.raises(InputError, match=message):
        fit_irt(np.where(is_given, draw_groups("2pl")[0], np.nan), "2pl", groups=GROUPS)
