"""The report's conclusions, on studies whose true answer is known."""

import re
from unittest.mock import patch

import numpy as np
import pytest
from bs4 import BeautifulSoup
from scipy import stats
from study_harness import Project

from irtsim import InputError
from irtsim.study.report.failure_findings import describe_failures
from irtsim.study.report.findings import build_findings_section
from irtsim.study.report.labels import ReportLabels
from irtsim.study.report.measure_selection import read_performance, select_views
from irtsim.study.report.parts import Finding
from irtsim.study.spec.result_queries import Question
from irtsim.study.summaries.build import summarise_study
from irtsim.study.summaries.results import StudyResults
from irtsim.study.summaries.run_summary import summarise_run
from irtsim.study.summaries.solution_curves import build_curves
from irtsim.study.summaries.solutions import format_solutions
from irtsim.study.summaries.type_i_error import match_type_i_errors

HEADER = """
import math
import numpy as np
from scipy.special import ndtr
from irtsim import Estimate

def z_test(data, truth, understatement=1.0):
    se = len(data.theta) ** -0.5
    value = truth + se * data.rng.normal(size=np.shape(truth))
    return Estimate(value, truth, se / understatement, 2 * ndtr(-abs(value) * understatement / se))
"""


def run_and_summarise(directory, code, factors=None, settings=None, top_level=None, **simulate):
    """Run `analyse` of `code` up to the Parquet summaries, without the slow figures and text."""
    project = Project(directory)
    (directory / "an.py").write_text(HEADER + code)
    simulate = {"n_persons": 100, "replications": 100, "analyses": "an.py:analyse"} | simulate
    simulate.setdefault("parameters", list(factors or ()))
    settings = settings or {"n_items": 12, "model": "2pl", "target_rho": 0.7}
    spec = {"settings": settings, "factors": factors or {}, "simulate": simulate}
    project.run(spec | (top_level or {}))
    with patch("irtsim.study.summaries.build.write_text_formats"):
        summarise_study(project.results)
    return StudyResults(project.results)


def get_findings(results):
    """Return each finding's text by its title."""
    labels = ReportLabels(results)
    performance = labels.rivals.fold(read_performance(labels), labels.method)
    calibrations = results.frame("calibrations").merge(results.cells[["cell"]])
    section = build_findings_section(
        labels, calibrations, performance, *select_views(performance, labels)
    )
    return {part.lead: part.text for part in section.parts if isinstance(part, Finding)}


def get_true_power(shift, level=0.05):
    critical = stats.norm.isf(level / 2)
    return stats.norm.sf(critical - shift) + stats.norm.cdf(-critical - shift)


@pytest.fixture(scope="module")
def tested(tmp_path_factory):
    """A z test whose SE is right, or understated by half. The factor `power` is a column's name."""
    code = """
def analyse(data):
    return {"mu": z_test(data, data.cell["effect"], data.cell["power"])}
"""
    factors = {"effect": [0, 0.2], "power": [1, 2]}
    options = {"n_persons": [100, 300], "replications": 400, "target_mcse": {"power": 0.005}}
    return run_and_summarise(tmp_path_factory.mktemp("tested"), code, factors, **options)


def test_summarise_study_null_conditions_are_flagged_and_never_pooled(tested):
    table = tested.table("performance")
    assert (table["is_null"] == (table["effect"] == 0)).all()
    assert table["power_"].isna().tolist() == table["is_null"].tolist()
    assert table["power_"].fillna(table["type_i_error"]).equals(table["rejection_rate"])
    effects = tested.frame("effects", term="n_persons", level="300").set_index("measure")
    expected = np.mean([get_true_power(0.2 * 300**0.5, level) for level in (0.05, 0.327)])
    assert effects.loc["power", "mean"] == pytest.approx(expected, abs=0.02)
    assert effects.loc["bias", "is_null"].tolist() == [False, True]
    assert "effect" not in set(tested.frame("effects")["term"])


