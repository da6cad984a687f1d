"""Designs that leave a parameter unidentified are refused or flagged, and the others are fitted."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from irtsim import InputError, fit_irt
from irtsim.fit.identification import check_identification
from irtsim.kernel import find_model


def draw_responses(booklets, means=0.0, person_count=1200):
    """Return Rasch responses and each person's booklet. `means` are of ability, by booklet."""
    rng = np.random.default_rng(0)
    item_count = max(map(max, booklets)) + 1
    booklet = np.arange(person_count) % len(booklets)
    theta = rng.normal(np.broadcast_to(means, len(booklets))[booklet])
    responses = 1.0 * (rng.random((person_count, item_count)) < expit(theta[:, None]))
    masks = np.array([np.isin(range(item_count), items) for items in booklets])
    return np.where(masks[booklet], responses, np.nan), booklet


UNLINKED = [range(4), range(4, 8)]
LINKED = [range(5), range(4, 9)]


@pytest.mark.parametrize("model", ["rasch", "2pl", "grm"])
def test_fit_irt_unlinked_groups_refuses_and_names_the_covariate(model):
    responses, booklet = draw_responses(UNLINKED, [0, 1])
    covariates = pd.DataFrame({"age": np.arange(1200) % 7, "group": booklet})
    with pytest.raises(InputError, match=r"effect of group is not identified.*items 1, 2, 3, 4;"):
        fit_irt(responses, model, covariates=covariates)


def test_fit_irt_confounded_combination_of_covariates_refuses():
    responses, booklet = draw_responses(UNLINKED)
    noise = np.random.default_rng(1).normal(size=1200)
    with pytest.raises(InputError, match="not identified"):
        fit_irt(responses, covariates=np.c_[noise, noise + booklet])


def test_fit_irt_constant_linking_item_refuses():
    responses, booklet = draw_responses(LINKED)
    responses[:, 4] = 1
    with pytest.raises(InputError, match="another items 6, 7, 8, 9"):
        fit_irt(responses, covariates=booklet)


def test_fit_irt_one_linking_item_recovers_the_effect():
    responses, booklet = draw_responses(LINKED, [0, 1])
    fit = fit_irt(responses, covariates=booklet)
    assert fit.converged
    assert fit.coefficients[0] == pytest.approx(1, abs=0.35)


def test_fit_irt_covariate_crossed_with_unlinked_booklets_recovers_the_effect():
    responses, booklet = draw_responses(UNLINKED * 2, [0, 0, 1, 1])
    fit = fit_irt(responses, "2pl", covariates=booklet >= 2)
    assert fit.converged
    assert fit.coefficients[0] == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("model", ["rasch", "2pl"])
@pytest.mark.parametrize("correct_items", [slice(4, 5), slice(4, 9)])
def test_fit_irt_group_with_perfect_linking_items_flags_runaway(model, correct_items):
    responses, booklet = draw_responses([range(9), range(4, 9)], person_count=400)
    responses[booklet == 0, correct_items.stop :] = np.nan
    responses[booklet == 1, correct_items] = 1
    fit = fit_irt(responses, model, covariates=booklet)
    assert not fit.converged
    assert "runaway_coefficients" in fit.flags


def test_fit_irt_large_finite_effect_converges():
    responses, booklet = draw_responses([range(8)] * 11, np.arange(-5, 6))
    fit = fit_irt(responses, covariates=booklet)
    assert fit.converged
    assert fit.coefficients[0] == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("booklets", "model", "message"),
    [
        ([[0], [1], [2], [3]], "rasch", "no person answered two items"),
        ([[0], [1], [2], [3]], "pcm", "no person answered two items"),
        ([[0], [1], [2], [3]], "2pl", "both item 1 and any other"),
        ([[0, 1, 2], [3, 4]], "2pl", "both items 4, 5 and any other"),
        ([[0, 1], [1, 2], [2, 3], [3, 0]], "2pl", "only products of slopes"),
    ],
)
def test_fit_irt_too_few_items_per_person_refuses(booklets, model, message):
    with pytest.raises(InputError, match=message):
        fit_irt(draw_responses(booklets)[0], model)


def test_check_identification_random_designs_agrees_with_jacobian_rank():
    """The log of a pair's covariance is the sum of its two log loadings, which is linear."""
    rng, model, outcomes = np.random.default_rng(2), find_model("2pl")[1], set()
    for _ in range(200):
        pairs = np.array([rng.permutation(6) < 2 for _ in range(rng.integers(4, 10))])
        pairs = pairs[:, pairs.any(axis=0)]
        item_count = pairs.shape[1]
        if item_count < 3:
            continue
        try:
            check_identification(pairs, model, None, None, np.zeros(item_count, bool))
            accepted = True
        except InputError:
            accepted = False
        assert accepted == (np.linalg.matrix_rank(1.0 * pairs) == item_count)
        outcomes.add(accepted)
    assert outcomes == {False, True}
