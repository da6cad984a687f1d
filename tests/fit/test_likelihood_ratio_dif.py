"""The likelihood-ratio test of DIF."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import kstest

from irtsim import InputError, fit_irt
from irtsim.fit.likelihood_ratio_dif import compute_likelihood_ratio_dif
from tests.fit.group_data import draw_groups


@pytest.mark.parametrize(
    ("anchors", "statistics", "first_p_value"),
    [
        (None, [4.532, 0.504, 3.405, 2.897, 1.443, 0.924, 2.042, 3.583], 0.104),
        (range(4, 9), [4.551, 0.019, 3.740, *[np.nan] * 5], 0.103),
    ],
)
def test_compute_likelihood_ratio_dif_matches_mirt(anchors, statistics, first_p_value):
    """mirt 1.46.1's DIF(which.par=c("a1", "d"), TOL=1e-7), under the schemes drop and add."""
    responses, groups = draw_groups("2pl", dif=0.6, missing_rate=0.1)
    test = compute_likelihood_ratio_dif(responses, "2pl", groups, anchor_items=anchors)
    assert_allclose(test.statistic, statistics, atol=1e-3)
    assert test.p_value[0] == pytest.approx(first_p_value, abs=1e-3)


@pytest.mark.parametrize("model", ["rasch", "2pl", "grm", "gpcm", "rsm"])
def test_compute_likelihood_ratio_dif_three_groups_match_separate_fits(model):
    responses, groups = draw_groups(model, sizes=(300, 200, 200), item_count=6, dif=1.0)
    options = {"groups": groups, "slope_prior": (0, 0.5)}
    equal = fit_irt(responses, model, **options)
    free = fit_irt(responses, model, anchor_items=range(2, 7), **options)
    for anchors in (None, range(2, 7)):
        test = compute_likelihood_ratio_dif(responses, model, anchor_items=anchors, **options)
        assert test.statistic[0] == pytest.approx(2 * (free.loglik - equal.loglik), abs=2e-3)
        assert test.df[0] == free.n_parameters - equal.n_parameters


def maximise_3pl_loglik(responses, groups, free_items):
    """Return the log-likelihood at the posterior mode, by BFGS and the Gauss-Hermite rule.

    `free_items` have a slope and an intercept in each group, but one lower asymptote.
    """
    nodes, weights = np.polynomial.hermite_e.hermegauss(61)
    weights = weights / weights.sum()
    tables = [np.unique(responses[groups == name], axis=0, return_counts=True) for name in "ab"]

    def compute_loglik_and_log_prior(position):
        (slope, intercept, link), (mean, sd) = position[:15].reshape(3, 5), position[15:17]
        guessing, loglik = expit(link), 0.0
        focal = np.array([slope, intercept])
        focal[:, free_items] += position[17:].reshape(2, -1)
        groups = (nodes, slope, intercept), (mean + sd * nodes, *focal)
        for (theta, a, d), (patterns, counts) in zip(groups, tables, strict=True):
            logits = np.outer(theta, a) + d
            log_incorrect = np.log1p(-guessing) - np.logaddexp(0, logits)
            log_correct = np.log(guessing + (1 - guessing) * expit(logits))
            by_node = np.exp(patterns @ log_correct.T + (1 - patterns) @ log_incorrect.T)
            loglik += counts @ np.log(by_node @ weights)
        return loglik, (4 * np.log(guessing) + 16 * np.log1p(-guessing)).sum()

    start = np.concatenate([np.repeat([1.0, 0.0, -1.4], 5), [0, 1], np.zeros(2 * len(free_items))])
    mode = minimize(lambda position: -sum(compute_loglik_and_log_prior(position)), start).x
    return compute_loglik_and_log_prior(mode)[0]


@pytest.mark.parametrize(("anchors", "other_free_items"), [(None, []), ([3, 4, 5], [1])])
def test_compute_likelihood_ratio_dif_3pl_shares_asymptotes(anchors, other_free_items):
    responses, groups = draw_groups("3pl", sizes=(900, 700), item_count=5, dif=0.6)
    test = compute_likelihood_ratio_dif(responses, "3pl", groups, anchor_items=anchors)
    equal = maximise_3pl_loglik(responses, groups, other_free_items)
    free = maximise_3pl_loglik(responses, groups, [0, *other_free_items])
    assert test.statistic[0] == pytest.approx(2 * (free - equal), abs=2e-3)
    assert test.df[0] == 2


def test_compute_likelihood_ratio_dif_under_impact_has_uniform_p_values():
    p_values = []
    for seed in range(30):
        responses, groups = draw_groups("2pl", seed=seed, sizes=(600, 300), item_count=10)
        p_values += [*compute_likelihood_ratio_dif(responses, "2pl", groups).p_value]
    assert kstest(p_values, "uniform").pvalue > 0.01


@pytest.mark.parametrize("model", ["grm", "gpcm"])
def test_compute_likelihood_ratio_dif_sparse_items_are_tested_only_if_nested(model):
    responses, groups = draw_groups(model)
    focal = responses[300:]
    focal[:, 0] = np.nan
    responses[:, 1] = 2
    focal[focal[:, 2] == 1, 2] = 2
    focal[focal[:, 3] == 3, 3] = 2
    test = compute_likelihood_ratio_dif(responses, model, groups)
    assert np.isnan(test.p_value).tolist() == [True, True, model == "gpcm", *[False] * 5]
    assert test.converged.all()
    assert test.df[3] == 4
    assert test.p_value[3] < 1e-6


def test_compute_likelihood_ratio_dif_only_link_is_not_tested():
    responses, groups = draw_groups("rasch")
    responses[:300, :3] = responses[300:, 4:] = np.nan
    assert np.isnan(compute_likelihood_ratio_dif(responses, "rasch", groups).statistic).all()


def test_compute_likelihood_ratio_dif_failed_fit_gives_no_test():
    responses, groups = draw_groups("2pl")
    test = compute_likelihood_ratio_dif(responses, "2pl", groups, anchor_items=[7, 8], max_iter=1)
    assert np.isnan(test.p_value).all()
    assert test.converged.tolist() == [False] * 6 + [True] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": ["a"] * 500}, "two or more groups"),
        ({"anchor_items": range(1, 9)}, "leaves none to test"),
        ({"anchor_items": []}, "not identified"),
    ],
)
def test_compute_likelihood_ratio_dif_invalid_design_raises(options, message):
    responses, groups = draw_groups("2pl")
    with pytest.raises(InputError, match=message):
        compute_likelihood_ratio_dif(responses, "2pl", **{"groups": groups} | options)