def test_match_type_i_errors_null_condition_with_the_same_other_levels(tested):
    table = tested.frame("performance")
    table = table.join(match_type_i_errors(table, tested).add_prefix("matched_"))
    nulls, powers = table.query("effect == 0"), table.query("effect > 0")
    assert powers["matched_type_i_error"].tolist() == nulls["type_i_error"].tolist()
    assert powers["matched_is_inflated"].tolist() == (powers["power"] == 2).tolist()
    assert nulls["matched_type_i_error"].isna().all()


def test_findings_inflated_test_names_the_factor_and_the_multiple(tested):
    findings = get_findings(tested)
    text = findings["Type I error rate of the test of mu"]
    assert "inflated above the nominal 0.05 in 2 of 4 conditions, all with power = 2" in text
    # Halving the SE rejects where |z| > 0.98, which has probability 0.327.
    assert float(re.search(r"([\d.]+) times", text)[1]) == pytest.approx(0.327 / 0.05, abs=1)
    assert "inflated in 2 of 4 conditions" in findings["Power of the test of mu"]
    assert (
        "No single value is clearly different from 0"
        in findings["Bias of mu, where the null hypothesis is true"]
    )
    assert not any(title.startswith("Rejection rate") for title in findings)


def test_compute_required_replications_rate_follows_the_binomial(tested):
    (row,) = tested.table("required_replications").to_dict("records")
    power = tested.table("performance")["power_"]
    assert row["required_replications"] == np.ceil((power * (1 - power)).max() / 0.005**2)


def test_summarise_study_vector_of_null_and_nonnull_tests_gives_both_rates(tmp_path):
    code = "def analyse(data):\n    return {'d': z_test(data, np.repeat([0.0, 0.3], [9, 3]))}"
    results = run_and_summarise(tmp_path, code, significance_level=0.01, replications=300)
    (row,) = results.frame("performance").to_dict("records")
    assert row["is_null"] is None and (row["n_null_tests"], row["n_nonnull_tests"]) == (2700, 900)
    assert row["type_i_error"] == pytest.approx(0.01, abs=0.006)
    assert row["power"] == pytest.approx(get_true_power(3, 0.01), abs=0.05)
    assert results.frame("item_performance")["is_null"].tolist() == [True] * 9 + [False] * 3


@pytest.mark.parametrize("null_where", [{}, {"slope": 1}])
def test_findings_null_value_other_than_zero_needs_null_where(tmp_path, null_where):
    code = """
def analyse(data):
    test = z_test(data, data.cell["slope"] - 1)
    return {"a": Estimate(test.value + 1, data.cell["slope"], p_value=test.p_value)}
"""
    results = run_and_summarise(tmp_path, code, {"slope": [1, 1.3]}, null_where=null_where)
    findings, is_null = get_findings(results), results.frame("performance")["is_null"]
    if null_where:
        assert is_null.tolist() == [True, False] and "Power of the test of a" in findings
    else:
        assert is_null.isna().all()
        assert "null_where" in findings["Rejection rate of the test of a"]


def test_load_design_null_where_unknown_level_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"null_where: slope has no level 2"):
        run_and_summarise(
            tmp_path, "def analyse(data): ...", {"slope": [1, 1.3]}, null_where={"slope": 2}
        )


def test_dif_significance_level_and_null_conditions(tmp_path):
    factors = {"simulate.dif.difficulty": [0, 1.0]}
    simulate = {"analyses": "dif", "groups": {"a": {}, "b": {}}, "dif": {"items": 0.25}}
    simulate |= {"parameters": [], "replications": 10, "n_persons": 400}
    for level in (0.05, 0.3):  # The second run must not reuse the first one's rows.
        results = run_and_summarise(tmp_path, "", factors, significance_level=level, **simulate)
        table = results.frame("performance", quantity=["power", "size"])
        assert table["mean"].tolist() == pytest.approx(table["rejection_rate"].tolist())
    has_power = table[~table["is_null"]]
    assert has_power[["simulate.dif.difficulty", "quantity", "method"]].to_numpy().tolist() == [
        [1.0, "power", "mh"],
        [1.0, "power", "lr"],
    ]
    text = get_findings(results)["Power to detect DIF"]
    assert "This is for Mantel-Haenszel and Logistic regression only." in text


