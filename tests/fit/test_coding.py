"""`score_responses` never scores data coded from 1 as if they were coded from 0."""

import numpy as np
import pytest

from irtsim import InputError, ItemBank, read_items, score_responses
from irtsim.arrays import expit

SLOPES = np.array([2.6, 3.1, 2.2, 2.9])
THRESHOLDS = np.array([[0.1], [0.3], [-0.2], [0.4]]) + np.array([0, 0.7, 1.4, 2.2])


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    """Four graded items of five categories, and two right-or-wrong items after the first."""
    rows = [f"S{i + 1},GR,{SLOPES[i]}," + ",".join(map(str, THRESHOLDS[i])) for i in range(4)]
    rows[1:1] = ["D1,GR,1.5,0,,,", "D2,GR,1.5,0,,,"]
    path = tmp_path_factory.mktemp("coding") / "bank.csv"
    path.write_text("\n".join(["item,model,a,cb1,cb2,cb3,cb4", *rows]))
    return read_items(path)


GRADED = np.array([True, False, False, True, True, True])


def draw_categories(seed, person_count=30, mean=0.0):
    """Return categories from 0 in which nobody chose a graded item's top category."""
    rng = np.random.default_rng(seed)
    theta, categories = rng.normal(mean, size=(person_count, 1)), np.zeros((person_count, 6))
    at_least = expit(SLOPES[:, None] * (theta[..., None] - THRESHOLDS[:, :3]))
    categories[:, GRADED] = (rng.random((person_count, 4, 1)) < at_least).sum(axis=2)
    categories[:, ~GRADED] = rng.random((person_count, 2)) < expit(1.5 * theta)
    return categories


@pytest.mark.parametrize(
    ("lowest_code", "message"),
    [(1 * GRADED, "any item with 5 categories"), ([0, 0, 0, 1, 0, 0], "item S2")],
)
def test_score_responses_some_items_coded_from_1_refuses_until_stated(bank, lowest_code, message):
    categories = draw_categories(0)
    categories[0, 3] = np.nan
    with pytest.raises(InputError, match=f"nobody has a 0 on {message}.*lowest_code=1"):
        score_responses(categories + lowest_code, bank)
    scores = score_responses(categories + lowest_code, bank, lowest_code=lowest_code)
    assert scores.eap.tolist() == score_responses(categories, bank).eap.tolist()


def test_score_responses_all_items_coded_from_1_refuses_until_stated(bank):
    categories = draw_categories(1)
    categories[:, ~GRADED] = np.nan
    with pytest.raises(InputError, match="nobody has a 0 on any item,"):
        score_responses(categories + 1, bank)
    expected = score_responses(categories, bank).eap
    assert score_responses(categories + 1, bank, lowest_code=1).eap == pytest.approx(expected)
    assert (score_responses(categories + 1, bank, lowest_code=0).eap > expected).all()


@pytest.mark.parametrize("person_count", [1, 2])
def test_score_responses_few_perfect_scores_are_scored(person_count):
    scores = score_responses(np.ones((person_count, 60)), ItemBank(np.linspace(1, 4, 60)))
    assert (scores.eap > 3).all()


def test_score_responses_data_coded_from_0_are_accepted(bank):
    for seed in range(100):
        categories = draw_categories(seed, person_count=3 + seed % 10, mean=0.5)
        assert np.isfinite(score_responses(categories, bank).eap).all()


def test_score_responses_able_sample_under_its_prior_is_accepted(bank):
    categories = draw_categories(2, mean=5)
    assert categories.min() == 1
    assert score_responses(categories, bank, mean=5).eap.min() > 1


@pytest.mark.parametrize(
    ("lowest_code", "message"),
    [
        (1, "from 1 to 5 or NaN .missing., but person 1 has 0 on item 1"),
        (2, "lowest_code"),
        (True, "lowest_code"),
        ([0, 1], "lowest_code has 2 values, but there are 6 items"),
    ],
)
def test_score_responses_wrong_lowest_code_is_named(bank, lowest_code, message):
    with pytest.raises(InputError, match=message):
        score_responses(np.zeros((1, 6), np.uint8), bank, lowest_code=lowest_code)
