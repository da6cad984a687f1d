"""`classification` and `conditional_error`, against enumeration of all patterns of a short test."""

from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit

from irtsim import ItemBank, eqc_calibrate, fixed_scale, simulate_response_data
from irtsim.errors import InputError
from irtsim.options import parse
from irtsim.study.analyses.classification import ClassificationOptions, evaluate_classification
from irtsim.study.analyses.conditional_error import (
    ConditionalErrorOptions,
    evaluate_conditional_error,
)

SLOPES = np.array([0.9, 1.4, 1.8, 2.2])
THRESHOLDS = {
    "2pl": np.array([[-1.0], [0.2], [0.6], [1.1]]),
    "grm": np.array([[-1.5, 0.0], [-0.6, 0.9], [-0.2, 0.4], [0.3, 1.6]]),
}
ABILITIES = np.arange(-7, 7, 0.01) + 0.005  # Midpoints, so that no node is on a cut or an edge.
SCENARIOS = {
    "complete": {},
    "groups": {
        "groups": {"old": {}, "new": {"latent_params": {"mu": 1}}},
        "missing": {"booklets": [[1, 2, 3], [2, 3, 4]]},
    },
}


def compute_category_probabilities(model, ability):
    """Return items by categories by abilities."""
    survival = expit(
        SLOPES[:, None, None] * (np.atleast_1d(ability) - THRESHOLDS[model][..., None])
    )
    return -np.diff(survival, axis=1, prepend=1, append=0)


def compute_information(model, items, ability):
    below, centre, above = np.moveaxis(
        compute_category_probabilities(model, ability + np.array([-1e-4, 0, 1e-4]))[items], 2, 0
    )
    first, second = (above - below) / 2e-4, (above - 2 * centre + below) / 1e-8
    return (first**2 / centre).sum(), (first * second / centre).sum(), first / centre


def solve_warm_equation(model, items, pattern):
    def compute_score(ability):
        information, correction, scores = compute_information(model, items, ability)
        return scores[range(len(items)), pattern].sum() + correction / (2 * information)

    root = optimize.brentq(compute_score, -5, 5, xtol=1e-6)
    return root, compute_information(model, items, root)[0] ** -0.5


def enumerate_patterns(model, scenario):
    """Yield each pattern's items, total, joint probability with ability, and scores with SEs."""
    has_groups = scenario == "groups"
    booklets = [[0, 1, 2], [1, 2, 3]] if has_groups else [[0, 1, 2, 3]]
    density = stats.norm.pdf(ABILITIES, 1 if has_groups else 0) * 0.01 / len(booklets)
    prior = stats.norm.pdf(ABILITIES, *((0.5, 1.25**0.5) if has_groups else (0, 1)))
    probabilities = compute_category_probabilities(model, ABILITIES)
    for items in booklets:
        for pattern in product(range(probabilities.shape[1]), repeat=len(items)):
            likelihood = probabilities[items, pattern].prod(axis=0)
            eap = np.average(ABILITIES, weights=likelihood * prior)
            sd = np.average((ABILITIES - eap) ** 2, weights=likelihood * prior) ** 0.5
            scores = {"eap": (eap, sd), "wle": solve_warm_equation(model, items, pattern)}
            yield items, sum(pattern), likelihood * density, scores


def simulate_short_test(model, scenario):
    thresholds = THRESHOLDS[model]
    if model == "grm":
        items = ItemBank(lambda_base=SLOPES, thresholds=thresholds, family="grm")
    else:
        items = ItemBank(thresholds[:, 0], SLOPES)
    data = simulate_response_data(fixed_scale(items=items), 200_000, seed=1, **SCENARIOS[scenario])
    options = {"item_parameters": "known", "group": "new" if scenario == "groups" else None}
    return to_analysis_data(data, model), options


def to_analysis_data(data, model):
    data.model = model
    return data


def compute_rates(data, **options):
    return evaluate_classification(data, **dict(ClassificationOptions(**options)))


def compute_errors(data, **options):
    return evaluate_conditional_error(data, **dict(ConditionalErrorOptions(**options)))