def test_findings_one_wild_condition_does_not_hide_the_sample_size(tmp_path):
    code = """
def analyse(data):
    is_wild = (data.cell["a"], len(data.theta), data.replicate) == (1, 50, 7)
    return {"mu": Estimate(z_test(data, 0.0).value + 500 * is_wild, 0)}
"""
    results = run_and_summarise(tmp_path, code, {"a": [1, 2]}, n_persons=[50, 200, 800, 3200])
    text = get_findings(results)["RMSE of mu"]
    assert int(re.search(r"log scale, sample size accounts for (?:over )?(\d+)%", text)[1]) > 85
    assert "leaves out 1 value that a few extreme replications dominate: 50." in text
    assert float(re.search(r"range [\d.]+ to ([\d.]+)\.", text)[1]) < 0.2


@pytest.mark.parametrize("options", [{}, {"top_level": {"forms": 8}}, {"keep": "summaries"}])
def test_rms_bias_halved_difficulties_do_not_cancel(tmp_path, options):
    code = """
def analyse(data):
    truth = data.items.beta
    noise = data.rng.normal(0, 0.3, len(truth))
    return {"difficulty": Estimate(truth / 2 + noise, truth), "ok": Estimate(truth + noise, truth)}
"""
    results = run_and_summarise(tmp_path, code, replications=20, **options)
    halved, fair = results.table("performance").to_dict("records")
    expected = np.sqrt(np.mean((results.table("items")["beta"] / 2) ** 2))
    assert abs(halved["bias"]) < 0.05 and halved["rms_bias"] == pytest.approx(expected, abs=0.05)
    assert fair["rms_bias"] < 0.055  # The mean errors alone have a root mean square of 0.067.
    findings = get_findings(results)
    assert "Bias of difficulty" not in findings
    if "keep" not in options:
        assert "It is clearly above 0" in findings["Root mean square bias of difficulty"]
        assert "depends on the items' true" in findings["Root mean square bias of difficulty"]
        assert "depends on" not in findings["Root mean square bias of ok"]
        bins = results.table("performance_by_truth", quantity="difficulty")
        assert bins["bias"].tolist() == pytest.approx(list(-bins["true_mean"] / 2), abs=0.15)


def test_summarise_by_truth_slope_bias_follows_difficulty_over_random_forms(tmp_path):
    code = """
def analyse(data):
    beta, slope = data.items.beta, data.items.slope
    return {"difficulty": Estimate(beta, beta), "slope": Estimate(slope + 0.1 * beta, slope)}
"""
    arm = {"algorithm": "sac", "resample_items": True, "n_iter": 40, "M_per_iter": 200}
    top_level = {"calibrations": {"sac": arm}}
    results = run_and_summarise(tmp_path, code, top_level=top_level, replications=30)
    assert results.table("performance")["rms_bias"].isna().all()
    bins = results.table("performance_by_truth", quantity="slope", true_parameter="difficulty")
    assert bins["bias"].tolist() == pytest.approx(list(0.1 * bins["true_mean"]))
    assert bins["n_truths"].tolist() == [72] * 5
    assert "depends on the items' true difficulty" in get_findings(results)["Bias of slope"]


def test_describe_failures_mixed_causes_count_each_run_once(tmp_path):
    code = """
def analyse(data):
    if data.replicate <= 2 or data.cell["a"] == 3:
        raise ValueError("singular")
    values = np.ones(12)
    values[: {3: 12, 4: 3}.get(data.replicate, 0)] = np.nan
    return {"x": Estimate(values, 1.0), "y": Estimate(values, 2.0)}
"""
    results = run_and_summarise(tmp_path, code, {"a": [1, 2, 3]}, replications=10)
    (text,) = describe_failures(ReportLabels(results), results.frame("calibrations"))
    assert text.startswith(
        "18 of 30 analysis runs failed, wholly or in part: 14 raised an error (such as "
        "“ValueError: singular”) and 4 gave a missing or infinite estimate."
    )
    assert "No run was complete in 1 condition (a = 3)" in text
    assert get_findings(results)["RMSE of x"].endswith(
        "16 of 30 replications gave no value (up to 100% in one condition). 6 of 168 item "
        "estimates in the other replications had to be left out (up to 3.6% in one condition)."
    )


