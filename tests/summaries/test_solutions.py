"""`solve` on studies whose true answer is known."""

import numpy as np
import pytest
from scipy.stats import norm
from study_harness import Project

from irtsim.study.report.labels import ReportLabels
from irtsim.study.report.planning import build_planning_section
from irtsim.study.summaries.build import summarise_study
from irtsim.study.summaries.results import StudyResults

SETTINGS = {"model": "2pl", "n_items": 12, "target_rho": 0.8}
TRUE_SIZE = 280
EFFECT = round(float(norm.ppf([0.975, 0.8]).sum() / TRUE_SIZE**0.5), 6)
"""A z test of this standardised effect has a power of 0.8 at `TRUE_SIZE` persons."""
POWER = {"for": "n_persons", "quantity": "mu", "measure": "rejection_rate", "at_least": 0.8}
Z_TEST = """
import math
from irtsim import Estimate

def run_z_test(data, effect, se_ratio=1.0):
    se = len(data.theta) ** -0.5
    mean = data.rng.normal(effect, se)
    return Estimate(mean, effect, se * se_ratio, math.erfc(abs(mean) / se / se_ratio / 2**0.5))
"""


def run_solve_study(directory, code, study):
    """Run `study` with `code` as its analysis. Return the results and the terminal's answers."""
    project = Project(directory)
    if code:
        (directory / "user.py").write_text(code)
        study = study | {"simulate": study["simulate"] | {"analyses": "user.py:analyse"}}
    project.run({"settings": SETTINGS} | study)
    answers = summarise_study(project.design.output).answers
    return StudyResults(project.design.output), answers


def get_answer(results, number, **labels):
    (answer,) = results.table("solutions", question=number, **labels).itertuples()
    return answer


def get_paragraphs(results):
    return [
        part
        for part in build_planning_section(ReportLabels(results)).parts
        if isinstance(part, str)
    ]


def test_solve_z_test_interval_covers_true_size_on_coarse_and_fine_grids(tmp_path):
    # Each method is an independent repetition of the whole study.
    code = f"""{Z_TEST}
def analyse(data):
    return {{f"run{{i}}": {{"mu": run_z_test(data, {EFFECT})}} for i in range(40)}}
"""
    grids = [[100, 2000], [100, 600], [100, 200, 400, 600]]
    study = {
        "simulate": {"n_persons": [100, 200, 400, 600, 2000], "replications": 100},
        "solve": [POWER | {"where": {"n_persons": grid}} for grid in grids],
    }
    results, answers = run_solve_study(tmp_path, code, study)
    saturated, coarse, fine = (results.table("solutions", question=n) for n in (1, 2, 3))
    for table in (saturated, coarse, fine):
        assert ((table["low"] <= TRUE_SIZE) & (table["high"] >= TRUE_SIZE)).mean() >= 0.95
    assert set(saturated["status"]) == {"bracketed"} and saturated["estimate"].isna().all()
    assert saturated["message"][0].startswith("No estimate (95% interval: 100 to 2,000 persons).")
    assert fine["estimate"].mean() == pytest.approx(TRUE_SIZE, rel=0.04)
    assert (fine["high"] / fine["low"]).median() < 1.8
    assert "In 40 of 40 cases the levels give a range but no estimate." in answers


@pytest.fixture(scope="module")
def rival_tests(tmp_path_factory):
    """A valid test and one whose Type I error rate is 0.18, with failures at 50 persons."""
    code = f"""{Z_TEST}
def analyse(data):
    effect = data.cell["effect"]
    if effect == 1 or (len(data.theta) == 50 and data.rng.random() < 0.5):
        raise ValueError("failed")
    return {{
        "valid": {{"mu": run_z_test(data, effect)}},
        "liberal": {{"mu": run_z_test(data, effect, 0.684)}},
    }}
"""
    one_case = {"method": "valid", "where": {"effect": EFFECT}}
    error = {"for": "n_persons", "quantity": "mu", "measure": "mse"} | one_case
    study = {
        "factors": {"effect": [0, EFFECT, 1]},
        "simulate": {"parameters": "effect", "n_persons": [50, 150, 400], "replications": 300},
        "solve": [
            POWER,
            POWER | {"measure": "power"},
            {"for": "n_persons", "quantity": "mu", "measure": "type_i_error", "at_most": 0.12},
            error | {"at_most": 0.005},
            error | {"at_most": 0.0001},
            POWER | {"quantity": "eap"},
        ],
    }
    return run_solve_study(tmp_path_factory.mktemp("rivals"), code, study)