@pytest.mark.parametrize(("model", "scenario"), list(product(THRESHOLDS, SCENARIOS)))
def test_person_analyses_known_items_match_enumeration(model, scenario):
    data, options = simulate_short_test(model, scenario)
    patterns, cut_score = list(enumerate_patterns(model, scenario)), 0.5
    weights = np.array([joint for _, _, joint, _ in patterns])
    probabilities = compute_category_probabilities(model, cut_score)[..., 0]
    expected_scores = probabilities @ np.arange(probabilities.shape[1])
    passes = {"sum": [total >= expected_scores[items].sum() for items, total, *_ in patterns]}
    errors = compute_errors(data, bin_edges=[-1, 1], **options)
    bins = {
        "below_-1": ABILITIES < -1,
        "from_-1_to_1": np.abs(ABILITIES) < 1,
        "from_1_upward": ABILITIES > 1,
    }
    for method in ("eap", "wle"):
        score, se = np.array([row[3][method] for row in patterns]).T
        passes[method], error = score >= cut_score, score[:, None] - ABILITIES
        statistics = {"bias": error, "mse": error**2, "coverage": abs(error) < 1.96 * se[:, None]}
        for (suffix, is_in_bin), (name, values) in product(bins.items(), statistics.items()):
            mean = np.average(values, weights=weights * is_in_bin)
            variance = np.average((values - mean) ** 2, weights=weights * is_in_bin)
            tolerance = 4 * np.sqrt(variance / errors[method][f"persons_{suffix}"]) + 2e-3
            assert errors[method][f"{name}_{suffix}"] == pytest.approx(mean, abs=tolerance)

    rates, should_pass = compute_rates(data, cut_score=cut_score, **options), cut_score < ABILITIES
    for method, decisions in passes.items():
        is_correct = np.array(decisions)[:, None] == should_pass
        masks = {"accuracy": 1, "sensitivity": should_pass, "specificity": ~should_pass}
        for name, mask in masks.items():
            expected = np.average(is_correct, weights=weights * mask)
            assert rates[method][name] == pytest.approx(expected, abs=0.007)
        expected = weights[decisions].sum()
        assert rates[method]["pass_rate"].value == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("model", ["rasch", "2pl", "pcm"])
def test_person_analyses_estimated_items_approach_known_items(model):
    """The population is far from the fit's mean 0 and SD 1, so a wrong link would show."""
    test = eqc_calibrate(0.8, 15, model, latent_params={"mu": 0.8, "sigma": 1.5}, seed=2)
    data = to_analysis_data(simulate_response_data(test, 8000, seed=3), model)
    with_estimated_items, with_known_items = (
        compute_errors(data, bin_edges=[0, 1.5], item_parameters=source)
        for source in ("estimated", "known")
    )
    for method in ("eap", "wle"):
        assert with_estimated_items[method] == pytest.approx(with_known_items[method], abs=0.08)


def test_evaluate_classification_score_equal_to_cut_passes():
    test = fixed_scale(items=ItemBank([-1.3, -0.4, 0.4, 1.3]))
    data = to_analysis_data(simulate_response_data(test, 500, seed=1), "rasch")
    rates = compute_rates(data, item_parameters="known")
    for method in ("sum", "eap", "wle"):
        assert rates[method]["pass_rate"].value == np.mean(data.responses.sum(axis=1) >= 2)


def test_person_analyses_persons_without_responses_are_counted():
    test = fixed_scale(items=ItemBank([-1.0, 0.0, 1.0]))
    data = to_analysis_data(
        simulate_response_data(test, 400, missing={"mcar": 0.5}, seed=1), "rasch"
    )
    empty_count = np.isnan(data.responses).all(axis=1).sum()
    assert compute_rates(data)["unclassified_persons"] == empty_count > 0
    errors = compute_errors(data, bin_edges=[9])
    assert errors["unscored_persons"] == empty_count
    assert errors["wle"]["persons_below_9"] == 400 - empty_count
    assert errors["wle"]["bias_from_9_upward"].status == "undefined"


@pytest.mark.parametrize("bin_edges", [[1, 0], [0, 0], [], [float("inf")], list(range(20))])
def test_conditional_error_options_invalid_edges_are_refused(bin_edges):
    with pytest.raises(InputError, match="bin_edges"):
        parse(ConditionalErrorOptions, {"bin_edges": bin_edges}, "conditional_error")


def make_study(*analyses, **simulate):
    settings = {"model": "2pl", "n_items": 8, "target_rho": 0.7}
    simulate = {"n_persons": [60], "replications": 12, "analyses": list(analyses)} | simulate
    return {"settings": settings, "simulate": simulate}


def test_report_conditional_error_pools_squared_errors_by_bin(project):
    options = {"bin_edges": [0, 2.2, 9], "item_parameters": "known"}
    results, page = project.build_report(
        make_study({"conditional_error": options}, "classification")
    )
    bins = results.table("performance_by_ability", method="wle")
    ranges = ["below 0", "from 0 to 2.2", "from 2.2 to 9", "from 9 upward"]
    assert bins["ability_range"].tolist() == ranges
    assert bins["n_truths"].sum() == 60 * 12
    rows = results.table("replications", method="wle", quantity="mse_from_2.2_to_9", status="ok")
    assert bins["n_used"].tolist() == [12, 12, len(rows), 0]
    assert 1 < len(rows) < 12
    rmse = np.sqrt(rows["estimate"].mean())
    assert bins["rmse"][2] == pytest.approx(rmse)
    assert bins["rmse_mcse"][2] == pytest.approx(rows["estimate"].sem() / (2 * rmse))
    assert results.table("analysis_runs", analysis="conditional_error")["n_failed"].sum() == 0
    assert (project.results / "figures/conditional_error_score_rmse_by_ability.svg").exists()
    for text in ("Errors of scores by true ability", "Classification accuracy", "nobody in it"):
        assert text in page


def test_plan_unknown_group_is_refused_with_suggestion(project):
    study = make_study({"classification": {"group": "focl"}}, groups={"old": {}, "focal": {}})
    with pytest.raises(InputError, match=r"group: focl.*focal"):
        project.make_plan(study)