@pytest.mark.parametrize("keep", ["rows", "summaries"])
def test_recovery_items_with_an_empty_category_are_counted(tmp_path, keep):
    code = """
def analyse(data):
    return {"empty": sum(len(set(column)) < 5 for column in data.responses.T)}
"""
    settings = {"model": "grm", "n_items": 8, "n_categories": 5, "target_rho": 0.85}
    options = {"analyses": ["an.py:analyse", "recovery"], "n_persons": 60, "replications": 6}
    results = run_and_summarise(tmp_path, code, settings=settings, keep=keep, **options)
    table = results.table("performance").set_index("quantity")
    lost_count = round(6 * table.loc["empty", "mean"])
    assert lost_count > 0 and table.loc["difficulty", "n_failed"] == 0
    assert table.loc["threshold_4", ["n_values_lost", "n_values"]].tolist() == [
        lost_count,
        48 - lost_count,
    ]
    findings = get_findings(results)
    title = "Root mean square bias of the items' slopes"
    assert f"{lost_count} of 48 item estimates had to be left out" in findings[title]
    assert results.table("analysis_runs", analysis="recovery")["n_failed"].item() > 0
    # A planning answer on a scalar that is computed from the items counts them too.
    question = Question.model_validate(
        {"for": "n_persons", "quantity": "difficulty_rmse", "measure": "mean", "at_most": 1}
    )
    points = build_curves(question, results.frame("performance"), results).points
    assert points["n_values_lost"].tolist() == [lost_count]


def test_write_report_two_analyses_of_one_quantity_are_rivals(tmp_path):
    code = """
def first(data):
    return {"mu": Estimate(data.theta.mean(), 0, se=0.1)}

def second(data):
    mean = data.theta.mean() + 0.01
    return {"mu": Estimate(mean, 0, lower=mean - 9, upper=mean + 9), "other": mean}
"""
    (tmp_path / "an.py").write_text(HEADER + code)
    simulate = {"n_persons": [50, 100], "replications": 20}
    simulate["analyses"] = [{f"an.py:{name}": {"label": name}} for name in ("first", "second")]
    spec = {"settings": {"n_items": 5, "target_rho": 0.5}, "simulate": simulate}
    results, page = Project(tmp_path).build_report(spec | {"figures": {"quantities": ["mu"]}})
    differences = results.table("method_differences")
    assert (
        differences[["analysis", "method_a", "method_b"]].to_numpy().tolist()
        == [["first vs second", "first", "second"]] * 2
    )
    assert differences["bias"].tolist() == pytest.approx([0.01, 0.01])
    assert results.table("performance", analysis="second", quantity="mu")["coverage"].eq(1).all()
    figures = sorted(path.stem for path in results.directory.glob("figures/*mu_bias.svg"))
    assert figures == ["first_vs_second_mu_bias"]
    text = BeautifulSoup(page, "html.parser").get_text()
    assert "the value for second is clearly higher in 2 of 2 conditions" in text