@pytest.mark.parametrize("number", [1, 2])
def test_solve_power_leaves_out_and_counts_null_conditions(rival_tests, number):
    results, _ = rival_tests
    table = results.table("solutions", question=number)
    assert set(table["effect"]) == {EFFECT, 1} and set(table["n_cases_left_out"]) == {2}
    note = "This leaves out 2 cases in which the null hypothesis is true."
    assert get_paragraphs(results).count(note) == 2


def test_solve_liberal_test_states_inflated_type_i_error(rival_tests):
    results, _ = rival_tests
    valid, liberal = (get_answer(results, 1, effect=EFFECT, method=m) for m in ("valid", "liberal"))
    assert valid.low < TRUE_SIZE < valid.high and not valid.is_inflated
    assert liberal.is_inflated and liberal.type_i_error == pytest.approx(0.18, abs=0.05)
    assert "Caution" in liberal.message and "Caution" not in valid.message


def test_solve_type_i_error_uses_null_conditions_alone(rival_tests):
    results, _ = rival_tests
    table = results.table("solutions", question=3, effect=0).set_index("method")
    assert table["status"].to_dict() == {"valid": "below_grid", "liberal": "above_grid"}
    assert EFFECT not in set(results.table("solutions", question=3)["effect"])


def test_solve_answer_leads_with_whole_persons_in_report_and_terminal(rival_tests):
    results, answers = rival_tests
    answer = get_answer(results, 4)
    assert answer.low < 1 / 0.005 < answer.high
    estimate, low, high = np.ceil([answer.estimate, answer.low, answer.high]).astype(int)
    sentence = f"{estimate} persons (95% interval: {low} to {high})."
    assert any(text.startswith(sentence) for text in get_paragraphs(results))
    assert f"\n  {sentence}" in answers


def test_solve_failures_are_counted_beside_the_answer(rival_tests):
    results, _ = rival_tests
    rows = results.table("performance", method="valid", effect=EFFECT, n_persons=50)
    count = rows["n_failed"].item()
    assert 120 < count < 180
    expected = f"{count} of 900 replications, which failed ({count} of 300 at 50 persons)"
    assert expected in get_answer(results, 4).message
    assert get_answer(results, 1, effect=1, method="valid").status == "no_result"


def test_solve_unmet_or_unknown_question_has_no_estimate(rival_tests):
    results, answers = rival_tests
    unmet, unknown = get_answer(results, 5), get_answer(results, 6)
    assert (unmet.status, unknown.status) == ("above_grid", "unanswered")
    assert np.isnan([unmet.estimate, unknown.estimate]).all()
    assert "there is no quantity 'eap'" in answers


@pytest.mark.parametrize(("forms", "keep"), [(1, "rows"), (5, "rows"), (5, "summaries")])
def test_solve_bias_bound_holds_for_every_item(tmp_path, forms, keep):
    code = """
from irtsim import Estimate

def analyse(data):
    n, beta, slope = len(data.theta), data.items.beta, data.items.lambda_base
    noise = data.rng.normal(0, 0.2 * n**-0.5, len(beta))
    return {
        "halved": Estimate((beta - beta.mean()) / 2 + beta.mean() + noise, beta),
        "unbiased": Estimate(beta + noise, beta),
        "one_biased": Estimate(beta + noise + (beta == beta.max()) * 20 / n, beta),
        "slope": Estimate(slope * (1 + 20 / n + noise), slope),
        "ability": Estimate(data.theta[:3] / 3, data.theta[:3], index=[1, 2, 3]),
    }
"""
    bias = {"for": "n_persons", "measure": "bias", "at_most": 0.05}
    questions = [bias | {"quantity": q} for q in ("halved", "unbiased", "one_biased", "ability")]
    study = {
        "forms": forms,
        "simulate": {"n_persons": [125, 250, 500, 1000], "replications": 12, "keep": keep},
        "solve": [
            *questions,
            bias | {"quantity": "slope", "measure": "relative_bias"},
            bias | {"quantity": "halved", "measure": "rms_bias"},
        ],
    }
    results, _ = run_solve_study(tmp_path, code, study)
    assert results.table("performance", quantity="halved")["bias"].abs().max() < 0.01
    table = results.table("solutions")
    expected = ["above_grid", "below_grid", "found", "unanswered", "found", "above_grid"]
    assert table["status"].tolist() == expected
    for row in table[table["status"] == "found"].itertuples():
        assert 250 < row.low < 20 / 0.05 < row.high < 1000