def test_fold_built_in_rival_is_repeated_at_each_level_of_a_parameter(tmp_path):
    code = """
def analyse(data):
    return {"alpha": 0.5 + data.cell["shift"] + 0.01 * data.rng.normal()}
"""
    options = {"analyses": ["an.py:analyse", "scores"], "replications": 5}
    results = run_and_summarise(tmp_path, code, {"shift": [0.0, 0.1]}, **options)
    table = ReportLabels(results).rivals.fold(
        results.frame("performance", quantity="alpha"), "method"
    )
    assert table.pivot(index="shift", columns="method", values="mean").notna().all(axis=None)
    effects = results.frame("effects", analysis="an.py:analyse vs scores", measure="mean")
    assert set(effects["level"].dropna()) == {"0.0", "0.1", "an.py:analyse", "scores"}
    differences = results.frame("method_differences")
    assert differences[["shift", "method_b", "n_pairs"]].to_numpy().tolist() == [
        [0.0, "scores", 5],
        [0.1, "scores", 5],
    ]
    assert np.diff(differences["mean"]) == pytest.approx(-0.1, abs=0.02)


def test_findings_built_in_rival_is_counted_once_over_a_parameter(tmp_path):
    code = """
def analyse(data):
    if data.replicate == 1:
        raise ValueError
    return {"difficulty": Estimate(data.items.beta + data.cell["shift"], data.items.beta)}
"""
    solve = {"for": "n_persons", "quantity": "difficulty", "measure": "rmse", "at_most": 0.01}
    options = {"analyses": ["recovery", "an.py:analyse"], "replications": 3}
    options |= {"n_persons": [300, 400], "top_level": {"solve": [solve]}}
    results = run_and_summarise(tmp_path, code, {"shift": [0.1, 0.2]}, **options)
    text = get_findings(results)["RMSE of difficulties over all replications (ability scale)"]
    assert "4 of 18 replications gave no value" in text  # 6 of recovery, and 12 of an.py.
    assert "With analysis recovery: " in format_solutions(results)


@pytest.mark.parametrize("p_adjust", ["holm", "bh"])
def test_findings_adjusted_p_values_are_judged_by_the_controlled_rate(tmp_path, p_adjust):
    """Large DIF on a quarter of the items contaminates the matching score of the others."""
    analysis = {"dif": {"methods": "mh", "p_adjust": p_adjust}}
    simulate = {"groups": {"a": {}, "b": {}}, "dif": {"items": 0.25, "difficulty": 1.0}}
    simulate |= {"analyses": [analysis], "replications": 20, "n_persons": 1000}
    findings = get_findings(run_and_summarise(tmp_path, "", **simulate))
    familywise = findings["Familywise Type I error rate on the items without DIF"]
    is_holm = p_adjust == "holm"
    assert (
        "familywise Type I error rate is inflated" in findings["Power to detect DIF"]
    ) == is_holm
    assert ("inflated" in familywise, "false discovery" in familywise) == (is_holm, not is_holm)
    assert "nominal" not in findings["Type I error rate on the items without DIF"]


def test_findings_interaction_gives_the_effect_at_each_level(tmp_path):
    code = """
def analyse(data):
    return {"y": 1 + data.cell["a"] * data.cell["b"] + 1e-5 * data.rng.normal()}
"""
    settings = {"n_items": 5, "target_rho": "uncalibrated"}
    factors = {"a": [0, 1], "b": [1, 2, 3]}
    results = run_and_summarise(tmp_path, code, factors, settings, replications=3)
    assert (
        "from 1 to 3, the value goes from 1.00 to 1.00 (a = 0), but from 2.00 to 4.00 (a = 1)."
    ) in get_findings(results)["Mean of y"]
    assert summarise_run(results).tally.startswith("6 cells. 6 tests had no target reliability.")


def test_findings_persons_without_responses_are_counted(tmp_path):
    simulate = {"missing": {"mcar": 0.6}, "replications": 3}
    simulate["analyses"] = [{"classification": {"methods": "sum"}}, "conditional_error"]
    settings = {"n_items": 3, "model": "rasch", "target_rho": 0.4}
    results = run_and_summarise(tmp_path, "", settings=settings, **simulate)
    (count,) = results.frame("performance", quantity="unclassified_persons")["mean"]
    assert count == pytest.approx(100 * 0.6**3, abs=8)
    for text in get_findings(results).values():
        assert f"On average {count:.3g} of a data set's 100 persons had no responses" in text