def test_solve_test_length_follows_spearman_brown_without_rescaled_tests(tmp_path):
    study = {
        "settings": {"item_params.difficulty_params.sigma": 0},
        "factors": {"target_rho": ["uncalibrated", 0.8], "n_items": [10, 20, 40]},
        "solve": {"for": "n_items", "measure": "alpha", "at_least": 0.8},
    }
    results, answers = run_solve_study(tmp_path, None, study)
    alpha = results.table("calibrations")["rho_alpha"][0]
    length = 40 * (1 - alpha) / alpha
    answer = get_answer(results, 1)
    assert [answer.low, answer.estimate, answer.high] == pytest.approx([length] * 3)
    assert f"  With uncalibrated: {np.ceil(length):.0f} items.\n  This leaves out 1 case" in answers


def test_solve_study_without_the_factor_gives_no_case(tmp_path):
    study = {
        "studies": {"varied": {"factors": {"target_rho": [0.6, 0.7, 0.8]}}, "fixed": {}},
        "solve": {"for": "target_rho", "measure": "reliability", "at_least": 0.75},
    }
    answer = get_answer(run_solve_study(tmp_path, None, study)[0], 1)
    assert (answer.study, answer.message) == ("varied", "A target reliability of 0.75.")


def test_solve_reliability_under_missing_responses_bounds_that_of_the_data(tmp_path):
    # Half the items of a test whose reliability is 0.8 have a reliability of 2/3.
    study = {
        "settings": {"n_items": 30},
        "factors": {"target_rho": [0.6, 0.9], "reliability_metric": ["info", "alpha"]},
        "simulate": {"n_persons": 50, "replications": 1, "missing": {"mcar": 0.5}},
        "solve": {"for": "target_rho", "measure": "reliability", "at_least": 2 / 3},
    }
    results, _ = run_solve_study(tmp_path, None, study)
    assert results.table("solutions")["estimate"].tolist() == pytest.approx([0.8, 0.8], abs=0.003)


def test_solve_factors_named_like_columns_keep_their_levels(tmp_path):
    names = ["low", "power", "method", "is_null", "is_inflated"]
    code = (
        f"{Z_TEST}\ndef analyse(data):\n    return {{'mu': run_z_test(data, data.cell['power'])}}"
    )
    study = {
        "factors": dict.fromkeys(names, (7,)) | {"power": [0, EFFECT]},
        "simulate": {"parameters": names, "n_persons": [100, 200, 500], "replications": 60},
        "solve": POWER | {"measure": "power"},
    }
    results, _ = run_solve_study(tmp_path, code, study)
    answer = get_answer(results, 1)
    assert (answer.low, answer.power) == (7, EFFECT) and answer.low_ < TRUE_SIZE < answer.high
    assert "persons (95% interval" in get_paragraphs(results)[1]


def test_solve_missing_p_values_and_items_are_counted_apart_from_failures(tmp_path):
    code = """
import math
from irtsim import Estimate

def analyse(data):
    return {
        "mu": Estimate(1.0, p_value=math.nan if data.replicate == 1 else 0.001),
        "items": Estimate([1.0, 1.0, math.nan], truth=1.1, index=[1, 2, 3]),
        "scalar": Estimate(math.nan if data.replicate == 1 else 1.0, truth=1.1),
    }
"""
    error = {"for": "n_persons", "measure": "rmse", "at_most": 0.5}
    study = {
        "simulate": {"n_persons": [20, 40], "replications": 5},
        "solve": [POWER, error | {"quantity": "items"}, error | {"quantity": "scalar"}],
    }
    results, _ = run_solve_study(tmp_path, code, study)
    p_values, items, scalar = results.table("solutions")["message"]
    assert p_values.endswith("2 single values.") and items.endswith("10 single values.")
    assert scalar.endswith("2 of 10 replications, which failed (1 of 5 at 20 persons).")
